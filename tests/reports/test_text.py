import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot import reports
from dataspot.reports import phrases
from dataspot.results import Witness
from tests.reports import samples


def test_a_failure_is_named_next_to_the_verdict():
    *_, failure, summary = reports.render(samples.retried_load(), "text").split("\n\n")
    assert failure.startswith("FAIL  orders.unique.order_id\n      at least 60,000 rows")
    assert "- day=19/retry.parquet row 20000: order_id=660020000\n" in failure
    assert "conflicts with day=19/part.6.parquet row 20000\n" in failure
    assert failure.endswith("and at least 59,997 more")
    assert summary == (
        "FAIL: the gate is closed. 4 rules: 1 failed, 1 warning, 2 passed.\n"
        "Decoded 40,380,000 rows; read 181 MB from 197 files in 2,140 requests; "
        "took 2.84 s; seed 811\n"
    )


def test_warnings_and_assumptions_are_marked():
    text = reports.render(samples.every_verdict(), "text")
    assert "warned  [warn only]" in text
    assert "held  [assumes that the files' statistics are true]" in text
    assert "crashed\n" in text, "an error closes the gate whatever its severity"
    assert "1 could not run, 1 failed, 1 inconclusive, 2 warnings, 1 passed" in text
    assert text.isascii()


def test_colour_adds_nothing_but_colour():
    plain = reports.render(samples.every_verdict(), "text")
    coloured = reports.render(samples.every_verdict(), "text", color=True)
    assert coloured != plain == re.sub("\x1b\\[[0-9;]*m", "", coloured)


@given(st.text(min_size=1) | st.just(samples.CONTROLS))
def test_users_text_adds_no_control_character_and_no_line(text):
    lines = reports.render(samples.saying(text), "text").split("\n")
    assert all(line.isprintable() for line in lines)
    assert len(lines) == len(reports.render(samples.saying("x"), "text").split("\n"))


@pytest.mark.parametrize("format", ["text", "markdown", "junit", "html"])
def test_huge_values_and_wide_rows_are_cut(format):
    witness = Witness("a", 0, {f"c{index}": "x" * 100_000 for index in range(50)})
    report = reports.render(samples.run(samples.rule("fail", witnesses=[witness])), format)
    assert "and 38 more columns" in report
    assert len(report) < 20_000


@pytest.mark.parametrize(
    ("witness", "words"),
    [
        (Witness("a", 0, {"x": "5 ", "y": 5, "z": None}), 'a row 0: x="5 ", y=5, z=null'),
        (Witness("a", note="lacks the column"), "a (lacks the column)"),
        (Witness(None, 3, dataset="stores"), "row 3 of stores"),
        (Witness(None, values={"x": "a\u200b"}), 'x="a\\u200b"'),
        (Witness(None, note="day=3 is missing"), "day=3 is missing"),
    ],
)
def test_witnesses_in_words(witness, words):
    assert phrases.describe(witness, samples.rule()) == words


@given(st.lists(st.floats(0, 1), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_printed_interval_contains_the_true_one(bounds):
    lower, upper = bounds
    printed = phrases.interval(samples.rule(lower=lower, upper=upper))
    low, high = (Decimal(end.removesuffix("%")) / 100 for end in printed.split(" to "))
    assert low <= Decimal(str(lower)) < Decimal(str(upper)) <= high


def test_rounding_invents_neither_none_nor_all():
    shares = [0, 1e-9, 1e-15, 0.07, 0.99999, 1]
    expected = ["0%", "0.0000001%", "1e-13%", "7%", "99.9%", "100%"]
    assert [phrases.percent(share) for share in shares] == expected
    assert [phrases.size(n) for n in (0, 999, 999_700)] == ["0 B", "999 B", "1 MB"]
    assert [phrases.duration(s) for s in (12.34, 119.7)] == ["12.3 s", "2 min 0 s"]
