"""Stopping a planner: `max_ms`, cancellation, and runaway recursion."""

from drop7.errors import Cancelled
from drop7.jit.control import is_cancelled, monotonic_ns
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import call_kernel
from drop7.jit.guards import get_stack_address
from drop7.jit.records import Record
from drop7.kernels.context import Context, UsageError, get_workspace
from drop7.kernels.signatures import api_function
from drop7.planners.deadline import has_expired

_POLL_INTERVAL = 32  # in units of work
_MAX_STACK_BYTES = 2**20
# Numba leaks a function's arrays when an exception passes through it. So a cancelled planner that polls
# `is_time_up` gets this long to return by itself.
_CANCEL_GRACE_NS = 100_000_000


@api_function()
def is_time_up(context: Context) -> bool:
    """Return whether the planner should return its best column now: `max_ms` has passed, or the job is cancelled.

    Once this is true, the decision is marked as incomplete.
    """
    workspace = get_workspace(context)
    workspace.polls_time = True
    if has_expired(workspace.deadline) or is_cancelled(workspace.cancel):
        workspace.incomplete = True
    return workspace.incomplete != 0


@inline
def count_work(workspace: Record, work: int) -> None:
    """Add `work` to the decision's count, and run `poll_limits` at regular intervals of it."""
    workspace.work += work
    if workspace.work >= workspace.next_poll_work:
        call_kernel(workspace.poll, workspace.batch, work)


@kernel
def poll_limits(workspace: Record, _batch: Record, latest_work: int) -> None:
    """Raise if the job is cancelled or the stack is too deep, and count the work done past the deadline."""
    workspace.next_poll_work = workspace.work + _POLL_INTERVAL
    if workspace.stack_base - get_stack_address() > _MAX_STACK_BYTES:
        raise UsageError("recursed too deeply: it used over 1 MiB of stack")
    if is_cancelled(workspace.cancel):
        if not workspace.abort_time:
            workspace.abort_time = monotonic_ns() + workspace.polls_time * _CANCEL_GRACE_NS
        if monotonic_ns() >= workspace.abort_time:
            raise Cancelled("the search was cancelled")
    elif workspace.has_time_limit and not workspace.polls_time and has_expired(workspace.deadline):
        workspace.late_work += max(latest_work, _POLL_INTERVAL)
