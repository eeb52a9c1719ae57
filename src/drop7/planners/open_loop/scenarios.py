"""Open loop's sampled scenarios: for each scenario and step, the disc to drop and the numbers to reveal."""

import numpy as np

from drop7.engine.bitboard import SIZE, SOLID
from drop7.engine.reveals import MAX_REVEALS, encode_reveal
from drop7.engine.rng import DISC_DOMAIN, GOLDEN, MURMUR, REVEAL_DOMAIN, UINT32_MASK, get_stratum_disc, hash32
from drop7.engine.seeded import get_disc_span
from drop7.jit.decorators import inline, kernel
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import (
    LANES,
    Lanes,
    extract_lane,
    get_lane_indices,
    minimum,
    popcount,
    splat,
    store,
    wrapping_multiply,
)
from drop7.planners.sampling import FNV_PRIME, draw_shuffled_disc, hash_board, sample_shuffled_next_disc

MAX_SCENARIOS = 256
MAX_STEPS = 8

_SEED_DOMAIN, _OFFSET_DOMAIN, _JITTER_DOMAIN, _REVEAL_STRIDE = 0x5343454E, 0x53545241, 0x4A495454, 0xC2B2AE35

SCENARIOS = make_record_dtype(
    count=np.int64,
    step_count=np.int64,
    shuffle=np.int64,
    solver_seed=np.int64,  # the key `seed`
    seed=np.int64,  # of the current position
    discs=(np.int64, (MAX_STEPS + 1, MAX_SCENARIOS)),  # [step, scenario]
    reveal_words=(np.int64, (3, MAX_STEPS, MAX_SCENARIOS)),  # [word, step, scenario], for a LISTED source
)


@kernel
def sample_scenarios(scenarios: Record, rules: Record, request: Record, slot: int) -> None:
    """Draw the scenarios of the position in `slot`. All plans share them (common random numbers)."""
    scenarios.seed = _compute_scenario_seed(scenarios.solver_seed, request, slot)
    gray_count = extract_lane(popcount(splat(request.gray[slot])), 0)
    for first in range(0, scenarios.count, LANES):
        indices = get_lane_indices() + first
        store(scenarios.discs[0], first, splat(request.next[slot]))
        for step in range(scenarios.step_count):
            store(scenarios.discs[step + 1], first, _draw_disc(scenarios, rules, indices, step + 1))
            # A move cannot reveal more than the grays of the root, of the drops and of the rises so far.
            max_rise_count = max(0, step + 2 - request.rise[slot])
            words = (splat(0), splat(0), splat(0))
            for reveal in range(min(gray_count + step + 1 + SIZE * max_rise_count, MAX_REVEALS)):
                words = encode_reveal(words, reveal, _draw_reveal(scenarios, indices, step, reveal))
            for word in range(3):
                store(scenarios.reveal_words[word, step], first, words[word])


@inline
def _compute_scenario_seed(solver_seed: int, request: Record, slot: int) -> int:
    state = hash_board(request, slot, solver_seed ^ _SEED_DOMAIN, FNV_PRIME, 0)
    # The constants replace the level, the move count and the game-over flag, which drop7-bench hashes here.
    for value in (request.next[slot], 1, request.rise[slot], 0, 0):
        state = wrapping_multiply(state ^ value, FNV_PRIME)
    return hash32(state)


@inline
def _draw_disc(scenarios: Record, rules: Record, indices: Lanes, step: int) -> Lanes:
    key = _get_event_key(scenarios, step, DISC_DOMAIN)
    if scenarios.shuffle:
        return sample_shuffled_next_disc(rules, key, indices)
    return minimum(_draw_rotated(key, indices, scenarios.count, get_disc_span(rules)), SOLID)


@inline
def _draw_reveal(scenarios: Record, indices: Lanes, step: int, reveal: int) -> Lanes:
    key = _get_event_key(scenarios, step, REVEAL_DOMAIN ^ (reveal + 1) * _REVEAL_STRIDE)
    if scenarios.shuffle:
        return draw_shuffled_disc(key, indices)
    return _draw_rotated(key, indices, scenarios.count, 7.0)


@inline
def _get_event_key(scenarios: Record, step: int, domain: int) -> int:
    return (scenarios.seed ^ (step + 1) * MURMUR ^ domain) & UINT32_MASK


@inline
def _draw_rotated(key: int, indices: Lanes, count: int, span: float) -> Lanes:
    """Draw each scenario's disc from its own stratum. `key` rotates the assignment of the `count` strata."""
    jitter = hash32(key ^ _JITTER_DOMAIN ^ ((indices + 1) & UINT32_MASK) * GOLDEN)
    return get_stratum_disc(indices + hash32(key ^ _OFFSET_DOMAIN), count, jitter, span)
