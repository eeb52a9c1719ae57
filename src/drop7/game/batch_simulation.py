"""One move in each position of a `PositionBatch`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from drop7.engine.batch import BATCH, GAME_OVER, ILLEGAL_MOVE, SLOTS
from drop7.engine.bitboard import SIZE
from drop7.engine.move import apply_moves
from drop7.engine.reveals import STREAM
from drop7.engine.rng import derive_reveal_seed
from drop7.engine.seeded import SEED_COUNT, deal_seeded
from drop7.errors import InputError
from drop7.game.outcome import FullColumnError
from drop7.game.position_batch import (
    PositionBatch,
    load_positions,
    load_values,
    store_positions,
    store_values,
    to_integer_array,
)
from drop7.game.simulation import validate_column, validate_seed
from drop7.jit.decorators import kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.jit.simd import LANES, load, splat, store

_CONTEXT = make_record_dtype(batch=BATCH, seed=(np.int64, SLOTS))
_POINTS, _CLEARS, _WAVES, _TOTAL_COUNT = range(4)


@dataclass(frozen=True, eq=False)
class OutcomeBatch:
    """The results of `simulate_batch`, with one row for each move.

    Attributes:
        points: int64 [n], the points of the move, bonuses included.
        game_over: bool [n], whether the move ended the game.
        clears: int64 [n], the number of discs that popped.
        chain: int64 [n], the number of waves.
        positions: The positions after the moves, with the next disc drawn. `positions[~game_over]` are live.
    """

    points: np.ndarray
    game_over: np.ndarray
    clears: np.ndarray
    chain: np.ndarray
    positions: PositionBatch

    def __len__(self) -> int:
        return len(self.points)


def simulate_batch(positions: PositionBatch, columns: ArrayLike, *, seeds: ArrayLike) -> OutcomeBatch:
    """Play one move in each position. Row i equals `simulate(positions[i], columns[i], seed=seeds[i])`.

    Args:
        positions: A `PositionBatch`, or a sequence of positions of one ruleset.
        columns: The column of each move, 0-6: [n], or a scalar for all rows.
        seeds: Integers from 0 to 2**32 - 1: [n], or a scalar. A seed determines the revealed numbers and the next
            disc, so equal seeds give common random numbers. In Sequence, the next disc is drawn as in `normal`.

    Returns:
        The points, the game-over flags and the resulting positions.

    Raises:
        InputError: A shape is wrong, a column is full, a value is out of range, or a row is a finished game.
            The message names such a row.
    """
    positions = PositionBatch.from_positions(positions)
    row_count, rules = len(positions), positions.ruleset
    column_array = to_integer_array("columns", columns, row_count)
    seed_array = to_integer_array("seeds", seeds, row_count)
    context = allocate_record(_CONTEXT)
    context["batch"]["rules"], context["batch"]["reveal_source"] = rules.planning_ruleset.pack_rules(), STREAM
    # One allocation causes fewer page faults than two.
    results = np.empty((_TOTAL_COUNT + len(positions.table), row_count), np.int64)
    totals, table = results[:_TOTAL_COUNT], results[_TOTAL_COUNT:]
    game_over = np.empty(row_count, bool)
    row = _simulate_rows(context, positions.table, column_array, seed_array, table, totals, game_over)
    if row >= 0:
        positions.require_live()
        try:
            validate_seed(int(seed_array[row]))
            raise FullColumnError.for_column(validate_column(int(column_array[row])))
        except InputError as error:
            raise InputError(f"row {row}: {error}") from None
    next_positions = PositionBatch.from_table(table, rules)
    return OutcomeBatch(totals[_POINTS], game_over, totals[_CLEARS], totals[_WAVES], next_positions)


@kernel
def _simulate_rows(
    context: Record,
    table: np.ndarray,
    columns: np.ndarray,
    seeds: np.ndarray,
    next_table: np.ndarray,
    totals: np.ndarray,
    game_over: np.ndarray,
) -> int:
    """Fill `next_table`, `totals` [3, n] and `game_over`. Return the index of an invalid row, or -1."""
    batch = context.batch
    has_levels = batch.rules.first_drops != batch.rules.least_drops
    for first_row in range(0, len(columns), SLOTS):
        count = min(SLOTS, len(columns) - first_row)
        load_positions(table, first_row, count, batch)
        load_values(columns, first_row, count, batch.column)
        load_values(seeds, first_row, count, context.seed)
        for slot in range(count):
            is_in_range = (0 <= batch.column[slot] < SIZE) & (0 <= context.seed[slot] < SEED_COUNT)
            if not is_in_range or batch.rise[slot] == 0:
                return first_row + slot

        # The reveals are those of the first move of the game `seed`, and the next disc is that of its second.
        for first in range(0, count, LANES):
            store(batch.reveal_word0, first, derive_reveal_seed(load(context.seed, first), splat(0)))
        apply_moves(batch, count)
        for first in range(0, count, LANES):
            deal_seeded(batch, first, load(context.seed, first), splat(1))
            if not has_levels:
                store(batch.level, first, splat(1))

        for slot in range(count):
            if batch.status[slot] == ILLEGAL_MOVE:
                return first_row + slot
            game_over[np.uint64(first_row + slot)] = batch.status[slot] == GAME_OVER
        store_positions(batch, count, next_table, first_row)
        store_values(batch.points, count, totals[_POINTS], first_row)
        store_values(batch.clears, count, totals[_CLEARS], first_row)
        store_values(batch.waves, count, totals[_WAVES], first_row)
    return -1
