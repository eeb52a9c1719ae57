"""The training loop: each iteration adds self-play examples to the replay buffer, and trains on a sample of it."""

import dataclasses
import shlex
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.network.value_scale import DEFAULT_DISCOUNT
from drop7.network.weights import DEFAULT_ARCHITECTURE, Weights
from drop7.runtime.thread_pool import DaemonPool
from drop7.training import schedules
from drop7.training.replay_buffer import ReplayBuffer
from drop7.training.schedules import POSITIONS_PER_ITERATION
from drop7.training.self_play import generate_examples

# Concurrent iterations use stale weights, which is costly while the network changes fast. So workers join gradually.
_ITERATIONS_PER_WORKER = 24

_INITIALIZATION, _SELF_PLAY, _REPLAY = range(3)  # the random streams


@dataclass(frozen=True)
class TrainingConfig:
    """What identifies a run. Checkpoints store these fields under their names."""

    seed: int
    rollout_targets: int = 0  # the horizon of rollout returns; 0 for lambda-returns
    start: str = ""  # the digest of the initial model, unless it is random
    discount: float = DEFAULT_DISCOUNT
    rulesets: tuple[Ruleset, ...] = (HARDCORE,)

    def __str__(self) -> str:
        """Return the equivalent options of `drop7 train`."""
        options = [
            f"--ruleset {shlex.quote(str(rules))}" for rules in self.rulesets if self.rulesets != (HARDCORE,)
        ]
        options += [f"--seed {self.seed} --discount {self.discount}"]
        options += [f"--rollout-targets {self.rollout_targets}"] if self.rollout_targets else []
        options += [f"--start <weights {self.start}>"] if self.start else []
        return " ".join(options)


@dataclass(frozen=True)
class Budget:
    """The limits of a whole run, over all its resumptions. The first one reached ends it."""

    positions: float = np.inf
    seconds: float = np.inf


@dataclass
class TrainingProgress:
    """What a run has used so far."""

    iterations: int = 0
    seconds: float = 0.0
    core_seconds: float = 0.0

    @property
    def positions(self) -> int:
        return self.iterations * POSITIONS_PER_ITERATION

    def get_fraction(self, budget: Budget) -> float:
        """Return the fraction of `budget` that is spent."""
        return max(self.positions / budget.positions, self.seconds / budget.seconds)


class Trainer:
    """With one worker and a budget in positions, its state depends on `config` and `start` alone."""

    def __init__(self, config: TrainingConfig, start: Weights | None = None) -> None:
        self.config, self.start, self.progress = config, start, TrainingProgress()
        rng = self._create_rng(_INITIALIZATION, 0)
        model = start.model if start else DEFAULT_ARCHITECTURE.initialize(rng, config.rulesets[0].has_levels)
        self.learner, self.replay_buffer = model.build_learner(), ReplayBuffer()
        self.fit_error = 0.0  # the root mean squared error of the last iteration
        self._prior_iterations = (
            int(start.sum_over_stages("positions") // POSITIONS_PER_ITERATION) if start else 0
        )
        self._has_same_discount = start is not None and start.discount == config.discount

    def export_weights(self, command: str = "") -> Weights:
        """Return the current moving average of the parameters, uncalibrated. `command` goes into the provenance."""
        provenance: dict[str, Any] = {
            "command": command,
            "seed": self.config.seed,
            "positions": self.progress.positions,
            "core_hours": round(self.progress.core_seconds / 3600, 3),
        }
        if self.start:
            provenance["started_from"] = dict(self.start.provenance)
        model = self.learner.export_model()
        return Weights.create_uncalibrated(model, self.config.rulesets, self.config.discount, provenance)

    def run_iterations(self, budget: Budget, workers: int) -> Generator[None]:
        """Train until `budget` is spent, yielding after each iteration. Each worker alternates play and fitting."""
        self._actor_weights, progress = self.export_weights(), self.progress
        initial, wall_start, cpu_start = dataclasses.replace(progress), time.monotonic(), time.process_time()
        submitted_count, running = progress.iterations, set[Future[Any]]()
        with closing(DaemonPool(workers)) as pool:
            while True:
                total_iterations = self._prior_iterations + progress.iterations
                active_count = min(workers, 2 + total_iterations // _ITERATIONS_PER_WORKER)
                while (
                    len(running) < active_count
                    and TrainingProgress(submitted_count, progress.seconds).get_fraction(budget) < 1
                ):
                    running.add(pool.submit(self._play, submitted_count, progress.get_fraction(budget)))
                    submitted_count += 1
                if not running:
                    return
                finished = wait(running, return_when=FIRST_COMPLETED).done.pop()
                running.remove(finished)
                if (examples := finished.result()) is not None:
                    fraction = progress.get_fraction(budget)
                    self.replay_buffer.store(progress.iterations, examples)
                    progress.iterations += 1
                    running.add(pool.submit(self._fit, progress.iterations, fraction))
                else:
                    progress.seconds = initial.seconds + time.monotonic() - wall_start
                    progress.core_seconds = initial.core_seconds + time.process_time() - cpu_start
                    yield

    def _play(self, iteration: int, fraction: float) -> np.ndarray:
        weights = self._actor_weights
        iterations_at_discount = self._has_same_discount * self._prior_iterations + iteration
        return generate_examples(
            weights,
            schedules.get_ruleset_index(iteration, len(weights.rulesets)),
            int(self._create_rng(_SELF_PLAY, iteration).integers(2**63)),
            trace_decay=schedules.get_trace_decay(iterations_at_discount, weights.scale.predicts_points),
            squares=schedules.get_square_count(fraction),
            rollout_horizon=self.config.rollout_targets,
            shaping_weight=schedules.get_shaping_weight(self._prior_iterations + iteration),
        )

    def _fit(self, iteration: int, fraction: float) -> None:
        window = schedules.get_replay_window(iteration, self._prior_iterations)
        examples = self.replay_buffer.sample(self._create_rng(_REPLAY, iteration), iteration, window)
        learning_rate_scale = schedules.get_learning_rate_scale(iteration, self._prior_iterations, fraction)
        ema_rate = schedules.get_ema_rate(iteration, self._prior_iterations)
        self.fit_error = self.learner.fit(examples, learning_rate_scale, ema_rate) ** 0.5
        self._actor_weights = self.export_weights()

    def _create_rng(self, stream: int, iteration: int) -> np.random.Generator:
        return np.random.default_rng([self.config.seed, stream, iteration])
