"""`dataspot validate`."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from typing import Any

import click

from dataspot import reports
from dataspot.cli.destinations import output_options, refuse_inputs, void_older
from dataspot.cli.plumbing import config_options, load_suite, scheduler_option, show, wants_color
from dataspot.cli.progress import progress_bar
from dataspot.cli.since import load_since, since_option
from dataspot.cli.streams import prints_to_stderr


class _Validate(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:  # A mistyped option is a run that errors, too.
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            void_older(self.make_parser(lenient).parse_args(args)[0].get("destinations", ()))
            raise


@click.command(cls=_Validate)
@config_options
@output_options
@click.option("--seed", metavar="TEXT", help="Repeat a run's draws. Default: a fresh seed.")
@click.option("--recheck", metavar="REPORT.json", help="Look at that run's witnesses first.")
@since_option
@click.option(
    "--history",
    metavar="DIR",
    help="A folder of earlier reports, for baselines and past verdicts. This run's is added.",
)
@scheduler_option
def validate(
    format: str,
    destinations: tuple[str, ...],
    seed: str | None,
    recheck: str | None,
    since: str | None,
    history: str | None,
    scheduler: str | None,
    **config: Any,
) -> None:
    """Check the data against CONFIG's rules."""
    import secrets

    try:
        earlier = None if recheck is None else reports.load(recheck)
        # The report may be at a destination, so it is read before that is voided. Reading it
        # imports pyarrow, which starts faster if `load_suite` does so first.
        suite = None if since is None else load_suite(**config)
        base = load_since(since)
    finally:
        void_older(destinations)
    suite = suite or load_suite(**config)
    from dataspot.engine.run import run_suite, session
    from dataspot.reports.folder import ReportFolder
    from dataspot.reports.history import with_history

    folder = None if history is None else ReportFolder.at(history)
    suite = with_history(suite, folder)
    for destination in destinations:
        refuse_inputs(destination, suite)
        reports.check_destination(destination)
    if saved := [path for path in destinations if reports.format_of(path) == "json"]:
        place = os.path.abspath(os.path.expanduser(saved[0]))
        suite = replace(suite, invocation=replace(suite.invocation, report=place))
    with (
        prints_to_stderr(),
        progress_bar() as progress,
        session(suite, scheduler, progress=progress) as current,
    ):
        findings = run_suite(current, seed or secrets.token_hex(4), earlier, since=base)
    show(reports.render(findings, format, color=wants_color()))
    if folder is not None:
        folder.add(findings)
    # The JSON goes last: if another cannot be written, no report is left for `verify` to accept.
    for destination in sorted(destinations, key=saved.__contains__):
        reports.write(findings, destination)
    sys.exit(findings.exit_status)
