"""Makes SQL follow what a column's writer declared, where its Arrow type does not say it all.

Ordered categories and UUIDs both arrive as text. An operation that compares them is rewritten just
before it runs, so that it compares the categories' ranks, or one spelling of each UUID.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

import pyarrow as pa

from dataspot.sql import casts
from dataspot.sql.tree import AggregateCall, Node
from dataspot.sql.values import TEXT, Datum, Unfit, is_constant, kind, load, null, on_arrays
from dataspot.values.categories import categories_of, has_own_order, sortable
from dataspot.values.meanings import is_uuid, require_comparable
from dataspot.values.uuids import uuid_text

Fields = Mapping[str, pa.Field]
"""By name, the columns that have metadata. No other column needs a rewrite."""

_ORDERS = ("<", "<=", ">", ">=", "BETWEEN", "greatest", "least")
_EQUALITIES = ("=", "<>", "IS DISTINCT", "IN", "nullif")
_UUID_SPELLING = re.compile(r"\{?(?:[0-9a-fA-F]-?){32}\}?")


def rewritten(node: Node, fields: Fields) -> Node:
    """The node with its own operands converted. Deeper nodes are rewritten when they run."""
    name = _name(node)
    if name not in ("IS", "length"):
        _require_comparable(node.args, fields)
    if name == "CASE" and node.value:
        node = _with_uuids(node, [0, *range(1, len(node.args) - 1, 2)], fields)
    compared = range(len(node.args)) if name in (*_ORDERS, *_EQUALITIES) else _results(node)
    node = _with_uuids(node, compared, fields)
    return _with_ranks(node, fields) if name in _ORDERS else node


def converted(op: str, field: pa.Field, x: Datum) -> Datum:
    """The result of a node that `rewritten` added."""
    if kind(x) == "null":
        return x
    if op == "AS UUID":
        if kind(x) == "text" and is_constant(x):
            return pa.scalar(_uuid_literal(x.as_py()), TEXT)
        return on_arrays(uuid_text, x) if kind(x) in ("text", "binary") else x
    categories = load(categories_of(field), None)
    if op == "FROM RANK":
        return on_arrays(categories.take, x)
    if kind(x) == "text" and is_constant(x):
        x = casts.read_literal(x, null(categories.type))
    if kind(x) != kind(categories):
        raise Unfit("cannot compare ordered categories of {} with {}", categories, x)
    return on_arrays(lambda values: sortable(field, values), x)


def require_aggregable(fold: AggregateCall, fields: Fields) -> None:
    if fold.distinct or fold.function != "count":
        _require_comparable([fold.argument], fields)
    if fold.function in ("min", "max", "median", "quantile_disc", "quantile_cont"):
        for field in filter(has_own_order, _sources([fold.argument], fields)):
            raise Unfit(
                f"{fold.function} cannot follow the declared order of column {field.name!r}",
                hint="Rank its values with CASE, or CAST it to VARCHAR for the alphabetical order.",
            )


def _name(node: Node) -> str:
    return str(node.value) if node.op in ("compare", "call") else node.op


def _results(node: Node) -> Sequence[int]:
    """The places of the operands whose values the node can give back unchanged."""
    name, count = _name(node), len(node.args)
    if name == "CASE":  # An optional subject, pairs of WHEN and THEN, and ELSE.
        return [*range(2 if node.value else 1, count - 1, 2), count - 1]
    if name == "nullif":
        return [0]
    return range(count) if name in ("coalesce", "greatest", "least") else []


def _sources(nodes: Sequence[Node], fields: Fields) -> list[pa.Field]:
    """The fields whose values these nodes can give back unchanged."""
    found = []
    for node in nodes:
        if node.op == "column" and node.value in fields:
            found.append(fields[str(node.value)])
        found += _sources([node.args[place] for place in _results(node)], fields)
    return found


def _require_comparable(nodes: Sequence[Node], fields: Fields) -> None:
    for field in _sources([node for node in nodes if node.op == "column"], fields):
        require_comparable(field)


def _with_uuids(node: Node, places: Sequence[int], fields: Fields) -> Node:
    """If one of these operands is a UUID, the others are read as UUIDs too."""
    uuids = [at for at in places if any(map(is_uuid, _sources([node.args[at]], fields)))]
    if not uuids:
        return node
    others = set(places) - set(uuids)
    args = [Node("AS UUID", (arg,)) if at in others else arg for at, arg in enumerate(node.args)]
    if node.op == "IN" and isinstance(node.value, tuple):
        node = replace(node, value=tuple(map(_uuid_literal, node.value)))
    return replace(node, args=tuple(args))


def _uuid_literal(value: Any) -> Any:
    """As in DuckDB, hyphens and braces are optional. Other text stays, and equals no UUID."""
    return str(UUID(value)) if isinstance(value, str) and _UUID_SPELLING.fullmatch(value) else value


def _with_ranks(node: Node, fields: Fields) -> Node:
    ordered = list(filter(has_own_order, _sources(node.args, fields)))
    if not ordered:
        return node
    first = ordered[0]
    for other in ordered:
        if not load(categories_of(other), None).equals(load(categories_of(first), None)):
            raise Unfit(
                f"columns {first.name!r} and {other.name!r} declare different orders of "
                "categories, so they cannot be compared",
                hint="Write them with the same categories.",
            )
    ranked = replace(node, args=tuple(Node("TO RANK", (arg,), first) for arg in node.args))
    return Node("FROM RANK", (ranked,), first) if node.op == "call" else ranked
