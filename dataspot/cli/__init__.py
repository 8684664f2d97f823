"""The `dataspot` command. Each subcommand imports what it needs only when it runs."""

from __future__ import annotations

import click

from dataspot.cli.init import init
from dataspot.cli.lint import lint
from dataspot.cli.plan import plan
from dataspot.cli.plumbing import CommandGroup
from dataspot.cli.report import report
from dataspot.cli.schema import schema
from dataspot.cli.split import split
from dataspot.cli.startup import quick_exit, tune_interpreter
from dataspot.cli.validate import validate
from dataspot.cli.verify import verify
from dataspot.cli.version import version_option


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@version_option
def main() -> None:
    """Gate data releases by spot checks with true confidence bounds.

    Exit status: 0 pass, 1 fail, 2 error, 3 inconclusive.
    """


main.add_command(init)
main.add_command(lint)
main.add_command(plan)
main.add_command(schema)
main.add_command(validate)
main.add_command(split)
main.add_command(verify)
main.add_command(report)


def run() -> None:
    """The command as a process of its own, which may tune the interpreter."""
    tune_interpreter()
    with quick_exit():
        main()
