"""The context that a planner passes to the API, and the workspace record that it points to."""

from typing import NamedTuple

import numpy as np

from drop7.engine.batch import BATCH, SLOTS
from drop7.engine.bitboard import SIZE, SOLID
from drop7.jit.decorators import inline
from drop7.jit.dispatch import KERNEL_POINTER
from drop7.jit.records import Record, make_record_dtype, make_record_view
from drop7.kernels.state import State, is_valid_state

STATE_FIELDS = (np.int64, len(State._fields))

WORKSPACE = make_record_dtype(
    batch=BATCH,
    seeds=(np.int64, SLOTS),  # by slot of the batch
    samples=(np.int64, SLOTS),
    # The API calls these through pointers, so that compiling a planner does not compile them again.
    play=KERNEL_POINTER,
    leaf=KERNEL_POINTER,
    poll=KERNEL_POINTER,
    planner=KERNEL_POINTER,
    run=KERNEL_POINTER,
    address=np.int64,  # of this record
    error_handler=np.int64,  # the id of a Python function
    terminal_value=np.float64,
    disc_probabilities=(np.float64, SOLID + 1),  # by disc
    has_levels=np.int64,
    has_time_limit=np.int64,  # whether this policy's own `max_ms` is set
    polls_time=np.int64,  # whether the planner has ever called is_time_up
    # The decision in progress. Work counts moves and leaf evaluations.
    root=STATE_FIELDS,
    cancel=np.int64,
    deadline=np.int64,
    stack_base=np.int64,
    work=np.int64,
    next_poll_work=np.int64,
    late_work=np.int64,  # done after the deadline
    abort_time=np.int64,  # in monotonic nanoseconds, once cancelled; otherwise 0
    # Its results.
    column=np.int64,
    incomplete=np.int64,
    values=(np.float64, SIZE),
    visits=(np.int64, SIZE),
    depths=(np.int64, SIZE),
    node_log=np.int64,  # the address of a NODE_LOG, or 0 unless the tree was requested
    # The fields of a UsageError's message.
    error_state=STATE_FIELDS,
    error_value=np.int64,
)
_view_workspace = make_record_view(WORKSPACE)


class Context(NamedTuple):
    """The address of a WORKSPACE. Planners get this handle, which keeps them from writing to the record."""

    address: int


class UsageError(Exception):
    """A planner misused the API. The message is a template, with the workspace's error `{state}` and `{value}`."""


@inline
def get_workspace(context: Context) -> Record:
    """Return the WORKSPACE record that `context` points to."""
    return _view_workspace(context.address)


@inline
def read_state(fields: np.ndarray) -> State:
    """Return the state in a STATE_FIELDS array."""
    return State(fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], fields[6], fields[7])


@inline
def write_state(fields: np.ndarray, state: State) -> None:
    """Write `state` to a STATE_FIELDS array."""
    for index, field in enumerate(state):
        fields[index] = field


@inline
def set_error_fields(workspace: Record, state: State, value: int) -> None:
    """Set the `{state}` and `{value}` of the UsageError that the caller is about to raise."""
    write_state(workspace.error_state, state)
    workspace.error_value = value


@inline
def validate_state(state: State) -> None:
    """Raise `UsageError` if the checksum of `state` is wrong."""
    if not is_valid_state(state):
        raise UsageError("passed an invalid state, such as an array element that was never assigned")
