"""A Delta or Iceberg table's Parquet files, seen through the table's schema."""
