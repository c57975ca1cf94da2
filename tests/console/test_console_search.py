"""From a search or a check in the console to its moments."""

import re
import shlex

import numpy as np
import rerun as rr
from playwright.sync_api import expect

from harness.command import Command
from harness.console import MARKUP, visit
from harness.recordings import recording, send_scalars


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
