"""The data behind the stored configs and report. They depend on it, so do not change it."""

from datetime import datetime

from tests.rules.lake import Lake


def write(folder):
    lake = Lake(folder)
    for day in (1, 2):
        ids = list(range(1000 * day, 1000 * day + 1000))
        orders = {
            "order_id": ids,
            "customer_id": [number % 50 for number in ids],
            "total": [float(number % 7) for number in ids],
            "country": ["NO", "SE"] * 500,
            "zip": [f"{number:04}" for number in ids],
            "placed_at": [datetime(2026, 3, day, number % 24) for number in ids],
        }
        lake.write({f"orders/day=2026-03-0{day}/part.0.parquet": orders})
    lines = [(order, 1.0, order % 7) for order in range(1000, 2999)]
    lake.parts(
        "lines", dict(zip(["order_id", "price", "qty"], zip(*lines, strict=True), strict=True))
    )
    rows = "".join(f"{number};{'NA' if number == 3 else 'Kari'}\n" for number in range(1, 52))
    lake.write({"customers.txt": "id;name\n" + rows})
