"""Tables on a real PostgreSQL server, and in SQLite, whose defects lie where a page or a gap
would mislead a sample. `bad` rows break all three rules."""

import sqlite3
import sys
from contextlib import closing
from functools import partial

from dataspot.formats.databases.postgres_server import Server
from dataspot.formats.databases.table import Table
from tests.calibration.cells import Case, Cell
from tests.calibration.forcing import FORCING
from tests.postgres import MISSING, programs, shared_server

ROWS, BAD_ROWS, THRESHOLD = 5000, 510, 0.1
_RULES = {
    "range": {"range": "v", "max": 0},
    "unique": {"unique": "k"},
    "references": {"references": "v", "to": "parent"},
}
_METHODS = {"range": "rows", "unique": "index lookup", "references": "index lookup"}
_GOALS = {
    "spot check": {"detect": THRESHOLD},
    "tolerance": {"tolerance": THRESHOLD, "max_draws": 200},
}
_RULES_COLUMNS = """
    v int GENERATED ALWAYS AS (CASE WHEN bad THEN id ELSE -id END) STORED,
    k int GENERATED ALWAYS AS (CASE WHEN bad THEN id - 1000 ELSE id END) STORED
"""
_TABLE = f"CREATE TABLE own (id int, bad boolean, pad text, {_RULES_COLUMNS})"
_MIDDLE = f"n BETWEEN 2001 AND {2000 + BAD_ROWS}"


def _load(bad, pad="''", first=1, last=ROWS):
    return f"INSERT INTO own SELECT n, {bad}, {pad} FROM generate_series({first}, {last}) AS n"


_PARTITIONS = [
    f"CREATE TABLE own_{low} PARTITION OF own FOR VALUES FROM ({low}) TO ({high})"
    for low, high in [(1, 4), (4, 2001), (2001, 2001 + BAD_ROWS), (2001 + BAD_ROWS, 9999)]
]
_LAYOUTS = {
    "a last load that was never analysed": [
        _TABLE,
        _load("false", last=ROWS - BAD_ROWS),
        "VACUUM ANALYZE own",
        _load("true", first=ROWS - BAD_ROWS + 1),
    ],
    "bloat around the good rows": [
        _TABLE,
        f"INSERT INTO own SELECT n * (copy = 1)::int, {_MIDDLE} FROM generate_series(1, {ROWS}) n,"
        f" generate_series(1, CASE WHEN {_MIDDLE} THEN 1 ELSE 10 END) AS copy ORDER BY n",
        "DELETE FROM own WHERE id = 0",
    ],
    "bad rows are narrow": [_TABLE, _load(_MIDDLE, f"repeat('x', (NOT {_MIDDLE})::int * 600)")],
    "bad rows are wide": [_TABLE, _load(_MIDDLE, f"repeat('x', ({_MIDDLE})::int * 1500)")],
    "updated rows": [
        f"{_TABLE} WITH (fillfactor = 60)",
        _load(_MIDDLE),
        *(f"UPDATE own SET pad = '{round_}' WHERE id % 2 = 0 AND NOT bad" for round_ in range(3)),
        "VACUUM own",
        "UPDATE own SET pad = 'again' WHERE bad",
    ],
    "partitions of very different sizes": [
        f"{_TABLE} PARTITION BY RANGE (id)",
        *_PARTITIONS,
        _load(_MIDDLE),
    ],
    "a writer at work": [_TABLE, _load(_MIDDLE)],
}


def _run(*statements):
    with shared_server().session() as sql:
        return [sql(statement) for statement in statements][-1]


def _case(rule, goal, url, surplus, bad, rows):
    datasets = {name: {"database": url, "table": name} for name in ("own", "parent")}
    return Case(
        _RULES[rule] | _GOALS[goal], datasets, (surplus if rule == "unique" else bad) / rows
    )


_INDEXES_AND_PARENT = [
    "CREATE INDEX own_k ON own (k)",
    "CREATE TABLE parent AS SELECT -id AS v FROM own",
    "CREATE INDEX parent_v ON parent (v)",
]
_TRUTH = "SELECT count(*) - count(DISTINCT k), count(*) FILTER (WHERE bad), count(*) FROM own"


def _in_postgres(layout, rule, goal, folder):
    statements = ["DROP TABLE IF EXISTS own, parent", *_LAYOUTS[layout], *_INDEXES_AND_PARENT]
    return _case(rule, goal, shared_server().url(), *_run(*statements, _TRUTH)[0])


def _in_sqlite(rule, goal, folder):
    """Rowids start below zero, and a wide gap precedes each good row."""
    with closing(sqlite3.connect(folder / "own.db")) as connection, connection:
        connection.execute(_TABLE)
        rowid = -1000
        for number in range(1, ROWS + 1):
            bad = 2000 < number <= 2000 + BAD_ROWS
            rowid += 1 if bad else 10
            connection.execute(
                "INSERT INTO own (rowid, id, bad) VALUES (?, ?, ?)", (rowid, number, bad)
            )
        for statement in _INDEXES_AND_PARENT:
            connection.execute(statement)
        return _case(
            rule, goal, f"sqlite:///{folder}/own.db", *connection.execute(_TRUTH).fetchone()
        )


def _writer():
    """Patches by which the defects are there when the snapshot is taken. Before each draw another
    session repairs them, and vacuums, so a run that saw any later state would find none."""
    take_snapshot, draw = Server.take_snapshot, Table.draw

    def spoiled_first(server, tables):
        _run(f"UPDATE own SET bad = true WHERE {_MIDDLE.replace('n ', 'id ')}")
        take_snapshot(server, tables)

    def repaired_first(table, count, rng):
        _run("UPDATE own SET bad = false WHERE bad OR id % 500 = 0", "VACUUM (TRUNCATE off) own")
        return draw(table, count, rng)

    return [(Server, "take_snapshot", spoiled_first), (Table, "draw", repaired_first)]


def _cell(database, defects, rule, goal, write, patches=()):
    scenario, method = f"{rule}, {_METHODS[rule]}, {database}", _METHODS[rule]
    write, patches = partial(write, rule, goal), [*FORCING["streaming lookup"], *patches]
    return Cell(scenario, f"{defects}, {goal}", write, [method], patches)


def cells():
    found = [_cell("SQLite", "gaps", rule, "spot check", _in_sqlite) for rule in _RULES]
    if programs() is None:
        print(f"{MISSING}. Its cells are left out.", file=sys.stderr)
        return found
    settings = [("range", "tolerance"), *((rule, "spot check") for rule in _RULES)]
    for layout in _LAYOUTS:
        write, patches = partial(_in_postgres, layout), _writer() if "writer" in layout else []
        found += [_cell("PostgreSQL", layout, *setting, write, patches) for setting in settings]
    return found
