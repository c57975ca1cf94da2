"""MCAP files and rosbag2 folders as sources."""

import os
import random
import shutil
from contextlib import closing
from datetime import timedelta
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType

from checks import errors
from harness import EXAMPLES, Reelhouse, wait_until
from harness.bags import START_NANOS, count, drive, stock_convert, text, write_mcap
from harness.command import Command
from harness.processes import LOOPBACK
from harness.servers import QUICK_JVM
from harness.tools import rerun_cli

EXAMPLE_BAG = EXAMPLES.parent / "bags" / "pick_demo"
TIMELINE = "message_log_time"


@pytest.fixture(scope="module")
def cli(reelhouse):
    return Command({"REELHOUSE_URL": reelhouse.url})


def rows(dataset, segment, index=TIMELINE):
    """The temporal columns, or without an index the static ones. Properties are left out."""
    table = dataset.filter_segments(segment).filter_contents("/**").reader(index=index).to_arrow_table()
    table = table.sort_by(index) if index else table
    return {
        field.name: table[field.name].to_pylist()
        for field in table.schema
        if field.name != "rerun_segment_id"
        and not field.name.startswith("property:")
        and ((field.metadata or {}).get(b"rerun:is_static") == b"true") == (index is None)
    }


def counts(dataset, segment):
    table = dataset.filter_segments(segment).filter_contents("/count").reader(index=TIMELINE).to_arrow_table()
    cells = table.sort_by(TIMELINE)["/count:test_msgs.msg.Count:message"].to_pylist()
    return [cell[0]["value"] for cell in cells]


def properties(dataset):
    """By segment id, without the prefix of the names."""
    return {
        row["rerun_segment_id"]: {
            name.removeprefix("property:"): value
            for name, value in row.items()
            if name.startswith("property:") and value is not None
        }
        for row in dataset.segment_table().to_arrow_table().to_pylist()
    }


def only(dataset):
    (segment,) = dataset.segment_ids()
    return segment


def register(cli, dataset, *args, status=0):
    (report,) = cli.json("register", dataset.name, *args, status=status)
    return report


def totals(report):
    return report["registered"], report["skipped"], report["failed"]


def test_rows_equal_those_of_the_stock_converter(reelhouse, solo_dataset, peer, name, tmp_path):
    """The large file takes two pieces. Each of the others is stored in another way."""
    extras = {"metadata": {"robot": {"serial": "r2"}}, "attachment": b"fx=500"}
    files = {
        "zstd": write_mcap(tmp_path / "zstd.mcap", drive(300), **extras),
        "lz4": write_mcap(tmp_path / "lz4.mcap", drive(300, seed=1), compression=CompressionType.LZ4),
        # Above 64 KiB, the blocks of an LZ4 frame refer to each other.
        "linked": write_mcap(
            tmp_path / "linked.mcap",
            [*drive(5000, seed=3), *drive(20, first=5000, image_bytes=150_000), *drive(3000, first=5020)],
            compression=CompressionType.LZ4,
            chunk_size=1 << 20,
        ),
        "large": write_mcap(
            tmp_path / "large.mcap",
            drive(400, image_bytes=700_000, seed=2),
            compression=CompressionType.NONE,
            chunk_size=40 << 20,
            **extras,
        ),
        "pick_demo": Path(shutil.copy(EXAMPLE_BAG / "pick_demo.mcap", tmp_path)),
    }
    assert files["large"].stat().st_size > 70 << 20
    for stem, file in files.items():
        (segment,) = solo_dataset.register([file.as_uri()]).wait().segment_ids
        assert segment.startswith(f"{stem}-")
        stock = peer.client().create_dataset(f"{name}_{stem}")
        stock.register([stock_convert(file, tmp_path / f"{stem}.rrd", segment).as_uri()]).wait()
        # A new handle, since the dataset has gained columns.
        dataset = reelhouse.client().get_dataset(name)
        for index in [TIMELINE, None]:
            ours, theirs = rows(dataset, segment, index), rows(stock, segment, index)
            assert len(theirs) > 5
            assert {len(cells) for cells in ours.values()} == {len(cells) for cells in theirs.values()}, stem
            assert [column for column in theirs if ours.pop(column, None) != theirs[column]] == [], stem
            # Columns that only other segments have.
            assert all(cell is None for cells in ours.values() for cell in cells)


def test_layers_are_compact_and_unindexed_files_convert(cli, solo_dataset, tmp_path):
    """The stock converter makes a chunk of each topic in each MCAP chunk, and skips other messages."""
    write_mcap(tmp_path / "tiny_chunks.mcap", drive(2000), chunk_size=200)
    write_mcap(tmp_path / "no_chunks.mcap", drive(2000), use_chunking=False, use_statistics=False)
    assert totals(register(cli, solo_dataset, tmp_path)) == (2, 0, 0)
    for row in solo_dataset.segment_table().to_arrow_table().to_pylist():
        assert counts(solo_dataset, row["rerun_segment_id"]) == list(range(2000))
        assert row["rerun_num_chunks"] < 15


def test_ids_properties_and_bags(cli, solo_dataset, tmp_path):
    for folder, serial in [("monday", "r1"), ("tuesday", "r2")]:
        write_mcap(tmp_path / folder / "0.mcap", drive(101), {"robot": {"serial no": serial}})
    shutil.copytree(EXAMPLE_BAG, tmp_path / "renamed")
    # Its robot died, so it has no metadata.yaml.
    for part in range(11):
        write_mcap(tmp_path / "run" / f"run_{part}.mcap", drive(10, first=10 * part))
    (tmp_path / "run" / "run_11.mcap").touch()
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    assert totals(register(cli, solo_dataset, tmp_path)) == (4, 0, 0)
    found = {segment.rsplit("-", 1)[0]: (segment, row) for segment, row in properties(solo_dataset).items()}
    assert sorted(found) == ["monday-0", "renamed", "run", "tuesday-0"]
    monday = found["monday-0"][1]
    assert monday["mcap:start"][0].value == START_NANOS
    assert monday["mcap:duration"] == [timedelta(seconds=1)]
    assert monday["mcap:topics"] == ["/camera", "/count", "/text"]
    assert monday["mcap:truncated"] == [False]
    assert found["renamed"][1]["rosbag2:robot"] == ["arm-2"]
    assert counts(solo_dataset, found["run"][0]) == list(range(110))
    assert found["run"][1]["mcap:truncated"] == [True]
    where = (
        "property:robot:serial_no = 'r2' AND property:mcap:topics HAS '/text'"
        " AND property:mcap:duration >= 'PT1S' AND property:mcap:start = '2026-03-01 09:00'"
    )
    assert found["tuesday-0"][0] in (picked := cli("segments", solo_dataset.name, "--where", where))
    assert "monday" not in picked
    # A source has the same id however it is named.
    named = solo_dataset.register([(tmp_path / "renamed").as_uri(), (tmp_path / "monday/0.mcap").as_uri()])
    assert sorted(named.wait().segment_ids) == [found["monday-0"][0], found["renamed"][0]]
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_only_rosbag2s_metadata_joins_numbered_files(cli, solo_dataset, tmp_path):
    for folder, yaml in [
        ("episodes", "robot: r2"),
        ("renamed", "rosbag2_bagfile_information:\n  version: 9"),
    ]:
        for part in range(2):
            write_mcap(tmp_path / folder / f"pick_{part}.mcap", drive(10, first=10 * part))
        (tmp_path / folder / "metadata.yaml").write_text(yaml)
    assert totals(register(cli, solo_dataset, tmp_path)) == (3, 0, 0)
    names = sorted(segment.rsplit("-", 1)[0] for segment in solo_dataset.segment_ids())
    assert names == ["pick_0", "pick_1", "renamed"]


def test_from_s3_in_both_deployments(dataset, s3, name, tmp_path):
    write_mcap(tmp_path / "a b%.mcap", drive(50))
    for file in [tmp_path / "a b%.mcap", *EXAMPLE_BAG.iterdir()]:
        s3.upload(file, f"{name}/{'bag/' if file.parent == EXAMPLE_BAG else ''}{file.name}")
    single, bag = sorted(dataset.register_prefix(s3.url(name)).wait().segment_ids)
    assert counts(dataset, single) == list(range(50))
    assert properties(dataset)[bag]["mcap:messages"] == [113]


def test_only_a_changed_source_converts_again(cli, solo_dataset, tmp_path):
    for stem in "ab":
        write_mcap(tmp_path / f"{stem}.mcap", drive(30))
    register(cli, solo_dataset, tmp_path)
    a, b = sorted(solo_dataset.segment_ids())
    assert totals(register(cli, solo_dataset, tmp_path, "--on-duplicate", "overwrite")) == (0, 2, 0)
    write_mcap(tmp_path / "a.mcap", drive(40))
    assert totals(register(cli, solo_dataset, tmp_path, "--on-duplicate", "skip")) == (0, 2, 0)
    assert totals(register(cli, solo_dataset, tmp_path)) == (1, 1, 0)
    assert (len(counts(solo_dataset, a)), len(counts(solo_dataset, b))) == (40, 30)

    picked = register(cli, solo_dataset, tmp_path / "b.mcap", "--topic", "^/c", "--exclude-topic", "camera")
    assert totals(picked) == (1, 0, 0)
    assert properties(solo_dataset)[b]["mcap:topics"] == ["/count"]
    assert all(cell is None for cell in rows(solo_dataset, b)["/camera:EncodedImage:blob"])
    nothing = register(cli, solo_dataset, tmp_path / "b.mcap", "--topic", "lidar", status=1)
    assert "none of its messages is on a topic that was picked" in nothing["problems"][0]["message"]
    assert "'('" in cli.mistake("register", solo_dataset.name, tmp_path, "--topic", "(", status=2)


def test_a_watch_converts_follows_and_prunes(cli, solo_dataset, tmp_path):
    for stem in "ab":
        write_mcap(tmp_path / f"{stem}.mcap", drive(30))
    shutil.copytree(EXAMPLE_BAG, tmp_path / "bag")

    def messages():
        # The SDK asks for the columns before the rows, so the first commit can give rows without properties.
        rows = properties(solo_dataset).items()
        return {segment.split("-")[0]: row.get("mcap:messages", [None])[0] for segment, row in rows}

    watch = ["watch", solo_dataset.name, tmp_path, "--prune", "--topic", "count|joint"]
    cli(*watch)
    wait_until(lambda: messages() == {"a": 30, "b": 30, "bag": 100}, "the conversions")
    write_mcap(tmp_path / "new", drive(40)).rename(tmp_path / "a.mcap")
    shutil.rmtree(tmp_path / "bag")
    # Adding the watch again makes it look at once.
    cli(*watch)
    wait_until(lambda: messages() == {"a": 40, "b": 30}, "the changes")
    cli("watch", solo_dataset.name, tmp_path, "--stop")


def test_refresh_follows_moved_and_changed_sources(cli, solo_dataset, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for stem in "abc":
        write_mcap(old / f"{stem}.mcap", drive(30))
    shutil.copytree(EXAMPLE_BAG, old / "bag")
    register(cli, solo_dataset, old, "--exclude-topic", "camera")
    ids = sorted(solo_dataset.segment_ids())
    old.rename(new)

    (moved,) = cli.json("refresh", solo_dataset.name, "--from", old, "--to", new)
    assert (moved["refreshed"], moved["unchanged"], moved["refused"]) == (4, 0, 0)
    assert totals(register(cli, solo_dataset, new, "--exclude-topic", "camera")) == (0, 4, 0)
    write_mcap(new / "a.mcap", drive(40))
    (new / "b.mcap").unlink()
    (new / "c.mcap").write_text("no longer a bag")
    (changed,) = cli.json("refresh", solo_dataset.name, status=1)
    assert (changed["refreshed"], changed["unchanged"], changed["refused"]) == (1, 1, 2)
    assert sorted(solo_dataset.segment_ids()) == ids
    assert len(counts(solo_dataset, ids[0])) == 40
    assert properties(solo_dataset)[ids[0]]["mcap:topics"] == ["/count", "/text"]


def test_a_file_that_is_cut_anywhere_gives_what_it_has(cli, solo_dataset, tmp_path):
    """At least the whole chunks before the cut, and never a wrong message."""
    chance, least = random.Random(7), {}
    for compression in CompressionType:
        whole = write_mcap(tmp_path / "whole", drive(600), compression=compression)
        with whole.open("rb") as file:
            chunks = make_reader(file).get_summary().chunk_indexes
        for number in range(4):
            cut = chance.randrange(chunks[1].chunk_start_offset, whole.stat().st_size)
            # A power failure leaves zeros.
            (tmp_path / f"{compression.name}{number}.mcap").write_bytes(
                whole.read_bytes()[:cut] + bytes(5000 * (number % 2))
            )
            last = [chunk for chunk in chunks if chunk.chunk_start_offset + chunk.chunk_length <= cut][-1]
            least[f"{compression.name}{number}"] = (last.message_end_time - START_NANOS) // 10**7 + 1
    report = register(cli, solo_dataset, tmp_path)
    assert totals(report) == (12, 0, 0)
    assert ["is truncated" in problem["message"] for problem in report["problems"]] == [True] * 12
    for segment, row in properties(solo_dataset).items():
        values = counts(solo_dataset, segment)
        assert values == list(range(len(values)))
        assert len(values) >= least[segment.split("-")[0]]
        assert row["mcap:truncated"] == [True]
    assert cli("segments", solo_dataset.name).count("truncated") >= 12


def test_what_is_damaged_or_undecoded_is_named(cli, solo_dataset, tmp_path):
    damaged = write_mcap(tmp_path / "damaged.mcap", drive(600), compression=CompressionType.NONE)
    with damaged.open("r+b") as file:
        second = make_reader(file).get_summary().chunk_indexes[1]
        file.seek(second.chunk_start_offset + 200)
        file.write(b"robot")
    (tmp_path / "mesh.stl").write_text("solid private\nendsolid")
    link = f'<link name="a"><visual><geometry><mesh filename="file://{tmp_path}/mesh.stl"/></geometry></visual></link>'
    odd = [
        count(1, 1),
        ("/json", 2, b"{}"),
        ("/service", 3, bytes(12)),
        ("/text", 4, b"\0\1\0\0\xff"),
        text(5, f'<robot name="r">{link}</robot>', "/robot_description"),
    ]
    write_mcap(tmp_path / "odd.mcap", odd)

    first, second = (problem["message"] for problem in register(cli, solo_dataset, tmp_path)["problems"])
    assert "damaged.mcap is damaged, so 1 of its chunks are left out" in first
    assert "kept as bytes in McapMessage:data: /json, /service" in second
    assert "channel /text" in second
    damaged_id, odd_id = sorted(solo_dataset.segment_ids())
    assert {0, 599} < set(counts(solo_dataset, damaged_id)) < set(range(600))
    assert counts(solo_dataset, odd_id) == [1]
    assert [list(bytes(12))] in rows(solo_dataset, odd_id)["/service:McapMessage:data"]
    # A description must not make the server read its own files.
    assert not [column for column in rows(solo_dataset, odd_id, None) if "Asset3D" in column]


def test_a_bad_source_fails_alone_and_says_what_it_is(cli, solo_dataset, tmp_path):
    write_mcap(tmp_path / "good.mcap", drive(10))
    write_mcap(tmp_path / "silent.mcap", [])
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    others = {
        "pointer.mcap": (pointer, "git lfs pull"),
        "pointer.rrd": (pointer, "git lfs pull"),
        "empty.mcap": (b"", "it is empty"),
        "noise.mcap": (bytes(range(200)), "does not start as MCAP does"),
        "old/a.db3": (b"SQLite format 3\0" + bytes(99), "ros2 bag convert"),
        "old/b.bag": (b"#ROSBAG V2.0\n" + bytes(99), "rosbags-convert"),
        "old/c.hdf5": (b"\x89HDF\r\n\x1a\n" + bytes(99), "Hdf5Reader"),
    }
    (tmp_path / "old").mkdir()
    for file, (content, _) in others.items():
        (tmp_path / file).write_bytes(content)
    expected = {file: advice for file, (_, advice) in others.items()} | {"silent.mcap": "no complete message"}

    report = register(cli, solo_dataset, tmp_path / "good.mcap", *map(tmp_path.joinpath, expected), status=1)
    assert totals(report) == (1, 0, 8)
    messages = {problem["url"]: problem["message"] for problem in report["problems"]}
    for file, advice in expected.items():
        assert advice in messages[(tmp_path / file).as_uri()]
        assert file in messages[(tmp_path / file).as_uri()]
    assert "old/b.bag: it is a ROS 1 bag" in cli("register", solo_dataset.name, tmp_path, status=1)
    complaint = cli.mistake("register", solo_dataset.name, tmp_path / "old", status=2)
    assert "Its files: 1 .bag, 1 .db3, 1 .hdf5" in complaint
    assert "ros2 bag convert" in complaint


def test_a_converter_or_a_server_that_dies_leaves_nothing(tmp_path, name):
    program, mode, bags = tmp_path / "rerun", tmp_path / "mode", tmp_path / "bags"
    write_mcap(bags / "a.mcap", drive(20))
    env = {"REELHOUSE_RERUN_PATH": str(program), "REELHOUSE_RERUN_TIME_LIMIT": "5s"}
    server = Reelhouse(tmp_path / "server", f"--dataset={name}={bags}", env=env, java_options=QUICK_JVM)

    def scratch():
        return [*server.data_dir.glob("cache/**/staging/*"), *server.data_dir.glob("cache/**/uploads/*")]

    def failure():
        (error,) = errors(server.client().get_dataset(name).register_prefix(bags.as_uri())).values()
        return error

    with server:
        wait_until(lambda: "pip install rerun-sdk" in server.process.log.read_text(), "--dataset")
        program.write_text(f'#!/bin/sh\n[ "$1" = mcap ] && . {mode}\nexec {rerun_cli()} "$@"\n')
        program.chmod(0o755)
        hang = f"echo $$ > {tmp_path}/pid; exec sleep 600"
        for script, cause in [("kill -SEGV $$", "signal 11"), ("exit 0", "a.mcap"), (hang, "within 5 s")]:
            mode.write_text(script)
            assert cause in failure()
        assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
        assert scratch() == []
        assert list(server.data_dir.glob("storage/recordings/**/*.rrd")) == []

        grant = server.raw().call("GetWriteAccessGrant", key="cut", size_bytes=1000).grant.http_request
        with closing(HTTPConnection(LOOPBACK, server.port)) as put:
            headers = {header.name: header.value for header in grant.headers} | {"Content-Length": "1000"}
            put.request("PUT", grant.url, bytes(500), headers)
            wait_until(scratch, "the partial upload")
            server.kill()
        # As if it had died a step later, while it moved an upload into storage.
        moving = server.data_dir / "storage" / "uploads" / ".0123456789abcdef.tmp"
        moving.parent.mkdir(parents=True)
        moving.touch()
        os.utime(moving, (0, 0))
        mode.write_text(":")
        server.start()
        dataset = server.client().get_dataset(name)
        wait_until(dataset.segment_ids, "--dataset")
        assert counts(dataset, only(dataset)) == list(range(20))
        wait_until(lambda: not scratch() and not moving.exists(), "the sweep")
