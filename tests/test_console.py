"""The console, in headless Chromium."""

import os
import re
import shlex
from urllib.parse import quote_plus, urlencode, urlsplit

import numpy as np
import pyarrow as pa
import pytest
import rerun as rr
from playwright.sync_api import expect

from harness import EXAMPLES, Reelhouse, videos
from harness.browser import chromium_page
from harness.command import Command
from harness.recordings import message_ends, recording, send_scalars, write_episode
from harness.servers import QUICK_JVM

MARKUP = """<img src=x onerror=alert(1)>"'&amp;"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser_page():
    with chromium_page() as page:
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


def test_an_empty_catalog_behind_tokens(page, tmp_path):
    with Reelhouse(tmp_path, "--auth", f"--allow={EXAMPLES}", java_options=QUICK_JVM) as server:
        cli = Command({"REELHOUSE_URL": server.url})
        mint = ["token", "--data-dir", server.data_dir, "--host=127.0.0.1"]
        writer = cli(*mint, "--permissions=read-write").strip()
        limited = cli(*mint, "--permissions=read", "--entries=open*").strip()
        expired = cli(*mint, "--permissions=read", "--expires=1s").strip()
        assert "token" in cli.mistake("ls", status=4)

        assert "default-src 'none'" in visit(page, server).headers["content-security-policy"]
        for token, shown in [
            ("wrong", "The token is not valid"),
            (expired, "Your token expired at 20"),
            (limited, "Your token reaches no entries"),
        ]:
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_text(shown)).to_be_visible()
        assert f"reelhouse upload --url {server.url} --create episodes ." in page.locator("main").inner_text()

        for name in ["open", "secret"]:
            cli("register", "--create", name, EXAMPLES, "--token", writer)
        page.reload()
        expect(page.locator("aside nav a")).to_have_text(["open"])
        assert "secret" in cli.mistake("tasks", "secret", "--token", limited, status=3)
        cli.mistake("register", "open", EXAMPLES, "--token", limited, status=4)

        cli("fork", "secret", "open.part", "--token", writer)
        visit(page, server, entry="open.part", tab="Revisions")
        expect(page.locator(".tree")).to_have_text("A dataset that your token does not reachopen.part")
        visit(page, server, entry="open")
        page.get_by_label("Name of the fork").fill("open.frozen")
        page.get_by_role("button", name="Freeze 4 segments").click()
        expect(page.get_by_role("alert")).to_contain_text("token")
        page.get_by_role("button", name="Forget token").click()
        expect(page.get_by_text("This server needs a token")).to_be_visible()
        expect(page.locator("aside nav a")).to_have_count(0)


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
    url = solo_dataset.segment_url("a")
    expect(page.get_by_role("link", name="Open segment in Rerun")).to_have_attribute("href", url)

    bar = page.locator(".tracks .bar").first
    bar.press("ArrowRight")
    expect(bar).to_have_attribute("href", f"{url}#when=frame@1")
    bar.dispatch_event("pointerdown", {"clientX": 5000, "pointerType": "touch"})
    expect(bar).to_have_attribute("href", f"{url}#when=frame@9")

    page.get_by_label("Timeline").select_option("t")
    page.reload()
    expect(page.locator(".tracks .path").first).to_have_text("/late")
    expect(bar).to_have_attribute("href", f"{url}#when=t@1.500000000s")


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
    expect(link).to_have_attribute("href", solo_dataset.segment_url(quote_plus(MARKUP)))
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
            stream.log("/bgr", rr.Image(picture(frame)[..., ::-1], color_model="BGR"))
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
    for camera in ["bgr", "jpeg", *videos.CODECS]:
        strip = page.locator(".frames").get_by_role("img", name=f"/{camera} at ")
        frames = [int(one.get_attribute("aria-label").split()[-1]) for one in strip.all()]
        assert len(frames) >= 4, page.locator(".outline").inner_text()
        assert_colors(strip, [color(frame) for frame in frames])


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
    expect(page.locator(".range")).to_have_text("77-1")
    path = page.locator(".plot path").get_attribute("d")
    assert [float(x) for x in re.findall(r"M([\d.]+)", path)] == [0.5, 240.5]
    assert [float(x) for x in re.findall(r"([\d.]+) [\d.]+V0.0", path)] == [80.5]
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
