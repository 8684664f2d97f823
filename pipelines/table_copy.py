"""Copies a database table to Parquet, and publishes the copy only if it matches its source.

It uses SQLite, which needs no server. The same gate takes a postgresql:// URL.
Run: python -m pipelines.table_copy
"""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import dataspot

CONFIG = Path(__file__).parents[1] / "configs" / "table_copy.yaml"
SCHEMA = pa.schema({"order_id": pa.int64(), "cents": pa.int64(), "status": pa.string()})
FILES = 10


def export(database: Path, lake: Path, stale_file: int | None = None) -> None:
    """Writes the table in ranges of ids. `stale_file` stays as an earlier export left it."""
    folder = lake / "staging/orders"
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database)) as connection:
        ((last,),) = connection.execute("SELECT max(order_id) FROM orders")
        step = last // FILES + 1
        for number in set(range(FILES)) - {stale_file}:
            query = "SELECT order_id, cents, status FROM orders WHERE order_id BETWEEN ? AND ?"
            rows = connection.execute(query, (number * step, (number + 1) * step - 1)).fetchall()
            table = pa.table(list(zip(*rows, strict=True)), schema=SCHEMA)
            pq.write_table(table, folder / f"part.{number}.parquet")


def publish(database: Path, lake: Path) -> None:
    """Raises NotPassed, and leaves the published copy alone, unless the new one matches."""
    variables = {"DATABASE_URL": f"sqlite:///{database.absolute()}", "LAKE": lake}
    dataspot.validate(CONFIG, variables=variables).raise_for_status()
    shutil.copytree(lake / "staging/orders", lake / "orders", dirs_exist_ok=True)


def open_shop(database: Path, orders: int) -> None:
    """Made-up orders, all of them new."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(
            "CREATE TABLE orders (order_id INTEGER PRIMARY KEY, cents INT, status TEXT)"
        )
        rows = ((number, 99 + number * 37 % 9900) for number in range(orders))
        connection.executemany("INSERT INTO orders VALUES (?, ?, 'new')", rows)


def ship_orders(database: Path) -> None:
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE orders SET status = 'shipped' WHERE order_id % 2 = 0")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        database, lake = Path(folder, "shop.db"), Path(folder, "lake")
        open_shop(database, 1_000_000)
        export(database, lake)
        publish(database, lake)
        print("first copy: published")
        ship_orders(database)
        export(database, lake, stale_file=3)
        try:
            publish(database, lake)
        except dataspot.NotPassed as error:
            print(f"second copy: held back, as {error}")


if __name__ == "__main__":
    main()
