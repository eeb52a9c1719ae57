"""Defers interrupts while Numba compiles or loads a kernel.

A KeyboardInterrupt is lost in a finalizer or a callback, and inside LLVM's bindings it can crash the process later.
So it is delivered at the start of the next compiler pass, at most about a second later.
"""

from typing import Any

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from drop7.runtime.signals import InterruptDeferral


class InterruptGuard(event.Listener):
    """A listener on Numba's reentrant compiler lock, which a compilation acquires again for each pass."""

    def __init__(self) -> None:
        # A thread that only waits for another thread's compilation does not hold the lock, and can be interrupted.
        self._deferral = InterruptDeferral(is_critical=global_compiler_lock.is_locked)

    def on_start(self, _event: Any) -> None:
        if global_compiler_lock.is_locked():
            self._deferral.deliver()
        else:
            self._deferral.start()

    def on_end(self, _event: Any) -> None:
        if not global_compiler_lock.is_locked():
            self._deferral.stop()
