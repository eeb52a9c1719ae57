"""One headless Chromium for all tests. A script error, a console error or a foreign request fails its test."""

import shutil

import pytest

from support.browser import DESKTOP, TIMEOUT_MS, expect, open_view

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
CHROMIUM_OPTIONS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    " --disable-sync"
)


@pytest.fixture(scope="package")
def shared_page(shared_client):
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    def record_console_error(message):
        if message.type == "error" and "Failed to load resource" not in message.text:  # logged for every 4xx
            errors.append(message.text)

    errors = []
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_OPTIONS.split())
        context = browser.new_context(has_touch=True, reduced_motion="reduce", viewport=DESKTOP)
        context.set_default_timeout(TIMEOUT_MS)
        context.on("console", record_console_error)
        context.on("weberror", lambda error: errors.append(str(error.error)))
        context.on("request", lambda request: "//127.0.0.1:" in request.url or errors.append(request.url))
        context.on("response", lambda response: response.status < 500 or errors.append(response.url))
        page = context.new_page()
        page.errors = errors
        page.goto(f"{shared_client.link}#/runs")
        assert errors == []
        expect(page.locator("main")).to_have_attribute("data-view", "runs")
        yield page
        browser.close()


@pytest.fixture
def page(shared_page, client):
    """The shared tab, with an empty library and empty storage."""
    shared_page.errors.clear()
    yield shared_page
    errors = shared_page.errors[:]
    shared_page.set_viewport_size(DESKTOP)
    shared_page.goto(f"{client.link}#/runs")
    open_view(shared_page, "runs", reset="")
    shared_page.evaluate("import('./js/library/session.js').then((module) => module.waitForSaves())")
    shared_page.evaluate("localStorage.clear()")
    assert errors == []
