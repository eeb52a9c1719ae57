"""Whole games on one core: all the CPU time of an interface, over that of the kernel inside it."""

import json
import time
from functools import partial
from statistics import fmean
from tempfile import TemporaryDirectory

from decisions import WARM_UP_POSITION, make_kernel_timer
from inputs import FIRST_SEED, get_positions
from interfaces import run_command, serve_playground, start_cluster
from timing import get_cpu_seconds, print_heading, print_row, time_minimum

import drop7
from drop7.results.seeds import MAX_MOVES_LIMIT
from drop7.web.limits import REDRAW_COUNT

MILLISECOND_SPEC = "open-loop:scenarios=44"  # just over a millisecond, where overheads weigh the most
QUICK = [("center", 10_000), (MILLISECOND_SPEC, 4)]
FULL = [
    ("center", 1),
    ("center", 10_000),
    ("center", 1_000_000),
    ("one-move", 10_000),
    ("fast", 200),
    (MILLISECOND_SPEC, 1),
    (MILLISECOND_SPEC, 10),
    ("best:depth=2", 1),
]


def read_cluster_clocks(client):
    """Return the CPU seconds of the scheduler, this process and the worker."""
    return (
        client.run_on_scheduler(time.process_time),
        get_cpu_seconds(),
        *client.run(time.process_time).values(),
    )


def run_play_games(spec, games):
    """Play through `play_games`, and return the kernel's seconds."""
    return drop7.play_games(spec, range(FIRST_SEED, FIRST_SEED + games), workers=1).seconds


def run_compare(spec, games, **options):
    """Play through `compare`, and return the kernel's seconds."""
    return get_kernel_seconds(
        drop7.compare(spec, games=games, seed=FIRST_SEED, keep_games=False, **options).to_json()
    )


def run_compare_command(spec, games):
    """Play through `drop7 compare --out`, and return the kernel's seconds."""
    with TemporaryDirectory() as out:
        options = "--games", games, "--seed", FIRST_SEED, "--workers", 1, "--out", out, "--json"
        return get_kernel_seconds(json.loads(run_command("compare", spec, *options)))


def get_kernel_seconds(comparison):
    """Return the total decision time in the JSON of a one-policy `comparison`."""
    (summary,) = comparison["policies"]
    return summary["games"] * summary["mean_moves"] * summary["ms_per_decision"] / 1000


def time_game_interfaces(client, jobs):
    """Print each interface's CPU time over the kernel's; or the added time, if the kernel's is under 50 ms."""
    interfaces = {
        "`play_games`": (run_play_games, get_cpu_seconds),
        "`compare`": (partial(run_compare, workers=1), get_cpu_seconds),
        "`drop7 compare --out`": (run_compare_command, get_cpu_seconds),
        "Dask": (
            partial(run_compare, scheduler=client.scheduler.address),
            lambda: sum(read_cluster_clocks(client)),
        ),
    }
    print_heading("Policy", "Games", "Kernel, ms", *interfaces)
    for spec, games in jobs:
        cells = []
        for play, clock in interfaces.values():
            play(spec, 1)
            started = clock()
            kernel_seconds, total = play(spec, games), clock() - started
            cells.append(
                f"{total / kernel_seconds:.2f}"
                if kernel_seconds > 0.05
                else f"+{1000 * (total - kernel_seconds):.0f} ms"
            )
        print_row(f"`{spec}`", games, 1000 * kernel_seconds, *cells)


def time_dask_tasks(client, tasks):
    """Print the overhead of a Dask task. The maximum move limit makes each task eight games of `center`."""

    def read_counters():
        return sum(
            client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        ), *read_cluster_clocks(client)

    before = read_counters()
    drop7.compare("center", games=8 * tasks, max_moves=MAX_MOVES_LIMIT, scheduler=client.scheduler.address)
    done, *seconds_used = (end - start for end, start in zip(read_counters(), before, strict=True))
    print_heading("Dask tasks", "Each costs the scheduler, ms", "the client", "the worker")
    print_row(done, *(1000 * seconds / done for seconds in seconds_used))


def time_other_interfaces():
    """Print the CPU time of `play --watch`, `rounds` and redraws, over the kernel's."""
    print_heading("Job", "Policy", "Kernel, ms", "Ratio")

    def print_ratio(job, spec, kernel_seconds, work):
        print_row(job, f"`{spec}`", 1000 * kernel_seconds, f"{time_minimum(work, 2) / kernel_seconds:.2f}")

    watch = partial(run_command, "play", "--watch", "--policy", MILLISECOND_SPEC, "--seed", FIRST_SEED)
    print_ratio(
        "`drop7 play --watch`",
        MILLISECOND_SPEC,
        min(run_play_games(MILLISECOND_SPEC, 1) for _ in range(2)),
        watch,
    )
    rounds = partial(run_command, "rounds", MILLISECOND_SPEC, "--workers", 1)
    print_ratio(
        "`drop7 rounds`", MILLISECOND_SPEC, drop7.play_rounds(MILLISECOND_SPEC, workers=1).seconds, rounds
    )
    position = get_positions(5)["crowded"][0]
    with serve_playground() as client:
        for spec in MILLISECOND_SPEC, "open-loop-best", "rollout:tapes=28":
            timers = [make_kernel_timer(drop7.policy(spec, seed=seed)) for seed in range(10)]
            mean_seconds = fmean((timer(WARM_UP_POSITION), timer(position))[1] for timer in timers)
            redraw = partial(client.request, "redraw", {"position": str(position), "policy": spec})
            print_ratio(f"web: {REDRAW_COUNT} redraws", spec, REDRAW_COUNT * mean_seconds, redraw)


def main(full):
    with start_cluster() as client:
        time_game_interfaces(client, FULL if full else QUICK)
        time_dask_tasks(client, 300 if full else 50)
    if full:
        time_other_interfaces()
