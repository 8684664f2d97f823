"""Database URLs. No message here quotes one, since it may hold a password."""

from __future__ import annotations

import re

_SCHEME = re.compile(r"(?i)(postgres(?:ql)?|sqlite)(?:\+\w+)?://")
"""SQLAlchemy's URLs name a driver after the plus sign."""
_ENCODE = "In a password, write @ as %40, / as %2F, ? as %3F, % as %25 and a space as %20."


def is_database_url(text: str) -> bool:
    return _SCHEME.match(text) is not None


def sqlite_file(url: str) -> str | None:
    """The path in a SQLite URL, as it is written."""
    found = re.fullmatch(r"(?is)sqlite(?:\+\w+)?:///([^\0]+)", url)
    return found[1] if found else None


def checked_url(url: str) -> str:
    """The URL with its usual scheme. Raises ValueError."""
    url = url.strip()
    if not (scheme := _SCHEME.match(url)):
        raise ValueError("write it like postgresql://user@host/shop or sqlite:///shop.db.")
    rest = url[scheme.end() :]
    if scheme[1].lower() == "sqlite":
        if not sqlite_file(url):
            raise ValueError("write sqlite:///shop.db, or sqlite:////data/shop.db from the root.")
        return f"sqlite://{rest}"
    # libpq would take a piece of such a password for the host, and print it.
    credentials = rest.rpartition("@")[0]
    if re.search(r"[@/?]", credentials) or re.search(r"[\s\0]|%(?![0-9A-Fa-f]{2})", rest):
        raise ValueError(f"the URL has a character that must be percent-encoded. {_ENCODE}")
    return f"postgresql://{rest}"
