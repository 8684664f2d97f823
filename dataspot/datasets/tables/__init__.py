"""Which files make up the current snapshot of a Delta or Iceberg table."""
