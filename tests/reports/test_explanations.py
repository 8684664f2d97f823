"""What a report tells someone who has nothing else, on real runs."""

import json
import os
import shlex
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from markupsafe import Markup

import dataspot
from dataspot import reports
from dataspot.engine.split_command import split_command
from dataspot.methods import top_values
from dataspot.results import TopValue
from dataspot.rules import Range
from tests.config.command import run, save

ORDERS = pa.table({"id": range(100, 200), "k": ["ok"] * 60 + ["zz"] + ["N/A"] * 39})
ACCEPTED = {"accepted_values": "k", "values": ["ok"]}


def validate(folder, *rules, others=None, options=None, **dataset):
    datasets = {"a": {"path": "a", **dataset, "rules": list(rules)}, **(others or {})}
    save(folder / "gate.yaml", yaml.safe_dump({"datasets": datasets}, sort_keys=False))
    return dataspot.validate(folder / "gate.yaml", **{"scheduler": "sync"} | (options or {}))


def for_people(report):
    """The text that a reader sees in each format."""
    yield report.render("text")
    yield report.render("markdown")
    yield "".join(ElementTree.fromstring(report.render("junit")).itertext())
    yield Markup(report.render("html")).unescape()
    yield Markup(reports.notebook_view(report)).unescape()


@pytest.fixture
def orders(tmp_path):
    save(tmp_path / "a/x.parquet", ORDERS)
    return tmp_path


def test_every_format_tells_the_rule_the_data_the_culprit_and_the_next_step(orders):
    report = validate(orders, ACCEPTED, show="id", where="id > 0")
    (rule,) = report.rules
    assert rule.definition == ACCEPTED
    assert rule.top_values == [TopValue("N/A", 39), TopValue("zz", 1)]
    for text in for_people(report):
        assert "{accepted_values: k, values: [ok]}" in text
        assert f"a: {orders / 'a'} where id > 0 (1 file)" in text
        assert "39 rows" in text
        assert 'id=160, k="zz"' in text
        assert report.split_command in text
    report.write(orders / "report.json")
    assert dataspot.Report.load(orders / "report.json") == report


@pytest.mark.parametrize("witnesses", ["locations", "none"])
def test_hidden_values_stay_hidden(orders, witnesses):
    rule = {"accepted_values": "k", "values": ["ok", "Ada"], "witnesses": witnesses}
    report = validate(orders, rule, show="id", where="k <> 'Grace'")
    assert (report.rules[0].definition, report.rules[0].top_values) == (None, [])
    for text in [*for_people(report), report.render("json")]:
        assert not any(value in text for value in ("N/A", "Ada", "Grace", "id=1", '"id": 1'))
        assert "dataspot split" in text


def test_secrets_stay_out_of_paths_rules_and_the_command(orders):
    variables = {"ACCOUNT": "s3cr3t-account", "API_TOKEN": "it's-s3cr3t", "DAY": "monday"}
    shutil.move(orders / "a", orders / "s3cr3t-account")
    rule = ACCEPTED | {"where": "k NOT IN ('${API_TOKEN}', '${DAY}')"}
    secret = {"path": "${ACCOUNT}", "storage_options": {"account": "${ACCOUNT}"}}
    report = validate(orders, rule, **secret, options={"variables": variables})
    assert report.rules[0].definition["where"] == "k NOT IN ('${API_TOKEN}', 'monday')"
    assert report.datasets[0].path == [str(orders / "${ACCOUNT}")]
    assert "--set DAY=monday" in report.split_command
    assert not any("s3cr3t" in text for text in for_people(report))


def test_a_url_is_shown_without_its_credentials(tmp_path):
    import fsspec

    with fsspec.open("memory://ada:hunter2@lake/x.parquet", "wb") as file:
        pq.write_table(ORDERS, file)
    options = {"variables": {"LAKE": "memory://ada:hunter2@lake"}}
    report = validate(tmp_path, ACCEPTED, path="${LAKE}/x.parquet", options=options)
    assert report.datasets[0].path == ["memory://lake/x.parquet"]
    assert not any("hunter2" in text for text in [*for_people(report), report.render("json")])


def test_definitions_from_python_are_plain_and_capped():
    rules = [Range("id", min=0), {"accepted_values": "id", "values": np.arange(1000)}]
    report = dataspot.validate({"datasets": {"a": {"rules": rules}}}, datasets={"a": ORDERS})
    ranged, listed = (rule["definition"] for rule in json.loads(report.render("json"))["rules"])
    assert ranged == {"range": "id", "min": "0"}
    assert listed["values"][-2:] == ["99", "… and 900 more"]


@pytest.mark.parametrize("source", ["parquet", "csv", "jsonl", "frame"])
@pytest.mark.parametrize(
    "rule",
    [
        {"range": "k", "max": 2},
        {"unique": "k"},
        {"sorted": "k"},
        {"references": "k", "to": "a", "to_columns": "id"},
        {"freshness": "at", "max_age": "1h"},
    ],
    ids=lambda rule: next(iter(rule)),
)
def test_every_witness_has_the_show_columns(tmp_path, source, rule):
    rows = [{"id": 100 + n, "k": k, "at": "2020-01-01"} for n, k in enumerate([1, 3, 2, 3])]
    table = pa.Table.from_pylist(rows)
    lines = {
        "csv": "id,k,at\n" + "".join("{id},{k},{at}\n".format(**row) for row in rows),
        "jsonl": "".join(json.dumps(row) + "\n" for row in rows),
    }
    save(tmp_path / f"a/x.{source.replace('frame', 'parquet')}", lines.get(source, table))
    options = {"datasets": {"a": table}} if source == "frame" else {}
    (result,) = validate(tmp_path, rule, show=["id", "_file"], options=options).rules
    places = [place for w in result.witnesses for place in (w, w.other) if place]
    assert places
    assert all((p.values["id"], p.values["_file"]) == (100 + p.row, p.file) for p in places)


def test_the_other_side_shows_its_own_columns(orders):
    save(orders / "b/x.parquet", pa.table({"id": [150], "user": [{"name": "Ada"}]}))
    others = {"b": {"path": "b", "show": "user.name"}}
    (rule,) = validate(orders, {"disjoint": "id", "to": "b"}, show="k", others=others).rules
    assert rule.witnesses[0].values == {"k": "ok", "id": 150}
    assert rule.witnesses[0].other.values == {"user.name": "Ada", "id": 150}


def test_show_costs_a_pass_nothing(orders):
    plain, showing = (validate(orders, {"not_null": "k"}, show=show) for show in ([], ["id"]))
    assert (plain.bytes_read, plain.rows_decoded) == (showing.bytes_read, showing.rows_decoded)


def test_a_misspelt_show_column_is_found_before_anything_fails(orders):
    (rule,) = validate(orders, {"not_null": "k"}, show="idd").rules
    assert rule.verdict == "error"
    assert "`show` names 'idd'" in rule.message
    assert "Did you mean 'id'?" in rule.message


def test_a_failure_stands_if_its_show_column_cannot_be_read(orders):
    save(orders / "a/y.parquet", pa.table({"id": ["text"], "k": ["zz"]}))
    (rule,) = validate(orders, ACCEPTED, show="id").rules
    assert (rule.verdict, rule.violations) == ("fail", 41)
    assert "`show` was not read" in rule.message


def test_a_rule_on_several_columns_counts_by_column(tmp_path):
    columns = {"x": [None, None, 1, 1], "y": [1.0, None, 1.0, float("nan")], "z": [1, 1, 1, 1]}
    save(tmp_path / "a/x.parquet", pa.table(columns | {"l": [[1], [1], [None], []]}))
    report = validate(tmp_path, {"not_null": ["x", "y", "z", "l[]"]})
    assert report.rules[0].violations == 4
    assert report.rules[0].violations_by_check == {"x": 2, "y": 2, "l[]": 1}
    assert report.rules[0].top_values[0] == TopValue({"x": None}, 2)
    assert "By column:\n        2 x x\n" in report.render()


def test_estimates_are_marked_and_the_same_on_any_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(top_values, "MAX_COUNTERS", 300)
    for part, keys in enumerate(np.split(np.arange(1, 9001), 9)):
        save(tmp_path / f"a/{part}.parquet", pa.table({"k": np.where(keys % 3, keys, 1)}))
    rule = {"range": "k", "max": 0}
    alone, threaded = (validate(tmp_path, rule, options={"scheduler": s}) for s in ("sync", None))
    assert alone.rules[0].top_values == threaded.rules[0].top_values
    assert alone.rules[0].top_values == [TopValue(1, pytest.approx(3001, rel=0.3))]
    assert "Commonest values: 1 (about " in alone.render()


@pytest.mark.parametrize("mode", ["exact", "sample"])
@pytest.mark.parametrize("copies", [["a"], ["z"], ["a", "b"], ["a", "z"]])
def test_the_later_written_of_equal_files_is_blamed(tmp_path, mode, copies):
    for age, name in enumerate(["original", *copies]):
        save(tmp_path / f"a/{name}.parquet", pa.table({"k": range(300)}))
        os.utime(tmp_path / f"a/{name}.parquet", (1e9 + age, 1e9 + age))
    (rule,) = validate(tmp_path, {"unique": "k", "mode": mode}, options={"seed": 1}).rules
    assert set(rule.violations_by_file) == {f"{name}.parquet" for name in copies}
    assert all(witness.file != "original.parquet" for witness in rule.witnesses)
    if mode == "exact":  # A sample may see two of the copies without their original.
        assert rule.violations == 300 * len(copies)
        assert "repeats keys of original.parquet" in rule.message


def test_a_missing_day_gets_its_advice_once(tmp_path):
    save(tmp_path / "a/day=2026-03-01/x.parquet", ORDERS)
    rules = [{"range": "id", "min": least} for least in range(25)]
    report = validate(tmp_path, *rules, {"schema": {"id": "int"}}, where="day = '2026-03-02'")
    text, markdown, _, page, notebook = for_people(report)
    for shown in (text, markdown, page, notebook, str(dataspot.NotPassed(report))):
        assert (shown.count("allow_empty"), shown.count("no rows in scope")) == (1, 1)
        assert "26 rules had nothing to check" in shown
    assert all(rule.id in text for rule in report.rules)
    assert "where day = '2026-03-02' (0 of 1 file)" in text
    assert report.split_command is None


def test_the_worst_files_come_first_and_the_rest_are_counted(tmp_path):
    for part in range(1, 7):
        save(tmp_path / f"a/{part}.parquet", pa.table({"k": [-1] * 10 * part}))
    text = validate(tmp_path, {"range": "k", "min": 0}).render()
    assert "Worst files: 6.parquet (60), 5.parquet (50), 4.parquet (40), and 3 more files" in text
    assert "- 6.parquet row 0: k=-1\n      - 5.parquet row 0: k=-1\n" in text
    assert "and 207 more\n" in text


def test_the_command_gets_the_rows_of_the_failed_rules_as_of_the_run(tmp_path, monkeypatch):
    folder = tmp_path / "it's a $(folder)"
    for day in (1, 2):
        save(folder / f"a/day=2026-03-0{day}/x.parquet", ORDERS)
    rules = [
        {"expression": "k <> '${BAD}'", "id": "-no 'such' *"},
        {"range": "id", "max": 198, "tolerance": "5%"},
        {"row_count": {"max": 1}},
    ]
    options = {"as_of": "2026-03-02", "variables": {"BAD": "N/A"}}
    report = validate(folder, *rules, where="day = '${YESTERDAY}'", options=options)
    assert "YESTERDAY" not in report.split_command
    monkeypatch.chdir(tmp_path)
    result = run(*shlex.split(report.split_command)[1:])
    assert result.exit_code == 0, result.output
    rows = pq.read_table("bad-rows/a").to_pylist()
    assert [(row["id"], str(row["day"])) for row in rows] == [
        (number, "2026-03-01") for number in range(161, 200)
    ]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_shell_reads_any_text_back_from_the_command(orders):
    report, text = validate(orders, ACCEPTED), 'a\n\x1b[0m\'\\ "$HOME" `x` é\u200b1'
    report = replace(report, invocation=replace(report.invocation, variables={"V": text}))
    command = split_command(report, report.rules)
    assert command.isprintable()
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"]).decode()
    assert f"V={text}" in words.split("\0")


def test_a_run_on_paths_given_in_python_gets_a_python_call(orders, monkeypatch):
    shutil.move(orders / "a", orders / "staging")
    report = validate(orders, ACCEPTED, options={"datasets": {"a": orders / "staging"}})
    monkeypatch.chdir(orders)
    eval(report.split_command, {"dataspot": dataspot})
    assert pq.read_table("bad-rows/a").num_rows == 40
    on_a_frame = validate(orders, ACCEPTED, options={"datasets": {"a": ORDERS}})
    assert "datasets={'a': ...}" in on_a_frame.render()


def test_a_text_column_of_the_wrong_type_names_its_commonest_misfit(tmp_path):
    save(tmp_path / "a/x.csv", "total\n" + "1\nn/a\n" * 50)
    report = validate(tmp_path, {"schema": {"total": "int64"}})
    assert report.rules[0].top_values == [TopValue({"total": "n/a"}, 50)]
    assert "and 47 more\n" in report.render()


@pytest.mark.parametrize("mode", ["exact", "sample"])
@pytest.mark.parametrize("names", [("a", "b"), ("b", "a")])
def test_the_later_written_copy_is_the_one_out_of_order(tmp_path, mode, names):
    for age, name in enumerate(names):
        save(tmp_path / f"a/{name}.parquet", pa.table({"k": range(300)}))
        os.utime(tmp_path / f"a/{name}.parquet", (1e9 + age, 1e9 + age))
    (rule,) = validate(tmp_path, {"sorted": "k", "mode": mode}, options={"seed": 1}).rules
    original, copy = (f"{name}.parquet" for name in names)
    assert list(rule.violations_by_file) == [copy]
    assert f"{copy} is out of order with {original}" in rule.message


def test_an_older_file_that_is_no_copy_keeps_its_blame(tmp_path):
    save(tmp_path / "a/a.parquet", pa.table({"k": [1, 2, 99]}))
    save(tmp_path / "a/b.parquet", pa.table({"k": [4, 5, 6]}))
    assert validate(tmp_path, {"sorted": "k"}).rules[0].violations_by_file == {"a.parquet": 1}


def test_a_secret_is_masked_in_a_description_but_a_digit_is_not_masked_in_counts(orders):
    rule = {"range": "id", "max": "${MAX_TOKEN}", "description": "Log in with ${DB_PASSWORD}"}
    variables = {"MAX_TOKEN": "1", "DB_PASSWORD": "s3cr3t"}
    report = validate(orders, rule, options={"variables": variables})
    assert report.rules[0].message.startswith("100 of 100 rows")
    assert not any("s3cr3t" in text for text in for_people(report))


def test_a_missing_partition_does_not_quote_a_hidden_where(orders):
    rule = {"partitions": "k", "values": ["gone"], "witnesses": "locations"}
    report = validate(orders, rule, where="k <> 'zz'")
    assert "limited by `where`" in report.rules[0].message
    assert "zz" not in report.render("json")
