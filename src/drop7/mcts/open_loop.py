"""Open-loop UCT: a node is a sequence of columns, whatever the discs and reveals on the way.

Each simulation samples chance afresh, chooses among the columns that are legal in its own state by UCB1, and ends on
the leaf after a fixed number of moves, so that all returns are comparable. Backups take the mean. The n-th visit of
each of a node's columns uses the same stratified sample. The unit of exploration is the standard deviation of the
returns.
"""

from typing import Any

import numba
import numpy as np

from drop7.kernels import (
    STATE,
    derive_seed,
    evaluate_leaf,
    get_legal_mask,
    is_time_up,
    planner,
    play_move,
    record_node,
    set_column_value,
)
from drop7.mcts.closed_loop import COLUMN_COUNT, COLUMN_ORDER

MAX_NODE_COUNT = 2**20  # about 120 MB; once they are all used, new sequences are played without statistics

# The children of a node are seven consecutive nodes, by column.
_NODE = np.dtype(
    [
        ("value", np.float64),  # the mean return from the move that leads here
        ("points", np.float64),  # of that move, at the first visit
        ("log_visit_count", np.float64),
        ("visit_count", np.int64),
        ("first_child", np.int64),  # or 0
        ("seed", np.int64),  # of the moves made here
    ]
)


@planner
def search_open_loop(
    context: Any, state: Any, simulations: int = 1, exploration: float = 1.0, depth: int = 2, seed: int = 0
) -> int:
    """Return the column with the highest mean return after the search. `Mcts` describes the keys."""
    simulations = max(simulations, COLUMN_COUNT)
    capacity = min(1 + simulations * depth * COLUMN_COUNT, MAX_NODE_COUNT)
    nodes, first_states = np.empty(capacity, _NODE), np.empty(capacity, STATE)
    path, path_points = np.empty(depth, np.int64), np.empty(depth)
    _initialize_node(nodes[0], derive_seed(state, seed))
    first_states[0], node_count, squared_deviation_sum = state, 1, 0.0

    for simulation in range(simulations):
        if simulation >= COLUMN_COUNT and is_time_up(context):  # by then each legal column has a value
            break
        scale = np.sqrt(squared_deviation_sum / max(simulation, 1))
        node, child, length, untracked_points = 0, state, 0, 0.0
        for ply in range(depth):
            if not nodes[node].first_child and node_count + COLUMN_COUNT <= capacity:
                nodes[node].first_child = node_count
                for index in range(node_count, node_count + COLUMN_COUNT):
                    _initialize_node(nodes[index], derive_seed(state, nodes[node].seed))
                node_count += COLUMN_COUNT
            column = _select_column(nodes, node, get_legal_mask(child), exploration * scale)
            if nodes[node].first_child:
                parent, node = nodes[node], nodes[node].first_child + column
                child, points, game_over = play_move(
                    context, child, column, parent.seed, nodes[node].visit_count
                )
                path[length], path_points[length], length = node, points, length + 1
                if not nodes[node].visit_count:
                    first_states[node], nodes[node].points = child, points
            else:
                child, points, game_over = play_move(
                    context, child, column, nodes[node].seed + ply, simulation
                )
                untracked_points += points
            if game_over:
                break

        total = untracked_points + evaluate_leaf(context, child)
        for ply in range(length - 1, -1, -1):
            total += path_points[ply]
            _add_return(nodes[path[ply]], total)
        deviation = total - nodes[0].value
        _add_return(nodes[0], total)
        squared_deviation_sum += deviation * (total - nodes[0].value)  # Welford's method

    best_column, best_value = 0, -np.inf
    for column in COLUMN_ORDER:
        root_move = nodes[nodes[0].first_child + column]
        if root_move.visit_count:
            set_column_value(context, column, root_move.value, root_move.visit_count, depth)
            if root_move.value > best_value:
                best_column, best_value = column, root_move.value
    _record_tree(context, nodes[:node_count], first_states)
    return best_column


@numba.njit
def _initialize_node(node: Any, seed: int) -> None:
    node.value, node.log_visit_count, node.visit_count, node.first_child, node.seed = 0.0, 0.0, 0, 0, seed


@numba.njit
def _add_return(node: Any, total: float) -> None:
    if node.visit_count:
        # The midpoint rule for ln(n + 1) - ln(n), since the last bit of `log` differs between C libraries.
        node.log_visit_count += 1 / (node.visit_count + 0.5)
    node.visit_count += 1
    node.value += (total - node.value) / node.visit_count


@numba.njit
def _select_column(nodes: np.ndarray, node: int, legal_mask: int, exploration: float) -> int:
    """Return the first legal column that `node` has not tried, or else the one with the highest UCB1 score."""
    parent, best_column, best_score = nodes[node], -1, 0.0
    for column in COLUMN_ORDER:
        if legal_mask >> column & 1:
            child = nodes[parent.first_child + column]
            if not parent.first_child or not child.visit_count:
                return column
            score = child.value + exploration * np.sqrt(parent.log_visit_count / child.visit_count)
            if best_column < 0 or score > best_score:
                best_column, best_score = column, score
    return best_column


@numba.njit
def _record_tree(context: Any, nodes: np.ndarray, first_states: np.ndarray) -> None:
    """Pass the tree to `record_node`, if it was requested. Each sequence shows the first state that it reached."""
    node_ids = np.empty(len(nodes), np.int64)
    node_ids[0] = record_node(context, -1, first_states[0], -1, nodes[0].value, nodes[0].visit_count)
    for index in range(len(nodes) if node_ids[0] >= 0 else 0):
        for column in COLUMN_ORDER:
            child = nodes[index].first_child + column
            if nodes[index].first_child and nodes[child].visit_count:
                value, visits, points = nodes[child].value, nodes[child].visit_count, nodes[child].points
                move_id = record_node(context, node_ids[index], first_states[index], column, value, visits)
                node_ids[child] = record_node(
                    context, move_id, first_states[child], -1, value - points, visits, points
                )
