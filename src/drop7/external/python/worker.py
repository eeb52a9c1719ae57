"""Calls a user's policy function, and the worker process that does so. A worker receives positions, never seeds.

The protocol is a stream of pickles. The worker reads `(spec, rules, deadline_ms)` and writes None or an error message.
Then it reads position tables. For each, it writes the columns to the shared state, and replies with
`(last_response, cpu_seconds)`. `last_response` is None unless the batch stopped early, at a failure or a late move.
"""

import dataclasses
import operator
import os
import pickle
import sys
import time
from contextlib import suppress
from importlib import import_module
from math import inf
from typing import Any

import numpy as np
from numba.core import event

from drop7.engine.batch import POSITION_FIELDS
from drop7.engine.bitboard import SIZE, unpack_board
from drop7.errors import SearchError
from drop7.external.client import Response, get_column_error, make_failure
from drop7.external.python.loading import format_error
from drop7.external.python.spec import FunctionSpec
from drop7.external.shared_state import SharedWorkerState
from drop7.game.notation import CELL_COUNT
from drop7.game.position import Position
from drop7.game.rulesets import Ruleset
from drop7.planners.decision import Decision

_MIN_VECTORIZED_COUNT = 4


class ScalarCall:
    """Calls the function of `spec` on one position at a time, and validates its results."""

    def __init__(self, spec: FunctionSpec) -> None:
        self._function, self._name = spec.bind_function(), spec.function_name

    def call(self, position: Position) -> int | Decision:
        """Return the function's legal column or decision. Raises a `SearchError` whose argument is the failure."""
        try:
            result = self._function(position)
        except (Exception, SystemExit) as error:
            raise SearchError(make_failure(self._name, f"raised {format_error(error)}", position)) from error
        column = result.column if isinstance(result, Decision) else result
        if column_error := get_column_error(column, position):
            raise SearchError(make_failure(self._name, column_error, position))
        column = operator.index(column)
        return dataclasses.replace(result, column=column) if isinstance(result, Decision) else column

    def choose_column(self, position: Position) -> Response:
        """Return the function's legal column, or its failure."""
        try:
            result = self.call(position)
        except SearchError as error:
            return error.args[0]
        return result if isinstance(result, int) else result.column


def unpack_positions(table: np.ndarray, rules: Ruleset) -> list[Position]:
    """Return the positions of `table`, int64 [field, n]. Unpacking is most of the time of a fast policy."""
    count = table.shape[1]
    if count < _MIN_VECTORIZED_COUNT:
        boards = [unpack_board(planes) for planes in table[:4].T.tolist()]
    else:
        bits = np.unpackbits(table[:4].astype("<i8").view(np.uint8), bitorder="little").reshape(
            4, count, 8, 8
        )
        digits = (bits[0] | bits[1] * 2 | bits[2] * 4 | bits[3] * 8 | ord("0"))[:, :SIZE, :SIZE]
        text = digits.tobytes().decode()
        boards = [text[start : start + CELL_COUNT] for start in range(0, len(text), CELL_COUNT)]
    return [
        Position.from_trusted(board, disc, rise, rules, level)
        for board, (disc, rise, level) in zip(boards, table[4:].T.tolist(), strict=True)
    ]


def serve(state: SharedWorkerState) -> None:
    """Run a worker on standard input and output, until the end of the input."""
    setup = pickle.load(sys.stdin.buffer)
    # The protocol keeps the pipes to itself: user code reads an empty input, and prints to standard error.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    import_module("drop7.game.simulation")  # most policies use it, and no deadline should include the import

    def send(reply: Any) -> None:
        replies.write(pickle.dumps(reply))
        replies.flush()

    with suppress(EOFError, BrokenPipeError):
        try:
            spec, rules, deadline_ms = pickle.loads(setup)
            call = ScalarCall(spec)
        except Exception as error:
            return send(format_error(error))
        send(None)
        compilation = _CompilationListener(state)
        event.register("numba:compiler_lock", compilation)
        while True:
            table = np.frombuffer(pickle.load(requests), np.int64).reshape(len(POSITION_FIELDS), -1)
            positions = unpack_positions(table, rules)
            started_at = time.process_time() - compilation.cpu_seconds
            last_response = _choose_columns(call, positions, (deadline_ms or inf) / 1000, state)
            send((last_response, time.process_time() - compilation.cpu_seconds - started_at))


def _choose_columns(
    call: ScalarCall, positions: list[Position], timeout_seconds: float, state: SharedWorkerState
) -> Response | None:
    """Write columns to `state` up to the first failure or late move, and return that response, if any.

    A missed deadline is left in `state`. The parent rules on it, since only it can detect a suspension.
    """
    columns = state.columns
    for index, position in enumerate(positions):
        state.deadline = time.monotonic() + timeout_seconds
        response = call.choose_column(position)
        if time.monotonic() > state.deadline:
            return response
        state.deadline = inf
        if isinstance(response, str):
            return response
        columns[index], state.response_count = response, index + 1
    return None


class _CompilationListener(event.Listener):
    """Pauses the deadline in `state`, and counts the CPU time, while Numba compiles or loads a kernel."""

    def __init__(self, state: SharedWorkerState) -> None:
        self.cpu_seconds = 0.0
        self._state, self._depth, self._remaining_seconds = state, 0, inf

    def on_start(self, _event: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            self.cpu_seconds -= time.process_time()
            self._remaining_seconds, self._state.deadline = self._state.deadline - time.monotonic(), inf

    def on_end(self, _event: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.cpu_seconds += time.process_time()
            self._state.deadline = time.monotonic() + self._remaining_seconds
