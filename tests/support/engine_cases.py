"""Hypothesis strategies for rulesets, positions and games, and the comparison with the oracle."""

import dataclasses
import random

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import drop7

from support import oracle_engine as oracle

DISC_DISTRIBUTIONS = ["1234567", "123456789", "12345678899", "123899999", "4567888"]

seeds = st.integers(0, 2**30)


def make_deterministic_settings(example_count):
    """Return Hypothesis settings that generate the same `example_count` examples on every run."""
    return settings(
        max_examples=example_count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def rulesets(draw, modes=("hardcore", "classic", "blitz", "normal", "sequence")):
    """Draw a ruleset, and the same rules for the oracle."""
    mode = draw(st.sampled_from(modes))
    keys = {
        "level_bonus": draw(st.sampled_from([17000, 7000, 0])),
        "blocked_rise_pays": draw(st.booleans()),
        "last_drop_clear_pays": draw(st.booleans()),
    }
    if mode in ("classic", "normal"):
        keys["least_drops"] = draw(st.sampled_from([1, 5]))
    oracle_rules = oracle.Rules(first_drops=5 if mode in ("hardcore", "blitz") else 30, **keys)
    return drop7.ruleset(f"{mode}:" + ",".join(f"{key}={value}" for key, value in keys.items())), oracle_rules


def make_random_board(rng, distributions):
    """Return a live, settled board, from empty to nearly full, with discs from one of `distributions`."""
    while True:
        max_height = rng.choice([0, 1, 2, 4, 7, 7])
        min_height = rng.choice([0, max(max_height - 1, 0)])
        digits = rng.choice(distributions)
        stacks = ["".join(rng.choices(digits, k=rng.randint(min_height, max_height))) for _ in range(7)]
        board = oracle.settle_board("".join(stack.rjust(7, "0")[row] for row in range(7) for stack in stacks))
        if "0" in board:
            return board


def make_random_position(rng, rules, distributions=DISC_DISTRIBUTIONS):
    level = rng.choice([1, 2, 25, 26, 29, 30, 31, 90]) if rules.has_levels else None
    rise = rng.choice([1, rng.randint(1, rules.get_level_length(level or 1))])
    return drop7.Position(
        make_random_board(rng, distributions), rng.randint(1, 7 + rules.deals_gray), rise, rules, level
    )


@st.composite
def positions(draw):
    return make_random_position(random.Random(draw(seeds)), draw(rulesets())[0])


def make_random_script(rng, position, moves=60):
    def draw_numbers(count):
        return [rng.randint(1, 7) for _ in range(count)]

    discs = [rng.randint(1, 7 + position.ruleset.deals_gray) for _ in range(moves)]
    under_discs = [rng.randint(1, 7) if disc == 8 else None for disc in discs]
    upper_gray_count = sum(digit in "89" for digit in position.board[:42])
    return drop7.Script(
        discs, [draw_numbers(7) for _ in range(moves + 1)], under_discs, draw_numbers(upper_gray_count)
    )


def get_opening_arguments(position):
    return {
        "ruleset": position.ruleset,
        "board": position.board,
        "rise": position.rise,
        "level": position.level,
    }


def play_randomly(game, rng, moves=2000):
    while game.next is not None and game.moves < moves:
        game.step(rng.choice(game.position.legal_columns))
    return game


def assert_same_move(outcome, expected):
    for name in ("board", "rise", "level", "points", "game_over", "dropped", "before_rise", "after_rise"):
        assert getattr(outcome, name) == getattr(expected, name), name
    assert [dataclasses.asdict(wave) for wave in outcome.waves] == expected.waves
    assert outcome.chain == len(expected.waves)
    assert outcome.clears == sum(len(wave["popped"]) for wave in expected.waves)
    assert outcome.dropped[outcome.landed] == str(outcome.disc)
    assert outcome.before.board[outcome.landed] == "0"


def serialize_history(game):
    """Return the rules, the result and every move of `game`, as comparable data."""
    return game.ruleset, game.score, game.game_over, [outcome.as_dict() for outcome in game.history]
