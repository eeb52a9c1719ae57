"""Probe features: what happens to each cell in the cascades that simple moves would initial.

A small network cannot compute cascades, so the engine does. A probe perturbs eight copies of the board, one in each
SIMD lane, and runs the waves. Seven lanes drop a blank disc, each into its own column, and the eighth rises. Opened
grays stay blank too, so probes are deterministic. An event is recorded at the cell where it happens, even if
another disc has fallen into that cell by then.
"""

from typing import NamedTuple

import numpy as np

from drop7.engine.bitboard import LEFT_COLUMN, SIZE, Board, get_landing_cells, get_occupancy
from drop7.engine.move import CascadeBoard, find_popping_discs, hit_gray_discs, raise_board, remove_discs
from drop7.jit.decorators import inline
from drop7.jit.fixed_point import bits_to_mask, zeros_like
from drop7.jit.simd import (
    Lanes,
    any_lane,
    extract_lane,
    get_lane_indices,
    make_vector_load,
    minimum,
    splat,
    store,
    where,
)

# DROP_AGAIN and THEN_RISE continue from the result of DROP. In POPPING_DROP, the dropped disc pops at once.
DROP, DROP_AGAIN, THEN_RISE, POPPING_DROP = range(4)
PROBE_COUNT = 4

# A cell's outcome is a mixed-radix number: its events in the rising lane, whether the drop in its own column struck
# it, and its events over all the drops. Being struck is one event, and opening is a second.
OUTCOME_RADICES = (3, 2, 8)
OUTCOME_COUNT = int(np.prod(OUTCOME_RADICES))

_RISING_LANE = SIZE

load_cells = make_vector_load(64)


class _ProbeState(NamedTuple):
    discs: CascadeBoard
    struck: Lanes  # cells that popped or were hit
    opened: Lanes


@inline
def run_probes(outcomes: np.ndarray, board: Board) -> None:
    """Write each cell's outcome under each probe of `board` into `outcomes`, int8 [PROBE_COUNT, 64]."""
    columns, rising, zero = LEFT_COLUMN << get_lane_indices(), get_lane_indices() == _RISING_LANE, splat(0)
    initial = after_drop = _ProbeState(_broadcast_board(board), zero, zero)
    for probe in range(PROBE_COUNT):  # a loop, so that the waves are compiled once
        discs, struck, opened = after_drop if probe in (DROP_AGAIN, THEN_RISE) else initial
        rises = rising & (probe == DROP) | (probe == THEN_RISE)
        dropped = where(rising | rises, 0, get_landing_cells(discs.filled) & columns)
        discs = raise_board(CascadeBoard(*discs[:5], discs.filled | dropped), rises)
        after = _run_waves(discs, dropped if probe == POPPING_DROP else zero)

        # Undo the shift of each rise, so that events are indexed by the cells of the original board.
        shift = where(rising & (probe != POPPING_DROP), 8, 0) + (8 if probe == THEN_RISE else 0)
        state = _ProbeState(after.discs, struck | after.struck << shift, opened | after.opened << shift)
        _write_outcomes(outcomes, probe, state, any_lane(state.struck & columns))
        if probe == DROP:
            after_drop = state


@inline
def _broadcast_board(board: Board) -> CascadeBoard:
    cracked = board.ones & board.gray
    numbers = splat(board.ones ^ cracked), splat(board.twos), splat(board.fours)
    return CascadeBoard(*numbers, splat(board.gray), splat(cracked), splat(get_occupancy(board)))


@inline
def _run_waves(discs: CascadeBoard, forced: Lanes) -> _ProbeState:
    struck = all_opened = splat(0)
    popped = find_popping_discs(discs) | forced
    while any_lane(popped != 0):
        discs, hit, opened = hit_gray_discs(discs, popped)
        struck |= popped | hit
        all_opened |= opened
        discs = remove_discs(discs, popped)
        popped = find_popping_discs(discs)
    return _ProbeState(discs, struck, all_opened)


@inline
def _write_outcomes(outcomes: np.ndarray, probe: int, state: _ProbeState, own_column_hits: int) -> None:
    _, flag_radix, count_radix = OUTCOME_RADICES
    outcome = zeros_like(load_cells(outcomes, 0))
    for column in range(SIZE):
        outcome = _add_events(outcome, state, column, 1)
    outcome = _add_at_cells(minimum(outcome, count_radix - 1), own_column_hits, count_radix)
    store(outcomes, 64 * probe, _add_events(outcome, state, _RISING_LANE, flag_radix * count_radix))


@inline
def _add_events(outcome: Lanes, state: _ProbeState, lane_index: int, amount: int) -> Lanes:
    outcome = _add_at_cells(outcome, extract_lane(state.struck, lane_index), amount)
    return _add_at_cells(outcome, extract_lane(state.opened, lane_index), amount)


@inline
def _add_at_cells(outcome: Lanes, cells: int, amount: int) -> Lanes:
    return where(bits_to_mask(cells), outcome + amount, outcome)
