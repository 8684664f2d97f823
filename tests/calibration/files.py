"""Parquet files with pages of chosen sizes, and statistics that are true, absent or false."""

from itertools import accumulate, pairwise

import pyarrow as pa
import pyarrow.parquet as pq

from dataspot.formats.parquet import thrift

_MAGIC_BYTES, _COMPRESSED_SIZE = 4, 3


def write_dataset(folder, table, layout, statistics=True, claimed=None):
    """`layout` lists files, each a list of row groups, each a list of its pages' row counts.

    Files go in folders `part=N`. With `claimed`, a table of numbers with nulls in the same places,
    they hold the values of `table` under the statistics of `claimed`.
    """
    sizes = [sum(map(sum, groups)) for groups in layout]
    for number, (start, stop) in enumerate(pairwise([0, *accumulate(sizes)])):
        content = _encoded(table[start:stop], layout[number], statistics)
        if claimed is not None:
            content = _with_pages_of(content, _encoded(claimed[start:stop], layout[number], True))
        path = folder / f"part={number}" / "data.parquet"
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
    return str(folder)


def _encoded(table, groups, statistics):
    sink, start = pa.BufferOutputStream(), 0
    options = {"compression": "none", "use_dictionary": False, "write_statistics": statistics}
    # At this page size, every chunk of a column ends a page.
    with pq.ParquetWriter(sink, table.schema, data_page_size=1, **options) as writer:
        for pages in groups:
            cuts = list(accumulate(pages, initial=start))
            writer.write_table(pa.concat_tables(table[a:b] for a, b in pairwise(cuts)))
            start = cuts[-1]
    return sink.getvalue().to_pybytes()


def _with_pages_of(real, claimed):
    forged = bytearray(claimed)
    for ours, theirs in zip(_page_bodies(claimed), _page_bodies(real), strict=True):
        assert ours.stop - ours.start == theirs.stop - theirs.start
        forged[ours] = real[theirs]
    return bytes(forged)


def _page_bodies(content):
    at, footer = _MAGIC_BYTES, len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    while at < footer:
        header, start = thrift.read_value(content, at, thrift.STRUCT)
        at = start + header[_COMPRESSED_SIZE]
        yield slice(start, at)
