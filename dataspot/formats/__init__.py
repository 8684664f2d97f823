"""File formats: how a file describes its rows, and how they are decoded."""
