"""`drop7 play`, and the output of `drop7 replay`."""

import gc
import json
import sys

import pytest

from drop7 import Game, load_game, play_games, policy, save_game
from drop7.cli.commands import play as play_command
from drop7.cli.main import main

from support.command_line import run_command, run_failing_command, run_json_command
from support.game_files import ROUND


def test_invalid_input_undo_and_hints(tmp_path):
    input_text = "u\n4\n[bold]9\n\n 1 \nU\nh\n7\n"
    result = run_command(
        "play",
        "--seed",
        "0x2a",
        "--policy",
        "one-move",
        "--save",
        tmp_path / "g.json",
        "--json",
        input_text=input_text,
    )
    assert json.loads(result.stdout)["columns"] == load_game(tmp_path / "g.json").columns == [3, 6]
    hint = policy("one-move").decide(Game(42).play([3]).position)
    assert f"Hint from one-move: column {hint.column + 1}" in result.stderr
    assert f"{hint.values[3]:,.0f}" in result.stderr
    assert "no move to undo" in result.stderr
    assert "'[bold]9' is not a move" in result.stderr


def test_full_column_prompts_again():
    rules = "hardcore:opening=" + "8000000/" * 7
    result = run_command(
        "play", "--ruleset", rules, "--policy", "center", "--no-hints", input_text="1\nq\n2\n"
    )
    assert "Column 1 is full" in result.stdout
    assert "0 moves" in result.stdout
    assert "Hint from" not in result.stdout


@pytest.mark.parametrize("rules", ["hardcore", "classic", "normal"])
def test_watch_plays_the_seeded_game(tmp_path, rules):
    result = run_json_command(
        "play", "--watch", "--policy", "random", "--seed", 5, "--ruleset", rules, "--save", tmp_path / "g"
    )
    games = play_games("random", [5], ruleset=rules)
    assert (result["score"], result["columns"]) == (games.scores[0], games.columns(0).tolist())
    assert run_json_command("replay", tmp_path / "g").items() <= result.items()


def test_move_limit_censors_the_game():
    result = run_json_command("play", "--watch", "--ruleset", "classic", "--seed", 1, "--max-moves", 2)
    assert (result["policy"], result["moves"], result["censored"]) == ("best", 2, True)


def test_sequence_has_hints_and_stops_out_of_data(tmp_path):
    discs = tmp_path / "discs.json"
    discs.write_text(json.dumps({"discs": [8, 5], "dropLatentValues": [3, None], "coveredRows": [[1] * 7]}))
    output = run_command("play", "--sequence", discs, input_text="h\n1\n2\n3\n").stdout
    assert "Hint from" in output and "as in Normal" in output
    assert "Out of data: 0 points in 2 moves" in output


def test_round_is_played_by_id_up_to_its_move_limit(tmp_path):
    input_text = "".join(f"{column}\n" for column in "444444444443443")
    result = run_command(
        "play", "--round", "gauntlet-02", "--policy", "center", "--json", input_text=input_text
    )
    assert json.loads(result.stdout)["score"] == 34127
    (tmp_path / "round.json").write_text(json.dumps(ROUND | {"discs": [5] * 9}))
    result = run_json_command("play", "--round", tmp_path / "round.json", "--watch", "--policy", "center")
    assert (result["moves"], result["censored"], result["out_of_data"]) == (2, True, False)


@pytest.mark.parametrize("rules", ["hardcore", "blitz", "classic", "normal"])
def test_hint_shows_the_forecast_and_the_cost_of_a_move(rules):
    decision = policy("fast").for_analysis().decide(Game(42, rules).position)
    forecast = decision.forecast
    values, decimals, unit = (
        (forecast.life, 1, "moves") if forecast.life else (forecast.points, 0, "expected points")
    )
    worst = values.index(min(values))
    output = run_command(
        "play", "--seed", 42, "--ruleset", rules, "--policy", "fast", input_text=f"{worst + 1}\n"
    ).stdout
    assert f"{values[worst]:,.{decimals}f}" in output
    assert (
        f"(cost: {max(values) - min(values):,.{decimals}f} {unit}, against column {decision.column + 1})"
        in output
    )
    assert output.count(forecast.assumption) == 1


def test_interrupted_game_is_saved(tmp_path, monkeypatch):
    def interrupt(number, _outcome):
        if number == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(play_command, "format_move", interrupt)
    assert run_command("play", "--watch", "--policy", "center", "--save", tmp_path / "g.json").exit_code != 0
    assert load_game(tmp_path / "g.json").moves == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ruleset", "sequence"], "--sequence FILE"),
        (["--round", "gauntlet-01", "--seed", "1"], "one of --seed, --sequence and --round"),
        (["--round", "gauntlet-01", "--ruleset", "classic"], "needs the ruleset 'hardcore'"),
        (["--seed", "0x100000000"], "the seed must be"),
        (["--delay", "nan"], "the delay must be"),
        (["--max-moves", "0"], "--max-moves must be"),
        (["--policy", "centre"], "did you mean 'center'"),
    ],
)
def test_invalid_options_name_the_cause(arguments, message):
    assert message in run_failing_command("play", *arguments)


def test_existing_file_is_not_overwritten(tmp_path):
    (tmp_path / "g.json").write_text("original")
    assert "already exists" in run_failing_command("play", "--save", tmp_path / "g.json")
    assert (tmp_path / "g.json").read_text() == "original"


def test_replay_animates_on_a_terminal(tmp_path, monkeypatch):
    game = Game.followed(board="0000000", rise=1)
    game.follow(1, 0)
    save_game(game, tmp_path / "g.json")
    assert "Wave" not in run_command("replay", tmp_path / "g.json").stdout
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    output = run_command("replay", tmp_path / "g.json", "--delay", 0.001, "--moves").stdout
    for part in (
        "*1*",
        "Wave 1: +7",
        "Level 2",
        "Move 1: 1 in column 1, 1 wave, board cleared, rise, +87,007",
    ):
        assert part in output


def test_format_requires_save():
    assert "--save" in run_failing_command("replay", "game.json", "--format", "drop7-recorded-game-v2")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("play --max-moves x", 2), ("play --colour", 2), ("replay", 2), ("fly", 2), ("replay absent.json", 1)],
)
def test_exit_status(arguments, status, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["drop7", *arguments.split()])
    monkeypatch.setattr(gc, "freeze", lambda: None)
    with pytest.raises(SystemExit) as raised:
        main()
    assert raised.value.code == status
    assert len(capsys.readouterr().err.splitlines()) == 1
