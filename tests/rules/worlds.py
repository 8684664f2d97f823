"""Two random datasets, as files and as plain rows, and ways to make them hard to check."""

import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from itertools import pairwise
from pkgutil import walk_packages

import pyarrow as pa
import pytest

from dataspot import methods
from dataspot.formats.parquet.statistics import claims_from
from dataspot.rules.registry import kinds
from tests.rules.domains import DOMAINS, HOURS_AHEAD, INSTANTS, WALL_CLOCKS

TIGHT_LIMITS = {
    "BATCH_ROWS": 3,
    "BUCKET_BYTES": 300,
    "FEW_MATCHES": 1,
    "HOT_GROUP_ROWS": 2,
    "MAX_BROADCAST_BYTES": 0,
    "MAX_NOMINATED": 8,
    "MAX_ROWS_IN_MEMORY": 0,
    "ROWS_PER_RANGE": 8,
    "BLOCK_WORK": 0,
    "UNIT_WORK": 0,
    "_FAR_FEWER_ROWS": 0,
    "_FLUSH_BYTES": 200,
    "_MAX_SHUFFLE_IN_MEMORY": 0,
    "_MERGE_EVERY": 2,
    "_PAIRS_AT_ONCE": 2,
    "_PORTABLE_ROWS": 2,
    "_SHORTEST_WORTHWHILE_RUN": 1,
    "_SMALLEST_TASK": 1,
}
"""With these, a few rows take the paths of data larger than memory."""

LIES = [
    lambda claims: replace(claims, highs=claims.lows, nulls=[0] * len(claims.nulls)),
    lambda claims: replace(claims, lows=claims.highs),
    lambda claims: replace(claims, lows=claims.lows[::-1], highs=claims.highs[::-1]),
]


def lying(lie):
    """The replacement that makes Parquet's statistics false, if there is a lie."""
    return {"claims_from": lambda *arguments: lie(claims_from(*arguments))} if lie else {}


@cache
def _import_lazy_modules():
    kinds()
    for module in walk_packages(methods.__path__, "dataspot.methods."):
        import_module(module.name)


@contextmanager
def patched(replacements):
    """Replaces each name in every module of the package that has it."""
    _import_lazy_modules()
    modules = [module for name, module in sys.modules.items() if name.startswith("dataspot.")]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in replacements.items():
            holders = [module for module in modules if name in vars(module)]
            assert holders, f"no module has {name}"
            for module in holders:
                patch.setattr(module, name, value)
        yield


class World:
    """Datasets `a` and `b`, whose rows have:

    keys `k` and `j` (as ranks), small integers `g` and `v`, the folder `p`, `_file` and `row`.
    """

    def __init__(self, lake, random, size):
        self.lake, self.random = lake, random
        self.domains = {"k": random.choice(DOMAINS), "j": random.choice(DOMAINS)}
        if set(map(id, self.domains.values())) == {id(INSTANTS), id(WALL_CLOCKS)}:
            self.domains["j"] = self.domains["k"]  # A zone is the whole dataset's.
        self.lie = random.choice([None, None, *LIES])
        self.a = self._dataset("a", random.randint(1, size), [])
        copied = random.choice([[], self.a, self.a])
        self.b = self._dataset("b", random.choice([0, random.randint(1, size)]), copied)

    def run(self, *rules, **options):
        share = self.random.choice([0, 0.5, 1])
        patches = {name: v for name, v in TIGHT_LIMITS.items() if self.random.random() < share}
        with patched(patches | lying(self.lie)):
            return self.lake.run(*rules, seed=self.random.random(), **options).rules

    def _dataset(self, name, count, copied):
        random, zone = self.random, None
        if any(domain is INSTANTS for domain in self.domains.values()):
            zone = random.choice(list(HOURS_AHEAD))
            self.lake.configure(name, timezone=zone)
        mixes = {key: random.choice(domain.mixes) for key, domain in self.domains.items()}
        zones = {key: zone if domain is INSTANTS else None for key, domain in self.domains.items()}
        held = {
            key: [r for r in range(len(d.values)) if d.holds(mixes[key][0], r, zones[key])]
            for key, d in self.domains.items()
        }
        rows = [dict(row) for row in copied if all(row[k] in [None, *held[k]] for k in held)]
        rows += _new_rows(random, count, held | {"g": [0, 1, 2], "v": [-1, 0, 1, 2]})
        rows = _arranged(random, rows)
        cuts = sorted(random.choices(range(len(rows) + 1), k=random.randint(0, 4)))
        folder = 0
        for number, (start, stop) in enumerate(pairwise([0, *cuts, len(rows)])):
            folder += random.random() < 0.5
            file, ours = f"p={folder}/part.{number}.parquet", rows[start:stop]
            for position, row in enumerate(ours):
                row.update(p=folder, _file=file, row=position)
            columns = {key: pa.array([row[key] for row in ours], pa.int64()) for key in "gv"}
            for key, domain in self.domains.items():
                ranks = [row[key] for row in ours]
                columns[key] = _column(random, domain, mixes[key], ranks, zones[key])
            self.lake.write({f"{name}/{file}": columns}, **_layout(random))
        return rows

    def files(self, name):
        folder = self.lake.root / name
        paths = (path.relative_to(folder) for path in folder.rglob("*.parquet"))
        return [{"_file": str(path), "p": int(path.parent.name[2:])} for path in paths]


def _new_rows(random, count, choices):
    columns = {}
    for key, held in choices.items():
        some = random.sample(held, min(len(held), random.choice([2, 6, 100])))
        some += held[:2] + held[-4:] if random.random() < 0.5 else []
        some += [None] * random.choice([0, 0, 1, len(some) // 2])
        columns[key] = random.choices(some, k=count)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _arranged(random, rows):
    """Often clean or nearly so, since random rows break every rule."""
    if random.random() < 0.4:
        rows = list({row["k"]: row for row in rows}.values())
    if random.random() < 0.7:
        sign = random.choice([1, 1, -1])
        rows.sort(key=lambda row: [(row[k] is None, sign * (row[k] or 0)) for k in "kj"])
    if rows and random.random() < 0.3:
        start, place = random.randrange(len(rows)), random.randrange(len(rows))
        rows[place:place] = map(dict, rows[start : start + random.randint(1, 5)])
    return rows


def _column(random, domain, mix, ranks, zone):
    present = set(ranks) - {None}
    if not present and random.random() < 0.5:
        return pa.nulls(len(ranks))
    types = [type_ for type_ in mix if all(domain.holds(type_, rank, zone) for rank in present)]
    return domain.array(ranks, random.choice(types), zone)


def _layout(random):
    return {
        "row_group_size": random.choice([4, 11, 1000]),
        "max_rows_per_page": random.choice([1, 3, 1000]),
        "write_page_index": random.random() < 0.3,
        "write_statistics": random.random() < 0.85,
        "use_dictionary": random.random() < 0.5,
    }
