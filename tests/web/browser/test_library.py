"""No sequence of tabs, reloads, restarts or new games loses a game."""

import json
import re

import drop7
from drop7.formats.record_writer import game_record, serialize_game

from support.browser import (
    click_button,
    click_link,
    download_game,
    expect,
    expect_board,
    expect_game,
    get_field,
    open_view,
    press_keys,
    start_game,
    upload_file,
)
from support.live_playground import MARKUP, list_games, play_game, put_game, start_playground


def test_move_in_a_stale_tab_loads_the_newer_game(page, client):
    start_game(page, 42)
    put_game(client, get_latest_id(client, "played"), 1, seed=42, columns=[0, 1, 2])  # as another tab would
    press_keys(page, "7")
    expect(page.locator("#error")).to_contain_text("continued in another tab")
    expect_game(page, drop7.Game(42).play([0, 1, 2]))
    press_keys(page, "5")
    expect_game(page, drop7.Game(42).play([0, 1, 2, 4]))

    put_game(client, "followed", kind="followed", followed=[])
    open_view(page, "follow")
    expect(page.locator(".prompt")).to_contain_text("Which disc is next?")
    put_game(client, "followed", 1, kind="followed", followed=[{"disc": 5, "column": 2}])
    press_keys(page, "6")
    expect_board(page, "0050000/8888888")
    assert [game["moves"] for game in list_games(client)] == [1, 4]


def get_latest_id(client, kind):
    return client.get("/api/library/latest", params={"kind": kind}).json()["state"]["entry"]["id"]


def test_new_games_leave_the_old_one_to_resume_rename_download_delete_and_import(page, tmp_path):
    start_game(page, 42)
    press_keys(page, "123")
    game = drop7.Game(42).play([0, 1, 2])
    expect_game(page, game)
    for _ in range(2):
        open_view(page, "play", position="0050000/8888888 next=4 rise=2")
        expect(page).to_have_url(re.compile(r"game=\w+$"))
    click_link(page, "Library")
    expect(page.locator(".entry")).to_have_count(1)
    page.get_by_role("button", name="Rename").click()
    page.get_by_label("Name", exact=True).fill(MARKUP)
    click_button(page, "Save")
    downloaded_game, filename = download_game(page, f"Download {MARKUP}")
    assert (downloaded_game.columns, "img src=x" in filename) == (game.columns, True)
    click_button(page, f"Delete {MARKUP}")
    expect(page.locator(".entry")).to_contain_text("Deleted")
    upload_file(page, tmp_path / "again.json", serialize_game(downloaded_game))
    click_link(page, "Resume in Play")
    expect_game(page, game)
    press_keys(page, "7")
    expect(page.locator(".score")).to_contain_text("after 4 moves")


def test_undo_of_a_finished_game_keeps_its_score_in_the_library(page, client):
    game = play_game("center", 3)
    put_game(client, "a", seed=3, columns=game.columns)
    open_view(page, "play")
    expect(page.locator(".ending")).to_contain_text("the board had to rise, but column")
    press_keys(page, "u")
    expect(page.locator(".score")).to_contain_text(f"after {game.moves - 1} moves")
    click_link(page, "Library")
    expect(page.locator(".listing tbody td")).to_have_text(["1", f"{game.score:,}", f"{game.score:,}"])
    expect(page.locator(".entry")).to_have_count(2)


def test_games_in_browser_storage_of_version_0_1_are_migrated_once(page, client):
    followed_game = {"ruleset": "hardcore", "board": "8890988".rjust(49, "0"), "rise": 3, "level": None}
    items = {
        "play": {"ruleset": "classic", "seed": 1, "columns": [3]},
        "play-before": {"ruleset": "hardcore", "seed": 2, "columns": [3, 3]},
        "watch": {"ruleset": "hardcore", "seed": 3, "columns": [0, 1, 2]},
        "review": {"record": game_record(play_game("center", 4, 4))},
        "follow": {
            "game": followed_game | {"followed": []},
            "move": {"disc": 7, "column": 3, "reveals": [5]},
        },
        "follow-before": {"game": {"ruleset": "chess", "followed": []}},
    }
    for key, value in items.items():
        page.evaluate(
            "([key, text]) => localStorage.setItem(`drop7-playground-v1:${key}`, text)",
            [key, json.dumps(value)],
        )
    open_view(page, "library")
    page.reload()
    expect(page.locator(".entry")).to_have_count(5)
    expect(page.locator("p.error")).to_contain_text("follow-before")
    assert sorted(game["moves"] for game in list_games(client)) == [0, 1, 2, 3, 4]
    page.get_by_role("button", name="Delete hardcore-watched").click()
    expect(page.get_by_text("Deleted")).to_be_visible()
    page.reload()
    expect(page.locator(".entry")).to_have_count(4)
    open_view(page, "follow")
    expect(page.locator(".prompt")).to_contain_text("column 5, row 1")
    open_view(page, "play")
    expect_game(page, drop7.Game(1, "classic").play([3]))
    expect(get_field(page, "Rules")).to_have_value("classic")


def test_game_survives_a_server_restart_and_a_change_of_port(page, tmp_path):
    with start_playground(tmp_path) as first:
        page.goto(first.link)
        start_game(page, 42)
        press_keys(page, "1")
        expect_game(page, drop7.Game(42).play([0]))
        open_view(page, "runs")
    open_view(page, "play")
    expect(page.locator("#offline")).to_be_visible()
    press_keys(page, "777")  # ignored, since no board is visible
    with start_playground(tmp_path, port=first.base_url.port), start_playground(tmp_path) as other_port:
        expect_game(page, drop7.Game(42).play([0]))
        expect(page.locator("#offline")).to_be_hidden()
        press_keys(page, "2")
        expect_game(page, drop7.Game(42).play([0, 1]))
        page.goto(f"{other_port.link}#/play")
        expect_game(page, drop7.Game(42).play([0, 1]))
