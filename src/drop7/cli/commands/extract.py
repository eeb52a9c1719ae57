"""`drop7 extract`."""

from pathlib import Path
from typing import Annotated

import typer

from drop7.cli.output import AsJson, print_json
from drop7.errors import InputError, format_truncated, make_unknown_name_error
lazy from drop7.fileio.atomic import write_new_file
lazy from drop7.formats.record_writer import serialize_game
lazy from drop7.results.seeds import format_seed
lazy from drop7.results.store.reader import SavedRun, open_run
lazy from drop7.specs import make_integer_parameter


def extract(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A saved run.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The recorded game to write.")],
    game: Annotated[str, typer.Option(metavar="GAME", help="A seed, a round's id, best or worst.")] = "best",
    policy: Annotated[
        str, typer.Option(help="One of the run's policies, by spec, label or number from 1.")
    ] = "1",
    as_json: AsJson = False,
) -> None:
    """Write one game of a saved run as a file, for replay or review.

    Example: drop7 extract my-run game.json --policy one-move --game 17
    """
    run = open_run(directory)
    manifest = run.manifest
    if policy.isdecimal():
        policy_index = make_integer_parameter(1, len(manifest.policies)).check("--policy", policy) - 1
    else:
        policy_index = run.get_policy_index(policy)
    index = _find_game_index(run, policy_index, game)
    replayed = run.game(policy_index, index)
    write_new_file(file, serialize_game(replayed).encode())

    if as_json:
        game_key = {"round": manifest.rounds[index]} if manifest.rounds else {"seed": replayed.seed}
        fields = {"score": replayed.score, "moves": replayed.moves, "game_over": replayed.game_over}
        print_json({"file": str(file), "policy": manifest.policies[policy_index]} | game_key | fields)
    else:
        game_name = manifest.describe_game(manifest.seeds[index])
        print(f"Wrote {file}: {game_name}, {replayed.score:,} points in {replayed.moves:,} moves.")


def _find_game_index(run: SavedRun, policy_index: int, selector: str) -> int:
    """Return the index of the game that `--game` selects."""
    rounds, seeds = run.manifest.rounds[: run.played], run.manifest.seeds[: run.require_games()]
    if selector in rounds:
        return rounds.index(selector)
    if selector in ("best", "worst"):
        sign = -1 if selector == "best" else 1
        candidates = []  # the signed score and the seed of each block's extreme game
        for (games,) in run.blocks(policy_indices=[policy_index]):
            index = (sign * games.scores).argmin()
            candidates.append((sign * games.scores[index], games.seeds[index]))
        return int(min(candidates)[1]) - seeds.start
    if rounds:
        raise make_unknown_name_error("round", selector, filter(str.isprintable, rounds))
    try:
        return make_integer_parameter(seeds[0], seeds[-1]).check("--game", selector) - seeds.start
    except InputError:
        span = f"from {format_seed(seeds[0])} to {format_seed(seeds[-1])}"
        raise InputError(
            f"--game must be best, worst or a seed {span}, got {format_truncated(selector)}"
        ) from None
