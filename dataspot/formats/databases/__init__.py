"""Tables in SQLite and PostgreSQL, read where they live."""
