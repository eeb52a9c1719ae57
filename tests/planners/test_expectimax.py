"""Expectimax: published check values, Classic, its tree, and its limits."""

import pytest

import drop7
from drop7.evaluators.base import READS_NEXT

from support.positions import CLASSIC_BEFORE_RISE, MID_GAME, NEAR_GAME_OVER, get_played_positions


@pytest.mark.parametrize(
    ("position", "column", "value"),
    [
        (("8888888", 4, 5), 3, -747.3290875),
        (("00009003588488", 6, 3), 1, 16008.32340984375),
        (("6107166886898888888888888888", 3, 5), 6, -20260.29117125),
    ],
)
def test_published_check_values(position, column, value):
    decision = drop7.policy("expectimax:depth=3,strata=5").decide(drop7.Position(*position))
    assert (decision.column, decision.values[column]) == (column, pytest.approx(value, rel=1e-12))


@pytest.mark.parametrize("strata", [1, 5, 7, 21])
def test_sharing_outcomes_between_samples_changes_no_result(monkeypatch, strata):
    spec, positions = f"expectimax:depth=2,strata={strata}", get_played_positions(40)
    expected = [drop7.policy(spec).decide(position) for position in positions]
    monkeypatch.setattr(type(drop7.leaf("fair")), "next_disc_dependence", READS_NEXT)
    assert [drop7.policy(spec).decide(position) for position in positions] == expected


def test_transposition_table_is_independent_of_earlier_decisions():
    spec, positions = "expectimax:depth=4,strata=2", get_played_positions(12)
    reused = drop7.policy(spec)
    assert [reused.decide(position) for position in positions] == [
        drop7.policy(spec).decide(position) for position in positions
    ]


@pytest.mark.parametrize(
    ("ruleset", "disc", "gray_count"),
    [("classic", 8, 1 + 1 / 8), ("classic:gray_share=0.5", 8, 1.5), ("classic:gray_share=0", 7, 0)],
)
def test_classic_search_expects_gray_drops(ruleset, disc, gray_count):
    """With only the gray discs weighted, a value counts the expected grays."""
    weights = dict.fromkeys(drop7.leaf("fair").get_weights(), 0) | {
        "solid_cells": -800,
        "cracked_cells": -800,
    }
    policy = drop7.policy("expectimax:depth=2,strata=8", leaf=drop7.leaf("fair", **weights))
    value = policy.decide(drop7.Position("0000000", disc, 30, ruleset)).values[3]
    assert value == pytest.approx(-800 * gray_count, abs=15)


@pytest.mark.parametrize("position", [MID_GAME, MID_GAME.mirrored(), NEAR_GAME_OVER, CLASSIC_BEFORE_RISE])
@pytest.mark.parametrize(
    "spec", ["one-move", "expectimax:depth=2,strata=5", "expectimax:strata=2,leaf=combined"]
)
def test_each_tree_value_is_the_backup_of_its_children(spec, position):
    policy = drop7.policy(spec, level_bonus=5000)
    decision, root = policy.decide(position), policy.expand_tree(position)
    assert (root.board, root.disc, root.rise) == (position.board, position.next, position.rise)
    assert [(child.column, child.value) for child in root.children] == [
        (column, decision.values[column]) for column in position.legal_columns
    ]
    assert [child.column for child in root.children if child.is_best] == [decision.column]

    path, node = [], root
    while node.is_expandable:
        if node.kind == "decision":
            assert node.value == max(child.value for child in node.children)
        else:
            assert sum(child.probability for child in node.children) == pytest.approx(1)
            mean = sum(child.probability * (child.points + child.value) for child in node.children)
            assert node.value == pytest.approx(mean, rel=1e-12)
        path.append(len(node.children) - 1)
        node = policy.expand_tree(position, path)
    assert node.kind == "game_over" or (node.kind, len(path)) == ("leaf", 2 * decision.depth)
    assert node.children == ()


def test_tree_of_a_time_limited_search_opens_at_any_completed_depth():
    doomed = drop7.Position("0006000/0008000/0008000/0008000/0008000/0088800/8888888", 5, 1)
    root = drop7.policy("expectimax:depth=12,max_ms=60000").expand_tree(doomed)
    assert (root.depth, root.value) == (12, -1_000_000)


def test_tree_boards_have_the_orientation_of_the_root():
    for position in (drop7.Position("7600000/8888888", 5, 4), drop7.Position("0000067/8888888", 5, 4)):
        outcomes = drop7.policy("expectimax:depth=2").expand_tree(position, [1]).children
        assert {node.board for node in outcomes} == {drop7.simulate(position, 1).board}
        assert [node.disc for node in outcomes] == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("path", [[7], [-1], [0, 1], [0, 0, 0], ["left"]])
def test_invalid_tree_path_is_rejected(path):
    with pytest.raises(drop7.InputError, match="path"):
        drop7.policy("one-move").expand_tree(MID_GAME, path)


@pytest.mark.parametrize(
    "spec", ["expectimax:depth=7", "rollout:horizon=100,tapes=100,continuation=(expectimax:depth=4)"]
)
def test_oversized_search_is_rejected_unless_it_has_a_time_limit(spec):
    with pytest.raises(drop7.InputError, match="too large"):
        drop7.policy(spec)
    assert drop7.policy(spec, max_ms=10).cost() < 1e6
