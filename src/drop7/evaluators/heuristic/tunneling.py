"""The leaf `tunneling`: combined, plus terms for high gray discs and for access to them."""

from dataclasses import dataclass
from typing import Any, ClassVar

from drop7.engine.batch import load_boards
from drop7.engine.bitboard import ALL_CELLS, LEFT_COLUMN, SIZE, Board
from drop7.evaluators.heuristic.cache import insert_boards, read_values
from drop7.evaluators.heuristic.combined import Combined, compute_extended_sum, scale_field, weight_field
from drop7.evaluators.heuristic.features import COMMON_FEATURE_COUNT, count_cells, extract_common_features
from drop7.evaluators.heuristic.workspace import (
    combine_noisy_or,
    get_cells_with_number,
    get_distance_decay,
    get_elevation,
    load_cell,
    store_cell,
    test_bit,
)
from drop7.jit.bits import iterate_set_bits
from drop7.jit.decorators import inline, kernel
from drop7.jit.records import Record
from drop7.jit.simd import LANES, any_lane, minimum, splat, store, where


@kernel
def _evaluate(workspace: Record, batch: Record, count: int) -> None:
    cache = workspace.cache
    for first in range(insert_boards(cache, batch, count), cache.size, LANES):
        boards = load_boards(cache, first)
        extract_common_features(workspace, boards)
        _extract_gray_features(workspace, boards)
        _extract_cohesion_features(workspace, boards)
        store(cache.value, first, compute_extended_sum(workspace, 6))
    read_values(cache, batch, count)


@inline
def _extract_gray_features(workspace: Record, boards: Board) -> None:
    """Write the altitude of gray discs, and the readiness of adjacent columns to reach them."""
    risk = edge_risk = access = edge_access = splat(0.0)
    for cell in iterate_set_bits(any_lane(boards.gray)):
        column, elevation = cell & 7, get_elevation(cell)
        square = float(elevation * elevation)
        altitude = where(
            test_bit(boards.gray, cell), where(test_bit(boards.ones, cell), square * 0.68, square), 0.0
        )
        from_left = (
            get_distance_decay(elevation - load_cell(workspace.heights, column - 1))
            if column > 0
            else splat(0.0)
        )
        from_right = (
            get_distance_decay(elevation - load_cell(workspace.heights, column + 1))
            if column < SIZE - 1
            else splat(0.0)
        )
        reach = combine_noisy_or(from_left, from_right) * altitude
        risk += altitude
        access += reach
        if column == 0 or column == SIZE - 1:
            edge_risk += altitude
            edge_access += reach
    store_cell(workspace.features, COMMON_FEATURE_COUNT, risk)
    store_cell(workspace.features, COMMON_FEATURE_COUNT + 1, edge_risk)
    store_cell(workspace.features, COMMON_FEATURE_COUNT + 2, access)
    store_cell(workspace.features, COMMON_FEATURE_COUNT + 3, edge_access)


@inline
def _extract_cohesion_features(workspace: Record, boards: Board) -> None:
    """Write the pairs of equal high numbers in a column, in total and weighted by adjacent gray discs."""
    total = cliff_total = splat(0.0)
    for number in range(5, SIZE + 1):
        number_cells = get_cells_with_number(boards, number)
        for column in range(SIZE):
            stack = number_cells & LEFT_COLUMN << column
            if not any_lane(stack & (stack - 1) != 0):
                continue
            height, copies = load_cell(workspace.heights, column), count_cells(stack)
            cohesion = copies * (copies - 1.0) * 0.5 * get_distance_decay(number - height)
            adjacent_columns = (LEFT_COLUMN << column + 1 | LEFT_COLUMN << column >> 1) & ALL_CELLS
            above = (1 << ((SIZE - height) << 3)) - 1
            total += cohesion
            cliff_total += cohesion * minimum(count_cells(boards.gray & adjacent_columns & above), 3.0)
    store_cell(workspace.features, COMMON_FEATURE_COUNT + 4, total)
    store_cell(workspace.features, COMMON_FEATURE_COUNT + 5, cliff_total)


@dataclass(frozen=True, kw_only=True)
class Tunneling(Combined):
    """Combined, plus terms for high grays, open flanks of gray walls, and stacks of equal high numbers."""

    name: ClassVar[str] = "tunneling"
    cost: ClassVar[float] = 6
    evaluation_kernel: ClassVar[Any] = staticmethod(_evaluate)

    covered_altitude_risk: float = weight_field(-45, "squared elevations of grays")
    edge_covered_altitude_risk: float = weight_field(-65, "the same, in the edge columns")
    covered_cliff_access: float = weight_field(90, "grays that a lower column beside them can reach")
    edge_cliff_access: float = weight_field(110, "the same, in the edge columns")
    high_number_column_cohesion: float = weight_field(240, "pairs of equal 5s, 6s or 7s in a column")
    high_number_cliff_cohesion: float = weight_field(180, "the same, beside a wall of grays")
    scale: float = scale_field(0.25)
