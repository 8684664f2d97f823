import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import dataspot
from dataspot import ConfigError, rules
from dataspot.rules import registry

IDS = pa.table({"id": [1, 2, 2]})


def on(table, *checks, **options):
    config = {"datasets": {"t": {"rules": list(checks)}}}
    return dataspot.validate(config, datasets={"t": table}, **options)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def test_importing_loads_nothing_heavy_and_every_export_exists():
    code = "import sys, dataspot; print({'numpy', 'pyarrow', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert all(getattr(dataspot, name) for name in dir(dataspot))
    assert all(issubclass(getattr(rules, name), rules.Rule) for name in dir(rules))


def test_a_report_is_true_only_on_a_pass():
    passed = on(IDS, rules.NotNull("id"), rules.Unique("id", severity="warn"))
    assert passed
    assert passed.raise_for_status() is None
    assert repr(passed) == "<Report pass: 1 of 2 rules pass>"
    for report, verdict in [
        (on(IDS, rules.Unique("id")), "fail"),
        (on(IDS[:0], rules.Unique("id")), "inconclusive"),
        (on(IDS, rules.Unique("di")), "error"),
    ]:
        assert not report
        with pytest.raises(dataspot.NotPassed, match=rf"t\.unique\.\w+ \({verdict}\)") as caught:
            report.raise_for_status()
        assert pickle.loads(pickle.dumps(caught.value)).report == report


def test_a_report_renders_and_comes_back_from_its_file(tmp_path):
    report = on(IDS, rules.Unique("id", id="<b>key"))
    assert report.result("<b>key").violations == 1
    assert "<b>key" in str(report)
    assert "&lt;b&gt;key" in report._repr_html_()
    report.write(tmp_path / "report.json")
    assert dataspot.Report.load(tmp_path / "report.json") == report
    with pytest.raises(ConfigError, match="Did you mean '<b>key'"):
        report.result("<b>kay")


def test_a_path_replaces_the_configs_and_is_relative_to_the_working_folder(tmp_path, monkeypatch):
    (config := tmp_path / "configs" / "checks.yaml").parent.mkdir()
    config.write_text("datasets:\n  t:\n    path: ${UNSET}/t\n    rules: [unique: id]")
    pq.write_table(IDS, tmp_path / "a.parquet")
    pq.write_table(IDS, tmp_path / "b.parquet")
    monkeypatch.chdir(tmp_path)
    for given, surplus in [("a.parquet", 1), ([tmp_path / "a.parquet", "b.parquet"], 4), (IDS, 1)]:
        assert dataspot.validate(config, datasets={"t": given}).results[0].violations == surplus


def test_verify_follows_the_files(tmp_path):
    (config := tmp_path / "checks.yaml").write_text(
        "datasets:\n  t:\n    path: ${FILE}\n    rules: [not_null: id]"
    )
    pq.write_table(IDS, tmp_path / "t.parquet")
    report = dataspot.validate(config, variables={"FILE": tmp_path / "t.parquet"})
    dataspot.verify(report)
    pq.write_table(IDS[1:], tmp_path / "t.parquet")
    with pytest.raises(dataspot.NotVerified):
        dataspot.verify(report)


def test_recheck_keeps_a_retry_from_rerolling_a_failure(tmp_path):
    values = np.zeros(3_000_000, np.int8)
    values[1_234_567] = -1
    table, rule = pa.table({"x": values}), rules.Range("x", min=0, detect="20%")
    on(table, rule, mode="exact").write(tmp_path / "failed.json")
    retry = {"mode": "sample", "seed": 1}
    assert on(table, rule, **retry).verdict == "pass"
    for earlier in (tmp_path / "failed.json", dataspot.Report.load(tmp_path / "failed.json")):
        assert on(table, rule, recheck=earlier, **retry).verdict == "fail"


def test_objects_mean_what_yaml_means():
    objects = [rules.Range("id", min=2, tags="a"), rules.Parses("id", as_="int64")]
    written = [{"range": "id", "min": "2", "tags": ["a"]}, {"parses": "id", "as": "int64"}]
    assert on(IDS, *objects).config_fingerprint == on(IDS, *written).config_fingerprint
    assert len(on(IDS, *objects, select="t.range.id").results) == 1


@pytest.mark.parametrize(
    ("build", "said"),
    [
        (lambda: rules.Range("x", mni=0), r"Range\(...\): there is no option 'mni'"),
        (lambda: rules.Unique("x", tolerence=0), "Did you mean 'tolerance'"),
        (lambda: rules.Unique(), "the first argument is missing"),
        (lambda: rules.Parses("x"), "`as_` is missing"),
        (lambda: rules.Unique("x", tolerance=5), "`tolerance`: '5' is no share"),
        (lambda: rules.Unique("x", tolerance=0.1, detect=0.1), "cannot stand beside"),
        (lambda: on(IDS, {"unique": "x", "tolerance": 5}), r"rules\[0\].tolerance: "),
        (lambda: on(None, rules.Unique("id")), "NoneType is neither a frame nor a path"),
        (lambda: on([{"id": 1}], rules.Unique("id")), "list is neither a frame nor a path"),
        (lambda: dataspot.validate({}, datasets=IDS), "must be a mapping"),
        (lambda: on(IDS, rules.Unique("id"), mode="exakt"), "exakt"),
    ],
)
def test_mistakes_are_config_errors(build, said):
    with pytest.raises(ConfigError, match=said):
        build()


def test_a_registered_rule_takes_its_own_options_and_the_common_ones():
    @dataspot.register
    class MultipleOf(dataspot.RowRule):
        kind = "multiple_of"
        step: int

        def violates(self, table):
            return table.column(0).to_numpy() % self.step != 0

    table = pa.table({"n": [5, 7, None, 11]})
    written = {"multiple_of": "n", "step": "5", "where": "n IS NULL OR n < 10"}
    report = on(table, written, written | {"nulls": "fail"}, MultipleOf("n", step=7))
    assert [result.violations for result in report.results] == [1, 2, 2]


@pytest.mark.parametrize(
    "violates",
    [
        lambda self, t: t.column(0),
        lambda self, t: pc.is_null(t.column(0))[1:],
        lambda self, t: 1 / 0,
    ],
)
def test_a_broken_rule_is_an_error_and_the_others_run(violates):
    broken = type("Broken", (dataspot.RowRule,), {"violates": violates, "kind": "broken"})
    report = on(IDS, broken("id"), rules.NotNull("id"))
    assert [result.verdict for result in report.results] == ["error", "pass"]


@pytest.mark.parametrize("kind", ["unique", "tolerance", "min", "Bad Name", None])
def test_a_kind_must_be_new(kind):
    with pytest.raises(ConfigError):
        dataspot.register(type("Mine", (dataspot.RowRule,), {"kind": kind}))


def test_a_rule_without_a_kind_says_so():
    class Nameless(dataspot.RowRule):
        def violates(self, table):
            return []

    with pytest.raises(ConfigError, match="kind"):
        on(IDS, Nameless("id"))


@pytest.mark.parametrize("many", [set, np.array, pd.Series, pd.Index, pa.array])
def test_any_collection_can_list_values_and_columns(many):
    rules = [
        {"accepted_values": "s", "values": many(["x", "y"])},
        dataspot.rules.AcceptedValues("n", values=many([1, 2])),
        dataspot.rules.Unique(many(["n", "s"])),
    ]
    frame = pa.table({"s": ["x", "y", "z", "x"], "n": [1, 2, 3, 1]})
    report = dataspot.validate({"datasets": {"t": {"rules": rules}}}, datasets={"t": frame})
    assert [result.violations for result in report.results] == [1, 1, 1]


def test_a_failed_assertion_names_the_rules_at_fault(lake):
    def said(*rules):
        with pytest.raises(AssertionError) as failure:
            assert lake.parts("a", [1, 1]).run("not_null: k", *rules)
        return str(failure.value)

    assert "a.unique.k (fail): 1 of 2 rows (50%) with a repeated key" in said("unique: k")
    many = said(*(f"range: k, min: {number + 2}, id: least-{number}" for number in range(30)))
    assert "1 of 31 rules pass; least-0 (fail); least-1 (fail); " in many
    assert "least-9 (fail); and 20 more>" in many
