"""D7P in both directions: our server, and external engines as policies."""

import io
import shlex
import subprocess
import sys

import numpy as np
import pytest

import drop7
from drop7.d7p import MAX_LINE_BYTES, Server
from drop7.external.command_line import split_command

from support.command_line import run_command, run_failing_command
from support.positions import MID_GAME
from support.processes import make_engine_arguments

OPENING = "0" * 42 + "8" * 7
SEEDS = list({drop7.Game(seed).next: seed for seed in range(20)}.values())[:3]  # with different first discs


def run_session(*lines, policy="center"):
    output = io.BytesIO()
    Server(drop7.policy(policy)).serve(io.BytesIO("\n".join(lines).encode()), output)
    return output.getvalue().decode().splitlines()


def test_server_answers_each_command():
    typed = "\ufeffd7p\r\n\nisready now\nposition startpos next 4 rise 5\ngo\ngo\nGo\nquit\nisready\n"
    result = run_command("d7p", "--policy", "center", input_text=typed)
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        *["id name center", "id family center", "id public-information true", "d7pok", "readyok"],
        *["bestmove 3", "bestmove 3", "info unknown command Go"],
    ]


def test_position_pairs_are_unordered_and_last_one_wins():
    position = f"position startpos rise 1 next 1 board {MID_GAME.board} next 0x4 rise 5.0"
    expected = drop7.policy("one-move").decide(MID_GAME).column
    assert run_session(position, "go", policy="one-move") == [f"bestmove {expected}"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("board 000 next 9", "board must be 49 characters"),
        ("board " + "x" * 49, "board cells must be digits 0-9"),
        ("startpos next 8 rise 5", "next must be a disc value 1-7"),
        ("startpos next 1 rise", "rise must be 1-5"),
        ("next 1 startpos", "unknown position token: startpos"),
        ("startpos next 1", "position needs board (or startpos), next, and rise"),
        ("next 1 rise 1 board 8" + "0" * 48, "is floating"),
        ("next 1 rise 1 board " + "0" * 48 + "1", "should already have popped"),
        ("x" * 3 * MAX_LINE_BYTES, "a line must be under"),
    ],
    ids=lambda text: text[:24],
)
def test_rejected_position_clears_current_position(arguments, message):
    first, *rest = run_session("position startpos next 4 rise 5", f"position {arguments}", "go")
    assert first.startswith("info error ")
    assert message in first
    assert rest == ["info error no position", "bestmove none"]


def test_full_board_has_no_move():
    assert run_session(f"position board {'8' * 49} next 1 rise 1", "go") == ["bestmove none"]


def test_failed_search_is_followed_by_bestmove_none():
    lines = run_session("position startpos next 4 rise 5", "go", "isready", policy=lambda position: 1 / 0)
    assert "ZeroDivisionError" in lines[0]
    assert lines[1:] == ["bestmove none", "readyok"]


def test_unknown_policy_fails_before_reading_input():
    assert "did you mean 'center'" in run_failing_command("d7p", "--policy", "centre")


def test_served_policy_plays_identical_games_as_engine():
    command = shlex.join([sys.executable, "-m", "drop7", "d7p", "--policy", "one-move"])
    external, internal = (
        drop7.play_games(policy, SEEDS, 1) for policy in (drop7.policy("d7p", command=command), "one-move")
    )
    assert external.failures == {}
    assert np.array_equal(external.all_columns, internal.all_columns)


def make_engine(fault, **keys):
    trigger = f"{OPENING} next {drop7.Game(SEEDS[0]).next} "
    return drop7.policy("d7p", command=shlex.join(make_engine_arguments(fault, trigger)), **keys)


@pytest.fixture
def started_engines(monkeypatch):
    """The engine processes that a test starts. No process may outlive the test."""
    processes, engines, popen = [], [], subprocess.Popen

    def record_process(arguments, **options):
        processes.append(popen(arguments, **options))
        engines.extend(processes[-1:] * ("-S" in arguments))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", record_process)
    yield engines
    assert all(process.poll() is not None for process in processes)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("exit", "exited with status 1 after printing 'out of ideas'"),
        ("hang", "gave no answer within 700 ms"),
        ("late", "gave no answer within 700 ms"),
        ("flood", "flooded its output"),
        ("error", "reported 'lost'"),
        ("garbage", "answered 'left'"),
    ],
)
def test_engine_fault_fails_only_one_game(fault, message, started_engines):
    games = drop7.play_games(make_engine(fault, deadline_ms=700 if "700" in message else 10_000), SEEDS, 1)
    assert list(games.failures) == SEEDS[:1]
    assert message in games.failures[SEEDS[0]]
    assert games.moves[0] == 0
    assert np.array_equal(games.all_columns, drop7.play_games("center", SEEDS[1:], 1).all_columns)
    assert len(started_engines) <= 2


def test_full_column_fails_game_and_keeps_its_score():
    games = drop7.play_games(make_engine("full"), SEEDS, 1)
    for index, seed in enumerate(SEEDS):
        assert "chose a full column" in games.failures[seed]
        assert games.scores[index] == drop7.Game(seed).play([3] * games.moves[index]).score > 0


def test_duplicate_bestmove_is_discarded(started_engines):
    games = drop7.play_games(make_engine("twice"), range(20), 2)
    assert np.array_equal(games.all_columns, drop7.play_games("center", range(20), 1).all_columns)
    assert 1 <= len(started_engines) <= 2  # once for each worker


def test_start_timeout_is_awaited_once(started_engines):
    games = drop7.play_games(make_engine("never-ready", start_ms=200), SEEDS, 1)
    assert all("did not answer isready" in games.failures[seed] for seed in SEEDS)
    assert len(started_engines) == 1


def test_command_is_not_run_by_shell(tmp_path):
    with pytest.raises(drop7.InputError, match="not a program"):
        drop7.play_games(drop7.policy("d7p", command=f"true;touch {tmp_path / 'ran'}"), [0], 1)
    assert not (tmp_path / "ran").exists()


def test_listed_files_include_script_after_options(tmp_path):
    script, log = tmp_path / "engine.py", tmp_path / "log"
    script.touch(), log.touch()
    engine = drop7.policy("d7p", command=shlex.join([sys.executable, "-u", str(script), str(log)]))
    assert engine.list_files()[1:] == (script,)


@pytest.mark.parametrize("is_windows", [False, True])
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"C:\engines\mine.exe --book ..\..\1.bin", [r"C:\engines\mine.exe", "--book", r"..\..\1.bin"]),
        (r'"C:\Program Files\mine.exe" -n', [r"C:\Program Files\mine.exe", "-n"]),
        (r"'C:\my python\python.exe' .\engine.py", [r"C:\my python\python.exe", r".\engine.py"]),
        (r"\\server\share\mine.exe --book=\\server\b", [r"\\server\share\mine.exe", r"--book=\\server\b"]),
        ("engine #1 ''", ["engine", "#1", ""]),
    ],
)
def test_windows_paths_keep_their_backslashes(command, expected, is_windows):
    assert split_command(command, is_windows) == expected


@pytest.mark.parametrize("command", [r"./my\ engine it\'s a\\b", r'sh -c "echo \"a\n\" \\x"', r"a 'b\'c\$"])
def test_posix_escapes_are_those_of_shell(command):
    assert split_command(command, is_windows=False) == shlex.split(command)


def test_missing_windows_program_is_named_as_typed():
    message = run_failing_command("compare", r'd7p:command="C:\engines\missing.exe"')
    assert r"'C:\engines\missing.exe' is not a program" in message


def test_program_path_with_spaces_needs_no_inner_quotes(tmp_path):
    program = tmp_path / "my engine.exe"
    program.touch(0o755)
    assert drop7.policy(f'd7p:command="{program}"').list_files() == (program,)
