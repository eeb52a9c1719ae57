"""Seed ranges and move limits."""

import secrets
from collections.abc import Iterable, Sequence

import numpy as np

from drop7.engine.seeded import SEED_COUNT
from drop7.errors import InputError, format_truncated
from drop7.specs import make_integer_parameter

DEFAULT_MAX_MOVES = 2000
MAX_MOVES_LIMIT = 1_000_000
Seeds = Sequence[int] | np.ndarray
FRESH = "fresh"
# drop7-bench reserves these for final tests, so they are played only on explicit request.
RESERVED_TEST_SEEDS = (range(0x7D000000, 0x7D010000), range(0xD7000000, 0xD7000100))

# Disjoint from every range that this project or drop7-bench uses, with room to extend a run.
FRESH_STARTS = range(0x80000000, 0xC0000000)


def make_seed_range(seed: int | str, games: int) -> range:
    """Return `games` consecutive seeds from `seed`: an integer, decimal or hexadecimal text, or `fresh`."""
    games = make_integer_parameter(1, SEED_COUNT).check("the number of games", games)
    if seed == FRESH:
        if games > (max_games := RESERVED_TEST_SEEDS[1].start - FRESH_STARTS.stop):
            raise InputError(f"a fresh block holds at most {max_games:,} games; give its first seed instead")
        seed = secrets.choice(FRESH_STARTS)
    try:
        first = make_integer_parameter(0, SEED_COUNT - 1).check("the seed", seed)
    except InputError:
        raise InputError(
            f"the seed must be '{FRESH}' or an integer from 0 to {SEED_COUNT - 1:#x}, got {format_truncated(seed)}"
        ) from None
    if first + games > SEED_COUNT:
        raise InputError(f"{games:,} games from the seed {first:#x} run past the last seed, 2**32 - 1")
    return range(first, first + games)


def ranges_overlap(left: range, right: range) -> bool:
    """Return whether two ranges with step 1 share a value."""
    return max(left.start, right.start) < min(left.stop, right.stop)


def format_seed(seed: int) -> str:
    """Return `seed` in decimal, or in hexadecimal from 2**24."""
    return str(seed) if seed < 2**24 else f"{seed:#010x}"


def validate_max_moves(max_moves: int) -> int:
    """Return `max_moves`, or raise InputError if it is out of range."""
    return make_integer_parameter(1, MAX_MOVES_LIMIT).check("the move cap", max_moves)


def to_seed_array(seeds: Seeds) -> np.ndarray:
    """Return `seeds` as an array."""
    return np.arange(seeds.start, seeds.stop, seeds.step) if isinstance(seeds, range) else np.asarray(seeds)


def validate_seeds(seeds: Iterable[int]) -> Seeds:
    """Return `seeds` as a range or an array, or raise InputError. A range is not materialized."""
    if not isinstance(seeds, Iterable):
        raise InputError("seeds must be a range or a list of integers, such as range(100)")
    sequence = seeds if isinstance(seeds, range | np.ndarray) else np.array(list(seeds))
    extremes = np.array([*sequence[:1], *sequence[-1:]]) if isinstance(sequence, range) else sequence
    if extremes.size == 0:
        raise InputError("there are no seeds to play")
    if (
        extremes.ndim != 1
        or extremes.dtype.kind not in "iu"
        or extremes.min() < 0
        or extremes.max() >= SEED_COUNT
    ):
        raise InputError(f"seeds must be integers from 0 to 2**32 - 1 ({SEED_COUNT - 1:#x})")
    return sequence
