"""The position: the observable state, which is all that a policy may see."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drop7.engine.batch import POSITION_FIELDS, SLOTS
from drop7.engine.bitboard import SIZE, SOLID, Board, pack_board, unpack_board
from drop7.errors import InputError, format_truncated
from drop7.game.notation import (
    MAX_BOARD_TEXT_LENGTH,
    BoardLike,
    format_board,
    parse_board,
    parse_live_board,
    split_rows,
)
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.game.svg import format_rise_clock, render_svg
from drop7.jit.records import Record
from drop7.specs import MAX_SPEC_LENGTH, make_integer_parameter

OPENING_BOARD = parse_board(HARDCORE.opening)
MAX_LEVEL = 1_000_000

_SLOT_TABLE = np.dtype((np.int64, (len(POSITION_FIELDS), SLOTS)))
_TEXT_KEY = re.compile(r"\s(next|rise|level|ruleset)=")
_LEVEL = make_integer_parameter(1, MAX_LEVEL)


@dataclass(frozen=True, init=False)
class Position:
    """A settled board with a legal column, the disc to drop, and the rise clock. It is immutable and hashable.

    Args:
        board: Text, a 7×7 array or nested lists, top row first: 0 empty, 1-7 numbered, 8 solid gray, 9 cracked
            gray. The attribute is a string of 49 digits.
        next: The disc to drop: 1-7, or 8 for a gray in rulesets that deal grays.
        rise: The number of drops before the next rise, this one included.
        ruleset: A ruleset or its spec.
        level: The level, 1 by default. It is None in Hardcore and Blitz, whose levels are all alike.

    Raises:
        InputError: The board is malformed, unsettled or full, or a value is impossible under the ruleset.
    """

    board: str
    next: int
    rise: int
    ruleset: Ruleset
    level: int | None

    def __init__(
        self,
        board: BoardLike,
        next: int,
        rise: int,
        ruleset: Ruleset | str = HARDCORE,
        level: int | None = None,
    ) -> None:
        rules = resolve_ruleset(ruleset)
        if rules.has_levels:
            level = _LEVEL.check("level", 1 if level is None else level)
        elif level is not None:
            raise InputError(
                f"a {rules.name} position has no level, since all its levels are alike;"
                " the rulesets 'classic' and 'normal' have levels"
            )
        vars(self).update(board=parse_live_board(board), ruleset=rules, level=level)
        vars(self).update(next=validate_disc(next, rules), rise=validate_rise_clock(rise, rules, level or 1))

    @classmethod
    def parse(cls, text: str) -> Position:
        """Return the position that `str` formats as `text`, such as `0004000/8888888 next=2 rise=4`.

        Raises:
            InputError: `text` is malformed, or the position is invalid.
        """
        arguments = split_position_text(text)
        if not arguments.keys() >= {"next", "rise"}:
            raise InputError(
                f"a position must look like '0004000/8888888 next=2 rise=4', got {format_truncated(text)}"
            )
        return cls(**arguments)

    @classmethod
    def from_trusted(
        cls, board: str, next: int, rise: int, ruleset: Ruleset, level: int, planes: Sequence[int] = ()
    ) -> Position:
        """Return a position without validation, from the engine's values. Giving `planes` saves packing `board`."""
        position = object.__new__(cls)
        fields = position.__dict__
        fields["board"], fields["next"], fields["rise"], fields["ruleset"] = board, next, rise, ruleset
        fields["level"] = level if ruleset.has_levels else None
        if planes:
            fields["planes"] = tuple.__new__(Board, planes)  # faster than Board(*planes)
        return position

    def __str__(self) -> str:
        level = "" if self.level is None else f" level={self.level}"
        rules = "" if self.ruleset == HARDCORE else f" ruleset={self.ruleset}"
        return f"{format_board(self.board)} next={self.next} rise={self.rise}{level}{rules}"

    def __repr__(self) -> str:
        return f"Position.parse({str(self)!r})"

    def _repr_svg_(self) -> str:
        level = "" if self.level is None else f", level {self.level}"
        return render_svg(self.board, self.next, format_rise_clock(self.rise) + level)

    @cached_property
    def planes(self) -> Board:
        """The board as the engine's four bit planes."""
        return pack_board(self.board)

    @property
    def rows(self) -> list[str]:
        """The seven rows, top first."""
        return split_rows(self.board)

    @property
    def legal_columns(self) -> list[int]:
        """The columns, 0-6, that are not full."""
        return [column for column in range(SIZE) if self.board[column] == "0"]

    def mirrored(self) -> Position:
        """Return the position reflected left to right."""
        board = "".join(row[::-1] for row in self.rows)
        return Position.from_trusted(board, self.next, self.rise, self.ruleset, self.level or 1)

    def for_planning(self) -> Position:
        """Return the position under `ruleset.planning_ruleset`, so that a fair policy can play Sequence."""
        rules = self.ruleset.planning_ruleset
        return Position.from_trusted(self.board, self.next, self.rise, rules, self.level or 1, self.planes)


def split_position_text(text: str) -> dict[str, Any]:
    """Return the unvalidated arguments of `Position` that `text` gives: `board`, and any `key=value` after it."""
    if not isinstance(text, str) or len(text) > MAX_BOARD_TEXT_LENGTH + MAX_SPEC_LENGTH:
        raise InputError(f"a position must be a short string, got {format_truncated(text)}")
    board, *pairs = _TEXT_KEY.split(text)
    arguments = {key: value.strip() for key, value in zip(pairs[::2], pairs[1::2], strict=True)}
    if 2 * len(arguments) < len(pairs):
        raise InputError(f"a key is given twice in {format_truncated(text)}")
    return {"board": board} | arguments


def validate_position(position: object) -> Position:
    """Return `position`, or raise `InputError` if it is not a `Position`."""
    if not isinstance(position, Position):
        raise InputError(f"expected a Position, got {type(position).__name__}")
    return position


def validate_disc(disc: Any, rules: Ruleset) -> int:
    """Return `disc` as an int, or raise `InputError` if `rules` cannot deal it."""
    if type(disc) is int and 1 <= disc <= SIZE:
        return disc
    if isinstance(disc, int | np.integer | str) and disc in (SOLID, str(SOLID)) and rules.is_hardcore:
        raise InputError(
            f"{rules.name.title()} never deals a gray disc; Normal mode does (the rulesets 'normal' and 'classic')"
        )
    return make_integer_parameter(1, SOLID if rules.deals_gray else SIZE).check("the next disc", disc)


def validate_rise_clock(rise: Any, rules: Ruleset, level: int) -> int:
    """Return `rise` as an int, or raise `InputError` if it exceeds the length of `level` under `rules`."""
    try:
        return make_integer_parameter(1, rules.get_level_length(level)).check("the rise clock", rise)
    except InputError as error:
        if rules.is_hardcore and format_truncated(rise).strip("'") in map(str, range(6, 31)):
            raise InputError(
                f"{error}; Normal mode has longer levels (the rulesets 'normal' and 'classic')"
            ) from None
        raise


def get_field_values(position: Position) -> tuple[int, ...]:
    """Return the values of POSITION_FIELDS for `position`. Where all levels are alike, the level is 1."""
    return (*position.planes, position.next, position.rise, position.level or 1)


def get_slot_table(record: Record) -> np.ndarray:
    """Return an int64 view [field, slot] of a record that starts with POSITION_FIELDS."""
    return record.getfield(_SLOT_TABLE)


def write_positions(record: Record, positions: Sequence[Position]) -> None:
    """Write up to SLOTS `positions` to the first slots of a record that starts with POSITION_FIELDS."""
    get_slot_table(record).T[: len(positions)] = [get_field_values(position) for position in positions]


def read_positions(record: Record, count: int, rules: Ruleset) -> list[Position]:
    """Return the positions in the first `count` slots of a record that starts with POSITION_FIELDS."""
    return [
        Position.from_trusted(unpack_board(planes), disc, rise, rules, level, planes)
        for *planes, disc, rise, level in get_slot_table(record).T[:count].tolist()
    ]
