"""The key `max_ms`: a wall-clock limit for each decision.

A policy declares `max_ms: int | None = max_ms_field()` as its last key. While that is set, its kernel receives one
position at a time, with `request.deadline`. The kernel polls `has_expired(request.deadline)`; once that is true, it
returns its best result so far and sets `request.incomplete`. A kernel that calls another policy passes the
deadline on, so a kernel can also receive a whole batch under one deadline. Cancellation differs: it yields no move.
"""

from typing import Any

import numpy as np

from drop7.engine.batch import copy_position
from drop7.jit.control import monotonic_ns
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import KERNEL_POINTER, BoundKernel, call_kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.planners.request import REQUEST, copy_results, reset_results
from drop7.specs import integer_field

MAX_TIME_LIMIT_MS = 1_800_000

_TIME_LIMIT = make_record_dtype(inner=KERNEL_POINTER, limit_ns=np.int64, child_request=REQUEST)


def max_ms_field(default: int | None = None, maximum: int = MAX_TIME_LIMIT_MS) -> Any:
    """Return the dataclass field of the key `max_ms`."""
    description = "wall-clock limit of one decision, in ms; results depend on the machine if it is reached"
    return integer_field(default, 1, maximum, description)


@inline
def has_expired(deadline: int) -> bool:
    """Return whether `deadline`, a `request.deadline`, has passed. With no deadline, the clock is not read."""
    return deadline != 0 and monotonic_ns() >= deadline


def wrap_with_deadline(inner: BoundKernel, max_ms: int) -> BoundKernel:
    """Return a policy kernel that calls `inner` on each position alone, with a deadline `max_ms` away."""
    context = allocate_record(_TIME_LIMIT, inner=inner.pointer, limit_ns=max_ms * 1_000_000)
    wrapper = BoundKernel(_decide_with_deadlines, context, REQUEST, keep_alive=inner)
    wrapper.failures = inner.failures
    return wrapper


@kernel
def _decide_with_deadlines(context: Record, request: Record, count: int) -> None:
    child_request = context.child_request
    child_request.cancel = request.cancel
    for slot in range(count):
        deadline = monotonic_ns() + context.limit_ns
        child_request.deadline = min(deadline, request.deadline) if request.deadline else deadline
        copy_position(request, slot, child_request, 0)
        reset_results(child_request, 0)
        call_kernel(context.inner, child_request, 1)
        copy_results(child_request, 0, request, slot)
