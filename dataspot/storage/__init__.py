"""Where bytes live: paths, listing, object stores and their secrets."""
