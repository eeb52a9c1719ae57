"""CPU time and peak allocated memory of a job at one size, and at ten times that size."""

import gc
import json
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from inputs import FIRST_SEED, get_positions, make_long_game
from interfaces import DROP7, run_command, serve_playground
from timing import measure_peak_megabytes, print_heading, print_row, time_call

import drop7


def write_game_file(directory, moves, ruleset="hardcore"):
    """Write a game of `moves` moves, and return its path and record. Unknown numbers become 1, for Sequence."""
    record = drop7.game_record(make_long_game(moves, ruleset))
    record["coveredRows"] = [[number or 1 for number in numbers] for numbers in record["coveredRows"]]
    file = directory / f"{ruleset}-{moves}.json"
    file.write_text(json.dumps(record))
    return file, record


def make_file_jobs(directory, _client, moves):
    """Return the jobs that read a game file of `moves` moves, by title."""
    file, _ = write_game_file(directory, moves)
    _, record = write_game_file(directory, moves, "sequence")
    discs, columns = directory / f"discs-{moves}.json", directory / f"columns-{moves}.json"
    discs.write_text(json.dumps({key: record[key] for key in ("discs", "dropLatentValues", "coveredRows")}))
    columns.write_text(json.dumps({"columns": record["columns"]}))
    return {
        "`load_game`": partial(drop7.load_game, file),
        "`drop7 replay --moves`": partial(run_command, "replay", file, "--moves"),
        "`drop7 replay --save`": lambda: run_command(
            "replay", file, "--save", Path(mkdtemp(dir=directory), "new.json")
        ),
        "`drop7 replay --sequence`": partial(run_command, "replay", columns, "--sequence", discs),
    }


def make_upload_jobs(directory, client, moves):
    """Return the jobs that upload a game of `moves` moves or review it with `fast`, by title."""
    file, record = write_game_file(directory, moves)
    return {
        "web: upload": partial(client.request, "library/import?filename=game.json", record),
        "web: replay": partial(client.request, "timeline", {"record": record}),
        "`review_game`, by `fast`": lambda: drop7.review_game(drop7.load_game(file), "fast"),
        "`drop7 review --moves`, by `fast`": partial(
            run_command, "review", file, "--policy", "fast", "--moves"
        ),
    }


def make_review_jobs(directory, client, moves):
    """Return the jobs that review a game of `moves` moves with `best`, by title."""
    file, record = write_game_file(directory, moves)
    game = drop7.load_game(file)

    def decide_all():
        policy = drop7.policy("best").for_analysis()
        return [policy.decide(move.before).column for move in game.history]

    return {
        "`best`, deciding on those moves alone": decide_all,
        "`review_game`": partial(drop7.review_game, game),
        "`drop7 review`": partial(run_command, "review", file),
        "web: review": partial(client.request, "review", {"record": record}),
    }


def make_run_jobs(directory, client, games):
    """Return the jobs that write or read a saved run of `games` games, by title."""

    def play(out):
        run_command("compare", "center", "--games", games, "--seed", FIRST_SEED, "--workers", 1, "--out", out)

    run = directory / f"run-{games}"
    play(run)
    return {
        "`drop7 compare center --out`": lambda: play(mkdtemp(dir=directory)),
        "the same again, resuming": partial(play, run),
        "`report_html`": partial(drop7.report_html, run),
        "`drop7 report`": partial(run_command, "report", run),
        "web: report": partial(client.request, f"run/report?name={run.name}"),
        "web: a run's summary": partial(client.request, f"run?name={run.name}"),
        "`drop7 export`, Parquet": partial(
            run_command, "export", run, directory / "games.parquet", "--overwrite"
        ),
    }


def make_luck_jobs(_directory, _client, games):
    """Return the jobs that adjust `games` games for luck, by title."""
    return {
        "`compare(luck=True)`, `center`": partial(drop7.compare, "center", games=games, luck=True, workers=1),
        "`drop7 compare center --luck`": partial(
            run_command, "compare", "center", "--games", games, "--luck", "--workers", 1
        ),
    }


def make_scenario_jobs(_directory, _client, count):
    """Return the jobs that search `count` scenarios or tapes, by title."""

    def make_job(spec):
        policy = drop7.policy(spec)
        return lambda: [policy.decide(position).column for position in get_positions(5)["crowded"]]

    return {
        "five decisions of `open-loop`": make_job(f"open-loop:scenarios={count}"),
        "five decisions of `rollout`": make_job(f"rollout:tapes={count}"),
    }


def make_training_jobs(directory, _client, count):
    """Return the jobs that train on `count` positions, by title."""

    def make_directory():
        return mkdtemp(dir=directory)

    return {
        "`train`": lambda: drop7.train(make_directory(), positions=count, workers=1),
        "`drop7 train`": lambda: run_command(
            "train", "--out", make_directory(), "--positions", count, "--workers", 1
        ),
    }


# A function from a size to jobs by title, the unit of size, and the smaller size in a quick and in a full run.
JOBS = [
    (make_file_jobs, "moves", 100, 1000),
    (make_upload_jobs, "moves", 50, 300),
    (make_review_jobs, "moves", None, 10),
    (make_run_jobs, "games", 1000, 100_000),
    (make_luck_jobs, "games", 10, 100),
    (make_scenario_jobs, "scenarios", 16, 25),
    (make_training_jobs, "positions", None, 5000),
]


PROCESS_COMMANDS = [
    "compare center --games 1 --out one",
    "compare center --games 1000000 --out million",
    "compare center --games 10000000 --out ten-million",
    "compare best veto --games 2 --max-moves 20",
]


def measure_milliseconds(job, full):
    """Return the CPU time of `job`. With `full`, a short job is repeated and the minimum is taken."""
    gc.freeze()  # so that no job pays for a collection of Numba's and Dask's objects
    times = [time_call(job)]
    while full and len(times) < 3 and sum(times) < 0.5:
        times.append(time_call(job))
    return 1000 * min(times)


def measure_processes(directory):
    """Print the CPU time and peak RSS of PROCESS_COMMANDS, under a small parent, since a child inherits its peak."""
    report = "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)"
    report += "; _, status, used = os.wait4(child.pid, 0); assert not status; print(*used[:3])"
    print_heading("Command", "CPU seconds", "Peak MB")
    for line in PROCESS_COMMANDS:
        command_line = [sys.executable, "-c", report, *DROP7, *shlex.split(line)]
        user, system, peak = map(float, subprocess.check_output(command_line, cwd=directory).split())
        print_row(f"`drop7 {line}`", user + system, peak / (1e6 if sys.platform == "darwin" else 1e3))


def main(full):
    print_heading("Job", "Size", "ms", "At ten times", "MB", "At ten times")
    with TemporaryDirectory() as name, serve_playground(Path(name)) as client:
        for make_jobs, unit, *sizes in JOBS:
            if size := sizes[full]:
                small, large = (make_jobs(Path(name), client, job_size) for job_size in (size, 10 * size))
                for title in small:
                    jobs = small[title], large[title]
                    jobs[0]()
                    times = [measure_milliseconds(job, full) for job in jobs]
                    print_row(title, f"{size:,} {unit}", *times, *map(measure_peak_megabytes, jobs))
        if full:
            measure_processes(name)
