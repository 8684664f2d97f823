from datetime import UTC, date, datetime, timedelta

import pytest

from dataspot.config.loader import load
from dataspot.config.variables import parse_as_of
from dataspot.errors import ConfigError
from tests.config.command import config_of, save


def rule_of(folder, rule, **options):
    return load(config_of(folder, rule), **options).entries[0].rule


def ids(folder, *rules, **options):
    return [entry.id for entry in load(config_of(folder, *rules), **options).entries]


@pytest.mark.parametrize(
    ("key", "texts", "value"),
    [
        ("tolerance", ["0.005", ".005", "5e-3", "0.5%", "0.5 %", "'0.5%'"], 0.005),
        ("tolerance", ["0", "0%", "0.0"], 0),
        ("tolerance", ["null", "~"], None),
        ("max_draws", ["20000", "20_000", "2e4", "'20,000'"], 20_000),
        ("max_bytes", ["1500000", "1.5MB", "1.5 mb", "1500k", "1.5e6"], 1_500_000),
        ("max_bytes", ["2GiB"], 2**31),
        ("allow_empty", ["true", "True", "yes", "on"], True),
        ("allow_empty", ["false", "FALSE", "no", "off"], False),
        ("tags", ["a", "[a]"], ("a",)),
    ],
)
def test_spellings_of_a_value(tmp_path, key, texts, value):
    for text in texts:
        assert getattr(rule_of(tmp_path, f"{{unique: a, {key}: {text}}}"), key) == value


@pytest.mark.parametrize("text", ["36h", "1d 12h", "1.5 days", "2160m"])
def test_spellings_of_a_period(tmp_path, text):
    assert rule_of(tmp_path, f"{{freshness: a, max_age: {text}}}").max_age == timedelta(hours=36)


def test_scalars_stay_as_they_were_typed(tmp_path):
    typed = ("NO", "010", "1.10", "1e3", "12:30", "2026-03-01", "null", "0x1F", "on")
    rule = rule_of(tmp_path, f"{{accepted_values: 2024, values: [{', '.join(typed)}]}}")
    assert (rule.subject, rule.values) == ("2024", typed)


def test_anchors_and_merges(tmp_path):
    head = "x-a: &a {tolerance: 1%, severity: warn}\nx-b: &b {tolerance: 2%, tags: t}\n"
    config = config_of(tmp_path, "{<<: [*a, *b], unique: k, severity: error}", head=head)
    rule = load(config).entries[0].rule
    assert (rule.tolerance, rule.severity, rule.tags) == (0.01, "error", ("t",))


def test_a_quoted_merge_key_is_a_name(tmp_path):
    assert rule_of(tmp_path, "schema: {'<<': int}").subject == {"<<": "int"}


def test_defaults_yield_to_the_rule_and_mode_to_the_argument(tmp_path):
    head = "defaults: {confidence: 99%, detect: 0.1%, mode: sample}\n"
    rules = "unique: a", "{sorted: a, confidence: 0.9, tolerance: 2%, mode: auto}"
    config = config_of(tmp_path, *rules, head=head)
    first, second = (entry.rule for entry in load(config).entries)
    assert (first.confidence, first.detect, first.mode) == (0.99, 0.001, "sample")
    assert (second.confidence, second.tolerance, second.mode) == (0.9, 0.02, "auto")
    assert {entry.rule.mode for entry in load(config, mode="exact").entries} == {"exact"}


def test_made_up_ids(tmp_path):
    found = ids(tmp_path, "unique: [a, b]", "row_count: {min: 1}", "{sorted: a, id: 007}")
    assert found == ["d.unique.a,b", "d.row_count", "007"]


def test_colliding_ids_depend_on_the_options_and_not_on_order(tmp_path):
    low, high = "{range: a, min: 0}", "{range: a, max: 9}"
    found = ids(tmp_path, low, high)
    assert len(set(found)) == 2
    assert all(name.startswith("d.range.a.") for name in found)
    assert ids(tmp_path, high, "{range: a, min: 0, description: x}") == found[::-1]


def test_ids_differ_even_for_equal_rules(tmp_path):
    found = ids(tmp_path, "unique: a", "unique: a", "{sorted: a, id: d.unique.a}")
    assert len(set(found)) == 3
    assert found[2] == "d.unique.a"


def test_select_by_id_or_tag_keeps_ids_and_order(tmp_path):
    rules = "{range: a, min: 0, tags: [x, y]}", "{range: a, max: 9}", "unique: a"
    everything = ids(tmp_path, *rules)
    assert ids(tmp_path, *rules, select=["d.unique.a", "y"]) == everything[::2]
    with pytest.raises(ConfigError, match=r"Did you mean 'd\.unique\.a'"):
        ids(tmp_path, *rules, select=["x", "d.uniqe.a"])


def test_select_does_not_hide_a_wrong_rule(tmp_path):
    with pytest.raises(ConfigError, match="uniqe"):
        ids(tmp_path, "sorted: a", "uniqe: a", select=["d.sorted.a"])


@pytest.mark.parametrize(
    "given",
    ["2026-03-01", "2026-03-01T00:00Z", "2026-03-01 01:00:00+01:00", "20260301", date(2026, 3, 1)],
)
def test_as_of(given):
    assert parse_as_of(given) == datetime(2026, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize("given", ["", "today", "01/03/2026", "2026-02-30", "0001-01-01"])
def test_a_wrong_as_of(given):
    with pytest.raises(ConfigError, match=r"--as-of: .* like 2026-03-01"):
        parse_as_of(given)


CLEAN = """\
datasets:
  d:
    path: données
    rules:
      - accepted_values: country
        values: [NO, Åland]
"""


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("\n", "  # a note\n"),
        CLEAN.replace(": c", ":\tc"),
        CLEAN.replace("  ", "    ").replace("- ", "-   "),
        CLEAN.rstrip(),
        f"---\n{CLEAN}...\n",
        f"{CLEAN}---\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        '{"datasets":{"d":{"path":"donn\\u00e9es",\n\t"rules":'
        '[{"values":["NO","Åland"],"accepted_values":"country"}]}}}',
    ],
)
def test_a_config_means_the_same_however_it_was_saved(tmp_path, content):
    clean = load(save(tmp_path / "clean.yaml", CLEAN))
    assert load(save(tmp_path / "saved.yaml", content)).fingerprint == clean.fingerprint


def test_the_fingerprint_follows_the_meaning(tmp_path):
    rules = "{range: a, min: 0}", "{range: a, min: 1}", "{range: a, min: 0, where: b > 0}"
    assert len({load(config_of(tmp_path, rule)).fingerprint for rule in rules}) == 3
