"""Batched leaves and policies: the batch of the median board, and the overhead per board."""

import numba
import numpy as np
from timing import print_heading, print_row, time_minimum

import drop7

# Each planner with the games and moves that it plays.
PLANNERS = [
    ("one-move", 1000, 100),
    ("expectimax:depth=2", 100, 5),
    ("open-loop-beam", 100, 3),
    ("rollout:horizon=4,tail=1", 100, 4),
    ("fast", 200, 20),
    ("best:depth=2", 100, 6),
    ("mcts:simulations=30", 100, 3),
]
CENTER_PREFERENCE = np.array([2, 4, 6, 7, 5, 3, 1], np.uint8)


@numba.njit
def evaluate_board(cells, next, rise):
    return -1000.0 * np.count_nonzero(cells)


@numba.njit
def evaluate_boards(cells, next, rise):
    values = np.empty(len(cells))
    for row in range(len(cells)):
        values[row] = evaluate_board(cells[row], next[row], rise[row])
    return values


def choose_center(positions):
    return (positions.legal_mask * CENTER_PREFERENCE).argmax(1)


def time_games(policy, game_count, max_moves, workers=1):
    """Return the CPU seconds in which `policy` plays `game_count` games."""
    return time_minimum(lambda: drop7.play_games(policy, range(game_count), workers, max_moves=max_moves), 2)


def print_case(title, make_policy, function, reference, game_count, max_moves):
    """Print one row. The overhead is the CPU time beyond that of `reference`, which plays without Python."""
    sizes = []

    def record_size(*arguments):
        sizes.append(len(arguments[0]))
        return function(*arguments)

    drop7.play_games(make_policy(record_size), range(game_count), 1, max_moves=max_moves)
    reference_seconds = time_games(reference, game_count, max_moves)
    overheads = [
        (time_games(make_policy(function), game_count, max_moves, workers) - reference_seconds)
        / sum(sizes)
        * 1e9
        for workers in (1, 2)
    ]
    print_row(title, game_count, sum(sizes), int(np.median(np.repeat(sizes, sizes))), *overheads)


def main(full):
    print_heading(
        "Policy", "Games", "Boards", "Batch of the median board", "Overhead, ns a board", "With 2 workers"
    )
    for planner, game_count, max_moves in PLANNERS:
        print_case(
            planner,
            lambda function, planner=planner: drop7.policy(planner, leaf=drop7.leaf(function, batched=True)),
            evaluate_boards,
            drop7.policy(planner, leaf=evaluate_board),
            game_count,
            max_moves * (5 if full else 1),
        )
    print_case(
        "A batched policy",
        lambda function: drop7.policy(function, batched=True),
        choose_center,
        "center",
        10_000,
        100,
    )
