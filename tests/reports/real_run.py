"""A real run with every kind of rule and verdict, on data and names that are full of markup."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import product

import numpy as np
import pyarrow as pa

from tests.rules.lake import Lake

MARKUP = "<b onclick='x()'>&amp; \"`|]]>"
ODD_VALUES = {
    "text": [MARKUP + "\x00\x1b[31m\u202e\n"],
    "float": [float("nan")],
    "infinite": [float("-inf")],
    "decimal": [Decimal("1.10")],
    "binary": [b"\xff\x00"],
    "big": pa.array([2**64 - 1], pa.uint64()),
    "date": [date(2026, 3, 1)],
    "far date": pa.array([2**31 - 1], pa.date32()),
    "instant": [datetime(2026, 3, 1, tzinfo=UTC)],
    "nanoseconds": pa.array([1], pa.timestamp("ns")),
    "time": [time(12)],
    "duration": [timedelta(days=1)],
    "list": [[1.5, float("inf")]],
    "struct": [{MARKUP: date(2026, 3, 1)}],
    "map": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
    "null": [None],
}
RULES = [
    "range: k, min: 0, mode: sample",
    "range: k, max: 3000, mode: sample, tolerance: 1%, severity: warn",
    "range: k, max: 3990, tolerance: 1%",
    "range: k, min: 1, max_bytes: 10",
    "range: k, min: 1, witnesses: none",
    "range: k, min: 2, witnesses: locations",
    "not_null: k, where: k < 0",
    "not_null: missing",
    {"accepted_values": MARKUP, "values": ["a"], "description": MARKUP, "tags": [MARKUP]},
    {"matches": MARKUP, "pattern": "<[a-z]>", "id": MARKUP},
    {"parses": MARKUP, "as": "date"},
    "expression: k < v",
    "pandera: schema.yaml",
    "unique: v",
    "sorted: v",
    "references: k, to: b",
    "disjoint: k, to: b",
    "set_equal: k, to: b",
    "set_equal: k, across: day",
    "reconcile: v, to: b, key: k, aggregate: sum(v)",
    "recompute: v, to: b, key: k, to_columns: total, oracle: 'tests.rules.programs:totals'",
    "order_consistent: [k, v]",
    "sort_of: k, to: b",
    "total_order: [x, y], where: x <> y, complete: false",
    "convex_hull: [x, y], to: b, where: k < 3",
    "group: [x, y, z], where: k < 9",
    "field: [x, y, z, v], where: k < 9",
    "schema: {k: string, gone: int64}",
    "row_count: {min: 2001}, per: day",
    "partitions: day, from: 2026-03-01, until: 2026-03-04",
    "freshness: day, max_age: 24h",
    "measure: sum(v), per: day, max: 0",
    "drift: k, to: b, tolerance: 10%",
    {"not_null": list(ODD_VALUES), "where": "k = 0"},
]


def write(folder):
    lake = Lake(folder)
    for number, k in enumerate(np.split(np.arange(4000), 2)):
        x, y = np.resize(list(product(range(3), repeat=2)), (2000, 2)).T
        columns = {"k": k, "v": k % 1500, "x": x, "y": y, "z": x * y % 3, MARKUP: [MARKUP] * 2000}
        odd = pa.table(ODD_VALUES).take([0] * 2000)
        columns |= dict(zip(odd.column_names, odd.columns, strict=True))
        lake.write({f"a/day=2026-03-0{number + 1}/{MARKUP}.parquet": columns})
    lake.parts("b", {"k": [1, 2, 5000], "v": [1, 7, 3], "x": [0, 1, 9], "y": [0, 1, 9]})
    lake.write({"schema.yaml": "columns: {k: {dtype: int64, checks: {less_than: 3998}}}"})
    return lake


def run(folder):
    return write(folder).run(*RULES, seed="811", as_of="2026-03-05")
