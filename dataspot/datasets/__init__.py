"""A source seen as one table of numbered rows: its files, scope, schema and reading."""
