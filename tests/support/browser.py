"""Actions and assertions on a Playwright page of the playground."""

import re
from pathlib import Path
from urllib.parse import urlencode

import pytest

import drop7

expect = pytest.importorskip("playwright.sync_api").expect

TIMEOUT_MS = 120_000  # a kernel may have to compile
AXE_PATH = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
DESKTOP = {"width": 1100, "height": 750}
PHONE = {"width": 390, "height": 720}
SMALL_PHONE = {"width": 320, "height": 640}
LANDSCAPE = {"width": 720, "height": 390}

READ_BOARD = """() => {
    const cells = Array(49).fill(0);
    const grid = [...document.querySelectorAll(".grid-area")].at(-1);
    for (const disc of grid?.querySelectorAll(".disc") ?? []) {
        const getCoordinate = (name) => Number(disc.style.getPropertyValue(name));
        cells[7 * getCoordinate("--y") + getCoordinate("--x")] = disc.classList[1][1];
    }
    return cells.join("");
}"""


def open_view(page, view, **params):
    page.goto(f"{page.url.partition('#')[0]}#/{view}?{urlencode(params)}")
    expect(page.locator("main")).to_have_attribute("data-view", view)


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def click_button(page, name):
    get_button(page, name).click()


def click_link(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def get_field(page, label):
    return page.locator(f"label:has(> span:text-is('{label}')) > :is(input, select, textarea)")


def press_keys(page, keys):
    for key in keys:
        page.keyboard.press(key)


def start_game(page, seed):
    open_view(page, "play")
    expect(page.get_by_text("This game:")).to_be_visible()
    get_field(page, "Seed").fill(str(seed))
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"seed {seed}.")).to_be_visible()


def upload_file(page, path, content):
    path.write_text(content)
    page.set_input_files("input[type=file]", path)


def download_game(page, button_name="Download"):
    """Return the downloaded game and its file name."""
    with page.expect_download() as download:
        click_button(page, button_name)
    return drop7.load_game(download.value.path()), download.value.suggested_filename


def expect_board(page, board):
    page.wait_for_function(f"board => ({READ_BOARD})() === board", arg=board.replace("/", "").rjust(49, "0"))


def expect_game(page, game):
    expect(page.locator(".score")).to_have_text(re.compile(f"^{game.score:,} after {game.moves} move"))
    expect_board(page, game.board)


def expect_advice(page, position):
    decision = drop7.policy("best").for_analysis().decide(position)
    expect(page.locator(".column-values span")).to_have_text(
        [f"{life:.1f}" for life in decision.forecast.life]
    )
    expect(page.locator(".column-values .chosen b")).to_have_text(str(decision.column + 1))


def expect_on_screen(page, *selectors):
    for selector in selectors:
        expect(page.locator(selector).last).to_be_in_viewport(ratio=0.99, timeout=5000)


def parse_numbers(locator):
    return [float(text.replace("−", "-").replace(",", "")) for text in locator.all_inner_texts()]
