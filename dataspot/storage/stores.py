"""Paths and URLs to file systems. Nothing here puts a credential into a path or a message."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from pyarrow import fs

from dataspot.errors import ConfigError, DataError
from dataspot.records import record
from dataspot.results import Cost
from dataspot.storage.options import named_options
from dataspot.storage.remote import is_not_found, retried

T = TypeVar("T")

_NAMES_IN_A_PAGE = 1000
_STORES = {
    **dict.fromkeys(("s3", "s3a", "s3n"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gs"),
    **dict.fromkeys(("az", "abfs", "abfss"), "az"),
}
OBJECT_STORES = frozenset(_STORES.values())
"""Those that pyarrow opens. Any other scheme goes through fsspec."""
# People paste secret keys with their slashes, so a password runs to the first @. A lone ? is a
# wildcard.
_URL = re.compile(
    r"(?P<scheme>[a-zA-Z][\w+.-]+)://"
    r"(?:(?P<user>[^/:@]*)(?::(?!\d{1,5}/)(?P<password>[^@]*(?:@[^/@]*)*))?@)?"
    r"(?P<path>.*?)(?:\?(?P<query>[\w.-]+=.*))?",
    re.DOTALL,
)


@record
class Location:
    path: str
    """Within its file system."""
    remote: fs.FileSystem | None = None
    """None for the local disk."""
    scheme: str = ""
    cost: Cost = field(default_factory=Cost, compare=False)
    """Counts the requests made here. Listing a local folder does not count."""

    @property
    def filesystem(self) -> fs.FileSystem:
        return self.remote or fs.LocalFileSystem()

    def __str__(self) -> str:
        if not self.remote:
            return self.path
        return without_secrets(self.path if is_url(self.path) else f"{self.scheme}://{self.path}")

    def __truediv__(self, name: str) -> Location:
        return self.at(f"{self.path.rstrip('/')}/{name}")

    def at(self, path: str) -> Location:
        return Location(path, self.remote, self.scheme, self.cost)

    def is_same(self, path: str) -> bool:
        """Whether a path in this store names the same place, maybe through a link."""
        if self.remote:
            return path == self.path
        return os.path.realpath(path) == os.path.realpath(self.path)

    def ask(self, request: Callable[[], T]) -> T:
        """Make a request about this path, with retries if it is remote."""

        def counted() -> T:
            self.cost.requests += 1
            return request()

        try:
            return retried(counted, self.path, str(self)) if self.remote else request()
        except OSError as error:
            cause = "there is no such file" if self.remote else error.strerror or str(error)
            hint = "Check the path and your access to it."
            raise DataError(f"cannot read: {cause}", str(self), hint) from None

    def info(self) -> fs.FileInfo:
        info = self.ask(lambda: self.filesystem.get_file_info(self.path))
        if self.remote and "/" in self.path and not info.is_file:
            self.cost.requests += 1  # Where there is no object, Arrow lists the prefix.
        if self.remote and info.is_file and not info.size and self._holds_objects():
            return fs.FileInfo(self.path, fs.FileType.Directory)
        return info

    def entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        """Empty if there is no such folder."""

        def listing() -> list[fs.FileInfo]:
            # With `allow_not_found`, a 404 for a later page would pass for the end of the list.
            try:
                return self.filesystem.get_file_info(fs.FileSelector(self.path, False, recursive))
            except OSError as error:
                if is_not_found(error):
                    return []
                raise

        entries = self.ask(listing)
        if not self.remote:
            return entries
        listed = sum(entry.is_file or not recursive for entry in entries)
        self.cost.requests += max(0, listed - 1) // _NAMES_IN_A_PAGE
        # Some tools mark a folder with an empty object of the same name.
        folders = {entry.path for entry in entries if not entry.is_file}
        return [e for e in entries if not (e.is_file and not e.size and e.path in folders)]

    def _holds_objects(self) -> bool:
        return self.scheme in _OPENERS and bool(self.entries())

    def read(self) -> bytes:
        def whole() -> bytes:
            with self.filesystem.open_input_stream(self.path, compression=None) as stream:
                return stream.read()

        content = self.ask(whole)
        # A store is asked for the size first, and `ask` counts neither that nor a local read.
        self.cost.add(Cost(bytes_read=len(content), requests=1))
        return content


def is_url(path: str) -> bool:
    return _URL.fullmatch(path) is not None


def without_secrets(path: str) -> str:
    url = _URL.fullmatch(path) if "://" in path else None
    return f"{url['scheme']}://{url['path']}" if url else path


def store_of(scheme: str) -> str:
    return _STORES.get(scheme.lower(), scheme.lower())


def store_and_path(url: str) -> tuple[str, str]:
    """Of a URL, as its `Location` has them, but without opening the store."""
    parts = _URL.fullmatch(url)
    assert parts
    store, path = store_of(parts["scheme"]), parts["path"].rstrip("/")
    if store == "az" and parts["user"]:  # abfss://container@account.dfs.core.windows.net/path
        path = re.sub("^[^/]*", lambda _: parts["user"], path)
    return store, path


def local_path(written: str, folder: Path) -> str | None:
    """The absolute path, or None for a remote URL."""
    if re.match("(?i)file:/", written):
        written = unquote(re.sub("(?i)^file:(//(localhost(?=/))?)?", "", written))
    elif is_url(written):
        return None
    return Path(os.path.normpath(folder / os.path.expanduser(written))).as_posix()


def locate(
    paths: Sequence[str], folder: Path, options: Mapping[str, Any], cost: Cost
) -> list[Location]:
    """Local paths ignore the options, so that one config serves a laptop and a lake."""
    opened: dict[object, fs.FileSystem] = {}
    locations = []
    for written in paths:
        if (path := local_path(written, folder)) is not None:
            locations.append(Location(path, cost=cost))
            continue
        url = _URL.fullmatch(written)
        assert url
        store, path = store_and_path(written)
        if store not in _OPENERS:
            from dataspot.storage.other_stores import open_with_fsspec

            filesystem, path = open_with_fsspec(store, written, options)
            locations.append(Location(path, filesystem, store, cost))
            continue
        bucket = url["path"].partition("/")[0]
        if not re.fullmatch(r"[\w.-]+", bucket):
            hint = f"Write {store}://bucket/prefix; a server's address goes in `endpoint_url`."
            raise ConfigError("the URL does not begin with a bucket's name", hint=hint)
        key = store, bucket, url["user"], url["password"], url["query"]
        if key not in opened:
            opened[key] = _open(store, url, bucket, options)
        locations.append(Location(path, opened[key], store, cost))
    return locations


def _open(store: str, url: re.Match[str], bucket: str, options: Mapping[str, Any]) -> fs.FileSystem:
    pairs = (pair.partition("=") for pair in (url["query"] or "").split("&") if pair)
    in_url = {name: unquote(value) for name, _, value in pairs}
    if store == "az":  # abfss://container@account.dfs.core.windows.net/path?SAS
        in_url = {"sas_token": url["query"] and f"?{url['query']}"}
        in_url |= {"account_name": bucket.partition(".")[0]} if url["user"] else {}
    elif url["user"] == "anonymous" and url["password"] is None:
        in_url["anonymous"] = "true"
    elif url["user"]:
        in_url |= {"key": unquote(url["user"]), "secret": unquote(url["password"] or "")}
    try:
        return _OPENERS[store](bucket, named_options(store, options, in_url))
    except (ValueError, TypeError, OSError):
        hint = "Check that they give one kind of credentials, and all of it."
        raise ConfigError(f"these `storage_options` open no {store}:// store", hint=hint) from None


def _s3(bucket: str, options: dict[str, Any]) -> fs.FileSystem:
    if ("access_key" in options) != ("secret_key" in options):
        raise ConfigError("`storage_options` needs both `key` and `secret`, or neither")
    options.pop("allow_http", None)  # The endpoint's scheme says so.
    if not options.pop("use_ssl", True):
        options.setdefault("scheme", "http")
    if options.pop("addressing_style", None) == "virtual":
        options["force_virtual_addressing"] = True
    if (authority := options.get("tls_ca_file_path", "true")).lower() == "true":
        options.pop("tls_ca_file_path", None)
    elif not os.path.isfile(authority):
        hint = "Certificates are always checked; name the file of your authority."
        raise ConfigError("`verify` in `storage_options` names no file", hint=hint)
    if endpoint := options.get("endpoint_override") or _set(
        "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"
    ):
        options["endpoint_override"] = endpoint.rstrip("/")
    if "region" not in options:
        region = _set("AWS_REGION", "AWS_DEFAULT_REGION")
        options["region"] = region or ("us-east-1" if endpoint else _region_of(bucket))
    # `retried` makes the retries, so that each is counted.
    return fs.S3FileSystem(**options, retry_strategy=fs.AwsStandardS3RetryStrategy(1))


def _set(*variables: str) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def _region_of(bucket: str) -> str:
    try:
        return fs.resolve_s3_region(bucket)
    except OSError:
        hint = "Check its name and the network, or set `region` or `endpoint_url`."
        raise DataError("cannot find this bucket on AWS", f"s3://{bucket}", hint) from None


def _gcs(bucket: str, options: dict[str, Any]) -> fs.FileSystem:
    token = options.pop("token", "google_default")
    if token not in ("anon", "google_default", "cloud"):
        hint = "Name a key file in GOOGLE_APPLICATION_CREDENTIALS."
        raise ConfigError("`token` in `storage_options` must be anon or google_default", hint=hint)
    options.setdefault("anonymous", token == "anon")
    if "://" in options.get("endpoint_override", ""):
        options["scheme"], options["endpoint_override"] = options["endpoint_override"].split("://")
    # By default it would try a dead endpoint for 15 minutes.
    options["retry_time_limit"] = timedelta(seconds=options.get("retry_time_limit", 5))
    return fs.GcsFileSystem(**options)


def _azure(bucket: str, options: dict[str, Any]) -> fs.FileSystem:
    if "account_name" not in options:
        hint = "Add it, or write abfss://container@account.dfs.core.windows.net/path."
        raise ConfigError("`storage_options` needs `account_name`", hint=hint)
    return fs.AzureFileSystem(**options)


_OPENERS = {"s3": _s3, "gs": _gcs, "az": _azure}
