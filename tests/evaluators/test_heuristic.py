"""The heuristic leaves against the slow oracle, and as data."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import drop7

from support import oracle_leaves
from support.positions import OPENING, get_played_positions, make_random_positions


@pytest.mark.parametrize("name", ["combined", "fair", "recursive", "tunneling"])
@settings(max_examples=40, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32))
def test_mixed_batch_matches_oracle(name, seed):
    leaf, positions = (
        drop7.leaf(name),
        make_random_positions(seed, 11, ["123456789", "11229", "2228", "5566778", "1234567"]),
    )
    for position, value in zip(positions, leaf.evaluate(positions), strict=True):
        expected = getattr(oracle_leaves, name)(position.board, position.next, position.rise)
        features = leaf.features(position)
        assert {feature: features[feature] for feature in expected} == pytest.approx(expected, abs=1e-9)
        terms = [weight * expected[feature] for feature, weight in leaf.get_weights().items()]
        assert value == pytest.approx(sum(terms[:13]) + getattr(leaf, "scale", 1) * sum(terms[13:]), abs=1e-6)


@pytest.mark.parametrize(("name", "value"), [("combined", -3150), ("tunneling", -3261.25), ("fair", -4057.5)])
def test_value_of_opening_board(name, value):
    assert drop7.leaf(name).evaluate([OPENING])[0] == value


@pytest.mark.parametrize("name", ["combined", "fair", "fair-fused", "recursive", "tunneling"])
def test_value_is_independent_of_other_boards_in_batch(name):
    leaf, positions = drop7.leaf(name), get_played_positions(100)
    assert leaf.evaluate(positions).tolist() == [leaf.evaluate([position])[0] for position in positions]


def test_weights_are_data():
    position = get_played_positions(30)[-1]
    plain, heavier = (drop7.leaf(spec).evaluate([position])[0] for spec in ("fair", "fair:height_load=-25"))
    assert heavier - plain == pytest.approx(-5 * drop7.leaf("fair").features(position)["height_load"])


@pytest.mark.parametrize("name", ["tunneling", "recursive"])
def test_scale_zero_equals_combined(name):
    positions = get_played_positions(50)
    expected = drop7.leaf("combined").evaluate(positions)
    assert drop7.leaf(f"{name}:scale=0").evaluate(positions) == pytest.approx(expected)
    assert drop7.leaf(name).evaluate(positions) != pytest.approx(expected)


def test_fused_arithmetic_changes_only_last_bits():
    positions = get_played_positions(100)
    plain, fused = (drop7.leaf(name).evaluate(positions) for name in ("fair", "fair-fused"))
    assert fused == pytest.approx(plain, rel=1e-12)
    assert (fused != plain).any()


@pytest.mark.parametrize("argument", [OPENING, [OPENING.board], [drop7.Game(1)]])
def test_evaluate_rejects_non_positions(argument):
    with pytest.raises(drop7.InputError, match=r"(takes|expected) a"):
        drop7.leaf("fair").evaluate(argument)


def test_cache_returns_same_values_after_hits_and_resets():
    leaf, positions = drop7.leaf("fair"), make_random_positions(0, 6000, ["123456789"])
    positions += [drop7.Position(positions[-1].board, 3, rise) for rise in range(1, 6)]
    expected = leaf.evaluate(positions).tolist()
    assert len(set(expected[-5:])) == 5
    repeated = [position for position in reversed(positions) for _ in range(2)]
    assert leaf.evaluate(repeated).tolist() == [value for value in reversed(expected) for _ in range(2)]
