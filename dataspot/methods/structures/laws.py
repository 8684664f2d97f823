"""Operation tables against the laws of a group or field: the largest share of failing trials."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dataspot.checkers import algebra
from dataspot.checkers.generators import broken_law
from dataspot.checkers.laws import Law, Outcome, Violation, exhaust_together
from dataspot.errors import TooLarge
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import Estimate, scan_estimate
from dataspot.methods.facts import finding
from dataspot.methods.looks import CLEAN, PROVEN, TrialSampler, first_look
from dataspot.methods.scope import Side
from dataspot.methods.structures.operation_tables import OperationTables, read_tables
from dataspot.methods.tally import ViolationCount, fairest
from dataspot.records import record
from dataspot.requests import Steps, ready
from dataspot.results import Component

MAX_COUNTED_ELEMENTS = 1024
"""Counting the failing trials of a table that breaks a law takes n³ steps."""
_CELL_WORK = 5
_METHOD = "laws"


@record
class _Survey:
    """The results of every test that takes only about n² steps, for n elements."""

    tables: OperationTables
    counts: dict[str, Measurement]
    """The results of the tests with two operands, which always run in full."""
    laws: list[Law]
    """The tests with three operands."""
    not_latin: list[str]
    """The tests that found a row or column to be no permutation."""
    flaw: Violation | None
    """Why there is no identity, or no zero."""
    broken_law: Violation | None
    """A violation of `laws`, sought only if all other tests pass. Then None proves them all."""

    @property
    def proves(self) -> bool:
        return not (self.flaw or self.broken_law or any(m.seen.count for m in self.counts.values()))


class StructureCheck(Check):
    rate_of = "trials"
    fault = "failing in the worst test"
    exact_method = _METHOD
    draws_rows = False
    samples_tables = True

    def __init__(
        self, side: Side, columns: Sequence[str], structure: algebra.Structure, tolerant: bool
    ) -> None:
        self.side, self.columns, self._structure = side, columns, structure
        self._tolerant = tolerant
        self._survey: _Survey | Measurement | None = None

    def cost_of(self, trials: float) -> Estimate:
        """The cost of reading the table, and of this many trials of each test."""
        laws, size = 9 if self._structure == "field" else 3, math.sqrt(self.side.dataset.rows)
        one = scan_estimate(self.side, self.columns, 2 * _CELL_WORK)
        return (one + one).plus_work(laws * trials * size * _CELL_WORK)

    def exact_estimate(self) -> Estimate:
        return self.cost_of(self.side.dataset.rows)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        return ready([_StructureSampler(goal, self)])

    def survey(self) -> Steps[_Survey | Measurement]:
        if self._survey is None:
            tables = yield from read_tables(self.side, self.columns)
            self._survey = (
                _surveyed(tables, self._structure)
                if isinstance(tables, OperationTables)
                else tables
            )
        return self._survey

    def exact(self) -> Steps[Measurement]:
        if isinstance(survey := (yield from self.survey()), Measurement):
            return survey
        if survey.proves:
            clean = {
                law.name: counted(_METHOD, ViolationCount(), law.choices) for law in survey.laws
            }
            return self.worst(survey, clean)
        if survey.tables.size <= MAX_COUNTED_ELEMENTS:
            counts = {}
            for start in range(0, len(survey.laws), 3):
                tests = survey.laws[start : start + 3]
                for law, outcome in zip(tests, exhaust_together(tests), strict=True):
                    counts[law.name] = _counted(survey.tables, outcome)
            return self.worst(survey, counts)
        limit = f"failing trials are counted only up to {MAX_COUNTED_ELEMENTS:,} elements"
        if self._tolerant and not survey.flaw:
            raise TooLarge(limit, hint="Let it sample.")
        examples = self.worst(survey, {}).seen.examples
        remark = f"the table is no {self._structure}: it {examples[0].note}; {limit}"
        return finding(remark, examples, decoded=True)

    def worst(self, survey: _Survey, of_laws: dict[str, Measurement]) -> Measurement:
        tests = survey.counts | of_laws
        parts = tuple(_component(name, found) for name, found in tests.items())
        widest = max(reversed(tests.values()), key=lambda found: found.upper or 0)
        failing = sorted((m for m in tests.values() if m.seen.count), key=lambda m: -(m.lower or 0))
        flaws = [survey.tables.example(v) for v in (survey.flaw, survey.broken_law) if v]
        # A result that is not an element breaks other laws too. Show that cause, not its effects.
        shown = [tests[name] for name in survey.not_latin] or failing
        examples = [*flaws, *(found.seen.examples[0] for found in shown)]
        seen = ViolationCount(
            count=failing[0].seen.count if failing else len(flaws),
            by_check=+Counter({name: found.seen.count for name, found in tests.items()}),
            examples=fairest(examples),
        )
        exact = all(found.population is not None for found in tests.values())
        # A broken law is one failing trial among at most n².
        lower = max(bool(survey.broken_law) / survey.tables.size**2, *(p.lower for p in parts))
        remarks = [f"it {examples[0].note}"] if examples else []
        if survey.flaw:
            remarks[0] = f"the table is no {self._structure}: {remarks[0]}"
        elif not survey.not_latin:
            remarks.append(self._distance(survey.tables.size, widest.upper or 0))
        return replace(
            widest,
            basis="exact" if exact else "sampled",
            lower=lower,
            upper=max(lower, widest.upper or 0),
            population=(failing[0] if failing else widest).population if exact else None,
            seen=seen,
            components=parts,
            broken=bool(survey.flaw),
            stopped=next((found.stopped for found in of_laws.values() if found.stopped), None),
            remark="; ".join(dict.fromkeys(filter(None, remarks))) or None,
        )

    def _distance(self, size: int, share: float) -> str:
        if not share:
            return f"a true {self._structure} of order {size:,}"
        if (bound := algebra.distance_bound(self._structure, share)) is None:
            return ""
        step = 10.0 ** (math.floor(math.log10(bound)) - 1)
        percent = f"{100 * step * math.ceil(bound / step):.2g}%"
        return f"at most {percent} of cells differ from a true {self._structure}"


def _surveyed(tables: OperationTables, structure: algebra.Structure) -> _Survey | Measurement:
    every, first = np.arange(tables.size), tables.operations[0]
    groups: list[algebra.Group] = [(first, every, "∘")]
    if structure == "field":
        zero, times = algebra.find_identity(first, every, "+"), tables.operations[1]
        if isinstance(zero, Violation) or tables.size < 2:
            flaw = zero if isinstance(zero, Violation) else algebra.zero_violation(times, 1, zero)
            assert flaw is not None
            example = tables.example(flaw)
            return finding(f"the table is no field: it {example.note}", [example], decoded=True)
        groups = [(first, every, "+"), (*algebra.without_zero(times, tables.size, zero), "×")]
        laws = algebra.field_laws(first, times, tables.size, zero)
        flaws = [
            algebra.zero_violation(times, tables.size, zero),
            algebra.find_identity(*groups[1]),
        ]
    else:
        laws = (algebra.group_laws if structure == "group" else algebra.abelian_laws)(first, every)
        flaws = [algebra.find_identity(first, every)]
    lines = [law for group in groups for law in algebra.cancellation_laws(*group)]
    pairs = [law for law in (*lines, *laws) if len(law.domains) == 2]
    counts = {law.name: _counted(tables, law.exhaust()) for law in pairs}
    not_latin = [law.name for law in lines if counts[law.name].seen.count]
    flaw = next((found for found in flaws if isinstance(found, Violation)), None)
    triples = [law for law in laws if law not in pairs]
    survey = _Survey(tables, counts, triples, not_latin, flaw, None)
    if not survey.proves:
        return survey
    return replace(survey, broken_law=broken_law(triples, groups))


def _counted(tables: OperationTables, outcome: Outcome) -> Measurement:
    examples = (tables.example(outcome.witness),) if outcome.witness else ()
    return counted(
        _METHOD, ViolationCount(count=outcome.failures, examples=examples), outcome.trials
    )


def _component(name: str, found: Measurement) -> Component:
    violations = None if found.population is None else found.seen.count
    interval = found.lower or 0.0, found.upper or 0.0
    sample = found.trials, found.failures
    return Component(name, found.basis, found.method, *interval, *sample, found.alpha, violations)


class _StructureSampler(Sampler):
    method = _METHOD

    def __init__(self, goal: Goal, check: StructureCheck) -> None:
        super().__init__(goal)
        self._check = check

    def estimate(self) -> Estimate:
        return self._check.cost_of(first_look(self.goal).trials)

    def look_at(self, positions: np.ndarray) -> Steps[bool]:
        """The survey finds a fault in every table that has one."""
        return ready(True)

    def run(self, ceiling: float) -> Steps[Measurement]:
        check, goal = self._check, self.goal
        survey = yield from check.survey()
        if isinstance(survey, Measurement) or (survey.proves and goal.mode == "auto"):
            return (yield from check.exact())
        ceiling = ceiling if survey.tables.size <= MAX_COUNTED_ELEMENTS else math.inf
        found = {}
        for law in survey.laws:
            own = replace(goal, rates=len(survey.laws), seed=f"{goal.seed}\0{law.name}")
            found[law.name] = yield from _LawSampler(own, check, survey.tables, law).run(ceiling)
        return check.worst(survey, found)


class _LawSampler(TrialSampler):
    """The trial is two random operands, while the third runs over all elements."""

    method = _METHOD

    def __init__(
        self, goal: Goal, check: StructureCheck, tables: OperationTables, law: Law
    ) -> None:
        super().__init__(goal, check.side)
        self._check, self._tables, self._law = check, tables, law

    @property
    def population(self) -> int:
        return self._law.choices

    def cost_of(self, draws: float) -> Estimate:
        return self._check.cost_of(draws)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self._law.choices, size=count)

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        picks, repeats = np.unique(draws, return_inverse=True)
        bad = self._law.failing(picks)
        new = picks[bad][self.seen.fresh("trials", picks[bad])]
        if len(new) and (witness := self._law.witness(new[0])):
            self.seen.add(
                "trials",
                [ViolationCount(count=len(new), examples=(self._tables.example(witness),))],
            )
        return ready(np.where(bad, PROVEN, CLEAN).astype(np.int8)[repeats])
