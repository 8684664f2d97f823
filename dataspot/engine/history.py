"""`--history`: what earlier reports say of each rule."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, islice
from typing import TYPE_CHECKING

from dataspot.results import Findings, PastVerdict, RuleResult
from dataspot.rules.base import PastRun

if TYPE_CHECKING:
    from dataspot.engine.suite import Entry

VERDICTS_SHOWN = 30


class History:
    def __init__(self, newest_first: Iterable[Findings]) -> None:
        """Reads the latest reports now, so that a damaged one stops the run before it begins.

        Older ones are read only if a baseline reaches back to them.
        """
        self._unread, self._reports = iter(newest_first), list[Findings]()
        self._error: Exception | None = None
        list(islice(self._all(), VERDICTS_SHOWN))

    def runs_of(self, entry: Entry) -> Iterator[PastRun]:
        """The rule's earlier results with the same measure, newest first."""
        sql = getattr(entry.rule.subject, "text", None)
        for report in self._all():
            results = [
                r for r in report.rules if r.dataset == entry.dataset and r.series_of != "groups"
            ]
            alike = [r for r in results if r.history_key == entry.history_key]
            # A rule that was built in Python can have the day's date in its filter.
            alike += [r for r in results if r.id == entry.id and sql and r.value_of == sql]
            if alike:
                result = next((r for r in alike if r.id == entry.id), alike[0])
                yield PastRun(report.as_of, report.data_fingerprint, result)

    def with_past_verdicts(self, results: Iterable[RuleResult]) -> list[RuleResult]:
        past = defaultdict(list)
        for report in reversed(self._reports[:VERDICTS_SHOWN]):
            for result in report.rules:
                past[result.id].append(PastVerdict(report.started_at, result.verdict))
        return [replace(result, past_verdicts=past[result.id]) for result in results]

    def _all(self) -> Iterator[Findings]:
        for number in count():
            if number == len(self._reports) and not self._read_another():
                return
            yield self._reports[number]

    def _read_another(self) -> bool:
        """Every rule that reaches a damaged report gets its error."""
        if self._error is not None:
            raise self._error
        try:
            report = next(self._unread, None)
        except Exception as error:
            self._error = error
            raise
        if report is not None:
            self._reports.append(replace(report, datasets=[], rules=list(map(_slim, report.rules))))
        return report is not None


def _slim(result: RuleResult) -> RuleResult:
    return replace(
        result, witnesses=[], violations_by_file={}, past_verdicts=[], series=result.series[-1:]
    )
