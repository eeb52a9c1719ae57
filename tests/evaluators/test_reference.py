"""The heuristic leaves against the output of drop7-bench. Values are equal to the last bit."""

import pytest

import drop7

from support.reference_data import read_reference_lines


def read_live_lines():
    return [line for line in read_reference_lines("evaluators") if not line["game_over"]]


@pytest.mark.parametrize("name", ["combined", "recursive", "tunneling"])
def test_values_of_the_open_loop_leaves(name):
    lines = read_live_lines()
    values = drop7.leaf(name).evaluate([drop7.Position(line["board"], 1, 5) for line in lines])
    assert values.tolist() == [line[name] for line in lines]


@pytest.mark.parametrize("name", ["combined", "recursive", "tunneling"])
def test_features_of_the_open_loop_leaves(name):
    leaf, inherited = drop7.leaf(name), [] if name == "combined" else drop7.leaf("combined").get_weights()
    for line in read_live_lines()[:40]:
        features = leaf.features(drop7.Position(line["board"], 1, 5))
        for feature in leaf.get_weights().keys() - inherited:
            assert features[feature] == line["features"][name][feature]


def test_values_and_features_of_the_fair_leaf():
    lines, leaf = read_reference_lines("fair-leaf"), drop7.leaf("fair")
    positions = [drop7.Position(line["board"], line["next"], line["rise"]) for line in lines]
    assert leaf.evaluate(positions).tolist() == [line["value"] for line in lines]
    assert [leaf.features(position) for position in positions[:40]] == [
        line["features"] for line in lines[:40]
    ]
