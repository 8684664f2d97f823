"""Compares a run's rules and files with those of an earlier report."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from dataspot.datasets.source import Source
from dataspot.engine.catalog import Catalog
from dataspot.engine.changes import fingerprints
from dataspot.engine.changes.review import (
    SideFiles,
    earlier_pass,
    review_failure,
    review_files,
)
from dataspot.engine.changes.tracked_rule import TrackedRule
from dataspot.engine.rounds import Engine, Runner
from dataspot.engine.suite import Entry, Suite
from dataspot.errors import NeedsFullRun
from dataspot.requests import Open, Steps, Want
from dataspot.results import FileRecord, Findings
from dataspot.rules.by_file import ByFile
from dataspot.rules.own_options import built_in
from dataspot.storage.files import File


class Changes:
    """Made before any file is read, in every run, so that any report can be given to `--since`."""

    def __init__(
        self,
        suite: Suite,
        catalog: Catalog,
        engine: Engine,
        earlier: Findings | None,
        rechecked: Findings | None = None,
    ) -> None:
        """Opens the new files, to compare their schemas. `rechecked` is given to `--recheck`."""
        self._catalog, self._earlier, self._rechecked = catalog, earlier, rechecked
        self.stamps: dict[str, dict[int, str | None]] = defaultdict(dict)
        """By dataset and file number."""
        self._records: dict[str, dict[str, FileRecord]] = defaultdict(dict)
        for dataset in () if earlier is None else earlier.datasets:
            self._records[dataset.name] = {file.name: file for file in dataset.files}
        self._sides: dict[tuple[str, str | None], SideFiles] = {}
        self._schemas = fingerprints.FileSchemas()
        self.rules = [TrackedRule(suite, entry) for entry in suite.entries]
        reviews = [Runner(self._review(rule), rule.entry.rule.max_bytes) for rule in self.rules]
        engine.run(reviews)
        for rule, review in zip(self.rules, reviews, strict=True):
            if review.error is not None:  # The full run will say what is wrong, if anything is.
                rule.full_run_reason = "its new files could not be read on their own"
            if earlier is None:
                rule.full_run_reason = None

    def to_recheck(self) -> Findings | None:
        """The earlier report, cut down to the spot checks, whose witnesses must be looked at first.

        Otherwise a fault found in a small load would be lost among the draws of the full run.
        """
        if self._earlier is None:
            return None
        ids = {r.entry.id for r in self.rules if r.sides and r.entry.rule.tolerance is None}
        return replace(self._earlier, rules=[r for r in self._earlier.rules if r.id in ids])

    def accepted(self) -> dict[str, dict[int, int | None]]:
        """By dataset, the row counts of the files that the report lists even if none is opened."""
        files: dict[str, dict[int, int | None]] = defaultdict(dict)
        for side in self._sides.values():
            files[side.source.name] |= side.unchanged
        return files

    def _review(self, rule: TrackedRule) -> Steps[None]:
        suite, entry = rule.suite, rule.entry
        try:
            rule.by_file = by_file = _by_file(suite, entry)
            opening = next(entry.rule.checks(suite.context(entry)))
            assert isinstance(opening, Open)
            rule.sides = list(map(self._files, opening.wants))
            if self._earlier is not None:
                result, receipt = earlier_pass(self._earlier, suite, entry)
                yield from review_files(suite, entry, by_file, receipt, rule.sides)
                if self._rechecked is not None:
                    review_failure(self._rechecked, entry, rule.sides[0])
                last_full_run = result.last_full_run or self._earlier.started_at
                rule.earlier = replace(result, last_full_run=last_full_run), receipt
        except NeedsFullRun as reason:
            rule.full_run_reason = str(reason)

    def _files(self, want: Want) -> SideFiles:
        key = want.dataset, want.where.text if want.where else None
        if key not in self._sides:
            source = self._catalog.source(want.dataset)
            if source.root is None:
                raise NeedsFullRun(f"{source.name!r} is not kept in files")
            side = SideFiles(want, source, [], {}, self._schemas)
            for number in self._catalog.select(want).numbers:
                if record := self._record_if_unchanged(source, number):
                    side.unchanged[number] = record.rows
                else:
                    side.new.append(number)
            self._sides[key] = side
        return replace(self._sides[key], want=want)

    def _record_if_unchanged(self, source: Source, number: int) -> FileRecord | None:
        file, stamps = source.files[number], self.stamps[source.name]
        assert isinstance(file, File)
        if number not in stamps:
            stamps[number] = file.stamp() if file.version else None
        record = self._records[source.name].get(file.name)
        if record is None or record.stamp is None:
            return None
        now = file.size, file.version, stamps[number]
        return record if (record.size, record.version, record.stamp) == now else None


def _by_file(suite: Suite, entry: Entry) -> ByFile:
    rule = entry.rule
    if (by_file := rule.file_by_file()) is None:
        raise NeedsFullRun(f"`{rule.kind}` cannot be judged file by file")
    if built_in(rule, "max_violations") is not None:
        raise NeedsFullRun("`max_violations` counts the violations of all files together")
    if rule.runs_code and not vars(type(rule)).get("depends_only_on_rows"):
        raise NeedsFullRun("its code may depend on more than the rows")
    if rule.runs_code and fingerprints.of_code(suite, entry) is None:
        raise NeedsFullRun("its code is in no file, so a change to it would go unseen")
    return by_file
