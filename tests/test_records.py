import pickle
from dataclasses import dataclass, field, replace
from itertools import product

import pytest

from dataspot.records import record


def define(decorator):
    @decorator
    class Pair:
        first: object
        second: object = 0
        note: str = field(default="", compare=False, repr=False)

    return Pair


@pytest.mark.parametrize("options", [{}, {"slots": True}, {"eq": False}, {"kw_only": True}])
def test_a_record_compares_hashes_and_prints_as_a_frozen_dataclass(options):
    def behaviour(cls):
        items = [cls(first=a, second=b, note=c) for a, b, c in product([1, "1"], [0, None], "xy")]
        items.append(replace(items[0], second=None))
        equal = [a == b for a, b in product(items, [*items, (1, 0)])]
        return equal, len(set(items)), list(map(repr, items)), hasattr(items[0], "__dict__")

    expected = behaviour(define(dataclass(frozen=True, **options)))
    assert behaviour(define(record(**options))) == expected


@record(slots=True)
class Base:
    number: int


@record
class Derived(Base):
    text: str = ""

    def __repr__(self):
        return "its own"


def test_a_subclass_has_all_fields_and_keeps_its_own_methods():
    assert Derived(1, "a") != Derived(1, "b")
    assert Derived(1) != Base(1)
    assert repr(Derived(1)) == "its own"
    assert pickle.loads(pickle.dumps([Base(1), Derived(1, "a")])) == [Base(1), Derived(1, "a")]
