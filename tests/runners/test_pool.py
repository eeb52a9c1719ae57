import numpy as np
import pytest

import drop7
from drop7.results.games import Games


def are_games_equal(left, right):
    return np.array_equal(left.table, right.table) and np.array_equal(left.all_columns, right.all_columns)


@pytest.mark.parametrize("workers", [2, 5])
def test_games_are_independent_of_worker_count(workers):
    expected = drop7.play_games("one-move", range(300), workers=1)
    assert are_games_equal(drop7.play_games("one-move", range(300), workers=workers), expected)


def test_game_depends_only_on_its_seed():
    seeds = [2**32 - 1, 5, 0, 5]
    games = drop7.play_games("random", seeds)
    assert are_games_equal(games, Games.join([drop7.play_games("random", [seed]) for seed in seeds]))


@pytest.mark.parametrize("rules", ["hardcore", "classic", "hardcore:opening=0004000/8888888,level_bonus=5"])
def test_batched_games_equal_scalar_games(rules):
    games = drop7.play_games("random", range(70), ruleset=rules)
    for index in range(0, 70, 3):
        game = drop7.Game(index, rules).play(games.columns(index).tolist())
        assert game.game_over
        assert (game.score, game.longest_chain) == (games.scores[index], games.longest_chain[index])


def test_capped_game_is_censored_and_keeps_its_score():
    uncapped, capped = (drop7.play_games("random", range(200), max_moves=cap) for cap in (2000, 25))
    assert np.array_equal(capped.censored, uncapped.moves > 25)
    assert capped.censored.any() and (uncapped.moves == 25).any()
    assert np.array_equal(capped.moves, np.minimum(uncapped.moves, 25))
    index = int(capped.censored.argmax())
    assert capped.scores[index] == drop7.Game(index).play(uncapped.columns(index)[:25].tolist()).score


def test_slices_join_to_the_original():
    games = drop7.play_games("center", range(50))
    joined = Games.join([games.get_slice(0, 7), games.get_slice(7, 7), games.get_slice(7, 99)])
    assert are_games_equal(joined, games)
    assert joined.seconds == pytest.approx(games.seconds)


@pytest.mark.parametrize("seeds", [[], 7, [-1], [2**32], [0.5], range(2**32 - 1, 2**32 + 1), range(2**70)])
def test_invalid_seeds_are_rejected(seeds):
    with pytest.raises(drop7.InputError, match="seeds"):
        drop7.play_games("center", seeds)
