"""Replays recorded columns in batches, to recover every position of many games."""

from collections.abc import Sequence

import numpy as np

from drop7.engine.batch import ALIVE, BATCH, ILLEGAL_MOVE, NO_COLUMN, POSITION_FIELDS, SLOTS
from drop7.engine.move import apply_moves
from drop7.engine.opening import OPENING, start_game
from drop7.engine.reveals import STREAM
from drop7.engine.seeded import deal_seeded
from drop7.errors import InputError
from drop7.formats.rounds import Round
from drop7.game.position_batch import FOURS, GRAY, LEVEL, NEXT, ONES, RISE, TWOS, PositionBatch
from drop7.jit.decorators import kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.jit.simd import LANES, load, splat
from drop7.results.games import Games, replay_game

_REPLAY_CONTEXT = make_record_dtype(batch=BATCH, opening=OPENING, seeds=(np.int64, SLOTS))


def replay_positions(games: Games, rounds: Sequence[Round] = ()) -> tuple[PositionBatch, np.ndarray]:
    """Return the position before each move of `games` and that move's points, in the order of `all_columns`.

    For scripted games, seeds are indices into `rounds`. Raises InputError if a recorded score is not reproduced.
    """
    offsets, is_legal = np.r_[0, games.moves.cumsum()], True
    if rounds:
        outcomes = [
            outcome for index in range(len(games)) for outcome in replay_game(games, index, rounds).history
        ]
        table = PositionBatch.from_positions(outcome.before for outcome in outcomes).table
        points = np.array([outcome.points for outcome in outcomes], np.int64)
    else:
        context = allocate_record(_REPLAY_CONTEXT)
        context["batch"]["rules"], context["batch"]["reveal_source"] = games.ruleset.pack_rules(), STREAM
        games.ruleset.write_opening(context["opening"])
        table = np.empty((len(POSITION_FIELDS), offsets[-1]), np.int64)
        points = np.zeros(offsets[-1], np.int64)
        order = np.argsort(-games.moves)
        is_legal = _replay_seeded(
            context, order, games.seeds.copy(), offsets, games.all_columns, table, points
        )
    if not (is_legal and np.array_equal(np.diff(np.r_[0, points.cumsum()][offsets]), games.scores)):
        raise InputError(f"the saved columns of {games.policy!r} do not reproduce its saved scores")
    return PositionBatch.from_table(table, games.ruleset), points


@kernel
def _replay_seeded(
    context: Record,
    order: np.ndarray,
    seeds: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    table: np.ndarray,
    points: np.ndarray,
) -> bool:
    """Fill `table` [field, row] and `points` [row]. Return False at an illegal move, or one after the game's end.

    Game g has the rows `offsets[g]` to `offsets[g + 1]`. `order` lists the games by decreasing length, so the
    live games of a batch are always its first slots.
    """
    batch = context.batch
    for first_game in range(0, len(order), SLOTS):
        game_indices = order[first_game : first_game + SLOTS]
        for slot, game in enumerate(game_indices):
            context.seeds[slot] = seeds[game]
            start_game(context.opening, seeds[game], batch, slot)
        live_count = len(game_indices)
        for move in range(offsets[game_indices[0] + 1] - offsets[game_indices[0]]):
            while offsets[game_indices[live_count - 1]] + move >= offsets[game_indices[live_count - 1] + 1]:
                live_count -= 1
                batch.column[live_count] = NO_COLUMN
            for first in range(0, live_count, LANES):
                deal_seeded(batch, first, load(context.seeds, first), splat(move))
            for slot in range(live_count):
                if move and batch.status[slot] != ALIVE:
                    return False
                row = offsets[game_indices[slot]] + move
                table[ONES, row], table[TWOS, row] = batch.ones[slot], batch.twos[slot]
                table[FOURS, row], table[GRAY, row] = batch.fours[slot], batch.gray[slot]
                table[NEXT, row], table[RISE, row] = batch.next[slot], batch.rise[slot]
                table[LEVEL, row] = (
                    batch.level[slot] if batch.rules.first_drops != batch.rules.least_drops else 1
                )
                batch.column[slot] = columns[row]
            apply_moves(batch, live_count)
            for slot in range(live_count):
                if batch.status[slot] == ILLEGAL_MOVE:
                    return False
                points[offsets[game_indices[slot]] + move] = batch.points[slot]
    return True
