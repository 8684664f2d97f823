import pytest

from dataspot import yaml_tree
from dataspot.config.loader import MAX_RULES, load
from dataspot.config.variables import MAX_VARIABLES
from dataspot.errors import ConfigError
from tests.config.command import config_of, save


def aliases(first, levels, item="[{}]"):
    """Each level holds the one before it ten times."""
    lines = [f"x-0: &a0 {first}"]
    lines += [
        f"x-{n}: &a{n} " + item.format(", ".join([f"*a{n - 1}"] * 10)) for n in range(1, levels)
    ]
    return "\n".join(lines) + "\n"


CHAIN = "x-0: &a0 x\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 1000))
TOO_MUCH = {
    "size": (lambda: "#" * (yaml_tree.MAX_BYTES + 1), "limit of 10 MB"),
    "brackets": (lambda: "x-a: " + "[" * 1_000_000, "line 1: .* nested more than 32"),
    "dashes": (lambda: "x-a:\n" + "- " * 1_000_000, "line 2: .* nested more than 32"),
    "depth by aliases": (lambda: CHAIN, "line 33: .* nested more than 32"),
    "values by aliases": (lambda: aliases("x", 30), "2,000,000 values"),
    "text by aliases": (lambda: aliases("x" * 100_000, 6), "line 4: .* 100 MB"),
    "merges": (lambda: aliases("{a: b}", 30, "{{<<: [{}]}}"), "2,000,000 values"),
    "a loop": (lambda: "x-a: &a [*a]\n", "line 1: this alias refers to nothing"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_past_a_limit(tmp_path, name):
    text, words = TOO_MUCH[name]
    with pytest.raises(ConfigError, match=words):
        load(save(tmp_path / "gate.yaml", text()))


def test_too_many_rules_are_refused_before_any_is_built(tmp_path):
    with pytest.raises(ConfigError, match="limit of 20,000 rules"):
        load(config_of(tmp_path, *["wrong"] * (MAX_RULES + 1)))


def test_too_many_variables_in_a_value(tmp_path):
    with pytest.raises(ConfigError, match=r"line 5: .* 1,000 variables"):
        load(config_of(tmp_path, "unique: " + "${TODAY}" * (MAX_VARIABLES + 1)))


def test_a_mapping_that_holds_itself():
    config = {}
    config["datasets"] = config
    with pytest.raises(ConfigError, match="nested more than 32"):
        load(config)


def test_a_large_real_config_loads(tmp_path):
    codes = ", ".join(map(str, range(50_000)))
    rules = [f"{{range: c{n}, min: 0}}" for n in range(2000)]
    suite = load(config_of(tmp_path, f"{{accepted_values: zip, values: [{codes}]}}", *rules))
    assert (len(suite.entries), len(suite.entries[0].rule.values)) == (2001, 50_000)
