"""The move kernel, which serves games, planners, training and animation, eight boards at a time.

Read it as if it moved one board. A plane is a set of cells (see bitboard.py): `&` and `|` are intersection and union,
`>> 8` is one row up, and `<< 1` is one column right. `where(mask, a, b)` replaces `if`, and a loop continues while
`any_lane` is active; inactive lanes are unchanged.
"""

from typing import NamedTuple

import numpy as np

from drop7.engine.batch import ALIVE, GAME_OVER, ILLEGAL_MOVE, MISSING_REVEAL, load_boards, store_boards
from drop7.engine.bitboard import (
    ALL_CELLS,
    BOTTOM_ROW,
    LEFT_COLUMN,
    SOLID,
    TOP_ROW,
    Board,
    find_matches,
    get_landing_cells,
    get_occupancy,
)
from drop7.engine.reveals import HIDDEN, draw_reveal
from drop7.jit.decorators import inline, kernel
from drop7.jit.records import Record, make_record_dtype, make_record_view
from drop7.jit.simd import (
    LANES,
    Lanes,
    Mask,
    any_lane,
    extract_lane,
    get_lane_indices,
    load,
    maximum,
    popcount,
    splat,
    sqrt,
    store,
    to_float,
    to_int,
    where,
)

CLEAR_BONUS = 70_000

# Every wave pops a disc, and a move has at most 49 + 7 of them.
WAVE = make_record_dtype(
    before=(np.int64, 4), popped=np.int64, struck=(np.int64, 4), points=np.int64, after_rise=np.int64
)
WAVE_LOG = make_record_dtype(waves=(WAVE, 56), before_rise=(np.int64, 4))
_view_log = make_record_view(WAVE_LOG)


class CascadeBoard(NamedTuple):
    """A board during a move. Unlike in a `Board`, a gray disc may carry its hidden number."""

    ones: Lanes
    twos: Lanes
    fours: Lanes
    gray: Lanes
    cracked: Lanes
    filled: Lanes  # stored separately, so gravity and matching have no data dependency on the reveals


class MoveTotals(NamedTuple):
    """The counters of a move, per lane."""

    points: Lanes
    clears: Lanes
    reveals: Lanes
    waves: Lanes
    missing_reveals: Lanes  # cells that opened without a number


@kernel
def apply_moves(batch: Record, count: int) -> None:
    """In each of the first `count` slots, drop the next disc into the slot's column."""
    for first in range(0, count, LANES):
        _apply_moves_in_lanes(batch, first, get_lane_indices() < count - first)


@inline
def _apply_moves_in_lanes(batch: Record, first: int, slot_mask: Mask) -> None:
    rules, zero = batch.rules, splat(0)

    # 1. The disc lands, unless its column is full.
    board = load_boards(batch, first)
    cell = get_landing_cells(get_occupancy(board)) & (LEFT_COLUMN << (load(batch.column, first) & 7))
    legal = slot_mask & (cell != 0)
    discs = _drop_disc(batch, first, board, where(legal, cell, 0))
    clock = load(batch.rise, first) - where(legal, 1, 0)
    rise_mask = legal & (clock == 0)

    totals, active_mask, raised_mask = MoveTotals(zero, zero, zero, zero, zero), legal, rise_mask
    for after_rise in range(2):  # a loop, so that the cascade is compiled once
        # 2. Waves run until nothing matches, and an empty board earns a bonus.
        discs, totals = _run_cascade(batch, first, discs, totals, active_mask, after_rise)
        cleared = active_mask & (discs.filled == 0)
        if not (after_rise or rules.last_drop_clear_pays):
            cleared &= ~rise_mask
        totals = MoveTotals(totals.points + where(cleared, CLEAR_BONUS, 0), *totals[1:])

        # 3. When the clock runs out the board rises, unless the top row is occupied. Then repeat step 2.
        if after_rise or not any_lane(rise_mask):
            break
        active_mask = raised_mask = rise_mask & (discs.filled & TOP_ROW == 0)
        if batch.wave_log and first == 0:
            _log_board(_view_log(batch.wave_log).before_rise, discs)
        discs = _apply_rise(batch, first, discs, raised_mask)

    # 4. A blocked rise or a full board ends the game.
    game_over = (rise_mask & ~raised_mask) | (discs.filled == ALL_CELLS)
    status = where(totals.missing_reveals != 0, MISSING_REVEAL, where(game_over, GAME_OVER, ALIVE))
    level = load(batch.level, first)
    bonus_mask = rise_mask if rules.blocked_rise_pays else raised_mask
    store_boards(batch, first, _get_visible_board(discs))
    store(batch.rise, first, where(raised_mask, maximum(rules.first_drops - level, rules.least_drops), clock))
    store(batch.level, first, level + where(raised_mask, 1, 0))
    store(batch.status, first, where(legal, status, ILLEGAL_MOVE))
    store(batch.points, first, totals.points + where(bonus_mask, rules.level_bonus, 0))
    store(batch.clears, first, totals.clears)
    store(batch.reveals, first, totals.reveals)
    store(batch.waves, first, totals.waves)
    if batch.reveal_source == HIDDEN:
        store(batch.reveal_word0, first, discs.ones & discs.gray)
        store(batch.reveal_word1, first, discs.twos & discs.gray)
        store(batch.reveal_word2, first, discs.fours & discs.gray)


@inline
def _run_cascade(
    batch: Record, first: int, discs: CascadeBoard, totals: MoveTotals, active_mask: Mask, after_rise: int
) -> tuple[CascadeBoard, MoveTotals]:
    points, clears, reveals, waves, missing_reveals = totals
    while True:
        # 1. Every numbered disc that matches its row run or its column pops.
        before = discs
        popped = where(active_mask, find_popping_discs(discs), 0)
        if not any_lane(popped != 0):
            return discs, MoveTotals(points, clears, reveals, waves, missing_reveals)

        # 2. Each hits the grays beside it.
        discs, _, opened = hit_gray_discs(discs, popped)

        # 3. Opened discs get their numbers, in reading order, unless the source is HIDDEN.
        ones, twos, fours = discs.ones, discs.twos, discs.fours
        if batch.reveal_source != HIDDEN:
            ones, twos, fours = _reveal_numbers(batch, first, discs, opened, reveals)
        discs = CascadeBoard(ones, twos, fours, discs.gray, discs.cracked, discs.filled)
        missing_reveals |= opened & ~(ones | twos | fours)
        reveals += popcount(opened)

        # 4. Each popped disc earns points by the wave's depth.
        waves += where(popped != 0, 1, 0)
        wave_points = popcount(popped) * _compute_wave_points(to_float(waves))
        points += wave_points
        clears += popcount(popped)
        if batch.wave_log and first == 0 and extract_lane(popped, 0):
            _log_wave(batch.wave_log, waves, before, discs, popped, wave_points, after_rise)

        # 5. Remove the popped discs and apply gravity.
        discs = remove_discs(discs, popped)


@inline
def find_popping_discs(discs: CascadeBoard) -> Lanes:
    """Return the numbered discs that match their row run or column height."""
    return find_matches(discs.filled, discs.ones, discs.twos, discs.fours) & ~discs.gray


@inline
def hit_gray_discs(discs: CascadeBoard, popped: Lanes) -> tuple[CascadeBoard, Lanes, Lanes]:
    """Apply the hits of the `popped` discs: one cracks a gray, two open it. Return (discs, hit cells, opened cells)."""
    left, right, up, down = popped >> 1, popped << 1, popped >> 8, popped << 8
    hit = discs.gray & (left | right | up | down)
    hit_twice = (left & right) | (up & down) | ((left | right) & (up | down))
    opened = hit & (discs.cracked | hit_twice)
    gray, cracked = discs.gray ^ opened, (discs.cracked | hit) ^ opened
    return CascadeBoard(discs.ones, discs.twos, discs.fours, gray, cracked, discs.filled), hit, opened


@inline
def remove_discs(discs: CascadeBoard, popped: Lanes) -> CascadeBoard:
    """Remove the `popped` discs and apply gravity."""
    kept_cells = ~popped
    ones, twos, fours = discs.ones & kept_cells, discs.twos & kept_cells, discs.fours & kept_cells
    return apply_gravity(
        CascadeBoard(ones, twos, fours, discs.gray, discs.cracked, discs.filled & kept_cells)
    )


@inline
def _compute_wave_points(depth: Lanes) -> Lanes:
    """Return floor(7 * depth^2.5), using a square root, which IEEE 754 rounds identically on every CPU."""
    return to_int(sqrt(49.0 * depth * (depth * depth) * (depth * depth)))


@inline
def _drop_disc(batch: Record, first: int, board: Board, cell: Lanes) -> CascadeBoard:
    """Return the board with the next disc in `cell`, and with any hidden numbers under its gray discs."""
    disc = load(batch.next, first)
    gray = board.gray | where(disc == SOLID, cell, 0)
    ones, twos, fours = _write_number(board.ones & ~gray, board.twos, board.fours, cell, disc)
    if batch.reveal_source == HIDDEN:
        ones |= load(batch.reveal_word0, first) & gray
        twos |= load(batch.reveal_word1, first) & gray
        fours |= load(batch.reveal_word2, first) & gray
    return CascadeBoard(ones, twos, fours, gray, board.ones & board.gray, get_occupancy(board) | cell)


@inline
def _reveal_numbers(
    batch: Record, first: int, discs: CascadeBoard, pending_cells: Lanes, reveal_count: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Write the source's next numbers to `pending_cells`, after `reveal_count` earlier reveals in this move."""
    ones, twos, fours = discs.ones, discs.twos, discs.fours
    while any_lane(pending_cells != 0):
        cell = pending_cells & -pending_cells  # the first in reading order
        ones, twos, fours = _write_number(ones, twos, fours, cell, draw_reveal(batch, first, reveal_count))
        pending_cells ^= cell
        reveal_count += 1
    return ones, twos, fours


@inline
def _write_number(
    ones: Lanes, twos: Lanes, fours: Lanes, cell: Lanes, number: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    return (
        where(number & 1 != 0, ones | cell, ones),
        where(number & 2 != 0, twos | cell, twos),
        where(number & 4 != 0, fours | cell, fours),
    )


@inline
def apply_gravity(discs: CascadeBoard) -> CascadeBoard:
    """Move every disc with an empty cell below it down one row, until the board is settled."""
    while True:
        falling = _get_cells_above_gaps(discs)
        falling |= falling >> 8
        falling |= falling >> 16
        falling |= falling >> 32
        discs = CascadeBoard(
            _shift_down(discs.ones, falling),
            _shift_down(discs.twos, falling),
            _shift_down(discs.fours, falling),
            _shift_down(discs.gray, falling),
            _shift_down(discs.cracked, falling),
            _shift_down(discs.filled, falling),
        )
        if not any_lane(_get_cells_above_gaps(discs) & discs.filled != 0):
            return discs


@inline
def _get_cells_above_gaps(discs: CascadeBoard) -> Lanes:
    return (ALL_CELLS ^ discs.filled) >> 8


@inline
def _shift_down(plane: Lanes, falling: Lanes) -> Lanes:
    return plane & ~falling | (plane & falling) << 8


@inline
def _apply_rise(batch: Record, first: int, discs: CascadeBoard, raised_mask: Mask) -> CascadeBoard:
    """Raise the board. A HIDDEN source supplies the new row's numbers from the eighth row of its planes."""
    discs = raise_board(discs, raised_mask)
    new_row_mask = where(raised_mask, BOTTOM_ROW, 0) if batch.reveal_source == HIDDEN else splat(0)
    ones = discs.ones | load(batch.reveal_word0, first) >> 8 & new_row_mask
    twos = discs.twos | load(batch.reveal_word1, first) >> 8 & new_row_mask
    fours = discs.fours | load(batch.reveal_word2, first) >> 8 & new_row_mask
    return CascadeBoard(ones, twos, fours, discs.gray, discs.cracked, discs.filled)


@inline
def raise_board(discs: CascadeBoard, raised_mask: Mask) -> CascadeBoard:
    """Shift the boards in `raised_mask` up one row, and insert a row of solid gray discs."""
    shift, new_row = where(raised_mask, 8, 0), where(raised_mask, BOTTOM_ROW, 0)
    return CascadeBoard(
        discs.ones >> shift,
        discs.twos >> shift,
        discs.fours >> shift,
        discs.gray >> shift | new_row,
        discs.cracked >> shift,
        discs.filled >> shift | new_row,
    )


@inline
def _get_visible_board(discs: CascadeBoard) -> Board:
    numbered_mask = ~discs.gray
    return Board(
        discs.ones & numbered_mask | discs.cracked,
        discs.twos & numbered_mask,
        discs.fours & numbered_mask,
        discs.gray,
    )


@inline
def _log_wave(
    log: int,
    depth: Lanes,
    before: CascadeBoard,
    struck: CascadeBoard,
    popped: Lanes,
    points: Lanes,
    after_rise: int,
) -> None:
    wave = _view_log(log).waves[extract_lane(depth, 0) - 1]
    wave.popped, wave.points, wave.after_rise = extract_lane(popped, 0), extract_lane(points, 0), after_rise
    _log_board(wave.before, before)
    _log_board(wave.struck, struck)


@inline
def _log_board(planes: np.ndarray, discs: CascadeBoard) -> None:
    board = _get_visible_board(discs)
    planes[0], planes[1] = extract_lane(board.ones, 0), extract_lane(board.twos, 0)
    planes[2], planes[3] = extract_lane(board.fours, 0), extract_lane(board.gray, 0)
