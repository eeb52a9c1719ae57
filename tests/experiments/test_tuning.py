import contextlib
import shutil
from pathlib import Path

import pytest

import drop7
from drop7.experiments.studies.run import StudyInterrupted

from support.command_line import run_command, run_failing_command

pytest.importorskip("optuna")

STUDY = """
baseline = "center"
seed = 0
games = 6
held_out = { seed = 100, games = 9 }

[tune]
policy = "one-move"
trials = 13
label = "Tuned"
keys.leaf.height_load = { low = -60, high = 0 }
keys.terminal = [-1e6, -2e6]
"""


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_study(text):
    Path("tune.toml").write_text(text)
    return "tune.toml"


def list_outcomes(part):
    return [(trial.spec, trial.mean_score) for trial in part.trials]


def test_best_trial_is_reported_on_held_out_seeds():
    [part] = drop7.run_study(write_study(STUDY), out="study").parts
    spec, score = max(list_outcomes(part), key=lambda outcome: outcome[1])
    assert part.selection.champion == spec and score == drop7.play_games(spec, range(6)).scores.mean()
    assert part.held_out.policies[1].mean_score == pytest.approx(
        drop7.play_games(spec, range(100, 109)).scores.mean()
    )
    assert part.held_out.policies[1].label == "Tuned"
    loads = [trial.settings["leaf.height_load"] for trial in part.trials]
    assert all(-60 <= load <= 0 for load in loads) and not all(load.is_integer() for load in loads)
    assert drop7.export_games("study", "games.csv") == 13 * 6 + 2 * 6 + 2 * 9
    assert "13 of 13 trials" in drop7.report_html("study")
    shutil.rmtree("study/main.trial-4")
    assert "main.trial-4" in run_failing_command("export", "study", "more.csv")


def test_interrupted_or_extended_search_equals_an_uninterrupted_one():
    def progress_factory(block_name):
        def progress(played, _games, _from_disk):
            if block_name == "trial 12" and played > 2:
                raise KeyboardInterrupt

        return contextlib.nullcontext({"progress": progress})

    drop7.run_study(write_study(STUDY.replace("13", "3")), out="study")
    with pytest.raises(StudyInterrupted) as interruption:
        drop7.run_study(write_study(STUDY), out="study", progress_factory=progress_factory)
    assert "1 unfinished" in repr(interruption.value.result) and "1 unfinished" in drop7.report_html("study")
    resumed, expected = (drop7.run_study("tune.toml", out=out).parts[0] for out in ("study", None))
    assert list_outcomes(resumed) == list_outcomes(expected)
    assert resumed.held_out.differences == expected.held_out.differences
    assert "the search" in run_failing_command(
        "study", write_study(STUDY.replace("-60", "-50")), "--out", "study"
    )
    assert "13 saved trials" in run_failing_command(
        "study", write_study(STUDY.replace("13", "5")), "--out", "study"
    )


def test_time_limit_excludes_the_strongest_point_and_prunes_it():
    Path("mine.py").write_text(
        "import time\n"
        "def policy(position, effort=0):\n"
        "    end = time.process_time() + effort / 40\n"
        "    while time.process_time() < end: pass\n"
        "    return max(position.legal_columns, key=lambda c: effort * position.board[c::7].count('0'))\n"
    )
    search = (
        '[tune]\npolicy = "mine.py"\ntrials = 6\nmax_ms_per_decision = 1\nkeys.effort = { low = 0, high = 1 }'
    )
    [part] = drop7.run_study(
        write_study(STUDY.partition("[tune]")[0] + search), allow_code=True, workers=1
    ).parts
    outcomes = {(trial.settings["effort"], trial.status, trial.mean_score is None) for trial in part.trials}
    assert outcomes == {(0, "feasible", False), (1, "too slow", True)}
    assert part.selection.champion.endswith("effort=0")


def test_search_without_a_feasible_trial_has_no_champion():
    result = run_command(
        "study", write_study(STUDY.replace("13", "2\nmax_ms_per_decision = 1e-8")), "--out", "study"
    )
    assert "no trial is feasible" in result.stdout and "Held-out" not in result.stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("held_out = { seed = 100, games = 9 }", "", "tune needs held_out"),
        ("seed = 100", "seed = 5", "overlap the selection seeds"),
        ("height_load", "height_lod", "did you mean 'height_load'"),
        ("high = 0", "high = -70", "low must be less than high"),
        ("high = 0", "high = 1e99", "height_load must be"),
        ("high = 0", "high = 0, log = true", "low > 0"),
        ("high = 0", "high = 0, step = 7", "step must divide"),
        (", high = 0", "", "'high' is missing"),
        ("trials = 13", "trials = 0", "tune.trials"),
        ("trials", "trails", "did you mean 'trials'"),
        ('"one-move"', '"mine.py"', "unknown python key"),
    ],
)
def test_invalid_search_is_rejected_before_any_game(old, new, message):
    assert message in run_failing_command("study", write_study(STUDY.replace(old, new)), "--out", "study")
    assert not Path("study").exists()
