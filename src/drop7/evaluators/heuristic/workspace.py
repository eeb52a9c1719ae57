"""The workspace of the heuristic leaves: eight boards, one per lane, and their per-cell intermediate values.

Sums have a fixed order, because planners break ties on the last bit. A cell that does not contribute in a lane
adds an exact zero there.
"""

import numpy as np

from drop7.engine.bitboard import ALL_CELLS, SIZE, Board
from drop7.evaluators.heuristic.cache import BOARD_CACHE
from drop7.jit.decorators import inline
from drop7.jit.dispatch import KERNEL_POINTER
from drop7.jit.records import make_record_dtype
from drop7.jit.simd import LANES, Lanes, Mask, float_from_bits, load, store, where

MAX_FEATURES = 32
PADDING = 8  # grids with neighbours have an empty row above and below

_PLANE = (np.int64, LANES)
_INTEGER_GRID = (np.int64, (56, LANES))
_GRID = (np.float64, (56, LANES))
_PADDED_GRID = (np.float64, (56 + 2 * PADDING, LANES))

FEATURE_WORKSPACE = make_record_dtype(
    ones=_PLANE,
    twos=_PLANE,
    fours=_PLANE,
    gray=_PLANE,
    heights=(np.int64, (SIZE, LANES)),
    features=(np.float64, (MAX_FEATURES, LANES)),
    weights=(np.float64, MAX_FEATURES),
    scale=np.float64,
    fused=np.int64,
    common_features=KERNEL_POINTER,
    # Per-cell grids, valid for `cells`: the cells that hold a numbered disc in any lane.
    cells=np.int64,
    number=_INTEGER_GRID,
    run_start=_INTEGER_GRID,
    row_excess=_INTEGER_GRID,  # the run length minus the number; 0 for a gray or empty cell
    column_excess=_INTEGER_GRID,
    row_miss=_GRID,  # 1 - the readiness to pop because the row grows
    column_miss=_GRID,
    growth=_GRID,  # the readiness to pop because either grows; 0 outside `cells`
    row_activity=_GRID,  # the readiness to pop along the row, by growing or by shrinking
    column_activity=_GRID,
    activity=_PADDED_GRID,  # the readiness to pop in any way; 0 outside `cells`
    cache=BOARD_CACHE,
    # Scratch.
    gaps=(np.int64, (SIZE, LANES)),
    run_end=(np.int64, (SIZE, LANES)),
    ranked=(np.float64, (SIZE + 1, SIZE, LANES)),
    activation=_PADDED_GRID,
    proposed=_GRID,
)


@inline
def load_cell(grid: np.ndarray, index: int) -> Lanes:
    """Return the eight lanes of `grid[index]`."""
    return load(grid, index * LANES)


@inline
def store_cell(grid: np.ndarray, index: int, lanes: Lanes) -> None:
    """Write `lanes` to `grid[index]`."""
    store(grid, index * LANES, lanes)


@inline
def test_bit(plane: Lanes, cell: int) -> Mask:
    """Return a mask of the lanes in which `plane` contains `cell`."""
    return plane << (63 - cell) < 0


@inline
def get_elevation(cell: int) -> int:
    """Return the height of `cell`: 1 in the bottom row, 7 in the top row."""
    return SIZE - (cell >> 3)


@inline
def get_numbered_cells(boards: Board) -> Lanes:
    """Return the plane of numbered discs."""
    return (boards.ones | boards.twos | boards.fours) & ~boards.gray


@inline
def get_cells_with_number(boards: Board, number: int) -> Lanes:
    """Return the plane of discs that show `number`."""
    ones, twos = boards.ones ^ (number & 1) - 1, boards.twos ^ (number >> 1 & 1) - 1
    return ones & twos & (boards.fours ^ (number >> 2) - 1) & ~boards.gray


@inline
def get_exposed_grays(boards: Board) -> Lanes:
    """Return the gray discs that are adjacent to a numbered disc."""
    numbered = get_numbered_cells(boards)
    return boards.gray & (numbered << 1 | numbered >> 1 | numbered << 8 | numbered >> 8) & ALL_CELLS


@inline
def load_neighbours(grid: np.ndarray, cell: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return the values above, below, left and right of `cell` in a padded grid."""
    cell += PADDING
    return (
        load_cell(grid, cell - 8),
        load_cell(grid, cell + 8),
        load_cell(grid, cell - 1),
        load_cell(grid, cell + 1),
    )


@inline
def get_distance_decay(drops: Lanes) -> Lanes:
    """Return 2**(1 - drops) where `drops` is positive, and 0 elsewhere."""
    return where(drops > 0, compute_power_of_two(1 - drops), 0.0)


@inline
def compute_power_of_two(exponent: Lanes) -> Lanes:
    """Return 2.0**exponent, for an integer exponent in the normal range."""
    return float_from_bits((exponent + 1023) << 52)


@inline
def combine_noisy_or(a: Lanes, b: Lanes) -> Lanes:
    """Return the probability of at least one of two independent events."""
    return 1.0 - (1.0 - a) * (1.0 - b)


@inline
def combine_noisy_or4(probabilities: tuple[Lanes, Lanes, Lanes, Lanes]) -> Lanes:
    """Return the probability of at least one of four independent events."""
    return 1.0 - (1.0 - probabilities[0]) * (1.0 - probabilities[1]) * (1.0 - probabilities[2]) * (
        1.0 - probabilities[3]
    )
