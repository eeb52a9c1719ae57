"""Wall-clock latency of commands from their start, and of a running playground."""

import json
import subprocess
import sys
import time
from contextlib import closing
from statistics import median
from tempfile import TemporaryDirectory

from inputs import FIRST_SEED
from interfaces import DROP7, PlaygroundClient
from timing import print_heading, print_row, time_call

import drop7

FIRST_DECISION = "import drop7; drop7.policy('one-move').decide(drop7.Position('8888888', 4, 5))"
COMMANDS = {
    "`drop7 --help`": [*DROP7, "--help"],
    "`drop7 analyze`": [*DROP7, "analyze", "..6..../.75..9./8898888", "--next", "4", "--rise", "3"],
    "`import drop7`": [sys.executable, "-c", "import drop7"],
    "That, and a first decision": [sys.executable, "-c", FIRST_DECISION],
}


def print_latency(title, work, inputs):
    """Print the median and the maximum wall time of `work` over `inputs`."""
    times = [1000 * time_call(work, item, clock=time.perf_counter) for item in inputs]
    print_row(title, len(times), median(times), max(times))


def run_process(command_line):
    subprocess.run(command_line, stdout=subprocess.DEVNULL, check=True)


def build_requests(moves):
    """Return, by title, an API path and its request bodies for the first `moves` moves of a game."""
    games = drop7.play_games("fast", range(FIRST_SEED, FIRST_SEED + 20))
    longest = int(games.moves.argmax())
    seed, columns = FIRST_SEED + longest, games.columns(longest)[:moves].tolist()
    history = drop7.Game(seed).play(columns).history
    followed_moves = [{"disc": move.disc, "column": move.column, "reveals": move.reveals} for move in history]
    positions = [{"position": str(move.before)} for move in history]
    return {
        "Playground: a move": (
            "library/games/benchmark",
            [
                {"kind": "played", "revision": index, "game": {"seed": seed, "columns": columns[: index + 1]}}
                for index in range(moves)
            ],
        ),
        "Playground: a followed move": (
            "follow",
            [
                {"game": {"followed": followed_moves[:index]}, "move": move}
                for index, move in enumerate(followed_moves)
            ],
        ),
        "Playground: a hint from `best`": (
            "decide",
            [item | {"policy": "best", "analysis": True} for item in positions[::5]],
        ),
        "Playground: 100 redraws of `rollout`": (
            "redraw",
            [item | {"policy": "rollout"} for item in positions[::30]],
        ),
    }


def main(full):
    print_heading("What", "Times", "Median, ms", "Slowest, ms")
    for title, command_line in COMMANDS.items():
        if full:
            run_process(command_line)  # compiles
        print_latency(title, run_process, [command_line] * (3 if full else 1))
    serve = [*DROP7, "serve", "--port", "0", "--json", "--library"]
    with (
        TemporaryDirectory() as library,
        subprocess.Popen([*serve, library], stdout=subprocess.PIPE) as server,
    ):
        try:
            with closing(PlaygroundClient(json.loads(server.stdout.readline())["url"])) as client:
                client.wait_for_warm_up()
                for title, (path, bodies) in build_requests(150).items():
                    client.request(path, bodies[0])
                    print_latency(title, lambda body, path=path: client.request(path, body), bodies)
        finally:
            server.kill()
