"""Ctrl-C ends jobs that would never finish. Its latency is measured in benchmarks/speed."""

import signal
import subprocess
import sys
import threading

import numba
import pytest

import drop7

from support.positions import MID_GAME

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")


def send_sigint():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.mark.parametrize(
    "job",
    [
        lambda block: drop7.play_games(block, range(4), workers=1),
        lambda block: drop7.compare(drop7.policy("one-move", leaf=block), games=4, workers=1),
        lambda block: drop7.policy("expectimax:depth=4", leaf=block).decide(MID_GAME),
    ],
    ids=["policy", "leaf in games", "leaf in a long search"],
)
def test_blocked_user_function_is_abandoned(job):
    release_event, callers, wait_results = threading.Event(), [], []

    def block(position, next=None, rise=None):
        if not release_event.is_set():
            callers.append(threading.current_thread())
            send_sigint()
            wait_results.append(release_event.wait(60))
        return 3

    try:
        with pytest.raises(KeyboardInterrupt):
            job(block)
        assert not wait_results
        assert callers[0].daemon  # otherwise it would block the exit
    finally:
        release_event.set()
    callers[0].join()


def test_search_with_slow_compiled_leaf_is_interrupted():
    @numba.njit
    def evaluate_slowly(cells, next, rise, iteration_count=0):
        value = 1.0
        for _ in range(iteration_count):
            value = (value + next) ** 0.5
        return value

    drop7.policy("expectimax", leaf=evaluate_slowly).decide(MID_GAME)
    policy = drop7.policy(
        "expectimax", leaf=drop7.leaf(evaluate_slowly, iteration_count=200_000)
    )  # for minutes
    threading.Timer(0.3, send_sigint).start()
    with pytest.raises(KeyboardInterrupt) as raised:
        policy.decide(MID_GAME)
    assert raised.traceback[-1].name in ("enter", "evaluate_buffer")


@pytest.mark.filterwarnings("error")
def test_ctrl_c_is_not_lost_in_a_finalizer_while_compiling():
    class Garbage:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def increment(number):
        raise NotImplementedError

    @numba.extending.overload(increment)
    def _(number):
        Garbage()
        return lambda number: number + 1

    previous_handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        numba.njit(lambda number: increment(number))(1)
    assert signal.getsignal(signal.SIGINT) is previous_handler


def test_d7p_server_exits_without_traceback_during_search():
    command = [sys.executable, "-m", "drop7", "d7p", "--policy", "expectimax:depth=6"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as server:
        try:
            print(
                f"position board {MID_GAME.board} next 4 rise 5\nisready\ngo", file=server.stdin, flush=True
            )
            assert server.stdout.readline() == "readyok\n"
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(0.3)
            server.send_signal(signal.SIGINT)
            stdout, stderr = server.communicate(timeout=60)
            assert (server.returncode, stdout) == (130, "")
            assert "Traceback" not in stderr
        finally:
            server.kill()
