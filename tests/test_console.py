"""The console, in headless Chromium."""

import os
import re
import shlex
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote_plus, urlencode, urlsplit

import numpy as np
import pyarrow as pa
import pytest
import rerun as rr
from playwright.sync_api import expect
from rerun.experimental.spans import SpanTable

from harness import EXAMPLES, Reelhouse, videos, wait_until
from harness.browser import WebViewer, chromium_page
from harness.command import Command
from harness.flight import Flight
from harness.oidc import Issuer
from harness.recordings import message_ends, recording, send_scalars, write_episode
from harness.servers import QUICK_JVM
from harness.users import data_command

MARKUP = """<img src=x onerror=alert(1)>"'&amp;"""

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


def visit(page, server, **place):
    return page.goto(f"{server.http_url}/#{urlencode(place)}")


def ids(page):
    return page.locator("tbody td:first-child")


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with Issuer(tmp_path_factory.mktemp("issuer")) as issuer:
        yield issuer


@pytest.fixture(scope="module")
def secured(tmp_path_factory, issuer):
    """A server with TLS, which takes its own tokens and those of `issuer`."""
    folder = tmp_path_factory.mktemp("secured")
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    flags = ["--auth", f"--oidc-issuer={issuer.url}", f"--tls-cert={cert}", f"--tls-key={key}"]
    server = Reelhouse(folder, *flags, f"--dataset=secret={EXAMPLES}", java_options=QUICK_JVM)
    server.url, server.http_url = f"rerun://127.0.0.1:{server.port}", f"https://127.0.0.1:{server.port}"
    with server.process as process:
        process.wait_until_ready(lambda: "rerun+https://" in process.output())
        yield server


def sign_in(page, server, token, **place):
    visit(page, server, **place)
    page.evaluate("sessionStorage.clear()")
    page.reload()
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def drop(page, *paths):
    """Drops files and folders from the disk, as a file manager does."""
    expect(page.get_by_role("button", name="Upload")).to_be_enabled()
    browser = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}

    def act(kind):
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 400, "data": data})

    act("dragEnter")
    wait_until(lambda: act("dragOver") or page.locator(".drop").is_visible(), "the place to drop")
    act("drop")


def test_tokens_decide_what_is_shown_and_offered(page, secured, issuer):
    limited = data_command(secured, "token", "--host=127.0.0.1", "--permissions=read", "--entries=none*")
    assert "default-src 'none'" in visit(page, secured).headers["content-security-policy"]
    for token, shown in [
        ("wrong", "The token is not valid"),
        (issuer.token("read", seconds=-600), "Your token expired at 20"),
        (limited, "Your token reaches no entries"),
    ]:
        sign_in(page, secured, token)
        expect(page.get_by_text(shown)).to_be_visible()
    assert f"reelhouse upload --url {secured.url} --create episodes ." in page.locator("main").inner_text()

    sign_in(page, secured, issuer.token("read-write"), entry="secret")
    page.get_by_label("Name of the fork").fill("open.part")
    page.get_by_role("button", name="Freeze 4 segments").click()
    expect(page.locator("h1")).to_have_text("open.part")

    sign_in(page, secured, issuer.token("read", entries=["open*"]), entry="open.part", tab="Revisions")
    expect(page.locator("aside nav a")).to_have_text(["open.part"])
    expect(page.locator(".tree")).to_have_text("A dataset that your token does not reachopen.part")
    page.get_by_role("button", name="Forget token").click()
    expect(page.get_by_text("This server needs a token")).to_be_visible()
    expect(page.locator("aside nav a")).to_have_count(0)

    sign_in(page, secured, issuer.token("read"), entry="secret", segment="episode_1")
    expect(page.get_by_role("slider", name="Findings")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Upload|Accept|Freeze|Set"))).to_have_count(0)

    # The page finds out by itself that its token no longer holds.
    page.evaluate("token => sessionStorage.setItem('token', token)", issuer.token("read", seconds=-600))
    expect(page.get_by_text("Your token expired at 20")).to_be_visible()
    expect(page.locator("aside nav a")).to_have_count(0)


def test_a_limited_token_uploads_labels_and_plays_over_tls(page, secured, issuer):
    sign_in(page, secured, issuer.token("read-write", entries=["team*"]))
    page.get_by_label("Name of a new dataset").fill("team")
    page.keyboard.press("Enter")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload").click()
    chooser.value.set_files(EXAMPLES / "episode_2.rrd")
    page.get_by_role("link", name="episode_2").click()
    page.get_by_role("slider", name="Labels").press("Shift+End")
    page.get_by_label("Label of the span").fill("all")
    page.keyboard.press("Enter")
    expect(page.locator(".labels li")).to_have_text(["0.000s \N{EN DASH} 5.950sall"])

    page.get_by_role("button", name="2.000s").click()
    page.get_by_role("button", name="Play").click()
    player = page.locator("iframe").element_handle().content_frame()

    def shows(nanos):
        state = player.evaluate("window._handle && [...window._handle.viewer_state()]")
        return state and WebViewer.moment_in(bytes(state)) == ("episode_2", "elapsed", nanos)

    wait_until(lambda: shows(2 * 10**9), "the viewer at the cursor", 180)
    assert "token" not in player.url


def test_segments_are_paged_filtered_and_sorted(page, server, dataset, tmp_path):
    urls = [write_episode(tmp_path / f"{score}.rrd", "x", score=score) for score in range(3)]
    names = [f"run_{number:03}" for number in range(120)]
    dataset.register(urls * 40, segment_id=names).wait()
    visit(page, server, entry=dataset.name)
    expect(ids(page)).to_have_text(names[:50])
    for first in [50, 100]:
        page.get_by_role("button", name="Next").click()
        expect(ids(page)).to_have_text(names[first : first + 50])
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    expect(page.get_by_role("button", name="Next")).to_be_focused()

    box = page.get_by_label("Filter")
    box.fill("N_11")
    expect(ids(page)).to_have_text(names[110:])
    box.fill("run 012")
    expect(page.get_by_text("No segment matches")).to_be_visible()
    box.fill("nope > 1")
    expect(page.get_by_role("alert")).to_contain_text("nope")
    box.fill('count("/speed:Scalars:scalars") = 3 AND property:run:score = 1')
    expect(ids(page)).to_have_text(names[1::3])
    box.fill("run:score = 2")
    expect(ids(page)).to_have_text(names[2::3])
    for order in ["ascending", "descending"]:
        page.get_by_role("button", name="Segment", exact=True).click()
        expect(page.locator(f"th[aria-sort={order}]")).to_be_visible()
    expect(ids(page)).to_have_text(names[2::3][::-1])
    page.reload()
    expect(ids(page)).to_have_text(names[2::3][::-1])

    last = page.get_by_role("link", name="run_002")
    for leave in [page.go_back, page.get_by_label("Close").click]:
        last.click()
        expect(page.locator(".outline h2")).to_be_focused()
        leave()
        expect(last).to_be_focused()
        expect(last).to_be_in_viewport()
        expect(ids(page)).to_have_text(names[2::3][::-1])

    page.get_by_label("Name of the fork").fill(f"{dataset.name}.best")
    page.get_by_role("button", name="Freeze 40 segments").click()
    expect(page.locator(".facts")).to_contain_text("frozen")
    assert sorted(server.client().get_dataset(f"{dataset.name}.best").segment_ids()) == names[2::3]

    page.goto(
        f"{server.http_url}/#entry={dataset.name}&page=9&sort=property:gone&segment=run_000&timeline=lost"
    )
    expect(ids(page)).to_have_text(names[100:])
    expect(page.locator(".note")).to_contain_text(["lost", "property:gone", "no page 9"])


def test_columns_past_the_first_hundred_can_be_reached(page, reelhouse, solo_dataset, tmp_path):
    with recording(tmp_path / "a.rrd", "a") as stream:
        stream.send_property("run", rr.AnyValues(**{f"p{number:03}": number for number in range(130)}))
    solo_dataset.register([(tmp_path / "a.rrd").as_uri()]).wait()
    visit(page, reelhouse, entry=solo_dataset.name)
    page.get_by_role("button", name="Later columns").click()
    expect(page.get_by_role("button", name="run:p129")).to_be_visible()


def test_an_outage_is_named_and_the_page_recovers(page, reelhouse, solo_dataset):
    solo_dataset.register_prefix(EXAMPLES.as_uri()).wait()
    visit(page, reelhouse, entry=solo_dataset.name)
    expect(ids(page)).to_have_count(4)
    page.route("**/*Service/*", lambda route: route.abort())
    try:
        page.get_by_role("link", name="Revisions").click()
        expect(page.get_by_role("alert").first).to_contain_text("The server cannot be reached")
    finally:
        page.unroute("**/*Service/*")
    expect(ids(page)).to_have_text(["1"])
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_table_shows_its_columns_and_rows(page, reelhouse, name):
    table = reelhouse.client().create_table(name, pa.schema({"n": pa.int64(), MARKUP: pa.string()}))
    table.append(**{"n": list(range(150)), MARKUP: [MARKUP] * 149 + [None]})
    visit(page, reelhouse, entry=name)
    expect(page.get_by_text("150 rows, 2 columns")).to_be_visible()
    expect(page.locator("th")).to_contain_text(["n", MARKUP])
    expect(ids(page)).to_have_text([str(n) for n in range(100)])
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("tbody td:last-child")).to_have_text([MARKUP] * 149 + ["\N{EN DASH}"])


def test_find_links_each_span_to_its_segment(page, reelhouse, solo_dataset, tmp_path):
    with recording(tmp_path / "a.rrd", "a") as stream:
        send_scalars(stream, "/force", list(range(400)), [0, 9] * 200)
    solo_dataset.register([(tmp_path / "a.rrd").as_uri()]).wait()
    visit(page, reelhouse, entry=solo_dataset.name, tab="Find")
    page.get_by_label("Condition").fill('"/force:Scalars:scalars" > 5')
    page.keyboard.press("Enter")
    starts = page.locator("tbody td:nth-child(2)")
    expect(starts).to_have_text([str(frame) for frame in range(1, 200, 2)])
    page.get_by_role("button", name="Show more").click()
    expect(starts).to_have_count(200)
    page.get_by_role("link", name="a", exact=True).nth(3).click()
    expect(page.get_by_text("Cursor at 7.")).to_be_visible()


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


def test_hostile_names_stay_text(page, reelhouse, solo_dataset, tmp_path):
    path = tmp_path / f"{MARKUP}.rrd"
    with recording(path, MARKUP) as stream:
        stream.send_property("run", rr.AnyValues(**{MARKUP: MARKUP}))
        stream.send_columns(
            rr.escape_entity_path_part(MARKUP),
            [rr.TimeColumn(MARKUP, sequence=[1])],
            rr.Scalars.columns(scalars=[1]),
        )
    solo_dataset.register([path.as_uri()], layer_name=MARKUP).wait()

    visit(page, reelhouse, entry=solo_dataset.name, segment=MARKUP, filter="\"'&")
    expect(page.locator(".outline h2")).to_have_text(MARKUP)
    expect(page.get_by_label("Timeline")).to_have_value(MARKUP)
    expect(page.locator("tbody td").filter(has_text=MARKUP)).to_have_count(3)
    expect(page.locator(".files")).to_contain_text(f"{MARKUP}.rrd")
    expect(page.locator("main img")).to_have_count(0)
    link = page.get_by_role("link", name="Open segment in Rerun")
    assert link.get_attribute("href").startswith(solo_dataset.segment_url(quote_plus(MARKUP)) + "#when=")
    visit(page, reelhouse, entry=MARKUP)
    expect(page.locator(".notice")).to_contain_text(MARKUP)


@pytest.mark.parametrize("width", [390, 1280])
def test_long_names_and_times_fit_the_screen(page, reelhouse, solo_dataset, tmp_path, width):
    long = "W" * 200
    with recording(tmp_path / "a.rrd", long) as stream:
        times = rr.TimeColumn(long, timestamp=[0, 86_400])
        stream.send_columns(long, [times], rr.Scalars.columns(scalars=[1, 2]))
    solo_dataset.register([(tmp_path / "a.rrd").as_uri()], layer_name=long).wait()

    page.set_viewport_size({"width": width, "height": 800})
    visit(page, reelhouse, entry=solo_dataset.name, segment=long)
    expect(page.locator(".axis div span")).to_have_text(
        ["1970-01-01T00:00:00.000Z", "1970-01-02T00:00:00.000Z"]
    )
    expect(ids(page)).to_have_text([long])
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_tasks_follow_along_and_name_failed_and_truncated_files(page, reelhouse, solo_dataset, tmp_path):
    write_episode(tmp_path / "cut.rrd", "cut")
    write_episode(tmp_path / "whole.rrd", "whole")
    os.truncate(tmp_path / "cut.rrd", message_ends(tmp_path / "cut.rrd")[-1] - 5)
    (tmp_path / "junk.rrd").write_text("This is not a recording at all.")
    visit(page, reelhouse, entry=solo_dataset.name, tab="Tasks")
    expect(page.get_by_text("No tasks yet")).to_be_visible()

    Command()("register", solo_dataset.name, tmp_path, "--url", reelhouse.url, status=1)
    page.get_by_label("Failed and truncated only").check()
    expect(page.locator("tbody tr")).to_have_text(
        [re.compile("^warning.*cut.rrd"), re.compile("^failed.*junk.rrd")]
    )
    page.get_by_role("link", name="1 incomplete file").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile("^cutbasetruncated")])


def test_the_snippet_to_copy_runs(page, reelhouse, solo_dataset, capsys):
    solo_dataset.register_prefix(EXAMPLES.as_uri()).wait()
    table = reelhouse.client().create_table(f"{solo_dataset.name}_table", pa.schema({"score": pa.float64()}))
    table.append(score=[1.25])
    page.context.grant_permissions(["clipboard-read"])
    for entry, printed in [(solo_dataset, "episode_1"), (table, "1.25")]:
        visit(page, reelhouse, entry=entry.name, tab="Connect")
        expect(page.locator("h1")).to_have_text(entry.name)
        page.get_by_label("Copy: Python").click()
        exec(page.evaluate("navigator.clipboard.readText()"), {})
        assert printed in capsys.readouterr().out


def test_search_links_each_hit_to_its_moment(page, reelhouse, solo_dataset, tmp_path):
    with recording(tmp_path / "a.rrd", "a") as stream:
        for frame, text in enumerate(["all is well", f"the gripper slipped {MARKUP}"]):
            stream.set_time("frame", sequence=frame * 10)
            stream.log("/log", rr.TextLog(text))
            stream.log("/probe", rr.AnyValues(mode=[frame], vector=[1.0 - frame, frame]))
    solo_dataset.register([(tmp_path / "a.rrd").as_uri()]).wait()
    visit(page, reelhouse, entry=solo_dataset.name, tab="Search")
    expect(page.get_by_text("no search index yet")).to_be_visible()

    _, *offered = shlex.split(page.locator(".snippet code").inner_text())
    Command()(*offered)

    searches = [
        ("/log:TextLog:text", "--text", "slipped", 10),
        ("/probe:mode", "--scalar", "0", 0),
        ("/probe:vector", "--vector", "[0.1, 0.9]", 10),
    ]
    for column, kind, query, frame in searches:
        if column not in offered:
            Command()("index", "create", solo_dataset.name, column, kind, "--url", reelhouse.url)
        page.get_by_label("Index").select_option(column)
        expect(page.get_by_label("Query")).to_have_value("")
        page.get_by_label("Query").fill(query)
        page.get_by_role("button", name="Search").click()
        best = page.locator("tbody").get_by_role("link", name="Open in Rerun").first
        expect(best).to_have_attribute("href", f"{solo_dataset.segment_url('a')}#when=frame@{frame}")
        expect(page.locator("main img")).to_have_count(0)
    with recording(tmp_path / "c.rrd", "c") as stream:
        stream.set_time("frame", sequence=0)
        stream.log("/probe", rr.AnyValues(vector=[1.0, 2.0, 3.0]))
    solo_dataset.register([(tmp_path / "c.rrd").as_uri()]).wait()
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_text("left out values of 1 layer")).to_be_visible()
    page.get_by_label("Segments").fill("rerun_segment_id = 'b'")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No hits")).to_be_visible()

    visit(page, reelhouse, entry=solo_dataset.name, tab="Search", index="/gone:text", query="slipped")
    expect(page.get_by_text("no index on /gone:text")).to_be_visible()
    expect(page.locator("tbody")).to_have_count(0)


def test_revisions_and_the_fork_tree(page, reelhouse, solo_dataset):
    cli, root = Command({"REELHOUSE_URL": reelhouse.url}), solo_dataset.name
    solo_dataset.register_prefix(EXAMPLES.as_uri()).wait()
    cli("unregister", root, "episode_3")
    cli("fork", root, f"{root}.good", "--where", "property:run:score >= 9")
    cli("fork", f"{root}.good", f"{root}.copy")

    visit(page, reelhouse, entry=root, tab="Revisions")
    expect(page.locator("tbody tr")).to_have_text(
        [re.compile(r"^2unregister.1"), re.compile(r"^1register\+4")]
    )
    page.get_by_role("button", name="Segments").first.click()
    expect(page.locator(".changes li")).to_have_text(["removedepisode_3base"])
    for name in [f"{root}.copy", root]:
        page.locator(".tree").get_by_role("link", name=name, exact=True).click()
        expect(page.locator(".tree b")).to_have_text(name)
        expect(page.locator(".tree :is(a, b)")).to_have_text([root, f"{root}.good", f"{root}.copy"])
        expect(page.locator(".tree")).to_contain_text("from revision 2, where property:run:score >= 9")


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


def test_findings_link_to_their_moments(page, reelhouse, solo_dataset, tmp_path):
    with recording(tmp_path / "a.rrd", "a") as stream:
        values = np.sin(np.arange(200) / 10)
        values[50] = np.nan
        send_scalars(stream, "/force", range(200), values)
    solo_dataset.register([(tmp_path / "a.rrd").as_uri()]).wait()
    visit(page, reelhouse, entry=solo_dataset.name, tab="Findings")
    link = page.locator("tbody tr", has_text="nan").get_by_role("link", name="Open in Rerun")
    expect(link).to_have_attribute("href", re.compile(r"segment_id=a#when=frame@\d+$"))

    page.get_by_role("link", name="Segments").click()
    page.locator(".tiles").get_by_role("link", name="1 segment").click()
    expect(page.get_by_label("Filter")).to_have_value("findings() > 0")
    page.get_by_role("link", name="a", exact=True).click()
    expect(page.locator(".findings li")).to_contain_text(["nan"])


def test_a_dataset_shows_its_hours_and_tasks(page, reelhouse, solo_dataset, tmp_path):
    for number, task in enumerate(["fold", MARKUP, MARKUP]):
        with recording(tmp_path / f"{number}.rrd", f"run_{number}") as stream:
            stream.send_property("run", rr.AnyValues(task=task))
            times = rr.TimeColumn("t", duration=[0, 1800])
            stream.send_columns("/speed", [times], rr.Scalars.columns(scalars=[1, 2]))
    solo_dataset.register_prefix(tmp_path.as_uri()).wait()
    visit(page, reelhouse, entry=solo_dataset.name)
    expect(page.locator(".tiles dd")).to_contain_text(["3", "1.5 h", "2"])
    page.get_by_label("Robot tasks").get_by_role("link", name=MARKUP).click()
    expect(ids(page)).to_have_text(["run_1", "run_2"])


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


def test_dropped_files_and_folders_are_registered(page, server, dataset, tmp_path):
    folder = tmp_path / "day 1"
    shutil.copytree(EXAMPLES.parent / "lerobot_arm", folder / "arm")
    for name in "éè":
        write_episode(folder / f"{name}.rrd", name, entity="/other")
    (tmp_path / "junk.rrd").write_text("This is not a recording at all.")
    (folder / ".hidden.rrd").write_text("Nor is this.")
    visit(page, server, entry=dataset.name)
    drop(page, folder, tmp_path / "junk.rrd")

    expect(page.locator(".upload p")).to_have_text(
        [re.compile(r"Uploaded 9 files \S+ KiB\)\.\s*$"), re.compile("^failed junk.rrd")]
    )
    expect(ids(page)).to_have_count(5)
    assert {"é", "è"} < set(dataset.segment_ids())

    drop(page, folder / "é.rrd")
    expect(page.get_by_text("The dataset had 1 recording already")).to_be_visible()


def test_a_running_job_is_cancelled(page, reelhouse, solo_dataset, s3, proxy, name, tmp_path):
    write_episode(tmp_path / "a.rrd", "a")
    url = s3.upload(tmp_path / "a.rrd", f"{name}/a.rrd")
    solo_dataset.register([url]).wait()
    release = threading.Event()

    def hold(request):
        if request.target.endswith(f"{name}/a.rrd"):
            release.wait()

    with ThreadPoolExecutor(1) as pool, proxy.faults(hold):
        try:
            job = pool.submit(Flight(reelhouse.port).act, "optimize", dataset=name)
            visit(page, reelhouse, entry=name, tab="Tasks")
            row = page.locator("tbody tr", has_text="optimize").last
            expect(row.get_by_label("Progress")).to_be_visible()
            row.get_by_role("button", name="Cancel").click()
            expect(row).to_contain_text("cancelled")
        finally:
            release.set()
    assert "was cancelled" in str(job.exception())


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
