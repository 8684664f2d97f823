"""One rule in a chain of runs: the files that it must check, and what it leaves to the next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from dataspot.datasets.dataset import Dataset
from dataspot.engine.changes import receipts, wording
from dataspot.engine.changes.review import (
    MAY_BE_EMPTY,
    SideFiles,
    rows_remain,
)
from dataspot.engine.outcomes import Measured
from dataspot.engine.suite import Entry, Suite
from dataspot.errors import NeedsFullRun
from dataspot.methods.check import Check
from dataspot.requests import Open, Steps
from dataspot.results import Receipt, RuleResult, Scope
from dataspot.rules.by_file import AcceptedRows, ByFile


@dataclass
class TrackedRule:
    suite: Suite
    entry: Entry
    by_file: ByFile | None = None
    sides: list[SideFiles] = field(default_factory=list)
    """Its own dataset, then `to`. Empty if a later run cannot build on this one."""
    earlier: tuple[RuleResult, Receipt] | None = None
    """The pass that it builds on. None in a full run."""
    full_run_reason: str | None = None
    datasets: list[Dataset] = field(default_factory=list)
    """What its checks read, one for each of `sides`."""

    @property
    def scope(self) -> Scope:
        if self.earlier is None:
            return "all"
        pairs = zip(self.sides, self.earlier[1].sides, strict=True)
        return "changes" if any(s.new or s.lost_any(then) for s, then in pairs) else "carried"

    @property
    def files_accepted(self) -> int:
        return 0 if self.earlier is None else len(self.sides[0].unchanged)

    @property
    def has_work(self) -> bool:
        return self.earlier is None or bool(self.sides[0].new)

    def checks(self) -> Steps[list[Check]]:
        """The rule's checks, of all its files or of the new ones."""
        checks = yield from self._narrowed(self.entry.rule.checks(self.suite.context(self.entry)))
        if self.earlier is None or self.by_file is None or self.by_file.adapt is None:
            return checks
        own, adapted = self.sides[0], []
        accepted = AcceptedRows(own.want, own.unchanged.keys(), self.earlier[1].key_ranges)
        for check in checks:
            adapted.append((yield from self.by_file.adapt(check, accepted)))
        return adapted

    def decided(self, decide: Callable[[], Steps[list[Measured]]]) -> Steps[list[Measured]]:
        """Runs `decide`, which calls `checks`. Runs it again in full if the changes cannot tell."""
        if not self.has_work:
            return []
        if self.earlier is not None:
            try:
                return self._beside_old_rows((yield from decide()), self.earlier[1])
            except NeedsFullRun as reason:
                self.earlier, self.full_run_reason = None, str(reason)
        return (yield from decide())

    def described(self, result: RuleResult) -> RuleResult:
        """The result, with what was checked and what was taken from earlier runs."""
        if self.earlier is None:
            return wording.in_full(result, self.full_run_reason)
        (then, receipt), own = self.earlier, self.sides[0]
        result = replace(
            result,
            scope=self.scope,
            files_accepted=self.files_accepted,
            last_full_run=then.last_full_run,
        )
        if not own.new:
            rows = sum(filter(None, own.unchanged.values())) if self.scope == "carried" else 0
            result = wording.carried(result, then, receipt, rows, self.entry.rule.has_rate)
        return wording.in_part(result, then, len(own.new))

    def receipt(self, measured: Sequence[Measured]) -> Receipt:
        """For a rule that passed, and has `sides`."""
        assert self.by_file is not None
        if self.earlier is None:
            receipt = receipts.first_receipt(self.suite, self.entry, self.sides, self.datasets)
        else:
            receipt = receipts.next_receipt(self.earlier[1], self.sides)
        if measured and self.entry.rule.witnesses == "values":  # The ranges are data.
            known = None if self.earlier is None else receipt.key_ranges
            ranges = receipts.key_ranges(self.datasets[0], self.by_file.key, known)
            receipt = replace(receipt, key_ranges=ranges)
        return receipts.with_findings(receipt, measured)

    def _narrowed(self, steps: Steps[list[Check]]) -> Steps[list[Check]]:
        """Passes the rule's requests on, but shows it only the new files of its own dataset."""
        self.datasets, resume = [], partial(steps.send, None)
        while True:
            try:
                request = resume()
            except StopIteration as stop:
                return list(stop.value)
            try:
                answer = yield from (self._open(request) if isinstance(request, Open) else request)
                resume = partial(steps.send, answer)
            except Exception as error:
                resume = partial(steps.throw, error)

    def _open(self, request: Open) -> Steps[Any]:
        """A rule asks for its own dataset first."""
        if self.earlier is None:
            answer = yield from request
        else:
            own, (want, *others) = self.sides[0], request.wants
            wants = [own.to_type_new_files(want, self.earlier[1].sides[0]), *others]
            (dataset, filters), *theirs = yield from Open(wants)
            answer = [(dataset.only(set(own.new)), filters), *theirs]
        self.datasets = self.datasets or [dataset for dataset, _ in answer]
        return answer

    def _beside_old_rows(self, measured: list[Measured], receipt: Receipt) -> list[Measured]:
        """New files with no row in scope do not make the rule's scope empty."""
        rated = [found for check, _, found in measured if check.has_rate]
        if not rated or not all(found.empty for found in rated):
            return measured
        if not rows_remain(self.entry, receipt, self.sides[0]):
            raise NeedsFullRun(MAY_BE_EMPTY)
        return [
            (check, goal, replace(found, empty=False) if check.has_rate else found)
            for check, goal, found in measured
        ]
