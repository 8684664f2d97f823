"""What the formats for people say of a rule."""

import re

import pytest
from markdown_it import MarkdownIt

from dataspot import reports
from dataspot.results import Witness
from tests.reports import samples
from tests.reports.test_html import Outline


def as_html(findings, format):
    if format == "notebook":
        return reports.notebook_view(findings)
    text = reports.render(findings, format)
    return MarkdownIt().enable("table").render(text) if format == "markdown" else text


@pytest.mark.parametrize("format", ["markdown", "html", "notebook"])
def test_option_names_show_as_code_without_backticks(format):
    message = "stopped at `max_draws`; raise it (`max_draws`), or scan with `mode: exact`"
    witness = Witness(None, note="none in b under `to_where`")
    page = as_html(samples.run(samples.rule("fail", message=message, witnesses=[witness])), format)
    assert "<code>max_draws</code>; raise it (<code>max_draws</code>), or" in page
    assert "<code>mode: exact</code>" in page
    assert "under to_where" in Outline(page).text
    assert "`" not in Outline(page).text


@pytest.mark.parametrize("format", ["markdown", "html", "notebook"])
def test_backticks_in_a_files_name_stay(format):
    name = "my `old` copy.csv"
    message = f"in {name}; set `nulls`"
    rule = samples.rule("fail", message=message, violations_by_file={name: 1})
    assert f"in {name}; set nulls" in Outline(as_html(samples.run(rule), format)).text


@pytest.mark.parametrize("format", ["text", "markdown", "junit", "html"])
def test_only_a_sampled_pass_speaks_of_detect(lake, format):
    lake.parts("a", range(1000))
    scanned, sampled = (lake.run("not_null: k", mode=mode) for mode in ("exact", "sample"))
    claim = re.compile("detect 1%|under 1%")
    assert claim.search(sampled.render(format))
    assert not claim.search(scanned.render(format))


def test_violations_seen_leaves_out_rules_that_do_not_close_the_gate():
    rules = [
        samples.rule("fail", violations_by_file={"a": 3, "b": 5}),
        samples.rule("pass", violations_by_file={"a": 900, "c": 70}),
        samples.rule("fail", severity="warn", violations_by_file={"c": 1}),
    ]

    def table(*rules):
        page = reports.render(samples.run(*rules, datasets=[samples.dataset("abc")]), "html")
        html = re.search('<table aria-label="Files with.*?</table>', page, re.DOTALL)[0]
        return " ".join(re.sub("<.*?>", " ", html).split())

    assert table(*rules) == "File Violations seen Tolerated or warned of b 5 0 a 3 900 c 0 71"
    assert table(rules[0]) == "File Violations seen b 5 a 3"
    assert table(rules[1]) == "File Tolerated or warned of a 900 c 70"


@pytest.mark.parametrize(
    ("value", "lower", "upper", "words"),
    [
        (1200, 1200, 1200, "1,200"),
        (0, 0, 0, "0"),
        (None, -1.5, 2, "-1.5 to 2"),
        (None, None, 90, "at most 90"),
        (None, 0, None, "at least 0"),
    ],
)
def test_the_page_shows_a_value_or_its_interval(value, lower, upper, words):
    rule = samples.rule(value_of="rows", value=value, value_lower=lower, value_upper=upper)
    assert f"<dt>Value (rows)</dt><dd>{words}</dd>" in reports.render(samples.run(rule), "html")
