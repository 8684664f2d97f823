"""Pages and streams give what pyarrow's full read gives, and claims hold."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataspot.errors import DataError
from dataspot.values.fields import extract, resolve

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
CODECS = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]
SMALL_PAGES = {"data_page_size": 1, "write_batch_size": 7}


def signed(bits):
    return st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def decimals(digits):
    return st.integers(1 - 10**digits, 10**digits - 1).map(lambda n: Decimal(f"{n}E-2"))


INTEGERS = ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]
TEXT = ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"]
TYPES = [
    (pa.null(), st.none(), []),
    (pa.bool_(), st.booleans(), ["RLE"]),
    *[(pa.type_for_alias(f"int{n}"), signed(n), INTEGERS) for n in (8, 16, 32, 64)],
    *[(pa.type_for_alias(f"uint{n}"), st.integers(0, 2**n - 1), INTEGERS) for n in (8, 32, 64)],
    *[(pa.type_for_alias(f"float{n}"), st.floats(width=n), INTEGERS[1:]) for n in (16, 32, 64)],
    *[(kind, st.text(), TEXT) for kind in (pa.string(), pa.large_string(), pa.string_view())],
    (pa.binary(), st.binary(), TEXT),
    (pa.binary(3), st.binary(min_size=3, max_size=3), TEXT[:1]),
    (pa.uuid(), st.binary(min_size=16, max_size=16), []),
    (pa.dictionary(pa.int8(), pa.string()), st.sampled_from(["b", "a", "é"]), []),
    *[(pa.decimal128(n, 2), decimals(n), []) for n in (5, 18, 38)],
    (pa.decimal256(60, 2), decimals(60), []),
    (pa.date32(), signed(20), INTEGERS),
    (pa.time32("ms"), st.integers(0, 86_399_999), []),
    (pa.time64("ns"), st.integers(0, 86_399 * 10**9), []),
    (pa.duration("s"), signed(40), []),
    (pa.timestamp("s"), signed(33), []),
    (pa.timestamp("us", "Asia/Tokyo"), signed(50), INTEGERS),
    (pa.timestamp("ns"), signed(62), []),
    (pa.list_(pa.int32()), st.lists(st.none() | signed(8), max_size=3), []),
    (pa.large_list(pa.large_string()), st.lists(st.text(max_size=2), max_size=3), []),
    (pa.map_(pa.string(), pa.int8()), st.dictionaries(st.text(max_size=2), signed(8)), []),
    (pa.struct({"a": pa.int8(), "b.c": pa.string()}), st.tuples(signed(8), st.text()), []),
]


def plain_values(values):
    kind = values.type
    if kind == pa.uuid():
        return [value and str(value).encode() for value in values.to_pylist()]
    if isinstance(kind, pa.BaseExtensionType):
        return [value for chunk in values.chunks for value in chunk.storage.to_pylist()]
    if pa.types.is_temporal(kind):
        factor = 86_400 * 10**9 if kind == pa.date32() else NANOSECONDS[kind.unit]
        ticks = values.cast(f"int{kind.bit_width}").to_pylist()
        return [None if tick is None else tick * factor for tick in ticks]
    return [value.encode() if isinstance(value, str) else value for value in values.to_pylist()]


def assert_same(found, expected):
    if pa.types.is_dictionary(expected.type):
        expected = expected.cast(expected.type.value_type)
    found.validate(full=True)
    assert found.type == expected.type
    assert found.equals(expected) or repr(plain_values(found)) == repr(plain_values(expected))


def assert_claims_hold(claims, starts, values):
    assert len(claims.lows) == len(claims.highs) == len(claims.nulls) == len(starts) - 1
    for i, (start, stop) in enumerate(pairwise(starts)):
        block = values[start:stop]
        assert claims.nulls[i] in (None, block.null_count)
        if claims.lows[i] is not None:
            known = [v for v in plain_values(block) if v is not None and v == v]
            assert claims.lows[i] <= min(known) <= max(known) <= claims.highs[i]


def assert_like_pyarrow(opened):
    peer = pq.ParquetFile(opened.file.path)
    assert opened.layout.schema == peer.schema_arrow
    table, unit_starts = peer.read(), np.cumsum([0, *opened.layout.unit_rows])
    for name in table.column_names:
        values = opened.by_page(name)
        assert_same(values, table[name])
        assert_same(opened.by_stream(name), table[name])
        if name in opened.layout.claims:
            assert_claims_hold(opened.layout.claims[name], unit_starts, values)
        for unit, first in enumerate(unit_starts[:-1]):
            starts = opened.reader.block_starts(unit, name) + first
            assert_claims_hold(opened.reader.block_claims(unit, name), starts, values)


@pytest.mark.parametrize(("kind", "values", "encodings"), TYPES, ids=[str(t[0]) for t in TYPES])
@settings(max_examples=6)
@given(data=st.data())
def test_any_type_in_any_encoding(parquet, kind, values, encodings, data):
    nullable = kind == pa.null() or data.draw(st.booleans())
    pool = data.draw(st.lists(st.none() | values if nullable else values, min_size=2, max_size=8))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    items = [pool[i] for i in rng.integers(len(pool), size=60)]
    schema = pa.schema([pa.field("a.b", kind, nullable)])
    encoding = data.draw(st.sampled_from([None, "PLAIN", *encodings]))
    opened = parquet(
        pa.table([pa.array(items, kind)], schema=schema),
        compression=data.draw(st.sampled_from(CODECS)),
        use_dictionary=encoding is None,
        column_encoding=encoding,
        dictionary_pagesize_limit=data.draw(st.sampled_from([16, 1 << 20])),
        data_page_version=data.draw(st.sampled_from(["1.0", "2.0"])),
        write_page_index=data.draw(st.booleans()),
        write_page_checksum=data.draw(st.booleans()),
        store_decimal_as_integer=data.draw(st.booleans()),
        store_schema=data.draw(st.booleans()),
        row_group_size=40,
        **SMALL_PAGES,
    )
    assert_like_pyarrow(opened)


@given(cuts=st.sets(st.integers(0, 100), max_size=12), column=st.sampled_from(["n", "s", "l"]))
def test_any_spans(parquet, cuts, column):
    table = pa.table({"n": range(100), "s": list("abcd") * 25, "l": [[i] for i in range(100)]})
    spans = list(pairwise(sorted(cuts)))[::2]
    reader = parquet(table, **SMALL_PAGES).reader
    expected = [value for start, stop in spans for value in table[column][start:stop].to_pylist()]
    assert reader.read(0, column, spans).to_pylist() == expected
    assert reader.read(0, column, spans).to_pylist() == expected


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_every_codec_past_the_dictionary(parquet, codec, version):
    table = pa.table({"n": range(3000), "s": [None if i % 9 else str(i) for i in range(3000)]})
    options = {"data_page_size": 500, "write_batch_size": 100, "dictionary_pagesize_limit": 1000}
    assert_like_pyarrow(parquet(table, compression=codec, data_page_version=version, **options))


QUERY = """
    select i, i % 7 = 0 flag, (i * 400000)::uinteger large, i / 7 ratio,
        if(i % 5 = 0, null, 'é' || i % 300) word, md5(i::text) hash, (i - 99)::decimal(30, 3) sum,
        (i - 99)::decimal(9, 2) price, date '2020-01-01' + i::int as day,
        to_timestamp(i) instant, [i, i] pair, {'a': i} record
    from range(5000) t(i)
"""


@pytest.mark.parametrize("version", ["V1", "V2"])
def test_duckdb_files(parquet, tmp_path, version):
    path = tmp_path / "file.parquet"
    options = f"row_group_size 2048, parquet_version {version}"
    pytest.importorskip("duckdb").sql(f"copy ({QUERY}) to '{path}' ({options})")
    opened = parquet(path)
    assert_like_pyarrow(opened)
    assert opened.layout.claims["word"].lows[0] == "é1".encode()


def test_polars_files(parquet, tmp_path):
    path = tmp_path / "file.parquet"
    frame = pytest.importorskip("duckdb").sql(QUERY).pl()
    frame.write_parquet(path, row_group_size=2000, data_page_size=4000)
    opened = parquet(path)
    assert_like_pyarrow(opened)
    assert len(opened.reader.block_starts(0, "i")) > 3


def test_tpchgen_files(parquet, tmp_path):
    program = shutil.which("tpchgen-cli", path=Path(sys.executable).parent)
    if program is None:
        pytest.skip("tpchgen-cli is not installed")
    arguments = ["parquet", "-s", "0.015", "--tables", "orders", "--output-dir", tmp_path]
    subprocess.run([program, *arguments], check=True, capture_output=True)
    opened = parquet(tmp_path / "orders.parquet")
    assert_like_pyarrow(opened)
    assert len(opened.reader.block_starts(0, "o_orderkey")) > 2


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(
    ("values", "low", "high"),
    [
        (pa.array([1, 2**64 - 1], pa.uint64()), 1, 2**64 - 1),
        (pa.array([1, 2**32 - 1], pa.uint32()), 1, 2**32 - 1),
        (pa.array([-1.5, float("nan"), 2.0], pa.float16()), -1.5, 2.0),
        (pa.array([Decimal("-1.5"), Decimal(10**36 + 1)]), Decimal("-1.5"), 10**36 + 1),
        (pa.array(["é", "z"]), b"z", "é".encode()),
        (pa.array([-1, 1], pa.date32()), -86_400 * 10**9, 86_400 * 10**9),
        (pa.array([1, 2], pa.timestamp("s", "UTC")), 10**9, 2 * 10**9),
        (pa.array([1, 2], pa.duration("ms")), 10**6, 2 * 10**6),
        (pa.array([float("nan")]), None, None),
    ],
)
def test_claims_are_plain_values(parquet, values, low, high, index):
    opened = parquet(pa.table({"x": values}), write_page_index=index)
    for claims in (opened.layout.claims["x"], opened.reader.block_claims(0, "x")):
        assert (claims.lows, claims.highs) == ([low], [high])


def test_a_nan_bound_makes_both_unknown(parquet):
    content = Path(parquet(pa.table({"x": [1.5, 2.5]}), compression="none").file.path).read_bytes()
    opened = parquet(content.replace(np.float64(2.5).tobytes(), np.float64("nan").tobytes()))
    assert (opened.layout.claims["x"].lows, opened.layout.claims["x"].highs) == ([None], [None])


def test_long_headers(parquet):
    table = pa.table({"x": [f"{i:03}" * 1000 for i in range(30)]})
    opened = parquet(table, use_dictionary=False, **SMALL_PAGES)
    assert_like_pyarrow(opened)
    assert opened.reader.block_claims(0, "x").lows[1] == b"007" * 1000


@pytest.mark.parametrize("store_schema", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([datetime(1, 1, 1), None, datetime(9999, 12, 31, 1, 2, 3, 4)]),
        pa.array([-1, None, 1, 2], pa.timestamp("ns")),
        pa.array([[{"at": datetime(9999, 1, 1), "n": 1}, None], None, []]),
        pa.array([[("k", datetime(9999, 1, 1))]], pa.map_(pa.string(), pa.timestamp("us"))),
    ],
)
def test_int96_keeps_far_dates_and_nanoseconds(parquet, values, store_schema):
    table = pa.table({"x": values})
    opened = parquet(table, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    for found in (opened.by_page("x"), opened.by_stream("x")):
        assert found.type == opened.layout.schema.field("x").type
        assert found.equals(table["x"])


def test_int96_keeps_its_zone(parquet):
    table = pa.table({"x": [datetime(2020, 1, 1, tzinfo=UTC)]})
    opened = parquet(table, use_deprecated_int96_timestamps=True)
    assert opened.by_page("x").type.tz == pq.read_schema(opened.file.path).field("x").type.tz


def test_int96_digits_are_never_dropped(parquet):
    table = pa.table({"x": pa.array([1000, 2000, 2001], pa.timestamp("ns"))})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    opened = parquet(table, row_group_size=2, **options)
    for read in (opened.by_page, opened.by_stream):
        with pytest.raises(DataError, match=r"data.parquet: the INT96 column 'x'"):
            read("x")


def test_int96_never_wraps_around(parquet):
    table = pa.table({"x": pa.array([1], pa.timestamp("ns"))})
    opened = parquet(table, use_deprecated_int96_timestamps=True, compression="none")
    day, far = ((2_440_588 + days).to_bytes(4, "little") for days in (0, 200_000))
    with pytest.raises(DataError, match="outside 1677 to 2262"):
        parquet(Path(opened.file.path).read_bytes().replace(day, far)).by_page("x")


def test_names_are_literal(parquet):
    table = pa.table([[{"b": 1}], [2], [3], [4]], names=["a", "a.b", "twice", "twice"])
    opened = parquet(table, columns=["a.b", "twice", "absent"])
    assert opened.by_page("a.b").to_pylist() == opened.by_stream("a.b").to_pylist() == [2]
    with pytest.raises(DataError, match="2 columns are named 'twice'"):
        opened.by_stream("twice")
    with pytest.raises(DataError, match="no column 'absent'"):
        opened.by_page("absent")


ITEM = pa.struct({"sku": pa.string(), "qty": pa.int8(), "at": pa.timestamp("us")})
ORDER = pa.struct(
    {"items": pa.list_(ITEM), "top": ITEM, "tags": pa.map_(pa.string(), pa.int8()), "n": pa.int64()}
)
ITEMS = st.none() | st.tuples(st.none() | st.text(max_size=2), st.none() | signed(8), signed(40))
TAGS = st.none() | st.dictionaries(st.text(max_size=1), signed(8))
ORDERS = st.none() | st.tuples(st.none() | st.lists(ITEMS, max_size=3), ITEMS, TAGS, signed(64))
PATHS = ["o.n", "o.top", "o.top.qty", "o.top.at", "o.items", "o.items[].qty", "o.tags[].value"]


@settings(max_examples=15)
@given(st.lists(ORDERS, min_size=1, max_size=30), st.booleans(), st.booleans())
def test_fields_equal_those_of_the_whole_column(parquet, orders, index, int96):
    table = pa.table({"first": range(len(orders)), "o": pa.array(orders, ORDER)})
    options = {"write_page_index": index, "use_deprecated_int96_timestamps": int96}
    opened = parquet(table, [*PATHS, "o"], max_rows_per_page=7, **options)
    together = pa.concat_tables(opened.reader.stream(0, [*PATHS, "o"]))
    for name in PATHS:
        expected = extract(table["o"], resolve(table.schema, name).steps).to_pylist()
        assert opened.by_page(name).to_pylist() == together[name].to_pylist() == expected
    sizes = opened.layout.stored_bytes
    assert sizes["o.items[].qty"][0] < sizes["o.items"][0] < sizes["o"][0]


def test_a_file_without_rows(parquet):
    opened = parquet(
        pa.table({"x": pa.array([], pa.int64()), "l": pa.array([], pa.list_(pa.int8()))})
    )
    assert sum(opened.layout.unit_rows) == 0
    for unit in range(len(opened.layout.unit_rows)):
        assert not list(opened.reader.stream(unit, ["x", "l"]))
        for name in ("x", "l"):
            assert opened.reader.block_starts(unit, name).tolist() == [0]
            assert not opened.reader.block_claims(unit, name).lows
