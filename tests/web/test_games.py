import json

import pytest

import drop7
from drop7.formats.record_writer import serialize_game
from drop7.formats.rounds import get_gauntlet

from support.live_playground import make_sequence_file_content, post_json, put_game

FULL_COLUMN = "6000000/8000000/8000000/8000000/8000000/8000000/8000000"
EDITOR_FIELDS = {"next": 6, "rise": 4, "ruleset": "classic", "level": 3}


@pytest.mark.parametrize("ruleset", ["hardcore", "classic:gray_share=0.3", "normal"])
def test_state_timeline_and_download_equal_the_engines(client, ruleset):
    game = drop7.Game(42, ruleset).play([0, 1, 2, 3, 4, 5, 6, 3])
    spec = {"ruleset": ruleset, "seed": "0x2a", "columns": game.columns}
    state = put_game(client, "a", **spec).json()
    assert drop7.Position.parse(state["snapshot"]["position"]) == game.position
    assert (state["entry"]["game"]["seed"], state["snapshot"]["score"]) == (42, game.score)
    assert state["last_move"] == json.loads(json.dumps(game.history[-1].as_dict()))
    assert post_json(client, "download", **spec)["text"] == serialize_game(game)
    snapshots = post_json(client, "timeline", **spec)["snapshots"]
    assert [snapshot["board"] for snapshot in snapshots[1:]] == [outcome.board for outcome in game.history]


def test_game_starts_from_a_position(client):
    position = "0000067/0160629/3994988/8888888 next=1 rise=3"
    state = put_game(client, "a", **post_json(client, "game/from", position=position)).json()
    assert (state["snapshot"]["position"], state["entry"]["mode_label"]) == (
        position,
        "Hardcore, from a position",
    )


def test_gauntlet_and_sequence_file_deal_their_scripts(client):
    expected = drop7.Game(script=get_gauntlet("gauntlet-02").script).play([3, 3, 2])
    state = put_game(client, "a", round="gauntlet-02", columns=expected.columns).json()
    assert state["snapshot"]["position"] == str(expected.position)

    spec = client.post("/api/script?filename=mine.json", json=make_sequence_file_content(3)).json()
    snapshot = put_game(client, "b", **spec, columns=[0, 3, 6]).json()["snapshot"]
    assert (snapshot["game_over"], snapshot["ending"]) == (
        False,
        "The discs have run out, which is not a loss.",
    )
    error = client.post("/api/script?filename=notes.txt", content=b"hello").json()["error"]
    assert "'notes.txt' is not a Sequence file or a scripted round" in error


def test_follow_asks_for_each_reveal_and_stores_a_correction(client):
    game, move = {"board": "8890988", "rise": 5, "followed": []}, {"disc": 7, "column": 3}
    assert post_json(client, "follow", game=game, move=move)["missing"]["cell"] == 44
    response = post_json(client, "follow", game=game, move=move | {"reveals": [5]})
    assert response["missing"]["cell"] == 46
    assert "8850688".rjust(49, "0") in [guess["corrected_board"] for guess in response["guesses"]]
    corrected_move = move | {"reveals": [5], "corrected_board": "8850688", "corrected_rise": 2}
    game["followed"] = [post_json(client, "follow", game=game, move=corrected_move)["move"]]
    saved_game = drop7.parse_game(post_json(client, "download", **game)["text"])
    assert (saved_game.board, saved_game.rise) == ("8850688".rjust(49, "0"), 2)


def test_unchanged_board_neither_becomes_a_correction_nor_revives_the_game(client):
    game = {"board": FULL_COLUMN, "rise": 1, "followed": []}
    board = drop7.Game.followed(board=FULL_COLUMN, rise=1).follow(4, 6).board
    move = {"disc": 4, "column": 6, "corrected_board": board}
    assert (
        post_json(client, "follow", game=game, move=move | {"game_over": True})["move"]["corrected_board"]
        is None
    )
    assert (
        "cannot have risen" in client.post("/api/follow", json={"game": game, "move": move}).json()["error"]
    )


@pytest.mark.parametrize(
    ("text", "prefers_text", "expected"),
    [
        ("..6....\r\n8888888", True, "0060000/8888888 next=6 rise=4 level=3 ruleset=classic"),
        ("8888888 rise=20", True, "8888888 next=6 rise=20 level=3 ruleset=classic"),
        ("8888888 next=1 rise=2", True, "8888888 next=1 rise=2"),
        ("8888888 next=1 rise=2", False, "8888888 next=6 rise=4 level=3 ruleset=classic"),
    ],
)
def test_board_text_changes_only_the_fields_that_it_gives(client, text, prefers_text, expected):
    response = post_json(client, "board", text=text, prefers_text=prefers_text, **EDITOR_FIELDS)
    assert response["snapshot"]["position"] == expected


@pytest.mark.parametrize(
    ("changes", "cause", "cells"),
    [
        ({"text": "2000000/8888888"}, "should already have popped", [35]),
        ({"text": "5500000/0000000"}, "floating", [35, 36]),
        ({"text": "88888x8"}, "'x'", []),
        ({"text": "8888888", "ruleset": "hardcore", "rise": 12}, "12", []),
    ],
)
def test_invalid_board_keeps_its_fields_and_names_the_discs(client, changes, cause, cells):
    response = post_json(client, "board", **EDITOR_FIELDS | changes)
    assert cause in response["error"]
    assert response["cells"] == cells
    assert response["fields"] == {name: (EDITOR_FIELDS | changes)[name] for name in EDITOR_FIELDS}
