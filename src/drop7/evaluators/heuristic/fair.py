"""The leaf `fair`: combined's features, reweighted, and six more for danger, the clock and the next disc."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from drop7.engine.batch import SLOTS, load_boards
from drop7.engine.bitboard import BOTTOM_ROW, SIZE, SOLID, Board, get_landing_cells, get_occupancy
from drop7.evaluators.base import TABULATES_NEXT
from drop7.evaluators.heuristic.cache import insert_boards, read_values
from drop7.evaluators.heuristic.combined import Combined, add_term, compute_weighted_sum, weight_field
from drop7.evaluators.heuristic.features import (
    COMMON_FEATURE_COUNT,
    count_cells,
    extract_common_features,
    get_low_numbers,
)
from drop7.evaluators.heuristic.workspace import get_elevation, load_cell, store_cell, test_bit
from drop7.jit.bits import iterate_set_bits
from drop7.jit.decorators import inline, kernel
from drop7.jit.records import Record
from drop7.jit.simd import LANES, Lanes, any_lane, load, maximum, splat, store, to_float, where

_NEXT_DISC_FEATURE = COMMON_FEATURE_COUNT + 5
_ABOVE_SECOND_ROW = 2**40 - 1
_SOLID_RISK = np.array(
    [get_elevation(cell) ** 2 * (1.65 if cell % 8 in (0, 6) else 1.0) for cell in range(56)]
)
_CRACKED_RISK = _SOLID_RISK * 0.72


@kernel
def _evaluate(workspace: Record, batch: Record, count: int) -> None:
    cache = workspace.cache
    for first in range(insert_boards(cache, batch, count), cache.size, LANES):
        boards = load_boards(cache, first)
        extract_common_features(workspace, boards)
        store_cell(workspace.features, COMMON_FEATURE_COUNT, _compute_covered_height_risk(boards))
        store_cell(workspace.features, COMMON_FEATURE_COUNT + 1, _compute_low_number_height_risk(boards))
        _extract_height_features(workspace, to_float(load(cache.rise, first)))
        store(cache.value, first, compute_weighted_sum(workspace, 0, _NEXT_DISC_FEATURE))
    read_values(cache, batch, count)
    for first in range(0, count, LANES):
        _add_next_disc_term(workspace, batch, first)


@inline
def _add_next_disc_term(workspace: Record, batch: Record, first: int) -> None:
    """Add the last term, which alone depends on the next disc, and tabulate the values for all discs."""
    total, next_disc, next_options = load(batch.value, first), load(batch.next, first), splat(0.0)
    landing_cells = get_landing_cells(get_occupancy(load_boards(batch, first)))
    for disc in range(1, SOLID + 1):
        options = count_cells(landing_cells & BOTTOM_ROW >> 8 * (disc - 1))
        next_options = where(next_disc == disc, options, next_options)
        value = add_term(workspace, total, _NEXT_DISC_FEATURE, options)
        store(batch.value_by_next_disc, (disc - 1) * SLOTS + first, value)
    store_cell(workspace.features, _NEXT_DISC_FEATURE, next_options)
    store(batch.value, first, add_term(workspace, total, _NEXT_DISC_FEATURE, next_options))


@inline
def _compute_covered_height_risk(boards: Board) -> Lanes:
    total = splat(0.0)
    for cell in iterate_set_bits(any_lane(boards.gray)):
        risk = where(test_bit(boards.ones, cell), _CRACKED_RISK[cell], _SOLID_RISK[cell])
        total += where(test_bit(boards.gray, cell), risk, 0.0)
    return total


@inline
def _compute_low_number_height_risk(boards: Board) -> Lanes:
    low, total = get_low_numbers(boards), splat(0)
    for cell in iterate_set_bits(any_lane(low) & _ABOVE_SECOND_ROW):
        total += where(test_bit(low, cell), (get_elevation(cell) - 2) * (get_elevation(cell) - 2), 0)
    return to_float(total)


@inline
def _extract_height_features(workspace: Record, rise: Lanes) -> None:
    """Write the three features of the column heights."""
    danger = roughness = pressure = splat(0.0)
    previous = to_float(load_cell(workspace.heights, 0))
    for column in range(SIZE):
        height = to_float(load_cell(workspace.heights, column))
        danger = maximum(danger, height - 4.0)
        roughness += maximum(height - previous, previous - height)
        pressure += height * height * height / rise
        previous = height
    store_cell(workspace.features, COMMON_FEATURE_COUNT + 2, danger * danger)
    store_cell(workspace.features, COMMON_FEATURE_COUNT + 3, roughness)
    store_cell(workspace.features, COMMON_FEATURE_COUNT + 4, pressure)


@dataclass(frozen=True, kw_only=True)
class Fair(Combined):
    """Nineteen hand-weighted features: those of combined, with danger, the rise clock and the next disc."""

    name: ClassVar[str] = "fair"
    next_disc_dependence: ClassVar[int] = TABULATES_NEXT
    evaluation_kernel: ClassVar[Any] = staticmethod(_evaluate)

    height_load: float = weight_field(-20, "squared elevations of all discs")
    direct_potential: float = weight_field(1600, "readiness to pop as lines grow")
    latent_chain_potential: float = weight_field(700, "readiness to pop as lines shrink")
    covered_height_risk: float = weight_field(-95, "squared elevations of grays, more at the edges")
    low_number_height_risk: float = weight_field(-85, "squared elevations of 1s and 2s above the second row")
    danger_height_squared: float = weight_field(-1250, "the tallest column's height above 4, squared")
    roughness: float = weight_field(0, "height differences between neighbouring columns")
    rise_pressure: float = weight_field(-35, "cubed heights over the drops left")
    next_disc_vertical_options: float = weight_field(220, "columns where the next disc would pop by height")


@dataclass(frozen=True, kw_only=True)
class FairFused(Fair):
    """Fair with each step of the weighted sum rounded once, as in the published rollout table."""

    name: ClassVar[str] = "fair-fused"
    fused: ClassVar[bool] = True
