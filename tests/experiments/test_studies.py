"""Study files, grids, champions and gates."""

import contextlib
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import drop7
from drop7.experiments.studies.config import list_shipped_studies, load_study
from drop7.experiments.studies.grid import expand_grid
from drop7.experiments.studies.run import StudyInterrupted
from drop7.experiments.studies.selection import Gates, select_champion
from drop7.results.games import GAME_FIELDS

from support.command_line import run_command, run_failing_command, run_json_command

PASSING = """
title = "Is a leaf of any use?"
baseline = "random"
seed = 100
games = 12

[grid]
policy = ["center", "one-move"]

[gates]
min_score = 100_000
min_throughput_ratio = 1.05
min_fold_share = 0.75
max_censored = 0

[held_out]
seed = 200
games = 16
"""
TWO_PARTS = """
seed = 0
games = 5
policies = ["center", "random"]
[parts.hardcore]
[parts.classic]
ruleset = "classic"
games = 3
"""


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def write_study(text, name="étude one.toml"):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def list_mean_scores(comparison):
    return [round(item["mean_score"], 2) for item in comparison["policies"]]


@pytest.mark.parametrize("name", list_shipped_studies())
def test_shipped_study_is_listed_and_valid(name):
    assert name in [item["name"] for item in run_json_command("study")["studies"]]
    for part in load_study(name).parts:
        for spec in part.policies + part.points:
            policy = drop7.policy(spec)
            if "weights" not in policy.get_settings():  # a study may name weights that the user trains first
                policy.check_ruleset(part.rules)


@pytest.mark.parametrize(
    ("bonus", "champion", "folds", "means"),
    [
        (
            None,
            "tail=0",
            [11, 0, 0],
            [72_526.17, 51_356.50, 56_301.58, 63_783.25, 61_211.25, 59_062.58, 53_363.00],
        ),
        (
            17000,
            "tail=0.25",
            [12, 1, 0],
            [170_026.17, 116_356.50, 131_301.58, 145_095.33, 161_543.08, 135_246.92, 135_314.00],
        ),
    ],
)
def test_rollout_grid_stops_at_the_gates_as_published(bonus, champion, folds, means):
    [part] = drop7.run_study("rollout-grid", level_bonus=bonus, out="run").to_json()["parts"]
    assert list_mean_scores(part["comparison"]) == means
    assert part["champion"] == f"rollout:horizon=16,{champion}"
    counts = ("folds_selected", "folds_won_on_score", "folds_won_on_throughput")
    assert [part["selection"][item] for item in counts] == folds
    assert [gate["name"] for gate in part["selection"]["gates"] if gate["passed"]] == ["censored games"]
    assert part["held_out"] is None
    assert [item.name for item in Path("run").iterdir() if item.is_dir()] == ["main"]


def test_open_loop_lab_pairs_two_leaves_against_combined():
    [part] = drop7.run_study("open-loop-lab", games=1).parts
    assert [item.against for item in part.comparison.differences] == ["open-loop:leaf=combined"] * 2
    for games, leaf in zip(part.comparison.games, ["combined", "recursive", "tunneling"], strict=True):
        assert games.scores == drop7.play_games(f"open-loop:leaf={leaf}", [0x1D700000], max_moves=500).scores


def test_passing_champion_is_reported_on_held_out_seeds():
    [part] = run_json_command("study", write_study(PASSING))["parts"]
    assert (part["champion"], part["used_for_selection"], part["qualified"]) == ("one-move", True, True)
    expected = [drop7.play_games(item, range(200, 216)).scores.mean() for item in ("random", "one-move")]
    assert list_mean_scores(part["held_out"]) == pytest.approx(expected, abs=0.01)
    text = run_command("study", write_study(PASSING)).stdout
    assert text.index("Used for selection") < text.index("Held-out seeds") < text.index("champion qualifies")


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        (("100_000", "900_000"), ["mean score"]),
        (("1.05", "3"), ["throughput ratio", "folds won on throughput"]),
        (("games = 12", "games = 12\nmax_moves = 45"), ["censored games"]),
        (("games = 12", "games = 1"), ["folds won on score", "folds won on throughput"]),
    ],
)
def test_each_gate_can_reject_a_champion(change, failed):
    [part] = drop7.run_study(write_study(PASSING.replace(*change))).parts
    assert [gate.name for gate in part.selection.gates if not gate.passed] == failed
    assert part.held_out is None


def test_champion_can_fail_on_held_out_seeds():
    differences = np.subtract(*(drop7.play_games(item, range(40)).scores for item in ("center", "random")))
    lucky, unlucky = differences.argmax(), differences.argmin()
    study = f"""baseline="random"\nseed={lucky}\ngames=1\ngrid.policy="center"\ngates.min_score=1
        held_out={{seed={unlucky},games=1}}"""
    [part] = drop7.run_study(write_study(study)).parts
    assert part.selection.passed
    assert part.qualified is False


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_leave_one_out_counts_equal_reselection_with_ties(seed):
    rng, template = np.random.default_rng(seed), drop7.play_games("center", range(4), 1)
    arms = {
        name: dataclasses.replace(template, table=rng.integers(1, 3, (len(GAME_FIELDS), 4))) for name in "abc"
    }

    def champion(keep):
        def rank(games):
            return games.scores[keep].sum(), games.clears[keep].sum() / games.moves[keep].sum()

        return max(arms, key=lambda name: rank(arms[name]))

    selection = select_champion(template, arms, Gates())
    assert selection.champion == champion(np.ones(4, bool))
    assert selection.folds_selected == sum(
        champion(np.arange(4) != game) == selection.champion for game in range(4)
    )


@pytest.mark.parametrize(
    ("grid", "points"),
    [
        (
            {"policy": "rollout:tapes=3", "horizon": [2, 3], "shuffle": [True, False]},
            [f"rollout:tapes=3,horizon={h},shuffle={s}" for h in (2, 3) for s in ("true", "false")],
        ),
        ({"policy": "one-move", "leaf": {"height_load": [-1.5]}}, ["one-move:leaf=(fair:height_load=-1.5)"]),
        (
            {"policy": "one-move", "leaf.scale": 2, "leaf": ["recursive", "(tunneling:scale=1)"]},
            ["one-move:leaf=(recursive:scale=2)", "one-move:leaf=(tunneling:scale=2)"],
        ),
        (
            {"policy": "rollout:continuation=one-move", "continuation.leaf.roughness": [0]},
            ["rollout:continuation=(one-move:leaf=(fair:roughness=0))"],
        ),
        (
            {"policy": "one-move:leaf=(my leaf.py:low)", "leaf.weight": [7]},
            ['one-move:leaf=(python-leaf:file="my leaf.py",function=low,weight=7)'],
        ),
    ],
)
def test_grid_expands_to_specs(grid, points):
    assert expand_grid(grid) == points


def test_point_equal_to_the_baseline_plays_once():
    study = (
        PASSING.replace('"random"', '"one-move:leaf=fair"').partition("[gates]")[0]
        + "[held_out]\nseed=0\ngames=2"
    )
    [part] = drop7.run_study(write_study(study)).parts
    assert part.comparison.manifest.specs == ["one-move", "center"]
    assert part.held_out.manifest.specs == ["one-move"]


def test_grid_without_held_out_seeds_has_no_champion():
    result = drop7.run_study(write_study(PASSING.partition("[gates]")[0]))
    assert result.parts[0].selection is None
    assert "Used for selection" in repr(result)


def test_parts_inherit_keys_and_play_separately():
    file = write_study(TWO_PARTS)
    [classic] = run_json_command("study", file, "--part", "classic", "--out", "run")["parts"]
    assert (classic["comparison"]["games"], classic["comparison"]["ruleset"]) == (
        3,
        drop7.ruleset("classic").id,
    )
    [hardcore] = run_json_command("study", file, "--part", "hardcore", "--out", "run")["parts"]
    assert hardcore["comparison"]["games"] == 5
    assert [item["part"] for item in json.loads(Path("run/study.json").read_text())["entries"]] == [
        "hardcore",
        "classic",
    ]
    assert "did you mean 'classic'" in run_failing_command("study", file, "--part", "clasic")


@pytest.mark.parametrize("interrupted_block", ["selection", "held-out"])
def test_interrupted_study_resumes_to_the_same_result(interrupted_block):
    def progress_factory(block):
        def progress(played, games, from_disk):
            if block == interrupted_block and played > 3:
                raise KeyboardInterrupt

        return contextlib.nullcontext({"progress": progress})

    file = write_study(PASSING)
    with pytest.raises(StudyInterrupted) as interruption:
        drop7.run_study(file, out="run", progress_factory=progress_factory)
    assert interruption.value.result.parts[0].qualified is None
    assert "the run is unfinished" in drop7.report_html("run")

    resumed, uninterrupted = (
        drop7.run_study(file, **item).parts[0] for item in ({"out": "run", "workers": 2}, {})
    )
    assert (resumed.selection, resumed.qualification) == (
        uninterrupted.selection,
        uninterrupted.qualification,
    )
    assert resumed.held_out.differences == uninterrupted.held_out.differences


def test_directory_rejects_other_gates_settings_and_writers():
    file = write_study(PASSING)

    def on_part_finished(_):
        assert "another process" in run_failing_command("study", file, "--out", "run")

    drop7.run_study(file, out="run", on_part_finished=on_part_finished)
    index = Path("run/study.json").read_bytes()
    assert "the level bonus" in run_failing_command("study", file, "--out", "run", "--level-bonus", 7000)
    assert "the gates" in run_failing_command(
        "study", write_study(PASSING.replace("100_000", "1")), "--out", "run"
    )
    assert "the name" in run_failing_command("study", "rollout-grid", "--out", "run")
    assert Path("run/study.json").read_bytes() == index


def test_changed_champion_marks_held_out_seeds_as_reused():
    lead = np.subtract(*(drop7.play_games(item, range(40)).scores for item in ("center", "random")))
    first = next(seed for seed in range(20) if lead[seed] > 0 > lead[seed : seed + 20].sum())
    file = write_study(
        f'seed={first}\ngames=1\ngrid.policy=["center","random"]\nheld_out={{seed=100,games=1}}'
    )
    few, more = (drop7.run_study(file, games=games, out="run").parts[0] for games in (1, 20))
    assert (few.selection.champion, few.held_out_reused) == ("center", False)
    assert (more.selection.champion, more.held_out_reused, more.held_out.played) == ("random", True, 20)


def test_user_code_requires_allow_code_and_failures_leave_no_champion():
    Path("mine.py").write_text(
        "open('ran', 'w').close()\ndef policy(position, column=0):\n    return column\n"
    )
    file = write_study('seed=0\ngames=2\ngrid={policy="mine.py",column=[9]}\nheld_out={seed=9,games=1}')
    assert "--allow-code" in run_failing_command("study", file)
    assert not Path("ran").exists()
    result = run_command("study", file, "--allow-code", "--json", "--workers", 1)
    [part] = json.loads(result.stdout)["parts"]
    assert (result.exit_code, part["champion"], part["held_out"]) == (1, None, None)
    assert "answered 9" in part["comparison"]["policies"][0]["failures"][0]["cause"]


def test_bom_and_crlf_are_accepted():
    windows_file = write_study(PASSING.replace("\n", "\r\n\r\n").encode("utf-8-sig"), "saved.toml")
    assert load_study(windows_file).parts == load_study(write_study(PASSING)).parts


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed = 200", "seed = 111", "overlap the selection seeds"),
        ("seed = 200", "seed = 0x7CFFFFFF", "drop7-bench seals"),
        ("seed = 200", 'seed = "fresh"', "held_out: a study names its seed"),
        ("seed = 100", "seed = 0x" + "f" * 4000, "more than 64 bits"),
        ("seed = 100", "seed = " + "9" * 5000, "more than 64 bits"),
        ("100_000", "0x" + "f" * 4000, "more than 64 bits"),
        ("games = 12", "games = 12\nlabels.centre = 'C'", "did you mean 'center'"),
        ("[gates]", "depth = {low = 1, high = 3}\n[gates]", "only `tune` searches"),
        ("seed = 100", "", "the key 'seed' is missing"),
        ("games = 12", "games = 0", "number of games must be"),
        ("games = 12", "game = 12", "did you mean 'games'"),
        ("games = 12", 'games = 12\nluck = "no"', "'luck' should be a valid boolean"),
        ("games = 12", "games = 12\npolicies = [3]", "'policies.0' should be a valid string"),
        ("games = 12", 'games = 12\nformat = "drop7-study-v2"', "should be 'drop7-study-v1'"),
        ("games = 12", 'games = 12\nparts."../up" = {}', "a part's name"),
        ("games = 12", "games = ", "line 5"),
        ("games = 12", "games = " + "[" * 5000, "nested too deeply"),
        ("games = 12", "a." * 5000 + "b = 1", "1,000 dots"),
        ("games = 12", "#" * 70_000, "64 KiB"),
        ('baseline = "random"', "", "gates need a baseline"),
        ('"random"', '"randon"', "did you mean 'random'"),
        ('"random"', '"fast:weights=absent"', "absent"),
        ("min_score", "min_scor", "did you mean 'min_score'"),
        ("0.75", "9", "min_fold_share must be a number from 0 to 1"),
        ("policy = ", "polic = ", "grid: it needs the policy"),
        ("[gates]", "depth = [2]\n[gates]", "unknown center key 'depth'"),
        ("[gates]", "depth = []\n[gates]", "grid: depth must be a list"),
        ("[gates]", "".join(f"key{n} = [1, 2, 3]\n" for n in range(90)) + "[gates]", "the limit is 200"),
    ],
    ids=lambda item: item[:20],
)
def test_invalid_file_is_rejected_before_any_game(old, new, message):
    assert old in PASSING
    assert message in run_failing_command("study", write_study(PASSING.replace(old, new)), "--out", "run")
    assert not Path("run").exists()


def test_held_out_seeds_cannot_overlap_any_selection():
    assert "overlap" in run_failing_command("study", write_study(PASSING), "--games", 101)
    other = "[parts.one]\n[parts.two]\nseed = 210\nheld_out = {seed = 300, games = 1}"
    assert "overlap the selection seeds of 'two'" in run_failing_command(
        "study", write_study(PASSING + other)
    )


def test_unknown_study_suggests_the_nearest_name():
    assert "did you mean 'rollout-grid'" in run_failing_command("study", "rollout-gird")


def test_mutated_file_raises_only_input_error():
    values = [
        "true",
        "1.5",
        "nan",
        "-1",
        '"x"',
        "[]",
        "[[1]]",
        "[{a=1}]",
        "{}",
        "{a=1}",
        "2024-01-01",
        "9" * 5000,
    ]
    text = PASSING.replace("games = 12", "games = 12\nruleset = 'hardcore'\nlevel_bonus = 1\nmax_moves = 9")
    lines, rejected_count = text.splitlines(), 0
    for index, line in enumerate(lines):
        for value in values:
            key = line.partition("=")[0].strip("[] ") or "parts"
            try:
                load_study(write_study("\n".join([*lines[:index], f"{key} = {value}", *lines[index + 1 :]])))
            except drop7.InputError:
                rejected_count += 1
    assert rejected_count > 0.9 * len(lines) * len(values)


def test_labels_name_policies_in_every_block():
    [part] = drop7.run_study(write_study('labels = {random = "Floor", one-move = "Greedy"}' + PASSING)).parts
    assert [policy.label for policy in part.comparison.policies] == ["Floor", "center", "Greedy"]
    assert part.held_out.differences[0].sentence == "Greedy is better than Floor."
