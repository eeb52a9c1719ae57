"""Rulesets: the modes of the game, as parameters of the one move kernel."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from drop7.engine.bitboard import pack_board
from drop7.errors import InputError, format_truncated, make_unknown_name_error
from drop7.game.notation import format_board, parse_board, parse_live_board
from drop7.jit.records import Record
from drop7.specs import (
    Access,
    Parameter,
    Spec,
    boolean_field,
    float_field,
    integer_field,
    join_spec,
    override_default,
    parameter_field,
    split_spec,
)

MAX_LEVEL_BONUS = 1_000_000_000
MAX_DROPS = 1000
RANDOM_OPENING = "random"

_OPENING = Parameter(
    "the board that a game starts on, or random",
    "'random' or a settled board with a legal column, such as 0004000/8888888",
    lambda board: isinstance(board, str),
    lambda board: board if board == RANDOM_OPENING else format_board(parse_live_board(board)),
)


@dataclass(frozen=True, kw_only=True)
class Ruleset(Spec):
    """The rules of one mode. Code that depends on the mode tests the predicates here, never `name`."""

    family: ClassVar[str] = "ruleset"
    base_id: ClassVar[str]
    is_seeded: ClassVar[bool] = True  # whether discs are random, so that a seed defines a game

    level_bonus: int = integer_field(7000, 0, MAX_LEVEL_BONUS, "points for each rise")
    blocked_rise_pays: bool = boolean_field(False, "the rise that ends a game still earns the level bonus")
    last_drop_clear_pays: bool = boolean_field(
        True, "a board emptied just before a rise earns the clear bonus"
    )
    opening: str = parameter_field("8888888", _OPENING)

    @property
    def id(self) -> str:
        """The versioned name that results record. It includes every key that differs from its default."""
        return join_spec(self.base_id, self.get_settings())

    @cached_property
    def has_levels(self) -> bool:
        """Whether levels differ in length, which makes the level part of a position."""
        return self.get_level_length(1) != self.get_level_length(MAX_DROPS)

    @cached_property
    def is_hardcore(self) -> bool:
        """Whether levels are all alike and no gray disc is dealt, as in `hardcore` and `blitz`."""
        return not (self.has_levels or self.deals_gray)

    @property
    def has_random_opening(self) -> bool:
        """Whether the opening board depends on the seed."""
        return self.opening == RANDOM_OPENING

    @property
    def gray_probability(self) -> float:
        """The probability that a dealt disc is gray. Raises `InputError` unless `is_seeded`."""
        return 0.0

    @property
    def deals_gray(self) -> bool:
        """Whether the next disc can be gray."""
        return self.gray_probability > 0

    @property
    def planning_ruleset(self) -> Ruleset:
        """The seeded ruleset whose probabilities a fair policy assumes: this one, or `normal` for Sequence."""
        return self

    def get_level_length(self, level: int) -> int:
        """Return the number of drops in `level`, which counts from 1."""
        raise NotImplementedError

    def with_bonus(self, level_bonus: int | None) -> Ruleset:
        """Return this ruleset with another `level_bonus`, or unchanged if that is None."""
        return self if level_bonus is None else dataclasses.replace(self, level_bonus=level_bonus)

    def pack_rules(self) -> tuple[int, ...]:
        """Return the value of a RULES field. Raises `InputError` unless `is_seeded`."""
        return (
            self.level_bonus,
            self.get_level_length(1),
            self.get_level_length(MAX_DROPS),
            self.blocked_rise_pays,
            self.last_drop_clear_pays,
            round(self.gray_probability * 2**32),
        )

    def write_opening(self, opening: Record) -> None:
        """Initialize an OPENING record, from which `start_game` derives the first position of each seed."""
        opening["scratch"]["rules"], opening["is_random"] = self.pack_rules(), self.has_random_opening
        if not self.has_random_opening:
            opening["board"] = pack_board(parse_board(self.opening))


@dataclass(frozen=True, kw_only=True)
class Hardcore(Ruleset):
    """drop7-bench's Hardcore: five drops to a level, no gray drops, and an opening of one gray row."""

    name: ClassVar[str] = "hardcore"
    base_id: ClassVar[str] = "drop7-hardcore-5-v1"

    level_bonus: int = override_default(Ruleset, "level_bonus", 17000)

    def get_level_length(self, level: int) -> int:
        return 5


@dataclass(frozen=True, kw_only=True)
class Blitz(Hardcore):
    """The shipped game's Hardcore (Blitz) mode, as far as it is known: `hardcore` with a random opening."""

    name: ClassVar[str] = "blitz"
    base_id: ClassVar[str] = "drop7-blitz-v1"

    opening: str = override_default(Ruleset, "opening", RANDOM_OPENING)


@dataclass(frozen=True, kw_only=True)
class Classic(Ruleset):
    """drop7-bench's Classic: 30 drops in level 1 and one fewer in each later level, down to 1, with gray drops."""

    name: ClassVar[str] = "classic"
    base_id: ClassVar[str] = "drop7-classic-decreasing-v1"

    least_drops: int = integer_field(1, 1, 29, "drops in the shortest level")
    gray_share: float = float_field(0.125, 0, 0.9, "probability that a dealt disc is gray")

    @property
    def gray_probability(self) -> float:
        return self.gray_share

    def get_level_length(self, level: int) -> int:
        return max(31 - level, self.least_drops)


@dataclass(frozen=True, kw_only=True)
class Normal(Classic):
    """The shipped game's Normal mode, as far as it is known: `classic` down to five drops, with a random opening."""

    name: ClassVar[str] = "normal"
    base_id: ClassVar[str] = "drop7-normal-v1"

    opening: str = override_default(Ruleset, "opening", RANDOM_OPENING)
    least_drops: int = override_default(Classic, "least_drops", 5)


@dataclass(frozen=True, kw_only=True)
class SequenceMode(Ruleset):
    """The shipped game's Sequence mode: the levels of `normal`, with discs in a fixed order from a file."""

    name: ClassVar[str] = "sequence"
    base_id: ClassVar[str] = "drop7-sequence-v1"
    is_seeded: ClassVar[bool] = False

    @property
    def gray_probability(self) -> float:
        raise InputError(
            "Sequence takes its discs from a file, so it has no seeded games and no probabilities to plan by;"
            " the seeded ruleset with its levels is 'normal'"
        )

    @property
    def deals_gray(self) -> bool:
        return True

    @cached_property
    def planning_ruleset(self) -> Ruleset:
        return Normal(**{key: value for key, value in self.get_settings().items() if key != "opening"})

    def get_level_length(self, level: int) -> int:
        return self.planning_ruleset.get_level_length(level)


HARDCORE = Hardcore()
RULESETS: dict[str, type[Ruleset]] = {
    mode.name: mode for mode in (Hardcore, Classic, Blitz, Normal, SequenceMode)
}


def ruleset(spec: str | Ruleset) -> Ruleset:
    """Return the ruleset that `spec` names.

    Args:
        spec: A name or id with optional keys, such as `classic:least_drops=5`, or a `Ruleset`.

    Raises:
        InputError: The name or a key is unknown, or a value is out of range.
    """
    if isinstance(spec, Ruleset):
        return spec
    if not isinstance(spec, str):
        raise InputError(f"ruleset must be a name such as 'classic', got {format_truncated(spec)}")
    name, values = split_spec(spec)
    for mode in RULESETS.values():
        if name.lower() in (mode.name, mode.base_id):
            return mode.from_text(values, Access.BUILT_IN)
    raise make_unknown_name_error("ruleset", name, RULESETS)
