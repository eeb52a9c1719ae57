"""The per-thread state with which Python calls a policy's kernel."""

from collections.abc import Callable
from contextlib import closing
from math import nan
from typing import Any

import numpy as np

from drop7.engine.batch import SLOTS
from drop7.engine.bitboard import SIZE
from drop7.errors import SearchError
from drop7.game.position import Position, write_positions
from drop7.game.position_batch import PositionBatch, load_positions, store_values
from drop7.jit.control import raise_if_cancelled
from drop7.jit.decorators import kernel
from drop7.jit.dispatch import KERNEL_POINTER, BoundKernel, call_kernel
from drop7.jit.records import Record, allocate_record, get_address, make_record_dtype, make_record_view
from drop7.planners.decision import Decision, Decisions
from drop7.planners.request import REQUEST
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.thread_pool import DaemonPool
lazy from drop7.runtime.gathering import is_in_task

_MAX_BLOCKING_COST = 6e7  # in engine moves; a longer call runs on a thread, so that Ctrl-C is noticed

_CONTEXT = make_record_dtype(policy=KERNEL_POINTER, request=REQUEST)
_view_context = make_record_view(_CONTEXT)
_COLUMN, _WORK, _DEPTH, _INCOMPLETE = range(4)  # the rows of a batch's integer results


class DecisionContext:
    """A policy's kernel with a request of its own. One thread may use it at a time, and none after an exception.

    It holds no reference to the policy, so that a policy's idle contexts are freed with it.

    Args:
        policy: The kernel to call, with its wrappers.
        search: The context record of the innermost kernel, from which the details are read.
        cost: An upper bound on the time of one decision, in engine moves.
    """

    def __init__(self, policy: BoundKernel, search: Record, cost: float) -> None:
        self.search = search
        self._policy, self._cost, self._cancel = policy, cost, CancelFlag()
        self._record = allocate_record(_CONTEXT, policy=policy.pointer)
        self._request = self._record["request"]
        self._request["values"] = nan
        self._address, self._request_address = get_address(self._record), get_address(self._request)

    def decide(
        self, position: Position, cancel: CancelFlag | None, read_details: Callable[[Record, bool], Any]
    ) -> Decision:
        """Return the decision for `position`, with the details from `read_details(search, flipped)`."""
        request = self._request
        write_positions(request, [position])
        self._run(self._policy, (self._request_address, 1), 1, cancel)
        column = int(request["column"][0])
        if column < 0:
            raise SearchError(self._policy.failures[~column])
        return Decision(
            column,
            request["values"][0, :SIZE].tolist(),
            request["work"][0],
            request["depth"][0],
            not request["incomplete"][0],
            read_details(self.search, bool(request["flipped"][0])),
        )

    def decide_batch(self, positions: PositionBatch, cancel: CancelFlag | None) -> Decisions:
        """Return the decisions for `positions`, which must be live."""
        results, values = np.empty((4, len(positions)), np.int64), np.empty((len(positions), SIZE))
        arguments = self._address, positions.table, results, values
        if (failure := self._run(_decide_rows, arguments, len(positions), cancel)) < 0:
            raise SearchError(self._policy.failures[~failure])
        return Decisions(results[_COLUMN], values, results[_WORK], results[_DEPTH], results[_INCOMPLETE] == 0)

    def _run(
        self, function: Callable[..., Any], arguments: tuple, count: int, cancel: CancelFlag | None
    ) -> Any:
        """Return `function(*arguments)`, a call that makes `count` decisions. Ctrl-C sets `cancel`."""
        cancel = cancel or self._cancel
        self._request["cancel"] = cancel.address
        if count * self._cost <= _MAX_BLOCKING_COST or is_in_task():
            return function(*arguments)
        with closing(DaemonPool(1)) as pool:
            try:
                # The task holds this context and the flag, in case it outlives this call.
                return pool.submit(lambda *_: function(*arguments), self, cancel).result()
            except KeyboardInterrupt:
                cancel.set()
                raise


@kernel
def _decide_rows(address: int, table: np.ndarray, results: np.ndarray, values: np.ndarray) -> int:
    """Decide each position of `table`. Return the first failure's negative column, or 0."""
    context = _view_context(address)
    request = context.request
    for first_row in range(0, len(values), SLOTS):
        raise_if_cancelled(request.cancel)
        count = min(SLOTS, len(values) - first_row)
        load_positions(table, first_row, count, request)
        call_kernel(context.policy, request, count)
        store_values(request.column, count, results[_COLUMN], first_row)
        store_values(request.work, count, results[_WORK], first_row)
        store_values(request.depth, count, results[_DEPTH], first_row)
        store_values(request.incomplete, count, results[_INCOMPLETE], first_row)
        for slot in range(count):
            if request.column[slot] < 0:
                return request.column[slot]
            for column in range(SIZE):
                values[np.uint64(first_row + slot), column] = request.values[slot, column]
    return 0
