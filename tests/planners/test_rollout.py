"""Rollouts and the veto. The contract test covers what all policies share."""

import dataclasses
from collections import Counter
from itertools import product
from statistics import mean, stdev

import numpy as np
import pytest

import drop7
from drop7.planners.explanation import explain_missing_values
from drop7.planners.rollout.policies import Rollout

from support.positions import CLASSIC_BEFORE_RISE, MID_GAME, NEAR_GAME_OVER, OPENING, get_played_positions


def list_discs_after_step(policy, position, step):
    return [policy.future(position, 3, tape)[step + 1].disc for tape in range(policy.tapes)]


def test_work_stays_within_the_published_bound():
    counts = [
        drop7.policy("rollout:horizon=24,tail=0.25").decide(position).work
        for position in get_played_positions(20)
    ]
    assert 7000 < max(counts) <= 9408


def test_mirrored_position_has_mirrored_returns():
    policy = drop7.policy("rollout:horizon=8,tail=0.25")
    given, mirrored = policy.decide(MID_GAME), policy.decide(MID_GAME.mirrored())
    assert mirrored.details.returns == given.details.returns[::-1]
    assert mirrored.values == given.values[::-1]
    assert mirrored.column == 6 - given.column


@pytest.mark.parametrize("shuffle", [False, True])
def test_discs_are_stratified_at_every_step(shuffle):
    policy = Rollout(horizon=4, shuffle=shuffle)
    for step in range(3):
        assert sorted(list_discs_after_step(policy, OPENING, step)) == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("shuffle", [False, True])
def test_tapes_deal_gray_discs_with_the_rulesets_probability(shuffle):
    position = drop7.Position("8888888", 4, 9, "classic:gray_share=0.3")
    counts = Counter(list_discs_after_step(Rollout(horizon=2, tapes=70, shuffle=shuffle), position, 0))
    assert [counts[disc] for disc in range(1, 9)] == pytest.approx([7] * 7 + [21], abs=2)


def test_shuffled_tapes_cover_more_disc_pairs_than_rotated_ones():
    def count_pairs(policy):
        return len(set(zip(*[list_discs_after_step(policy, OPENING, step) for step in (0, 1)], strict=True)))

    assert count_pairs(Rollout(horizon=3, tapes=70)) <= 14
    assert count_pairs(Rollout(horizon=3, tapes=70, shuffle=True)) > 30


def test_columns_share_common_random_numbers():
    policy, compared_count = Rollout(horizon=10), 0
    for tape in range(7):
        for first, second in zip(*[policy.future(OPENING, column, tape) for column in (0, 2)], strict=False):
            count = min(len(first.reveals), len(second.reveals))
            assert (first.disc, first.reveals[:count]) == (second.disc, second.reveals[:count])
            compared_count += count
    assert compared_count > 5


def test_reveals_and_discs_have_separate_hash_domains(monkeypatch):
    position, (seed, reveals, discs) = drop7.Position("0900000", 2, 4), Rollout.domains

    def play_first_step(domains):
        monkeypatch.setattr(Rollout, "domains", domains)
        move, next_move = Rollout(horizon=2).future(position, 0, 0)
        return (move.board, move.points, move.chain), next_move.disc

    outcome, disc = play_first_step((seed, reveals, discs))
    other_discs = [play_first_step((seed, reveals, discs + offset)) for offset in range(1, 9)]
    other_reveals = [play_first_step((seed, reveals + offset, discs)) for offset in range(1, 9)]
    assert {other for other, _ in other_discs} == {outcome}
    assert {other for _, other in other_discs} != {disc}
    assert {other for _, other in other_reveals} == {disc}
    assert {other for other, _ in other_reveals} != {outcome}


@pytest.mark.parametrize("position", [MID_GAME, MID_GAME.mirrored(), NEAR_GAME_OVER, CLASSIC_BEFORE_RISE])
@pytest.mark.parametrize(
    "keys",
    [
        "",
        ",tapes=11,seed=5,tail=0.5",
        ",shuffle=true",
        ",continuation=(expectimax:depth=2,strata=2)",
        ",continuation=center",
    ],
)
def test_each_return_equals_its_trace(position, keys):
    policy = drop7.policy(f"rollout:horizon=6{keys}", level_bonus=5000)
    details = policy.decide(position).details
    for column in position.legal_columns:
        traces = [policy.trace_scenario(position, [column], tape) for tape in range(policy.tapes)]
        assert details.returns[column] == [trace.total for trace in traces]
        assert details.deaths[column] == sum(trace.outcomes[-1].game_over for trace in traces)
        for trace in traces:
            assert (trace.outcomes[0].before.board, trace.outcomes[0].column) == (position.board, column)
            assert trace.points == sum(move.points for move in trace.outcomes)
            assert trace.terminal_value == -1_000_000 * trace.outcomes[-1].game_over
            assert (trace.total, trace.luck_adjustment) == (
                trace.points + trace.terminal_value + trace.leaf_value,
                0,
            )


@pytest.mark.parametrize("position", [MID_GAME, MID_GAME.mirrored(), CLASSIC_BEFORE_RISE])
def test_trace_separates_the_control_variate(position):
    policy = drop7.policy("rollout-best:tapes=7,race=0")
    adjusted, raw = (
        drop7.policy(policy, luck=luck).decide(position).details.returns for luck in (True, False)
    )
    for column, tape in product((0, 5), (0, 6)):
        trace = policy.trace_scenario(position, [column], tape)
        assert trace.total == adjusted[column][tape]
        assert trace.luck_adjustment == adjusted[column][tape] - raw[column][tape] != 0


@pytest.mark.parametrize(("columns", "tape"), [([], 0), ([3, 3], 0), ([4], 0), ([7], 0), ([3], 7)])
def test_invalid_trace_arguments_are_rejected(columns, tape):
    with pytest.raises(drop7.InputError):
        Rollout().trace_scenario(NEAR_GAME_OVER, columns, tape)


def test_column_that_left_the_race_is_explained():
    decision = drop7.policy("rollout-best:race=1").decide(MID_GAME)
    reasons = explain_missing_values(MID_GAME, decision)
    assert decision.details.tape_indices == [0] and reasons == (None,) * 7
    decision = drop7.policy("rollout-best").decide(MID_GAME)
    reasons = list(filter(None, explain_missing_values(MID_GAME, decision)))
    assert len(reasons) == decision.values.count(None) > 0
    assert all("left the race after" in reason and " 0 tapes" not in reason for reason in reasons)


def test_rollout_can_be_a_continuation():
    decision = drop7.policy("rollout:horizon=3,tapes=2,continuation=(rollout:horizon=2,tapes=1)").decide(
        OPENING
    )
    assert decision.details.continuation_calls == 7 * 2 * 2
    assert decision.work > decision.details.continuation_calls * 7 * 8


def test_veto_overrides_exactly_when_its_conditions_hold():
    veto = drop7.policy("veto:incumbent=one-move,continuation=one-move,horizon=6,confidence=0.8,margin=3000")
    override_count = 0
    for position in get_played_positions(150):
        decision, incumbent = veto.decide(position), veto.incumbent.decide(position)
        rollout, values = decision.details.rollout, incumbent.values
        assert (decision.values, decision.details.incumbent_column) == (values, incumbent.column)
        near_ties = [
            column for column in position.legal_columns if values[column] >= values[incumbent.column] - 3000
        ]
        assert (rollout is not None) == (len(near_ties) > 1 and position.rows[3] != "0000000")
        bounds = {incumbent.column: 0}
        for column in near_ties if rollout else []:
            differences = np.subtract(rollout.returns[column], rollout.returns[incumbent.column]).tolist()
            bound = mean(differences) - 0.905703 * stdev(differences) / 7**0.5
            if bound > 0 and rollout.deaths[column] <= rollout.deaths[incumbent.column]:
                challenger_clears, incumbent_clears = (
                    sum(move.clears for tape in range(7) for move in veto.future(position, first, tape))
                    for first in (column, incumbent.column)
                )
                if challenger_clears >= incumbent_clears:
                    bounds[column] = bound
        assert bounds[decision.column] == pytest.approx(max(bounds.values()))
        override_count += decision.column != incumbent.column
    assert override_count


def test_veto_plays_as_an_incumbent_that_gives_no_values():
    veto = drop7.policy("veto:incumbent=random,horizon=2")
    assert (
        drop7.play_games(veto, range(5)).scores.tolist()
        == drop7.play_games("random", range(5)).scores.tolist()
    )
    assert dataclasses.replace(veto, horizon=3).decide(MID_GAME).details.rollout is None
