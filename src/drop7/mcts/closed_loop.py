"""Monte Carlo tree search with chance nodes, value-initialized children and expectimax backups.

The tree alternates between outcomes and moves. An *outcome* is an afterstate: a board after a move's reveals, before
the next disc. It has a decision node for each disc, and under each a *move*, or chance node, for each legal column.

1. Selection. From the root, choose a move by PUCT, then its least visited outcome, then the least visited disc.
2. Expansion. A move that progressive widening allows another outcome samples one. All of that outcome's moves are
   valued one move ahead, on stratified samples that the columns share (common random numbers).
3. Backup. An outcome's value is the mean over the discs of the best move's. A move's value is the mean of its leaf
   samples, plus the mean *correction* of its outcomes: how far each one's searched value exceeds its leaf value.
   The leaf is thus a control variate, which removes most of the variance of sampling few outcomes.

Values from different depths must be comparable, but a move of depth shifts them all: by a level bonus, a discount, or
a hand-written leaf's reaction to the rise. So the median correction at each depth, its *drift*, is subtracted. The
mean absolute deviation of the corrections is the unit of the exploration term, so no key depends on the leaf's scale.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from drop7.kernels import (
    STATE,
    derive_seed,
    evaluate_leaf,
    evaluate_leaves,
    get_disc_probability,
    get_legal_mask,
    is_time_up,
    planner,
    play_move,
    play_moves,
    record_node,
    replace_next_disc,
    set_column_value,
)

COLUMN_COUNT = 7
DISC_COUNT = 8  # 1-7 and gray
COLUMN_ORDER = (3, 2, 4, 1, 5, 0, 6)  # ties go to the centre
MAX_OUTCOME_COUNT = 50_000  # about 140 MB; later simulations only add leaf samples

_LATIN_SQUARE_SIZE = 7

_MOVE = np.dtype(
    [
        ("value", np.float64),  # -inf for a full column
        ("sample_mean", np.float64),  # of the points plus the leaf value
        ("correction_sum", np.float64),
        ("sample_count", np.int64),
        ("reveal_count", np.int32),  # the maximum over the samples
        ("visit_count", np.int32),
        ("outcome_count", np.int32),
        ("last_outcome", np.int32),  # the head of a linked list, or 0
    ]
)
_OUTCOME = np.dtype(
    [
        ("parent", np.int64),  # the index of its move
        ("previous_sibling", np.int64),  # or 0
        ("depth", np.int64),  # in moves from the root
        ("seed", np.int64),
        ("visit_count", np.int64),
        ("points", np.float64),
        ("leaf_value", np.float64),
        ("first_correction", np.float64),  # at its expansion, with the drift
        ("correction", np.float64),  # now, without the drift
    ]
)


class _Tree(NamedTuple):
    """Outcome 0 is the root. Decision node n is disc n % 8 + 1 of outcome n // 8; its moves are 7n to 7n + 6."""

    states: np.ndarray  # by outcome
    outcomes: np.ndarray
    moves: np.ndarray
    drifts: np.ndarray  # by depth


@planner
def search_closed_loop(
    context: Any,
    state: Any,
    simulations: int = 1,
    exploration: float = 1.0,
    widening: float = 1.0,
    samples: int = 7,
    depth: int = 2,
    seed: int = 0,
) -> int:
    """Return the column with the highest value after the search. `Mcts` describes the keys."""
    capacity = min(simulations, MAX_OUTCOME_COUNT) + 1
    moves = np.empty(capacity * DISC_COUNT * COLUMN_COUNT, _MOVE)
    tree = _Tree(np.empty(capacity, STATE), np.empty(capacity, _OUTCOME), moves, np.zeros(depth))
    tree.states[0], tree.outcomes[0].depth, tree.outcomes[0].seed = state, 0, derive_seed(state, seed)
    root = state.next - 1
    _expand_nodes(context, tree, root, root + 1, samples)

    outcome_count, counts_by_depth, scale = 1, np.zeros(depth, np.int64), 0.0
    for _ in range(simulations):
        if is_time_up(context):
            break
        # 1. Selection, down to a move that can be widened or has no outcome to enter.
        node, outcome = root, 0
        while True:
            move = _select_move(tree, node, exploration * scale)
            moves[move].visit_count += 1
            if moves[move].reveal_count > 1:
                _sample_moves(context, tree, np.full(samples, move))
            child_depth = tree.outcomes[outcome].depth + 1
            if child_depth < depth and outcome_count < capacity and _can_widen(moves[move], widening):
                # 2. Expansion.
                outcome, outcome_count = outcome_count, outcome_count + 1
                _add_outcome(context, tree, move, outcome, samples)
                counts_by_depth[child_depth] += 1
                if counts_by_depth[child_depth] & (counts_by_depth[child_depth] - 1) == 0:  # it has doubled
                    scale = _update_drifts(context, tree, outcome_count, child_depth)
                break
            child = _select_outcome(tree, move)
            if not child:
                break
            outcome, node = child, _select_disc(context, tree, child)
        # 3. Backup.
        while outcome:
            tree.outcomes[outcome].visit_count += 1
            _back_up_outcome(context, tree, outcome)
            outcome = _get_outcome(tree.outcomes[outcome].parent)

    depth_reached = 1 + int((counts_by_depth > 0).sum())
    for column in range(COLUMN_COUNT):
        if get_legal_mask(state) >> column & 1:
            root_move = moves[root * COLUMN_COUNT + column]
            set_column_value(context, column, root_move.value, root_move.visit_count, depth_reached)
    _record_tree(context, tree, root, outcome_count)
    return _find_best_move(tree, root) % COLUMN_COUNT


@numba.njit
def _get_outcome(move: int) -> int:
    """Return the index of the outcome in which `move` is made."""
    return move // (DISC_COUNT * COLUMN_COUNT)


@numba.njit
def _get_node_state(context: Any, tree: _Tree, node: int) -> Any:
    return replace_next_disc(context, tree.states[node // DISC_COUNT], node % DISC_COUNT + 1)


@numba.njit
def _get_node_seed(tree: _Tree, node: int) -> int:
    """Return a seed that depends on the samples and discs on the path to `node`, but not on the columns."""
    return tree.outcomes[node // DISC_COUNT].seed + node % DISC_COUNT


@numba.njit
def _count_visits(tree: _Tree, node: int) -> int:
    visit_count = 0
    for column in range(COLUMN_COUNT):
        visit_count += tree.moves[node * COLUMN_COUNT + column].visit_count
    return visit_count


@numba.njit
def _find_best_move(tree: _Tree, node: int) -> int:
    best_move = node * COLUMN_COUNT + COLUMN_ORDER[0]
    for column in COLUMN_ORDER:
        if tree.moves[node * COLUMN_COUNT + column].value > tree.moves[best_move].value:
            best_move = node * COLUMN_COUNT + column
    return best_move


@numba.njit
def _select_move(tree: _Tree, node: int, exploration: float) -> int:
    """Return the move of `node` with the highest PUCT score. The root first tries each legal column once."""
    bonus, best_move, best_score = exploration * np.sqrt(_count_visits(tree, node)), 0, -np.inf
    for column in COLUMN_ORDER:
        move = tree.moves[node * COLUMN_COUNT + column]
        if node < DISC_COUNT and move.sample_count and not move.visit_count:
            return node * COLUMN_COUNT + column
        score = move.value + bonus / (1 + move.visit_count)
        if score > best_score:
            best_move, best_score = node * COLUMN_COUNT + column, score
    return best_move


@numba.njit
def _get_max_outcome_count(move: Any) -> float:
    """Return the number of samples that cover all outcomes of `move`."""
    return 1.0 if move.reveal_count == 0 else _LATIN_SQUARE_SIZE if move.reveal_count == 1 else np.inf


@numba.njit
def _can_widen(move: Any, widening: float) -> bool:
    return move.outcome_count < min(_get_max_outcome_count(move), widening * np.sqrt(move.visit_count))


@numba.njit
def _select_outcome(tree: _Tree, move: int) -> int:
    """Return the least visited outcome of `move` in which the game goes on, or 0 if it has none."""
    outcomes, best_outcome, outcome = tree.outcomes, 0, tree.moves[move].last_outcome
    while outcome:
        is_better = not best_outcome or outcomes[outcome].visit_count <= outcomes[best_outcome].visit_count
        if tree.states[outcome].next and is_better:
            best_outcome = outcome
        outcome = outcomes[outcome].previous_sibling
    return best_outcome


@numba.njit
def _select_disc(context: Any, tree: _Tree, outcome: int) -> int:
    """Return the decision node of `outcome` that has the fewest visits for its probability."""
    best_node, best_priority = 0, 0.0
    for offset in range(DISC_COUNT):
        disc = (tree.outcomes[outcome].seed + offset) % DISC_COUNT + 1  # so that no disc always comes first
        node = outcome * DISC_COUNT + disc - 1
        priority = get_disc_probability(context, disc) / (1 + _count_visits(tree, node))
        if priority > best_priority:
            best_node, best_priority = node, priority
    return best_node


@numba.njit
def _add_outcome(context: Any, tree: _Tree, move: int, index: int, samples: int) -> None:
    """Sample the next outcome of `move`, store it at `index`, and expand it."""
    parent, outcome, node = tree.moves[move], tree.outcomes[index], move // COLUMN_COUNT
    seed, sample = _get_node_seed(tree, node), parent.outcome_count
    child, points, game_over = play_move(
        context, _get_node_state(context, tree, node), move % COLUMN_COUNT, seed, sample
    )
    tree.states[index], outcome.points, outcome.leaf_value = child, points, evaluate_leaf(context, child)
    outcome.parent, outcome.previous_sibling = move, parent.last_outcome
    outcome.depth = tree.outcomes[_get_outcome(move)].depth + 1
    outcome.seed = derive_seed(tree.states[0], seed << 24 | sample)
    outcome.visit_count, outcome.first_correction, outcome.correction = 0, 0.0, 0.0
    parent.last_outcome, parent.outcome_count = index, sample + 1
    if not game_over:
        _expand_nodes(context, tree, index * DISC_COUNT, (index + 1) * DISC_COUNT, samples)
        outcome.first_correction = _compute_outcome_value(context, tree, index) - outcome.leaf_value


@numba.njit
def _expand_nodes(context: Any, tree: _Tree, first_node: int, end_node: int, samples: int) -> None:
    """Value the moves of these decision nodes, which belong to one outcome, one move ahead."""
    legal_mask = get_legal_mask(tree.states[first_node // DISC_COUNT])
    queue, count = np.empty(DISC_COUNT * COLUMN_COUNT * _LATIN_SQUARE_SIZE, np.int64), 0
    for column in range(COLUMN_COUNT):  # the outer loop, since the network is fastest on similar boards
        for node in range(first_node, end_node):
            move = tree.moves[node * COLUMN_COUNT + column]
            move.value, move.sample_mean, move.correction_sum = -np.inf, 0.0, 0.0
            move.sample_count = move.reveal_count = move.visit_count = move.outcome_count = (
                move.last_outcome
            ) = 0
            if legal_mask >> column & 1 and get_disc_probability(context, node % DISC_COUNT + 1) > 0:
                queue[count], count = node * COLUMN_COUNT + column, count + 1
    moves = queue[:count].copy()
    _sample_moves(context, tree, moves)

    # A move that revealed a disc completes its Latin square, which is exact for one reveal.
    count = 0
    for index in moves:
        for _ in range(_LATIN_SQUARE_SIZE - 1 if tree.moves[index].reveal_count else 0):
            queue[count], count = index, count + 1
    _sample_moves(context, tree, queue[:count])

    # The maximum of noisy means is biased upward, so a best move with several reveals gets more samples.
    for node in range(first_node, end_node):
        while True:
            best_move = _find_best_move(tree, node)
            if (
                tree.moves[best_move].reveal_count < 2
                or tree.moves[best_move].sample_count > _LATIN_SQUARE_SIZE
            ):
                break
            _sample_moves(context, tree, np.full(samples, best_move))


@numba.njit
def _sample_moves(context: Any, tree: _Tree, moves: np.ndarray) -> None:
    """Add one leaf sample for each entry of `moves`. Repeated entries must be adjacent."""
    states, columns = np.empty(len(moves), STATE), np.empty_like(moves)
    seeds, samples = np.empty_like(moves), np.empty_like(moves)
    for index, move in enumerate(moves):
        is_repeated, node = index and move == moves[index - 1], move // COLUMN_COUNT
        states[index] = states[index - 1] if is_repeated else _get_node_state(context, tree, node)
        samples[index] = samples[index - 1] + 1 if is_repeated else tree.moves[move].sample_count
        columns[index], seeds[index] = move % COLUMN_COUNT, _get_node_seed(tree, node)
    children, points, _, reveal_counts = play_moves(context, states, columns, seeds, samples)
    values = evaluate_leaves(context, children)
    for index in range(len(moves)):
        record = tree.moves[moves[index]]
        record.sample_count += 1
        record.sample_mean += (points[index] + values[index] - record.sample_mean) / record.sample_count
        record.reveal_count = max(record.reveal_count, reveal_counts[index])
        _update_move_value(record)


@numba.njit
def _update_move_value(move: Any) -> None:
    """Set `move.value`. Until all outcomes are sampled, their mean correction is shrunk toward zero."""
    prior_weight = 1 - move.outcome_count / max(_get_max_outcome_count(move), move.outcome_count)
    move.value = move.sample_mean + move.correction_sum / (move.outcome_count + prior_weight)


@numba.njit
def _compute_outcome_value(context: Any, tree: _Tree, outcome: int) -> float:
    value = 0.0
    for disc in range(1, DISC_COUNT + 1):
        probability = get_disc_probability(context, disc)
        if probability > 0:
            value += probability * tree.moves[_find_best_move(tree, outcome * DISC_COUNT + disc - 1)].value
    return value


@numba.njit
def _back_up_outcome(context: Any, tree: _Tree, index: int) -> None:
    """Recompute the correction of the outcome at `index` from its moves, and the value of its parent."""
    outcome = tree.outcomes[index]
    move = tree.moves[outcome.parent]
    if tree.states[index].next:
        correction = (
            _compute_outcome_value(context, tree, index) - outcome.leaf_value - tree.drifts[outcome.depth]
        )
        move.correction_sum += correction - outcome.correction
        outcome.correction = correction
    _update_move_value(move)


@numba.njit
def _update_drifts(context: Any, tree: _Tree, outcome_count: int, depth: int) -> float:
    """Estimate the drift at `depth` again, and back up the whole tree. Return the unit of exploration."""
    corrections, count = np.empty(outcome_count), 0
    for index in range(1, outcome_count):
        if tree.outcomes[index].depth == depth and tree.states[index].next:
            corrections[count], count = tree.outcomes[index].first_correction, count + 1
    if count:
        tree.drifts[depth] = np.median(corrections[:count])
    deviation_sum = 0.0
    for index in range(outcome_count - 1, 0, -1):  # children come after their parents
        _back_up_outcome(context, tree, index)
        if tree.states[index].next:
            outcome = tree.outcomes[index]
            deviation_sum += abs(outcome.first_correction - tree.drifts[outcome.depth])
    return deviation_sum / (outcome_count - 1)


@numba.njit
def _record_tree(context: Any, tree: _Tree, root: int, outcome_count: int) -> None:
    """Pass the tree to `record_node`, if it was requested. Each outcome appears once for each disc."""
    move_ids = np.empty(outcome_count * DISC_COUNT * COLUMN_COUNT, np.int64)
    if not _record_decision(context, tree, move_ids, -1, root, 0.0, np.nan):
        return
    for index in range(1, outcome_count):
        outcome, state = tree.outcomes[index], tree.states[index]
        parent_id, weight = move_ids[outcome.parent], 1 / tree.moves[outcome.parent].outcome_count
        if not state.next:
            record_node(
                context, parent_id, state, -1, outcome.leaf_value, outcome.visit_count, outcome.points, weight
            )
        for disc in range(1, DISC_COUNT + 1):
            probability = weight * get_disc_probability(context, disc)
            if state.next and probability > 0:
                node = index * DISC_COUNT + disc - 1
                _record_decision(context, tree, move_ids, parent_id, node, outcome.points, probability)


@numba.njit
def _record_decision(
    context: Any,
    tree: _Tree,
    move_ids: np.ndarray,
    parent_id: int,
    node: int,
    points: float,
    probability: float,
) -> bool:
    """Record a decision node and its moves, whose indices go to `move_ids`. Return whether it was recorded."""
    state, value = _get_node_state(context, tree, node), tree.moves[_find_best_move(tree, node)].value
    node_id = record_node(
        context, parent_id, state, -1, value, _count_visits(tree, node), points, probability
    )
    for column in COLUMN_ORDER:
        index = node * COLUMN_COUNT + column
        move = tree.moves[index]
        if move.sample_count:
            move_ids[index] = record_node(context, node_id, state, column, move.value, move.visit_count)
    return node_id >= 0
