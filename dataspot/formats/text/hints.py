"""Which key to set, for a value that looks like a number, a date or a null but is not read so."""

from __future__ import annotations

import re

import pyarrow as pa

_NULL_MARKERS = {"na", "n/a", "#n/a", "<na>", "nat", "null", "(null)", "none", "nil", "\\n"}
_NULL_MARKERS |= {"-", "--", "?", "."}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:[ T,]+\d\d?:\d\d.*)?"
_FIRST_GROUP = r"[+-]?[1-9]\d{0,2}"

_CSV_HINTS = {
    rf"{_FIRST_GROUP},\d{{3}}": "Set csv: {decimal_mark: ','} if the comma starts a fraction, "
    "or csv: {thousands: ','} if it groups digits.",
    rf"{_FIRST_GROUP}\.\d{{3}}": "Set csv: {decimal_mark: '.'} if the point starts a fraction, "
    "or csv: {decimal_mark: ',', thousands: '.'} if it groups digits.",
    r"[+-]?\d*,\d+(?:e[+-]?\d+)?": "For decimal commas, set csv: {decimal_mark: ','}.",
    rf"{_FIRST_GROUP}(?:,\d{{2,3}})*,\d{{3}}(?:\.\d*)?": "Set csv: {thousands: ','}.",
    rf"{_FIRST_GROUP}(?:\.\d{{3}})+(?:,\d*)?": "Set csv: {decimal_mark: ',', thousands: '.'}.",
    rf"{_FIRST_GROUP}(?:\s\d{{3}})+,\d*": "Set csv: {decimal_mark: ',', thousands: ' '}.",
    rf"{_FIRST_GROUP}(?:\s\d{{3}})+(?:\.\d*)?": "Set csv: {thousands: ' '}.",
    rf"{_FIRST_GROUP}(?:['’_]\d{{3}})+(?:[.,]\d*)?": "Set csv.thousands to the grouping mark.",
    rf"\d\d?([/.-])\d\d?\1\d\d(?:\d\d)?{_TIME}": "Say which part is the day with csv.date_formats, "
    "such as ['%d/%m/%Y'] or ['%m/%d/%Y %H:%M'].",
    rf"(?:\d{{4}}(?:([/.])\d\d?\1\d\d?|-\d-\d\d?|-\d\d-\d)"
    rf"|(?:\w+,? )?\d\d?[ .-]*{_MONTH}[ ,-]*\d{{2,4}}"
    rf"|(?:\w+,? )?{_MONTH} \d\d?\w*,? \d{{4}}){_TIME}": "Give the dates' format in "
    "csv.date_formats, such as ['%Y/%m/%d'] or ['%d %b %Y'].",
}
_INFERENCE_HINTS = {
    r"[+-]?0\d+(?:\.\d*)?": "A leading zero makes it text. To read numbers, declare it in types.",
    r"[+-]?\d{16,}(?:\.\d*)?": "float64 would round it. Declare the column in types, as a "
    "decimal(p,s) or as float64.",
    r"[+-]?\d+(?:\.\d+)?": "To read it as a number, declare the column in types.",
    r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?": "For times of day, declare the column as time in types.",
    rf"\d+([/.-])\d\d?\1\d{{4}}{_TIME}": "Write dates in ISO 8601, such as 2026-03-01.",
    r"(?:grand |sub)?totals?:?|sum:?": "A row of totals counts as data: remove it.",
    r"yes|no|y|n|t|f": "For truth values, declare the column as bool in types.",
    r"[+-]?[$€£¥] ?[+-]?[\d.,]+|[+-]?[\d.,]+\s?[%$€£¥]|\([\d.,]+\)|[\d.,]+-|−[\d.,]+": "Write "
    "numbers without units or brackets, and with a leading ASCII minus.",
}
_ZONED = re.compile(r"\d{4}-\d\d-\d\d[T ]\d[\d:.]* ?(?:Z|UTC|[+-][\d:]+)", re.IGNORECASE)


def shorten(value: str) -> str:
    return value if len(value) <= 80 else value[:77] + "..."


def hint_for(value: str, is_csv: bool, declared: pa.DataType | None = None) -> str | None:
    """Hints reach reports that hide values, so they quote nothing but well-known null markers."""
    if is_csv and is_null_marker(value):
        return f"If that means null, set csv: {{null_values: ['{value}']}}."
    if declared is not None:
        if pa.types.is_timestamp(declared) and declared.tz is None and _ZONED.fullmatch(value):
            return "It has an offset: declare the column as 'timestamp[us, UTC]' in types."
        if pa.types.is_timestamp(declared) and re.search(r":\d\d\.\d{7}", value):
            return "For nanoseconds, declare the column as 'timestamp[ns]' in types."
        if pa.types.is_temporal(declared) and is_csv and re.fullmatch(r"\d{8}", value):
            return "Give the dates' format in csv.date_formats, such as ['%Y%m%d']."
    hints = (_CSV_HINTS if is_csv else {}) | (_INFERENCE_HINTS if declared is None else {})
    fitting = (hint for form, hint in hints.items() if re.fullmatch(form, value, re.IGNORECASE))
    return next(fitting, None)


def is_null_marker(value: str) -> bool:
    return value.lower() in _NULL_MARKERS


def is_other_spelling(value: str) -> bool:
    """Whether some `csv` key would make it a number or a date."""
    return any(re.fullmatch(form, value, re.IGNORECASE) for form in _CSV_HINTS)
