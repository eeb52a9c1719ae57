"""Cancellation polling and the monotonic clock, for kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from drop7.errors import Cancelled
from drop7.jit.decorators import inline

_INT64 = ir.IntType(64)


@inline
def is_cancelled(flag_address: int) -> bool:
    """Return whether the CancelFlag at `flag_address` is set."""
    return _atomic_load(flag_address) != 0


@inline
def raise_if_cancelled(flag_address: int) -> None:
    """Raise `Cancelled` if the CancelFlag at `flag_address` is set."""
    if _atomic_load(flag_address):
        raise Cancelled("the search was cancelled")


@intrinsic
def _atomic_load(_typing: Any, address: Any) -> Any:
    """Load atomically; LLVM would hoist a plain load out of a polling loop."""

    def lower(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load_atomic(
            builder.inttoptr(values[0], _INT64.as_pointer()), "monotonic", 8, typ=_INT64
        )

    return types.int64(types.int64), lower


@intrinsic
def monotonic_ns(_typing: Any) -> Any:
    """Return `time.monotonic_ns()`, without taking the GIL."""

    def lower(_context: Any, builder: Any, *_: Any) -> Any:
        time = cgutils.alloca_once(builder, _INT64)
        signature = ir.FunctionType(ir.IntType(32), [time.type])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, "PyTime_MonotonicRaw"), [time])
        return builder.load(time)

    return types.int64(), lower
