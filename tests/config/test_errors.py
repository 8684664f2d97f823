"""Mistakes as users type them. Each error gives the file, the line and a way out."""

import pytest

from dataspot.config.loader import load
from dataspot.errors import ConfigError
from tests.config.command import config_of, save

MORE = "\n        "


def refusal(config):
    with pytest.raises(ConfigError) as caught:
        load(config)
    return str(caught.value)


@pytest.mark.parametrize(
    ("rule", "line", "words"),
    [
        ("uniqe: id", 5, "Did you mean 'unique'?"),
        ("Unique: id", 5, "Did you mean 'unique'?"),
        ("not-null: id", 5, "Did you mean 'not_null'?"),
        ("base: id", 5, "no rule kind 'base'"),
        ("unique:id", 5, "space after the colon"),
        ("{unique:id}", 5, "space after each colon"),
        ("unique", 5, "`- unique: id`"),
        ("unique:", 5, "`unique` has no value"),
        ("unique: []", 5, "at least 1 item"),
        ("unique: [a, a]", 5, "listed twice"),
        ("unique: {a: b}", 5, "`unique` must be text"),
        (f"unique:{MORE}- a{MORE}-", 7, "empty item"),
        ("{unique: a, b}", 5, "put quotes around text with a comma"),
        ("{unique: a, tolerance:1%}", 5, "`tolerance` and its value run together"),
        (f"unique: id{MORE}tolerence: 1%", 6, "Did you mean 'tolerance'?"),
        (f"unique: id{MORE}subject: x", 6, "no key 'subject'"),
        (f"unique: id{MORE}tolerance:", 6, "`tolerance` has no value"),
        (f"unique: id{MORE}tolerance: 5", 6, "write 5%"),
        (f"unique: id{MORE}tolerance: 0,5%", 6, "like 0.005"),
        (f"unique: id{MORE}tolerance: -1%", 6, "no share"),
        (f"unique: id{MORE}tolerance: .nan", 6, "no share"),
        (f"unique: id{MORE}confidence: 95", 6, "write 95%"),
        (f"unique: id{MORE}confidence: 1", 6, "at most"),
        (f"unique: id{MORE}detect: 0", 6, "at least"),
        (f"unique: id{MORE}max_bytes: lots", 6, "500MB"),
        (f"unique: id{MORE}max_draws: 1.5", 6, "no count"),
        (f"unique: id{MORE}severity: warning", 6, "'error' or 'warn', not 'warning'"),
        (f"unique: id{MORE}allow_empty: maybe", 6, "true or false"),
        (f"unique: id{MORE}tolerance: 1%{MORE}detect: 1%", 5, "beside `tolerance`"),
        (f"unique: id{MORE}tolerance: 1%{MORE}tolerance: 2%", 7, "also on line 6"),
        (f"unique: id{MORE}unique: other", 6, "begin a new rule with '- '"),
        (f"unique: id{MORE}not_null: id", 6, "`unique` and `not_null`"),
        ("range: x\n      - min: 0", 5, "needs `min`, `max` or both"),
        ("unique: x\n      - tolerance: 1%", 6, "remove their '- '"),
        ("{matches: [a, b], pattern: x}", 5, "one column"),
        ("{not_null: a, nulls: fail}", 5, "does not take `nulls`"),
        ("references: a", 5, "needs `to`. The dataset that must hold"),
        ("{references: a, to: e}", 5, "no dataset 'e'"),
        ("{references: [a, b], to: d, to_columns: a}", 5, "has 1 columns"),
        ("row_count: 5", 5, "{key: value}"),
        ("row_count: {mn: 5}", 5, "Did you mean 'min'?"),
        (f"row_count:{MORE}  min: 1{MORE}  max: few", 7, "no count"),
        ("{row_count: {min: 1}, tolerance: 1%}", 5, "has no rate"),
        ("schema: {a: strng}", 5, "Did you mean 'string'?"),
        ("parses: a", 5, "needs `as`"),
        ("{parses: a, as_: int}", 5, "Did you mean 'as'?"),
        ("{freshness: a, max_age: 24}", 5, "24h"),
        (f"matches: a{MORE}pattern: [A-Z]", 6, "Put quotes"),
        (f"matches: a{MORE}pattern: [A-Z]+", 6, "put quotes around SQL, patterns"),
        (f'matches: a{MORE}pattern: "\\d+"', 6, "single quotes"),
        (f"matches: a{MORE}pattern: *x", 6, "put quotes around text that begins with *"),
        (f"matches: a{MORE}pattern: #x", 6, "begins with #"),
        (f"unique: a{MORE}where: a >", 6, "`where`"),
        (f"unique: a{MORE}where: a = '${{NOWHERE_SET}}'", 6, "--set NOWHERE_SET=VALUE"),
        (f"unique: a{MORE}description: see: there", 6, "quotes around text that holds ': '"),
        ("unique: 'a\n      - sorted: b", 7, "begins on line 5. Close the quote"),
        ("unique: !!python/name:os.system a", 5, "tags are not supported"),
        ("unique: a\n\t- sorted: b", 6, "Indent with spaces"),
        ("unique: a\n     - sorted: b", 6, "Check the indentation"),
        (f"unique: a{MORE}tolerance:\xa01%{MORE}id: x", 6, "no-break space"),
        (f"unique: a{MORE}tolerance:1%{MORE}id: x", 6, "space after the colon"),
        ("{unique: a, id: x}\n      - {sorted: a, id: x}", 6, "line 5. Rename one"),
    ],
)
def test_a_wrong_rule(tmp_path, rule, line, words):
    message = refusal(config := config_of(tmp_path, rule))
    assert message.startswith(f"{config}, line {line}: "), message
    assert words in message


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("paths: x", "Did you mean 'path'?"),
        ("path: y", "also on line 3"),
        ("format: xlsx", "'parquet'"),
        ("timezone: Paris", "Europe/Paris"),
        ("types: {a: decimal}", "decimal(12,2)"),
        ("types: [a, b]", "{key: value}"),
        ("csv: {delimeter: ';'}", "Did you mean 'delimiter'?"),
        ("csv: {skip_rows: two}", "whole number"),
        ("csv: {header: false}", "needs columns"),
        ("tolerance: 1%", "no key 'tolerance'"),
    ],
)
def test_a_wrong_dataset(tmp_path, keys, words):
    message = refusal(config := config_of(tmp_path, "unique: a", keys=f"    {keys}\n"))
    assert message.startswith(f"{config}, line 4: "), message
    assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rules"),
        ("# later\n", "no rules"),
        ("datasets:\n  d: data\n", "no rules"),
        ("datasets:\n  d:\n    path: data\n    rules: []\n", "no rules"),
        ("dataset:\n  d: data\n", "line 1: a config has no key 'dataset'. Did you mean"),
        ("path: data\nrules:\n- unique: a\n", "line 1: `path` belongs to a dataset"),
        ("datasets:\n- name: d\n", "line 1: `datasets` must be a mapping"),
        ("datasets:\n  d: a\n  d: b\n", "line 3: the key 'd' is repeated"),
        ("datasets:\n  d:\n    rules: [unique: a]\n", "line 2: dataset 'd' has no `path`"),
        ("datasets:\n  d:\n    path: ''\n", "line 3: dataset 'd' has an empty `path`"),
        ("datasets:\n  d:\n    path: a\n    rules:\n      unique: a\n", "line 4: `rules` must be"),
        ("defaults: {tolerance: 1%}\n", "line 1: `defaults` has no key 'tolerance'"),
        ("datasets: {d: a}\n---\ndatasets: {e: b}\n", "line 3: a second YAML document"),
        ("```yaml\ndatasets: {d: a}\n```\n", "line 1: not valid YAML: this line is a Markdown"),
        ("datasets:\n\xa0\xa0d: a\n", "line 2: a config has no key '\\xa0\\xa0d'. Indent with"),
        ("datasets:\r  d: a\r\tx: b\r", "line 3: not valid YAML: this line is indented with a tab"),
        ("id,total\n1,2\n", "a config must be a mapping"),
        ("# ok\n# caf\xe9 \n".encode("cp1252"), "line 2: not text"),
        (b"PAR1\x15\x04", "`dataspot init`"),
    ],
)
def test_a_wrong_document(tmp_path, text, words):
    message = refusal(config := save(tmp_path / "gate.yaml", text))
    assert message.startswith(str(config))
    assert words in message


def test_a_missing_file_and_a_folder(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.yaml")
    assert "directory" in refusal(tmp_path)


def test_a_mapping_has_paths_for_places():
    config = {"datasets": {"d": {"path": "x", "rules": [{"unique": "a", "tolerence": 0}]}}}
    assert refusal(config).startswith("config.datasets.d.rules[0].tolerence: ")


@pytest.mark.parametrize(
    "keys",
    [
        "storage_options: hunter2",
        "storage_options: [hunter2]",
        "storage_options: {secret:hunter2}",
        "storage_options: {secret: abc,hunter2}",
        "storage_options: {secret: *hunter2}",
        "storage_options: {secret: !hunter2 x}",
        "storage_options: {secret: 'hunter2}",
        "storage_options: {secret: 'hunter2${'}",
        "storage_option: {secret: hunter2}",
    ],
)
def test_no_error_shows_a_storage_option(tmp_path, keys):
    assert "hunter2" not in refusal(config_of(tmp_path, "unique: a", keys=f"    {keys}\n"))
