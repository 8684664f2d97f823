"""A folder of JSON reports, local or remote.

Each run adds a file with a name of its own and changes no other, so writers need no lock.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pyarrow import fs

from dataspot.errors import ConfigError
from dataspot.records import record
from dataspot.reports import files, saved
from dataspot.reports.formats import render
from dataspot.results import Cost, Findings
from dataspot.storage.stores import Location, locate

_TIME = "%Y%m%dT%H%M%SZ"
_OWN_NAME = re.compile(r"(\d{8}T\d{6}Z)-[0-9a-f]{24}\.json")


@record
class ReportFolder:
    location: Location

    @classmethod
    def at(cls, place: str | os.PathLike[str]) -> ReportFolder:
        """`place` is a path or a URL. It need not exist yet."""
        if not os.fspath(place):
            raise ConfigError("the folder of reports has no name", hint="Give a path or a URL.")
        (location,) = locate([os.fspath(place)], Path.cwd(), {}, Cost())
        return cls(location)

    @property
    def is_file(self) -> bool:
        return bool(self.location.info().is_file)

    def newest_first(self) -> Iterator[tuple[str, Findings]]:
        """The place and the content of each `.json` file directly in the folder.

        A damaged report raises ConfigError. Those that `add` named are read only when their turn
        comes. Any other must be read first, to learn when its run began.
        """
        if self.is_file:
            cause = "this is a file, not a folder of reports"
            raise ConfigError(cause, str(self.location), "Name a folder.")
        listed = [
            entry
            for entry in self.location.entries()
            if entry.is_file and entry.extension.lower() == "json" and entry.base_name[0] != "."
        ]
        for entry in sorted(listed, key=self._age, reverse=True):
            yield str(self.location.at(entry.path)), self._load(entry)

    def add(self, findings: Findings) -> None:
        """Saves the report under a new name. It appears whole or not at all."""
        unique = f"{time.time_ns():016x}{os.urandom(4).hex()}"
        target = self.location / f"{_started(findings)}-{unique}.json"
        if target.remote is None:
            files.write(findings, target.path)
            return
        try:
            self._upload(target, render(findings, "json").encode())
        except OSError:  # Its text can quote a credential.
            hint = "Check the URL, and that your credentials may write there."
            raise ConfigError("cannot write the report", str(self.location), hint) from None

    def check_writable(self) -> None:
        """Raises now what `add` would raise for a local folder after a long run."""
        if self.location.remote is None:
            files.check_destination((self.location / "report.json").path)

    def _upload(self, target: Location, content: bytes) -> None:
        store, path = target.filesystem, target.path
        # An object store shows a file once it is complete. Other stores need a rename.
        if isinstance(store, fs.PyFileSystem):
            store.create_dir(self.location.path)
            path += ".tmp"
        with store.open_output_stream(path, compression=None) as stream:
            stream.write(content)
        if path != target.path:
            store.move(path, target.path)

    def _age(self, entry: fs.FileInfo) -> tuple[str, int, str]:
        """Runs that began in the same second are ordered by when they were saved."""
        own = _OWN_NAME.fullmatch(entry.base_name)
        return own[1] if own else _started(self._load(entry)), entry.mtime_ns or 0, entry.path

    def _load(self, entry: fs.FileInfo) -> Findings:
        file = self.location.at(entry.path)
        try:
            if entry.size > saved.MAX_BYTES:
                raise saved.too_large(str(file))
            return saved.from_bytes(file.read(), str(file))
        except ConfigError as error:
            if error.hint == saved.SAVE_AGAIN:
                error = ConfigError(error.cause, error.place, "Move it out of the folder.")
            raise error from None


def _started(findings: Findings) -> str:
    """Sorts as the time does. A report whose time cannot be read counts as the oldest."""
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(findings.started_at).astimezone(UTC).strftime(_TIME)
    return ""


def latest_report(place: str | os.PathLike[str]) -> Findings:
    """The report at `place`, or the newest in that folder. If it has none, one without rules."""
    folder = ReportFolder.at(place)
    location = folder.location
    kind = location.info().type
    is_missing = kind == fs.FileType.NotFound
    is_new_folder = is_missing and not os.fspath(place).lower().endswith(".json")
    if kind != fs.FileType.Directory and not is_new_folder:
        if location.remote is None:
            return saved.load(place)
        if is_missing:
            raise ConfigError("there is no such report", str(location), saved.SAVE_AGAIN)
        return saved.from_bytes(location.read(), str(location))
    nothing = Findings(
        verdict="error", seed="", rules=[], version="", started_at="", as_of="", seconds=0
    )
    return next((report for _, report in folder.newest_first()), nothing)
