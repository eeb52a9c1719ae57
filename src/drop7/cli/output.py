"""Shared options and output helpers of the commands: consoles, JSON, tables and boards."""

import json
from collections.abc import Container
from typing import Annotated, Any

import typer
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
LevelBonus = Annotated[
    int | None,
    typer.Option(metavar="B", help="Points for a rise. Default: the ruleset's, 17,000 in Hardcore."),
]
RulesetSpec = Annotated[
    str, typer.Option(metavar="RULES", help="hardcore, classic, blitz or normal, with any keys.")
]

_DISC_STYLES = {
    "1": "bold black on green3",
    "2": "bold black on yellow3",
    "3": "bold black on dark_orange",
    "4": "bold white on red3",
    "5": "bold white on purple",
    "6": "bold black on deep_sky_blue1",
    "7": "bold white on blue3",
    "8": "white on grey35",
    "9": "black on grey66",
    "0": "dim",
}
_DISC_SYMBOLS = {"0": ".", "8": "#", "9": "+"}
BOARD_LEGEND = "# gray, + cracked gray"


def make_console(stderr: bool = False) -> Console:
    """Return a console that never interprets text as markup, and does not wrap unless it is a terminal."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400
    return console


def print_json(content: dict[str, Any]) -> None:
    """Print `content` as one line of strict JSON."""
    print(json.dumps(content, allow_nan=False))


def make_table(*headings: str, text_columns: int = 1) -> Table:
    """Return an empty table whose first `text_columns` are left-aligned, and the others right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < text_columns else "right", overflow="fold")
    return table


def render_disc(cell: str) -> Text:
    """Return the digit `cell` as three coloured characters."""
    return Text(f" {_DISC_SYMBOLS.get(cell, cell)} ", _DISC_STYLES[cell])


def render_board(board: str, highlighted_cells: Container[int] = ()) -> Text:
    """Return the 49-digit `board` as a grid above the column labels 1-7, with `highlighted_cells` marked."""
    cells = [
        Text(f"*{cell}*", "bold reverse") if index in highlighted_cells else render_disc(cell)
        for index, cell in enumerate(board)
    ]
    rows = [Text().join(cells[start : start + 7]) for start in range(0, 49, 7)]
    return Text("\n").join([*rows, Text("".join(f" {number} " for number in range(1, 8)), "underline")])
