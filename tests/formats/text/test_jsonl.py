import gzip
import json
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.errors import DataError, ValueInDataError

BIG = 2**53 + 1
LEAD = 40


def column(*values):
    return "".join(f'{{"k": {value}}}\n' for value in values)


@pytest.mark.parametrize("size", [9, 1 << 20])
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r", "\n\n \n"])
def test_files_as_people_save_them(jsonl, piece_bytes, size, line_break):
    piece_bytes(size)
    rows = ['{"a": 1, "b": "é"}'] * LEAD + ['{"b": "", "a": null}', ' {"c": true} ', "{}"]
    text = "\ufeff" + line_break.join(rows)
    dataset = jsonl(gzip.compress(text.encode()), suffix="jsonl.gz")
    assert dataset.values() == {
        "a": [1] * LEAD + [None] * 3,
        "b": ["é"] * LEAD + ["", None, None],
        "c": [None] * (LEAD + 1) + [True, None],
    }
    cuts = [[batch.num_rows for batch in dataset.batches(names)] for names in ([], ["a"])]
    assert cuts[0] == cuts[1]


@pytest.mark.parametrize(
    ("early", "late", "type", "values"),
    [
        ("null", "null", pa.null(), [None, None]),
        ("null", "1", pa.int64(), [None, 1]),
        ("null", '"x"', pa.string(), [None, "x"]),
        ("1", "2.5", pa.float64(), [1, 2.5]),
        ("2.5", "-Infinity", pa.float64(), [2.5, float("-inf")]),
        ("1", BIG, pa.int64(), [1, BIG]),
        ("1", 2**70 + 1, pa.decimal128(38, 0), [1, 2**70 + 1]),
        ("0.50", BIG, pa.string(), ["0.50", str(BIG)]),
        ("0.5", "1e999", pa.string(), ["0.5", "1e999"]),
        ("1", '"1"', pa.string(), ["1", "1"]),
        ("1", "true", pa.string(), ["1", "true"]),
        ("1", '{"b": [1.0, "é"], "a": null}', pa.string(), ["1", '{"a":null,"b":[1.0,"é"]}']),
        ('"2026-03-01T10:00:00"', '"soon"', pa.string(), ["2026-03-01T10:00:00", "soon"]),
        (
            '"2026-03-01T10:00:00Z"',
            '"2026-03-01T11:00:00.000+01:00"',
            pa.timestamp("us", "UTC"),
            [datetime(2026, 3, 1, 10, tzinfo=UTC)] * 2,
        ),
    ],
)
def test_a_type_holds_across_lines_and_files(jsonl, early, late, type, values):
    head, tail = column(*[early] * LEAD), column(late)
    for files, place in (([head + tail], ("1.jsonl", LEAD + 1)), ([head, tail], ("2.jsonl", 1))):
        dataset = jsonl(*files)
        assert dataset.type("k") == type
        assert dataset.column("k") == values[:1] * LEAD + values[1:]
        if type == pa.string():
            assert (dataset.because("k")["file"], dataset.because("k")["line"]) == place


@pytest.mark.parametrize("lead", [1, LEAD])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"k": 1', "not JSON"),
        ('{"k": 1}{"k": 2}', "not JSON"),
        ('{"k":\n1}', "not JSON"),
        ("null", "not a JSON object"),
        ('{"k": 1, "k": 2}', "the key 'k' twice"),
        ('{"k": 1, "s": "\\udc00"}', "surrogate"),
        pytest.param('{"k": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested deeper", id="deep"),
    ],
)
def test_faults_are_named(jsonl, lead, line, message):
    with pytest.raises(DataError, match=f"1.jsonl, line {lead + 2}: .*{message}"):
        jsonl('{"k": 1, "s": "x"}\n' * lead + "\n" + line, asked=[])


def test_an_array_is_not_json_lines(jsonl):
    with pytest.raises(DataError, match="holds a JSON array"):
        jsonl('\n[{"k": 1},\n{"k": 2}]')


def test_limits(jsonl):
    assert jsonl(column("[" * 100 + "]" * 100)).column("k") == ["[" * 100 + "]" * 100]
    with pytest.raises(DataError, match="limit of 100"):
        jsonl(column("[" * 101 + "]" * 101)).column("k")
    with pytest.raises(DataError, match=r"line 20001: .*limit of 20,000"):
        jsonl("".join(f'{{"k{n}": 1}}\n' for n in range(20_001)), asked=[])


def test_declared_types(jsonl):
    exact = jsonl(column("0.1000000000000000000001", '"2"'), types={"k": "decimal(30,22)"})
    assert exact.column("k") == [Decimal("0.1000000000000000000001"), 2]
    small = jsonl("\n" + column(*[1] * LEAD, 300), types={"k": "int8"})
    with pytest.raises(ValueInDataError, match=f"line {LEAD + 2}: '300' in column 'k'"):
        small.column("k")


def test_a_number_can_be_read_as_its_text(jsonl):
    assert jsonl(column(*["1.50"] * LEAD)).raw("k") == ["1.50"] * LEAD


def test_a_key_in_another_letter_case_is_refused(jsonl):
    with pytest.raises(DataError, match=r"2\.jsonl: the column 'K' is spelt 'k' in 1\.jsonl"):
        jsonl('{"k": 1}', '{"K": 1}', asked=["k"])


def test_a_path_is_typed_like_a_key(jsonl):
    text = column('{"id": 1, "a.b": "x"}', "null", "{}", '{"id": 2.5, "a": {"b": "y"}}')
    dataset = jsonl(text, asked=["k.id", "k.a.b", "k.di"])
    assert dataset.column("k.id") == [1, None, None, 2.5]
    assert dataset.column("k.a.b") == ["x", None, None, "y"]
    assert "k.di" not in dataset.schema.names
    assert jsonl(text, asked=["k.id"], types={"k.id": "string"}).raw("k.id")[3] == "2.5"
    assert jsonl('{"k": {"id": 1}}\n{"k.id": 2}', asked=["k.id"]).column("k.id") == [None, 2]


def test_a_path_through_lists_gives_each_row_one_list(jsonl):
    text = column('[{"q": [1, 2]}, {"q": null}, {"q": [null]}]', "[]", "null", '[{"q": [3]}]')
    assert jsonl(text, asked=["k[].q[]"]).column("k[].q[]") == [[1, 2, None], [], None, [3]]
    assert jsonl(column("[]", "null"), asked=["k[].q"]).column("k[].q") == [[], None]


@pytest.mark.parametrize(
    ("name", "good", "bad", "fault"),
    [("k[]", "[1]", "2", "an array"), ("k.q", '{"q": 1}', '[{"q": 2}]', "an object")],
)
def test_a_value_that_a_path_cannot_enter_is_no_silent_null(jsonl, name, good, bad, fault):
    dataset = jsonl(column(good, bad), asked=[name, "k"])
    assert len(dataset.column("k")) == 2
    with pytest.raises(DataError, match=f"line 2: 'k' is not {fault}"):
        dataset.column(name)


def test_an_empty_file_has_no_rows(jsonl):
    assert jsonl("\n").layouts[0].unit_rows == [0]


scalars = st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.text('a"\\\n{é', max_size=3)
values = st.recursive(
    scalars,
    lambda v: st.lists(v, max_size=2) | st.dictionaries(st.sampled_from("xy"), v),
    max_leaves=3,
)


@given(st.lists(st.dictionaries(st.sampled_from("abc"), values), max_size=6), st.integers(10, 200))
def test_any_objects_that_python_writes_are_read_back(jsonl, piece_bytes, rows, size):
    def text(value):
        if value is None or isinstance(value, str):
            return value
        return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)

    piece_bytes(size)
    rows = [row for row in rows for _ in range(3)]
    dataset = jsonl("".join(json.dumps(row) + "\n" for row in rows))
    assert set(dataset.schema.names) == {key for row in rows for key in row}
    for name in dataset.schema.names:
        expected = [text(row.get(name)) for row in rows]
        assert [text(value) for value in dataset.column(name)] == expected
        assert dataset.raw(name) == expected
