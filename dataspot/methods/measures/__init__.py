"""How the value of SQL over aggregates is found: from metadata, by scans, or by sampling."""
