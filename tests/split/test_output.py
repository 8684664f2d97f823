"""Output appears whole or not at all, and never inside the data."""

import errno
import os
import signal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dataspot
from dataspot.engine.split import job, run
from dataspot.storage import staging
from tests.cli.commands import dataspot as command
from tests.s3 import SECRET

SIGN = "range: k, min: 0"


@pytest.fixture
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture
def config(lake, monkeypatch):
    monkeypatch.setattr("dataspot.engine.batching._SMALLEST_TASK", 1)
    return lake.parts("a", [1, -1], [2, -2], [3, -3]).config(SIGN)


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def on_call(monkeypatch, owner, name, number, action):
    """Runs `action` just before a function's call of this number."""
    real, calls = getattr(owner, name), []

    def replacement(*arguments):
        calls.append(None)
        if len(calls) == number:
            action()
        return real(*arguments)

    monkeypatch.setattr(owner, name, replacement)


def fill_the_disk():
    raise OSError(errno.ENOSPC, "")


@pytest.mark.parametrize("exists", [False, True])
def test_nothing_but_the_output_stays(config, out, exists):
    if exists:
        (out / "new/bad").mkdir(parents=True)
    dataspot.split(config, bad=out / "new/bad", scheduler="sync")
    assert tree(out) == [
        "new",
        "new/bad",
        "new/bad/a",
        *(f"new/bad/a/part-0000{n}.parquet" for n in range(3)),
    ]


@pytest.mark.parametrize(
    ("path", "folder"),
    [
        ("a", "a/rejects"),
        ("a", "a/_rejects"),
        ("a", "a/../a/x/y"),
        ("a", "link to a/rejects"),
        ("link to a", "a/rejects"),
        ("link to a/*/*/*.parquet", "a/rejects"),
        ("a", "elsewhere/rejects"),
        ("a/**/*.parquet", "a/rejects"),
        ("a/**/*.parquet", "elsewhere/rejects"),
        ("a/day=*", "a/day=9"),
        ("a/day=*", "a/day=1/_rejects"),
        ("a/metadata/v1.metadata.json", "a/data/rejects"),
    ],
)
def test_a_folder_inside_the_data_is_refused(lake, monkeypatch, path, folder):
    lake.write({"a/day=1/x.parquet": [-1]})
    (lake.root / "elsewhere").mkdir()
    (lake.root / "a/more").symlink_to("../elsewhere")
    (lake.root / "link to a").symlink_to("a")
    monkeypatch.chdir(lake.root)
    config = {"datasets": {"unused": path, "t": {"rules": [{"not_null": "k"}]}}}
    before = tree(lake.root)
    for side in ("bad", "good"):
        with pytest.raises(dataspot.ConfigError, match=f"{side} rows inside dataset 'unused'"):
            dataspot.split(config, datasets={"t": pa.table({"k": [1]})}, **{side: folder})
    assert tree(lake.root) == before


@pytest.mark.parametrize("path", ["*.parquet", "x.parquet", "x*"])
def test_a_folder_beside_the_files_of_a_glob_is_fine(lake, path):
    config = lake.write({"x.parquet": [1, -1]}).configure(path=path).config(SIGN)
    assert dataspot.split(config, bad=lake.root / "bad")["a"].bad_rows == 1
    assert dataspot.validate(config).rules[0].rows == 2


@pytest.mark.parametrize(
    ("bad", "good", "said"),
    [
        ("full", "good", "full: this folder holds files, such as deep/.keep"),
        ("bad", "full", "full: this folder holds files"),
        ("full/deep/.keep", "good", "this is a file"),
        ("full/deep/.keep/bad", "good", "cannot write: Not a directory"),
        ("bad", "./bad/", "need two folders"),
        ("good/bad", "good", "need two folders"),
        ("bad", "", "empty name"),
    ],
)
def test_unfit_folders_are_refused(config, out, monkeypatch, bad, good, said):
    (out / "full/deep").mkdir(parents=True)
    (out / "full/deep/.keep").touch()
    monkeypatch.chdir(out)
    result = command("split", config, "--bad", bad, "--good", good)
    assert (result.exit_code, said in result.stderr) == (2, True), result.stderr
    assert tree(out) == ["full", "full/deep", "full/deep/.keep"]


def test_a_datasets_name_cannot_lead_out_of_the_folder(out):
    config = {"datasets": {"../t": {"rules": [{"not_null": "k"}]}}}
    with pytest.raises(dataspot.ConfigError, match="cannot give its name to a folder"):
        dataspot.split(config, datasets={"../t": pa.table({"k": [1]})}, bad=out / "bad")


def test_a_rule_that_cannot_run_stops_it(lake, config, out):
    config = lake.config(SIGN, "not_null: gone, severity: warn")
    with pytest.raises(
        dataspot.DataError, match=r"a\.not_null\.gone could not run.*no column 'gone'"
    ):
        dataspot.split(config, bad=out / "bad", good=out / "good")
    assert tree(out) == []


@pytest.mark.parametrize(
    ("owner", "function", "call"),
    [(staging, "_write", 1), (staging, "_write", 6), (Path, "rename", 1), (Path, "rename", 2)],
    ids=["at once", "in mid-write", "publishing the bad rows", "publishing the good rows"],
)
@pytest.mark.parametrize("exists", [False, True])
def test_a_full_disk_leaves_nothing(config, out, monkeypatch, owner, function, call, exists):
    if exists:
        (out / "bad").mkdir()
    on_call(monkeypatch, owner, function, call, fill_the_disk)
    result = command("split", config, "--bad", out / "bad", "--good", out / "good")
    assert (result.exit_code, "cannot write: No space left" in result.stderr) == (2, True)
    assert tree(out) == (["bad"] if exists else [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing(config, out, monkeypatch, request, number):
    # A shell leaves SIGINT ignored in its background jobs, and Dagster's tests take over SIGTERM.
    default = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
    earlier = signal.signal(number, default)
    request.addfinalizer(lambda: signal.signal(number, earlier))
    on_call(monkeypatch, staging, "_write", 4, lambda: os.kill(os.getpid(), number))
    result = command("split", config, "--bad", out / "bad", "--good", out / "good")
    assert (result.exit_code, tree(out)) == (128 + number, [])


def test_a_file_that_changes_between_the_passes_stops_it(lake, config, out, monkeypatch):
    on_call(monkeypatch, job, "divide", 1, lambda: lake.write({"a/part.2.parquet": [-3, 3]}))
    with pytest.raises(dataspot.DataError, match=r"part\.2\.parquet.*changed"):
        dataspot.split(config, bad=out / "bad", good=out / "good", scheduler="sync")
    assert tree(out) == []


def test_files_that_appear_meanwhile_are_left_alone(config, out, monkeypatch):
    on_call(monkeypatch, job, "divide", 1, lambda: (out / "theirs").touch())
    with pytest.raises(dataspot.ConfigError, match="holds files"):
        dataspot.split(config, bad=out, scheduler="sync")
    assert tree(out) == ["theirs"]


def test_what_a_killed_run_left_does_not_block_the_next(config, out):
    (left := out / ".dataspot-0.tmp").mkdir()
    (left / "1.tmp").touch()
    assert dataspot.split(config, bad=out)["a"].bad_rows == len(pq.read_table(out / "a")) == 3


def test_progress_covers_both_passes(config, out):
    from dataspot.config.loader import load

    told = []
    run.split_suite(load(config), {"bad": str(out)}, progress=lambda *step: told.append(step))
    assert ("scanning", 3, 3) in told
    assert told[-1] == ("splitting a", 3, 3)


def test_an_error_in_a_worker_process_is_one_message(lake, config, out):
    lake.write({"b/1.csv": "k,v\n1,2\n", "b/2.csv": "k,v\n1,oops\n"})
    config = lake.configure(path="b", types={"v": "int8"}).config(f"{SIGN}, witnesses: none")
    with pytest.raises(dataspot.DataError, match=r"\A2\.csv, line 2: a value .*\Z"):
        dataspot.split(config, good=out, scheduler="processes")
    assert tree(out) == []


class TestObjectStorage:
    @pytest.fixture
    def prefix(self, lake, config, s3):
        url = s3.upload(lake.root / "a")
        lake.configure(path=url, storage_options=s3.options).config(SIGN)
        yield url.removesuffix("/a")
        s3.before = None

    @staticmethod
    def objects(s3, prefix):
        from pyarrow import fs

        path = prefix.removeprefix("s3://")
        infos = s3.filesystem.get_file_info(fs.FileSelector(path, recursive=True))
        names = (info.path.removeprefix(f"{path}/") for info in infos if info.is_file)
        return sorted(name for name in names if not name.startswith("a/"))

    def test_it_writes_with_the_datasets_options_and_marks_the_end(self, config, s3, prefix):
        failures = ["503 Slow Down"]
        s3.before = lambda method, size, path: method == "PUT" and failures and failures.pop()
        dataspot.split(config, bad=f"{prefix}/bad", good=f"{prefix}/good/", scheduler="sync")
        files = ["_SUCCESS", *(f"a/part-0000{number}.parquet" for number in range(3))]
        assert self.objects(s3, prefix) == [
            f"{s}/{file}" for s in ("bad", "good") for file in files
        ]
        good = pq.read_table(f"{prefix[5:]}/good/a", filesystem=s3.filesystem)
        assert good["k"].to_pylist() == [1, 2, 3]
        with pytest.raises(dataspot.ConfigError, match="holds files"):
            dataspot.split(config, bad=f"{prefix}/bad")

    def test_a_prefix_inside_the_data_is_refused(self, config, prefix):
        with pytest.raises(dataspot.ConfigError, match="inside dataset 'a'"):
            dataspot.split(config, bad=f"{prefix.replace('s3:', 's3a:')}/a/rejects")

    def test_a_refusal_in_mid_copy_leaves_nothing(self, config, s3, prefix):
        denied = "403 Forbidden", "AccessDenied"
        s3.before = lambda method, _, path: (
            method == "PUT" and "good/a/part-00001" in path and denied
        )
        with pytest.raises(dataspot.DataError, match=r"cannot write.*right to write") as error:
            dataspot.split(config, bad=f"{prefix}/bad", good=f"{prefix}/good", scheduler="sync")
        assert SECRET not in str(error.value)
        assert self.objects(s3, prefix) == []


def test_a_store_of_fsspec(config, out):
    import fsspec

    store, folder = fsspec.filesystem("memory"), f"/{out.name}"
    dataspot.split(config, bad=f"memory://{folder}", scheduler="sync")
    assert [path.removeprefix(folder) for path in store.find(folder)] == [
        "/_SUCCESS",
        *(f"/a/part-0000{number}.parquet" for number in range(3)),
    ]
    store.rm(folder, recursive=True)
