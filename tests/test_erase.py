"""`reelhouse erase`. Each test gives a person a random name, and then looks for it in every file."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import grpc
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import rerun as rr
from rerun.chunk import Chunk
from rerun.experimental.spans import Curation, SpanTable

from checks import fetch, plan_everything, raises_status, segment_column, speeds
from harness import RawClient, Reelhouse, wait_until
from harness.bags import text, write_mcap
from harness.command import Command
from harness.flight import Flight
from harness.lerobot_datasets import Dataset
from harness.recordings import recording, send_scalars
from harness.servers import QUICK_JVM
from indexes import TEXT, WORDS, Search

OPERATOR = "property:run:operator"


@pytest.fixture(scope="module")
def preloaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("preloaded")
    episode(folder / "first.rrd", "first", "other")
    return folder


@pytest.fixture(scope="module")
def own(tmp_path_factory, preloaded):
    """An erasure rewrites the whole database, so the shared server's would make it slow."""
    flags = [f"--allow={tmp_path_factory.getbasetemp()}", f"--dataset=preloaded={preloaded}"]
    with Reelhouse(tmp_path_factory.mktemp("erasing"), *flags, java_options=QUICK_JVM) as server:
        yield server


@pytest.fixture
def person():
    return "person" + secrets.token_hex(8)


def episode(path, segment, operator):
    with recording(path, segment) as stream:
        stream.send_property("run", rr.AnyValues(operator=operator))
        send_scalars(stream, "/speed", [0, 1], [1, 2])
        stream.send_columns(
            "/log", [rr.TimeColumn("frame", sequence=[0])], rr.TextLog.columns(text=[f"badge {operator}"])
        )
        send_scalars(stream, f"/hands/{operator}", [0], [1])
    return path


def shared_file(path, **operators):
    """One file with a recording for each segment."""
    parts = [episode(path.with_name(f"part-{id}"), id, who).read_bytes() for id, who in operators.items()]
    path.write_bytes(b"".join(parts))
    return path


def holders(folder, marker):
    """The files below a folder that have the marker."""
    found = set()
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            if file.is_file() and marker.encode() in file.read_bytes():
                found.add(str(file.relative_to(folder)))
    return found


def folders(files):
    return {"/".join(Path(file).parts[:2]) for file in files}


def erase(server, dataset, *segments, **fields):
    service = RawClient(server.port, "reelhouse.v1.EraseService")
    return service.call("Erase", dataset=dataset, segment_ids=segments, **fields)


def versions(server):
    return RawClient(server.port, "reelhouse.v1.VersionService")


def fork(server, source, name, **fields):
    versions(server).call("ForkDataset", source={"dataset": source}, name=name, **fields)
    return server.client().get_dataset(name)


def digest(server, dataset):
    browse = RawClient(server.port, "reelhouse.browse.v1.BrowseService")
    return wait_until(lambda: browse.call("SummarizeDataset", dataset.id).digest, "the checksums")


def badges(server, dataset):
    return sorted(segment for segment, _ in Search(server, dataset).moments(TEXT, "badge"))


def items(report, part):
    return {(item["kind"], item["name"]) for item in report[part]}


def test_a_person_leaves_every_revision_fork_and_file(own, name, person, tmp_path):
    cli, client, flight = Command({"REELHOUSE_URL": own.url}), own.client(), Flight(own.port)
    dataset = client.create_dataset(name)
    source = episode(tmp_path / "own.rrd", "own", person)
    dataset.register([source.as_uri(), episode(tmp_path / "kept.rrd", "kept", "other").as_uri()]).wait()
    cli("upload", name, shared_file(tmp_path / "day.rrd", before="other", shared=person, after="other"))
    chunks = [Chunk.from_property("run", rr.AnyValues(operator=person))]
    dataset.write_segments(chunks, segment_id="earlier", storage_prefix=name).wait()
    flight.act("label", dataset=name, segments=["own"], properties={"review:by": f"{person}'s friend"})
    Search(own, dataset).create(TEXT, WORDS)
    spans = SpanTable.create(dataset, "frame", schema=pa.schema([("label", pa.string())]))
    for segment, label in [("own", f"{person} waves"), ("kept", "grasp")]:
        spans.append(segment_id=segment, start=0, end=1, data={"label": label})
    Curation.save(dataset, Curation.from_source(dataset, index="frame").to_arrow(), tag="train")
    client.create_table(f"{name}_saved", pa.schema({"segment_id": pa.string()})).append(segment_id=["own"])
    child = fork(own, name, f"{name}_child")
    frozen = fork(own, child.name, f"{name}_frozen", frozen=True, copy=True)
    theirs = fork(own, name, f"{name}_theirs", where=f"{OPERATOR} = '{person}'")
    others = fork(own, name, f"{name}_others", where=f"{OPERATOR} = 'other'", frozen=True)
    child.unregister(segments_to_drop=["earlier"], layers_to_drop=[]).wait()
    cited, others_cited = digest(own, frozen), digest(own, others)
    old_keys = plan_everything(own.raw(), dataset)
    fetch(own.raw(), old_keys)
    events = flight.get(dataset=name, op="changes").to_pylist()
    with own.database() as database:
        # The marker gets into the statistics, the log of messages and a recycled file of the log.
        database.execute("ANALYZE")
        with pytest.raises(psycopg.DataError):
            database.execute(f"SELECT '{person}'::integer")
        database.execute("SELECT pg_switch_wal()")
        database.execute("CHECKPOINT")
    kinds = {f"storage/{kind}" for kind in ["uploads", "recordings", "packs", "indexes", "tables"]}
    assert folders(holders(own.data_dir, person)) >= kinds | {"postgres/data", "postgres/log"}

    command = ["erase", child.name, "--where", f"{OPERATOR} = '{person}'"]
    [preview] = cli.json(*command)
    assert (preview["erased"], preview["segments"]) == (False, ["earlier", "own", "shared"])
    datasets = {("dataset", each.name) for each in [dataset, child, frozen, theirs, others]}
    assert items(preview, "touched") >= datasets | {("table", spans.table.name)}
    assert items(preview, "remaining") >= {("source", source.as_uri()), ("table", f"{name}_saved")}
    assert "own" in child.segment_ids()

    assert "Erased 3 segments" in cli(*command, "--force")
    assert holders(own.data_dir, person) == set()
    assert person.encode() in source.read_bytes()
    left = ["after", "before", "kept"]
    assert theirs.segment_ids() == []
    for each in [dataset, child, frozen, others]:
        assert speeds(each) == {id: [1, 2] for id in left}
        assert badges(own, each) == left
        assert SpanTable.open(each).table.reader().to_pydict()["label"] == ["grasp"]
        assert sorted(Curation.open(each, tag="train").to_arrow()["segment_id"].to_pylist()) == left
    for revision, segments in [(1, ["kept"]), (2, left), (4, left)]:
        rows = flight.get(dataset=name, index="frame", revision=revision)
        assert sorted(set(rows["rerun_segment_id"].to_pylist())) == segments
        assert person not in str(rows.schema)
    with raises_status(grpc.StatusCode.NOT_FOUND):
        fetch(own.raw(), old_keys.filter(pc.field("chunk_segment_id") == "own"))

    assert digest(own, others) == others_cited != cited
    assert digest(own, frozen) == others_cited
    assert versions(own).call("GetHistory", dataset=frozen.name).revisions[0].change == "erase 3 segments"
    assert len(versions(own).call("GetHistory", dataset=others.name).revisions) == 1
    after = flight.get(dataset=name, op="changes").to_pylist()
    assert [event["event_id"] for event in after] == list(range(1, len(events) + 5))
    assert [e for e in after if e["kind"] != "erased"] == [e for e in events if e["rerun_segment_id"] in left]
    assert versions(own).call("VerifyStorage", full=True).problems == []

    for each in [dataset, fork(own, name, f"{name}_late")]:
        with pytest.raises(Exception, match="erased from this dataset"):
            each.register([source.as_uri()]).wait()


def test_uploads_go_from_all_that_share_them_and_after_their_revisions(own, name, person, tmp_path):
    cli, client = Command({"REELHOUSE_URL": own.url}), own.client()
    folder = tmp_path / "robot"
    write_mcap(folder / "bag.mcap", [text(1, person)], {"crew": {"operator": person}})
    write_mcap(folder / "other.mcap", [text(1, "other")])
    note = ({"dtype": "string", "shape": [1]}, pa.string(), lambda frame: person if frame < 2 else "other")
    Dataset(folder / "arm", [2, 2], extra={"note": note}).write()
    episode(folder / "twice.rrd", "twice", person)
    dataset, unrelated = client.create_dataset(name), client.create_dataset(f"{name}_unrelated")
    cli("upload", name, folder)
    unrelated.register(segment_column(dataset, "rerun_storage_urls")["twice"]).wait()
    ids = sorted(dataset.segment_ids())
    first, second = (id for id in ids if "arm" in id)
    [bag], [other] = ([id for id in ids if word in id] for word in ["bag", "other"])
    unrelated.register([episode(tmp_path / "namesake.rrd", bag, "other").as_uri()]).wait()
    chunks = [Chunk.from_property("run", rr.AnyValues(operator=person))]
    skip = rr.catalog.OnDuplicateSegmentLayer.SKIP
    dataset.write_segments(chunks, segment_id="twice", storage_prefix=name, on_duplicate=skip).wait()
    dataset.unregister(segments_to_drop=[bag], layers_to_drop=[]).wait()
    dataset.do_maintenance(cleanup_before=datetime.now(UTC), unsafe_allow_recent_cleanup=True)
    with raises_status(grpc.StatusCode.NOT_FOUND, "'typo'"):
        erase(own, name, "twice", "typo")
    assert len([file for file in holders(own.data_dir, person) if "/uploads/" in file]) >= 3

    erase(own, name, bag, first, "twice")

    assert holders(own.data_dir, person) == set()
    assert (sorted(dataset.segment_ids()), unrelated.segment_ids()) == (sorted([second, other]), [bag])
    assert any(own.data_dir.glob("storage/uploads/files/*other.mcap"))
    assert versions(own).call("VerifyStorage", full=True).problems == []


def test_a_recording_without_a_layer_leaves_the_upload_that_others_read(own, name, person, tmp_path):
    cli, dataset = Command({"REELHOUSE_URL": own.url}), own.client().create_dataset(name)
    dataset.register([episode(tmp_path / "first.rrd", "again", "other").as_uri()]).wait()
    cli("upload", name, shared_file(tmp_path / "day.rrd", again=person, kept="other"), "--on-duplicate=skip")
    assert "storage/uploads" in folders(holders(own.data_dir, person))

    erase(own, name, "again")

    assert holders(own.data_dir, person) == set()
    assert speeds(dataset) == {"kept": [1, 2]}


def test_a_shared_calibration_does_not_make_two_segments_one_episode(own, name, tmp_path):
    cli, client = Command({"REELHOUSE_URL": own.url}), own.client()
    rigs = client.create_dataset(f"{name}_rigs")
    cli("upload", rigs.name, episode(tmp_path / "rig.rrd", "rig", "other"))
    [url] = segment_column(rigs, "rerun_storage_urls")["rig"]
    calibration = {"data_sources": [{"storage_url": url, "segment_id": {"id": "one"}, "layer": "rig"}]}
    ours, theirs = client.create_dataset(name), client.create_dataset(f"{name}_unrelated")
    for dataset in [ours, theirs]:
        dataset.register([episode(tmp_path / f"{dataset.name}.rrd", "one", dataset.name).as_uri()]).wait()
        versions(own).call("RegisterFiles", dataset=dataset.name, request=calibration)
    wait_until(
        lambda: all(url in segment_column(each, "rerun_storage_urls")["one"] for each in [ours, theirs]),
        "the calibration",
    )

    erase(own, name, "one")

    assert (ours.segment_ids(), theirs.segment_ids()) == ([], ["one"])
    assert versions(own).call("VerifyStorage", full=True).problems == []


def test_a_live_stream_is_erased_and_refused_beside_one_that_goes_on(own, name, person):
    client = own.client()
    gone, kept = (rr.RecordingStream(name, recording_id=id) for id in ["gone", "kept"])
    try:
        for stream in [gone, kept]:
            stream.connect_grpc(f"{own.url}/proxy")
        gone.log("log", rr.TextLog(person))
        send_scalars(kept, "/speed", [0], [1])
        wait_until(lambda: "storage/parts" in folders(holders(own.data_dir, person)), "the part")
        dataset = client.get_dataset(name)
        wait_until(lambda: len(dataset.segment_ids()) == 2, "the segments")

        erase(own, name, "gone")
        gone.log("log", rr.TextLog(person))
        send_scalars(kept, "/speed", [1], [2])
    finally:
        gone.disconnect()
        kept.disconnect()

    wait_until(lambda: speeds(client.get_dataset(name)) == {"kept": [1, 2]}, "the other stream's rows")
    assert dataset.segment_ids() == ["kept"]
    assert holders(own.data_dir, person) == set()


def test_the_job_survives_a_kill_and_no_rescan_brings_the_segment_back(own, preloaded, person, tmp_path):
    # Here the id is the person's name too, which the tombstone must not hold.
    source = episode(preloaded / "second.rrd", person, person)
    versions(own).call("AddWatch", dataset="preloaded", prefix=preloaded.as_uri())
    day = shared_file(tmp_path / "day.rrd", uploaded=person, kept="other")
    Command({"REELHOUSE_URL": own.url})("upload", "preloaded", day)
    dataset = own.client().get_dataset("preloaded")
    wait_until(lambda: person in dataset.segment_ids(), "the watch")

    with ThreadPoolExecutor(1) as pool, own.database() as database:
        try:
            # The job stops when it has rewritten the upload, and has yet to delete the old one.
            database.execute("BEGIN; LOCK registry.condemned_uploads IN SHARE MODE")
            call = pool.submit(erase, own, "preloaded", person, "uploaded")
            waiting = "SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation'"
            wait_until(lambda: database.execute(waiting).rowcount, "the job to reach the uploads")
        finally:
            own.kill(database_too=True)
            database.close()
    assert isinstance(call.exception(), grpc.RpcError)
    assert "storage/uploads" in folders(holders(own.data_dir, person))

    own.start()
    with own.database() as database:
        # As if the dead process's leases had run out.
        for schema in ["catalog", "registry"]:
            database.execute(
                f"UPDATE {schema}.tasks SET lease_until = now() WHERE kind ~ '^erase' AND status = 'pending'"
            )
        pending = "SELECT FROM catalog.tasks WHERE kind IN ('erase', 'scrub-database') AND status = 'pending'"
        wait_until(lambda: not database.execute(pending).rowcount, "the job to end")
    assert holders(own.data_dir, person) == set()

    source.rename(preloaded / "renamed.rrd")
    episode(preloaded / "third.rrd", "third", "other")
    dataset = own.client().get_dataset("preloaded")
    wait_until(lambda: "third" in dataset.segment_ids(), "the watch")
    assert speeds(dataset) == {id: [1, 2] for id in ["first", "kept", "third"]}
    assert holders(own.data_dir, person) == set()


@pytest.mark.parametrize("server", ["services"], indirect=True)
def test_the_bucket_and_the_cache_lose_the_person(server, dataset, s3, name, person, tmp_path):
    day = shared_file(tmp_path / "day.rrd", gone=person, kept="other")
    before = set(s3.keys("managed/"))
    Command({"REELHOUSE_URL": server.url})("upload", name, day)
    Search(server, dataset).create(TEXT, WORDS)
    assert badges(server, dataset) == ["gone", "kept"]

    def in_bucket():
        keys = set(s3.keys("managed/")) - before
        read = s3.client.get_object
        return {key for key in keys if person.encode() in read(Bucket=s3.bucket, Key=key)["Body"].read()}

    cache = server.folder / "manifest-registry-service" / "cache"
    assert folders(in_bucket()) >= {"managed/uploads", "managed/indexes"}
    assert {Path(file).parts[0] for file in holders(cache, person)} == {"objects", "indexes"}

    report = erase(server, name, "gone")

    assert (in_bucket(), holders(cache, person)) == (set(), set())
    assert "database" in {item.kind for item in report.remaining}
    assert (badges(server, dataset), speeds(dataset)) == (["kept"], {"kept": [1, 2]})
