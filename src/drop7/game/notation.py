"""Board notation: the internal string of 49 digits, and the one parser of the forms that users supply."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from drop7.engine.bitboard import SIZE, find_matches, get_occupancy, pack_board
from drop7.errors import InputError, format_truncated
from drop7.jit.decorators import inline
from drop7.jit.simd import Lanes

type BoardLike = str | Sequence[Any] | np.ndarray

CELL_COUNT = SIZE * SIZE
EMPTY_ROW = "0" * SIZE
EMPTY_BOARD = "0" * CELL_COUNT
MAX_BOARD_TEXT_LENGTH = 4000

_SYMBOLS_TO_DIGITS = str.maketrans(".#+", "089")
_COLUMN_LABELS = list("1234567")  # printed under a board; as a row it is never settled, since the 7 would pop
_ARRAY_SYNTAX = re.compile(
    r"\b(?:np\.|numpy\.|torch\.)?(?:array|tensor)(?=\()|\b(?:dtype|device)=[\w.:']+|\bnp\.\w+\(([\d.]+)\)|[\"'`]"
)
_FLOAT_CELL = re.compile(r"\d\.0*(e\+00)?")


class UnsettledBoardError(InputError):
    """A board has floating discs, or discs that should have popped. `cells` holds their indices, 0-48."""

    cells: tuple[int, ...] = ()


def parse_board(board: BoardLike) -> str:
    """Return the 49 digits of `board`, which need not be settled. Empty top rows may be omitted.

    `board` is an array, nested lists or text. In text, `.`, `#` and `+` stand for 0, 8 and 9; slashes, line ends
    or brackets separate rows; and spaces, commas, semicolons or bars may separate cells.
    """
    text = board if isinstance(board, str) else _format_array(board)
    if len(text) == CELL_COUNT and text.isascii() and text.isdigit():
        return text
    if len(text) > MAX_BOARD_TEXT_LENGTH:
        raise InputError(f"a board has 49 cells, but this text has {len(text):,} characters")
    # NFKC expands U+2026, which autocorrect makes of three dots.
    text = unicodedata.normalize("NFKC", text.removeprefix("\ufeff"))
    rows = [row.translate(_SYMBOLS_TO_DIGITS) for row in _split_text(text)]
    cells = "".join(rows)
    if invalid := re.search(r"[^0-9]", cells):
        raise InputError(
            "a board cell must be a digit, . (empty, 0), # (gray, 8) or + (cracked, 9),"
            f" got {format_truncated(invalid[0])}"
        )
    if len(rows) > 1:
        for number, row in enumerate(rows, 1):
            if len(row) % SIZE:
                raise InputError(
                    f"row {number} of the board, {format_truncated(row)}, has {len(row)} cells, not 7"
                )
    if not cells or len(cells) % SIZE or len(cells) > CELL_COUNT:
        raise InputError(f"a board has 49 cells, or fewer complete rows of 7, but this one has {len(cells)}")
    return cells.rjust(CELL_COUNT, "0")


def parse_settled_board(board: BoardLike) -> str:
    """Return the 49 digits of `board`. Raises `UnsettledBoardError` if a disc would fall or pop."""
    cells = parse_board(board)
    planes = pack_board(cells)
    occupancy = get_occupancy(planes)
    if floating := find_floating_discs(occupancy):
        raise _make_unsettled_error(floating, "is floating; rows are written from the top down")
    if matching := find_matches(occupancy, planes.ones, planes.twos, planes.fours) & ~planes.gray:
        raise _make_unsettled_error(matching, "matches its row or column, so it should already have popped")
    return cells


def parse_live_board(board: BoardLike) -> str:
    """Return the 49 digits of `board`, which must be settled and have a legal column."""
    cells = parse_settled_board(board)
    if "0" not in cells:
        raise InputError("the board is full, so the game is over")
    return cells


@inline
def find_floating_discs(occupancy: Lanes) -> Lanes:
    """Return the plane of the discs that have an empty cell directly below."""
    return occupancy & ~(occupancy >> 8) & (2**48 - 1)


def split_rows(board: str) -> list[str]:
    """Return the seven rows of a 49-digit `board`, top first."""
    return [board[start : start + SIZE] for start in range(0, CELL_COUNT, SIZE)]


def format_board(board: str) -> str:
    """Return the non-empty rows of a 49-digit `board`, joined by slashes."""
    return "/".join(row for row in split_rows(board) if row != EMPTY_ROW) or EMPTY_ROW


def format_cell(cell: int) -> str:
    """Return the 1-based location of the index `cell`, for a message."""
    row, column = divmod(cell, SIZE)
    return f"column {column + 1}, row {SIZE - row} from the bottom"


def get_bit_index(cell: int) -> int:
    """Return the bit of a plane that holds the index `cell`."""
    return cell + cell // SIZE


def list_cells(plane: int) -> tuple[int, ...]:
    """Return the indices of the cells that are set in `plane`, in reading order."""
    return tuple(cell for cell in range(CELL_COUNT) if plane >> get_bit_index(cell) & 1)


def list_gray_cells(board: str) -> list[int]:
    """Return the indices of the solid and cracked gray discs in a string of digits."""
    return [cell for cell, digit in enumerate(board) if digit in "89"]


def _format_array(board: Any) -> str:
    """Return the text form of an array of cells, or of a list of row strings."""
    try:
        cells = np.asarray(board)
    except ValueError:
        raise InputError("the rows of a board must each have 7 cells") from None
    if cells.dtype.kind == "U" and 0 < cells.size <= CELL_COUNT:
        return str(cells.tolist())
    if cells.dtype.kind not in "iuf" or not cells.ndim:
        raise InputError(f"a board must be text or an array of integers, got {format_truncated(board)}")
    if cells.size > CELL_COUNT or (cells.ndim > 1 and cells.shape[-1] not in (SIZE, CELL_COUNT)):
        raise InputError(f"a board must have the shape (7, 7), got {cells.shape}")
    values = cells.ravel().tolist()
    if invalid := [value for value in values if value not in range(10)]:
        raise InputError(f"a board cell must be an integer from 0 to 9, got {invalid[0]}")
    return "".join([str(int(value)) for value in values])


def _split_text(text: str) -> list[str]:
    """Return the rows of a board's text, with one character for each cell."""
    text = _ARRAY_SYNTAX.sub(lambda match: match[1] or "", text)
    if re.search(r"[\[(]", text):  # printed arrays wrap their lines anywhere
        text = re.sub(r"[\[\]()]", "/", " ".join(text.split()))
    if "," in text:
        text = text.replace(";", "/")
    lines = [tokens for line in text.replace("/", "\n").splitlines() if (tokens := _split_line(line))]
    all_tokens = [token for tokens in lines for token in tokens]
    is_one_row_per_token = len(all_tokens) <= SIZE and all(len(token) == SIZE for token in all_tokens)
    if all(map(_FLOAT_CELL.fullmatch, all_tokens)) and not is_one_row_per_token:
        lines = [[token[0] for token in tokens] for tokens in lines]
    if len(lines) > 1 and lines[-1] == _COLUMN_LABELS:
        lines.pop()
    rows = []
    for tokens in lines:
        rows += ["".join(tokens)] if all(len(token) == 1 for token in tokens) else tokens
    return rows


def _split_line(line: str) -> list[str]:
    for separator in ",;\t":
        fields = [field.strip() for field in line.split(separator)]
        if len(fields) == SIZE and max(map(len, fields)) == 1:
            return [field or "0" for field in fields]  # a spreadsheet's row, whose empty cells may be blank
    return re.findall(r"[^\s,;|]+", line)


def _make_unsettled_error(plane: int, reason: str) -> UnsettledBoardError:
    cells = list_cells(plane)
    error = UnsettledBoardError(f"the disc in {format_cell(cells[0])}, {reason}")
    error.cells = cells
    return error
