"""The answers that S3 documents for ranges, listings and errors, from a server on loopback."""

from urllib.parse import parse_qs

import boto3
import pytest

from dataspot.storage import remote
from tests.rules.lake import Lake

RULE = "range: k, min: 0"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch, s3):
    monkeypatch.setattr(remote, "BACKOFF_SECONDS", (0, 0, 0))
    monkeypatch.setattr("dataspot.datasets.discovery._CLOCK_SKEW_SECONDS", 0)
    monkeypatch.setattr(s3, "before", None)
    monkeypatch.setattr(s3, "rewrite", None)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """Five files. The last has the only bad row, and is too long for one request."""
    return Lake(tmp_path_factory.mktemp("lake")).parts("a", *[[1]] * 4, [*range(20_000), -1])


@pytest.fixture
def remote_lake(s3, local, lake):
    return lake.configure(path=s3.upload(local.root / "a"), storage_options=s3.options)


def put(s3, lake, name, content=b""):
    """Arrow would refuse these keys."""
    client = boto3.client(
        "s3",
        endpoint_url=s3.endpoint,
        region_name="us-east-1",
        aws_access_key_id="AKIDKEY",
        aws_secret_access_key="secret",
    )
    key = lake.keys["a"]["path"].removeprefix("s3://lake/") + name
    client.put_object(Bucket="lake", Key=key, Body=content)


def short_pages(environ):
    """S3 may put fewer names in a page than were asked for."""
    if "list-type" in environ["QUERY_STRING"]:
        environ["QUERY_STRING"] = environ["QUERY_STRING"].replace("max-keys=1000", "max-keys=2")


@pytest.mark.parametrize(
    ("status", "code", "said", "tries"),
    [
        (403, "InvalidObjectState", "the object is archived", 1),
        (403, "RequestTimeTooSkewed", "clock is wrong", 1),
        (403, "AllAccessDisabled", "denied access", 1),
        (400, "ExpiredToken", "credentials have expired", 1),
        (400, "KMS.DisabledException", "KMS key", 1),
        (301, "PermanentRedirect", "another region", 1),
        (404, "NoSuchKey", "changed during the run", 1),
        (412, "PreconditionFailed", "changed during the run", 1),
        (416, "InvalidRange", "changed during the run", 1),
        (400, "AuthorizationHeaderMalformed", "Check that `region`", 4),
        (503, "SlowDown", "asks for fewer requests", 4),
        (500, "InternalError", "failed 4 requests in a row", 4),
    ],
)
def test_an_error_names_its_cause_and_is_retried_only_if_it_may_pass(
    s3, remote_lake, status, code, said, tries
):
    remote_lake.configure(path=remote_lake.keys["a"]["path"] + "/part.0.parquet")
    s3.before = lambda method, size, path: size and (f"{status} Error", code)
    s3.log.clear()
    assert said in remote_lake.check(RULE).message
    assert sum(bool(size) for _, size, _ in s3.log) == tries


def test_a_server_that_ignores_ranges_is_refused(s3, remote_lake):
    s3.rewrite = lambda environ: environ.pop("HTTP_RANGE", None)
    assert "supports Range requests" in remote_lake.check(RULE).message


def test_an_answer_shorter_than_its_range_is_fetched_again(s3, remote_lake):
    cuts = [8, 100]

    def shorten(environ):
        if "HTTP_RANGE" in environ and cuts:
            first, last = environ["HTTP_RANGE"].rsplit("-", 1)
            environ["HTTP_RANGE"] = f"{first}-{int(last) - cuts.pop()}"

    s3.rewrite = shorten
    assert (remote_lake.check(RULE, mode="exact").violations, cuts) == (1, [])


def test_every_page_of_a_listing_is_read(s3, remote_lake):
    tokens = []

    def count_pages(environ):
        short_pages(environ)
        tokens.extend(parse_qs(environ["QUERY_STRING"]).get("continuation-token", ()))

    s3.rewrite = count_pages
    result = remote_lake.check(RULE, mode="exact")
    assert (result.rows, result.violations, len(set(tokens))) == (20_005, 1, 2)


def test_a_listing_that_breaks_off_is_never_taken_for_whole(s3, remote_lake):
    def lose_later_pages(environ):
        short_pages(environ)
        if "continuation-token" in environ["QUERY_STRING"]:
            environ["PATH_INFO"] = environ["RAW_URI"] = environ["REQUEST_URI"] = "/deleted"

    s3.rewrite = lose_later_pages
    assert remote_lake.check(RULE).verdict == "error"


def test_empty_objects_that_mark_folders_are_no_files(s3, remote_lake, local):
    for marker in ("", "/", "/more", "/empty/"):
        put(s3, remote_lake, marker)
    put(s3, remote_lake, "/more/a+b %41.parquet", (local.root / "a/part.0.parquet").read_bytes())
    assert remote_lake.check(RULE, mode="exact").rows == 20_006


def test_a_key_with_two_slashes_is_refused(s3, remote_lake):
    put(s3, remote_lake, "/x//y.parquet", b"PAR1")
    assert "two slashes in a row" in remote_lake.check(RULE).message
