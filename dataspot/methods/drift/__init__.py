"""The distance between the distributions of two columns, sampled or exact."""
