"""Runs the commands and snippets of the docs as they are written, but for the server's port."""

import json
import os
import re
import subprocess

import pyarrow as pa
import pytest

from harness import EXAMPLES, REPOSITORY, Reelhouse
from harness.servers import QUICK_JVM
from harness.tools import python_with_torch

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])

# The blocks that need only a server, by their place among the page's sh and python blocks. They run in
# this order, so later ones find the dataset `episodes`. The others start servers or need a bucket.
RUNNABLE = {
    "README.md": [1, 2],
    "docs/datasets.md": [0],
    "docs/cli.md": [0],
    "docs/rows.md": [0, 1, 2],
    "docs/search.md": [0],
    "docs/versions.md": [0],
    "docs/tables.md": [0],
    "docs/sources.md": [0, 1],
    "docs/lerobot.md": [0],
    "docs/collections.md": [0],
}


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", (REPOSITORY / page).read_text(), re.M | re.S)


def test_the_commands_and_snippets_work(tmp_path, monkeypatch):
    flags = ["--dataset", f"demo={EXAMPLES}", "--allow", EXAMPLES.parent]
    with Reelhouse(tmp_path, *flags, java_options=QUICK_JVM) as server:
        for name in ["reelhouse", "examples"]:
            (server.cwd / name).symlink_to(REPOSITORY / name)
        monkeypatch.chdir(server.cwd)
        client = server.client()
        for page, places in RUNNABLE.items():
            if page == "docs/cli.md":
                client.get_dataset("episodes").delete()
            if page == "docs/versions.md":
                client.get_dataset("train-v1").delete()
            names = {"pa": pa}
            for language, text in (blocks(page)[place] for place in places):
                if language == "python":
                    exec(text.replace("51234", str(server.port)), names)
                else:
                    env = {**os.environ, "REELHOUSE_URL": server.url}
                    run = subprocess.run(["sh", "-ec", text], env=env, capture_output=True, text=True)
                    assert run.returncode == 0, f"{page}: {run.stderr}"
                    assert re.search("episode_|pick_demo-|registered 5", run.stdout), page
            if page == "README.md":
                assert len(names["rows"]) == 480
        assert client.get_table("scores").reader().count() == 3


def test_the_guide_leads_from_recordings_to_a_training_set(tmp_path):
    with Reelhouse(tmp_path, "--allow", EXAMPLES.parent, java_options=QUICK_JVM) as server:
        for name in ["reelhouse", "examples"]:
            (server.cwd / name).symlink_to(REPOSITORY / name)
        script = "".join(text for _, text in blocks("docs/guide.md")).replace("51234", str(server.port))
        script = re.sub(r"uv run --no-project --with \S+", str(python_with_torch()), script)
        env = {**os.environ, "REELHOUSE_URL": server.url}
        run = subprocess.run(["sh", "-ec", script], env=env, cwd=server.cwd, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert "16, 4)" in run.stdout
        info = json.loads((server.cwd / "arm-v1-lerobot/meta/info.json").read_text())
        assert info["total_episodes"] == len(server.client().get_dataset("arm").segment_ids())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
