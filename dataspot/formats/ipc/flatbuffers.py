"""Reads fields of FlatBuffers, in which Arrow writes its metadata."""

from __future__ import annotations

import struct

from dataspot.records import record


@record(slots=True)
class Table:
    """A FlatBuffers table: pyarrow gives a batch's row count only with its body."""

    data: bytes
    at: int

    @classmethod
    def root(cls, data: bytes) -> Table:
        return cls(data, struct.unpack_from("<I", data)[0])

    def scalar(self, field: int, code: str) -> int:
        at = self.find(field)
        return self._unpack(code, at) if at else 0

    def table(self, field: int) -> Table:
        return Table(self.data, self.find(field) + self.scalar(field, "I"))

    def tables(self, field: int) -> list[Table]:
        first = self.table(field).at + 4
        jumps = enumerate(self.structs(field, "I"))
        return [Table(self.data, first + 4 * index + jump) for index, (jump,) in jumps]

    def structs(self, field: int, codes: str) -> list[tuple[int, ...]]:
        if not self.find(field):
            return []
        at = self.table(field).at
        end = at + 4 + self._unpack("I", at) * struct.calcsize("<" + codes)
        if end > len(self.data):
            raise struct.error
        return list(struct.iter_unpack("<" + codes, self.data[at + 4 : end]))

    def find(self, field: int) -> int:
        """Where a field lies, or 0 if it is absent."""
        vtable, entry = self.at - self._unpack("i", self.at), 4 + 2 * field
        offset = self._unpack("H", vtable + entry) if entry < self._unpack("H", vtable) else 0
        return self.at + offset if offset else 0

    def _unpack(self, code: str, at: int) -> int:
        if at < 0:
            raise struct.error
        return int(struct.unpack_from("<" + code, self.data, at)[0])
