"""Random draws for sampled scenarios. They are functions of the public position, never of the game's seed."""

from math import gcd

from drop7.engine.batch import load_boards
from drop7.engine.bitboard import LEFT_COLUMN, SIZE, SOLID, get_row_cells
from drop7.engine.rng import (
    GOLDEN,
    MURMUR,
    UINT32_MASK,
    draw_latin_disc,
    draw_stratified_disc,
    get_stratum_disc,
    hash32,
)
from drop7.engine.seeded import get_disc_span
from drop7.jit.decorators import inline, subroutine
from drop7.jit.records import Record
from drop7.jit.simd import LANES, Lanes, extract_lane, load, minimum, splat

FNV_OFFSET, FNV_PRIME = 0x811C9DC5, 0x01000193
SOLVER_SEED = 0xD7075EED


@subroutine
def _hash_boards(positions: Record, first: int, start: int, prime: int, digit_offset: int) -> Lanes:
    """Return 64-bit FNV-1a of eight boards' cells, each plus `digit_offset`. The low word is the 32-bit hash."""
    boards, state = load_boards(positions, first), splat(start)
    for row in range(SIZE):
        cells = get_row_cells(boards, row) + digit_offset * LEFT_COLUMN
        for column in range(SIZE):
            state = (state ^ (cells >> 8 * column) & 0xFF) * prime
    return state


@inline
def hash_board(positions: Record, slot: int, start: int, prime: int, digit_offset: int) -> int:
    """Return FNV-1a, from `start` and with `prime`, of the cells in `slot`, each plus `digit_offset`."""
    hashes = _hash_boards(positions, slot - slot % LANES, start, prime, digit_offset)
    return extract_lane(hashes, slot % LANES)


@inline
def compute_node_seeds(positions: Record, first: int, depth: int) -> Lanes:
    """Return the 32-bit seeds of the eight positions from slot `first`, with `depth` moves left to search."""
    cells = _hash_boards(positions, first, FNV_OFFSET, FNV_PRIME, 1)
    hashed = ((cells ^ load(positions.next, first)) & UINT32_MASK) * FNV_PRIME
    return hash32(hashed ^ load(positions.rise, first) ^ SOLVER_SEED ^ (depth + 1) * MURMUR)


@inline
def sample_next_disc(rules: Record, key: Lanes, sample: Lanes, sample_count: int, event: int) -> Lanes:
    """Return stratified sample `sample` of `sample_count` of the next disc, which `rules` may make gray."""
    span = get_disc_span(rules)
    return minimum(draw_stratified_disc(key, splat(0) + sample, sample_count, splat(event), span), SOLID)


@inline
def get_latin_key(key: int, samples: Lanes) -> tuple[Lanes, Lanes]:
    """Split `samples` into blocks of seven. Return the LATIN key of each one's block, and its index in the block."""
    block = _get_block(samples)
    return key + (block << 40), samples - SIZE * block


@inline
def draw_shuffled_disc(key: int, samples: Lanes) -> Lanes:
    """Return a number for each of `samples`. Each block of seven is a permutation of 1-7, drawn from `key`."""
    block_key, index = get_latin_key(key, samples)
    return draw_latin_disc(block_key, index, 0)


@inline
def sample_shuffled_next_disc(rules: Record, key: int, samples: Lanes) -> Lanes:
    """Return `draw_shuffled_disc`, extended to gray drops if `rules` has them.

    The permutation then picks one of seven strata of the disc distribution. The offset within the strata is
    uniform, and follows a low-discrepancy sequence from block to block (systematic sampling).
    """
    number = draw_shuffled_disc(key, samples)
    if not rules.gray_share:
        return number
    offset = (hash32(key ^ key >> 32) + _get_block(samples) * GOLDEN) & UINT32_MASK
    return minimum(get_stratum_disc(number - 1, SIZE, offset, get_disc_span(rules)), SOLID)


@inline
def _get_block(samples: Lanes) -> Lanes:
    return (samples & 0xFFFF) * 9363 >> 16  # samples // 7, exact below 13,000


def compute_spread_stride(sample_count: int) -> int:
    """Return a stride for visiting strata in the order `i * stride % sample_count`.

    Neighbouring strata draw nearly the same discs. This order, a golden-ratio permutation, spreads each of its
    prefixes evenly, so a search that its deadline stops still has a representative sample.
    """
    stride = max(1, round(sample_count * 0.381966))
    while gcd(stride, sample_count) != 1:
        stride += 1
    return stride
