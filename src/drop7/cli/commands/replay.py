"""`drop7 replay`."""

from pathlib import Path
from typing import Annotated

import typer

from drop7.cli.game_options import Delay, RoundOption, SaveFile, SequenceFile, validate_game_options
from drop7.cli.output import AsJson, make_console, print_json
from drop7.cli.screen import animate_moves, format_move, print_result, summarize_game
from drop7.errors import InputError
lazy from drop7.formats.record_reader import GAME_FORMAT, load_game
lazy from drop7.formats.record_writer import save_game


def replay(
    file: Annotated[
        Path,
        typer.Argument(
            help="A recorded game, or a drop7-bench replay or entry. With --sequence or --round, a move list."
        ),
    ],
    sequence: SequenceFile = None,
    round: RoundOption = None,
    moves: Annotated[bool, typer.Option("--moves", help="List every move.")] = False,
    delay: Delay = 0.12,
    save: SaveFile = None,
    format: Annotated[
        str | None, typer.Option(help="For --save: drop7-game-v1, the default, or drop7-recorded-game-v2.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Validate, score and animate a game file.

    Example: drop7 replay my-game.json --moves
    """
    validate_game_options(delay, save)
    if format and not save:
        raise InputError("--format requires --save FILE")
    game = load_game(file, sequence=sequence, round=round)
    if save:
        save_game(game, save, format or GAME_FORMAT, overwrite=False)
    if as_json:
        print_json(summarize_game(game))
        return
    console = make_console()
    if moves:
        print("\n".join(format_move(number, outcome) for number, outcome in enumerate(game.history, 1)))
    try:
        if console.is_terminal and delay:
            console.print("The file is valid. Ctrl-C skips to the end.", style="dim")
            animate_moves(console, game.history, delay)
    finally:
        print_result(console, game, "Unfinished")
