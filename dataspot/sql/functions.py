"""The scalar functions: their names, the arguments that they take, and what computes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.records import record
from dataspot.sql import calendar, casts, json_text, numbers, operators, text, times
from dataspot.sql.values import TEXT, Datum, Unfit, constant, is_constant, keep, kind, null, rowwise

# For each kind of parameter: what it takes, and the type that a null or a string literal gets.
_PARAMETERS = {
    "number": ({"number"}, pa.int64()),
    "integer": ({"number"}, pa.int64()),
    "text": ({"text"}, TEXT),
    "date": ({"date", "timestamp"}, pa.date32()),
    "temporal": ({"date", "timestamp", "time", "interval"}, pa.date32()),
    "signed": ({"number", "interval"}, pa.int64()),
    "sized": ({"text", "list"}, TEXT),
    "path": ({"text", "number"}, TEXT),
}
_WANTED = {
    "number": "a number",
    "integer": "an integer",
    "text": "text",
    "date": "a date or timestamp",
    "temporal": "a date or timestamp",
    "signed": "a number",
    "sized": "text",
    "path": "a JSON path or an integer",
}


@record
class Function:
    """In `signature`, "x?" may be left out, "x!" must be a constant, and "..." takes anything."""

    signature: str
    compute: Callable[..., Datum]
    takes_zone: bool = False

    @property
    def arity(self) -> tuple[int, int | None]:
        if self.signature == "...":
            return 1, None
        most = len(self.signature.split())
        return most - self.signature.count("?"), most


def call(name: str, operands: Sequence[Datum], zone: str | None) -> Datum:
    function = FUNCTIONS[name]
    compute = partial(function.compute, zone=zone) if function.takes_zone else function.compute
    if function.signature == "...":
        return compute(*operands)
    parameters = function.signature.split()
    arguments = [_argument(name, p, x) for p, x in zip(parameters, operands, strict=False)]
    if any(is_constant(x) and not x.is_valid for x in arguments):
        return operators.nulls_like(pa.null(), *operands)
    result = compute(*arguments)
    if kind(result) != "bool" and any(kind(x) == "null" for x in operands):
        return operators.nulls_like(pa.null(), result)  # The true type is unknown.
    return result


def _argument(name: str, parameter: str, x: Datum) -> Datum:
    family = parameter.rstrip("?!")
    kinds, default = _PARAMETERS[family]
    if "!" in parameter and not is_constant(x):
        raise Unfit(f"the unit, format, path or number of places in {name} must be a constant")
    if kind(x) == "null":
        return operators.nulls_like(default, x)
    if kind(x) == "text" and is_constant(x):
        x = casts.read_literal(x, null(default))
    if family == "integer" and pa.types.is_decimal(x.type) and x.type.scale == 0:
        x = x.cast(pa.int64())
    is_fraction = kind(x) == "number" and x.type != pa.int64()
    if kind(x) not in kinds or (is_fraction and family in ("integer", "path")):
        hint = "Convert it with CAST or TRY_CAST."
        raise Unfit(f"{name} needs {_WANTED[family]}, not {{}}", x, hint=hint)
    return x


def _on_doubles(kernel: Callable[..., Datum], signature: str = "number") -> Function:
    return Function(signature, lambda *operands: kernel(*map(numbers.to_double, operands)))


def _log(first: Datum, second: Datum | None = None) -> Datum:
    if second is None:
        return pc.log10(first)
    return numbers.calculate("/", pc.log10(second), pc.log10(first))


def _sign(x: Datum) -> Datum:
    above, below = (kernel(x, 0.0).cast(pa.int64()) for kernel in (pc.greater, pc.less))
    return pc.subtract(above, below)


def _abs(x: Datum) -> Datum:
    if kind(x) == "number":
        return pc.abs_checked(x)
    return pc.abs_checked(times.ticks(x)).cast(pa.duration(times.unit_of(x)))


def _negate(x: Datum) -> Datum:
    if kind(x) == "number":
        return pc.negate_checked(x)
    return times.calculate("*", x, constant(-1), None)


def _round(mode: str, x: Datum, places: Datum | None = None) -> Datum:
    return numbers.rounded(x, 0 if places is None else places.as_py(), mode)


def _extreme(op: str, *operands: Datum, zone: str | None) -> Datum:
    def better(a: Datum, b: Datum) -> Datum:
        if kind(a) == "null":
            return a
        return pc.coalesce(pc.if_else(operators.compare(op, b, a, zone), b, a), a, b)

    return reduce(better, operators.unify(operands, zone))


def _nullif(a: Datum, b: Datum, zone: str | None) -> Datum:
    return a if kind(a) == "null" else keep(a, operators.is_distinct(a, b, zone))


def _length(x: Datum) -> Datum:
    return (pc.utf8_length(x) if kind(x) == "text" else pc.list_value_length(x)).cast(pa.int64())


def _date_diff(unit: Datum, start: Datum, end: Datum, zone: str | None) -> Datum:
    return calendar.date_diff(unit.as_py(), start, end, zone)


def _search(kernel: Callable[..., Datum], one: Callable[..., bool] | None = None) -> Function:
    signature = "text text" if one else "text text text?"
    return Function(signature, text.with_options(kernel, pa.bool_(), one))


def _replace_one(whole: str, old: str, new: str) -> str:
    return whole.replace(old, new) if old else whole


FUNCTIONS = {
    "-": Function("signed", _negate),
    "abs": Function("signed", _abs),
    "round": Function("number integer!?", partial(_round, numbers.HALF_AWAY)),
    "trunc": Function("number integer!?", partial(_round, "towards_zero")),
    "floor": Function("number", partial(_round, "down")),
    "ceil": Function("number", partial(_round, "up")),
    "sign": _on_doubles(_sign),
    "sqrt": _on_doubles(pc.sqrt),
    "exp": _on_doubles(pc.exp),
    "ln": _on_doubles(pc.ln),
    "log": _on_doubles(_log, "number number?"),
    "log2": _on_doubles(pc.log2),
    "log10": _on_doubles(pc.log10),
    "power": _on_doubles(pc.power, "number number"),
    "isnan": _on_doubles(pc.is_nan),
    "isinf": _on_doubles(pc.is_inf),
    "isfinite": _on_doubles(pc.is_finite),
    "greatest": Function("...", partial(_extreme, ">"), takes_zone=True),
    "least": Function("...", partial(_extreme, "<"), takes_zone=True),
    "nullif": Function("...", _nullif, takes_zone=True),
    "length": Function("sized", _length),
    "strlen": Function("text", pc.binary_length),
    "lower": Function("text", pc.utf8_lower),
    "upper": Function("text", pc.utf8_upper),
    "trim": Function("text text?", text.trimmer(pc.utf8_trim, str.strip)),
    "ltrim": Function("text text?", text.trimmer(pc.utf8_ltrim, str.lstrip)),
    "rtrim": Function("text text?", text.trimmer(pc.utf8_rtrim, str.rstrip)),
    "substring": Function("text integer integer?", text.slicer(text.substring_bounds)),
    "left": Function("text integer", text.slicer(lambda n: (0, n))),
    "right": Function("text integer", text.slicer(lambda n: (-n, None if n else 0))),
    "replace": Function("text text text", text.with_options(text.replace, TEXT, _replace_one)),
    "concat": Function("...", lambda *parts: text.concat(*map(casts.to_text, parts))),
    "strpos": Function("text text", text.position),
    "split_part": Function("text text integer", partial(rowwise, text.split_part, TEXT)),
    "lpad": Function("text integer text", partial(rowwise, partial(text.pad, True), TEXT)),
    "rpad": Function("text integer text", partial(rowwise, partial(text.pad, False), TEXT)),
    "starts_with": _search(pc.starts_with, str.startswith),
    "ends_with": _search(pc.ends_with, str.endswith),
    "contains": _search(pc.match_substring, str.__contains__),
    "LIKE": _search(text.like),
    "ILIKE": _search(text.ilike),
    "regexp_matches": _search(text.regexp_matches),
    "regexp_full_match": _search(text.regexp_full_match),
    "regexp_replace": Function(
        "text text text text?", text.with_options(text.regexp_replace, TEXT)
    ),
    "json_extract": Function("text path!", json_text.at_path(json_text.as_json, TEXT)),
    "json_extract_string": Function("text path!", json_text.at_path(json_text.as_text, TEXT)),
    "json_exists": Function("text path!", json_text.at_path(lambda _: True, pa.bool_(), False)),
    "json_type": Function("text path!?", json_text.at_path(json_text.type_name, TEXT)),
    "json_array_length": Function(
        "text path!?", json_text.at_path(json_text.array_length, pa.int64())
    ),
    "json_valid": Function("text", json_text.is_valid),
    **{part: Function("temporal", partial(calendar.date_part, part)) for part in calendar.PARTS},
    "date_part": Function("text! temporal", lambda unit, x: calendar.date_part(unit.as_py(), x)),
    "date_trunc": Function("text! date", lambda unit, x: calendar.date_trunc(unit.as_py(), x)),
    "date_diff": Function("text! date date", _date_diff, takes_zone=True),
    "last_day": Function("date", calendar.last_day),
    "strftime": Function("date text!", calendar.strftime),
    "strptime": Function("text text!", partial(calendar.strptime, False)),
    "try_strptime": Function("text text!", partial(calendar.strptime, True)),
    "make_date": Function("integer integer integer", calendar.make_date),
    "to_timestamp": Function("number", calendar.to_timestamp, takes_zone=True),
}

ALIASES = {
    "ceiling": "ceil",
    "pow": "power",
    "len": "length",
    "array_length": "length",
    "char_length": "length",
    "lcase": "lower",
    "ucase": "upper",
    "substr": "substring",
    "instr": "strpos",
    "prefix": "starts_with",
    "suffix": "ends_with",
    "dayofmonth": "day",
    "weekday": "dayofweek",
    "weekofyear": "week",
    "datepart": "date_part",
    "datetrunc": "date_trunc",
    "datediff": "date_diff",
    "ifnull": "coalesce",
    "mean": "avg",
    "quantile": "quantile_disc",
}
