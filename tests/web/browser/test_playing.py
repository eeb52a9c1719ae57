"""Home, Play, Watch and Follow."""

import json

from numba.core import event

import drop7
from drop7.formats.rounds import get_gauntlet

from support.browser import (
    PHONE,
    click_button,
    click_link,
    download_game,
    expect,
    expect_advice,
    expect_board,
    expect_game,
    expect_on_screen,
    get_button,
    get_field,
    open_view,
    press_keys,
    start_game,
    upload_file,
)
from support.live_playground import list_games, make_sequence_file_content, play_game, put_game

COUNT_ANIMATIONS = """() => {
    const { animate } = Element.prototype;
    window.animationCount = 0;
    Element.prototype.animate = function (...args) { window.animationCount += 1; return animate.apply(this, args); };
}"""


def test_each_example_on_the_home_page_shows_its_rule(page):
    moves = []
    for number in range(6):
        with page.expect_response("**/api/try") as response:
            click_button(page, "Next rule") if number else open_view(page, "home")
        moves.append(response.value.json()["moves"][0])
    rows, columns, grays, chain, rise, end = moves
    assert (rows["waves"][0]["popped"], columns["waves"][0]["popped"]) == ([46], [45])
    assert (grays["waves"][0]["cracked"], grays["waves"][0]["revealed"]) == ([44], [46])
    assert (len(chain["waves"]), rise["rose"], end["game_over"]) == (2, True, True)


def test_play_takes_keys_mouse_and_touch_and_one_move_per_gesture(page):
    start_game(page, 42)
    press_keys(page, "12377u")
    get_button(page, "Column 5").dblclick()
    for _ in range(3):
        page.keyboard.down("1")  # repeats
    page.keyboard.up("1")
    get_button(page, "Column 7").tap()
    game = drop7.Game(42).play([0, 1, 2, 6, 4, 0, 6])
    expect_game(page, game)
    page.reload()
    expect_game(page, game)
    press_keys(page, "h")
    expect_advice(page, game.position)
    assert download_game(page)[0].columns == game.columns


def test_play_deals_gauntlets_and_sequence_files_with_hints(page, tmp_path):
    start_game(page, 1)
    get_field(page, "Rules").select_option("Gauntlet 03")
    click_button(page, "New game")
    press_keys(page, "45")
    expect_game(page, drop7.Game(script=get_gauntlet("gauntlet-03").script).play([3, 4]))

    get_field(page, "Rules").select_option("Sequence or round file")
    upload_file(page, tmp_path / "discs.json", json.dumps(make_sequence_file_content(2)))
    expect(page.get_by_text("discs.json")).to_be_visible()
    click_button(page, "New game")
    press_keys(page, "h")
    expect(page.locator(".ranking")).to_contain_text("Expected points")
    press_keys(page, "17")
    expect(page.locator(".ending")).to_contain_text("discs have run out")
    click_link(page, "Review game")
    expect(page.get_by_text("known in advance")).to_be_visible()
    expect(page.locator(".column-values .played b")).to_have_text("1")
    press_keys(page, ["End"])
    expect(page.locator(".score")).to_contain_text("after 2 moves")


def test_move_is_animated_unless_motion_is_reduced(page):
    page.evaluate(COUNT_ANIMATIONS)
    drop, pop, crack, rise = 1, 1, 1, 14
    for motion, expected_count in ("no-preference", drop + pop + crack + rise), ("reduce", 0):
        page.emulate_media(reduced_motion=motion)
        open_view(page, "play", position="8888888 next=2 rise=1")
        expect(page.locator(".clock")).to_have_text("rises in 1")
        page.evaluate("window.animationCount = 0")
        press_keys(page, "4")
        expect(page.locator(".score")).to_have_text("17,007 after 1 move")
        assert page.evaluate("window.animationCount") == expected_count


def test_watch_keeps_a_finished_game_and_space_plays_after_restart(page, client):
    open_view(page, "watch")
    get_field(page, "Policy").select_option("open-loop-beam")
    expect(page.locator(".plans tbody tr")).to_have_count(8)
    get_field(page, "Speed").select_option("No animation")
    click_button(page, "Step")
    expect_game(page, play_game("open-loop-beam", 42, 1))

    get_field(page, "Policy").select_option("center")
    click_button(page, "Restart")
    expect_game(page, drop7.Game(42))
    press_keys(page, " ")
    finished_game = play_game("center", 42)
    expect_game(page, finished_game)
    press_keys(page, [" ", "ArrowRight"])
    get_button(page, "Step").click(force=True)
    page.reload()
    expect_game(page, finished_game)
    assert [(game["player"], game["moves"]) for game in list_games(client)] == [
        ("center", finished_game.moves),
        ("open-loop-beam", 1),
    ]


def test_follow_on_a_phone_survives_reloads_and_takes_corrections(page):
    page.set_viewport_size(PHONE)
    open_view(page, "follow", position="8890888 next=1 rise=4")
    click_button(page, "Paint cracked gray")
    page.get_by_role("button", name="Column 5, row 1").tap()
    expect_board(page, "8890988")
    page.reload()
    expect_board(page, "8890988")
    expect_on_screen(page, ".board", "label:has-text('Rises after')", "text=Start following")
    click_button(page, "Start following")
    click_button(page, "Disc 7")
    expect_advice(page, drop7.Position("8890988", 7, 4))
    expect_on_screen(page, ".board", ".prompt .keypad")
    click_button(page, "Played column 4")
    click_button(page, "Revealed 5")
    click_button(page, "Missed it")
    expect_on_screen(page, ".board", ".guesses", "text=It matches")
    click_button(page, "Guess 2")
    click_button(page, "Paint 6")
    page.get_by_role("button", name="Column 5, row 1").tap()
    expect_board(page, "8850688")
    click_button(page, "It matches")
    expect(page.locator(".prompt")).to_contain_text("Which disc is next?")
    press_keys(page, "67u1")
    expect(page.locator(".score")).to_contain_text("after 2 moves")
    expect_board(page, "6000000/8850688")

    click_button(page, "Correct the opening")
    expect_board(page, "8890988")
    get_field(page, "Rises after").select_option("5")
    click_button(page, "Keep the moves")
    expect(page.locator(".clock")).to_have_text("rises in 3")
    click_button(page, "Correct board or clock")
    get_field(page, "Rises after").select_option("1")
    click_button(page, "It matches")
    expect(page.locator(".clock")).to_have_text("rises in 1")
    game, _ = download_game(page)
    assert (game.columns, game.opening_rise, game.rise, game.history[0].reveals) == ([3, 0], 5, 1, (5, None))


def test_follow_applies_a_queued_button_to_the_prompt_that_earlier_input_leads_to(page, client):
    put_game(client, "a", kind="followed", followed=[], board="8890988", rise=4)
    open_view(page, "follow")
    click_button(page, "Disc 7")
    click_button(page, "Played column 4")
    buttons = [get_button(page, name).element_handle() for name in ("Revealed 5", "Missed it")]
    page.evaluate("buttons => buttons.forEach((button) => button.click())", buttons)  # before any response
    click_button(page, "It matches")
    expect(page.locator(".prompt")).to_contain_text("Which disc is next?")
    game, _ = download_game(page)
    assert game.history[0].reveals == (5, None)


def test_confirming_the_last_board_of_a_followed_game_changes_nothing(page, client):
    opening = {"board": "6000000/8000000/8000000/8000000/8000000/8000000/8000000", "rise": 1}
    put_game(client, "a", kind="followed", followed=[{"disc": 4, "column": 6}], **opening)
    open_view(page, "follow")
    click_button(page, "Correct board or clock")
    click_button(page, "It matches")
    expect(page.locator(".prompt")).to_contain_text("The game is over")
    expect(page.locator(".score")).to_have_text("0 after 1 move")


def test_notice_shows_while_kernels_compile(page):
    routes = []
    page.route("**/api/library", lambda route: routes.append(route))
    with event.trigger_event("numba:compile"):
        open_view(page, "library")
        expect(page.locator("#compiling")).to_be_visible()
    routes[0].continue_()
    page.unroute("**/api/library")
    expect(page.locator("#compiling")).to_be_hidden()
