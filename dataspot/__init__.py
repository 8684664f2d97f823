"""Gate data releases by spot checks with true confidence bounds."""

from importlib import import_module
from typing import TYPE_CHECKING

from dataspot.errors import ConfigError, DataError, DataspotError, NotVerified
from dataspot.version import __version__

__all__ = [
    "ConfigError",
    "DataError",
    "DataspotError",
    "NotPassed",
    "NotVerified",
    "Report",
    "RowRule",
    "RuleResult",
    "Witness",
    "__version__",
    "register",
    "rules",
    "split",
    "validate",
    "verify",
]

if TYPE_CHECKING:
    from dataspot import rules
    from dataspot.api import NotPassed, Report, split, validate
    from dataspot.gate import verify
    from dataspot.results import RuleResult, Witness
    from dataspot.rules.base import RowRule
    from dataspot.rules.registry import register
else:
    # Imported on first use, so that `dataspot --help` does not wait for Arrow.
    _HOMES = {
        **dict.fromkeys(["NotPassed", "Report", "split", "validate"], "api"),
        **dict.fromkeys(["RuleResult", "Witness"], "results"),
        "RowRule": "rules.base",
        "register": "rules.registry",
        "verify": "gate",
    }

    def __getattr__(name):
        if name == "rules":
            return import_module("dataspot.rules")
        if name not in _HOMES:
            raise AttributeError(f"module 'dataspot' has no attribute {name!r}")
        return getattr(import_module(f"dataspot.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
