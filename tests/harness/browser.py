"""Headless Chromium, and the web viewer that ships in the Rerun SDK."""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_int64
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from harness.processes import LOOPBACK, Process, Resource, answers, free_port
from harness.tools import rerun_cli

_PROGRAMS = ["chromium", "chromium-browser", "google-chrome"]
_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
]


@contextmanager
def chromium_page(width: int = 1280, height: int = 800) -> Iterator[Page]:
    """A page that can reach nothing but loopback, and takes a test's own certificate."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        raise FileNotFoundError(f"The browser tests need one of these on PATH: {', '.join(_PROGRAMS)}")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        page = browser.new_page(
            viewport={"width": width, "height": height}, color_scheme="dark", ignore_https_errors=True
        )
        page.set_default_timeout(120_000)
        page.route(lambda url: urlsplit(url).hostname != LOOPBACK, lambda route: route.abort())
        yield page


def screenshot(page: Page) -> Image.Image:
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


class WebViewer(Resource):
    """Serves the viewer's page."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.port = free_port()
        ports = ["--web-viewer-port", str(self.port), "--port", str(free_port())]
        self._process = Process([rerun_cli(), "--serve-web", "--bind", LOOPBACK, *ports], folder / "log")

    def start(self) -> None:
        self._cleanup.enter_context(self._process).wait_until_ready(partial(answers, self.port, "/"))

    def open(self, page: Page, rerun_url: str) -> None:
        """Starts a new viewer in `page`. Its `WebHandle` is `window._handle`."""
        query = urlencode({"url": rerun_url, "renderer": "webgl", "persist": "0", "hide_welcome_screen": ""})
        page.add_init_script("console.debug = () => {}")  # Its shader compiler logs thousands of lines.
        page.goto(f"http://{LOOPBACK}:{self.port}/?{query}")
        page.wait_for_function("window._handle !== undefined")

    @staticmethod
    def follow(page: Page, rerun_url: str) -> None:
        """Opens a link in the running viewer. A fragment such as `#when=frame@3` seeks."""
        page.evaluate("url => window._handle.add_receiver(url)", rerun_url)
        WebViewer.wake(page)

    @staticmethod
    def wake(page: Page) -> None:
        """An idle viewer acts on a link or an event only when it gets some input."""
        page.mouse.move(2, 300)
        page.mouse.move(3, 300)

    @staticmethod
    def state(page: Page) -> bytes:
        """A protobuf message that holds, among other things, the name of each listed entry."""
        WebViewer.wake(page)
        return bytes(page.evaluate("window._handle.viewer_state()"))

    @staticmethod
    def moment(page: Page) -> tuple[str, str, int]:
        """The open segment, its timeline and the time of the cursor."""
        return WebViewer.moment_in(WebViewer.state(page))

    @staticmethod
    def moment_in(state: bytes) -> tuple[str, str, int]:
        store = _field(state, 2)
        recordings = (field.data for field in _fields(state) if field.field_number == 3)
        cursor = _field(next((found for found in recordings if _field(found, 1) == store), b""), 3)
        segment = store.decode().split(":", 2)[-1]
        return segment, _field(cursor, 1, 1).decode(), c_int64(_field(cursor, 3, 1) or 0).value


def _fields(message: bytes) -> Any:
    return UnknownFieldSet(Empty.FromString(message))


def _field(message: Any, *numbers: int) -> Any:
    """Descends into a message by field numbers. An absent field is empty."""
    for number in numbers:
        message = next((field.data for field in _fields(message) if field.field_number == number), b"")
    return message
