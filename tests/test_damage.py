"""Damaged bytes give an error that names their file, never other rows. Sizes and times stay the same."""

import os
import random
import struct
import time

import pyarrow as pa
import pytest
import rerun as rr

from harness.command import Command
from harness.flight import Flight
from harness.recordings import message_ends, noise, recording, write_episode, write_noise
from indexes import TEXT, WORDS, Search


@pytest.fixture
def rows(reelhouse):
    return Flight(reelhouse.port)


@pytest.fixture
def cli(reelhouse):
    return Command({"REELHOUSE_URL": reelhouse.url})


@pytest.fixture
def dataset(reelhouse, solo_dataset):
    yield solo_dataset
    solo_dataset.delete()


def overwrite(path, content):
    before = path.stat()
    assert len(content) == before.st_size
    with path.open("r+b") as file:
        file.write(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def twins(path, write):
    """Writes a recording, and gives another of the same size and layout."""
    seen = {}
    while True:
        write(path)
        shape = (*message_ends(path), path.stat().st_size)
        if shape in seen:
            return seen[shape]
        seen[shape] = path.read_bytes()


def flip(path, *offsets):
    content = bytearray(path.read_bytes())
    for offset in offsets:
        content[offset] ^= 4
    overwrite(path, content)


def managed_file(server, pattern, holding):
    """The newest file in managed storage that has these bytes."""
    files = sorted(server.data_dir.rglob(pattern), key=lambda file: -file.stat().st_mtime_ns)
    return next(file for file in files if holding in file.read_bytes())


def failure(read):
    try:
        read()
    except Exception as error:
        return str(error)
    return None


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_damaged_pack_is_an_error_until_it_has_been_rebuilt(reelhouse, dataset, rows, name, tmp_path):
    """The pack holds a file with a footer, one that has grown, and large properties."""
    entity = f"/{name}"
    urls = [write_episode(tmp_path / f"{s}.rrd", s, range(200), entity, notes=s * 20_000) for s in "ab"]
    whole = (tmp_path / "b.rrd").read_bytes()
    (tmp_path / "b.rrd").write_bytes(whole[: message_ends(tmp_path / "b.rrd")[150]])
    dataset.register(urls).wait()
    (tmp_path / "b.rrd").write_bytes(whole)

    def read():
        frames = dataset.reader(index="frame").filter("frame BETWEEN 100 AND 109").to_arrow_table()
        properties = dataset.segment_table().to_arrow_table()["property:run:notes"]
        return frames.sort_by([("rerun_segment_id", "ascending"), ("frame", "ascending")]), properties

    def flip_a_start_time(pack):
        content, start = pack.read_bytes(), struct.pack("<q", 105)
        flip(pack, *[at + 1 for at in range(0, len(content), 8) if content[at : at + 8] == start])

    expected = read()
    assert expected[0].num_rows == 20
    for damage in [
        flip_a_start_time,
        lambda pack: flip(pack, pack.read_bytes().index(b"a" * 20_000) + 10_000),
        lambda pack: overwrite(pack, bytes(pack.stat().st_size)),
        lambda pack: overwrite(pack, random.Random(1).randbytes(pack.stat().st_size)),
    ]:
        pack = managed_file(reelhouse, "*.pack", entity.encode())
        damage(pack)
        assert pack.name in failure(read)
        wait_for(lambda: failure(read) is None)
        assert read() == expected
    assert rows.tickets(dataset=name)[0]["revision"] == 1


def test_verify_finds_a_damaged_or_lost_pack_and_has_it_rebuilt(
    reelhouse, dataset, rows, cli, name, tmp_path
):
    labels = pa.table({"frame": [1, 2], f"/{name}:n": [10, 20]})
    rows.put(labels, dataset=name, segment="a", index="frame", create=True)
    for damage in [lambda pack: flip(pack, 100), lambda pack: pack.unlink()]:
        pack = managed_file(reelhouse, "*.pack", name.encode())
        damage(pack)
        assert pack.name in cli("verify", name, status=1)
        wait_for(lambda: failure(lambda: cli("verify", name)) is None)
        assert dataset.reader(index="frame").to_arrow_table()[f"/{name}:n"].to_pylist() == [[10], [20]]


def test_a_pack_is_rebuilt_as_far_as_its_recordings_are_left(reelhouse, dataset, rows, cli, name, tmp_path):
    dataset.register([write_episode(tmp_path / f"{s}.rrd", s, entity=f"/{name}") for s in "ab"]).wait()
    pack = managed_file(reelhouse, "*.pack", name.encode())
    overwrite(pack, bytes(pack.stat().st_size))
    (tmp_path / "b.rrd").unlink()

    wait_for(lambda: failure(lambda: rows.get(dataset=name, index="frame", segments=["a"])) is None)
    assert pack.name in failure(lambda: rows.get(dataset=name, index="frame", segments=["b"]))
    wait_for(lambda: any("b.rrd" in str(task) for task in cli.json("tasks", name, "--problems")))


def test_a_pack_in_s3_outlasts_a_damaged_copy_and_is_rebuilt_when_lost(services, s3, name, tmp_path):
    dataset = services.client().create_dataset(name)
    dataset.register([write_episode(tmp_path / "a.rrd", "a", entity=f"/{name}")]).wait()
    cache = services.folder / "manifest-registry-service" / "cache" / "objects"
    [copy] = [file for file in cache.iterdir() if name.encode() in file.read_bytes()]

    def count():
        return dataset.reader(index="frame").to_arrow_table().num_rows

    flip(copy, 100)
    assert copy.name in failure(count)
    assert count() == 3

    bucket, key = s3.url(f"managed/packs/{copy.name}.pack").removeprefix("s3://").split("/", 1)
    s3.client.delete_object(Bucket=bucket, Key=key)
    cli = Command({"REELHOUSE_URL": services.url})
    wait_for(lambda: failure(lambda: cli("verify", name)) is None)
    assert count() == 3
    assert [file for file in cache.iterdir() if name.encode() in file.read_bytes()] not in ([], [copy])


@pytest.mark.parametrize("size", [1000, 20 << 20], ids=["one read", "several reads"])
def test_a_damaged_value_in_a_written_layer_is_never_served(reelhouse, dataset, rows, cli, name, size):
    blob = noise(size, size)
    rows.put(
        pa.table({"frame": [1], "/a:blob": [blob]}), dataset=name, segment="a", index="frame", create=True
    )
    assert dataset.reader(index="frame").to_arrow_table()["/a:blob"].to_pylist() == [[blob]]

    marker = blob[size // 2 :][:16]
    file = managed_file(reelhouse, "*.rrd", marker)
    flip(file, file.read_bytes().index(marker))
    assert file.name in failure(lambda: dataset.reader(index="frame").to_arrow_table())
    assert file.name in failure(lambda: rows.get(dataset=name, index="frame"))
    assert file.name in cli("verify", name, status=1)


def test_an_index_leaves_out_a_source_that_was_swapped(reelhouse, dataset, tmp_path):
    def write(path):
        with recording(path, path.stem) as stream:
            stream.reset_time()
            stream.set_time("frame", sequence=0)
            stream.log("/log", rr.TextLog("gripper"))

    swapped, intact = tmp_path / "swapped.rrd", tmp_path / "intact.rrd"
    other = twins(swapped, write)
    write(intact)
    dataset.register([swapped.as_uri(), intact.as_uri()]).wait()
    overwrite(swapped, other)

    search = Search(reelhouse, dataset)
    search.create(TEXT, WORDS)
    assert search.moments(TEXT, "gripper") == [("intact", 0)]
    assert b"swapped.rrd" in search.table(TEXT, "gripper").schema.metadata[b"reelhouse:warning"]


def test_flight_notices_a_source_that_was_swapped_or_deleted(dataset, rows, name, tmp_path):
    def read(segment):
        return rows.get(dataset=name, index="frame", segments=[segment])

    others = {
        segment: twins(tmp_path / f"{segment}.rrd", lambda path: write_noise(path, path.stem, 1, 5000))
        for segment in ["unread", "swapped", "deleted"]
    }
    dataset.register([(tmp_path / f"{segment}.rrd").as_uri() for segment in others]).wait()
    assert read("swapped").num_rows == read("deleted").num_rows == 1

    for segment in ("unread", "swapped"):
        overwrite(tmp_path / f"{segment}.rrd", others[segment])
    (tmp_path / "deleted.rrd").unlink()
    assert "unread.rrd" in failure(lambda: read("unread"))
    wait_for(lambda: "swapped.rrd" in str(failure(lambda: read("swapped"))))
    wait_for(lambda: "deleted.rrd" in str(failure(lambda: read("deleted"))))
