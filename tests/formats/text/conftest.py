from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pytest

from dataspot.formats.text import header, lines
from dataspot.formats.text.csv import CsvFormat
from dataspot.formats.text.jsonl import JsonLinesFormat
from dataspot.formats.text.options import CsvOptions
from dataspot.storage.files import File, Meter, open_source
from dataspot.values.inferred import why_text
from dataspot.values.type_names import parse_type


@dataclass
class Dataset:
    """Text files, read in the order that the engine reads them."""

    format: object
    files: list
    asked: list | None
    meter: Meter

    def __post_init__(self):
        self.layouts = []
        for file in self.files:
            source = open_source(file, self.meter)
            try:
                self.layouts.append(self.format.inspect(source, self.asked))
            finally:
                source.close()
        self.schema = self.format.settle(self.layouts)

    def batches(self, columns, schema=None):
        for file, layout in zip(self.files, self.layouts, strict=True):
            source = open_source(file, self.meter)
            try:
                yield from self.format.open(source, layout, schema or self.schema).stream(
                    0, columns
                )
            finally:
                source.close()

    def column(self, name, schema=None):
        batches = list(self.batches([name], schema))
        assert all(
            batch[name].type == (schema or self.schema).field(name).type for batch in batches
        )
        return [value for batch in batches for value in batch[name].to_pylist()]

    def values(self):
        return {name: self.column(name) for name in self.schema.names}

    def raw(self, name):
        return self.column(name, pa.schema({name: pa.string()}))

    def type(self, name):
        return self.schema.field(name).type

    def because(self, name):
        return why_text(self.schema.field(name)) or None


def load(folder, kind, *contents, suffix=None, types=None, asked=None, meter=None, **options):
    files = []
    for number, content in enumerate(contents, 1):
        path = folder / f"{number}.{suffix or kind}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        stat = path.stat()
        files.append(File(str(path), path.name, stat.st_size, str(stat.st_mtime_ns)))
    types = {column: parse_type(name) for column, name in (types or {}).items()}
    format = CsvFormat(CsvOptions(**options), types) if kind == "csv" else JsonLinesFormat(types)
    return Dataset(format, files, asked, meter or Meter())


@pytest.fixture
def csv(tmp_path):
    return partial(load, tmp_path, "csv")


@pytest.fixture
def jsonl(tmp_path):
    return partial(load, tmp_path, "jsonl")


@pytest.fixture
def piece_bytes(monkeypatch):
    """Sets the size of a read, so that small files cross many boundaries."""

    def set_size(size):
        monkeypatch.setattr(lines, "PIECE_BYTES", size)
        monkeypatch.setattr(header, "_HEAD_BYTES", 32)

    return set_size
