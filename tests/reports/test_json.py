import json
import math
from dataclasses import dataclass, fields, replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot import reports, results
from dataspot.errors import ConfigError
from dataspot.reports import saved
from dataspot.results import Findings, Witness
from tests.reports import samples

# The report of a real run. Never write it anew: every later version must load it as it is.
STORED = Path(__file__).with_name("format-1.json")
DOCS = Path(__file__).parents[2] / "docs" / "reports.md"


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.json"


def refusal(path):
    with pytest.raises(ConfigError) as caught:
        reports.load(path)
    assert caught.value.place == str(path)
    return str(caught.value)


def test_only_witnesses_omit_keys():
    witness = Witness("a", 17, {"id": None}, Witness(None))
    report = strict(reports.render(samples.run(samples.rule(witnesses=[witness])), "json"))
    assert list(report) == [field.name for field in fields(Findings)]
    assert list(report["rules"][0]) == [field.name for field in fields(results.RuleResult)]
    assert report["rules"][0]["witnesses"] == [
        {"file": "a", "row": 17, "values": {"id": None}, "other": {"file": None, "row": None}}
    ]


def test_values_that_json_lacks_become_text():
    values = {
        "floats": [math.nan, math.inf, -math.inf, np.float32("nan")],
        "others": {"day": date(2026, 1, 2), "price": Decimal("1.10"), "big": np.int64(2**53 + 1)},
    }
    rule = samples.rule("fail", rows=np.int64(7), witnesses=[Witness("a", np.int64(1), values)])
    (written,) = strict(reports.render(samples.run(rule), "json"))["rules"]
    assert written["rows"] == 7
    assert written["witnesses"][0]["values"] == {
        "floats": ["NaN", "Infinity", "-Infinity", "NaN"],
        "others": {"day": "2026-01-02", "price": "1.10", "big": 2**53 + 1},
    }


@given(st.text() | st.just(samples.CONTROLS))
def test_a_saved_report_loads_whole(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "round-trip.json"
    path.write_text(reports.render(samples.saying(text), "json"), encoding="ascii")
    assert reports.load(path) == samples.saying(text)


@pytest.mark.parametrize("format", reports.FORMATS)
def test_a_stored_format_1_report_still_loads_and_renders(format):
    findings = reports.load(STORED)
    assert (findings.format_version, findings.verdict, findings.seed) == (1, "error", "811")
    assert findings.rules[1].witnesses[0].other == Witness(
        "day=19/part.0.parquet", 20_000, {"order_id": 70_000}
    )
    assert "day=19/retry.parquet" in reports.render(findings, format)


def test_a_file_name_that_is_not_utf_8_and_a_long_cycle_load_whole(path):
    name, witness = b"caf\xe9.parquet".decode(errors="surrogateescape"), None
    for row in range(200):
        witness = Witness(name, row, {name: name}, witness)
    findings = samples.run(samples.rule("fail", witnesses=[witness], violations_by_file={name: 1}))
    reports.write(findings, path)
    assert reports.load(path) == findings


def test_a_subclass_is_loaded_and_adds_no_keys():
    @dataclass(frozen=True, kw_only=True)
    class Report(Findings):
        extra: str = "private"

    report = reports.load(STORED, Report)
    assert type(report) is Report
    assert "extra" not in strict(reports.render(report, "json"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bom_crlf_and_unknown_keys_change_nothing(path, encoding):
    text = STORED.read_text().replace('"seed"', '"added_later": 1, "seed"')
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert reports.load(path) == reports.load(STORED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (STORED.read_bytes()[:900], "cut short"),
        (b"<!DOCTYPE html>", "not a JSON report"),
        (b"PAR1\x15\xff\xfe\x80", "not a JSON report"),
        (b"[1]", "not a dataspot report"),
        (b'{"format_version": true}', "not a dataspot report"),
        (b'{"format_version": 2}', "Upgrade"),
        (b'{"format_version": 1}', "verdict is missing"),
        (b"[" * 200_000, "nested too deeply"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_other_files_are_refused_with_the_cause(path, content, cause):
    path.write_bytes(content)
    assert cause in refusal(path)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("verdict", "fine", "rules[1].verdict should be one of 'pass'"),
        ("upper", math.nan, "rules[1].upper should be a number"),
        ("rows", True, "rules[1].rows should be a count"),
        ("rows", "5", "rules[1].rows should be a count"),
        ("rows", -1, "rules[1].rows should be a count"),
        ("upper", math.inf, "rules[1].upper should be a number"),
        ("value", math.nan, "rules[1].value should be a number or text"),
        ("value", True, "rules[1].value should be a number or text"),
        ("failed_earlier", "no", "rules[1].failed_earlier should be true or false"),
        ("tags", "money", "rules[1].tags should be a list"),
        ("violations_by_file", {"a": 1.5}, "rules[1].violations_by_file.a should be a count"),
        ("id", None, "rules[1].id should be text"),
        ("files_read", [[1]], "rules[1].files_read[0] should be 2 counts"),
        ("witnesses", [{"file": "a", "other": 3}], "witnesses[0].other should be an object"),
        ("witnesses", [{"file": "a", "values": {"x": strict("[" * 250 + "]" * 250)}}], "nested"),
    ],
)
def test_damage_is_located(path, key, value, cause):
    report = strict(STORED.read_text())
    report["rules"][1][key] = value
    path.write_text(json.dumps(report))
    assert cause in refusal(path)


@pytest.mark.parametrize("rules", [[], [samples.rule("fail")]])
def test_a_pass_that_the_rules_do_not_support_is_refused(path, rules):
    reports.write(replace(samples.run(*rules), verdict="pass"), path)
    assert "its rules do not" in refusal(path)


def test_a_missing_file_a_folder_and_an_oversized_file_are_refused(path):
    assert "no such report" in refusal(path)
    assert "cannot read" in refusal(path.parent)
    with path.open("wb") as file:
        file.truncate(saved.MAX_BYTES + 1)
    assert "larger than 512 MiB" in refusal(path)


def test_every_key_is_documented():
    records = [Findings, results.RuleResult, Witness, results.Component, results.Cost]
    records += [results.DatasetRecord, results.FileRecord, results.Invocation, results.GroupValue]
    docs = DOCS.read_text(encoding="utf-8")
    assert [f.name for record in records for f in fields(record) if f"`{f.name}`" not in docs] == []
