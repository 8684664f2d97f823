"""Rules on a PostgreSQL table, beside the same checks as SQL, with the server's page counters.

It starts a server of its own. With --data, the table is kept there for the next run.
Run as: python -m benchmarks.databases [--rows N] [--data FOLDER] [--keys]
"""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

from benchmarks.processes import DATASPOT, heading, measure, row, run_once
from tests.postgres import MISSING, Postgres, programs

_SETTINGS = {"shared_buffers": "1GB", "maintenance_work_mem": "1GB", "work_mem": "256MB"}
_CUSTOMERS = 1_000_000
_LOAD = f"""
    CREATE UNLOGGED TABLE orders AS
    SELECT n AS order_id, n * 7919 % {_CUSTOMERS} AS customer_id, (n % 100000)::int AS cents,
        (ARRAY['new', 'paid', 'shipped'])[n % 3 + 1] AS status,
        timestamptz '2026-01-01 00:00Z' + n * interval '0.01 s' AS placed_at
    FROM (SELECT generate_series(1::int8, {{rows}}) AS n) AS numbers
"""
_KEYS = [
    "CREATE INDEX IF NOT EXISTS orders_id ON orders (order_id)",
    "CREATE UNLOGGED TABLE IF NOT EXISTS customers AS"
    f" SELECT generate_series(0::int8, {_CUSTOMERS - 1}) AS customer_id",
    "CREATE INDEX IF NOT EXISTS customers_id ON customers (customer_id)",
    "VACUUM ANALYZE customers",
]
# By name: the rules, and one query that counts the same violations.
_ROW_RULES = {
    "4 row rules": (
        [
            {"not_null": ["order_id", "customer_id"]},
            {"range": "cents", "min": 0},
            {"accepted_values": "status", "values": ["new", "paid", "shipped"]},
            {"range": "placed_at", "min": "2026-01-01T00:00:00Z"},
        ],
        """SELECT count(*) FROM orders WHERE order_id IS NULL OR customer_id IS NULL OR cents < 0
        OR status NOT IN ('new', 'paid', 'shipped') OR placed_at < '2026-01-01 00:00Z'""",
    )
}
_KEY_RULES = {
    "`unique`": (
        [{"unique": "order_id"}],
        "SELECT count(*) - count(DISTINCT order_id) FROM orders",
    ),
    "`references`": (
        [{"references": "customer_id", "to": "customers"}],
        "SELECT count(*) FROM orders o"
        " WHERE NOT EXISTS (SELECT FROM customers c WHERE c.customer_id = o.customer_id)",
    ),
}
_PAGES = """
    SELECT sum(heap_blks_read + heap_blks_hit + coalesce(idx_blks_read + idx_blks_hit, 0))::int8
    FROM pg_statio_user_tables
"""
_OTHER_SESSIONS = """
    SELECT 1 FROM pg_stat_activity
    WHERE backend_type IN ('client backend', 'parallel worker') AND pid <> pg_backend_pid()
"""


def load(server, rows, keys):
    with server.session() as sql:
        if sql("SELECT obj_description(to_regclass('orders'), 'pg_class')") != [(str(rows),)]:
            sql("DROP TABLE IF EXISTS orders")
            sql(_LOAD.format(rows=rows))
            sql("VACUUM ANALYZE orders")  # Or the first scan would have to write every page.
            sql(f"COMMENT ON TABLE orders IS '{rows}'")
        for statement in _KEYS if keys else ():
            sql(statement)


def pages_touched(server):
    """A session reports its counts when it ends. A page that is used twice counts twice."""
    with server.session() as sql:
        while sql(_OTHER_SESSIONS):
            time.sleep(0.02)
        return sql(_PAGES)[0][0]


def compare(server, name, rules, query):
    datasets = {
        table: {"database": server.url(), "table": table} for table in ("orders", "customers")
    }
    datasets["orders"]["rules"] = rules
    config = server.folder / "config.json"
    config.write_text(json.dumps({"datasets": datasets}))
    commands = [
        [*DATASPOT, "validate", config, "--format", "json"],
        [programs() / "psql", "-XAt", server.url(), "-c", query],
    ]
    counters = [pages_touched(server)]
    for command in commands:
        run_once(command)
        counters.append(pages_touched(server))
    our_pages, peer_pages = (after - before for before, after in pairwise(counters))
    ours, peer = measure(*commands)
    if int(peer.output) or {rule["basis"] for rule in ours.report["rules"]} != {"sampled"}:
        sys.exit(f"{name}: SQL found violations, or dataspot did not sample")
    with server.session() as sql:
        ((pages,),) = sql("SELECT pg_relation_size('orders') / 8192")
    row(
        name,
        f"{ours.seconds:.2f} s, {ours.memory}",
        f"{peer.seconds:.1f} s",
        f"{peer.seconds / ours.seconds:.1f}",
        f"{our_pages:,} ({our_pages / pages:.2%})",
        f"{peer_pages:,} ({peer_pages / pages:.0%})",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=10**8)
    parser.add_argument("--data", type=Path, help="a folder for the server; 8 GB for 10^8 rows")
    parser.add_argument("--keys", action="store_true", help="also `unique` and `references`")
    options = parser.parse_args()
    if programs() is None:
        sys.exit(MISSING)
    with ExitStack() as stack:
        if options.data:
            folder = options.data.absolute() / "postgres"
            os.makedirs(folder, exist_ok=True)
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = Postgres(folder, **_SETTINGS)
        stack.callback(server.stop)
        load(server, options.rows, options.keys)
        times = "dataspot: time, memory", "SQL", "SQL ÷ dataspot"
        heading(f"{options.rows:,} rows", *times, "dataspot: pages touched", "SQL: pages touched")
        for name, work in (_ROW_RULES | _KEY_RULES if options.keys else _ROW_RULES).items():
            compare(server, name, *work)


if __name__ == "__main__":
    main()
