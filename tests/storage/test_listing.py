"""Which files a `path` stands for, in what order and of what format."""

import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.datasets.discovery import discover, is_input
from dataspot.datasets.spec import DatasetSpec
from dataspot.errors import DataspotError
from dataspot.results import Cost
from dataspot.storage import listing
from dataspot.storage.listing import natural_order
from tests.rules.lake import Lake

FILES = [
    "a/m=2/part.2.parquet",
    "a/m=2/part.10.parquet",
    "a/m=10/deep/part.1.parquet",
    "a/m=10/part.1.parquet",
    "a/top.parquet",
]
LITTER = ["a/_SUCCESS", "a/.hidden.parquet", "a/_tmp/x.parquet", "a/m=2/.x.crc", "a/README.md"]


def lay(root, names):
    Lake(root).write(dict.fromkeys(names, b""))


def names(root, path, **keys):
    return [file.name for file in discover("a", DatasetSpec(path=path, **keys), root, Cost()).files]


def refusal(root, path, **keys):
    with pytest.raises(DataspotError) as error:
        names(root, path, **keys)
    return str(error.value)


@given(st.lists(st.tuples(st.integers(0, 10**20), st.integers(0, 200)), unique=True), st.randoms())
def test_natural_order_is_the_order_of_the_numbers(pairs, rng: random.Random):
    ordered = [f"day={day}/part-{part}.csv" for day, part in sorted(pairs)]
    assert sorted(rng.sample(ordered, len(ordered)), key=natural_order) == ordered


def test_natural_order_is_total():
    ordered = ["1", "a", "a01", "a1", "a1/b", "a1.x", "a²"]
    assert sorted(ordered[3:][::-1] + ordered[:3], key=natural_order) == ordered


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a", [0, 1, 2, 3, 4]),
        ("./b/../a/", [0, 1, 2, 3, 4]),
        ("a/**", [0, 1, 2, 3, 4]),
        ("a/**/*.parquet", [0, 1, 2, 3, 4]),
        ("a/**/**/part.1.*", [2, 3]),
        ("a/*.parquet", [4]),
        ("a/*/*.parquet", [0, 1, 3]),
        ("a/m=?", [0, 1]),
        ("a/m=[13]*", [2, 3]),
        (["a/top.parquet", "a/m=10", "a/m=2"], [4, 2, 3, 0, 1]),
    ],
)
def test_paths_and_globs(tmp_path, path, expected):
    lay(root := tmp_path / "job [1]", FILES + LITTER)
    assert names(root, path) == [FILES[number].removeprefix("a/") for number in expected]
    spec = DatasetSpec(path=path)
    inputs = [name for name in FILES + LITTER if is_input(root / name, spec, root)]
    assert inputs == [FILES[number] for number in sorted(expected)]


def test_hidden_names_are_data_when_asked_for(tmp_path):
    lay(tmp_path, [*FILES, *LITTER, "b[1]/x[2].parquet"])
    assert names(tmp_path, "a/_tmp") == ["x.parquet"]
    assert names(tmp_path, "a/_*/*.parquet") == ["_tmp/x.parquet"]
    assert names(tmp_path, "a/.hidden.parquet") == [".hidden.parquet"]
    assert names(tmp_path, "b[1]") == names(tmp_path, "b[1]/x[2].parquet") == ["x[2].parquet"]


@pytest.mark.parametrize(
    ("files", "format", "found", "count"),
    [
        (["x.PARQUET", "000000_0"], None, "parquet", 2),
        (["000000_0"], None, "parquet", 1),
        (["x.csv.gz", "y.tsv", "notes.md"], None, "csv", 2),
        (["x.ndjson", "y.jsonl.zst"], None, "jsonl", 2),
        (["x.feather"], None, "arrow", 1),
        (["x.csv", "manifest.json"], "csv", "csv", 1),
        (["x.dat"], "csv", "csv", 1),
    ],
)
def test_formats(tmp_path, files, format, found, count):
    lay(tmp_path, files)
    source = discover("a", DatasetSpec(path=".", format=format), tmp_path, Cost())
    assert (source.format.name, len(source.files)) == (found, count)


def test_a_sqlite_file_given_as_a_path_points_to_the_right_key(tmp_path):
    lay(tmp_path, ["shop.db"])
    assert "`database: sqlite:///FILE`" in refusal(tmp_path, "shop.db")


def test_what_cannot_be_listed_is_an_error(tmp_path):
    lay(tmp_path, [*FILES, "mixed/x.csv", "mixed/y.parquet", "odd/x.dat", "notes/README.md"])
    assert "no data file matches" in refusal(tmp_path, "b")
    assert "no data file matches" in refusal(tmp_path, ["a", "a/*.csv"])
    assert "holds no data file" in refusal(tmp_path, "notes")
    assert "lists this file twice" in refusal(tmp_path, ["a", "a/m=2"])
    assert "several formats" in refusal(tmp_path, "mixed")
    assert "cannot tell the format" in refusal(tmp_path, "odd")
    assert "no `version`" in refusal(tmp_path, "a", version=1)
    assert "no partition column" in refusal(tmp_path, "a", types={"k": "int64"})


def test_links(tmp_path):
    lay(tmp_path, FILES)
    os.symlink("a/m=2", tmp_path / "latest")
    assert names(tmp_path, "latest") == ["part.2.parquet", "part.10.parquet"]
    os.symlink("gone", tmp_path / "a/gone.csv")
    assert "broken link" in refusal(tmp_path, "a")
    assert names(tmp_path, "a/*.parquet") == ["top.parquet"]
    os.symlink("..", tmp_path / "a/m=2/loop")
    os.unlink(tmp_path / "a/gone.csv")
    assert "link" in refusal(tmp_path, "a")


def test_too_many_files(tmp_path, monkeypatch):
    lay(tmp_path, FILES)
    monkeypatch.setattr(listing, "MAX_FILES", 4)
    assert "more than 4 files" in refusal(tmp_path, "a")
