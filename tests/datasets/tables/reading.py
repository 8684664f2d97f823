from contextlib import closing

import pyarrow as pa

from dataspot.datasets.discovery import discover
from dataspot.datasets.spec import DatasetSpec
from dataspot.results import Cost
from dataspot.storage.files import Meter, open_source


def rows_of(lake, *columns, **keys):
    """Dataset `a` as its format reads it, with partition values. Scans and samples must agree."""
    source, rows = discover("a", DatasetSpec(path="a", **keys), lake.root, Cost()), []
    for file in source.files:
        with closing(open_source(file, Meter())) as opened:
            layout = source.format.inspect(opened, columns or None)
            names = list(columns or layout.schema.names)
            reader = source.format.open(opened, layout, layout.schema)
            constants = {name: v if v is None else v.as_py() for name, v in file.partition.items()}
            for unit, count in enumerate(layout.unit_rows):
                table = pa.concat_tables(reader.stream(unit, names))
                for name in names:
                    assert table[name].type == layout.schema.field(name).type
                    assert reader.read(unit, name, [(0, count)]).equals(table[name])
                rows += [row | constants for row in table.to_pylist()]
    return rows
