import random
from contextlib import ExitStack
from itertools import count, pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.errors import DataError, OverBudget
from dataspot.formats.ipc import IpcFormat
from dataspot.formats.ipc import format as ipc
from dataspot.storage.files import File, Meter, open_source

WRITERS = [pa.ipc.new_file, pa.ipc.new_stream]
ROWS = range(40)
TABLE = pa.table(
    {
        "nothing": pa.nulls(40),
        "view": pa.array(["long enough to be out of line" * (i % 2) for i in ROWS], "string_view"),
        "record": [{"a": [i], "b": str(i)} for i in ROWS],
        "word": pa.array([str(i % 3) for i in ROWS]).dictionary_encode(),
        "runs": pa.RunEndEncodedArray.from_arrays([10, 40], [1, 2]),
        "either": pa.UnionArray.from_sparse(pa.array([0] * 40, pa.int8()), [pa.array(ROWS)]),
        "a.b": ROWS,
    }
)


def written(table=TABLE, rows=None, new=pa.ipc.new_file, **options):
    sink = pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return sink.getvalue().to_pybytes()


@pytest.fixture(scope="module")
def arrow(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("ipc"), count()

    def open_file(content):
        path = folder / str(next(numbers))
        path.write_bytes(content)
        file = File(str(path), "data.arrow", len(content), str(path.stat().st_mtime_ns))
        source = open_source(file, Meter())
        sources.callback(source.close)
        layout = IpcFormat().inspect(source, None)
        return layout, IpcFormat().open(source, layout, layout.schema), source.meter

    with ExitStack() as sources:
        yield open_file


@given(
    st.integers(5, 40),
    st.sampled_from([None, "lz4", "zstd"]),
    st.lists(st.sampled_from(TABLE.column_names), min_size=1, unique=True),
    st.sets(st.integers(0, 5)),
    st.sampled_from(WRITERS),
)
def test_batches_give_the_table(arrow, rows, codec, columns, cuts, new):
    layout, reader, _ = arrow(written(rows=rows, new=new, compression=codec))
    assert layout.schema == TABLE.schema
    assert layout.unit_rows == [len(batch) for batch in TABLE.to_batches(rows)]
    tables = [t for unit in range(len(layout.unit_rows)) for t in reader.stream(unit, columns)]
    assert pa.concat_tables(tables).to_pydict() == TABLE.select(columns).to_pydict()
    spans, values = list(pairwise(sorted(cuts)))[::2], TABLE[columns[0]].to_pylist()
    expected = [value for start, stop in spans for value in values[start:stop]]
    assert reader.read(0, columns[0], spans).to_pylist() == expected


def test_sizes_are_found_past_every_kind_of_column(arrow):
    assert list(arrow(written(rows=30))[0].stored_bytes["a.b"]) == [240, 80]


def test_polars_files(arrow):
    frame = pytest.importorskip("polars").from_arrow(TABLE.drop_columns(["runs", "either"]))
    layout, reader, _ = arrow(frame.write_ipc(None).getvalue())
    (table,) = reader.stream(0, layout.schema.names)
    assert table.to_pylist() == frame.to_dicts()


def test_only_the_asked_column_of_the_asked_batch_is_read(arrow):
    table = pa.table({name: np.arange(40_000) for name in "abc"})
    _, reader, meter = arrow(written(table, 10_000))
    assert (meter.rows_decoded, meter.bytes_read < 3000) == (0, True)
    assert reader.block_starts(2, "b").tolist() == [0, 10_000]
    for _ in range(2):
        assert reader.read(2, "b", [(5, 6)]).to_pylist() == [20_005]
    assert meter.rows_decoded == 10_000
    assert 80_000 < meter.bytes_read < 85_000
    meter.allowance = meter.bytes_read + 5000
    with pytest.raises(OverBudget):
        reader.read(3, "b", [(0, 1)])


@pytest.mark.parametrize("columns", [[], ["a.b", "word"]])
def test_streams_are_cut_alike(arrow, monkeypatch, columns):
    monkeypatch.setattr(ipc, "BATCH_ROWS", 25)
    assert [len(table) for table in arrow(written())[1].stream(0, columns)] == [25, 15]


def test_a_repeated_name_is_an_error_once_it_is_read(arrow):
    layout, reader, _ = arrow(written(pa.table([[1], [2], [3]], names=["a", "a", "b"])))
    assert reader.read(0, "b", [(0, 1)]).to_pylist() == [3]
    with pytest.raises(DataError, match="2 columns are named 'a'"):
        list(reader.stream(0, layout.schema.names))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n" * 9, "not Arrow IPC"),
        (b"FEA1" * 9, "Feather version 1"),
        (written()[:-9], "cut short"),
        (written(new=pa.ipc.new_stream)[:-8], "cut short"),
        (written(new=pa.ipc.new_stream)[:-99], "cut short"),
        (written(new=pa.ipc.new_stream) * 2, "no part of its stream"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_get_a_clear_message(arrow, content, message):
    with pytest.raises(DataError, match=rf"^data\.arrow: .*{message}"):
        arrow(content)


@pytest.mark.parametrize("deltas", [False, True])
def test_each_batch_of_a_stream_gets_the_dictionary_of_its_time(arrow, deltas):
    words = [["a"], ["a", "b"], ["c", "a"], ["c", "a", "d"]]
    table = pa.concat_tables(pa.table({"w": pa.array(w).dictionary_encode()}) for w in words)
    _, reader, _ = arrow(written(table, new=pa.ipc.new_stream, emit_dictionary_deltas=deltas))
    for unit in (3, 1, 2, 0):
        assert next(reader.stream(unit, ["w"]))["w"].to_pylist() == words[unit]


@pytest.mark.parametrize("new", WRITERS)
def test_damage_is_refused_or_leaves_valid_arrays(arrow, new):
    original, rng, refused = written(rows=20, new=new), random.Random(0), 0
    for _ in range(200):
        content = bytearray(original)
        content[rng.randrange(len(content))] = rng.randrange(256)
        try:
            layout, reader, _ = arrow(bytes(content))
            tables = [t for u in (0, 1) for t in reader.stream(u, layout.schema.names)]
        except DataError:
            refused += 1
        else:
            pa.concat_tables(tables).validate(full=True)
            assert sum(map(len, tables)) == 40
    assert refused > 30
