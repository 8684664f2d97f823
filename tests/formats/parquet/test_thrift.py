import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.formats.parquet import thrift
from dataspot.formats.parquet.picker import Picker, number, payload
from dataspot.formats.parquet.thrift import BINARY, FALSE, I64, LIST, STRUCT, TRUE
from dataspot.storage.files import Damage

INTEGERS = st.integers(-(2**63), 2**63 - 1)
WANTED = {(1,): I64, (3, 2): BINARY, (3, 4): FALSE, (9,): I64}


def encode(count, items, text, flag):
    inner = thrift.struct((2, BINARY, thrift.binary(text)), (4, TRUE if flag else FALSE, b""))
    listed = thrift.list_header(len(items), I64) + b"".join(map(thrift.integer, items))
    return thrift.struct((1, I64, thrift.integer(count)), (2, LIST, listed), (3, STRUCT, inner))


def outcome(picker, data):
    try:
        return picker.pick(data, 0)
    except (Damage, IndexError) as error:
        return type(error)


def test_known_encodings():
    assert [thrift.integer(n) for n in (0, -1, 1, 20_000)] == [b"\0", b"\1", b"\2", b"\xc0\xb8\x02"]
    assert thrift.read_value(b"\x05\x28\x02\0", 0, STRUCT) == ({20: 1}, 4)


@given(INTEGERS, st.lists(INTEGERS, max_size=20), st.binary(max_size=200), st.booleans())
def test_round_trip(count, items, text, flag):
    data = encode(count, items, text, flag)
    expected = {1: count, 2: items, 3: {2: text, 4: flag}}
    assert thrift.read_value(data, 0, STRUCT) == (expected, len(data))
    fields, end = Picker(WANTED).pick(b"??" + data, 2)
    assert (number(fields[0]), payload(fields[1]), fields[2] is None) == (count, text, flag)
    assert (fields[3], end) == (None, len(data) + 2)


@given(st.integers(0, 2**40), st.binary(max_size=4), st.booleans(), st.randoms())
def test_a_compiled_pattern_picks_what_the_scanner_does(count, text, flag, rng):
    data, trained = encode(count, [1], text, flag), Picker(WANTED)
    for _ in range(30):
        trained.pick(data, 0)
    assert trained.pattern_for(data)
    for at in range(len(data)):
        for changed in (data[:at], data[:at] + rng.randbytes(1) + data[at + 1 :]):
            assert outcome(trained, changed) == outcome(Picker(WANTED), changed)


@pytest.mark.parametrize("data", [b"\x2c" * 99, b"\x29" + b"\x19" * 99, b"\x16" + b"\xff" * 99])
def test_limits(data):
    with pytest.raises(Damage):
        thrift.read_value(data, 0, STRUCT)
    assert outcome(Picker(WANTED), data) is Damage
