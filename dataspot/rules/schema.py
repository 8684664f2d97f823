from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, Field

from dataspot import figures
from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import Part
from dataspot.datasets.rows import Rows, position_of
from dataspot.formats.base import Format
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import Estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.scope import Scope, Side, open_sides
from dataspot.methods.tally import Example, ViolationCount, merge_tallies, tally_of
from dataspot.requests import Scan, Steps, Want
from dataspot.rules.base import Context, Rule
from dataspot.rules.by_file import ByFile
from dataspot.rules.parses import unparsable
from dataspot.values import uuids
from dataspot.values.arrays import as_mask, whole
from dataspot.values.families import family
from dataspot.values.fields import (
    elements,
    holds_elements,
    is_path,
    own_columns,
    starts_of,
    value_field,
)
from dataspot.values.inferred import is_alias
from dataspot.values.meanings import declared_type
from dataspot.values.type_names import check_type_name, parse_type, type_matches

_NOTES_SHOWN = 3
_LITERALS = ("number", "bool")


def _known(name: str) -> str:
    check_type_name(name)
    return name


class Schema(Rule):
    """Every file has these columns, with these types."""

    kind = "schema"
    broken_by_removing = "no rows"
    has_rate = False
    takes_nulls = False
    subject: dict[str, Annotated[str, AfterValidator(_known)]] = Field(min_length=1)
    allow_extra: bool = Field(True, description="Whether files may have more columns.")

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def file_by_file(self) -> ByFile:
        return ByFile()

    def checks(self, context: Context) -> Steps[list[Check]]:
        (side,) = yield from open_sides(Want(context.dataset, (), self.where, peek=[*self.subject]))
        reading = None if side.dataset.seekable else Estimate()
        return [Fact(side, partial(self._find, context, side), reading)]

    def _find(self, context: Context, side: Side) -> Steps[Measurement]:
        dataset = side.dataset
        faults = [
            Example(position_of(part.number, 0), note=note, whole_file=True)
            for part in dataset.parts
            for note in self._mismatches(dataset, part)
        ]
        misfits = ViolationCount()
        if not faults and not dataset.seekable:
            misfits = yield from self._misfits(context, dataset)
            faults += misfits.examples
        elif not faults and dataset.table is not None:
            yield from self._read_declared(context, dataset)
        remark = f"these columns and types are in {figures.count(len(dataset.parts), 'file')}"
        if dataset.table is not None:
            remark = "the table has these columns and types"
        if notes := list(dict.fromkeys(example.note for example in faults)):
            remark = "; ".join(map(str, notes[:_NOTES_SHOWN]))
            if len(notes) > _NOTES_SHOWN:
                remark += f"; and {len(notes) - _NOTES_SHOWN:,} more"
        elif not dataset.parts:
            remark = "no file in scope"
        found = finding(remark, faults, decoded=not dataset.seekable, empty=not dataset.parts)
        return replace(found, seen=misfits) if misfits.count else found

    def _mismatches(self, dataset: Dataset, part: Part) -> Iterator[str]:
        stored, folders = part.layout.schema, dataset.source.partitions
        for name, wanted in self.subject.items():
            if name in part.file.partition:
                actual = folders.field(name).type
                if not type_matches(wanted, actual) and not _spells(part, name, wanted):
                    yield f"partition column {name!r} is {actual}, not {wanted}"
            elif name not in stored.names or is_alias(stored.field(stored.names.index(name))):
                yield f"column {name!r} is missing"
            else:
                for index in stored.get_all_field_indices(name):
                    actual = declared_type(value_field(stored.field(index)))
                    if part.table and name not in part.format.declared:
                        actual = part.table.proven_type(name, actual)
                    if _contradicts(dataset.source.format, actual, wanted):
                        yield f"column {name!r} is {actual}, not {wanted}"
        if not self.allow_extra:
            expected = {*self.subject, *part.file.partition}
            for field in stored:
                if is_path(field) and field.name in self.subject:
                    expected.update(starts_of(field.name))
            for name in own_columns(stored):
                if name not in expected:
                    yield f"column {name!r} is not expected"

    def _read_declared(self, context: Context, dataset: Dataset) -> Steps[None]:
        """Only reading shows that a table's column has the type that `types` gives it."""
        if columns := [name for name in self.subject if name in dataset.source.format.declared]:
            (side,) = yield from open_sides(Want(context.dataset, columns))
            yield from Scan[int](side.dataset, columns, len, sum)

    def _misfits(self, context: Context, dataset: Dataset) -> Steps[ViolationCount]:
        """Text files have no types, so every value must be readable as the stated one."""
        types = {name: self.subject[name] for name in dataset.stored([*self.subject])}
        columns = [name for name, wanted in types.items() if not type_matches(wanted, pa.string())]
        want = Want(context.dataset, columns, self.where, as_text=columns, elements=columns)
        (side,) = yield from open_sides(want)
        step = partial(_misfit_rows, dataset.source.format, side.scope, columns, types)
        scan = Scan(side.dataset, side.scope.reading(columns), step, merge_tallies)
        return (yield from scan) if columns else ViolationCount()


def _contradicts(format: Format, actual: pa.DataType, wanted: str) -> bool:
    if pa.types.is_null(actual) or type_matches(wanted, actual):
        return False
    # Of the text formats, only JSON tells a number from text.
    literal = family(actual) in _LITERALS, family(_readable(wanted) or pa.null()) in _LITERALS
    return format.seekable or (format.name == "jsonl" and literal[0] != literal[1])


def _spells(part: Part, name: str, wanted: str) -> bool:
    text = part.constant(pa.field(name, pa.string()))
    return not _misfit(part.format, text, wanted)[0]


def _misfit_rows(
    format: Format, scope: Scope, columns: list[str], types: dict[str, str], rows: Rows
) -> ViolationCount:
    tallies, rows = [], scope.live(rows)
    for name in columns:
        if holds_elements(rows.table.schema.field(name)):
            offsets, text = elements(rows.table[name])
            misfits_before = np.append(0, np.cumsum(_misfit(format, text, types[name])))
            bad = np.diff(misfits_before[offsets]) > 0
        else:
            bad = _misfit(format, whole(rows.table[name]), types[name])
        reasons = {f"column {name!r} has a value that is no {types[name]}": bad}
        tallies.append(tally_of(rows, np.flatnonzero(bad), [name], reasons=reasons))
    return merge_tallies(tallies)


def _misfit(format: Format, text: pa.Array, wanted: str) -> np.ndarray:
    if (type_ := _readable(wanted)) is not None:
        return as_mask(pc.and_(text.is_valid(), unparsable(format, text, type_)))
    if type_matches(wanted, pa.uuid()):
        return as_mask(pc.invert(pc.match_substring_regex(text, uuids.PATTERN)))
    # Nested values come as JSON.
    bracket = "[" if "list" in wanted.lower().partition("<")[0] else "{"
    return as_mask(pc.invert(pc.starts_with(text, bracket)))


def _readable(wanted: str) -> pa.DataType | None:
    """The type to read text as; None for a nested one."""
    try:
        return pa.float64() if wanted.lower() in ("decimal", "numeric") else parse_type(wanted)
    except ValueError:
        return None
