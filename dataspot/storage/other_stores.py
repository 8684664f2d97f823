"""Schemes that pyarrow has no file system for, through fsspec."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Mapping
from typing import Any

import fsspec
import pyarrow as pa
from pyarrow import fs

from dataspot.errors import ConfigError, DataError, suggest

_VERSION_KEYS = ("ETag", "etag", "Last-Modified", "LastModified", "last_modified", "created")


class _Handler(fs.FSSpecHandler):
    def open_input_file(self, path: str) -> pa.PythonFile:
        """Without reading ahead, which would fetch megabytes for each page, uncounted."""
        return pa.PythonFile(self.fs.open(path, "rb", cache_type="none"), mode="r")


def open_with_fsspec(
    scheme: str, url: str, options: Mapping[str, Any]
) -> tuple[fs.FileSystem, str]:
    try:
        kind = fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        raise ConfigError(f"{scheme}:// needs another package", hint=f"{error}.") from None
    except ValueError:
        hint = suggest(scheme, ["s3", "gs", "az", "file", *fsspec.available_protocols()], "schemes")
        raise ConfigError(f"no file system has the scheme {scheme}://", hint=hint) from None
    parameters = inspect.signature(kind.__init__).parameters
    try:
        typed = {name: _typed(name, value, parameters) for name, value in options.items()}
        filesystem, path = fsspec.url_to_fs(url, **typed)
    except Exception as error:  # Its text can quote a password.
        raise DataError(
            f"cannot open the {scheme}:// store ({type(error).__name__})",
            hint="Check the URL and `storage_options`.",
        ) from None
    return fs.PyFileSystem(_Handler(filesystem)), path.rstrip("/")


def _typed(name: str, value: Any, parameters: Mapping[str, inspect.Parameter]) -> Any:
    """YAML hands over text. A password of digits must stay text, and `false` must not be true."""
    if isinstance(value, Mapping):
        return {key: _typed(key, item, {}) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    default = parameters[name].default if name in parameters else None
    if type(default) in (int, float) or name.endswith(("port", "timeout", "_size")):
        return int(value) if value.isdigit() else float(value)
    return value


def version_of(filesystem: fs.PyFileSystem, path: str) -> str:
    """For a file without a modification time; empty if the store gives no other version."""
    described = filesystem.handler.fs.info(path)
    marks = [str(described[key]) for key in _VERSION_KEYS if described.get(key)]
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:16] if marks else ""
