"""Adapts Python code that chooses columns to the kernel interface of a policy."""

import operator
import weakref
from collections.abc import Sequence
from typing import Any

from drop7.engine.bitboard import SIZE
from drop7.errors import format_truncated
from drop7.external.child_process import ChildProcess
from drop7.game.position import Position
from drop7.jit.callback import bind_python_function
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record
from drop7.planners.request import REQUEST
from drop7.results.failure import FailureMessage

type Response = int | FailureMessage  # a legal column, or why there is none


class PolicyClient:
    """The base of clients, each of which serves one kernel.

    Its child process, if it needs one, starts at the first request and again after a failure.
    """

    _child: ChildProcess | None = None

    def choose_columns(self, request: Record, count: int) -> Sequence[Response]:
        """Return a response for each of the first `count` slots of `request`."""
        raise NotImplementedError

    def start_child(self, cancel_address: int) -> ChildProcess:
        """Start a child process and wait until it is ready, or the flag at `cancel_address` is set."""
        raise NotImplementedError

    def get_child(self, cancel_address: int) -> ChildProcess:
        """Return the running child process, starting one if there is none."""
        if self._child is None or self._child.closed.is_set():
            self._child = self.start_child(cancel_address)
        return self._child

    def close(self) -> None:
        """End the child process."""
        if self._child:
            self._child.close()

    def build_kernel(self) -> BoundKernel:
        """Return a policy kernel that calls `choose_columns`. The client is closed when the kernel is freed."""
        failures: list[str] = []

        def encode_failure(failure: str) -> int:
            failures.append(failure)
            return ~(len(failures) - 1)

        def write_columns(request: Record, count: int) -> None:
            request["column"][:count] = [
                encode_failure(response) if isinstance(response, str) else response
                for response in self.choose_columns(request, count)
            ]

        kernel = bind_python_function(write_columns, REQUEST)
        kernel.failures = failures
        weakref.finalize(kernel, self.close)
        return kernel


def get_column_error(value: Any, position: Position) -> str | None:
    """Return a predicate that says why `value` is not a legal column of `position`, or None if it is one."""
    try:
        column = -1 if isinstance(value, bool) else operator.index(value)
    except TypeError:
        column = -1
    if not 0 <= column < SIZE:
        return f"answered {format_truncated(value)}, not a column from 0 to 6"
    return None if position.board[column] == "0" else f"chose a full column (index {column})"


def make_failure(subject: str, predicate: object, position: Position) -> FailureMessage:
    """Return the failure whose cause is the sentence `subject predicate`, at `position`."""
    return FailureMessage(f"{subject} {predicate}", str(position))
