"""A source that is neither files nor a frame needs no change to the engine."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa
import pytest

from dataspot import verify
from dataspot.datasets.source import Source
from dataspot.errors import DataError
from dataspot.formats.base import FileReader, Format, Layout

SCHEMA = pa.schema({"k": pa.int64()})


@dataclass(frozen=True)
class Range:
    """The rows of a SQLite table with one value of `day`."""

    database: str
    day: int
    size, version, written, remote, held_key = 0, "", {}, True, None

    @property
    def name(self):
        return f"t, day {self.day}"

    @property
    def partition(self):
        return {"day": pa.scalar(self.day)}

    def open(self, meter, held):
        return Cursor(sqlite3.connect(self.database), self.day)


@dataclass
class Cursor(FileReader):
    connection: sqlite3.Connection
    day: int

    def select(self, what):
        return self.connection.execute(f"SELECT {what} FROM t WHERE day = ?", [self.day]).fetchall()

    def stream(self, unit, columns):
        yield pa.table({"k": [k for (k,) in self.select("k")]}, SCHEMA).select(columns)

    def close(self):
        self.connection.close()


class Queries(Format):
    name, seekable = "sqlite", False

    def inspect(self, source, columns):
        return Layout(SCHEMA, source.select("count(*)")[0])

    def open(self, source, layout, schema):
        return source


@pytest.fixture
def table(lake, monkeypatch):
    path = str(lake.root / "t.db")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE t (day, k)")
        connection.execute("INSERT INTO t VALUES (1, 1), (1, 2), (2, 2), (2, NULL)")
    days = pa.schema({"day": pa.int64()})
    source = Source("a", [Range(path, 1), Range(path, 2)], Queries(), days)
    monkeypatch.setattr("dataspot.engine.run.discover", lambda *_: source)
    return lake


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_rules_run_on_it(table, scheduler):
    rules = "unique: k", "not_null: k", "not_null: k, where: day = 1"
    report = table.run(*rules, scheduler=scheduler)
    assert [(rule.rows, rule.violations) for rule in report.rules] == [(4, 1), (4, 1), (2, 0)]
    assert report.rules[1].witnesses[0].file == "t, day 2"


def test_verify_does_not_vouch_for_rows_without_a_version(table):
    with pytest.raises(DataError, match="does not tell when a file changes"):
        verify(table.run("not_null: k, where: day = 1"))
