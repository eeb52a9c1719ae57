"""The leaf `recursive`: combined, plus credit for chains that need two or more steps of release.

Each disc has an activation, initially its growth. A fixed-point iteration raises it to the damped probability that
enough other discs in its row run or column pop to release it.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from drop7.engine.batch import canonicalize_boards, load_boards
from drop7.engine.bitboard import LEFT_COLUMN, TOP_ROW
from drop7.evaluators.heuristic.cache import insert_boards, read_values
from drop7.evaluators.heuristic.combined import Combined, compute_extended_sum, scale_field, weight_field
from drop7.evaluators.heuristic.features import COMMON_FEATURE_COUNT, extract_common_features
from drop7.evaluators.heuristic.workspace import (
    PADDING,
    combine_noisy_or,
    combine_noisy_or4,
    get_exposed_grays,
    load_cell,
    load_neighbours,
    store_cell,
    test_bit,
)
from drop7.jit.bits import iterate_set_bits
from drop7.jit.decorators import inline, kernel, subroutine
from drop7.jit.records import Record
from drop7.jit.simd import LANES, Lanes, Mask, any_lane, maximum, minimum, splat, store, where

_MAX_ITERATIONS, _DAMPING, _MIN_GAIN = 8, 0.78, 1e-8

type CountDistribution = tuple[Lanes, ...]  # the Poisson binomial probabilities of exactly 0 to 6 events


@kernel
def _evaluate(workspace: Record, batch: Record, count: int) -> None:
    cache = workspace.cache
    for first in range(insert_boards(cache, batch, count), cache.size, LANES):
        extract_common_features(workspace, canonicalize_boards(load_boards(cache, first))[0])
        _propagate_activations(workspace)
        store(cache.value, first, compute_extended_sum(workspace, 2))
    read_values(cache, batch, count)


@inline
def _propagate_activations(workspace: Record) -> None:
    for cell in range(56):
        store_cell(workspace.activation, PADDING + cell, load_cell(workspace.growth, cell))
    chain = initial_cover = splat(0.0)
    active_mask = chain == 0.0
    for iteration in range(1, _MAX_ITERATIONS + 1):
        gain = _propose_activations(workspace)
        active_mask &= gain > _MIN_GAIN
        _accept_activations(workspace, active_mask)
        if iteration == 1:
            initial_cover = _compute_cover_energy(workspace)
        else:
            chain += where(active_mask, gain, 0.0) * (1.0 + iteration / 2)
        if not any_lane(active_mask):
            break
    store_cell(workspace.features, COMMON_FEATURE_COUNT, chain)
    store_cell(
        workspace.features,
        COMMON_FEATURE_COUNT + 1,
        maximum(_compute_cover_energy(workspace) - initial_cover, 0.0),
    )


@inline
def _propose_activations(workspace: Record) -> Lanes:
    """Compute `proposed` from the current activations, and return the total gain."""
    gain = splat(0.0)
    for cell in iterate_set_bits(workspace.cells):
        others = workspace.cells ^ 1 << cell
        by_row = _compute_release_probability(workspace, cell, others & TOP_ROW << (cell & ~7), True)
        by_column = _compute_release_probability(workspace, cell, others & LEFT_COLUMN << (cell & 7), False)
        before = load_cell(workspace.activation, PADDING + cell)
        after = maximum(before, _DAMPING * combine_noisy_or(by_row, by_column))
        store_cell(workspace.proposed, cell, after)
        gain += after - before
    return gain


@inline
def _accept_activations(workspace: Record, active_mask: Mask) -> None:
    for cell in iterate_set_bits(workspace.cells):
        before = load_cell(workspace.activation, PADDING + cell)
        store_cell(
            workspace.activation,
            PADDING + cell,
            where(active_mask, load_cell(workspace.proposed, cell), before),
        )


@inline
def _compute_release_probability(workspace: Record, cell: int, supporters: int, along_row: bool) -> Lanes:
    """Return the probability that at least as many `supporters` pop as the line's excess length."""
    excess = load_cell(workspace.row_excess if along_row else workspace.column_excess, cell)
    if not (supporters and any_lane(excess > 0)):
        return splat(0.0)
    distribution = _make_empty_distribution()
    for other in iterate_set_bits(supporters):
        probability = load_cell(workspace.activation, PADDING + other)
        if along_row:
            probability = where(
                load_cell(workspace.run_start, other) == load_cell(workspace.run_start, cell),
                probability,
                0.0,
            )
        distribution = _add_event(distribution, probability)
    return where(excess > 0, _sum_upper_tail(distribution, excess), 0.0)


@inline
def _make_empty_distribution() -> CountDistribution:
    zero = splat(0.0)
    return splat(1.0), zero, zero, zero, zero, zero, zero


@inline
def _add_event(distribution: CountDistribution, probability: Lanes) -> CountDistribution:
    miss = 1.0 - probability
    return (
        distribution[0] * miss,
        distribution[1] * miss + distribution[0] * probability,
        distribution[2] * miss + distribution[1] * probability,
        distribution[3] * miss + distribution[2] * probability,
        distribution[4] * miss + distribution[3] * probability,
        distribution[5] * miss + distribution[4] * probability,
        distribution[6] * miss + distribution[5] * probability,
    )


@inline
def _sum_upper_tail(distribution: CountDistribution, min_count: Lanes) -> Lanes:
    total = splat(0.0)
    for count in range(1, len(distribution)):
        total += where(min_count > count, 0.0, distribution[count])
    return minimum(total, 1.0)


@subroutine
def _compute_cover_energy(workspace: Record) -> Lanes:
    """Return the total readiness of gray discs to open, under the current activations."""
    boards, energy = load_boards(workspace, 0), splat(0.0)
    for cell in iterate_set_bits(any_lane(get_exposed_grays(boards))):
        probabilities, distribution = load_neighbours(workspace.activation, cell), _make_empty_distribution()
        for probability in probabilities:
            distribution = _add_event(distribution, probability)
        once, twice = combine_noisy_or4(probabilities), _sum_upper_tail(distribution, splat(2))
        cracked, solid = test_bit(boards.gray & boards.ones, cell), test_bit(boards.gray & ~boards.ones, cell)
        energy += where(cracked, once, where(solid, 0.3 * once + 0.7 * twice, 0.0))
    return energy


@dataclass(frozen=True, kw_only=True)
class Recursive(Combined):
    """Combined, plus credit for chains that need two or more steps of release."""

    name: ClassVar[str] = "recursive"
    cost: ClassVar[float] = 16
    evaluation_kernel: ClassVar[Any] = staticmethod(_evaluate)

    deep_chain_energy: float = weight_field(480, "activation gained after the first iteration")
    deep_cover_exposure: float = weight_field(160, "readiness of grays to open that those iterations add")
    scale: float = scale_field(1)
