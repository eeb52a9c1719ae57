"""Hash functions, counter-based generators and stratified sampling. A word is a uint32 held in an int64 or a lane."""

from drop7.jit.decorators import inline
from drop7.jit.simd import Lanes, to_float, to_int, truncate, wrapping_add, wrapping_multiply

UINT32_MASK = 0xFFFFFFFF
GOLDEN = 0x9E3779B9
MURMUR = 0x85EBCA6B
GOLDEN_64 = 0x9E3779B97F4A7C15 - 2**64  # 64-bit constants are written signed, because kernels use int64

REVEAL_DOMAIN = 0x5245564C
DISC_DOMAIN = 0x44495343
_NEXT_DOMAIN = 0x4E455854


@inline
def hash32(x: Lanes) -> Lanes:
    """Return the lowbias32 hash of the low 32 bits of `x`."""
    x &= UINT32_MASK
    x = wrapping_multiply(x ^ x >> 16, 0x7FEB352D) & UINT32_MASK
    x = wrapping_multiply(x ^ x >> 15, 0x846CA68B) & UINT32_MASK
    return x ^ x >> 16


@inline
def hash64(x: Lanes) -> Lanes:
    """Return the SplitMix64 finalizer of `x`; for kernels only. The masks make `>>` logical on scalars too."""
    x = wrapping_multiply(x ^ (x >> 30) & (2**34 - 1), 0xBF58476D1CE4E5B9 - 2**64)
    x = wrapping_multiply(x ^ (x >> 27) & (2**37 - 1), 0x94D049BB133111EB - 2**64)
    return x ^ (x >> 31) & (2**33 - 1)


@inline
def draw_splitmix64(seed: Lanes, number: Lanes) -> Lanes:
    """Return output `number` (from 1) of the SplitMix64 generator with this `seed`."""
    return hash64(wrapping_add(seed, wrapping_multiply(number, GOLDEN_64)))


@inline
def draw_mulberry32(seed: Lanes, number: Lanes) -> Lanes:
    """Return output `number` (from 1) of the Mulberry32 generator with this `seed`."""
    a = (seed + (number & UINT32_MASK) * 0x6D2B79F5) & UINT32_MASK
    b = wrapping_multiply(a ^ a >> 15, a | 1) & UINT32_MASK
    c = b ^ ((b + wrapping_multiply(b ^ b >> 7, b | 61)) & UINT32_MASK)
    return c ^ c >> 14


@inline
def word_to_disc(word: Lanes) -> Lanes:
    """Map a uniform word to a uniform disc from 1 to 7."""
    return 1 + (7 * word >> 32)


@inline
def hash_seeded_disc(game_seed: Lanes, moves_played: Lanes) -> Lanes:
    """Return the word that selects a seeded game's disc after `moves_played` moves."""
    return hash32(game_seed ^ ((moves_played + 1) & UINT32_MASK) * GOLDEN ^ _NEXT_DOMAIN)


@inline
def derive_reveal_seed(game_seed: Lanes, moves_played: Lanes) -> Lanes:
    """Return the seed of the reveal stream of a seeded game's move."""
    return hash32(game_seed ^ ((moves_played + 1) & UINT32_MASK) * MURMUR ^ REVEAL_DOMAIN)


@inline
def get_stratum_disc(stratum: Lanes, strata: int, jitter: Lanes, span: float = 7.0) -> Lanes:
    """Return the disc at the point (stratum % strata + jitter / 2**32) / strata of the unit interval.

    The interval is scaled to `span`, with one unit for each disc.
    """
    index = to_float(stratum)
    index -= truncate(index / strata) * strata
    return 1 + to_int(span * (index + to_float(jitter) * 2.0**-32) / strata)


@inline
def draw_stratified_disc(key: Lanes, sample: Lanes, samples: int, event: Lanes, span: float = 7.0) -> Lanes:
    """Return the disc of `sample` at `event`. The `samples` samples are stratified. `key` is seed ^ domain."""
    event_key = hash32(key ^ ((event + 1) & UINT32_MASK) * MURMUR)
    if samples == 7 and span == 7.0:  # each stratum is one disc, whatever the jitter
        return 1 + _modulo_7(sample + _reduce_modulo_7(event_key))
    return get_stratum_disc(
        sample + event_key, samples, hash32(event_key ^ ((sample + 1) & UINT32_MASK) * GOLDEN), span
    )


@inline
def draw_latin_disc(key: Lanes, sample: Lanes, event: Lanes) -> Lanes:
    """Return a Latin-square sample: at each `event`, samples 0-6 are a permutation of 1-7 drawn from a 64-bit `key`."""
    bits = draw_splitmix64(key, event + 1)
    # Two affine maps modulo 7, with a transposition between them so that they do not compose to one.
    index = _modulo_7(sample * (1 + ((bits & 0xFFF) * 6 >> 12)) + ((bits >> 12 & 0xFFF) * 7 >> 12))
    index = 0o6543201 >> 3 * index & 7
    return 1 + _modulo_7(
        index * (1 + ((bits >> 24 & 0xFFF) * 6 >> 12)) + ((bits >> 36 & 0xFFFFFFF) * 7 >> 28)
    )


@inline
def _modulo_7(small: Lanes) -> Lanes:
    """Return `small` % 7, for `small` below 85."""
    return small - 7 * ((small & 0xFF) * 37 >> 8)


@inline
def _reduce_modulo_7(word: Lanes) -> Lanes:
    """Return a number below 14 that is congruent to `word` modulo 7."""
    return word - 7 * (word * 0x24924924 >> 32)
