"""`partitions` on timestamps, through clock changes, and `freshness` on doubtful values."""

import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from dataspot.errors import ConfigError
from dataspot.rules import Partitions
from tests.rules.worlds import LIES, lying, patched

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
CLOCK_CHANGES = [
    ("Europe/Berlin", "2026-03-29"),
    ("Europe/Berlin", "2026-10-25"),
    ("Australia/Lord_Howe", "2026-04-05"),  # By half an hour.
    ("Australia/Lord_Howe", "2026-10-04"),
    ("Antarctica/Troll", "2025-10-26"),  # By two hours.
    ("America/Sao_Paulo", "2018-11-04"),  # Midnight is skipped.
    ("America/Sao_Paulo", "2018-02-17"),
    ("America/Havana", "2025-11-02"),  # Midnight comes twice.
    ("America/St_Johns", "2010-11-07"),  # Back from 00:01 into the day before.
    ("Pacific/Apia", "2011-12-30"),  # The whole day is skipped.
    ("Pacific/Chatham", "2026-04-05"),  # At 03:45.
    ("Asia/Kathmandu", "2026-03-01"),  # No change, but 5:45 ahead.
]


def utc(*fields):
    return datetime(*fields, tzinfo=UTC)


def missing(result):
    return [w.note.partition("=")[2].removesuffix(" is missing") for w in result.witnesses]


def minutes_by_bucket(zone, start, step, count, zoned):
    """Walks through time a minute at a time, and reads the zone's clocks with `zoneinfo`."""
    spans = {}
    for minute in range((count * step + 2 * DAY) // MINUTE):
        instant = start.replace(tzinfo=UTC) - DAY + minute * MINUTE
        local = instant.astimezone(ZoneInfo(zone))
        span = (local.replace(tzinfo=None) - start) // step
        if 0 <= span < count:
            spans.setdefault(span, []).append((instant, local))
    buckets = {}
    for span, minutes in spans.items():
        twice = zoned and sum(local.fold for _, local in minutes) == step // MINUTE
        for instant, local in minutes:
            label = f"{start + span * step:%Y-%m-%d %H:%M}"
            if twice:
                label += f" ({'after' if local.fold else 'before'} the clocks go back)"
            buckets.setdefault(label, []).append((instant, local.replace(tzinfo=None)))
    return buckets


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
@pytest.mark.parametrize("minutes", [15, 60, 120, 360, 1440])
def test_buckets_agree_with_walking_the_clock(lake, zone, day, minutes):
    rng = random.Random(f"{zone} {day} {minutes}")
    start, step, count = datetime.fromisoformat(day) - DAY, minutes * MINUTE, 3 * 1440 // minutes
    zoned, unit = rng.random() < 0.75, rng.choice(["ms", "us", "ns"])
    buckets = minutes_by_bucket(zone, start, step, count, zoned)
    odd = [label for label, found in buckets.items() if "(" in label or len(found) != minutes]
    absent = {*rng.sample(list(buckets), 1), *(label for label in odd if rng.random() < 0.5)}
    rows = [None]
    for label in (label for label in buckets if label not in absent):
        found = buckets[label]
        moment = rng.choice([found[0], found[-1], rng.choice(found)])[0 if zoned else 1]
        rows.append(moment + rng.choice([timedelta(0), MINUTE - timedelta(milliseconds=1)]))
    column_zone = rng.choice(["UTC", "Asia/Tokyo", zone]) if zoned else None
    lake.parts("a", pa.array(rows, pa.timestamp(unit, column_zone))).configure(timezone=zone)
    rule = {"partitions": "k", "from": f"{start:%Y-%m-%d %H:%M}", "every": f"{minutes}m"}
    rule["until"] = f"{start + (count - 1) * step:%Y-%m-%d %H:%M}"
    result = lake.check(rule)
    assert set(missing(result)) == absent, result.message
    assert f"of {len(buckets)} expected" in result.message
    if zoned:
        cut = rng.choice([instant for found in buckets.values() for instant, _ in found])
        result = lake.check(rule | {"where": f"k >= '{cut.isoformat()}'"})
        in_scope = {label for label, found in buckets.items() if found[-1][0] >= cut}
        still_filled = {
            label
            for label, found in buckets.items()
            for row in rows[1:]
            if row >= cut and any(at <= row < at + MINUTE for at, _ in found)
        }
        assert set(missing(result)) == in_scope - still_filled, result.message


class TestPartitions:
    MORNINGS = tuple(datetime(2026, 3, day, 9, 30) for day in (2, 3, 5, 6, 9))
    WEEK = "partitions: k, from: 2026-03-02, until: 2026-03-09"

    @pytest.mark.parametrize(
        ("options", "days"),
        [
            ("", [4, 7, 8]),
            ("except: [2026-03-04, 2027-01-01]", [7, 8]),
            ("where: isodow(k) < 6", [4]),
            ("where: isodow(k) < 6, except: 2026-03-04", []),
            ("where: hour(k) = 9", [4, 7, 8]),
            ("where: hour(k) = 9 AND minute(k) = 30 AND k < '2026-03-07'", [4]),
            ("where: k < '2026-03-04 06:00'", [4]),
            ("where: isodow(k) < 6 OR shop = 1", [4, 7, 8]),
            ("where: isodow(k) < 6 AND shop = 1", [4]),
            ("every: 1w", []),
        ],
    )
    def test_what_is_expected(self, lake, options, days):
        lake.parts("a", {"k": self.MORNINGS, "shop": [1] * 5})
        result = lake.check(f"{self.WEEK}, {options}")
        assert missing(result) == [f"2026-03-0{day}" for day in days]
        assert result.verdict == ("fail" if days else "pass")

    @pytest.mark.parametrize("options", ["where: year(k) = 2020", "except: 2026-03"])
    def test_expecting_nothing_is_no_pass(self, lake, options):
        result = lake.parts("a", self.MORNINGS).check(f"{self.WEEK}, {options}")
        assert result.verdict == "inconclusive"

    def test_listed_days_are_buckets_too(self, lake):
        rule = "partitions: k, values: [2026-03-09, 2026-03-04, 2026-03-02]"
        assert missing(lake.parts("a", self.MORNINGS).check(rule)) == ["2026-03-04"]

    def test_without_a_timezone_the_column_gives_the_zone(self, lake):
        lake.parts("a", pa.array([utc(2026, 3, 1, 23)], pa.timestamp("us", "Asia/Tokyo")))
        rule = "partitions: k, from: 2026-03-01, until: 2026-03-02"
        assert missing(lake.check(rule)) == ["2026-03-01"]
        assert missing(lake.configure(timezone="UTC").check(rule)) == ["2026-03-02"]

    def test_a_day_in_except_covers_its_hours(self, lake):
        lake.parts("a", [datetime(2026, 3, 1, 23, 5)])
        rule = "partitions: k, from: 2026-03-01 23, until: 2026-03-03 00, except: 2026-03-02"
        assert missing(lake.check(rule)) == ["2026-03-03 00"]

    @pytest.mark.parametrize(
        ("first", "following"),
        [
            ("2026-01-31", ["2026-02-28", "2026-03-31", "2026-04-30"]),
            ("2025-11-30", ["2025-12-31", "2026-01-31", "2026-02-28"]),
            ("2024-01-30", ["2024-02-29", "2024-03-30", "2024-04-30"]),
            ("2026-02-28", ["2026-03-28", "2026-04-28"]),
        ],
    )
    def test_month_ends(self, lake, first, following):
        rule = f"partitions: k, from: {first}, until: {following[-1]}, every: 1mo"
        assert missing(lake.parts("a", [date.fromisoformat(first)]).check(rule)) == following

    def test_a_month_ends_at_local_midnight(self, lake):
        lake.parts("a", [utc(2026, 1, 31, 22, 59), utc(2026, 2, 28, 23)])
        result = lake.configure(timezone="Europe/Berlin").check(
            "partitions: k, from: 2026-01, until: 2026-03"
        )
        assert missing(result) == ["2026-02"]

    def test_folders_of_timestamps(self, lake):
        hours = {"01 06": [1], "02 00": pa.array([], pa.int64()), "09 00": "damaged"}
        lake.write({f"a/t=2026-03-{h}%3A00%3A00/x.parquet": rows for h, rows in hours.items()})
        result = lake.check(
            "partitions: t, from: 2026-03-01, until: 2026-03-04, where: t <> '2026-03-03'"
        )
        assert (result.basis, missing(result)) == (
            "metadata",
            ["2026-03-02 is empty", "2026-03-04"],
        )

    def test_no_folder_is_expected_for_the_skipped_hour(self, lake):
        lake.write({f"a/h=202603290{hour}/x.parquet": [1] for hour in (1, 3)})
        rule = "partitions: h, from: 2026032901, until: 2026032903"
        assert missing(lake.check(rule)) == ["2026032902"]
        assert lake.configure(timezone="Europe/Berlin").check(rule).verdict == "pass"

    @pytest.mark.parametrize(
        "options",
        [
            "from: 1, until: 4, except: [2, 04]",
            "from: 1, until: 4, where: p % 2 = 1",
            "values: [1, 2, 3], except: 2",
        ],
    )
    def test_other_values_can_be_left_out(self, lake, options):
        lake.write({f"a/p={p}/x.parquet": [1] for p in (1, 3)})
        assert lake.check(f"partitions: p, {options}").message == "2 expected partitions found"

    def test_the_datasets_filter_excuses_nothing(self, lake):
        lake.write({f"a/p={p}/x.parquet": [1] for p in (1, 2)}).configure(where="p = 2")
        result = lake.check("partitions: p, from: 1, until: 2")
        assert missing(result) == ["1"]
        assert "`where: p = 2`" in result.message

    def test_buckets_that_nanoseconds_cannot_reach_are_missing(self, lake):
        lake.parts("a", pa.array([datetime(2262, 1, 1)], pa.timestamp("ns")))
        rule = "partitions: k, from: 2262, until: 2263, every: 1y, where: year(k) > 1"
        assert missing(lake.check(rule)) == ["2263"]

    def test_rules_compare_by_their_options(self):
        options = {"from_": "2026-03-01", "until": "2026-03-09", "except_": [date(2026, 3, 2)]}
        assert Partitions("k", **options) == Partitions("k", **options)

    def test_an_exception_that_is_no_date(self, lake):
        with pytest.raises(ConfigError, match="`except: Easter` is no date"):
            lake.check(f"{self.WEEK}, except: Easter")


class TestFreshness:
    NOW = utc(2026, 3, 10, 12)
    FAR = utc(2099, 1, 1)

    def check(self, lake, options=""):
        return lake.check(f"freshness: k, max_age: 1d, {options}", as_of=self.NOW)

    @pytest.mark.parametrize("lie", [None, *LIES])
    @pytest.mark.parametrize("page", [1, 2, 9])
    @pytest.mark.parametrize(("days", "verdict"), [(1, "pass"), (2, "fail")])
    def test_the_far_future_is_ignored_aloud(self, lake, lie, page, days, verdict):
        rows = [self.NOW - 9 * DAY, self.FAR, self.NOW - days * DAY, self.NOW - 5 * DAY]
        lake.parts("a", rows, max_rows_per_page=page)
        with patched(lying(lie)):
            result = self.check(lake)
        assert result.verdict == verdict
        if lie is None or verdict == "fail":
            assert (
                "1 value more than 48 h in the future (`max_ahead`), up to 2099" in result.message
            )

    @pytest.mark.parametrize(
        ("ahead", "options", "verdict"),
        [
            (2 * DAY, "", "pass"),
            (2 * DAY + timedelta(microseconds=1), "", "fail"),
            (6 * DAY, "max_ahead: 1w", "pass"),
            (MINUTE, "max_ahead: 0", "fail"),
            (0 * MINUTE, "max_ahead: 0s", "pass"),
            (9 * DAY, "allow_empty: true", "fail"),
        ],
    )
    def test_max_ahead(self, lake, ahead, options, verdict):
        assert self.check(lake.parts("a", [self.NOW + ahead]), options).verdict == verdict

    def test_a_far_value_does_not_force_a_scan(self, lake):
        rows = [self.FAR, *(self.NOW - n * HOUR for n in reversed(range(999)))]
        lake.parts("a", rows, max_rows_per_page=10)
        report = lake.run("freshness: k, max_age: 1h", as_of=self.NOW)
        assert (report.verdict, report.rows_decoded) == ("pass", 20)

    def test_the_age_is_the_rules_value_unless_values_are_hidden(self, lake):
        assert self.check(lake.parts("a", [self.NOW - DAY])).value == 86_400
        hidden = self.check(lake.parts("a", [self.NOW, self.FAR]), "witnesses: locations")
        assert hidden.value is None
        assert "2099" not in hidden.message

    def test_the_last_date_there_is(self, lake):
        lake.parts("a", [date(9999, 12, 31), date(2026, 3, 10)]).configure(timezone="Asia/Tokyo")
        assert "21 h old" in self.check(lake).message

    @pytest.mark.parametrize(
        ("texts", "zone", "hours"),
        [
            (["2026-03-10T11:00:00Z", "2026-03-10T19:00:00+09:00", None, ""], "UTC", 1),
            (["2026-03-10 10:00:00.000000001", "2026-03-09"], "UTC", 2),
            (["2026-03-10 10:00", "2026-03-10T08:00Z"], "Europe/Berlin", 3),
            (["2026-03-09", "9999-12-31"], "UTC", 36),
        ],
    )
    def test_iso_text_is_a_time(self, lake, texts, zone, hours):
        result = self.check(lake.parts("a", texts).configure(timezone=zone))
        assert (result.value, result.verdict) == (hours * 3600, "pass" if hours < 24 else "fail")

    def test_other_text_is_an_error(self, lake):
        lake.parts("a", ["2026-03-10T11:00:00Z", "10/03/2026"])
        assert "'10/03/2026'" in self.check(lake).message
        hidden = self.check(lake, "witnesses: none")
        assert (hidden.verdict, "10/03" in hidden.message) == ("error", False)
