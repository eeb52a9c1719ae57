"""What a model's values estimate, and their conversion to remaining moves and to points.

The value of a live afterstate satisfies the Bellman equation

    V = step_reward + discount * E_disc[max_column E_reveals[point_value * points + V(next afterstate)]]

with V = 0 after game over. There are two objectives:

- Survival, for rulesets without levels, where the level bonus is nearly all of the score: point_value is 0.
- Points, for rulesets with levels, where chains and board clears decide the score: step_reward is 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drop7.game.rulesets import Ruleset
from drop7.specs import make_float_parameter

DEFAULT_DISCOUNT = 0.99
DISCOUNT_PARAMETER = make_float_parameter(0.9, 0.999)

LIFE_EXPONENTS = np.array([1, 2, 4])  # the expected number of remaining moves is a polynomial in the value
LEVEL_COUNT = 30  # level L has 31 - L drops, up to the ruleset's last distinct level

_CHAIN_POINTS_PER_MOVE = 50  # in Hardcore, on average
_MAX_POINTS_PER_MOVE = 10_000  # an upper bound on the mean reward of any policy with the default level bonus


@dataclass(frozen=True)
class ValueScale:
    """The terms of the Bellman equation."""

    discount: float
    step_reward: float = 0.0
    point_value: float = 0.0

    @classmethod
    def for_ruleset(cls, rules: Ruleset, discount: float) -> ValueScale:
        """Return the scale on which a model that is trained for `rules` has its values in [0, 1]."""
        if not rules.has_levels:
            # This step reward keeps the value of a safe board near 0.8 under any discount.
            return cls(discount, step_reward=(1.0 - discount) + (discount - DEFAULT_DISCOUNT) / 2)
        max_return = round(max(_MAX_POINTS_PER_MOVE, rules.level_bonus) / (1.0 - discount))
        return cls(discount, point_value=1 / max_return)

    @property
    def predicts_points(self) -> bool:
        """Whether the objective is points, not survival."""
        return self.point_value > 0


@dataclass(frozen=True)
class PointsCurve:
    """Converts discounted to undiscounted further points, at one level and rise clock.

    The points that the discount leaves out lie far ahead. They are the same for all safe boards, and are lost in
    proportion to the risk on the others. So the curve runs straight from the origin to (safe_value, safe_points),
    and has slope 1 from there on.
    """

    safe_value: float  # in discounted points
    safe_points: float

    @property
    def tail(self) -> float:
        """The points that the curve adds to the value of a safe board."""
        return self.safe_points - self.safe_value

    def __call__(self, discounted_points: Any) -> Any:
        return discounted_points + self.tail * np.minimum(1.0, discounted_points / self.safe_value)


def interpolate_points_curve(curves: np.ndarray, level: int, rise: int) -> PointsCurve:
    """Return the curve at `level` and `rise`, from its fields at the middle of each level: [level, 2]."""
    index = level - 0.5 - rise / (LEVEL_COUNT + 1 - level)
    return PointsCurve(*(float(np.interp(index, np.arange(len(curves)), column)) for column in curves.T))


def get_points_per_move(level_bonus: int) -> float:
    """Return the mean points of a move in a ruleset of five drops to a level."""
    return level_bonus / 5 + _CHAIN_POINTS_PER_MOVE
