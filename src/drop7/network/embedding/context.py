"""Whole-board features: the rise clock, the level, the ruleset and counts of discs.

A ruleset without levels (level 0) has five rise clocks, each with its own embeddings and head, and no context
features. A ruleset with levels has up to 30 clocks. They share five sets of embeddings, the context features give
the exact clock, and the number of discs selects the head: nearly empty boards, which are valued by their chance of
a board clear, need a different function than crowded ones.
"""

import itertools

import numpy as np

from drop7.engine.bitboard import get_occupancy
from drop7.jit.decorators import inline
from drop7.jit.simd import extract_lane, popcount, splat
from drop7.network.embedding.features import CLOCK_BUCKETS
from drop7.network.model import MAX_RULESETS, Afterstate
from drop7.network.value_scale import LEVEL_COUNT

HEAD_COUNT = CLOCK_BUCKETS

_MAX_RISE = 30
_CARDINALITIES = {
    "rise clock": _MAX_RISE,
    "ruleset and level": MAX_RULESETS * LEVEL_COUNT,
    "ruleset, level from 21 and rise clock up to 10": MAX_RULESETS * 10 * 10,
    "disc count and coarse rise clock": 30 * 8,
    "solid count and cracked count": 12 * 8,
    "gray count and coarse rise clock": 12 * 8,
}
CONTEXT_FEATURE_COUNT = len(_CARDINALITIES)
# The tables are concatenated.
CONTEXT_OFFSETS = tuple(itertools.accumulate(_CARDINALITIES.values(), initial=0))

_BUCKET_BY_RISE = np.searchsorted([1, 2, 4, 10], np.arange(_MAX_RISE + 1))
_HEAD_BY_DISC_COUNT = np.searchsorted([3, 6, 10, 17], np.arange(65))


@inline
def get_clock_bucket(afterstate: Afterstate) -> int:
    """Return the set of clock-dependent embeddings for `afterstate`, below CLOCK_BUCKETS."""
    rise = _clamp_rise(afterstate)
    return _BUCKET_BY_RISE[rise] if afterstate.level else min(rise, CLOCK_BUCKETS) - 1


@inline
def get_head_index(afterstate: Afterstate) -> int:
    """Return the head that evaluates `afterstate`, below HEAD_COUNT."""
    if afterstate.level:
        return _HEAD_BY_DISC_COUNT[_count_cells(get_occupancy(afterstate.board))]
    return get_clock_bucket(afterstate)


@inline
def encode_context(indices: np.ndarray, afterstate: Afterstate, ruleset_index: int) -> None:
    """Write the embedding index of each context feature into `indices`. The level must be at least 1."""
    board, clock, level = afterstate.board, _clamp_rise(afterstate) - 1, afterstate.level - 1
    gray_count, cracked_count = _count_cells(board.gray), _count_cells(board.gray & board.ones)
    indices[0] = clock
    indices[1] = ruleset_index * LEVEL_COUNT + level
    indices[2] = (ruleset_index * 10 + max(level - 20, 0)) * 10 + min(clock, 9)
    indices[3] = min(_count_cells(get_occupancy(board)), 29) * 8 + clock // 4
    indices[4] = min(gray_count - cracked_count, 11) * 8 + min(cracked_count, 7)
    indices[5] = min(gray_count, 11) * 8 + clock // 4
    for feature in range(CONTEXT_FEATURE_COUNT):
        indices[feature] += CONTEXT_OFFSETS[feature]


@inline
def _clamp_rise(afterstate: Afterstate) -> int:
    return min(max(afterstate.rise, 1), _MAX_RISE)


@inline
def _count_cells(plane: int) -> int:
    return extract_lane(popcount(splat(plane)), 0)
