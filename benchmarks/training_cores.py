"""The throughput of `drop7 train` by number of workers: `python benchmarks/training_cores.py 1 8 16`."""

import dataclasses
import sys
from contextlib import closing

from drop7.network.weights import load_weights
from drop7.training.trainer import Budget, Trainer, TrainingConfig

WARMUP_SECONDS, MEASURED_SECONDS = 2, 6


def measure_positions_per_second(workers: int) -> float:
    start = load_weights()
    trainer = Trainer(
        TrainingConfig(seed=1, start=start.model.compute_digest(), discount=start.discount), start
    )
    snapshots = []
    with closing(trainer.run_iterations(Budget(), workers)) as iterations:
        for seconds in 0, WARMUP_SECONDS, MEASURED_SECONDS:  # the first iteration loads the kernels
            end_time = trainer.progress.seconds + seconds
            while trainer.progress.seconds <= end_time:
                next(iterations)
            snapshots.append(dataclasses.replace(trainer.progress))
    _, first, last = snapshots
    return (last.positions - first.positions) / (last.seconds - first.seconds)


for worker_count in map(int, sys.argv[1:]):
    print(f"{worker_count} workers: {measure_positions_per_second(worker_count):,.0f} positions a second")
