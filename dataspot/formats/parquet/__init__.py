"""Parquet, read by data page. docs/parquet.md explains how."""

from dataspot.formats.parquet.format import ParquetFormat

__all__ = ["ParquetFormat"]
