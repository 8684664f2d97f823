"""What a run found. The fields are the keys of the JSON report."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

FORMAT_VERSION = 1

Verdict = Literal["pass", "fail", "inconclusive", "error"]
Basis = Literal["exact", "sampled", "metadata"]
Scope = Literal["all", "changes", "carried"]
Reader = Literal["native", "python"]
EXIT_STATUS: dict[Verdict, int] = {"error": 2, "fail": 1, "inconclusive": 3, "pass": 0}
MAX_FILES_NAMED = 1000
"""In `violations_by_file`."""
ALLOW_EMPTY = "set `allow_empty: true` if that is fine"
"""A clause of the message of each rule that had nothing to check. Reports say it only once."""
SECRET_NAME = re.compile(r"(?i)(secret|password|token|credentials?|(access|api|secret)_?key)$")
"""Found in the name of a variable whose value the formats for people must not print."""


class _Saved:
    """What a field must be in a saved report. pydantic calls this, so it need not be imported."""

    def __init__(self, expected: str, **constraints: Any) -> None:
        self._expected, self._constraints = expected, constraints

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return {
            "type": "custom-error",
            "schema": handler(source) | self._constraints,
            "custom_error_type": "misfit",
            "custom_error_message": f"should be {self._expected}",
        }


Count = Annotated[int, _Saved("a count", strict=True, ge=0, lt=2**256)]
Number = Annotated[float, _Saved("a number, 0 or more", strict=True, ge=0, lt=2.0**256)]
Flag = Annotated[bool, _Saved("true or false", strict=True)]
FileRange = Annotated[tuple[Count, Count], _Saved("2 counts")]
Integer = Annotated[int, _Saved("an integer", strict=True)]
JsonScalar = Annotated[
    Integer | Annotated[float, _Saved("a number", strict=True, allow_inf_nan=False)] | str,
    _Saved("a number or text"),
]
"""A measured value. What JSON has no number for is text, such as a date or "NaN"."""


@dataclass(frozen=True)
class Witness:
    """A row at fault. `row` counts from 0 in its file, and is None if the whole file is."""

    file: str | None
    row: Count | None = None
    values: dict[str, Any] | None = None
    """JSON values by column; None under `witnesses: locations`."""
    other: Witness | None = None
    """The row that this one conflicts with."""
    dataset: str | None = None
    """Set where the row is not in the rule's own dataset."""
    note: str | None = None


@dataclass(frozen=True)
class TopValue:
    """A value that failing rows have."""

    value: Any
    """As in a witness. For a rule on several columns, an object by column."""
    count: Count


@dataclass(frozen=True)
class Component:
    """One of several rates, of which the rule's rate is the largest."""

    name: str
    basis: Basis
    method: str
    lower: Number
    upper: Number
    trials: Count | None = None
    failures: Count | None = None
    alpha: Number | None = None
    violations: Count | None = None


@dataclass(frozen=True)
class GroupValue:
    """A group of `per` whose value is out of bounds."""

    key: dict[str, Any] | None
    """JSON values by column; None where `witnesses` hides values."""
    value: JsonScalar | None
    """For a rule with a rate: the group's rate, or its lower bound if it was sampled."""
    expected: JsonScalar | None = None
    violations: Count | None = None
    """For a rule with a rate: those seen in the group."""
    rows: Count | None = None
    """The group's rows in scope, if they were all counted."""


@dataclass(frozen=True, kw_only=True)
class SeriesPoint:
    """A measure in one group or one run, with the band that it had to keep."""

    label: str
    """The group's key, such as "day=2026-03-01", or the run's `as_of`."""
    value: JsonScalar | None
    """For a sampled run, the middle of its interval."""
    min: JsonScalar | None = None
    max: JsonScalar | None = None
    """None where that end is open, or where the point was not judged."""
    verdict: Verdict | None = None
    """None for a group that only serves as baseline."""


@dataclass(frozen=True)
class PastVerdict:
    """How a rule did in an earlier run of `--history`."""

    started_at: str
    verdict: Verdict


@dataclass(frozen=True)
class ValueShare:
    """A value's share of the rows on both sides. Under `ks`, with that of all lesser values."""

    label: str | None
    """The value as a message writes it; None where `witnesses` hides values."""
    share: Number
    other_share: Number


@dataclass(frozen=True)
class Distributions:
    """The two distributions whose distance is the rule's rate."""

    distance: Literal["ks", "tv"]
    other: str
    """Names the other side."""
    rows: Count
    other_rows: Count
    """On each side: the rows in scope, or the draws of a sample."""
    shares: list[ValueShare]
    """A capped list. Under `ks` the values ascend; under `tv` the commonest come first."""


@dataclass
class Cost:
    """Reading, counted where it happens."""

    rows_decoded: Count = 0
    bytes_read: Count = 0
    requests: Count = 0

    def add(self, other: Cost) -> None:
        self.rows_decoded += other.rows_decoded
        self.bytes_read += other.bytes_read
        self.requests += other.requests


@dataclass(frozen=True, kw_only=True)
class RuleResult:
    id: str
    kind: str
    dataset: str
    verdict: Verdict
    basis: Basis | None = None
    """None if the rule could not run."""
    method: str | None = None
    assumes_statistics: Flag = False
    rows: Count | None = None
    trials: Count | None = None
    failures: Count | None = None
    alpha: Number | None = None
    violations: Count | None = None
    lower: Number | None = None
    upper: Number | None = None
    """The interval is None for errors, and for rules without a rate."""
    value_of: str | None = None
    """What `value` measures, such as "rows". None for a rule that measures no value."""
    value: JsonScalar | None = None
    """None unless it is known exactly."""
    value_lower: JsonScalar | None = None
    value_upper: JsonScalar | None = None
    """The interval for the value. An end that is not known is None."""
    expected: JsonScalar | None = None
    """The value that it was compared with, such as another dataset's."""
    groups: list[GroupValue] = field(default_factory=list)
    """A capped list of the groups that fail."""
    series_of: Literal["groups", "runs"] | None = None
    series: list[SeriesPoint] = field(default_factory=list)
    """A capped list, in order of key or of time. Empty where `witnesses` hides values."""
    past_verdicts: list[PastVerdict] = field(default_factory=list)
    """A capped list, oldest first, without this run's."""
    history_key: str | None = None
    """Tells which rule of another report measures the same."""
    scope_fingerprint: str | None = None
    """Of the files and filter that gave `value`: runs that share it count once in a baseline."""
    distributions: Distributions | None = None
    tolerance: Number | None = None
    warn_tolerance: Number | None = None
    """If only this is missed, `verdict` is about it and `severity` is warn."""
    max_violations: Count | None = None
    detect: Number | None = None
    confidence: Number = 0.95
    message: str = ""
    """The verdict in plain words, with the share read and the files at fault."""
    witnesses: list[Witness] = field(default_factory=list)
    severity: Literal["error", "warn"] = "error"
    tags: list[str] = field(default_factory=list)
    description: str | None = None
    definition: dict[str, Any] | None = None
    """The rule's keys as configured; None where `witnesses` hides values."""
    top_values: list[TopValue] = field(default_factory=list)
    """The commonest values among the violations seen. Empty where `witnesses` hides values."""
    top_values_estimated: Flag = False
    """There were too many different values to count each."""
    has_bad_rows: Flag = False
    """It saw rows of the kind that `dataspot split` hands over."""
    rate_of: str = "rows"
    """What the rate counts: rows, pairs, triples, items, points or trials. Or: distance."""
    components: list[Component] = field(default_factory=list)
    violations_by_file: dict[str, Count] = field(default_factory=dict)
    """Violations seen in each file of the rule's own dataset."""
    violations_by_check: dict[str, Count] = field(default_factory=dict)
    """For a rule of several checks or columns: the rows seen to fail each."""
    files_read: list[FileRange] = field(default_factory=list)
    """Half-open ranges into the dataset's `files`: those of which the rule decoded rows."""
    files_untouched: Count = 0
    """Files in the rule's scope of which it decoded no row."""
    scope: Scope = "all"
    """Under `--since`: `changes` if only new and changed files were checked, and the rows and the
    rate are theirs; `carried` if nothing that the rule reads has changed."""
    full_run_reason: str | None = None
    """Why the scope is `all` in spite of `--since`."""
    files_checked: list[FileRange] = field(default_factory=list)
    """Like `files_read`: the files that this run's result is about."""
    files_accepted: Count = 0
    """The other files in scope, which earlier runs accepted."""
    last_full_run: str | None = None
    """When the last run with the scope `all` began. None if it is this one."""
    share_read: Number | None = None
    """Values decoded, over all values in the columns that the rule reads."""
    linear_passes: Count = 0
    """How often the rule read some column from end to end."""
    failed_earlier: Flag = False
    """It failed in the report given to `--recheck`, and this run did not settle it."""
    cost: Cost = field(default_factory=Cost)
    """Without footers. Bytes that rules share count for one of them; values count for each."""

    @property
    def closes_gate(self) -> bool:
        return self.verdict == "error" or (self.verdict != "pass" and self.severity == "error")


@dataclass(frozen=True)
class FileRecord:
    name: str
    size: Count
    version: str
    rows: Count | None = None
    stamp: str | None = field(default=None, compare=False)
    """For `--since`: shows the changes that `size` and `version` miss."""


@dataclass(frozen=True)
class DatasetRecord:
    """The files of a dataset that were in some rule's scope, in row order."""

    name: str
    format: str
    files: list[FileRecord]
    snapshot: str | None = None
    """The version of a Delta or Iceberg table."""
    path: list[str] = field(default_factory=list)
    """Absolute, and without credentials. Empty for a frame."""
    where: str | None = None
    """The dataset's own filter; also None where `witnesses` hides values."""
    files_out_of_scope: Count = 0
    """Files that were listed, but that no rule took in."""


@dataclass(frozen=True, kw_only=True)
class SideReceipt:
    """One dataset, as a rule that passed saw it. The texts are digests."""

    source: str
    """Its place and its options."""
    declared_types: str
    """Those of its partition columns, and a table's schema."""
    types: str
    """Those that the rule's columns had, given all the files in scope."""
    schemas: list[str]
    """The distinct schemas of those files."""
    uniform: Flag
    """Whether they all stored the rule's columns alike."""
    files: Count


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """What a rule's pass depended on, so that `--since` can tell whether it still stands."""

    rule: str
    code: str
    """Digests of its definition, and of the users' code."""
    sides: list[SideReceipt]
    """Its own dataset, then `to`."""
    sampled: Flag = False
    """Some run since the last full one, or that one, passed it on a sample."""
    tolerated: Flag = False
    """Some such run saw violations."""
    all_in_scope: Flag = True
    """Every row of every file was counted, and was in scope."""
    key_ranges: dict[str, tuple[Integer, Integer]] = field(default_factory=dict)
    """By key column, the least and greatest value that the files' statistics claim."""


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """What it takes to load the same config again."""

    config: str | None = None
    """The config's absolute path; None if it was given as a mapping."""
    variables: dict[str, str] = field(default_factory=dict)
    """Variables used outside `storage_options`."""
    select: list[str] = field(default_factory=list)
    mode: str | None = None
    paths: dict[str, list[str]] = field(default_factory=dict)
    """Those given in Python in place of the config's, without credentials."""
    report: str | None = None
    """Where the command saved the JSON report, so that a moved checkout's config can be found."""


@dataclass(frozen=True, kw_only=True)
class Findings:
    """A whole run. `dataspot.Report` adds the ways to render it."""

    format_version: Count = FORMAT_VERSION
    verdict: Verdict
    seed: str
    rows_decoded: Count = 0
    bytes_read: Count = 0
    requests: Count = 0
    files_opened: Count = 0
    rules: list[RuleResult]
    version: str
    reader: Reader | None = None
    """The Parquet page reader in use. None in a report of a version that had only one."""
    started_at: str
    """ISO 8601, as is `as_of`."""
    as_of: str
    seconds: Number
    invocation: Invocation = field(default_factory=Invocation)
    config_fingerprint: str = ""
    data_fingerprint: str = ""
    datasets: list[DatasetRecord] = field(default_factory=list)
    receipts: dict[str, Receipt] = field(default_factory=dict)
    """By id, for the rules that passed and can be judged file by file."""
    split_command: str | None = None
    """Gets every bad row of the rules that failed, if any of them counts rows."""

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]


def gate_verdict(rules: list[RuleResult]) -> Verdict:
    """The gravest verdict among the rules that close the gate."""
    closing = {rule.verdict for rule in rules if rule.closes_gate}
    return next((verdict for verdict in EXIT_STATUS if verdict in closing), "pass")
