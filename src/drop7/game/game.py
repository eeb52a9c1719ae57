"""A game that can be stepped, copied and undone."""

import copy
import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from drop7.engine.batch import GAME_OVER
from drop7.engine.bitboard import SIZE, SOLID, pack_board
from drop7.engine.reveals import HIDDEN, STREAM
from drop7.errors import InputError
from drop7.game.notation import BoardLike, get_bit_index, list_gray_cells
from drop7.game.outcome import Correction, Outcome
from drop7.game.position import Position, validate_disc, validate_rise_clock
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.game.scalar import (
    BOARD,
    LEVEL,
    POINTS,
    REVEAL_WORDS,
    RISE,
    STATUS,
    SlotValues,
    deal_opening_board,
    deal_seeded_discs,
)
from drop7.game.script import Hidden, Script, encode_number_planes
from drop7.game.simulation import play_with_reveals, validate_column, validate_seed
from drop7.game.svg import format_rise_clock, render_svg

_FRESH_SEED_COUNT = 10**9  # short enough to retype
_BOTTOM_ROW_BITS, RISING_ROW_BITS = range(48, 55), range(56, 63)  # in the planes of a HIDDEN source


def draw_fresh_seed() -> int:
    """Return an unpredictable game seed."""
    return secrets.randbelow(_FRESH_SEED_COUNT)


class _State(NamedTuple):
    slot_values: SlotValues
    board: str
    score: int
    is_dealing: bool  # False after a move that `follow` entered


class Game:
    """A game whose discs and hidden numbers come from a seed or a script. A rejected move changes nothing.

    Args:
        seed: An integer from 0 to 2**32 - 1, or its decimal or hexadecimal text. The default is a fresh seed.
        ruleset: A ruleset or its spec.
        script: Predetermined discs and hidden numbers, instead of a seed.
        level_bonus: The points for a rise, instead of the ruleset's.
        board: The opening board, instead of the ruleset's. A script needs it if that is random.
        rise: The opening rise clock. The default is a complete level.
        level: The opening level, in rulesets that have levels. The default is 1.

    Attributes:
        history: The `Outcome` of each move so far.

    Raises:
        InputError: An argument is invalid, both `seed` and `script` are given, or Sequence has no script.
    """

    def __init__(
        self,
        seed: int | str | None = None,
        ruleset: Ruleset | str = HARDCORE,
        *,
        script: Script | None = None,
        level_bonus: int | None = None,
        board: BoardLike | None = None,
        rise: int | None = None,
        level: int | None = None,
    ) -> None:
        self.ruleset = rules = resolve_ruleset(ruleset).with_bonus(level_bonus)
        self.seed: int | None = None
        self.script = script
        self.history: list[Outcome] = []
        self._seeded_discs: list[int] = []  # by move index; extended on demand
        if script is None:
            self.seed = draw_fresh_seed() if seed is None else validate_seed(seed)
            self._get_seeded_disc(0)  # rejects Sequence
        elif seed is not None:
            raise InputError("a game takes a seed or a script, not both")
        elif board is None and rules.has_random_opening:
            raise InputError(f"{rules.name} opens on a random board, so a game without a seed needs a board")
        if board is None:
            board = deal_opening_board(rules, self.seed or 0)
        opening = Position(board, 1, 1, rules, level)
        self.opening_board, self.opening_level = opening.board, opening.level or 1
        self.opening_rise = rules.get_level_length(self.opening_level)
        if rise is not None:
            self.opening_rise = validate_rise_clock(rise, rules, self.opening_level)
        values = [0] * (STATUS + 1)
        values[BOARD] = pack_board(opening.board)
        values[RISE], values[LEVEL] = self.opening_rise, self.opening_level
        if script is not None:
            values[REVEAL_WORDS] = self._encode_opening_numbers(script)
        self._states = [_State(values, opening.board, 0, True)]

    @classmethod
    def followed(
        cls,
        ruleset: Ruleset | str = HARDCORE,
        *,
        board: BoardLike | None = None,
        rise: int | None = None,
        level: int | None = None,
    ) -> Self:
        """Return a game that is played elsewhere and entered with `follow`. The arguments are those of `Game`."""
        return cls(None, ruleset, script=Script(), board=board, rise=rise, level=level)

    def __repr__(self) -> str:
        state = "over" if self.game_over else "out of data" if self.out_of_data else "in play"
        return f"<{self.ruleset} game, {state}: {self.score:,} points in {self.moves:,} moves>"

    def _repr_svg_(self) -> str:
        state = "game over" if self.game_over else "out of data" if self.out_of_data else None
        return render_svg(
            self.board, self.next, f"{self.score:,} points, {state or format_rise_clock(self.rise)}"
        )

    @property
    def slot_values(self) -> SlotValues:
        """The engine's state after the last move, indexed as in `scalar`. With a script it holds hidden numbers."""
        return self._states[-1].slot_values

    @property
    def board(self) -> str:
        """The current board, as 49 digits."""
        return self._states[-1].board

    @property
    def rise(self) -> int:
        """The rise clock: the number of drops before the next rise, or 0 after a blocked rise."""
        return self.slot_values[RISE]

    @property
    def level(self) -> int:
        """The current level, from 1."""
        return self.slot_values[LEVEL]

    @property
    def score(self) -> int:
        """The sum of the points of all moves."""
        return self._states[-1].score

    @property
    def moves(self) -> int:
        """The number of moves played."""
        return len(self.history)

    @property
    def columns(self) -> list[int]:
        """The column of each move, 0-6."""
        return [outcome.column for outcome in self.history]

    @property
    def longest_chain(self) -> int:
        """The largest number of waves in one move."""
        return max((outcome.chain for outcome in self.history), default=0)

    @property
    def game_over(self) -> bool:
        """Whether a blocked rise or a full board has ended the game."""
        return self.slot_values[STATUS] == GAME_OVER

    @property
    def out_of_data(self) -> bool:
        """Whether the game is alive but has no disc to deal. That is not a loss."""
        return self.next is None and not self.game_over

    @property
    def next(self) -> int | None:
        """The disc to drop, or None if the game is over or out of data."""
        values, _, _, is_dealing = self._states[-1]
        move_index, script = len(self.history), self.script
        if values[STATUS] == GAME_OVER or not is_dealing:
            return None
        if script is None:
            return self._get_seeded_disc(move_index)
        has_row = values[LEVEL] - self.opening_level < max(len(script.rows), 1)
        return script.discs[move_index] if has_row and move_index < len(script.discs) else None

    @property
    def position(self) -> Position:
        """The observable state. Raises `InputError` if the game is over or out of data."""
        values, board, _, _ = self._states[-1]
        return Position.from_trusted(
            board, self._require_next(), values[RISE], self.ruleset, values[LEVEL], values[BOARD]
        )

    def step(self, column: int, correction: Correction | None = None) -> Outcome:
        """Drop the next disc.

        Args:
            column: The column, 0-6.
            correction: The observed board after the move, which replaces the engine's.

        Returns:
            The move's result, which is also appended to `history`.

        Raises:
            MissingReveal: A gray opened whose number the script lacks, and there is no `correction`.
            InputError: The column is full or out of range, or the game is over or out of data.
        """
        move = self._make_move(self._require_next(), column)
        if self.script is None:
            reveal_source, reveal_words = STREAM, [self.seed or 0, len(self.history), 0]
        else:
            reveal_source, reveal_words = HIDDEN, self._encode_move_numbers(self.script, move[-1])
        return self._append(Outcome(self.ruleset, reveal_source, move + reveal_words, correction), True)

    def play(self, columns: Iterable[int]) -> Self:
        """Call `step` for each of `columns`, and return this game."""
        for column in columns:
            self.step(column)
        return self

    def follow(
        self, disc: int, column: int, reveals: Sequence[Hidden] = (), correction: Correction | None = None
    ) -> Outcome:
        """Enter a move that was observed elsewhere. Afterwards the game deals no discs of its own.

        Args:
            disc: The disc that was dropped: 1-7, or 8 for a gray.
            column: Its column, 0-6.
            reveals: The revealed numbers, as for `simulate`, up to the first that was missed.
            correction: The observed board after the move. It is required if a number was missed.

        Returns:
            The move's result, which is also appended to `history`.

        Raises:
            MissingReveal: `reveals` is too short, and there is no `correction`.
            InputError: The move is illegal, `reveals` is too long, or the game is over.
        """
        self._require_alive()
        move = self._make_move(validate_disc(disc, self.ruleset), column)
        return self._append(play_with_reveals(self.ruleset, move, reveals, correction), False)

    def undo(self) -> Outcome:
        """Remove the last move and return it. Raises `InputError` if there is none."""
        if not self.history:
            raise InputError("there is no move to undo")
        self._states.pop()
        return self.history.pop()

    def copy(self) -> Self:
        """Return an independent game with the same history and the same future discs."""
        return copy.copy(self)

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(
            vars(self), history=self.history[:], _states=self._states[:], _seeded_discs=self._seeded_discs[:]
        )
        return duplicate

    def _make_move(self, disc: int, column: int) -> SlotValues:
        values = self._states[-1].slot_values
        return [*values[BOARD], disc, values[RISE], values[LEVEL], validate_column(column)]

    def _append(self, outcome: Outcome, is_dealing: bool) -> Outcome:
        values = outcome.slot_values
        self._states.append(
            _State(values, outcome.board, self._states[-1].score + values[POINTS], is_dealing)
        )
        self.history.append(outcome)
        return outcome

    def _require_next(self) -> int:
        disc = self.next
        if disc is None:
            self._require_alive()
            raise InputError(f"the game is out of data after {self.moves:,} moves")
        return disc

    def _require_alive(self) -> None:
        if self.game_over:
            raise InputError(f"the game is over after {self.moves:,} moves")

    def _get_seeded_disc(self, move_index: int) -> int:
        if move_index == len(self._seeded_discs):
            self._seeded_discs += deal_seeded_discs(self.ruleset, self.seed or 0, move_index)
        return self._seeded_discs[move_index]

    def _encode_opening_numbers(self, script: Script) -> list[int]:
        """Validate `script` against the opening board, and return the HIDDEN planes under that board."""
        if not isinstance(script, Script):
            raise InputError(f"script must be a Script, got {type(script).__name__}")
        if SOLID in script.discs:
            validate_disc(SOLID, self.ruleset)
        upper_cells = list_gray_cells(self.opening_board[:-SIZE])
        if len(script.under_opening) not in (0, len(upper_cells)):
            raise InputError(
                f"the opening board has {len(upper_cells)} grays above its bottom row,"
                f" but there are {len(script.under_opening)} numbers for them"
            )
        planes = encode_number_planes(map(get_bit_index, upper_cells), script.under_opening)
        columns, row = list_gray_cells(self.opening_board[-SIZE:]), script.get_row(0)
        bit_indices = [_BOTTOM_ROW_BITS[column] for column in columns]
        return encode_number_planes(bit_indices, [row[column] for column in columns], planes)

    def _encode_move_numbers(self, script: Script, column: int) -> list[int]:
        """Return the HIDDEN planes, extended by the numbers of the next disc and of the row that rises after it."""
        values = self.slot_values
        planes = values[REVEAL_WORDS]
        if (number := script.under_discs[self.moves]) and (
            empty_count := self.board[column::SIZE].count("0")
        ):
            planes = encode_number_planes(
                [get_bit_index(SIZE * (empty_count - 1) + column)], [number], planes
            )
        if values[RISE] == 1:
            row = script.get_row(values[LEVEL] - self.opening_level + 1)
            planes = encode_number_planes(RISING_ROW_BITS, row, planes)
        return planes
