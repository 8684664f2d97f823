"""pandera's own coercion to `bool` takes any text for true."""

import pandera.pandas as pdr
import pyarrow as pa
import pytest

import dataspot
from dataspot.rules import Pandera

TEXT = ["True", "maybe", "False", "false", "TRUE"]
COLUMNS = {
    "text": pa.array(TEXT),
    "categories": pa.array(TEXT).dictionary_encode(),
    "bytes": pa.array(TEXT, pa.binary()),
}


def check(column, *checks, dtype=bool, **options):
    schema = pdr.DataFrameSchema({"k": pdr.Column(dtype, list(checks), coerce=True)}, **options)
    config = {"datasets": {"t": {"rules": [Pandera(schema)]}}}
    return dataspot.validate(config, datasets={"t": pa.table({"k": column})}).results[0]


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_text_must_spell_a_boolean(column):
    assert [witness.row for witness in check(column).witnesses] == [1]
    assert sorted(w.row for w in check(column, pdr.Check.eq(True)).witnesses) == [1, 2, 3]


@pytest.mark.parametrize("dtype", ["boolean", "bool[pyarrow]"])
def test_the_nullable_types_refuse_a_stray_word_too(dtype):
    assert check(["maybe"], dtype=dtype).violations == 1


def test_numbers_are_true_unless_zero():
    assert [witness.row for witness in check([2, 0, 1], pdr.Check.eq(True)).witnesses] == [1]


@pytest.mark.parametrize(
    ("column", "verdict"),
    [(["True", "true"], "pass"), (["True", "False"], "fail"), (["True", "maybe"], "fail")],
)
def test_it_holds_where_pandera_validates_the_whole_frame(column, verdict):
    result = check(column, pdr.Check.eq(True), parsers=pdr.Parser(lambda frame: frame))
    assert result.verdict == verdict, result.message
