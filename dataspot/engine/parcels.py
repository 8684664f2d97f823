"""Values on their way to another process."""

from __future__ import annotations

import io
import pickle
from typing import Any

import cloudpickle
import pyarrow as pa

from dataspot.errors import ConfigError
from dataspot.records import record


@record(eq=False, repr=False)
class Parcel:
    """A pickle that only a task opens, so a scheduler needs none of the user's modules. It knows
    its size, by which workers spill, and opening it does not copy Arrow data."""

    pickled: bytes
    buffers: list[pa.Buffer]

    def __sizeof__(self) -> int:
        return len(self.pickled) + sum(buffer.size for buffer in self.buffers)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # Pickled in the usual way, a slice would take its whole table along.
        if isinstance(value, pa.Table) and value.num_columns:
            sink = pa.BufferOutputStream()
            write_table(value, sink)
            return read_table, (sink.getvalue(),)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # pydantic notes every local variable of the function in which a rule's class is made.
            attributes, _ = reduced[2]
            attributes.pop("__pydantic_parent_namespace__", None)
        return reduced


def write_table(table: pa.Table, sink: Any) -> None:
    """As a stream, since in an Arrow file all chunks must share their dictionaries."""
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def read_table(source: Any) -> pa.Table:
    return pa.ipc.open_stream(source).read_all()


def pack(value: Any) -> Parcel:
    file, buffers = io.BytesIO(), []

    def goes_inside(buffer: pickle.PickleBuffer) -> bool:
        owner = memoryview(buffer).obj
        if isinstance(owner, pa.Buffer):
            buffers.append(owner)
        return not isinstance(owner, pa.Buffer)  # NumPy's arrays must stay writable.

    try:
        _Pickler(file, 5, goes_inside).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        hint = "Keep connections and locks out of rules, or use the scheduler `threads`."
        raise ConfigError(f"a rule cannot be sent to workers: {error}", hint=hint) from None
    return Parcel(file.getvalue(), buffers)


def unpack(parcel: Parcel) -> Any:
    try:
        return pickle.loads(parcel.pickled, buffers=parcel.buffers)
    except (ImportError, AttributeError) as error:
        hint = "Install its module on every worker, or send it with `client.upload_file`."
        raise ConfigError(f"a worker cannot load a rule's code: {error}", hint=hint) from None
