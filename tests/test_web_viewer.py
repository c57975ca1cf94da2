"""The real web viewer, in headless Chromium."""

from functools import partial

import numpy as np
import pyarrow as pa
import pytest
import rerun as rr

from harness import lerobot_datasets, wait_until
from harness.browser import WebViewer, chromium_page, screenshot
from harness.command import Command
from harness.recordings import recording

COLORS = {0: (200, 30, 30), 10: (30, 200, 30), 20: (30, 30, 200)}


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    with WebViewer(tmp_path_factory.mktemp("viewer")) as viewer:
        yield viewer


@pytest.fixture
def page():
    errors = []
    with chromium_page(1000, 700) as page:
        page.on(
            "console",
            lambda message: (
                errors.append(message.text) if message.text.lstrip().startswith("ERROR") else None
            ),
        )
        yield page
        assert not page.evaluate("window._handle.has_panicked()")
    assert errors == []


def test_it_opens_a_segment_and_seeks(viewer, page, solo_dataset, tmp_path):
    with recording(tmp_path / "colors.rrd", "colors") as stream:
        for frame, color in COLORS.items():
            stream.set_time("frame", sequence=frame)
            stream.log("/camera", rr.Image(np.full((48, 64, 3), color, np.uint8)))
            stream.flush()
    solo_dataset.register([(tmp_path / "colors.rrd").as_uri()]).wait()
    url = solo_dataset.segment_url("colors")

    viewer.open(page, f"{url}#when=frame@10")
    wait_until(lambda: shows(page, COLORS[10]), "the image at frame 10", 120)

    def leads_to(frame, color):
        # The viewer drops a link that comes while the segment loads, so it is given again.
        viewer.follow(page, f"{url}#when=frame@{frame}")
        return shows(page, color)

    for frame, latest in [(20, 20), (5, 0)]:
        wait_until(partial(leads_to, frame, COLORS[latest]), f"the image at frame {frame}", 120)


def test_it_follows_a_live_segment(reelhouse, viewer, page, solo_dataset, name):
    with rr.RecordingStream(name, recording_id="run") as robot:
        robot.connect_grpc(f"{reelhouse.url}/proxy")
        # As LeRobot logs its cameras.
        robot.log("/camera", rr.Image(np.full((48, 64, 3), COLORS[0], np.uint8)), static=True)
        wait_until(solo_dataset.segment_ids, "the segment")
        viewer.open(page, solo_dataset.segment_url("run"))
        wait_until(partial(shows, page, COLORS[0]), "the first image", 120)
        robot.log("/camera", rr.Image(np.full((48, 64, 3), COLORS[10], np.uint8)), static=True)
        wait_until(partial(shows, page, COLORS[10]), "the image that came later", 120)


def shows(page, color):
    WebViewer.wake(page)
    return screenshot(page).getpixel((450, 270)) == pytest.approx(color, abs=3)


@pytest.mark.parametrize("camera", ["AV1_UNCUT", "H264_PAIRS"])
def test_it_plays_a_converted_lerobot_episode(viewer, page, solo_dataset, tmp_path, camera):
    # The second episode is frames 13 to 24. In the AV1 file it starts between two keyframes.
    colors = {13: COLORS[0], 18: COLORS[10], 24: COLORS[20]}
    lerobot_datasets.Dataset(
        tmp_path,
        [13, 12],
        cameras={"top": getattr(lerobot_datasets, camera)},
        picture=lambda number, *size: np.full((*size, 3), colors.get(number, 128), np.uint8),
    ).write()
    solo_dataset.register_prefix(tmp_path.as_uri()).wait()
    url = solo_dataset.segment_url(max(solo_dataset.segment_ids()))

    def leads_to(frame, color):
        viewer.follow(page, f"{url}#when=frame_index@{frame}")
        WebViewer.wake(page)
        near = np.abs(np.asarray(screenshot(page).convert("RGB"), int) - color).max(axis=2) < 30
        return near.sum() > 10_000

    viewer.open(page, url)
    for number, color in colors.items():
        wait_until(partial(leads_to, number - 13, color), f"the picture of frame {number}", 120)


def test_the_links_of_the_command_and_the_console_open_their_moments(
    reelhouse, viewer, page, solo_dataset, tmp_path
):
    segment, odd, noon = "take 2&b#c+é%", "sim time+é%41#", 1_772_366_400_123_456_789
    with recording(tmp_path / "a.rrd", segment) as stream:
        for step, word in enumerate(["zero", "one", "two", "three"]):
            stream.set_time(odd, sequence=step * 10)
            stream.set_time("elapsed", duration=step * 1.5 - 3.25)
            stream.set_time("wall", timestamp=np.datetime64(noon + step * 10**9, "ns"))
            stream.log("/log", rr.AnyValues(a=word, b=word, c=word))
    solo_dataset.register_prefix(tmp_path.as_uri()).wait()
    cli, name = Command({"REELHOUSE_URL": reelhouse.url}), solo_dataset.name

    moments = {}
    for column, timeline, one, two in [
        ("/log:a", odd, 10, 20),
        ("/log:b", "elapsed", -1_750_000_000, -250_000_000),
        ("/log:c", "wall", noon + 10**9, noon + 2 * 10**9),
    ]:
        cli("index", "create", name, column, "--text", "--timeline", timeline)
        [hit] = cli.json("search", name, column, "--text=one")
        moments[hit["url"]] = (segment, timeline, one)
        page.goto("about:blank")
        page.goto(f"{reelhouse.http_url}/#entry={name}&tab=Search&index={column}&query=two")
        link = page.locator("tbody").get_by_role("link", name="Open in Rerun")
        moments[link.get_attribute("href")] = (segment, timeline, two)

    def leads_to(url, moment):
        # The viewer drops a link that comes while the segment loads, so it is given again.
        viewer.follow(page, url)
        return viewer.moment(page) == moment

    viewer.open(page, cli("open", name, segment).strip())
    wait_until(lambda: viewer.moment(page)[0] == segment, "the segment to open", 120)
    for url, moment in moments.items():
        wait_until(partial(leads_to, url, moment), f"the viewer at {moment}", 120)


def test_it_lists_the_catalog_and_opens_an_empty_dataset_and_a_table(
    reelhouse, viewer, page, solo_dataset, name
):
    client = reelhouse.client()
    table = client.create_table(f"{name}_table", pa.schema({"note": pa.string()}))
    table.append(note=["hello"])

    with page.expect_response("**/ScanSegmentTable") as scan:
        viewer.open(page, f"{reelhouse.url}/entry/{solo_dataset.id}")
    assert_succeeded(scan.value)
    scans = []
    page.on("response", lambda reply: scans.append(reply) if reply.url.endswith("/ScanTable") else None)

    def scanned():
        viewer.follow(page, f"{reelhouse.url}/entry/{table.id}")
        return scans

    assert_succeeded(wait_until(scanned, "the table to be read", 120)[0])

    client.create_dataset(f"{name}_later")
    wait_until(
        lambda: f"{name}_later".encode() in viewer.state(page), "the viewer to hear of the new dataset"
    )


def assert_succeeded(response):
    assert (response.status, response.headers.get("grpc-status", "0")) == (200, "0")
