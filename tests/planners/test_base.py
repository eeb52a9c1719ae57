"""What all policies share: `decide_batch`, `Decision`, and explanations as plain data."""

import json
import pickle

import numpy as np
import pytest

import drop7
from drop7.errors import Cancelled, SearchError
from drop7.planners.decision import Forecast
from drop7.planners.explanation import (
    explain_decision,
    explain_missing_values,
    serialize_details,
    serialize_forecast,
    summarize_details,
)
from drop7.runtime.cancellation import CancelFlag

from support.positions import CLASSIC_BEFORE_RISE, MID_GAME, NEAR_GAME_OVER, get_played_positions

SMALL_SPECS = [
    "center",
    "random",
    "one-move",
    "expectimax:depth=2,strata=2",
    "open-loop-beam:max_work=900",
    "determinized:scenarios=2,depth=2",
    "rollout:horizon=3,tapes=2",
    "veto:incumbent=one-move,continuation=one-move,horizon=2",
    "best:work=1000,squares=2",
]


@pytest.mark.parametrize("spec", SMALL_SPECS)
def test_decide_batch_matches_decide(spec):
    policy, positions = drop7.policy(spec), get_played_positions(131)
    expected = [policy.decide(position) for position in positions]
    actual = policy.decide_batch(drop7.PositionBatch.from_positions(positions))
    assert actual.columns.tolist() == [decision.column for decision in expected]
    np.testing.assert_array_equal(actual.values, np.array([decision.values for decision in expected], float))
    for name in ("work", "depth", "complete"):
        assert getattr(actual, name).tolist() == [getattr(decision, name) for decision in expected]


def test_decide_batch_accepts_empty_input_and_leaves_its_input_unchanged():
    policy, batch = (
        drop7.policy("one-move"),
        drop7.PositionBatch.from_positions([MID_GAME, MID_GAME.mirrored()]),
    )
    assert policy.decide_batch([]).values.shape == (0, 7)
    assert policy.decide_batch(batch).columns.sum() == 6
    assert list(batch) == [MID_GAME, MID_GAME.mirrored()]


def test_decide_batch_rejects_finished_games_and_mixed_rulesets():
    finished = drop7.simulate_batch(
        [drop7.Position("8000000/" * 6 + "8888888", 7, 1)], [3], seeds=[0]
    ).positions
    for positions, message in [(finished, "finished game"), ([MID_GAME, CLASSIC_BEFORE_RISE], "one ruleset")]:
        with pytest.raises(drop7.InputError, match=message):
            drop7.policy("center").decide_batch(positions)


def test_decide_batch_reports_cancellation_and_failures():
    cancel = CancelFlag()
    cancel.set()
    with pytest.raises(Cancelled):
        drop7.policy("center").decide_batch([MID_GAME], cancel)
    with pytest.raises(SearchError, match="full column"):
        drop7.policy(lambda position: 4).decide_batch([MID_GAME, NEAR_GAME_OVER])


def test_policy_can_be_pickled_after_deciding():
    policy = drop7.policy("rollout:horizon=2", level_bonus=5)
    decision = policy.decide(MID_GAME)
    assert pickle.loads(pickle.dumps(policy)).decide(MID_GAME) == decision


def test_decision_requires_only_a_column():
    assert drop7.Decision(column=3) == drop7.Decision(3, (None,) * 7, 0, 0, True, None)
    assert drop7.Decision(column=2, values=tuple(range(7))).mirrored() == drop7.Decision(
        4, (6, 5, 4, 3, 2, 1, 0)
    )


@pytest.mark.parametrize(
    "values",
    [
        [None, 2, None, 4.5, None, None, None],
        np.array([np.nan, 2, -np.inf, 4.5, np.nan, np.nan, np.nan], np.float32),
        {3: 4.5, np.int64(1): 2},
    ],
)
def test_decision_values_become_plain_data(values):
    decision = drop7.Decision(column=3, values=values, work=np.int64(5))
    assert json.dumps([decision.values, decision.work]) == "[[null, 2.0, null, 4.5, null, null, null], 5]"


@pytest.mark.parametrize("values", [[1, 2], 3, "1234567", {7: 1}, [np.inf] * 7, np.zeros((7, 2))])
def test_malformed_decision_values_are_rejected(values):
    with pytest.raises(drop7.InputError, match="7 columns"):
        drop7.Decision(column=3, values=values)


@pytest.mark.parametrize("spec", SMALL_SPECS)
def test_explanations_are_plain_data_and_cover_every_missing_value(spec):
    decision = drop7.policy(spec).decide(NEAR_GAME_OVER)
    explanation, reasons = explain_decision(decision), explain_missing_values(NEAR_GAME_OVER, decision)
    assert all(len(cells) == 7 for cells in (explanation.table | explanation.appendix).values())
    assert [reason is None for reason in reasons] == [value is not None for value in decision.values]
    assert reasons[4] == "The column is full."
    assert json.dumps([serialize_details(decision), summarize_details(decision)], allow_nan=False)


def test_forecast_in_points_gives_the_cost_of_each_column():
    entries = serialize_forecast(
        Forecast("fast plays on", points=(90.0, None, 100.0, 40.0, None, None, None))
    )
    assert entries["cost"] == (10.0, None, 0.0, 60.0, None, None, None)
    assert "life" not in entries
