"""`evaluate` and `decide_batch` on small and large batches, and the accuracy of `max_ms`."""

import time
from statistics import median

import numpy as np
from inputs import FIRST_SEED, get_positions
from timing import print_heading, print_row, time_call

import drop7

TIME_LIMITED_SPECS = [
    "expectimax:depth=12",
    "open-loop:scenarios=256,depth=8,width=256",
    "determinized:scenarios=256,depth=5",
    "rollout:tapes=4096",
    "rollout-best:tapes=4096,race=0",
    "veto:incumbent=(expectimax:depth=6)",
]


def make_batch(count):
    """Return `count` positions, each three random moves after a crowded one, so that caches rarely hit."""
    rng, crowded = np.random.default_rng(FIRST_SEED), get_positions(2000)["crowded"]
    batch = drop7.PositionBatch.from_positions(crowded)[rng.integers(len(crowded), size=2 * count)]
    for _ in range(3):
        columns = (rng.random((len(batch), 7)) * batch.legal_mask).argmax(axis=1)
        outcomes = drop7.simulate_batch(batch, columns, seeds=rng.integers(2**32, size=len(batch)))
        batch = outcomes.positions[~outcomes.game_over]
    return batch[:count]


def time_per_position(function, positions, batch_size):
    """Return the CPU seconds for each position when `function` receives `positions` in batches of `batch_size`."""
    if batch_size == 1:
        batches = [[position] for position in positions]
    else:
        batches = [positions[first : first + batch_size] for first in range(0, len(positions), batch_size)]
    function([drop7.Position("8888888", 1, 1)])
    # Only one pass is timed, since a second would hit the caches.
    return time_call(lambda: [function(batch) for batch in batches]) / len(positions)


def time_limited_decisions(policy, positions):
    """Return the median wall time in ms of the decisions that hit the limit and were not preempted, or "-"."""
    times = []
    for position in positions:
        start, cpu_start = time.perf_counter(), time.thread_time()
        is_complete = policy.decide(position).complete
        seconds, cpu_seconds = time.perf_counter() - start, time.thread_time() - cpu_start
        if not is_complete and seconds < 1.02 * cpu_seconds:
            times.append(1000 * seconds)
    return median(times) if times else "-"


def main(full):
    positions = make_batch(1_000_000 if full else 100_000)
    print_heading("Call, µs a position", "A list of 1", "Batches of 100", "One batch")
    calls = {f"`evaluate`, `{name}`": drop7.leaf(name).evaluate for name in ("fair", "learned")}
    calls |= {f"`decide_batch`, `{name}`": drop7.policy(name).decide_batch for name in ("center", "one-move")}
    for name, function in calls.items():
        cases = (positions[:5000], 1), (positions[5000:50_000], 100), (positions[50_000:], len(positions))
        print_row(name, *(1e6 * time_per_position(function, *case) for case in cases))

    limits = 2, 20
    print_heading("Median wall time of a decision, ms", *(f"`max_ms={limit}`" for limit in limits))
    for spec in TIME_LIMITED_SPECS:
        policies = [drop7.policy(spec, max_ms=limit) for limit in limits]
        print_row(f"`{spec}`", *(time_limited_decisions(policy, positions[:40]) for policy in policies))
