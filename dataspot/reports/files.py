"""Report files, which appear whole or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from dataspot.errors import ConfigError
from dataspot.reports.formats import render
from dataspot.results import Findings

EXTENSIONS = {
    ".json": "json",
    ".html": "html",
    ".md": "markdown",
    ".xml": "junit",
    ".txt": "text",
    ".parquet": "parquet",
}


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that the extension stands for: one of `FORMATS`, or "parquet" for witnesses."""
    extension = Path(path).suffix.lower()
    if extension not in EXTENSIONS:
        raise ConfigError(
            f"no report format has the extension {extension!r}"
            if extension
            else "the report's name has no extension to tell its format by",
            os.fspath(path),
            "End the name in .json, .html, .md, .xml (JUnit), .txt or .parquet (witnesses), "
            "or use --format and redirect the output.",
        )
    return EXTENSIONS[extension]


def check_destination(path: str | os.PathLike[str]) -> None:
    """Raise now what `write` would raise after a long run. Leaves nothing behind."""
    with _explained(path):
        target = _target(path)
        folder = next(parent for parent in target.parents if parent.exists())
        # Permission bits miss read-only mounts and access lists, so try to create a file.
        with _temporary_name(folder) as probe:
            probe.touch(exist_ok=False)


def write(findings: Findings, path: str | os.PathLike[str]) -> None:
    """Save the report in the format of the path's extension, making folders as needed."""
    with _explained(path):
        target = _target(path)
    format = format_of(path)
    if format == "parquet":
        content = import_module("dataspot.reports.as_parquet").render(findings)
    else:
        content = render(findings, format).encode()
    with _explained(path), _temporary_name(target.parent) as temporary:
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            # A report that someone made private stays private.
            with suppress(FileNotFoundError):
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)


def _target(path: str | os.PathLike[str]) -> Path:
    """The file to replace, behind any symbolic links."""
    place, format = os.fspath(path), format_of(path)
    if "://" in place:
        hint = "Write it to a local path, and upload it from there."
        raise ConfigError("a report cannot be written to a URL", place, hint)
    target = Path(os.path.realpath(os.path.expanduser(place)))
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return target
    if not stat.S_ISREG(mode):
        found = "a folder" if stat.S_ISDIR(mode) else "a device or pipe"
        raise ConfigError(f"cannot write the report: this is {found}", place, "Name a file.")
    if format == "parquet" and not import_module("dataspot.reports.as_parquet").is_export(target):
        cause = "this file is not an earlier export of witnesses, and may be data"
        raise ConfigError(cause, place, "Choose another name, or remove the file first.")
    return target


@contextmanager
def _temporary_name(folder: Path) -> Iterator[Path]:
    # The leading dot keeps it from being listed as data.
    path = folder / f".dataspot-{os.urandom(8).hex()}.tmp"
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink()


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot write the report: {error.strerror or error}"
        hint = "Choose a folder that you can write to and that has room."
        raise ConfigError(cause, os.fspath(path), hint) from None
