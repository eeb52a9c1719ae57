"""The functions of `drop7.kernels` agree with the Python API. Planners report what they see as column values."""

import numba
import numpy as np
import pytest

import drop7
from drop7.kernels import (
    STATE,
    derive_seed,
    evaluate_leaf,
    evaluate_leaves,
    get_cells,
    get_disc_probability,
    get_legal_mask,
    planner,
    play_move,
    play_moves,
    record_node,
    replace_next_disc,
    set_column_value,
)

from support.fingerprints import get_positions
from support.positions import MID_GAME, NEAR_GAME_OVER, OPENING

RULESETS = ["hardcore", "classic", "blitz", "normal:gray_share=0.4"]


@numba.njit
def get_first_legal_column(state):
    column = 0
    while not get_legal_mask(state) >> column & 1:
        column += 1
    return column


@planner
def record_children(context, state, first_seed=0, count=1, stratified=False, batched=False):
    """Record `count` children of the first legal column, each with its points and its leaf value."""
    column, indices = get_first_legal_column(state), np.arange(count)
    root = record_node(context, -1, state)
    if stratified:
        children, points, game_over, reveal_counts = play_moves(context, state, column, first_seed, indices)
    else:
        states, columns = np.full(count, state, STATE), np.full(count, column, np.uint8)
        children, points, game_over, reveal_counts = play_moves(
            context, states, columns, first_seed + indices
        )
    values = evaluate_leaves(context, children)
    for index in range(count):
        if not batched:
            if stratified:
                move = play_move(context, state, column, first_seed, sample=index)
            else:
                move = play_move(context, state, column, first_seed + index)
            children[index], points[index], game_over[index] = move
            values[index] = evaluate_leaf(context, children[index])
        if game_over[index] != (get_legal_mask(children[index]) == 0):
            raise AssertionError("a finished state has no legal column, and any other has one")
        record_node(context, root, children[index], -1, values[index], reveal_counts[index], points[index])
    return column


def list_children(position, **keys):
    return (
        drop7.policy(record_children, **{"mirror": False, "leaf": "fair"} | keys)
        .expand_tree(position)
        .children
    )


@pytest.mark.parametrize("ruleset", RULESETS)
@pytest.mark.parametrize("batched", [False, True])
def test_moves_and_values_match_the_array_api(ruleset, batched):
    count, seen_game_over = 70, False
    for position in get_positions(ruleset):
        children = list_children(position, first_seed=5, count=count, batched=batched, terminal=-123)
        column, seeds = position.legal_columns[0], np.arange(5, 5 + count)
        expected = drop7.simulate_batch(
            drop7.PositionBatch.from_positions([position] * count), column, seeds=seeds
        )
        assert [child.points for child in children] == expected.points.tolist()
        assert [child.kind == "game_over" for child in children] == expected.game_over.tolist()
        for index, child in enumerate(children):
            assert child.visits == len(drop7.simulate(position, column, seed=int(seeds[index])).reveals)
            if expected.game_over[index]:
                seen_game_over = True
                assert child.value == -123
            else:
                after = expected.positions[index]
                assert (child.board, child.disc, child.rise) == (after.board, after.next, after.rise)
                assert child.level == after.level
                assert child.value == drop7.leaf("fair").evaluate([after])[0]
    assert seen_game_over or ruleset != "hardcore"


def test_seven_stratified_samples_cover_each_reveal_and_each_next_disc():
    position = drop7.Position("9888888", next=2, rise=5)  # the 2 pops, and opens the cracked disc under it
    children = list_children(position, count=70, stratified=True)
    assert children == list_children(position, count=70, stratified=True, batched=True)
    boards = sorted(drop7.simulate(position, 0, [number]).board for number in (2, 3, 4, 5, 6))
    for first in range(0, 70, 7):
        square = children[first : first + 7]
        assert sorted(child.disc for child in square) == [1, 2, 3, 4, 5, 6, 7]
        assert sorted(child.board for child in square if child.points == 7) == boards
    assert len({(child.board, child.disc) for child in children}) > 21  # the squares differ


def test_stratified_samples_deal_gray_discs_at_their_probability():
    position = drop7.Position("8888888", 4, 5, "classic:gray_share=0.3")
    discs = [child.disc for child in list_children(position, count=2800, stratified=True)]
    assert np.bincount(discs)[1:] / 2800 == pytest.approx([0.1] * 7 + [0.3], abs=0.015)


@planner
def inspect_state(context, state, disc=1):
    """Report the fields, dictionary lookups and seeds of `state` as the values of columns 0 to 6."""
    other = replace_next_disc(context, state, disc)
    table = {state: 1}
    table[other] = 2
    table[replace_next_disc(context, other, state.next)] += 10
    set_column_value(context, 0, (get_cells(state).ravel() * np.arange(49)).sum())
    set_column_value(context, 1, state.next + 10 * state.rise + 1000 * state.level)
    set_column_value(context, 2, table[state] + 100 * len(table))
    set_column_value(context, 3, get_disc_probability(context, disc), visits=9, depth=4)
    set_column_value(context, 4, derive_seed(state))
    set_column_value(context, 5, derive_seed(state, disc))
    set_column_value(context, 6, -np.inf)
    return 3


def test_a_state_can_be_unpacked_compared_and_hashed():
    position = drop7.Position(MID_GAME.board, 4, 17, "classic", level=3)
    policy = drop7.policy(inspect_state, mirror=False, leaf="fair", disc=8)
    decision = policy.decide(position)
    checksum = sum(index * int(cell) for index, cell in enumerate(position.board))
    assert decision.values[:4] == (checksum, 3174, 211, 0.125)
    assert decision.values[6] is None
    assert (decision.depth, decision.details.visits) == (4, (0, 0, 0, 9, 0, 0, 0))
    assert drop7.policy(policy, disc=4).decide(position).values[2] == 112


def test_a_derived_seed_depends_on_the_state_and_the_index():
    policy = drop7.policy(inspect_state, leaf="fair", mirror=False)
    positions = [OPENING, MID_GAME, drop7.Position("8888888", 5, 5), drop7.Position("8888888", 4, 4)]
    seeds = [seed for position in positions for seed in policy.decide(position).values[4:6]]
    assert len(set(seeds)) == 8
    assert all(0 <= seed < 2**32 for seed in seeds)


def test_work_counts_moves_and_evaluations():
    assert (
        drop7.policy(record_children, leaf="fair", count=10, batched=True).decide(NEAR_GAME_OVER).work == 20
    )


def test_a_recorded_tree_has_the_orientation_of_the_position():
    policy = drop7.policy(record_children, leaf="fair")
    for position in (MID_GAME, MID_GAME.mirrored()):
        root = policy.expand_tree(position)
        assert root.board == position.board
        assert (
            root.children[0].board == drop7.simulate(position, policy.decide(position).column, seed=0).board
        )
    with pytest.raises(drop7.InputError, match="index in the path"):
        policy.expand_tree(MID_GAME, [1])
    with pytest.raises(drop7.InputError, match="records no tree"):
        drop7.policy(inspect_state, leaf="fair").expand_tree(MID_GAME)
