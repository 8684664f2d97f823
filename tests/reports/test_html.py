import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import pytest

from dataspot import reports
from tests.reports import browser, samples


class Outline(HTMLParser):
    """A page's tags with their attributes' names, and its text."""

    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, [name for name, _ in attrs]))

    def handle_data(self, data):
        self.text += data


def page(findings):
    return reports.render(findings, "html")


@pytest.mark.parametrize("render", [page, reports.notebook_view])
def test_users_text_stays_text(render):
    marked_up = Outline(render(samples.saying(samples.MARKUP + samples.CONTROLS)))
    assert marked_up.tags == Outline(render(samples.saying("a/" + "b" * 200))).tags
    assert samples.MARKUP in marked_up.text
    assert marked_up.text.replace("\n", "").isprintable()


def test_the_page_points_to_nothing_outside_itself():
    text = page(samples.retried_load())
    assert "default-src 'none'" in text
    assert not re.search(r'<script|src=|url\(|@import|href="(?!#|data:)', text)


def test_the_limits_are_those_of_this_run():
    sampled, other = (Outline(page(run())).text for run in (samples.large, samples.every_verdict))
    for words in ("passes in at most 2.5% of runs", "left 9,900 files unread"):
        assert words in sampled
        assert words not in other
    for words in ("That the files' statistics are true", "2 rules with severity: warn"):
        assert words in other
        assert words not in sampled


def test_a_failed_spot_check_is_not_drawn_against_detect():
    _, failed, *_ = samples.retried_load().rules
    text = page(samples.run(failed))
    assert "any violation fails" in text
    assert 'class="threshold" x1="0.0%"' in text


def test_a_dataset_that_is_only_looked_up_is_not_called_unread():
    text = page(samples.run(samples.rule(), datasets=[samples.dataset(["a"], "customers")]))
    assert "No rule of its own ran" in text
    assert not re.search("0 read|not read", text)


def test_200_rules_on_10_000_files_make_a_small_page():
    assert len(page(samples.large()).encode()) < 750_000


def test_the_notebook_view_is_short_and_cannot_restyle_the_notebook():
    view = Outline(reports.notebook_view(samples.large(60, 200)))
    assert {tag for tag, _ in view.tags} <= {"div", "span", "b", "i", "br", "code"}
    assert view.text.strip().startswith("Fail: the gate is closed")
    assert "orders.rule.59" in view.text
    assert "has 10 more" in view.text


@pytest.fixture(scope="module", params=["light", "dark"])
def shown(request, tmp_path_factory):
    """What Chromium made of each page, with every rule unfolded."""
    if not browser.CHROMIUM and os.environ.get("CI") != "true":
        pytest.skip("Chromium is not on PATH")
    folder = tmp_path_factory.mktemp("pages")
    pages = {
        "verdicts": (samples.every_verdict(), 1200),
        "narrow": (samples.retried_load(), 320),
        "pictures": (samples.pictured(), 320),
        "markup": (samples.saying(samples.MARKUP), 320),
    }
    if request.param == "light":
        pages["large"] = (samples.large(), 1200)
    inspector = Path(__file__).with_name("inspect.html").read_text()
    for name, (findings, width) in pages.items():
        reports.write(findings, folder / f"{name}.html")
        inspector += f'<iframe name="{name}" src="{name}.html" width="{width}"></iframe>'
    (folder / "inspect.html").write_text(inspector)
    flags = ["--dump-dom", "--allow-file-access-from-files", "--hide-scrollbars"]
    flags += [browser.DARK] if request.param == "dark" else []
    dump = browser.chromium(folder / "inspect.html", *flags).stdout
    return request.param, json.loads(unquote(re.search('id="result">(.*?)<', dump)[1]))


def test_pages_are_styled_legible_and_fit_their_window(shown):
    scheme, pages = shown
    for name, measured in pages.items():
        assert (measured["brightness"] < 0.1) == (scheme == "dark"), name
        assert measured["contrast"] >= 4.5, name
        assert measured["overflow"] <= 0, name
        assert measured["fetched"] == [], name


def test_failures_come_first_and_markup_is_inert(shown):
    _, pages = shown
    assert pages["verdicts"]["ids"][:3] == ["crashed", "broke", "unsure"]
    assert pages["markup"]["ids"] == [samples.MARKUP]
    assert pages["markup"]["title"] == "Fail: dataspot report"


def test_an_interval_is_drawn_to_scale_around_its_threshold(shown):
    _, pages = shown
    # 0.4% to 0.7% against 0.5%, on an axis that ends at 1%.
    assert pages["verdicts"]["bars"] == [pytest.approx([0.4, 0.7], abs=0.01)]
    assert pages["verdicts"]["thresholds"][0] == pytest.approx(0.5, abs=0.01)
