"""The result of one move, and its waves. A cell is an index into the 49 digits of a board."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from drop7.engine.batch import ALIVE, GAME_OVER, ILLEGAL_MOVE, MISSING_REVEAL
from drop7.engine.bitboard import LEFT_COLUMN, SIZE, SOLID, Board, pack_board, unpack_board
from drop7.engine.move import CLEAR_BONUS
from drop7.engine.reveals import LISTED
from drop7.errors import InputError
from drop7.game.notation import (
    EMPTY_BOARD,
    EMPTY_ROW,
    format_cell,
    get_bit_index,
    list_cells,
    list_gray_cells,
    parse_settled_board,
)
from drop7.game.position import Position, validate_disc, validate_rise_clock
from drop7.game.rulesets import Ruleset
from drop7.game.scalar import (
    BOARD,
    CLEARS,
    COLUMN,
    LEVEL,
    NEXT,
    POINTS,
    REVEAL_WORDS,
    RISE,
    STATUS,
    WAVES,
    SlotValues,
    play_logged_move,
    play_single_move,
)
from drop7.game.script import Hidden, encode_number_planes, validate_hidden_numbers


@dataclass(frozen=True)
class Wave:
    """One step of a cascade. Boards are 49 digits, and cells are indices into them."""

    depth: int  # from 1; the count continues across a rise
    before: str
    struck: str  # after the hits on grays and before gravity: the popped discs are still present
    after: str  # after gravity; equal to `struck` if a number is missing
    popped: tuple[int, ...]
    cracked: tuple[int, ...]
    revealed: tuple[int, ...]
    numbers: tuple[Hidden, ...]  # of the revealed cells; a missing one is None, and a 9 in `struck`
    points: int
    after_rise: bool


@dataclass(frozen=True)
class Correction:
    """The settled board after a move, as a player observed it. It replaces the engine's result.

    Args:
        board: The board after the move, and after its rise if one was due, in any form that `Position` accepts.
        game_over: Whether the move's rise was blocked. A full board ends the game regardless.
        hidden: The numbers under the board's grays, in reading order. All are unknown by default.
        rise: The rise clock after the move, if it differs from the one that the rules give.

    Raises:
        InputError: The board is not settled, or `hidden` has the wrong length.
    """

    board: str
    game_over: bool = False
    hidden: Sequence[Hidden] = ()
    rise: int | None = None

    def __post_init__(self) -> None:
        board = parse_settled_board(self.board)
        gray_count = len(list_gray_cells(board))
        hidden = validate_hidden_numbers("hidden", self.hidden) or (None,) * gray_count
        if len(hidden) != gray_count:
            raise InputError(f"the corrected board has {gray_count} grays, but {len(hidden)} hidden numbers")
        vars(self).update(board=board, hidden=hidden)


class FullColumnError(InputError):
    """A move names a full column."""

    @classmethod
    def for_column(cls, column: int) -> FullColumnError:
        """Return the error for `column`, 0-6."""
        return cls(f"column {column + 1} (index {column}) is full")


class MissingReveal(InputError):
    """A gray disc opened, and its number was not given.

    Attributes:
        board: The board in the wave that opens the disc.
        cell: The disc's index in `board`.
        outcome: The move up to that wave.
    """

    def __init__(self, outcome: Outcome) -> None:
        wave = outcome.waves[-1]
        self.outcome, self.board, self.cell = outcome, wave.struck, wave.revealed[wave.numbers.index(None)]
        super().__init__(
            f"wave {wave.depth} opens the gray disc in {format_cell(self.cell)}, and its number is not given"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return MissingReveal, (self.outcome,)


class _Trace(NamedTuple):
    dropped: str
    waves: tuple[Wave, ...]
    before_rise: str | None
    after_rise: str | None


class Outcome:
    """One move and its result, as `simulate` and `Game.step` return it. Waves are computed lazily.

    Attributes:
        board: The settled board after the move, as 49 digits.
        correction: The `Correction` that replaced the engine's result, or None.
    """

    def __init__(
        self, rules: Ruleset, reveal_source: int, move: SlotValues, correction: Correction | None = None
    ) -> None:
        self.ruleset, self.correction = rules, correction
        self._reveal_source, self._move = reveal_source, move
        self.slot_values, self.board = play_single_move(rules, reveal_source, move)
        if self.slot_values[STATUS] == ILLEGAL_MOVE:
            raise FullColumnError.for_column(self.column)
        if correction is not None:
            self._apply_correction(correction)
        elif self.slot_values[STATUS] == MISSING_REVEAL:
            raise MissingReveal(self)

    def __repr__(self) -> str:
        ending = ", game over" if self.game_over else ""
        return f"<disc {self.disc} at column index {self.column}: {self.chain} waves, {self.points:,} points{ending}>"

    @property
    def column(self) -> int:
        """The column that was played, 0-6."""
        return self._move[COLUMN]

    @property
    def disc(self) -> int:
        """The disc that was dropped: 1-7, or 8 for a gray."""
        return self._move[NEXT]

    @cached_property
    def before(self) -> Position:
        """The position in which the move was played."""
        move = self._move
        return Position.from_trusted(
            unpack_board(move[BOARD]), move[NEXT], move[RISE], self.ruleset, move[LEVEL]
        )

    @property
    def rise(self) -> int:
        """The rise clock after the move; 0 if the rise was blocked."""
        return self.slot_values[RISE]

    @property
    def level(self) -> int:
        """The level after the move."""
        return self.slot_values[LEVEL]

    @property
    def points(self) -> int:
        """The points of all waves, with the level and clear bonuses."""
        return self.slot_values[POINTS]

    @property
    def clears(self) -> int:
        """The number of discs that popped."""
        return self.slot_values[CLEARS]

    @property
    def chain(self) -> int:
        """The number of waves."""
        return self.slot_values[WAVES]

    @property
    def game_over(self) -> bool:
        """Whether the move ended the game."""
        return self.slot_values[STATUS] == GAME_OVER

    @property
    def rose(self) -> bool:
        """Whether the board rose."""
        return self.slot_values[LEVEL] != self._move[LEVEL]

    @property
    def waves(self) -> tuple[Wave, ...]:
        """The waves, in order."""
        return self._trace.waves

    @property
    def reveals(self) -> tuple[Hidden, ...]:
        """The revealed numbers, in the order in which `simulate` takes them."""
        return tuple(number for wave in self.waves for number in wave.numbers)

    @property
    def cleared_board(self) -> bool:
        """Whether a wave emptied the board."""
        return any(wave.after == EMPTY_BOARD for wave in self.waves)

    @property
    def landed(self) -> int:
        """The cell in which the disc landed."""
        return self.before.board[self.column :: SIZE].rindex("0") * SIZE + self.column

    @property
    def dropped(self) -> str:
        """The board immediately after the disc landed."""
        return self._trace.dropped

    @property
    def before_rise(self) -> str | None:
        """The board immediately before the rise, or None if the known waves do not reach one."""
        return self._trace.before_rise

    @property
    def after_rise(self) -> str | None:
        """The board immediately after the rise, or None if the known waves do not reach one."""
        return self._trace.after_rise

    def position(self, next: int) -> Position:
        """Return the position after the move, with the disc `next` to drop.

        Raises:
            InputError: The move ended the game, or the ruleset cannot deal `next`.
        """
        values, rules = self.slot_values, self.ruleset
        if values[STATUS] != ALIVE:
            raise InputError("the move ended the game or lacks a reveal, so no position follows it")
        disc = validate_disc(next, rules)
        return Position.from_trusted(self.board, disc, values[RISE], rules, values[LEVEL], values[BOARD])

    def as_dict(self) -> dict[str, Any]:
        """Return the boards and waves that an animation needs, as JSON-serializable values."""
        names = "column disc landed dropped before_rise after_rise board rise level points rose cleared_board game_over"
        fields = {name: getattr(self, name) for name in names.split()}
        waves = [dict(vars(wave)) for wave in self.waves]
        return fields | {
            "before": self.before.board,
            "waves": waves,
            "corrected": self.correction is not None,
        }

    @cached_property
    def _trace(self) -> _Trace:
        """Replay the move with the wave log enabled, up to the first wave that lacks a number."""
        values, log = play_logged_move(self.ruleset, self._reveal_source, self._move)
        entries = log["waves"][: values[WAVES]]
        boards = [unpack_board(planes) for planes in [*entries["before"].tolist(), values[BOARD]]]
        count_before_rise = entries["after_rise"].tolist().count(0)
        has_risen = values[LEVEL] != self._move[LEVEL]
        before_rise = unpack_board(log["before_rise"].tolist()) if has_risen else boards[count_before_rise]
        waves = []
        for depth, (_, popped, struck, points, after_rise) in enumerate(entries.tolist(), 1):
            after = before_rise if depth == count_before_rise else boards[depth]
            struck_board = unpack_board(struck.tolist())
            waves.append(
                _make_wave(depth, boards[depth - 1], struck_board, after, popped, points, after_rise)
            )
            if None in waves[-1].numbers:
                has_risen = bool(after_rise)
                break
        dropped = boards[0] if count_before_rise else before_rise
        if not has_risen:
            return _Trace(dropped, tuple(waves), None, None)
        return _Trace(dropped, tuple(waves), before_rise, boards[count_before_rise])

    def _apply_correction(self, correction: Correction) -> None:
        """Replace the board. The move keeps the points of its known waves, and the bonuses that the boards show."""
        values, board = self.slot_values, correction.board
        is_full = "0" not in board
        is_blocked = correction.game_over and self._move[RISE] == 1 and board[:SIZE] != EMPTY_ROW
        if correction.game_over and not (is_blocked or is_full):
            raise InputError("a game ends only on a full board, or on a full column when a rise is due")
        values[RISE], values[LEVEL], bonus = self._advance_clock(is_blocked, self.before_rise == EMPTY_BOARD)
        if correction.rise is not None and not is_blocked:
            values[RISE] = validate_rise_clock(correction.rise, self.ruleset, values[LEVEL])
        values[BOARD], self.board = pack_board(board), board
        values[REVEAL_WORDS] = encode_number_planes(
            map(get_bit_index, list_gray_cells(board)), correction.hidden
        )
        values[STATUS] = GAME_OVER if is_blocked or is_full else ALIVE
        values[CLEARS], values[WAVES] = sum(len(wave.popped) for wave in self.waves), len(self.waves)
        values[POINTS] = (
            sum(wave.points for wave in self.waves) + bonus + CLEAR_BONUS * (board == EMPTY_BOARD)
        )

    def _advance_clock(self, is_blocked: bool, is_cleared: bool) -> tuple[int, int, int]:
        """Return the rise clock, level and bonus points after this move, given the state of the board at its rise.

        The move kernel is the only implementation of these rules, so it is run on a minimal equivalent move:
        a gray beside a full column, a 1 that pops on an empty board, or a gray on an empty board.
        """
        board = Board(0, 0, 0, LEFT_COLUMN if is_blocked else 0)
        disc = 1 if is_cleared and not is_blocked else SOLID
        move = [*board, disc, self._move[RISE], self._move[LEVEL], SIZE - 1, 0, 0, 0]
        values, log = play_logged_move(self.ruleset, LISTED, move)
        wave_points = int(log["waves"]["points"][: values[WAVES]].sum())
        return values[RISE], values[LEVEL], values[POINTS] - wave_points


def _make_wave(
    depth: int, before: str, struck: str, after: str, popped: int, points: int, after_rise: int
) -> Wave:
    hit_cells = [cell for cell in list_gray_cells(before) if struck[cell] != before[cell]]
    cracked = tuple(cell for cell in hit_cells if struck[cell] == "9")
    revealed = tuple(cell for cell in hit_cells if struck[cell] != "9")
    numbers = tuple(int(struck[cell]) or None for cell in revealed)
    if None in numbers:
        after = struck = "".join(
            "9" if new == "0" != old else new for old, new in zip(before, struck, strict=True)
        )
    popped_cells = list_cells(popped)
    return Wave(
        depth, before, struck, after, popped_cells, cracked, revealed, numbers, points, bool(after_rise)
    )
