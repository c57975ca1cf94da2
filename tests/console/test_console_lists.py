"""The console's lists of segments, columns, rows and revisions, and names that do not fit them."""

import re
from urllib.parse import quote_plus

import pyarrow as pa
import pytest
import rerun as rr
from playwright.sync_api import expect

from harness import EXAMPLES
from harness.command import Command
from harness.console import MARKUP, ids, visit
from harness.recordings import recording, write_episode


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
