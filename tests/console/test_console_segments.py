"""The console's page of one segment: timelines, cameras, plots and labels."""

import re

import numpy as np
import pyarrow as pa
import pytest
import rerun as rr
from playwright.sync_api import expect
from rerun.experimental.spans import SpanTable

from harness import EXAMPLES, videos
from harness.console import MARKUP, ids, visit
from harness.recordings import recording, send_scalars, write_episode


def test_a_segment_is_drawn_from_its_manifest_alone(page, reelhouse, solo_dataset, tmp_path):
    with recording(tmp_path / "a.rrd", "a") as stream:
        send_scalars(stream, "/gaps", [0, 1], [0, 0])
        send_scalars(stream, "/gaps", [8, 9], [0, 0])
        stream.send_columns("/late", [rr.TimeColumn("t", duration=[1.5])], rr.Scalars.columns(scalars=[1]))
        stream.log("/still", rr.TextDocument("x"), static=True)
    solo_dataset.register([(tmp_path / "a.rrd").as_uri()]).wait()
    (tmp_path / "a.rrd").unlink()

    visit(page, reelhouse, entry=solo_dataset.name)
    page.get_by_role("link", name="a", exact=True).click()
    expect(page.locator(".tracks .bar")).to_have_text(["", "not on this timeline", "static"])
    painted = "c => [...c.getContext('2d').getImageData(0, 0, c.width, 1).data].filter((_, i) => i % 4 == 3)"
    assert page.locator(".bar canvas").evaluate(painted) == [255] * 2 + [0] * 6 + [255] * 2
    url, link = solo_dataset.segment_url("a"), page.get_by_role("link", name="Open segment in Rerun")
    expect(link).to_have_attribute("href", f"{url}#when=frame@0")

    bar = page.get_by_role("slider", name="/gaps", exact=True)
    bar.press("ArrowRight")
    expect(link).to_have_attribute("href", f"{url}#when=frame@1")
    bar.scroll_into_view_if_needed()
    box, browser = bar.bounding_box(), page.context.new_cdp_session(page)
    finger = {"x": box["x"] + box["width"] - 3, "y": box["y"] + 5}
    browser.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger]})
    browser.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(link).to_have_attribute("href", f"{url}#when=frame@9")

    page.get_by_label("Timeline").select_option("t")
    page.reload()
    expect(page.locator(".tracks .path").first).to_have_text("/late")
    expect(link).to_have_attribute("href", f"{url}#when=t@1.500000000s")


CENTERS = (
    """all => all.map(c => [...c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data])"""
)


def assert_colors(pictures, colors):
    expect(pictures).to_have_count(len(colors))
    for picture in pictures.all():
        expect(picture).to_have_attribute("width", re.compile("."))
    np.testing.assert_allclose(np.array(pictures.evaluate_all(CENTERS))[:, :3], colors, atol=12)


def test_cameras_of_each_kind_show_their_own_frames(page, server, dataset, tmp_path):
    def color(frame):
        return 20 + frame * 2, 200 - frame * 2, 90

    def picture(frame):
        return np.full((64, 96, 3), color(frame), np.uint8)

    with recording(tmp_path / "a.rrd", "a") as stream:
        for frame in range(80):
            stream.set_time("frame", sequence=frame)
            stream.log("/force", rr.Scalars(9 if frame in (11, 69) else 0))
            stream.log("/a_bgr", rr.Image(picture(frame)[..., ::-1], color_model="BGR"))
            stream.log("/jpeg", rr.Image(picture(frame)).compress())
        stream.log("/junk", rr.EncodedImage(contents=b"no picture", media_type="image/png"))
        for codec, (_, _, _, fourcc) in videos.CODECS.items():
            stream.log(f"/{codec}", rr.VideoStream(codec=fourcc), static=True)
            samples = [bytes(packet) for packet in videos.encode(codec, range(80), picture)]
            frames = rr.TimeColumn("frame", sequence=range(80))
            stream.send_columns(f"/{codec}", [frames], rr.VideoStream.columns(sample=samples))
    dataset.register([(tmp_path / "a.rrd").as_uri(), write_episode(tmp_path / "b.rrd", "b")]).wait()

    visit(page, server, entry=dataset.name, view="gallery", segment="a")
    expect(page.locator(".cover")).to_have_text(["", "No camera"])
    expect(page.get_by_text("neither a JPEG nor a PNG")).to_be_visible()
    for camera in ["a_bgr", "jpeg", *videos.CODECS]:
        strip = page.locator(".frames").get_by_role("img", name=f"/{camera} at ")
        expect(strip.first).to_be_visible()
        frames = [int(one.get_attribute("aria-label").split()[-1]) for one in strip.all()]
        assert len(frames) >= 4, page.locator(".outline").inner_text()
        assert_colors(strip, [color(frame) for frame in frames])

    visit(page, server, entry=dataset.name, tab="Find", condition='"/force:Scalars:scalars" > 5')
    assert_colors(page.locator(".hit canvas"), [color(10), color(70)])


def test_a_live_video_has_thumbnails_after_the_part_that_names_its_codec(page, reelhouse, solo_dataset):
    samples = {codec: list(map(bytes, videos.encode(codec, range(40)))) for codec in videos.CODECS}
    stream = rr.RecordingStream(solo_dataset.name, recording_id="run")
    stream.connect_grpc(f"{reelhouse.url}/proxy")

    def send(frames):
        for codec, packets in samples.items():
            columns = rr.VideoStream.columns(sample=[packets[frame] for frame in frames])
            stream.send_columns(f"/{codec}", [rr.TimeColumn("frame", sequence=frames)], columns)
        stream.flush()

    try:
        for codec, (_, _, _, fourcc) in videos.CODECS.items():
            stream.log(f"/{codec}", rr.VideoStream(codec=fourcc), static=True)
        send([1, 2])
        visit(page, reelhouse, entry=solo_dataset.name, segment="run", timeline="frame")
        expect(page.get_by_text("The video has no keyframe")).to_have_count(len(samples))
        send(range(videos.GROUP, 40))
        for codec in samples:
            expect(page.get_by_role("img", name=f"/{codec} at {videos.GROUP}", exact=True)).to_be_visible()
        expect(page.get_by_text("The video ")).to_have_count(0)
    finally:
        stream.disconnect()


# For each column of pixels left of the axis, the highest row that has a line's colour.
LINE_TOPS = """c => Array.from({length: c.width - 64}, (_, x) => {
    const column = c.getContext('2d').getImageData(x, 0, 1, c.height).data;
    return [...Array(c.height).keys()].findIndex(y => column[4 * y + 3] > 99 && column[4 * y + 2] > 190);
})"""


@pytest.mark.parametrize("chunk_rows", [1000, 200_000])
def test_a_plot_shows_a_spike_and_a_gap_beside_the_log(page, reelhouse, solo_dataset, tmp_path, chunk_rows):
    """Short chunks are drawn from their summaries, and long ones are read."""
    with recording(tmp_path / "a.rrd", "a") as stream:
        for start in [*range(0, 200_000, chunk_rows), *range(300_000, 500_000, chunk_rows)]:
            frames = np.arange(start, start + chunk_rows)
            send_scalars(stream, "/force", frames, np.where(frames == 100_600, 77.0, -1.0))
            stream.flush()
        stream.set_time("frame", sequence=100_600)
        stream.log("/log", rr.TextLog(MARKUP, level="WARN"))
    solo_dataset.register([(tmp_path / "a.rrd").as_uri()]).wait()

    visit(page, reelhouse, entry=solo_dataset.name, segment="a")
    tops = np.array(page.locator(".plot canvas").evaluate(LINE_TOPS))
    drawn = np.flatnonzero(tops >= 0) / len(tops)
    assert not any((drawn > 0.41) & (drawn < 0.59))
    assert len(drawn) / len(tops) == pytest.approx(0.8, abs=0.02)
    assert np.where(tops >= 0, tops, np.inf).argmin() / len(tops) == pytest.approx(0.2, abs=0.01)
    page.get_by_role("button", name="100600").click()
    expect(page.locator(".legend")).to_have_text("-1 to 77")
    expect(page.locator(".findings li b")).to_contain_text(["gap"])
    expect(page.locator(".log li")).to_have_text([f"100600WARN{MARKUP}"])


def test_episodes_are_reviewed_with_the_keyboard(page, reelhouse, solo_dataset):
    solo_dataset.register_prefix(EXAMPLES.as_uri()).wait()
    visit(page, reelhouse, entry=solo_dataset.name)
    page.get_by_role("link", name="episode_1").click()
    for number, key in enumerate("ajr", start=1):
        expect(page.get_by_role("heading", name=f"episode_{number}")).to_be_focused()
        page.keyboard.press(key)
    expect(page.locator(".outline h2")).to_have_text("episode_4")
    page.get_by_label("Property").press_sequentially("review:note=a rough jerk é")
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name="a rough jerk é")).to_be_visible()
    for condition, number in [
        ("= 'accepted'", 1),
        ("= 'rejected'", 3),
        ("IS NULL AND review:note IS NULL", 2),
    ]:
        page.get_by_label("Filter").fill(f"review:verdict {condition}")
        expect(ids(page)).to_have_text([f"episode_{number}"])


def test_a_dragged_span_is_labelled_in_the_sdks_table(page, server, dataset, tmp_path):
    dataset.register([write_episode(tmp_path / f"{one}.rrd", one, range(11)) for one in "ab"]).wait()
    for segment, label, first, last in [("b", "other", 0.1, 0.3), ("a", MARKUP, 0.7, 0.2)]:
        visit(page, server, entry=dataset.name, segment=segment)
        expect(page.locator(".outline h2")).to_have_text(segment)
        plot = page.get_by_role("slider", name="Plot of /speed")
        width = plot.bounding_box()["width"]
        plot.drag_to(
            plot, source_position={"x": width * first, "y": 9}, target_position={"x": width * last, "y": 9}
        )
        page.get_by_label("Label of the span").fill(label)
        page.keyboard.press("Enter")
        expect(page.locator(".labels li bdi")).to_have_text([label])
    rows = pa.table(SpanTable.open(dataset).table.reader()).sort_by("frame:end").drop_columns("rerun_span_id")
    assert [tuple(row.values()) for row in rows.to_pylist()] == [("b", 1, 3, "other"), ("a", 2, 7, MARKUP)]


def test_a_live_segment_is_marked_and_grows(page, reelhouse, solo_dataset):
    stream = rr.RecordingStream(solo_dataset.name, recording_id="run")
    stream.connect_grpc(f"{reelhouse.url}/proxy")
    visit(page, reelhouse, entry=solo_dataset.name)
    try:
        for end in (10, 20):
            send_scalars(stream, "/speed", range(end - 10, end), range(end - 10, end))
            stream.set_time("frame", sequence=end - 1)
            stream.log("/camera", rr.Image(np.full((8, 8, 3), end, np.uint8)))
            stream.flush()
            if end == 10:
                page.get_by_role("link", name="run", exact=True).click()
            expect(page.locator(".axis div span").last).to_have_text(str(end - 1))
            page.get_by_role("slider", name="Plot of /speed").press("End")
            expect(page.locator(".legend")).to_have_text(str(end - 1))
            expect(page.locator(".frames")).to_have_count(1)
            expect(page.locator(".frames canvas").last).to_have_attribute(
                "aria-label", f"/camera at {end - 1}"
            )
        expect(page.locator(".badge.live")).to_have_text(["1 live", "live", "live"])
    finally:
        stream.disconnect()
    expect(page.locator(".badge.live")).to_have_count(0)
    expect(page.locator(".files b")).to_have_text(["base"])
