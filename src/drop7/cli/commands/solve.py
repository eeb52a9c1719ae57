"""`drop7 solve`."""

import os
from itertools import batched
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from drop7.cli.game_options import RoundOption, SaveFile, SequenceFile, validate_game_options
from drop7.cli.output import AsJson, make_console, print_json
from drop7.cli.screen import print_result, summarize_game
from drop7.errors import InputError
from drop7.fileio.paths import expand_user_path, format_path
lazy from drop7.fileio.json_input import decode_text, read_file
lazy from drop7.formats.record_reader import parse_game
lazy from drop7.formats.record_writer import save_game
lazy from drop7.formats.rounds import Round, load_round
lazy from drop7.formats.sequence import load_sequence
lazy from drop7.game.game import Game
lazy from drop7.game.script import Script
lazy from drop7.solver.solve import Solution, SolveInterrupted
lazy from drop7.solver.solve import solve as solve_game

_COLUMNS_PER_LINE = 30


def solve(
    sequence: SequenceFile = None,
    round: RoundOption = None,
    start_file: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="GAME", help="Continue this saved game or move list of the same discs."
        ),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Wall-clock time to search. Default: 60.")
    ] = None,
    simulations: Annotated[
        int | None, typer.Option(metavar="N", help="Simulate N moves instead, for a reproducible result.")
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="K", help="Threads. Default: all cores.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of the search's random numbers.")] = 0,
    save: SaveFile = None,
    as_json: AsJson = False,
) -> None:
    """Search for the best score in a game whose discs are all known.

    The solver sees every future disc and hidden number, so its scores are not comparable with a policy's.
    Ctrl-C keeps the best line so far.

    Example: drop7 solve --round gauntlet-01 --seconds 60 --save solved.json
    """
    if (sequence is None) == (round is None):
        raise InputError("give either --sequence FILE or --round ID_OR_FILE")
    validate_game_options(0, save)
    if save and not os.access(f"{expand_user_path(save).parent}{os.sep}", os.W_OK):
        raise InputError(f"cannot write {format_path(save)}: its directory is missing or read-only")
    script = None if sequence is None else load_sequence(sequence)
    scripted_round = None if round is None else load_round(round)
    if start_file:
        game = read_file(start_file, lambda content: _parse_start(content, script, scripted_round))
    else:
        game = scripted_round.create_game() if scripted_round else Game(ruleset="sequence", script=script)

    def output_solution(solution: Solution, is_interrupted: bool) -> None:
        try:
            if save:
                save_game(solution.game, save, overwrite=False)
        finally:  # the line is printed even if it cannot be saved
            if as_json:
                print_json(_summarize_solution(solution, scripted_round) | {"interrupted": is_interrupted})
            else:
                _print_solution(solution, game.moves)

    console = make_console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task("", total=1)

            def show_progress(fraction: float, best: Game) -> None:
                description = f"{best.score:,} points in {best.moves:,} moves"
                progress.update(task, completed=fraction, description=description)

            solution = solve_game(
                game, seconds, simulations=simulations, workers=workers, seed=seed, on_progress=show_progress
            )
    except SolveInterrupted as interrupt:
        output_solution(interrupt.solution, is_interrupted=True)
        raise
    output_solution(solution, is_interrupted=False)


def _parse_start(content: bytes, script: Script | None, round: Round | None) -> Game:
    """Return the game of `script` or `round` after the moves in `content`, a move list or a saved game."""
    if '"discs"' not in decode_text(content):
        return parse_game(content, sequence=script, round=round)
    # A saved game holds only the discs that it used, so its moves are replayed on the whole script.
    saved = parse_game(content)
    game = round.create_game(saved.ruleset) if round else Game(ruleset=saved.ruleset, script=script)
    for number, expected in enumerate(saved.history, 1):
        if game.next != expected.disc or game.step(expected.column).board != expected.board:
            raise InputError(f"at move {number:,}, this game differs from the Sequence file or round")
    return game


def _summarize_solution(solution: Solution, round: Round | None) -> dict[str, object]:
    """Return the JSON of `solution`, which `replay` accepts as a move list."""
    return summarize_game(solution.game) | {
        "round": round.id if round else None,
        "finished": solution.finished,
        "seconds": solution.seconds,
        "simulations": solution.simulations,
    }


def _print_solution(solution: Solution, first_index: int) -> None:
    """Print the columns of `solution` from move `first_index` on, counted from 1, and its result."""
    console = make_console()
    console.print("Move  Columns", style="bold")
    for index, columns in enumerate(batched(solution.columns[first_index:], _COLUMNS_PER_LINE, strict=False)):
        groups = ["".join(str(column + 1) for column in group) for group in batched(columns, 5, strict=False)]
        console.print(f"{first_index + index * _COLUMNS_PER_LINE + 1:>4}  {' '.join(groups)}")
    print_result(console, solution.game, "Out of data" if solution.finished else "Unfinished")
    console.print(
        f"Simulated {solution.simulations:,} moves in {solution.seconds:.1f} s."
        " The solver knew every disc, so this is not a policy's score."
    )
