"""The CPU time of one network evaluation, and of the learned policies' decisions: `network.py [RULESET]`."""

import sys
import time
from collections.abc import Callable

import drop7
from drop7.engine.batch import BATCH, SLOTS
from drop7.game.position import write_positions
from drop7.jit.records import allocate_record, get_address
from drop7.network.weights import load_weights

DECISION_COUNTS = {"fast": 2000, "open-loop-best": 100, "rollout-best": 100, "best": 300, "deep": 30}


def measure_seconds(function: Callable[[], object], repeats: int = 5) -> float:
    """Return the minimum CPU time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def measure_evaluation_seconds(positions: list[drop7.Position]) -> float:
    """Return the time of one evaluation, with a cache of one entry."""
    rules = positions[0].ruleset
    kernel = load_weights(rules=rules).build_kernel(rules, cache_bits=0)
    batches = [allocate_record(BATCH) for _ in range(len(positions) // SLOTS)]
    for index, batch in enumerate(batches):
        write_positions(batch, positions[index * SLOTS : (index + 1) * SLOTS])
    addresses = [get_address(batch) for batch in batches]
    return measure_seconds(lambda: [kernel(address, SLOTS) for address in addresses]) / (SLOTS * len(batches))


def main(ruleset: str = "hardcore") -> None:
    games, positions = drop7.play_games("fast", range(40), workers=1, ruleset=ruleset), []
    for seed in range(len(games)):
        game = drop7.Game(seed, ruleset).play(games.columns(seed).tolist())
        positions += [outcome.before for outcome in game.history]
    outcomes = [
        drop7.simulate(position, column, seed=0)
        for position in positions[:1000]
        for column in position.legal_columns
    ]
    siblings = {
        (outcome.board, outcome.rise): outcome.position(1) for outcome in outcomes if not outcome.game_over
    }
    shuffled = sorted(positions, key=lambda position: hash(position.planes))

    print(f"one evaluation, of unrelated boards: {measure_evaluation_seconds(shuffled) * 1e6:.3f} µs")
    print(
        f"one evaluation, as in a search: {measure_evaluation_seconds(list(siblings.values())) * 1e6:.3f} µs"
    )
    for spec, count in DECISION_COUNTS.items():
        policy = drop7.policy(spec)
        policy.decide(shuffled[-1])
        total = measure_seconds(lambda: list(map(policy.decide, shuffled[:count])), repeats=1)  # noqa: B023
        print(f"{spec}: {total / count * 1e3:.3f} ms a decision")


if __name__ == "__main__":
    main(*sys.argv[1:])
