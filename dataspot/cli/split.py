"""`dataspot split`."""

from __future__ import annotations

from typing import Any

import click

from dataspot.cli.plumbing import load_suite, rule_options, scheduler_option, show
from dataspot.cli.progress import progress_bar
from dataspot.cli.streams import prints_to_stderr


@click.command()
@rule_options
@click.option(
    "--bad",
    required=True,
    metavar="DIR",
    help="A new or empty folder, or a URL, for every row that some rule counts.",
)
@click.option("--good", metavar="DIR", help="Another, for all other rows.")
@scheduler_option
def split(bad: str, good: str | None, scheduler: str | None, **config: Any) -> None:
    """Write the rows that break CONFIG's rules, and the others, as Parquet.

    It reads all the data, and exits with 0 once all is written, whether or not rows are bad.
    """
    suite = load_suite(mode="exact", **config)
    from dataspot.engine.split.run import split_suite

    folders = {"bad": bad} if good is None else {"bad": bad, "good": good}
    with prints_to_stderr(), progress_bar() as progress:
        result = split_suite(suite, folders, scheduler, progress=progress)
    show(str(result))
