"""Plays many games at once on one thread, so that the calls of a batched leaf or policy can be merged."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
lazy import psutil

from drop7.engine.batch import SLOTS
from drop7.game.rulesets import Ruleset
from drop7.planners.base import Policy
from drop7.planners.gathering import get_gathered_batch_size
from drop7.results.games import Games
from drop7.results.seeds import Seeds
from drop7.runners.seeded import SeededRunner
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.job import Job, read_decision_clock, thread_state
lazy from drop7.runtime.gathering import measure_call_size, run_gathered

_BATCHES_PER_CHUNK = 2  # a chunk has the games to fill this many at once, so batches stay full as games end
_PROBE_GAME_COUNT, _PROBE_MOVE_COUNT = 8, 4
# The cost of a decision above which a search fills a call with one game, and has large tables.
_MAX_CHEAP_COST = 1e5
_BYTES_PER_EXPENSIVE_CHUNK = 2**31  # a margin over `best`, whose 50 tasks each have a table of 15 MB
_MAX_EXPENSIVE_CHUNKS = 8

_semaphores: WeakKeyDictionary[Job, threading.Semaphore] = WeakKeyDictionary()


class GatheringRunner:
    """A runner of `policy` under `rules` that gives each task a runner from `runner_factory`."""

    def __init__(self, runner_factory: Callable[[], Any], policy: Policy, rules: Ruleset) -> None:
        self._runner_factory, self._idle_runners = runner_factory, [runner_factory()]
        self._build_seconds = 0.0
        self._games_per_task, self._is_cheap = 1, policy.cost() <= _MAX_CHEAP_COST
        # A kernel that serves several games in one call needs fewer tasks, and each call costs a context switch.
        if isinstance(self._idle_runners[0], SeededRunner) and self._is_cheap:
            rows_per_game = _measure_call_size(policy, rules, 1)
            if _measure_call_size(policy, rules, _PROBE_GAME_COUNT) > 2 * rows_per_game:
                self._games_per_task = int(SLOTS // rows_per_game)

    def play(self, seeds: np.ndarray, cancel: CancelFlag) -> Games:
        """Play `seeds`. An expensive policy first waits for memory, and frees it afterwards."""
        if self._is_cheap:
            return self._play_gathered(seeds, cancel)
        with _get_memory_semaphore():
            games = self._play_gathered(seeds, cancel)
            del self._idle_runners[1:]
        return games

    def _play_gathered(self, seeds: np.ndarray, cancel: CancelFlag) -> Games:
        """Play `seeds` as concurrent tasks. Their own timings overlap, so `seconds` is measured around all."""
        start_time = read_decision_clock(False) - self._build_seconds
        groups = np.split(seeds, range(self._games_per_task, len(seeds), self._games_per_task))
        games = Games.join(run_gathered(partial(self._play_task, group, cancel) for group in groups))
        return dataclasses.replace(
            games, seconds=read_decision_clock(False) - self._build_seconds - start_time
        )

    def _play_task(self, seeds: np.ndarray, cancel: CancelFlag) -> Games:
        if not self._idle_runners:
            start_time = time.thread_time()
            self._idle_runners.append(self._runner_factory())
            self._build_seconds += time.thread_time() - start_time
        runner = self._idle_runners.pop()
        games = runner.play(seeds, cancel)
        self._idle_runners.append(runner)
        return games


def _get_memory_semaphore() -> threading.Semaphore:
    """Return the semaphore that limits the expensive chunks in play in the calling thread's job."""
    count = psutil.virtual_memory().available // _BYTES_PER_EXPENSIVE_CHUNK
    semaphore = threading.Semaphore(min(max(count, 1), _MAX_EXPENSIVE_CHUNKS))
    return _semaphores.setdefault(thread_state.job, semaphore) if thread_state.job else semaphore


def build_runner(runner_factory: Callable[[], Any], policy: Policy, rules: Ruleset) -> Any:
    """Return a runner from `runner_factory`, or a `GatheringRunner` over it if `policy` is gathered."""
    return (
        GatheringRunner(runner_factory, policy, rules)
        if get_gathered_batch_size(policy)
        else runner_factory()
    )


def compute_gathered_chunk_size(policy: Policy, rules: Ruleset) -> int | None:
    """Return the games per chunk that fill the batches of `policy`, or None if it is not gathered.

    The size is independent of the number of workers. So the batches are too, which matters because the last bits
    of a network's output can depend on the rest of its batch.
    """
    if not (batch_size := get_gathered_batch_size(policy)):
        return None
    return ceil(_BATCHES_PER_CHUNK * batch_size / _measure_call_size(policy, rules, 1))


def _measure_call_size(policy: Policy, rules: Ruleset, game_count: int) -> float:
    """Return the mean rows in a batched call of `policy`, in the first moves of `game_count` games."""
    runner = SeededRunner(policy, rules, _PROBE_MOVE_COUNT)
    return measure_call_size(partial(runner.play, np.arange(game_count), CancelFlag()))


def split_evenly(seeds: Seeds, min_size: int) -> Iterator[Seeds]:
    """Yield as many equal slices of `seeds` as can have `min_size` seeds each, and at least one unless it is empty."""
    count = max(len(seeds) // min_size, min(len(seeds), 1))
    return (seeds[len(seeds) * index // count : len(seeds) * (index + 1) // count] for index in range(count))


class SplittingPool:
    """A `GamePool` that divides a chunk into tasks of each policy's size in `task_sizes`, and runs them on `pool`.

    So the other policies of a comparison still use every worker, although its chunks are sized for gathering.
    """

    def __init__(self, pool: Any, task_sizes: Sequence[int]) -> None:
        self._pool, self._task_sizes = pool, task_sizes
        self.worker_count, self.close = pool.worker_count, pool.close

    def submit(self, policy_index: int, seeds: Seeds) -> _JoinedFuture:
        tasks = split_evenly(seeds, self._task_sizes[policy_index])
        return _JoinedFuture([self._pool.submit(policy_index, task_seeds) for task_seeds in tasks])


@dataclasses.dataclass(frozen=True)
class _JoinedFuture:
    futures: list[Any]

    def result(self) -> Games:
        return Games.join([future.result() for future in self.futures])
