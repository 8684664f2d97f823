"""Sets a delivery's bad rows aside, and publishes the others once they pass the gate.

Run: python -m pipelines.quarantine
"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dataspot

CONFIG = Path(__file__).parents[1] / "configs" / "quarantine.yaml"
MOST_REMOVED = 0.05
"""Past this share of a dataset, it is the delivery that is wrong, and not a few of its rows."""
ROUNDS = 2
"""The second takes out the orders of the customers that the first took out."""
CUSTOMERS = 1000


class TooManyBadRows(Exception):
    pass


def quarantine(lake: Path, day: str) -> Path:
    """Returns the folder of the good rows."""
    for area in ("quarantine", "staging"):  # What an earlier attempt left.
        shutil.rmtree(lake / area / day, ignore_errors=True)
    data = lake / "raw" / day
    for number in range(1, ROUNDS + 1):
        bad, good = (lake / area / day / f"round-{number}" for area in ("quarantine", "staging"))
        print(dataspot.split(CONFIG, variables={"DATA": data}, bad=bad, good=good))
        data = good
    for dataset in data.iterdir():
        delivered, left = _rows(lake / "raw" / day / dataset.name), _rows(dataset)
        if left < delivered * (1 - MOST_REMOVED):
            raise TooManyBadRows(f"only {left:,} of {delivered:,} {dataset.name} are good")
    return data


def publish(lake: Path, day: str, staged: Path) -> None:
    """The gate also runs the rules that `split` skips, such as `row_count`."""
    report = dataspot.validate(CONFIG, variables={"DATA": staged})
    report.raise_for_status()
    dataspot.verify(report)
    (lake / "published").mkdir(exist_ok=True)
    staged.rename(lake / "published" / day)


def run(lake: Path, day: str) -> None:
    publish(lake, day, quarantine(lake, day))


def _rows(folder: Path) -> int:
    return sum(pq.read_metadata(file).num_rows for file in folder.glob("*.parquet"))


def deliver(lake: Path, day: str, orders: int, negative_every: int = 500) -> None:
    """Made-up raw data: one customer has no known country, and the first order comes twice."""
    ids = np.append(np.arange(orders), 0)
    cents = np.where(ids % negative_every == 1, -1, 100 * (ids % 1001))
    countries = ["XX", *np.resize(["DE", "FR", "NO"], CUSTOMERS - 1)]
    tables = {
        "customers": {"customer_id": np.arange(CUSTOMERS), "country": countries},
        "orders": {"order_id": ids, "customer_id": (ids + 7) % CUSTOMERS, "cents": cents},
    }
    for name, columns in tables.items():
        (folder := lake / "raw" / day / name).mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / "part.0.parquet")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for day, negative_every in [("2026-03-01", 500), ("2026-03-02", 3)]:
            deliver(Path(folder), day, 200_000, negative_every)
            try:
                run(Path(folder), day)
                print(f"{day}: published\n")
            except (TooManyBadRows, dataspot.NotPassed) as error:
                print(f"{day}: held back, as {error}")


if __name__ == "__main__":
    main()
