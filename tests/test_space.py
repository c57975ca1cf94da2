"""`reelhouse du`, `reelhouse uploads`, and the freeing of index files."""

import datetime as dt
import os
import time
from pathlib import Path
from urllib.parse import urlparse

import pyarrow as pa
import rerun as rr
from rerun.chunk import Chunk

from harness import RawClient, Reelhouse
from harness.bags import drive, write_mcap
from harness.command import Command

# Where the SDK puts what it writes, among the uploads.
SDK_FOLDER = "__files__"


def command(server):
    return Command({"REELHOUSE_URL": server.url})


def log(text):
    return Chunk.from_columns("/log", [rr.TimeColumn("frame", sequence=[0])], rr.TextLog.columns(text=[text]))


def write(dataset, segment, prefix, text="hello", **options):
    """Uploads a segment, and returns the upload's URL."""
    written = dataset.write_segments([log(text)], segment_id=segment, storage_prefix=prefix, **options)
    return written.wait().storage_url


def key_of(url):
    return url.split("/uploads/", 1)[1]


def test_only_uploads_that_nothing_uses_are_removed(server, client, dataset, name):
    cli = command(server)
    kept, in_history = write(dataset, "kept", name), write(dataset, "old", name)
    skipped = write(dataset, "kept", name, "again", on_duplicate=rr.catalog.OnDuplicateSegmentLayer.SKIP)
    cli("unregister", name, "old")
    parent = client.create_dataset(f"{name}-parent")
    forked = write(parent, "forked", name)
    cli("fork", parent.name, f"{name}-fork")
    deleted = write(parent, "deleted", name)
    parent.delete()

    listed = {row["key"]: row for row in cli.json("uploads", f"{SDK_FOLDER}/{name}/")}
    assert {key: row["entries"] for key, row in listed.items()} == {
        key_of(kept): [name],
        key_of(in_history): [name],
        key_of(forked): [f"{name}-fork"],
        key_of(skipped): [],
        key_of(deleted): [],
    }
    client.create_table(f"{name}_table", pa.schema({"x": pa.int64()}))
    *rows, totals = cli.json("du")
    own = {row["kind"]: row for row in rows if row["entry"] == name}
    assert own["uploads"]["size"] == listed[key_of(kept)]["size"] + listed[key_of(in_history)]["size"]
    assert own["packs"]["files"] > 0
    assert [row["kind"] for row in rows if row["entry"] == f"{name}_table"] == ["tables"]
    assert totals["total"] >= sum(row["size"] - row["shared"] for row in rows)
    assert totals["unused_uploads"] >= listed[key_of(skipped)]["size"] + listed[key_of(deleted)]["size"]

    assert cli.json("uploads", f"{SDK_FOLDER}/{name}/", "--remove") == []
    removed = cli.json("uploads", f"{SDK_FOLDER}/{name}/", "--remove", "--older-than", "0s")
    assert {row["key"] for row in removed} == {key_of(skipped), key_of(deleted)}
    assert {row["key"] for row in cli.json("uploads", f"{SDK_FOLDER}/{name}/")} == set(
        map(key_of, [kept, in_history, forked])
    )
    assert client.get_dataset(f"{name}-fork").reader(index="frame").count() == 1


def test_originals_tables_watches_and_linked_files_stay(reelhouse: Reelhouse, solo_dataset, name, tmp_path):
    cli, client = command(reelhouse), reelhouse.client()
    bags = tmp_path / "bags"
    bags.mkdir()
    write_mcap(bags / "drive.mcap", drive(5), metadata={"run": {"name": name}})
    cli("upload", name, bags)
    scratch = client.create_dataset(f"{name}-scratch")
    stale = Path(urlparse(write(scratch, "stale", name)).path)
    watched = Path(urlparse(write(scratch, "watched", f"{name}/inbox")).path)
    scratch.delete()
    folder = reelhouse.data_dir.resolve() / "storage" / "uploads" / SDK_FOLDER / name
    (folder / "inbox" / "notes.txt").write_text("no recording, but below a watch")
    cli("watch", name, (folder / "inbox").as_uri() + "/")
    client.create_table(f"{name}_table", pa.schema({"x": pa.int64()}), url=(folder / "table").as_uri())
    (tmp_path / "mine.rrd").write_text("a user's own file")
    (folder / "link").symlink_to(tmp_path)
    two_days_ago = time.time() - 2 * 86400
    for file in [*folder.glob("inbox/**/*"), *folder.glob("table/**/*"), stale, tmp_path / "mine.rrd"]:
        os.utime(file, (two_days_ago, two_days_ago))

    used = [row for row in cli.json("uploads") if row["entries"] == [name]]
    assert sum(row["key"].endswith(".reelhouse-upload") for row in used) == 1
    assert (bags / "drive.mcap").stat().st_size in [row["size"] for row in used]
    assert [row["key"] for row in cli.json("uploads", f"{SDK_FOLDER}/{name}/", "--remove")] == [
        key_of(stale.as_uri())
    ]
    assert not stale.exists()
    assert watched.exists()
    assert (tmp_path / "mine.rrd").exists()
    assert client.get_table(f"{name}_table").reader().count() == 0
    cli("watch", name, (folder / "inbox").as_uri() + "/", "--stop")
    assert "s, m, h or d" in cli.run("uploads", "--remove", "--older-than", "7", status=2).stderr


def test_cleanup_frees_the_files_of_replaced_and_deleted_indexes(reelhouse: Reelhouse, solo_dataset, name):
    cli = command(reelhouse)
    versions = RawClient(reelhouse.port, "reelhouse.v1.VersionService")
    space = RawClient(reelhouse.port, "reelhouse.v1.SpaceService")
    folder = reelhouse.data_dir / "storage" / "indexes"

    def counted():
        rows = space.call("MeasureStorage").rows
        return sum(row.files for row in rows if (row.entry, row.kind) == (name, "indexes"))

    def freed_by_cleanup():
        before = set(folder.glob("*"))
        for _ in range(2):
            now = dt.datetime.now(dt.UTC)
            versions.call("MaintainEntry", entry=name, cleanup_before=now, unsafe_allow_recent_cleanup=True)
        return len(before - set(folder.glob("*")))

    write(solo_dataset, "one", name, "needle")
    cli("index", "create", name, "/log:TextLog:text", "--text")
    replaced = counted()
    cli("index", "rebuild", name)
    current = counted() - replaced
    assert freed_by_cleanup() >= replaced > 0
    assert counted() == current
    assert len(cli.json("search", name, "/log:TextLog:text", "--text", "needle")) == 1

    cli("index", "rm", name, "/log:TextLog:text")
    assert freed_by_cleanup() >= current > 0
