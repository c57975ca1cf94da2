"""Uploads and tasks in the console."""

import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from harness import EXAMPLES
from harness.command import Command
from harness.console import drop, ids, visit
from harness.flight import Flight
from harness.recordings import message_ends, write_episode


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
