"""Seeded games: which disc is dealt at each move, and which numbers are revealed."""

from drop7.engine.bitboard import SIZE, SOLID
from drop7.engine.rng import derive_reveal_seed, hash_seeded_disc, word_to_disc
from drop7.jit.decorators import inline
from drop7.jit.records import Record
from drop7.jit.simd import Lanes, minimum, store, to_float, to_int

SEED_COUNT = 2**32


@inline
def get_disc_span(rules: Record) -> float:
    """Return the length of the interval that a disc is drawn from: one unit for each number, and the rest for gray."""
    return SIZE / (1.0 - rules.gray_share / 2.0**32)


@inline
def deal_seeded(batch: Record, first: int, seeds: Lanes, moves_played: Lanes) -> None:
    """Write the next disc and the reveal stream of the games `seeds` to the eight slots from `first`."""
    word = hash_seeded_disc(seeds, moves_played)
    if batch.rules.gray_share:
        disc = minimum(1 + to_int(to_float(word) * 2.0**-32 * get_disc_span(batch.rules)), SOLID)
    else:
        disc = word_to_disc(word)
    store(batch.next, first, disc)
    store(batch.reveal_word0, first, derive_reveal_seed(seeds, moves_played))
