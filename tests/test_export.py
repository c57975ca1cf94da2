"""`reelhouse export`, and what `query --output` leaves out."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rerun as rr
from PIL import Image
from rerun.chunk import Chunk, RrdReader
from rerun.experimental import LeRobotReader
from rerun.experimental.spans import SpanTable

from harness import lerobot_datasets as made
from harness.command import Command
from harness.lerobot_datasets import number_in, numbered_picture
from harness.videos import CODECS, GROUP, at_frames, encode, episode_chunks, shown, video_chunks

BLOB = np.random.default_rng(0).bytes(1 << 20)
SECOND = 10**9


@pytest.fixture
def cli(server):
    return Command({"REELHOUSE_URL": server.url})


@pytest.fixture
def solo_cli(reelhouse):
    return Command({"REELHOUSE_URL": reelhouse.url})


def write(dataset, segment, chunks, **options):
    dataset.write_segments(chunks, segment_id=segment, optimize=False, **options).wait()


def at_times(entity, times, columns):
    return Chunk.from_columns(
        entity, [rr.TimeColumn("t", timestamp=np.array(times, "datetime64[ns]"))], columns
    )


def robot(task):
    return [
        Chunk.from_property("episode", rr.AnyValues(task=task)),
        Chunk.from_columns("/movie", [], rr.AssetVideo.columns(blob=[BLOB], media_type=["video/mp4"])),
        at_frames("/tf", np.arange(20).repeat(2), rr.Transform3D.columns(child_frame=["ee", "cam"] * 20)),
    ]


def verified(file):
    """The file's batches by entity."""
    subprocess.run([Path(sys.executable).with_name("rerun"), "rrd", "verify", file], check=True)
    assert file.read_bytes()[-12:-4] == b"RRF2FOOT"
    batches = {}
    for chunk in RrdReader(file).stream():
        batches.setdefault(chunk.entity_path, []).append(chunk.to_record_batch())
    return batches


def lerobot(root):
    """The rows, each with the number that its frame of each camera shows."""
    info = json.loads((root / "meta/info.json").read_text())
    rows = pq.read_table(root / "data").to_pylist()
    episodes = pq.read_table(root / "meta/episodes").to_pylist()
    tasks = dict(
        zip(
            *(column.to_pylist() for column in pq.read_table(root / "meta/tasks.parquet").columns),
            strict=True,
        )
    )
    for key in [key for key, feature in info["features"].items() if feature["dtype"] == "video"]:
        for episode in episodes:
            place = {name: episode[f"videos/{key}/{name}"] for name in ("chunk_index", "file_index")}
            with av.open(root / info["video_path"].format(video_key=key, **place)) as video:
                frames = {
                    round(f.time, 3): number_in(f.to_ndarray(format="rgb24")) for f in video.decode(video=0)
                }
            for row in rows[episode["dataset_from_index"] : episode["dataset_to_index"]]:
                row[key] = frames[round(episode[f"videos/{key}/from_timestamp"] + row["timestamp"], 3)]
    return [row | {"task_index": tasks[row["task_index"]]} for row in rows]


def test_files_keep_every_row_of_every_layer_at_a_revision(cli, dataset, name, tmp_path):
    write(dataset, "a", robot("fold"))
    tensor = rr.Tensor.columns(data=rr.Tensor(np.ones((2, 2))).data.as_arrow_array())
    write(dataset, "a", [at_frames("/tensor", [3], tensor)], layer_name="more")
    write(dataset, "b", [at_frames("/x/y", [1], rr.Scalars.columns(scalars=[2.0]))])
    [done] = cli.json("export", name, tmp_path / "rrd", "--format", "rrd")
    assert set(verified(tmp_path / "rrd/a.rrd")) >= {"/movie", "/tf", "/tensor"}

    write(dataset, "later", robot("late"))
    (tmp_path / "rrd/b.rrd").unlink()
    record = tmp_path / "rrd/.reelhouse-export.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"complete": False}))
    kept = (tmp_path / "rrd/a.rrd").stat().st_ino
    assert cli.json("export", name, tmp_path / "rrd", "--format", "rrd") == [done]
    assert sorted(file.name for file in (tmp_path / "rrd").glob("*.rrd")) == ["a.rrd", "b.rrd"]
    assert (tmp_path / "rrd/a.rrd").stat().st_ino == kept
    assert "other flags" in cli.mistake("export", name, tmp_path / "rrd", "--format", "parquet", status=2)
    assert "not empty" in cli.mistake("export", name, tmp_path, "--format", "rrd", status=2)

    out = tmp_path / "parquet"
    cli("export", name, out, "--format", "parquet", "--revision", str(done["revision"]), "--file-size", "0.5")
    tf = pq.read_table(out / "entities/tf")
    assert tf["Transform3D:child_frame"].to_pylist() == [["ee"], ["cam"]] * 20
    assert tf["frame"].to_pylist() == list(np.arange(20).repeat(2))
    assert pq.read_table(out / "entities/movie")["AssetVideo:blob"].to_pylist() == [[BLOB]]
    assert pq.read_table(out / "entities/x+y")["Scalars:scalars"].to_pylist() == [[2.0]]
    [stream] = (out / "entities/tensor").glob("*.arrows")
    assert pa.ipc.open_stream(stream).read_all()["frame"].to_pylist() == [3]
    segments = pq.read_table(out / "segments.parquet").to_pydict()
    assert all(name.startswith("property:") for name in list(segments)[1:])
    assert (segments["rerun_segment_id"], segments["property:episode:task"]) == (["a", "b"], [["fold"], None])


def test_assets_and_spans_go_with_their_segments(cli, dataset, name, tmp_path):
    for id in "abc":
        write(dataset, id, robot(id))
    room = Chunk.from_columns("/room", [], rr.TextDocument.columns(text=["plan"]))
    own = Chunk.from_property("episode", rr.AnyValues(task="of the asset"))
    dataset.write_asset([room, own], "room", mode="opt_in", segments=["a"]).wait()
    labels = pa.schema([("label", pa.dictionary(pa.int32(), pa.string()))])
    spans = SpanTable.create(dataset, "frame", schema=labels)
    for id in "abc":
        spans.append(segment_id=id, start=0, end=3, data={"label": f"grasp {id}"})

    cli("export", name, tmp_path / "rrd", "--format", "rrd", "--segment", "a", "--segment", "c")

    first = verified(tmp_path / "rrd/a.rrd")
    assert "/room" in first
    assert "/room" not in verified(tmp_path / "rrd/c.rrd")
    assert len(first["/__properties/episode"]) == 1
    rows = pq.read_table(tmp_path / "rrd/spans.parquet").sort_by("rerun_segment_id")
    assert (rows["label"].to_pylist(), rows["frame:end"].to_pylist()) == (["grasp a", "grasp c"], [3, 3])


def test_query_gives_windows(solo_cli, solo_dataset, name, tmp_path):
    write(solo_dataset, "a", [at_frames("/x", [0, 1, 5], rr.Scalars.columns(scalars=[0, 1, 5]))])
    query, column = ["query", name, "--index", "frame", "--values", "1"], "/x:Scalars:scalars"
    solo_cli(*query, "--window", f"{column}=-2..0,3", "--tolerance", "2", "-o", tmp_path / "rows.parquet")
    [row] = pq.read_table(tmp_path / "rows.parquet").to_pylist()
    assert row[f"{column}:window"] == [[0], [0], [1], None]
    assert row[f"{column}:is_pad"] == [True, False, False, False]
    assert "whole numbers" in solo_cli.mistake(*query, "--window", f"{column}=3..1", status=2)


def test_query_writes_a_static_blob_once_and_names_what_it_dropped(cli, dataset, name, tmp_path):
    write(dataset, "a", robot("fold"))
    said = cli.run("query", name, "--index", "frame", "--output", tmp_path / "rows.arrow").stderr
    rows = pa.ipc.open_file(tmp_path / "rows.arrow").read_all()
    assert rows["/movie:AssetVideo:blob"].is_valid().to_pylist() == [True] + [False] * 19
    assert rows["/movie:AssetVideo:media_type"].null_count == 0
    assert "/movie:AssetVideo:blob" in said
    assert "/tf:Transform3D:child_frame" in said


def test_a_curation_keeps_its_spans_and_the_packets_that_they_need(cli, dataset, name, tmp_path):
    [_, *chunks] = episode_chunks(encode("h264", range(30)), 0)
    codec = at_frames("/cam", [-1], rr.VideoStream.columns(codec=[rr.VideoCodec.H264]))
    write(dataset, "a", [codec, *chunks])
    write(dataset, "b", episode_chunks(encode("h264", range(100, 105)), 100))
    cli(
        "find", name, '"/state:Scalars:scalars" BETWEEN 10 AND 16', "--index", "frame", "--curation", "middle"
    )
    cli("export", name, tmp_path / "rrd", "--format", "rrd", "--curation", "middle")
    [file] = (tmp_path / "rrd").glob("*.rrd")
    batches = verified(file)
    assert [time for batch in batches["/state"] for time in batch["frame"].to_pylist()] == list(range(10, 17))
    video = [batch for batch in batches["/cam"] if "VideoStream:sample" in batch.schema.names]
    assert any("VideoStream:codec" in batch.schema.names for batch in batches["/cam"])
    video.sort(key=lambda batch: batch["frame"][0].as_py())
    assert shown("h264", [cell for batch in video for cell in batch["VideoStream:sample"]]) == list(
        range(7, 17)
    )

    flags = ["--fps", "10", "--state", "/state", "--camera", "top=/cam", "--task", "Wave"]
    cli("export", name, tmp_path / "set", "--format", "lerobot", "--curation", "middle", *flags)
    rows = lerobot(tmp_path / "set")
    assert [(row["observation.state"], row["observation.images.top"]) for row in rows] == [
        (n, n) for n in range(10, 17)
    ]

    [table] = [each for each in dataset.catalog.table_names() if str(dataset.id).lower() in each]
    dataset.catalog.get_table(table).append(segment_id="b", start=0, end=1)
    again = ["export", name, tmp_path / "more", "--format", "rrd", "--curation", "middle"]
    assert "has 2 spans, and was saved with 1" in cli.run(*again, status=1).stderr


def test_names_differ_on_a_disk_that_ignores_case(solo_cli, solo_dataset, name, tmp_path):
    for segment in ["Run", "run"]:
        write(solo_dataset, segment, [at_frames(f"/{segment}", [1], rr.Scalars.columns(scalars=[2.0]))])
    for kind, pattern in [("rrd", "*.rrd"), ("parquet", "entities/[Rr]*")]:
        solo_cli("export", name, tmp_path / kind, "--format", kind)
        assert len({file.name.lower() for file in (tmp_path / kind).glob(pattern)}) == 2


def joints(frames, names):
    """Each joint's value is its letter's place in the alphabet."""
    values = [[ord(joint) - 96.0 for joint in names]] * len(frames)
    series = rr.SeriesLines.columns(names=list(names) * len(frames)).partition([len(names)] * len(frames))
    return at_frames("/joints", frames, [*rr.Scalars.columns(scalars=values), *series])


def test_joints_go_by_name_and_a_message_gives_its_fields(solo_cli, solo_dataset, name, tmp_path):
    twist = [{"header": {"frame_id": "base"}, "twist": {"x": 0.5, "z": [1.0, 2.0]}}] * 4
    command = at_frames("/cmd.vel", range(4), rr.AnyValues.columns(**{"my.Twist:message": pa.array(twist)}))
    write(solo_dataset, "1", [command, joints(range(4), "ab")])
    write(solo_dataset, "2", [command, joints([0, 1], "ba"), joints([2, 3], "cab")])
    write(solo_dataset, "3", [command, joints([0, 1], "ab"), joints([2, 3], "xy")])
    out = tmp_path / "out"
    export = ["export", name, out, "--format", "lerobot", "--fps", "10", "--task", "Go", "--state", "/joints"]
    assert "header.frame_id' is no number" in solo_cli.mistake(*export, "--action", "/cmd.vel", status=2)
    export += ["--action", "/cmd.vel.twist"]
    assert "has the series [x, y] at 2" in solo_cli.mistake(*export, status=2)

    # The failure left nothing, so the folder takes other flags.
    solo_cli(*export, "--segment", "1", "--segment", "2")
    assert [(row["observation.state"], row["action"]) for row in lerobot(out)] == [([1, 2], [0.5, 1, 2])] * 8
    features = json.loads((out / "meta/info.json").read_text())["features"]
    assert features["observation.state"]["names"] == ["a", "b"]
    assert features["action"]["names"] == ["twist.x", "twist.z.0", "twist.z.1"]


def test_raw_images_become_video_and_a_camera_that_stops_is_named(solo_cli, solo_dataset, name, tmp_path):
    pictures = [numbered_picture(number) * np.uint8([1, 1, 0]) for number in range(1, 4)]
    size = {"width": 96, "height": 64}
    layouts = {
        "gray": rr.components.ImageFormat(**size, color_model="L", channel_datatype="U8"),
        "rgb24": rr.components.ImageFormat(**size, color_model="RGB", channel_datatype="U8"),
        "rgba": rr.components.ImageFormat(**size, color_model="RGBA", channel_datatype="U8"),
        "bgr24": rr.components.ImageFormat(**size, color_model="BGR", channel_datatype="U8"),
        "bgra": rr.components.ImageFormat(**size, color_model="BGRA", channel_datatype="U8"),
        "nv12": rr.components.ImageFormat(**size, pixel_format=rr.PixelFormat.NV12),
        "yuyv422": rr.components.ImageFormat(**size, pixel_format=rr.PixelFormat.YUY2),
    }
    chunks = [joints(range(6), "ab")]
    for key, layout in layouts.items():
        frames = [av.VideoFrame.from_ndarray(picture, "rgb24").to_ndarray(format=key) for picture in pictures]
        columns = rr.Image.columns(buffer=[frame.tobytes() for frame in frames], format=[layout] * 3)
        chunks.append(at_frames(f"/{key}", range(3), columns))
    write(solo_dataset, "a", chunks)
    out, cameras = tmp_path / "out", [f"--camera={key}=/{key}" for key in layouts]
    flags = ["--format", "lerobot", "--fps", "1", "--task", "Go", "--state", "/joints", *cameras]
    assert "Rows repeat one picture of /gray" in solo_cli.run("export", name, out, *flags).stderr
    rows, stats = lerobot(out), json.loads((out / "meta/stats.json").read_text())
    for key in layouts:
        assert [row[f"observation.images.{key}"] for row in rows] == [1, 2, 3, 3, 3, 3]
        [[[red]], _, [[blue]]] = stats[f"observation.images.{key}"]["mean"]
        assert blue == pytest.approx(red if key == "gray" else 0, abs=0.01)


def test_a_lerobot_dataset_comes_back_equal_across_files(cli, dataset, name, tmp_path):
    extra = {
        "pose": (
            {"dtype": "float32", "shape": [2, 3], "names": None},
            pa.list_(pa.list_(pa.float32())),
            lambda n: [[n, 0, 1], [-n, 2, 1]],
        ),
        "done": ({"dtype": "bool", "shape": [1], "names": None}, pa.bool_(), lambda n: n % 3 == 0),
        "tick": ({"dtype": "int64", "shape": [1], "names": None}, pa.int64(), lambda n: 2**60 + n),
    }
    cameras = {"observation.images.top": made.AV1, "observation.images.wrist": made.H264_PAIRS}
    source = made.Dataset(tmp_path / "source", [12, 9, 220, 5], cameras=cameras, extra=extra).write()
    dataset.register_prefix(source.root.as_uri()).wait()
    out = tmp_path / "out"
    cli("export", name, out, "--format", "lerobot", "--file-size", "0.005")
    rows = lerobot(out)
    assert rows == lerobot(source.root)
    assert 1 < len(list(out.glob("videos/observation.images.top/*/*.mp4"))) < 4

    stats = json.loads((out / "meta/stats.json").read_text())
    action = np.array([row["action"] for row in rows])
    expected = {
        "min": action.min(0),
        "mean": action.mean(0),
        "std": action.std(0),
        "q10": np.quantile(action, 0.1, 0),
    }
    for measure, values in expected.items():
        assert stats["action"][measure] == pytest.approx(values)
    assert stats["pose"]["mean"] == pytest.approx([0, 1, 1], abs=1e-9)
    brightness = np.mean([numbered_picture(number) for number in range(len(rows))]) / 255
    assert np.array(stats["observation.images.top"]["mean"]) == pytest.approx(
        np.full((3, 1, 1), brightness), abs=0.03
    )

    cli("export", name, tmp_path / "slow", "--format", "lerobot", "--fps", "10")
    kept = ["action", *cameras]
    assert [[row["timestamp"], *map(row.get, kept)] for row in lerobot(tmp_path / "slow")] == [
        [pytest.approx(row["timestamp"]), *map(row.get, kept)] for row in rows if row["frame_index"] % 3 == 0
    ]

    # The SDK's reader fails on any matrix.
    info = json.loads((out / "meta/info.json").read_text())
    del info["features"]["pose"]
    (out / "meta/info.json").write_text(json.dumps(info))
    reader = LeRobotReader(out)
    for episode in reader.episodes():
        actions = [
            chunk
            for chunk in reader.stream(episode)
            if chunk.entity_path == "/action" and not chunk.is_static
        ]
        assert sum(chunk.num_rows for chunk in actions) == source.lengths[episode]
    assert len(reader.episodes()) == 4


def test_camera_statistics_come_from_the_starts_of_groups(solo_cli, solo_dataset, name, tmp_path):
    frames = range(25 * GROUP)
    chunks = [at_frames("/state", frames, rr.Scalars.columns(scalars=frames))]
    for codec, (*_, fourcc) in CODECS.items():
        packets = [bytes(packet) for packet in encode(codec, frames, lambda n: numbered_picture(n, 240, 320))]
        chunks.append(Chunk.from_columns(f"/{codec}", [], rr.VideoStream.columns(codec=[fourcc])))
        chunks.append(at_frames(f"/{codec}", frames, rr.VideoStream.columns(sample=packets)))
    write(solo_dataset, "a", chunks)
    flags = ["--fps=30", "--state=/state", "--task=wait", *(f"--camera={codec}=/{codec}" for codec in CODECS)]

    solo_cli("export", name, tmp_path / "out", "--format", "lerobot", *flags)

    stats = json.loads((tmp_path / "out/meta/stats.json").read_text())
    brightness = np.mean([numbered_picture(number) for number in frames if number % GROUP < 4]) / 255
    features = json.loads((tmp_path / "out/meta/info.json").read_text())["features"]
    for codec in CODECS:
        assert features[f"observation.images.{codec}"]["shape"] == [240, 320, 3]
        assert stats[f"observation.images.{codec}"]["count"] == [100]
        assert np.mean(stats[f"observation.images.{codec}"]["mean"]) == pytest.approx(brightness, abs=0.02)


def test_a_packet_without_a_picture_is_refused_wherever_it_lies(solo_cli, solo_dataset, name, tmp_path):
    packets = [bytes(packet) for packet in encode("h264", range(25 * GROUP))]
    packets.insert(5, b"\0\0\0\1\x09\xf0")  # An access unit delimiter alone.
    write(solo_dataset, "a", episode_chunks(packets, 0, marked=False))
    flags = ["--format=lerobot", "--fps=30", "--state=/state", "--task=wait", "--camera=top=/cam"]
    said = solo_cli.run("export", name, tmp_path / "out", *flags, status=1).stderr
    assert "Cannot export segment 'a'. /cam: " in said


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_b_frames_are_refused(solo_cli, solo_dataset, name, tmp_path, codec):
    write(solo_dataset, "a", video_chunks(codec, encode(codec, range(GROUP), b_frames=2), marked=False))
    flags = ["--format=lerobot", "--fps=30", "--task=wait", "--camera=top=/cam"]
    assert "/cam has a B-frame at 2" in solo_cli.mistake("export", name, tmp_path / "out", *flags, status=2)


def test_a_camera_that_jitters_or_changes_size_and_a_state_that_stops(solo_cli, solo_dataset, name, tmp_path):
    ticks = np.arange(40) * SECOND // 10
    jittered = ticks + np.random.default_rng(0).integers(SECOND // 100, size=40)
    packets = [bytes(packet) for packet in encode("h264", range(40))]
    larger = map(bytes, encode("h264", range(21, 40), lambda n: numbered_picture(n, 128, 192)))
    chunks = [at_times("/state", [0, SECOND, 4 * SECOND], rr.Scalars.columns(scalars=[0, 1, 4]))]
    for entity, samples in [("/steady", packets), ("/growing", [*packets[:21], *larger])]:
        chunks.append(Chunk.from_columns(entity, [], rr.VideoStream.columns(codec=[rr.VideoCodec.H264])))
        chunks.append(at_times(entity, jittered, rr.VideoStream.columns(sample=samples)))
    write(solo_dataset, "a", chunks)
    flags = ["--fps=10", "--state=/state", "--task=wait", "--camera=a=/steady", "--camera=b=/growing"]

    said = solo_cli.run("export", name, tmp_path / "out", "--format=lerobot", *flags).stderr

    assert "Rows repeat one value of /state:Scalars:scalars" in said
    rows = lerobot(tmp_path / "out")
    for key, is_copy in [("observation.images.a", True), ("observation.images.b", False)]:
        assert [row[key] for row in rows] == list(range(40))
        with av.open(tmp_path / f"out/videos/{key}/chunk-000/file-000.mp4") as video:
            frames = list(video.decode(video=0))
        assert {frame.width for frame in frames} == {96}
        assert ([frame.key_frame for frame in frames] == [n % GROUP == 0 for n in range(40)]) == is_copy


def test_parquet_takes_a_timelines_name_and_null_vectors(solo_cli, solo_dataset, name, tmp_path):
    vectors = pa.array([[1.0, 2.0], None, [3.0, 4.0]], pa.list_(pa.float32(), 2))
    named = at_frames("/x", [0, 1], rr.AnyValues.columns(frame=[7, 8]))
    write(solo_dataset, "a", [named, at_frames("/v", [0, 1, 2], rr.AnyValues.columns(vector=vectors))])

    assert "rows of /v" in solo_cli.run("export", name, tmp_path / "out", "--format=parquet").stderr

    rows = pq.read_table(tmp_path / "out/entities/x").to_pydict()
    assert (rows["frame"], rows["/x:frame"]) == ([0, 1], [[7], [8]])
    stream = pa.ipc.open_stream(tmp_path / "out/entities/v/part-00000.arrows")
    assert stream.read_all()["vector"].to_pylist() == [[[1, 2]], [None], [[3, 4]]]
    query = ["query", name, "--index=frame", "-o", tmp_path / "rows.parquet"]
    assert "cannot hold a null" in solo_cli.mistake(*query, status=2)


def test_a_bag_is_aligned_by_latest_at_and_resumes_after_a_failure(cli, dataset, name, tmp_path):
    def image(number, kind):
        Image.fromarray(numbered_picture(number)).save(file := io.BytesIO(), kind)
        return file.getvalue()

    random = np.random.default_rng(1)
    times = {
        key: 1_700_000_000 * SECOND
        + np.cumsum(random.integers(SECOND // rate // 2, 2 * SECOND // rate, count))
        for key, rate, count in [("joints", 50, 100), ("images", 7, 14), ("video", 15, 30)]
    }
    packets = [bytes(packet) for packet in encode("h265", range(30))]
    for segment, kind in zip("abc", ["JPEG", "PNG", "JPEG"], strict=True):
        chunks = [
            Chunk.from_property("episode", rr.AnyValues(task=f"Fold {segment}")),
            at_times(
                "/joints", times["joints"], rr.Scalars.columns(scalars=np.arange(200.0).reshape(100, 2))
            ),
            at_times(
                "/images", times["images"], rr.EncodedImage.columns(blob=[image(n, kind) for n in range(14)])
            ),
            # The recording starts between keyframes.
            at_times("/video", times["video"][3:], rr.VideoStream.columns(sample=packets[3:])),
            Chunk.from_columns("/video", [], rr.VideoStream.columns(codec=[rr.VideoCodec.H265])),
        ]
        write(dataset, segment, chunks)
    out = tmp_path / "out"
    export = ["export", name, out, "--format", "lerobot", "--state", "/joints", "--file-size", "0.001"]
    export += ["--camera", "a=/images", "--camera", "b=/video", "--task-column", "property:episode:task"]
    assert "--fps" in cli.mistake(*export, status=2)

    # This ffmpeg fails once the first part is there.
    stand_in = tmp_path / "bin/ffmpeg"
    stand_in.parent.mkdir()
    stand_in.write_text(
        f'#!/bin/sh\n[ -e "{out}/meta/episodes" ] && exit 1\nexec {shutil.which("ffmpeg")} "$@"\n'
    )
    stand_in.chmod(0o755)
    failing = Command(cli.env | {"PATH": f"{stand_in.parent}:{os.environ['PATH']}"})
    failing(*export, "--fps", "10", status=1)
    assert not (out / "meta/info.json").exists()
    first = (out / "data/chunk-000/file-000.parquet").stat().st_ino
    cli(*export, "--fps", "10")
    assert (out / "data/chunk-000/file-000.parquet").stat().st_ino == first

    grid = (
        np.arange(times["video"][7], max(own[-1] for own in times.values()), SECOND // 10) + SECOND // 10_000
    )
    latest = zip(*(np.searchsorted(own, grid, "right") - 1 for own in times.values()), strict=True)
    expected = [([2 * joints, 2 * joints + 1], still, frame) for joints, still, frame in latest]
    rows = lerobot(out)
    assert [
        (r["observation.state"], r["observation.images.a"], r["observation.images.b"]) for r in rows
    ] == expected * 3
    assert [row["task_index"] for row in rows] == [f"Fold {segment}" for segment in "abc" for _ in grid]
    assert json.loads((out / "meta/stats.json").read_text())["index"]["max"] == [len(rows) - 1]
