"""Files that earlier versions stored still open. Those versions wrote released/, so never regenerate it.

Version 0.1.0 wrote the top level: printed.json holds its --json output, and each CSV file is its export of that
directory. Commit 8f74cb1 wrote unfinished/, each run interrupted after five games.
"""

import json
import shutil
from pathlib import Path

import pytest

import drop7
from drop7.results.store import autosave
from drop7.results.store.study_index import list_saved_runs

from support.command_line import run_failing_command, run_json_command
from support.runs import get_statistics

RELEASED = Path(__file__).with_name("released")
PRINTED = json.loads((RELEASED / "printed.json").read_text())
RUNS = ["luck-run", "failed-run", "rounds-run"]


@pytest.fixture(autouse=True)
def use_copied_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "released"))


def assert_superset(actual, expected):
    """Keys may be added. Sample sizes and luck adjustments are estimated anew from the stored games."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"out", "results", "games_needed"}:
            if not key.startswith("adjusted_"):
                assert_superset(actual[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_superset(*pair)
    else:
        assert actual == (pytest.approx(expected) if isinstance(expected, float) else expected)


def read_files(directory):
    return {
        file: file.read_bytes()
        for file in Path(directory).rglob("*")
        if file.suffix in (".json", ".safetensors")
    }


@pytest.mark.parametrize("name", RUNS)
def test_run_gives_the_same_statistics(name):
    assert_superset(drop7.open_run(name).comparison().to_json(), PRINTED[name])


@pytest.mark.parametrize("name", [*RUNS, "study"])
def test_every_game_is_exported_and_replays(name):
    drop7.export_games(name, "now.csv")
    assert Path("now.csv").read_text() == Path(f"{name}.csv").read_text()
    for _, run in list_saved_runs(name)[1]:
        for policy in run.manifest.policies:
            scores = [run.game(policy, index).score for index in range(run.played)]
            assert scores == run.games(policy).scores.tolist()


def test_study_is_reported_with_its_findings():
    page, (floor, grid) = drop7.report_html("study"), PRINTED["study"]["parts"]
    for comparison in floor["comparison"], grid["comparison"], grid["held_out"]:
        assert all(f"{policy['mean_score']:,.2f}" in page for policy in comparison["policies"])
    assert f"Champion: {grid['champion']}." in page and "The champion qualifies" in page


@pytest.mark.parametrize("name", [name for name in PRINTED if name.startswith("games/")])
def test_game_replays(name):
    assert_superset(run_json_command("replay", name), PRINTED[name])


def test_review_keeps_its_fields():
    """Its values depend on the weights."""
    expected = json.loads(Path("review.json").read_text())
    actual = run_json_command("review", "games/followed.json", "--policy", "fast")
    assert actual["format"] == expected["format"] and actual.keys() >= expected.keys()
    for actual_move, expected_move in zip(actual["moves"], expected["moves"], strict=True):
        assert (
            actual_move.keys() >= expected_move.keys()
            and actual_move["position"] == expected_move["position"]
        )


def test_other_held_out_seeds_leave_a_study_unchanged():
    Path("small.toml").write_text(list_saved_runs("study")[0].text.replace("seed = 200", "seed = 300"))
    before = read_files("study")
    assert "the first seed 200" in run_failing_command("study", "small.toml", "--out", "study")
    assert read_files("study") == before


@pytest.mark.parametrize(
    ("name", "policies", "options"),
    [
        ("luck-run", ["one-move", "fast"], {"games": 16, "luck": True, "max_moves": 60}),
        ("user-run", ["random", "mine.py"], {"games": 12, "ruleset": "classic", "seed": 50, "workers": 1}),
        ("rounds-run", ["center", "one-move"], {"rounds": drop7.gauntlets()}),
    ],
)
def test_unfinished_run_continues_to_the_uninterrupted_result(name, policies, options, monkeypatch):
    monkeypatch.chdir("unfinished")
    assert drop7.open_run(name).played > 0 and not drop7.open_run(name).complete
    continued, expected = drop7.compare(policies, out=name, **options), drop7.compare(policies, **options)
    assert (
        get_statistics(continued)
        == get_statistics(drop7.open_run(name).comparison())
        == get_statistics(expected)
    )


def test_unfinished_autosaved_run_is_found(monkeypatch):
    monkeypatch.setattr(autosave, "get_autosave_directory", lambda: Path("unfinished"))
    result = drop7.compare("center", "one-move", rounds=drop7.gauntlets(), autosave=True)
    assert result.directory == Path("unfinished/rounds-run") and drop7.open_run(result.directory).complete


def test_unfinished_study_continues_to_the_uninterrupted_result(monkeypatch):
    monkeypatch.chdir("unfinished")
    assert not drop7.open_run("study/height.held-out-2").complete
    for directory in "study", "fresh":
        drop7.run_study("study.toml", out=directory)
        drop7.export_games(directory, f"{directory}.csv")
    assert Path("study.csv").read_bytes() == Path("fresh.csv").read_bytes()
    assert "The champion qualifies" in drop7.report_html("study")


def test_run_with_earlier_weights_is_rejected_and_unchanged():
    before = read_files("luck-run")
    arguments = "compare", "center", "one-move", "fast", "--luck", "--games", 20, "--out", "luck-run"
    assert "the digest of weights.safetensors" in run_failing_command(*arguments)
    assert read_files("luck-run") == before


def test_missing_part_of_an_earlier_study_is_named():
    shutil.rmtree("study/floor")
    assert "part 'floor' is missing" in run_failing_command("export", "study", "games.csv")


def test_earlier_games_file_is_rejected_in_a_new_run():
    drop7.compare("random", "one-move", games=8, seed=100, out="new")
    shutil.copy("study/floor/games-0000000000.safetensors", "new")
    assert "belongs to another run" in run_failing_command("report", "new")
