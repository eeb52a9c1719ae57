"""A thread pool for kernels, which an interrupt never has to wait for."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from time import monotonic
from typing import Any

from drop7.specs import make_integer_parameter

MAX_WORKERS = 1024
_JOIN_TIMEOUT_SECONDS = 0.3


class DaemonPool:
    """A pool of up to `max_thread_count` daemon threads, each of which first calls `initializer`.

    A `ThreadPoolExecutor` would be joined at exit, and a user's function may never poll a cancel flag.
    """

    def __init__(self, max_thread_count: int, initializer: Callable[[], object] = lambda: None) -> None:
        self._max_thread_count, self._initializer, self._is_closed = max_thread_count, initializer, False
        self._threads: list[threading.Thread] = []
        self._tasks: SimpleQueue[Any] = SimpleQueue()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue the call `function(*arguments)` and return its future."""
        future: Future[Any] = Future()
        self._tasks.put((future, function, arguments))
        if len(self._threads) < self._max_thread_count:
            thread = threading.Thread(target=self._run_tasks, daemon=True)
            thread.start()
            self._threads.append(thread)
        return future

    def close(self) -> None:
        """Drop the queued tasks. Running tasks are joined with a short timeout, and then abandoned."""
        self._is_closed, deadline = True, monotonic() + _JOIN_TIMEOUT_SECONDS
        self._tasks.put(None)
        for thread in self._threads:
            thread.join(deadline - monotonic())

    def _run_tasks(self) -> None:
        self._initializer()
        while (task := self._tasks.get()) and not self._is_closed:
            future, function, arguments = task
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)
        self._tasks.put(None)  # pass the sentinel on to the next thread


def resolve_worker_count(workers: int | None) -> int:
    """Return `workers` after validating it, or the number of usable cores if it is None."""
    if workers is None:
        return os.process_cpu_count() or 1
    return make_integer_parameter(1, MAX_WORKERS).check("the number of workers", workers)
