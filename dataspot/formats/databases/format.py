"""Reading a table's rows: in a scan, by address, or by key."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError
from dataspot.formats.base import ADDRESS, FileReader, Format, Layout
from dataspot.formats.databases.columns import Column, quoted
from dataspot.formats.databases.narrowing import Narrowing
from dataspot.formats.databases.table import OpenTable, Piece
from dataspot.records import record
from dataspot.values.families import family
from dataspot.values.fields import FieldPath, extract, paths_among, starts_of

if TYPE_CHECKING:
    from dataspot.sql import Expression

_FIRST_BATCH_ROWS, _MAX_BATCH_ROWS = 256, 100_000
_BATCH_BYTES = 8_000_000
_KEYS_PER_LOOKUP = 500
_MEASURED_VALUES = 100


@record
class TableDetail:
    columns: dict[str, Column]
    paths: dict[str, FieldPath]
    """Names such as `tags[]`, which reach into a column."""

    def usable_start(self, index: Sequence[str], names: Collection[str]) -> tuple[str, ...]:
        """The leading columns of an index, as far as they have these names and can be looked up."""
        return tuple(takewhile(lambda name: name in names and self.columns[name].parameter, index))


@record
class TableFormat(Format):
    """Its layouts' `unit_rows` count addresses, of which only some hold a row."""

    name = "database"
    by_address = reads_fields = True
    types: Mapping[str, pa.DataType]

    def inspect(self, source: Any, columns: Collection[str] | None) -> Layout:
        table, names = source.table, source.table.column_names
        wanted = set(names) & {
            s for n in (names if columns is None else columns) for s in starts_of(n)
        }
        described = {
            n: table.column(n, self.types.get(n), source.connection if n in wanted else None)
            for n in names
        }
        schema = pa.schema([column.field for column in described.values()])
        paths = paths_among(schema, columns or ())
        widths = {name: _width(source, described[name].field) for name in sorted(wanted)}
        widths |= {name: widths[path.column] for name, path in paths.items()}
        addresses = [stop - start if table.expected_rows else 0 for start, stop in table.units]
        unit_rows = table.expected_rows / len(addresses)
        return Layout(
            pa.schema([*schema, *(path.field(schema) for path in paths.values())]),
            addresses,
            stored_bytes={n: [int(unit_rows * w)] * len(addresses) for n, w in widths.items()},
            detail=TableDetail(described, paths),
        )

    @property
    def declared(self) -> Collection[str]:
        return self.types

    def open(self, source: Any, layout: Layout, schema: pa.Schema) -> TableReader:
        return TableReader(source, layout.detail)


def _width(source: OpenTable, field: pa.Field) -> float:
    """The bytes of a typical value, for the planner."""
    if family(field.type) not in ("bytes", "nested"):
        return 8
    first = f"SELECT t.{quoted(field.name)} AS v FROM {source.table.sql} AS t"
    size = "sum(length(CAST(v AS text)))"
    sql = f"SELECT {size}, count(*) FROM ({first} LIMIT {_MEASURED_VALUES}) AS s"
    ((characters, count),) = source.connection.rows(sql)
    return 8 + (characters or 0) / max(1, count)


class TableReader(FileReader):
    """Every table that it returns has the rows' addresses too, as the column ADDRESS."""

    def __init__(self, source: OpenTable, detail: TableDetail) -> None:
        self._table, self._connection, self._meter = source.table, source.connection, source.meter
        self._detail = detail

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self.stream_where(unit, columns, [])

    def stream_where(
        self, unit: int, columns: Sequence[str], filters: Sequence[Sequence[Expression]]
    ) -> Iterator[pa.Table]:
        table, count, last = self._table, 0, -1
        narrowing = Narrowing(table, self._detail.columns, filters if table.is_large else [])
        parameters = narrowing.parameters if narrowing.sql else []
        for piece, sql in self._scans(unit, self._selected(columns), narrowing.sql):
            fetch, size = self._connection.cursor(sql, *parameters), _FIRST_BATCH_ROWS
            while len((answer := fetch(size))[0]):
                batch = self._batch(piece, answer, columns, count)
                addresses = batch[ADDRESS].to_numpy()
                if (np.diff(addresses, prepend=last) <= 0).any():
                    raise DataError("the database returned rows out of their order", table.name)
                count, last = count + len(batch), addresses[-1]
                fitting = 1 + _BATCH_BYTES * len(batch) // batch.nbytes
                size = min(_MAX_BATCH_ROWS, 8 * size, fitting)
                yield batch
        if table.pieces is None and count != table.rows:
            raise DataError(
                f"{count:,} rows were read where {table.rows:,} were counted",
                table.name,
                "Its rows differ from one query to the next. Copy them to a table, and check that.",
            )
        if narrowing.sql is None:
            table.note_count(table.units[unit], count)

    def read_at(self, columns: Sequence[str], addresses: np.ndarray) -> list[pa.Table]:
        """The rows at ascending, distinct addresses, in any order."""
        if self._table.pieces is not None:
            queries = self._table.fetches(self._selected(columns), addresses)
            return [self._batch(p, self._connection.columns(sql), columns) for p, sql in queries]
        found = []
        for batch in self.stream(0, columns):
            numbers = batch[ADDRESS].to_numpy()
            found.append(batch.filter(np.isin(numbers, addresses)))
            if numbers[-1] >= addresses[-1]:
                break
        return found

    def look_up(
        self, columns: Sequence[str], values: Mapping[str, Sequence[Any]], limit: int
    ) -> list[pa.Table] | None:
        """At least the rows that have one of these keys, which are plain values by column.

        None if the database cannot be asked for some key, or has more than `limit` such rows.
        """
        if (keys := self._parameters(values)) is None:
            return None
        found = []
        for piece in self._table.pieces or ():
            for at in range(0, len(keys), _KEYS_PER_LOOKUP):
                some = keys[at : at + _KEYS_PER_LOOKUP]
                joined, parameters = self._table.joined_to_keys(piece, list(values), some)
                sql = f"SELECT {self._selected(columns)} FROM {joined} LIMIT {limit + 1}"
                answer = self._connection.columns(sql, *parameters)
                found.append(self._batch(piece, answer, columns))
                if (limit := limit - len(found[-1])) < 0:
                    return None
        return found

    def _parameters(self, values: Mapping[str, Sequence[Any]]) -> list[tuple[Any, ...]] | None:
        """The distinct keys that a row could have."""
        by_column = []
        for name, column in values.items():
            parameter = self._detail.columns[name].parameter
            if parameter is None or None in column:
                return None
            try:
                by_column.append(list(map(parameter, column)))
            except OverflowError:
                return None
        return [key for key in dict.fromkeys(zip(*by_column, strict=True)) if None not in key]

    def _scans(
        self, unit: int, selected: str, condition: str | None
    ) -> Iterator[tuple[Piece | None, str]]:
        table = self._table
        if table.pieces is not None:
            for piece, sql in table.steps(selected, *table.units[unit]):
                yield piece, f"{sql} AND {condition or '1 = 1'}{table.scan_order_sql}"
        else:
            order = f" ORDER BY {table.order_sql}" if table.keeps_order else ""
            yield None, f"SELECT {selected} FROM {table.sql} AS t{order}"

    def _path(self, name: str) -> FieldPath:
        return self._detail.paths.get(name) or FieldPath(name)

    def _stored(self, columns: Sequence[str]) -> list[Column]:
        names = dict.fromkeys(self._path(name).column for name in columns)
        return [self._detail.columns[name] for name in names]

    def _selected(self, columns: Sequence[str]) -> str:
        address = "NULL" if self._table.pieces is None else self._table.address_sql
        return ", ".join([address, *(column.sql for column in self._stored(columns))])

    def _batch(
        self, piece: Piece | None, answer: Sequence[Any], columns: Sequence[str], before: int = 0
    ) -> pa.Table:
        """Without a piece, the rows are numbered from `before`."""
        if piece is None:
            addresses = np.arange(before, before + len(answer[0]))
        else:
            addresses = piece.start + self._table.addresses(answer[0])
        try:
            stored = {
                column.field.name: pa.chunked_array([column.convert(values)])
                for column, values in zip(self._stored(columns), answer[1:], strict=True)
            }
        except DataError as error:
            error.place = self._table.name
            raise
        arrays = [extract(stored[path.column], path.steps) for path in map(self._path, columns)]
        batch = pa.table([*arrays, addresses], [*columns, ADDRESS])
        self._meter.charge(batch.nbytes)
        self._meter.count_decoded(len(batch) * len(stored))
        return batch
