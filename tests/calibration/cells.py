"""A cell is one rule on one fixed dataset, run again and again through the engine.

Each module in `scenarios/` has a function `cells()`, and is found without being listed.
"""

import importlib
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from dataspot import validate
from tests.calibration import evidence

_ROUNDING = 1e-9

Patch = tuple[object, str, object]
"""An owner, its attribute, and what stands in for that."""


@dataclass(frozen=True)
class Case:
    rule: dict
    """Without `id`. It runs in `mode: sample`."""
    datasets: dict
    """As in a config. The rule belongs to the first."""
    rate: float
    """The true rate or measured value, counted without dataspot."""
    earlier: Callable | None = None
    """From the config to a report for `since`. The rate is then that of the changed files."""


@dataclass(frozen=True)
class Cell:
    scenario: str
    """Its row in the summary."""
    defects: str
    write: Callable[[Path], Case]
    """Writes the data into an empty folder."""
    methods: Collection[str]
    """The report must name one of these."""
    patches: Sequence[Patch] = ()
    """For what the planner would not choose on data this small."""
    false_statistics: bool = False
    control: bool = False
    """Unsound on purpose: the harness must notice."""

    @property
    def name(self):
        return f"{self.scenario}: {self.defects}"


@dataclass(frozen=True)
class Counts:
    rate: float
    events: Counter
    """How often each thing that `events_of` names happened."""
    cpu_seconds: float = 0


def all_cells():
    paths = sorted(Path(__file__).with_name("scenarios").glob("*.py"))
    modules = [importlib.import_module(f"{__package__}.scenarios.{path.stem}") for path in paths]
    return [cell for module in modules for cell in module.cells()]


def measure_named(name, runs, seed):
    """For another process, since cells need not pickle."""
    (cell,) = [cell for cell in all_cells() if cell.name == name]
    return measure(cell, runs, seed)


def measure(cell, runs, seed):
    """With `runs=None`, runs until the evidence is clear.

    Each batch is one call with many copies of the rule. They draw independently, since their ids
    differ, and share the reading.
    """
    most = runs or evidence.MAX_RUNS
    with tempfile.TemporaryDirectory(prefix="dataspot-") as folder:
        started = time.process_time()
        case, events = cell.write(Path(folder)), Counter()
        for first in range(0, most, evidence.BATCH):
            ids = [f"run {n}" for n in range(first, min(most, first + evidence.BATCH))]
            rules = [{**case.rule, "id": id_} for id_ in ids]
            stream = f"{seed} {cell.name}"
            for result in results_of(
                rules, case.datasets, cell.patches, stream, earlier=case.earlier
            ):
                if result.basis != "sampled" or result.method not in cell.methods:
                    raise AssertionError(
                        f"{cell.name}: {result.method} ran, not {cell.methods}: {result.message}"
                    )
                events.update(events_of(result, case.rate, cell.false_statistics))
            if runs is None and evidence.is_clear(events):
                break
    return Counts(case.rate, events, time.process_time() - started)


def results_of(rules, datasets, patches=(), seed=0, mode="sample", earlier=None):
    name, dataset = next(iter(datasets.items()))
    dataset = dataset if isinstance(dataset, dict) else {"path": str(dataset)}
    config = {"datasets": {**datasets, name: {**dataset, "rules": rules}}}
    since = earlier(config) if earlier else None
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        return validate(config, mode=mode, seed=seed, since=since, scheduler="sync").rules


def events_of(result, rate, false_statistics):
    yield "runs"
    yield result.verdict
    lower, upper = result.lower, result.upper
    if result.value_of is not None:  # With too few draws there is no interval, and no claim.
        lower, upper = (
            rate if end is None else end for end in (result.value_lower, result.value_upper)
        )
    if lower > rate + _ROUNDING:
        yield "lower wrong"
    if upper < rate - _ROUNDING:
        excused = false_statistics and result.assumes_statistics
        yield "assumed statistics" if excused else "upper wrong"
    if not rate:
        yield "clean runs"
        yield f"clean {result.verdict}"
