"""Runs a user's policy function in a worker process. worker.py describes the protocol."""

import pickle
import sys
from typing import Any

import cloudpickle
import numpy as np

from drop7.errors import Cancelled, InputError
from drop7.external.child_process import ChildError, ChildProcess
from drop7.external.client import PolicyClient, Response, make_failure
from drop7.external.python.loading import format_error
from drop7.external.python.spec import FunctionSpec
from drop7.external.python.worker import ScalarCall, unpack_positions
from drop7.external.shared_state import SharedWorkerState
from drop7.game.position import get_slot_table
from drop7.game.rulesets import Ruleset
from drop7.jit.records import Record
from drop7.runtime.cancellation import is_cancelled
from drop7.runtime.job import thread_state

# It attaches to the shared memory before the slow imports, since a kill until then would leak the memory's name.
_BOOTSTRAP = (
    "import pickle, sys; sys.path[:], name = pickle.load(sys.stdin.buffer);"
    "from drop7.external.shared_state import SharedWorkerState; state = SharedWorkerState.open(name);"
    "from drop7.external.python.worker import serve; serve(state)"
)


class WorkerClient(PolicyClient):
    """The client of the function of `spec`, with a timeout of `deadline_ms` for each move.

    A function object without a deadline, in a job with one worker, is called in this process instead.
    """

    def __init__(self, spec: FunctionSpec, rules: Ruleset, deadline_ms: int | None) -> None:
        self._spec, self._rules, self._deadline_ms = spec, rules, deadline_ms
        self._call = ScalarCall(spec) if spec.function_object is not None and not deadline_ms else None

    def choose_columns(self, request: Record, count: int) -> list[Response]:
        table, cancel_address = get_slot_table(request)[:, :count], int(request["cancel"])
        responses: list[Response] = []
        if self._call and thread_state.job and thread_state.job.worker_count == 1:
            for position in unpack_positions(table, self._rules):
                if is_cancelled(cancel_address):
                    raise Cancelled("the search was cancelled")
                responses.append(self._call.choose_column(position))
        while len(responses) < count:
            responses += self._request_columns(table[:, len(responses) :], cancel_address)
        return responses

    def start_child(self, cancel_address: int) -> ChildProcess:
        name = self._spec.function_name
        try:
            setup = cloudpickle.dumps((self._spec, self._rules, self._deadline_ms))
        except Exception as error:
            raise InputError(
                f"{name} cannot be sent to a worker process ({format_error(error)});"
                " put it in a file, or pass workers=1 and no deadline"
            ) from error
        state = SharedWorkerState.open()
        try:
            child = ChildProcess([sys.executable, "-P", "-c", _BOOTSTRAP], state=state)
            with child.guard_request(None, cancel_address):
                if load_error := _send_request(child, (sys.path, state.memory.name), setup):
                    raise ChildError(f"failed: {load_error}")
        except ChildError as error:
            raise InputError(f"while loading {name}, its worker process {error}") from None
        finally:
            state.unlink()
        return child

    def _request_columns(self, table: np.ndarray, cancel_address: int) -> list[Response]:
        """Return the responses for a nonempty prefix of the positions in `table`. Only the last can be a failure."""
        child = self.get_child(cancel_address)
        state = child.state
        state.response_count = 0
        try:
            with child.guard_request(self._deadline_ms, cancel_address):
                last_response, cpu_seconds = _send_request(child, table.tobytes())
            thread_state.delegated_seconds += cpu_seconds
        except ChildError as error:
            remaining = unpack_positions(table[:, state.response_count :], self._rules)
            last_response = make_failure(self._spec.function_name, error, remaining[0]) if remaining else None
        return state.columns[: state.response_count] + [last_response] * (last_response is not None)


def _send_request(child: ChildProcess, *messages: Any) -> Any:
    child.input.write(b"".join(map(pickle.dumps, messages)))
    child.input.flush()
    try:
        return pickle.load(child.output)
    except pickle.UnpicklingError:
        raise EOFError from None
