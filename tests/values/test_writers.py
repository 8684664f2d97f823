"""Every type of every writer, through every rule that takes it: right, or clearly refused."""

import json
from itertools import combinations

import pytest

from dataspot.api import validate
from tests.values.writers import DuckDB, Pandas, Polars, PyArrow

WRITERS = (PyArrow, Pandas, Polars, DuckDB)
PICKS = {"a": [1, 2, 0, None, 0, 2, 1, 0], "b": [0, 0, 0, 2], "ascending": [0, 0, 1, 1, 1, 2]}
"""For each dataset, which of a type's three values each row has."""


def misplaced(ranks):
    """The fewest rows whose removal leaves the rest in order."""
    kept = (c for size in range(len(ranks), 0, -1) for c in combinations(ranks, size))
    return len(ranks) - len(next(rest for rest in kept if list(rest) == sorted(rest)))


def rules_for(name, rank_of, text_of):
    """Each rule with its dataset, what it needs of a type, and its count or verdict."""
    ranks = [rank_of[pick] for pick in PICKS["a"] if pick is not None]
    others = [rank_of[pick] for pick in PICKS["b"]]
    middle, text, k = rank_of[1], text_of[1], f'"{name}"'
    above, below = sum(r > middle for r in ranks), sum(r < middle for r in ranks)
    unmatched = sum(rank not in others for rank in ranks)
    discordant = sum(a > b for a, b in combinations(ranks, 2))
    less_than_other = sum(a < b for a, b in zip(ranks[:3], others, strict=False))
    by_row = {"to": "b", "where": "n < 3"}
    basic = [
        ("", {"not_null": name}, 1),
        ("equality", {"unique": name}, len(ranks) - len(set(ranks))),
        ("equality", {"references": name, "to": "b"}, unmatched),
        ("literals", {"accepted_values": name, "values": [text]}, above + below),
        ("order", {"sorted": name}, misplaced(ranks)),
        ("order", {"range": name, "max": text}, above),
    ]
    further = [
        ("", {"expression": f"{k} IS NOT NULL"}, 1),
        ("equality", {"disjoint": name, "to": "b"}, len(ranks) - unmatched),
        ("equality", {"set_equal": name, "to": "ascending"}, 0),
        ("equality", {"row_count": {"min": 2}, "per": name, "where": "n <> 3"}, "pass"),
        ("equality", {"reconcile": "one", "key": name, "to": "a", "aggregate": "max(one)"}, 0),
        ("literals", {"expression": f"{k} NOT IN ('{text}')"}, len(ranks) - above - below),
        ("order", {"expression": f"{k} <= '{text}'"}, above),
        ("order", {"expression": f"greatest({k}, '{text}') = {k}"}, below),
        ("order", {"order_consistent": [name, "n"]}, discordant),
        (
            "order",
            {"references": "n", "require": f"this.{k} >= other.{k}", **by_row},
            less_than_other,
        ),
    ]
    basic, further = ([("a", *case) for case in cases] for cases in (basic, further))
    in_order = [rank_of[pick] for pick in PICKS["ascending"]]
    if in_order == sorted(in_order):  # Statistics must not fail what is in order.
        basic.append(("ascending", "order", {"sorted": name}, 0))
        basic.append(("ascending", "order", {"range": name, "min": text_of[0]}, 0))
        further.append(("ascending", "order", {"sort_of": name, "to": "ascending"}, 0))
    return basic, further


def outcome(result, expected):
    if result.verdict == "error":
        is_clear = "cannot" in result.message and "TRACEBACK" not in result.message
        return "refused" if is_clear else result.message
    return result.verdict if isinstance(expected, str) else result.violations


# The further rules only see a column once it is read, so Parquet stands for all containers.
RUNS = [
    *((writer, "parquet", mode) for writer in WRITERS for mode in ("exact", "sample")),
    *((writer, "frame", "exact") for writer in WRITERS),
    *((writer, "arrow", "exact") for writer in (PyArrow, Pandas, Polars)),
    (Pandas, "frame", "sample"),
    (Polars, "arrow", "sample"),
]


@pytest.mark.parametrize(("writer", "container", "mode"), RUNS)
def test_rules_agree_with_the_writer(writer, container, mode, tmp_path):
    writer, rules, expected = writer(container), {name: [] for name in PICKS}, {}
    for name, type_ in writer.types.items():
        cases, further = rules_for(name, *writer.answer(name))
        if mode == "exact" and (container == "parquet" or "parquet" not in type_.containers):
            cases += further
        for dataset, needs, rule, answer in cases:
            id_ = f"{dataset}: {json.dumps(rule, ensure_ascii=False)}"
            rules[dataset].append(rule | {"id": id_, "mode": mode})
            if mode == "sample":
                answer = "fail" if answer else "pass"
            expected[id_] = answer if needs in type_.takes else "refused"
    datasets = {name: writer.dataset(picks, tmp_path / name) for name, picks in PICKS.items()}
    config = tmp_path / "config.yaml"
    listed = {name: {"path": "unused", "rules": rules[name]} for name in datasets}
    config.write_text(json.dumps({"datasets": listed}, ensure_ascii=False), encoding="utf-8")

    report = validate(config, datasets=datasets, scheduler="sync", seed=1)

    found = {result.id: outcome(result, expected[result.id]) for result in report.rules}
    wrong = [
        f"{i} gave {found[i]!r}, not {right!r}"
        for i, right in expected.items()
        if found[i] != right
    ]
    assert not wrong, "\n".join(wrong)
