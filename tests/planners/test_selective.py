"""The policies `fast`, `best` and `deep`."""

import dataclasses

import numpy as np
import pytest

import drop7
from drop7.network.weights import load_weights

from support.positions import MID_GAME, NEAR_GAME_OVER, get_played_positions

NO_GRAYS = drop7.Position("0050000/7760000", 4, 5)
# A 2 beside or on the other 2 clears the board. No gray can open within two moves.
NEAR_CLEAR = drop7.Position("0020000", 2, 20, "classic:gray_share=0.3", 4)


def compute_reference_values(position, depth, leaf, discount=1.0, step_reward=0.0, counts_points=True):
    """Return each column's value by plain expectimax. No move within `depth` may reveal a number."""
    gray_probability = position.ruleset.gray_probability
    probabilities = [(1 - gray_probability) / 7] * 7 + [gray_probability] * (gray_probability > 0)
    values = []
    for column in range(7):
        outcome = drop7.simulate(position, column, [])
        children = [outcome.position(disc) for disc in range(1, len(probabilities) + 1)]
        if depth == 1:
            value = leaf.evaluate(children) @ probabilities
        else:
            arguments = depth - 1, leaf, discount, step_reward, counts_points
            best_values = [max(compute_reference_values(child, *arguments)) for child in children]
            value = step_reward + discount * np.dot(best_values, probabilities)
        values.append(counts_points * outcome.points + value)
    return values


def test_fast_returns_the_leaf_value_of_each_afterstate():
    expected = compute_reference_values(NO_GRAYS, 1, drop7.leaf("learned"), counts_points=False)
    assert drop7.policy("fast").decide(NO_GRAYS).values == pytest.approx(expected)


@pytest.mark.parametrize(("discount", "step_reward"), [(0.99, 0.01), (0.998, 0.006)])
def test_depth_two_is_a_bellman_backup_of_survival(tmp_path, discount, step_reward):
    path, step_points = (
        tmp_path / "w.safetensors",
        step_reward * load_weights().get_points_per_value(NO_GRAYS.ruleset),
    )
    path.write_bytes(dataclasses.replace(load_weights(), discount=discount).to_bytes())
    expected = compute_reference_values(
        NO_GRAYS, 2, drop7.leaf("learned"), discount, step_points, counts_points=False
    )
    decision = drop7.policy("best:depth=2,every_column=true", weights=path).decide(NO_GRAYS)
    assert decision.values == pytest.approx(expected)


@pytest.mark.parametrize("depth", [1, 2])
def test_search_counts_points_and_gray_drops_in_classic(depth):
    expected = compute_reference_values(NEAR_CLEAR, depth, drop7.leaf("learned"), discount=0.99)
    decision = drop7.policy("best:every_column=true", depth=depth).decide(NEAR_CLEAR)
    assert decision.values == pytest.approx(expected)
    assert drop7.simulate(NEAR_CLEAR, decision.column, []).points > 70_000


def test_search_carries_the_level_across_a_rise():
    position = drop7.Position("0070000", 7, 1, "classic", 24)
    expected = compute_reference_values(position, 1, drop7.leaf("learned"))
    assert drop7.policy("fast").decide(position).values == pytest.approx(expected)


def score_next_disc(cells, next, rise):
    return -1000.0 * np.count_nonzero(cells[:, next % 7]) - 10.0 * next


@pytest.mark.parametrize("position", [NO_GRAYS, NEAR_CLEAR])
@pytest.mark.parametrize("leaf", ["fair", score_next_disc])
def test_search_accepts_any_leaf(position, leaf):
    leaf = drop7.leaf(leaf)
    decision = drop7.policy("best:depth=2,every_column=true", leaf=leaf).decide(position)
    assert decision.values == pytest.approx(compute_reference_values(position, 2, leaf), abs=0.1)
    assert decision.forecast is None


def test_other_leaf_avoids_game_over():
    games = drop7.play_games("fast:leaf=fair", range(30))
    assert games.moves.mean() > 1.5 * drop7.play_games("random", range(30)).moves.mean()


def test_learned_leaf_is_the_default():
    assert drop7.policy("best:leaf=learned") == drop7.policy("best")
    assert drop7.policy("best:leaf=(learned:weights=w.safetensors)") == drop7.policy(
        "best:weights=w.safetensors"
    )
    with pytest.raises(drop7.InputError, match="either weights or leaf"):
        drop7.policy("fast:leaf=fair,weights=w.safetensors")


def test_best_respects_work_and_is_independent_of_earlier_decisions():
    positions, policy = get_played_positions(40), drop7.policy("best:work=20000")
    decisions = [policy.decide(position) for position in positions]
    assert max(decision.work for decision in decisions) <= 20000
    assert max(decision.depth for decision in decisions) >= 3
    assert [policy.decide(position) for position in positions[::-1]] == decisions[::-1]


@pytest.mark.parametrize("spec", ["fast:squares=1000", "deep:every_column=true"])
def test_max_ms_returns_the_last_completed_depth(spec):
    position = drop7.Position("0007000/9999999/9999999/9999999", 4, 5)
    decision = drop7.policy(spec, max_ms=1).decide(position)
    assert not decision.complete
    assert decision.values[decision.column] == max(decision.values) > 0
    assert decision.work < drop7.policy("fast:squares=1000").decide(position).work


def test_max_ms_that_is_not_reached_changes_nothing():
    assert drop7.policy("best:depth=3,max_ms=600000").decide(MID_GAME) == drop7.policy("best:depth=3").decide(
        MID_GAME
    )


def test_only_columns_of_the_greatest_depth_have_values():
    decisions = [drop7.policy("best:work=20000").decide(position) for position in get_played_positions(10)]
    for decision in decisions:
        has_value = [value is not None for value in decision.values]
        assert has_value == [depth == decision.depth for depth in decision.details.depths]
    assert any(None in decision.values for decision in decisions)


@pytest.mark.parametrize("spec", ["best", "rollout-best"])
def test_analysis_evaluates_every_legal_column(spec):
    values = drop7.policy(spec).for_analysis().decide(NEAR_GAME_OVER).values
    assert [column for column in range(7) if values[column] is not None] == list(NEAR_GAME_OVER.legal_columns)


@pytest.mark.parametrize(
    ("ruleset", "game_count", "move_count"),
    [("hardcore", 400, 20), ("classic", 100, 40), ("normal", 100, 300)],
)
def test_forecast_is_calibrated_on_held_out_games(ruleset, game_count, move_count):
    policy, errors = drop7.policy("fast"), []
    games = drop7.play_games(policy, range(game_count), ruleset=ruleset)
    for seed in np.flatnonzero(games.moves > move_count).tolist():
        game = drop7.Game(seed, ruleset).play(games.columns(seed)[:move_count].tolist())
        decision = policy.decide(game.position)
        if ruleset == "hardcore":
            errors.append(games.moves[seed] - move_count - 1 - decision.forecast.life[decision.column])
        else:
            errors.append(games.scores[seed] - game.score - decision.forecast.points[decision.column])
    assert abs(np.mean(errors)) < 3 * np.std(errors) / len(errors) ** 0.5


def test_forecast_of_a_losing_column_is_its_points():
    position = drop7.Position("8000000" * 6 + "8888888", 7, 1, "classic", 3)
    assert drop7.policy("fast").decide(position).forecast.points[3] == 0


@pytest.mark.parametrize(("spec", "discount"), [("fast", 1), ("best:depth=2,every_column=true", 0.99)])
def test_tree_outcomes_average_to_the_column_value(spec, discount):
    policy = drop7.policy(spec)
    root = policy.expand_tree(NEAR_CLEAR)
    assert tuple(child.value for child in root.children) == policy.decide(NEAR_CLEAR).values
    for column in 0, 3:
        outcomes = policy.expand_tree(NEAR_CLEAR, [column]).children
        mean = sum(node.probability * (node.points + discount * node.value) for node in outcomes)
        assert mean == pytest.approx(root.children[column].value)


def test_tree_explains_pruned_columns_and_expands_reveals():
    policy = drop7.policy("best:work=20000")
    roots = map(policy.expand_tree, get_played_positions(10))
    pruned = [child for root in roots for child in root.children if child.value is None]
    assert pruned and all("trailed" in child.note for child in pruned)
    outcomes = drop7.policy("fast").expand_tree(drop7.Position("0009000", 2, 5), [3]).children
    assert [node.probability for node in outcomes] == pytest.approx([1 / 7] * 7)
