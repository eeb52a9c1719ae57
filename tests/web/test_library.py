import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import fmean

import pytest

import drop7
from drop7.formats.record_writer import serialize_game

from support.command_line import run_failing_command
from support.live_playground import httpx, list_games, play_game, post_json, put_game, start_playground


def import_game(client, content, filename="my game.json"):
    return client.post("/api/library/import", params={"filename": filename}, content=content).json()


def test_stale_revision_is_rejected_and_a_retry_is_not(client):
    seed = put_game(client, "a").json()["entry"]["game"]["seed"]
    assert put_game(client, "a").json()["entry"]["game"]["seed"] == seed
    assert [
        put_game(client, "a", 1, seed=seed, columns=[3]).json()["entry"]["revision"] for _ in range(2)
    ] == [2, 2]
    assert put_game(client, "a", 1, seed=seed, columns=[5]).status_code == 409
    assert client.delete("/api/library/games/a?revision=1").status_code == 409
    assert client.get("/api/library/games/a").json()["entry"]["game"]["columns"] == [3]


def test_one_of_several_concurrent_saves_wins(client):
    put_game(client, "a", seed=1)
    with ThreadPoolExecutor(7) as pool:
        responses = list(
            pool.map(lambda column: put_game(client, "a", 1, seed=1, columns=[column]), range(7))
        )
    assert sorted(response.status_code for response in responses) == [200] + [409] * 6


def test_statistics_cover_the_players_finished_games_by_mode(client):
    games = [play_game("center", seed) for seed in range(3)]
    for game in games:
        put_game(client, game.seed, seed=game.seed, columns=game.columns)
    put_game(client, "unfinished", seed=9, columns=[3])
    put_game(client, "watched", kind="watched", seed=7, columns=play_game("center", 7).columns)
    put_game(
        client,
        "classic",
        ruleset="classic",
        seed=1,
        columns=play_game("center", 1, ruleset="classic").columns,
    )
    library = client.get("/api/library").json()
    classic, hardcore = library["statistics"]
    scores = [game.score for game in games]
    assert (hardcore["game_count"], hardcore["mean"], hardcore["best"]) == (3, fmean(scores), max(scores))
    assert hardcore["low"] < hardcore["mean"] < hardcore["high"]
    assert (classic["mode_label"], classic["game_count"]) == ("Classic", 1)
    assert len({entry["name"] for entry in library["games"]}) == 6


def test_game_is_renamed_deleted_and_restored(client):
    for game_id in "ab":
        put_game(client, game_id, seed=1, columns=[3])
    assert client.patch("/api/library/games/a", json={"name": " First "}).status_code == 200
    assert "already called" in client.patch("/api/library/games/b", json={"name": "First"}).json()["error"]
    client.delete("/api/library/games/a?revision=1")
    assert client.get("/api/library/games/a").status_code == 404
    post_json(client, "library/games/a/restore")
    assert client.get("/api/library/games/a").json()["entry"]["name"] == "First"


@pytest.mark.parametrize("method", ["restore", "save"])
def test_restored_game_gets_a_unique_name(client, method):
    for game_id in "ab":
        put_game(client, game_id, seed=1, columns=[3])
    client.patch("/api/library/games/a", json={"name": "First"})
    client.delete("/api/library/games/a?revision=1")
    client.patch("/api/library/games/b", json={"name": "First"})
    if method == "restore":
        post_json(client, "library/games/a/restore")
    else:
        put_game(client, "a", seed=1, columns=[3])
    names = {entry["id"]: entry["name"] for entry in client.get("/api/library").json()["games"]}
    assert names == {"a": "First-2", "b": "First"}


@pytest.mark.parametrize("ruleset", ["hardcore", "normal"])
def test_imported_game_is_stored_once_and_can_be_played_on(client, ruleset):
    game = play_game("center", 4, max_moves=12, ruleset=ruleset)
    content = serialize_game(game).replace("\n", "\r\n").encode("utf-8-sig")
    first, second = import_game(client, content), import_game(client, content)
    assert (first["name"], first["is_new"], second["id"], second["is_new"]) == (
        "my game",
        True,
        first["id"],
        False,
    )

    stored_spec = client.get(f"/api/library/games/{first['id']}").json()["entry"]["game"]
    spec = post_json(client, "game/convert?kind=played", **stored_spec)
    snapshot = put_game(client, "a", **spec).json()["snapshot"]
    assert (snapshot["board"], snapshot["score"], snapshot["rise"]) == (game.board, game.score, game.rise)
    continued = drop7.parse_game(post_json(client, "download", **spec | {"columns": [0]})["text"])
    assert (continued.columns, continued.history[-1].disc) == ([*game.columns, 0], snapshot["next"])


@pytest.mark.parametrize(
    "content", [b"", b"\x89PNG\xff", b'{"format": "chess"}', serialize_game(drop7.Game(1))]
)
def test_import_error_names_the_file_and_the_expected_format(client, content):
    error = import_game(client, content, "photo.json")["error"]
    assert error.startswith("'photo.json' cannot be opened")
    assert "should be a recorded game" in error
    assert list_games(client) == []


def test_migration_keeps_a_move_that_was_being_corrected(client):
    last_move = {"disc": 7, "column": 3, "reveals": [5, 6]}
    game = {"ruleset": "hardcore", "board": "8890988", "rise": 5, "level": None, "followed": []}
    value = {"game": game, "move": last_move, "draft": "8850588".rjust(49, "0"), "fixing": last_move}
    game_id = post_json(client, "library/migrate", key="follow", value=value)["id"]
    assert not post_json(client, "library/migrate", key="follow-before", value=value)["is_new"]
    entry = client.get(f"/api/library/games/{game_id}").json()["entry"]
    assert (entry["moves"], entry["view_state"]["correction"]["corrected_board"]) == (1, value["draft"])
    assert client.post("/api/library/migrate", json={"key": "follow", "value": {}}).status_code == 400


def test_guests_see_neither_the_owners_games_nor_each_others(tmp_path, monkeypatch):
    with (
        start_playground(tmp_path, host="127.0.0.1") as owner,
        httpx.Client(base_url=owner.base_url, trust_env=False) as guest,
        httpx.Client(base_url=owner.base_url, trust_env=False) as other_guest,
    ):
        for user, link in (owner, owner.owner_link), (guest, owner.link), (other_guest, owner.link):
            user.get(link)
        put_game(owner, "a", seed=1, columns=[3])
        assert guest.get("/api/library/games/a").status_code == 404
        guest.delete("/api/library/games/a?revision=1")
        put_game(guest, "a", seed=1, columns=[3, 3])
        assert [[game["moves"] for game in list_games(user)] for user in (owner, guest, other_guest)] == [
            [1],
            [2],
            [],
        ]

        monkeypatch.setattr("drop7.web.library.MAX_GUEST_BYTES", 2000)
        assert "limit" in put_game(other_guest, "b").json()["error"]
        assert put_game(owner, "b").status_code == 200
        with start_playground(tmp_path, host="127.0.0.1") as restarted:
            guest.base_url = restarted.base_url
            guest.get(restarted.link)
            assert [game["moves"] for game in list_games(guest)] == [2]


def test_corrupt_or_newer_library_is_rejected_and_left_unchanged(tmp_path):
    path = tmp_path / "library.sqlite3"
    with closing(sqlite3.connect(path, autocommit=True)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "format version is 2" in run_failing_command("serve", "--port", 0, "--library", tmp_path)
    path.write_text("corrupt " * 100)
    assert "library.sqlite3" in run_failing_command("serve", "--port", 0, "--library", tmp_path)
    assert path.read_text() == "corrupt " * 100
