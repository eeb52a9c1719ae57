"""What a planner can report beside its column: the value of each column, and its search tree."""

from math import nan

import numpy as np

from drop7.engine.bitboard import SIZE
from drop7.jit.records import make_record_dtype, make_record_view
from drop7.kernels.context import (
    STATE_FIELDS,
    Context,
    UsageError,
    get_workspace,
    read_state,
    validate_state,
    write_state,
)
from drop7.kernels.signatures import api_function
from drop7.kernels.state import State, get_legal_mask

MAX_NODE_COUNT = 2**19

NODE = make_record_dtype(
    state=STATE_FIELDS,
    parent=np.int64,
    column=np.int64,
    visits=np.int64,
    value=np.float64,
    points=np.float64,
    probability=np.float64,
)
NODE_LOG = make_record_dtype(count=np.int64, nodes=(NODE, MAX_NODE_COUNT))
_view_node_log = make_record_view(NODE_LOG)


@api_function()
def set_column_value(context: Context, column: int, value: float, visits: int = 0, depth: int = 1) -> None:
    """Report the `value` of a legal `column` of the planner's own state, in points, for `Decision.values`.

    A value that is not finite stands for none. `visits` goes to the decision's details, and the `depth` of the
    chosen column, in moves, to `Decision.depth`. A later call for the same column replaces an earlier one.
    """
    workspace = get_workspace(context)
    if not (0 <= column < SIZE and get_legal_mask(read_state(workspace.root)) >> np.int64(column) & 1):
        workspace.error_value = column
        raise UsageError("set a value for column {value}, which is not a legal column")
    workspace.values[column] = value if np.isfinite(value) else nan
    workspace.visits[column], workspace.depths[column] = visits, depth


@api_function()
def record_node(
    context: Context,
    parent: int,
    state: State,
    column: int = -1,
    value: float = nan,
    visits: int = 0,
    points: float = 0.0,
    probability: float = nan,
) -> int:
    """Add a node to the tree that `policy.expand_tree` returns. In any other call of the planner, do nothing.

    Args:
        context: The planner's first argument.
        parent: The index that this function returned for the parent, or -1 for the root.
        state: The state of a decision node, or the state before the move of a chance node.
        column: The column of a chance node, or -1 for a decision node.
        value: The points expected from here on, `points` excluded.
        visits: The visit count.
        points: The points of the move that led to a decision node.
        probability: The weight of a decision node under its chance node.

    Returns:
        The node's index; -1 if no tree was requested, or if the tree already has 524,288 nodes.
    """
    workspace = get_workspace(context)
    if not workspace.node_log:
        return -1
    log = _view_node_log(workspace.node_log)
    if log.count == MAX_NODE_COUNT:
        return -1
    validate_state(state)
    if not (0 <= parent < log.count or (parent == -1 and log.count == 0)):
        workspace.error_value = parent
        raise UsageError("passed the parent {value} to record_node; use -1 once, and then returned indices")
    if not -1 <= column < SIZE:
        workspace.error_value = column
        raise UsageError("passed column {value} to record_node, which is not in the range 0-6")
    node = log.nodes[log.count]
    write_state(node.state, state)
    node.parent, node.column, node.visits = parent, column, visits
    node.value, node.points, node.probability = value, points, probability
    log.count += 1
    return log.count - 1
