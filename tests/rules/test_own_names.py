"""A user's rule keeps a name that dataspot took only after its first release."""

import pyarrow.compute as pc
import pytest

import dataspot
from dataspot.config.json_schema import config_schema
from dataspot.rules import registry


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


class Negative(dataspot.RowRule):
    kind = "negative"

    def violates(self, table):
        return pc.less(table[0], 0)


@pytest.mark.parametrize("kind", ["measure", "drift", "baseline", "max_violations", "above"])
def test_as_its_kind(lake, kind):
    dataspot.register(type("Mine", (Negative,), {"kind": kind, "__module__": __name__}))
    mine, other = lake.parts("a", [-1, 2]).run(f"{kind}: k", "range: k, above: 0").rules
    assert (mine.kind, mine.violations, other.kind) == (kind, 1, "range")
    assert kind in str(config_schema())


def test_as_an_option(lake):
    @dataspot.register
    class Mine(Negative):
        measure: str

    lake.parts("a", [-1, 2])
    mine, built_in = lake.run("negative: k, measure: kg", "measure: sum(k), min: 0").rules
    assert (mine.violations, built_in.value) == (1, 1)


def test_as_a_method_or_a_property(lake):
    class Own(Negative):
        def per(self):
            return 1

        @property
        def max_violations(self):
            return 5

        def violates(self, table):
            return pc.less(table[0], self.per() + self.max_violations)

    dataspot.register(type("Mine", (Own,), {"__module__": __name__}))
    (mine,) = lake.parts("a", [5, 6]).run("negative: k").rules
    assert (mine.verdict, mine.violations) == ("fail", 1)
