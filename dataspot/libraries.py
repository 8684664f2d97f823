"""Recognises the objects of other libraries without importing those libraries."""

from __future__ import annotations

import sys


def is_from(library: str, value: object, *classes: str) -> bool:
    """Whoever holds an instance of one of these classes has imported its library already."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, c) for c in classes))
