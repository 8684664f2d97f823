"""The benchmarks' data. It is written once for each size and writer, and then kept."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

ROWS_PER_FILE = 5_000_000
SMALL_ROWS = 5_000
ROWS_PER_CUSTOMER = 100
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_UUID_DIGITS = [place for place in range(36) if place not in (8, 13, 18, 23)]


def scattered(ids):
    """A bijection of the 64-bit integers, so distinct ids give distinct tokens."""
    words = ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (words ^ (words >> np.uint64(31))).view(np.int64)


def uuids(ids):
    octets = np.stack([scattered(ids), scattered(~ids)], axis=1).view(np.uint8)
    text = np.full((len(ids), 36), ord("-"), np.uint8)
    text[:, _UUID_DIGITS] = _HEX[np.stack([octets >> 4, octets & 15], axis=2).reshape(-1, 32)]
    return pa.array(text.view("S36").ravel(), pa.binary(36)).cast(pa.string())


def customer_count(rows):
    return max(1, rows // ROWS_PER_CUSTOMER)


def orders(ids, rows):
    rng = np.random.default_rng(ids[0])
    return pa.table(
        {
            "id": ids,
            "customer": rng.integers(customer_count(rows), size=len(ids)),
            "amount": rng.integers(100_000, size=len(ids)) / 100,
        }
    )


def tokens(ids, rows):
    return pa.table({"token": scattered(ids)})


def keys(ids, rows):
    return pa.table({"uuid": uuids(ids), "basket": ids // 4, "line": (ids % 4).astype(np.int32)})


def _by_duckdb(table, path):
    import duckdb

    duckdb.connect(config={"threads": 1}).from_arrow(table).write_parquet(str(path))


def _by_polars(table, path):
    import polars as pl

    pl.from_arrow(table).write_parquet(path)


def _in_small_row_groups(table, path):
    pq.write_table(table, path, row_group_size=SMALL_ROWS)


def _with_page_index(table, path):
    pq.write_table(table, path, write_page_index=True)


# `token` has files of its own, so that what one case reads fits in memory.
KINDS = {
    "pyarrow": (orders, pq.write_table),
    "indexed": (orders, _with_page_index),
    "groups": (orders, _in_small_row_groups),
    "duckdb": (orders, _by_duckdb),
    "polars": (orders, _by_polars),
    "tokens": (tokens, pq.write_table),
    "keys": (keys, pq.write_table),
    "csv": (orders, pyarrow.csv.write_csv),
}


def ensure(root: Path, kind: str, rows: int, rows_per_file: int = ROWS_PER_FILE) -> Path:
    """A folder with `orders` and `customers`, written with the writer's defaults."""
    folder = root / f"{kind}-{rows}-{rows_per_file}"
    if not (folder / "complete").exists():
        # In a process of its own: children inherit this one's peak memory as their own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_write, folder, kind, rows, rows_per_file).result()
    return folder


def _write(folder, kind, rows, rows_per_file):
    make, write = KINDS[kind]
    extension = "csv" if kind == "csv" else "parquet"
    for name in ("orders", "customers"):
        (folder / name).mkdir(parents=True, exist_ok=True)

    def write_part(start):
        table = make(np.arange(start, min(rows, start + rows_per_file)), rows)
        write(table, folder / "orders" / f"part-{start // rows_per_file:05}.{extension}")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_part, range(0, rows, rows_per_file)))
    customers = pa.table({"id": np.arange(customer_count(rows))})
    write(customers, folder / "customers" / f"part-00000.{extension}")
    (folder / "complete").touch()
