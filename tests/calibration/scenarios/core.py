"""Row rules, joins, `unique`, `sorted` and `order_consistent`."""

from itertools import pairwise
from math import comb

import numpy as np

from dataspot.datasets.rows import position_of
from dataspot.methods.row_check import RowSampler
from tests.calibration import truth
from tests.calibration.forcing import FORCING
from tests.calibration.placements import (
    ABOVE,
    BELOW,
    FAR,
    FILE,
    PAGE_STARTS,
    PLACES,
    SETTINGS,
    Scenario,
    Setting,
    Subject,
    halved,
)


def _row(bad):
    """The row numbers. These subjects serve datasets of any size."""
    return np.arange(len(bad))


def _odd_keys(bad, live):
    return {"own": {"k": 2 * _row(bad) + bad}, "other": {"k": 2 * _row(bad)}}


def _shared_keys(bad, live):
    return {"own": {"k": 2 * _row(bad) + bad}, "other": {"k": 2 * _row(bad) + 1}}


def _local_keys(bad, live):
    return {"own": {"k": np.where(bad, FAR + _row(bad), _row(bad) % 5)}}


def _wrong_totals(bad, live):
    other = {"k": _row(bad) // 2, "amount": np.ones(len(bad), int)}
    return {"own": {"k": _row(bad) // 2, "total": 2 - bad}, "other": other}


def _repeated_keys(bad, live):
    """Bad rows copy the last good ones, whose own lookups false statistics then mislead."""
    keys = _row(bad)
    keys[bad] = _row(bad)[live & ~bad][::-1][: bad.sum()][::-1]
    return {"own": {"k": keys}}


def _displaced(bad):
    """Bad rows go to the far end, and stay in order among themselves."""
    return _row(bad) + bad * np.where(_row(bad) < len(bad) / 2, FAR, -FAR)


def _unmatched(own, other):
    return truth.unmatched(own["k"], other["k"]) / len(own["k"])


def _discordance(own, other=None):
    ys = own["y"] if other is None else [other["y"][other["k"].index(k)] for k in own["k"]]
    return truth.discordant(own["x"], ys) / comb(len(ys), 2)


RANGE = Subject(
    {"range": "x", "min": 0},
    lambda bad, live: {"own": {"x": np.where(bad, -1, _row(bad))}},
    lambda own: sum(x < 0 for x in own["x"]) / len(own["x"]),
)
UNIQUE = Subject(
    {"unique": "k"}, _repeated_keys, lambda own: truth.surplus(own["k"]) / len(own["k"])
)
SORTED = Subject(
    {"sorted": "k"},
    lambda bad, live: {"own": {"k": _displaced(bad)}},
    lambda own: truth.misplaced(own["k"]) / len(own["k"]),
)
PAIRS = Subject(
    {"order_consistent": ["x", "y"]},
    lambda bad, live: {"own": {"x": _displaced(bad), "y": _row(bad)}},
    _discordance,
)
JOINED_PAIRS = Subject(
    {"order_consistent": ["x", "y"], "to": "other", "key": "k"},
    lambda bad, live: {
        "own": {"x": _displaced(bad), "k": _row(bad)},
        "other": {"k": _row(bad), "y": _row(bad)},
    },
    _discordance,
)
JOINS = {
    "references": Subject({"references": "k", "to": "other"}, _odd_keys, _unmatched),
    "set_equal to": Subject(
        {"set_equal": "k", "to": "other"},
        _odd_keys,
        lambda own, other: max(_unmatched(own, other), _unmatched(other, own)),
        symmetric=True,
    ),
    "set_equal across": Subject(
        {"set_equal": "k", "across": "part"},
        _local_keys,
        lambda own: truth.not_everywhere(own["k"], own["part"]) / len(own["k"]),
    ),
    "disjoint": Subject(
        {"disjoint": "k", "to": "other"},
        _shared_keys,
        lambda own, other: 1 - _unmatched(own, other),
    ),
    "reconcile": Subject(
        {"reconcile": "total", "to": "other", "key": "k", "aggregate": "sum(amount)"},
        _wrong_totals,
        lambda own, other: (
            truth.unreconciled(own["k"], own["total"], other["k"], other["amount"]) / len(own["k"])
        ),
    ),
}


_MANY_LOOKS = Setting("scattered", ABOVE, "tolerance", scope="nulls", looks=8)
_SMALL_PAGES = [[[20] * 15], [[340], [20] * 7], [[20] * 81]]
"""The birthday method must split the one large page."""
_BIRTHDAY = [
    *(Setting(place, ABOVE, "detect") for place in PLACES),
    *(Setting("one page", ABOVE, "detect", statistics) for statistics in ("false", "absent")),
    Setting("one file", ABOVE, "detect", "absent", "where"),
    Setting("scattered", 0, "detect", scope="nulls"),
    Setting("scattered", 0, "tolerance"),
]


def _whole_pages(sampler, count, rng):
    """The classic mistake: every row of a drawn page counts as a trial."""
    start, stop = rng.choice(list(pairwise(PAGE_STARTS)))
    rows = rng.integers(start, stop, count)
    return position_of(FILE[rows], rows - np.searchsorted(FILE, FILE[rows]))


def _by(method, name, subject, settings=SETTINGS):
    return Scenario(f"{name}, {method}", subject, [method], FORCING[method], settings=settings)


def cells():
    lookups = ("lookup", "streaming lookup")
    scenarios = [
        _by("rows", "range", RANGE, [*halved(SETTINGS), _MANY_LOOKS]),
        _by("rows", "references", JOINS["references"], halved(SETTINGS[-4:])),
        *(_by(method, name, subject) for name, subject in JOINS.items() for method in lookups),
        *(_by(method, "unique", UNIQUE) for method in lookups),
        Scenario(
            "unique, birthday",
            UNIQUE,
            ["birthday"],
            FORCING["birthday"],
            _SMALL_PAGES,
            _BIRTHDAY,
        ),
        Scenario(
            "unique, birthday then lookup",
            UNIQUE,
            ["birthday", "streaming lookup"],
            FORCING["birthday"],
            settings=[
                Setting("one file", rate, "tolerance", "absent", "nulls") for rate in (ABOVE, BELOW)
            ],
        ),
        _by("fences", "sorted", SORTED, halved(SETTINGS)),
        Scenario("order_consistent, pairs", PAIRS, ["pairs"]),
        Scenario(
            "order_consistent to, pairs",
            JOINED_PAIRS,
            ["pairs"],
            FORCING["lookup"],
            settings=SETTINGS[-4:],
        ),
        Scenario(
            "control: a page's rows as trials",
            RANGE,
            ["rows"],
            [(RowSampler, "draw", _whole_pages)],
            settings=[Setting("one page", ABOVE, "detect", "absent")],
            control=True,
        ),
    ]
    return [cell for scenario in scenarios for cell in scenario.cells()]
