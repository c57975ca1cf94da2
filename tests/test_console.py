"""The console, in headless Chromium."""

import os
import re
from urllib.parse import quote_plus, urlencode, urlsplit

import pyarrow as pa
import pytest
import rerun as rr
from playwright.sync_api import expect

from harness import EXAMPLES, Reelhouse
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
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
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
        assert "token" in cli.mistake("ls", status=4)

        assert "default-src 'none'" in visit(page, server).headers["content-security-policy"]
        for token, shown in [("wrong", "The token is not valid"), (limited, "Your catalog is empty")]:
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_text(shown)).to_be_visible()
        assert f"reelhouse register --url {server.url} --create" in page.locator("main").inner_text()

        for name in ["open", "secret"]:
            cli("register", "--create", name, EXAMPLES, "--token", writer)
        page.reload()
        expect(page.locator("aside nav a")).to_have_text(["open"])
        assert "secret" in cli.mistake("tasks", "secret", "--token", limited, status=3)
        cli.mistake("register", "open", EXAMPLES, "--token", limited, status=4)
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

    box = page.get_by_label("Filter")
    box.fill("N_11")
    expect(ids(page)).to_have_text(names[110:])
    box.fill("nope > 1")
    expect(page.get_by_role("alert")).to_contain_text("nope")
    box.fill('count("/speed:Scalars:scalars") = 3 AND property:run:score = 1')
    expect(ids(page)).to_have_text(names[1::3])
    box.fill("property:run:score = 2")
    expect(ids(page)).to_have_text(names[2::3])
    for order in ["ascending", "descending"]:
        page.get_by_role("button", name="Segment", exact=True).click()
        expect(page.locator(f"th[aria-sort={order}]")).to_be_visible()
    expect(ids(page)).to_have_text(names[2::3][::-1])
    page.reload()
    expect(ids(page)).to_have_text(names[2::3][::-1])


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
    expect(page.locator(".bar")).to_have_text(["", "not on this timeline", "static"])
    painted = "c => [...c.getContext('2d').getImageData(0, 0, c.width, 1).data].filter((_, i) => i % 4 == 3)"
    assert page.locator("canvas").evaluate(painted) == [255] * 2 + [0] * 6 + [255] * 2
    url = solo_dataset.segment_url("a")
    expect(page.get_by_role("link", name="Open segment in Rerun")).to_have_attribute("href", url)

    page.get_by_label("Timeline").select_option("t")
    expect(page.locator(".path").first).to_have_text("/late")
    page.locator(".bar").first.hover()
    expect(page.locator(".bar").first).to_have_attribute("href", f"{url}#when=t@1.500000000s")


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
    page.reload()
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

    searches = [
        ("/log:TextLog:text", "--text", "slipped", 10),
        ("/probe:mode", "--scalar", "0", 0),
        ("/probe:vector", "--vector", "[0.1, 0.9]", 10),
    ]
    for column, kind, query, frame in searches:
        Command()("index", "create", solo_dataset.name, column, kind, "--url", reelhouse.url)
        page.reload()
        page.get_by_label("Index").select_option(column)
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
    for name in [f"{root}.copy", root]:
        page.locator(".tree").get_by_role("link", name=name, exact=True).click()
        expect(page.locator(".tree b")).to_have_text(name)
        expect(page.locator(".tree :is(a, b)")).to_have_text([root, f"{root}.good", f"{root}.copy"])
        expect(page.locator(".tree")).to_contain_text("from revision 2, where property:run:score >= 9")
