"""A subset of DuckDB's SQL expressions, parsed by sqlglot and evaluated by Arrow."""

from dataspot.sql.aggregates import Aggregate, parse_aggregate
from dataspot.sql.expression import Expression, parse

__all__ = ["Aggregate", "Expression", "parse", "parse_aggregate"]
