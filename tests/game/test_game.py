"""Stepping, copying, undoing and following games, and simulating single moves."""

import copy
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given

import drop7
from drop7 import Correction, Game, InputError, MissingReveal, Position, Script, simulate

from support.engine_cases import make_deterministic_settings, play_randomly, seeds, serialize_history

TWO_CRACKED = Position("8890988", 7, 5)  # a 7 in the gap pops, and opens both neighbours


def test_missing_reveal_names_the_next_cell():
    missing_cells = []
    for reveals in ([], [5]):
        with pytest.raises(MissingReveal) as raised:
            simulate(TWO_CRACKED, 3, reveals)
        missing_cells.append((raised.value.cell, raised.value.board[42:], len(raised.value.outcome.waves)))
    assert missing_cells == [(44, "8897988", 1), (46, "8857988", 1)]
    assert "column 5, row 1 from the bottom" in str(raised.value)
    assert pickle.loads(pickle.dumps(raised.value)).cell == 46
    assert simulate(TWO_CRACKED, 3, [5, 6]).position(next=2) == Position("8850688", 2, 4)


@pytest.mark.parametrize(
    ("column", "keys", "message"),
    [
        (7, {}, "the column must be"),
        (-1, {}, "the column must be"),
        (3, {"reveals": [5, 6, 7]}, "3 reveals are given, but the move uses 2"),
        (3, {"reveals": [5, 8]}, r"reveals\[1\]"),
        (3, {"reveals": [5, 6], "seed": 1}, "not both"),
        (3, {"seed": 2**32}, "the seed must be"),
    ],
)
def test_invalid_move_names_the_cause(column, keys, message):
    with pytest.raises(InputError, match=message):
        simulate(TWO_CRACKED, column, **keys)


@pytest.mark.parametrize(
    "duplicate", [Game.copy, copy.deepcopy, lambda game: pickle.loads(pickle.dumps(game))]
)
def test_copies_are_independent(duplicate):
    game = Game(7, "classic").play([0, 1, 2])
    duplicate_game = play_randomly(duplicate(game), random.Random(1))
    assert (game.moves, duplicate_game.game_over) == (3, True)
    assert serialize_history(game.play(duplicate_game.columns[3:])) == serialize_history(duplicate_game)


def test_undo_restores_each_earlier_state():
    game, states = Game(3), []
    while not game.game_over:
        states.append((game.position, game.score, game.level))
        game.step(game.position.legal_columns[game.moves % 2 - 1])
    with pytest.raises(InputError, match="the game is over"):
        game.step(0)
    while states:
        assert game.undo().before == states[-1][0]
        assert (game.position, game.score, game.level) == states.pop()
    with pytest.raises(InputError, match="no move to undo"):
        game.undo()


def test_rejected_move_changes_nothing():
    game = Game(script=Script([7]), board="8000000/" * 6 + "8890988")
    for column, message in (0, "is full"), (3, "number is not given"):
        with pytest.raises(InputError, match=message):
            game.step(column)
    assert (game.moves, game.next, game.rise) == (0, 7, 5)


def test_game_starts_on_the_opening_of_its_ruleset():
    assert Game(1, "classic:opening=0034000/0088000").board == "0" * 35 + "0034000" + "0088000"


@pytest.mark.parametrize(("discs", "moves"), [(3, 3), (40, 30)])
def test_running_out_of_discs_or_rows_is_not_a_loss(discs, moves):
    game = Game(ruleset="sequence", script=Script([8] * discs, [[1] * 7]))
    game.play(move % 7 for move in range(moves))
    assert (game.out_of_data, game.game_over) == (True, False)
    with pytest.raises(InputError, match="out of data"):
        game.step(0)


def test_games_are_thread_safe():
    def play(seed):
        return serialize_history(
            play_randomly(Game(seed, ["hardcore", "classic"][seed % 2]), random.Random(seed))
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(play, range(12))) == list(map(play, range(12)))


@make_deterministic_settings(15)
@given(seeds)
def test_followed_game_equals_the_played_game(seed):
    played, followed = play_randomly(Game(seed), random.Random(seed)), Game.followed()
    for outcome in played.history:
        followed.follow(outcome.disc, outcome.column, outcome.reveals)
    assert serialize_history(followed) == serialize_history(played)


def test_correction_replaces_a_missed_reveal():
    game = Game.followed(board="8890988", rise=1)
    outcome = game.follow(7, 3, [5], Correction("8850000/8888888"))
    assert (outcome.reveals, outcome.rose, outcome.points) == ((5, None), True, 7 + 17000)
    assert (game.board[35:], game.rise, game.level, game.game_over) == ("88500008888888", 5, 2, False)
    assert game.follow(6, 6).board[35:42] == "8850006"


def test_correction_ends_the_game_only_on_a_blocked_rise():
    blocked_board = "8000000/" * 6 + "8850688"
    game = Game.followed(board="8000000/" * 6 + "8890988", rise=1)
    assert game.copy().follow(7, 3, [], Correction(blocked_board, game_over=True)).game_over
    with pytest.raises(InputError, match="a game ends only"):
        game.follow(7, 3, [], Correction("8850688", game_over=True))
    with pytest.raises(InputError, match="floating"):
        Correction("8850688/0000000")


@pytest.mark.parametrize("blocked_rise_pays", [False, True])
@pytest.mark.parametrize("last_drop_clear_pays", [False, True])
@pytest.mark.parametrize(("board", "disc"), [("0000000", 1), ("0000000", 5), ("8000000/" * 7, 5)])
@pytest.mark.parametrize("rise", [1, 2])
def test_correction_to_the_true_board_changes_nothing(
    blocked_rise_pays, last_drop_clear_pays, board, disc, rise
):
    game = Game.followed(
        f"normal:{blocked_rise_pays=},{last_drop_clear_pays=}", board=board, rise=rise, level=3
    )
    expected = game.copy().follow(disc, 6)
    actual = game.follow(disc, 6, [], Correction(expected.board, expected.game_over))
    assert actual.as_dict() == expected.as_dict() | {"corrected": True}


def test_correction_can_set_the_rise_clock():
    game = Game.followed()
    with pytest.raises(InputError, match="the rise clock must be"):
        game.follow(5, 0, [], Correction("5000000/8888888", rise=6))
    game.follow(5, 0, [], Correction("5000000/8888888", rise=2))
    assert game.rise == drop7.parse_game(drop7.game_record(game)).rise == 2


def test_default_seeds_differ():
    assert len({drop7.Game().seed for _ in range(5)}) > 1
