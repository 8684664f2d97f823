import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot import reports
from dataspot.reports import pictures
from dataspot.reports.axes import linear_axis
from dataspot.results import Distributions, SeriesPoint, ValueShare
from tests.reports import samples
from tests.reports.test_html import Outline, page


def compared(*shares, distance="ks"):
    return Distributions(distance, "old", 10, 20, [ValueShare(*share) for share in shares])


def measure(*points, of="groups"):
    series = [
        SeriesPoint(label=f"day={day}", value=value, min=low, max=high, verdict=verdict)
        for day, (value, low, high, verdict) in enumerate(points, 1)
    ]
    return samples.rule("fail", series=series, series_of=of)


def test_curves_step_at_their_values_and_the_widest_gap_is_marked():
    drawn = pictures.curves(compared(("0", 0.5, 0.25), ("2.5", 0.9, 0.25), ("10", 1, 1)))
    assert drawn.ours == "M0 100H0V50H25V10H100V0H100"
    assert drawn.theirs == "M0 100H0V75H25V75H100V0H100"
    assert (drawn.labels, drawn.widest.label, drawn.widest_at) == (("0", "5", "10"), "2.5", 25)


def test_outliers_and_what_is_no_number_are_drawn_at_the_ends():
    shares = [("-Infinity", 0.1, 0), ("4", 0.3, 0.5), ("6", 0.8, 0.999), ("9e9", 0.8, 1)]
    drawn = pictures.curves(compared(*shares, ("NaN", 1, 1)))
    assert re.findall(r"H([\d.]+)V", drawn.ours) == ["0", "0", "100", "100", "100"]
    assert drawn.labels == ("4", "5", "6")


def test_values_over_many_orders_of_magnitude_get_a_logarithmic_axis():
    drawn = pictures.curves(compared(("1", 0.5, 0), ("10", 1, 0), ("100", 1, 0.5), ("1e4", 1, 1)))
    assert (drawn.labels, drawn.widest_at) == (("1", "100", "10,000"), 25)
    assert "logarithmic" in drawn.scale


@pytest.mark.parametrize("labels", [['"1"', '"2"', '"30"'], [None] * 3])
def test_text_and_hidden_values_are_evenly_spaced(labels):
    drawn = pictures.curves(compared(*zip(labels, (0.2, 0.9, 1), (0.2, 0.3, 1), strict=True)))
    assert (drawn.widest_at, drawn.labels[2]) == (50, labels[2] or "")


def test_categories_that_are_not_listed_are_drawn_together():
    shares = compared(('"a"', 0.8, 0.4), (None, 0.2, 0.2), distance="tv")
    assert pictures.categories(shares) == [
        ('"a"', [(0.8, 100), (0.4, 50)]),
        ("value 2", [(0.2, 25), (0.2, 25)]),
        ("all others", [(0, 0), (0.4, 50)]),
    ]


def test_a_measure_is_drawn_over_its_band():
    drawn = pictures.series(
        measure(
            (8, None, None, None),
            ("10.0", 5, None, "pass"),
            (2, 5, None, "fail"),
            ("NaN", 2, 4, "fail"),
        )
    )
    assert [(dot.x, dot.y) for dot in drawn.dots] == [
        (12.5, 20),
        (37.5, 0),
        (62.5, 80),
        (87.5, None),
    ]
    assert drawn.band == "M25.00 0H75.00V50H25.00zM75.00 60H100.00V80H75.00z"
    assert drawn.dots[2].title == "day=3: 2; allowed at least 5; fail"


def test_a_measure_of_dates_is_drawn_and_one_of_text_is_not():
    days = [(f"2026-03-0{day}", "2026-03-01", None, "pass") for day in (2, 5)]
    assert [dot.y for dot in pictures.series(measure(*days)).dots] == [75, 0]
    words = measure(("ant", None, None, "pass"), ("bee", None, None, "fail"))
    assert "<figure" not in page(samples.run(words))


@given(st.lists(st.floats(-1e199, 1e199), min_size=1, max_size=3))
def test_an_axis_holds_its_values_and_its_labels_are_true(values):
    axis = linear_axis(values)
    start, middle, end = (float(label.replace(",", "")) for label in axis.labels)
    slack = (end - start) / 1000
    assert start - slack <= min(values) <= max(values) <= end + slack
    assert [axis.place(v) for v in (start, middle, end)] == pytest.approx([0, 50, 100], abs=0.1)


@pytest.mark.parametrize("value", [0, 5e-324, 1e308, 10**400, -math.pi, None, "x"])
def test_any_value_can_be_in_a_page(value):
    rules = [
        measure((value, value, None, "fail"), (value, None, value, "pass")),
        samples.rule(distributions=compared((str(value), 1, 1))),
    ]
    assert not re.search(r'[" MHVL]-?(nan|inf)\b', page(samples.run(*rules)))


def test_labels_stay_text():
    marked_up = Outline(page(samples.pictured(samples.MARKUP + samples.CONTROLS)))
    assert marked_up.tags == Outline(page(samples.pictured("a/b"))).tags
    assert samples.MARKUP in marked_up.text


def test_a_failing_rule_opens_at_its_picture_with_its_past_verdicts_in_order():
    text = page(samples.pictured())
    assert len(re.findall(r'class="rule fail"[^>]* open>', text)) == text.count("<figure") == 3
    assert re.findall(r'<i class="(\w+)" title="2026', text) == ["inconclusive", "pass", "pass"]
    assert "3 earlier runs: 2 pass, 1 inconclusive" in text


def test_a_saved_report_draws_the_same(tmp_path):
    reports.write(samples.pictured(), tmp_path / "report.json")
    assert page(reports.load(tmp_path / "report.json")) == page(samples.pictured())
