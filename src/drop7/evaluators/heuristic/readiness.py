"""Readiness: a score from 0 to 1 of how close each numbered disc is to popping. Every heuristic leaf uses it.

Growth is readiness through drops that lengthen the disc's row run or column to its number.
Release is readiness through pops that shorten a longer line to its number.
"""

import numpy as np

from drop7.engine.batch import load_boards
from drop7.engine.bitboard import LEFT_COLUMN, SIZE, TOP_ROW, get_occupancy, get_row_flags
from drop7.evaluators.heuristic.workspace import (
    PADDING,
    combine_noisy_or,
    compute_power_of_two,
    get_distance_decay,
    get_numbered_cells,
    load_cell,
    store_cell,
    test_bit,
)
from drop7.jit.bits import iterate_set_bits
from drop7.jit.decorators import inline, subroutine
from drop7.jit.records import Record
from drop7.jit.simd import Lanes, any_lane, maximum, minimum, reduce_max_byte, splat, to_float, where

_EACH_BYTE = 0x0101010101010101
_CURRENT_ROW = SIZE  # in `workspace.ranked`, after the seven columns


@subroutine
def measure_growth(workspace: Record) -> None:
    """Fill `cells`, `heights`, `number`, `column_excess`, both misses and `growth`."""
    boards = load_boards(workspace, 0)
    filled, numbered = get_occupancy(boards), get_numbered_cells(boards)
    previous_cells, workspace.cells = workspace.cells, any_lane(numbered)
    for cell in iterate_set_bits(previous_cells & ~workspace.cells):
        store_cell(workspace.growth, cell, splat(0.0))
        store_cell(workspace.activity, PADDING + cell, splat(0.0))

    gaps = splat(0)  # a byte for each column: its empty cells in this row and below
    for row in range(SIZE - 1, -1, -1):
        gaps += get_row_flags(~filled, row)
        store_cell(workspace.gaps, row, gaps)
    for column in range(SIZE):
        store_cell(workspace.heights, column, SIZE - (gaps >> 8 * column & 0xFF))

    ones, twos, fours = boards.ones & numbered, (boards.twos & numbered) << 1, (boards.fours & numbered) << 2
    for row in range(SIZE):
        columns = workspace.cells >> 8 * row & TOP_ROW
        if not columns:
            continue
        starts, ends = _score_window_edges(get_row_flags(filled, row), load_cell(workspace.gaps, row))
        for column in iterate_set_bits(columns):
            cell = 8 * row + column
            number = (ones >> cell & 1) | (twos >> cell & 2) | (fours >> cell & 4)
            excess = where(number > 0, load_cell(workspace.heights, column) - number, 0)
            row_miss, column_miss = (
                1.0 - _compute_row_growth(starts, ends, column, number),
                1.0 - get_distance_decay(-excess),
            )
            store_cell(workspace.number, cell, number)
            store_cell(workspace.column_excess, cell, excess)
            store_cell(workspace.row_miss, cell, row_miss)
            store_cell(workspace.column_miss, cell, column_miss)
            store_cell(workspace.growth, cell, 1.0 - row_miss * column_miss)


@inline
def _score_window_edges(filled_flags: Lanes, gaps: Lanes) -> tuple[Lanes, Lanes]:
    """Return the scores of a row's eight cell edges, a byte each, as the start and as the end of a window.

    A window's cost is the drops needed to fill it, and its two scores add up to 177 less that cost. An edge
    with a disc adjacent to it scores 0, which leaves the sum at 113 or less.
    """
    gaps_before = gaps * (_EACH_BYTE - 1)
    blocked = (filled_flags << 8) - filled_flags
    return (64 * _EACH_BYTE + gaps_before) & ~(blocked << 8), (113 * _EACH_BYTE - gaps_before) & ~blocked


@inline
def _compute_row_growth(starts: Lanes, ends: Lanes, column: int, number: Lanes) -> Lanes:
    """Return the distance decay of the cheapest window of `number` cells over `column`; below 2**-53 if none fits."""
    prefix_mask = (256 << 8 * column) - 1
    return compute_power_of_two(
        reduce_max_byte((starts & prefix_mask) + ((ends & ~prefix_mask) >> (number << 3))) - 176
    )


@subroutine
def measure_release(workspace: Record) -> tuple[Lanes, Lanes]:
    """Fill `run_start`, `row_excess` and the three activities. Return the total growth and release."""
    filled = get_occupancy(load_boards(workspace, 0))
    for column in range(SIZE):
        if workspace.cells & LEFT_COLUMN << column:
            for row in range(SIZE):
                store_cell(workspace.ranked[column], row, load_cell(workspace.growth, 8 * row + column))
            _sort_seven(workspace.ranked[column])

    total_growth, total_release = splat(0.0), splat(0.0)
    for row in range(SIZE):
        columns = workspace.cells >> 8 * row & TOP_ROW
        if columns:
            _rank_runs(workspace, filled, row)
        for column in iterate_set_bits(columns):
            cell = 8 * row + column
            number, growth, start = (
                load_cell(workspace.number, cell),
                load_cell(workspace.growth, cell),
                load_cell(workspace.run_start, cell),
            )

            # A line that is k too long needs k pops, so its k-th largest other growth decides.
            rank, offset = load_cell(workspace.run_end, column) - number, _get_run_offset(start)
            row_excess = where(number > 0, rank - start, 0)
            kth_largest = (
                _select_ranked_excluding(workspace.ranked[_CURRENT_ROW], rank, growth - offset) + offset
            )
            by_row = kth_largest * get_distance_decay(row_excess)
            excess = load_cell(workspace.column_excess, cell)
            by_column = _select_ranked_excluding(
                workspace.ranked[column], excess, growth
            ) * get_distance_decay(excess)

            release = combine_noisy_or(by_row, by_column)
            total_growth += growth
            total_release += release
            store_cell(workspace.row_excess, cell, row_excess)
            store_cell(
                workspace.row_activity, cell, 1.0 - load_cell(workspace.row_miss, cell) * (1.0 - by_row)
            )
            store_cell(
                workspace.column_activity,
                cell,
                1.0 - load_cell(workspace.column_miss, cell) * (1.0 - by_column),
            )
            store_cell(workspace.activity, PADDING + cell, combine_noisy_or(growth, release))
    return total_growth, total_release


@inline
def _rank_runs(workspace: Record, filled: Lanes, row: int) -> None:
    """Find a row's runs, and sort each one's growths in place, by offsetting every run below the one before."""
    joined_to_left = (filled & filled << 1) >> 8 * row
    start, end = splat(0), splat(SIZE)
    for column in range(SIZE):
        start = where(test_bit(joined_to_left, column), start, column)
        store_cell(workspace.run_start, 8 * row + column, start)
        store_cell(
            workspace.ranked[_CURRENT_ROW],
            column,
            load_cell(workspace.growth, 8 * row + column) - _get_run_offset(start),
        )
    for column in range(SIZE - 1, -1, -1):
        store_cell(workspace.run_end, column, end)
        end = where(test_bit(joined_to_left, column), end, column)
    _sort_seven(workspace.ranked[_CURRENT_ROW])


@inline
def _get_run_offset(start: Lanes) -> Lanes:
    """Return a sort offset for the run at `start`. Subtracting it is exact: a growth has at most 47 fraction bits."""
    return to_float(start + start)


@inline
def _select_ranked_excluding(ranked: np.ndarray, rank: Lanes, excluded: Lanes) -> Lanes:
    """Return entry `rank` (1-6) of the descending list `ranked`, skipping one entry equal to `excluded`."""
    before, after = load_cell(ranked, 0), load_cell(ranked, 1)
    for index in range(1, SIZE - 1):
        is_later = rank > index
        before, after = (
            where(is_later, load_cell(ranked, index), before),
            where(is_later, load_cell(ranked, index + 1), after),
        )
    return where(before > excluded, before, after)


@inline
def compare_exchange(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """Return (maximum, minimum): the comparator of a sorting network."""
    return maximum(a, b), minimum(a, b)


@inline
def sort_four(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return the arguments in descending order."""
    (a, b), (c, d) = compare_exchange(a, b), compare_exchange(c, d)
    (a, c), (b, d) = compare_exchange(a, c), compare_exchange(b, d)
    b, c = compare_exchange(b, c)
    return a, b, c, d


@inline
def _sort_seven(values: np.ndarray) -> None:
    """Sort in place, descending, with Batcher's network: sort four and three, then merge."""
    a, b, c, d = sort_four(
        load_cell(values, 0), load_cell(values, 1), load_cell(values, 2), load_cell(values, 3)
    )
    e, f = compare_exchange(load_cell(values, 4), load_cell(values, 5))
    e, g = compare_exchange(e, load_cell(values, 6))
    f, g = compare_exchange(f, g)
    (a, e), (b, f), (c, g) = compare_exchange(a, e), compare_exchange(b, f), compare_exchange(c, g)
    (c, e), (d, f) = compare_exchange(c, e), compare_exchange(d, f)
    (b, c), (d, e), (f, g) = compare_exchange(b, c), compare_exchange(d, e), compare_exchange(f, g)
    store_cell(values, 0, a)
    store_cell(values, 1, b)
    store_cell(values, 2, c)
    store_cell(values, 3, d)
    store_cell(values, 4, e)
    store_cell(values, 5, f)
    store_cell(values, 6, g)
