"""`drop7 serve`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from drop7.cli.output import AsJson, print_json
from drop7.errors import InputError, format_truncated
from drop7.extras import require_extra
lazy from drop7.fileio.paths import expand_user_path
lazy from drop7.runtime.signals import exit_on_interrupt
lazy from drop7.web.library import GameLibrary
lazy from drop7.web.server import Playground


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 7777,
    host: Annotated[
        str | None,
        typer.Option(help="Listen on this address, behind random tokens. 0.0.0.0 lets a phone connect."),
    ] = None,
    runs: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="Browse the saved runs in this directory.")
    ] = None,
    library: Annotated[
        Path | None,
        typer.Option(metavar="DIRECTORY", help="Keep the game library here. Default: your data directory."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Start the playground: play, watch planners, analyse a board, review a game.

    Example: drop7 serve --runs results
    """
    require_extra("web", "fastapi", "uvicorn", "psutil")
    runs = runs and expand_user_path(runs)
    if runs is not None and not runs.is_dir():
        raise InputError(f"--runs must be a directory, and {format_truncated(str(runs), 200)} is not one")
    game_library = GameLibrary(library and expand_user_path(library)).initialize()
    playground = Playground(game_library, host, port, runs)
    with exit_on_interrupt():  # Ctrl-C must not wait for a thread that is compiling
        _print_links(playground, game_library, host, as_json)
        playground.run()


def _print_links(playground: Playground, game_library: GameLibrary, host: str | None, as_json: bool) -> None:
    if as_json:
        urls = {"url": playground.links[0], "urls": playground.links, "owner_urls": playground.owner_links}
        print_json(urls | {"library": str(game_library.path)})
    else:
        print(*[f"The playground is at {link}" for link in playground.links], sep="\n")
        if host is not None:
            print(
                "Anyone on your network who has that link can use it, with a separate game library for each browser."
            )
            print(
                *[f"With your own games, for your devices only: {link}" for link in playground.owner_links],
                sep="\n",
            )
        print(f"Games are saved in {game_library.path}. Ctrl-C stops the server.")
    sys.stdout.flush()
