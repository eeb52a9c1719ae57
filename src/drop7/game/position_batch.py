"""Many positions of one ruleset, as arrays."""

import numbers
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from drop7.engine.batch import POSITION_FIELDS
from drop7.engine.bitboard import (
    ALL_CELLS,
    CRACKED,
    SIZE,
    SOLID,
    TOP_ROW,
    Board,
    find_matches,
    get_occupancy,
    unpack_board,
)
from drop7.engine.cells import write_cells
from drop7.errors import InputError, format_truncated
from drop7.game.notation import CELL_COUNT, find_floating_discs, parse_board
from drop7.game.position import MAX_LEVEL, Position, get_field_values, validate_position
from drop7.game.rulesets import HARDCORE, MAX_DROPS, Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.jit.decorators import inline, kernel
from drop7.jit.fixed_point import mask_to_bits
from drop7.jit.records import Record
from drop7.jit.simd import make_vector_load

# The rows of a position table, in the order of POSITION_FIELDS.
ONES, TWOS, FOURS, GRAY, NEXT, RISE, LEVEL = range(len(POSITION_FIELDS))

# A board's cells are read as two overlapping vectors of 32 bytes.
_load_cells, _TAIL_START = make_vector_load(32), CELL_COUNT - 32


class PositionBatch:
    """An immutable sequence of n positions of one ruleset.

    An integer index returns a `Position`. A slice, an index array or a boolean mask returns a `PositionBatch`.

    Args:
        boards: Integers [n, 7, 7] or [n, 49], with the cell values of `Position`; or n boards as text.
        next: The discs to drop: [n], or a scalar for all rows.
        rise: The rise clocks: [n], or a scalar.
        ruleset: A ruleset or its spec.
        level: The levels, in rulesets that have them: [n], or a scalar. The default is 1.

    Raises:
        InputError: A shape is wrong, or a row is not a valid `Position`. The message names the first such row.
    """

    ruleset: Ruleset
    table: np.ndarray  # int64 [field, n], C-contiguous: the engine's representation, never modified

    def __init__(
        self,
        boards: ArrayLike,
        next: ArrayLike,
        rise: ArrayLike,
        ruleset: Ruleset | str = HARDCORE,
        level: ArrayLike | None = None,
    ) -> None:
        self.ruleset = rules = resolve_ruleset(ruleset)
        if level is not None and not rules.has_levels:
            raise InputError(f"{rules.name} positions have no level, since all its levels are alike")
        cells = _to_cell_array(boards)
        self.table = table = np.empty((len(POSITION_FIELDS), len(cells)), np.int64)
        table[NEXT] = to_integer_array("next", next, len(cells))
        table[RISE] = to_integer_array("rise", rise, len(cells))
        table[LEVEL] = to_integer_array("level", 1 if level is None else level, len(cells))
        level_lengths = rules.get_level_length(1), rules.get_level_length(MAX_DROPS)
        row = _pack_and_validate(cells, table, SOLID if rules.deals_gray else SIZE, *level_lengths)
        if row >= 0:
            disc, clock, row_level = table[NEXT:, row].tolist()
            try:
                Position(cells[row], disc, clock, rules, row_level if rules.has_levels else None)
            except InputError as error:
                raise InputError(f"row {row}: {error}") from None

    @classmethod
    def from_positions(cls, positions: Iterable[Position]) -> PositionBatch:
        """Return a batch of `positions`. A `PositionBatch` is returned unchanged.

        Raises:
            InputError: An item is not a `Position`, or the rulesets differ.
        """
        if isinstance(positions, PositionBatch):
            return positions
        if not isinstance(positions, Iterable):
            raise InputError(f"expected a sequence of positions, got {type(positions).__name__}")
        items = [validate_position(position) for position in positions]
        rules = items[0].ruleset if items else HARDCORE
        for position in items:
            if position.ruleset is not rules and position.ruleset != rules:
                raise InputError(f"a batch has one ruleset, got both {rules} and {position.ruleset}")
        rows = [get_field_values(position) for position in items]
        return cls.from_table(np.array(rows, np.int64).reshape(-1, len(POSITION_FIELDS)).T, rules)

    @classmethod
    def from_table(cls, table: np.ndarray, rules: Ruleset) -> PositionBatch:
        """Return a batch without validation, from a `table` that the engine produced and will not modify."""
        batch = object.__new__(cls)
        batch.table, batch.ruleset = np.ascontiguousarray(table), rules
        return batch

    def __len__(self) -> int:
        return self.table.shape[1]

    def __iter__(self) -> Iterator[Position]:
        return (self[row] for row in range(len(self)))

    @overload
    def __getitem__(self, index: int | np.integer) -> Position: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: slice | ArrayLike) -> PositionBatch: ...
    def __getitem__(self, index: Any) -> Position | PositionBatch:
        if isinstance(index, numbers.Integral):
            *planes, disc, rise, level = self.table[:, int(index)].tolist()
            board = unpack_board(planes)
            if rise == 0 or "0" not in board:
                raise InputError(f"row {index} is a finished game, so it is not a Position")
            return Position.from_trusted(board, disc, rise, self.ruleset, level, planes)
        if isinstance(index, slice):
            return self.from_table(self.table[:, index], self.ruleset)
        rows = np.asarray(index)
        if rows.dtype == bool and rows.shape == (len(self),):
            rows = np.flatnonzero(rows)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise IndexError(
                f"index must be an integer, a slice, integers [k] or bool [{len(self)}], got {format_truncated(index)}"
            )
        return self.from_table(self.table.take(rows.astype(np.intp), axis=1), self.ruleset)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PositionBatch):
            return NotImplemented
        return self.ruleset == other.ruleset and np.array_equal(self.table, other.table)

    def __repr__(self) -> str:
        return f"<PositionBatch of {len(self):,} {self.ruleset} positions>"

    @cached_property
    def boards(self) -> np.ndarray:
        """The boards: read-only uint8 [n, 7, 7], top row first."""
        boards = np.empty((len(self), SIZE, SIZE), np.uint8)
        _unpack_boards(self.table, boards)
        return _make_read_only(boards)

    @property
    def next(self) -> np.ndarray:
        """The discs to drop: read-only int64 [n]."""
        return _make_read_only(self.table[NEXT])

    @property
    def rise(self) -> np.ndarray:
        """The rise clocks: read-only int64 [n]. A row whose rise was blocked has 0."""
        return _make_read_only(self.table[RISE])

    @property
    def level(self) -> np.ndarray | None:
        """The levels: read-only int64 [n], or None in a ruleset whose levels are all alike."""
        return _make_read_only(self.table[LEVEL]) if self.ruleset.has_levels else None

    @property
    def legal_mask(self) -> np.ndarray:
        """Which columns can be played: bool [n, 7]. A finished game has none."""
        bits = self._get_legal_bits().astype(np.uint8)
        return np.unpackbits(bits[:, None], axis=1, count=SIZE, bitorder="little").view(bool)

    @property
    def game_over(self) -> np.ndarray:
        """Which rows are finished games: bool [n]. Only `simulate_batch` produces such rows."""
        return self._get_legal_bits() == 0

    def require_live(self) -> None:
        """Raise `InputError` if any row is a finished game."""
        if len(finished_rows := np.flatnonzero(self.game_over)):
            raise InputError(
                f"row {finished_rows[0]} is a finished game; select the others with positions[~positions.game_over]"
            )

    def _get_legal_bits(self) -> np.ndarray:
        return (~get_occupancy(Board(*self.table[:NEXT])) & TOP_ROW) * (self.table[RISE] != 0)


def to_integer_array(name: str, values: ArrayLike, row_count: int) -> np.ndarray:
    """Return the argument `name`, a scalar or [row_count] integer `values`, as a contiguous int64 [row_count]."""
    array = _to_array(name, values)
    if array.shape not in ((), (row_count,)):
        raise InputError(f"{name} must be a scalar or have the shape ({row_count},), got {array.shape}")
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integers, got {format_truncated(values)}")
    return np.require(array, np.int64, ["C", "A", "W"]) if array.ndim else np.full(row_count, array, np.int64)


@inline
def load_positions(table: np.ndarray, first_row: int, count: int, record: Record) -> None:
    """Copy `count` <= SLOTS rows of a position `table` to the first slots of a record with POSITION_FIELDS."""
    load_values(table[ONES], first_row, count, record.ones)
    load_values(table[TWOS], first_row, count, record.twos)
    load_values(table[FOURS], first_row, count, record.fours)
    load_values(table[GRAY], first_row, count, record.gray)
    load_values(table[NEXT], first_row, count, record.next)
    load_values(table[RISE], first_row, count, record.rise)
    load_values(table[LEVEL], first_row, count, record.level)


@inline
def store_positions(record: Record, count: int, table: np.ndarray, first_row: int) -> None:
    """Copy the first `count` slots of `record` to a position `table`, from `first_row`."""
    store_values(record.ones, count, table[ONES], first_row)
    store_values(record.twos, count, table[TWOS], first_row)
    store_values(record.fours, count, table[FOURS], first_row)
    store_values(record.gray, count, table[GRAY], first_row)
    store_values(record.next, count, table[NEXT], first_row)
    store_values(record.rise, count, table[RISE], first_row)
    store_values(record.level, count, table[LEVEL], first_row)


# Unsigned indices need no check for negative values, so these loops vectorize.
@inline
def load_values(array: np.ndarray, first_row: int, count: int, field: np.ndarray) -> None:
    """Copy `count` elements of `array`, from `first_row`, to the first slots of a record's `field`."""
    for slot in range(count):
        field[np.uint64(slot)] = array[np.uint64(first_row + slot)]


@inline
def store_values(field: np.ndarray, count: int, array: np.ndarray, first_row: int) -> None:
    """Copy the first `count` slots of a record's `field` to `array`, from `first_row`."""
    for slot in range(count):
        array[np.uint64(first_row + slot)] = field[np.uint64(slot)]


def _make_read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _to_array(name: str, values: Any) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be a rectangular array, got {format_truncated(values)}") from None


def _to_cell_array(boards: Any) -> np.ndarray:
    """Return `boards` as a contiguous uint8 [n, 49]. Values that uint8 cannot hold are rejected."""
    array = _to_array("boards", boards)
    if array.ndim == 1 and (array.dtype.kind in "UO" or not array.size):
        digits = "".join(map(parse_board, array.tolist())).encode()
        return np.frombuffer(digits, np.uint8).reshape(-1, CELL_COUNT) - ord("0")
    if array.shape[1:] not in ((SIZE, SIZE), (CELL_COUNT,)) or array.dtype.kind not in "iuf":
        raise InputError(
            f"boards must be integers with the shape (n, 7, 7), got {array.dtype} with the shape {array.shape}"
        )
    array = array.reshape(-1, CELL_COUNT)
    with np.errstate(invalid="ignore"):
        cells = np.require(array, np.uint8, ["C", "A", "W"])
    if array.dtype != np.uint8 and (is_altered := cells != array).any():
        row, cell = np.argwhere(is_altered)[0]
        raise InputError(f"row {row}: a board cell must be an integer from 0 to 9, got {array[row, cell]}")
    return cells


@kernel
def _pack_and_validate(
    cells: np.ndarray, table: np.ndarray, max_disc: int, first_drops: int, least_drops: int
) -> int:
    """Pack `cells` [n, 49] into the planes of `table`. Return the first row that is not a valid position, or -1."""
    row_count = len(cells)
    for row in range(row_count):
        head, tail = _load_cells(cells, row * CELL_COUNT), _load_cells(cells, row * CELL_COUNT + _TAIL_START)
        if mask_to_bits((head > CRACKED) | (tail > CRACKED) | (head | tail < 0)):  # comparisons are signed
            row_count = row
            break
        for plane in range(NEXT):
            bit = 1 << plane
            table[plane, row] = mask_to_bits(head & bit != 0) | mask_to_bits(tail & bit != 0) << _TAIL_START
    for plane in range(NEXT):
        for row in range(row_count):
            table[plane, row] = _pad_rows(table[plane, row])

    first_invalid_row = row_count
    for row in range(row_count):  # a min-reduction with no early exit, so that it vectorizes
        board = _get_table_board(table, row)
        occupancy, level = get_occupancy(board), table[LEVEL, row]
        matching = find_matches(occupancy, board.ones, board.twos, board.fours) & ~board.gray
        is_invalid = ((find_floating_discs(occupancy) | matching) != 0) | (occupancy == ALL_CELLS)
        is_invalid |= (
            (table[NEXT, row] < 1) | (table[NEXT, row] > max_disc) | (level < 1) | (level > MAX_LEVEL)
        )
        level_length = max(first_drops + 1 - max(level, 1), least_drops)
        is_invalid |= (table[RISE, row] < 1) | (table[RISE, row] > level_length)
        first_invalid_row = min(first_invalid_row, row if is_invalid else row_count)
    return first_invalid_row if first_invalid_row < len(cells) else -1


@inline
def _pad_rows(bits: int) -> int:
    """Spread 49 bits from 7 to 8 for each row, by shifting the rows whose index has bit 2, 1 and then 0 set."""
    bits = bits & 0xFFFFFFF | (bits >> 28) << 32
    bits = bits & 0x3FFF00003FFF | (bits & 0x1FC0000FFFC000) << 2
    return bits & 0x7F007F007F007F | (bits & 0x3F803F803F80) << 1


@inline
def _get_table_board(table: np.ndarray, row: int) -> Board:
    return Board(table[ONES, row], table[TWOS, row], table[FOURS, row], table[GRAY, row])


@kernel
def _unpack_boards(table: np.ndarray, boards: np.ndarray) -> None:
    for row in range(len(boards)):
        write_cells(_get_table_board(table, row), boards[row])
