"""Positions for tests: fixed, from played games, and random."""

import random
from functools import cache
from itertools import count, islice

import drop7

from support.engine_cases import DISC_DISTRIBUTIONS, make_random_position

OPENING = drop7.Position("8888888", 4, 5)
MID_GAME = drop7.Position("7600000/1700000/8810076/8889988/8888888", 4, 5)
NEAR_GAME_OVER = drop7.Position("0000500427923099888438888889888888888888888888888", 6, 4)
# The next level is one drop shorter, and a search of three moves passes two rises.
CLASSIC_BEFORE_RISE = drop7.Position("0000067/0600856/8898888", 8, 1, "classic", 28)


@cache
def get_played_positions(position_count):
    """Return the first `position_count` positions of games of `one-move`, in order."""

    def iterate_positions():
        for seed in count(1000):
            game = drop7.Game(seed)
            for column in drop7.play_games("one-move", [seed], workers=1).columns(0).tolist():
                yield game.position
                game.step(column)

    return list(islice(iterate_positions(), position_count))


def make_random_positions(seed, position_count, distributions=DISC_DISTRIBUTIONS):
    rng = random.Random(seed)
    return [
        make_random_position(rng, drop7.ruleset("hardcore"), distributions) for _ in range(position_count)
    ]
