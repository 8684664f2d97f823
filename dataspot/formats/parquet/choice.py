"""Chooses the page reader. The compiled core is optional."""

from __future__ import annotations

import os
from functools import cache
from importlib.util import find_spec
from typing import Literal

from dataspot.errors import ConfigError

ReaderName = Literal["native", "python"]
HOW_TO_BUILD = (
    "Install Rust 1.88 or later, then repeat your `pip install` with `--force-reinstall --no-deps`."
)


@cache
def is_built() -> bool:
    return find_spec("dataspot.formats.parquet._core") is not None


def reader_name() -> ReaderName:
    """The reader that DATASPOT_READER forces, or else the fastest that is installed."""
    match os.environ.get("DATASPOT_READER", ""):
        case "":
            return "native" if is_built() else "python"
        case "python":
            return "python"
        case "native" if is_built():
            return "native"
        case "native":
            raise ConfigError("the native reader is not built", "DATASPOT_READER", HOW_TO_BUILD)
        case other:
            raise ConfigError(
                f"there is no reader {other!r}", "DATASPOT_READER", "Use 'native' or 'python'."
            )
