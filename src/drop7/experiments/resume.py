"""Replays saved games: those that failed, and a sample that shows whether the policies still play the same."""

import numpy as np

from drop7.errors import format_truncated
from drop7.experiments.experiment import Experiment, runs_user_code
from drop7.results.failure import get_failure_parts
from drop7.results.games import Games
from drop7.results.manifest import Manifest
from drop7.results.store.reader import SavedRun
from drop7.runners.pool import GamePool

_RECHECK_SECONDS = 1.0  # of all policies' recorded time; the minimum counts below may exceed it
_SAMPLE_SIZE = 16  # games: the maximum for a built-in policy, and the minimum for user code in a large run
_MAX_SAMPLE_SIZE = 256
_SAVED_PER_RECHECKED = 16  # the ratio that bounds the minimum in a small run


def retry_failed_games(games: Games, policy_index: int, pool: GamePool) -> Games:
    """Return `games` with each failed game played again from its start."""
    failed_indices = np.flatnonzero(games.failed).tolist()
    futures = [pool.submit(policy_index, games.seeds[index : index + 1]) for index in failed_indices]
    parts, start = [], 0
    for index, future in zip(failed_indices, futures, strict=True):
        parts += [games.get_slice(start, index), future.result()]
        start = index + 1
    return Games.join([*parts, games.get_slice(start, len(games))])


def find_replay_mismatch(
    saved: SavedRun, manifest: Manifest, experiment: Experiment, pool: GamePool, adds_games: bool
) -> str | None:
    """Replay the first games of `saved`, and describe the first that `experiment` does not reproduce.

    User code is always replayed, since no digest covers the files, environment and packages that it uses in play.
    A built-in policy is replayed if the run `adds_games`, unless it has a time limit. A subclass whose
    digest in `manifest` has changed is a mismatch without a replay.
    """
    if not saved.played:
        return None
    for number in map(str, range(1, len(experiment.policies) + 1)):
        if manifest.classes.get(number) != saved.manifest.classes.get(number):
            return f"the code of the class of policy {number}; if it plays as before, add --no-recheck"
    block, replays = next(saved.blocks(0, _MAX_SAMPLE_SIZE)), []
    for index, (policy, games) in enumerate(zip(experiment.policies, block, strict=True)):
        count = int(_RECHECK_SECONDS / len(block) * len(games) / max(games.seconds, 1e-9))
        if runs_user_code(policy):
            count = max(count, min(1 + saved.played // _SAVED_PER_RECHECKED, _SAMPLE_SIZE))
        elif adds_games and policy.is_reproducible:
            count = min(max(count, 1), _SAMPLE_SIZE)
        else:
            continue
        seeds = games.seeds[:count]
        chunks = np.array_split(seeds, min(len(seeds), pool.worker_count))
        replays.append((index, [pool.submit(index, chunk) for chunk in chunks]))
    for policy_index, futures in replays:
        replayed = Games.join([future.result() for future in futures])
        for index, seed in enumerate(replayed.seeds.tolist()):
            game_name = saved.manifest.describe_game(seed)
            if mismatch := _describe_mismatch(block[policy_index], replayed, index, game_name):
                return (
                    f"the play of policy {policy_index + 1}, {mismatch};"
                    " if the policy is unchanged but random or timed, add --no-recheck"
                )
    return None


def _describe_mismatch(saved: Games, replayed: Games, index: int, game_name: str) -> str | None:
    """Compare the games at `index`. One that had failed is compared up to its failure."""
    count = min(saved.moves[index], replayed.moves[index])
    if len(moves := np.flatnonzero(saved.columns(index)[:count] != replayed.columns(index)[:count])):
        return f"from move {moves[0] + 1} of {game_name}"
    if saved.failed[index] and count == saved.moves[index]:
        return None
    if replayed.failed[index]:
        cause = get_failure_parts(replayed.failures[int(saved.seeds[index])])[0]
        return f"which now fails in {game_name} ({format_truncated(cause, 200)})"
    if (saved.scores[index], saved.moves[index]) != (replayed.scores[index], replayed.moves[index]):
        return f"in the score of {game_name}"
    if (
        saved.luck is not None
        and replayed.luck is not None
        and abs(saved.luck[index] - replayed.luck[index]) > 1
    ):
        return f"in the luck of {game_name}"
    return None
