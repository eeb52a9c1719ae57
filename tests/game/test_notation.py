"""The board parser accepts every form in which users hold a board."""

import json
import re

import numpy as np
import pytest

from drop7 import InputError, Position
from drop7.cli.output import render_board
from drop7.game.notation import UnsettledBoardError, parse_board

BOARD = "0" * 28 + "0005000" + "0046900" + "8888888"
CELLS = np.array(list(BOARD), np.uint8).reshape(7, 7)


def format_rows(separator, empty="0"):
    return "\r\n".join(separator.join(str(cell or empty) for cell in row) for row in CELLS)


@pytest.mark.parametrize(
    "board",
    [
        BOARD,
        "0005000/0046900/8888888",
        "/...5.../..469../8888888/",
        "...5... ..46+.. #######",
        "...5...\r\n..469..\r\n\r\n8888888\r\n",
        "\ufeff  ...5... / ..469.. /\t8888888\n",
        ". . . 5 . . .\n. . 4 6 9 . .\n8 8 8 8 8 8 8",
        "000500000469008888888",
        "0005000, 0046900, 8888888",
        ",".join(BOARD),
        "[0,0,0,5,0,0,0; 0,0,4,6,9,0,0; 8,8,8,8,8,8,8]",
        *(format_rows(separator, empty) for separator in ",;\t" for empty in ("0", "")),
        format_rows(" | "),
        format_rows(",") + "\n,,,,,,\n",
        "\u20265\u2026/..469../8888888",
        render_board(BOARD).plain,
        "\n".join(render_board(BOARD).plain.splitlines()[4:]),
        *(
            convert(cells)
            for cells in (CELLS, CELLS[4:], CELLS.ravel(), CELLS.astype(np.float32), CELLS.astype(int))
            for convert in (np.asarray, np.ndarray.tolist, str, repr, lambda cells: str(cells.tolist()))
        ),
        str(list(CELLS.ravel())),
        str(tuple(map(tuple, CELLS.tolist()))),
        json.dumps(CELLS.tolist(), indent=2),
        "\n".join(" ".join(f"{cell:.18e}" for cell in row) for row in CELLS),
        f"tensor({CELLS.tolist()}, device='cuda:0', dtype=torch.uint8)",
        Position(BOARD, 4, 5).rows,
        str(Position(BOARD, 4, 5).rows),
        [list("...5..."), list("..46+.."), list("#######")],
    ],
    ids=lambda _: "",
)
def test_every_form_gives_the_same_board(board):
    assert Position(board, 4, 5).board == BOARD


@pytest.mark.parametrize(
    ("board", "message"),
    [
        ("888888", "this one has 6"),
        ("0" * 56, "this one has 56"),
        ("", "this one has 0"),
        ([], "this one has 0"),
        ("000500/08888888", "row 1 of the board"),
        ("0 0 0 5 0 0\n0 8 8 8 8 8 8 8", "row 1 of the board"),
        ("[[0, 0, 0, 5, 0, 0], [0, 8, 8, 8, 8, 8, 8, 8]]", "row 1 of the board"),
        ("0 0 0 10 0 0", "row 1 of the board"),
        ("0 0 0 -1 0 0 0", "got '-'"),
        ("888x888", "got 'x'"),
        ("8" * 10**6, "1,000,000 characters"),
        (None, "a board must be text or an array"),
        (8888888, "a board must be text or an array"),
        (CELLS > 0, "a board must be text or an array"),
        (CELLS / 9, "an integer from 0 to 9, got 0.55"),
        (CELLS - np.int64(1), "got -1"),
        (CELLS[:, :6], "got (7, 6)"),
        ([CELLS, CELLS], "got (2, 7, 7)"),
        ([[0] * 6, [8] * 8], "must each have 7 cells"),
        (CELLS[::-1], "rows are written from the top down"),
    ],
    ids=lambda _: "",
)
def test_invalid_board_names_the_cause(board, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Position(board, 4, 5)


@pytest.mark.parametrize(("board", "cells"), [("5005000/0880888", (35, 38)), ("2002000/8888888", (35, 38))])
def test_unsettled_board_lists_the_offending_cells(board, cells):
    assert len(parse_board(board)) == 49
    with pytest.raises(UnsettledBoardError) as raised:
        Position(board, 4, 5)
    assert raised.value.cells == cells
