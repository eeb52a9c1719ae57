"""The search over a whole game: one segment after another, with backtracking when a segment cannot be survived."""

import math

import numpy as np

from drop7.game.game import Game
from drop7.runtime.thread_pool import DaemonPool
from drop7.solver.budget import Budget
from drop7.solver.island import Island
from drop7.solver.schedule import Schedule

_INITIAL_TEMPERATURE, _FINAL_TEMPERATURE = 0.62, 0.3  # in units of fitness, where one wave is about 0.75
_RESAMPLED_LINES = 300  # of each island, over a segment's search
_MIN_STEP_COUNT = 32  # temperature steps in a segment's search, if the budget allows
_MIN_STAGE_COUNT = 3  # of successive halving
_ISLAND_SIMULATIONS_FACTOR = 500  # an island needs this times length**3 simulations to converge
_MAX_ISLANDS = 16  # unless there are more workers
_MAX_CANDIDATE_ENDS = 4
# Fitness lost for each disc left on the board, times the level's length: short levels leave few drops to recover.
_DISC_PENALTY_FACTOR = 1.25
_MAX_RETRIES = 8  # at one obstacle, after which the game is taken to end there
_MAX_BACKTRACK_SEGMENTS = 16  # bounds the memory for copies of the game


class Search:
    """A search for the best continuation of `game`, on `worker_count` threads, with random numbers from `seed`.

    Attributes:
        best_game: The highest-scoring game so far. It is replaced, never mutated, so any thread may read it.
    """

    def __init__(self, game: Game, schedule: Schedule, budget: Budget, worker_count: int, seed: int) -> None:
        self.best_game = game
        self._schedule, self._budget, self._worker_count = schedule, budget, worker_count
        self._rng, self._pool = np.random.default_rng(seed), DaemonPool(worker_count)

    def run(self) -> None:
        """Extend the game to its end. Once the budget is used up, a segment gets one sweep and no retry."""
        try:
            self._search_game()
        finally:
            self._pool.close()

    def _search_game(self) -> None:
        stack = [self.best_game]  # the game at the start of each recent segment
        failure_count = obstacle_index = 0  # the furthest move at which a segment has failed
        while stack[-1].moves < self._schedule.move_count and not stack[-1].game_over:
            island = self._search_segment(stack[-1], failure_count, obstacle_index)
            game = stack[-1].copy().play(island.columns)
            self.best_game = max(self.best_game, game, key=lambda game: (game.score, game.moves))
            if island.survives:
                stack = [*stack[-_MAX_BACKTRACK_SEGMENTS:], game]
                if game.moves > obstacle_index:
                    failure_count = 0
            elif failure_count == _MAX_RETRIES or self._budget.get_used() >= self._budget.limit:
                return
            else:
                failure_count, obstacle_index = failure_count + 1, max(obstacle_index, game.moves)
                del stack[max(1, len(stack) - (failure_count + 1) // 2) :]

    def _search_segment(self, game: Game, failure_count: int, obstacle_index: int) -> Island:
        """Return the best island for the segment that follows `game`.

        Islands with different ends compete by successive halving, while the temperature falls. `failure_count` and
        `obstacle_index` are as for `_create_island`.
        """
        schedule, budget, start = self._schedule, self._budget, game.moves
        ends = schedule.choose_ends(start, _MAX_CANDIDATE_ENDS)
        # A segment's fraction of the remaining budget is its fraction of the remaining points.
        fraction, used_before = 1 - schedule.values[ends[0]] / schedule.values[start], budget.get_used()
        simulations = budget.estimate_simulations(fraction * (budget.limit - used_before))
        islands = [
            self._create_island(game, ends[index % len(ends)], failure_count, obstacle_index)
            for index in range(self._choose_island_count(simulations, ends[0] - start))
        ]

        stage_count, stage, progress = max(_MIN_STAGE_COUNT, len(islands).bit_length()), 0, 0.0
        while progress < 1:
            amount = fraction * (budget.limit - used_before)  # the limit drops after an interrupt
            temperature = _INITIAL_TEMPERATURE + progress * (_FINAL_TEMPERATURE - _INITIAL_TEMPERATURE)
            self._anneal_islands(islands, temperature, amount * min(1 / _MIN_STEP_COUNT, 1 - progress))
            resampled_count = int(progress * _RESAMPLED_LINES)
            progress = min(1, (budget.get_used() - used_before) / amount) if amount > 0 else 1
            for island in islands:
                island.resample(int(progress * _RESAMPLED_LINES) - resampled_count, self._rng)
            while progress < 1 and stage < int(progress * stage_count):
                islands, stage = self._halve_islands(self._rank_islands(islands, start)), stage + 1
        return self._rank_islands(islands, start)[0]

    def _create_island(self, game: Game, end: int, failure_count: int, obstacle_index: int) -> Island:
        """Return an island for the moves from `game` up to index `end`.

        Each of `failure_count` failures at move `obstacle_index` raises the disc penalty. In the last retry, a
        segment that reaches the obstacle maximizes points alone.
        """
        schedule, length = self._schedule, end - game.moves
        min_game_over_index = length - (end == schedule.move_count)
        if failure_count == _MAX_RETRIES and end >= obstacle_index:
            min_game_over_index = 0
        disc_penalty = _DISC_PENALTY_FACTOR / schedule.get_level_length(end) * (1 + failure_count)
        return Island(game, schedule.moves[game.moves : end], min_game_over_index, disc_penalty, self._rng)

    def _choose_island_count(self, simulations: float, length: int) -> int:
        """Return how many islands `simulations` suffice for, rounded up to a multiple of the worker count."""
        count = np.clip(simulations / (_ISLAND_SIMULATIONS_FACTOR * length**3), 1, _MAX_ISLANDS)
        return self._worker_count * math.ceil(2 ** int(math.log2(count)) / self._worker_count)

    def _anneal_islands(self, islands: list[Island], temperature: float, amount: float) -> None:
        """Run all `islands` in the pool at `temperature`, for up to `amount` of the budget in all."""
        limits = self._budget.get_call_limits(amount, len(islands))
        futures = [self._pool.submit(island.anneal, temperature, *limits) for island in islands]
        self._budget.simulation_count += sum(future.result() for future in futures)

    def _rank_islands(self, islands: list[Island], start: int) -> list[Island]:
        """Sort `islands`, best first, by their points from move `start` plus the model's points after their ends."""
        survives = np.array([island.survives for island in islands])
        if not survives.any():
            return sorted(islands, key=lambda island: -len(island.columns))
        ends = np.array([island.end for island in islands])
        points = np.array([max(island.fitness, 0) ** 4 for island in islands])
        scale = points[survives].sum() / self._schedule.estimate_points(start, ends[survives]).sum()
        totals = np.where(survives, points + scale * self._schedule.values[ends], -1)
        return [islands[index] for index in np.argsort(-totals, kind="stable")]

    def _halve_islands(self, ranked: list[Island]) -> list[Island]:
        """Return the better half of `ranked`, with clones added up to a multiple of the worker count."""
        kept = ranked[: math.ceil(len(ranked) / 2)]
        clone_count = -len(kept) % self._worker_count
        return kept + [kept[index % len(kept)].clone(self._rng) for index in range(clone_count)]
