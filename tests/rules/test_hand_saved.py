"""CSV files saved by hand give the clean file's answer, and the report says what was assumed."""

import pytest

CLEAN = "id,day\n1,2026-03-01\n1,2026-03-13\n"
RULES = "unique: [id]", "range: day, max: 2026-03-10"


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("Orders\n\n" + CLEAN, ["skipped a title of 2 lines in x.csv"] * 2),
        (CLEAN.replace("id", "ID"), ["read the header 'ID' as 'id' in x.csv", None]),
        (CLEAN.replace("-", "/"), [None, "read dates in 'day' that are not ISO 8601 in x.csv"]),
        (
            "id,day\n1,1 Mar 2026\n1,13 Mar 2026\n",
            [None, "read dates in 'day' that are not ISO 8601 in x.csv"],
        ),
    ],
    ids=["title", "letter case", "slashes", "month names"],
)
def test_each_rule_names_the_assumptions_about_its_own_columns(lake, text, notes):
    clean = lake.write({"a/x.csv": CLEAN}).run(*RULES).rules
    saved = lake.write({"a/x.csv": text}).run(*RULES).rules
    for plain, result, note in zip(clean, saved, notes, strict=True):
        assert result.violations == plain.violations == 1
        assert result.message == (f"{plain.message}; {note}" if note else plain.message)


def test_the_other_side_of_a_join_is_named_too(lake):
    lake.write({"a/x.csv": CLEAN, "b/y.csv": "Customers\n\nID,name\n1,Ann\n2,Bo\n"})
    result = lake.check("references: id, to: b")
    assert result.verdict == "pass"
    assert "skipped a title of 2 lines in y.csv; read the header 'ID' as 'id'" in result.message


def test_a_date_with_two_readings_is_refused(lake):
    result = lake.write({"a/x.csv": "id,day\n1,03/04/2026\n"}).check(RULES[1])
    assert (result.verdict, "date_formats" in result.message) == ("error", True)


def test_schema_parses_and_pandera_stay_strict(lake):
    lake.write({"a/x.csv": "ID,day\n1,1 Mar 2026\n", "s.yaml": "columns: {id: {dtype: int64}}"})
    rules = "schema: {id: int}", "schema: {day: date}", "parses: day, as: date", "pandera: s.yaml"
    *strict, lenient = lake.run(*rules, "not_null: id").rules
    assert ([result.verdict for result in strict], lenient.verdict) == (["fail"] * 4, "pass")
