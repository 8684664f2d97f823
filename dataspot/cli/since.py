"""The `--since` option, which `validate` and `plan` share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from dataspot.results import Findings

since_option = click.option(
    "--since",
    metavar="REPORT_OR_FOLDER",
    help="Check only the files that changed since that JSON report, or the folder's newest.",
)


def load_since(place: str | None) -> Findings | None:
    if place is None:
        return None
    from dataspot.reports.folder import latest_report

    return latest_report(place)
