"""Arrow IPC."""

from dataspot.formats.ipc.format import IpcFormat

__all__ = ["IpcFormat"]
