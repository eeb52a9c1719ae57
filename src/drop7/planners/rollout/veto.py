"""The veto kernel: rollouts may override a near-tied choice of another policy, if a paired t-test supports it."""

import numpy as np

from drop7.engine.batch import copy_position, get_board
from drop7.engine.bitboard import COLUMN_ORDER, SIZE, TOP_ROW, get_occupancy
from drop7.errors import SearchError
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import KERNEL_POINTER, call_kernel
from drop7.jit.records import Record, make_record_dtype
from drop7.planners.deadline import has_expired
from drop7.planners.request import REQUEST, copy_results, reset_results
from drop7.planners.rollout.search import ROLLOUT

VETO = make_record_dtype(
    # Settings.
    incumbent=KERNEL_POINTER,
    rollout_kernel=KERNEL_POINTER,  # its context is `rollout`
    margin=np.float64,
    min_height=np.int64,
    t_value=np.float64,
    # Results for the last position.
    incumbent_column=np.int64,
    has_rollouts=np.int64,
    rollout=ROLLOUT,
    child_request=REQUEST,
)


@kernel
def decide_with_veto(veto: Record, request: Record, count: int) -> None:
    """Return the incumbent's decision, with another column if a challenger wins. At the deadline none does."""
    rollout, child_request = veto.rollout, veto.child_request
    child_request.cancel, child_request.deadline = request.cancel, request.deadline
    for slot in range(count):
        # 1. The incumbent chooses.
        copy_position(request, slot, child_request, 0)
        reset_results(child_request, 0)
        call_kernel(veto.incumbent, child_request, 1)
        copy_results(child_request, 0, request, slot)
        veto.incumbent_column = incumbent_column = request.column[slot]
        if incumbent_column < 0:
            raise SearchError("the veto's incumbent failed")

        # 2. On a high board, the near-tied columns are challengers.
        challenger_mask = 0
        for column in range(SIZE):
            is_close = request.values[slot, column] >= request.values[slot, incumbent_column] - veto.margin
            if is_close and column != incumbent_column:
                challenger_mask |= 1 << column
        high_cells = get_occupancy(get_board(request, slot)) >> 8 * (SIZE - veto.min_height) & TOP_ROW
        veto.has_rollouts = False
        if not challenger_mask or (veto.min_height and not high_cells):
            continue

        # 3. They are rolled out beside the incumbent's column.
        if not has_expired(request.deadline):
            rollout.candidate_mask = challenger_mask | 1 << incumbent_column
            copy_position(request, slot, child_request, 0)
            call_kernel(veto.rollout_kernel, child_request, 1)
            request.work[slot] += rollout.transition_count
            veto.has_rollouts = not child_request.incomplete[0]
        if veto.has_rollouts:
            request.column[slot] = _select_column(rollout, incumbent_column, challenger_mask, veto.t_value)
        else:
            request.incomplete[slot] = True


@inline
def _select_column(rollout: Record, incumbent_column: int, challenger_mask: int, t_value: float) -> int:
    """Return the eligible challenger with the highest positive lower bound, or else `incumbent_column`."""
    best_column, best_bound = incumbent_column, 0.0
    for column in COLUMN_ORDER:
        if (
            challenger_mask >> column & 1
            and rollout.death_counts[column] <= rollout.death_counts[incumbent_column]
            and rollout.clear_counts[column] >= rollout.clear_counts[incumbent_column]
        ):
            bound = _compute_lower_bound(rollout, column, incumbent_column, t_value)
            if bound > best_bound:
                best_column, best_bound = column, bound
    return best_column


@inline
def _compute_lower_bound(rollout: Record, column: int, baseline_column: int, t_value: float) -> float:
    """Return the one-sided lower confidence bound of the mean paired difference between two columns' returns."""
    games, baseline_games, tape_count = (
        rollout.games[column],
        rollout.games[baseline_column],
        rollout.tape_count,
    )
    mean = squared_deviations = 0.0
    for tape in range(tape_count):
        mean += (games[tape].total - baseline_games[tape].total) / tape_count
    for tape in range(tape_count):
        deviation = games[tape].total - baseline_games[tape].total - mean
        squared_deviations += deviation * deviation
    return mean - t_value * np.sqrt(squared_deviations / (tape_count - 1) / tape_count)
