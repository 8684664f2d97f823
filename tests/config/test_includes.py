import json
import os
import sys

import pytest

import dataspot
from dataspot.config import includes
from dataspot.config.loader import load
from dataspot.errors import ConfigError, NotVerified
from dataspot.rules import registry
from tests.config.command import as_json, run, save

PLUGIN = """
import dataspot

@dataspot.register
class Multiple(dataspot.RowRule):
    kind = "multiple"

    def violates(self, table):
        return table.column(0).to_numpy() % {} != 0
"""


@pytest.fixture(autouse=True)
def fresh_imports(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    monkeypatch.setattr("dataspot.config.plugins._imported", {})
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def team(name, rule="not_null: k", path="data"):
    return f"datasets:\n  {name}:\n    path: {path}\n    rules:\n      - {rule}\n"


def saved(folder, files):
    for name, content in files.items():
        save(folder / name, content)
    return folder / "all.yaml"


def test_each_files_paths_are_relative_to_it(tmp_path):
    files = {
        "all.yaml": "include: '*/gate.yaml'\n" + team("own", "{references: k, to: b}"),
        "a[1]/gate.yaml": team("a"),
        "b/gate.yaml": team("b"),
        "data/x.parquet": {"k": [1]},
        "a[1]/data/x.parquet": {"k": [1, None]},
        "b/data/x.parquet": {"k": [1, 2, 3]},
    }
    results = dataspot.validate(saved(tmp_path, files)).results
    found = [(result.dataset, result.rows, result.verdict) for result in results]
    assert found == [("own", 1, "pass"), ("a", 2, "fail"), ("b", 3, "pass")]


def test_defaults_reach_down_but_not_up_or_sideways(tmp_path):
    files = {
        "all.yaml": "include: [a.yaml, b.yaml]\ndefaults: {witnesses: none}\n" + team("own"),
        "a.yaml": "include: c.yaml\ndefaults: {detect: 5%}\n" + team("a"),
        "b.yaml": team("b"),
        "c.yaml": team("c"),
    }
    rules = {entry.dataset: entry.rule for entry in load(saved(tmp_path, files)).entries}
    detects = {name: rule.detect for name, rule in rules.items()}
    assert detects == {"own": 0.01, "a": 0.05, "c": 0.05, "b": 0.01}
    assert {rule.witnesses for rule in rules.values()} == {"none"}


def test_a_shared_file_is_read_once_and_a_glob_skips_its_own_file(tmp_path):
    files = {
        "all.yaml": "include: '*.yaml'",
        "a.yaml": "include: ${SHARED}\n" + team("a"),
        "z.yaml": team("z"),
    }
    suite = load(saved(tmp_path, files), variables={"SHARED": "./z.yaml"})
    assert [entry.dataset for entry in suite.entries] == ["a", "z"]
    assert suite.invocation.variables == {"SHARED": "./z.yaml"}


@pytest.mark.parametrize(
    ("included", "words"),
    [
        (team("a", "uniq: k"), r"a\.yaml, line 5: there is no rule kind"),
        ("datasets: [", r"a\.yaml, line \d: not valid YAML"),
        (team("own"), r"a\.yaml, line 2: dataset 'own' is defined twice.*all\.yaml, line 3"),
        ("include: ../all.yaml", r"line 1: .*cycle: .*all\.yaml includes .*a\.yaml includes"),
        ("include: a.yaml", "cycle"),
        ("include: '*.yml'", r"a\.yaml, line 1: `include` finds no file"),
        ("include: .", r"write \./\*\.yaml"),
        ("include:", "takes a name or a list"),
        ("include: [{a: b}]", "takes a name or a list"),
        ("include: s3://bucket/a.yaml", "not URLs"),
        ("# nothing yet", "is empty"),
        ("defaults: {witnesses: none}", "apply only to this file"),
        ("plugins: nowhere_at_all", r"a\.yaml, line 1: cannot import nowhere_at_all"),
        ("plugins: ours.py", "no module name"),
    ],
)
def test_mistakes_name_their_file(tmp_path, included, words):
    files = {"all.yaml": "include: teams/a.yaml\n" + team("own"), "teams/a.yaml": included}
    with pytest.raises(ConfigError, match=words):
        load(saved(tmp_path, files))


def test_a_broken_link_is_not_left_out(tmp_path):
    config = saved(tmp_path, {"all.yaml": "include: t/*.yaml", "t/a.yaml": team("a")})
    os.symlink("gone.yaml", tmp_path / "t/b.yaml")
    with pytest.raises(ConfigError, match=r"b\.yaml: cannot read"):
        load(config)


@pytest.mark.parametrize(
    ("limit", "words"), [("MAX_FILES", "3 files"), ("MAX_DEPTH", "3 deep"), ("MAX_NODES", "3 val")]
)
def test_limits(tmp_path, monkeypatch, limit, words):
    files = {f"{n}.yaml": f"include: {n + 1}.yaml" for n in range(4)}
    config = saved(tmp_path, files | {"all.yaml": "include: 0.yaml", "4.yaml": team("a")})
    assert len(load(config).entries) == 1
    monkeypatch.setattr(includes, limit, 3)
    with pytest.raises(ConfigError, match=f"limit of {words}"):
        load(config)


def test_links_to_one_file_cannot_crowd_others_out_of_a_glob(tmp_path, monkeypatch):
    config = saved(tmp_path, {"all.yaml": "include: t/*.yaml", "t/a.yaml": team("a")})
    for name in "bcd":
        os.symlink("a.yaml", tmp_path / f"t/{name}.yaml")
    monkeypatch.setattr(includes, "MAX_FILES", 3)
    with pytest.raises(ConfigError, match="matches more than"):
        load(config)


@pytest.fixture
def program(tmp_path):
    files = {
        "all.yaml": "include: teams/*.yaml",
        "teams/a.yaml": "plugins: ours\n" + team("a", "multiple: k"),
        "teams/ours.py": "from divisors import N" + PLUGIN.format("N"),
        "teams/divisors.py": "N = 2",
        "teams/data/x.parquet": {"k": [2, 4, 6]},
    }
    return saved(tmp_path, files)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("teams/a.yaml", "plugins: ours\n" + team("a", "{multiple: k, nulls: fail}")),
        ("teams/b.yaml", team("b")),
        ("teams/ours.py", PLUGIN.format(1)),
        ("teams/divisors.py", "N = 1"),
    ],
)
def test_verify_notices_a_change_to_any_part(program, name, content):
    report = dataspot.validate(program)
    dataspot.verify(report)
    save(program.parent / name, content)
    with pytest.raises(NotVerified):
        dataspot.verify(report)


def test_a_process_runs_the_plugin_of_the_config_at_hand(program, tmp_path):
    files = {
        "all.yaml": "plugins: ours\n" + team("a", "multiple: k", "../teams/data"),
        "ours.py": PLUGIN.format(3),
    }
    other = saved(tmp_path / "other", files)
    counts = [dataspot.validate(config).rules[0].violations for config in (program, other, program)]
    assert counts == [0, 2, 0]
    save(tmp_path / "teams/divisors.py", "N = 4")
    assert dataspot.validate(program).rules[0].violations == 2


def test_worker_processes_find_a_plugin(program):
    assert as_json("validate", program, "--scheduler", "processes")["verdict"] == "pass"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"ours.py": ""}, "has the same name"),
        ({"theirs.py": "import divisors", "divisors.py": ""}, "has the same name"),
        ({"json.py": ""}, "has the same name"),
        ({"theirs.py": PLUGIN.format(1)}, "both register the kind 'multiple'"),
        ({"theirs.py": "def ("}, "cannot import theirs: SyntaxError"),
    ],
)
def test_no_plugin_stands_in_for_another(program, files, words):
    module = next(iter(files)).removesuffix(".py")
    saved(program.parent, files | {"all.yaml": "include: [teams/a.yaml, z.yaml]"})
    save(program.parent / "z.yaml", f"plugins: {module}")
    with pytest.raises(ConfigError, match=words):
        load(program)


def test_two_teams_modules_need_different_names(tmp_path):
    files = {"all.yaml": "include: '*/gate.yaml'"}
    for name in "ab":
        files |= {f"{name}/gate.yaml": team(name, "pandera: mine:schema"), f"{name}/mine.py": ""}
    with pytest.raises(ConfigError, match="have the same name"):
        load(saved(tmp_path, files))


def test_a_plugin_does_not_stand_in_for_a_rules_module(program):
    files = {"all.yaml": "include: teams/a.yaml\n" + team("b", "pandera: ours:x"), "ours.py": ""}
    with pytest.raises(ConfigError, match="have the same name"):
        load(saved(program.parent, files))


def test_a_report_never_replaces_an_included_file(tmp_path):
    config = saved(tmp_path, {"all.yaml": "include: a.txt", "a.txt": team("a")})
    assert "part of the config" in run("validate", config, "--report", tmp_path / "a.txt").stderr


@pytest.mark.parametrize(
    ("select", "ids"),
    [
        (["a"], ["a.unique.k", "a.not_null.v[].x"]),
        (["*.unique.*"], ["a.unique.k", "b.unique.k"]),
        (["a.not_null.v[].*"], ["a.not_null.v[].x"]),
        (["night?y", "a.unique.k"], ["a.unique.k", "b.unique.k"]),
        (["*"], ["*"]),
        (["b"], ["*"]),
    ],
)
def test_select_takes_ids_and_tags_then_datasets_then_globs(select, ids):
    ours = [{"unique": "k"}, {"not_null": "v[].x"}]
    theirs = [{"unique": "k", "tags": "nightly"}, {"sorted": "k", "id": "*", "tags": "b"}]
    datasets = {"a": {"path": "a", "rules": ours}, "b": {"path": "b", "rules": theirs}}
    assert [entry.id for entry in load({"datasets": datasets}, select=select).entries] == ids


def test_a_plugins_printing_stays_out_of_the_output(program, monkeypatch):
    save(program.parent / "teams/divisors.py", "N = 2\nprint('loading')")
    assert as_json("validate", program)["verdict"] == "pass"
    monkeypatch.chdir(program.parent / "teams")
    assert "multiple" in json.loads(run("schema", "--plugin", "ours").stdout)["definitions"]


@pytest.mark.parametrize(
    "first", ["[lax.yaml, strict.yaml]", "[strict.yaml, lax.yaml]", "'*.yaml'"]
)
def test_a_second_include_of_a_file_cannot_lose_its_defaults(tmp_path, first):
    files = {
        "all.yaml": f"include: {first}\n" + team("own"),
        "lax.yaml": "include: shared.yaml\n",
        "strict.yaml": "include: shared.yaml\ndefaults: {witnesses: none}\n",
        "shared.yaml": team("shared"),
    }
    with pytest.raises(ConfigError, match=r"line 1: .*shared.yaml is also included .*`witnesses`"):
        load(saved(tmp_path, files))
    save(tmp_path / "shared.yaml", "defaults: {witnesses: locations}\n" + team("shared"))
    assert load(tmp_path / "all.yaml").entries[1].rule.witnesses == "locations"
    save(tmp_path / "shared.yaml", "datasets: {shared: data}\n")
    assert "shared" in load(tmp_path / "all.yaml").datasets


def test_a_plugin_that_was_found_is_not_said_to_be_missing(tmp_path):
    files = {"all.yaml": "plugins: faulty\n" + team("a"), "faulty.py": "x = (\n"}
    with pytest.raises(ConfigError, match="SyntaxError") as error:
        load(saved(tmp_path, files))
    assert "installed" not in str(error.value)
