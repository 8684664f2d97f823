"""Text that looks like numbers, dates or lists gives the right result or names the fix."""

import pytest

SPELLINGS = {
    "decimal_mark": ("10,5", "9,5"),
    "date_formats": ("01/02/2026", "31/01/2026"),
    "null_values": ("10", "9", "NA"),
}
ORDERING = [
    "sorted: v",
    "sort_of: v, to: a",
    "order_consistent: [k, v]",
    "order_consistent: [k, v], to: a, key: k",
    "expression: v >= '0'",
    "expression: \"greatest(v, '0') = v\"",
    "matches: v, pattern: '.*', where: v BETWEEN '0' AND 'z'",
    "references: k, to: a, require: this.v <= other.v",
    "reconcile: v, to: a, key: k, aggregate: max(v)",
]


def column(lake, *values):
    return lake.write({"a/1.csv": "k;v\n" + "".join(f"{k};{v}\n" for k, v in enumerate(values))})


@pytest.mark.parametrize("key", SPELLINGS)
def test_it_is_put_in_order_only_once_declared_as_text(lake, key):
    for result in column(lake, *SPELLINGS[key]).run(*ORDERING).rules:
        assert (result.verdict, key in result.message) == ("error", True), result.id
    assert lake.run("unique: v", "expression: v <> 'x'").verdict == "pass"
    assert lake.configure(types={"v": "string"}).run(*ORDERING).verdict == "pass"


@pytest.mark.parametrize("values", [("NA", "NO"), ("007", "010"), ("10", "9", "X9")])
def test_codes_are_ordered_as_text(lake, values):
    assert column(lake, *values).check("sorted: v").violations == 0


def test_a_join_names_the_value_that_made_its_key_text(lake):
    message = column(lake, 1, "X9").check("references: k, to: a, to_columns: v").message
    assert "because of 'X9' in 1.csv, line 3" in message


def test_the_length_of_a_json_array_is_not_that_of_its_text(lake):
    lake.write({"a/1.jsonl": '{"items": []}\n{"items": [1]}\n'})
    assert "nested JSON" in lake.check("expression: length(items) > 0").message
    assert lake.check({"expression": "items <> '[]'"}).violations == 1


def test_a_declared_type_must_name_a_column(lake):
    lake.write({"a/1.csv": "code\n1\n"}).configure(types={"cod": "string"})
    assert "Did you mean 'code'?" in lake.check("unique: code").message
    assert lake.configure(missing_columns="as_null").check("unique: code").verdict == "pass"


@pytest.mark.parametrize(
    ("text", "name", "hint"),
    [
        ("a,b\n1,2\n", "a, b", "write [a, b]"),
        ("a,b\n1,2\n", "“a”", "straight quotes"),
        ("a,b\n1,2\n", "a.x", "use ->>"),
        ("a:b\n1:2\n", "a", "csv.delimiter"),
        ("1,x\n2,y\n", "a", "header: false"),
    ],
)
def test_a_missing_column_gets_its_likely_cause(lake, text, name, hint):
    assert hint in lake.write({"a/1.csv": text}).check({"unique": name}).message
