"""Every process that a policy starts ends with its run, and suspension is not counted against a deadline."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

import drop7
from drop7.runtime import reaper

from support.processes import is_running, make_engine_arguments, read_pids, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and shells")

# The engine hangs for 120 s, so a process that is still running after this long was not killed.
EXIT_TIMEOUT_SECONDS = 30
NEW_SESSION = "import subprocess, sys; subprocess.Popen(sys.argv[1:], start_new_session=True{}){}"
WRAPPERS = {
    "other group": ["sh", "-c", 'timeout 200 "$@"; true', "sh"],
    "orphan in another session": [sys.executable, "-c", NEW_SESSION.format("", "")],
    "other session, no environment": [sys.executable, "-c", NEW_SESSION.format(", env={}", ".wait()")],
    "orphan, no environment": ["sh", "-c", 'exec 3<&0; env -i "$@" <&3 &', "sh"],
}
SPAWNING_POLICY = """
import os, subprocess, time
def policy(position):
    helper = subprocess.Popen(["sleep", "120"], start_new_session=True)
    with open("pids", "a") as stream:
        print(os.getpid(), helper.pid, file=stream)
    time.sleep(120)
"""


@pytest.fixture
def pid_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "pids"
    for pid in filter(is_running, read_pids(tmp_path / "pids")):
        os.kill(pid, signal.SIGKILL)


def make_engine(fault, pid_file, wrapper=(), **keys):
    command = shlex.join([*wrapper, *make_engine_arguments(fault, "position", pid_file)])
    return drop7.policy("d7p", command=command, **keys)


@contextmanager
def start_python(pid_file, *arguments, **options):
    """Yield a Python process once its policy has written to `pid_file`."""
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **pipes, **options) as process:
        try:
            wait_until(lambda: read_pids(pid_file) or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


def assert_signal_ends_all(process, number, expected_status):
    pids = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    assert pids
    process.send_signal(number)
    _, stderr = process.communicate(timeout=EXIT_TIMEOUT_SECONDS)
    assert process.returncode == expected_status and "Traceback" not in stderr
    wait_until(lambda: not any(map(is_running, pids)), EXIT_TIMEOUT_SECONDS)
    return stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_signal_interrupts_compare_and_ends_wrapped_engine(name, pid_file):
    engine, number = make_engine("hang", pid_file, ["sh", "-c", '"$@"; true', "sh"]), getattr(signal, name)
    with start_python(pid_file, "-m", "drop7", "compare", engine, "--out", "run", "--workers", 2) as process:
        assert "Interrupted" in assert_signal_ends_all(process, number, 128 + number)


def test_sigterm_ends_engine_of_command_without_job(pid_file):
    arguments = "analyze", "8888888", "--next", 4, "--rise", 5, "--policy", make_engine("hang", pid_file)
    with start_python(pid_file, "-m", "drop7", *arguments) as process:
        assert_signal_ends_all(process, signal.SIGTERM, 143)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_terminated_script_leaves_no_worker_or_descendant(name, pid_file, tmp_path):
    (tmp_path / "mine.py").write_text(SPAWNING_POLICY)
    with start_python(pid_file, "-c", "import drop7; drop7.play_games('mine.py', [0])") as process:
        assert_signal_ends_all(process, getattr(signal, name), -getattr(signal, name))


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_deadline_kills_engine_behind_wrapper(wrapper, pid_file):
    if "timeout" in WRAPPERS[wrapper][2] and not shutil.which("timeout"):
        pytest.skip("needs the timeout program")
    games = drop7.play_games(make_engine("hang", pid_file, WRAPPERS[wrapper], deadline_ms=300), [0], 1)
    assert "gave no answer within 300 ms" in games.failures[0]
    (pid,) = read_pids(pid_file)
    wait_until(lambda: not is_running(pid), EXIT_TIMEOUT_SECONDS)


def test_deadline_holds_if_engine_escapes_the_kill(pid_file, monkeypatch):
    monkeypatch.setattr(reaper, "kill_trees", lambda root_pids: None)
    wrapper = WRAPPERS["orphan in another session"]
    games = drop7.play_games(make_engine("hang", pid_file, wrapper, deadline_ms=300), [0], 1)
    assert "gave no answer within 300 ms" in games.failures[0]
    assert is_running(*read_pids(pid_file))


def test_finished_run_leaves_no_process(pid_file, tmp_path):
    (tmp_path / "mine.py").write_text("def policy(position): return position.legal_columns[0]")
    children = set(psutil.Process().children(recursive=True))
    drop7.compare("mine.py", make_engine("none", pid_file), games=2, workers=1)
    assert set(psutil.Process().children(recursive=True)) <= children


@pytest.mark.parametrize("kind", ["engine", "worker"])
def test_suspension_is_not_counted_against_deadline(kind, pid_file, tmp_path):
    """Ctrl-Z stops only the command. A batch scheduler or system sleep stops its worker too."""
    (tmp_path / "mine.py").write_text(
        "import os, time\n"
        "def policy(position):\n"
        "    with open('pids', 'a') as stream: print(os.getpid(), file=stream)\n"
        "    time.sleep(0.05)\n"
        "    return 3\n"
    )
    policy = make_engine("slow", pid_file) if kind == "engine" else "mine.py:policy"
    options = "--games", 4, "--max-moves", 4, "--workers", 1, "--json"
    with start_python(pid_file, "-m", "drop7", "compare", f"{policy},deadline_ms=800", *options) as process:
        pids = [process.pid, *read_pids(pid_file)[: kind == "worker"]]
        for number, seconds in (signal.SIGSTOP, 1.2), (signal.SIGCONT, 0):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
            time.sleep(seconds)
        stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == 0, stderr
    assert json.loads(stdout)["policies"][0]["failed"] == 0
