from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dataspot.formats.base import FileReader, Layout
from dataspot.formats.parquet import ParquetFormat
from dataspot.formats.parquet.choice import is_built
from dataspot.storage.files import File, Meter, open_source


@dataclass
class Opened:
    file: File
    layout: Layout
    reader: FileReader
    meter: Meter
    """Counts what follows the inspection."""

    def by_page(self, column):
        pieces = []
        for unit in range(len(self.layout.unit_rows)):
            starts = self.reader.block_starts(unit, column)
            for span in pairwise(starts):
                pieces += self.reader.read(unit, column, [span]).chunks
        return pa.chunked_array(pieces, self.reader.read(0, column, []).type)

    def by_stream(self, column):
        units = range(len(self.layout.unit_rows))
        tables = [table for unit in units for table in self.reader.stream(unit, [column])]
        return pa.concat_tables(tables)[0]


@pytest.fixture(scope="module", params=["native", "python"])
def page_reader(request):
    if request.param == "native" and not is_built():
        pytest.skip("the compiled core is not built")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DATASPOT_READER", request.param)
        yield request.param


@pytest.fixture(scope="module")
def parquet(tmp_path_factory, page_reader):
    """Opens a path, a file's bytes, or a table written with pyarrow's options."""
    folder, numbers = tmp_path_factory.mktemp("parquet"), count()

    def open_file(data, columns=None, allowance=None, **options):
        path = folder / f"{next(numbers)}.parquet"
        if isinstance(data, pa.Table):
            pq.write_table(data, path, **options)
        elif isinstance(data, bytes):
            path.write_bytes(data)
        else:
            path = data
        status, meter = path.stat(), Meter(allowance=allowance)
        file = File(str(path), "data.parquet", status.st_size, str(status.st_mtime_ns))
        first, source = open_source(file, Meter()), open_source(file, meter)
        sources.callback(source.close)
        try:
            layout = ParquetFormat().inspect(first, columns)
        finally:
            first.close()
        return Opened(file, layout, ParquetFormat().open(source, layout, layout.schema), meter)

    with ExitStack() as sources:
        yield open_file
