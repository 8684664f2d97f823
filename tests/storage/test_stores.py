"""Whole runs on object storage."""

import socket
import threading

import fsspec
import numpy as np
import pytest

from dataspot import NotVerified, verify
from dataspot.errors import ConfigError
from dataspot.reports import FORMATS
from dataspot.results import Cost
from dataspot.storage import remote
from dataspot.storage.options import named_options
from dataspot.storage.stores import locate, without_secrets
from tests.cli.commands import dataspot
from tests.rules.lake import Lake
from tests.s3 import SECRET

# The planner may choose another method for a remote `unique`, so that is not among them.
RULES = ("sorted: k", "range: k, max: 59000, tolerance: 10%", "range: day, min: 1")
FOUND = ("verdict", "method", "trials", "failures", "violations", "lower", "upper", "witnesses")


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch, s3):
    monkeypatch.setattr(remote, "BACKOFF_SECONDS", (0, 0, 0))
    monkeypatch.setattr(s3, "before", None)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    days = np.split(np.arange(60_000), 3)
    files = {f"a/day={day}/p 1.parquet": keys for day, keys in zip((1, 2, 10), days, strict=True)}
    lake = Lake(tmp_path_factory.mktemp("lake")).write({"a/_SUCCESS": ""})
    return lake.write(files, max_rows_per_page=2000, write_page_index=True, use_dictionary=False)


@pytest.fixture(scope="module")
def url(s3, local):
    return s3.upload(local.root / "a")


def findings(report):
    return [[getattr(rule, name) for name in FOUND] for rule in report.rules]


def message(lake, path, options):
    report = lake.configure(path=path, storage_options=options).run("unique: k")
    assert report.verdict == "error"
    assert not any(word in report.render(f) for f in FORMATS for word in ("s3cr3t", "AKIDKEY"))
    return report.rules[0].message


@pytest.mark.parametrize(
    ("mode", "scheduler", "glob"),
    [
        ("exact", "sync", ""),
        ("sample", "threads", "/day=*/*.parquet"),
        ("sample", "processes", "/"),
    ],
)
def test_results_equal_local_ones(s3, local, url, lake, mode, scheduler, glob):
    lake.configure(path=url + glob, storage_options=s3.options)
    report = lake.run(*RULES, mode=mode, scheduler=scheduler)
    assert findings(report) == findings(local.run(*RULES, mode=mode))
    assert report.verdict == "pass"


def test_every_request_is_counted_listing_and_retries_too(s3, url, lake):
    refusals = iter(["503 Slow Down", "500 Oops"])
    s3.before = lambda method, size, path: size and next(refusals, None)
    s3.log.clear()
    lake.configure(path=url, storage_options=s3.options)
    report = lake.run("range: k, min: 0, where: day > 1", mode="sample")
    reads = [request for request in s3.log if request[2].endswith(".parquet")]
    assert (report.verdict, list(refusals)) == ("pass", [])
    assert (report.requests, report.bytes_read) == (len(s3.log), sum(size for _, size, _ in reads))
    assert not [path for _, _, path in reads if "day=1/" in path]


def test_csv(s3, lake):
    lake.write({"a/1.csv": "k\n1\n2\n", "a/2.csv": "k\n3\n1\n"})
    expected = findings(lake.run("unique: k"))
    lake.configure(path=s3.upload(lake.root / "a"), storage_options=s3.options)
    assert findings(report := lake.run("unique: k")) == expected
    assert report.rules[0].violations == 1


def test_the_ways_to_give_credentials(s3, url, lake, monkeypatch):
    def passes(path, options):
        return lake.configure(path=path, storage_options=options).run("row_count: {min: 1}")

    host, keys = s3.endpoint.removeprefix("http://"), {"key": "AKIDKEY", "secret": SECRET}
    region = {"region_name": "us-east-1"}
    assert passes(url, keys | {"client_kwargs": {"endpoint_url": s3.endpoint} | region})
    assert passes(url, keys | region | {"endpoint_override": host, "use_ssl": False, "anon": False})
    query = f"?endpoint_override={host}&scheme=http&region=us-east-1"
    report = passes(url.replace("s3://", f"s3a://AKIDKEY:{SECRET}@") + query, {})
    assert report
    assert not any("s3cr3t" in report.render(format) for format in FORMATS)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
    assert passes(url, keys | region | {"token": ""})


def test_a_missing_bucket_or_prefix(s3, lake):
    assert "s3://nothing: there is no such bucket" in message(lake, "s3://nothing/a", s3.options)
    assert "no data file matches 's3://lake/no'" in message(lake, "s3://lake/no", s3.options)


def test_a_dead_endpoint(s3, lake):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        options = {"endpoint_url": f"http://127.0.0.1:{unanswered.getsockname()[1]}", "region": "x"}
        said = message(lake, f"s3://AKIDKEY:{SECRET}@lake/a", options)
    assert "s3://lake/a: the store failed 4 requests in a row (no connection)" in said


def test_denied_access(s3, url, lake):
    s3.before = lambda *_: "403 Forbidden"
    assert "denied access" in message(lake, url, s3.options)


def test_access_to_one_prefix_is_enough(s3, url, lake):
    inside = url.removeprefix("s3:/")
    s3.before = lambda method, size, path: (
        method == "HEAD" and not path.startswith(inside) and "403 Forbidden"
    )
    assert lake.configure(path=url, storage_options=s3.options).run("row_count: {min: 1}")


def test_an_object_replaced_during_or_after_the_run(s3, lake):
    """By one of the same size, and within the second that S3 keeps times in."""
    lake.parts("a", [1, 2, 3]).parts("b", [1, 3, 2])
    url, other = s3.upload(lake.root / "a"), (lake.root / "b/part.0.parquet").read_bytes()
    assert len(other) == (lake.root / "a/part.0.parquet").stat().st_size
    path, once = url.removeprefix("s3://") + "/part.0.parquet", threading.Lock()
    s3.before = lambda method, size, _: size and once.acquire(False) and s3.put(path, other)
    assert "changed during the run" in message(lake, url, s3.options)
    verify(report := lake.run("unique: k"))
    s3.put(path, other)
    with pytest.raises(NotVerified, match=r"changes to part\.0\.parquet"):
        verify(report)


def test_verify_needs_the_secrets_that_a_report_leaves_out(s3, url, lake):
    lake.configure(path=url, storage_options=s3.options | {"secret": "${LAKE_SECRET}"})
    lake.run("row_count: {min: 1}", variables={"LAKE_SECRET": SECRET}).write(lake.root / "r.json")
    assert "s3cr3t" not in (lake.root / "r.json").read_text()
    assert "LAKE_SECRET is not set" in dataspot("verify", lake.root / "r.json").stderr
    assert dataspot("verify", lake.root / "r.json", "--set", "LAKE_SECRET=new").exit_code == 0


def test_options_go_by_many_names():
    typed = {"AWS_ACCESS_KEY_ID": "007", "s3.secret-access-key": "s", "anon": "False"}
    typed["config_kwargs"] = {"read_timeout": "30", "s3": {"addressing_style": "path"}}
    assert named_options("s3", typed) == {
        "access_key": "007",
        "secret_key": "s",
        "anonymous": False,
        "request_timeout": 30,
        "addressing_style": "path",
    }


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"secert": SECRET}, "no option 'secert'. Did you mean 'secret'?"),
        ({"client_kwargs": {"endpont_url": SECRET}}, "Did you mean 'endpoint_url'?"),
        ({f"secret:{SECRET}": "x"}, "no option so named"),
        ({"anon": SECRET}, "must be true or false"),
        ({"anon": "true"}, "one kind of credentials"),
        ({"secret": [SECRET]}, "must be one value"),
        ({"secret": ""}, "both `key` and `secret`"),
        ({"access_key": SECRET}, "`access_key` twice"),
        ({"verify": "false"}, "Certificates are always checked"),
        ({"profile": "prod"}, "AWS_PROFILE"),
    ],
)
def test_wrong_options(s3, lake, options, said):
    assert said in message(lake, "s3://lake/a", s3.options | options)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:se/cr+et@lake/a", "s3://lake/a"),
        ("sftp://me:p@ss@host:22/a", "sftp://host:22/a"),
        ("https://host:8443/a@b.parquet?X-Amz-Signature=s", "https://host:8443/a@b.parquet"),
        ("s3://lake/part-?.parquet", "s3://lake/part-?.parquet"),
        ("s3://lake/at=06:00/user=a@b", "s3://lake/at=06:00/user=a@b"),
    ],
)
def test_urls_are_shown_without_secrets(url, shown):
    assert without_secrets(url) == shown


def test_google_and_azure_urls(s3, tmp_path):
    (gs,) = locate(
        ["gs://lake/a/"], tmp_path, {"token": "anon", "endpoint_url": s3.endpoint}, Cost()
    )
    assert (gs.remote.type_name, gs.path) == ("gcs", "lake/a")
    options = {"account_key": "a2V5", "blob_storage_authority": s3.endpoint.removeprefix("http://")}
    (az,) = locate(["abfss://lake@account.dfs.core.windows.net/a"], tmp_path, options, Cost())
    assert (az.remote.type_name, az.path) == ("abfs", "lake/a")
    with pytest.raises(ConfigError, match="account_name"):
        locate(["az://lake/a"], tmp_path, {}, Cost())


def test_other_schemes_go_through_fsspec(local, lake, request):
    memory = fsspec.filesystem("memory")
    memory.put(str(local.root / "a"), "/lake", recursive=True)
    request.addfinalizer(lambda: memory.rm("/lake", recursive=True))
    report = lake.configure(path="memory://lake").run(*RULES, mode="sample")
    assert findings(report) == findings(local.run(*RULES, mode="sample"))
    verify(report := lake.run("unique: k"))
    memory.pipe(path := "/lake/day=1/p 1.parquet", memory.cat(path))
    with pytest.raises(NotVerified):
        verify(report)
    assert "no file system has the scheme s4://" in message(lake, f"s4://me:{SECRET}@lake", {})


def test_file_urls(local, lake):
    path = (local.root / "a/day=2/p 1.parquet").as_uri()
    assert lake.configure(path=path).check("range: day, min: 2").rows == 20_000
