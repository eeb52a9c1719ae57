"""Compiled planners and `mcts`, on small and large searches."""

import dataclasses
from functools import partial

import numpy as np
from inputs import get_positions
from timing import print_heading, print_row, time_call, time_minimum

import drop7
from drop7.kernels import (
    derive_seed,
    evaluate_leaf,
    evaluate_leaves,
    get_legal_mask,
    planner,
    play_move,
    play_moves,
)


@planner
def sample_columns(context, state, size=7, evaluates=True, batched=False):
    """Play each legal column on `size` seeds."""
    best_column, best_value = -1, -np.inf
    for column in range(7):
        if get_legal_mask(state) >> column & 1:
            total = 0.0
            if batched:
                children, points, _, _ = play_moves(context, state, column, np.arange(size))
                total = points.sum() + (evaluate_leaves(context, children).sum() if evaluates else 0.0)
            else:
                for seed in range(size):
                    child, reward, _ = play_move(context, state, column, seed)
                    total += reward + (evaluate_leaf(context, child) if evaluates else 0.0)
            if total > best_value:
                best_column, best_value = column, total
    return best_column


@planner
def sample_plans(context, state, size=7):
    """Play 7 * `size` random plans of three columns, and evaluate each move, as `open-loop-best` does."""
    best_column, best_value = -1, -np.inf
    for plan in range(7 * size):
        child, first_column, value = state, -1, 0.0
        for step in range(3):
            seed = derive_seed(state, 3 * plan + step)
            column = seed % 7
            while not get_legal_mask(child) >> column & 1:
                column = (column + 1) % 7
            first_column = column if step == 0 else first_column
            child, _, game_over = play_move(context, child, column, seed)
            value = evaluate_leaf(context, child)
            if game_over:
                break
        if value > best_value:
            best_column, best_value = first_column, value
    return best_column


def time_per_move(policy, positions, work_per_move):
    """Return the CPU seconds of a simulated move. Each run has a new kernel, so the network's cache starts empty."""
    times = []
    for _ in range(3):
        fresh = dataclasses.replace(policy)
        fresh.decide(get_positions(1)["opening"][0])
        results = []
        seconds = time_call(
            lambda fresh=fresh, results=results: results.append(fresh.decide_batch(positions))
        )
        times.append(seconds / (results[0].work.sum() / work_per_move))
    return min(times)


def main(full):
    count = 256 if full else 64
    positions = drop7.PositionBatch.from_positions(get_positions(count)["crowded"])
    few_positions = positions[: count // 4]
    compile_seconds = time_call(drop7.policy(sample_plans).decide, positions[0])
    print(
        f"\nThe first decision of a small planner takes {compile_seconds:.1f} s, loading the kernels included."
    )

    baseline = time_per_move(drop7.policy("open-loop-best"), few_positions, 2)
    print_heading("ns a simulated move", "7 samples", "700 samples", "The larger, over `open-loop-best`")
    print_row("`open-loop-best`, with its own samples", "", 1e9 * baseline, 1.0)
    rows = [
        ("`play_move`, `evaluate_leaf`, `learned`, plans of three moves", sample_plans, {}),
        ("`play_move`, `evaluate_leaf`, `learned`, one move", sample_columns, {}),
        ("`play_moves`, `evaluate_leaves`, `learned`, one move", sample_columns, {"batched": True}),
        ("`play_move`, `evaluate_leaf`, `fair`", sample_columns, {"leaf": "fair"}),
        ("`play_moves`, `evaluate_leaves`, `fair`", sample_columns, {"leaf": "fair", "batched": True}),
        ("`play_move` alone", sample_columns, {"evaluates": False}),
        ("`play_moves` alone", sample_columns, {"evaluates": False, "batched": True}),
    ]
    for title, function, keys in rows:
        small, large = (
            time_per_move(drop7.policy(function, size=size, **keys), batch, 1 + keys.get("evaluates", True))
            for size, batch in ((7, positions), (700, few_positions))
        )
        print_row(title, 1e9 * small, 1e9 * large, large / baseline)

    print_heading("Call", "µs")
    trivial = drop7.policy(sample_columns, size=0)
    print_row(
        "`decide`, less the search", 1e6 * time_minimum(lambda: list(map(trivial.decide, positions))) / count
    )
    print_row(
        "A position of `decide_batch`, likewise",
        1e6 * time_minimum(partial(trivial.decide_batch, positions)) / count,
    )

    print_heading("`mcts`, ms a decision", "A tenth of the simulations", "The default", "Ten times")
    for keys, default in (("leaf=learned", 48), ("leaf=fair", 48), ("open_loop=true", 10_000)):
        times = []
        for simulations in (default // 10, default, default * 10):
            policy = drop7.policy(f"mcts:{keys}", simulations=simulations)
            policy.decide(get_positions(1)["opening"][0])
            times.append(1000 * time_call(policy.decide_batch, few_positions) / len(few_positions))
        print_row(f"`{keys}`", *times)
