"""A user's function `f(cells, next, rise)` as a leaf: in plain Python, compiled by Numba, or batched."""

import functools
import inspect
from annotationlib import Format
from dataclasses import dataclass
from math import nan
from typing import Any, ClassVar

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from drop7.engine.batch import ALIVE, BATCH, SLOTS, get_board
from drop7.engine.bitboard import SIZE
from drop7.engine.cells import write_cells
from drop7.errors import Cancelled, InputError, SearchError, format_truncated
from drop7.evaluators.base import READS_NEXT, LeafEvaluator
from drop7.external.python.batching import BatchableSpec, BatchError, VectorizedCall
from drop7.external.python.loading import format_error
from drop7.external.python.spec import Function
from drop7.game.notation import format_board
from drop7.game.position_batch import PositionBatch
from drop7.game.rulesets import Ruleset
from drop7.jit.callback import bind_python_function
from drop7.jit.control import monotonic_ns
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import KERNEL_POINTER, BoundKernel, call_kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.gathering import BatchFunction, Inputs

MAX_LEAF_VALUE = 1e300  # a search sums values, and the sums must be finite too

# The live positions of a batch, compacted and in the form that the function takes, and their values.
_LEAF_INPUT_BUFFER = make_record_dtype(
    cells=(np.uint8, (SLOTS, SIZE, SIZE)),
    next=(np.int64, SLOTS),
    rise=(np.int64, SLOTS),
    value=(np.float64, SLOTS),
)
_CONTEXT = make_record_dtype(
    buffer=_LEAF_INPUT_BUFFER,
    evaluator=KERNEL_POINTER,  # if compiled, it reports an error only by a value that is not finite
    python_fallback=KERNEL_POINTER,  # raises an error that names the cause and the position
    last_python_call_ns=np.int64,
)
_SIGNAL_CHECK_INTERVAL_NS = 100_000_000


@dataclass(frozen=True, kw_only=True)
class PythonLeaf(BatchableSpec, LeafEvaluator):
    """Your own function of (cells, next, rise), in points. leaf=mine.py:NAME is short for it."""

    name: ClassVar[str] = "python-leaf"
    argument_names: ClassVar[tuple[str, ...]] = ("cells", "next", "rise")
    next_disc_dependence: ClassVar[int] = READS_NEXT

    @property
    def cost(self) -> float:  # type: ignore[override]
        return 20 if is_jitted(self.load_function()) else 100 if self.batched else 500

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        context = allocate_record(_CONTEXT)
        cells, discs, clocks, values = (context["buffer"][name] for name in _LEAF_INPUT_BUFFER.names or ())
        function: Any = (
            self._batch_function
            if self.batched
            else functools.partial(_evaluate_each, self.bind_function(), self.function_name)
        )

        def evaluate_buffer(_buffer: Record, count: int) -> None:
            if count:
                values[:count] = function((cells[:count], discs[:count], clocks[:count]))

        fallback = bind_python_function(evaluate_buffer, _LEAF_INPUT_BUFFER)
        evaluator = self._compile() if is_jitted(self.load_function()) and not self.batched else fallback
        context["evaluator"], context["python_fallback"] = evaluator.pointer, fallback.pointer
        return BoundKernel(_evaluate_batch, context, BATCH, keep_alive=(evaluator, fallback))

    def _evaluate_table(self, table: np.ndarray, rules: Ruleset, cancel: CancelFlag | None) -> np.ndarray:
        if not self.batched:
            return super()._evaluate_table(table, rules, cancel)
        values = np.empty(table.shape[1])
        for start in range(0, len(values), self.batch_size):
            if cancel and cancel.is_set():
                raise Cancelled("the evaluation was cancelled")
            batch = PositionBatch.from_table(table[:, start : start + self.batch_size], rules)
            values[start : start + len(batch)] = self._batch_function((batch.boards, batch.next, batch.rise))
        return values

    @functools.cached_property
    def _batch_function(self) -> BatchFunction:
        call = VectorizedCall(self, lambda inputs: [array.copy() for array in inputs])
        return BatchFunction(functools.partial(_evaluate_at_once, call, self.function_name), self.batch_size)

    def _compile(self) -> BoundKernel:
        """Numeric and boolean keys are data in the context, so other values need no compilation. Strings do."""
        keys = self.get_key_values()
        strings = tuple((name, value) for name, value in keys.items() if isinstance(value, str))
        fields = {f"key_{name}": value for name, value in keys.items() if not isinstance(value, str)}
        dtype = make_record_dtype(unused=int, **{name: type(value) for name, value in fields.items()})
        try:
            adapter = _build_adapter(self.load_function(), tuple(fields), strings)
            return BoundKernel(adapter, allocate_record(dtype, **fields), _LEAF_INPUT_BUFFER)
        except NumbaError as error:
            lines = [line for line in str(error).splitlines() if line and not line.startswith("Failed in")]
            raise InputError(
                f"Numba cannot compile {self.function_name}: {format_truncated(lines[0], 200)}"
            ) from error


@functools.cache
def _build_adapter(function: Function, fields: tuple[str, ...], strings: tuple[tuple[str, str], ...]) -> Any:
    """Return a loop over the buffer, compiled around `function`. Unlike a kernel, it may allocate.

    A further parameter is read from the context if `fields` has it, and is otherwise a constant.
    """
    # Numba has no ** calls, and takes even keyword-only arguments by position, so the call is generated.
    parameters = list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())[
        3:
    ]
    constants = {parameter.name: parameter.default for parameter in parameters} | dict(strings)
    arguments = "".join(
        f", keys.key_{name}" if f"key_{name}" in fields else f", constant_{name}" for name in constants
    )
    namespace = {f"constant_{name}": value for name, value in constants.items()}
    source = f"lambda cells, next, rise, keys: function(cells, next, rise{arguments})"
    evaluate = numba.njit(
        eval(source, namespace | {"function": function, "__name__": __name__}), inline="always"
    )

    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def evaluate_buffer(context: Record, buffer: Record, count: int) -> None:
        for row in range(count):
            try:
                buffer.value[row] = evaluate(buffer.cells[row], buffer.next[row], buffer.rise[row], context)
            except Exception:
                buffer.value[row] = nan

    return evaluate_buffer


def _evaluate_each(function: Function, name: str, inputs: Inputs) -> list[float]:
    values, discs, clocks = [], inputs[1].tolist(), inputs[2].tolist()
    for row, cells in enumerate(inputs[0].copy()):
        try:
            result = function(cells, discs[row], clocks[row])
        except (Exception, SystemExit) as error:
            raise _make_leaf_error(name, f"raised {format_error(error)}", inputs, row) from error
        values.append(_to_float(result))
        if not abs(values[-1]) <= MAX_LEAF_VALUE:
            raise _make_leaf_error(name, _describe_invalid_value(result), inputs, row)
    return values


def _evaluate_at_once(call: VectorizedCall, name: str, inputs: Inputs) -> np.ndarray:
    for rows, results in call.iterate_results(inputs):  # there are several only if one is an error
        if isinstance(results, BatchError):
            raise _make_leaf_error(name, str(results), rows, 0) from results.__cause__
        is_numeric = results.dtype.kind in "biuf"
        values = np.asarray(results if is_numeric else list(map(_to_float, results.tolist())), np.float64)
        if not (is_valid := np.abs(values) <= MAX_LEAF_VALUE).all():
            row = int(is_valid.argmin())
            raise _make_leaf_error(name, _describe_invalid_value(results.tolist()[row]), rows, row)
    return values


def _to_float(value: Any) -> float:
    try:
        return nan if isinstance(value, str | bytes) else float(value)
    except TypeError, ValueError, OverflowError:
        return nan


def _describe_invalid_value(value: Any) -> str:
    return f"returned {format_truncated(value)}, not a finite number of points"


def _make_leaf_error(name: str, predicate: str, inputs: Inputs, row: int) -> SearchError:
    cells, disc, rise = (array[row] for array in inputs)
    board = format_board("".join(map(str, cells.flat)))
    return SearchError(f"the leaf {name} {predicate}, at {board} next={disc} rise={rise}")


@kernel
def _evaluate_batch(context: Record, batch: Record, count: int) -> None:
    buffer, row = context.buffer, 0
    # However slow a compiled function is, an empty call into Python lets it handle signals.
    if monotonic_ns() - context.last_python_call_ns > _SIGNAL_CHECK_INTERVAL_NS:
        context.last_python_call_ns = monotonic_ns()
        call_kernel(context.python_fallback, buffer, 0)
    live_count = _fill_buffer(buffer, batch, count)
    if live_count:
        call_kernel(context.evaluator, buffer, live_count)
    for slot in range(count):
        batch.value[slot] = 0.0
        if batch.status[slot] == ALIVE:
            batch.value[slot] = buffer.value[row]
            row += 1
            if not abs(batch.value[slot]) <= MAX_LEAF_VALUE:
                call_kernel(context.python_fallback, buffer, _fill_buffer(buffer, batch, count))
                raise SearchError(
                    "a leaf raised or returned no finite number, but not when it was called again"
                )


@inline
def _fill_buffer(buffer: Record, batch: Record, count: int) -> int:
    """Unpack the live slots of `batch` into the first rows of `buffer`, and return their number."""
    row = 0
    for slot in range(count):
        if batch.status[slot] == ALIVE:
            write_cells(get_board(batch, slot), buffer.cells[row])
            buffer.next[row], buffer.rise[row] = batch.next[slot], batch.rise[slot]
            row += 1
    return row
