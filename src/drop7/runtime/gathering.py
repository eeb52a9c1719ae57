"""Dynamic batching: many small calls of a vectorized function are served by one large call.

A kernel calls its leaf with at most 64 boards, from deep inside a search. So each search runs in a greenlet, a
coroutine with its own C stack, which is suspended in that call until enough rows have been queued. Everything runs
on the calling thread and in FIFO order, so the batches are a deterministic function of the tasks.
"""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from greenlet import GreenletExit, getcurrent, greenlet

from drop7.errors import Drop7Error

MAX_CONCURRENT_TASKS = 4096
_PROBE_CALL_COUNT = 256

type Inputs = tuple[np.ndarray, ...]  # arrays of equal length, with a row for each item


@dataclass(frozen=True, eq=False)
class BatchFunction:
    """A row-wise function whose calls are merged inside `run_gathered`.

    Attributes:
        evaluate: Maps inputs of 1 to `batch_size` rows, which it must not modify, to an array with as many rows.
        batch_size: The maximum number of rows in one call of `evaluate`.
    """

    evaluate: Callable[[Inputs], np.ndarray]
    batch_size: int

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """Return the output for each of at least one row of `inputs`. In a task, this may suspend."""
        if isinstance(task := getcurrent(), _Task):
            return task.scheduler.submit(task, self, inputs)
        size = self.batch_size
        batches = (_slice_rows(inputs, start, start + size) for start in range(0, len(inputs[0]), size))
        return np.concatenate([self.evaluate(batch) for batch in batches])


def run_gathered[Result](functions: Iterable[Callable[[], Result]]) -> list[Result]:
    """Run `functions` as tasks whose `BatchFunction` calls are merged, and return their results in order.

    A task is started only when those already running cannot fill a batch. The first exception, of a task or of a
    batch function, unwinds all tasks and propagates.
    """
    return _Scheduler().run(functions)


def is_in_task() -> bool:
    """Return whether the caller runs inside `run_gathered`, and must therefore stay on this thread."""
    return isinstance(getcurrent(), _Task)


def measure_call_size(function: Callable[[], object]) -> float:
    """Return the mean number of rows in the first `BatchFunction` calls of `function`, or 1 if it makes none.

    The calls return zeros, and no batch function is evaluated.
    """
    probe = _Probe()
    with suppress(Drop7Error):  # zero can be an illegal column
        _Task(function, probe).switch()
    return float(np.mean(probe.row_counts or [1]))


def _slice_rows(inputs: Inputs, start: int, stop: int | None) -> Inputs:
    return tuple(array[start:stop] for array in inputs)


class _Task(greenlet):
    def __init__(self, function: Callable[[], object], scheduler: _Scheduler | _Probe) -> None:
        super().__init__(function)
        self.scheduler = scheduler


class _Queue:
    """The suspended calls of one function. A call can straddle two batches, so that batches are exactly full."""

    def __init__(self, function: BatchFunction) -> None:
        self.function = function
        self.calls: deque[tuple[_Task, int]] = deque()  # each task with its row count
        self.inputs: list[Inputs] = []  # the rows that are not yet evaluated
        self.row_count = 0  # of `inputs`
        self._partial_outputs: list[np.ndarray] = []  # the evaluated rows of the first call

    def flush(self, ready: deque[tuple[_Task, np.ndarray]]) -> None:
        """Evaluate one batch, and append each completed call's task and outputs to `ready`."""
        inputs = tuple(np.concatenate(arrays) for arrays in zip(*self.inputs, strict=True))
        size = min(self.row_count, self.function.batch_size)
        self.inputs, self.row_count = [_slice_rows(inputs, size, None)], self.row_count - size
        outputs = np.concatenate(
            [*self._partial_outputs, self.function.evaluate(_slice_rows(inputs, 0, size))]
        )
        start, calls = 0, self.calls
        while calls and (stop := start + calls[0][1]) <= len(outputs):
            ready.append((calls.popleft()[0], outputs[start:stop]))
            start = stop
        self._partial_outputs = [outputs[start:]]


class _Scheduler:
    def __init__(self) -> None:
        self._main = getcurrent()
        self._queues: dict[BatchFunction, _Queue] = {}
        self._ready: deque[tuple[_Task, np.ndarray]] = deque()
        self._live_tasks: dict[int, _Task] = {}
        self._results: list[Any] = []

    def run(self, functions: Iterable[Callable[[], Any]]) -> list[Any]:
        functions, queues = iter(functions), self._queues.values()
        try:
            while True:
                if full_queues := [queue for queue in queues if queue.row_count >= queue.function.batch_size]:
                    full_queues[0].flush(self._ready)
                elif self._ready:
                    task, outputs = self._ready.popleft()
                    task.switch(outputs)
                elif len(self._live_tasks) < MAX_CONCURRENT_TASKS and (function := next(functions, None)):
                    self._start_task(function)
                elif self._live_tasks:
                    max(queues, key=lambda queue: queue.row_count).flush(self._ready)
                else:
                    return self._results
        finally:
            for task in list(self._live_tasks.values()):
                task.throw()

    def submit(self, task: _Task, function: BatchFunction, inputs: Inputs) -> np.ndarray:
        """Queue a call and suspend `task` until its outputs are ready."""
        queue = self._queues.get(function) or self._queues.setdefault(function, _Queue(function))
        row_count = len(inputs[0])
        queue.calls.append((task, row_count))
        queue.inputs.append(inputs)
        queue.row_count += row_count
        if self._ready and queue.row_count < function.batch_size:  # one switch instead of two
            next_task, outputs = self._ready.popleft()
            return next_task.switch(outputs)
        return self._main.switch()

    def _start_task(self, function: Callable[[], Any]) -> None:
        index = len(self._results)

        def run_task() -> None:
            self._results[index] = function()
            del self._live_tasks[index]

        self._results.append(None)
        self._live_tasks[index] = _Task(run_task, self)
        self._live_tasks[index].switch()


class _Probe:
    def __init__(self) -> None:
        self.row_counts: list[int] = []

    def submit(self, _task: _Task, _function: BatchFunction, inputs: Inputs) -> np.ndarray:
        self.row_counts.append(len(inputs[0]))
        if len(self.row_counts) >= _PROBE_CALL_COUNT:
            raise GreenletExit
        return np.zeros(len(inputs[0]), np.int64)
