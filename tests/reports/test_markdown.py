from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dataspot import reports
from tests.reports import samples

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"`|\\*_[]()<>!#~$&;,:. a1", "```", "@someone", "www.a.test", "a@b.test", "&lt;", "<b>"]


def test_the_verdict_leads_and_the_gravest_rules_follow():
    text = reports.render(samples.every_verdict(), "markdown")
    assert text.startswith("## 🛑 dataspot: error, the gate is closed")
    ids = [line.split("`")[1] for line in text.splitlines() if "&nbsp;" in line]
    assert ids == ["crashed", "broke", "unsure", "warned", "unsure-warned", "held"]
    assert "0.4% to 0.7% of rows, tolerance 0.5%" in text
    assert "- a.parquet row 0" in text


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.just(samples.MARKUP))
def test_users_text_stays_text(text):
    text = text.strip() or "x"
    tokens = PARSER.parse(reports.render(samples.saying(text), "markdown"))
    harmless = PARSER.parse(reports.render(samples.saying("x"), "markdown"))
    assert [token.type for token in tokens] == [token.type for token in harmless]

    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} <= {"text", "code_inline", "em_open", "em_close"}
    outside_code = "".join(child.content for child in inline if child.type == "text")
    assert not any(trigger in outside_code for trigger in ("@", "#", "$", "www.", ":tada"))

    cells = [tokens[at + 1] for at, token in enumerate(tokens) if token.type == "td_open"]
    _, rule, finding, _ = ("".join(child.content for child in cell.children) for cell in cells)
    assert rule.startswith(f"{text} {{")
    assert finding == f"{text} (assumes that the files' statistics are true)"


def test_a_huge_run_fits_a_github_summary_and_says_what_is_left_out():
    (noisy,) = samples.saying("東" * 3000).rules
    rules = [samples.rule()] * 100 + [replace(noisy, id=f"r{index}") for index in range(200)]
    text = reports.render(samples.run(*rules), "markdown")
    assert len(text.encode()) < 1_000_000
    assert f"The JSON report has {300 - text.count('&nbsp;')} more rules." in text
    assert f"the witnesses of {200 - text.count('```text')} more rules." in text
    assert text.endswith("seed `811`.\n")
