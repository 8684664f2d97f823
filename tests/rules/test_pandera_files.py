"""Schema files, and what they ask of each data file."""

import datetime as dt
import json

import pandas as pd
import pandera.pandas as pdr
import pyarrow as pa
import pytest
from pandera.io import pandas_io

from dataspot.errors import ConfigError

RULE = "pandera: s.yaml"
POSITIVE = "columns: {k: {dtype: int64, gt: 0}}"


def check(lake, schema, *files, rule=RULE):
    for number, content in enumerate(files):
        lake.write({f"a/{number}.{'csv' if isinstance(content, str) else 'parquet'}": content})
    return lake.write({"s.yaml": schema}).check(rule)


def int32(*values):
    return pa.array(values, pa.int32())


MISSHAPEN = {
    "'k' is missing (Did you mean 'K'?)": (POSITIVE, {"K": [1]}),
    "'k' is int32, not int64": (POSITIVE, int32(1)),
    "'k' is string, not int64": (POSITIVE, ["1"]),
    "'j' is not in the schema": (POSITIVE + "\nstrict: true", {"k": [1], "j": [1]}),
    "'j' comes before 'k'": (
        "{columns: {k: {}, j: {required: false}}, ordered: true}",
        {"j": [1], "k": [1]},
    ),
    "no column matches '^k'": ("columns: {^k: {regex: true}}", {"j": [1]}),
    "'k2' is int32": ("columns: {^k: {regex: true, dtype: int}}", {"k": [1], "k2": int32(1)}),
    "has no default": ("{columns: {k: {}}, add_missing_columns: true}", {"j": [1]}),
    "'j' is double, not int64": ("dtype: int64", {"k": [1], "j": [1.5]}),
    "index 'k' is not stored": ("index: [{name: k}]", {"j": [1]}),
}


@pytest.mark.parametrize("note", MISSHAPEN)
def test_one_misshapen_file_fails_whatever_the_tolerance(lake, note):
    schema, odd = MISSHAPEN[note]
    result = check(lake, schema, [1], odd, [2], rule=f"{RULE}, tolerance: 90%")
    assert (result.verdict, result.lower) == ("fail", 1 / 3)
    assert note in result.message
    assert [witness.file for witness in result.witnesses] == ["1.parquet"]


def test_a_wrong_type_does_not_hide_the_other_columns_faults(lake):
    schema = "columns: {k: {dtype: int64, gt: 0}, j: {dtype: int64, gt: 0, unique: true}}"
    result = check(lake, schema, {"k": [1, 2, 3], "j": [-1, 5, 6]}, {"k": ["x"], "j": [5]})
    assert result.violations_by_check == {"j: field_uniqueness": 1, "j: greater_than(0)": 1}
    assert (result.verdict, result.lower, result.upper) == ("fail", 0.25, 0.25)


def test_rows_that_were_not_checked_leave_the_interval_open(lake):
    result = check(lake, "index: [{name: k}]", [1, 2, 3], {"j": [1]})
    assert (result.lower, result.upper, result.violations) == (0.25, 1, None)


MOMENT = dt.datetime(2026, 3, 1)
TYPES = [
    ("int64, nullable: true", pa.array([1, None]), True),
    ("'int64[pyarrow]'", pa.array([1]), True),
    ("float64, nullable: true", pa.array([1, None]), True),
    ("float64", pa.array([1]), False),
    ("str", pa.array(["a"]).dictionary_encode(), True),
    ("str", pa.array([b"a"]), False),
    ("str, nullable: true", pa.nulls(1), True),
    ("category", pa.array(["a"]).dictionary_encode(), True),
    ("category", pa.array(["a"]), False),
    ("object", pa.array(["a"]), True),
    ("object", pa.array([1]), False),
    ("list", pa.array([[1, None]]), True),
    ("dict", pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())), True),
    ("list", pa.array([{"a": 1}]), False),
    ("date", pa.array([MOMENT]), False),
    ("'datetime64[ns]'", pa.array([dt.datetime(9999, 1, 1)]), True),
    ("'datetime64[ns]'", pa.array([MOMENT], pa.timestamp("us", "UTC")), False),
    ("'datetime64[ns, UTC]', ge: 2026-03-01", pa.array([MOMENT], pa.timestamp("ms", "UTC")), True),
    ("'datetime64[ns, UTC]'", pa.array([MOMENT], pa.timestamp("us", "Asia/Tokyo")), False),
    ("'timedelta64[ns]', le: 1000000000", pa.array([dt.timedelta(seconds=1)]), True),
]


@pytest.mark.parametrize(("options", "column", "fits"), TYPES)
def test_types(lake, options, column, fits):
    result = check(lake, f"columns: {{k: {{dtype: {options}}}}}", column)
    assert result.verdict == ("pass" if fits else "fail"), result.message


def test_an_optional_column_is_judged_in_the_files_that_have_it(lake):
    schema = "columns: {k: {}, j: {dtype: int64, required: false, unique: true, gt: 0}}"
    result = check(lake, schema, [1, 2], {"k": [3, 4, 5], "j": [-1, None, -1]})
    assert result.violations_by_check == {
        "j: greater_than(0)": 2,
        "j: field_uniqueness": 1,
        "j: not_nullable": 1,
    }


def test_a_missing_column_can_be_null_or_take_its_default(lake):
    schema = "columns: {k: {dtype: int64, default: -1, gt: 0}}\nadd_missing_columns: true"
    assert check(lake, schema, {"j": [1, 2]}).violations_by_check == {"k: greater_than(0)": 2}
    lake.configure(missing_columns="as_null")
    assert check(lake, POSITIVE, {"j": [1, 2]}, [1]).violations_by_check == {"k: not_nullable": 2}


def test_partition_columns_take_the_schemas_types(lake):
    lake.write({"a/day=2026-03-01/n=7/p.parquet": [1], "a/day=2026-03-02/n=7/p.parquet": [1]})
    schema = """
        columns: {k: {}, day: {dtype: str, ne: 2026-03-02}, n: {dtype: int32, unique: true}}
        strict: true"""
    assert check(lake, schema).violations_by_check == {
        "day: not_equal_to(2026-03-02)": 1,
        "n: field_uniqueness": 1,
    }


def test_an_index_is_a_stored_column_or_the_rows_number(new_lake):
    frame = pd.DataFrame({"k": [1, 2, 3]}, index=[5, -1, 5])
    schema = "{columns: {k: {}}, strict: true, index: [{dtype: int64, unique: true, between: %s}]}"
    schema %= "{min_value: 0, max_value: 5}"
    assert check(new_lake(), schema, pa.table(frame)).violations_by_check == {
        "__index_level_0__: field_uniqueness": 1,
        "__index_level_0__: in_range(0, 5)": 1,
    }
    (witness,) = check(new_lake(), schema, [1, 2, 3], [4, 5, 6, 7]).witnesses
    assert (witness.file, witness.row) == ("1.parquet", 3)


def test_keys_are_compared_after_coercion(lake):
    schema = "columns: {k: {dtype: int64, coerce: true, unique: true}}"
    result = check(lake, schema, ["1", "x", "y"], ["01", "2"])
    assert result.violations_by_check == {"k: coerce_dtype('int64')": 2, "k: field_uniqueness": 1}


def test_where_narrows_rows_and_keys_and_an_empty_scope_is_no_pass(lake):
    schema = (
        "columns: {k: {dtype: int64, unique: true, gt: 0, lt: {max_value: 0, raise_warning: true}}}"
    )
    assert check(lake, schema, [-1, -1, 1], rule=f"{RULE}, where: k > 0").verdict == "pass"
    assert check(lake, schema, rule=f"{RULE}, where: k > 5").verdict == "inconclusive"


CSV = {
    "a stray word": ("dtype: int64, gt: 0", "k\n5\n-1\nX9\n1.5\n", 3),
    "digits as text": ("dtype: str, str_length: 4", "k\n1.50\n2.25\n", 0),
    "integers as floats": ("dtype: float64, le: 2", "k\n1\n3\n", 1),
    "too wide": ("dtype: int8", "k\n1\n300\n", 1),
    "an empty field": ("dtype: int64", "k,j\n1,a\n,b\n", 1),
    "all empty": ("dtype: int64, nullable: true, gt: 0", "k,j\n,a\n", 0),
    "dates": ("dtype: 'datetime64[ns]', ge: 2026-03-01", "k\n2026-03-01\n2026-02-01\nsoon\n", 2),
    "decimals": ("dtype: 'Decimal(20, 2)', ne: 0.10", "k\n0.1\n123456789012345678.01\n1.234\n", 2),
    "one key spelt twice": ("dtype: int64, unique: true", "k\n7\n007\n", 1),
    "coerced": ("dtype: int64, coerce: true, gt: 0", "k\n1\nx\n-1\n", 2),
    "a header alone": ("dtype: int64", "k\n", 0),
}


@pytest.mark.parametrize(("options", "text", "violations"), CSV.values(), ids=CSV)
def test_text_must_spell_the_type(lake, options, text, violations):
    result = check(lake, f"columns: {{k: {{{options}}}}}", text)
    assert result.violations == violations, result.message


def test_csv_options_apply_and_are_suggested(new_lake):
    schema = "columns: {k: {dtype: float64, nullable: true, gt: 1}}"
    commas = new_lake().configure(csv={"decimal_mark": ","})
    assert check(commas, schema, "k;j\n1,5;a\nx;b\n").violations == 1
    assert "null_values" in check(new_lake(), schema, "k\n2\nNA\n").message
    ambiguous = check(new_lake(), schema, "k;j\n1.500;a\n")
    assert ambiguous.verdict == "error"
    assert "decimal_mark" in ambiguous.message


def test_json_lines(lake):
    lake.write({"a/1.jsonl": '{"k": 1}\n{"k": -1}\n{"k": null}\n{"k": 1.5}\n'})
    assert check(lake, POSITIVE).violations == 3


@pytest.mark.parametrize("writer", ["to_yaml", "to_json"])
@pytest.mark.parametrize("minimal", [True, False])
def test_it_reads_what_pandera_writes(lake, writer, minimal):
    frame = pd.DataFrame(
        {"k": [1, 2], "x": [0.5, None], "s": ["NO", "b"], "t": [MOMENT, MOMENT], "b": [True, False]}
    )
    texts = [pdr.Check.isin(["NO", "b"]), pdr.Check.str_length(1, 2), pdr.Check.str_matches("[Nb]")]
    schema = pdr.infer_schema(frame).update_column("s", checks=texts)
    schema.unique = ["k", "s"]
    text = getattr(pandas_io, writer)(schema, minimal=minimal)
    assert check(lake, text, pa.table(frame)).verdict == "pass"
    assert check(lake, text, pa.table(frame.assign(k=[1, 3], s=["x", "b"]))).violations == 2


@pytest.mark.parametrize(
    "checks",
    [
        "notin: [NO, 010]",
        "checks: {notin: [NO, 010]}",
        "checks: [{notin: [NO, 010]}]",
        "checks: [{value: [NO, 010], options: {check_name: notin, ignore_na: true}}]",
        "checks: {ne: NO}, ne: 010",
    ],
)
def test_values_and_names_mean_what_was_typed(lake, checks):
    schema = f"\ufeffcolumns:\r\n  on: {{dtype: str, {checks}}}\r\n"
    assert check(lake, schema, {"on": ["NO", "010", "8"]}).violations == 2


LAUGHS = "metadata:\n  a0: &a0 [x]\n" + "".join(
    f"  a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)
)
REFUSED = {
    "line 3: .*'uniqe'.*Did you mean 'unique'": "columns:\n k:\n  uniqe: true",
    "Did you mean 'columns'": "colums: {k: {}}",
    "Did you mean 'greater_than'": "columns: {k: {checks: {greather_than: 0}}}",
    "Did you mean 'min_value'": "columns: {k: {gt: {min_valu: 0}}}",
    "Did you mean 'int64'": "columns: {k: {dtype: int46}}",
    "'k' is repeated": "columns:\n k: {}\n k: {}",
    "expected true or false": "columns: {k: {nullable: 'false'}}",
    "expected a list": "columns: {k: {isin: abc}}",
    "empty interval": "columns: {k: {in_range: {min_value: 2, max_value: 1}}}",
    "pandera refuses": "columns: {k: {gt: }}",
    "no value of the type int64": "columns: {k: {dtype: int64, gt: many}}",
    "never runs code": "columns: !!python/object/apply:builtins.dict []",
    "'register_backend' is no built-in": "checks: {register_backend: {}}",
    "no key '_check_fn'": "checks: {gt: {value: 1, options: {_check_fn: x}}}",
    "expands to more than": LAUGHS,
    "more than 32 deep": "[" * 100 + "]" * 100,
    "refers to nothing": "columns: &a {k: *a}",
    "not valid YAML": "columns: {k",
    "is empty": "# soon",
    "not text": b"\xff\x00\xfe",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_schema_file_is_refused_at_load(lake, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        check(lake, REFUSED[message], [1])
    assert "s.yaml" in str(refusal.value)


def test_a_missing_schema_file_is_refused(lake):
    with pytest.raises(ConfigError, match=r"config\.yaml, line \d+: cannot read the schema"):
        lake.parts("a", [1]).check(RULE)


@pytest.mark.parametrize(
    ("schema", "message"),
    [("name: orders", "checks nothing"), (POSITIVE + "\nunique: [k, jj]", "no column 'jj'")],
)
def test_what_pandera_would_skip_is_an_error(lake, schema, message):
    result = check(lake, schema, [1])
    assert result.verdict == "error"
    assert message in result.message


def test_the_schema_is_part_of_the_fingerprint(lake):
    lake.parts("a", [1])
    before = lake.write({"s.yaml": POSITIVE}).run(RULE).config_fingerprint
    assert (
        lake.write({"s.yaml": POSITIVE + "\nstrict: true"}).run(RULE).config_fingerprint != before
    )


def test_locations_keep_values_out(lake):
    lake.write({"s.yaml": "columns: {k: {dtype: int64, coerce: true, unique: true}}"})
    report = lake.parts("a", ["s3cret", "s3cret"]).run(f"{RULE}, witnesses: locations")
    assert len(json.loads(report.render("json"))["rules"][0]["witnesses"]) == 3
    assert "s3cret" not in report.render("json")
