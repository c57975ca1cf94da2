"""Headless Chromium, for each file of the console's tests."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from harness.browser import chromium_page

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser_page():
    with chromium_page() as page:
        page.add_init_script("console.debug = () => {}")  # The viewer logs thousands of lines.
        yield page


@pytest.fixture
def page(browser_page):
    """Fails the test on a script error, a breach of the policy, or a request to another host."""
    page, faults = browser_page, []

    def note_error(message):
        # Some tests cut the page off from the server.
        if message.type == "error" and "net::ERR_FAILED" not in message.text:
            faults.append(message.text)

    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", note_error)
    page.on("request", lambda call: urlsplit(call.url).hostname == "127.0.0.1" or faults.append(call.url))
    page.set_viewport_size({"width": 1280, "height": 800})
    yield page
    page.goto("about:blank")
    assert faults == []
