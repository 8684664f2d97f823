"""The kernels on keys, against Python's own comparisons."""

from itertools import chain, combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.keys import index
from dataspot.keys.codec import encode, own_codec, paired_codecs
from dataspot.keys.disorder import Patience, discordant_pairs, longest_ordered
from dataspot.keys.hashing import hash_keys
from dataspot.keys.order import descents, portable_ranks, ranks
from tests.rules.domains import DOMAINS, NUMBERS

RANDOMS = st.randoms(use_true_random=True)
RUNS = st.lists(st.lists(st.integers(0, 40), max_size=60).map(sorted), max_size=3)
SEQUENCES = st.lists(st.integers(0, 9), max_size=30) | RUNS.map(lambda runs: [*chain(*runs)])


def column(random, domain, count):
    """Some values as ranks, and as a slice of an array of any type that holds them."""
    type_ = random.choice(
        [t for t in random.choice(domain.mixes) if not pa.types.is_dictionary(t)] or [pa.string()]
    )
    held = [rank for rank in range(len(domain.values)) if domain.holds(type_, rank, None)]
    chosen = random.choices(held + [None] * random.choice([0, 5]), k=count + 1)
    return chosen[1:], domain.array(chosen, type_, None)[1:]


def composite(random, count=25):
    columns = [column(random, random.choice(DOMAINS), count) for _ in range(random.randint(1, 2))]
    rows = list(zip(*(values for values, _ in columns), strict=True))
    return rows, [part for _, array in columns for part in encode(array)]


@given(RANDOMS)
def test_numbers_of_any_two_types_match_exactly_when_equal(random):
    (ours, left), (theirs, right) = column(random, NUMBERS, 40), column(random, NUMBERS, 40)
    own, other = paired_codecs(
        [pa.field("k", left.type)], [pa.field("k", right.type)], (None, None)
    )
    known, sought = index.KeyIndex(other(pa.table({"k": right}))), own(pa.table({"k": left}))
    assert known.find(sought).tolist() == [theirs.index(v) if v in theirs else -1 for v in ours]
    assert known.contains(sought).tolist() == [value in theirs for value in ours]


@pytest.mark.parametrize("hash_bits", [2**64 - 1, 1])
@given(RANDOMS)
def test_hashes_only_nominate_repeats(hash_bits, random):
    rows, keys = composite(random)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "hash_keys", lambda keys: hash_keys(keys) & np.uint64(hash_bits))
        later, first = index.repeats(keys)
    expected = [(n, rows.index(row)) for n, row in enumerate(rows) if rows.index(row) < n]
    assert list(zip(later, first, strict=True)) == expected


@given(RANDOMS)
def test_a_hash_does_not_depend_on_the_neighbours(random):
    rows, keys = composite(random)
    alone = [hash_keys([part[n : n + 1] for part in keys])[0] for n in range(len(rows))]
    assert hash_keys(keys).tolist() == alone


@given(RANDOMS, st.booleans(), st.booleans())
def test_keys_order_as_their_values_with_nulls_last(random, descending, strict):
    rows, keys = composite(random)
    plain = [[(v is None, (v or 0) * (-1 if descending else 1)) for v in row] for row in rows]
    for order in (ranks(keys, descending), portable_ranks(keys, descending, [301] * len(keys))):
        for a, b in combinations(range(len(rows)), 2):
            assert (order[a] < order[b], order[a] == order[b]) == (
                plain[a] < plain[b],
                plain[a] == plain[b],
            )
    falls = [
        n
        for n in range(1, len(rows))
        if plain[n] < plain[n - 1] or (strict and plain[n] == plain[n - 1])
    ]
    assert descents(keys, descending, strict).tolist() == falls


@given(SEQUENCES, st.booleans(), st.integers(1, 70))
def test_the_longest_ordered_subsequence(values, strict, batch):
    longest = []
    for value in values:
        earlier = zip(longest, values, strict=False)
        longest.append(1 + max((n for n, v in earlier if v + strict <= value), default=0))
    array = np.array(values, np.int64)
    kept = array[longest_ordered(array, strict)]
    assert (np.diff(kept) >= strict).all()
    patience = Patience(np.empty(len(values), np.int64), strict)
    for start in range(0, len(values), batch):
        patience.feed(array[start : start + batch])
    assert len(kept) == patience.length == max(longest, default=0)


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(-20, 20)), min_size=2, max_size=40))
def test_discordant_pairs(points):
    x, y = np.array(points).T
    count, these, those = discordant_pairs(x, y)
    assert count == sum((a[0] - b[0]) * (a[1] - b[1]) < 0 for a, b in combinations(points, 2))
    assert ((x[these] - x[those]) * (y[these] - y[those]) < 0).all()
    assert bool(count) == bool(len(these))


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_is_the_same_key_as_any_nan():
    signalling = np.array([0x7FF0_0000_0000_0001], np.int64).view(np.float64)
    table = pa.table({"k": np.append(signalling, np.nan)})
    (keys,) = own_codec(table.schema, ["k"])(table)
    assert keys[0] == keys[1]
