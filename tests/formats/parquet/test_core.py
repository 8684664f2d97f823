"""The compiled core does the work itself, and one seed gives the same results without it."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dataspot
from dataspot.formats.parquet import footer, pages, reader
from dataspot.formats.parquet.choice import is_built
from tests.formats.parquet.test_values import CODECS, QUERY

pytestmark = pytest.mark.skipif(not is_built(), reason="the compiled core is not built")


@pytest.fixture
def without_the_python_reader(monkeypatch):
    def refuse(*arguments):
        pytest.fail("the core declined a sound file")

    monkeypatch.setattr(footer, "_parse_in_python", refuse)
    monkeypatch.setattr(pages, "Walk", refuse)
    monkeypatch.setattr(pages, "metadata", None)
    monkeypatch.setattr(reader, "stream_columns", refuse)
    monkeypatch.setattr(reader.ChunkReader, "decode", refuse)


@pytest.mark.parametrize("page_reader", ["native"], indirect=True)
@pytest.mark.parametrize("writer", ["duckdb", "polars", "indexed", *CODECS])
def test_common_files_need_no_python_reader(parquet, tmp_path, writer, without_the_python_reader):
    rows, path = pytest.importorskip("duckdb").sql(QUERY), tmp_path / "file.parquet"
    if writer == "duckdb":
        rows.write_parquet(str(path))
    elif writer == "polars":
        rows.pl().write_parquet(path)
    elif writer == "indexed":
        pq.write_table(pa.table(rows), path, write_page_index=True, data_page_version="2.0")
    else:
        pq.write_table(pa.table(rows), path, compression=writer, write_page_checksum=True)
    opened, expected = parquet(path), pq.read_table(path)
    for name in set(expected.column_names) - {"pair"}:  # Lists are left to pyarrow.
        assert opened.by_page(name) == opened.by_stream(name) == expected[name]
        assert len(opened.reader.block_claims(0, name).lows) >= 1


@pytest.mark.parametrize("index", [False, True])
def test_one_seed_gives_the_same_results_on_both_readers(tmp_path, monkeypatch, index):
    rng, ids = np.random.default_rng(0), np.arange(60_000)
    ids[41_000:41_400] -= 9_000
    table = pa.table({"id": ids, "token": rng.integers(2**31, size=len(ids)), "x": ids % 1000})
    options = {"max_rows_per_page": 100, "row_group_size": 20_000, "write_page_index": index}
    pq.write_table(table, tmp_path / "t.parquet", **options)
    (tmp_path / "rules.yaml").write_text(
        """
        datasets:
          t:
            path: t.parquet
            rules:
              - {range: x, max: 990, tolerance: 5%}
              - {sorted: id}
              - {unique: id}
              - {unique: token}
              - {references: x, to: t, to_columns: id}
        """
    )
    results = {}
    for name in ("native", "python"):
        monkeypatch.setenv("DATASPOT_READER", name)
        report = dataspot.validate(tmp_path / "rules.yaml", mode="sample", seed=7)
        assert report.reader == name
        results[name] = report.results
    assert results["native"] == results["python"]
    assert {rule.verdict for rule in results["native"]} == {"pass", "fail"}


def test_the_wheel_works_outside_the_checkout_without_rust(tmp_path):
    def pip(*arguments):
        command = [sys.executable, "-m", "pip", "-q", *arguments, "--no-deps", "--no-index"]
        subprocess.run(command, check=True)

    pip("wheel", "--no-build-isolation", "-w", tmp_path, Path(dataspot.__file__).parent.parent)
    (wheel,) = tmp_path.glob("*-cp311-abi3-*.whl")
    assert "dataspot/reports/templates/report.html" in zipfile.ZipFile(wheel).namelist()
    pip("install", "--target", tmp_path / "site", wheel)
    pq.write_table(pa.table({"id": [1, 1]}), tmp_path / "t.parquet")
    (tmp_path / "rules.yaml").write_text("datasets: {t: {path: t.parquet, rules: [unique: id]}}")
    script = (
        "import dataspot; r = dataspot.validate('rules.yaml'); "
        "print(r.reader, r.verdict, dataspot.__file__)"
    )
    env = os.environ | {"PYTHONPATH": "site", "PATH": "", "DATASPOT_READER": ""}
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True)
    assert said.split() == ["native", "fail", str(tmp_path / "site/dataspot/__init__.py")]
