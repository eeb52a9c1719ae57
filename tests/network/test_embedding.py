"""The embedding network's arithmetic and gradients."""

import numpy as np
import pytest

import drop7
from drop7.jit.records import allocate_record
from drop7.network.embedding.backward import BACKWARD_WORKSPACE, FLOAT_PARAMETERS
from drop7.network.embedding.optimizer import add_gradients, get_loss_weight
from drop7.network.model import EXAMPLE, get_max_level
from drop7.network.weights import load_weights

from support.positions import get_played_positions, make_random_positions

RULESETS = ["hardcore", "classic"]


def list_positions(ruleset):
    """Return positions from all phases of a game, and random boards that are crowded with few kinds of disc."""
    rules = drop7.ruleset(ruleset)
    boards = make_random_positions(1, 150) + make_random_positions(1, 600, ["11229", "2228"])
    if not rules.has_levels:
        return get_played_positions(150) + boards
    game = drop7.Game(0, rules).play(drop7.play_games("fast", range(1), ruleset=rules).columns(0).tolist())
    played = [outcome.before for outcome in game.history]
    return played + [
        drop7.Position(position.board, 1, position.rise, rules, 1 + index % 25)
        for index, position in enumerate(boards)
    ]


class FloatNetwork:
    def __init__(self, ruleset):
        self.rules = drop7.ruleset(ruleset)
        self.parameters = allocate_record(FLOAT_PARAMETERS, **load_weights(rules=self.rules).model.tensors)
        self.workspace = allocate_record(BACKWARD_WORKSPACE)

    def get_level(self, position):
        return min(position.level or 0, get_max_level(self.rules))

    def evaluate(self, positions):
        """Return the values, and add the gradient for a target of 0."""
        examples = np.array(
            [[(position.planes, position.rise, self.get_level(position), 0, 0.0)] for position in positions],
            EXAMPLE,
        )
        return np.sqrt([add_gradients(self.parameters, self.workspace, example) for example in examples])


@pytest.mark.parametrize("ruleset", RULESETS)
def test_int16_inference_matches_float32_training(ruleset):
    network, positions = FloatNetwork(ruleset), list_positions(ruleset)
    points_per_value = load_weights(rules=network.rules).get_points_per_value(network.rules)
    values = drop7.leaf("learned").evaluate(positions) / points_per_value
    assert values == pytest.approx(network.evaluate(positions), abs=0.002)
    assert np.ptp(values) > 0.2


@pytest.mark.parametrize(
    ("ruleset", "tensor"),
    [
        *(("hardcore", name) for name in FLOAT_PARAMETERS.names[:-1]),
        ("classic", "context"),
        ("classic", "matrices"),
    ],
)
def test_gradient_matches_finite_differences(ruleset, tensor):
    network, positions, step = FloatNetwork(ruleset), list_positions(ruleset)[20:60:4], 1e-3

    def compute_loss():
        return -np.log(1 - network.evaluate(positions)) @ loss_weights

    pairs = zip(network.evaluate(positions), map(network.get_level, positions), strict=True)
    loss_weights = [get_loss_weight(value, level) for value, level in pairs]
    gradient, parameters = network.workspace["gradient"][tensor].copy(), network.parameters[tensor]
    rng = np.random.default_rng(0)
    for _ in range(3):
        direction = gradient * rng.random(gradient.shape, np.float32)
        direction /= np.linalg.norm(direction)
        parameters += step * direction
        loss_above = compute_loss()
        parameters -= 2 * step * direction
        loss_below = compute_loss()
        parameters += step * direction
        assert (loss_above - loss_below) / (2 * step) == pytest.approx(np.sum(gradient * direction), rel=0.03)


@pytest.mark.parametrize("ruleset", RULESETS)
def test_value_is_invariant_to_evaluation_order_and_mirroring(ruleset):
    positions, leaf = list_positions(ruleset)[::5], drop7.leaf("learned")
    expected = [drop7.leaf("learned").evaluate([position])[0] for position in positions]
    assert leaf.evaluate(positions).tolist() == expected
    assert leaf.evaluate([position.mirrored() for position in positions]).tolist() == expected


def test_value_depends_on_clock_level_and_ruleset():
    def evaluate(rise, level, ruleset="classic"):
        return drop7.leaf("learned").evaluate([drop7.Position("0037000", 1, rise, ruleset, level)])[0]

    assert evaluate(25, 2) > evaluate(12, 2) > evaluate(3, 2)
    assert evaluate(5, 2) > evaluate(5, 15) > evaluate(5, 26)
    assert evaluate(5, 26, "normal") == evaluate(5, 500, "normal") > evaluate(5, 26)
    assert evaluate(20, 2, "classic:gray_share=0.31") < evaluate(20, 2)
