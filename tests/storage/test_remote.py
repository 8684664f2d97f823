"""Object storage, on moto's S3 server at a loopback address."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.errors import ConfigError, DataError, OverBudget
from dataspot.formats.ipc import IpcFormat
from dataspot.formats.parquet import ParquetFormat
from dataspot.storage import remote
from dataspot.storage.files import File, Meter, open_source

TABLE = pa.table({"x": np.random.default_rng(0).random(400_000)})
PAGES = 20


@pytest.fixture(scope="module")
def store(s3):
    filesystem = s3.filesystem
    files = {}
    for name in ("indexed", "bare", "arrow"):
        with filesystem.open_output_stream(f"lake/{name}") as sink:
            if name == "arrow":
                with pa.ipc.new_file(sink, TABLE.schema) as writer:
                    writer.write_table(TABLE, 100_000)
            else:
                pq.write_table(TABLE, sink, use_dictionary=False, write_page_index=name != "bare")
            files[name] = File(f"lake/{name}", name, sink.tell(), "1", filesystem=filesystem)
    return SimpleNamespace(log=s3.log, **files)


def open_reader(store, file, format=None, allowance=None):
    store.log.clear()
    format, source = format or ParquetFormat(), open_source(file, Meter(allowance=allowance))
    layout = format.inspect(source, ["x"])
    return format.open(source, layout, layout.schema), source.meter, layout


def assert_counted(store, meter):
    assert meter.requests == len(store.log)
    assert meter.bytes_read == sum(request[1] for request in store.log)


def test_a_small_footer_takes_one_request(store):
    _, meter, _ = open_reader(store, store.bare)
    assert [method for method, *_ in store.log] == ["HEAD", "GET"]
    assert_counted(store, meter)


def test_with_an_index_only_drawn_pages_are_fetched(store):
    reader, meter, _ = open_reader(store, store.indexed)
    assert reader.read(0, "x", [(70_000, 70_001)])[0] == TABLE["x"][70_000]
    assert len(reader.block_claims(0, "x").lows) == PAGES
    assert meter.requests == 2 + 3
    assert meter.bytes_read < store.indexed.size / 10
    assert_counted(store, meter)


def test_neighbouring_pages_share_a_request(store):
    reader, meter, _ = open_reader(store, store.indexed)
    found = reader.read(0, "x", [(0, 60_000), (300_000, 300_001)])
    assert found.to_pylist() == TABLE["x"].take([*range(60_000), 300_000]).to_pylist()
    assert meter.requests == 2 + 1 + 2
    assert_counted(store, meter)


@pytest.mark.parametrize(("strategy", "requests"), [("walk", PAGES + 1), ("fetch", 1)])
def test_without_an_index_either_strategy_gives_the_same(store, monkeypatch, strategy, requests):
    monkeypatch.setenv(remote.STRATEGY_VARIABLE, strategy)
    reader, meter, _ = open_reader(store, store.bare)
    assert reader.read(0, "x", [(70_000, 70_001)])[0] == TABLE["x"][70_000]
    lows = TABLE["x"].to_numpy().reshape(PAGES, -1).min(axis=1)
    assert reader.block_claims(0, "x").lows == lows.tolist()
    assert meter.requests == 2 + requests
    assert_counted(store, meter)


def test_a_budget_always_walks(store, monkeypatch):
    monkeypatch.setenv(remote.STRATEGY_VARIABLE, "fetch")
    reader, meter, _ = open_reader(store, store.bare, allowance=300_000)
    assert len(reader.read(0, "x", [(0, 1)])) == 1
    with pytest.raises(OverBudget):
        list(reader.stream(0, ["x"]))
    assert_counted(store, meter)


@pytest.mark.parametrize(("name", "format"), [("bare", ParquetFormat()), ("arrow", IpcFormat())])
def test_streaming(store, name, format):
    reader, meter, layout = open_reader(store, getattr(store, name), format)
    tables = [t for unit in range(len(layout.unit_rows)) for t in reader.stream(unit, ["x"])]
    assert pa.concat_tables(tables) == TABLE
    assert meter.bytes_read < 1.05 * getattr(store, name).size
    assert_counted(store, meter)


@pytest.mark.parametrize("change", [{"size": 99}, {"path": "lake/gone"}])
def test_an_object_that_changed(store, change):
    with pytest.raises(DataError, match="bare: the file changed during the run"):
        open_source(replace(store.bare, **change), Meter()).read(0, 1)


@pytest.mark.parametrize(("latency", "fetch"), [(0.02, True), (0.0002, False)])
def test_the_choice_follows_the_measured_link(latency, fetch):
    link = remote.Link()
    link.observe(256, latency)
    link.observe(10**6, latency + 0.005)
    assert link.should_fetch(8 << 20, 53) == fetch


def test_a_misspelt_strategy(monkeypatch):
    monkeypatch.setenv(remote.STRATEGY_VARIABLE, "wlak")
    with pytest.raises(ConfigError, match="walk or fetch"):
        remote.Link().should_fetch(1, 1)


class FakeStore:
    type_name = "fake"
    content = bytes(range(256)) * 1000

    def __init__(self, before_read):
        self.before_read = before_read

    def open_input_file(self, path):
        return self

    def size(self):
        return len(self.content)

    def read_at(self, length, offset):
        self.before_read()
        return self.content[offset : offset + length]

    def source(self):
        return open_source(File("lake/a", "a", self.size(), "1", filesystem=self), Meter())


def failing(errors):
    def before_read():
        if errors:
            raise errors.pop()

    return FakeStore(before_read).source()


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF_SECONDS", (0, 0, 0))


@pytest.mark.usefixtures("no_pauses")
def test_failed_requests_are_retried_and_counted():
    source = failing([OSError("SlowDown"), TimeoutError()])
    assert source.read(1, 2) == b"\1\2"
    assert (source.meter.requests, source.meter.bytes_read) == (1 + 3, 6)


@pytest.mark.usefixtures("no_pauses")
@pytest.mark.parametrize(
    ("said", "message", "tries"),
    [("ACCESS_DENIED", "denied access", 1), ("timed out", "failed 4 requests", 4)],
)
def test_errors_never_quote_the_store(said, message, tries):
    source = failing([OSError(f"{said} at https://key:hunter2@host")] * 9)
    with pytest.raises(DataError, match=f"a: the store {message}") as caught:
        source.read(0, 1)
    assert "hunter2" not in repr(caught.value)
    assert caught.value.__suppress_context__
    assert source.meter.requests == 1 + tries


def test_far_ranges_are_fetched_at_once():
    together = threading.Barrier(3, timeout=5)
    source = FakeStore(together.wait).source()
    assert source.read_many([(200_000, 1), (1, 1), (100_000, 1)]) == [b"@", b"\1", b"\xa0"]


def test_walked_ranges_are_held_until_they_are_forgotten(monkeypatch):
    monkeypatch.setenv(remote.STRATEGY_VARIABLE, "fetch")
    source = FakeStore(lambda: None).source()
    source.expect(0, 10)
    source.expect_walk(100, 100, 5)
    source.read_many([(0, 5), (150, 5)])
    assert source.meter.bytes_read == 110
    source.forget_walks()
    source.read_many([(0, 5), (150, 5)])
    assert source.meter.bytes_read == 115


@given(st.lists(st.tuples(st.integers(0, 200_000), st.integers(0, 50_000))), st.booleans())
def test_any_ranges(ranges, held):
    source = FakeStore(lambda: None).source()
    if held:
        source.expect(50_000, 100_000)
    assert source.read_many(ranges) == [FakeStore.content[at : at + n] for at, n in ranges]
