import dataclasses
import errno
import json
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from typing import ClassVar

import numpy as np
import pytest

import drop7
from drop7.experiments.compare import Interrupted
from drop7.network.weights import load_weights
from drop7.results.store import autosave, writer
from drop7.results.store.segments import get_segment_path

from support.command_line import run_command, run_failing_command, run_json_command
from support.runs import get_statistics
from support.weights import write_changed_weights

PAIR = "center", "random"


@pytest.fixture(autouse=True)
def use_small_segments_and_temporary_autosave(monkeypatch, tmp_path):
    monkeypatch.setattr(writer, "SEGMENT_GAMES", 200)
    monkeypatch.setattr(autosave, "get_autosave_directory", lambda: tmp_path / "automatic")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


def assert_equals_uninterrupted_run(out, games):
    saved, expected = drop7.open_run(out), drop7.compare(*PAIR, games=games)
    assert get_statistics(saved.comparison()) == get_statistics(expected)
    assert np.array_equal(saved.games("random").all_columns, expected.games[1].all_columns)


def test_run_round_trips(out):
    played = drop7.compare(*PAIR, games=450, seed=1000, ruleset="classic", level_bonus=9, out=out)
    saved = drop7.open_run(out)
    assert len(saved.segment_starts) > 2 and saved.complete
    assert get_statistics(saved.comparison()) == get_statistics(played)
    assert [seed for block in saved.blocks(95, 320) for seed in block[1].seeds] == list(range(1095, 1320))
    for index in 0, saved.segment_starts[1], 449:
        game = saved.game("random", index)
        assert (game.seed, game.score) == (1000 + index, played.games[1].scores[index])
    assert run_json_command(*shlex.split(saved.command)[1:])["differences"] == played.to_json()["differences"]


def test_luck_is_saved(out):
    played = drop7.compare(*PAIR, games=10, luck=True, out=out)
    assert get_statistics(drop7.open_run(out).comparison()) == get_statistics(played)


def test_run_resumes_after_interrupt_without_duplicate_games(out):
    def interrupt(played, _games, _from_disk):
        if played > 130:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted) as caught:
        drop7.compare(*PAIR, games=500, out=out, workers=1, progress=interrupt)
    reports = []
    drop7.compare(*PAIR, games=500, out=out, workers=3, progress=lambda *report: reports.append(report))
    assert max(played for played, _, from_disk in reports if from_disk) == caught.value.comparison.played
    assert_equals_uninterrupted_run(out, 500)


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_command_resumes_after_a_signal_and_rejects_a_second_writer(out, name):
    drop7.compare(*PAIR, games=1)  # compiles
    command = [
        sys.executable,
        "-m",
        "drop7",
        "compare",
        *PAIR,
        "--games",
        "100000000",
        "--out",
        out,
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not get_segment_path(out, 0).exists():
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            assert "another process is writing" in run_failing_command("compare", *PAIR, "--out", out)
            process.send_signal(getattr(signal, name))
            process.send_signal(signal.SIGCONT)
            printed, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    played = drop7.open_run(out).played
    if name == "SIGINT":
        assert process.returncode == 130 and "run the same command again" in errors
        assert json.loads(printed)["policies"][1]["games"] == played
    drop7.compare(*PAIR, games=played + 300, out=out)
    assert_equals_uninterrupted_run(out, played + 300)


def test_run_resumes_after_a_full_disk(out, monkeypatch):
    def fail_after_two_segments(_descriptor):
        if len(list(out.glob("games-*.safetensors"))) > 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_after_two_segments)
        assert "No space left" in run_failing_command("compare", *PAIR, "--games", 900, "--out", out)
    assert 0 < drop7.open_run(out).played < 900 and not list(out.glob("*.part"))
    drop7.compare(*PAIR, games=900, out=out)
    assert_equals_uninterrupted_run(out, 900)


def test_extension_after_a_verdict_uses_the_confidence_sequence(out):
    first, repeated = (drop7.compare(*PAIR, games=150, out=out) for _ in range(2))
    assert get_statistics(first) == get_statistics(repeated) and not repeated.sequential
    extended = drop7.compare(*PAIR, games=400, out=out)
    assert get_statistics(extended) == get_statistics(drop7.compare(*PAIR, games=400, sequential=True))
    assert extended.differences[0].low < drop7.compare(*PAIR, games=400).differences[0].low
    assert drop7.compare(*PAIR, games=20, out=out).played == 20
    assert get_statistics(drop7.open_run(out).comparison()) == get_statistics(extended)


def test_decided_run_is_not_extended(out):
    first, rerun = (drop7.compare(*PAIR, until_decided=True, seed="fresh", out=out) for _ in range(2))
    assert get_statistics(first) == get_statistics(rerun) == get_statistics(drop7.open_run(out).comparison())


@pytest.mark.parametrize(
    ("arguments", "difference"),
    [
        ("random center", "the policies: 'center random' there, but 'random center' now"),
        ("center random --seed 1", "the first seed"),
        ("center random --seed fresh", "the first seed"),
        ("center random --level-bonus 7000", "the level bonus: '17000' there, but '7000' now"),
        ("center random --ruleset hardcore:blocked_rise_pays=true", "the ruleset"),
        ("center random --max-moves 9", "the move cap"),
        ("center random --luck", "--luck"),
    ],
)
def test_other_settings_are_rejected_without_changes(out, arguments, difference):
    drop7.compare(*PAIR, games=5, out=out)
    before = {file: file.read_bytes() for file in out.iterdir()}
    assert difference in run_failing_command("compare", *arguments.split(), "--out", out)
    assert {file: file.read_bytes() for file in out.iterdir()} == before


def test_other_weights_are_rejected(out, tmp_path):
    file, shipped = tmp_path / "own.safetensors", load_weights()
    arguments = "compare", f"one-move:leaf=(learned:weights={file})", "--games", 2, "--out", out
    file.write_bytes(shipped.to_bytes())
    run_json_command(*arguments)
    write_changed_weights(file)
    assert "the digest of own.safetensors" in run_failing_command(*arguments)


def test_foreign_directory_is_left_unchanged(out):
    out.mkdir()
    (out / "manifest.json").write_text('{"name": "a web app"}')
    assert "drop7-run-v1" in run_failing_command("compare", "center", "--out", out)
    assert "is a file" in run_failing_command("compare", "center", "--out", out / "manifest.json")
    assert (out / "manifest.json").read_text() == '{"name": "a web app"}'


def test_failed_games_are_retried_on_request(out, monkeypatch):
    def flaky(position):
        if os.getenv("FLAKY") and (position.next, position.rise) == (7, 2):
            raise ConnectionError("no licence")
        return position.legal_columns[0]

    monkeypatch.setenv("FLAKY", "1")
    options = {"games": 130, "workers": 1}
    failed = drop7.compare("center", flaky, out=out, **options)
    monkeypatch.delenv("FLAKY")
    assert (
        get_statistics(drop7.compare("center", flaky, out=out, **options)) == get_statistics(failed)
        and failed.failed
    )
    retried = drop7.compare("center", flaky, out=out, retry_failed=True, **options)
    assert not retried.failed
    assert get_statistics(retried) == get_statistics(drop7.compare("center", flaky, **options))
    assert get_statistics(retried) == get_statistics(drop7.open_run(out).comparison())


def test_only_a_long_run_is_autosaved(tmp_path, monkeypatch):
    assert run_json_command("compare", *PAIR, "--games", 300)["out"] is None
    assert not list(tmp_path.glob("automatic/*"))
    monkeypatch.setattr(autosave, "AUTOSAVE_SECONDS", 0)
    first = run_command("compare", *PAIR, "--games", 300)
    (directory,) = tmp_path.glob("automatic/*")
    assert str(directory) in first.stderr and str(directory) in first.stdout
    assert_equals_uninterrupted_run(directory, 300)
    assert "Found 300 games" in run_command("compare", *PAIR, "--games", 300).stderr


def test_finished_autosaved_run_of_user_code_is_not_reused(monkeypatch):
    """What the function reads as it plays is in no fingerprint."""

    def choose_column(position):
        return position.legal_columns[int(os.environ["WHICH_COLUMN"])]

    monkeypatch.setattr(autosave, "AUTOSAVE_SECONDS", 0)
    monkeypatch.setattr("drop7.external.python.spec.compute_function_digest", lambda function: "0")
    runs = []
    for selector in "0", "-1", "0":
        monkeypatch.setenv("WHICH_COLUMN", selector)
        runs.append(drop7.compare(choose_column, games=3, workers=1, autosave=True))
    assert [drop7.open_run(run.directory).games().columns(0)[0] for run in runs] == [0, 6, 0]
    retried = drop7.compare(choose_column, games=3, workers=1, autosave=True, retry_failed=True)
    assert len({run.directory for run in runs}) == 3 and retried.directory == runs[-1].directory


def choose_from_environment(position):
    choice = os.environ["WHICH_COLUMN"]
    return random.choice(position.legal_columns) if choice == "any" else position.legal_columns[int(choice)]


@pytest.fixture
def play_user_policy(monkeypatch):
    """Plays a policy that depends on something that no digest covers."""
    monkeypatch.setattr("drop7.external.python.spec.compute_function_digest", lambda function: "0")

    def play(column, **options):
        monkeypatch.setenv("WHICH_COLUMN", column)
        return drop7.compare("center", choose_from_environment, workers=1, **options)

    return play


def test_changed_play_is_rejected_unless_recheck_is_off(out, play_user_policy):
    play_user_policy("0", games=20, out=out)
    before = {file: file.read_bytes() for file in out.iterdir()}
    for games in 20, 40:
        with pytest.raises(drop7.InputError, match="the play of policy 2, from move 1 of seed 0"):
            play_user_policy("-1", games=games, out=out)
    assert {file: file.read_bytes() for file in out.iterdir()} == before
    assert play_user_policy("0", games=30, out=out).played == 30
    assert play_user_policy("-1", games=40, out=out, recheck=False).played == 40


@pytest.mark.parametrize("change", ["the play of policy 2", "the revision of policy center"])
def test_changed_autosaved_run_is_named_and_kept(play_user_policy, monkeypatch, change):
    def interrupt(played, _games, _from_disk):
        if played > 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(autosave, "AUTOSAVE_SECONDS", 0)
    with pytest.raises(Interrupted) as caught:
        play_user_policy("0", games=50, autosave=True, progress=interrupt)
    first, notices = caught.value.comparison, []
    if "revision" in change:
        monkeypatch.setattr(type(drop7.policy("center")), "revision", 2)
    second = play_user_policy("-1", games=50, autosave=True, notify=notices.append)
    assert str(first.directory) in notices[0] and change in notices[0]
    assert drop7.open_run(first.directory).played == first.played < 50
    assert {second.games[1].columns(index)[0] for index in range(50)} == {6}


def test_data_files_of_user_code_are_part_of_the_identity(out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("weights.npy", [1.0])
    (tmp_path / "mine.py").write_text(
        "import numpy\nWEIGHTS = numpy.load('weights.npy')\nwith open('log', 'a') as log: log.write('loaded')\n"
        "def leaf(cells, next, rise): return WEIGHTS[0]"
    )
    played = drop7.compare("one-move:leaf=mine.py", games=2, out=out)
    assert set(played.manifest.files) == {"mine.py (policy 1)", "weights.npy (policy 1)"}
    np.save("weights.npy", [2.0])
    with pytest.raises(drop7.InputError, match=r"differs in the digest of weights\.npy"):
        drop7.compare("one-move:leaf=mine.py", games=4, out=out)


def test_analysis_of_fewer_games_keeps_the_verdict(out):
    drop7.compare(*PAIR, games=300, out=out)
    assert drop7.compare(*PAIR, games=100, out=out).sequential
    assert_equals_uninterrupted_run(out, 300)


def test_paths_expand_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    played = drop7.compare("center", games=1, out="~/run")
    drop7.save_game(drop7.open_run("~/run").game(0, 0), "~/game.json")
    assert drop7.load_game("~/game.json").score == played.policies[0].mean_score


def test_autosave_error_does_not_stop_the_run(tmp_path):
    (tmp_path / "automatic").touch()
    result = run_command("compare", *PAIR, "--games", 300)
    assert result.exit_code == 0 and "300 games each" in result.stdout
    assert result.stderr.count("without being saved") == 1


def test_run_names_no_home_and_opening_it_runs_no_code(out, tmp_path, monkeypatch):
    home, trace = tmp_path / "ada", tmp_path / "imported"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    source = f"open({str(trace)!r}, 'w').close()\ndef leaf(cells, next, rise):\n    return 0.0\n"
    (home / "mine.py").write_text(source)
    played = drop7.compare(f"one-move:leaf=({home}/mine.py)", games=2, out=out)
    assert not any(str(home).encode() in file.read_bytes() for file in out.iterdir())
    trace.unlink()
    (home / "mine.py").write_text(source + "\n")  # so that it would be run again
    saved = drop7.open_run(out)
    assert saved.game(0, 1).game_over and saved.comparison().played == 2
    assert not trace.exists()
    rerun = run_json_command(*shlex.split(saved.command)[1:])
    assert rerun["policies"][0]["mean_score"] == played.policies[0].mean_score and trace.exists()


@pytest.mark.parametrize(
    "change",
    [{"format": "drop7-run-v2"}, {"games": "9"}, {"games": 2**40}, {"policies": []}, {"ruleset": "go"}],
)
def test_invalid_manifest_error_names_the_key(out, change):
    drop7.compare(*PAIR, games=5, out=out)
    (out / "manifest.json").write_text(json.dumps(json.loads((out / "manifest.json").read_text()) | change))
    with pytest.raises(drop7.InputError, match=f"manifest.json.*{next(iter(change))}"):
        drop7.open_run(out)


def test_extracted_game_replays(out, tmp_path):
    scores = drop7.compare(*PAIR, games=300, seed=256, out=out).games[1].scores
    for selector, score in {"best": scores.max(), "worst": scores.min(), "0x1ff": scores[255]}.items():
        run_json_command("extract", out, tmp_path / selector, "--policy", "random", "--game", selector)
        assert json.loads((tmp_path / selector).read_text())["format"] == "drop7-game-v1"
        assert run_json_command("replay", tmp_path / selector)["score"] == score
    assert "exists already" in run_failing_command("extract", out, tmp_path / "worst")
    assert "from 256 to 555" in run_failing_command("extract", out, tmp_path / "new", "--game", 3)


def test_changed_revision_or_source_file_is_rejected(out, tmp_path, monkeypatch):
    leaf = tmp_path / "mine.py"
    leaf.write_text("def leaf(cells, next, rise):\n    return 0.0\n")
    arguments = "compare", f"one-move:leaf=({leaf})", "--games", 2, "--out", out
    run_json_command(*arguments)
    for spec, name in (
        (drop7.policy("one-move"), "policy one-move"),
        (drop7.ruleset("hardcore"), "ruleset hardcore"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(type(spec), "revision", spec.revision + 1)
            assert f"the revision of {name}" in run_failing_command(*arguments)
    leaf.write_text("def leaf(cells, next, rise):\n    return 1.0\n")
    assert "the digest of mine.py (policy 1)" in run_failing_command(*arguments)


def test_built_in_policy_that_changed_without_a_revision_is_rejected(out, monkeypatch):
    drop7.compare("center", games=5, out=out)
    monkeypatch.setattr(type(drop7.policy("center")), "build_kernel", drop7.policy("random").build_kernel)
    assert "the play of policy 1" in run_failing_command("compare", "center", "--games", 9, "--out", out)


@pytest.mark.parametrize("column", ["any", "missing"])
def test_random_or_failing_policy_continues_only_without_recheck(out, play_user_policy, column):
    play_user_policy("any", games=20, out=out)
    with pytest.raises(drop7.InputError, match=r"the play of policy 2.*--no-recheck"):
        play_user_policy(column, games=40, out=out)
    assert play_user_policy(column, games=40, out=out, recheck=False).played == 40


def define_policy_class(base_spec):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Mine(drop7.Policy):
        name: ClassVar[str] = "mine"

        def build_kernel(self, rules):
            return drop7.policy(os.getenv("BASE_SPEC", base_spec)).build_kernel(rules)

    return Mine


def test_edited_policy_subclass_is_rejected(out, monkeypatch):
    for games in 5, 10:
        assert drop7.compare(define_policy_class("center")(), games=games, out=out).played == games
    with pytest.raises(drop7.InputError, match="the code of the class of policy 1"):
        drop7.compare(define_policy_class("random")(), games=20, out=out)
    monkeypatch.setenv("BASE_SPEC", "random")
    with pytest.raises(drop7.InputError, match="the play of policy 1"):
        drop7.compare(define_policy_class("center")(), games=10, out=out)
    assert drop7.compare(define_policy_class("random")(), games=20, out=out, recheck=False).played == 20


@pytest.mark.parametrize("file_index", [0, 1, -1])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("truncate", "is corrupt"),
        ("tensor", "checksum"),
        ("metadata", "checksum"),
        ("delete", "is missing"),
        ("swap", "another run"),
    ],
)
def test_unusable_games_file_is_named_and_can_be_replayed(out, tmp_path, fault, message, file_index):
    drop7.compare(*PAIR, games=400, workers=1, out=out)
    files = sorted(out.glob("games-*"))
    file, content = files[file_index], files[file_index].read_bytes()
    if fault == "swap":
        drop7.compare(*PAIR[::-1], games=400, workers=1, out=tmp_path / "other")
        shutil.copy(tmp_path / "other" / file.name, file)
    elif fault == "delete":
        file.unlink()
    else:
        corrupt_contents = {
            "truncate": content[:-9],
            "tensor": content[:-1] + bytes([content[-1] ^ 1]),
            "metadata": re.sub(rb'(seconds\\": \[)\d', rb"\g<1>9", content),
        }
        file.write_bytes(corrupt_contents[fault])
    error = run_failing_command("export", out, tmp_path / "games.csv")
    assert message in error and not any(other.name in error for other in files if other != file)
    assert file.name in error or (fault, file_index) == ("delete", -1)
    for later_file in files[file_index:]:
        later_file.unlink(missing_ok=True)
    drop7.compare(*PAIR, games=400, out=out)
    assert_equals_uninterrupted_run(out, 400)


@pytest.mark.skipif(os.name == "nt", reason="POSIX locks")
def test_run_is_saved_where_locks_are_unsupported(out, monkeypatch):
    def fail_to_lock(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr("fcntl.flock", fail_to_lock)
    for _ in range(2):
        drop7.compare(*PAIR, games=30, out=out)
    assert_equals_uninterrupted_run(out, 30)
    assert drop7.run_study("open-loop-lab", games=1, out=out.parent / "study").directory.is_dir()


def test_labels_can_change_and_are_kept(out):
    for labels in ["a", "b"], ["c", "d"], ():
        result = drop7.compare(*PAIR, games=5, labels=labels, out=out)
    assert result.manifest.labels == drop7.open_run(out).manifest.labels == ["c", "d"]
    assert drop7.open_run(out).games("d").policy == "random"
