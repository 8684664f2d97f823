"""The rules, one class for each kind: `not_null` in YAML is `NotNull` here.

>>> from dataspot.rules import Range
>>> Range("total", min=0).columns
('total',)
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

__all__ = [
    "AcceptedValues",
    "ConvexHull",
    "Disjoint",
    "Drift",
    "Expression",
    "Field",
    "Freshness",
    "Group",
    "Matches",
    "Measure",
    "NotNull",
    "OrderConsistent",
    "Pandera",
    "Parses",
    "Partitions",
    "Range",
    "Recompute",
    "Reconcile",
    "References",
    "RowCount",
    "RowRule",
    "Rule",
    "Schema",
    "SetEqual",
    "SortOf",
    "Sorted",
    "TotalOrder",
    "Unique",
]

KINDS_THAT_RUN_CODE = ("pandera", "recompute", "total_order")
"""Those that can call a user's function. The command asks before it imports any rule."""

if TYPE_CHECKING:
    from dataspot.rules.accepted_values import AcceptedValues
    from dataspot.rules.base import RowRule, Rule
    from dataspot.rules.convex_hull import ConvexHull
    from dataspot.rules.disjoint import Disjoint
    from dataspot.rules.drift import Drift
    from dataspot.rules.expression import Expression
    from dataspot.rules.field import Field
    from dataspot.rules.freshness import Freshness
    from dataspot.rules.group import Group
    from dataspot.rules.matches import Matches
    from dataspot.rules.measure import Measure
    from dataspot.rules.not_null import NotNull
    from dataspot.rules.order_consistent import OrderConsistent
    from dataspot.rules.pandera import Pandera
    from dataspot.rules.parses import Parses
    from dataspot.rules.partitions import Partitions
    from dataspot.rules.range import Range
    from dataspot.rules.recompute import Recompute
    from dataspot.rules.reconcile import Reconcile
    from dataspot.rules.references import References
    from dataspot.rules.row_count import RowCount
    from dataspot.rules.schema import Schema
    from dataspot.rules.set_equal import SetEqual
    from dataspot.rules.sort_of import SortOf
    from dataspot.rules.sorted import Sorted
    from dataspot.rules.total_order import TotalOrder
    from dataspot.rules.unique import Unique
else:
    # Editors read the imports above. A run imports each kind only when it is first used.
    def __getattr__(name):
        if name[:1].isupper():
            from dataspot.rules import base, registry

            if name in ("Rule", "RowRule"):
                return getattr(base, name)
            if found := registry.rule_class(re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()):
                return found
        raise AttributeError(f"there is no rule {name!r}", name=name)

    def __dir__():
        from dataspot.rules.registry import kinds

        return [kind.title().replace("_", "") for kind in kinds()]
