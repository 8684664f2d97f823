"""Range reads from object storage, where a request costs more than its bytes."""

from __future__ import annotations

import os
import random
import re
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import pyarrow as pa

from dataspot.errors import ConfigError, DataError
from dataspot.storage.files import ByteSource, File, Meter, Range

T = TypeVar("T")

STRATEGY_VARIABLE = "DATASPOT_PAGE_HEADERS"
CONCURRENT_REQUESTS = 8
MERGED_GAP = 32 << 10
"""Ranges this close share a request. It is fixed, so that `max_bytes` never depends on timing."""
LARGEST_MERGE = 16 << 20
HELD_BYTES = 64 << 20
BACKOFF_SECONDS = (0.1, 0.4, 1.6)

_UNFILLED = bytes.fromhex("9e3779b97f4a7c15")
_GONE = re.compile(r"no.?such.?(key|bucket)|resource.?not.?found|status:? 404\b", re.IGNORECASE)
_CHANGED = re.compile(r"invalid.?range|precondition.?failed|status:? 41[26]\b", re.IGNORECASE)
# Answers that a retry cannot change: a pattern in the store's message, the cause, and a fix.
_REFUSALS = [
    (
        r"invalid.?object.?state|\[code 136\]|blob.?archived",  # Arrow gives S3's only by number.
        "the object is archived",
        "Restore it from its storage class first.",
    ),
    (
        r"time.?too.?skewed",
        "the store refused a request because this machine's clock is wrong",
        "Set the clock.",
    ),
    (
        r"expired.?token|token.?refresh.?required",
        "the store denied access: the credentials have expired",
        "Renew them.",
    ),
    (r"KMS\.(?!Throttl)", "the object's KMS key cannot be used", "Check the key and its policy."),
    (
        r"access.?denied|forbidden|permission.?(denied|error)|unauthori[sz]ed|unauthenticated"
        r"|invalid.?access.?key|signature.?does.?not.?match|status:? 40[13]\b",
        "the store denied access",
        "Check the credentials and their right to read it.",
    ),
    (
        r"permanent.?redirect|status:? 301\b|configured region",
        "the bucket is in another region",
        "Set `region` in `storage_options`.",
    ),
    (
        r"empty path component",
        "the object's key has two slashes in a row, and cannot be opened",
        "Rename it.",
    ),
]
# Failures that may pass: a pattern, what to call it once the retries are spent, and a fix.
_FAILURES = [
    (
        r"slow.?down|service.?unavailable|too.?many.?requests|status:? (429|503)\b",
        "it asks for fewer requests",
        "Run again when it is less busy.",
    ),
    # An answer to HEAD has no body to say which, and S3 gives a timeout this status too.
    (
        r"status:? 400\b",
        "status 400",
        "Check that `region` is the bucket's, and that the credentials have not expired.",
    ),
    (
        r"flush response stream",
        "its answers were longer than the range that was asked for",
        "Check that the server supports Range requests, and your right to read.",
    ),
    (r"^EOFError", "its answers were shorter than the range that was asked for", "Run again."),
    (r"connect|resolve host", "no connection", "Check the network and the endpoint."),
]


@dataclass
class Link:
    """Running estimates of how fast a store answers. They may change costs, never results."""

    latency: float = 0.02
    """Seconds for a request of no size."""
    bandwidth: float = 80e6
    """Bytes a second, within one request."""
    _small: int = 0
    _large: int = 0

    def seconds(self, requests: float, size: float) -> float:
        return requests * self.latency + size / self.bandwidth

    def observe(self, size: int, seconds: float) -> None:
        if size <= 128 << 10:
            self._small += 1
            self.latency += (seconds - self.latency) / min(self._small, 16)
        elif size >= 512 << 10:
            self._large += 1
            pace = max(seconds - self.latency, seconds / 10, 1e-6) / size
            self.bandwidth = 1 / (
                1 / self.bandwidth + (pace - 1 / self.bandwidth) / min(self._large, 16)
            )

    def should_fetch(self, size: int, steps: int) -> bool:
        """Whether one request for `size` bytes beats `steps` small ones and one for a page."""
        strategy = os.environ.get(STRATEGY_VARIABLE) or "auto"
        if strategy not in ("auto", "walk", "fetch"):
            raise ConfigError(
                f"unknown value {strategy!r}", STRATEGY_VARIABLE, "Use walk or fetch."
            )
        if strategy != "auto":
            return strategy == "fetch"
        return self.seconds(1, size) <= self.seconds(steps + 1, size / max(steps, 1))


def link_to(file: File) -> Link:
    """What this process has measured of the store that holds a remote file."""
    return _link(file.filesystem.type_name, file.path.partition("/")[0])


@lru_cache(maxsize=256)
def _link(kind: str, bucket: str) -> Link:
    return Link()


def merge_ranges(ranges: Sequence[Range], gap: int = MERGED_GAP) -> list[Range]:
    """Ascending requests such that each range lies in the last one that starts at or before it."""
    merged: list[Range] = []
    for offset, length in sorted(ranges):
        if merged:
            start, size = merged[-1]
            joined = max(size, offset + length - start)
            if offset < start + size or (offset <= start + size + gap and joined <= LARGEST_MERGE):
                merged[-1] = (start, joined)
                continue
        merged.append((offset, length))
    return merged


class RemoteSource(ByteSource):
    remote = True

    def __init__(self, file: File, meter: Meter) -> None:
        super().__init__(file, meter)
        self._link = link_to(file)
        self._handle: Any = None
        self._opening = threading.Lock()
        self._held: list[tuple[int, bytes]] = []
        self._walked: set[int] = set()

    def read(self, offset: int, length: int) -> bytes:
        return self.read_many([(offset, length)])[0]

    def read_many(self, ranges: Sequence[Range]) -> list[bytes]:
        if any(at < 0 or length < 0 or at + length > self.file.size for at, length in ranges):
            raise self._cut_short()
        found = {span: self._from_held(*span) for span in ranges}
        missing = [span for span, data in found.items() if data is None]
        requests = merge_ranges(missing)
        if requests:
            self._open()
            self.meter.charge(sum(length for _, length in requests), len(requests))
        if len(requests) > 1:
            with ThreadPoolExecutor(min(len(requests), CONCURRENT_REQUESTS)) as pool:
                answers = list(pool.map(self._fetch, requests))
        else:
            answers = [self._fetch(request) for request in requests]
        starts = [start for start, _ in requests]
        for offset, length in missing:
            which = bisect_right(starts, offset) - 1
            skip = offset - starts[which]
            found[offset, length] = answers[which][skip : skip + length]
        return [found[span] or b"" for span in ranges]

    def expect(self, offset: int, length: int) -> None:
        if length > HELD_BYTES or self._holder(offset, length):
            return
        held = [*self._held, (offset, self.read(offset, length))]
        while sum(len(data) for _, data in held) > HELD_BYTES or len(held) > 64:
            del held[0]
        self._held = held

    def expect_walk(self, offset: int, length: int, steps: int) -> None:
        # Under a budget, the bytes read decide the verdict, so they must not depend on timing.
        if self.meter.allowance is not None or self._holder(offset, 1):
            return
        if self._link.should_fetch(length, steps):
            self.expect(offset, min(length, HELD_BYTES // 2))
            self._walked.add(offset)

    def forget_walks(self) -> None:
        self._held = [entry for entry in self._held if entry[0] not in self._walked]
        self._walked.clear()

    def close(self) -> None:
        handle, self._handle, self._held = self._handle, None, []
        if handle is not None:
            handle.close()

    def _holder(self, offset: int, length: int) -> tuple[int, bytes] | None:
        for start, data in reversed(self._held):
            if start <= offset and offset + length <= start + len(data):
                return start, data
        return None

    def _from_held(self, offset: int, length: int) -> bytes | None:
        if holder := self._holder(offset, length):
            start, data = holder
            return data[offset - start : offset - start + length]
        return None if length else b""

    def _open(self) -> None:
        """Opening asks the store for the object's size: a request, so it waits for a read."""
        with self._opening:
            if self._handle is None:
                self.meter.charge(0)
                handle = self._retry(lambda: self.file.filesystem.open_input_file(self.file.path))
                if self._retry(handle.size) != self.file.size:
                    handle.close()
                    raise self._changed()
                self._handle = handle

    def _fetch(self, request: Range) -> bytes:
        offset, length = request
        read = self._read_s3 if self.file.filesystem.type_name == "s3" else self._read_at

        def attempt() -> bytes:
            began = time.perf_counter()
            data = read(offset, length)
            if len(data) != length:
                raise EOFError
            self._link.observe(length, time.perf_counter() - began)
            return data

        return self._retry(attempt, length)

    def _read_at(self, offset: int, length: int) -> bytes:
        data: bytes = self._handle.read_at(length, offset)
        return data

    def _read_s3(self, offset: int, length: int) -> bytes:
        """Arrow assumes that an answer fills its buffer, and would return stale bytes if not.

        So the buffer is ours: a mark at its end shows a short answer, and the zeros before it let
        an error's XML be parsed.
        """
        buffer = bytearray(length)
        if length >= len(_UNFILLED):
            buffer[-len(_UNFILLED) :] = _UNFILLED
        self._handle.get_stream(offset, length).readinto(buffer)
        return b"" if buffer.endswith(_UNFILLED) else bytes(buffer)

    def _retry(self, request: Callable[[], T], size: int = 0) -> T:
        try:
            return retried(request, self.file.path, self.file.name, lambda: self.meter.charge(size))
        except FileNotFoundError:
            raise self._changed() from None


def retried(
    request: Callable[[], T], path: str, place: str, on_retry: Callable[[], None] = lambda: None
) -> T:
    """The store's own message is never passed on: it can quote keys and signed URLs."""
    pauses = iter(BACKOFF_SECONDS)
    while True:
        try:
            return request()
        except (MemoryError, pa.ArrowCancelled):
            raise
        except Exception as error:  # An fsspec file system raises its client's own types.
            said = _without_names(error).replace(path, "")
            if is_not_found(error) or _CHANGED.search(said):
                raise FileNotFoundError from None
            if refusal := _diagnosis(said, _REFUSALS):
                raise DataError(refusal[0], place, refusal[1]) from None
            pause = next(pauses, None)
            if pause is None:
                unknown = type(error).__name__, "Check the network and the endpoint, and run again."
                how, hint = _diagnosis(said, _FAILURES) or unknown
                cause = f"the store failed {len(BACKOFF_SECONDS) + 1} requests in a row ({how})"
                raise DataError(cause, place, hint) from None
        time.sleep(pause * random.uniform(0.5, 1.5))
        on_retry()


def is_not_found(error: Exception) -> bool:
    missing = isinstance(error, FileNotFoundError | NotADirectoryError)
    return missing or _GONE.search(_without_names(error)) is not None


def _without_names(error: Exception) -> str:
    """A key or a bucket may be called anything, `forbidden` too."""
    said = re.sub(r"(key|bucket|directory|path) '.*?'(?=[ :.]|$)", "", str(error))
    return f"{type(error).__name__}: {said}"


def _diagnosis(said: str, known: Sequence[tuple[str, str, str]]) -> tuple[str, str] | None:
    return next(((a, b) for pattern, a, b in known if re.search(pattern, said, re.I)), None)
