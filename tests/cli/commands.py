"""Runs the command in this process."""

from click.testing import CliRunner

from dataspot.cli import main


def dataspot(*arguments):
    # The command keeps pandas from pyarrow, which would outlast it here.
    import pandas  # noqa: F401

    return CliRunner().invoke(main, list(map(str, arguments)))
