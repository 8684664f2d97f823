"""`--history`: a run reads the reports in a folder, and adds its own."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from dataspot.datasets.discovery import is_input
from dataspot.engine.history import History
from dataspot.engine.suite import Suite
from dataspot.errors import ConfigError
from dataspot.reports.folder import ReportFolder


def with_history(suite: Suite, folder: ReportFolder | None) -> Suite:
    """Raises now if the folder holds a damaged report, or cannot take a new one."""
    if folder is None:
        return suite
    history = History(report for _, report in folder.newest_first())
    if folder.location.remote is None:
        report = Path(folder.location.path, "report.json")
        for name, spec in suite.datasets.items():
            if is_input(report, spec, suite.folder_of(name)):
                cause = f"reports in this folder would count as data of dataset {name!r}"
                hint = "Keep the history in another folder, or begin its name with _."
                raise ConfigError(cause, str(folder.location), hint)
    folder.check_writable()
    return replace(suite, history=history)
