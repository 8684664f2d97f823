"""UUIDs as lower-case text, which sorts as their bytes do."""

from __future__ import annotations

from binascii import hexlify

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.values.arrays import byte_rows, from_rows
from dataspot.values.families import is_text

PATTERN = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
EXAMPLE = "Write it like 123e4567-e89b-12d3-a456-426614174000."

_BYTES = pa.binary(16)
_DIGIT_GROUPS = ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32))


def uuid_text(values: pa.Array) -> pa.Array:
    """From UUIDs, from 16 bytes each, or from text in either letter case.

    Any other value stays as it is, and so equals no UUID.
    """
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    if values.type == _BYTES:
        return _spelled_out(values)
    if is_text(values.type):
        lower = pc.ascii_lower(values)
        if lower.equals(values):
            return values
        return pc.if_else(pc.match_substring_regex(values, PATTERN), lower, values)
    values = values.cast(pa.large_binary())
    is_raw = pc.equal(pc.binary_length(values), _BYTES.byte_width)
    raw = pc.if_else(is_raw, values, None).cast(_BYTES)
    return pc.coalesce(_spelled_out(raw), uuid_text(values.view(pa.large_string())))


def _spelled_out(raw: pa.Array) -> pa.Array:
    digits = np.frombuffer(hexlify(byte_rows(raw).reshape(-1).data), np.uint8).reshape(-1, 32)
    text = np.full((len(raw), 36), ord("-"), np.uint8)
    for dashes, (start, stop) in enumerate(_DIGIT_GROUPS):
        text[:, start + dashes : stop + dashes] = digits[:, start:stop]
    return from_rows(text, pa.binary(36), raw).cast(pa.large_binary()).view(pa.large_string())
