"""The thirteen features that all heuristic leaves share."""

from drop7.engine.batch import load_boards, store_boards
from drop7.engine.bitboard import ALL_CELLS, LEFT_COLUMN, SIZE, Board, get_legal_mask
from drop7.evaluators.heuristic.readiness import measure_growth, measure_release, sort_four
from drop7.evaluators.heuristic.workspace import (
    PADDING,
    combine_noisy_or4,
    get_cells_with_number,
    get_exposed_grays,
    get_numbered_cells,
    load_cell,
    load_neighbours,
    store_cell,
    test_bit,
)
from drop7.jit.bits import iterate_set_bits
from drop7.jit.decorators import inline, kernel, subroutine
from drop7.jit.dispatch import call_kernel
from drop7.jit.records import Record
from drop7.jit.simd import Lanes, any_lane, maximum, popcount, splat, to_float, where

COMMON_FEATURE_COUNT = 13

_TOP_THREE_ROWS = ALL_CELLS & 0xFFFFFF
_COLUMN_STRIDE, _ROW_STRIDE = 1, 8  # steps between cells


@inline
def extract_common_features(workspace: Record, boards: Board) -> None:
    """Fill `workspace` for eight boards. The call is indirect, so that it is compiled once for all leaves."""
    store_boards(workspace, 0, boards)
    call_kernel(workspace.common_features, workspace, 0)


@kernel
def common_features_kernel(workspace: Record, _same_workspace: Record, _count: int) -> None:
    """Write the common features of the boards in `workspace`."""
    boards = load_boards(workspace, 0)
    measure_growth(workspace)
    growth, release = measure_release(workspace)
    cracked_exposure, solid_exposure = _compute_exposure(workspace, boards)
    twos = get_cells_with_number(boards, 2)

    features = workspace.features  # in the order of the keys of `Combined`
    store_cell(features, 0, count_cells(get_legal_mask(boards)))
    store_cell(features, 1, _compute_height_load(workspace))
    store_cell(features, 2, count_cells(boards.gray & ~boards.ones))
    store_cell(features, 3, count_cells(boards.gray & boards.ones))
    store_cell(features, 4, count_cells(get_numbered_cells(boards)))
    store_cell(features, 5, count_cells(get_low_numbers(boards) & _TOP_THREE_ROWS))
    store_cell(features, 6, growth)
    store_cell(features, 7, release)
    store_cell(features, 8, cracked_exposure)
    store_cell(features, 9, solid_exposure)
    store_cell(features, 10, _score_adjacent_ones(workspace, get_cells_with_number(boards, 1)))
    store_cell(features, 11, _score_triple_twos(workspace, twos))
    store_cell(features, 12, _score_dead_low_numbers(workspace, get_low_numbers(boards)))


@inline
def count_cells(cells: Lanes) -> Lanes:
    """Return the number of cells in a plane, as a float."""
    return to_float(popcount(cells))


@inline
def get_low_numbers(boards: Board) -> Lanes:
    """Return the plane of 1s and 2s."""
    return (boards.ones ^ boards.twos) & ~(boards.fours | boards.gray)


@inline
def _compute_height_load(workspace: Record) -> Lanes:
    """Return the sum of the squared elevations of all discs."""
    scaled_total = splat(0.0)
    for column in range(SIZE):
        height = to_float(load_cell(workspace.heights, column))
        scaled_total += height * (height + 1.0) * (height + height + 1.0)
    return scaled_total / 6.0


@inline
def _compute_exposure(workspace: Record, boards: Board) -> tuple[Lanes, Lanes]:
    """Return the readiness of cracked discs to take one hit, and of solid discs to take two."""
    cracked, solid = boards.gray & boards.ones, boards.gray & ~boards.ones
    cracked_exposure, solid_exposure = splat(0.0), splat(0.0)
    for cell in iterate_set_bits(any_lane(get_exposed_grays(boards))):
        readiness = sort_four(*load_neighbours(workspace.activity, cell))
        cracked_exposure += where(test_bit(cracked, cell), combine_noisy_or4(readiness), 0.0)
        solid_exposure += where(test_bit(solid, cell), 0.35 * readiness[0] + 0.65 * readiness[1], 0.0)
    return cracked_exposure, solid_exposure


@inline
def _score_adjacent_ones(workspace: Record, ones: Lanes) -> Lanes:
    """Score adjacent 1s, which block each other unless one can pop along the other axis."""
    horizontal_pairs, vertical_pairs, total = (
        ones & ones >> _COLUMN_STRIDE,
        ones & ones >> _ROW_STRIDE,
        splat(0.0),
    )
    for cell in iterate_set_bits(any_lane(horizontal_pairs | vertical_pairs)):
        escape = maximum(
            load_cell(workspace.column_activity, cell),
            load_cell(workspace.column_activity, cell + _COLUMN_STRIDE),
        )
        total += where(test_bit(horizontal_pairs, cell), 1.0 - escape, 0.0)
        escape = maximum(
            load_cell(workspace.row_activity, cell),
            load_cell(workspace.row_activity, min(cell + _ROW_STRIDE, 55)),
        )
        total += where(test_bit(vertical_pairs, cell), 1.0 - escape, 0.0)
    return total


@inline
def _score_triple_twos(workspace: Record, twos: Lanes) -> Lanes:
    """Score lines of three or more 2s: rows from the top, then columns from the left."""
    total = splat(0.0)
    starts = _find_line_starts(twos, _COLUMN_STRIDE)
    for cell in iterate_set_bits(any_lane(starts)):
        total += _score_locked_line(workspace, twos, starts, cell, _COLUMN_STRIDE)
    starts = _find_line_starts(twos, _ROW_STRIDE)
    for column in range(SIZE):
        for cell in iterate_set_bits(any_lane(starts) & LEFT_COLUMN << column):
            total += _score_locked_line(workspace, twos, starts, cell, _ROW_STRIDE)
    return total


@inline
def _find_line_starts(twos: Lanes, step: int) -> Lanes:
    return twos & twos >> step & twos >> 2 * step & ~(twos << step)


@subroutine
def _score_locked_line(workspace: Record, twos: Lanes, starts: Lanes, cell: int, step: int) -> Lanes:
    crosswise = workspace.column_activity if step == _COLUMN_STRIDE else workspace.row_activity
    starts_here, length, escape = test_bit(starts, cell), splat(0.0), splat(0.0)
    line_mask = starts_here
    while any_lane(line_mask):
        length += where(line_mask, 1.0, 0.0)
        escape = maximum(escape, where(line_mask, load_cell(crosswise, cell), 0.0))
        cell += step
        line_mask &= test_bit(twos, cell)
    return where(starts_here, (length - 2.0) * (length - 2.0) * (1.0 - escape), 0.0)


@inline
def _score_dead_low_numbers(workspace: Record, low: Lanes) -> Lanes:
    """Score 1s and 2s whose row run and column are both too long."""
    total = splat(0.0)
    for cell in iterate_set_bits(any_lane(low)):
        is_dead = (
            test_bit(low, cell)
            & (load_cell(workspace.row_excess, cell) > 0)
            & (load_cell(workspace.column_excess, cell) > 0)
        )
        total += where(is_dead, 1.0 - load_cell(workspace.activity, PADDING + cell), 0.0)
    return total
