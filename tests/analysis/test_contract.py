"""Every built-in policy and leaf satisfies the contract, and the checks detect each kind of violation."""

import itertools

import pytest

import drop7
from drop7 import registry

from support.command_line import run_command, run_json_command
from support.positions import MID_GAME

SMALL_SETTINGS = {
    "expectimax": {"depth": 2, "strata": 2},
    "open-loop": {"scenarios": 4, "depth": 2, "width": 4},
    "open-loop-best": {"scenarios": 7, "depth": 2, "width": 2},
    "rollout-best": {"horizon": 2, "tapes": 14},
    "rollout": {"horizon": 3, "tapes": 2, "tail": 1},
    "veto": {"incumbent": "one-move", "continuation": "one-move", "horizon": 3},
    "determinized": {"depth": 2},
    "mcts": {"simulations": 10},
    "best": {"work": 3000},
    "deep": {"work": 3000},
}


@pytest.mark.parametrize("name", registry.BUILT_IN["policy"])
def test_built_in_policy_satisfies_the_contract(name):
    policy = drop7.policy(name, **SMALL_SETTINGS.get(name, {}))
    report = drop7.check_policy(policy, positions=32)
    assert report, report
    assert policy.decide(MID_GAME) == policy.decide(MID_GAME)
    assert ("mirror-consistent" in report.clauses) == (name != "center")


@pytest.mark.parametrize("ruleset", ["classic", "normal:gray_share=0.31", "blitz"])
@pytest.mark.parametrize("name", registry.BUILT_IN["policy"])
def test_built_in_policy_satisfies_the_contract_in_other_rulesets(name, ruleset):
    policy = drop7.policy(name, **SMALL_SETTINGS.get(name, {}))
    assert drop7.check_policy(policy, positions=8, ruleset=ruleset).problems == {}


@pytest.mark.parametrize("ruleset", ["hardcore", "classic", "normal", "blitz"])
@pytest.mark.parametrize("name", registry.BUILT_IN["leaf"])
def test_built_in_leaf_satisfies_the_contract(name, ruleset):
    assert drop7.check_leaf(name, positions=96, ruleset=ruleset).problems == {}


def choose_leftmost(position):
    return position.legal_columns[0]


def test_each_policy_violation_is_reported():
    call_indices = itertools.count()

    def choose_by_call_index(position):
        return position.legal_columns[next(call_indices) % len(position.legal_columns)]

    def list_violations(policy, **options):
        return list(drop7.check_policy(policy, positions=16, **options).problems)

    assert list_violations(lambda position: 3) == ["legal"]
    assert "deterministic" in list_violations(choose_by_call_index)
    assert list_violations(choose_leftmost) == ["mirror-consistent"]
    assert (
        list_violations(choose_leftmost, mirror=False)
        == list_violations(drop7.policy(choose_leftmost, mirror=True))
        == []
    )


def test_each_leaf_violation_is_reported():
    call_indices = itertools.count()

    def list_violations(leaf, **options):
        return list(drop7.check_leaf(leaf, positions=40, **options).problems)

    def evaluate_below_terminal(cells, next, rise):
        return -1e5 * (cells > 0).sum()

    assert list_violations(lambda cells, next, rise: float("nan")) == ["finite"]
    assert "deterministic" in list_violations(lambda cells, disc, rise: next(call_indices))
    assert list_violations(evaluate_below_terminal) == ["above death"]
    assert list_violations(evaluate_below_terminal, terminal=-1e7) == []


def test_command_exit_status_reflects_the_report(tmp_path):
    assert run_json_command("check", "random", "--positions", 8)["passed"]
    file = tmp_path / "low_leaf.py"
    file.write_text("def leaf(cells, next, rise):\n    print('thinking')\n    return -1e9\n")
    result = run_command("check", "--leaf", file, "--positions", 8)
    assert result.exit_code == 1
    assert "would prefer death" in result.stdout
    assert "thinking" not in result.stdout
