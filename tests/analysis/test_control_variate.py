"""Luck: the control variate of games, of single moves and of rollouts."""

import numpy as np
import pytest

import drop7
from drop7.analysis.control_variate import compute_control_variates, compute_move_luck

from support.positions import MID_GAME, get_played_positions


@pytest.mark.parametrize(
    ("spec", "ruleset", "game_count", "min_variance_ratio"),
    [
        ("center", "hardcore", 1500, 0),
        ("center", "normal:gray_share=0.31", 300, 0),
        ("fast", "blitz", 200, 3),
        ("fast", "classic", 40, 3),
    ],
)
def test_luck_has_zero_mean_and_reduces_the_variance_of_fast(spec, ruleset, game_count, min_variance_ratio):
    games = drop7.play_games(spec, range(game_count), ruleset=ruleset)
    luck = compute_control_variates(games, workers=2)
    assert abs(luck.mean()) < 3 * luck.std() / game_count**0.5
    assert np.var(games.scores) > min_variance_ratio * np.var(games.scores - luck)


@pytest.mark.parametrize(("ruleset", "level"), [("hardcore", None), ("classic:gray_share=0.3", 20)])
def test_disc_luck_is_the_forecast_minus_its_expectation(ruleset, level):
    gray_probability, lucks, forecasts = drop7.ruleset(ruleset).gray_probability, [], []
    probabilities = [(1 - gray_probability) / 7] * 7 + [gray_probability] * (gray_probability > 0)
    for disc in range(1, len(probabilities) + 1):
        position = drop7.Position("0020000", disc, 5, ruleset, level)
        outcome, forecast = drop7.simulate(position, 6, []), drop7.policy("fast").decide(position).forecast
        lucks.append(compute_move_luck(position, 6, outcome.position(1), points=outcome.points))
        forecasts.append(max(forecast.life or forecast.points))
    assert [luck.disc for luck in lucks] == pytest.approx(forecasts - np.dot(forecasts, probabilities))
    assert max(luck.disc for luck in lucks) > 0.1
    assert {luck.reveals for luck in lucks} == {0}


def test_reveal_luck_counts_the_points_of_the_move():
    position, lucks = drop7.Position("0009000", 2, 20, "classic", 3), []
    for number in range(1, 8):
        outcome = drop7.simulate(position, 3, [number])
        lucks.append(compute_move_luck(position, 3, outcome.position(1), points=outcome.points).reveals)
    assert sum(lucks) == pytest.approx(0, abs=1e-3)
    assert lucks[0] > 60_000  # a 1 clears the board


@pytest.mark.parametrize(
    ("position", "continuation"),
    [(MID_GAME, "center"), (MID_GAME, "fast"), (drop7.Position("0039000", 2, 20, "classic", 3), "fast")],
)
def test_rollout_luck_keeps_the_mean_return_and_reduces_its_variance(position, continuation):
    spec = f"rollout:horizon=4,tail=1,leaf=learned,tapes=140,shuffle=true,continuation={continuation}"
    raw, adjusted = (
        np.array(drop7.policy(spec, luck=luck).decide(position).details.returns) for luck in (False, True)
    )
    luck = (raw - adjusted).mean(axis=0)
    assert abs(luck.mean()) < 3 * luck.std() / 140**0.5
    assert continuation != "fast" or adjusted.std(axis=1).mean() < raw.std(axis=1).mean() / 2


def test_race_plays_a_prefix_of_the_full_rollouts_tapes():
    racing, full = (drop7.policy("rollout-best", tapes=15, race=race) for race in (8000, 0))
    work = np.zeros(2)
    for position in get_played_positions(12):
        raced, complete = racing.decide(position), full.decide(position)
        work += raced.work, complete.work
        for value, prefix, returns in zip(
            raced.values, raced.details.returns, complete.details.returns, strict=True
        ):
            assert value is prefix is None or (prefix, value) == (
                returns[: len(prefix)],
                pytest.approx(np.mean(prefix)),
            )
    assert work[0] < work[1] / 2
