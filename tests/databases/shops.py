"""An empty database of either kind, in which tests make tables and run rules.

shop.sql("CREATE TABLE a (k int)")
assert shop.check("unique: k").violations == 0
"""

import json
import sqlite3
import time
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq

import dataspot


class Shop:
    """Rules belong to dataset `a`. Datasets `a` and `b` are the tables of those names."""

    url: str

    def __init__(self, folder):
        self.folder = folder
        self.datasets = {name: {"database": self.url, "table": name} for name in "ab"}

    def insert(self, table, rows):
        if rows:
            values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
            self.sql(f"INSERT INTO {table} VALUES {values}")

    def parquet(self, name, columns):
        """Makes a dataset a Parquet file."""
        pq.write_table(pa.table(columns), self.folder / f"{name}.parquet")
        self.datasets[name] = {"path": f"{name}.parquet"}

    def config(self, *rules, **keys):
        """A rule is YAML, as within {...}, or a mapping. `keys` are those of dataset `a`."""
        lines = ["datasets:"]
        for name, own in self.datasets.items():
            own = own | keys if name == "a" else own
            lines += [f"  {name}:", *(f"    {key}: {json.dumps(v)}" for key, v in own.items())]
            if name == "a":
                texts = (f"{{{r}}}" if isinstance(r, str) else json.dumps(r) for r in rules)
                lines += ["    rules:", *(f"      - {text}" for text in texts)]
        (self.folder / "gate.yaml").write_text("\n".join(lines) + "\n")
        return self.folder / "gate.yaml"

    def run(self, *rules, mode=None, scheduler="sync", seed=1, as_of=None, **keys):
        config = self.config(*rules, **keys)
        return dataspot.validate(config, mode=mode, scheduler=scheduler, seed=seed, as_of=as_of)

    def check(self, rule, **options):
        return self.run(rule, **options).rules[0]

    def violations(self, *rules, **options):
        """For each rule its exact count, or its message if it has none."""
        results = self.run(*rules, mode="exact", **options).rules
        return [r.message if r.violations is None else r.violations for r in results]


class SqliteShop(Shop):
    url = "sqlite:///shop.db"

    def sql(self, script):
        with closing(sqlite3.connect(self.folder / "shop.db")) as connection:
            connection.executescript(script)

    def numbers(self, count):
        """SQL for a table of the numbers `n` from 1."""
        step = f"SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count}"
        return f"(WITH RECURSIVE s(n) AS ({step}) SELECT n FROM s)"


class PostgresShop(Shop):
    def __init__(self, folder, server, session):
        self.server, self.url, self.sql = server, server.url(), session
        self.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        self.sql("GRANT USAGE ON SCHEMA public TO public")
        super().__init__(folder)

    def numbers(self, count):
        return f"generate_series(1, {count}) AS n"

    def wait_for_no_connection(self):
        """A server process ends, and reports its counters, a moment after its client leaves."""
        for _ in range(2000):
            if not self.sql("SELECT 1 FROM pg_stat_activity WHERE application_name = 'dataspot'"):
                return
            time.sleep(0.01)
        raise AssertionError("a connection was left open")

    def as_reader(self, grants):
        """From now on the rules run as a user who has only these privileges."""
        self.sql(f"DROP ROLE IF EXISTS reader; CREATE ROLE reader LOGIN PASSWORD 'reads'; {grants}")
        for keys in self.datasets.values():
            keys["database"] = self.server.url("reader", "reads")


def literal(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value)
