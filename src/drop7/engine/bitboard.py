"""The bitboard: four 64-bit planes, one for each binary digit of a cell (0 empty, 1-7, 8 solid, 9 cracked).

A cell is bit 8 * row + column, with row 0 on top, so ascending bits are in reading order. Bit 7 of each row stays
clear, so horizontal shifts do not wrap. The functions take either one board or one board per SIMD lane.
"""

from collections.abc import Sequence
from typing import NamedTuple

from drop7.jit.decorators import inline
from drop7.jit.simd import Lanes

SIZE = 7
SOLID, CRACKED = 8, 9

TOP_ROW = 0x7F
BOTTOM_ROW = TOP_ROW << 48
LEFT_COLUMN = 0x01010101010101
ALL_CELLS = TOP_ROW * LEFT_COLUMN

COLUMN_ORDER = (3, 2, 4, 1, 5, 0, 6)  # tie-break order: the earliest wins


class Board(NamedTuple):
    """The four planes of a board, or of one board per lane."""

    ones: Lanes  # for a gray disc, this bit means cracked
    twos: Lanes
    fours: Lanes
    gray: Lanes


@inline
def get_occupancy(board: Board) -> Lanes:
    """Return the plane of occupied cells."""
    return board.ones | board.twos | board.fours | board.gray


@inline
def get_legal_mask(board: Board) -> Lanes:
    """Return a mask with bit c set if column c is not full."""
    return ~get_occupancy(board) & TOP_ROW


@inline
def get_landing_cells(filled: Lanes) -> Lanes:
    """Return the lowest empty cell of each column, given the occupancy plane `filled`."""
    return ~filled & ((filled >> 8) | BOTTOM_ROW)


@inline
def get_row_flags(plane: Lanes, row: int) -> Lanes:
    """Return one row of `plane` as a byte per column, each 0 or 1."""
    return (((plane >> 8 * row) & TOP_ROW) * 0x40810204081) & LEFT_COLUMN


@inline
def get_row_cells(board: Board, row: int) -> Lanes:
    """Return one row of `board` as a byte per column, each holding the cell's digit."""
    low = get_row_flags(board.ones, row) | get_row_flags(board.twos, row) << 1
    return low | get_row_flags(board.fours, row) << 2 | get_row_flags(board.gray, row) << 3


@inline
def mirror_plane(plane: Lanes) -> Lanes:
    """Return `plane` with its columns reversed."""
    plane = (plane & 0x07070707070707) << 4 | (plane >> 4) & 0x07070707070707 | plane & 0x08080808080808
    return (plane & 0x11111111111111) << 2 | (plane >> 2) & 0x11111111111111 | plane & 0x2A2A2A2A2A2A2A


@inline
def mirror_board(board: Board) -> Board:
    """Return `board` with its columns reversed."""
    return Board(
        mirror_plane(board.ones),
        mirror_plane(board.twos),
        mirror_plane(board.fours),
        mirror_plane(board.gray),
    )


@inline
def get_differing_cells(a: Board, b: Board) -> Lanes:
    """Return the plane of cells in which `a` and `b` differ."""
    return (a.ones ^ b.ones) | (a.twos ^ b.twos) | (a.fours ^ b.fours) | (a.gray ^ b.gray)


@inline
def is_ordered_before(a: Board, b: Board) -> Lanes:
    """Return whether the digits of `a` are lexicographically less than those of `b`."""
    differing = get_differing_cells(a, b)
    first_difference = differing & -differing
    return _get_shifted_digit(a, first_difference) < _get_shifted_digit(b, first_difference)


@inline
def _get_shifted_digit(board: Board, cell: Lanes) -> Lanes:
    return board.ones & cell | (board.twos & cell) << 1 | (board.fours & cell) << 2 | (board.gray & cell) << 3


@inline
def find_matches(filled: Lanes, ones: Lanes, twos: Lanes, fours: Lanes) -> Lanes:
    """Return the cells whose number equals their row run or their column height. Callers mask out gray discs.

    Both lengths are computed bit-sliced for all cells at once, and compared with the three number planes.
    """
    # Row runs: `reachK` holds the left ends of the runs of length K or more.
    reach1 = filled & ~(filled << 1)
    pairs = filled & (filled >> 1)
    reach2 = reach1 & pairs
    reach3 = reach2 & (filled >> 2)
    reach4 = reach2 & (pairs >> 2)
    reach5 = reach4 & (filled >> 4)
    reach6 = reach4 & (pairs >> 4)
    reach7 = reach6 & (filled >> 6)
    # A length's twos digit flips at 2, 4 and 6, its ones digit at every step, and its fours digit at 4.
    run_twos = reach2 ^ reach4 ^ reach6
    run_ones = reach1 ^ reach3 ^ reach5 ^ reach7 ^ run_twos
    # Adding a run's left end carries through the run and clears it: the digit is broadcast, inverted.
    row_match = (ones ^ (filled + run_ones)) & (twos ^ (filled + run_twos)) & (fours ^ (filled + reach4))

    # Heights, likewise: a column is at least k high if its k-th cell from the bottom is filled.
    height_twos = (filled >> 40) ^ (filled >> 24) ^ (filled >> 8)
    height_ones = (filled >> 48) ^ (filled >> 32) ^ (filled >> 16) ^ filled ^ height_twos
    column_miss = (
        (ones ^ _broadcast_top_row(height_ones))
        | (twos ^ _broadcast_top_row(height_twos))
        | (fours ^ _broadcast_top_row(filled >> 24))
    )
    return filled & (row_match | ~column_miss)


@inline
def _broadcast_top_row(plane: Lanes) -> Lanes:
    """Return the top row of `plane`, repeated in every row."""
    return (plane & TOP_ROW) * LEFT_COLUMN


_PLANE_DIGITS = [
    str.maketrans({str(cell): str(cell >> plane & 1) for cell in range(10)}) for plane in range(4)
]


def pack_board(cells: str) -> Board:
    """Return the planes of a board given as 49 digits in reading order."""
    msb_first = "0".join([cells[start : start + SIZE] for start in range(0, 49, SIZE)])[::-1]
    return Board(*[int(msb_first.translate(digits), 2) for digits in _PLANE_DIGITS])


def unpack_board(board: Sequence[int]) -> str:
    """Return the 49 digits of a board given as four planes."""
    # Read as hexadecimal, a plane's binary digits land four bits apart, where the planes can be added.
    packed_digits = sum(int(f"{plane:b}", 16) << plane_index for plane_index, plane in enumerate(board))
    digits = f"{packed_digits:056x}"[::-1]
    return "".join([digits[start : start + SIZE] for start in range(0, 56, 8)])
