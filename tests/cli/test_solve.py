"""`drop7 solve`."""

import dataclasses
import json
from pathlib import Path

import pytest
from rich.progress import Progress

import drop7

from support.command_line import run_command, run_failing_command, run_json_command

BUDGET = "--simulations", 300_000, "--workers", 2
SOURCES = [("--sequence", "sequence.json"), ("--round", "round.json")]


@pytest.fixture(autouse=True)
def write_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    short_round = dataclasses.replace(drop7.load_round("gauntlet-01"), id="short", max_moves=35)
    Path("round.json").write_text(short_round.to_json())
    sequence = {
        "discs": [3, 8, 6, 2, 7, 5, 4] * 5,
        "dropLatentValues": [None, 4, None, None, None, None, None] * 5,
        "coveredRows": short_round.script.rows[:2],
    }
    Path("sequence.json").write_text(json.dumps(sequence))


@pytest.mark.parametrize("source", SOURCES)
def test_replay_confirms_the_saved_game_and_the_json(source):
    result = run_json_command("solve", *source, *BUDGET, "--save", "game.json")
    assert (len(result["columns"]), result["finished"], result["interrupted"]) == (35, True, False)
    Path("result.json").write_text(json.dumps(result))
    for replayed in (
        run_json_command("replay", "game.json"),
        run_json_command("replay", "result.json", *source),
    ):
        assert (replayed["score"], replayed["columns"]) == (result["score"], result["columns"])


def test_text_lists_the_new_moves_with_columns_from_one():
    Path("moves.txt").write_text("1 2")
    arguments = "solve", *SOURCES[0], *BUDGET, "--from", "moves.txt"
    result, lines = run_json_command(*arguments), run_command(*arguments).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:3]] == ["3", "33"]
    digits = "".join(group for line in lines[1:3] for group in line.split()[1:])
    assert [0, 1, *[int(digit) - 1 for digit in digits]] == result["columns"]
    assert f"Out of data: {result['score']:,} points in 35 moves." in lines


@pytest.mark.parametrize("source", SOURCES)
def test_saved_game_is_continued(source):
    Path("moves.json").write_text("[0, 1, 2, 3, 4, 5, 6]")
    run_json_command("replay", "moves.json", *source, "--save", "start.json")
    columns = run_json_command("solve", *source, *BUDGET, "--from", "start.json")["columns"]
    assert (columns[:7], len(columns)) == ([0, 1, 2, 3, 4, 5, 6], 35)


def test_game_of_other_discs_is_rejected():
    drop7.save_game(drop7.load_round("gauntlet-02").create_game().play(range(7)), "start.json")
    assert "differs from" in run_failing_command("solve", "--round", "gauntlet-01", "--from", "start.json")


def test_interrupt_prints_and_saves_the_best_line(monkeypatch):
    def interrupt(*_arguments, **_options):
        raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "update", interrupt)
    result = run_command(
        "solve", *SOURCES[1], "--simulations", 10**14, "--workers", 1, "--save", "game.json", "--json"
    )
    content = json.loads(result.stdout)
    assert (result.exit_code, content["interrupted"], content["finished"]) == (130, True, True)
    assert drop7.load_game("game.json").score == content["score"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either --sequence"),
        ((*SOURCES[0], *SOURCES[1]), "either --sequence"),
        (("--round", "gauntlet-99"), "gauntlet-99"),
        ((*SOURCES[0], "--seconds", -1), "seconds must be"),
        ((*SOURCES[0], "--save", "round.json"), "exists"),
        ((*SOURCES[0], "--save", "missing/game.json"), "directory is missing"),
        ((*SOURCES[0], "--save", "round.json/game.json"), "directory is missing"),
    ],
)
def test_invalid_options_are_rejected_before_the_search(arguments, message):
    assert message in run_failing_command("solve", *arguments)
