"""`--since`: the old file is clean. The new files hold the defects, and the rate is theirs."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dataspot import validate
from tests.calibration import truth
from tests.calibration.forcing import FORCING
from tests.calibration.placements import FAR, ROW, SETTINGS, Scenario, Subject, halved
from tests.calibration.scenarios.core import JOINS, RANGE

_OLD_ROWS = 20 * len(ROW)
_OLD_KEYS = -FAR - np.arange(_OLD_ROWS)[::-1]


def _repeats_old_keys(own):
    return truth.surplus([*_OLD_KEYS.tolist(), *own["k"]]) / len(own["k"])


UNIQUE = Subject(
    {"unique": "k"},
    lambda bad, live: {"own": {"k": np.where(bad, _OLD_KEYS[20 * ROW], ROW)}},
    _repeats_old_keys,
)


@dataclass(frozen=True)
class _Since(Scenario):
    old_values: np.ndarray = None

    def _write(self, setting, folder):
        case = super()._write(setting, folder)
        own = Path(case.datasets["own"])
        new = sorted(own.iterdir())
        schema = pq.read_schema(new[0] / "data.parquet")
        columns = [self.old_values, np.ones(_OLD_ROWS, int)][: len(schema)]
        (own / "part=9").mkdir()
        old = pa.table(columns, schema=schema)
        pq.write_table(old, own / "part=9/data.parquet", row_group_size=_OLD_ROWS // 4)
        return replace(case, earlier=partial(_report_without, new))


def _report_without(folders, config):
    """Names that begin with _ are not data."""
    hidden = [folder.rename(folder.with_name(f"_{folder.name}")) for folder in folders]
    report = validate(config, mode="exact", scheduler="sync")
    for now, before in zip(hidden, folders, strict=True):
        now.rename(before)
    report.raise_for_status()
    return report


def _by(method, name, subject, old_values, settings):
    name = f"since: {name}, {method}"
    return _Since(
        name, subject, [method], FORCING[method], settings=settings, old_values=old_values
    )


def cells():
    even = 2 * (np.arange(_OLD_ROWS) % len(ROW))
    scenarios = [
        _by("rows", "range", RANGE, even, halved(SETTINGS[-6:])),
        _by("lookup", "unique", UNIQUE, _OLD_KEYS, SETTINGS),
        _by("streaming lookup", "unique", UNIQUE, _OLD_KEYS, SETTINGS[:2] + SETTINGS[-3:]),
        _by("lookup", "references", JOINS["references"], even, SETTINGS[-4:]),
        _by("lookup", "disjoint", JOINS["disjoint"], even, SETTINGS[-4:]),
    ]
    return [cell for scenario in scenarios for cell in scenario.cells()]
