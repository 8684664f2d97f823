"""`dataspot verify`."""

from __future__ import annotations

import click

from dataspot.cli.plumbing import leave, parse_assignments, show
from dataspot.errors import NotVerified

CLOSED_STATUS = 1


@click.command()
@click.argument("report", metavar="REPORT.json", type=click.Path())
@click.option("--config", type=click.Path(), help="Where the config is, if it has moved.")
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAME=VALUE",
    help="Require this value of a variable, or supply a secret one. Repeatable.",
)
@click.option(
    "--select",
    multiple=True,
    metavar="NAME",
    help="The rules that the report must cover. Default: all. Repeatable.",
)
def verify(
    report: str, config: str | None, assignments: tuple[str, ...], select: tuple[str, ...]
) -> None:
    """Succeed only if a report passed and nothing has changed since.

    Exit status: 0 verified, 1 not passed or changed, 2 error.
    """
    from dataspot import gate

    try:
        gate.verify(report, config=config, variables=parse_assignments(assignments), select=select)
    except NotVerified as closed:
        leave(f"not verified: {closed}", CLOSED_STATUS)
    show("verified: the report passed, and the config and the data are what was checked")
