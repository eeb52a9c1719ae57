"""The functions that run on a Dask worker. Each returns a string if the worker is not fit to play."""

import pickle
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from distributed import get_worker

from drop7.experiments.cluster.payload import ExperimentPayload, sample_behaviour
from drop7.results.seeds import Seeds
from drop7.runners.pool import RunnerPool
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.job import Job

_POLL_SECONDS = 0.05

_lock = threading.Lock()  # guards `_states`
_states: dict[str, _WorkerState] = {}  # by the Dask key of the payload


def find_mismatch(requirements: bytes) -> str | None:
    """Return a predicate that says how this worker differs from the pickled `requirements`, or None."""
    return pickle.loads(requirements).find_mismatch()


def play(payload: bytes, encoded_key: bytes, policy_index: int, seeds: Seeds) -> bytes | str:
    """Return the pickled games of one chunk.

    `payload` is a pickled `ExperimentPayload`, and `encoded_key` its Dask key.
    """
    worker, cancel = get_worker(), CancelFlag()
    task_key, payload_key = worker.get_current_task(), encoded_key.decode()
    with _lock:
        if payload_key not in _states:
            loaded = pickle.loads(payload)
            if mismatch := loaded.requirements.find_mismatch():  # this worker may have joined late
                return mismatch
            _states[payload_key] = _WorkerState(worker, payload_key, loaded)
        state = _states[payload_key]
        if not state.matches_client:
            return "has different Drop7 lab code, which plays differently; install the same, and restart it"
        state.cancel_flags[task_key] = cancel
    try:
        state.job.adopt_thread()
        return pickle.dumps(state.runners.play(policy_index, seeds, cancel))
    finally:
        del state.cancel_flags[task_key]


class _WorkerState:
    """The runners, child processes and files of one experiment. They last until Dask releases its payload."""

    def __init__(self, worker: Any, payload_key: str, payload: ExperimentPayload) -> None:
        self._directory = tempfile.TemporaryDirectory(dir=worker.local_directory)
        experiment = payload.load_experiment(Path(self._directory.name))
        self.matches_client = sample_behaviour(experiment) == payload.behaviour
        self.runners = RunnerPool(experiment.list_runner_factories())
        self.job = Job(worker_count=2)  # more than one, so that user policies get their own processes
        self.cancel_flags: dict[Any, CancelFlag] = {}  # by the key of each running task
        threading.Thread(target=self._monitor, args=(worker, payload_key), daemon=True).start()

    def _monitor(self, worker: Any, payload_key: str) -> None:
        """When a client leaves, for any reason, Dask marks its running tasks as cancelled but cannot stop them."""
        while True:
            time.sleep(_POLL_SECONDS)
            for task_key, cancel in list(self.cancel_flags.items()):
                task = worker.state.tasks.get(task_key)
                if task is None or task.state == "cancelled":
                    cancel.set()
            if not self.cancel_flags and payload_key not in worker.data:
                with _lock:
                    if not self.cancel_flags:
                        del _states[payload_key]
                        break
        self.job.close()
        self._directory.cleanup()
