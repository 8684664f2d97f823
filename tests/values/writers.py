"""A column of every type that pyarrow, pandas, Polars and DuckDB write, and what each makes of it.

Each type lists three values. Where its storage sorts in another way than its values, they show it.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

LEVELS = ["low", "medium", "high"]
UUIDS = [UUID(int=n << 120 | 0xABCDEF) for n in (0x0A, 0x7F, 0xFE)]
WORDS = ["Z", "a", "é"]
BYTES = [b"Az", b"a0", b"zz"]
SIGNED = [-100, 2, 11]
FLOATS = [-1.5, 0.25, 10.0]
DECIMALS = [Decimal("-10.25"), Decimal("2.50"), Decimal("11.00")]
DATES = [date(1969, 12, 31), date(2026, 3, 1), date(2026, 11, 2)]
MOMENTS = [datetime(1969, 12, 31, 23), datetime(2026, 3, 1, 9), datetime(2026, 3, 1, 10, 0, 1)]
INSTANTS = [moment.replace(tzinfo=UTC) for moment in MOMENTS]
TIMES = [time(0, 0, 1), time(9, 30), time(23, 59, 59)]
LENGTHS = [timedelta(seconds=-5), timedelta(hours=9), timedelta(days=256)]
LISTS = [[], [1, 2], [2, 1]]
STRUCTS = [{"x": 1, "y": "a"}, {"x": 1, "y": "b"}, {"x": 2, "y": "a"}]


@dataclass(frozen=True)
class Type:
    values: object
    """The three values, as the writer holds them."""
    takes: str = "equality literals order"
    """Rules that need anything else must refuse the column."""
    containers: str = "parquet arrow frame"


def unordered(values, **more):
    return Type(values, "equality literals", **more)


def keys_only(values, **more):
    return Type(values, "equality", **more)


def nulls_only(values, **more):
    return Type(values, "", **more)


class Writer:
    """`frame` has a column for each type. `picks` are each row's index of a value, or None."""

    types: dict

    def __init__(self, container):
        self.container = container
        found = {n: t if isinstance(t, Type) else Type(t) for n, t in self.types.items()}
        self.types = {n: t for n, t in found.items() if container in t.containers}

    def dataset(self, picks, path):
        frame = self.frame(picks)
        if self.container == "frame":
            return frame
        path = path.with_suffix(f".{self.container}")
        getattr(self, f"write_{self.container}")(frame, path)
        return path


def _row_columns(picks):
    return {"n": range(len(picks)), "one": [1] * len(picks)}


def _text(value):
    if isinstance(value, list | dict | pl.Series):
        return "nested"
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.0f} seconds"
    return value.decode() if isinstance(value, bytes) else str(value)


def _dictionary(values, **options):
    return pa.DictionaryArray.from_arrays(pa.array([0, 1, 2], pa.int8()), values, **options)


def _extension(type_, values):
    return pa.ExtensionArray.from_storage(type_, pa.array(values, type_.storage_type))


class PyArrow(Writer):
    types = {  # noqa: RUF012
        **{name: pa.array(SIGNED, name) for name in ("int8", "int16", "int32", "int64")},
        **{f"uint{n}": pa.array([1, 2, 2**n - 1], f"uint{n}") for n in (8, 16, 32, 64)},
        **{name: pa.array(FLOATS).cast(name) for name in ("float16", "float32", "float64")},
        **{
            f"decimal{n}": pa.array(DECIMALS, getattr(pa, f"decimal{n}")(9, 2))
            for n in (32, 64, 128, 256)
        },
        **{name: pa.array(WORDS, name) for name in ("string", "large_string", "string_view")},
        **{name: pa.array(BYTES, name) for name in ("binary", "large_binary", "binary_view")},
        "fixed_size_binary": pa.array(BYTES, pa.binary(2)),
        "bool": pa.array([False, True, True]),
        "date32": pa.array(DATES),
        "date64": pa.array(DATES, pa.date64()),
        "time32": pa.array(TIMES, pa.time32("s")),
        "time64": pa.array(TIMES, pa.time64("ns")),
        "timestamp": pa.array(MOMENTS, pa.timestamp("s")),
        "zoned": pa.array(INSTANTS, pa.timestamp("ns", "Asia/Tokyo")),
        "duration": pa.array(LENGTHS, pa.duration("ms")),
        "uuid": _extension(pa.uuid(), [value.bytes for value in UUIDS]),
        "json": _extension(pa.json_(), ["1", "[]", "true"]),
        "bool8": _extension(pa.bool8(), [0, 2, -1]),
        "dictionary": _dictionary(WORDS[::-1]),
        "ordered": _dictionary(LEVELS, ordered=True),
        "ordered_numbers": Type(_dictionary([3, 1, 2], ordered=True), containers="arrow frame"),
        "list": keys_only(pa.array(LISTS)),
        "large_list": keys_only(pa.array(LISTS, pa.large_list(pa.int8()))),
        "list_view": keys_only(pa.array(LISTS, pa.list_view(pa.int8())), containers="arrow frame"),
        "fixed_size_list": keys_only(
            pa.array([[1, 1], [1, 2], [2, 1]], pa.list_(pa.int8(), 2)), containers="arrow frame"
        ),
        "struct": keys_only(pa.array(STRUCTS)),
        "map": nulls_only(pa.array([[("a", n)] for n in SIGNED], pa.map_("string", "int8"))),
        "opaque": nulls_only(_extension(pa.opaque(pa.int64(), "money", "vendor"), SIGNED)),
    }

    def frame(self, picks):
        indices = pa.array(picks, pa.int8())
        columns = {name: self._take(type_.values, indices) for name, type_ in self.types.items()}
        return pa.table(columns | _row_columns(picks))

    def _take(self, values, indices):
        if values.type in (pa.string_view(), pa.binary_view()):
            return values.cast(pa.large_binary()).take(indices).cast(values.type)
        return values.take(indices)

    def write_parquet(self, frame, path):
        pq.write_table(frame, path, row_group_size=2, write_page_index=True)

    def write_arrow(self, frame, path):
        with pa.ipc.new_file(path, frame.schema) as writer:
            writer.write_table(frame, max_chunksize=2)

    def answer(self, name):
        """Each value's rank, and its text."""
        values = self.types[name].values
        objects = values.to_pylist()
        keys = values.indices.to_pylist() if getattr(values.type, "ordered", False) else objects
        if "order" not in self.types[name].takes:
            keys = list(map(str, objects))
        return [sorted(set(keys)).index(key) for key in keys], list(map(_text, objects))


class Pandas(Writer):
    types = {  # noqa: RUF012
        **{name: pd.Series(SIGNED, dtype=name) for name in ("Int8", "Int64", "int64[pyarrow]")},
        "UInt64": pd.Series([1, 2, 2**64 - 1], dtype="UInt64"),
        **{name: pd.Series(FLOATS, dtype=name) for name in ("float32", "float64", "Float64")},
        **{name: pd.Series(WORDS, dtype=name) for name in ("str", "string", "object", "category")},
        "boolean": pd.Series([False, True, True], dtype="boolean"),
        "datetime": pd.Series(MOMENTS),
        "zoned": pd.Series(INSTANTS).dt.tz_convert("America/New_York"),
        "timedelta": pd.Series(LENGTHS),
        "decimal": pd.Series(DECIMALS),
        "date": pd.Series(DATES),
        "time": pd.Series(TIMES),
        "bytes": pd.Series(BYTES),
        "uuid": pd.Series(UUIDS),
        "ordered": pd.Series(pd.Categorical(LEVELS, ["none", *LEVELS], ordered=True)),
        "ratings": pd.Series(pd.Categorical([1, 3, 5], range(1, 6), ordered=True)),
        "cut": Type(pd.Series(pd.cut([1, 7, 15], [0, 5, 10, 20])), containers="frame"),
        "sparse": Type(pd.Series(FLOATS, dtype="Sparse[float]"), containers="frame"),
        **{
            f"period_{unit}": pd.Series(pd.PeriodIndex(DATES, freq=unit))
            for unit in ("M", "Q", "W", "D", "h")
        },
        "interval": unordered(pd.Series(pd.IntervalIndex.from_breaks([0.0, 5.0, 10.0, 20.0]))),
        "list": keys_only(pd.Series(LISTS)),
    }

    def frame(self, picks):
        labels = [-1 if pick is None else pick for pick in picks]
        columns = {name: type_.values.reindex(labels).array for name, type_ in self.types.items()}
        return pd.DataFrame(columns | _row_columns(picks))

    def write_parquet(self, frame, path):
        frame.to_parquet(path, row_group_size=2)

    def write_arrow(self, frame, path):
        frame.to_feather(path, chunksize=2)

    def answer(self, name):
        values = self.types[name].values
        keys = values.map(tuple) if name == "list" else values
        return pd.factorize(keys, sort=True)[0].tolist(), list(map(_text, values))


class Polars(Writer):
    types = {  # noqa: RUF012
        **{str(t): pl.Series(SIGNED, dtype=t) for t in (pl.Int8, pl.Int16, pl.Int32, pl.Int64)},
        **{str(t): pl.Series(FLOATS, dtype=t) for t in (pl.Float16, pl.Float32, pl.Float64)},
        "UInt64": pl.Series([1, 2, 2**64 - 1], dtype=pl.UInt64),
        "Int128": pl.Series([-(2**127), 255, 2**127 - 1], dtype=pl.Int128),
        "UInt128": pl.Series([255, 256, 2**128 - 1], dtype=pl.UInt128),
        "Decimal": pl.Series(DECIMALS),
        "Boolean": pl.Series([False, True, True]),
        "String": pl.Series(WORDS),
        "Binary": pl.Series(BYTES),
        "Categorical": pl.Series(WORDS[::-1], dtype=pl.Categorical),
        "Enum": pl.Series(LEVELS, dtype=pl.Enum(["é;1", *LEVELS])),
        "Date": pl.Series(DATES),
        "Time": pl.Series(TIMES),
        "Datetime": pl.Series(MOMENTS, dtype=pl.Datetime("ms")),
        "zoned": pl.Series(INSTANTS).dt.convert_time_zone("Europe/Berlin"),
        "Duration": pl.Series(LENGTHS),
        "List": keys_only(pl.Series(LISTS)),
        "Struct": keys_only(pl.Series(STRUCTS)),
        "enums": keys_only(pl.Series([[n] for n in LEVELS], dtype=pl.List(pl.Enum(LEVELS)))),
        "wide": keys_only(pl.Series([[-1], [2**100], [0]], dtype=pl.List(pl.Int128))),
    }

    def frame(self, picks):
        indices = pl.Series(picks, dtype=pl.UInt32)
        columns = {name: type_.values.gather(indices) for name, type_ in self.types.items()}
        return pl.DataFrame(columns | _row_columns(picks))

    def write_parquet(self, frame, path):
        frame.write_parquet(path, row_group_size=2)

    def write_arrow(self, frame, path):
        frame.write_ipc(path)

    def answer(self, name):
        values = self.types[name].values
        ordered = values.unique().sort().to_list()
        return [ordered.index(value) for value in values.to_list()], list(map(_text, values))


def _sql(type_, values):
    return [f"'{value}'::{type_}" for value in map(_text, values)]


_UUIDS = _sql("UUID", UUIDS)
_INTERVALS = _sql("INTERVAL", ["5 days 01:00:00", "1 month 1 day", "256 days"])


class DuckDB(Writer):
    types = {  # noqa: RUF012
        **{name: _sql(name, SIGNED) for name in ("TINYINT", "INTEGER", "BIGINT", "HUGEINT")},
        "UBIGINT": _sql("UBIGINT", [1, 2, 2**64 - 1]),
        **{name: _sql(name, FLOATS) for name in ("FLOAT", "DOUBLE")},
        **{f"DECIMAL{n}": _sql(f"DECIMAL({n}, 2)", DECIMALS) for n in (4, 18, 38)},
        "BOOLEAN": ["false", "true", "true"],
        "VARCHAR": _sql("VARCHAR", WORDS),
        "BLOB": _sql("BLOB", BYTES),
        "DATE": _sql("DATE", DATES),
        **{name: _sql(name, TIMES) for name in ("TIME", "TIME_NS")},
        **{name: _sql(name, MOMENTS) for name in ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_NS")},
        "TIMESTAMPTZ": _sql("TIMESTAMPTZ", INSTANTS),
        "UUID": _UUIDS,
        "INTERVAL": _INTERVALS,
        "equal_intervals": _sql("INTERVAL", ["1 month", "30 days", "720 hours 1 second"]),
        "JSON": _sql("JSON", ["1", "[]", "true"]),
        # In Parquet, DuckDB writes an ENUM as plain text, and reads it back as that.
        "ENUM": Type(_sql("ENUM('low', 'medium', 'high')", LEVELS), containers="frame"),
        "LIST": keys_only([f"{values}::INTEGER[]" for values in LISTS]),
        "STRUCT": keys_only(list(map(str, STRUCTS))),
        "uuids": keys_only([f"[{value}]" for value in _UUIDS]),
        "intervals": keys_only([f"{{'wait': {value}}}" for value in _INTERVALS]),
        "MAP": nulls_only([f"MAP {{1: {n}}}" for n in SIGNED]),
        "VARIANT": nulls_only([f"({n})::VARIANT" for n in SIGNED], containers="frame"),
        "BIGNUM": nulls_only(_sql("BIGNUM", SIGNED), containers="frame"),
    }

    def frame(self, picks):
        columns = [
            f'[{", ".join(type_.values)}][pick + 1] AS "{name}"'
            for name, type_ in self.types.items()
        ]
        rows = ", ".join(f"({row}, {'NULL' if p is None else p})" for row, p in enumerate(picks))
        return duckdb.sql(
            f"SELECT {', '.join(columns)}, n, 1 AS one FROM (VALUES {rows}) t(n, pick)"
        )

    def write_parquet(self, frame, path):
        frame.write_parquet(str(path))

    def answer(self, name):
        rows = ", ".join(f"({n}, {value})" for n, value in enumerate(self.types[name].values))
        rank = "dense_rank() OVER (ORDER BY k) - 1" if self.types[name].takes else "n"
        query = f"SELECT {rank}, k::VARCHAR FROM (VALUES {rows}) t(n, k) ORDER BY n"
        ranks, texts = zip(*duckdb.sql(query).fetchall(), strict=True)
        return ranks, [text.replace("'", "") for text in texts]
