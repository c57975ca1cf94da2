"""Times the commands, as processes, Flight, and the console, in Chromium, on a small and a large dataset.

The segments are the example recordings, each registered under many ids.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Page

from harness import EXAMPLES, Reelhouse
from harness.browser import chromium_page
from harness.command import Command
from harness.flight import Flight
from harness.tools import rerun_cli
from measure import duration, seconds, train
from scale import BATCH, register
from shapes import segment_id

TEXT = "/log:TextLog:text"
GOOD = "property:run:score >= 5"
JOINTS = '"/arm/joints:Scalars:scalars"'
FAST = f"{JOINTS}[1] > 3"
TIMEOUT_MILLIS = 300_000

Jobs = dict[str, Callable[[], object]]


def commands(server: Reelhouse, name: str, folder: Path) -> Jobs:
    run, segment = Command({"REELHOUSE_URL": server.url}), segment_id(7)
    lines: dict[str, list[str | Path]] = {
        "ls": ["ls"],
        "info": ["info", name],
        "register": ["register", name, EXAMPLES, "--on-duplicate=overwrite"],
        "segments --where --limit 50": ["segments", name, "--where", GOOD, "--limit=50"],
        "tasks": ["tasks", name],
        "open": ["open", name, segment],
        "inspect": ["inspect", EXAMPLES / "episode_1.rrd"],
        "query --segment": ["query", name, "--index=frame", "--fill-latest-at", f"--segment={segment}"],
        "stats": ["stats", name],
        "log": ["log", name],
        "index create --text": ["index", "create", name, TEXT, "--text", "--replace"],
        "search --text": ["search", name, TEXT, "--text=block"],
        "search --text --where": ["search", name, TEXT, "--text=block", "--where", GOOD],
        "find": ["find", name, FAST, "--index=frame"],
        "check": ["check", name, "--index=frame"],
        "stats --values": ["stats", name, "--values"],
        "segments --where max(...)": ["segments", name, "--where", f"max({JOINTS}[1]) > 0", "--limit=50"],
        "label": ["label", name, segment, "review:grade=good"],
        "du": ["du"],
    }
    numbers = itertools.count()

    def export(form: str) -> None:
        few = f"rerun_segment_id < '{segment_id(20)}'"
        run("export", name, folder / f"{name}_{next(numbers)}", "--format", form, "--where", few)

    def add(command: str, source: str) -> None:
        run(command, "--create", f"{name}_{next(numbers)}", EXAMPLES.parent / source)

    return {f"`{what}`": partial(run, *line) for what, line in lines.items()} | {
        "`export --format rrd`, 20 segments": partial(export, "rrd"),
        "`export --format parquet`, 20 segments": partial(export, "parquet"),
        "`register` a bag": partial(add, "register", "bags"),
        "`register` a LeRobot dataset": partial(add, "register", "lerobot_arm"),
        "`upload`": partial(add, "upload", "recordings"),
        "`fork --frozen`": lambda: run("fork", name, f"{name}_{next(numbers)}", "--frozen"),
    }


def flight(server: Reelhouse, name: str) -> Jobs:
    get = partial(Flight(server.port).get, dataset=name, index="frame")
    return {
        "Flight: one segment": partial(get, segments=[segment_id(8)], fill_latest_at=True),
        "Flight: `find`": partial(get, op="find", condition=FAST),
        "Flight: `check`": partial(get, op="check"),
    }


def console(page: Page, server: Reelhouse, name: str) -> Jobs:
    def shows(number: int) -> None:
        page.get_by_text(segment_id(number), exact=True).first.wait_for(timeout=TIMEOUT_MILLIS)

    def visit(**place: str) -> None:
        page.goto("about:blank")
        page.goto(f"{server.http_url}/#{urlencode({'entry': name, **place})}")

    def load() -> None:
        visit()
        shows(0)

    pages = itertools.cycle([("Next", 50), ("Previous", 0)])

    def turn() -> None:
        button, first = next(pages)
        page.get_by_role("button", name=button).click()
        shows(first)

    picks = itertools.count(90)

    def narrow() -> None:
        number = next(picks)
        page.get_by_label("Filter").fill(f"rerun_segment_id = '{segment_id(number)}'")
        shows(number)

    def draw() -> None:
        visit(segment=segment_id(7))
        page.locator("canvas").first.wait_for(timeout=TIMEOUT_MILLIS)

    return {
        "Console: open the dataset": load,
        "Console: turn a page": turn,
        "Console: filter": narrow,
        "Console: draw a segment": draw,
    }


def time_jobs(page: Page, server: Reelhouse, segments: int) -> dict[str, str]:
    dataset = server.client().create_dataset(f"of_{segments}")
    urls = [path.as_uri() for path in sorted(EXAMPLES.glob("*.rrd"))]
    for start in range(0, segments, BATCH):
        register(dataset, urls, range(start, min(segments, start + BATCH)))
    name = dataset.name
    jobs = console(page, server, name) | flight(server, name) | commands(server, name, server.folder)
    cells = {}
    for what, job in jobs.items():
        cells[what] = f"{duration(seconds(job))} / {duration(seconds(job))}"
        print(f"{segments:,} segments, {what}: {cells[what]}", file=sys.stderr)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, nargs="+", default=[100, 100_000], help="100 or more")
    sizes = parser.parse_args().segments
    train()
    with (
        tempfile.TemporaryDirectory() as folder,
        Reelhouse(
            Path(folder), "--allow", EXAMPLES.parent, env={"REELHOUSE_RERUN_PATH": str(rerun_cli())}
        ) as server,
        chromium_page() as page,
    ):
        columns = [time_jobs(page, server, size) for size in sizes]
    print("| First / second time | " + " | ".join(f"{size:,} segments" for size in sizes) + " |")
    print("|---|" + "--:|" * len(sizes))
    for what in columns[0]:
        print(f"| {what} | " + " | ".join(column[what] for column in columns) + " |")


if __name__ == "__main__":
    main()
