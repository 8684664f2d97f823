"""A table's view of one file, against the same rows picked in plain Python."""

from contextlib import closing
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.formats.tables.columns import FIELD_ID, Matching
from dataspot.formats.tables.format import DeltaFormat, TableFile
from dataspot.formats.tables.projection import Projection
from dataspot.storage.files import Meter, open_source

ROWS, GROUP = 60, 20
VALUES = [None if row % 7 == 3 else row for row in range(ROWS)]
FORMAT = DeltaFormat(pa.schema({"k": pa.int64(), "added": pa.string()}), Matching(False))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "f.parquet"
    table = pa.table({"K": pa.array(VALUES, pa.int32())})
    pq.write_table(table, path, row_group_size=GROUP, max_rows_per_page=4)
    return path


runs = st.lists(st.tuples(st.integers(0, ROWS - 1), st.integers(1, 25)), max_size=6)


@given(runs, st.sets(st.integers(0, GROUP)))
def test_deleted_rows_are_as_if_never_written(path, runs, cuts):
    dead = sorted({row for start, n in runs for row in range(start, min(ROWS, start + n))})
    stat = path.stat()
    file = TableFile(
        str(path), "f", stat.st_size, str(stat.st_mtime_ns), deleted=np.array(dead, int)
    )
    source = open_source(file, Meter())
    layout = FORMAT.inspect(source, ["k", "added"])
    reader = FORMAT.open(source, layout, layout.schema)
    for unit, rows in enumerate(layout.unit_rows):
        live = [VALUES[row] for row in range(unit * GROUP, (unit + 1) * GROUP) if row not in dead]
        streamed = [
            row for batch in reader.stream(unit, ["added", "k"]) for row in batch.to_pylist()
        ]
        assert streamed == [{"added": None, "k": value} for value in live]
        assert rows == len(live) == sum(batch.num_rows for batch in reader.stream(unit, []))
        edges = sorted(cut for cut in cuts if cut <= rows)
        spans = list(zip(edges[::2], edges[1::2], strict=False))
        assert reader.read(unit, "k", spans).to_pylist() == [v for a, b in spans for v in live[a:b]]
        blocks = [live[a:b] for a, b in pairwise(reader.block_starts(unit, "k"))]
        claims = reader.block_claims(unit, "k")
        assert [value for block in blocks for value in block] == live
        for block, low, high, nulls in zip(
            blocks, claims.lows, claims.highs, claims.nulls, strict=True
        ):
            assert block
            assert nulls in (None, block.count(None))
            assert all(low <= value <= high for value in block if value is not None)
    source.close()


def test_a_path_reaches_the_parquet_reader_under_its_stored_name(tmp_path):
    def struct(name, **ids):
        leaves = [pa.field(n, pa.int64(), metadata={FIELD_ID: id}) for n, id in ids.items()]
        return pa.schema([pa.field(name, pa.struct(leaves), metadata={FIELD_ID: "1"})])

    pq.write_table(struct("s", x="2").empty_table(), path := tmp_path / "f.parquet")
    file = TableFile(str(path), "f", path.stat().st_size, str(path.stat().st_mtime_ns))
    projection = Projection(struct("t", y="2", added="3"), Matching(True), ["t.y", "t.added"])
    with closing(open_source(file, Meter())) as source:
        origins = projection.inspect(source).origins
    assert {name: o.stored.name for name, o in origins.items()} == {"t.y": "s.x", "t.added": "s"}


def test_nested_fields_follow_their_ids():
    def struct(**ids):
        return pa.struct(
            pa.field(n, pa.int64(), metadata={"PARQUET:field_id": i}) for n, i in ids.items()
        )

    stored = pa.array([[], [{"x": 1, "y": 2, "z": 3}], None], pa.list_(struct(x="1", y="2", z="3")))
    wanted = pa.field("s", pa.large_list(struct(y="1", x="2", z="4")))
    converted = Matching(True).converted(pa.chunked_array([stored[1:]]), stored.type, wanted, "f")
    assert converted.to_pylist() == [[{"y": 1, "x": 2, "z": None}], None]
