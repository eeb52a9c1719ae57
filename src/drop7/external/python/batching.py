"""What batched leaves and policies share: their keys, and the call of the user's vectorized function."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from drop7.errors import InputError, format_truncated
from drop7.external.python.loading import format_error
from drop7.external.python.spec import FunctionSpec
from drop7.runtime.gathering import Inputs
from drop7.runtime.job import thread_state
from drop7.specs import boolean_field, integer_field

DEFAULT_BATCH_SIZE = 512
MAX_BATCH_SIZE = 65_536

_locks: defaultdict[tuple[str | None, ...], threading.RLock] = defaultdict(threading.RLock)


@dataclass(frozen=True, kw_only=True)
class BatchableSpec(FunctionSpec):
    """A function spec with the keys `batched` and `batch_size`."""

    batched: bool = boolean_field(False, "call the function on arrays, gathered across the games in play")
    batch_size: int = integer_field(
        DEFAULT_BATCH_SIZE, 1, MAX_BATCH_SIZE, "the maximum rows in a batched call"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.batched and self.batch_size != DEFAULT_BATCH_SIZE:
            raise InputError(f"batch_size={self.batch_size} needs batched=true")


def get_function_lock(spec: FunctionSpec) -> threading.RLock:
    """Return the lock that serializes calls of the function of `spec`, which may reuse buffers between calls."""
    return _locks[spec.file, spec.module, spec.function]


class BatchError(Exception):
    """A batched call gave no result. The message is a predicate; `__cause__` is the user's exception, if any."""


class VectorizedCall:
    """Calls the function of `spec` on the arguments that `make_arguments` copies from a batch of inputs."""

    def __init__(self, spec: FunctionSpec, make_arguments: Callable[[Inputs], Any]) -> None:
        self._function, self._make_arguments = spec.bind_function(), make_arguments
        self._lock = get_function_lock(spec)

    def iterate_results(self, inputs: Inputs) -> Iterator[tuple[Inputs, np.ndarray | BatchError]]:
        """Yield consecutive slices of `inputs`, each with its results [n] or its error. Normally there is one.

        If the function raises, the batch is bisected, so that the error is attributed to the rows that cause it.
        """
        row_count, result = len(inputs[0]), self._call(inputs)
        if isinstance(result, np.ndarray) or result.__cause__ is None or row_count == 1:
            yield inputs, result
            return
        halves = [
            tuple(array[half] for array in inputs) for half in np.s_[: row_count // 2, row_count // 2 :]
        ]
        parts = (part for half in halves for part in self.iterate_results(half))
        successes: list[tuple[Inputs, np.ndarray | BatchError]] = []
        for part in parts:
            if isinstance(part[1], BatchError):
                yield from (*successes, part)
                yield from parts
                return
            successes.append(part)
        result.args = (f"{result} on a batch of {row_count:,} positions, but on neither half of it",)
        yield inputs, result

    def _call(self, inputs: Inputs) -> np.ndarray | BatchError:
        row_count, arguments = len(inputs[0]), self._make_arguments(inputs)
        with self._lock:
            # The function may compute on other threads or on a GPU, so its wall time counts as its cost.
            started_at = time.perf_counter() - time.thread_time()
            try:
                returned = self._function(*arguments)
                results = np.asarray(returned).copy()  # the function may reuse its output buffer
            except (Exception, SystemExit) as error:
                failure = BatchError(f"raised {format_error(error)}")
                failure.__cause__ = error
                return failure
            finally:
                thread_state.delegated_seconds += max(
                    time.perf_counter() - time.thread_time() - started_at, 0
                )
        if results.shape in ((row_count,), (row_count, 1)) or (results.shape == () and row_count == 1):
            return results.reshape(row_count)
        description = f"an array of shape {results.shape}" if results.ndim else format_truncated(returned)
        return BatchError(f"returned {description} for {row_count:,} positions, not one result for each")
