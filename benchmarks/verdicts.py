"""Measures which cost differences a review can resolve. Run: python benchmarks/verdicts.py [RULESET]

Each column that a review ranks below the best is compared with the best by rollouts that look four times as far.
They use the same network at their horizon, so a bias that it has in every position is not detected.
"""

import sys
from bisect import bisect
from collections import defaultdict

import drop7
from drop7.analysis.review import MOVES_OF_LIFE, POINTS, MoveReview

GAME_COUNT = 12
POSITIONS_PER_GAME = 8
REVIEW_POLICY = drop7.policy("best").for_analysis()
REFERENCE_POLICY = drop7.policy("rollout-best:race=0,tapes=42,horizon=12")


def list_positions(ruleset):
    """Yield evenly spaced positions from games of `one-move`."""
    policy = drop7.policy("one-move")
    for seed in range(GAME_COUNT):
        game = drop7.Game(seed, ruleset)
        while not game.game_over:
            game.step(policy.decide(game.position).column)
        stride = game.moves // POSITIONS_PER_GAME
        yield from (outcome.before for outcome in game.history[seed % stride :: stride][:POSITIONS_PER_GAME])


def review_position(position):
    """Return the review of the best move in `position`, which holds the value of every column."""
    decision = REVIEW_POLICY.decide(position)
    life, points = decision.forecast.life, decision.forecast.points
    column, unit = decision.column, MOVES_OF_LIFE if life else POINTS
    return MoveReview(1, position, column, column, life or points, 0, 0, False, 0, unit)


def main(ruleset="hardcore"):
    agreements, position_count = defaultdict(list), 0
    for position in list_positions(ruleset):
        move, reference_values = review_position(position), REFERENCE_POLICY.decide(position).values
        position_count += 1
        least_threshold = min(move.unit.thresholds.values())
        bounds = [0, least_threshold / 4, least_threshold / 2]
        for column in position.legal_columns:
            if (cost := move.compute_cost(column)) > 0:
                if verdict := move.get_verdict(column):
                    band = move.unit.thresholds[verdict], verdict
                else:
                    band = bounds[bisect(bounds, cost / move.life[move.best]) - 1], "no verdict"
                agreements[band].append(reference_values[column] < reference_values[move.best])
    print(
        f"{position_count} positions from {GAME_COUNT} {ruleset} games of one-move, against {REFERENCE_POLICY}"
    )
    for (bound, name), results in sorted(agreements.items()):
        print(f"from {bound:6.2%}  {name:<12}{sum(results):>4} of {len(results):>3} confirmed")


if __name__ == "__main__":
    main(*sys.argv[1:])
