"""Sources of the numbers under gray discs. A batch selects one source, and each slot supplies three words.

| Source     | reveal_word0  | reveal_word1 | reveal_word2             |
| ---------- | ------------- | ------------ | ------------------------ |
| STREAM     | stream seed   |              |                          |
| STRATIFIED | seed ^ domain | sample       | index of the first event |
| LATIN      | 64-bit key    | sample, 0-6  |                          |

LISTED: bit j of the three words is the j-th number in binary, or 0 for none.
HIDDEN: the words are bit planes of the number under each gray disc, or 0 for unknown. They move with the board and
are written back. Their eighth row holds the next rising row, and a gray drop has its number in its landing cell.
"""

from drop7.engine.rng import draw_latin_disc, draw_mulberry32, draw_stratified_disc, word_to_disc
from drop7.jit.decorators import inline
from drop7.jit.records import Record
from drop7.jit.simd import Lanes, load

STREAM, STRATIFIED, LATIN, LISTED, HIDDEN = range(5)

MAX_REVEALS = 56  # in one move: 49 gray discs and a rising row


@inline
def draw_reveal(batch: Record, first: int, reveal_count: Lanes) -> Lanes:
    """Return the next number for the eight slots from `first`, after `reveal_count` reveals in this move."""
    word0, word1, word2 = (
        load(batch.reveal_word0, first),
        load(batch.reveal_word1, first),
        load(batch.reveal_word2, first),
    )
    if batch.reveal_source == STREAM:
        return word_to_disc(draw_mulberry32(word0, reveal_count + 1))
    if batch.reveal_source == STRATIFIED:
        return draw_stratified_disc(word0, word1, batch.samples, word2 + reveal_count)
    if batch.reveal_source == LATIN:
        return draw_latin_disc(word0, word1, reveal_count)
    return (word0 >> reveal_count & 1) | (word1 >> reveal_count & 1) << 1 | (word2 >> reveal_count & 1) << 2


@inline
def encode_reveal(
    words: tuple[Lanes, Lanes, Lanes], bit_index: int, number: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Return the three words of a LISTED or HIDDEN source with `number` added at `bit_index`."""
    return (
        words[0] | (number & 1) << bit_index,
        words[1] | (number >> 1 & 1) << bit_index,
        words[2] | (number >> 2) << bit_index,
    )
