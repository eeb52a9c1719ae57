"""Plays seeded games on one thread, up to 64 of them in lockstep, inside one kernel call."""

import numpy as np

from drop7.engine.batch import (
    ALIVE,
    BATCH,
    ILLEGAL_MOVE,
    NO_COLUMN,
    SLOTS,
    copy_position,
)
from drop7.engine.move import apply_moves
from drop7.engine.opening import OPENING, start_game
from drop7.engine.reveals import STREAM
from drop7.engine.seeded import deal_seeded
from drop7.errors import SearchError
from drop7.game.rulesets import Ruleset
from drop7.jit.bits import find_highest_bit
from drop7.jit.control import raise_if_cancelled
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import KERNEL_POINTER, call_kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.jit.simd import LANES, any_lane, get_lane_indices, load, maximum, store, where
from drop7.planners.base import Policy
from drop7.planners.request import REQUEST, copy_public_positions
from drop7.results.games import CENSORED, FAILED, FINISHED, GAME_FIELDS, Games
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.job import read_decision_clock

# Rows of `totals` [row, slot]: the GAME_FIELDS, then the game's index and the slot's offset in the move log.
_SEED, _SCORE, _MOVES, _CLEARS, _REVEALS, _CHAIN, _WORK, _DEPTH, _INCOMPLETE, _ENDING, _GAME, _LOG = range(12)

_RUNNER_CONTEXT = make_record_dtype(
    batch=BATCH,
    request=REQUEST,
    totals=(np.int64, (12, SLOTS)),
    policy=KERNEL_POINTER,
    max_moves=np.int64,
    opening=OPENING,
)


class SeededRunner:
    """The GameRunner of seeded games. Construction compiles its kernels, so `play` times no compilation."""

    def __init__(self, policy: Policy, rules: Ruleset, max_moves: int) -> None:
        self._policy, self._rules, self._max_moves = policy, rules, max_moves
        self._spec, self._kernel = str(policy), policy.build_mirrored_kernel(rules)
        self._context = allocate_record(_RUNNER_CONTEXT, policy=self._kernel.pointer, max_moves=max_moves)
        self._context["batch"]["rules"], self._context["batch"]["reveal_source"] = rules.pack_rules(), STREAM
        rules.write_opening(self._context["opening"])
        self._log = np.empty(0, np.uint8)
        self.play(np.empty(0, np.int64), CancelFlag())

    def play(self, seeds: np.ndarray, cancel: CancelFlag) -> Games:
        """Play one game for each of `seeds`. Raise Cancelled once `cancel` is set."""
        table = np.empty((len(GAME_FIELDS), len(seeds)), np.int64)
        table[_SEED] = seeds
        log_starts = np.empty(len(seeds), np.int64)
        if len(self._log) < (log_size := (2 * len(seeds) + SLOTS) * self._max_moves):
            self._log = np.empty(log_size, np.uint8)  # most of its pages are never touched
        self._context["request"]["cancel"] = cancel.address
        start_time = read_decision_clock(self._policy.uses_wall_clock)
        start, end = _play_games(self._context, table, self._log, log_starts)
        seconds = read_decision_clock(self._policy.uses_wall_clock) - start_time
        failed_indices = np.flatnonzero(table[_ENDING] < 0)
        failures = {int(seeds[game]): self._kernel.failures[~table[_ENDING, game]] for game in failed_indices}
        table[_ENDING, failed_indices] = FAILED
        columns = self._log[start:end].copy()
        return Games(self._spec, self._rules, self._max_moves, table, columns, seconds, failures)


@kernel
def _play_games(
    context: Record, table: np.ndarray, log: np.ndarray, log_starts: np.ndarray
) -> tuple[int, int]:
    """Play the seeds in `table` [field, game] and fill its other rows. Return the range of the columns in `log`.

    `log` has three regions: a buffer for each slot, the games in order of completion, and the games in order of
    their seeds. `log_starts` is scratch for each game's offset in the second.
    """
    batch, request, totals = context.batch, context.request, context.totals
    game_count, log_end = table.shape[1], SLOTS * context.max_moves
    started_count = live_count = min(game_count, SLOTS)
    for slot in range(live_count):
        _start_game(context, slot, slot, table[_SEED, slot])
        totals[_LOG, slot] = slot * context.max_moves

    while live_count:
        raise_if_cancelled(request.cancel)
        _request_columns(context, live_count)
        apply_moves(batch, live_count)
        for slot in range(live_count):
            log[totals[_LOG, slot] + totals[_MOVES, slot]] = batch.column[slot]
        ended_mask = _accumulate_move(context, live_count)

        while ended_mask:
            slot = find_highest_bit(ended_mask)  # descending, so that the last live slot can fill a gap
            ended_mask ^= 1 << slot
            game = totals[_GAME, slot]
            for row in range(_ENDING + 1):
                table[row, game] = totals[row, slot]
            log_starts[game] = log_end
            log_end = _copy_columns(log, totals[_LOG, slot], log_end, totals[_MOVES, slot])
            if started_count < game_count:
                _start_game(context, slot, started_count, table[_SEED, started_count])
                started_count += 1
            else:
                live_count -= 1
                copy_position(batch, live_count, batch, slot)
                for row in range(_LOG + 1):
                    totals[row, slot] = totals[row, live_count]

    start = log_end
    for game in range(game_count):
        log_end = _copy_columns(log, log_starts[game], log_end, table[_MOVES, game])
    return start, log_end


@inline
def _start_game(context: Record, slot: int, game: int, seed: int) -> None:
    start_game(context.opening, seed, context.batch, slot)
    for row in range(_ENDING):
        context.totals[row, slot] = 0
    context.totals[_SEED, slot], context.totals[_GAME, slot] = seed, game


@inline
def _request_columns(context: Record, live_count: int) -> None:
    """Deal the discs, pass the public state to the policy, and copy its columns to the batch."""
    batch, request = context.batch, context.request
    for first in range(0, live_count, LANES):
        deal_seeded(batch, first, load(context.totals[_SEED], first), load(context.totals[_MOVES], first))
    copy_public_positions(batch, request, live_count)
    call_kernel(context.policy, request, live_count)
    for first in range(0, live_count, LANES):
        column = load(request.column, first)
        store(batch.column, first, where(column < 0, NO_COLUMN, column))


@inline
def _accumulate_move(context: Record, live_count: int) -> int:
    """Add the move to each slot's totals. Return a bit mask of the slots whose games have ended."""
    batch, request, totals, ended_mask = context.batch, context.request, context.totals, 0
    for first in range(0, live_count, LANES):
        slots, column, status = (
            get_lane_indices() + first,
            load(request.column, first),
            load(batch.status, first),
        )
        if any_lane((slots < live_count) & (status == ILLEGAL_MOVE) & (column >= 0)):
            raise SearchError("the policy chose a full column")
        alive = status == ALIVE
        moves = load(totals[_MOVES], first) + where(column < 0, 0, 1)
        store(totals[_MOVES], first, moves)
        _add_lanes(totals[_SCORE], batch.points, first)
        _add_lanes(totals[_CLEARS], batch.clears, first)
        _add_lanes(totals[_REVEALS], batch.reveals, first)
        _add_lanes(totals[_WORK], request.work, first)
        _add_lanes(totals[_DEPTH], request.depth, first)
        _add_lanes(totals[_INCOMPLETE], request.incomplete, first)
        store(totals[_CHAIN], first, maximum(load(totals[_CHAIN], first), load(batch.waves, first)))
        store(totals[_ENDING], first, where(column < 0, column, where(alive, CENSORED, FINISHED)))
        ended_mask |= any_lane(
            where((slots < live_count) & (~alive | (moves == context.max_moves)), 1 << slots, 0)
        )
    return ended_mask


@inline
def _add_lanes(sums: np.ndarray, amounts: np.ndarray, first: int) -> None:
    store(sums, first, load(sums, first) + load(amounts, first))


@inline
def _copy_columns(log: np.ndarray, source: int, target: int, count: int) -> int:
    for move in range(count):
        log[np.uint64(target + move)] = log[np.uint64(source + move)]
    return target + count
