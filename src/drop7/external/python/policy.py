"""A user's Python function as a policy: of one position, or of a batch of positions."""

import dataclasses
import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from drop7.engine.bitboard import SIZE
from drop7.errors import Cancelled, InputError
from drop7.external.child_process import MAX_TIMEOUT_MS
from drop7.external.client import PolicyClient, Response, get_column_error, make_failure
from drop7.external.python.batching import BatchableSpec, BatchError, VectorizedCall, get_function_lock
from drop7.external.python.spec import Function
from drop7.external.python.worker import ScalarCall
from drop7.external.python.worker_client import WorkerClient
from drop7.game.position import Position, get_slot_table
from drop7.game.position_batch import PositionBatch
from drop7.game.rulesets import Ruleset
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record
from drop7.kernels.compilation import is_planner
from drop7.planners.base import Policy
from drop7.planners.decision import Decision, Decisions
from drop7.planners.mirroring import canonicalize_position
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.gathering import BatchFunction, Inputs
from drop7.specs import boolean_field, integer_field
lazy from drop7.external.python.compiled import CompiledPolicy


@dataclass(frozen=True, kw_only=True)
class PythonPolicy(BatchableSpec, Policy):
    """Your own function, from a position to a column. mine.py:NAME and package.module:NAME are short for it."""

    name: ClassVar[str] = "python"
    argument_names: ClassVar[tuple[str, ...]] = ("position",)

    deadline_ms: int | None = integer_field(None, 1, MAX_TIMEOUT_MS, "the timeout of one move")
    mirror: bool = boolean_field(False, "pass it a board and its mirror image in the same orientation")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batched and self.deadline_ms:
            raise InputError("deadline_ms limits a single move, so it cannot be combined with batched=true")

    @property
    def mirrors(self) -> bool:  # type: ignore[override]
        return self.mirror

    @property
    def starts_child(self) -> bool:
        """Whether each of its kernels may start a child process."""
        return not self.batched

    @classmethod
    def select_class(cls, function: Function) -> Any:
        return CompiledPolicy if is_planner(function) else cls

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        if self.batched:
            return _BatchClient(self._get_batch_function(rules)).build_kernel()
        # A copy: a reference from this policy's cached kernels to itself would delay the exit of their workers.
        return WorkerClient(dataclasses.replace(self), rules, self.deadline_ms).build_kernel()

    def estimate_cost(self) -> float:
        return 200  # unknown; this makes chunks large enough to fill the requests of a fast function

    def decide(self, position: Position, cancel: CancelFlag | None = None) -> Decision:
        """See `Policy.decide`. Without `deadline_ms`, the function runs on this thread, within a debugger's reach."""
        if self.deadline_ms or self.batched:
            return super().decide(position, cancel)
        position = self.resolve_position(position)
        position, is_flipped = canonicalize_position(position) if self.mirror else (position, False)
        result = self._scalar_call.call(position)
        if cancel and cancel.is_set():
            raise Cancelled("the search was cancelled")
        decision = result if isinstance(result, Decision) else Decision(result)
        return decision.mirrored() if is_flipped else decision

    def decide_batch(
        self, positions: PositionBatch | Iterable[Position], cancel: CancelFlag | None = None
    ) -> Decisions:
        """See `Policy.decide_batch`. It runs the function where `decide` does, and keeps a `Decision`'s values."""
        if self.deadline_ms or self.batched:
            return super().decide_batch(positions, cancel)
        batch = PositionBatch.from_positions(positions)
        batch.require_live()
        with get_function_lock(self):
            decisions = [self.decide(position, cancel) for position in batch]
        return Decisions(
            np.array([decision.column for decision in decisions], np.int64),
            np.array([decision.values for decision in decisions], np.float64).reshape(-1, SIZE),
            np.array([decision.work for decision in decisions], np.int64),
            np.array([decision.depth for decision in decisions], np.int64),
            np.array([decision.complete for decision in decisions], bool),
        )

    @functools.cached_property
    def _scalar_call(self) -> ScalarCall:
        return ScalarCall(self)

    @functools.cached_property
    def _batch_functions(self) -> dict[Ruleset, BatchFunction]:
        return {}

    def _get_batch_function(self, rules: Ruleset) -> BatchFunction:
        """All kernels of one ruleset share the result, which is what merges their calls."""
        call = VectorizedCall(self, lambda inputs: [PositionBatch.from_table(inputs[0].T.copy(), rules)])
        evaluate = functools.partial(_choose_at_once, call, self.function_name, rules)
        return self._batch_functions.setdefault(rules, BatchFunction(evaluate, self.batch_size))


class _BatchClient(PolicyClient):
    def __init__(self, function: BatchFunction) -> None:
        self._function = function

    def choose_columns(self, request: Record, count: int) -> list[Response]:
        return self._function((get_slot_table(request).T[:count],)).tolist() if count else []


def _choose_at_once(call: VectorizedCall, name: str, rules: Ruleset, inputs: Inputs) -> np.ndarray:
    """Return an object array with a `Response` for each row of `inputs`, a position table [n, field]."""
    responses: list[Response] = []
    for rows, results in call.iterate_results(inputs):
        positions = PositionBatch.from_table(rows[0].T, rules)
        if isinstance(results, BatchError):
            responses += [make_failure(name, results, position) for position in positions]
        elif results.dtype.kind in "iu" and _are_legal(results, positions):
            responses += results.tolist()
        else:
            for value, position in zip(results.tolist(), positions, strict=True):
                error = get_column_error(value, position)
                responses.append(make_failure(name, error, position) if error else operator.index(value))
    return np.fromiter(responses, object, len(responses))


def _are_legal(columns: np.ndarray, positions: PositionBatch) -> bool:
    is_in_range = columns.min() >= 0 and columns.max() < SIZE
    return bool(is_in_range and positions.legal_mask[np.arange(len(columns)), columns].all())
