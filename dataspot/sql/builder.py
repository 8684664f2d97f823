"""From sqlglot's tree to ours. Whatever is not named here is refused."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction
from typing import Any

from sqlglot import exp

from dataspot.errors import ConfigError, suggest
from dataspot.sql.casts import TYPE_NAMES
from dataspot.sql.folds import AGGREGATES
from dataspot.sql.functions import ALIASES, FUNCTIONS
from dataspot.sql.numbers import read_number
from dataspot.sql.tokens import CALL, QUOTING, refusal, too_deep
from dataspot.sql.tree import AggregateCall, Node, literal, quote

MAX_DEPTH = 100

_COMPARISONS = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_ARITHMETIC = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "//",
    exp.Mod: "%",
    exp.DPipe: "||",
}
# Syntax that stands for a function: its name, and its arguments as sqlglot calls them.
_AS_CALLS = {
    exp.Pow: ("power", "this", "expression"),
    exp.RegexpFullMatch: ("regexp_full_match", "this", "expression"),
    exp.Substring: ("substring", "this", "start", "length"),
    exp.StrPosition: ("strpos", "this", "substr"),
}
_TYPE_NAMES = {"INT": "INTEGER", "INT128": "HUGEINT", "TEXT": "VARCHAR", "CHAR": "VARCHAR"}
_TYPE_NAMES |= {"TIMESTAMPNTZ": "TIMESTAMP", "DATETIME": "TIMESTAMP"}
_ARITIES = {name: function.arity for name, function in FUNCTIONS.items()}
_ARITIES |= {"nullif": (2, 2), "coalesce": (1, None), "if": (3, 3), "mod": (2, 2), "date": (1, 1)}
_CLOCKS = {"now", "today", "get_current_timestamp", "localtime", "localtimestamp"}
_CLOCKS |= {"current_date", "current_time", "current_timestamp"}
_SUBSET = "docs/sql.md lists what is."


class Builder:
    def __init__(self, text: str, qualifiers: tuple[str, ...], aggregates: bool) -> None:
        self.text, self.qualifiers, self.aggregates = text, qualifiers, aggregates
        self.folds: list[AggregateCall] = []
        self.in_fold = False
        self.depth = 0

    def refuse(self, cause: str, hint: str | None = None) -> ConfigError:
        return refusal(cause, self.text, hint)

    def unsupported(self, node: Any) -> ConfigError:
        if isinstance(node, exp.Window):
            return self.refuse("window functions are not supported", _SUBSET)
        shown = node.sql("duckdb").replace(CALL, "").replace(CALL.upper(), "")
        return self.refuse(f"{quote(shown, 60)} is not supported", _SUBSET)

    def parts(self, node: Any, *names: str, ignore: tuple[str, ...] = ()) -> list[Any]:
        """The named arguments. Any other one is a modifier that would be dropped."""
        for name, value in node.args.items():
            if (
                name not in names + ignore
                and value is not None
                and value is not False
                and value != []
            ):
                raise self.unsupported(node)
        return [node.args.get(name) for name in names]

    def build(self, node: Any) -> Node:
        if node is None:
            raise self.refuse("invalid SQL: a value is missing", QUOTING)
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise too_deep(self.text)
        result = self.operand(node) or self.predicate(node) or self.operation(node)
        self.depth -= 1
        return result

    def node(self, op: str, operands: Any, value: Any = None) -> Node:
        return Node(op, tuple([self.build(operand) for operand in operands]), value)

    def operand(self, node: Any) -> Node | None:
        match node:
            case exp.Paren():
                return self.build(*self.parts(node, "this"))
            case exp.Null():
                return literal(None)
            case exp.Boolean() | exp.RawString() | exp.ByteString() | exp.Literal(is_string=True):
                return literal(node.this)
            case exp.Literal():
                if (number := read_number(node.this)) is None:
                    raise self.refuse(f"{node.this} is not a number")
                return literal(number)
            case exp.Column() | exp.Dot():
                return self.column(node)
            case exp.CurrentDate() | exp.CurrentTime() | exp.CurrentTimestamp():
                raise self.clock()
        return None

    def clock(self) -> ConfigError:
        hint = "Write DATE '${TODAY}', which follows --as-of, so that a run can be repeated."
        return self.refuse("the current date and time are not available", hint)

    def column(self, node: Any) -> Node:
        path: list[Any] = []
        while isinstance(node, exp.Dot):
            node, last = self.parts(node, "this", "expression")
            path.insert(0, last)
        if not isinstance(node, exp.Column):
            raise self.unsupported(node.parent)
        path[:0] = filter(None, self.parts(node, "catalog", "db", "table", "this"))
        if not all(isinstance(part, exp.Identifier) for part in path):
            raise self.refuse("only a column's name can have dots", _SUBSET)
        names = [part.this for part in path]
        name = ".".join(names)
        if name.lower() in _CLOCKS - {"now", "today"} and not path[0].quoted:
            raise self.clock()
        if self.qualifiers and (len(names) < 2 or names[0] not in self.qualifiers):
            choices = " or ".join(f"{side}.{names[-1]}" for side in self.qualifiers)
            raise self.refuse(f"it is unclear whose column {name!r} is", f"Write {choices}.")
        if self.aggregates and not self.in_fold:
            cause = f"column {name!r} is outside any aggregate function"
            raise self.refuse(cause, "Put it inside one, such as sum or max.")
        return Node("column", value=name)

    def predicate(self, node: Any) -> Node | None:
        if op := _COMPARISONS.get(type(node)):
            sides = self.parts(node, "this", "expression")
            if any(type(side) in _COMPARISONS for side in sides):
                raise self.refuse("comparisons cannot be chained", "Use BETWEEN, or AND.")
            return self.node("compare", sides, op)
        match node:
            case exp.And() | exp.Or():
                return self.connect(node)
            case exp.Not():
                return self.node("NOT", self.parts(node, "this"))
            case exp.Is(expression=exp.Null() | exp.Boolean()):
                subject, state, negate = self.parts(node, "this", "expression", "negate")
                return _negated(self.node("IS", [subject], state.args.get("this")), negate)
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                distinct = self.node("IS DISTINCT", self.parts(node, "this", "expression"))
                return _negated(distinct, isinstance(node, exp.NullSafeEQ))
            case exp.Between():
                return self.node("BETWEEN", self.parts(node, "this", "low", "high"))
            case exp.In():
                subject, choices = self.parts(node, "this", "expressions")
                if not choices:
                    raise self.refuse("the list after IN is empty")
                x, *items = self.node("IN", [subject, *choices]).args
                literals = tuple(item.value for item in items if item.op == "literal")
                return Node("IN", (x, *(item for item in items if item.op != "literal")), literals)
            case exp.Like() | exp.ILike():
                return self.like(node, [])
            case exp.Escape(this=exp.Like() | exp.ILike()):
                like, escape = self.parts(node, "this", "expression")
                return self.like(like, [escape])
        return None

    def connect(self, node: Any) -> Node:
        """One node for a whole chain of ANDs or of ORs, however long."""
        terms, stack = [], [node]
        while stack:
            term = stack.pop()
            if isinstance(term, exp.Paren):
                stack += self.parts(term, "this")
            elif type(term) is type(node):
                stack += self.parts(term, "expression", "this")
            else:
                terms.append(term)
        return self.node(node.key.upper(), terms)

    def like(self, node: Any, escape: list[Any]) -> Node:
        *operands, negate = self.parts(node, "this", "expression", "negate")
        return _negated(self.node("call", operands + escape, node.key.upper()), negate)

    def operation(self, node: Any) -> Node:
        if type(node) in _ARITHMETIC:
            ops, operands = [], []
            while op := _ARITHMETIC.get(type(node)):
                node, right = self.parts(node, "this", "expression", ignore=("safe",))
                ops.append(op)
                operands.append(right)
            return self.node("arithmetic", [node, *operands[::-1]], tuple(ops[::-1]))
        if form := _AS_CALLS.get(type(node)):
            return self.call(form[0], [part for part in self.parts(node, *form[1:]) if part])
        match node:
            case exp.Neg():
                return _negative(self.build(*self.parts(node, "this")))
            case exp.Case():
                subject, branches, default = self.parts(node, "this", "ifs", "default")
                pairs = [part for branch in branches for part in self.parts(branch, "this", "true")]
                operands = [*([subject] if subject else []), *pairs, default or exp.Null()]
                return self.node("CASE", operands, subject is not None)
            case exp.Cast():
                operand, to = self.parts(node, "this", "to", ignore=("safe",))
                return self.node("CAST", [operand], (*self.type(to), isinstance(node, exp.TryCast)))
            case exp.Interval():
                return self.interval(
                    *self.parts(node, "this", "unit", ignore=("fraction_in_string",))
                )
            case exp.JSONExtractScalar(expression=exp.Anonymous()):  # As `tokens` rewrote it.
                return self.call(_name(node.expression), [node.this, *node.expression.expressions])
            case exp.JSONExtractScalar():
                hint = "To cast the result, put it in brackets: (payload ->> 'n')::INTEGER."
                raise self.refuse("the path after `->>` must stand alone", hint)
            case exp.Trim():
                *operands, side = self.parts(node, "this", "expression", "position")
                name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(side, "trim")
                return self.call(name, [operand for operand in operands if operand])
            case exp.DayOfWeek(args={"zero_based": True}):  # From EXTRACT(dow FROM x).
                return self.call("dayofweek", self.parts(node, "this", ignore=("zero_based",)))
            case exp.Extract():
                unit, operand = self.parts(node, "this", "expression")
                return self.call("date_part", [exp.Literal.string(unit.name), operand])
            case exp.Filter(this=exp.Anonymous(), expression=exp.Where()):
                function, where = self.parts(node, "this", "expression")
                return self.fold(_name(function), function.expressions, *self.parts(where, "this"))
            case exp.Anonymous():
                name, operands = _name(node), self.parts(node, "this", "expressions")[1] or []
                return (
                    self.fold(name, operands) if name in AGGREGATES else self.call(name, operands)
                )
        raise self.unsupported(node)

    def type(self, node: Any) -> tuple[str, tuple[int, ...]]:
        id_, parameters = self.parts(node, "this", "expressions")
        name = _TYPE_NAMES.get(id_.name, id_.name)
        if name not in TYPE_NAMES or (parameters and name != "DECIMAL"):
            hint = f"The types are: {', '.join(TYPE_NAMES)}."
            raise self.refuse(f"the type {node.sql('duckdb')} is not supported", hint)
        if name != "DECIMAL":
            return name, ()
        size = [int(p.name) if p.name.isdecimal() and len(p.name) < 3 else -1 for p in parameters]
        if len(size) > 2 or not 1 <= size[0] <= 38 or not 0 <= [*size, 0][1] <= size[0]:
            raise self.refuse("DECIMAL(p, s) needs 1 <= p <= 38 and 0 <= s <= p")
        return name, (size[0], [*size, 0][1])

    def interval(self, amount: Any, unit: Any) -> Node:
        if unit is not None and not isinstance(unit, exp.Var):
            raise self.unsupported(unit)
        name, written = unit.name.lower() if unit else "", isinstance(amount, exp.Literal)
        text = f"{amount.name if written else 1} {name}".strip()
        span = Node("CAST", (literal(text),), ("INTERVAL", (), False))
        return span if written else Node("arithmetic", (span, self.build(amount)), ("*",))

    def call(self, name: str, operands: list[Any]) -> Node:
        if name in _CLOCKS:
            raise self.clock()
        if name in ("random", "uuid", "gen_random_uuid"):
            raise self.refuse(f"{name}() is not available", "A rule must be repeatable.")
        if name not in _ARITIES:
            known = [known for known in (*_ARITIES, *AGGREGATES) if known.islower()]
            hint = suggest(name, known, "functions")
            hint = hint if hint.startswith("Did") else _SUBSET
            raise self.refuse(f"the function {name} is not supported", hint)
        least, most = _ARITIES[name]
        if not least <= len(operands) <= (most or len(operands)):
            wanted = least if least == most else f"{least} to {most}" if most else "1 or more"
            noun = "argument" if most == 1 else "arguments"
            raise self.refuse(f"{name} takes {wanted} {noun}, not {len(operands)}")
        op, value = {
            "coalesce": ("coalesce", None),
            "if": ("CASE", False),
            "mod": ("arithmetic", ("%",)),
            "date": ("CAST", ("DATE", (), False)),
        }.get(name, ("call", name))
        return self.node(op, operands, value)

    def fold(self, name: str, operands: list[Any], where: Any = None) -> Node:
        if name not in AGGREGATES:
            raise self.refuse(
                f"{name} is not an aggregate", suggest(name, AGGREGATES, "aggregates")
            )
        if not self.aggregates:
            hint = "This SQL sees one row at a time; `measure` and `reconcile` see groups."
            raise self.refuse(f"the aggregate function {name} cannot be used", hint)
        if self.in_fold:
            raise self.refuse("aggregate functions cannot be nested")
        if distinct := len(operands) == 1 and isinstance(operands[0], exp.Distinct):
            (operands,) = self.parts(operands[0], "expressions")
        elif name == "count" and operands in ([], [exp.Star()]):
            operands = [exp.true()]
        share = Fraction(1, 2)
        if name.startswith("quantile"):
            operands, share = operands[:1], self.share(name, operands[1:])
        if len(operands) != 1:
            raise self.refuse(f"{name} takes 1 argument, not {len(operands)}")
        self.in_fold = True
        argument = self.build(operands[0])
        self.folds.append(
            AggregateCall(name, argument, distinct, where and self.build(where), share)
        )
        self.in_fold = False
        return Node("column", value=str(len(self.folds) - 1))

    def share(self, name: str, operands: list[Any]) -> Fraction:
        is_number = len(operands) == 1 and isinstance(operands[0], exp.Literal)
        share = read_number(operands[0].this) if is_number else None
        if share is None or not 0 <= share <= 1:
            cause = f"the second argument of {name} must be a number from 0 to 1"
            raise self.refuse(cause, f"Write it like {name}(latency, 0.99).")
        return Fraction(str(share))


def _name(function: Any) -> str:
    name = function.name.removeprefix(CALL).lower()
    return ALIASES.get(name, name)


def _negated(node: Node, negate: bool | None) -> Node:
    return Node("NOT", (node,)) if negate else node


def _negative(node: Node) -> Node:
    value = node.value
    if (
        node.op != "literal"
        or isinstance(value, bool)
        or not isinstance(value, int | float | Decimal)
    ):
        return Node("call", (node,), "-")
    return literal(value.copy_negate() if isinstance(value, Decimal) else -value)
