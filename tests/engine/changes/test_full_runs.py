"""Every reason why a rule runs in full in spite of `--since`."""

import shutil
import sys
from dataclasses import replace

import pyarrow as pa
import pytest

import dataspot
from dataspot.config import plugins
from dataspot.rules import registry

RANGE = "range: k, min: 0"


@pytest.fixture
def lake(lake):
    return lake.parts("a", [1, 2], [3, 4])


def reason(report):
    (result,) = report.rules
    assert result.scope == "all"
    assert result.verdict == "error" or result.full_run_reason in result.message
    return result.full_run_reason


def test_without_since_no_reason_is_given(lake):
    assert lake.check("sorted: k").full_run_reason is None


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("range: k, min: 2", "definition"),
        (f"{RANGE}, confidence: 99%", "definition"),
        (f"{RANGE}, where: k > 0", "definition"),
        ("not_null: k", "does not have it"),
    ],
)
def test_an_edited_rule(chain, rule, words):
    assert words in reason(chain(RANGE)(rule))


def test_a_description_or_a_tag_is_no_edit(chain):
    (result,) = chain(RANGE)(f"{RANGE}, description: Signs, tags: new").rules
    assert (result.scope, result.description, result.tags) == ("carried", "Signs", ["new"])


def test_a_variable_or_a_day_in_the_rule(lake, chain):
    lake.write({"d/day=2026-03-01/f.parquet": [1], "d/day=2026-03-02/f.parquet": [-1]})
    lake.configure(path="d")
    again = chain({"range": "k", "min": 0, "where": "day <= '${TODAY}'"}, as_of="2026-03-01")
    assert again(as_of="2026-03-01T12:00").rules[0].scope == "carried"
    report = again(as_of="2026-03-02")
    assert "variable" in reason(report)
    assert report.verdict == "fail"


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("sorted: k", "file by file"),
        ("row_count: {min: 1}", "file by file"),
        (f"{RANGE}, max_violations: 1", "max_violations"),
    ],
)
def test_a_rule_that_does_not_add_up_over_files(chain, rule, words):
    assert words in reason(chain(rule)())


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("range: k, min: 2, severity: warn", "failed"),
        (f"{RANGE}, where: k > 9", "inconclusive"),
        ("range: x, min: 0", "could not run"),
    ],
)
def test_a_rule_that_did_not_pass(lake, rule, words):
    assert words in reason(lake.run(rule, since=lake.run(rule)))


def test_a_rule_left_out_by_select(lake):
    earlier = lake.run(RANGE, "unique: k", select="a.unique.k")
    report = lake.run(RANGE, "unique: k", since=earlier)
    assert [rule.scope for rule in report.rules] == ["all", "carried"]


def test_a_report_too_old_or_of_another_version(lake):
    earlier = lake.run(RANGE)
    assert "does not record" in reason(lake.run(RANGE, since=replace(earlier, receipts={})))
    assert "version" in reason(lake.run(RANGE, since=replace(earlier, version="0.0.1")))


def test_an_exact_run_builds_on_no_sample(lake, chain):
    again = chain(RANGE, mode="exact")
    lake.write({"a/new.parquet": [5]})
    assert again(mode="sample").rules[0].scope == "changes"
    (result,) = again().rules
    assert (result.scope, result.basis, result.upper) == ("carried", "sampled", None)
    assert "sampled" in reason(again(mode="exact"))


def test_a_sample_of_all_files_is_not_called_a_full_check(lake, chain):
    again = chain("range: k, min: 0")
    (result,) = again("range: k, min: -1, mode: sample").rules
    assert (result.scope, result.basis) == ("all", "sampled")
    assert "sampled from all files, as its definition" in result.message


def test_other_data(lake, chain):
    again = chain(RANGE)
    shutil.copytree(lake.root / "a", lake.root / "copy")
    assert "another path" in reason(again(datasets={"a": lake.root / "copy"}))


def test_other_dataset_options(lake, chain):
    again = chain(RANGE)
    lake.configure(where="k < 4")
    assert "other options" in reason(again())


def test_a_frame(lake):
    earlier = lake.run(RANGE, datasets={"a": pa.table({"k": [1]})})
    report = lake.run(RANGE, datasets={"a": pa.table({"k": [-1]})}, since=earlier)
    assert "not kept in files" in reason(report)
    assert report.verdict == "fail"


def test_compacting_every_file(lake, chain):
    again = chain(RANGE)
    shutil.rmtree(lake.root / "a")
    lake.write({"a/all.parquet": [1, 2, 3, 4]})
    assert "no file in its scope is unchanged" in reason(again())


@pytest.mark.parametrize("columns", [{"k": [5.0]}, {"k": [5], "more": [1]}])
def test_a_new_schema_and_only_the_first_time(lake, chain, columns):
    again = chain(RANGE)
    lake.write({"a/new.parquet": columns})
    assert "new.parquet has another schema" in reason(again())
    lake.write({"a/newer.parquet": columns})
    assert again().rules[0].scope == "changes"


def test_a_file_of_a_known_schema_is_read_in_the_type_of_the_whole(lake, chain):
    lake.write({"a/float.parquet": [0.5]})
    again = chain("expression: CAST(k AS VARCHAR) <> '5.0'")
    lake.write({"a/new.parquet": [5]})
    assert [(rule.verdict, rule.scope) for rule in again().rules] == [("fail", "changes")]


def test_a_removed_file_that_gave_the_column_its_type(lake, chain):
    lake.write({"a/float.parquet": [0.5]})
    again = chain("expression: CAST(k AS VARCHAR) <> '1'")
    (lake.root / "a/float.parquet").unlink()
    report = again()
    assert "types of its columns" in reason(report)
    assert report.verdict == "fail"


def test_a_new_folder_that_changes_the_type_of_a_partition_column(lake, chain):
    lake.write({"d/p=9/f.parquet": [1], "d/p=10/f.parquet": [1]}).configure(path="d")
    again = chain("expression: CAST(p AS VARCHAR) <> '9.0'")
    lake.write({"d/p=9.5/f.parquet": [1]})
    report = again()
    assert "partition columns" in reason(report)
    assert report.verdict == "fail"


def test_removing_good_rows_from_beside_tolerated_ones(lake, chain):
    again = chain("range: k, min: 2, tolerance: 30%")
    (lake.root / "a/part.1.parquet").unlink()
    report = again()
    assert "higher rate" in reason(report)
    assert report.verdict == "fail"


def test_removing_the_only_rows_in_scope(lake, chain):
    again = chain(f"{RANGE}, where: k > 2")
    (lake.root / "a/part.1.parquet").unlink()
    report = again()
    assert "no row in scope" in reason(report)
    assert report.verdict == "inconclusive"


def test_a_failure_in_files_that_the_earlier_report_accepted(lake):
    earlier = lake.run(RANGE)
    lake.write({"a/new.parquet": [-1]})
    in_new_file, anywhere = lake.run(RANGE, since=earlier), lake.run(RANGE)
    assert lake.check(RANGE, since=earlier, recheck=in_new_file).scope == "changes"
    assert "--recheck" in reason(lake.run(RANGE, since=earlier, recheck=anywhere))


PLUGIN = """
import dataspot
from since_limits import LIMIT

@dataspot.register
class Small(dataspot.RowRule):
    kind = "small"
    depends_only_on_rows = {}

    def violates(self, table):
        return table.column(0).to_numpy() > LIMIT
"""


@pytest.mark.parametrize("vouched", [True, False])
def test_a_users_rule(lake, monkeypatch, vouched):
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(plugins, "_imported", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    for module in ("since_rules", "since_limits"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    config = "plugins: [since_rules]\ndatasets: {a: {path: a, rules: [{small: k}]}}"
    lake.write({"since_rules.py": PLUGIN.format(vouched), "since_limits.py": "LIMIT = 100"})
    gate = lake.write({"gate.yaml": config}).root / "gate.yaml"
    earlier = dataspot.validate(gate, since=dataspot.validate(gate))
    if not vouched:
        assert "may depend on more than the rows" in reason(earlier)
        return
    assert earlier.rules[0].scope == "carried"
    lake.write({"since_limits.py": "LIMIT = 3"})
    report = dataspot.validate(gate, since=earlier)
    assert "plugin" in reason(report)
    assert report.verdict == "fail"
