"""The policy `mcts`. Its contract and its fingerprints are checked with those of the other policies."""

import ast
from pathlib import Path

import numba
import numpy as np
import pytest

import drop7
import drop7.kernels
import drop7.mcts

from support.fingerprints import get_positions
from support.positions import MID_GAME, NEAR_GAME_OVER

VARIANTS = ["mcts:simulations=40", "mcts:open_loop=true,simulations=400"]


@pytest.mark.parametrize("module", ["closed_loop", "open_loop"])
def test_the_searches_import_only_the_public_api(module):
    tree = ast.parse(Path(drop7.mcts.__file__).with_name(f"{module}.py").read_bytes())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {
        f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for node in imports for alias in node.names
    }
    public_names = {f"drop7.kernels.{name}" for name in drop7.kernels.__all__}
    assert "drop7.kernels.planner" in names
    others = {name for name in names - public_names if not name.startswith("drop7.mcts.closed_loop.")}
    assert {name.partition(".")[0] for name in others} == {"numba", "numpy", "typing"}


def compute_exact_value(position, column, leaf, reveals=()):
    """Return the expected points plus leaf value of a move, by enumerating its reveals."""
    try:
        outcome = drop7.simulate(position, column, reveals)
    except drop7.MissingReveal:
        return np.mean([compute_exact_value(position, column, leaf, (*reveals, n)) for n in range(1, 8)])
    return outcome.points + (0 if outcome.game_over else leaf.evaluate([outcome.position(next=1)])[0])


def test_at_depth_1_values_converge_to_the_exact_expectation():
    position = drop7.Position("0300000/9998888", next=2, rise=5)
    expected = [compute_exact_value(position, column, drop7.leaf("learned")) for column in range(7)]
    closed = drop7.policy("mcts:depth=1,samples=7000,simulations=7").decide(position)
    opened = drop7.policy("mcts:depth=1,open_loop=true,simulations=50000,exploration=1000").decide(position)
    assert closed.values == pytest.approx(expected, rel=0.002)
    assert opened.values == pytest.approx(expected, rel=0.002)


@numba.njit
def penalize_height(cells, next, rise, shift_by_clock=0.0):
    value = shift_by_clock * rise
    for row in range(7):
        for column in range(7):
            value -= (cells[row, column] > 0) * (7 - row) ** 2 * (1 + abs(column - 3))
    return value


def test_at_depth_2_the_gaps_between_columns_are_those_of_expectimax():
    position, leaf = (
        drop7.Position("5600000/6506565", next=7, rise=5),
        drop7.leaf(penalize_height),
    )  # no chance but discs
    values = np.array(drop7.policy("mcts:depth=2,simulations=7", leaf=leaf).decide(position).values)
    expected = np.array(drop7.policy("expectimax:depth=2,strata=7", leaf=leaf).decide(position).values)
    assert values - values[0] == pytest.approx(expected - expected[0])


def test_a_shift_of_the_leaf_with_depth_changes_nothing():
    plain = drop7.policy("mcts", leaf=drop7.leaf(penalize_height)).decide(MID_GAME)
    shifted = drop7.policy("mcts", leaf=drop7.leaf(penalize_height, shift_by_clock=-4096)).decide(MID_GAME)
    assert plain.depth > 2
    assert shifted.details == plain.details
    assert np.array(shifted.values) + 4096 * (MID_GAME.rise - 1) == pytest.approx(plain.values)


@pytest.mark.parametrize("spec", VARIANTS)
def test_visits_add_up_to_the_simulations_and_the_best_value_wins(spec):
    policy = drop7.policy(spec)
    for position in get_positions("hardcore"):
        decision = policy.decide(position)
        assert sum(decision.details.visits) == policy.simulations
        assert [c for c in range(7) if decision.values[c] is not None] == position.legal_columns
        assert decision.values[decision.column] == max(
            value for value in decision.values if value is not None
        )


@pytest.mark.parametrize("spec", VARIANTS)
@pytest.mark.parametrize("ruleset", ["hardcore", "normal"])
def test_it_keeps_the_contract_with_a_hand_written_leaf(spec, ruleset):
    assert drop7.check_policy(f"{spec},leaf=fair", positions=16, ruleset=ruleset)


@pytest.mark.parametrize("spec", ["mcts:simulations=1", "mcts:open_loop=true,simulations=1"])
def test_one_simulation_values_every_legal_column(spec):
    assert None not in drop7.policy(spec).decide(MID_GAME).values


@pytest.mark.parametrize("open_loop", [False, True])
def test_max_ms_stops_the_search_with_a_legal_column(open_loop):
    decision = drop7.policy("mcts", simulations=10_000_000, max_ms=3, open_loop=open_loop).decide(
        NEAR_GAME_OVER
    )
    assert not decision.complete
    assert decision.column in NEAR_GAME_OVER.legal_columns


def test_another_seed_gives_other_samples():
    assert drop7.policy("mcts:seed=1").decide(MID_GAME).values != drop7.policy("mcts").decide(MID_GAME).values


@pytest.mark.parametrize("spec", VARIANTS)
@pytest.mark.parametrize(
    "position", [MID_GAME, MID_GAME.mirrored(), NEAR_GAME_OVER], ids=["original", "mirrored", "nearly_dead"]
)
def test_the_tree_matches_the_decision(spec, position):
    policy = drop7.policy(spec)
    decision, root = policy.decide(position), policy.expand_tree(position)
    assert (root.kind, root.board, root.disc, root.visits) == (
        "decision",
        position.board,
        position.next,
        policy.simulations,
    )
    assert [(child.column, child.value, child.visits) for child in root.children] == [
        (column, decision.values[column], decision.details.visits[column])
        for column in position.legal_columns
    ]
    (best_index,) = [index for index, child in enumerate(root.children) if child.is_best]
    assert root.children[best_index].column == decision.column
    outcomes = policy.expand_tree(position, [best_index]).children
    assert outcomes
    assert policy.open_loop or sum(outcome.probability for outcome in outcomes) == pytest.approx(1)
    if position != NEAR_GAME_OVER:  # which has too many outcomes to list
        reachable = {drop7.simulate(position, decision.column, seed=seed).board for seed in range(300)}
        assert reachable & {outcome.board for outcome in outcomes}
