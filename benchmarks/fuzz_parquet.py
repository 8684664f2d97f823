"""Damage small Parquet files, and check how both page readers take it.

    python benchmarks/fuzz_parquet.py --seconds 120

Each damaged file must give a DataError or the right rows, promptly and in little memory, and the
same from both readers. Parquet has no checksum over its metadata, so some damage makes another
valid file: a renamed column, another type or encoding. Rows that differ are accepted only if their
type has changed too, or if pyarrow reads the same.
"""

from __future__ import annotations

import argparse
import faulthandler
import os
import random
import resource
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, product
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq

from dataspot.errors import DataError
from dataspot.formats.parquet import ParquetFormat, thrift
from dataspot.formats.parquet.choice import is_built
from dataspot.storage.files import File, Meter, open_source

MAX_SECONDS = 20
MAX_MEMORY = 600 << 20
READERS = ("python", "native") if is_built() else ("python",)
SPLICES = (
    b"\xff\xff\xff\xff\x07",
    b"\xfe\xff\xff\xff\x0f",
    b"\xfe\xff\xff\xff\x07",
    b"\xfe" + b"\xff" * 8 + b"\x01",
    b"\x19\xfc\xff\xff\xff\x7f",
    b"\x1c" * 60,
    b"\x19" * 60,
    b"\x80" * 12,
    b"\0" * 4,
)


@dataclass
class Sample:
    content: bytes
    table: pa.Table
    regions: list[list[range]]
    """The footer, the page headers, the pages' bodies and the page indexes."""


def samples() -> list[Sample]:
    rows = range(120)
    table = pa.table(
        {
            "id": pa.array(rows),
            "amount": [None if i % 7 == 0 else i / 4 for i in rows],
            "name": [f"name {i % 50}" for i in rows],
            "price": pa.array([Decimal(i) / 100 for i in rows], pa.decimal128(20, 2)),
            "time": pa.array(rows, pa.timestamp("us", "UTC")),
            "tags": [[i] * (i % 3) for i in rows],
        }
    )
    made = []
    for version, index, codec in product(("1.0", "2.0"), (False, True), ("none", "snappy", "gzip")):
        sink = pa.BufferOutputStream()
        pq.write_table(
            table,
            sink,
            row_group_size=60,
            data_page_size=1,
            write_batch_size=10,
            data_page_version=version,
            write_page_index=index,
            write_page_checksum=index,
            compression=codec,
            use_dictionary=["name", "price"],
            use_deprecated_int96_timestamps=codec == "gzip",
            store_schema=version == "1.0",
        )
        content = sink.getvalue().to_pybytes()
        made.append(Sample(content, table, metadata_regions(content)))
    return made


def metadata_regions(content: bytes) -> list[list[range]]:
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    metadata = pq.read_metadata(pa.BufferReader(content))
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    pages_end = 4 + sum(
        group.column(i).total_compressed_size for group in groups for i in range(group.num_columns)
    )
    headers, bodies, at = [], [], 4
    while at < pages_end:
        header, end = thrift.read_value(content, at, thrift.STRUCT)
        headers.append(range(at, end))
        at = end + header[3]
        bodies.append(range(end, at))
    indexes = [[range(pages_end, footer)]] if pages_end < footer else []
    return [[range(footer, len(content))], headers, bodies, *indexes]


def damage(sample: Sample, rng: random.Random) -> bytes:
    content = bytearray(sample.content)
    if rng.random() < 0.02:
        return bytes(content[: rng.randrange(len(content))])
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        at = rng.choice(rng.choice(rng.choice(sample.regions)))
        splice = rng.choice(
            (
                bytes([content[at] ^ 1 << rng.randrange(8)]),
                bytes([(content[at] + rng.choice((-2, 2))) % 256]),
                rng.randbytes(rng.randint(1, 3)),
                rng.choice(SPLICES),
            )
        )
        content[at : at + len(splice)] = splice
    return bytes(content)


def read_every_way(path: Path) -> Iterator[tuple[str, list[pa.ChunkedArray]]]:
    """Each column by page, then by stream. A read that is refused does not stop the others."""
    status = path.stat()
    source = open_source(
        File(str(path), path.name, status.st_size, str(status.st_mtime_ns)), Meter()
    )
    try:
        layout = ParquetFormat().inspect(source, None)
        reader = ParquetFormat().open(source, layout, layout.schema)

        def by_page(unit: int, name: str) -> list[pa.ChunkedArray]:
            starts = reader.block_starts(unit, name)
            assert len(reader.block_claims(unit, name).lows) == len(starts) - 1
            return [reader.read(unit, name, [(0, starts[-1])])]

        def by_stream(unit: int, name: str) -> list[pa.ChunkedArray]:
            return [table[0] for table in reader.stream(unit, [name])]

        refusal = None
        for name, read in product(layout.schema.names, (by_page, by_stream)):
            try:
                parts = [part for unit in range(len(layout.unit_rows)) for part in read(unit, name)]
            except DataError as error:
                refusal = error
            else:
                assert sum(map(len, parts)) == sum(layout.unit_rows)
                yield name, parts
        for unit, rows in enumerate(layout.unit_rows):
            assert sum(map(len, reader.stream(unit, layout.schema.names))) == rows
        if refusal:
            raise refusal
    finally:
        source.close()


def same_values(parts: list[pa.ChunkedArray], expected: pa.ChunkedArray) -> bool:
    if not parts:
        return not len(expected)
    found = pa.concat_arrays([chunk for part in parts for chunk in part.chunks])
    if pa.types.is_timestamp(found.type) and pa.types.is_timestamp(expected.type):
        expected = expected.cast(found.type, safe=False)
    if pa.types.is_floating(found.type) and found.type == expected.type:
        return repr(found.to_pylist()) == repr(expected.to_pylist())
    return bool(found.equals(expected.combine_chunks()))


def judge(path: Path, original: pa.Table) -> str:
    """The outcome, or the message of the refusal."""
    outcome = "read correctly"
    try:
        for name, parts in read_every_way(path):
            if name in original.column_names and same_values(parts, original[name]):
                continue
            outcome = "another valid file"
            if parts and parts[0].type not in original.schema.types:
                continue
            if not any(same_values(parts, column) for column in original.columns):
                peer = pq.ParquetFile(path).read([name], use_threads=False)[name]
                assert same_values(parts, peer), f"wrong rows in {name!r}"
    except DataError as error:
        assert error.place == path.name  # noqa: PT017
        return f"refused: {error}"
    return outcome


def judge_on_both_readers(path: Path, original: pa.Table) -> str:
    outcomes = {}
    for reader in READERS:
        with patch.dict(os.environ, DATASPOT_READER=reader):
            outcomes[reader] = judge(path, original)
    assert len(set(outcomes.values())) == 1, outcomes
    return outcomes["python"].partition(":")[0]


def footer_bit_flips(folder: Path) -> tuple[int, list[tuple[int, int]]]:
    """Changes each bit of a small footer in turn, and scans the file.

    Returns how many of these files pyarrow refuses, and the byte and bit of those that were read.
    """
    path, table = folder / "flipped.parquet", pa.table({"id": [1, 2, 3], "name": list("abc")})
    pq.write_table(table, path, store_schema=False)
    content = path.read_bytes()
    refused, read_anyway = 0, []
    for at, bit in product(metadata_regions(content)[0][0], range(8)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :])
        try:
            pq.ParquetFile(path).read(use_threads=False)
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            refused += 1
            with suppress(DataError):
                list(read_every_way(path))
                read_anyway.append((at, bit))
    return refused, read_anyway


def fuzz(folder: Path, seed: int) -> Iterator[str]:
    """The outcome of each case, without end. A failing case stays in the folder."""
    made, path = samples(), folder / "damaged.parquet"
    for case in count():
        rng = random.Random(f"{seed}/{case}")
        sample = rng.choice(made)
        path.write_bytes(damage(sample, rng))
        yield judge_on_both_readers(path, sample.table)


def peak_memory() -> int:
    """The process's, or Arrow's if that is more: it counts memory that was never touched."""
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    resident *= 1 if sys.platform == "darwin" else 1024
    return max(resident, pa.default_memory_pool().max_memory())


def main() -> None:
    parser = argparse.ArgumentParser(description="Fuzz the reading of Parquet metadata.")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="fuzz-parquet-"))
    print(f"A failing case stays in {folder}")
    faulthandler.enable()
    outcomes: Counter[str] = Counter()
    end = time.monotonic() + options.seconds
    for outcome in fuzz(folder, options.seed):
        faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
        assert peak_memory() < MAX_MEMORY, "a huge allocation"
        outcomes[outcome] += 1
        if time.monotonic() > end:
            break
    faulthandler.cancel_dump_traceback_later()
    for outcome, cases in outcomes.most_common():
        print(f"{cases:>8,} {outcome}")
    print(f"Peak memory: {peak_memory() / 2**20:.0f} MiB")
    for reader in READERS:
        with patch.dict(os.environ, DATASPOT_READER=reader):
            refused, read_anyway = footer_bit_flips(folder)
        print(f"{reader}: read {len(read_anyway)} of {refused} footers that pyarrow refuses")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
