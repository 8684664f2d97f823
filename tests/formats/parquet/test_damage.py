"""Odd files are read, and damaged ones are refused by name."""

from collections import Counter
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.fuzz_parquet import footer_bit_flips, fuzz
from dataspot.errors import DataError
from dataspot.formats.parquet import core, footer, thrift
from dataspot.formats.parquet.chunks import LIMITS
from dataspot.formats.parquet.reference import headers

TABLE = pa.table({"x": range(1000, 1040)})
PLAIN = {
    "data_page_version": "1.0",
    "compression": "none",
    "use_dictionary": False,
    "max_rows_per_page": 10,
}


def written(table=TABLE, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **PLAIN | options)
    return sink.getvalue().to_pybytes()


def replaced(content, old, new, count=-1):
    assert old in content
    return content.replace(old, new, count)


def with_footer(content, edit):
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    edited = edit(content[start:-8])
    return content[:start] + edited + len(edited).to_bytes(4, "little") + b"PAR1"


def field(head, value):
    return head + thrift.integer(value)


def limit(monkeypatch, **lowered):
    for module in (core, headers):
        monkeypatch.setattr(module, "LIMITS", LIMITS._replace(**lowered))


def assert_refused(opened, message, column="x"):
    for read in (opened.by_page, opened.by_stream):
        with pytest.raises(DataError, match=rf"^data\.parquet: .*{message}"):
            read(column)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", r"empty \(0 bytes\)"),
        (b"a,b\n1,2\n", "not Parquet"),
        (written()[:-20], "cut short"),
        (written()[:-4] + b"PARE", "encrypted"),
        (with_footer(written(), lambda f: f[:-1] + b"\x1c\x1c\0\0\0"), "encrypted"),
        (written()[:-8] + b"\xff\xff\xff\x7fPAR1", "longer than the file"),
        (with_footer(written(), lambda f: f[:-30]), "ends too soon"),
        (with_footer(written(), lambda f: b"\x1c" * 5000), "limit of 32 levels"),
        (with_footer(written(), lambda f: b"\x19\xfc\xff\xff\xff\xff\x07"), "ends too soon"),
        (
            with_footer(written(), lambda f: replaced(f, b"\x16\x50", b"\x16\x52", 2)),
            "as many rows",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_footers(parquet, content, message):
    with pytest.raises(DataError, match=rf"^data\.parquet: .*{message}"):
        parquet(content)


def test_columns_in_other_files(parquet):
    metadata, sink = pq.read_metadata(pa.BufferReader(written())), pa.BufferOutputStream()
    metadata.set_file_path("part.0.parquet")
    metadata.write_metadata_file(sink)
    with pytest.raises(DataError, match="in other files"):
        parquet(sink.getvalue().to_pybytes())


def test_the_footer_limit(parquet, monkeypatch):
    monkeypatch.setattr(footer, "MAX_FOOTER_BYTES", 100)
    with pytest.raises(DataError, match="footer is over the limit"):
        parquet(TABLE)


def test_the_header_limit(parquet, monkeypatch):
    limit(monkeypatch, header_bytes=1024)
    assert_refused(parquet(pa.table({"x": ["x" * 2000]})), "header is over the limit")


def test_the_page_limit(parquet, monkeypatch):
    limit(monkeypatch, page_bytes=50)
    assert_refused(parquet(written()), "page is over the limit")


def test_the_files_own_total_is_ignored(parquet):
    content = with_footer(written(), lambda f: replaced(f, b"\x16\x50", b"\x16\x02", 1))
    assert pq.read_metadata(pa.BufferReader(content)).num_rows == 1
    assert parquet(content).layout.unit_rows == [40]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("dictionary", [False, True])
def test_checksums(parquet, version, dictionary):
    options = {"data_page_version": version, "use_dictionary": dictionary}
    content = written(write_page_checksum=True, **options)
    content = replaced(content, (1015).to_bytes(8, "little"), bytes(8))
    assert_refused(parquet(content), "checksum")


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("rows", [9, 11])
def test_a_page_with_another_count(parquet, index, rows):
    content = written(write_page_index=index)
    content = replaced(content, field(b"\x2c\x15", 10), field(b"\x2c\x15", rows), 1)
    assert_refused(parquet(content), "do not add up|rows that its index states")


def test_a_page_with_fewer_values_than_it_states(parquet):
    content = replaced(written(), field(b"\x2c\x15", 10), field(b"\x2c\x15", 11), 1)
    content = replaced(content, field(b"\x2c\x15", 10), field(b"\x2c\x15", 9), 1)
    assert_refused(parquet(content), "damaged")


def test_pages_beyond_the_row_group(parquet):
    content = with_footer(written(), lambda f: replaced(f, field(b"\x16", 40), field(b"\x16", 30)))
    assert_refused(parquet(content), "do not add up")


@pytest.mark.parametrize("rows", [19, 21])
def test_a_list_column_with_another_count(parquet, rows):
    content = written(pa.table({"x": [[1, 2]] * 20}))
    content = with_footer(content, lambda f: replaced(f, field(b"\x16", 20), field(b"\x16", rows)))
    assert_refused(parquet(content), "do not add up")


@pytest.mark.parametrize("codec", ["snappy", "gzip", "brotli", "zstd", "lz4"])
def test_a_page_that_decompresses_short(parquet, codec):
    content = written(compression=codec)
    content = replaced(content, field(b"\x15\0\x15", 86), field(b"\x15\0\x15", 94), 1)
    assert_refused(parquet(content), "damaged")


def test_a_huge_stated_size_is_not_allocated(parquet):
    content = written(compression="zstd")
    content = content[:4] + field(b"\x15\0\x15", 2**29) + content[9:]
    assert_refused(parquet(content), "impossible size")


@pytest.mark.parametrize("stated", [b"\x26\0", b"\x26\x08"])
def test_a_dictionary_that_the_footer_does_not_announce(parquet, stated):
    content = written(use_dictionary=True)
    data = pq.read_metadata(pa.BufferReader(content)).row_group(0).column(0).data_page_offset
    offsets = field(b"\x26", data) + field(b"\x26", 4)
    opened = parquet(with_footer(content, lambda f: replaced(f, offsets, b"\x26\x08" + stated)))
    assert opened.by_page("x") == opened.by_stream("x") == TABLE["x"]


def test_early_parquet_mr_understates_sizes(parquet):
    content = written(pa.table({"x": [5] * 40, "y": [6] * 40}), use_dictionary=True)
    metadata = pq.read_metadata(pa.BufferReader(content))
    size = metadata.row_group(0).column(0).total_compressed_size

    def edit(text):
        text = replaced(text, field(b"\x16", size) + b"\x26", field(b"\x16", size - 14) + b"\x26")
        writer = thrift.binary(metadata.created_by.encode())
        return replaced(text, writer, thrift.binary(b"parquet-mr version 1.2.8"))

    opened = parquet(with_footer(content, edit))
    assert opened.by_page("x").to_pylist() == opened.by_stream("x").to_pylist() == [5] * 40


def test_without_a_stated_order_only_signed_bounds_count(parquet):
    content = written(pa.table({"n": [-1, 1], "s": ["a", "é"]}))
    orders = b"\x19\x2c" + b"\x1c\0\0" * 2
    claims = parquet(with_footer(content, lambda f: replaced(f, orders, b""))).layout.claims
    assert (claims["n"].lows, claims["s"].lows, claims["s"].nulls) == ([-1], [None], [0])


def test_fuzzing(tmp_path):
    outcomes = Counter(islice(fuzz(tmp_path, seed=1), 200))
    assert outcomes["refused"] > 80
    assert outcomes["read correctly"] > 15


def test_no_changed_footer_bit_is_read_where_pyarrow_refuses_it(tmp_path, page_reader):
    refused, read_anyway = footer_bit_flips(tmp_path)
    assert refused > 100
    assert not read_anyway
