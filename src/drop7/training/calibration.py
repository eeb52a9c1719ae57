"""Calibration on held-out seeded games: values to remaining moves or points, and the control variate's coefficient."""

import dataclasses
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from drop7.analysis.control_variate import compute_move_terms, sum_luck
from drop7.game.rulesets import Ruleset
from drop7.network.model import get_max_level
from drop7.network.value_scale import LIFE_EXPONENTS
from drop7.network.weights import Weights
from drop7.planners.selective.fast import Fast
from drop7.results.games import Games
from drop7.runners.pool import play_games

EVALUATION_SEED = 0x10000000
CALIBRATION_SEED = 0x20000000

_MIN_LUCK_MULTIPLE = 0.01  # an untrained network's luck may be uncorrelated with the result
_SAFE_QUANTILE = 0.1  # of the values within a level; boards above it count as safe


class CalibrationData(NamedTuple):
    """For every move of the first ruleset's games, the calibrated prediction and the result, in `unit`."""

    predicted: np.ndarray
    actual: np.ndarray
    unit: str
    game_count: int


@dataclass(frozen=True, kw_only=True)
class _InMemoryFast(Fast):
    in_memory_weights: Weights = field(repr=False)

    def get_weights(self, rules: Ruleset) -> Weights:
        return self.in_memory_weights


def play_fast_games(weights: Weights, rules: Ruleset, first_seed: int, count: int, workers: int) -> Games:
    """Return `count` games of `fast` with `weights`, from `first_seed` on."""
    policy = _InMemoryFast(in_memory_weights=weights)
    return play_games(policy, range(first_seed, first_seed + count), workers, ruleset=rules)


def calibrate_weights(weights: Weights, game_count: int, workers: int) -> tuple[Weights, CalibrationData]:
    """Return `weights` calibrated on `game_count` games in each ruleset, and the data of the fit."""
    calibration = {name: np.array(tensor) for name, tensor in weights.calibration.items()}
    provenance = {**weights.provenance, "calibration_seed": CALIBRATION_SEED, "calibration_games": game_count}
    weights = dataclasses.replace(weights, calibration=calibration, provenance=provenance)
    fits = []
    for index, rules in enumerate(weights.rulesets):
        games = play_fast_games(weights, rules, CALIBRATION_SEED, game_count, workers)
        terms = compute_move_terms(games, weights, workers)
        if weights.scale.predicts_points:
            curves = calibration["points_curves"][index, : get_max_level(rules)]
            fits.append(_fit_points_curves(curves, terms, weights.scale.point_value))
        elif index == 0:
            fits.append(_fit_life(calibration["life"], terms))
        luck = np.array([sum_luck(game_terms, weights) for game_terms in terms])
        results = games.scores if weights.scale.predicts_points else games.moves
        calibration["luck_multiple"][index] = max(
            _MIN_LUCK_MULTIPLE, np.cov(luck, results)[0, 1] / np.var(luck, ddof=1)
        )
    return weights, fits[0]


def _fit_life(coefficients: np.ndarray, terms: list[np.ndarray]) -> CalibrationData:
    """Write the non-negative least-squares `coefficients`, with which life increases with the value."""
    basis = np.power.outer(np.concatenate([game_terms["played"] for game_terms in terms]), LIFE_EXPONENTS)
    remaining_moves = np.concatenate([np.arange(len(game_terms))[::-1] for game_terms in terms])
    coefficients[:] = nnls(basis, remaining_moves)[0]
    return CalibrationData(basis @ coefficients, remaining_moves, "moves", len(terms))


def _fit_points_curves(curves: np.ndarray, terms: list[np.ndarray], point_value: float) -> CalibrationData:
    """Write the PointsCurve of each level into `curves`, so that the mean prediction in that level is unbiased."""
    moves = np.concatenate(terms)
    values, predicted = moves["played"] / point_value, np.zeros(len(moves))
    remaining_points = np.concatenate([_sum_suffixes(game_terms["points"]) for game_terms in terms])
    # Subtracting the luck that follows each decision reduces the variance of the fit.
    luck = np.concatenate([_sum_suffixes((game["disc"] + game["reveals"])[:, 0]) for game in terms])
    excess = remaining_points - (luck - moves["disc"][:, 0]) / point_value - values
    for index, curve in enumerate(curves):
        if (in_level := moves["level"] == index + 1).any():
            safe_value = max(1.0, np.quantile(values[in_level], _SAFE_QUANTILE))
            safety = np.minimum(1.0, values[in_level] / safe_value)
            tail = max(-0.9 * safe_value, excess[in_level].sum() / max(1.0, safety.sum()))
            curve[:], predicted[in_level] = (safe_value, safe_value + tail), values[in_level] + tail * safety
    return CalibrationData(predicted, remaining_points, "points", len(terms))


def _sum_suffixes(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[::-1])[::-1]
