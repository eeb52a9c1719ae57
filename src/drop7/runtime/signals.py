"""Handling of the signals that interrupt a run: SIGINT (Ctrl-C), SIGTERM and SIGHUP.

Only the main thread can set a handler, so on any other thread these functions do nothing. An ignored signal (as
under `nohup`) stays ignored. Child processes end with this process however it ends; see process_tree.py.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic
from types import FrameType
from typing import Any

_TERMINATION_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_INTERRUPT_SIGNALS = [signal.SIGINT, *_TERMINATION_SIGNALS]
# `timeout` and a closing terminal send their signal twice. The repeat must not interrupt the cleanup.
_REPEAT_WINDOW_SECONDS = 5

type _Handlers = dict[int, Any]  # by signal number


class InterruptDeferral:
    """Postpones the Python handlers of the interrupt signals between `start` and `stop`.

    Args:
        is_critical: Called when a signal arrives. If it returns False, the signal is delivered at once.
    """

    def __init__(self, is_critical: Callable[[], bool] = lambda: True) -> None:
        self._is_critical = is_critical
        self._previous_handlers: _Handlers = {}
        self._pending_call: tuple[Any, int] | None = None

    def start(self) -> None:
        """Install the deferring handler."""
        self._previous_handlers |= _replace_handlers(
            _INTERRUPT_SIGNALS, self._defer, lambda handler: callable(handler) and handler != self._defer
        )

    def deliver(self) -> None:
        """Call the previous handler of the deferred signal, if there is one. It usually raises."""
        if self._pending_call and _is_main_thread():
            (handler, number), self._pending_call = self._pending_call, None
            handler(number, None)

    def stop(self) -> None:
        """Restore the previous handlers and deliver the deferred signal."""
        if _is_main_thread():
            _restore_handlers(self._previous_handlers)
            self._previous_handlers = {}
            self.deliver()

    def _defer(self, number: int, _frame: FrameType | None) -> None:
        self._pending_call = self._previous_handlers.get(number, signal.default_int_handler), number
        if not self._is_critical():
            self.deliver()


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Make the block a critical section: an interrupt that arrives in it is delivered when it ends."""
    deferral = InterruptDeferral()
    try:
        deferral.start()
        yield
    finally:
        deferral.stop()


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """In the block, an interrupt ends the process at once, even while native code keeps Python from running."""
    previous_handlers = _replace_handlers(_INTERRUPT_SIGNALS, signal.SIG_DFL, callable)
    try:
        yield
    finally:
        _restore_handlers(previous_handlers)


@contextmanager
def interrupt_on_termination() -> Iterator[None]:
    """In the block, SIGTERM and SIGHUP raise `KeyboardInterrupt`. The process then exits with 128 + the signal.

    This is for commands. Library calls leave the handlers of the host program alone.
    """
    exit_status, last_raised_at = 0, -inf

    def raise_interrupt(number: int, _frame: FrameType | None) -> None:
        nonlocal exit_status, last_raised_at
        if monotonic() > last_raised_at + _REPEAT_WINDOW_SECONDS:
            exit_status, last_raised_at = 128 + number, monotonic()
            raise KeyboardInterrupt

    previous_handlers = _replace_handlers(
        _TERMINATION_SIGNALS, raise_interrupt, lambda handler: handler == signal.SIG_DFL
    )
    try:
        yield
    finally:
        if exit_status:  # this also replaces the error of a write to a terminal that has closed
            raise SystemExit(exit_status) from None
        _restore_handlers(previous_handlers)


def _replace_handlers(numbers: list[Any], handler: Any, is_replaceable: Callable[[Any], bool]) -> _Handlers:
    """Set `handler` for each of `numbers` whose handler `is_replaceable`, and return the replaced handlers."""
    if not _is_main_thread():
        return {}
    return {
        number: signal.signal(number, handler)
        for number in numbers
        if is_replaceable(signal.getsignal(number))
    }


def _restore_handlers(handlers: _Handlers) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
