"""Analyse, See why, Review and Runs."""

import re

import pytest

import drop7
from drop7.formats.record_writer import serialize_game

from support.browser import (
    LANDSCAPE,
    PHONE,
    click_button,
    click_link,
    expect,
    expect_advice,
    expect_board,
    expect_game,
    expect_on_screen,
    get_field,
    open_view,
    parse_numbers,
    press_keys,
    upload_file,
)
from support.live_playground import MARKUP, play_game

POSITION = "0000067/0160629/3994988/8888888 next=1 rise=3"


def test_analyse_paints_in_any_order_and_marks_invalid_discs(page):
    page.set_viewport_size(PHONE)
    open_view(page, "analyse", position="8888888 next=5 rise=2")
    expect_advice(page, drop7.Position("8888888", 5, 2))
    click_button(page, "Paint 6")
    click_button(page, "Column 3, row 3: empty")
    expect(page.locator(".disc.invalid")).to_have_text("6")
    expect(page.locator(".ranking, .column-values .meter")).to_have_count(0)
    expect_on_screen(page, ".board", ".board-error")
    press_keys(page, ["ArrowDown", "9"])
    position = drop7.Position("0060000/0090000/8888888", 5, 2)
    expect_advice(page, position)
    link = get_field(page, "Link to this position").input_value()
    click_button(page, "Empty board")
    expect_board(page, "0")
    page.goto(link)
    expect_advice(page, position)


def test_analyse_never_changes_input_to_make_it_valid(page):
    open_view(page, "analyse", position="8888888 next=3 rise=12 ruleset=sequence")
    expect(page.locator(".ranking")).to_contain_text("Expected points")
    get_field(page, "Rules").select_option("Hardcore")
    expect(page.locator(".board-error")).to_contain_text("12")
    expect(get_field(page, "Rises after")).to_have_value("12")

    get_field(page, "Board as text").fill("..6.x..\n8888888")
    expect(page.locator(".board-error")).to_contain_text("'x'")
    get_field(page, "Rises after").select_option("2")
    page.reload()
    expect(page.locator(".board-error")).to_contain_text("'x'")
    expect(get_field(page, "Board as text")).to_have_value("..6.x..\n8888888")
    get_field(page, "Board as text").fill("..6....\n8888888")
    expect_advice(page, drop7.Position("0060000/8888888", 3, 2))


def test_see_why_opens_tapes_scenarios_and_trees(page):
    page.set_viewport_size(PHONE)
    position, rollout = drop7.Position.parse(POSITION), drop7.policy("rollout")
    open_view(page, "why", position=POSITION)
    expect(page.locator(".comparison .picked")).to_have_count(6)
    expect(page.locator(".comparison")).to_contain_text("No value for column")
    value = rollout.decide(position).details.returns[2][1]
    cell = page.get_by_role("button", name="Column 3 on tape 2")
    cell.tap()
    expect(page.locator(".terms .chosen td")).to_have_text(f"{value:,.0f}".replace("-", "−"))
    *terms, total = parse_numbers(page.locator(".terms td"))
    assert sum(terms) == total
    expect_on_screen(page, "dialog .board", "dialog .terms")
    click_button(page, "Last move")
    expect_board(page, rollout.future(position, 2, 1)[-1].board)
    click_button(page, "Close")
    expect(cell).to_be_in_viewport()

    plan = drop7.policy("open-loop-beam").decide(position).details.plan
    page.get_by_role("button", name="Open plan").first.click()
    get_field(page, "Scenario").select_option(index=3)
    expect(page.locator(".terms .chosen td")).to_have_text(f"{plan.utilities[3]:,.0f}".replace("-", "−"))
    press_keys(page, ["Escape"])

    page.locator(".tree .chosen button").click()
    page.locator(".tree:has-text('Chance') button").first.click()
    expect(page.locator(".breadcrumbs li")).to_have_count(3)

    page.get_by_text("Paste a position").click()
    get_field(page, "Board as text").fill("0050000/8888888")
    expect(page).to_have_url(re.compile("0050000%2F8888888.next%3D1.rise%3D3$"))
    page.get_by_label("Another policy").fill(MARKUP)
    click_button(page, "Add policy")
    expect(page.locator(".comparison .error")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0


def test_first_click_on_redraw_after_typing_counts_and_survives_a_reload(page):
    page.evaluate("""localStorage.setItem("drop7-playground-v1:compared", "[]")""")
    open_view(page, "why", position=POSITION)
    expect(page.locator(".tapes tbody tr")).to_have_count(7)
    get_field(page, "horizon").fill("3")
    get_field(page, "width").fill("2")  # shortens the card above the button
    page.get_by_role("button", name="Redraw 100 times").last.click(delay=300)
    counts = page.locator(".redraws tr[aria-busy=false]")
    expect(counts.locator("th")).to_have_text("rollout:horizon=3")
    expected_counts = parse_numbers(counts.locator("td"))
    page.reload()
    expect(counts).to_have_count(1)
    assert parse_numbers(counts.locator("td")) == expected_counts
    assert sum(expected_counts) == 100


def test_review_adds_up_survives_a_bad_upload_and_retries_on_a_phone(page, tmp_path):
    page.set_viewport_size(PHONE)
    game = play_game("center", 3)
    open_view(page, "review")
    upload_file(page, tmp_path / "game.json", serialize_game(game))
    expect(page.locator(".lead")).to_contain_text(f"You lasted {game.moves}")
    *terms, result = parse_numbers(page.locator(".breakdown .term .amount"))
    assert result == game.moves == pytest.approx(sum(terms))

    upload_file(page, tmp_path / "notes.json", MARKUP)
    expect(page.locator("p.error")).to_contain_text("'notes.json' cannot be opened")
    expect(page.locator(".graph rect.cost")).to_have_count(game.moves)

    retry_button = page.get_by_role("button", name="Retry move").first
    move = game.history[int(retry_button.get_attribute("aria-label").split()[-1]) - 1]
    retry_button.click()
    expect_board(page, move.before.board)
    expect_on_screen(page, ".board", ".retry")
    best_column = drop7.policy("best").for_analysis().decide(move.before).column
    press_keys(page, str(best_column + 1))
    expect(page.locator(".retry")).to_contain_text(f"Column {best_column + 1} is the best.")
    expect_on_screen(page, ".board", ".retry")
    page.set_viewport_size(LANDSCAPE)
    retry_button.click()
    expect_on_screen(page, ".board", ".retry")
    press_keys(page, ["End"])
    expect_game(page, game)


def test_runs_show_warnings_reports_and_the_same_move_after_a_reload(page):
    open_view(page, "runs")
    click_link(page, f"more/{MARKUP}")
    expect(page.locator(".warning").filter(has_text="≥")).to_be_visible()
    click_link(page, "All runs")
    click_link(page, "first")
    expect(page.get_by_text("Game 1 of center")).to_be_visible()
    click_button(page, "Later")
    page.get_by_role("row", name=re.compile("^15 19 ")).get_by_role("button").last.click()
    expect(page.get_by_text("Game 15 of random")).to_be_visible()
    page.get_by_role("slider").fill("6")
    expect(page).to_have_url(re.compile("move=6$"))
    page.reload()
    expect_game(page, play_game("random", 19, 6))

    with page.expect_popup() as popup:
        click_link(page, "Open report")
    with popup.value as report:
        expect(report.get_by_text("drop7 compare center random")).to_be_visible()
