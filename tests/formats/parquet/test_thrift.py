import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.formats.parquet import thrift
from dataspot.formats.parquet.thrift import BINARY, FALSE, I64, LIST, STRUCT, TRUE
from dataspot.storage.files import Damage

INTEGERS = st.integers(-(2**63), 2**63 - 1)


def encode(count, items, text, flag):
    inner = thrift.struct((2, BINARY, thrift.binary(text)), (4, TRUE if flag else FALSE, b""))
    listed = thrift.list_header(len(items), I64) + b"".join(map(thrift.integer, items))
    return thrift.struct((1, I64, thrift.integer(count)), (2, LIST, listed), (3, STRUCT, inner))


def test_known_encodings():
    assert [thrift.integer(n) for n in (0, -1, 1, 20_000)] == [b"\0", b"\1", b"\2", b"\xc0\xb8\x02"]
    assert thrift.read_value(b"\x05\x28\x02\0", 0, STRUCT) == ({20: 1}, 4)


@given(INTEGERS, st.lists(INTEGERS, max_size=20), st.binary(max_size=200), st.booleans())
def test_round_trip(count, items, text, flag):
    data = encode(count, items, text, flag)
    expected = {1: count, 2: items, 3: {2: text, 4: flag}}
    assert thrift.read_value(data, 0, STRUCT) == (expected, len(data))


@pytest.mark.parametrize("data", [b"\x2c" * 99, b"\x29" + b"\x19" * 99, b"\x16" + b"\xff" * 99])
def test_limits(data):
    with pytest.raises(Damage):
        thrift.read_value(data, 0, STRUCT)
