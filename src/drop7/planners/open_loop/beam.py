"""Beam search over plans: fixed lists of columns, each played through the same scenarios.

Layer k holds the candidate plans of k columns, and the state that each has reached in every scenario. So extending
a plan costs one move for each scenario. The seven extensions of one plan in one scenario form a group: they take
seven consecutive slots of the batch, in COLUMN_ORDER, and are written and scored as the lanes of one vector. The
eighth lane overlaps the next group, and is overwritten or ignored.
"""

import numpy as np

from drop7.engine.batch import (
    ALIVE,
    BATCH,
    NO_COLUMN,
    SLOTS,
    broadcast_position,
    get_board,
    load_boards,
    set_board,
    store_boards,
)
from drop7.engine.bitboard import COLUMN_ORDER, SIZE, TOP_ROW, get_legal_mask
from drop7.engine.move import apply_moves
from drop7.jit.control import raise_if_cancelled
from drop7.jit.decorators import inline, subroutine
from drop7.jit.dispatch import KERNEL_POINTER, call_kernel
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import LANES, load, splat, store, to_float, where
from drop7.planners.deadline import has_expired
from drop7.planners.open_loop.scenarios import MAX_SCENARIOS, MAX_STEPS, SCENARIOS

MAX_WIDTH = 256
STOP_REASONS = ("complete", "work", "time")
COMPLETE, OUT_OF_WORK, OUT_OF_TIME = range(3)

_GROUPS_PER_BATCH = SLOTS // SIZE
_INTEGER_LANES, _FLOAT_LANES = (np.int64, LANES), (np.float64, LANES)

PLAN = make_record_dtype(
    ranks=np.int64,  # its columns' indices in COLUMN_ORDER, as MAX_STEPS hexadecimal digits from the left
    length=np.int64,
    score=np.float64,  # the mean less `risk` standard deviations
    mean=np.float64,
    variance=np.float64,
    survivor_count=np.int64,  # scenarios in which it is alive
    # Its state in scenario s is lane `lane` of `layer.groups[first_group + s]`.
    first_group=np.int64,
    lane=np.int64,
)

_GROUP = make_record_dtype(
    **dict.fromkeys(("ones", "twos", "fours", "gray", "rise", "level", "alive"), _INTEGER_LANES),
    reward=_FLOAT_LANES,  # the points so far
    utility=_FLOAT_LANES,  # the reward, plus the leaf value or the terminal value
)

_LAYER = make_record_dtype(
    plan_count=np.int64,
    kept_count=np.int64,
    kept=(np.int64, MAX_WIDTH),  # indices of the best plans, best first
    plans=(PLAN, SIZE * MAX_WIDTH),
    groups=(_GROUP, MAX_WIDTH * MAX_SCENARIOS),  # [the parent's index in `kept`, scenario], flattened
)

BEAM = make_record_dtype(
    # Settings. The search plays `scenario_count` scenarios, from `first_scenario` on.
    width=np.int64,
    risk=np.float64,
    terminal_value=np.float64,
    fallback=np.int64,
    max_work=np.int64,
    leaf=KERNEL_POINTER,
    first_scenario=np.int64,
    scenario_count=np.int64,
    # Results. The last completed layer is layers[depth % 2].
    is_symmetric=np.int64,  # whether the root board is its own mirror image
    depth=np.int64,
    stop_reason=np.int64,
    move_count=np.int64,
    leaf_count=np.int64,
    generated_count=np.int64,
    pruned_count=np.int64,
    best_by_first_rank=(PLAN, SIZE),  # from the deepest layer that had a plan with that first column
    depth_by_first_rank=(np.int64, SIZE),
    # A compact copy of the final beam, for the details; see copy_final_beam.
    final_count=np.int64,
    final_plans=(PLAN, MAX_WIDTH),
    final_utilities=(np.float64, MAX_WIDTH * MAX_SCENARIOS),  # [plan, scenario], flattened
    # For `determinized` only.
    scenario_stride=np.int64,  # see compute_spread_stride
    scenario_scores=(np.float64, (MAX_SCENARIOS, LANES)),  # [scenario, first column]: of the best plan
    # Scratch memory.
    empty_plan=PLAN,  # all zero, so that the results never hold data of an earlier search
    column_mask=np.int64,  # the columns by which the current layer extends plans
    means=_FLOAT_LANES,  # Welford's accumulators for the extensions of the current parent
    squared_deviations=_FLOAT_LANES,
    survivor_counts=_INTEGER_LANES,
    queued_parent=(np.int64, _GROUPS_PER_BATCH),
    queued_scenario=(np.int64, _GROUPS_PER_BATCH),
    scenarios=SCENARIOS,
    batch=BATCH,
    layers=(_LAYER, 2),
)


def find_nearest_legal_column(column: int, legal_mask: int) -> int:
    """Return the column in `legal_mask` that is nearest to `column`, the left one first; NO_COLUMN if none."""
    legal_columns = [candidate for candidate in range(SIZE) if legal_mask >> candidate & 1]
    return min(legal_columns, key=lambda candidate: abs(candidate - column), default=NO_COLUMN)


# [legal mask, lane]: the column that each lane of a group plays under `fallback`.
_GROUP_COLUMNS = np.array(
    [
        [*(find_nearest_legal_column(column, mask) for column in COLUMN_ORDER), NO_COLUMN]
        for mask in range(128)
    ]
)


def decode_columns(ranks: int, length: int) -> list[int]:
    """Return the columns of a plan from its `ranks` and `length`."""
    return [COLUMN_ORDER[ranks >> 4 * (MAX_STEPS - 1 - step) & 15] for step in range(length)]


@inline
def get_first_rank(plan: Record) -> int:
    """Return the index in COLUMN_ORDER of the first column of `plan`."""
    return plan.ranks >> 4 * (MAX_STEPS - 1)


@inline
def get_best_plan(beam: Record) -> Record:
    """Return the best plan of the last completed layer."""
    return _get_kept_plan(beam.layers[beam.depth % 2], 0)


@subroutine
def search_plans(beam: Record, request: Record, slot: int, root_column_mask: int) -> None:
    """Search the plans that start with a column in `root_column_mask`. `beam.scenarios` must be drawn."""
    _initialize_search(beam, request, slot)
    for step in range(beam.scenarios.step_count):
        parents, layer = beam.layers[step % 2], beam.layers[(step + 1) % 2]

        # 1. Extend each kept plan by each column, and score the extensions over all scenarios.
        beam.column_mask, layer.plan_count = root_column_mask if step == 0 else TOP_ROW, 0
        _extend_plans(beam, request, parents, layer)
        beam.pruned_count += max(0, layer.plan_count - beam.width)

        # 2. If a limit stopped that, the previous layer is the result.
        if beam.stop_reason != COMPLETE:
            return
        beam.depth = step + 1

        # 3. Keep the best `width` candidates.
        layer.kept_count = 0
        for index in range(layer.plan_count):
            _insert_into_kept(beam, layer, index)
            _update_best_by_first_rank(beam, layer.plans[index])


@inline
def copy_final_beam(beam: Record) -> None:
    """Copy the kept plans of the last completed layer, with their utilities, to the `final_` fields."""
    layer = beam.layers[beam.depth % 2]
    beam.final_count = layer.kept_count if beam.depth else 0
    for index in range(beam.final_count):
        plan = beam.final_plans[index] = _get_kept_plan(layer, index)
        for scenario in range(beam.scenario_count):
            utility = _get_group(layer, plan.first_group, scenario).utility[plan.lane]
            beam.final_utilities[np.uint64(index * beam.scenario_count + scenario)] = utility


@inline
def _get_kept_plan(layer: Record, index: int) -> Record:
    return layer.plans[layer.kept[index]]


@inline
def _get_group(layer: Record, first_group: int, scenario: int) -> Record:
    return layer.groups[np.uint64(first_group + scenario)]  # unsigned, to skip Numba's negative-index check


@inline
def _initialize_search(beam: Record, request: Record, slot: int) -> None:
    """Reset the results, and put the empty plan into layer 0."""
    beam.stop_reason = COMPLETE
    beam.depth = beam.move_count = beam.leaf_count = beam.generated_count = beam.pruned_count = 0
    for rank in range(SIZE):
        beam.best_by_first_rank[rank], beam.depth_by_first_rank[rank] = beam.empty_plan, 0
    layer = beam.layers[0]
    layer.kept_count, layer.kept[0], root = 1, 0, layer.plans[0]
    root.ranks = root.length = root.first_group = root.lane = 0
    root.survivor_count = beam.scenario_count
    for scenario in range(beam.scenario_count):
        group = layer.groups[scenario]
        set_board(group, 0, get_board(request, slot))
        group.rise[0], group.level[0] = request.rise[slot], request.level[slot]
        group.alive[0], group.reward[0] = True, 0.0


@inline
def _extend_plans(beam: Record, request: Record, parents: Record, layer: Record) -> None:
    """Append the candidates of the next layer to `layer.plans`, in order, until a limit stops the search."""
    group_count = 0
    for index in range(parents.kept_count):
        parent = _get_kept_plan(parents, index)
        if parent.survivor_count == 0:
            _carry_plan(beam, parents, layer, index)
            continue
        # The queue is flushed before a carried plan, which must follow these extensions in `layer.plans`.
        must_flush = index + 1 == parents.kept_count or _get_kept_plan(parents, index + 1).survivor_count == 0
        for scenario in range(beam.scenario_count):
            _queue_group(
                beam,
                group_count * SIZE,
                _get_group(parents, parent.first_group, scenario),
                parent.lane,
                scenario,
            )
            beam.queued_parent[group_count], beam.queued_scenario[group_count] = index, scenario
            group_count += 1
            if group_count == _GROUPS_PER_BATCH or (must_flush and scenario + 1 == beam.scenario_count):
                _play_groups(beam, request, parents, layer, group_count)
                if beam.stop_reason != COMPLETE:
                    return
                group_count = 0


@inline
def _carry_plan(beam: Record, parents: Record, layer: Record, index: int) -> None:
    """Copy a plan that is dead in every scenario into `layer`, without extending it."""
    parent, first_group = _get_kept_plan(parents, index), index * beam.scenario_count
    layer.plans[layer.plan_count] = parent
    layer.plans[layer.plan_count].first_group = first_group
    layer.plan_count += 1
    for scenario in range(beam.scenario_count):
        utility = _get_group(parents, parent.first_group, scenario).utility[parent.lane]
        _get_group(layer, first_group, scenario).utility[parent.lane] = utility


@inline
def _queue_group(beam: Record, slot: int, source: Record, lane: int, scenario: int) -> None:
    """Queue the seven moves from `lane` of the group `source`. A dead state gets illegal moves, and stays dead."""
    batch, step, scenario = beam.batch, beam.depth, beam.first_scenario + scenario
    board = get_board(source, lane)
    columns = load(_GROUP_COLUMNS, LANES * (get_legal_mask(board) if beam.fallback else TOP_ROW))
    column_mask = beam.column_mask if source.alive[lane] else 0
    store(batch.column, slot, where(column_mask >> columns & 1 != 0, columns, NO_COLUMN))
    disc = beam.scenarios.discs[step, scenario]
    broadcast_position(batch, slot, board, disc, source.rise[lane], source.level[lane])
    store(batch.reveal_word0, slot, splat(beam.scenarios.reveal_words[0, step, scenario]))
    store(batch.reveal_word1, slot, splat(beam.scenarios.reveal_words[1, step, scenario]))
    store(batch.reveal_word2, slot, splat(beam.scenarios.reveal_words[2, step, scenario]))


@subroutine
def _play_groups(beam: Record, request: Record, parents: Record, layer: Record, group_count: int) -> None:
    """Play and evaluate the queued groups. After a parent's last scenario, add its extensions as candidates."""
    raise_if_cancelled(request.cancel)
    if has_expired(request.deadline):
        beam.stop_reason = OUT_OF_TIME
        return
    batch = beam.batch
    apply_moves(batch, group_count * SIZE)
    for group in range(group_count):
        disc = beam.scenarios.discs[beam.depth + 1, beam.first_scenario + beam.queued_scenario[group]]
        store(batch.next, group * SIZE, splat(disc))
    call_kernel(beam.leaf, batch, group_count * SIZE)

    for group in range(group_count):
        index, scenario = beam.queued_parent[group], beam.queued_scenario[group]
        parent = _get_kept_plan(parents, index)
        reward = _get_group(parents, parent.first_group, scenario).reward[parent.lane]
        target = _get_group(layer, index * beam.scenario_count, scenario)
        _store_group(beam, group * SIZE, reward, target)
        _accumulate_utilities(beam, target, scenario)
        if scenario + 1 == beam.scenario_count:
            _add_candidates(beam, parents, layer, index)
            if beam.stop_reason != COMPLETE:
                return


@inline
def _store_group(beam: Record, slot: int, parent_reward: float, target: Record) -> None:
    batch = beam.batch
    alive_mask = load(batch.status, slot) == ALIVE
    reward = parent_reward + to_float(load(batch.points, slot))
    store(target.alive, 0, where(alive_mask, 1, 0))
    store(target.utility, 0, reward + where(alive_mask, load(batch.value, slot), beam.terminal_value))
    if beam.depth + 1 < beam.scenarios.step_count:
        store_boards(target, 0, load_boards(batch, slot))
        store(target.rise, 0, load(batch.rise, slot))
        store(target.level, 0, load(batch.level, slot))
        store(target.reward, 0, reward)


@inline
def _accumulate_utilities(beam: Record, group: Record, scenario: int) -> None:
    """Make one step of Welford's algorithm in each lane."""
    mean, squares, survivors = splat(0.0), splat(0.0), splat(0)
    if scenario:
        mean, squares = load(beam.means, 0), load(beam.squared_deviations, 0)
        survivors = load(beam.survivor_counts, 0)
    utility = load(group.utility, 0)
    deviation = utility - mean
    mean += deviation / (scenario + 1)
    store(beam.means, 0, mean)
    store(beam.squared_deviations, 0, squares + deviation * (utility - mean))
    store(beam.survivor_counts, 0, survivors + load(group.alive, 0))


@inline
def _add_candidates(beam: Record, parents: Record, layer: Record, index: int) -> None:
    """Append the scored extensions of kept plan `index` to `layer.plans`, while the work budget lasts."""
    parent = _get_kept_plan(parents, index)
    for rank in range(SIZE):
        if beam.column_mask >> COLUMN_ORDER[rank] & 1:
            plan = layer.plans[layer.plan_count]
            plan.ranks, plan.length = parent.ranks | rank << 4 * (MAX_STEPS - 1 - beam.depth), beam.depth + 1
            plan.first_group, plan.lane = index * beam.scenario_count, rank
            plan.mean, plan.survivor_count = beam.means[rank], beam.survivor_counts[rank]
            plan.variance = max(0.0, beam.squared_deviations[rank] / beam.scenario_count)
            plan.score = plan.mean - beam.risk * np.sqrt(plan.variance)
            if not _consume_budget(beam, parent.survivor_count, plan.survivor_count):
                _exhaust_budget(beam, parents, parent, layer, plan)
                return
            layer.plan_count += 1
            beam.generated_count += 1


@inline
def _consume_budget(beam: Record, move_count: int, leaf_count: int) -> bool:
    """Count one unit of work for each move and leaf. Return False, and count nothing, if that passes `max_work`."""
    if beam.move_count + beam.leaf_count + move_count + leaf_count > beam.max_work:
        return False
    beam.move_count += move_count
    beam.leaf_count += leaf_count
    return True


@inline
def _exhaust_budget(beam: Record, parents: Record, parent: Record, layer: Record, plan: Record) -> None:
    """Stop the search, with the counters of a search that plays `plan` scenario by scenario up to `max_work`."""
    for scenario in range(beam.scenario_count):
        was_alive = _get_group(parents, parent.first_group, scenario).alive[parent.lane]
        if not _consume_budget(
            beam, was_alive, _get_group(layer, plan.first_group, scenario).alive[plan.lane]
        ):
            break
    beam.move_count, beam.stop_reason = beam.max_work - beam.leaf_count, OUT_OF_WORK


@inline
def _insert_into_kept(beam: Record, layer: Record, index: int) -> None:
    """Make one step of an insertion sort that keeps the best `width` plans."""
    target = layer.kept_count
    while target and _ranks_before(layer.plans[index], _get_kept_plan(layer, target - 1)):
        if target < beam.width:
            layer.kept[target] = layer.kept[target - 1]
        target -= 1
    if target < beam.width:
        layer.kept[target] = index
        layer.kept_count = min(layer.kept_count + 1, beam.width)


@inline
def _update_best_by_first_rank(beam: Record, plan: Record) -> None:
    rank = get_first_rank(plan)
    best, is_stale = beam.best_by_first_rank[rank], beam.depth_by_first_rank[rank] < beam.depth
    if is_stale or (plan.score, plan.mean) > (best.score, best.mean):
        beam.best_by_first_rank[rank], beam.depth_by_first_rank[rank] = plan, beam.depth


@inline
def _ranks_before(a: Record, b: Record) -> bool:
    """Order plans by the higher score, then the higher mean, the lower variance, and the more central columns."""
    if a.score != b.score:
        return a.score > b.score
    return (a.mean, b.variance, b.ranks) > (b.mean, a.variance, a.ranks)
