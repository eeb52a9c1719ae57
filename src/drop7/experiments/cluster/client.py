"""Plays an experiment on the workers of a Dask scheduler.

Tasks and results hold only built-in types and a function pickled by value. A machine without the package can
therefore load them and report that, where Dask itself would drop the worker or wait for ever.
"""

import itertools
import logging
import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from time import monotonic
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm import get_address_host_port

from drop7.errors import Cancelled, Drop7Error, InputError, format_truncated
from drop7.experiments.cluster.payload import build_payload
from drop7.experiments.experiment import Experiment
from drop7.results.games import Games
from drop7.results.seeds import Seeds

MAX_WORKER_DEATHS = 24  # during one chunk; beyond that, the chunk itself is taken to be the cause

_CONNECT_TIMEOUT_SECONDS = 10
_CLOSE_TIMEOUT_SECONDS = 0.3
_RECOUNT_INTERVAL_SECONDS = 5


class Cluster:
    """A `GamePool` on the scheduler at `address`. `notify` receives messages for the user.

    Raises:
        InputError: The scheduler cannot be reached, or it or a worker does not match this machine.
    """

    def __init__(self, address: str, experiment: Experiment, notify: Callable[[str], None]) -> None:
        self._client, self._notify = _connect(address), notify
        self._call_remotely, self._task_numbers = _make_remote_caller(version("drop7-lab")), itertools.count()
        self._name, self._pending_tasks = f"drop7-{uuid.uuid4().hex}", set[_Task]()
        try:
            payload = build_payload(experiment)
            with _translate_dask_errors():
                self._check_machines(address, pickle.dumps(payload.requirements))
                self._payload = pickle.dumps(payload)
                self._submit_payload()
                if not self._count_workers():
                    notify("The scheduler has no workers yet. Waiting for one.")
        except BaseException:
            self.close()
            raise

    def submit(self, policy_index: int, seeds: Seeds) -> _Task:
        """Start the games of one policy on `seeds`. Earlier chunks have priority."""
        task = _Task(self, policy_index, seeds, -next(self._task_numbers))
        with _translate_dask_errors():
            if monotonic() > self._counted_at + _RECOUNT_INTERVAL_SECONDS:
                self._count_workers()
            self._submit_task(task)
        self._pending_tasks.add(task)
        return task

    def wait_for(self, task: _Task) -> Games:
        """Return the games of `task`. Dask retries a dead worker's tasks only a few times, so this continues."""
        death_count = 0
        with _translate_dask_errors():
            while isinstance(error := task.future.exception(), KilledWorker | Cancelled):
                death_count += error.allowed_failures + 1 if isinstance(error, KilledWorker) else 1
                if death_count >= MAX_WORKER_DEATHS:
                    raise Drop7Error(
                        f"{death_count} workers died while playing the same games; see their logs"
                    )
                self._notify(f"Workers have died {death_count} times during the same games. Trying again.")
                self._resubmit_lost_tasks()
            worker_address, result = task.future.result()
        self._pending_tasks.discard(task)
        if isinstance(result, str):
            raise InputError(f"the worker {worker_address} {result}")
        return pickle.loads(result)

    def close(self) -> None:
        """Disconnect. Dask then drops the queued tasks, and each worker cancels its running ones."""
        with suppress(Exception):
            self._client.close(timeout=_CLOSE_TIMEOUT_SECONDS)

    def _check_machines(self, address: str, requirements: bytes) -> None:
        if mismatch := self._client.run_on_scheduler(self._call_remotely, None)[1]:
            raise InputError(f"the scheduler {address} {mismatch}")
        results = self._client.run(self._call_remotely, "find_mismatch", requirements, on_error="return")
        for worker_address, result in results.items():
            if isinstance(result, OSError):  # it has just left
                continue
            if isinstance(result, Exception):
                result = None, f"cannot run this version of Drop7 lab ({format_truncated(result, 100)})"
            if result[1]:
                raise InputError(f"the worker {worker_address} {result[1]}")

    def _submit_payload(self) -> None:
        """As a task, unlike scattered data, the payload is recomputed if its workers die."""
        key = f"{self._name}-payload-{next(self._task_numbers)}"
        self._payload_future = self._client.submit(bytes, self._payload, key=key)

    def _submit_task(self, task: _Task) -> None:
        payload = self._payload_future
        # The key is encoded, since Dask would replace a string that equals a key with that task's result.
        arguments = "play", payload, payload.key.encode(), task.policy_index, task.seeds
        key = self._name, next(self._task_numbers)
        task.future = self._client.submit(self._call_remotely, *arguments, key=key, priority=task.priority)

    def _resubmit_lost_tasks(self) -> None:
        if self._payload_future.status == "error":
            self._submit_payload()
        for task in self._pending_tasks:
            if task.future.status == "error" and isinstance(
                task.future.exception(), KilledWorker | Cancelled
            ):
                self._submit_task(task)

    def _count_workers(self) -> int:
        thread_count = sum(self._client.nthreads().values())
        self.worker_count, self._counted_at = max(thread_count, 2), monotonic()
        return thread_count


class _Task:
    future: Any

    def __init__(self, cluster: Cluster, policy_index: int, seeds: Seeds, priority: int) -> None:
        self._cluster, self.policy_index, self.seeds, self.priority = cluster, policy_index, seeds, priority

    def result(self) -> Games:
        return self._cluster.wait_for(self)


class _Client(Client):
    def __del__(self) -> None:
        """`Cluster` closes it. Dask's finalizer hangs at exit on a client that failed to start."""


def _make_remote_caller(expected_version: str) -> Callable[..., tuple[str | None, Any]]:
    """Return a closure, which is pickled by value and must use none of this module's globals."""

    def call_remotely(function_name: str | None, *arguments: object) -> tuple:
        """Check the installation, call a function of worker.py, and return the worker's address and the result."""
        import importlib.metadata

        import distributed

        address = distributed.get_worker().address if function_name == "play" else None
        advice = f"install Drop7 lab {expected_version} there, and restart it"
        try:
            module = importlib.import_module("drop7.experiments.cluster" + ".worker" * bool(function_name))
            installed_version = importlib.metadata.version("drop7-lab")
        except Exception as error:
            return address, f"cannot import Drop7 lab ({type(error).__name__}: {error}); {advice}"
        if installed_version != expected_version:
            return address, f"has Drop7 lab {installed_version}; {advice}"
        return address, function_name and getattr(module, function_name)(*arguments)

    return call_remotely


def _connect(address: str) -> Client:
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # what matters is raised
    try:
        get_address_host_port(address)  # without an address, Dask would start a cluster of its own
        return _Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {format_truncated(address)}: {format_truncated(str(error), 150)}"
        ) from None


@contextmanager
def _translate_dask_errors() -> Iterator[None]:
    try:
        yield
    except (CancelledError, OSError) as error:
        raise Drop7Error(f"the cluster stopped answering: {format_truncated(str(error), 150)}") from None
