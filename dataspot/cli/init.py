"""`dataspot init`."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import click

from dataspot.cli.plumbing import show
from dataspot.cli.progress import progress_bar
from dataspot.cli.startup import hide_pandas_from_arrow
from dataspot.errors import ConfigError

_NOT_SETTABLE = {
    "path": "Give it as the argument.",
    "database": "Give its URL as the argument.",
    "rules": "Add them to the config afterwards.",
    "storage_options": "They would be printed. Use the environment, as in AWS_ACCESS_KEY_ID.",
}


@click.command()
@click.argument("path")
@click.option(
    "--output", "-o", metavar="FILE", help="Write this new file. Default: standard output."
)
@click.option(
    "--with",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="A key of the dataset, such as format=csv or csv.encoding=cp1252. Repeatable.",
)
@click.option("--full", is_flag=True, help="Check every suggested rule, however long it takes.")
def init(path: str, output: str | None, assignments: tuple[str, ...], full: bool) -> None:
    """Write a starter config that passes on the file, folder, glob or URL at PATH.

    For a table, PATH is the database's URL, and --with table=NAME names it.
    A folder of several tables gives one config for all, with their likely foreign keys.
    """
    target = None if output in (None, "-") else Path(output or "").expanduser()
    if target is not None and os.path.lexists(target):
        raise _exists(target)
    hide_pandas_from_arrow()
    from dataspot.config.starter import starter
    from dataspot.reports.phrases import count, printable

    with progress_bar() as progress:
        made = starter(*_paths(path, target), _settings(assignments), full, progress)
    if target is None:
        show(made.text)
    else:
        _write_new(target, made.text)
        click.echo(printable(f"Wrote {target} with {count(made.confirmed, 'rule')}."), err=True)
    if made.unchecked:
        rules = count(made.unchecked, "suggestion")
        click.echo(f"Left {rules} as comments, unchecked. --full checks them.", err=True)


def _paths(path: str, target: Path | None) -> tuple[str, str | None]:
    """The path to read, and the one that finds the same data from the config's folder.

    A server's URL may hold a password, so it is never written.
    """
    from dataspot.storage.database_urls import is_database_url, sqlite_file
    from dataspot.storage.stores import is_url

    if file := sqlite_file(path):
        absolute, written = _paths(file, target)
        return f"sqlite:///{absolute}", f"sqlite:///{written}"
    if is_database_url(path):
        return path, None
    if not path.strip():
        raise ConfigError("the path is empty", hint="Write . for this folder.")
    if is_url(path):
        return path, path
    absolute = os.path.abspath(os.path.expanduser(path))
    if target is None or os.path.isabs(path):  # The config may be saved in any folder.
        return absolute, absolute
    relative = os.path.relpath(absolute, target.absolute().parent)
    return absolute, f"./{relative}" if relative.startswith("~") else relative


def _settings(assignments: tuple[str, ...]) -> dict[str, Any]:
    """A key that is given twice makes a list."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        key, _, inner = name.partition(".")
        if key in _NOT_SETTABLE:
            raise ConfigError(f"`{key}` cannot be set here", "--with", _NOT_SETTABLE[key])
        owner = settings.setdefault(key, {}) if inner else settings
        if not equals or not isinstance(owner, dict):
            hint = "Write it like --with csv.encoding=cp1252."
            raise ConfigError(f"cannot set {name!r}", "--with", hint)
        earlier = owner.get(inner or key, [])
        values = [*(earlier if isinstance(earlier, list) else [earlier]), value]
        owner[inner or key] = values if len(values) > 1 else value
    return settings


def _write_new(target: Path, text: str) -> None:
    """A link appears whole, and unlike a rename it never replaces a file."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".dataspot-", dir=target.parent) as folder:
            draft = Path(folder, "config")
            draft.write_text(text, encoding="utf-8")
            os.link(draft, target)
    except OSError as error:
        if os.path.lexists(target):
            raise _exists(target) from None
        hint = "Choose another folder, or leave out --output and redirect."
        raise ConfigError(f"cannot write the config: {error.strerror}", str(target), hint) from None


def _exists(target: Path) -> ConfigError:
    return ConfigError("this exists already", str(target), "Remove it, or choose another name.")
