"""A ring buffer of the most recent iterations' examples."""

import numpy as np

from drop7.network.model import EXAMPLE
from drop7.training.schedules import POSITIONS_PER_ITERATION, REPLAY_CAPACITY

_REPLAY_RATIO = 8  # the mean number of times that an example is sampled


class ReplayBuffer:
    """`examples[i % REPLAY_CAPACITY]` holds the examples of iteration `i`, counted from 0."""

    def __init__(self) -> None:
        self.examples = np.zeros((REPLAY_CAPACITY, POSITIONS_PER_ITERATION), EXAMPLE)

    def store(self, iteration: int, examples: np.ndarray) -> None:
        """Store the `examples` of `iteration`."""
        self.examples[iteration % REPLAY_CAPACITY] = examples

    def sample(self, rng: np.random.Generator, iteration_count: int, window: int) -> np.ndarray:
        """Return one iteration's training set, uniformly from the last `window` of `iteration_count` iterations."""
        ages = rng.integers(window * POSITIONS_PER_ITERATION, size=_REPLAY_RATIO * POSITIONS_PER_ITERATION)
        return self.examples.ravel()[
            (iteration_count * POSITIONS_PER_ITERATION - 1 - ages) % self.examples.size
        ]
