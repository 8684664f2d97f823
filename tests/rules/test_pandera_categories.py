"""Checks see ordered categories in their declared order, as they do in pandera."""

import pandas as pd
import pandera.pandas as pdr
import pytest

import dataspot
from dataspot.rules import Pandera

SIZES = pd.Categorical(["high", "low", None, "medium"], ["low", "medium", "high"], ordered=True)
AT_LEAST_MEDIUM = pdr.Check.ge("medium")
SCHEMAS = {
    "no dtype": pdr.DataFrameSchema({"k": pdr.Column(None, AT_LEAST_MEDIUM, nullable=True)}),
    "category": pdr.DataFrameSchema({"k": pdr.Column("category", AT_LEAST_MEDIUM, nullable=True)}),
    "a check of the frame": pdr.DataFrameSchema(checks=pdr.Check(lambda t: ~(t.k < "medium"))),
    "left to pandera": pdr.DataFrameSchema(
        {"k": pdr.Column("category", AT_LEAST_MEDIUM, nullable=True)},
        parsers=pdr.Parser(lambda frame: frame),
    ),
}


@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=SCHEMAS)
def test_low_is_below_medium_and_high_is_not(tmp_path, schema, in_file):
    frame, path = pd.DataFrame({"k": SIZES}), tmp_path / "t.parquet"
    frame.to_parquet(path)
    config = {"datasets": {"t": {"rules": [Pandera(schema)]}}}
    (result,) = dataspot.validate(config, datasets={"t": path if in_file else frame}).results
    assert [witness.row for witness in result.witnesses] == [1], result.message
