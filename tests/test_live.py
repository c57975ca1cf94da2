"""Live streams from the stock SDK, and those who read them."""

import itertools
import json
import secrets
import subprocess
from contextlib import ExitStack

import grpc
import numpy as np
import pyarrow as pa
import pytest
import rerun as rr
import rerun.blueprint as rrb

from harness import REPOSITORY, Reelhouse
from harness.command import Command
from harness.flight import Flight
from harness.processes import Process, free_port, wait_until
from harness.raw import RawClient
from harness.recordings import recording
from harness.robots import SPEED, await_speeds, drive, robot, segment, speeds
from harness.senders import Sender, record
from harness.servers import QUICK_JVM
from harness.tools import rerun_cli
from workload.gateway import RELAY_SERVICE, SDK_SERVICE
from workload.streams import frame_chunks


def blobs(client, name):
    cells = pa.table(client.get_dataset(name).reader("frame").sort("frame"))["/camera:EncodedImage:blob"]
    return [cell[0].values.to_numpy().tobytes() for cell in cells]


def stream_tasks(server, name, status):
    tasks = Command({"REELHOUSE_URL": server.url}).json("tasks", name)
    return json.dumps([task for task in tasks if task["kind"] == "stream" and task["status"] == status])


def test_rows_show_while_live_and_end_as_one_layer(server, client, name):
    flight = Flight(server.port)
    with robot(server.port, name) as stream:
        stream.send_property("site", rr.AnyValues(city=["Oslo"]))
        stream.send_blueprint(rrb.Blueprint(rrb.TimeSeriesView()))
        for end in (20, 40, 60):
            drive(stream, range(end - 20, end))
            await_speeds(client, name, end)
        live = segment(client, name)
        assert set(live["rerun_layer_names"]) == {"live"}
        assert live["property:site:city"] == ["Oslo"]
        assert Command({"REELHOUSE_URL": server.url}).json("segments", name)[0]["state"] == "live"
        assert flight.get(dataset=name, index="frame").num_rows == 60
        assert flight.get(dataset=name, op="stats", revision=0).num_rows == 0
        [ticket] = flight.tickets(dataset=name, index="frame")
        assert ticket["revision"] == 0
        drive(stream, range(60, 100))

    ended = segment(client, name)
    assert (ended["rerun_segment_id"], ended["rerun_layer_names"]) == ("run", ["base"])
    assert ended["property:site:city"] == ["Oslo"]
    assert ended["rerun_num_chunks"] < 6
    assert speeds(client, name) == list(range(100))
    assert flight.tickets(dataset=name, index="frame")[0]["revision"] == 1
    assert flight.get(**ticket).num_rows == 60
    dataset = client.get_dataset(name)
    assert dataset.blueprints() == [dataset.default_blueprint()]

    with robot(server.port, name) as stream:
        drive(stream, range(100, 110))
    assert segment(client, name)["rerun_layer_names"] == ["base", "stream-2"]
    assert speeds(client, name) == list(range(110))


def test_large_images_arrive_unchanged(reelhouse, name):
    client = reelhouse.client()
    images = [secrets.token_bytes(1_000_003) for _ in range(30)]
    with robot(reelhouse.port, name) as stream:
        for frame, image in enumerate(images):
            stream.set_time("frame", sequence=frame)
            stream.log("camera", rr.EncodedImage(contents=image, media_type="image/jpeg"))

    assert blobs(client, name) == images
    assert segment(client, name)["rerun_layer_names"] == ["base"]


def test_a_sender_that_learns_late_of_the_narrower_window_goes_on(reelhouse, name, tmp_path):
    first, *requests = record(tmp_path / "sent.rrd", name, 2000, images=False)
    # More than the narrow window, and too little for the server to renew the wide one.
    early = 1_500_000 // len(requests[0])
    sender = Sender(reelhouse.port, "run")
    for request in [first, *requests[:early]]:
        sender.send(request)
    await_speeds(reelhouse.client(), name, early)
    sender.catch_up()
    for request in requests[early:]:
        sender.send(request)
    sender.end()
    sender.await_reply()
    assert speeds(reelhouse.client(), name) == list(range(2000))


def test_robots_take_turns_when_their_images_do_not_fit_together(tmp_path):
    settings = {"REELHOUSE_MAX_MESSAGE_SIZE": "2MB", "REELHOUSE_REQUEST_BUDGET": "2MB"}
    images = [secrets.token_bytes(size) for size in (1_500_000, 10, 1_200_000, 1_600_000, 70_000, 1_400_000)]
    with Reelhouse(tmp_path, env=settings, java_options=QUICK_JVM) as server, ExitStack() as robots:
        streams = {name: robots.enter_context(robot(server.port, name)) for name in "abcd"}
        for frame, image in enumerate(images):
            for stream in streams.values():
                stream.set_time("frame", sequence=frame)
                stream.log("camera", rr.EncodedImage(contents=image, media_type="image/jpeg"))
                drive(stream, [frame])
        client = server.client()
        for name in streams:
            await_speeds(client, name, len(images))
            assert blobs(client, name) == images


def test_overwritten_static_values_are_dropped(reelhouse, name):
    frames = np.random.default_rng(1).integers(0, 256, (60, 200, 200, 3), dtype=np.uint8)
    with robot(reelhouse.port, name) as stream:
        for frame in frames[:30]:
            stream.log("camera", rr.Image(frame), static=True)
            stream.flush()
        # Frames that are logged close together share a chunk.
        for pair in frames[30:].reshape(-1, 2, frames[0].size):
            stream.send_columns("camera", [], rr.Image.columns(buffer=pair))

    client = reelhouse.client()
    assert segment(client, name)["rerun_size_bytes"] < 4 * frames[0].nbytes
    [[pixels]] = client.get_dataset(name).reader(None).to_pydict()["/camera:Image:buffer"]
    assert bytes(pixels) == frames[-1].tobytes()


def test_a_column_of_another_type_ends_the_stream_and_keeps_what_came_before(reelhouse, name):
    client = reelhouse.client()
    with robot(reelhouse.port, name) as stream:
        stream.log("mode", rr.DynamicArchetype("State", components={"value": pa.array([1.5])}), static=True)
        drive(stream, range(10))
        await_speeds(client, name, 10)
        drive(stream, range(10, 20))
        stream.log("mode", rr.DynamicArchetype("State", components={"value": pa.array(["x"])}), static=True)

    assert speeds(client, name) == list(range(20))
    assert segment(client, name)["rerun_layer_names"] == ["base"]
    assert "/mode:State:value" in stream_tasks(reelhouse, name, "failed")


def test_many_parts_are_merged_and_a_lost_sender_is_committed(reelhouse, name, tmp_path):
    port, client = free_port(), reelhouse.client()
    flags = [f"--url={reelhouse.url}", f"--dataset={name}", f"--port={port}", f"--spool={tmp_path / 'spool'}"]

    def layers():
        return segment(client, name)["rerun_layer_names"]

    with Process([REPOSITORY / "reelhouse", "relay", *flags], tmp_path / "log") as relay:
        relay.wait_until_ready(lambda: "Listening" in relay.output())
        with robot(port, name) as stream:
            for frame in range(16):
                drive(stream, [frame])
                await_speeds(client, name, frame + 1)
            wait_until(lambda: len(layers()) < 16 or None, "a merge")
            assert speeds(client, name) == list(range(16))
            relay.kill()

    wait_until(lambda: "live" not in layers() or None, "a commit", timeout_seconds=120)
    assert speeds(client, name) == list(range(16))
    assert "fell silent" in stream_tasks(reelhouse, name, "success")


def test_a_long_stream_rolls_over_and_leaves_no_parts(tmp_path):
    settings = {
        "REELHOUSE_LIVE_INTERVAL": "500ms",
        "REELHOUSE_LIVE_ROLL_OVER_SIZE": "60KB",
        "REELHOUSE_LIVE_KEEP_REPLACED": "3s",
    }
    with Reelhouse(tmp_path / "server", env=settings, java_options=QUICK_JVM) as server:
        client = server.client()
        with robot(server.port, "long") as stream:
            drive(stream, range(5))
            await_speeds(client, "long", 5)
            stream.log(
                "camera", rr.EncodedImage(contents=secrets.token_bytes(2_500_000), media_type="image/jpeg")
            )
            wait_until(lambda: "base" in segment(client, "long")["rerun_layer_names"], "a roll-over")
            drive(stream, range(5, 10))
        assert segment(client, "long")["rerun_layer_names"] == ["base", "stream-2"]
        [parts] = server.data_dir.glob("*/parts")
        wait_until(lambda: not list(parts.iterdir()), "the parts' files to go")
        assert speeds(client, "long") == list(range(10))
        Command({"REELHOUSE_URL": server.url})("verify")


def test_streams_share_a_file_and_are_refused_alone(reelhouse, name, tmp_path):
    relay = RawClient(reelhouse.port, RELAY_SERVICE)
    chunks = frame_chunks(relay, tmp_path)
    client = reelhouse.client()
    datasets = [client.create_dataset(f"{name}_{number}") for number in range(2)]
    with recording(tmp_path / "text.rrd", "text") as text:
        text.log("speed", rr.DynamicArchetype("Scalars", components={"scalars": pa.array(["x"])}))
    refusing = client.create_dataset(f"{name}_text")
    refusing.register([(tmp_path / "text.rrd").as_uri()]).wait()

    def start(dataset, sender, frame):
        chunk = chunks[frame + sender][0] | {"store_id": {"kind": 1, "recording_id": "run"}}
        batch = {"dataset": dataset.name, "sender": sender, "position": frame}
        return relay.send("SendBatches", None, [batch | {"messages": [{"arrow_msg": chunk}]}])

    def share_a_file():
        frame = next(frames)
        *taken, refused = [start(each, n, frame) for n, each in enumerate([*datasets, refusing])]
        assert [len(list(call)) for call in taken] == [1, 1]
        with pytest.raises(grpc.RpcError, match=SPEED):
            list(refused)
        urls = [set(each.segment_table().to_pydict()["rerun_storage_urls"][0]) for each in datasets]
        return bool(urls[0] & urls[1])

    frames = itertools.count()
    wait_until(share_a_file, "two streams to share a file")
    count = next(frames)
    for sender, dataset in enumerate(datasets):
        assert speeds(client, dataset.name) == list(range(sender, sender + count))
        dataset.delete()
    assert refusing.segment_ids() == ["text"]


def test_the_native_viewer_follows_and_other_readers_do_not_wait(reelhouse, name, tmp_path):
    client, port = reelhouse.client(), free_port()
    program = rerun_cli()
    software_rendering = {
        "VK_ICD_FILENAMES": "/usr/lib/chromium/vk_swiftshader_icd.json",
        "LD_LIBRARY_PATH": "/usr/lib/chromium",
    }
    with robot(reelhouse.port, name) as stream:
        drive(stream, range(10))
        await_speeds(client, name, 10)
        dataset = client.get_dataset(name)
        url = dataset.segment_url("run")
        flags = ["--headless", "--window-size=320x240", "--bind=127.0.0.1", f"--port={port}", url]
        with Process([program, *flags], tmp_path / "log", software_rendering) as process:
            process.wait_until_ready(lambda: "Headless viewer running" in process.output())
            viewer = rr.Viewer.connect(f"rerun+http://127.0.0.1:{port}/proxy")

            def await_frame(frame):
                wait_until(lambda: last_frame(viewer) == frame, f"the viewer to reach frame {frame}")

            await_frame(9)
            drive(stream, range(10, 20))
            await_frame(19)

            subprocess.run([program, "download", url, "-o", tmp_path], check=True, timeout=60)
            for store in (rr.chunk.RrdReader(tmp_path / "run.rrd"), dataset.segment_store("run")):
                assert sum(c.num_rows for c in store.stream() if c.entity_path == "/speed") == 20

            stream.log("later", rr.TextLog("a new entity"))
            drive(stream, range(20, 30))
            stream.disconnect()
            await_frame(29)
            assert "ERROR" not in process.output()


def test_a_browser_follows_its_three_newest_segments(reelhouse, name):
    """More would take the connections that it needs for chunks."""
    headers = {"x-rerun-client-id": secrets.token_hex(16), "x-rerun-client-version": "rerun-web/0.47.0"}
    browser, client = RawClient(reelhouse.port, metadata=headers), reelhouse.client()
    browser.timeout_seconds = 60
    events = browser.stream("WatchEvents")
    events.initial_metadata()
    with robot(reelhouse.port, name) as stream:
        drive(stream, [0])
        await_speeds(client, name, 1)
        calls = []
        for frame in range(1, 5):
            call = browser.stream("GetRrdManifest", client.get_dataset(name).id, segment_id={"id": "run"})
            next(call)
            drive(stream, [frame])
            assert next(call).HasField("rrd_manifest")
            calls.append(call)
        list(calls[0])
        assert calls[0].code() == grpc.StatusCode.OK
    events.cancel()
    assert [len(list(call)) for call in calls[1:]] == [2, 1, 0]


def test_only_the_newest_viewers_are_remembered(reelhouse):
    headers = {"x-rerun-client-id": secrets.token_hex(16), "x-rerun-client-version": "rerun-web/0.47.0"}
    with reelhouse.database() as database:
        database.execute(
            "INSERT INTO registry.viewers"
            " SELECT n, now() - n * interval '1 second' FROM generate_series(1, 10500) n"
        )
        database.commit()
        events = RawClient(reelhouse.port, metadata=headers).stream("WatchEvents")

        def remembered():
            return {row[0] for row in database.execute("SELECT client_id FROM registry.viewers")}

        wait_until(lambda: len(remembered()) == 10_000, "the oldest viewers to go")
        assert {headers["x-rerun-client-id"], "1"} <= remembered()
        events.cancel()


def last_frame(viewer):
    timelines = [timeline for each in viewer.get_state().recordings for timeline in each.timelines]
    return next((timeline.end for timeline in timelines if timeline.name == "frame"), None)


def test_a_registration_must_suit_the_open_streams(reelhouse, solo_dataset, name, tmp_path):
    with rr.RecordingStream(name, recording_id="file") as recording:
        recording.save(tmp_path / "text.rrd")
        recording.log("mode", rr.DynamicArchetype("State", components={"value": pa.array(["x"])}))
    with robot(reelhouse.port, name) as stream:
        stream.log("mode", rr.DynamicArchetype("State", components={"value": pa.array([1.5])}), static=True)
        drive(stream, range(3))
        await_speeds(reelhouse.client(), name, 3)
        with pytest.raises(Exception, match=r"/mode:State:value.*live stream"):
            solo_dataset.register([(tmp_path / "text.rrd").as_uri()]).wait()
    assert solo_dataset.segment_ids() == ["run"]


def test_a_frozen_dataset_refuses_a_stream(reelhouse, solo_dataset, name):
    Command({"REELHOUSE_URL": reelhouse.url})("fork", name, f"{name}_frozen", "--frozen")
    with robot(reelhouse.port, f"{name}_frozen") as stream:
        stream.log("speed", rr.Scalars(1))

    assert reelhouse.client().get_dataset(f"{name}_frozen").segment_ids() == []
    assert "is frozen" in stream_tasks(reelhouse, f"{name}_frozen", "failed")


def test_a_malformed_chunk_is_refused_by_name(reelhouse, name):
    store = {"kind": 1, "recording_id": "run", "application_id": {"id": name}}
    chunk = {
        "store_id": store,
        "encoding": 1,
        "compression": 2,
        "uncompressed_size": 9,
        "payload": b"\xff" * 9,
    }
    sdk = RawClient(reelhouse.port, SDK_SERVICE)
    with pytest.raises(grpc.RpcError, match="LZ4"):
        sdk.call("WriteMessages", log_msg={"arrow_msg": chunk})

    assert "LZ4" in stream_tasks(reelhouse, name, "failed")
