import pytest

from dataspot import ConfigError
from dataspot.config.document import read_document
from dataspot.rules.pandera_schema.yaml_items import read_items


def test_a_list_path_inside_braces_is_told_to_take_quotes(tmp_path):
    (tmp_path / "gate.yaml").write_text("rules:\n  - {range: items[].qty, min: 0}\n")
    with pytest.raises(ConfigError, match=r"line 2: .* needs quotes.*'items\[\]\.qty'"):
        read_document(tmp_path / "gate.yaml")


@pytest.mark.parametrize(
    ("typed", "text", "value"),
    [
        ("null", "null", None),
        ("'null'", "null", "null"),
        ("~", "~", None),
        ("NO", "NO", False),
        ("!!str 5", "5", "5"),
        ("!!bool true", "true", True),
        ("1.5", "1.5", 1.5),
    ],
)
def test_a_schema_keeps_both_the_text_and_yamls_reading_of_it(tmp_path, typed, text, value):
    (tmp_path / "s.yaml").write_text(f"one: {typed}\nlist:\n  - {typed}\n")
    entries = read_items(tmp_path / "s.yaml").entries()
    for item in (entries["one"], *entries["list"].items()):
        assert (item.text(), item.scalar(), item.is_null) == (text, value, value is None)
