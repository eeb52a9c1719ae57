"""Predetermined discs and hidden numbers, for Sequence, scripted rounds and recorded games."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from drop7.engine.bitboard import SIZE, SOLID
from drop7.engine.reveals import encode_reveal
from drop7.errors import InputError, format_truncated

Hidden = int | None  # the number under a gray disc, or None if it is unknown
UNKNOWN_ROW: tuple[Hidden, ...] = (None,) * SIZE


@dataclass(frozen=True, repr=False)
class Script:
    """Every random outcome of a game, fixed in advance. A hidden number is 1-7, or None if it is unknown.

    Args:
        discs: The discs to drop: 1-7, or 8 for a gray.
        rows: Seven hidden numbers for the opening board's bottom row, then seven for each rise.
        under_discs: For each of `discs`, its hidden number if it is gray, and otherwise None.
        under_opening: The hidden numbers of the opening board's grays above the bottom row, in reading order.

    Raises:
        InputError: A value is out of range, or a length is wrong.
    """

    discs: Sequence[int] = ()
    rows: Sequence[Sequence[Hidden]] = ()
    under_discs: Sequence[Hidden] = ()
    under_opening: Sequence[Hidden] = ()

    def __post_init__(self) -> None:
        discs = validate_integers("discs", self.discs, 1, SOLID)
        under_discs = validate_hidden_numbers("under_discs", self.under_discs) or (None,) * len(discs)
        if len(under_discs) != len(discs):
            raise InputError(f"there are {len(discs):,} discs but {len(under_discs):,} under_discs")
        for index, (disc, number) in enumerate(zip(discs, under_discs, strict=True)):
            if number and disc != SOLID:
                raise InputError(f"discs[{index}] is not gray, so it cannot hide a {number}")
        vars(self).update(discs=discs, under_discs=under_discs, rows=validate_hidden_rows("rows", self.rows))
        vars(self).update(under_opening=validate_hidden_numbers("under_opening", self.under_opening))

    def __repr__(self) -> str:
        return f"<script of {len(self.discs):,} discs and {len(self.rows):,} rows>"

    def get_row(self, index: int) -> Sequence[Hidden]:
        """Return `rows[index]`, or a row of unknown numbers past the end."""
        return self.rows[index] if index < len(self.rows) else UNKNOWN_ROW


def encode_number_planes(
    bit_indices: Iterable[int], values: Iterable[Hidden], words: Sequence[int] = (0, 0, 0)
) -> list[int]:
    """Return the three reveal `words` of a LISTED or HIDDEN source, with `values` added at `bit_indices`."""
    planes = words[0], words[1], words[2]
    for bit_index, number in zip(bit_indices, values, strict=False):
        planes = encode_reveal(planes, bit_index, number or 0)
    return list(planes)


def validate_integers(
    name: str, values: Any, low: int, high: int, allow_none: bool = False
) -> tuple[Any, ...]:
    """Return the list `values` as ints from `low` to `high`, or raise `InputError`. As in JSON, 3.0 equals 3."""
    allowed: dict[Any, int | None] = {number: number for number in range(low, high + 1)}
    if allow_none:
        allowed[None] = None
    for index, value in enumerate(validate_list(name, values)):
        is_number = type(value) is int or (isinstance(value, numbers.Real) and not isinstance(value, bool))
        if not (is_number or value is None) or value not in allowed:
            expected = f"an integer from {low} to {high}{', or null' if allow_none else ''}"
            actual = "null" if value is None else format_truncated(value)
            raise InputError(f"{name}[{index}] must be {expected}, got {actual}")
    return tuple([allowed[value] for value in values])


def validate_hidden_numbers(name: str, values: Any, allow_none: bool = True) -> tuple[Hidden, ...]:
    """Return the list `values` as hidden numbers, or raise `InputError`."""
    return validate_integers(name, values, 1, SIZE, allow_none)


def validate_hidden_rows(name: str, rows: Any, allow_none: bool = True) -> tuple[tuple[Hidden, ...], ...]:
    """Return the list `rows` as rows of seven hidden numbers, or raise `InputError`."""
    validated_rows = tuple(
        validate_hidden_numbers(f"{name}[{index}]", row, allow_none)
        for index, row in enumerate(validate_list(name, rows))
    )
    for index, row in enumerate(validated_rows):
        if len(row) != SIZE:
            raise InputError(f"{name}[{index}] must hold 7 numbers, got {len(row)}")
    return validated_rows


def validate_list(name: str, values: Any) -> Any:
    """Return `values`, or raise `InputError` unless it is a list, tuple, range or array."""
    if not isinstance(values, list | tuple | range) and not (isinstance(values, np.ndarray) and values.ndim):
        raise InputError(f"{name} must be a list, got {format_truncated(values)}")
    return values
