"""The batch: up to 64 positions as a structure of arrays, with a move for each and its results.

Kernels process whole groups of eight slots, one per SIMD lane. So the slots between `count` and the end of its
group may be read and overwritten.
"""

import numpy as np

from drop7.engine.bitboard import Board, is_ordered_before, mirror_board
from drop7.jit.decorators import inline
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import Mask, load, splat, store, where

SLOTS = 64
NO_COLUMN = 7  # a move that is always ILLEGAL_MOVE

# A slot's status after a move.
ALIVE = 0
GAME_OVER = 1
ILLEGAL_MOVE = 2  # the column was full; the position is unchanged
MISSING_REVEAL = 3  # the reveal source had no number for an opened gray; the position is undefined

RULES = make_record_dtype(
    level_bonus=np.int64,
    first_drops=np.int64,  # the length of level 1; each further level is one drop shorter
    least_drops=np.int64,  # the minimum length of a level
    blocked_rise_pays=np.int64,  # whether the rise that ends a game still earns the level bonus
    last_drop_clear_pays=np.int64,  # whether a board emptied just before a rise earns the clear bonus
    gray_share=np.int64,  # the probability of a gray drop, in units of 2**-32
)

_INTEGERS = (np.int64, SLOTS)

POSITION_FIELDS = dict.fromkeys(("ones", "twos", "fours", "gray", "next", "rise", "level"), _INTEGERS)

BATCH = make_record_dtype(
    # A move updates every position field except `next`, which the caller deals.
    **POSITION_FIELDS,
    # The move, and the three words that parameterize the reveal source (see reveals.py).
    column=_INTEGERS,
    reveal_word0=_INTEGERS,
    reveal_word1=_INTEGERS,
    reveal_word2=_INTEGERS,
    # The results of the move.
    status=_INTEGERS,
    points=_INTEGERS,
    clears=_INTEGERS,
    reveals=_INTEGERS,
    waves=_INTEGERS,
    # The output of a leaf evaluator; undefined unless the slot is ALIVE.
    value=(np.float64, SLOTS),
    value_by_next_disc=(np.float64, (8, SLOTS)),  # [disc - 1, slot]; only from a TABULATES_NEXT leaf
    rules=RULES,
    reveal_source=np.int64,
    samples=np.int64,  # the sample count of a STRATIFIED source
    wave_log=np.int64,  # the address of a WAVE_LOG for slot 0, or 0 for none
)


@inline
def get_board(batch: Record, slot: int) -> Board:
    """Return the board in `slot`."""
    return Board(batch.ones[slot], batch.twos[slot], batch.fours[slot], batch.gray[slot])


@inline
def set_board(batch: Record, slot: int, board: Board) -> None:
    """Write `board` to `slot`."""
    batch.ones[slot], batch.twos[slot], batch.fours[slot], batch.gray[slot] = board


@inline
def copy_position(source: Record, source_slot: int, target: Record, target_slot: int) -> None:
    """Copy the POSITION_FIELDS of one slot to another."""
    set_board(target, target_slot, get_board(source, source_slot))
    target.next[target_slot] = source.next[source_slot]
    target.rise[target_slot] = source.rise[source_slot]
    target.level[target_slot] = source.level[source_slot]


@inline
def load_boards(batch: Record, first: int) -> Board:
    """Return the boards of the eight slots from `first`, one per lane."""
    return Board(
        load(batch.ones, first), load(batch.twos, first), load(batch.fours, first), load(batch.gray, first)
    )


@inline
def store_boards(batch: Record, first: int, boards: Board) -> None:
    """Write one board per lane to the eight slots from `first`."""
    store(batch.ones, first, boards.ones)
    store(batch.twos, first, boards.twos)
    store(batch.fours, first, boards.fours)
    store(batch.gray, first, boards.gray)


@inline
def broadcast_position(batch: Record, first: int, board: Board, disc: int, rise: int, level: int) -> None:
    """Write one position to the eight slots from `first`, which need not be a multiple of eight."""
    store_boards(
        batch, first, Board(splat(board.ones), splat(board.twos), splat(board.fours), splat(board.gray))
    )
    store(batch.next, first, splat(disc))
    store(batch.rise, first, splat(rise))
    store(batch.level, first, splat(level))


@inline
def canonicalize_boards(boards: Board) -> tuple[Board, Mask]:
    """Return the lexicographic minimum of each board and its mirror image, and a mask of the mirrored lanes."""
    mirrored = mirror_board(boards)
    is_mirrored = is_ordered_before(mirrored, boards)
    ones, twos = (
        where(is_mirrored, mirrored.ones, boards.ones),
        where(is_mirrored, mirrored.twos, boards.twos),
    )
    return Board(
        ones,
        twos,
        where(is_mirrored, mirrored.fours, boards.fours),
        where(is_mirrored, mirrored.gray, boards.gray),
    ), is_mirrored
