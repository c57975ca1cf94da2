"""Searches beside builds, over indexes that left layers out, and over damaged ones."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlparse

import grpc
import pytest
import rerun as rr
from chromadb.errors import ChromaError

from checks import raises_status
from harness import REPOSITORY, wait_until
from harness.chroma import chroma_client
from harness.recordings import recording
from indexes import L2, TEXT, VECTOR, WORDS, Search, episode


def command(server, *arguments):
    words = [REPOSITORY / "reelhouse", *arguments, "--url", server.url, "--json"]
    return subprocess.run(words, capture_output=True, text=True)


def test_no_search_waits_for_a_rebuild(reelhouse, s3, proxy, name, tmp_path):
    """Both build slots are taken by rebuilds that cannot read their one recording."""
    slow = Path(urlparse(episode(tmp_path, "old", ["gripper"])).path)
    datasets = [reelhouse.client().create_dataset(f"{name}_{number}") for number in range(3)]
    searches = [Search(reelhouse, dataset) for dataset in datasets]
    for dataset, search in zip(datasets, searches, strict=True):
        dataset.register([s3.upload(slow, f"{dataset.name}/held.rrd")]).wait()
        search.create(TEXT, WORDS)
    held, release = set(), threading.Event()

    def hold(request):
        if name in request.target and "held.rrd" in request.target:
            held.add(request.target)
            release.wait(120)

    with proxy.faults(hold), ThreadPoolExecutor(2) as pool:
        try:
            rebuilds = [pool.submit(search.raw.call, "ReIndex", search.entry) for search in searches[:2]]
            wait_until(lambda: len(held) == 2, "both rebuilds to start")
            for dataset, search in zip(datasets, searches, strict=True):
                dataset.register([episode(tmp_path, "new", ["gripper"])]).wait()
                assert sorted(search.moments(TEXT, "gripper")) == [("new", 0), ("old", 0)]
            datasets[0].unregister(segments_to_drop=["old"], layers_to_drop=[]).wait()
            assert searches[0].moments(TEXT, "gripper") == [("new", 0)]
            assert not any(rebuild.done() for rebuild in rebuilds)
        finally:
            release.set()
        for rebuild in rebuilds:
            rebuild.result()

    assert [search.statistics()[0]["up_to_date"] for search in searches] == [True] * 3
    assert searches[0].moments(TEXT, "gripper") == [("new", 0)]
    assert sorted(searches[1].moments(TEXT, "gripper")) == [("new", 0), ("old", 0)]


def test_a_search_says_that_layers_were_left_out(reelhouse, solo_dataset, name, tmp_path):
    search = Search(reelhouse, solo_dataset)
    solo_dataset.register([episode(tmp_path, "whole", "x")]).wait()
    search.create(VECTOR, L2)
    search.create(TEXT, WORDS)
    assert not search.table(VECTOR, 0, 0).schema.metadata
    with recording(tmp_path / "ticks.rrd", "ticks") as stream:
        stream.reset_time()
        stream.set_time("tick", sequence=1)
        stream.log("/log", rr.TextLog("x"))
    wide = episode(tmp_path, "wide", "x", vectors=[[1, 2, 3]])
    solo_dataset.register([wide, (tmp_path / "ticks.rrd").as_uri()]).wait()

    warning = search.table(VECTOR, 0, 0).schema.metadata[b"reelhouse:warning"].decode()
    assert "left out values of 1 layer" in warning
    assert "Segment 'wide', layer 'base': At time 0: A vector has 3 dimensions" in warning
    assert not search.table(VECTOR, 0, 0, where="rerun_segment_id = 'whole'").schema.metadata
    no_hits = search.table(TEXT, "absent")
    assert b"None of its values is on timeline 'frame'" in no_hits.schema.metadata[b"reelhouse:warning"]

    result = command(reelhouse, "search", name, "/camera:embedding", "--vector=[0, 0]")
    assert (result.returncode, result.stdout.count("\n")) == (0, 1)
    assert warning in result.stderr

    chroma = chroma_client(reelhouse.port, database="recordings")
    collection = chroma.get_collection(f"{name}.camera.embedding", embedding_function=None)
    assert "left out values of 1 layer" in collection.metadata["reelhouse:warning"]
    assert collection.query([[0, 0]])["metadatas"][0][0]["reelhouse:warning"] == warning


@pytest.mark.parametrize("damage", ["flip", "delete"])
def test_a_damaged_index_is_named_and_a_rebuild_repairs_it(reelhouse, solo_dataset, name, tmp_path, damage):
    search = Search(reelhouse, solo_dataset)
    solo_dataset.register([episode(tmp_path, "a", [f"gripper {name}"])]).wait()
    search.create(TEXT, WORDS)
    assert search.moments(TEXT, "gripper") == [("a", 0)]
    [file] = [path for path in reelhouse.data_dir.rglob("*.lucene") if name.encode() in path.read_bytes()]
    if damage == "flip":
        with file.open("r+b") as opened:
            opened.seek(file.read_bytes().index(name.encode()))
            opened.write(b"?")
    else:
        file.unlink()

    def fails():
        try:
            search.table(TEXT, "gripper")
        except grpc.RpcError:
            return True

    wait_until(fails, "the open index to be checked again")
    message = "search index on '/log:TextLog:text' is damaged"
    with raises_status(grpc.StatusCode.FAILED_PRECONDITION, message):
        search.table(TEXT, "gripper")
    result = command(reelhouse, "search", name, "/log:TextLog:text", "--text=gripper")
    assert (result.returncode, message in result.stderr, file.name in result.stderr) == (1, True, True)
    chroma = chroma_client(reelhouse.port, database="recordings")
    with pytest.raises(ChromaError, match=message):
        chroma.get_collection(f"{name}.log.TextLog.text", embedding_function=None).get()

    assert command(reelhouse, "index", "rebuild", name).returncode == 0
    assert search.table(TEXT, "gripper")["instance"].to_pylist() == [f"gripper {name}"]


def test_a_vector_index_that_is_built_in_parts_has_one_dimension(reelhouse, solo_dataset, tmp_path):
    """The last of its three parts starts with vectors that are too wide, and ends with the nearest."""
    usual = episode(tmp_path, "usual", "x", vectors=[[5, 5]])
    wide = episode(tmp_path, "wide", "x", vectors=[[1, 2, 3]])
    near = episode(tmp_path, "near", "x", vectors=[[0, 1]])
    sources = [usual] * 2000 + [wide] * 999 + [near]
    solo_dataset.register(sources, segment_id=[f"s{number:04}" for number in range(3000)]).wait()
    search = Search(reelhouse, solo_dataset)
    search.create(VECTOR, L2)

    assert search.moments(VECTOR, 0, 0)[0] == ("s2999", 0)
    assert search.statistics()[0]["layers_with_problems"] == 999
