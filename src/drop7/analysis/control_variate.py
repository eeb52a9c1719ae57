"""Luck: a control variate for the score of a game, computed from the network's values.

A move has two terms. The disc term is the best column's value for the dealt disc, minus its expectation over all
discs. The reveal term is the value of the outcome, minus its mean over independent reveal samples. Both have zero
mean for any policy and any value function.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drop7.engine.batch import ALIVE, BATCH, GAME_OVER, ILLEGAL_MOVE
from drop7.engine.bitboard import SIZE
from drop7.engine.move import apply_moves
from drop7.engine.reveals import STREAM
from drop7.engine.rng import hash64
from drop7.engine.seeded import deal_seeded
from drop7.errors import InputError
from drop7.game.game import Game
from drop7.game.position import Position, write_positions
from drop7.game.rulesets import Ruleset
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import call_kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.jit.simd import splat
from drop7.network.model import Afterstate, get_afterstate, hash_afterstate
from drop7.network.value_scale import LIFE_EXPONENTS, get_points_per_move
from drop7.network.weights import Weights, load_weights
from drop7.planners.lookahead import (
    LATIN_SQUARE_SIZE,
    LOOKAHEAD,
    evaluate_moves,
    get_best_value,
    get_move_value,
    initialize_lookahead,
    play_and_evaluate,
    set_move,
)
from drop7.results.games import Games
from drop7.runtime.thread_pool import resolve_worker_count

LUCK_REVISION = 1  # incremented when the same game and weights start to have another luck

# A calibrated value is a linear combination of basis functions of the network's value, so each term is kept by basis
# function: the powers LIFE_EXPONENTS for survival; the value, and its minimum with a safe value, for points.
MOVE_TERMS = np.dtype(
    [
        ("played", np.float64),  # the value of the column played
        ("points", np.int64),
        ("level", np.int64),  # before the move, capped as in an Afterstate
        ("disc", np.float64, len(LIFE_EXPONENTS)),
        ("reveals", np.float64, len(LIFE_EXPONENTS)),
    ]
)

_REVEAL_SAMPLES = 4 * LATIN_SQUARE_SIZE
_MOVES_PER_CALL = 2000  # so that Ctrl-C is noticed
_CONTEXT = make_record_dtype(lookahead=LOOKAHEAD, game=BATCH, safe_value=np.float64)
_thread_state = threading.local()


@dataclass(frozen=True)
class MoveLuck:
    """The two terms of one move: in moves of life under the survival objective, and otherwise in expected points."""

    disc: float
    reveals: float


def compute_control_variates(
    games: Games, weights: str | Path | None = None, workers: int | None = 1
) -> np.ndarray:
    """Return each seeded game's luck in points, to subtract from its score. It depends on that game alone."""
    rules = games.ruleset
    loaded = load_weights(weights, rules)
    totals = np.array([sum_luck(terms, loaded) for terms in compute_move_terms(games, loaded, workers)])
    totals *= float(loaded.calibration["luck_multiple"][loaded.find_ruleset_index(rules)])
    return totals if loaded.scale.predicts_points else totals * get_points_per_move(rules.level_bonus)


def compute_move_luck(
    position: Position,
    column: int,
    reached: Position | None,
    weights: str | Path | None = None,
    points: int = 0,
) -> MoveLuck:
    """Return the luck of one move, in the unit of `Decision.forecast`.

    Args:
        position: The position before the move.
        column: The column played, 0-6.
        reached: The position after it, whose next disc is ignored; None if the game ended.
        weights: A weights file; None for the shipped one.
        points: The points that the move earned.

    Raises:
        InputError: `column` is illegal, or the weights or the ruleset do not support luck.
    """
    if column not in position.legal_columns:
        raise InputError(f"column {column} is not legal in this position")
    rules = position.ruleset
    loaded = load_weights(weights, rules)
    context, terms = _get_context(loaded, rules), np.zeros(1, MOVE_TERMS)
    if loaded.scale.predicts_points:
        curve = loaded.get_points_curve(loaded.find_ruleset_index(rules), position.level or 1, position.rise)
        context["safe_value"] = curve.safe_value * loaded.scale.point_value
        coefficients = np.array([1, curve.tail / curve.safe_value, 0]) / loaded.scale.point_value
    else:
        coefficients = loaded.calibration["life"]
    game = context["game"]
    write_positions(game, [reached or position, position])
    game["status"][0], game["points"][0] = GAME_OVER if reached is None else ALIVE, points
    _evaluate_single_move(context, column, terms)
    return MoveLuck(*(float(terms[0][name] @ coefficients) for name in ("disc", "reveals")))


def sum_luck(terms: np.ndarray, weights: Weights) -> float:
    """Return the total of `terms` (MOVE_TERMS [n]), in moves of life or in discounted points."""
    totals = (terms["disc"] + terms["reveals"]).sum(axis=0)
    if weights.scale.predicts_points:
        return float(totals[0] / weights.scale.point_value)
    return float(totals @ weights.calibration["life"])


def compute_move_terms(games: Games, weights: Weights, workers: int | None = 1) -> list[np.ndarray]:
    """Replay seeded `games`, and return the MOVE_TERMS of each. Raise InputError if one has an illegal move."""

    def replay(index: int) -> np.ndarray:
        context, seed = _get_context(weights, games.ruleset), int(games.seeds[index])
        write_positions(context["game"], [Game(seed, games.ruleset).position])
        context["game"]["status"][0] = ALIVE
        columns = games.columns(index).astype(np.int64)
        terms = np.zeros(len(columns), MOVE_TERMS)
        for first_move in range(0, len(columns), _MOVES_PER_CALL):
            chunk = slice(first_move, first_move + _MOVES_PER_CALL)
            if not _replay_moves(context, seed, first_move, columns[chunk], terms[chunk]):
                raise InputError(f"the columns of the game with seed {seed} cannot be replayed")
        return terms

    if (thread_count := resolve_worker_count(workers)) == 1:
        return [replay(index) for index in range(len(games))]
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(replay, range(len(games))))


def _get_context(weights: Weights, rules: Ruleset) -> Record:
    """Return this thread's _CONTEXT for `weights` and `rules`."""
    state = _thread_state
    if getattr(state, "key", None) != (weights, rules):
        evaluator, context = weights.build_kernel(rules), allocate_record(_CONTEXT)
        initialize_lookahead(context["lookahead"], evaluator, rules, weights.scale)
        context["game"]["rules"], context["game"]["reveal_source"] = rules.pack_rules(), STREAM
        state.key, state.evaluator, state.context = (weights, rules), evaluator, context
    return state.context


@kernel
def _replay_moves(
    context: Record, seed: int, first_move: int, columns: np.ndarray, terms: np.ndarray
) -> bool:
    game = context.game
    for index, column in enumerate(columns):
        if game.status[0] != ALIVE or column >= SIZE:
            return False
        deal_seeded(game, 0, splat(seed), splat(first_move + index))
        afterstate = get_afterstate(game, 0, context.lookahead.max_level)
        game.column[0] = column
        apply_moves(game, np.int64(1))  # type: ignore[arg-type]  # a literal would compile `apply_moves` again
        key = hash64(seed << 32 | first_move + index)
        _compute_terms(context, afterstate, game.next[0], column, key, terms[index])
    return game.status[0] != ILLEGAL_MOVE


@kernel
def _evaluate_single_move(context: Record, column: int, terms: np.ndarray) -> None:
    """Slot 1 of `context.game` holds the position before the move."""
    afterstate = get_afterstate(context.game, 1, context.lookahead.max_level)
    _compute_terms(context, afterstate, context.game.next[1], column, ~hash_afterstate(afterstate), terms[0])


@inline
def _compute_terms(
    context: Record, afterstate: Afterstate, disc: int, column: int, key: int, terms: Record
) -> None:
    """Slot 0 of `context.game` holds the move's outcome. `key` must be independent of the disc and the reveals."""
    lookahead, game = context.lookahead, context.game
    evaluate_moves(lookahead, afterstate, 1, lookahead.disc_count, key)
    _add_basis(context, terms.disc, get_best_value(lookahead, disc - 1), 1.0)
    for disc_index in range(lookahead.disc_count):
        probability = lookahead.disc_probabilities[disc_index]
        _add_basis(context, terms.disc, get_best_value(lookahead, disc_index), -probability)
    terms.played, terms.points, terms.level = (
        lookahead.values[disc - 1, column],
        game.points[0],
        afterstate.level,
    )
    if lookahead.max_reveals[disc - 1, column]:
        call_kernel(lookahead.evaluator, game, 1)
        _add_basis(context, terms.reveals, get_move_value(lookahead, game, 0), 1.0)
        for sample in range(_REVEAL_SAMPLES):
            set_move(lookahead.batch, sample, afterstate, disc, column, key, sample)
        play_and_evaluate(lookahead, _REVEAL_SAMPLES)
        for sample in range(_REVEAL_SAMPLES):
            value = get_move_value(lookahead, lookahead.batch, sample)
            _add_basis(context, terms.reveals, value, -1 / _REVEAL_SAMPLES)


@inline
def _add_basis(context: Record, totals: np.ndarray, value: float, weight: float) -> None:
    if context.lookahead.point_value:
        totals[0] += weight * value
        totals[1] += weight * min(value, context.safe_value)
    else:
        for index, exponent in enumerate(LIFE_EXPONENTS):
            totals[index] += weight * value**exponent
