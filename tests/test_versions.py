"""History, forks, refreshes, watches, maintenance and verification, as users meet them."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime

import grpc
import pyarrow as pa
import pytest
from rerun.catalog import OnDuplicateSegmentLayer

from checks import fetch, plan_everything, raises_status, speeds
from harness import FIXTURES, REPOSITORY, RawClient, Reelhouse, wait_until
from harness.raw import decode, encode
from harness.recordings import message_ends, recording, write_episode
from harness.servers import QUICK_JVM

SERVICE = "reelhouse.v1.VersionService"
REPLACE = OnDuplicateSegmentLayer.REPLACE


@pytest.fixture
def versions(server):
    return RawClient(server.port, SERVICE)


def cli(server, *arguments, status=0):
    command = [REPOSITORY / "reelhouse", *arguments, "--url", server.url]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"JAVA_OPTS": QUICK_JVM})
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def episodes(dataset, folder, ids="abc"):
    urls = [write_episode(folder / f"{id}.rrd", id, [score], score=score) for score, id in enumerate(ids)]
    dataset.register(urls).wait()


def fork(versions, source, name, **fields):
    return versions.call("ForkDataset", source={"dataset": source}, name=name, **fields)


def clean_up_now():
    return {"cleanup_before": datetime.now(UTC), "unsafe_allow_recent_cleanup": True}


def test_the_commands_follow_a_dataset_through_its_life(reelhouse, solo_dataset, name, tmp_path):
    episodes(solo_dataset, tmp_path)
    solo_dataset.register([write_episode(tmp_path / "a2.rrd", "a", [9])], on_duplicate=REPLACE).wait()
    solo_dataset.unregister(segments_to_drop=["b"], layers_to_drop=[]).wait()
    ids = tmp_path / "ids.csv"
    ids.write_text("Picked\n\nscore;Segment ID\n1;b\n2;c\n", encoding="utf-16")

    changes = [json.loads(line) for line in cli(reelhouse, "diff", f"{name}@1", "--json").splitlines()]
    assert [(each["change"], each["segment"]) for each in changes] == [("replaced", "a"), ("removed", "b")]
    assert "'b'" in cli(reelhouse, "fork", name, f"{name}_f", "--segments", ids, status=3)
    cli(reelhouse, "fork", name, f"{name}_f", "--revision=1", "--segments", ids, "--frozen")
    assert speeds(reelhouse.client().get_dataset(f"{name}_f")) == {"b": [1], "c": [2]}
    assert f"Forked from '{name}' at revision 1" in cli(reelhouse, "log", f"{name}_f")
    assert "as revision 4" in cli(reelhouse, "restore", name, "1")
    assert speeds(solo_dataset) == {"a": [0], "b": [1], "c": [2]}
    history = json.loads(cli(reelhouse, "log", name, "--json"))
    assert [each["change"] for each in history["revisions"]] == ["restore 1", "unregister", *["register"] * 2]
    assert [each["dataset"] for each in history["forks"]] == [f"{name}_f"]

    os.utime(tmp_path / "a.rrd", (1, 1))
    assert "a.rrd" in cli(reelhouse, "verify", name, status=1)
    assert "refreshed: 1, unchanged: 2" in cli(reelhouse, "refresh", name)
    assert "Merged 2 manifest packs into 1" in cli(reelhouse, "maintain", name)
    assert speeds(solo_dataset) == {"a": [0], "b": [1], "c": [2]}


def test_a_fork_takes_what_belongs_to_its_segments_and_outlives_its_parent(
    server, versions, client, dataset, name, tmp_path
):
    episodes(dataset, tmp_path)
    dataset.write_blueprint(FIXTURES / "blueprint.rbl", name="overview", set_default=True).wait()
    with recording(tmp_path / "room.rrd", "room") as stream:
        stream.send_recording_name("room")
    dataset.register_asset((tmp_path / "room.rrd").as_uri())
    grade = pa.table({"property:review:grade": [[5]]})
    for id in "ab":
        server.raw().call("SetSegmentProperties", dataset.id, segment_id={"id": id}, properties=encode(grade))

    fork(versions, name, f"{name}_f", where='"property:run:score" >= 1')
    dataset.delete()
    versions.call("MaintainAll", **clean_up_now())

    forked = client.get_dataset(f"{name}_f")
    assert speeds(forked) == {"b": [1], "c": [2]}
    assert (forked.default_blueprint().name, forked.assets()) == ("overview", ["room"])
    assert list(forked.blueprint_dataset().segment_store(forked.default_blueprint().id).stream())
    [reply] = server.raw().call("GetSegmentProperties", forked.id, segment_ids=[{"id": "a"}, {"id": "b"}])
    assert [(each.segment_id.id, decode(each.properties)) for each in reply.segments] == [("b", grade)]
    [parent] = versions.call("GetHistory", dataset=forked.name).ancestors
    assert (parent.dataset, parent.deleted, parent.revision) == (name, True, 3)


def test_a_frozen_fork_refuses_every_write(server, versions, client, dataset, name, tmp_path):
    episodes(dataset, tmp_path)
    fork(versions, name, f"{name}_f", frozen=True)
    frozen = client.get_dataset(f"{name}_f")
    row = encode(pa.table({"property:review:grade": [[5]]}))
    writes = [
        lambda: frozen.register([write_episode(tmp_path / "d.rrd", "d")]).wait(),
        lambda: frozen.unregister(segments_to_drop=["a"], layers_to_drop=[]).wait(),
        lambda: frozen.write_segments(tmp_path / "d.rrd").wait(),
        lambda: frozen.register_blueprint((FIXTURES / "blueprint.rbl").as_uri(), "overview"),
        lambda: frozen.set_default_blueprint(None),
        lambda: frozen.asset_dataset().delete(),
        lambda: server.raw().call("SetSegmentProperties", frozen.id, segment_id={"id": "a"}, properties=row),
        lambda: server.raw().call(
            "DeleteSegmentProperties", frozen.id, segments=[{"segment_id": {"id": "a"}}]
        ),
        lambda: versions.call("RestoreRevision", dataset=frozen.name, revision=0),
        lambda: versions.call("AddWatch", dataset=frozen.name, prefix=tmp_path.as_uri()),
    ]
    for write in writes:
        with pytest.raises(Exception, match="frozen"):
            write()
    assert speeds(frozen) == speeds(dataset)

    fork(versions, frozen.name, f"{name}_g")
    client.get_dataset(f"{name}_g").register([(tmp_path / "d.rrd").as_uri()]).wait()
    [reply] = versions.call("DiffRevisions", **{"from": {"dataset": name}, "to": {"dataset": f"{name}_g"}})
    assert [(each.kind, each.segment_id) for each in reply.changes] == [(1, "d")]


def test_a_fork_that_fails_leaves_no_entry(versions, client, dataset, name, tmp_path):
    episodes(dataset, tmp_path)
    with raises_status(grpc.StatusCode.INVALID_ARGUMENT, "nonsense"):
        fork(versions, name, f"{name}_f", where="nonsense = 1")
    with raises_status(grpc.StatusCode.INVALID_ARGUMENT, "No segment passes"):
        fork(versions, name, f"{name}_f", where="rerun_segment_id = 'z'")
    with raises_status(grpc.StatusCode.ALREADY_EXISTS, name):
        fork(versions, name, name)
    assert f"{name}_f" not in client.dataset_names()
    assert fork(versions, name, f"{name}_f").layers == 3


def test_a_frozen_fork_survives_an_overwrite_on_a_versioned_bucket(tmp_path, s3, name):
    bucket = name.replace("_", "-")
    s3.client.create_bucket(Bucket=bucket)
    s3.client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    with Reelhouse(
        tmp_path / "server", f"--allow=s3://{bucket}", env=s3.env(), java_options=QUICK_JVM
    ) as server:
        dataset, versions = server.client().create_dataset(name), RawClient(server.port, SERVICE)
        for value in [1, 2]:
            write_episode(tmp_path / "a.rrd", "a", [value])
            s3.client.put_object(Bucket=bucket, Key="a.rrd", Body=(tmp_path / "a.rrd").read_bytes())
            dataset.register([f"s3://{bucket}/a.rrd"], on_duplicate=REPLACE).wait()
            fork(versions, name, f"v{value}", frozen=True)
        assert [speeds(server.client().get_dataset(each)) for each in ["v1", "v2"]] == [
            {"a": [1]},
            {"a": [2]},
        ]
        assert versions.call("VerifyStorage").problems == []


def test_refresh_takes_moved_files_only_if_they_match(versions, dataset, name, s3, tmp_path):
    episodes(dataset, tmp_path)
    write_episode(tmp_path / "other" / "b.rrd", "b", [7], score=1)
    s3.upload(tmp_path / "a.rrd", f"{name}/a.rrd")
    s3.upload(tmp_path / "other" / "b.rrd", f"{name}/b.rrd")

    report = versions.call(
        "RefreshDataset", dataset=name, from_prefix=tmp_path.as_uri(), to_prefix=s3.url(name)
    )
    (tmp_path / "a.rrd").unlink()

    assert (report.refreshed, report.refused) == (1, 2)
    assert "b.rrd" in report.problems[0]
    assert "c.rrd" in report.problems[1]
    assert speeds(dataset) == {"a": [0], "b": [1], "c": [2]}


def test_cleanup_keeps_the_last_hour_and_a_planned_fetch(server, versions, dataset, name, tmp_path):
    raw = server.raw()
    episodes(dataset, tmp_path, "a")
    plan = plan_everything(raw, dataset)
    dataset.register([write_episode(tmp_path / "a2.rrd", "a", [9])], on_duplicate=REPLACE).wait()

    assert raw.call("DoMaintenance", dataset.id).report == ""
    dataset.do_maintenance(compact_fragments=True, cleanup_before=datetime.now(UTC))
    raw.call("DoGlobalMaintenance")
    assert len(fetch(raw, plan)) == len(plan)
    assert versions.call("GetHistory", dataset=name).oldest == 0

    report = raw.call("DoMaintenance", dataset.id, **clean_up_now()).report
    assert "Dropped 1 old revisions, and 1 layers" in report
    with raises_status(grpc.StatusCode.NOT_FOUND, "keeps 2 to 2"):
        versions.call("RestoreRevision", dataset=name, revision=1)
    assert speeds(dataset) == {"a": [9]}
    assert (tmp_path / "a.rrd").exists()


def test_a_table_is_compacted_and_verified(versions, client, name):
    rows = pa.table({"id": [1]})
    table = client.create_table(name, rows.schema)
    for _ in range(3):
        table.append(rows.to_batches())
    report = versions.call("MaintainEntry", entry=name, compact=True, **clean_up_now())
    assert "compacted 3 fragments into 1" in report.lines[0]
    assert "removed 0" not in report.lines[1]
    assert table.reader().count() == 3
    checked = versions.call("VerifyStorage", entry=name)
    assert (checked.tables, checked.problems) == (1, [])


def test_a_watch_survives_a_crash_and_verify_finds_damage(tmp_path):
    folder = tmp_path / "incoming"
    write_episode(folder / "a.rrd", "a")
    write_episode(tmp_path / "b.rrd", "b")
    (folder / "b.rrd").write_bytes((tmp_path / "b.rrd").read_bytes()[: message_ends(tmp_path / "b.rrd")[-1]])
    (folder / "bad.rrd").write_text("This is no recording, whatever its name says.")
    env = {"REELHOUSE_WATCH_INTERVAL": "0s", "REELHOUSE_WATCH_SETTLE": "1s"}
    with Reelhouse(tmp_path / "server", f"--allow={folder}", env=env, java_options=QUICK_JVM) as server:
        dataset, versions = server.client().create_dataset("live"), RawClient(server.port, SERVICE)
        table = server.client().create_table("scores", pa.schema({"id": pa.int64()}))
        table.append(pa.table({"id": [1]}).to_batches())
        assert "--allow" in cli(server, "watch", "live", tmp_path, status=4)
        cli(server, "watch", "live", folder)
        wait_until(lambda: versions.call("ListWatches", dataset="live").watches[0].failed, "the bad file")
        wait_until(lambda: sorted(dataset.segment_ids()) == ["a", "b"], "the good files")
        assert "bad.rrd" in cli(server, "watch", "live")

        server.kill()
        write_episode(folder / "a.rrd", "a", [9])
        server.start()
        dataset, versions = server.client().get_dataset("live"), RawClient(server.port, SERVICE)
        wait_until(lambda: versions.call("GetHistory", dataset="live").head == 3, "the changed file")
        assert speeds(dataset) == {"a": [9], "b": [1, 2, 3]}

        assert versions.call("VerifyStorage").problems == []
        pack = next(server.data_dir.glob("**/packs/*.pack"))
        shutil.move(pack, pack.with_name("stray"))
        next(server.data_dir.glob("**/data/*.lance")).unlink()
        report = versions.call("VerifyStorage")
        assert pack.name in report.problems[0]
        assert "'live'" in report.problems[0]
        assert "'scores'" in report.problems[1]
        assert "stray" in report.notes[0]
