"""What dataspot needs of other libraries that they have no public interface for.

Each use is in one file. If a test here fails after an upgrade, that file needs a change.
"""

import threading
from pathlib import Path

import pandera.pandas as pdr
import pyarrow.parquet as pq
import pytest

import dataspot
from dataspot.engine.parcels import pack, unpack
from dataspot.formats.parquet import minifile
from dataspot.rules.pandera_schema.declared import builtin_name, components

USES = {
    "pyarrow._parquet": "formats/parquet/minifile.py",
    "_check_fn": "rules/pandera_schema/declared.py",
    "__pydantic_parent_namespace__": "engine/parcels.py",
}


@pytest.mark.parametrize("name", USES)
def test_each_use_is_in_one_file(name):
    package = Path(dataspot.__file__).parent
    users = [path for path in package.rglob("*.py") if name in path.read_text(encoding="utf-8")]
    assert users == [package / USES[name]]


def test_pyarrow_parquet_reader_is_the_class_that_pyarrow_exports():
    assert minifile.ParquetReader is pq.ParquetReader


def test_pandera_check_fn_tells_built_in_checks_whatever_their_name():
    assert builtin_name(pdr.Check.gt(0, name="positive")) == "greater_than"
    assert builtin_name(pdr.Check(lambda values: values > 0, name="greater_than")) is None


@pytest.mark.parametrize("whole", [False, True])
def test_a_level_inherits_coerce_from_its_multiindex_and_not_from_another_level(whole):
    levels = [pdr.Index(int, name="a", coerce=True), pdr.Index(int, name="b")]
    first, second, _ = components(pdr.DataFrameSchema(index=pdr.MultiIndex(levels, coerce=whole)))
    assert (first.coerce, second.coerce) == (True, whole)


def test_pydantic_parent_namespace_does_not_travel_with_a_rule():
    unrelated = {"cannot be pickled": threading.Lock()}  # noqa: F841

    class Even(dataspot.RowRule):
        kind = "even"

    assert "unrelated" in Even.__pydantic_parent_namespace__
    assert unpack(pack(Even("n"))).columns == ("n",)
