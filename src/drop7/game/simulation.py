"""One move in one position, with reveals that are listed or sampled."""

from collections.abc import Sequence

from drop7.engine.bitboard import SIZE
from drop7.engine.reveals import LISTED, MAX_REVEALS, STREAM
from drop7.engine.seeded import SEED_COUNT
from drop7.errors import InputError
from drop7.game.outcome import Correction, Outcome
from drop7.game.position import Position, get_field_values, validate_position
from drop7.game.rulesets import Ruleset
from drop7.game.scalar import REVEALS, SlotValues
from drop7.game.script import Hidden, encode_number_planes, validate_hidden_numbers
from drop7.specs import make_integer_parameter

_COLUMN, _SEED = make_integer_parameter(0, SIZE - 1), make_integer_parameter(0, SEED_COUNT - 1)


def simulate(
    position: Position, column: int, reveals: Sequence[int] | None = None, *, seed: int | None = None
) -> Outcome:
    """Drop the position's disc into a column.

    Args:
        position: The position before the move.
        column: The column, 0-6.
        reveals: The numbers that opened grays show, wave by wave and in reading order.
        seed: Instead of `reveals`, an integer from 0 to 2**32 - 1 from which they are drawn.

    Returns:
        The move's result.

    Raises:
        MissingReveal: `reveals` is too short. The error names the cell that needs the next number.
        InputError: The column is full or out of range, `reveals` is too long, or both sources are given.
    """
    validate_position(position)
    move = [*get_field_values(position), validate_column(column)]
    if seed is None:
        return play_with_reveals(position.ruleset, move, () if reveals is None else reveals)
    if reveals is not None:
        raise InputError("give reveals or seed, not both")
    move += validate_seed(seed), 0, 0
    return Outcome(position.ruleset, STREAM, move)


def play_with_reveals(
    rules: Ruleset, move: SlotValues, reveals: Sequence[Hidden], correction: Correction | None = None
) -> Outcome:
    """Return the outcome of `move`, the slot values up to COLUMN. It must use all of `reveals`."""
    numbers = validate_hidden_numbers("reveals", reveals)
    outcome = Outcome(rules, LISTED, [*move, *encode_number_planes(range(MAX_REVEALS), numbers)], correction)
    used_count = outcome.slot_values[REVEALS] if correction is None else len(outcome.reveals)
    if used_count < len(numbers):
        raise InputError(f"{len(numbers)} reveals are given, but the move uses {used_count}")
    return outcome


def validate_column(column: int) -> int:
    """Return `column` as an int from 0 to 6, or raise `InputError`."""
    return column if type(column) is int and 0 <= column < SIZE else _COLUMN.check("the column", column)


def validate_seed(seed: int | str) -> int:
    """Return `seed`, an integer or decimal or hexadecimal text, as an int below 2**32, or raise `InputError`."""
    return seed if type(seed) is int and 0 <= seed < SEED_COUNT else _SEED.check("the seed", seed)
