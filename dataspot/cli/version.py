"""`dataspot --version`, and the line on the Parquet page reader that `plan` also prints."""

from __future__ import annotations

import click

from dataspot.cli.plumbing import ERROR_STATUS, leave, show
from dataspot.errors import DataspotError
from dataspot.version import __version__


def reader_line() -> str:
    from dataspot.formats.parquet.choice import HOW_TO_BUILD, is_built, reader_name

    line = f"Parquet page reader: {reader_name()}."
    if not is_built():
        line += f" The native reader samples faster, but is not built. {HOW_TO_BUILD}"
    return line


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if not wanted or context.resilient_parsing:
        return
    try:
        show(f"dataspot, version {__version__}\n{reader_line()}")
    except DataspotError as error:
        leave(f"error: {error}", ERROR_STATUS)
    context.exit()


version_option = click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and the Parquet page reader, and exit.",
)
