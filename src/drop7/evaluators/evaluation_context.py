"""The per-thread state with which Python calls a leaf's kernel."""

import numpy as np

from drop7.engine.batch import BATCH, SLOTS
from drop7.game.position_batch import load_positions, store_values
from drop7.jit.control import raise_if_cancelled
from drop7.jit.decorators import kernel
from drop7.jit.dispatch import KERNEL_POINTER, BoundKernel, call_kernel
from drop7.jit.records import allocate_record, get_address, make_record_dtype, make_record_view
from drop7.runtime.cancellation import CancelFlag

_ROWS_PER_CALL = 2**14  # Python regains control this often, so that Ctrl-C is noticed

_CONTEXT = make_record_dtype(leaf=KERNEL_POINTER, batch=BATCH)
_view_context = make_record_view(_CONTEXT)
_NEVER_CANCELLED = CancelFlag()


class EvaluationContext:
    """The kernel `leaf` with a batch of its own. One thread may use it at a time."""

    def __init__(self, leaf: BoundKernel) -> None:
        self._leaf, self._record = leaf, allocate_record(_CONTEXT, leaf=leaf.pointer)
        self._record["batch"]["rise"] = 1  # leaves divide by it, in unused slots too
        self._address = get_address(self._record)

    def evaluate(self, table: np.ndarray, cancel: CancelFlag | None = None) -> np.ndarray:
        """Return the value of each live position in `table`, the int64 [field, n] array of a PositionBatch."""
        values, cancel_address = np.empty(table.shape[1]), (cancel or _NEVER_CANCELLED).address
        for first_row in range(0, len(values), _ROWS_PER_CALL):
            _evaluate_rows(self._address, table, first_row, values, cancel_address)
        return values


@kernel
def _evaluate_rows(
    address: int, table: np.ndarray, start: int, values: np.ndarray, cancel_address: int
) -> None:
    """Evaluate up to _ROWS_PER_CALL rows from `start`. The context comes by address, which dispatches faster."""
    context, end = _view_context(address), min(start + _ROWS_PER_CALL, len(values))
    for first_row in range(start, end, SLOTS):
        raise_if_cancelled(cancel_address)
        count = min(SLOTS, end - first_row)
        load_positions(table, first_row, count, context.batch)
        call_kernel(context.leaf, context.batch, count)
        store_values(context.batch.value, count, values, first_row)
