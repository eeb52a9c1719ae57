"""The commands `analyze`, `policies` and `benchmark`."""

import json

import pytest

from drop7 import registry
from drop7.analysis import benchmark

from support.command_line import run_command, run_failing_command, run_json_command
from support.positions import MID_GAME, NEAR_GAME_OVER


def make_arguments(position, *options):
    return ("analyze", position.board, "--next", position.next, "--rise", position.rise, *options)


@pytest.mark.parametrize("name", registry.BUILT_IN["policy"])
def test_text_and_json_match_the_decision(name):
    decision = registry.policy(name).for_analysis().decide(NEAR_GAME_OVER)
    result = run_json_command(*make_arguments(NEAR_GAME_OVER, "--policy", name))
    assert (result["column"], result["values"]) == (decision.column, list(decision.values))
    assert (
        f"plays column {decision.column + 1}."
        in run_command(*make_arguments(NEAR_GAME_OVER, "--policy", name)).stdout
    )


def test_default_policy_gives_life_for_every_legal_column():
    life = run_json_command(*make_arguments(NEAR_GAME_OVER))["life"]
    assert [column for column in range(7) if life[column] is not None] == NEAR_GAME_OVER.legal_columns
    assert "life (moves)" in run_command(*make_arguments(NEAR_GAME_OVER)).stdout


@pytest.mark.parametrize("ruleset", ["classic", "normal", "sequence"])
def test_default_policy_gives_expected_points_and_costs_where_levels_differ(ruleset):
    arguments = "analyze", MID_GAME.board, "--next", "gray", "--rise", 9, "--level", 7, "--ruleset", ruleset
    result, output = run_json_command(*arguments), run_command(*arguments).stdout
    points = result["expected_points"]
    assert (result["policy"].partition(":")[0], result["cost"][result["column"]]) == ("best", 0)
    assert result["cost"] == [max(points) - value for value in points] and "life" not in result
    assert f"{max(points):,.0f}" in output and "expected points" in output
    assert ("plans as in Normal mode" in output) == (ruleset == "sequence")
    if ruleset == "sequence":
        assert points == run_json_command(*arguments[:-1], "normal")["expected_points"]


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--rise", 1], "rises after this drop."),
        (
            ["--rise", 3],
            "Hardcore mode, with 17,000 points a rise. The disc is a 4. The board rises after this drop and 2 more.",
        ),
        (["--rise", 20, "--ruleset", "classic", "--level", 3], "Classic mode, level 3, with 7,000"),
    ],
)
def test_output_states_the_rules_and_the_clock(options, expected_text):
    assert (
        expected_text
        in run_command("analyze", "8888888", "--next", 4, "--policy", "one-move", *options).stdout
    )


def test_output_shows_the_plan_and_the_paired_returns():
    plan = registry.policy("open-loop").decide(MID_GAME).details.plan.columns
    output = run_command(*make_arguments(MID_GAME, "--policy", "open-loop")).stdout
    assert f"The best plan is {' '.join(str(column + 1) for column in plan)}," in output
    output = run_command(*make_arguments(MID_GAME, "--policy", "rollout")).stdout
    assert output.count("±") == 7
    assert "deaths" in output


@pytest.mark.parametrize("board", [["..6..../8888888"], ["0060000", "8888888"], ["0060000\r\n8888888\r\n"]])
def test_board_notations_are_equivalent(board):
    options = "--next", 4, "--rise", 2, "--policy", "one-move"
    assert run_json_command("analyze", *board, *options) == run_json_command(
        "analyze", "0" * 35 + "00600008888888", *options
    )


@pytest.mark.parametrize(
    ("board", "disc", "rise", "message"),
    [
        ("888888", 4, 5, "has 6"),
        ("0500000/0000000/8888888", 4, 5, "floating"),
        ("0200000/8888888", 4, 5, "should already have popped"),
        ("8" * 49, 4, 5, "full"),
        ("8888888", 8, 5, "Normal mode"),
        ("8888888", "gray", 5, "Normal mode"),
        ("8888888", 4, 6, "Normal mode"),
        ("8888888", 0, 5, "next disc"),
        ("8888888", 4, 0, "rise clock"),
    ],
)
def test_invalid_position_is_rejected(board, disc, rise, message):
    assert message in run_failing_command("analyze", board, "--next", disc, "--rise", rise)


def test_policies_lists_keys_defaults_and_limits():
    listing = run_json_command("policies")
    assert [entry["name"] for entry in listing["leaves"]] == registry.list_names("leaf")
    keys = {
        key["key"]: key
        for entry in listing["policies"]
        if entry["name"] == "open-loop"
        for key in entry["keys"]
    }
    assert (keys["width"]["default"], keys["width"]["allowed"]) == ("32", "an integer from 1 to 256")
    assert "horizon" in run_command("policies", "rollout").stdout
    assert "did you mean 'rollout'" in run_failing_command("policies", "rolout")


def test_benchmark_reports_yards_and_a_fingerprint(tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "WORKLOADS", benchmark.WORKLOADS[-1:])
    line = json.dumps({"board": MID_GAME.board, "next": 4, "rise": 5})
    (tmp_path / "saved.jsonl").write_bytes(f"\ufeff{line}\r\n\r\n{line}\r\n".encode())
    custom = run_json_command(
        "benchmark", "--positions", tmp_path / "saved.jsonl", "--yardstick", 0.5, "--repeats", 1
    )
    first, second = (run_json_command("benchmark", "--repeats", 1) for _ in range(2))
    assert (custom["positions"], first["positions"]) == (2, 21)
    assert custom["rows"][0]["yards"] == custom["rows"][0]["seconds"] / 0.5
    assert first["fingerprint"] == second["fingerprint"] != custom["fingerprint"]
    assert "yardstick" in run_failing_command("benchmark", "--yardstick", "soon")


def test_rendered_board_is_accepted():
    drawn = " .  .  .  5  .  .  . \n #  #  +  #  #  #  # "
    result = run_json_command("analyze", drawn, "--next", 3, "--rise", 2, "--policy", "center")
    assert result["board"].endswith("00050008898888")
