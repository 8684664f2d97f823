import errno
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dataspot import reports
from dataspot.errors import ConfigError
from tests.reports import samples

RUN = samples.retried_load()
NAMES = {"r.JSON": "json", "r.md": "markdown", "r.xml": "junit", "r.html": "html", "r.txt": "text"}


@pytest.mark.parametrize(("name", "format"), NAMES.items())
def test_each_format_is_written_as_utf8_in_new_folders(tmp_path, name, format):
    findings = samples.saying("Zürich 東京" + samples.CONTROLS)
    path = tmp_path / "new" / "folder" / name
    reports.check_destination(path)
    assert not any(tmp_path.iterdir())
    reports.write(findings, str(path))
    assert path.read_bytes().decode("utf-8") == reports.render(findings, format)
    assert list(path.parent.iterdir()) == [path]


def test_an_unknown_format_gets_a_hint():
    with pytest.raises(ConfigError, match="Did you mean 'markdown'"):
        reports.render(RUN, "markdwn")


@pytest.mark.parametrize("act", [reports.check_destination, lambda path: reports.write(RUN, path)])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("report.pdf", "extension '.pdf'"),
        ("report", "no extension"),
        ("folder.json", "is a folder"),
        ("file/report.json", "cannot write"),
        ("x" * 300 + ".json", "cannot write"),
        ("s3://bucket/report.json", "URL"),
        ("data.parquet", "may be data"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_destinations_are_refused(tmp_path, monkeypatch, act, name, cause):
    monkeypatch.chdir(tmp_path)
    Path("folder.json").mkdir()
    Path("file").touch()
    pq.write_table(pa.table({"id": [1]}), "data.parquet")
    with pytest.raises(ConfigError, match=cause):
        act(name)
    assert sorted(os.listdir()) == ["data.parquet", "file", "folder.json"]
    assert pq.read_table("data.parquet").to_pydict() == {"id": [1]}


def test_a_read_only_place_is_refused_before_the_run(tmp_path, monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "touch", read_only)
    with pytest.raises(ConfigError, match="Read-only"):
        reports.check_destination(tmp_path / "new" / "report.json")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), ConfigError)],
)
def test_an_interrupted_write_leaves_only_the_old_report(tmp_path, monkeypatch, failure, raised):
    def fail(_):
        raise failure

    path = tmp_path / "report.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        reports.write(RUN, path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits and links")
def test_permissions_are_normal_and_a_rewrite_keeps_them_and_links(tmp_path):
    path, link, usual = tmp_path / "a.json", tmp_path / "latest.json", tmp_path / "usual"
    usual.write_text("")
    reports.write(samples.every_verdict(), path)
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    reports.write(RUN, link)
    assert link.is_symlink()
    assert reports.load(path) == RUN
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_witnesses_are_exported_to_parquet(tmp_path):
    path = tmp_path / "witnesses.parquet"
    reports.write(samples.run(samples.rule()), path)
    empty = pq.read_table(path)
    reports.write(RUN, path)
    table = pq.read_table(path)
    assert (empty.num_rows, table.num_rows, empty.schema) == (0, 6, table.schema)
    first, *_, last = table.to_pylist()
    assert (first["rule"], first["dataset"]) == ("orders.unique.order_id", "orders")
    assert (first["file"], first["row"]) == ("day=19/retry.parquet", 20_000)
    assert (first["other_file"], first["other_values"]) == ("day=19/part.6.parquet", None)
    assert json.loads(first["values"]) == {"order_id": 660_020_000}
    assert (last["severity"], last["other_dataset"]) == ("warn", None)


def test_a_file_name_that_is_not_utf8_is_exported(tmp_path):
    reports.write(samples.saying("caf\udce9"), tmp_path / "w.parquet")
    assert pq.read_table(tmp_path / "w.parquet")["file"].to_pylist() == ["caf\\udce9"]


def test_text_and_json_import_no_heavy_library(tmp_path):
    program = """
import sys
from dataspot import reports
findings = reports.load(sys.argv[1])
reports.render(findings, "text", color=True)
reports.write(findings, sys.argv[2])
print(*{"jinja2", "rich", "pyarrow", "numpy"} & set(sys.modules))
"""
    arguments = [Path(__file__).with_name("format-1.json"), tmp_path / "copy.json"]
    assert subprocess.check_output([sys.executable, "-c", program, *arguments]).split() == []
