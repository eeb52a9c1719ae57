"""`drop7 rounds`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from drop7.cli.comparison_output import (
    Details,
    Out,
    Recheck,
    RetryFailed,
    Workers,
    run_and_show,
    show_comparison,
)
from drop7.cli.output import AsJson, LevelBonus, make_console, make_table, print_json
from drop7.errors import InputError
from drop7.fileio.paths import expand_user_path, translate_os_errors
lazy from drop7.fileio.atomic import write_new_file
lazy from drop7.formats.record_writer import serialize_game
lazy from drop7.formats.rounds import Round, compute_checksum, gauntlets, load_round
lazy from drop7.game.game import Game
lazy from drop7.results.comparison import Comparison
lazy from drop7.results.games import replay_game
lazy from drop7.runners.scripted import validate_rounds


def rounds(
    policies: Annotated[
        list[str] | None,
        typer.Argument(metavar="POLICY", help="Each is compared with the first. See drop7 policies."),
    ] = None,
    round_names: Annotated[
        list[str] | None,
        typer.Option(
            "--round",
            metavar="ID_OR_FILE",
            help="gauntlet-01 to gauntlet-08, or a round file; repeatable. Default: all gauntlets.",
        ),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIRECTORY", help="Write each round and each game as a file. Needs no policy."),
    ] = None,
    level_bonus: LevelBonus = None,
    ruleset: Annotated[str, typer.Option(help="hardcore, with any changed rules.")] = "hardcore",
    workers: Workers = None,
    out: Out = None,
    retry_failed: RetryFailed = False,
    recheck: Recheck = True,
    details: Details = False,
    as_json: AsJson = False,
) -> None:
    """Compare policies on scripted rounds, which fix every disc and hidden number.

    Example: drop7 rounds one-move open-loop-beam
    """
    if not (policies or save):
        raise InputError("name a policy to play the rounds, or give --save DIRECTORY to write them as files")
    selected_rounds = validate_rounds(map(load_round, round_names) if round_names else gauntlets())
    if save:
        save = expand_user_path(save)
        with translate_os_errors("create", save):
            save.mkdir(parents=True, exist_ok=True)
        input_files = {expand_user_path(name).resolve() for name in round_names or ()}
        for round in selected_rounds:
            if (file := save / f"{round.id}.json").resolve() not in input_files:
                write_new_file(file, round.to_json().encode())
    if not policies:
        if as_json:
            print_json({"rounds": [round.id for round in selected_rounds], "folder": str(save)})
        else:
            print(f"The rounds are in {save}")
        return

    def print_results(comparison: Comparison, details: bool, as_json: bool) -> None:
        results = list(_iterate_results(comparison, selected_rounds))
        if as_json:
            print_json(comparison.to_json() | {"results": [row for _, _, row in results]})
        else:
            _print_games([row for _, _, row in results])
            show_comparison(comparison, details, as_json)
        for number, game, row in results:
            if save:
                write_new_file(save / f"{row['round']}.policy-{number}.json", serialize_game(game).encode())

    run_and_show(
        policies,
        details,
        as_json,
        print_results,
        rounds=selected_rounds,
        level_bonus=level_bonus,
        ruleset=ruleset,
        workers=workers,
        out=out,
        retry_failed=retry_failed,
        recheck=recheck,
        keep_games=True,
    )


def _iterate_results(
    comparison: Comparison, selected_rounds: Sequence[Round]
) -> Iterator[tuple[int, Game, dict[str, Any]]]:
    """Yield each game's policy number (from 1), its replay, and its result row."""
    for index in range(comparison.played):
        for policy_index, games in enumerate(comparison.games):
            game = replay_game(games, index, selected_rounds)
            row = {
                "round": selected_rounds[index].id,
                "policy": comparison.policies[policy_index].policy,
                "score": game.score,
                "moves": game.moves,
                "clears": int(games.clears[index]),
                "reveals": int(games.reveals[index]),
                "longest_chain": game.longest_chain,
                "censored": bool(games.censored[index]),
                "failure": games.failures.get(index),
                "final_board": game.board,
                "columns": game.columns,
                "checksum": compute_checksum(game),
            }
            yield policy_index + 1, game, row


def _print_games(rows: list[dict[str, Any]]) -> None:
    table, previous_id = make_table("Round", "Policy", "Score", "Moves", "Checksum", "", text_columns=2), None
    for row in rows:
        ending = "failed" if row["failure"] else "censored" if row["censored"] else ""
        name, previous_id = row["round"] * (row["round"] != previous_id), row["round"]
        table.add_row(name, row["policy"], f"{row['score']:,}", f"{row['moves']:,}", row["checksum"], ending)
    make_console().print(table, "")
