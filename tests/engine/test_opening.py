"""Random openings match the manual's algorithm in every interface."""

import pytest

import drop7

from support import oracle_engine as oracle


@pytest.mark.parametrize(
    ("ruleset", "gray_share"), [("blitz", 0), ("normal", 1 / 8), ("normal:gray_share=0.9", 0.9)]
)
def test_opening_matches_the_oracle(ruleset, gray_share):
    games = [drop7.Game(seed, ruleset) for seed in [*range(40), 2**32 - 1]]
    for game in games:
        assert game.board == oracle.deal_opening(game.seed, gray_share)
        assert (game.score, game.level, game.rise) == (0, 1, game.ruleset.get_level_length(1))
        assert game.next == oracle.deal_seeded_disc(game.seed, 0, gray_share)
    assert len({game.board for game in games}) == len(games)


@pytest.mark.parametrize("ruleset", ["blitz", "normal", "hardcore:opening=random"])
def test_runner_and_records_use_the_same_opening(ruleset):
    games = drop7.play_games("random", range(70), 1, ruleset=ruleset)
    for seed in (0, 1, 69):
        game = drop7.Game(seed, ruleset).play(games.columns(seed))
        assert game.game_over and game.score == games.scores[seed]
        loaded = drop7.parse_game(drop7.game_record(game))
        assert (loaded.opening_board, loaded.score, loaded.ruleset) == (
            game.opening_board,
            game.score,
            game.ruleset,
        )


def test_unseeded_game_with_a_random_opening_requires_a_board():
    with pytest.raises(drop7.InputError, match="needs a board"):
        drop7.Game.followed("normal")
    assert drop7.Game.followed("normal", board="0050000").rise == 30
