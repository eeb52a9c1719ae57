"""The key `max_ms`: the anytime result of each search, and cancellation, which yields no result."""

import threading
import time
from dataclasses import dataclass
from itertools import pairwise

import pytest

import drop7
from drop7.errors import Cancelled
from drop7.planners.deadline import max_ms_field
from drop7.planners.open_loop.policies import OpenLoop
from drop7.planners.sampling import compute_spread_stride
from drop7.runtime.cancellation import CancelFlag

from support.positions import CLASSIC_BEFORE_RISE, MID_GAME, NEAR_GAME_OVER, OPENING


@pytest.mark.parametrize(
    "spec",
    [
        "expectimax:strata=3",
        "open-loop-beam",
        "determinized:depth=2",
        "rollout:horizon=4,tapes=23,tail=0.3",
        "rollout:horizon=3,continuation=(expectimax:depth=2,strata=2)",
        "rollout-best:tapes=20",
        "veto:incumbent=(expectimax:depth=2),continuation=one-move,horizon=4",
    ],
)
def test_limit_that_is_not_reached_changes_nothing(spec):
    unlimited, limited = drop7.policy(spec), drop7.policy(spec, max_ms=59_000)
    assert (unlimited.is_reproducible, limited.is_reproducible) == (True, False)
    for position in (OPENING, MID_GAME, NEAR_GAME_OVER):
        assert limited.decide(position) == unlimited.decide(position)


# Without its limit, each of these would take from many seconds to years.
@pytest.mark.parametrize(
    "spec",
    [
        "expectimax:depth=12",
        "open-loop:scenarios=256,depth=8,width=256",
        "determinized:scenarios=256,depth=8,width=256",
        "rollout:horizon=2000,tapes=4096",
        "rollout:continuation=(expectimax:depth=6)",
        "veto:incumbent=(expectimax:depth=6)",
        "veto:incumbent=one-move,tapes=4096,height=0,margin=1e9",
    ],
)
def test_stopped_search_returns_legal_moves(spec):
    policy = drop7.policy(spec, max_ms=2)
    for position in (MID_GAME, CLASSIC_BEFORE_RISE):
        decision = policy.decide(position)
        assert not decision.complete and decision.column in position.legal_columns
        assert getattr(decision.details, "stop_reason", "time") == "time"
    games = drop7.play_games(policy, range(2), workers=1, max_moves=5)
    assert games.moves.tolist() == [5, 5] and not games.failures


def test_stopped_expectimax_equals_the_search_of_its_completed_depth():
    decision = drop7.policy("expectimax:depth=12,max_ms=20").decide(MID_GAME)
    expected = drop7.policy("expectimax", depth=decision.depth).decide(MID_GAME)
    assert (decision.column, decision.values, decision.work) == (
        expected.column,
        expected.values,
        expected.work,
    )


def test_stopped_rollout_averages_the_tapes_that_it_completed():
    decision = drop7.policy("rollout:horizon=1,tail=1,tapes=4096,max_ms=1").decide(MID_GAME)
    all_returns = drop7.policy("rollout:horizon=1,tail=1,tapes=4096").decide(MID_GAME).details.returns
    for column, returns in enumerate(decision.details.returns):
        assert returns == [all_returns[column][tape] for tape in decision.details.tape_indices]
        assert decision.values[column] == pytest.approx(sum(returns) / len(returns))


def test_rollout_truncates_its_first_tape_if_that_does_not_finish():
    decision = drop7.policy("rollout:tail=1,continuation=(expectimax:depth=6),max_ms=1").decide(MID_GAME)
    first_returns = drop7.policy("rollout:tail=1,horizon=1").decide(MID_GAME).details.returns
    assert (decision.depth, decision.values) == (1, tuple(returns[0] for returns in first_returns))


@pytest.mark.parametrize("luck", [False, True])
def test_trace_of_a_truncated_tape_equals_its_return(luck):
    policy = drop7.policy("rollout:horizon=3,tail=1,continuation=(expectimax:depth=6),max_ms=1", luck=luck)
    decision = policy.decide(MID_GAME)
    trace = policy.trace_scenario(MID_GAME, [2], 0, depth=decision.depth)
    assert (len(trace.outcomes), trace.total) == (1, decision.details.returns[2][0])
    with pytest.raises(drop7.InputError, match="depth=decision"):
        policy.future(MID_GAME, 2, 0)


@pytest.mark.parametrize("sample_count", [1, 2, 7, 16, 70, 256, 4096])
def test_spread_order_is_a_permutation_with_evenly_spaced_prefixes(sample_count):
    order = [index * compute_spread_stride(sample_count) % sample_count for index in range(sample_count)]
    assert sorted(order) == list(range(sample_count))
    assert max(b - a for a, b in pairwise([*sorted(order[:8]), sample_count])) <= max(1, sample_count / 4)


def test_default_limit_does_not_count_the_time_of_other_gathered_searches():
    @dataclass(frozen=True, kw_only=True)
    class ShortDefault(OpenLoop):
        max_ms: int = max_ms_field(1)

    def evaluate_slowly(cells, next, rise):
        time.sleep(0.002)
        return -1.0 * cells.sum(axis=(1, 2))

    policy = ShortDefault(scenarios=2, depth=3, width=2, leaf=drop7.leaf(evaluate_slowly, batched=True))
    assert policy.decide_batch([OPENING, MID_GAME]).complete.all()


def test_nested_time_limit_makes_a_policy_irreproducible():
    assert not drop7.policy("rollout:continuation=(expectimax:max_ms=1)").is_reproducible
    assert list(drop7.check_policy("expectimax:depth=12,max_ms=1", positions=8).clauses) == ["legal"]


@pytest.mark.parametrize(
    "spec",
    [
        "expectimax:depth=6",
        "expectimax:depth=12,max_ms=600000",
        "rollout:horizon=2000,tapes=4096,continuation=expectimax:depth=1",
    ],
)
def test_cancelled_search_returns_no_move(spec):
    cancel = CancelFlag()
    threading.Timer(0.05, cancel.set).start()
    with pytest.raises(Cancelled):
        drop7.policy(spec).decide(MID_GAME, cancel)
