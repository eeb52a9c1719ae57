"""The open-loop beam and `determinized`, against plans that are played move by move."""

import contextlib
from collections import Counter
from itertools import product
from statistics import fmean, pvariance

import pytest

import drop7
from drop7.game.outcome import FullColumnError, MissingReveal
from drop7.planners.explanation import explain_missing_values
from drop7.planners.mirroring import canonicalize_position

from support.positions import CLASSIC_BEFORE_RISE, MID_GAME, NEAR_GAME_OVER, OPENING

CANONICAL = [
    canonicalize_position(position)[0] for position in (MID_GAME, NEAR_GAME_OVER, CLASSIC_BEFORE_RISE)
]


def list_scenarios(policy, position):
    """Return the discs [step] and the reveals [step][index] of each scenario."""
    record, scenarios = policy.sample_scenarios(position), []
    for scenario in range(policy.scenarios):
        reveals = [
            [sum((word >> index & 1) << bit for bit, word in enumerate(words)) for index in range(56)]
            for words in record["reveal_words"][:, : policy.depth, scenario].T.tolist()
        ]
        scenarios.append((record["discs"][: policy.depth + 1, scenario].tolist(), reveals))
    return scenarios


def simulate_with_prefix(position, column, reveals):
    for count in range(len(reveals)):
        with contextlib.suppress(MissingReveal):
            return drop7.simulate(position, column, reveals[:count])


def compute_utility(policy, position, plan, scenario, fallback=False):
    reward, (discs, reveals) = 0, scenario
    for step, column in enumerate(plan):
        if fallback:
            column = min(position.legal_columns, key=lambda other: abs(other - column))
        try:
            move = simulate_with_prefix(position, column, reveals[step])
        except FullColumnError:
            return reward - 250_000
        reward += move.points
        if move.game_over:
            return reward - 250_000
        position = move.position(discs[step + 1])
    return reward + policy.leaf.evaluate([position])[0]


def test_scenarios_of_the_opening_match_the_published_ones():
    policy = drop7.policy("open-loop-beam")
    scenarios = list_scenarios(policy, OPENING)
    assert policy.decide(OPENING).details.scenario_seed == 0x558A2757
    assert [discs[1] for discs, _ in scenarios] == [2, 2, 2, 3, 4, 4, 5, 6, 6, 6, 7, 1]
    assert [reveals[0][0] for _, reveals in scenarios] == [4, 5, 6, 6, 7, 7, 1, 1, 2, 3, 3, 4]


@pytest.mark.parametrize("position", CANONICAL)
@pytest.mark.parametrize("keys", ["", ",risk=0.5,leaf=fair", ",fallback=true", ",shuffle=true"])
def test_wide_beam_matches_exhaustive_search(position, keys):
    policy = drop7.policy(f"open-loop:scenarios=5,depth=2{keys}")
    decision, scenarios = policy.decide(position), list_scenarios(policy, position)
    utilities = {
        plan: [compute_utility(policy, position, plan, scenario, policy.fallback) for scenario in scenarios]
        for plan in product(position.legal_columns, range(7))
    }
    scores = {
        plan: fmean(values) - policy.risk * pvariance(values) ** 0.5 for plan, values in utilities.items()
    }
    for column in position.legal_columns:
        assert decision.values[column] == pytest.approx(max(scores[column, second] for second in range(7)))
    best = decision.details.plan
    assert best.score == pytest.approx(max(scores.values()))
    assert (best.columns[0], best.utilities) == (decision.column, utilities[tuple(best.columns)])


@pytest.mark.parametrize("position", CANONICAL)
def test_determinized_averages_the_best_plan_of_each_scenario(position):
    policy = drop7.policy("determinized:scenarios=4,depth=2")
    values, scenarios = policy.decide(position).values, list_scenarios(policy, position)
    for column in position.legal_columns:
        best_utilities = [
            max(compute_utility(policy, position, (column, second), scenario) for second in range(7))
            for scenario in scenarios
        ]
        assert values[column] == pytest.approx(fmean(best_utilities))


@pytest.mark.parametrize(
    "position", [OPENING, MID_GAME, MID_GAME.mirrored(), NEAR_GAME_OVER, CLASSIC_BEFORE_RISE]
)
@pytest.mark.parametrize("keys", ["", ",fallback=true,shuffle=true,leaf=fair,terminal=-5"])
def test_trace_total_equals_the_utility(position, keys):
    policy = drop7.policy(f"open-loop:scenarios=3,depth=5,width=40{keys}", level_bonus=5000)
    details = policy.decide(position).details
    for plan, scenario in product(details.beam[::5], range(3)):
        trace = policy.trace_scenario(position, plan.columns, scenario)
        assert (
            trace.total == plan.utilities[scenario] == trace.points + trace.terminal_value + trace.leaf_value
        )
        assert (trace.outcomes[0].before.board, trace.outcomes[0].column) == (position.board, plan.columns[0])
        assert [move.before.board for move in trace.outcomes[1:]] == [
            move.board for move in trace.outcomes[:-1]
        ]
    for plan in details.by_column.values():
        traces = [policy.trace_scenario(position, plan.columns, scenario) for scenario in range(3)]
        assert fmean(trace.total for trace in traces) == pytest.approx(plan.mean)
        assert sum(trace.terminal_value < 0 for trace in traces) == plan.deaths


def test_trace_reports_a_full_column_as_death():
    trace = drop7.policy("open-loop").trace_scenario(NEAR_GAME_OVER, [4], 0)
    assert (trace.outcomes, trace.total) == ([], -250_000)
    assert trace.end_reason == "Column 5 is full at move 1, which counts as death."


@pytest.mark.parametrize(("columns", "scenario"), [([], 0), ([3] * 5, 0), ([7], 0), ([3], 16), ([3], -1)])
def test_invalid_trace_arguments_are_rejected(columns, scenario):
    with pytest.raises(drop7.InputError):
        drop7.policy("open-loop").trace_scenario(MID_GAME, columns, scenario)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("gray_share", [0, 0.125, 0.3])
def test_scenario_discs_follow_the_ruleset_and_reveals_are_numbers(shuffle, gray_share):
    position = drop7.Position("8888888", 4, 9, f"classic:gray_share={gray_share}")
    scenarios = list_scenarios(drop7.policy("open-loop:scenarios=252,depth=2", shuffle=shuffle), position)
    for step in (1, 2):
        counts = Counter(discs[step] for discs, _ in scenarios)
        expected = [252 * (1 - gray_share) / 7] * 7 + [252 * gray_share]
        assert [counts[disc] for disc in range(1, 9)] == pytest.approx(expected, abs=3)
    assert Counter(reveals[0][0] for _, reveals in scenarios) == dict.fromkeys(range(1, 8), 36)


def test_shuffled_scenarios_cover_more_disc_pairs_than_rotated_ones():
    def count_pairs(spec):
        return len({tuple(discs[1:]) for discs, _ in list_scenarios(drop7.policy(spec), OPENING)})

    assert count_pairs("open-loop:scenarios=256,depth=2") <= 14
    assert count_pairs("open-loop:scenarios=256,depth=2,shuffle=true") > 44


def test_pruned_column_has_no_value_but_keeps_its_best_plan():
    decision = drop7.policy("open-loop:width=1,depth=3").decide(MID_GAME)
    assert [value is not None for value in decision.values] == [
        column == decision.column for column in range(7)
    ]
    assert sorted(plan.depth for plan in decision.details.by_column.values()) == [1] * 6 + [3]
    reasons = explain_missing_values(MID_GAME, decision)
    assert reasons[decision.column] is None
    assert sum("left the beam at depth 1" in reason for reason in filter(None, reasons)) == 6


def test_max_work_is_consumed_exactly():
    required = drop7.policy("open-loop").decide(MID_GAME).work
    complete, partial, empty = (
        drop7.policy("open-loop", max_work=limit).decide(MID_GAME) for limit in (required, required - 1, 1)
    )
    assert (complete.complete, complete.depth) == (True, 4)
    assert (partial.complete, partial.depth, partial.work) == (False, 3, required - 1)
    assert partial.details.stop_reason == "work"
    assert (empty.depth, empty.values, empty.column, empty.details.plan) == (0, (None,) * 7, 3, None)


@pytest.mark.parametrize(
    "key",
    ["depth=9", "depth=0", "scenarios=257", "width=257", "max_work=10000001", "max_ms=60001", "risk=-1"],
)
def test_out_of_range_key_is_rejected(key):
    with pytest.raises(drop7.InputError, match=key.partition("=")[0]):
        drop7.policy(f"open-loop:{key}")
