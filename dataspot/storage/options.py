"""`storage_options`, from the names that people type to the arguments of a file system."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any

from dataspot.errors import ConfigError, suggest

# Each argument of pyarrow's file system, then its names in s3fs, gcsfs, adlfs, boto3, deltalake
# and pyiceberg, as `_plain_name` spells them.
_NAMES = {
    "s3": [
        "access_key key username access_key_id",
        "secret_key secret password secret_access_key",
        "session_token token",
        "anonymous anon skip_signature",
        "region region_name default_region",
        "endpoint_override endpoint_url endpoint",
        "scheme",
        "use_ssl",
        "allow_http",
        "tls_ca_file_path verify",
        "connect_timeout",
        "request_timeout read_timeout",
        "force_virtual_addressing virtual_hosted_style_request",
        "addressing_style",
        "role_arn",
        "session_name role_session_name",
        "external_id",
        "proxy_options proxy_uri",
    ],
    "gs": [
        "anonymous anon",
        "token",
        "access_token",
        "credential_token_expiration",
        "target_service_account",
        "project_id project",
        "endpoint_override endpoint_url",
        "scheme",
        "retry_time_limit",
    ],
    "az": [
        "account_name",
        "account_key",
        "sas_token",
        "tenant_id",
        "client_id",
        "client_secret",
        "blob_storage_authority",
        "blob_storage_scheme",
        "dfs_storage_authority",
        "dfs_storage_scheme",
    ],
}
_GROUPS = ("client_kwargs", "config_kwargs", "s3")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ELSEWHERE = {"profile": "Set AWS_PROFILE in the environment instead."}


def _flag(text: str) -> bool:
    return _FLAGS[text.lower()]


def _seconds(text: str) -> float:
    if not 0 < (seconds := float(text)) < 86_400:
        raise ValueError
    return seconds


def _one_of(*choices: str) -> Callable[[str], str]:
    return lambda text: choices[choices.index(text.lower())]


_FLAG_NAMES = ("anonymous", "use_ssl", "allow_http", "force_virtual_addressing")
_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    **dict.fromkeys(_FLAG_NAMES, (_flag, "true or false")),
    **dict.fromkeys(
        ("connect_timeout", "request_timeout", "retry_time_limit"), (_seconds, "in seconds")
    ),
    "scheme": (_one_of("http", "https"), "http or https"),
    "addressing_style": (_one_of("path", "virtual", "auto"), "path, virtual or auto"),
    "credential_token_expiration": (datetime.fromisoformat, "a time like 2026-03-01T06:00:00Z"),
}


def named_options(store: str, *given: Mapping[str, Any]) -> dict[str, Any]:
    """The options under pyarrow's names. No error quotes a value."""
    names = {alias: line.split()[0] for line in _NAMES[store] for alias in line.split()}
    options: dict[str, Any] = {}
    for key, value in (item for mapping in given for item in _flattened(mapping)):
        name = names.get(_plain_name(key))
        if name is None:
            # A key that looks like no name may be a secret in the wrong place.
            shown = repr(key) if re.fullmatch(r"(s3\.)?[A-Za-z_.-]{1,30}", key) else "so named"
            hint = _ELSEWHERE.get(key) or suggest(key, names, "options")
            raise ConfigError(f"`storage_options` for {store}:// has no option {shown}", hint=hint)
        read, expected = _READERS.get(name, (str, "one value"))
        try:
            if isinstance(value, Mapping | list | tuple):
                raise ValueError
            value = read(str(value).strip())
        except (KeyError, ValueError):
            raise ConfigError(f"`{key}` in `storage_options` must be {expected}") from None
        if options.setdefault(name, value) != value:
            raise ConfigError(f"`storage_options` gives `{name}` twice", hint="Keep one.")
    return options


def _plain_name(key: str) -> str:
    return re.sub(r"^(aws_|s3_|azure_storage_)", "", re.sub(r"[.-]", "_", key.lower()))


def _flattened(options: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """An empty value, as from `${TOKEN:-}`, leaves its option unset."""
    for key, value in options.items():
        if key in _GROUPS and isinstance(value, Mapping):
            yield from _flattened(value)
        elif value not in (None, ""):
            yield key, value
