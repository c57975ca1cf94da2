"""A frozen fork refuses changed bytes, follows or copies its files, and has its own labels and assets."""

import hashlib
import json
import os
import shutil
from itertools import pairwise

import grpc
import numpy as np
import pyarrow as pa
import pytest
import rerun as rr
from pyarrow import flight
from rerun.chunk import Chunk
from rerun.experimental.spans import Curation, SpanTable

from checks import fetch, plan_everything, raises_status, speeds
from harness import RawClient, Reelhouse, wait_until
from harness.flight import Flight
from harness.recordings import message_ends, noise, recording, send_scalars, write_episode, write_noise
from harness.servers import QUICK_JVM
from indexes import SPEED, Search
from test_versions import SERVICE, cli, episodes, fork


@pytest.fixture
def versions(server):
    return RawClient(server.port, SERVICE)


def digest(server, dataset):
    """Waits for the checksums."""
    browse = RawClient(server.port, "reelhouse.browse.v1.BrowseService")
    return wait_until(lambda: browse.call("SummarizeDataset", dataset.id).digest, "the checksums")


def freeze(server, source, name, **fields):
    fork(RawClient(server.port, SERVICE), source.name, name, frozen=True, **fields)
    frozen = server.client().get_dataset(name)
    digest(server, frozen)
    return frozen


def flip(path, at):
    """Changes one bit, and neither the file's size nor its time."""
    before = path.stat()
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def damage(path, chunk_bytes):
    """Changes a value of the first chunk of `write_noise`, which still decodes."""
    flip(path, path.read_bytes().index(noise(0, chunk_bytes)[5000:5032]))


def rows(server, dataset):
    with flight.connect(f"grpc://127.0.0.1:{server.port}") as client:
        query = {"dataset": dataset.name, "index": "frame"}
        return client.do_get(flight.Ticket(json.dumps(query))).read_all()


def assert_refused(server, dataset, file):
    with pytest.raises(grpc.RpcError, match=file):
        fetch(server.raw(), plan_everything(server.raw(), dataset))
    with pytest.raises(Exception, match=file):
        rows(server, dataset)


@pytest.mark.parametrize("chunk_bytes", [20_000, 9_000_000])
def test_both_read_paths_refuse_a_changed_byte(server, versions, dataset, name, tmp_path, chunk_bytes):
    path = tmp_path / "camera.rrd"
    dataset.register([write_noise(path, "a", 2, chunk_bytes)]).wait()
    frozen = freeze(server, dataset, f"{name}_f")
    assert len(fetch(server.raw(), plan_everything(server.raw(), frozen))) >= 2
    assert versions.call("VerifyStorage", entry=frozen.name, full=True).problems == []

    damage(path, chunk_bytes)
    # The source has no checksums, and what it reads into the cache must not reach the fork.
    assert rows(server, dataset).num_rows == 2
    assert_refused(server, frozen, "camera.rrd")
    assert versions.call("VerifyStorage", entry=frozen.name).problems == []
    [problem] = versions.call("VerifyStorage", entry=frozen.name, full=True).problems
    assert "camera.rrd" in problem


def test_the_registrys_own_reads_refuse_a_changed_byte(server, dataset, name, tmp_path):
    values, path = np.random.default_rng(0).random(2000), tmp_path / "joints.rrd"
    with recording(path, "a") as stream:
        send_scalars(stream, "/speed", range(len(values)), values)
    dataset.register([path.as_uri()]).wait()
    frozen, reads = freeze(server, dataset, f"{name}_f"), Flight(server.port)
    content = path.read_bytes()
    changed = next(at for value in values[100:] if (at := content.find(value.tobytes())) > 0)
    find = {"op": "find", "condition": '"/speed:Scalars:scalars" > 0.5'}

    flip(path, changed)
    # What is derived through the source would serve the fork too.
    for entry, query in [(dataset, find), (frozen, find), (frozen, {"op": "check"})]:
        with pytest.raises(Exception, match=r"fails its checksum.*joints\.rrd"):
            reads.get(dataset=entry.name, **query)
    with pytest.raises(grpc.RpcError, match=r"fails its checksum.*joints\.rrd"):
        Search(server, dataset).create(SPEED, {"btree": {}})

    flip(path, changed)
    spans = reads.get(dataset=frozen.name, **find).to_pylist()
    assert sum(span["end"] - span["start"] + 1 for span in spans) == (values > 0.5).sum()
    # The summaries exist now, and cannot settle this condition.
    flip(path, changed)
    with pytest.raises(Exception, match=r"fails its checksum.*joints\.rrd"):
        reads.get(dataset=frozen.name, **find)


def test_a_frozen_fork_follows_only_whole_files(server, versions, dataset, name, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    dataset.register([write_noise(old / f"{id}.rrd", id, 2, 20_000) for id in "ab"]).wait()
    frozen = freeze(server, dataset, f"{name}_f")
    cited, before = digest(server, frozen), rows(server, frozen)
    assert digest(server, freeze(server, dataset, f"{name}_a", segment_ids=["a"])) != cited
    old.rename(new)
    move = {"from_prefix": old.as_uri(), "to_prefix": new.as_uri()}

    damage(new / "b.rrd", 20_000)
    for each in [frozen, dataset]:
        report = versions.call("RefreshDataset", dataset=each.name, **move)
        assert (report.refreshed, report.refused) == (1, 1)
        assert "b.rrd" in report.problems[0]
    damage_undone = (new / "b.rrd").read_bytes().index(noise(0, 20_000)[5001:5032]) - 1
    flip(new / "b.rrd", damage_undone)
    assert versions.call("RefreshDataset", dataset=frozen.name, **move).refreshed == 1

    assert (digest(server, frozen), rows(server, frozen)) == (cited, before)
    with pytest.raises(Exception, match="frozen"):
        frozen.unregister(segments_to_drop=["a"], layers_to_drop=[]).wait()
    damage(new / "a.rrd", 20_000)
    with pytest.raises(grpc.RpcError, match=r"a\.rrd"):
        fetch(server.raw(), plan_everything(server.raw(), frozen))


def test_a_copy_outlives_its_sources(server, versions, client, dataset, name, tmp_path):
    sources = tmp_path / "sources"
    episodes(dataset, sources)
    room = [Chunk.from_columns("/room", [], rr.TextDocument.columns(text=["plan"]))]
    rr.chunk.ChunkStore.from_chunks(room).write_rrd(
        sources / "room.rrd", application_id="a", recording_id="room"
    )
    dataset.register_asset((sources / "room.rrd").as_uri())
    cited = digest(server, freeze(server, dataset, f"{name}_f"))
    with raises_status(grpc.StatusCode.INVALID_ARGUMENT, "Only a frozen fork"):
        fork(versions, name, f"{name}_c", copy=True)

    (sources / "c.rrd").rename(tmp_path / "c.rrd")
    with raises_status(grpc.StatusCode.FAILED_PRECONDITION, "c.rrd", "refresh --copy"):
        fork(versions, name, f"{name}_c", frozen=True, copy=True)
    (tmp_path / "c.rrd").rename(sources / "c.rrd")
    report = versions.call("RefreshDataset", dataset=f"{name}_c", copy=True)
    assert (report.copied, report.refused) == (1, 0)
    shutil.rmtree(sources)

    copy = client.get_dataset(f"{name}_c")
    assert speeds(copy) == {"a": [0], "b": [1], "c": [2]}
    assert "/room" in {chunk.entity_path for chunk in copy.segment_store("a").stream()}
    assert digest(server, copy) == cited
    assert versions.call("VerifyStorage", entry=copy.name, full=True).problems == []


def test_the_commands_copy_describe_and_verify(reelhouse, solo_dataset, name, tmp_path):
    path = tmp_path / "a.rrd"
    solo_dataset.register([write_episode(path, "a")]).wait()
    assert "copied: 1" in cli(reelhouse, "fork", name, f"{name}_f", "--frozen", "--copy")
    digest(reelhouse, reelhouse.client().get_dataset(f"{name}_f"))

    content, ends = path.read_bytes(), message_ends(path)
    frames = [content[start:end] for start, end in pairwise(ends)]
    layer = hashlib.sha256(b"".join(frame for frame in frames if frame[0] == 2)).hexdigest()
    expected = hashlib.sha256(f"a\0base\0{layer}\0".encode()).hexdigest()
    info = json.loads(cli(reelhouse, "info", f"{name}_f", "--json"))
    assert (info["checksummed_layers"], info["digest"]) == (1, f"sha256:{expected}")
    assert "Problems: 0" in cli(reelhouse, "verify", f"{name}_f", "--full")


def test_checksums_are_neither_bypassed_nor_made_again_from_a_changed_file(s3, name, tmp_path):
    flags = ["--direct-urls", "--allow", s3.url(name), "--allow", tmp_path]
    with Reelhouse(tmp_path / "server", *flags, env=s3.env(), java_options=QUICK_JVM) as server:
        dataset = server.client().create_dataset(name)
        write_episode(tmp_path / "remote.rrd", "remote")
        s3.upload(tmp_path / "remote.rrd", f"{name}/remote.rrd")
        local = write_noise(tmp_path / "local.rrd", "local", 2, 20_000)
        dataset.register([s3.url(f"{name}/remote.rrd"), local]).wait()
        remote = freeze(server, dataset, "remote", segment_ids=["remote"])
        changed = freeze(server, dataset, "changed", segment_ids=["local"])

        def direct_urls(entry):
            plan = server.raw().table(
                "QueryDataset", entry.id, select_all_entity_paths=True, generate_direct_urls=True
            )
            return [url for url in plan["rerun_layer_direct_url"].to_pylist() if url]

        assert direct_urls(dataset)
        assert direct_urls(remote) == []

        def stored():
            return list((tmp_path / "server").rglob("derived/*.bin"))

        # A read would fetch the checksums before they are damaged, so none may come first.
        wait_until(lambda: len(stored()) >= 2, "the checksums to be stored")
        for file in stored():
            flip(file, -1)
        damage(tmp_path / "local.rrd", 20_000)
        assert speeds(remote) == {"remote": [1, 2, 3]}
        assert_refused(server, changed, "local.rrd")


def test_a_fork_has_only_the_assets_of_its_segments(versions, client, dataset, name, tmp_path):
    episodes(dataset, tmp_path)
    rules = {
        "everywhere": ("opt_out", []),
        "for_b": ("opt_in", ["b"]),
        "for_a_and_b": ("opt_in", ["a", "b"]),
        "not_for_a": ("opt_out", ["a"]),
        "not_for_b": ("opt_out", ["b"]),
        "unused": ("opt_in", []),
    }
    for asset, (mode, segments) in rules.items():
        chunk = Chunk.from_columns(f"/{asset}", [], rr.TextDocument.columns(text=[asset]))
        dataset.write_asset([chunk], asset, mode=mode, segments=segments).wait()
    fork(versions, name, f"{name}_a", segment_ids=["a"], frozen=True)
    fork(versions, name, f"{name}_all")

    part, whole = client.get_dataset(f"{name}_a"), client.get_dataset(f"{name}_all")
    kept = ["everywhere", "for_a_and_b", "not_for_b"]
    assert sorted(part.asset_dataset().segment_ids()) == sorted(part.assets_for_segment("a")) == kept
    # The lists no longer name `b`, which now gets what any unknown segment does.
    assert sorted(part.assets_for_segment("b")) == ["everywhere", "not_for_b"]
    assert sorted(whole.assets()) == sorted(rules)
    for id in "abc":
        assert sorted(whole.assets_for_segment(id)) == sorted(dataset.assets_for_segment(id))


def test_a_fork_carries_the_labels_of_its_segments(versions, client, dataset, name, tmp_path):
    dataset.register([write_episode(tmp_path / f"{id}.rrd", id) for id in "ab"]).wait()
    spans = SpanTable.create(dataset, "frame", schema=pa.schema([("label", pa.string())]))
    for id in "ab":
        spans.append(segment_id=id, start=0, end=1, data={"label": f"grasp {id}"})
    Curation.save(dataset, Curation.from_source(dataset, index="frame").to_arrow(), tag="train")
    fork(versions, name, f"{name}_f", segment_ids=["b"], frozen=True)
    spans.append(segment_id="b", start=1, end=2, data={"label": "later"})

    def labels(entry):
        return sorted(SpanTable.open(entry).table.reader().to_pydict()["label"])

    frozen = client.get_dataset(f"{name}_f")
    table = SpanTable.open(frozen).table
    assert labels(frozen) == ["grasp b"]
    assert Curation.open(frozen, tag="train").to_arrow().to_pylist() == [
        {"segment_id": "b", "start": 0, "end": 2}
    ]
    for write in [
        lambda: SpanTable.open(frozen).append(segment_id="b", start=0, end=2, data={"label": "no"}),
        lambda: versions.call("RestoreRevision", dataset=table.name, revision=1),
        lambda: table.set_name(f"{name}_taken"),
        table.delete,
    ]:
        with pytest.raises(Exception, match="frozen"):
            write()

    fork(versions, frozen.name, f"{name}_g")
    thawed = client.get_dataset(f"{name}_g")
    SpanTable.open(thawed).append(segment_id="b", start=0, end=2, data={"label": "more"})
    assert labels(thawed) == ["grasp b", "more"]
    id = str(frozen.id).lower()
    frozen.delete()
    assert [each for each in client.table_names() if id in each] == []
