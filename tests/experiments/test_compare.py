import json
import shlex
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import drop7
from drop7.analysis.control_variate import compute_control_variates
from drop7.experiments.compare import Interrupted
from drop7.results.formatting import render_summary, render_to_text
from drop7.results.seeds import RESERVED_TEST_SEEDS, make_seed_range, ranges_overlap

from support.command_line import run_command, run_failing_command, run_json_command

PUBLISHED = {
    "one-move": ["72,526.17", "53.75", "1.69147"],
    "rollout:horizon=16,tail=0": ["63,783.25", "45.08", "1.49353"],
    "rollout:leaf=fair-fused": ["64,304.83", "45.50", "1.51282"],
}


def test_published_table_is_reproduced():
    result = run_command("compare", *PUBLISHED, "--seed", "0x3df00000", "--games", 12, "--level-bonus", 7000)
    assert result.exit_code == 0
    for policy, expected_cells in PUBLISHED.items():
        row = next(line.split() for line in result.stdout.splitlines() if line.startswith(f"{policy} "))
        assert [row[1], row[3], row[4]] == expected_cells
    assert "0x3df00000 to 0x3df0000b" in result.stdout and "7,000 points a rise" in result.stdout
    assert result.stdout.count("is undecided") == 2


def test_statistics_match_the_games():
    output = run_json_command(
        "compare", "center", "one-move", "--games", 150, "--seed", "0x10", "--workers", 3
    )
    center, better = (drop7.play_games(policy, range(16, 166)) for policy in ("center", "one-move"))
    row, (difference,), differences = (
        output["policies"][1],
        output["differences"],
        better.scores - center.scores,
    )
    expected = {
        "games": 150,
        "mean_score": better.scores.mean(),
        "se": better.scores.std(ddof=1) / 150**0.5,
        "median_score": np.median(better.scores),
        "mean_moves": better.moves.mean(),
        "clears_per_move": better.clears.sum() / better.moves.sum(),
        "reveals_per_move": better.reveals.sum() / better.moves.sum(),
        "work_per_move": better.work.sum() / better.moves.sum(),
        "longest_chain": better.longest_chain.max(),
        "mean_depth": 1,
        "censored": 0,
    }
    assert {key: row[key] for key in expected} == pytest.approx(expected)
    assert row["ms_per_decision"] > 0 and "adjusted_score" not in row
    assert (difference["policy"], difference["against"], difference["verdict"]) == (
        "one-move",
        "center",
        "better",
    )
    assert 0 < difference["low"] < difference["mean"] == pytest.approx(differences.mean())
    assert (difference["wins"], difference["losses"]) == ((differences > 0).sum(), (differences < 0).sum())


def test_bonferroni_correction_widens_intervals():
    (single,) = drop7.compare("one-move", "center").differences
    corrected = drop7.compare(["one-move", "center", "random"]).differences[0]
    assert corrected.low < single.low < single.high < corrected.high
    assert corrected.verdict == "worse" and corrected.games_needed > single.games_needed


@pytest.mark.parametrize("games", [1, 2, 3])
def test_too_few_games_give_no_verdict(games):
    output = run_json_command("compare", "center", "one-move", "--games", games)
    assert output["differences"][0]["verdict"] == "undecided"
    assert (output["policies"][0]["se"] is None) == (output["differences"][0]["low"] is None) == (games == 1)
    assert "a verdict takes 8 games" in run_command("compare", "center", "one-move", "--games", games).stdout


def test_equal_policies_are_undecided_up_to_the_cap():
    result = drop7.compare("center", "center", until_decided=True, games=50)
    assert result.played == 50 and result.complete
    assert result.differences[0].sentence.endswith("undecided: every game tied.")


def test_until_decided_is_independent_of_worker_count():
    results = [drop7.compare("center", "random", until_decided=True, workers=workers) for workers in (1, 4)]
    assert results[0].differences == results[1].differences
    assert 8 < results[0].played == len(results[1].games[0]) < 500
    assert results[0].sequential and results[0].differences[0].verdict == "better"
    rerun = run_json_command(*shlex.split(results[0].command)[1:])
    assert rerun["differences"] == results[0].to_json()["differences"]


def test_censored_mean_is_marked():
    result = drop7.compare("center", "one-move", max_moves=45)
    assert result.policies[1].lower_bound and result.policies[1].censored == result.games[1].censored.sum()
    assert f"≥{result.policies[1].mean_score:,.2f}" in str(result) and "within 45 moves" in str(result)


def test_interrupt_returns_statistics_of_a_seed_prefix():
    def interrupt(played, _games, _from_disk):
        if played > 100:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted) as caught:
        drop7.compare("center", "one-move", games=10**8, workers=3, progress=interrupt)
    partial_result = caught.value.comparison
    assert not partial_result.complete and partial_result.differences[0].verdict == "withheld"
    assert partial_result.policies[1].mean_score == pytest.approx(
        drop7.play_games("one-move", range(partial_result.played)).scores.mean()
    )


def test_fresh_seeds_differ_and_avoid_reserved_ranges():
    output = run_json_command("compare", "center", "--games", 5, "--seed", "fresh")
    assert f"--seed {output['seed']:#x}" in output["command"]
    blocks = [make_seed_range("fresh", 10**8) for _ in range(100)]
    assert len(set(blocks)) > 90
    assert not any(ranges_overlap(block, reserved) for block in blocks for reserved in RESERVED_TEST_SEEDS)


def test_long_names_fit_a_narrow_terminal():
    long_spec = "one-move:leaf=(fair:height_load=-25),terminal=-2000000"
    text = render_to_text(
        render_summary(drop7.compare("one-move", long_spec, "center", games=20), 80, details=True)
    )
    assert max(map(len, text.splitlines())) <= 80
    assert f"[2] {long_spec}" in text


def test_frame_holds_all_games():
    pytest.importorskip("pandas")
    result = drop7.compare("center", "random", games=20)
    means = result.frame().groupby("policy").scores.mean()
    assert means.to_dict() == pytest.approx({item.policy: item.mean_score for item in result.policies})


def run_failing_comparison(policy):
    result = run_command("compare", "center", policy, "--games", 12, "--workers", 1, "--json")
    assert result.exit_code == 1 and "failed" in result.stderr
    output = json.loads(result.stdout)
    assert output["differences"][0]["verdict"] == "withheld"
    assert output["policies"][1]["games"] == 12 and output["policies"][1]["lower_bound"]
    return output["policies"][1]


def test_function_failures_are_grouped_and_partial_scores_count(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def policy(position):\n"
        "    if position.next == 7 and position.rise < 3:\n"
        "        return 1 // (position.rise - 1) * 9\n"
        "    return next(c for c in (3, 2, 4, 1, 5, 0, 6) if c in position.legal_columns)\n"
    )
    row, center = run_failing_comparison(tmp_path / "mine.py"), drop7.policy("center")
    games = [drop7.Game(seed) for seed in range(12)]
    for game in games:
        while not game.game_over and not (game.next == 7 and game.rise < 3):
            game.step(center.decide(game.position).column)
    assert row["mean_score"] == pytest.approx(np.mean([game.score for game in games]))
    clocks = [game.rise for game in games if not game.game_over]
    counts = {"ZeroDivisionError" in item["cause"]: item["games"] for item in row["failures"]}
    assert counts == {True: clocks.count(1), False: clocks.count(2)} and row["failed"] == len(clocks)


@pytest.mark.parametrize(
    ("fault", "cause"), [("exit", "out of ideas"), ("full", "full column"), ("flood", "flooded")]
)
def test_engine_failures_are_grouped_and_counted(fault, cause):
    engine = Path(__file__).parents[1] / "support" / "fake_engine.py"
    command = shlex.join([sys.executable, "-S", str(engine), fault, "next 7 rise 2"])
    row = run_failing_comparison(f'd7p:command="{command}"')
    (failure,) = row["failures"]
    assert cause in failure["cause"] and failure["games"] == row["failed"] > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("centre", "did you mean 'center'"),
        ("center --games 0", "number of games"),
        ("center --seed 0xffffffff --games 2", "past the last seed"),
        ("center --seed frsh", "'fresh' or an integer"),
        ("center --workers 0", "workers"),
        ("center --max-moves 0", "move cap"),
        ("center --level-bonus -1", "level_bonus"),
        ("center --gain nan", "gain"),
        ("center --until-decided", "two policies"),
        ("center --ruleset sequence", "Sequence"),
        ("center random --label A", "one label for each"),
        ("center random --label A --label A", "distinct"),
        ("fast:weights=absent", "absent"),
        ("center --workers 2 --scheduler here", "either"),
    ],
)
def test_invalid_option_error_names_the_cause(arguments, cause):
    assert cause in run_failing_command("compare", *arguments.split())


def test_small_sample_statistics_stay_in_range():
    result = drop7.compare("center", "random", games=2)
    assert [policy.low for policy in result.policies] == [0, 0]
    assert result.differences[0].games_needed == 8


@pytest.mark.parametrize(
    ("policies", "max_moves"),
    [(("fast", "one-move"), 40), (("random", "one-move"), 2000), (("center", "random"), 20)],
)
def test_luck_never_widens_an_interval_and_keeps_clear_verdicts(policies, max_moves):
    raw, adjusted = (
        drop7.compare(*policies, games=48, max_moves=max_moves, luck=luck) for luck in (False, True)
    )
    for row, raw_row in zip(
        adjusted.policies + adjusted.differences, raw.policies + raw.differences, strict=True
    ):
        assert (row.low, row.high) == (raw_row.low, raw_row.high)
        assert row.adjusted_high - row.adjusted_low <= row.high - row.low
    assert adjusted.differences[0].verdict == raw.differences[0].verdict
    assert adjusted.games[1].luck == pytest.approx(compute_control_variates(raw.games[1]), abs=0.5)


def test_luck_narrows_the_interval_of_a_strong_policy_for_any_worker_count():
    first, second = (
        drop7.compare("one-move", "fast", games=20, luck=True, workers=count) for count in (1, 3)
    )
    assert first.differences == second.differences
    assert first.policies[1].adjusted_se < first.policies[1].se / 2
    baseline, policy = first.policies
    assert first.differences[0].adjusted_mean == pytest.approx(
        policy.adjusted_score - baseline.adjusted_score
    )
    assert str(first).count("Luck-adjusted") == 2


def test_labels_replace_specs_in_text_and_survive_the_command():
    result = drop7.compare("center", "one-move", labels=["-Floor", "Greedy [b]"], games=20)
    assert "Greedy [b] is better than -Floor." in str(result) and "one-move" not in str(result)
    rerun = run_json_command(*shlex.split(result.command)[1:])
    assert [(row["policy"], row["label"]) for row in rerun["policies"]] == [
        ("center", "-Floor"),
        ("one-move", "Greedy [b]"),
    ]


def test_failure_cause_may_contain_the_position_separator(tmp_path):
    def policy(position):
        raise ValueError("bad, at best")

    drop7.compare(policy, games=3, workers=1, out=tmp_path)
    run = drop7.open_run(tmp_path)
    (group,) = run.comparison().policies[0].failures
    assert group.games == 3 and "bad, at best" in group.cause
    assert drop7.Position.parse(group.first_position) == drop7.Game(0).position
    assert (
        "bad, at best" in run.get_stop_reason(0, 2) and "bad, at best" in run.comparison().get_warnings()[-1]
    )


@pytest.mark.parametrize("ruleset", ["classic", "normal", "blitz"])
def test_luck_is_measured_saved_and_rechecked_in_every_seeded_ruleset(ruleset, tmp_path):
    for games in 2, 3:
        result = drop7.compare("center", games=games, ruleset=ruleset, max_moves=15, luck=True, out=tmp_path)
    assert result.games[0].luck.any()
    assert result.games[0].luck == pytest.approx(compute_control_variates(result.games[0]), abs=0.5)
