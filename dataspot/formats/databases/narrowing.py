"""A condition that lets the server hold back rows that no rule's `where` would keep.

It may keep too many, since each rule still applies its own `where`, but never too few.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dataspot.formats.databases.columns import Column, integer_parameter, quoted
from dataspot.formats.databases.table import Table

if TYPE_CHECKING:
    from dataspot.sql import Expression
    from dataspot.sql.tree import Node

_MAX_VALUES = 100
"""Of all rules together. Testing more would be slow, and SQLite limits a condition's depth."""
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_BEFORE, _AFTER = timedelta(days=2), timedelta(days=3)
"""From the start of a literal's day. No time of day or pair of zones moves it further."""


class Narrowing:
    def __init__(
        self, table: Table, columns: Mapping[str, Column], filters: Sequence[Sequence[Expression]]
    ) -> None:
        """`filters` has the terms of each rule that shares the scan."""
        self._table, self._columns, self._values = table, columns, 0
        self.parameters: list[str] = []
        by_rule = [self._leading(terms) for terms in dict.fromkeys(map(tuple, filters))]
        self.sql = None
        if by_rule and all(by_rule) and self._values <= _MAX_VALUES:
            # CASE keeps the server from using an index, which would change the order of rows.
            self.sql = f"CASE WHEN {' OR '.join(by_rule)} THEN 1 ELSE 0 END = 1"

    def _leading(self, terms: Sequence[Expression]) -> str:
        """Stops at a term that the server cannot test, which might raise an error on any row."""
        conditions = []
        for term in terms:
            if (condition := self._term(term.root)) is None:
                break
            conditions.append(condition)
        return " AND ".join(conditions)

    def _term(self, node: Node) -> str | None:
        operator, operands = str(node.value), node.args
        if node.op == "compare" and operator in _MIRRORED and operands[0].op != "column":
            operator, operands = _MIRRORED[operator], operands[::-1]
        if not operands or operands[0].op != "column":
            return None
        column, values = self._columns.get(str(operands[0].value)), map(_literal, operands[1:])
        if node.op == "compare" and operator in _MIRRORED:
            tests, joint = [(operator, next(values))], ""
        elif node.op == "BETWEEN":
            tests, joint = list(zip((">=", "<="), values, strict=True)), " AND "
        elif node.op == "IN" and isinstance(node.value, tuple) and node.value:
            tests, joint = [("=", value) for value in node.value], " OR "
        else:
            return None
        if column is None or column.parameter is None:
            return None
        bound = len(self.parameters)
        conditions = [self._test(column, *test) for test in tests]
        if None in conditions:
            del self.parameters[bound:]
            return None
        self._values += len(tests)
        return f"({joint.join(map(str, conditions))} OR {self._table.is_stray(column)})"

    def _test(self, column: Column, operator: str, value: Any) -> str | None:
        sql, type_ = f"t.{quoted(column.field.name)}", column.field.type
        if pa.types.is_integer(type_) and type(value) is int:
            return None if integer_parameter(value) is None else f"{sql} {operator} {value}"
        # Every collation finds equal text equal, but each has its own order.
        if type_ == pa.string() and type(value) is str and operator == "=" and value.isprintable():
            self.parameters.append(value)
            return f"{column.sql} = {self._table.parameter_mark}{len(self.parameters)}"
        if pa.types.is_temporal(type_) and isinstance(value, str):
            return _near_day(sql, operator, str(value))
        return None


class _Moment(str):
    """The text of a literal such as DATE '2026-03-01', which is never compared as text."""


def _literal(node: Node) -> Any:
    if node.op == "CAST" and isinstance(node.value, tuple) and node.args[0].op == "literal":
        is_moment = node.value[0].startswith(("DATE", "TIMESTAMP"))
        return _Moment(node.args[0].value) if is_moment else None
    return node.value if node.op == "literal" else None


def _near_day(sql: str, operator: str, text: str) -> str | None:
    try:
        day = date.fromisoformat(text[:10])
        low, high = f"{sql} >= '{day - _BEFORE} 00:00Z'", f"{sql} <= '{day + _AFTER} 00:00Z'"
    except (ValueError, OverflowError):
        return None
    if day.isoformat() != text[:10]:
        return None
    return {"=": f"({low} AND {high})", ">": low, "<": high}[operator[0]]
