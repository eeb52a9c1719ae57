"""The main flows in Firefox. The other browser tests use Chromium."""

import shutil

import pytest

import drop7

from support.firefox import start_firefox, wait_until
from support.live_playground import put_game

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


@pytest.mark.skipif(not FIREFOX, reason="there is no firefox on PATH")
def test_main_flows_work_in_firefox(client, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    name = put_game(client, "a", seed=42).json()["entry"]["name"]
    game, file = drop7.Game(42).play([0, 1, 4]), downloads / f"{name}.json"
    with start_firefox(FIREFOX, tmp_path_factory.mktemp("profile"), downloads) as firefox:
        firefox.open_url(client.link)
        firefox.click_element("a", "Start playing")
        firefox.find_element(".score", "after 0 moves")
        firefox.press_keys("12")
        firefox.click_element("button", "Column 5")
        firefox.find_element(".score", "after 3 moves")
        firefox.click_element("button", "Download")
        wait_until(lambda: file.exists() and file.stat().st_size)
        assert drop7.load_game(file).board == game.board

        firefox.click_element("nav a", "Library")
        firefox.click_element("button", "Delete")
        firefox.find_element(".entry", "Deleted")
        firefox.upload_file(file)
        firefox.click_element(".entry a", "Review")
        firefox.find_element(".lead", "You lasted 3")

        firefox.click_element("nav a", "Watch")
        firefox.find_element(".ranking")
        firefox.click_element("button", "Step")
        firefox.find_element(".score", "after 1 move")

        firefox.click_element("nav a", "Follow")
        firefox.find_element(".grid .disc")
        firefox.click_element("button", "Start following")
        firefox.find_element(".prompt", "Which disc")
        firefox.press_keys("54")
        firefox.find_element(".score", "after 1 move")

        firefox.click_element("nav a", "Analyse")
        firefox.find_element(".ranking")
        firefox.click_element("button", "Column 3, row 4")
        firefox.find_element(".disc.invalid")

        firefox.click_element("nav a", "See why")
        firefox.find_element("main:has(.plans):has(.tree):not(:has(.comparison td.muted))")
        firefox.click_element("button", "Column 2 on tape 1")
        firefox.find_element("dialog .terms", "Death penalty")
        # Leaving a view cancels its requests, and Firefox may log that although the page handles it.
        assert [error for error in firefox.errors if not error.startswith("AbortError")] == []
