"""What the subcommands share: options, output, and errors without tracebacks."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

import click

from dataspot.cli.startup import hide_pandas_from_arrow
from dataspot.cli.streams import prints_to_stderr
from dataspot.engine.stopping import Signalled, raising_on_signals
from dataspot.errors import ConfigError, DataspotError, explained

if TYPE_CHECKING:
    from dataspot.engine.suite import Suite

ERROR_STATUS = 2
_SIGNAL_STATUS = 128
"""Plus the signal's number, as shells report it."""


class CommandGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with raising_on_signals():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Signalled as stop:
            leave("terminated", _SIGNAL_STATUS + stop.number)
        except KeyboardInterrupt:
            leave("interrupted", _SIGNAL_STATUS + signal.SIGINT)
        except Exception as error:
            shown = explained(error)
            for text in [shown, *getattr(shown, "__notes__", ())]:
                complain(f"error: {text}")
            sys.exit(ERROR_STATUS)


def complain(message: str) -> None:
    try:
        click.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in message), err=True)
    except OSError:  # The terminal is gone or the disk is full. The exit status is still set.
        _discard(sys.stderr)


def leave(message: str, status: int) -> NoReturn:
    complain(message)
    sys.exit(status)


def show(text: str) -> None:
    """Prints UTF-8 whatever the locale. A closed pipe does not change the verdict."""
    try:
        sys.stdout.buffer.write((text.rstrip("\n") + "\n").encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            hint = "Redirect it to another place."
            raise DataspotError(
                f"cannot write: {error.strerror}", "standard output", hint
            ) from None


def _discard(stream: TextIO) -> None:
    """Python flushes the stream again at exit, and a second failure would change the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def wants_color() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def config_options(command: Callable[..., None]) -> Callable[..., None]:
    """The argument and options that `load_suite` takes."""
    mode_option = click.option(
        "--mode",
        type=click.Choice(["auto", "exact", "sample"]),
        help="Override the mode of every rule.",
    )
    return rule_options(mode_option(command))


def rule_options(command: Callable[..., None]) -> Callable[..., None]:
    """Those of `config_options` that choose the rules and their data."""
    options = [
        click.argument("config", type=click.Path()),
        click.option("--as-of", metavar="TIME", help="The time of the run. Default: now, in UTC."),
        click.option(
            "--set",
            "assignments",
            multiple=True,
            metavar="NAME=VALUE",
            help="Set a variable, overriding the environment. Repeatable.",
        ),
        click.option(
            "--select",
            multiple=True,
            metavar="NAME",
            help="Only these rules: an id, a tag, a dataset or a glob. Repeatable.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


scheduler_option = click.option(
    "--scheduler",
    metavar="NAME_OR_ADDRESS",
    help="threads (default), processes, sync, or the address of a Dask scheduler.",
)


def parse_assignments(assignments: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in assignment[1:] for assignment in assignments):
        raise ConfigError("a variable has no name or no value", "--set", "Write --set NAME=VALUE.")
    return dict(assignment.split("=", 1) for assignment in assignments)


def load_suite(
    config: str,
    mode: str | None,
    as_of: str | None,
    assignments: tuple[str, ...],
    select: tuple[str, ...],
) -> Suite:
    from dataspot.config.document import read_document
    from dataspot.config.includes import ConfigFile, with_includes
    from dataspot.config.variables import Variables, parse_as_of
    from dataspot.rules import KINDS_THAT_RUN_CODE

    variables, read = parse_assignments(assignments), cache(read_document)
    first, moment = ConfigFile(read(Path(config)), Path(config)), parse_as_of(as_of)
    files = with_includes(first, Variables(variables, moment), read)
    if not any(file.root.has_key(["plugins", *KINDS_THAT_RUN_CODE]) for file in files):
        hide_pandas_from_arrow()
    from dataspot.config.loader import load

    with prints_to_stderr():  # A plugin may print as it is imported.
        return load(config, variables=variables, as_of=moment, select=select, mode=mode, read=read)
