"""Plays games in chunks on a pool of threads. Results are independent of the number of threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any, Protocol

import numpy as np

from drop7 import registry
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.planners.base import Policy
from drop7.results.games import Games, PairedGames
from drop7.results.seeds import DEFAULT_MAX_MOVES, Seeds, to_seed_array, validate_max_moves, validate_seeds
from drop7.runners.gathering import SplittingPool, build_runner, compute_gathered_chunk_size, split_evenly
from drop7.runners.seeded import SeededRunner
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.job import Job
from drop7.runtime.thread_pool import DaemonPool, resolve_worker_count

_MAX_CHUNK_COST = 1e5  # of one move in each of a chunk's games, so that a chunk takes a fraction of a second
_MAX_CHUNK_MOVES, _MAX_CHUNK_SIZE = 2**23, 4096
_MAX_PENDING_CHUNKS = 32  # per worker, so that one long game leaves no worker idle
_MAX_PENDING_GAMES = 2**19  # bounds their memory


class GameRunner(Protocol):
    """Plays one policy's games. It is used by one thread at a time."""

    def play(self, seeds: np.ndarray, cancel: CancelFlag) -> Games:
        """Play one game for each of `seeds`. Raise Cancelled once `cancel` is set."""


class GamesFuture(Protocol):
    """The pending games of one chunk."""

    def result(self) -> Games:
        """Wait for the games, and return them."""


class GamePool(Protocol):
    """Workers that play chunks of seeds."""

    worker_count: int

    def submit(self, policy_index: int, seeds: Seeds) -> GamesFuture:
        """Queue the games of the policy at `policy_index` on `seeds`."""

    def close(self) -> None:
        """Cancel all queued and running games."""


def play_games(
    policy: Any,
    seeds: Iterable[int],
    workers: int | None = None,
    level_bonus: int | None = None,
    *,
    ruleset: Ruleset | str = HARDCORE,
    max_moves: int = DEFAULT_MAX_MOVES,
) -> Games:
    """Play one game for each seed.

    Args:
        policy: A spec, a policy or a function.
        seeds: A range or a sequence of integers from 0 to 2**32 - 1.
        workers: The number of threads. The default is all cores.
        level_bonus: Points for a rise. The default is the policy's, or else the ruleset's.
        ruleset: A ruleset or its spec.
        max_moves: The move at which a live game is censored.

    Returns:
        The games, in the order of `seeds`. A failure of the policy ends that game only, and is in `failures`.

    Raises:
        InputError: An argument is invalid, or the policy does not support the ruleset.
    """
    resolved = registry.policy(policy, level_bonus)
    rules = resolve_ruleset(ruleset).with_bonus(resolved.level_bonus)
    max_moves = validate_max_moves(max_moves)
    runner_factory = partial(SeededRunner, resolved, rules, max_moves)
    return play_in_threads(runner_factory, resolved, rules, validate_seeds(seeds), max_moves, workers)


def play_in_threads(
    runner_factory: Callable[[], GameRunner],
    policy: Policy,
    rules: Ruleset,
    seeds: Seeds,
    max_moves: int,
    workers: int | None,
) -> Games:
    """Play `seeds` on `workers` threads, each with a runner from `runner_factory`."""
    with closing(ThreadGamePool([partial(build_runner, runner_factory, policy, rules)], workers)) as pool:
        size = compute_chunk_size(policy, len(seeds), max_moves, pool.worker_count)
        chunks = (seeds[start : start + size] for start in range(0, len(seeds), size))
        gathered_blocks = iterate_gathered_games(pool, [policy], rules, seeds, max_moves)
        blocks = gathered_blocks or iterate_paired_games(pool, 1, chunks)
        return Games.join([games for (games,) in blocks])


class ThreadGamePool:
    """A pool on this machine. Construction compiles the kernels on the calling thread, which receives Ctrl-C."""

    def __init__(self, factories: Sequence[Callable[[], GameRunner]], workers: int | None) -> None:
        self.worker_count = resolve_worker_count(workers)
        self._runners, self._cancel, self._job = RunnerPool(factories), CancelFlag(), Job(self.worker_count)
        self._pool = DaemonPool(self.worker_count, self._job.adopt_thread)

    def submit(self, policy_index: int, seeds: Seeds) -> Future[Games]:
        return self._pool.submit(self._runners.play, policy_index, seeds, self._cancel)

    def close(self) -> None:
        self._cancel.set()
        self._pool.close()
        self._job.close()


class RunnerPool:
    """Reuses each policy's runners across threads, and builds another only when all are in use."""

    def __init__(self, factories: Sequence[Callable[[], GameRunner]]) -> None:
        self._factories, self._idle_runners = factories, [[factory()] for factory in factories]

    def play(self, policy_index: int, seeds: Seeds, cancel: CancelFlag) -> Games:
        """Play `seeds` with an idle runner of the policy."""
        try:
            runner = self._idle_runners[policy_index].pop()
        except IndexError:
            runner = self._factories[policy_index]()
        games = runner.play(to_seed_array(seeds), cancel)
        self._idle_runners[policy_index].append(runner)
        return games


def iterate_paired_games(pool: GamePool, policy_count: int, chunks: Iterable[Seeds]) -> Iterator[PairedGames]:
    """Yield all policies' games for each of `chunks` in order, whatever the order of completion."""
    pending: deque[list[GamesFuture]] = deque()
    for seeds in chunks:
        pending.append([pool.submit(index, seeds) for index in range(policy_count)])
        max_pending = min(
            _MAX_PENDING_CHUNKS * pool.worker_count,
            max(_MAX_PENDING_GAMES // len(seeds), 2 * pool.worker_count),
        )
        while (len(pending) - 1) * policy_count >= max_pending:
            yield tuple(future.result() for future in pending.popleft())
    while pending:
        yield tuple(future.result() for future in pending.popleft())


def iterate_gathered_games(
    pool: GamePool, policies: Sequence[Policy], rules: Ruleset, seeds: Seeds, max_moves: int
) -> Iterator[PairedGames] | None:
    """Return `iterate_paired_games` over chunks that fill the batches of `policies`, or None if none is gathered."""
    gathered_sizes = [compute_gathered_chunk_size(policy, rules) for policy in policies]
    if not any(gathered_sizes):
        return None
    task_sizes = [
        size or compute_chunk_size(policy, len(seeds), max_moves, pool.worker_count)
        for policy, size in zip(policies, gathered_sizes, strict=True)
    ]
    chunks = split_evenly(seeds, max(filter(None, gathered_sizes)))
    return iterate_paired_games(SplittingPool(pool, task_sizes), len(policies), chunks)


def compute_chunk_size(policy: Policy, game_count: int, max_moves: int, worker_count: int) -> int:
    """Return the games per chunk: few enough to be short, and to balance `game_count` over the workers."""
    balanced_size = game_count if worker_count == 1 else game_count // (8 * worker_count)
    max_size = min(int(_MAX_CHUNK_COST / policy.cost()), _MAX_CHUNK_MOVES // max_moves, _MAX_CHUNK_SIZE)
    return max(1, min(max_size, balanced_size))
