"""The memory that a Python policy's worker process shares with its parent.

A whole batch is requested at once. Through this memory each move still has its own deadline, and a column that was
chosen survives a later crash.
"""

import ctypes
from contextlib import suppress
from typing import Self
lazy from multiprocessing.shared_memory import SharedMemory

_MAX_BATCH_SIZE = 64  # engine.batch.SLOTS; importing it would make a worker load Numba before it attaches


class SharedWorkerState(ctypes.Structure):
    """The progress of the current request. An ordinary instance is private to its process."""

    _fields_ = (
        ("deadline", ctypes.c_double),  # of the current move, in seconds on the monotonic clock
        ("response_count", ctypes.c_int64),
        ("columns", ctypes.c_int8 * _MAX_BATCH_SIZE),
    )
    memory: SharedMemory

    @classmethod
    def open(cls, name: str | None = None) -> Self:
        """Create a shared instance, or attach to the one whose memory is called `name` and unlink that name."""
        # Tracking would start a process that lasts until this one exits.
        memory = SharedMemory(name, create=name is None, size=ctypes.sizeof(cls), track=False)
        # Unlike `from_buffer`, this exports no buffer, which would make closing the memory fail.
        state = cls.from_address(ctypes.addressof(cls.from_buffer(memory.buf)))  # type: ignore[arg-type]
        state.memory = memory
        if name is not None:
            state.unlink()
        return state

    def unlink(self) -> None:
        """Remove the memory's name, so that it is freed when both processes have ended."""
        with suppress(FileNotFoundError):
            self.memory.unlink()
