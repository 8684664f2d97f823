"""A retry with a new seed cannot reroll a failure away, and passes once the data is mended."""

from decimal import Decimal
from itertools import combinations, product

import numpy as np
import pyarrow as pa
import pytest

from dataspot import ConfigError, NotVerified, validate, verify
from tests.calibration.forcing import FORCING

ROW = np.arange(6000)
SPOT = 4321
SEEDS = range(3)
PROGRAMS = "tests.rules.programs"


def spoiled(values, bad, value, at=SPOT):
    return np.where((np.arange(len(values)) == at) & bad, value, values)


def keys(value):
    return lambda bad: {"a": {"k": spoiled(2 * ROW, bad, value)}, "b": {"k": 2 * ROW}}


def totals(bad):
    return {"a": {"k": ROW, "total": spoiled(ROW, bad, 7)}, "b": {"k": ROW, "v": ROW}}


def tournament(bad):
    first, second = np.array(list(combinations(range(400), 2))).T
    at = np.flatnonzero((first == 300) & (second == 302))[0]
    return {"a": {"x": spoiled(first, bad, 302, at), "y": spoiled(second, bad, 300, at)}}


def cayley_table(bad):
    x, y = np.array(list(product(range(40), repeat=2))).T
    return {"a": {"x": x, "y": y, "z": spoiled((x + y) % 40, bad, 3, 777)}}


def hull(bad):
    square = {"x": [0, 9000, 9000, 0], "y": [0, 0, 9000, 9000]}
    points = {"x": np.append(spoiled(ROW, bad, -5), square["x"]), "y": np.append(ROW, square["y"])}
    return {"a": square, "b": points}


CASES = {
    "range": ("range: k, min: 0", keys(-1), None),
    "expression": ("expression: k % 2 = 0", keys(7), None),
    "unique, lookup": ("unique: k", keys(20), "lookup"),
    "unique, streaming": ("unique: k", keys(20), "streaming lookup"),
    "unique, birthday": ("unique: k", keys(20), "birthday"),
    "sorted": ("sorted: k", keys(20), None),
    "references, held": ("references: k, to: b", keys(7), "rows"),
    "references, lookup": ("references: k, to: b", keys(7), "lookup"),
    "references, streaming": ("references: k, to: b", keys(7), "streaming lookup"),
    "set_equal": ("set_equal: k, to: b", keys(2 * SPOT - 2), "lookup"),
    "set_equal, two scopes": (
        "set_equal: k, where: p = 0, to: a, to_where: p = 1",
        lambda bad: {"a/p=0": {"k": ROW}, "a/p=1": {"k": spoiled(ROW, bad, SPOT - 1)}},
        "lookup",
    ),
    "set_equal across": (
        "set_equal: k, across: p",
        lambda bad: {"a/p=0": {"k": ROW}, "a/p=1": {"k": spoiled(ROW, bad, SPOT - 1)}},
        "lookup",
    ),
    "disjoint": (
        "disjoint: k, to: b",
        lambda bad: {"a": {"k": spoiled(2 * ROW + 1, bad, 8)}, "b": {"k": 2 * ROW}},
        "lookup",
    ),
    "reconcile": ("reconcile: total, to: b, key: k, aggregate: sum(v)", totals, "lookup"),
    "recompute": (
        f"recompute: total, to: b, key: k, oracle: '{PROGRAMS}:totals'",
        totals,
        "lookup",
    ),
    "sort_of": ("sort_of: k, to: b", keys(2 * SPOT + 1), "lookup"),
    "order_consistent": (
        "order_consistent: [x, y]",
        lambda bad: {"a": {"x": ROW, "y": spoiled(ROW, bad, SPOT - 2)}},
        None,
    ),
    "convex_hull": ("convex_hull: [x, y], to: b", hull, None),
    "group": ("group: [x, y, z]", cayley_table, None),
    "total_order": ("total_order: [x, y]", tournament, None),
    "total_order, comparator": (
        f"total_order: k, compare: '{PROGRAMS}:circular_below_zero'",
        lambda bad: {"a": {"k": np.where(bad & (ROW[:60] < 3), -1 - ROW[:60], ROW[:60])}},
        None,
    ),
}
CLEARED_ONLY_BY_A_SCAN = {"total_order"}


def write(lake, datasets):
    for folder, columns in datasets.items():
        halves = ({n: np.array_split(v, 2)[half] for n, v in columns.items()} for half in (0, 1))
        lake.parts(folder, *halves, max_rows_per_page=50, write_statistics=False)


def retries(lake, rule, earlier, **options):
    options = {"mode": "sample"} | options
    return {lake.run(rule, seed=seed, recheck=earlier, **options).verdict for seed in SEEDS}


def first_attempt(lake, name, monkeypatch):
    rule, data, method = CASES[name]
    rule += ", detect: 30%"
    for patch in FORCING.get(method, ()):
        monkeypatch.setattr(*patch)
    write(lake, data(True))
    return rule, data, lake.run(rule, mode="exact")


@pytest.mark.parametrize("name", CASES)
def test_a_failure_stands_until_the_data_is_mended(lake, name, monkeypatch):
    rule, data, failed = first_attempt(lake, name, monkeypatch)
    assert failed.verdict == "fail"
    if name in CLEARED_ONLY_BY_A_SCAN:
        assert retries(lake, rule, failed) <= {"fail", "inconclusive"}
    else:
        assert retries(lake, rule, failed) == {"fail"}
        again = lake.run(rule, mode="sample", recheck=failed)
        assert retries(lake, rule, again) == {"fail"}
    write(lake, data(False))
    mode = "auto" if name in CLEARED_ONLY_BY_A_SCAN else "sample"
    assert retries(lake, rule, failed, mode=mode) == {"pass"}


RARE = "range: k, min: 0, detect: 30%"


@pytest.fixture
def failed(lake):
    write(lake, keys(-1)(True))
    report = lake.run(RARE, mode="exact")
    assert "pass" in retries(lake, RARE, None), "without --recheck, some seed must miss it"
    return report


def test_a_renamed_file_is_not_a_mended_one(lake, failed):
    (lake.root / "a/part.1.parquet").rename(lake.root / "a/part.7.parquet")
    assert retries(lake, RARE, failed) == {"fail"}


@pytest.mark.parametrize(
    "name",
    ["range", "unique, lookup", "unique, birthday", "sorted", "references, lookup", "reconcile"],
)
def test_a_fault_is_found_where_a_rewrite_has_moved_it(lake, name, monkeypatch):
    rule, data, failed = first_attempt(lake, name, monkeypatch)
    write(lake, {"a": {n: v[: SPOT + 700] for n, v in data(True)["a"].items()}})
    assert "pass" in retries(lake, rule, None), "without --recheck, some seed must miss it"
    assert retries(lake, rule, failed) == {"fail"}


@pytest.mark.parametrize(
    ("good", "bad", "type_"),
    [
        (1.0, float("nan"), pa.float32()),
        (1.0, 0.1, pa.float32()),
        (1, None, pa.int8()),
        (1, 2**64 - 1, pa.uint64()),
        (Decimal(1), Decimal("1.10"), pa.decimal128(9, 2)),
        (1, 2, pa.timestamp("ns", "Asia/Tokyo")),
        (1, 2, pa.date32()),
        (1, 2, pa.duration("s")),
        (True, False, pa.bool_()),
        ("a", "b", pa.string()),
        ("a", "b" * 300, pa.string()),
        (b"a", b"\xff", pa.binary()),
    ],
    ids=lambda item: str(item)[:20],
)
def test_a_fault_of_any_type_that_moves_within_a_frame_never_passes(good, bad, type_):
    rule = {"references": "k", "to": "b", "nulls": "fail", "detect": "30%"}
    config, known = {"datasets": {"a": {"rules": [rule]}}}, pa.table({"k": pa.array([good], type_)})

    def run(row, **options):
        values = pa.array([good] * row + [bad] + [good] * (200_000 - row), type_)
        return validate(config, datasets={"a": pa.table({"k": values}), "b": known}, **options)

    failed = run(7, mode="exact")
    assert run(100_000, mode="sample", seed=1).verdict == "pass" or bad is None
    assert run(100_000, mode="sample", seed=1, recheck=failed).verdict in ("fail", "inconclusive")


def test_a_rewrite_after_witnesses_without_values_takes_a_scan(lake, failed):
    rule = RARE + ", witnesses: locations"
    failed = lake.run(rule, mode="exact")
    assert retries(lake, rule, failed) == {"fail"}
    write(lake, keys(-1)(False))
    assert retries(lake, rule, failed) == {"inconclusive"}
    assert retries(lake, rule, failed, mode="auto") == {"pass"}


def test_removing_the_file_at_fault_mends(lake, failed):
    (lake.root / "a/part.1.parquet").unlink()
    assert retries(lake, RARE, failed) == {"pass"}


def test_cutting_the_file_short_of_the_witness_mends(lake, failed):
    lake.write({"a/part.1.parquet": [1, 2]})
    assert retries(lake, RARE, failed) == {"pass"}


def test_a_failure_without_witnesses_takes_a_scan(lake, failed, monkeypatch):
    rule = RARE + ", witnesses: none"
    failed = lake.run(rule, mode="exact")
    assert "pass" not in retries(lake, rule, failed)
    monkeypatch.setattr("dataspot.methods.planner.SMALL_WORK", 0)
    assert retries(lake, rule, failed, mode="auto") == {"fail"}


def test_a_retry_that_errors_hands_the_failure_on(lake, failed):
    lake.write({"a/part.2.parquet": b"half a file"})
    errored = lake.run(RARE, recheck=failed)
    assert (errored.verdict, errored.rules[0].failed_earlier) == ("error", True)
    (lake.root / "a/part.2.parquet").unlink()
    assert "pass" not in retries(lake, RARE, errored)


def test_a_rate_just_over_the_tolerance_cannot_pass_on_a_retry(lake):
    rule = "range: k, min: 0, tolerance: 20%, confidence: 0.5"
    write(lake, {"a": {"k": np.where(ROW % 1000 < 201, -1, ROW)}})
    failed = lake.run(rule, mode="exact")
    assert failed.verdict == "fail"
    runs = (
        lake.run(rule + ", max_draws: 2000", seed=n, mode="sample", recheck=failed)
        for n in range(20)
    )
    assert "pass" not in {run.verdict for run in runs}


def test_a_report_of_other_rules_is_refused(lake, failed):
    with pytest.raises(ConfigError, match="none of these rules"):
        lake.run("not_null: k", recheck=failed)


@pytest.mark.parametrize("name", CASES)
def test_the_gate_watches_every_file_that_a_rule_reads(lake, name):
    rule, data, _ = CASES[name]
    write(lake, datasets := data(False))
    report = lake.run(rule + ", detect: 30%", mode="sample")
    verify(report)
    for record in report.datasets:
        folder = next(folder for folder in datasets if folder.startswith(record.name))
        lake.write({f"{folder}/late.parquet": [1]})
        with pytest.raises(NotVerified, match=f"'{record.name}' gained"):
            verify(report)
