"""What the threads of a job share with the external code that they run: its lifetime and its clock."""

import threading
import time
from typing import Protocol


class Child(Protocol):
    """A child process that a job can end."""

    def request_exit(self) -> None:
        """Ask the process to exit, without waiting."""

    def close(self) -> None:
        """Wait briefly for the exit, and then kill what remains."""


class Job:
    """The owner of the child processes that its threads start. Without a job, a child lasts as long as its kernel.

    Args:
        worker_count: The number of threads that play games at once.
    """

    def __init__(self, worker_count: int) -> None:
        self.worker_count = worker_count
        self.children: set[Child] = set()

    def adopt_thread(self) -> None:
        """Make the calling thread a member of this job."""
        thread_state.job = self

    def close(self) -> None:
        """End all children. Their grace periods run concurrently."""
        children = list(self.children)
        for child in children:
            child.request_exit()
        for child in children:
            child.close()


class _ThreadState(threading.local):
    job: Job | None = None
    delegated_seconds = 0.0  # time spent deciding for this thread by other processes, threads or devices
    excluded_seconds = 0.0  # wall time of engine start-up, and of suspension (Ctrl-Z)


thread_state = _ThreadState()


def read_decision_clock(uses_wall_clock: bool) -> float:
    """Return the calling thread's clock for the cost of decisions, in seconds: wall time, or else CPU time."""
    if uses_wall_clock:
        return time.perf_counter() - thread_state.excluded_seconds
    return time.thread_time() + thread_state.delegated_seconds
