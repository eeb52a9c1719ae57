"""The first position of a seeded game: the ruleset's fixed board, or a random one derived from the seed."""

import numpy as np

from drop7.engine.batch import BATCH, get_board, set_board
from drop7.engine.bitboard import Board
from drop7.engine.move import apply_moves
from drop7.engine.reveals import STREAM
from drop7.engine.rng import draw_mulberry32, hash32, word_to_disc
from drop7.engine.seeded import deal_seeded
from drop7.jit.decorators import inline, subroutine
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import splat

MIN_OPENING_DROPS, MAX_OPENING_DROPS = 11, 21
_OPENING_DOMAIN = 0x4F50454E

# `Ruleset.write_opening` initializes this. It is mutable scratch memory, so each thread needs its own.
OPENING = make_record_dtype(scratch=BATCH, board=(np.int64, 4), is_random=np.int64)


@inline
def start_game(opening: Record, seed: int, batch: Record, slot: int) -> None:
    """Write the board, rise clock and level at the start of the game `seed` to `slot` of `batch`."""
    set_board(batch, slot, get_opening_board(opening, seed))
    batch.rise[slot], batch.level[slot] = opening.scratch.rules.first_drops, 1


@inline
def get_opening_board(opening: Record, seed: int) -> Board:
    """Return the opening board of the game `seed`. Only the low 32 bits of `seed` are used."""
    if opening.is_random:
        _drop_random_discs(opening.scratch, seed)
        return get_board(opening.scratch, 0)
    return Board(opening.board[0], opening.board[1], opening.board[2], opening.board[3])


@subroutine
def _drop_random_discs(scratch: Record, seed: int) -> None:
    """In slot 0, drop 11 to 21 dealt discs into uniformly random columns of an empty board, with no rise."""
    opening_seed = hash32(seed ^ _OPENING_DOMAIN)
    choice_count = MAX_OPENING_DROPS - MIN_OPENING_DROPS + 1
    drop_count = MIN_OPENING_DROPS + (choice_count * draw_mulberry32(opening_seed, 1) >> 32)
    set_board(scratch, 0, Board(0, 0, 0, 0))
    scratch.rise[0], scratch.level[0], scratch.reveal_source = MAX_OPENING_DROPS + 1, 1, STREAM
    for drop in range(drop_count):
        deal_seeded(scratch, 0, splat(opening_seed), splat(drop))
        scratch.column[0] = word_to_disc(draw_mulberry32(opening_seed, drop + 2)) - 1
        apply_moves(scratch, 1)  # a full column leaves the board unchanged
