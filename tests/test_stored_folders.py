"""What users stored with an earlier release opens whole. `stored/make.py` adds a release."""

import subprocess
import tarfile
from pathlib import Path

import chromadb
import pytest

from harness import EXAMPLES, REPOSITORY, Reelhouse, wait_until
from harness.processes import LOOPBACK
from harness.servers import QUICK_JVM


@pytest.fixture(params=["0.1.0"])
def stored(request, tmp_path):
    with tarfile.open(Path(__file__).parent / "stored" / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    return tmp_path


def test_a_stored_data_folder_opens(stored):
    with Reelhouse(stored, "--allow", EXAMPLES, java_options=QUICK_JVM) as server:
        client = server.client()

        def run(*command):
            return subprocess.check_output(
                [REPOSITORY / "reelhouse", *command, "--url", server.url], text=True
            )

        def joints(dataset):
            return (
                dataset.filter_contents("/arm/joints")
                .reader("frame")
                .to_pydict()["/arm/joints:Scalars:scalars"]
            )

        assert client.get_dataset("episodes").segment_ids() == ["episode_1"]
        assert sorted(client.get_dataset("frozen").segment_ids()) == ["episode_1", "episode_2"]
        fresh = client.create_dataset("fresh")
        fresh.register([(EXAMPLES / "episode_1.rrd").as_uri()]).wait()
        assert len(joints(fresh)) == 120
        assert joints(client.get_dataset("episodes")) == joints(fresh)

        assert "episode_2" in run("diff", "episodes@2", "episodes")
        assert "episode_1" in run("search", "episodes", "/log:TextLog:text", "--text", "grasped")
        assert client.get_table("scores").reader().to_pydict() == {"score": [0.5, 0.7]}
        grasps = chromadb.HttpClient(LOOPBACK, server.port).get_collection("grasps", embedding_function=None)
        assert grasps.query([[1, 0.1]])["documents"] == [["pinch"]]
        wait_until(lambda: "sha256:" in run("info", "frozen"), "the frozen fork's checksums")
        run("verify", "--full")
