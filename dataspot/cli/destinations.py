"""Where `--report` may write, and what becomes of the reports that were there."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dataspot import reports
from dataspot.errors import ConfigError
from dataspot.results import Findings, RuleResult
from dataspot.version import __version__

if TYPE_CHECKING:
    from dataspot.engine.suite import Suite

_END_BYTES = 1 << 16
_SIGNATURES = {
    "html": rb"\A\s*<!DOCTYPE html>.*dataspot",
    "markdown": rb"\A## \S+ dataspot: ",
    "junit": rb'\A<\?xml[^>]*>\s*<testsuites name="dataspot"',
    "text": rb"\n(PASS|FAIL|ERROR|INCONCLUSIVE): [^\n]*\n[^\n]*; seed [^\n]*\n\Z",
}


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option(
        "--report",
        "destinations",
        multiple=True,
        metavar="PATH",
        help="Also write a report: .json, .html, .md, .xml, .txt, or .parquet for the witnesses.",
    )(command)
    return click.option(
        "--format",
        type=click.Choice(reports.FORMATS),
        default="text",
        help="Of standard output. Default: text.",
    )(command)


def void_older(destinations: Sequence[str]) -> None:
    """Replace older reports by one that says error, which stays if this run never finishes."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    message = "the run that should have written this report did not finish; see its output"
    unfinished = Findings(
        verdict="error",
        seed="",
        rules=[RuleResult(id="run", kind="run", dataset="", verdict="error", message=message)],
        version=__version__,
        started_at=now,
        as_of=now,
        seconds=0,
    )
    for destination in filter(_may_mislead, destinations):
        reports.write(unfinished, destination)


def _may_mislead(destination: str) -> bool:
    """Whether this is certainly an older report. Before the config is read, it could be data."""
    path = os.path.expanduser(destination)
    if not os.path.isfile(path):
        return False
    with suppress(ConfigError, OSError):
        format = reports.format_of(path)
        if format == "json":  # A failed report is kept, for --recheck.
            return reports.load(path).verdict == "pass"
        with open(path, "rb") as file:
            head = file.read(_END_BYTES)
            file.seek(max(len(head), os.path.getsize(path) - _END_BYTES))
            ends = head + file.read()
        return format in _SIGNATURES and re.search(_SIGNATURES[format], ends, re.S) is not None
    return False


def refuse_inputs(destination: str, suite: Suite) -> None:
    from dataspot.datasets.discovery import is_input

    refuse_if_same(destination, suite.invocation.config or "", "the config")
    for path in suite.included:
        refuse_if_same(destination, path, "part of the config")
    for entry in suite.entries:
        for attachment in suite.attachments(entry):
            refuse_if_same(destination, attachment, f"part of rule {entry.id!r}")
    for name, spec in suite.datasets.items():
        if is_input(Path(destination).expanduser().absolute(), spec, suite.folder_of(name)):
            raise ConfigError(
                f"cannot write the report: this path counts as data of dataset {name!r}",
                destination,
                "Write it to another folder, or begin its name with _.",
            )


def refuse_if_same(destination: str, source: str | Path, what: str) -> None:
    with suppress(OSError):
        if os.path.samefile(os.path.expanduser(destination), os.path.expanduser(source)):
            raise ConfigError(
                f"cannot write the report: this is {what}", destination, "Choose another name."
            )
