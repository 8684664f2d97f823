"""Walks a tree over the rows of a table, and turns failures into messages for users."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError, ValueInDataError, suggest
from dataspot.sql import casts, declared, functions, operators
from dataspot.sql.tree import Node, columns_of, quote
from dataspot.sql.values import (
    BadRow,
    Datum,
    Unfit,
    as_condition,
    constant,
    is_constant,
    kind,
    load,
    scatter,
    spread,
)
from dataspot.values.inferred import type_error


class Batch:
    """The rows that an expression is evaluated on."""

    def __init__(
        self,
        columns: dict[str, pa.Array],
        count: int,
        zone: str | None,
        fields: declared.Fields | None = None,
        hopeful: bool = True,
    ) -> None:
        self.fields = fields or {}
        self.columns, self.count, self.zone, self.hopeful = columns, count, zone, hopeful

    @classmethod
    def of(cls, table: pa.Table, names: Sequence[str], zone: str | None) -> Batch:
        for name in names:
            if not (found := table.schema.get_all_field_indices(name)):
                hint = suggest(name, table.column_names, "columns")
                raise Unfit(f"there is no column {name!r}", hint=hint)
            if len(found) > 1:
                raise Unfit(f"{len(found)} columns are named {name!r}")
        columns = {name: load(table[name], zone) for name in names}
        fields = {field.name: field for field in map(table.schema.field, names) if field.metadata}
        return cls(columns, table.num_rows, zone, fields)

    def array(self, node: Node) -> pa.Array:
        return spread(self.value(node), self.count)

    def value(self, node: Node) -> Datum:
        try:
            return self._compute(declared.rewritten(node, self.fields) if self.fields else node)
        except Unfit as error:
            error.locate(columns_of([node]))
            raise

    def guarded(self, node: Node, needed: Datum) -> Datum:
        """The node's value in the rows where `needed` is true. Other rows cannot make it fail.

        Filtering costs more than most operations, so all rows are tried first.
        """
        if self.hopeful:
            try:
                return self.value(node)
            except (BadRow, pa.ArrowInvalid):
                pass
        mask = spread(needed, self.count)
        columns = {name: self.columns[name].filter(mask) for name in columns_of([node])}
        result = Batch(columns, mask.true_count, self.zone, self.fields, hopeful=False).value(node)
        return result if is_constant(result) else scatter(result, mask)

    def _compute(self, node: Node) -> Datum:
        args, value = node.args, cast(Any, node.value)
        match node.op:
            case "literal":
                return constant(value)
            case "column":
                return self.columns[value]
            case "AND" | "OR":
                return self._connect(node.op, args)
            case "CASE":
                return self._choose(args[1:], self.value(args[0])) if value else self._choose(args)
            case "coalesce":
                return self._coalesce(args)
            case "IN":
                return self._is_in(self.value(args[0]), args[1:], value)
            case "arithmetic":
                result = self.value(args[0])
                for op, operand in zip(value, args[1:], strict=True):
                    result = operators.calculate(op, result, self.value(operand), self.zone)
                return result
        return self._apply(node.op, value, [self.value(arg) for arg in args])

    def _apply(self, op: str, value: Any, operands: list[Datum]) -> Datum:
        x = operands[0]
        match op:
            case "compare":
                return operators.compare(value, x, operands[1], self.zone)
            case "BETWEEN":
                above = operators.compare(">=", x, operands[1], self.zone)
                return pc.and_kleene(above, operators.compare("<=", x, operands[2], self.zone))
            case "IS DISTINCT":
                return operators.is_distinct(x, operands[1], self.zone)
            case "IS" if value is None:
                return pc.is_null(x)
            case "IS":
                return pc.coalesce(pc.equal(as_condition(x, "IS TRUE or IS FALSE"), value), False)
            case "NOT":
                return pc.invert(as_condition(x, "NOT"))
            case "CAST":
                name, size, lenient = value
                return casts.cast(x, name, size, lenient, self.zone)
            case "AS UUID" | "TO RANK" | "FROM RANK":
                return declared.converted(op, value, x)
        return functions.call(value, operands, self.zone)

    def _connect(self, op: str, terms: Sequence[Node]) -> Datum:
        combine = pc.and_kleene if op == "AND" else pc.or_kleene
        result = as_condition(self.value(terms[0]), op)
        for term in terms[1:]:
            undecided = pc.coalesce(result if op == "AND" else pc.invert(result), True)
            result = combine(result, as_condition(self.guarded(term, undecided), op))
        return result

    def _choose(self, args: Sequence[Node], subject: Datum | None = None) -> Datum:
        """`args` are pairs of a WHEN and its THEN, and the ELSE."""
        remaining, conditions, results = constant(True), [], []
        for when, then in zip(args[:-1:2], args[1::2], strict=True):
            test = self.guarded(when, remaining)
            if subject is not None:
                test = operators.compare("=", subject, test, self.zone)
            taken = pc.and_(remaining, pc.coalesce(as_condition(test, "WHEN"), False))
            remaining = pc.and_not(remaining, taken)
            conditions.append(taken)
            results.append(self.guarded(then, taken))
        *results, result = operators.unify([*results, self.guarded(args[-1], remaining)], self.zone)
        if kind(result) == "null":
            return operators.nulls_like(pa.null(), remaining, result, *results)
        for taken, branch in zip(conditions, results, strict=True):
            result = pc.if_else(taken, branch, result)
        return result

    def _coalesce(self, args: Sequence[Node]) -> Datum:
        missing, results = constant(True), []
        for arg in args:
            results.append(self.guarded(arg, missing))
            missing = pc.and_(missing, pc.is_null(results[-1]))
        results = operators.unify(results, self.zone)
        return results[0] if kind(results[0]) == "null" else pc.coalesce(*results)

    def _is_in(self, x: Datum, items: Sequence[Node], literals: Sequence[Any]) -> Datum:
        found = operators.is_in(x, literals, self.zone) if literals else constant(False)
        for item in items:
            found = pc.or_kleene(found, operators.compare("=", x, self.value(item), self.zone))
        return found


@contextmanager
def explained(text: str, schema: pa.Schema) -> Iterator[None]:
    """Report what goes wrong in evaluating `text` as a DataError."""
    where = f" in {quote(text)}"
    try:
        yield
    except Unfit as error:
        suspects = (error.columns or ()) if error.about_text else ()
        fields = [schema.field(name) for name in suspects if name in schema.names]
        raise type_error(error.cause + where, error.hint, fields) from None
    except BadRow as error:
        if error.redacted is None:
            raise DataError(error.cause + where, hint=error.hint) from None
        raise ValueInDataError(
            error.cause + where, hint=error.hint, redacted=error.redacted + where
        ) from None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        if any(
            sign in str(error).lower() for sign in ("overflow", "out of bounds", "not in range")
        ):
            hint = "Cast a number to HUGEINT or DOUBLE, or a timestamp to TIMESTAMP."
            raise DataError(f"a value overflows its type{where}", hint=hint) from None
        redacted = f"a value cannot be computed{where}"
        raise ValueInDataError(f"{redacted}: {error}", redacted=redacted) from None
