"""Hands over every row of a dataset, as good or as bad."""
