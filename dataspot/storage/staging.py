"""A folder of output that appears whole or not at all.

Workers write scratch files under a hidden name. The driver then gives them their final names: on a
disk with one rename, and on object storage, which has none, by copying them and adding a marker.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

import pyarrow as pa
from pyarrow import fs

from dataspot.errors import ConfigError, DataError, DataspotError
from dataspot.records import record
from dataspot.storage.remote import CONCURRENT_REQUESTS, retried
from dataspot.storage.stores import OBJECT_STORES, Location

DONE_MARKER = "_SUCCESS"
_SCRATCH_PREFIX = ".dataspot-"


@record
class Scratch:
    """Where workers put their files."""

    folder: Location
    shown: str
    """The destination, as the user wrote it."""

    def save(self, content: pa.Buffer | bytes) -> str:
        """Returns the file's path. It is always new, since a task may run twice at once."""
        path = f"{self.folder.path}/{os.urandom(8).hex()}.tmp"
        self.attempt(partial(_write, self.folder.filesystem, path, content))
        return path

    def attempt(self, action: Callable[[], object]) -> None:
        """Changes the destination, with retries if it is remote."""
        remote = self.folder.remote is not None
        try:
            retried(action, self.folder.path, self.shown) if remote else action()
        except DataError as error:
            hint = (error.hint or "").replace("right to read", "right to write")
            raise DataError(f"cannot write: {error.cause}", self.shown, hint) from None
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else "there is no such place"
            hint = "Choose a folder that you can write to and that has room."
            raise DataError(f"cannot write: {cause}", self.shown, hint) from None


class StagedFolder:
    """A destination, with a hidden scratch folder that lasts as long as its block."""

    def __init__(self, target: Location, shown: str) -> None:
        self._target, self._shown = target, shown
        self._existed = not target.remote and os.path.lexists(target.path)
        # A folder that exists may be a mount point, which a rename from outside cannot reach.
        near = target.path if target.remote or self._existed else _nearest_parent(target.path)
        self.scratch = Scratch(
            target.at(near) / f"{_SCRATCH_PREFIX}{os.urandom(8).hex()}.tmp", shown
        )
        self._undo: list[Callable[[], object]] = []

    def __enter__(self) -> Self:
        self._require_empty()
        try:
            self._make_folder(self.scratch.folder.path)
            self.scratch.save(b"")  # A store that refuses writing says so before the long scan.
        except BaseException:
            self._remove_scratch()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._remove_scratch()

    def take_back(self) -> None:
        """Undoes `publish`, however far it got."""
        for undo in self._undo:
            with suppress(DataspotError):
                self.scratch.attempt(undo)

    def publish(self, files: Mapping[str, str]) -> None:
        """`files` has the paths of scratch files, by their final paths within the folder."""
        self._require_empty()  # Another run may have been faster.
        if self._target.remote:
            self._publish_remotely(files)
        else:
            self.scratch.attempt(partial(self._publish_locally, files))

    def _publish_locally(self, files: Mapping[str, str]) -> None:
        whole, target = Path(self.scratch.folder.path, "whole"), Path(self._target.path)
        for name, path in files.items():
            (whole / name).parent.mkdir(parents=True, exist_ok=True)
            os.rename(path, whole / name)
        target.parent.mkdir(parents=True, exist_ok=True)
        for folder in list(whole.iterdir()) if self._existed else [whole]:
            final = target / folder.relative_to(whole)
            self._undo.append(partial(_rename_back, final, folder))
            folder.rename(final)

    def _publish_remotely(self, files: Mapping[str, str]) -> None:
        store, attempt = self._target.filesystem, self.scratch.attempt
        finals = {(self._target / name).path: path for name, path in files.items()}
        marker = (self._target / DONE_MARKER).path
        self._undo += [partial(store.delete_file, path) for path in (marker, *finals)]
        for folder in set(map(posixpath.dirname, finals)):
            self._make_folder(folder)
        # Azure can rename only in some accounts, and a server such as SFTP cannot copy.
        place = store.copy_file if self._target.scheme in OBJECT_STORES else store.move
        pool = ThreadPoolExecutor(CONCURRENT_REQUESTS)
        try:
            list(pool.map(attempt, [partial(place, path, final) for final, path in finals.items()]))
        finally:
            pool.shutdown(cancel_futures=True)
        attempt(partial(_write, store, marker, b""))

    def _require_empty(self) -> None:
        if self._target.info().is_file:
            raise ConfigError("this is a file", self._shown, "Name a new or empty folder.")
        if self._target.remote:
            held = (info.path for info in self._target.entries(recursive=True) if info.is_file)
        else:
            held = (str(p) for p in Path(self._target.path).rglob("*") if not _is_plain_folder(p))
        for name in (path.removeprefix(f"{self._target.path}/") for path in held):
            # The scratch files of a run that was killed must not block its retry.
            if not name.startswith(_SCRATCH_PREFIX):
                hint = "Name a new or empty folder, or remove them."
                raise ConfigError(f"this folder holds files, such as {name}", self._shown, hint)

    def _make_folder(self, path: str) -> None:
        if self._target.scheme not in OBJECT_STORES:  # Those have no folders to make.
            self.scratch.attempt(partial(self._target.filesystem.create_dir, path))

    def _remove_scratch(self) -> None:
        folder = self.scratch.folder
        with suppress(DataspotError):
            self.scratch.attempt(partial(folder.filesystem.delete_dir, folder.path))


def publish_all(files: Mapping[StagedFolder, Mapping[str, str]]) -> None:
    """Publishes every folder, in order, or else none."""
    try:
        for folder, own in files.items():
            folder.publish(own)
    except BaseException:
        for folder in reversed(list(files)):
            folder.take_back()
        raise


def _write(store: fs.FileSystem, path: str, content: pa.Buffer | bytes) -> None:
    with store.open_output_stream(path, compression=None) as file:
        file.write(content)


def _rename_back(final: Path, staged: Path) -> None:
    if not staged.exists():  # Otherwise it was never renamed, and `final` is someone else's.
        final.rename(staged)


def _nearest_parent(path: str) -> str:
    return str(next(parent for parent in Path(path).parents if os.path.exists(parent)))


def _is_plain_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
