"""Every view passes axe-core, and fits each viewport."""

import pytest

from support.browser import AXE_PATH, DESKTOP, LANDSCAPE, PHONE, SMALL_PHONE, click_button, expect, open_view
from support.live_playground import play_game, put_game

POSITION = "0000067/0160629/3994988/8888888 next=1 rise=3"

# A view, its parameters, and an element that appears when it has loaded.
VIEWS = [
    ("home", {}, ".grid .disc"),
    ("play", {}, ".ending"),
    ("watch", {}, ".ranking"),
    ("follow", {}, ".grid .disc"),
    ("analyse", {"position": f"{POSITION} ruleset=classic"}, ".ranking"),
    (
        "why",
        {"position": POSITION},
        "main:has(.tapes):has(.plans):has(.tree):not(:has(.comparison td.muted))",
    ),
    ("review", {"game": "finished"}, ".breakdown"),
    ("library", {}, ".entry"),
    ("runs", {"name": "first"}, ".grid .disc"),
]
FIND_LAYOUT_FAULTS = """() => {
    const faults = [];
    const board = document.querySelector("dialog .board, main:not([data-view=home]) .board");
    if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
    if (board?.getBoundingClientRect().bottom > innerHeight) faults.push("the board does not fit");
    for (const cell of document.querySelectorAll(".column-values > div, .by-column td, .heat")) {
        if (cell.scrollWidth > cell.clientWidth + 1) faults.push(`${cell.textContent} overflows its cell`);
    }
    return faults;
}"""
RUN_AXE = """async () => (await axe.run({ resultTypes: ["violations"] })).violations.map(
    ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)"""


def check_page(page):
    page.evaluate("scrollTo(0, 0)")
    for viewport in PHONE, SMALL_PHONE, LANDSCAPE, DESKTOP:
        page.set_viewport_size(viewport)
        page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
        assert page.evaluate(FIND_LAYOUT_FAULTS) == [], viewport
    if not AXE_PATH.exists():
        pytest.skip("the layout passed, but axe-core is absent; run npm ci")
    if not page.evaluate("Boolean(window.axe)"):
        page.evaluate(AXE_PATH.read_text())
    assert page.evaluate(RUN_AXE) == []


@pytest.mark.parametrize(("view", "params", "selector"), VIEWS, ids=[view for view, _, _ in VIEWS])
def test_view_is_accessible_and_fits_every_viewport(page, client, view, params, selector):
    put_game(client, "finished", seed=3, columns=play_game("center", 3).columns)
    open_view(page, view, **params)
    expect(page.locator(selector).first).to_be_visible()
    check_page(page)
    if view == "why":
        page.get_by_role("button", name="Open plan").first.click()
        click_button(page, "Last move")
        check_page(page)
