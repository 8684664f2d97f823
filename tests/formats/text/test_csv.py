import bz2
import csv as python_csv
import gzip
import io
import lzma
import pickle
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from dataspot.errors import DataError, OverBudget, ValueInDataError
from dataspot.formats.text import lines
from dataspot.formats.text.options import CsvOptions
from dataspot.storage.files import Meter

CLEAN = "id,name,price\n1,Zoë,1.5\n2,Bo,\n"
VALUES = {"id": [1, 2], "name": ["Zoë", "Bo"], "price": [1.5, None]}


@pytest.mark.parametrize("size", [7, 1 << 20])
@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", "\r\r\n"), {}),
        (CLEAN.rstrip(), {}),
        ("Report\n\n" + CLEAN, {}),
        ("Report,,\nMade:,today,\n" + CLEAN, {}),
        ("\n,,\n" + CLEAN.replace("\n", "\n\n,,\n  \n"), {}),
        (CLEAN.replace("\n", ",,\n"), {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", "|"), {}),
        (CLEAN.replace(",", ", "), {}),
        ("sep=:\r\n" + CLEAN.replace(",", ":"), {}),
        ('"id","name","price"\n"1","Zoë","1.5"\n"2","Bo",""\n', {}),
        ('"id", "name", "price"\n1, "Zoë" , 1.5\n2, "Bo", \n', {}),
        ("id ,name,price\n 1,Zoë,\u00a01.5 \n2 ,Bo, \n", {}),
        (CLEAN.replace("Bo", " Bo "), {"trim": "true"}),
        (CLEAN.replace(",", " "), {"delimiter": "space"}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {}),
        (("\ufeff" + CLEAN).encode("utf-16-be"), {}),
        (CLEAN.encode("utf-32"), {}),
        (CLEAN.encode("utf-16-le"), {"encoding": "utf-16-le"}),
        (CLEAN.encode("utf-8-sig"), {"encoding": "cp1252"}),
        ('The "Q1 report\n\n' + CLEAN, {"skip_rows": "1"}),
        (CLEAN.partition("\n")[2], {"header": "false", "columns": list(VALUES)}),
        (CLEAN.replace("name", "id"), {"columns": list(VALUES)}),
        (CLEAN.replace("Bo,", "Bo,NA"), {"null_values": "NA"}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal_mark": ","}),
    ],
)
def test_files_as_people_save_them(csv, piece_bytes, size, content, options):
    piece_bytes(size)
    dataset = csv(content, **options)
    assert dataset.values() == VALUES
    assert dataset.layouts[0].unit_rows == [2]


@pytest.mark.parametrize("size", [7, 1 << 20])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "line 2: .*encoding utf-8.*csv.encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), "line 1: .*zero byte.*csv.encoding"),
        ("Report\n\nid,2025,2026\n1,2,3\n", "line 1: .*skip_rows: 2"),
        ("Report\nid;2025\n1;2\n", "line 1: .*skip_rows: 1"),
        ("price\n1,5\n2,5\n", "line 1: .*decimal_mark"),
        ("name,city\nx,Al,Oslo\ny,Bo,Rome\n", "line 1: .*name every column"),
        ("a,b;c\n1,2;3\n", "could be ',' or ';'.*csv.delimiter"),
        ('a,b\n1,"x\ny"\n\n2\n', "line 5: the row has 1 field, but the header has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: the row has 3 fields"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quote is never closed"),
        ('a,b\n1,"x\n2,"y"\n3,z\n', "line 2: a quote is not closed"),
        ('a,"b\n1,2\n', "line 1: a quote is never closed"),
        ('a,b\n1,"x \\"y\\""\n', "line 2: .*escape"),
        ("a,b,a\n1,2,3\n", "line 1: .*'a' 2 times.*csv.columns"),
        (CLEAN + "\ufeff" + CLEAN, "line 4: the header is repeated"),
        ("", "the file is empty"),
    ],
)
def test_faults_are_named(csv, piece_bytes, size, content, message):
    piece_bytes(size)
    with pytest.raises(DataError, match=message) as error:
        csv(content, asked=[])
    assert str(error.value).startswith("1.csv")


def test_quotes(csv):
    assert csv('a,b\n5" disk,"x,\n,\ny"\n').values() == {"a": ['5" disk'], "b": ["x,\n,\ny"]}
    assert csv('a,b\n1,"x" y\n', quote="none").column("b") == ['"x" y']
    assert csv('a,b\nc\\d,"\\"x\\\\"\n', escape="\\").values() == {"a": ["c\\d"], "b": ['"x\\']}


def test_the_delimiter_is_the_one_that_splits_every_row(csv):
    assert csv("a;b, EUR\nx;1\n;\ny;2\n").values() == {"a": ["x", "y"], "b, EUR": [1, 2]}
    assert csv("a,b\n1,2\n", suffix="tsv").values() == {"a,b": ["1,2"]}
    assert csv("a\n1,5\n2,5\n", decimal_mark=",").column("a") == [1.5, 2.5]


def test_text_keeps_its_spaces(csv):
    assert csv("a,b\n1, x \n2, \n").column("b") == [" x ", " "]


def test_an_unnamed_index_is_named_by_position(csv):
    assert csv(",a\n0,x\n").values() == {"column_1": [0], "a": ["x"]}


@pytest.mark.parametrize("size", [3, 1 << 20])
def test_empty_rows(csv, piece_bytes, size):
    piece_bytes(size)
    column = "k\n" + "1\n\n\n" * 20 + '""\n2\n\n\n'
    assert csv(column).column("k") == [1, None, None] * 20 + [None, 2]
    assert csv(column, empty_rows="skip").column("k") == [1] * 20 + [None, 2]
    assert csv("k\n1\n\n", empty_rows="keep").column("k") == [1, None]
    assert csv("a,b\n1,2\n,\n\n", empty_rows="keep").column("a") == [1, None]


def test_columns_match_by_name(csv):
    assert csv("id,qty\n1,50\n", "qty;id\n60;2\n", "id,qty\n").values() == {
        "id": [1, 2],
        "qty": [50, 60],
    }


def test_a_name_may_have_another_letter_case_in_each_file(csv):
    files = ("id,qty\n1,50\n", "id,QTY\n2,60.5\n")
    assert csv(*files, asked=["id"]).column("id") == [1, 2]
    assert csv(*files, asked=["qty"]).column("qty") == [50, 60.5]
    assert csv("a,A\n1,2\n").values() == {"a": [1], "A": [2]}
    assert "ab" not in csv("Ab,AB\n1,2\n", asked=["ab"]).schema.names


@pytest.mark.parametrize("files", [("ab,AB\n1,2\n", "AB\n3\n"), ("ab\n1\n", "Ab,AB\n2,3\n")])
def test_a_letter_case_that_could_mean_two_columns_is_refused(csv, files):
    with pytest.raises(DataError, match=r"2\.csv: the column 'AB' is spelt 'ab' in 1\.csv"):
        csv(*files, asked=["ab"])


def test_only_a_byte_order_mark_overrides_the_encoding():
    """`json.detect_encoding` is not documented, so this holds what is assumed of it."""
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        marked = "\ufeffZoë".encode(encoding)
        assert marked.decode(lines.marked_encoding(marked)) == "Zoë"
        assert lines.marked_encoding("Zoë".encode(encoding)) is None


def test_a_misfit_breaks_only_its_own_column(csv):
    dataset = csv('k,note\n1,"a\nb"\n\n,\nsecret,c\n', types={"k": "int32"})
    assert dataset.column("note") == ["a\nb", "c"]
    with pytest.raises(ValueInDataError, match=r"1\.csv, line 6: 'secret' in column 'k'") as error:
        dataset.column("k")
    assert "secret" not in str(error.value.without_value())


def zipped(data, names=("folder/data.csv",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._data.csv", "junk")
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


COMPRESSORS = {
    "gz": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "bz2": lambda data: bz2.compress(data[:9]) + bz2.compress(data[9:]),
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_compression(csv, piece_bytes, kind):
    piece_bytes(1000)
    text = ("a,b\n" + "".join(f"{n},x\n" for n in range(500))).encode()
    packed, suffix = COMPRESSORS[kind](text), f"csv.{kind.upper()}"
    assert csv(packed, suffix=suffix).column("a") == list(range(500))
    for damaged in (packed[:-3], packed[: len(packed) // 2], text, b"ab"):
        with pytest.raises(DataError, match=f"1.{suffix}: the file is cut short"):
            csv(damaged, suffix=suffix)
    with pytest.raises(OverBudget):
        csv(packed, suffix=suffix, meter=Meter(allowance=len(packed) - 1))


def test_an_archive_must_hold_one_file(csv):
    with pytest.raises(DataError, match="holds 2 data files"):
        csv(zipped(CLEAN, ["a.csv", "b.csv"]), suffix="csv.zip")


def test_reading_is_counted_and_never_runs_ahead(csv, piece_bytes):
    piece_bytes(1000)
    text = "a,b\n" + "1,2\n" * 5000
    dataset = csv(text, asked=["a", "absent"])
    assert (dataset.meter.bytes_read, dataset.meter.rows_decoded) == (len(text), 5000)
    assert dataset.schema == pa.schema({"a": pa.int64(), "b": pa.string()})
    assert next(dataset.batches(["a"])).num_rows == 249
    assert dataset.meter.bytes_read == len(text) + 1000
    cuts = [[b.num_rows for b in dataset.batches(names)] for names in ([], ["b"], ["b", "a"])]
    assert cuts[0] == cuts[1] == cuts[2]
    assert sum(cuts[0]) == 5000
    copy = pickle.loads(pickle.dumps((dataset.format, dataset.layouts)))
    assert copy == (dataset.format, dataset.layouts)


def test_limits(csv, piece_bytes, monkeypatch):
    names = [f"c{n}" for n in range(lines.MAX_COLUMNS + 1)]
    assert len(csv(",".join(names[1:]), asked=[]).schema) == lines.MAX_COLUMNS
    with pytest.raises(DataError, match=r"line 1: .*limit of 20,000 columns"):
        csv(",".join(names))
    piece_bytes(100)
    monkeypatch.setattr(lines, "MAX_ROW_BYTES", 1000)
    with pytest.raises(DataError, match="line 2: a row is longer than the limit"):
        csv('a,b\n1,"x\n' + "2,y\n" * 1000)


@pytest.mark.parametrize(
    "options",
    [
        {"delimeter": ";"},
        {"delimiter": "||"},
        {"delimiter": '"'},
        {"encoding": "hex"},
        {"header": "false"},
        {"columns": ["a", "a"]},
        {"thousands": "."},
        {"thousands": ",", "decimal_mark": ","},
        {"quote": "none", "escape": "\\"},
        {"date_formats": ["DD/MM/YYYY"]},
        {"date_formats": ["%d/%M/%Y"]},
        {"date_formats": ["%d/%m/%Y", "%m/%d/%Y"]},
        {"date_formats": ["%Y-%m-%d %H:%m"]},
    ],
)
def test_impossible_options(options):
    with pytest.raises(ValidationError):
        CsvOptions(**options)


cells = st.text('ab1 ,;"\n\ré\ufeff', max_size=5)


@given(
    st.lists(st.tuples(cells, cells), max_size=20),
    st.sampled_from(",;\t"),
    st.sampled_from([python_csv.QUOTE_MINIMAL, python_csv.QUOTE_ALL]),
    st.integers(5, 60),
)
def test_any_table_that_python_writes_is_read_back(csv, piece_bytes, rows, mark, quoting, size):
    piece_bytes(size)
    text = io.StringIO()
    table = [["x", "y", "n"], *([*row, n] for n, row in enumerate(rows)), ["", "", "X9"]]
    python_csv.writer(text, delimiter=mark, quoting=quoting).writerows(table)
    dataset = csv(text.getvalue())
    assert dataset.raw("x") == [row[0] or None for row in table[1:]]
    assert dataset.raw("y") == [row[1] or None for row in table[1:]]
    assert dataset.because("n")["line"] == len(text.getvalue().encode().splitlines())


@given(st.text('a,,""\n', max_size=25), st.integers(5, 30))
def test_any_text_is_read_as_pythons_strict_reader_does_or_refused(csv, piece_bytes, body, size):
    piece_bytes(size)
    body = "a,a\n" * 10 + body
    try:
        rows = list(python_csv.reader(io.StringIO(body), strict=True))
    except python_csv.Error:
        rows = None
    if rows is None or any(len(row) not in (0, 2) for row in rows):
        with pytest.raises(DataError):
            csv("x,y\n" + body, empty_rows="keep")
    else:
        assert csv("x,y\n" + body, empty_rows="keep").raw("y") == [r[1] or None for r in rows if r]
