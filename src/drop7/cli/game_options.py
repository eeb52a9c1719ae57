"""The options of the commands that read or write a game."""

import os
from pathlib import Path
from typing import Annotated

import typer

from drop7.errors import InputError
from drop7.fileio.paths import expand_user_path, format_path

MAX_DELAY_SECONDS = 10

Delay = Annotated[
    float,
    typer.Option(
        help=f"Seconds for each frame of animation on a terminal, up to {MAX_DELAY_SECONDS}; 0 for none."
    ),
]
SequenceFile = Annotated[
    Path | None,
    typer.Option("--sequence", help="Sequence mode, with the discs in this file.", metavar="FILE"),
]
RoundOption = Annotated[
    str | None,
    typer.Option(
        "--round", help="A scripted round: gauntlet-01 to gauntlet-08, or a file.", metavar="ID_OR_FILE"
    ),
]
SaveFile = Annotated[
    Path | None, typer.Option("--save", help="Write the game to this new file.", metavar="FILE")
]


def validate_game_options(delay: float, save: Path | None) -> None:
    """Raise `InputError` if `delay` is out of range, or the file `save` exists."""
    if not 0 <= delay <= MAX_DELAY_SECONDS:
        raise InputError(f"the delay must be from 0 to {MAX_DELAY_SECONDS} seconds, got {delay}")
    if save is not None and os.path.lexists(expand_user_path(save)):
        raise InputError(f"{format_path(save)} already exists; save the game under a new name")
