"""Which policies run as gathered tasks (runtime/gathering.py), and `decide_batch` for them."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from drop7.engine.batch import SLOTS
from drop7.game.position_batch import PositionBatch
from drop7.planners.decision import Decisions
lazy from drop7.runtime.gathering import run_gathered


def get_gathered_batch_size(policy: Any) -> int | None:
    """Return the largest `batch_size` of the batched functions in `policy`, or None if its calls are not gathered.

    They are not under `max_ms`, since a suspended search would be charged for the others, nor if every task would
    start a child process.
    """
    parts = list(policy.iterate_parts())
    sizes = [part.batch_size for part in parts if getattr(part, "batched", False)]
    if not sizes or not policy.is_reproducible or any(getattr(part, "starts_child", False) for part in parts):
        return None
    return max(sizes)


def decide_gathered(
    policy: Any, decide: Callable[[PositionBatch], Decisions], positions: PositionBatch
) -> Decisions:
    """Return the decisions of `policy` for at least one position, from concurrent calls of `decide`."""
    # A batched policy passes all of its slots in one call. A search decides them in turn, and may pass its leaf
    # a single board, so it needs a task for each row of a batch.
    task_count = get_gathered_batch_size(policy) or 1
    size = SLOTS if getattr(policy, "batched", False) else min(max(len(positions) // task_count, 1), SLOTS)
    starts = range(0, len(positions), size)
    parts = run_gathered(partial(decide, positions[start : start + size]) for start in starts)
    names = [field.name for field in dataclasses.fields(Decisions)]
    return Decisions(*[np.concatenate([getattr(part, name) for part in parts]) for name in names])
