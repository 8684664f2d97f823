import json
import math
import uuid
from collections import Counter
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp

import dataspot
from dataspot import reports
from dataspot.errors import ConfigError
from dataspot.methods import routing
from dataspot.methods.drift import counting
from dataspot.rules import Drift
from tests.config.command import as_json
from tests.databases.shops import SqliteShop

RULE = "drift: k, to: b, tolerance: 10%"


def in_ranges():
    """Makes even a few dozen values too many for one pass, and for one bucket."""
    few = mock.patch.multiple(counting, CENSUS_BYTES=0, _FEWEST_KEPT=8)
    return few, mock.patch.object(routing, "BUCKET_BYTES", 500)


def between(ours, theirs, **options):
    """The result for two columns in memory."""
    frames = {"a": pa.table({"k": ours}), "b": pa.table({"k": theirs})}
    config = {"datasets": {"a": {"rules": [Drift("k", to="b", **{"tolerance": 0.1} | options)]}}}
    return dataspot.validate(config, datasets=frames, scheduler="sync", seed=1).rules[0]


def total_variation(ours, theirs):
    here, there = Counter(ours), Counter(theirs)
    gaps = (Fraction(here[v], len(ours)) - Fraction(there[v], len(theirs)) for v in here | there)
    return float(sum(map(abs, gaps)) / 2)


def ks(ours, theirs):
    return ks_2samp(ours, theirs, method="asymp").statistic


@st.composite
def samples(draw):
    """Two lists of floats, with many ties or few, that overlap more or less."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    grain, shift = draw(st.sampled_from([0.5, 5, 1000])), draw(st.sampled_from([0, 0.3, 50]))
    sizes = draw(st.tuples(st.integers(2, 400), st.integers(2, 400)))
    ours, theirs = (np.round(rng.standard_t(2, size) * grain) for size in sizes)
    return (ours + round(shift * grain)).tolist(), theirs.tolist()


@given(samples())
def test_distances_equal_scipys_and_a_direct_count(pair):
    assert between(*pair).upper == pytest.approx(ks(*pair), abs=1e-12)
    assert between(*pair, distance="tv").upper == total_variation(*pair)


@settings(max_examples=25)
@given(samples(), st.sampled_from(["ks", "tv"]), st.sampled_from([float, str]))
def test_values_in_many_ranges_give_the_same_distance_and_message(new_lake, pair, distance, type_):
    ours, theirs = ([type_(value + 0.0) for value in side] for side in pair)
    lake = new_lake().parts("a", ours[::2], ours[1::2], row_group_size=50).parts("b", theirs)
    whole = lake.check(f"{RULE}, distance: {distance}")
    few, small = in_ranges()
    with few, small:
        ranged = lake.check(f"{RULE}, distance: {distance}")
    ranks = {value: rank for rank, value in enumerate(sorted({*ours, *theirs}))}
    truth = (ks if distance == "ks" else total_variation)(
        *([ranks[value] for value in side] for side in (ours, theirs))
    )
    assert ranged.lower == ranged.upper == pytest.approx(truth, abs=1e-12)
    assert ranged.message == whole.message
    assert ranged.method == ("shuffle" if max(len({*ours}), len({*theirs})) > 8 else "scan")


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_a_shuffle_gives_the_same_on_any_scheduler(lake, scheduler):
    values = np.random.default_rng(0).normal(size=(3, 70_000))
    lake.parts("a", values[0], values[1] + 0.5).parts("b", values[2])
    alone, found = (lake.check(RULE, mode="exact", scheduler=s) for s in ("sync", scheduler))
    assert found.method == "shuffle"
    assert found.upper == pytest.approx(ks([*values[0], *values[1] + 0.5], values[2]))
    assert (found.message, found.distributions) == (alone.message, alone.distributions)


def ordered(values, categories):
    places = pa.array([categories.index(value) for value in values], pa.int8())
    return pa.DictionaryArray.from_arrays(places, categories, ordered=True)


def ascending(type_, *values):
    """Columns of three ascending values, whose KS distance is 1/3, and total variation 2/3."""
    low, middle, high = values
    return pa.array([low, high, high], type_), pa.array([middle, middle, high], type_)


def interval(months=0, days=0):
    return pa.MonthDayNano([months, days, 0])


UUIDS = [uuid.UUID(int=number << 100) for number in (1, 10, 11)]
GRADES = ["low", "medium", "high"]
MEASURED = {
    "int8": ascending(pa.int8(), -5, 0, 5),
    "uint64": ascending(pa.uint64(), 1, 2**63, 2**64 - 1),
    "float32": ascending(pa.float32(), -math.inf, -1.5, math.inf),
    "wide decimal": ascending(pa.decimal128(38, 2), *map(Decimal, ["-1e30", "0.01", "1e30"])),
    "date": ascending(pa.date32(), date(1969, 1, 1), date(2026, 1, 1), date(2026, 1, 2)),
    "time": ascending(pa.time64("us"), time(1), time(2), time(3)),
    "duration": ascending(pa.duration("s"), *map(timedelta, [-1, 0, 1])),
    "interval": ascending(
        pa.month_day_nano_interval(), interval(0, 29), interval(1), interval(0, 31)
    ),
    "int and float": ([1, 3, 3], [2.5, 2.5, 3.0]),
    "decimal and float": ([Decimal("0.10"), Decimal("0.30"), Decimal("0.30")], [0.2, 0.2, 0.3]),
    "int and decimal": ([-1, 3, 3], [Decimal("2.5"), Decimal("2.5"), Decimal("3.0")]),
    "date and timestamp": (
        [date(2026, 1, 1), date(2026, 1, 2), date(2026, 1, 2)],
        [datetime(2026, 1, 1, 12), datetime(2026, 1, 1, 12), datetime(2026, 1, 2)],
    ),
}
CATEGORIES = {
    "text": ascending(pa.string(), "A", "a", "é"),
    "bytes": ascending(pa.binary(), b"\0", b"a", b"\xff"),
    "dictionary and text": (pa.array(["a", "c", "c"]).dictionary_encode(), ["b", "b", "c"]),
    "uuid and text": (
        ascending(pa.uuid(), *(value.bytes for value in UUIDS))[0],
        ascending(pa.string(), *(str(value).upper() for value in UUIDS))[1],
    ),
    "ordered and text": (ordered(["low", "high", "high"], GRADES), ["medium", "medium", "high"]),
}


@pytest.mark.parametrize("name", MEASURED | CATEGORIES)
def test_each_type_has_its_order_and_its_default_distance(name):
    pair = (MEASURED | CATEGORIES)[name]
    expected = {"ks": 1 / 3, "tv": 2 / 3, None: 1 / 3 if name in MEASURED else 2 / 3}
    for distance, size in expected.items():
        assert between(*pair, distance=distance).upper == size
        drawn = between(*pair[::-1], distance=distance, mode="sample")
        assert 0.1 < drawn.lower < size < drawn.upper < size + 0.1


@pytest.mark.parametrize(
    "pair",
    [
        ([True, True, True], [True, False, False]),
        ([[1], [1, 2], [1, 2]], [[2], [2], [1, 2]]),
        ([{"x": 1}, {"x": 3}, {"x": 3}], [{"x": 2.0}, {"x": None}, {"x": 3.0}]),
    ],
    ids=["booleans", "lists", "structs"],
)
def test_other_types_are_categories(pair):
    assert between(*pair).upper == 2 / 3


def test_large_integers_compare_with_floats_as_their_nearest():
    assert between([2**60 - 1, 2**60 + 1], [2.0**60]).upper == 0


@pytest.mark.parametrize(
    ("pair", "distance", "words"),
    [
        (([1], ["1"]), None, "cannot compare 'k' (int64) with 'k' (string)"),
        (([[1]], [[1]]), "ks", "which this rule cannot take"),
        ((ordered(["low"], GRADES), ordered(["low"], GRADES[::-1])), "ks", "different orders"),
        ((ordered(["low"], GRADES), ["lowest"]), "ks", "not among the ordered categories"),
    ],
)
def test_columns_that_cannot_be_compared_are_an_error(pair, distance, words):
    result = between(*pair, distance=distance)
    assert result.verdict == "error"
    assert words in result.message


@pytest.mark.parametrize("distance", ["ks", "tv"])
def test_nulls_are_left_out_or_are_a_value(distance):
    pair = [1, 2, None, None], [1, 2]
    assert between(*pair, distance=distance).upper == 0
    result = between(*pair, distance=distance, nulls="value")
    assert result.upper == 0.5
    assert "null (50%" in result.message


@pytest.mark.parametrize("distance", ["ks", "tv"])
def test_nan_is_one_value_and_so_is_zero(distance):
    assert between([0.0, math.nan], [-0.0, -math.nan], distance=distance).upper == 0
    ours, theirs = [*range(300), *[math.nan] * 300], [*map(float, range(299)), math.inf]
    result = between(ours, theirs, distance=distance)
    assert result.upper == pytest.approx(0.5, abs=0.002)
    assert "NaN (50%" in result.message


@pytest.mark.parametrize(
    ("ours", "theirs", "empty"),
    [
        ([None], [1], "a"),
        ([1], pa.array([None], pa.int8()), "b"),
        ([1], pa.array([], pa.int8()), "b"),
    ],
)
def test_a_side_without_values_is_inconclusive(ours, theirs, empty):
    result = between(ours, theirs)
    assert (result.verdict, result.upper) == ("inconclusive", None)
    assert result.message.startswith(f"{empty} has no values to compare")
    assert between(ours, theirs, allow_empty=True).verdict == "pass"
    assert between(ours, theirs, mode="sample", max_draws=50).verdict == "inconclusive"


def test_a_distance_that_equals_the_tolerance_passes():
    assert between([0] * 4 + [1] * 6, [0] * 3 + [1] * 7).verdict == "pass"
    assert between([1, 2], [1, 1, 2, 2], tolerance=0).verdict == "pass"


def test_the_message_says_where_the_distributions_differ_most():
    assert between([1, 2, 3, 4], [3, 4, 5, 6, 2]).message == (
        "KS distance from b is 40%, over the tolerance of 10%; "
        "differs most at k <= 4 (100% of rows, against 60% in b)"
    )
    assert between([1], [2]).message.startswith("KS distance from b is 100%, over the tolerance")
    result = between(["x", "y", "z"], ["x", "x", "x", "y"])
    assert result.message == (
        "total variation distance from b is 41.7%, over the tolerance of 10%; "
        'differs most in "x" (33.3% of rows, against 75% in b), "z" (33.3%, against 0%), '
        '"y" (33.3%, against 25%)'
    )
    assert (result.rate_of, result.violations, result.witnesses) == ("distance", None, [])


@pytest.mark.parametrize("witnesses", ["locations", "none"])
@pytest.mark.parametrize("mode", ["exact", "sample"])
@pytest.mark.parametrize("distance", ["ks", "tv"])
def test_hidden_values_are_in_no_report(lake, witnesses, mode, distance):
    lake.parts("a", ["Ada", "Ada B"]).parts("b", ["Ada C"])
    run = lake.run(f"{RULE}, distance: {distance}, witnesses: {witnesses}", mode=mode)
    assert "differs most" in run.rules[0].message
    assert "against" in run.rules[0].message
    for format in ("text", "json", "html", "markdown", "junit"):
        rendered = reports.render(run, format)
        assert "Ada" not in rendered
        assert "of distance" not in rendered


def test_a_dataset_is_compared_with_its_own_past(lake):
    lake.write({f"a/day={day}/x.parquet": {"k": [day, 9], "was": [3, 9]} for day in (1, 2, 3)})
    past = "drift: k, where: day = 3, to: a, to_where: day < 3, tolerance: 10%"
    assert lake.check(past).upper == 0.5
    assert lake.check(f"{past}, to_columns: was").upper == 0
    hidden = lake.configure(where="day = 3").check(past)
    assert hidden.verdict == "error"
    assert "nothing to compare with" in hidden.message


@pytest.mark.parametrize(("scale", "verdict"), [(1, "pass"), (100, "fail")])
def test_a_sample_tells_cents_from_dollars(lake, scale, verdict):
    ours, theirs = np.random.default_rng(0).lognormal(3, 1, (2, 200_000))
    options = {"max_rows_per_page": 100, "use_dictionary": False}
    lake.parts("a", ours * scale, **options).parts("b", theirs, **options)
    result = lake.check("drift: k, to: b, tolerance: 20%", mode="sample")
    assert (result.verdict, result.basis) == (verdict, "sampled")
    assert result.lower <= ks(ours * scale, theirs) <= result.upper
    assert result.share_read < 0.4


def test_a_sample_can_be_compared_with_a_text_file(lake):
    lake.parts("a", [1, 2, 3, 4]).write({"b/1.csv": "k\n1\n2\n", "b/2.csv": "k\n2\n2\n"})
    result = lake.check(RULE, mode="sample")
    assert result.basis == "sampled"
    assert 0.4 < result.lower < 0.5 < result.upper < 0.6


def test_a_failure_is_cleared_only_by_a_scan_and_verify_watches_both_sides(lake):
    lake.parts("a", [1, 2]).parts("b", [8, 9])
    failed = lake.run(RULE, mode="sample")
    lake.parts("b", [2, 1])
    assert lake.check(RULE, mode="sample", recheck=failed).verdict == "inconclusive"
    saved = lake.root / "report.json"
    saved.write_text(reports.render(lake.run(RULE, recheck=failed), "json"))
    assert json.loads(saved.read_text())["verdict"] == "pass"
    assert reports.load(saved).rules[0].distributions.rows == 2
    dataspot.verify(saved)
    lake.parts("b", [2, 1], [7])
    with pytest.raises(dataspot.NotVerified):
        dataspot.verify(saved)


def test_plan_names_the_method_and_reads_no_row(lake):
    lake.parts("a", [1, 2]).parts("b", [8, 9]).run(RULE)
    for mode, basis in (("auto", "exact"), ("sample", "sampled")):
        (rule,) = as_json("plan", lake.root / "config.yaml", "--mode", mode)["rules"]
        assert [(check["basis"], check["values"] > 0) for check in rule["checks"]] == [
            (basis, True)
        ]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("drift: k, to: b", "tolerance"),
        ("drift: k, tolerance: 1%", "`to`"),
        ("drift: [k, j], to: b, tolerance: 1%", "takes one column"),
        (f"{RULE}, to_columns: [k, j]", "2 columns"),
        (f"{RULE}, distance: psi", "ks"),
        (f"{RULE}, nulls: fail", "not_null"),
    ],
)
def test_a_wrong_rule_is_refused_without_data(lake, rule, words):
    with pytest.raises(ConfigError, match=words):
        lake.configure("b").run(rule)


@pytest.mark.parametrize(
    ("options", "same"),
    [
        ("to: a", True),
        ("to: a, where: k > 0, to_where: k > 0", True),
        ("to: a, to_where: k > 0", False),
        ("to: a, to_columns: j", False),
        ("to: b", False),
    ],
)
def test_it_says_when_a_column_is_compared_with_itself(lake, options, same):
    lake.parts("a", {"k": [1, 2], "j": [1, 2]}).parts("b", [1, 2])
    result = lake.check(f"drift: k, {options}, tolerance: 10%")
    assert (result.verdict, "cannot fail" in result.message) == ("pass", same)


def test_a_view_on_the_other_side_is_scanned(tmp_path):
    shop = SqliteShop(tmp_path)
    shop.sql("CREATE TABLE a (k int); CREATE VIEW b AS SELECT k + 1 AS k FROM a")
    shop.insert("a", [(1,), (2,)])
    assert shop.check(RULE).upper == 0.5
    assert "`mode: sample` is impossible here" in shop.check(RULE, mode="sample").message
