"""Whether an earlier pass of a rule still stands for the files that have not changed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dataspot.datasets.source import Source
from dataspot.engine.changes import fingerprints
from dataspot.engine.suite import Entry, Suite
from dataspot.errors import NeedsFullRun
from dataspot.records import record
from dataspot.requests import Open, Steps, Want
from dataspot.results import Findings, Receipt, RuleResult, SideReceipt
from dataspot.rules.by_file import ByFile
from dataspot.version import __version__

MAY_BE_EMPTY = "files were removed or changed, and the others may have no row in scope"
_DID_NOT_PASS = {"fail": "failed", "inconclusive": "was inconclusive", "error": "could not run"}


@record
class SideFiles:
    """The files in one of a rule's scopes, by their numbers."""

    want: Want
    source: Source
    new: list[int]
    """New or changed."""
    unchanged: dict[int, int | None]
    """Each with its row count."""
    schemas: fingerprints.FileSchemas

    @property
    def count(self) -> int:
        return len(self.new) + len(self.unchanged)

    def lost_any(self, then: SideReceipt) -> bool:
        """A changed file is both lost and new."""
        return len(self.unchanged) < then.files

    def to_type_new_files(self, want: Want, then: SideReceipt) -> Want:
        """Asks for the files that must be opened for the new ones to get a full run's types.

        If all store the columns alike, any of them give the same types. Otherwise one file more
        or less can change how all are read.
        """
        return replace(want, keep=partial(_these, self.new)) if then.uniform else want


def _these(numbers: list[int], source: Source, in_scope: list[int]) -> list[int]:
    return numbers


def earlier_pass(earlier: Findings, suite: Suite, entry: Entry) -> tuple[RuleResult, Receipt]:
    """The rule's result in the earlier report, if it passed there as it is defined now."""
    if not earlier.rules:
        raise NeedsFullRun("there is no earlier report")
    result = next((rule for rule in earlier.rules if rule.id == entry.id), None)
    if result is None:
        raise NeedsFullRun("the earlier report does not have it")
    if result.verdict != "pass":
        raise NeedsFullRun(f"it {_DID_NOT_PASS[result.verdict]} in the earlier run")
    if (receipt := earlier.receipts.get(entry.id)) is None:
        raise NeedsFullRun("the earlier report does not record what it depended on")
    if earlier.version != __version__:
        raise NeedsFullRun("another version of dataspot wrote the earlier report")
    if receipt.rule != fingerprints.of_rule(entry):
        raise NeedsFullRun("its definition, or a variable in it, changed")
    if receipt.code != fingerprints.of_code(suite, entry):
        raise NeedsFullRun("a plugin or the rule's code changed")
    if receipt.sampled and entry.rule.mode == "exact":
        raise NeedsFullRun("earlier runs sampled it, and this one is exact")
    return result, receipt


def review_files(
    suite: Suite, entry: Entry, by_file: ByFile, receipt: Receipt, sides: Sequence[SideFiles]
) -> Steps[None]:
    """Raises NeedsFullRun unless the unchanged files would pass again."""
    pairs = list(zip(sides, receipt.sides, strict=True))
    for side, then in pairs:
        name = side.source.name
        if then.source != fingerprints.of_source(suite, side.source):
            raise NeedsFullRun(f"dataset {name!r} has another path or other options than it had")
        if then.declared_types != fingerprints.of_declared_types(side.source):
            raise NeedsFullRun(f"the schema or the partition columns of {name!r} changed")
    (own, own_then), *others = pairs
    if not own.unchanged:
        raise NeedsFullRun("no file in its scope is unchanged")
    for side, then in others:
        name, lost = side.source.name, side.lost_any(then)
        if lost and not by_file.to_may_lose:
            raise NeedsFullRun(f"{name!r} lost or changed a file")
        if side.new and not by_file.to_may_gain:
            raise NeedsFullRun(f"{name!r} gained or changed a file")
        if lost and (side.want.where or side.source.where) and not own.new:
            raise NeedsFullRun(f"{name!r} lost a file, and its filter may now leave no row")
    if own.lost_any(own_then):
        if receipt.tolerated or (receipt.sampled and entry.rule.tolerance):
            raise NeedsFullRun("files were removed or changed, so the rest may have a higher rate")
        if not own.new and not rows_remain(entry, receipt, own):
            raise NeedsFullRun(MAY_BE_EMPTY)
    for side, then in pairs:
        if side.new or side.lost_any(then):
            yield from _review_types(side, then)


def review_failure(rechecked: Findings, entry: Entry, own: SideFiles) -> None:
    """A later run may have found a fault in files that the earlier one accepted."""
    result = next((rule for rule in rechecked.rules if rule.id == entry.id), None)
    if result is None or not (result.verdict == "fail" or result.failed_earlier):
        return
    files = next((d.files for d in rechecked.datasets if d.name == entry.dataset), [])
    at_fault = {file.name for start, stop in result.files_checked for file in files[start:stop]}
    accepted = {own.source.files[number].name for number in own.unchanged}
    if result.scope != "changes" or result.failed_earlier or at_fault & accepted:
        raise NeedsFullRun("it failed in the report given to `--recheck`")


def rows_remain(entry: Entry, receipt: Receipt, own: SideFiles) -> bool:
    """Whether the unchanged files alone keep the rule from being inconclusive for lack of rows."""
    if entry.rule.allow_empty or not own.lost_any(receipt.sides[0]):
        return True
    return receipt.all_in_scope and any(own.unchanged.values())


def _review_types(side: SideFiles, then: SideReceipt) -> Steps[None]:
    if then.uniform and not side.new:
        return
    ((dataset, _),) = yield from Open([side.to_type_new_files(side.want, then)])
    new = dataset.only(set(side.new))
    for part, (schema, _) in zip(new.parts, side.schemas.of(new, side.want.peek), strict=True):
        if schema not in then.schemas:
            raise NeedsFullRun(f"{part.file.name} has another schema than the earlier files")
    if not then.uniform and fingerprints.of_types(dataset) != then.types:
        raise NeedsFullRun(f"the types of its columns in {side.source.name!r} changed")
