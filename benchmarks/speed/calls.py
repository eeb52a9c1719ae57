"""Cheap calls: the environments, and user code."""

import shlex

import gymnasium
import numba
import numpy as np
from inputs import get_positions
from interfaces import DROP7
from timing import print_heading, print_row, time_minimum

import drop7
import drop7.gym
from drop7.engine.batch import BATCH, SLOTS
from drop7.game.position import write_positions
from drop7.jit.records import allocate_record, get_address


def time_vector_step(game_count, step_count):
    """Return the CPU seconds of one game's step in a vector env of `game_count` games."""
    env = gymnasium.make_vec("Drop7-v0", game_count)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(7, size=(step_count, game_count))
    return time_minimum(lambda: [env.step(step_actions)[1].size for step_actions in actions]) / actions.size


def time_vector_reset(game_count):
    """Return the CPU seconds of one game's seeded reset in a vector env of `game_count` games."""
    env = gymnasium.make_vec("Drop7-v0", game_count)
    return time_minimum(lambda: env.reset(seed=0)) / game_count


def time_single_step(step_count):
    """Return the CPU seconds of one step of the single env, resets included."""
    env = gymnasium.make("Drop7-v0")
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(7, size=step_count).tolist()

    def play():
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return time_minimum(play) / step_count


def choose_leftmost(position):
    return position.board.index("0")


def time_move(policy, game_count, workers=1):
    """Return the CPU seconds of one move. The time of a tiny job, which is mostly start-up, is subtracted."""
    moves = []

    def measure_seconds(count):
        return time_minimum(
            lambda: moves.append(drop7.play_games(policy, range(count), workers).moves.sum()), 1
        )

    return (measure_seconds(game_count) - measure_seconds(16 * workers)) / (moves[0] - moves[-1])


def evaluate_corner(cells, next, rise):
    return cells[6, 0] + next + rise


def time_leaf_call(function, batch_count):
    """Return the CPU seconds for each board of a full batch, less the cost of a call with an empty batch."""
    bound_kernel, batch = drop7.leaf(function).build_kernel(drop7.ruleset("hardcore")), allocate_record(BATCH)
    write_positions(batch, get_positions(SLOTS)["crowded"])
    address = get_address(batch)

    def measure_seconds(count):
        return time_minimum(lambda: [bound_kernel(address, count) for _ in range(batch_count)])

    return (measure_seconds(SLOTS) - measure_seconds(0)) / batch_count / SLOTS


def main(full):
    def print_timing(call, seconds):
        print_row(call, 1e6 * seconds, round(1 / seconds))

    print_heading("Call", "µs", "A second")
    print_timing("A step of the single env, from `gymnasium.make`", time_single_step(30_000))
    print_timing("A step of a vector env of 1 game", time_vector_step(1, 3000))
    print_timing("A game's step in a vector env of 4,096", time_vector_step(4096, 300))
    print_timing("A game's step in a vector env of 40,960", time_vector_step(40_960, 30))
    print_timing("A game's seeded reset in a vector env of 4,096", time_vector_reset(4096))
    print_timing("A trivial Numba leaf, in a full batch", time_leaf_call(numba.njit(evaluate_corner), 50_000))
    print_timing("A trivial Python leaf, likewise", time_leaf_call(evaluate_corner, 2000))
    print_timing("A move of a trivial Python policy, in your process", time_move(choose_leftmost, 5000))
    if full:
        served = drop7.policy("d7p", command=shlex.join([*DROP7, "d7p", "--policy", "center"]))
        print_timing("The same, in worker processes", time_move(choose_leftmost, 60_000, workers=2))
        print_timing(
            "The same, under a deadline", time_move(drop7.policy(choose_leftmost, deadline_ms=1000), 40_000)
        )
        print_timing("A move over D7P, our client and our server together", time_move(served, 1500))
