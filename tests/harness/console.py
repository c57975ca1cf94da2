"""Steps that the console's tests share."""

from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Locator, Page, Response, expect

from harness import wait_until
from harness.servers import Server

MARKUP = """<img src=x onerror=alert(1)>"'&amp;"""


def visit(page: Page, server: Server, **place: object) -> Response | None:
    return page.goto(f"{server.http_url}/#{urlencode(place)}")


def ids(page: Page) -> Locator:
    return page.locator("tbody td:first-child")


def drop(page: Page, *paths: Path) -> None:
    """Drops files and folders from the disk, as a file manager does."""
    expect(page.get_by_role("button", name="Upload")).to_be_enabled()
    browser = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}

    def act(kind: str) -> None:
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 400, "data": data})

    def shows_place() -> bool:
        act("dragOver")
        return page.locator(".drop").is_visible()

    act("dragEnter")
    wait_until(shows_place, "the place to drop")
    act("drop")
