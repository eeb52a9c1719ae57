"""The request: the record through which a policy's kernel receives positions and returns decisions."""

import numpy as np

from drop7.engine.batch import POSITION_FIELDS, SLOTS, load_boards, store_boards
from drop7.engine.bitboard import COLUMN_ORDER, SIZE
from drop7.jit.decorators import inline
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import LANES, load, splat, store

# It holds public positions only, which the kernel may overwrite. As in a batch, the slots between `count` and
# the next multiple of eight hold stale data.
REQUEST = make_record_dtype(
    **POSITION_FIELDS,
    # The results. A kernel must write `column`. It writes each other field either always or never.
    column=(np.int64, SLOTS),  # a legal column; or ~i for a failure, whose message is `kernel.failures[i]`
    values=(np.float64, (SLOTS, 8)),  # [slot, column], in points; NaN where there is no comparable value
    work=(np.int64, SLOTS),
    depth=(np.int64, SLOTS),
    incomplete=(np.int64, SLOTS),
    flipped=(np.int64, SLOTS),  # whether the search received the mirror image; see mirroring.py
    cancel=np.int64,  # the address of the job's CancelFlag, which long searches poll
    deadline=np.int64,  # in monotonic nanoseconds, or 0 for none; see deadline.py
)


@inline
def copy_public_positions(batch: Record, request: Record, count: int) -> None:
    """Copy the first `count` positions of `batch` into `request`. Where all levels are alike, the level is hidden."""
    has_levels = batch.rules.first_drops != batch.rules.least_drops
    for first in range(0, count, LANES):
        store_boards(request, first, load_boards(batch, first))
        store(request.next, first, load(batch.next, first))
        store(request.rise, first, load(batch.rise, first))
        store(request.level, first, load(batch.level, first) if has_levels else splat(1))


@inline
def get_best_column(request: Record, slot: int) -> int:
    """Return the column with the highest value in `slot`. Ties go to the centre, and NaN never wins."""
    best_column, best_value = 0, -np.inf
    for column in COLUMN_ORDER:
        if request.values[slot, column] > best_value:
            best_column, best_value = column, request.values[slot, column]
    return best_column


@inline
def get_central_column(column_mask: int) -> int:
    """Return the column nearest the centre whose bit is set in `column_mask`."""
    for column in COLUMN_ORDER:
        if column_mask >> column & 1:
            return column
    return 0


@inline
def reset_results(request: Record, slot: int) -> None:
    """Set the optional results of `slot` to their defaults: no values, no work, and complete."""
    request.work[slot] = request.depth[slot] = request.incomplete[slot] = 0
    for column in range(SIZE):
        request.values[slot, column] = np.nan


@inline
def copy_results(source: Record, source_slot: int, target: Record, target_slot: int) -> None:
    """Copy the column, the values and the counters of one slot between two requests."""
    target.column[target_slot], target.work[target_slot] = (
        source.column[source_slot],
        source.work[source_slot],
    )
    target.depth[target_slot] = source.depth[source_slot]
    target.incomplete[target_slot] = source.incomplete[source_slot]
    for column in range(SIZE):
        target.values[target_slot, column] = source.values[source_slot, column]
