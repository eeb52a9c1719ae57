"""Self-play one ply ahead, which turns afterstates into examples. All randomness comes from one SplitMix64 stream."""

from typing import NamedTuple

import numpy as np

from drop7.engine.batch import ALIVE, get_board
from drop7.engine.bitboard import BOTTOM_ROW, SIZE, SOLID, Board, get_occupancy
from drop7.engine.opening import OPENING, get_opening_board
from drop7.engine.rng import GOLDEN_64, hash64
from drop7.jit.decorators import inline, kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.jit.simd import extract_lane, popcount, splat, wrapping_add
from drop7.network.model import EXAMPLE, Afterstate, get_afterstate, load_afterstate, store_afterstate
from drop7.network.weights import Weights
from drop7.planners.lookahead import (
    LATIN_SQUARE_SIZE,
    LOOKAHEAD,
    NUMBERED_DISCS,
    compute_bellman_backup,
    compute_expected_best_value,
    evaluate_moves,
    find_best_column,
    initialize_lookahead,
    play_and_evaluate,
    set_move,
)
from drop7.training.schedules import POSITIONS_PER_ITERATION

_MAX_START_LEVEL = 34
_SHAPING_MAX_HITS = 70


class _EpisodeSettings(NamedTuple):
    exploration_rate: float  # the probability of drawing a random column ...
    exploration_floor: float  # ... which is played if it has this fraction of the best column's value
    opening_probability: float  # that an episode starts from an opening board
    truncation_probability: float  # that an episode ends after a move, with the game still on


_SURVIVAL_EPISODES = _EpisodeSettings(0.12, 0.8, 0.4, 0.0)
_POINTS_EPISODES = _EpisodeSettings(0.06, 0.9, 0.05, 0.02)

_ACTOR = make_record_dtype(
    lookahead=LOOKAHEAD,
    **dict.fromkeys(_EpisodeSettings._fields, np.float64),
    opening=OPENING,
    stream=np.int64,
    trace_decay=np.float64,
    rollout_horizon=np.int64,
    shaping_reward=np.float64,  # for one move on an empty board
    # By example: the value of the afterstate reached, and whether the next example follows it by a greedy move.
    next_values=(np.float64, POSITIONS_PER_ITERATION),
    continues_trace=(np.int8, POSITIONS_PER_ITERATION),
)


def generate_examples(
    weights: Weights,
    ruleset_index: int,
    stream: int,
    *,
    trace_decay: float,
    squares: int = 1,
    rollout_horizon: int = 0,
    shaping_weight: float = 0.0,
) -> np.ndarray:
    """Return one iteration's examples (EXAMPLE [POSITIONS_PER_ITERATION]), which depend on the arguments alone.

    Args:
        weights: The value function, for both the greedy policy and the targets.
        ruleset_index: The index into `weights.rulesets`.
        stream: The 63-bit seed of all randomness.
        trace_decay: Lambda, for lambda-returns.
        squares: The Latin squares of reveal samples for the best columns.
        rollout_horizon: If positive, targets are returns over this many moves, not lambda-returns.
        shaping_weight: See `get_shaping_weight`. Only the points objective uses it.
    """
    rules, scale = weights.rulesets[ruleset_index], weights.scale
    actor = allocate_record(
        _ACTOR,
        **(_POINTS_EPISODES if scale.predicts_points else _SURVIVAL_EPISODES)._asdict(),
        stream=stream,
        trace_decay=trace_decay,
        rollout_horizon=rollout_horizon,
        shaping_reward=shaping_weight * (1 - scale.discount) * scale.predicts_points,
    )
    evaluator, lookahead = weights.build_kernel(rules, cache_bits=14), actor["lookahead"]
    initialize_lookahead(lookahead, evaluator, rules, scale)
    lookahead["squares"], lookahead["precise_mean"] = squares, squares > 1
    examples = np.zeros(POSITIONS_PER_ITERATION, EXAMPLE)
    examples["ruleset_index"] = ruleset_index
    rules.write_opening(actor["opening"])
    _play_episodes(actor, examples)
    return examples


@kernel
def _play_episodes(actor: Record, examples: np.ndarray) -> None:
    lookahead, batch = actor.lookahead, actor.lookahead.batch
    afterstate, is_episode_over = load_afterstate(examples[0]), True
    for index, example in enumerate(examples):
        if is_episode_over:
            afterstate = _draw_start(actor, examples[:index])

        # 1. Back up every disc, not only the one that will be dealt.
        evaluate_moves(lookahead, afterstate, 1, lookahead.disc_count, _draw_bits(actor))
        store_afterstate(example, afterstate)
        backup = compute_bellman_backup(lookahead, compute_expected_best_value(lookahead))
        example.target = backup + actor.shaping_reward * _measure_emptiness(afterstate.board)

        # 2. Deal one disc, and play it.
        disc = _draw_disc(actor)
        values = lookahead.values[disc - 1]
        column = best = find_best_column(values)
        if _draw_bernoulli(actor, actor.exploration_rate):
            candidate = _draw_integer(actor, SIZE)
            column = candidate if values[candidate] >= actor.exploration_floor * values[best] else best
        _play_move(actor, afterstate, disc, column)
        is_episode_over = batch.status[0] != ALIVE or _draw_bernoulli(actor, actor.truncation_probability)
        actor.next_values[index], actor.continues_trace[index] = (
            batch.value[0],
            not is_episode_over and column == best,
        )
        afterstate = get_afterstate(batch, 0, lookahead.max_level)

    # 3. Propagate TD errors backward. Each one-step target is an expectation over discs and reveals, so the luck of
    # the game cancels, and these returns have little variance.
    if actor.rollout_horizon:
        _add_rollout_returns(actor, examples)
        return
    for index in range(len(examples) - 2, -1, -1):
        if actor.continues_trace[index]:
            examples[index].target += (
                actor.trace_decay * lookahead.discount * _get_td_error(actor, examples, index)
            )


@inline
def _draw_start(actor: Record, earlier_examples: np.ndarray) -> Afterstate:
    """Return an episode's first afterstate: an opening; else, for survival, an earlier one; else a random one."""
    max_level, rules = actor.lookahead.max_level, actor.lookahead.batch.rules
    if _draw_bernoulli(actor, actor.opening_probability) or not (max_level or len(earlier_examples)):
        board = get_opening_board(actor.opening, _draw_bits(actor))
        return Afterstate(board, rules.first_drops, min(1, max_level))
    if not max_level:
        return load_afterstate(earlier_examples[_draw_integer(actor, len(earlier_examples))])

    # Rejection sampling makes the level and the clock uniform over the moves of a game.
    while True:
        level, rise = 1 + _draw_integer(actor, _MAX_START_LEVEL), 1 + _draw_integer(actor, rules.first_drops)
        if rise <= max(rules.first_drops + 1 - level, rules.least_drops):
            break
    # Most boards are nearly empty: board clears are decided there, and a weak policy seldom gets there.
    board = Board(0, 0, 0, 0 if _draw_bernoulli(actor, 0.8) else BOTTOM_ROW)
    for _ in range(_draw_integer(actor, 8 if _draw_bernoulli(actor, 0.6) else 28)):
        _play_move(
            actor, Afterstate(board, rules.first_drops, 1), _draw_disc(actor), _draw_integer(actor, SIZE)
        )
        if actor.lookahead.batch.status[0] == ALIVE:
            board = get_board(actor.lookahead.batch, 0)
    return Afterstate(board, rise, min(level, max_level))


@inline
def _play_move(actor: Record, afterstate: Afterstate, disc: int, column: int) -> None:
    key, sample = _draw_bits(actor), _draw_integer(actor, LATIN_SQUARE_SIZE)
    set_move(actor.lookahead.batch, 0, afterstate, disc, column, key, sample)
    play_and_evaluate(actor.lookahead, 1)


@inline
def _measure_emptiness(board: Board) -> float:
    """Return 1 for an empty board, falling quadratically in the number of pops and hits that would clear it."""
    counts = (
        popcount(splat(get_occupancy(board)))
        + popcount(splat(board.gray))
        + popcount(splat(board.gray & ~board.ones))
    )
    return max(0.0, 1 - extract_lane(counts, 0) / _SHAPING_MAX_HITS) ** 2


@inline
def _add_rollout_returns(actor: Record, examples: np.ndarray) -> None:
    """Turn one-step targets into n-step returns minus their luck, which is the discounted sum of the TD errors."""
    for index in range(len(examples)):
        for step in range(min(actor.rollout_horizon, len(examples) - index) - 1):
            if not actor.continues_trace[index + step]:
                break
            error = _get_td_error(actor, examples, index + step)
            examples[index].target += actor.lookahead.discount ** (step + 1) * error


@inline
def _get_td_error(actor: Record, examples: np.ndarray, index: int) -> float:
    """Return the target of the example after `index`, minus the network's value of it."""
    return examples[index + 1].target - actor.next_values[index]


@inline
def _draw_bits(actor: Record) -> int:
    actor.stream = wrapping_add(actor.stream, GOLDEN_64)
    return hash64(actor.stream)


@inline
def _draw_integer(actor: Record, limit: int) -> int:
    return (_draw_bits(actor) & 0xFFFFFFFF) * limit >> 32


@inline
def _draw_bernoulli(actor: Record, probability: float) -> bool:
    return _draw_bits(actor) & 0xFFFFFFFF < probability * 2**32


@inline
def _draw_disc(actor: Record) -> int:
    is_gray = _draw_bernoulli(actor, actor.lookahead.gray_probability)
    return SOLID if is_gray else 1 + _draw_integer(actor, NUMBERED_DISCS)
