"""A schema for Polars is refused, and the conversion that the message describes works."""

from datetime import date, datetime

import pytest

import dataspot
from dataspot.rules import Pandera

pl = pytest.importorskip("polars")
for_polars = pytest.importorskip("pandera.polars")

FRAME = pl.DataFrame(
    {
        "n": [1, None, -1],
        "x": [0.5, None, 1.0],
        "s": ["a", "b", "c"],
        "b": [True, None, False],
        "d": [date(2026, 3, 1)] * 3,
        "t": [datetime(2026, 3, 1)] * 3,
    }
)
SCHEMA = for_polars.DataFrameSchema(
    {name: for_polars.Column(dtype, nullable=True) for name, dtype in FRAME.schema.items()}
).update_column("n", checks=[for_polars.Check.gt(0)])


class Model(for_polars.DataFrameModel):
    n: int


def check(schema):
    config = {"datasets": {"t": {"rules": [Pandera(schema)]}}}
    return dataspot.validate(config, datasets={"t": FRAME}).rules[0]


@pytest.mark.parametrize("schema", [SCHEMA, Model])
def test_an_object_is_refused_with_the_way_to_convert_it(schema):
    result = check(schema)
    assert result.verdict == "error"
    assert "import pandera.pandas in place of pandera.polars" in result.message


def test_a_file_runs_once_it_is_converted_as_the_message_says(tmp_path):
    (path := tmp_path / "schema.yaml").write_text(text := SCHEMA.to_yaml())
    with pytest.raises(
        dataspot.ConfigError, match=r"schema\.yaml, line 1.*`schema_type: dataframe`"
    ):
        check(path)
    for polars, pandas in {
        "polars_dataframe": "dataframe",
        "String": "str",
        "Boolean": "boolean",
        "Datetime(time_unit='us', time_zone=None)": "datetime64[us]",
        "Date": "date",
    }.items():
        text = text.replace(polars, pandas)
    path.write_text(text)
    assert check(path).violations_by_check == {"n: greater_than(0)": 1}
