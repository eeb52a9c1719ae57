"""The engine matches drop7-bench's outputs, its test vectors, and a game played on the shipped app."""

import json

import pytest

import drop7
from drop7.engine.rng import derive_reveal_seed, draw_mulberry32, hash32, word_to_disc
from drop7.game.outcome import FullColumnError

from support.command_line import run_json_command
from support.reference_data import get_reference_path, read_reference_lines


def test_hash_and_stream_test_vectors():
    assert (hash32(1), hash32(0xFFFFFFFF)) == (0x688990C0, 0x6768824A)
    assert [draw_mulberry32(1, number) for number in (1, 2, 3)] == [2693262067, 11749833, 2265367787]
    assert derive_reveal_seed(42, 0) == 0x812C27F3
    assert [word_to_disc(draw_mulberry32(0x812C27F3, number)) for number in (1, 2, 3, 4)] == [4, 2, 4, 6]
    game = drop7.Game(42).play([0, 1, 2, 3, 4, 5, 6, 0, 1, 2])
    assert [outcome.disc for outcome in game.history] == [3, 5, 4, 2, 5, 5, 2, 3, 3, 1]


def test_reference_moves():
    for case in read_reference_lines("moves"):
        position = drop7.Position(case["board"], case["next"], case["rise"])
        if not case["legal"]:
            with pytest.raises(FullColumnError):
                drop7.simulate(position, case["column"])
            continue
        outcome = drop7.simulate(position, case["column"], case["reveals"])
        actual = {
            "board_after": outcome.board,
            "score_delta": outcome.points,
            "waves": [
                [wave.depth, len(wave.popped), len(wave.revealed), wave.points] for wave in outcome.waves
            ],
            "rise_after": outcome.rise,
            "rose": outcome.rose,
            "game_over": outcome.game_over,
            "cleared_board": outcome.cleared_board,
            "reveals": list(outcome.reveals),
        }
        assert actual == {key: case[key] for key in actual}


def test_reference_seeded_games():
    for case in read_reference_lines("seeded-games"):
        game = drop7.Game(case["seed"]).play(case["columns"])
        actual = {
            "discs": [outcome.disc for outcome in game.history],
            "score": game.score,
            "moves": game.moves,
            "level": game.level,
            "game_over": game.game_over,
            "final_board": game.board,
            "longest_chain": game.longest_chain,
            "revealed": sum(len(outcome.reveals) for outcome in game.history),
        }
        assert actual == {key: case[key] for key in actual}


def test_waltons_59_moves(tmp_path):
    moves, discs = (
        get_reference_path("real-game/walton-59-moves.json"),
        get_reference_path("real-game/sequence-discs.json"),
    )
    replayed = run_json_command("replay", moves, "--sequence", discs, "--save", tmp_path / "walton.json")
    assert (replayed["moves"], replayed["waves"][-1], replayed["points"][-1]) == (59, 29, 367087)
    recomputed = json.loads(moves.read_text())["recomputed"]
    assert (replayed["waves"], replayed["board"]) == (recomputed["wavesPerMove"], recomputed["finalBoard"])
    assert replayed["score"] == recomputed["scoreAfterEachMove"][-1]
    assert run_json_command("replay", tmp_path / "walton.json") == replayed
