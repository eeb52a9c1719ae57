"""A real playground server on loopback, and saved runs for it."""

import threading
from contextlib import contextmanager

import pytest

import drop7

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")

MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def start_playground(library_directory, **options):
    """Yield an HTTP client of a new server, with its `link`, `owner_link` and `library` as attributes."""
    from drop7.web.library import GameLibrary
    from drop7.web.server import Playground

    library = GameLibrary(library_directory).initialize()
    playground = Playground(library, **options)
    thread = threading.Thread(target=playground.run, daemon=True)
    thread.start()
    link = playground.links[0]
    try:
        with httpx.Client(base_url=link.partition("?")[0], timeout=300, trust_env=False) as client:
            client.link, client.owner_link, client.library = link, playground.owner_links[0], library
            yield client
    finally:
        playground.server.should_exit = True
        thread.join()


def post_json(client, path, /, **body):
    response = client.post(f"/api/{path}", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def put_game(client, game_id, revision=0, kind="played", **game):
    return client.put(
        f"/api/library/games/{game_id}", json={"kind": kind, "revision": revision, "game": game}
    )


def list_games(client):
    return client.get("/api/library").json()["games"]


def save_runs(directory):
    drop7.compare("center", "random", games=30, seed=5, workers=1, out=directory / "first")
    drop7.compare("center", games=2, workers=1, max_moves=3, out=directory / "more" / MARKUP)
    return directory


def play_game(policy, seed, max_moves=2000, ruleset="hardcore"):
    game, player = drop7.Game(seed, ruleset), drop7.policy(policy)
    while not game.game_over and game.moves < max_moves:
        game.step(player.decide(game.position).column)
    return game


def make_sequence_file_content(disc_count=12):
    discs = [8 if index % 5 == 4 else 1 + index * 3 % 7 for index in range(disc_count)]
    hidden_numbers = [4 if disc == 8 else None for disc in discs]
    return {"discs": discs, "dropLatentValues": hidden_numbers, "coveredRows": [[6, 4, 5, 7, 5, 1, 3]] * 2}
