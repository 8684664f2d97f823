"""The Python entry point."""

from __future__ import annotations

import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from textwrap import shorten
from typing import TYPE_CHECKING, Any, Literal

from dataspot import reports
from dataspot.config.loader import Config, load
from dataspot.engine.frames import is_dask, is_frame
from dataspot.engine.run import run_suite, session
from dataspot.engine.suite import Suite
from dataspot.errors import ConfigError, DataspotError, suggest
from dataspot.figures import count
from dataspot.reports import explanations
from dataspot.reports.folder import ReportFolder, latest_report
from dataspot.reports.history import with_history
from dataspot.results import Findings, RuleResult
from dataspot.storage.stores import is_url

if TYPE_CHECKING:
    from dataspot.engine.split.result import Split

_RULES_IN_A_MESSAGE = 10
_REPR_WIDTH = 240
"""When `assert report` fails, pytest shows this many characters of its repr."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(Findings):
    """What a run found. Its fields are the keys of the JSON report. It is true only on a pass."""

    @property
    def results(self) -> list[RuleResult]:
        """One for each rule, in the config's order."""
        return list(self.rules)

    def result(self, id: str) -> RuleResult:
        """The result of the rule with this id."""
        by_id = {rule.id: rule for rule in self.rules}
        if id not in by_id:
            raise ConfigError(f"no rule has the id {id!r}", hint=suggest(id, by_id, "ids"))
        return by_id[id]

    def raise_for_status(self) -> None:
        """Raises NotPassed unless the verdict is pass."""
        if self.verdict != "pass":
            raise NotPassed(self)

    def render(self, format: Literal["text", "json", "markdown", "junit", "html"] = "text") -> str:
        return reports.render(self, format)

    def write(self, path: str | os.PathLike[str]) -> None:
        """The extension chooses: .json, .html, .md, .xml, .txt, or .parquet for the witnesses."""
        reports.write(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Report:
        """Reads a report that was saved as JSON."""
        return reports.load(path, cls)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        return self.render().rstrip("\n")

    def __repr__(self) -> str:
        passed = sum(rule.verdict == "pass" for rule in self.rules)
        head = f"<Report {self.verdict}: {passed} of {len(self.rules)} rules pass"
        closing = [rule for rule in self.rules if rule.closes_gate]
        named = [f"{rule.id} ({rule.verdict})" for rule in closing[:_RULES_IN_A_MESSAGE]]
        if len(closing) == 1:
            return shorten(f"{head}; {named[0]}: {closing[0].message}", _REPR_WIDTH - 1) + ">"
        while len(named) > 1 and len("; ".join([head, *named, "and 99,999 more>"])) > _REPR_WIDTH:
            named.pop()
        if len(closing) > len(named):
            named.append(f"and {len(closing) - len(named):,} more")
        return "; ".join([head, *named]) + ">"

    def _repr_html_(self) -> str:
        return reports.notebook_view(self)


class NotPassed(DataspotError):
    """The verdict of `report` is fail, inconclusive or error."""

    def __init__(self, report: Report) -> None:
        causes = explanations.by_cause(rule for rule in report.rules if rule.closes_gate)
        lines = [f"the verdict is {report.verdict}"]
        for rule, *alike in causes[:_RULES_IN_A_MESSAGE]:
            more = f" and {count(len(alike), 'more rule')}" if alike else ""
            lines.append(f"  {rule.id}{more} ({rule.verdict}): {explanations.message(rule)}")
        if left := sum(map(len, causes[_RULES_IN_A_MESSAGE:])):
            lines.append(f"  and {count(left, 'more rule')}")
        for step in explanations.next_steps(report, report.rules):
            lines.append(" ".join(filter(None, step)))
        super().__init__("\n".join(lines))
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report,)


def validate(
    config: Config,
    *,
    datasets: Mapping[str, Any] | None = None,
    mode: Literal["auto", "exact", "sample"] | None = None,
    seed: str | int | None = None,
    as_of: datetime | date | str | None = None,
    variables: Mapping[str, object] | None = None,
    select: str | Sequence[str] | None = None,
    recheck: Findings | str | os.PathLike[str] | None = None,
    since: Findings | str | os.PathLike[str] | None = None,
    history: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
) -> Report:
    """Checks data against the rules of `config`: a YAML file's path, or a mapping of its shape.

    `datasets` gives, by name, what to check instead of the config's `path`: a pandas, Arrow,
    Polars or Dask frame, or a path or a list of them. `recheck` is an earlier report, whose
    witnesses are looked at first. `scheduler` is "threads", "processes", "sync", or a Dask client,
    cluster or address; by default the ambient client, or else threads.

    `since` is an earlier report, or a folder of them. Rules that passed there, and can be judged
    file by file, check only the files that are new or changed. `history` is a folder of earlier
    reports, local or remote. They give baselines and past verdicts, and this run's is added.

    A wrong config or argument raises ConfigError. Whatever is wrong with the data, even a file
    that cannot be read, is in the report: see `Report.raise_for_status`.
    """
    earlier = recheck if recheck is None or isinstance(recheck, Findings) else Report.load(recheck)
    if not isinstance(since, Findings | str | os.PathLike | None):
        cause = f"this must be a report or a path, not {type(since).__name__}"
        raise ConfigError(cause, "since=")
    if isinstance(since, str | os.PathLike):
        since = latest_report(since)
    if not isinstance(history, str | os.PathLike | None):
        raise ConfigError(f"this must be a path, not {type(history).__name__}", "history=")
    suite, frames, scheduler = _prepared(
        config, datasets, variables, as_of, select, mode, scheduler
    )
    folder = None if history is None else ReportFolder.at(history)
    with session(with_history(suite, folder), scheduler, frames) as current:
        run_seed = secrets.token_hex(4) if seed in (None, "") else str(seed)
        findings = run_suite(current, run_seed, earlier, since=since)
    if folder is not None:
        folder.add(findings)
    return Report(**vars(findings))


def split(
    config: Config,
    *,
    bad: str | os.PathLike[str] | None = None,
    good: str | os.PathLike[str] | None = None,
    datasets: Mapping[str, Any] | None = None,
    as_of: datetime | date | str | None = None,
    variables: Mapping[str, object] | None = None,
    select: str | Sequence[str] | None = None,
    scheduler: Any = None,
) -> Split:
    """Scans the data, and divides its rows into those that some rule counts and all others.

    `bad` and `good` are new or empty folders, or URLs. Each gets `<dataset>/` as Parquet, whole or
    not at all. Given neither, the result holds the rows as Arrow tables: `result["orders"].good`.
    The other arguments are those of `validate`.

    A wrong config or argument raises ConfigError. A rule that cannot run, or a file that cannot
    be read or written, raises DataError.
    """
    from dataspot.engine.split.run import split_suite

    folders = {}
    for side, folder in {"bad": bad, "good": good}.items():
        if isinstance(folder, str | os.PathLike):
            folders[side] = os.fspath(folder)
        elif folder is not None:
            raise ConfigError(f"this must be a path, not {type(folder).__name__}", f"{side}=")
    suite, frames, scheduler = _prepared(
        config, datasets, variables, as_of, select, "exact", scheduler
    )
    return split_suite(suite, folders, scheduler, frames)


def _prepared(
    config: Config,
    datasets: Mapping[str, Any] | None,
    variables: Mapping[str, object] | None,
    as_of: datetime | date | str | None,
    select: str | Sequence[str] | None,
    mode: str | None,
    scheduler: Any,
) -> tuple[Suite, dict[str, Any], Any]:
    """The suite, the frames among `datasets`, and the scheduler to use."""
    frames, paths = _frames_and_paths({} if datasets is None else datasets)
    suite = load(
        config,
        variables=_as_text({} if variables is None else variables),
        as_of=as_of,
        select=[select] if isinstance(select, str) else list(select or ()),
        mode=mode,
        supplied=[*frames, *paths],
    )
    if scheduler is None and _all_in_this_process(suite, frames):
        scheduler = "threads"
    return suite.with_paths(paths), frames, scheduler


def _as_text(variables: Mapping[str, object]) -> dict[str, str]:
    """None leaves a variable unset, as `os.environ.get` would have it."""
    if not isinstance(variables, Mapping):
        raise ConfigError("this must be a mapping from names to values", "variables=")
    return {name: str(value) for name, value in variables.items() if value is not None}


def _frames_and_paths(
    datasets: Mapping[str, Any],
) -> tuple[dict[str, Any], dict[str, tuple[str, ...]]]:
    if not isinstance(datasets, Mapping):
        hint = 'Give each its name in the config: datasets={"orders": frame}.'
        raise ConfigError(
            f"this must be a mapping, not {type(datasets).__name__}", "datasets=", hint
        )
    frames, paths = {}, {}
    for name, value in datasets.items():
        listed = value if isinstance(value, list | tuple) else [value]
        if is_frame(value):
            frames[name] = value
        elif listed and all(isinstance(path, str | os.PathLike) and path != "" for path in listed):
            paths[name] = tuple(map(_absolute, listed))
        else:
            raise ConfigError(
                f"this {type(value).__name__} is neither a frame nor a path",
                f"datasets[{name!r}]",
                "Give a pandas, Arrow, Polars or Dask frame, a path, or a list of paths.",
            )
    return frames, paths


def _absolute(path: str | os.PathLike[str]) -> str:
    """A path in Python is relative to the working folder, not to the config."""
    text = os.fspath(path)
    return text if is_url(text) else os.path.join(os.getcwd(), os.path.expanduser(text))


def _all_in_this_process(suite: Suite, frames: Mapping[str, Any]) -> bool:
    """Sending such frames to the ambient cluster would take longer than checking them."""
    used = {name for e in suite.entries for name in (e.dataset, *e.rule.other_datasets)}
    return all(name in frames and not is_dask(frames[name]) for name in used)
