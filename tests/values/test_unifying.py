from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import permutations

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.errors import DataError
from dataspot.values.families import simplified
from dataspot.values.unifying import claims_carry_over, conform, unified

NUMBERS = [
    pa.array([-128, 127], pa.int8()),
    pa.array([2**32 - 1], pa.uint32()),
    pa.array([-(2**63), 2**63 - 1]),
    pa.array([2**64 - 1], pa.uint64()),
    pa.array([Decimal("-999.99")]),
    pa.array([Decimal("0.000000001")]),
    pa.array([None]),
]


def together(arrays, timezone=None):
    files = {simplified(array.type): f"file {n}" for n, array in enumerate(arrays)}
    field = pa.field("k", unified("k", files, timezone))
    return [conform(pa.chunked_array([a]), field, timezone, "f").to_pylist() for a in arrays]


@given(st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=4))
def test_exact_numbers_keep_their_values(arrays):
    assert together(arrays) == [array.to_pylist() for array in arrays]


def test_text_in_any_encoding():
    text = pa.array(["a"])
    arrays = [
        text,
        text.dictionary_encode(),
        text.cast(pa.large_string()),
        text.cast("string_view"),
    ]
    assert {str(together(order)) for order in permutations(arrays)} == {str([["a"]] * 4)}


def test_beside_floats_a_number_is_exact_or_an_error():
    assert together([pa.array([Decimal("0.10")]), pa.array([0.5], "float32")]) == [[0.1], [0.5]]
    with pytest.raises(DataError, match="does not fit double"):
        together([pa.array([2**53 + 1]), pa.array([0.5])])


def test_instants():
    noon, day = datetime(2026, 1, 1, 12), date(2026, 1, 1)
    naive = pa.array([noon], pa.timestamp("s"))
    zoned = pa.array([noon.replace(tzinfo=UTC)], pa.timestamp("ms", "Asia/Tokyo"))
    assert together([naive, pa.array([day])]) == [[noon], [datetime(2026, 1, 1)]]
    with pytest.raises(DataError, match="Set `timezone`"):
        together([naive, zoned])
    in_utc = [[noon.replace(hour=hour, tzinfo=UTC)] for hour in (11, 12)]
    assert together([naive, zoned], "Europe/Paris") == in_utc


def test_elements_are_unified_as_columns_are():
    def in_lists(*arrays):
        return [pa.ListArray.from_arrays([0, len(array)], array) for array in arrays]

    noon = datetime(2026, 1, 1, 12)
    moments = in_lists(pa.array([noon]), pa.array([noon], pa.timestamp("s", "UTC")))
    in_utc = [[[noon.replace(hour=hour, tzinfo=UTC)]] for hour in (11, 12)]
    assert together(moments, "Europe/Paris") == in_utc
    assert together(in_lists(*NUMBERS)) == [[array.to_pylist()] for array in NUMBERS]


def test_types_that_clash_name_both_files():
    with pytest.raises(DataError, match="file 1: column 'k' is string here, but int64 in file 0"):
        together([pa.array([1]), pa.array(["1"])])


def test_statistics_are_dropped_where_casting_moves_values():
    assert claims_carry_over(pa.int32(), pa.int64())
    assert not claims_carry_over(pa.decimal128(5, 2), pa.float64())
    assert not claims_carry_over(pa.timestamp("us"), pa.timestamp("us", "UTC"))


def test_an_all_null_column_takes_its_type_from_other_files(lake):
    lake.parts("a", pa.array([None], pa.string()), [1, 7])
    assert lake.check("range: k, max: 5").violations == 1
