"""Which reads happen, and what they are counted as."""

import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from dataspot.errors import OverBudget
from dataspot.formats.parquet import blocks, detail, format

ROWS, PAGE = 100_000, 2000
PAGE_BYTES = 8 * PAGE
TABLE = pa.table(
    {
        "x": np.random.default_rng(0).random(ROWS),
        "id": np.arange(ROWS),
        "list": pa.ListArray.from_arrays(np.arange(ROWS + 1), np.arange(ROWS)),
    }
)
# Five pages use the dictionary, and the rest are plain.
OPTIONS = {"max_rows_per_page": PAGE, "write_batch_size": PAGE, "dictionary_pagesize_limit": 80_000}


@pytest.mark.parametrize(("index", "finding"), [(True, 1), (False, 51)])
def test_a_draw_reads_one_page_once(parquet, index, finding):
    opened = parquet(TABLE, write_page_index=index, **OPTIONS)
    assert opened.reader.block_starts(0, "x").tolist() == list(range(0, ROWS + 1, PAGE))
    to_find = opened.meter.bytes_read
    for _ in range(2):
        assert opened.reader.read(0, "x", [(50_001, 50_002)])[0] == TABLE["x"][50_001]
    assert to_find <= 51 * 256
    assert opened.meter.requests == finding + 1
    assert PAGE_BYTES < opened.meter.bytes_read - to_find < PAGE_BYTES + 200
    assert opened.meter.rows_decoded == PAGE


@pytest.mark.parametrize("index", [False, True])
def test_the_dictionary_is_read_once(parquet, index):
    opened = parquet(TABLE, write_page_index=index, **OPTIONS)
    for row in (0, PAGE, 2 * PAGE):
        assert opened.reader.read(0, "x", [(row, row + 1)])[0] == TABLE["x"][row]
    assert 80_000 < opened.meter.bytes_read < 2 * 80_000


def test_a_list_is_read_by_page_where_an_index_says_which_rows_each_holds(parquet):
    opened = parquet(TABLE, write_page_index=True, **OPTIONS)
    assert opened.reader.read(0, "list", [(50_001, 50_002)]).to_pylist() == [[50_001]]
    assert opened.meter.rows_decoded == PAGE


@pytest.mark.parametrize("index", [False, True])
def test_a_field_is_read_from_its_own_pages(parquet, index):
    nested = pa.StructArray.from_arrays(
        [c.combine_chunks() for c in TABLE.columns], TABLE.column_names
    )
    options = OPTIONS | {"use_dictionary": False, "write_page_index": index}
    opened = parquet(pa.table({"s": nested}), ["s.id"], **options)
    assert opened.reader.read(0, "s.id", [(50_001, 50_002)]).to_pylist() == [50_001]
    assert opened.meter.rows_decoded == PAGE
    assert opened.meter.bytes_read < 2 * PAGE_BYTES
    assert opened.reader.block_claims(0, "s.id").lows == list(range(0, ROWS, PAGE))
    assert opened.layout.claims["s.id"].highs == [ROWS - 1]


def test_small_row_groups_are_read_at_once(parquet):
    opened = parquet(TABLE, row_group_size=1000)
    for columns in (["id", "x"], ["list"], []):
        table = opened.reader.read_units([3, 4, 5], columns)
        assert (table.num_rows, table.columns) == (3000, TABLE[3000:6000].select(columns).columns)


def test_claims_do_not_depend_on_what_was_read(parquet):
    walked, indexed = (parquet(TABLE, write_page_index=i, **OPTIONS).reader for i in (False, True))
    indexed.read(0, "id", [(0, ROWS)])
    claims = walked.block_claims(0, "id")
    assert claims == indexed.block_claims(0, "id")
    assert claims.lows == list(range(0, ROWS, PAGE))


def test_the_cache_is_bounded(parquet, monkeypatch):
    monkeypatch.setattr(blocks, "CACHE_BYTES", 3 * PAGE_BYTES + 1000)
    opened = parquet(TABLE, **OPTIONS)
    assert opened.reader.read(0, "x", [(0, ROWS)]).equals(TABLE["x"])
    opened.reader.read(0, "x", [(ROWS - 3 * PAGE, ROWS)])
    assert opened.meter.rows_decoded == ROWS
    opened.reader.read(0, "x", [(ROWS - 4 * PAGE, ROWS)])
    assert opened.meter.rows_decoded == ROWS + PAGE


@pytest.mark.parametrize(("cache", "decodes"), [(1 << 30, 1), (1000, 2)])
def test_a_nested_column_is_one_block(parquet, monkeypatch, cache, decodes):
    monkeypatch.setattr(blocks, "CACHE_BYTES", cache)
    monkeypatch.setattr(format, "BATCH_ROWS", 30_000)
    opened = parquet(TABLE, **OPTIONS)
    assert opened.reader.block_starts(0, "list").tolist() == [0, ROWS]
    for _ in range(2):
        found = opened.reader.read(0, "list", [(5, 6), (29_999, 30_001)])
        assert found.to_pylist() == [[5], [29_999], [30_000]]
    assert opened.meter.rows_decoded == decodes * ROWS


@pytest.mark.parametrize("whole", [1 << 30, 1])
@pytest.mark.parametrize("columns", [[], ["x"], ["list", "id", "x"], ["id", "id"]])
def test_streams_are_cut_alike(parquet, monkeypatch, columns, whole):
    monkeypatch.setattr(format, "BATCH_ROWS", 30_000)
    monkeypatch.setattr(detail, "WHOLE_CHUNKS_BYTES", whole)
    opened = parquet(TABLE, **OPTIONS)
    tables = list(opened.reader.stream(0, columns))
    assert [table.num_rows for table in tables] == [30_000, 30_000, 30_000, 10_000]
    assert pa.concat_tables(tables).columns == TABLE.select(columns).columns
    assert opened.meter.rows_decoded == ROWS * len(set(columns))
    stored = sum(opened.layout.stored_bytes[name][0] for name in set(columns))
    assert stored <= opened.meter.bytes_read <= stored * 1.05


def test_wide_rows_make_short_batches(parquet, monkeypatch):
    monkeypatch.setattr(format, "BATCH_BYTES", 100_000)
    opened = parquet(pa.table({"text": ["x" * 1000] * 1000}))
    assert max(table.num_rows for table in opened.reader.stream(0, ["text"])) == 100


@pytest.mark.parametrize("whole", [1 << 30, 1])
@pytest.mark.parametrize("allowance", [1000, 200_000])
def test_the_allowance_is_never_passed(parquet, monkeypatch, whole, allowance):
    monkeypatch.setattr(detail, "WHOLE_CHUNKS_BYTES", whole)
    for way in ("by_page", "by_stream"):
        opened = parquet(TABLE, allowance=allowance, **OPTIONS)
        with pytest.raises(OverBudget):
            getattr(opened, way)("x")
        assert opened.meter.bytes_read <= allowance


def test_layouts_keep_only_the_columns_in_use(parquet):
    table = pa.table({f"c{i}": range(100) for i in range(50)})
    layouts = [
        parquet(table.replace_schema_metadata({"part": str(i)}), ["c7"], row_group_size=10).layout
        for i in range(10)
    ]
    assert len(pickle.dumps(layouts)) < len(pickle.dumps(layouts[0].schema)) + 10 * 1500
    assert pickle.loads(pickle.dumps(layouts[0])).claims["c7"].lows == list(range(0, 100, 10))


@pytest.mark.parametrize("index", [False, True])
def test_the_requests_to_find_pages_are_foreseen(parquet, index):
    table = pa.table({"x": np.random.default_rng(0).random(400_000)})
    opened = parquet(table, use_dictionary=False, write_page_index=index)
    assert opened.reader.requests_for_blocks(0, "x") == opened.meter.requests == (20, 1)[index]


def test_reading_imports_nothing_heavy(parquet):
    file = parquet(TABLE, **OPTIONS).file
    script = f"""
import sys
from dataspot.storage.files import File, Meter, open_source
from dataspot.formats.parquet import ParquetFormat
source = open_source({file!r}, Meter())
layout = ParquetFormat().inspect(source, None)
reader = ParquetFormat().open(source, layout, layout.schema)
reader.read(0, "x", [(0, {ROWS})]), list(reader.stream(0, ["id"])), list(reader.stream(0, []))
print(*sorted({{"pandas", "pyarrow.fs", "pyarrow.dataset"}} & set(sys.modules)), end="")
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
        == b""
    )
