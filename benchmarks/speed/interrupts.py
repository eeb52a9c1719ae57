"""The wall time from Ctrl-C to the end of the process, and of all that it started."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from inputs import make_long_game
from interfaces import DROP7, PlaygroundClient, run_command, start_cluster
from timing import print_heading, print_row

import drop7

TIMEOUT_SECONDS = 10
POSITION = "0000067/0160629/3994988/8888888 next=1 rise=3"
SLOW_SPEC = "expectimax:depth=6"
USER_CODE = """
import time, numba

def policy(position):
    time.sleep(1000)

def leaf(cells, next, rise):
    time.sleep(1000)

@numba.njit
def slow(cells, next, rise):
    value = 1.0
    for _ in range(100_000):
        value = (value + next) ** 0.5
    return value
"""


def make_python_command(code):
    """Return the command line that runs `code`, with `drop7`, `mine` and `position` defined."""
    return [
        sys.executable,
        "-c",
        f"import drop7, mine; position = drop7.Position.parse({POSITION!r}); {code}",
    ]


def make_cli_command(line):
    """Return the command line of `drop7` with the arguments in `line`."""
    return [*DROP7, *shlex.split(line)]


def send_go(process):
    """Start a search in the D7P server `process`."""
    process.stdin.write(b"position startpos next 4 rise 5\ngo\n")
    process.stdin.flush()


def make_requester(path, body):
    """Return a client function that sends one request to a `drop7 serve --json` process."""

    def request(process):
        url = json.loads(process.stdout.readline())["url"]
        with suppress(OSError, HTTPException), closing(PlaygroundClient(url)) as connection:
            connection.request(path, body)

    return request


def iterate_quick_jobs():
    """Yield the arguments of `time_interrupt`: a title, a command line, and optionally a client and a delay."""
    yield "`decide`", make_python_command(f"drop7.policy('{SLOW_SPEC}').decide(position)")
    yield (
        "`play_games`, user function stuck",
        make_python_command("drop7.play_games(mine.policy, [0], workers=1)"),
    )
    yield (
        "`drop7 compare --out`",
        make_cli_command("compare center --games 100000000 --workers 1 --out interrupted"),
    )


def iterate_other_jobs(record, scheduler):
    """Yield the further jobs of a full run. `record` is a long game, and `scheduler` a Dask address."""
    engine = shlex.quote("d7p:command=" + json.dumps("sleep 1000"))
    yield (
        "`decide`, user Python leaf stuck",
        make_python_command("drop7.policy('one-move:leaf=mine.py').decide(position)"),
    )
    yield (
        "`decide`, user Numba leaf slow",
        make_python_command("drop7.policy('expectimax:leaf=(mine.py:slow)').decide(position)"),
    )
    yield "`play_games`", make_python_command(f"drop7.play_games('{SLOW_SPEC}', range(9))")
    yield (
        "`compare`, with luck",
        make_python_command("drop7.compare('center', games=10**7, luck=True, workers=1)"),
    )
    yield "`review_game`", make_python_command("drop7.review_game(drop7.load_game('game.json'))")
    yield "`train`", make_python_command("drop7.train('weights', workers=1)")
    yield "`drop7 compare`, user policy stuck", make_cli_command("compare mine.py")
    yield "`drop7 compare`, user leaf stuck", make_cli_command("compare one-move:leaf=mine.py")
    yield "`drop7 compare`, external engine stuck", make_cli_command(f"compare {engine}")
    yield "`drop7 compare --scheduler`", make_cli_command(f"compare {SLOW_SPEC} --scheduler {scheduler}")
    yield "`drop7 study`", make_cli_command("study open-loop-lab --games 10000 --workers 1")
    yield "`drop7 rounds`", make_cli_command(f"rounds {SLOW_SPEC} --workers 1")
    yield "`drop7 analyze`", make_cli_command(f"analyze 8888888 --next 4 --rise 5 --policy {SLOW_SPEC}")
    yield "`drop7 play --watch`", make_cli_command(f"play --watch --policy {SLOW_SPEC}")
    yield "`drop7 replay --moves`", make_cli_command("replay game.json --moves"), None, 1.5
    yield "`drop7 review`", make_cli_command("review game.json")
    yield "`drop7 check`", make_cli_command(f"check {SLOW_SPEC}")
    yield "`drop7 report`", make_cli_command("report many"), None, 1.5
    yield "`drop7 export`", make_cli_command("export many games.csv")
    yield "`drop7 benchmark`", make_cli_command("benchmark --repeats 1000")
    yield "`drop7 train`", make_cli_command("train --out cli-weights --workers 2")
    yield "`drop7 d7p`, in `go`", make_cli_command(f"d7p --policy {SLOW_SPEC}"), send_go
    hint = {"position": POSITION, "policy": "rollout:tapes=4096,horizon=100"}
    yield (
        "`drop7 serve`, in a search",
        make_cli_command("serve --library . --port 0 --json"),
        make_requester("decide", hint),
    )
    yield (
        "`drop7 serve`, in a review",
        make_cli_command("serve --library . --port 0 --json"),
        make_requester("review", {"record": record}),
    )


def iterate_compiling_jobs():
    """Yield the jobs that are interrupted while they compile, under an empty kernel cache."""
    yield "`decide`", make_python_command("drop7.policy('best').decide(position)")
    yield "`drop7 compare`", make_cli_command("compare rollout")
    yield "`drop7 serve`", make_cli_command("serve --library . --port 0")


def time_interrupt(directory, title, command_line, client=None, delay_seconds=3, **environment):
    """Run `command_line`, send SIGINT after `delay_seconds`, and print the time until all its processes exit."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE if client else subprocess.DEVNULL}
    options = {
        "stderr": subprocess.DEVNULL,
        "cwd": directory,
        "env": os.environ | environment,
        "process_group": 0,
    }
    with psutil.Popen(command_line, **pipes, **options) as process:
        if client:
            threading.Thread(target=client, args=(process,), daemon=True).start()
        time.sleep(delay_seconds)
        if process.poll() is not None:
            return print_row(title, "it had ended", process.returncode)
        processes, started = [process, *process.children(recursive=True)], time.perf_counter()
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        _, alive = psutil.wait_procs(processes, TIMEOUT_SECONDS)
        print_row(
            title, f"over {TIMEOUT_SECONDS}" if alive else time.perf_counter() - started, str(process.poll())
        )
        for survivor in alive:
            survivor.kill()


def main(full):
    print_heading("Job", "Seconds", "Status")
    with TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "mine.py").write_text(USER_CODE)
        for job in iterate_quick_jobs():
            time_interrupt(directory, *job)
        if full:
            drop7.save_game(make_long_game(20_000), directory / "game.json")
            run_command("compare", "center", "--games", 10_000_000, "--out", directory / "many")
            with start_cluster() as client:
                for job in iterate_other_jobs(
                    drop7.game_record(make_long_game(5000)), client.scheduler.address
                ):
                    time_interrupt(directory, *job)
            for number, (title, command_line) in enumerate(iterate_compiling_jobs()):
                time_interrupt(
                    directory,
                    f"{title}, compiling",
                    command_line,
                    NUMBA_CACHE_DIR=str(directory / f"cold-{number}"),
                )
