"""`reelhouse export --format lerobot`."""

import io
import json
import os
import shutil

import av
import numpy as np
import pyarrow as pa
import pytest
import rerun as rr
from PIL import Image
from rerun.chunk import Chunk
from rerun.experimental import LeRobotReader

from harness import lerobot_datasets as made
from harness.command import Command
from harness.lerobot_datasets import numbered_picture
from harness.lerobot_readers import loaded_rows, read_rows
from harness.videos import CODECS, GROUP, at_frames, encode, episode_chunks, video_chunks

SECOND = 10**9


def write(dataset, segment, chunks, **options):
    dataset.write_segments(chunks, segment_id=segment, optimize=False, **options).wait()


def at_times(entity, times, columns):
    return Chunk.from_columns(
        entity, [rr.TimeColumn("t", timestamp=np.array(times, "datetime64[ns]"))], columns
    )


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
    rows = read_rows(out)
    assert [(row["observation.state"], row["action"]) for row in rows] == [([1, 2], [0.5, 1, 2])] * 8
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
    rows, stats = read_rows(out), json.loads((out / "meta/stats.json").read_text())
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
    rows = read_rows(out)
    assert rows == read_rows(source.root)
    assert loaded_rows(out) == rows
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
    assert [[row["timestamp"], *map(row.get, kept)] for row in read_rows(tmp_path / "slow")] == [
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
    rows = read_rows(tmp_path / "out")
    for key, is_copy in [("observation.images.a", True), ("observation.images.b", False)]:
        assert [row[key] for row in rows] == list(range(40))
        with av.open(tmp_path / f"out/videos/{key}/chunk-000/file-000.mp4") as video:
            frames = list(video.decode(video=0))
        assert {frame.width for frame in frames} == {96}
        assert ([frame.key_frame for frame in frames] == [n % GROUP == 0 for n in range(40)]) == is_copy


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
    rows = read_rows(out)
    assert [
        (r["observation.state"], r["observation.images.a"], r["observation.images.b"]) for r in rows
    ] == expected * 3
    assert loaded_rows(out) == rows
    assert [row["task_index"] for row in rows] == [f"Fold {segment}" for segment in "abc" for _ in grid]
    assert json.loads((out / "meta/stats.json").read_text())["index"]["max"] == [len(rows) - 1]
