"""Tells the user that kernels are being compiled, and keeps interrupts prompt meanwhile."""

import sys
import threading
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from drop7.runtime.signals import exit_on_interrupt


class _CompilationListener(event.Listener):
    def __init__(self) -> None:
        self._has_announced = False
        self._contexts: dict[int, list[AbstractContextManager[None]]] = {}  # by thread; compilations nest

    def on_start(self, _event: Any) -> None:
        if not self._has_announced:
            self._has_announced = True
            print(
                "Compiling kernels. This takes under a minute, and the built-in ones are then cached.",
                file=sys.stderr,
            )
        # Python cannot handle a signal while LLVM runs. The cache is written atomically, so exiting is safe.
        context = exit_on_interrupt()
        context.__enter__()
        self._contexts.setdefault(threading.get_ident(), []).append(context)

    def on_end(self, _event: Any) -> None:
        self._contexts[threading.get_ident()].pop().__exit__(None, None, None)


def announce_compilation() -> AbstractContextManager[Any]:
    """Return a context in which the first compilation prints a notice on standard error."""
    return event.install_listener("numba:compile", _CompilationListener())
