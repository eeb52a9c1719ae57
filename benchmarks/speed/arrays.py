"""The Array API at several batch sizes, and the scalar calls that it replaces."""

import numpy as np
from inputs import FIRST_SEED
from timing import print_heading, print_row, time_minimum

import drop7

SIZES = (1, 100, 10_000, 1_000_000)
ROWS_PER_RUN = 200_000


def sample_positions(ruleset, count):
    """Return `count` positions, repeated from every move of 100 games of `one-move`."""
    games = drop7.play_games("one-move", range(FIRST_SEED, FIRST_SEED + 100), 1, ruleset=ruleset)
    positions = drop7.PositionBatch.from_positions(
        outcome.before
        for index, seed in enumerate(games.seeds.tolist())
        for outcome in drop7.Game(seed, ruleset).play(games.columns(index).tolist()).history
    )
    return positions[np.random.default_rng(0).integers(len(positions), size=count)]


def time_repeated(function, call_count):
    """Return the CPU seconds of one call. Each result is released before the next call."""

    def run():
        for _ in range(call_count):
            function()

    return time_minimum(run, 5) / call_count


def make_batch_calls(positions):
    """Return the calls of the Array API on `positions`, by title."""
    rng = np.random.default_rng(0)
    columns = (rng.random((len(positions), 7)) * positions.legal_mask).argmax(axis=1)
    seeds = rng.integers(2**32, size=len(positions))
    arrays = positions.boards.copy(), positions.next, positions.rise, positions.ruleset, positions.level
    fair, learned, policy = drop7.leaf("fair"), drop7.leaf("learned"), drop7.policy("one-move")

    def simulate(batch):
        return drop7.simulate_batch(batch, columns, seeds=seeds)

    return {
        "`PositionBatch(...)`": lambda: drop7.PositionBatch(*arrays),
        "`simulate_batch`": lambda: simulate(positions),
        "Both": lambda: simulate(drop7.PositionBatch(*arrays)),
        "Both, and `.positions.boards`": lambda: simulate(drop7.PositionBatch(*arrays)).positions.boards,
        "`evaluate`, `fair`": lambda: fair.evaluate(positions),
        "`evaluate`, `learned`": lambda: learned.evaluate(positions),
        "`decide_batch`, `one-move`": lambda: policy.decide_batch(positions),
    }


def print_batch_timings(ruleset, sizes):
    """Print the time of each Array API call under `ruleset`, for each of the batch `sizes`."""
    positions = sample_positions(ruleset, max(sizes))
    calls_by_size = {size: make_batch_calls(positions[:size]) for size in sizes}
    print_heading(f"ns for each row, in `{ruleset}`", *[f"n = {size:,}" for size in sizes])
    for name in calls_by_size[1]:
        seconds = [
            time_repeated(calls[name], min(max(ROWS_PER_RUN // size, 1), 300)) / size
            for size, calls in calls_by_size.items()
        ]
        print_row(name, *[1e9 * value for value in seconds])


def print_scalar_timings():
    """Print the time of the calls that take one position."""
    position = drop7.Position("7600000/1700000/8810076/8889988/8888888", 4, 5)
    cells, game = drop7.PositionBatch.from_positions([position]).boards[0], drop7.Game(FIRST_SEED)
    calls = {
        "`simulate`": lambda: drop7.simulate(position, 3, seed=1),
        "`simulate`, and `outcome.position()`": lambda: drop7.simulate(position, 3, seed=1).position(2),
        "`Game.step` and `undo`": lambda: (game.step(3), game.undo()),
        "`Position` from 49 digits": lambda: drop7.Position(position.board, 4, 5),
        "`Position` from an array": lambda: drop7.Position(cells, 4, 5),
    }
    print_heading("Scalar call", "µs")
    for name, call in calls.items():
        print_row(name, 1e6 * time_repeated(call, 2000))


def main(full):
    for ruleset in ("hardcore", "classic") if full else ("hardcore",):
        print_batch_timings(ruleset, SIZES if full else SIZES[:-1])
    print_scalar_timings()
