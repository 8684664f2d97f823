import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.csv
import pytest

from dataspot.errors import DataError, OverBudget
from dataspot.storage.files import File, Meter, open_source

CONTENT = b"n\n" + b"1\n" * 49


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a").write_bytes(CONTENT)
    return tmp_path / "a"


@pytest.fixture
def file(path):
    return File(str(path), "day=1/a", len(CONTENT), str(path.stat().st_mtime_ns))


def test_every_read_is_counted(file):
    source = open_source(file, Meter())
    assert source.read(0, 3) == b"n\n1"
    assert source.read_many([(98, 2), (0, 1)]) == [b"1\n", b"n"]
    assert source.read_buffers([(0, 4)])[0].to_pybytes() == b"n\n1\n"
    assert io.BufferedReader(source.as_file()).read() == CONTENT
    assert (source.meter.bytes_read, source.meter.requests) == (110, 5)
    source.close()


@pytest.mark.parametrize("span", [(-1, 1), (0, -1), (99, 2), (0, 2**60)])
def test_reads_stay_inside_the_file(file, span):
    source = open_source(file, Meter())
    for read in (source.read_many, source.read_buffers):
        with pytest.raises(DataError, match="day=1/a: the file is cut short"):
            read([span])
    source.close()


def test_over_budget_comes_through_pyarrow(file):
    source = open_source(file, Meter(allowance=10))
    with pytest.raises(OverBudget), source.decoding("CSV"):
        pa.csv.read_csv(source.as_file())
    assert source.meter.bytes_read == 0
    source.close()


def test_a_meter_is_shared_by_threads_and_pickles():
    meter = Meter()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(meter.charge, [3] * 2000))
    assert pickle.loads(pickle.dumps(meter)) == Meter(bytes_read=6000, requests=2000)


def swap(path):
    path.with_name("b").write_bytes(CONTENT)
    os.utime(path.with_name("b"), ns=(5, 5))
    path.with_name("b").replace(path)


@pytest.mark.parametrize(
    "change", [lambda p: p.write_bytes(b"n"), lambda p: os.utime(p, ns=(1, 1)), os.remove, swap]
)
def test_a_change_is_noticed_on_opening_and_closing(file, path, change):
    source = open_source(file, Meter())
    change(path)
    for step in (source.close, lambda: open_source(file, Meter())):
        with pytest.raises(DataError, match="day=1/a: the file changed during the run"):
            step()


def test_a_file_that_shrinks_under_a_read(file, path):
    source = open_source(file, Meter())
    os.truncate(path, 10)
    for step in (lambda: source.read(0, 50), lambda: source.read_buffers([(0, 50)]), source.close):
        with pytest.raises(DataError, match="changed during the run"):
            step()
