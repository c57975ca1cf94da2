"""LeRobot datasets as sources, beside the SDK's own `LeRobotReader`."""

import json
import random
import shutil
from dataclasses import replace

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rerun.experimental import LeRobotReader

from checks import SEGMENT, arrow, segment_column
from harness import REPOSITORY, wait_until
from harness import lerobot_datasets as made
from harness.command import Command
from harness.lerobot_datasets import Dataset, decode, number_in

EXAMPLE = REPOSITORY / "examples" / "lerobot_arm"
INDEX = "property:episode:index"
URLS = "rerun_storage_urls"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def described(dtype, *shape, names=None):
    return {"dtype": dtype, "shape": list(shape or [1]), "names": names}


def register(dataset, url, **options):
    """The errors."""
    results = dataset.register_prefix(url, **options).iter_results(timeout_secs=120)
    return sorted(result.error for result in results if result.error)


def episodes(dataset):
    """Each episode's segment, by its index."""
    return {index: segment for segment, [index] in segment_column(dataset, INDEX).items()}


def cells(chunks):
    """Each column's type, metadata and values by time, in which a static value's time is None."""
    columns = {}
    for chunk in chunks:
        batch = chunk.to_record_batch()
        timelines = [field for field in batch.schema if field.metadata[b"rerun:kind"] == b"index"]
        times = batch[timelines[0].name].cast(pa.int64()).to_pylist() if timelines else [None]
        for field in batch.schema:
            if field.metadata[b"rerun:kind"] == b"data":
                form = [field.type, [(timeline.name, timeline.type) for timeline in timelines]]
                form += [field.metadata.get(key) for key in (b"rerun:archetype", b"rerun:component_type")]
                _, values = columns.setdefault(f"{chunk.entity_path}:{field.name}", (form, {}))
                values.update(zip(times, batch[field.name].to_pylist(), strict=True))
    return columns


def converted(dataset, segment):
    return cells(dataset.segment_store(segment).stream())


def values(columns, name):
    return [value for _, value in sorted(columns[name][1].items())]


def samples(columns, camera):
    return [bytes(sample) for [sample] in values(columns, f"/{camera}:VideoStream:sample")]


def pictures(columns, camera):
    [[codec]] = values(columns, f"/{camera}:VideoStream:codec")
    return decode(codec, samples(columns, camera))


def assert_equal_to_stock(dataset, root, *, video_bytes_of=()):
    """The stock reader encodes more video again than it must, so bytes are compared only where asked."""
    reader, segments = LeRobotReader(root), episodes(dataset)
    assert sorted(segments) == reader.episodes()
    for index, segment in segments.items():
        mode = "native" if index in video_bytes_of else "skip"
        stock = cells(reader.stream(index, video_mode=mode))
        ours = {
            name: column
            for name, column in converted(dataset, segment).items()
            if not name.startswith("/__") and (mode == "native" or ":VideoStream:" not in name)
        }
        assert ours == stock


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_episodes_equal_those_of_the_stock_reader(solo_dataset, tmp_path, version):
    depth = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    extra = {
        "next.reward": (described("float32"), pa.float32(), lambda n: n / 3),
        "force sensor/x": (
            described("float64", 2, names=[["a", "b"]]),
            pa.list_(pa.float64()),
            lambda n: [n, None],
        ),
        "note": (described("string"), pa.string(), lambda n: f"größe {n}"),
        "depth": (described("image", 1, 4, 4), depth, lambda n: {"bytes": b"\x89PNG%d" % n}),
    }
    cameras = {"observation.images.top": made.AV1, "observation.images.side": made.H264}
    source = Dataset(
        tmp_path, [13, 30, 1, 8], version, cameras, ["wrist"], extra, episodes_per_file=2
    ).write()

    assert register(solo_dataset, tmp_path.as_uri()) == []

    assert_equal_to_stock(solo_dataset, tmp_path, video_bytes_of=range(4) if version == "v2.1" else [0, 2])
    table = {row[INDEX][0]: row for row in arrow(solo_dataset.segment_table()).to_pylist()}
    for index, row in table.items():
        assert row[SEGMENT].endswith(f"episode_{index:06}")
        assert row["property:episode:length"] == [source.lengths[index]]
        assert row["property:episode:task"] == [made.TASKS[index % 2]]
        columns = converted(solo_dataset, row[SEGMENT])
        assert values(columns, "/__lerobot:info") == [[(tmp_path / "meta/info.json").read_text()]]
        [[stats]] = values(columns, "/__lerobot:episode_stats")
        assert json.loads(stats) == source.stats(source.frames(index))
        if version == "v3.0":
            assert values(columns, "/__lerobot:stats") == [[(tmp_path / "meta/stats.json").read_text()]]


def test_the_dataset_that_lerobot_wrote_registers_by_the_command(server, name, tmp_path):
    root = shutil.copytree(EXAMPLE, tmp_path / "arm")
    cli = Command({"REELHOUSE_URL": server.url})

    cli("register", "--create", name, root)

    dataset = server.client().get_dataset(name)
    assert_equal_to_stock(dataset, root, video_bytes_of=[0])
    green = episodes(dataset)[1]
    [found] = cli.json("segments", name, "--where", "property:episode:task LIKE '%green%'")
    assert green in found.values()
    with av.open(str(next(root.rglob("*.mp4")))) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    shown = pictures(converted(dataset, green), "observation.images.top")
    assert np.array_equal(shown, frames[120:240])


def test_every_frame_is_the_right_one_and_only_what_cannot_play_is_encoded_again(solo_dataset, tmp_path):
    # How many frames of each episode are not those of the file.
    cameras = {
        "av1": (made.AV1, [0, 0, 0]),
        "h264": (made.H264, [0, 0, 0]),
        "pairs": (made.H264_PAIRS, [0, 0, 0]),
        "b_frames": (made.H264_B_FRAMES, [13, 4, 25]),
        "h264_uncut": (made.H264_UNCUT, [0, 4, 3]),
        "av1_uncut": (made.AV1_UNCUT, [0, 4, 3]),
    }
    source = Dataset(tmp_path, [13, 4, 25], cameras={key: camera for key, (camera, _) in cameras.items()})
    source.write()

    assert register(solo_dataset, tmp_path.as_uri()) == []

    for index, segment in episodes(solo_dataset).items():
        columns, frames = converted(solo_dataset, segment), source.frames(index)
        for key, (_, encoded) in cameras.items():
            assert [number_in(picture) for picture in pictures(columns, key)] == list(frames), key
            assert sorted(columns[f"/{key}:VideoStream:sample"][1]) == list(range(len(frames)))
            stream, [[codec]] = samples(columns, key), values(columns, f"/{key}:VideoStream:codec")
            keyframes = sorted(columns[f"/{key}:VideoStream:is_keyframe"][1])
            assert keyframes[0] == 0
            assert [number_in(decode(codec, [stream[k]])[0]) for k in keyframes] == [
                frames[k] for k in keyframes
            ]
            file = (tmp_path / f"videos/{key}/chunk-000/file-000.mp4").read_bytes()
            # A sample ends with its picture, which MP4 stores as it is.
            copied = [sample.split(b"\0\0\0\1")[-1] in file for sample in stream]
            assert all(copied[encoded[index] :]), key
            assert encoded[index] == 0 or not copied[0], key


def test_features_that_the_stock_reader_drops_are_kept(solo_dataset, tmp_path):
    extra = {
        "next.done": (described("bool"), pa.bool_(), lambda n: n == 2),
        "ticks": (described("uint32"), pa.uint32(), lambda n: 2**32 - 1 - n),
        "nanos": (described("int64"), pa.int64(), lambda n: 2**60 + n),
        "half": (described("float16"), pa.float16(), lambda n: np.float16(n / 2)),
        "grid": (described("float32", 2, 2), pa.list_(pa.list_(pa.float32())), lambda n: [[n, 1], [2, 3]]),
        "gaps": (described("float32", 2), pa.list_(pa.float32()), lambda n: [None, [], [1, 2]][n]),
        "sound": (described("audio"), pa.binary(), lambda n: b""),
    }
    Dataset(tmp_path, [3], extra=extra).write()

    assert register(solo_dataset, tmp_path.as_uri()) == []

    columns = converted(solo_dataset, episodes(solo_dataset)[0])
    assert values(columns, "/next.done:Scalars:scalars") == [[0], [0], [1]]
    assert values(columns, "/ticks:Scalars:scalars") == [[2**32 - 1 - n] for n in range(3)]
    assert values(columns, "/nanos:values") == [[2**60 + n] for n in range(3)]
    assert values(columns, "/half:Scalars:scalars") == [[0], [0.5], [1]]
    assert values(columns, "/grid:Scalars:scalars") == [[n, 1, 2, 3] for n in range(3)]
    assert columns["/gaps:Scalars:scalars"][1] == {1: [], 2: [1, 2]}


def test_language_and_rows_without_a_frame_index_equal_the_stock_readers(solo_dataset, tmp_path):
    members = dict.fromkeys(["role", "content", "style", "camera"], pa.string())
    members["tool_calls"] = pa.list_(pa.string())
    plan = [
        {"role": "assistant", "content": "lift", "style": "subtask", "timestamp": 0.5},
        {"role": "assistant", "content": "reach", "style": "subtask", "timestamp": 0.0},
    ]
    events = {
        3: [{"role": "user", "content": "where?", "style": "vqa", "camera": "top"}],
        25: [{"role": "assistant", "tool_calls": ['{"say": "hi"}', "{}"]}],
    }
    persistent = pa.list_(pa.struct(members | {"timestamp": pa.float32()}))
    extra = {
        "language_persistent": (described("language"), persistent, lambda _: plan),
        "language_events": (described("language"), pa.list_(pa.struct(members)), lambda n: events.get(n, [])),
    }
    Dataset(tmp_path, [20, 20], extra=extra).write()
    assert register(solo_dataset, tmp_path.as_uri()) == []
    assert_equal_to_stock(solo_dataset, tmp_path)

    solo_dataset.unregister(segments_to_drop=list(episodes(solo_dataset).values()), layers_to_drop=[]).wait()
    data = tmp_path / "data/chunk-000/file-000.parquet"
    pq.write_table(pq.read_table(data).drop_columns("frame_index"), data)
    assert register(solo_dataset, tmp_path.as_uri()) == []
    assert_equal_to_stock(solo_dataset, tmp_path)


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd", "gzip", "lz4"])
def test_any_layout_of_parquet_gives_the_same_rows(solo_dataset, tmp_path, compression):
    choice = random.Random(compression).choice
    layout = {
        "compression": compression,
        "data_page_version": "2.0" if compression in ("snappy", "gzip") else "1.0",
        "use_dictionary": compression != "zstd",
        "write_page_checksum": choice([False, True]),
        "row_group_size": choice([7, 100, 10_000]),
        "data_page_size": 300,
        "write_batch_size": 11,
    }
    source = Dataset(tmp_path, [choice(range(1, 200)) for _ in range(4)], parquet=layout).write()

    assert register(solo_dataset, tmp_path.as_uri()) == []

    rows = pq.read_table(tmp_path / "data/chunk-000/file-000.parquet")["action"].to_pylist()
    for index, segment in episodes(solo_dataset).items():
        expected = [rows[frame] for frame in source.frames(index)]
        assert values(converted(solo_dataset, segment), "/action:Scalars:scalars") == expected


def test_images_in_a_page_of_many_megabytes(solo_dataset, tmp_path):
    blobs = [random.Random(n).randbytes(1 << 20) for n in range(24)]
    kind = pa.struct({"bytes": pa.binary()})
    extra = {"camera": (described("image", 9, 9, 3), kind, lambda n: {"bytes": blobs[n]} if n != 5 else None)}
    Dataset(tmp_path, [20, 4], extra=extra).write()

    assert register(solo_dataset, tmp_path.as_uri()) == []

    rows = arrow(solo_dataset.filter_contents("/camera").reader(index="frame_index"))
    column = rows.sort_by([(SEGMENT, "ascending"), ("frame_index", "ascending")])["/camera:EncodedImage:blob"]
    assert [cell.values[0].values.to_numpy().tobytes() for cell in column] == blobs[:5] + blobs[6:]


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_grown_dataset_adds_only_its_new_episodes(reelhouse, solo_dataset, tmp_path, version):
    cli, root = Command({"REELHOUSE_URL": reelhouse.url}), tmp_path / "growing"
    small = Dataset(root, [5, 8], version, {"top": made.H264}, ["wrist"]).write()
    cli("register", solo_dataset.name, root)
    before = segment_column(solo_dataset, URLS)

    # Version 3 rewrites the files that episodes share. Version 2 rewrites only the metadata.
    grown = replace(small, root=tmp_path / "grown", lengths=[5, 8, 6]).write().root
    for file in filter(lambda path: path.is_file(), grown.rglob("*")):
        if not file.stem.endswith(("episode_000000", "episode_000001")):
            shutil.copy(file, root / file.relative_to(grown))
    cli("register", solo_dataset.name, root)

    after = segment_column(solo_dataset, URLS)
    assert len(after) == 3
    assert {segment: after[segment] for segment in before} == before
    assert_equal_to_stock(solo_dataset, root)


def test_an_edit_of_shared_video_that_keeps_its_sizes_converts_again(reelhouse, solo_dataset, tmp_path):
    cli = Command({"REELHOUSE_URL": reelhouse.url})
    Dataset(tmp_path, [5, 8, 6], cameras={"top": made.H264, "side": made.H264_B_FRAMES}).write()
    video = tmp_path / "videos/top/chunk-000/file-000.mp4"

    def registered():
        return cli.json("register", solo_dataset.name, tmp_path)[0]["registered"]

    def keyframe():
        return samples(converted(solo_dataset, episodes(solo_dataset)[1]), "top")[0]

    assert registered() == 3
    with av.open(str(video)) as container:
        packet = list(container.demux(video=0))[5]
        last = packet.pos + packet.size - 1
    for _ in range(2):
        before, edited = keyframe(), bytearray(video.read_bytes())
        edited[last] ^= 0x55
        video.write_bytes(edited)
        assert registered() == 1
        assert keyframe() == before[:-1] + edited[last : last + 1]
    video.touch()
    assert registered() == 0


def test_a_watch_converts_new_and_changed_episodes(reelhouse, solo_dataset, tmp_path):
    cli, watched = Command({"REELHOUSE_URL": reelhouse.url}), tmp_path / "watched"

    def write(lengths, reward):
        extra = {"reward": (described("float32"), pa.float32(), reward)}
        root = Dataset(tmp_path / "next", lengths, extra=extra).write().root
        shutil.rmtree(watched / "arm", ignore_errors=True)
        root.rename(watched / "arm")
        # Adding the watch again makes it look at once.
        cli("watch", solo_dataset.name, watched)
        wait_until(lambda: len(solo_dataset.segment_ids()) == len(lengths), "the episodes", 120)

    def rewards():
        return values(converted(solo_dataset, second), "/reward:Scalars:scalars")

    watched.mkdir()
    write([3, 3], lambda _: 0)
    before, first, second = segment_column(solo_dataset, URLS), *sorted(solo_dataset.segment_ids())

    write([3, 3, 3], lambda frame: int(frame == 4))

    wait_until(lambda: rewards() == [[0], [1], [0]], "the changed episode", 120)
    assert segment_column(solo_dataset, URLS)[first] == before[first]
    cli("watch", solo_dataset.name, watched, "--stop")


def test_an_upload_converts_and_warns_of_frames_that_do_not_match_rows(reelhouse, name, tmp_path):
    Dataset(tmp_path, [4, 6], "v2.1", {"top": made.H264}).write()
    short, long = sorted(tmp_path.glob("videos/*/*/*"))
    shutil.copy(short, long)

    printed = Command({"REELHOUSE_URL": reelhouse.url})("upload", "--create", name, tmp_path)

    assert "'top' of episode_000001 has 4 frames for 6 rows" in printed
    assert_equal_to_stock(reelhouse.client().get_dataset(name), tmp_path, video_bytes_of=[0, 1])


def test_cameras_can_be_left_out_and_a_reworded_task_converts_again(reelhouse, solo_dataset, tmp_path):
    cli = Command({"REELHOUSE_URL": reelhouse.url})
    Dataset(tmp_path, [2, 2], "v2.1", {"top": made.H264}).write()
    shutil.rmtree(tmp_path / "videos")
    cli("register", solo_dataset.name, tmp_path, "--exclude-topic", "^/top$")

    tasks = tmp_path / "meta/tasks.jsonl"
    tasks.write_text(tasks.read_text().replace("cups", "bowls"))
    printed = cli("register", solo_dataset.name, tmp_path, "--exclude-topic", "^/top$")

    assert "skipped 1" in printed
    tasks = segment_column(solo_dataset, "property:episode:task")
    assert sorted(tasks.values()) == [["pick up the cube"], ["stack the bowls"]]


def test_from_s3_many_episodes_share_one_reading_of_each_file(solo_dataset, s3, proxy, name, tmp_path):
    source = Dataset(tmp_path, [4] * 40, cameras={"top": made.H264}).write()
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        s3.upload(file, f"{name}/my arm/{file.relative_to(tmp_path)}")

    assert register(solo_dataset, s3.url(f"{name}/")) == []

    last = converted(solo_dataset, episodes(solo_dataset)[39])
    assert [number_in(picture) for picture in pictures(last, "top")] == list(source.frames(39))
    assert 0 < len(proxy.requests_for(f"{name}/my arm/data/")) <= 5  # The listing, and four tasks.
    assert 40 <= len(proxy.requests_for(f"{name}/my arm/videos/")) <= 40 + 12


def test_a_bad_episode_fails_alone_and_names_its_file(solo_dataset, tmp_path):
    Dataset(tmp_path, [4] * 7, cameras={"top": made.H264}, episodes_per_file=1).write()
    data, videos = sorted(tmp_path.glob("data/*/*")), sorted(tmp_path.glob("videos/*/*/*"))
    data[0].write_text(LFS_POINTER)
    videos[1].write_text(LFS_POINTER)
    videos[2].unlink()
    data[3].write_bytes(data[3].read_bytes()[:-100])
    videos[4].write_bytes(videos[4].read_bytes()[:-100])
    shutil.copy(data[6], data[5])

    failures = register(solo_dataset, tmp_path.as_uri())

    assert list(episodes(solo_dataset)) == [6]
    assert len(failures) == 6
    for file, cause in [
        (data[0], "git lfs pull"),
        (videos[1], "git lfs pull"),
        (videos[2], "lacks the file"),
        (data[3], "no footer"),
        (videos[4], "cut off"),
        (data[5], "the row is of episode 6"),
    ]:
        assert any(str(file.relative_to(tmp_path)) in text and cause in text for text in failures), failures


def test_damaged_metadata_fails_its_dataset_alone(solo_dataset, tmp_path):
    def edit_info(**fields):
        return lambda text: json.dumps(json.loads(text) | fields)

    damages = [
        ("v3.0", "meta/info.json", lambda text: text[:50], "not valid JSON"),
        ("v3.0", "meta/info.json", edit_info(fps=0), "'fps' must be a positive number"),
        ("v3.0", "meta/info.json", edit_info(features=[]), "'features' must be"),
        ("v3.0", "meta/info.json", edit_info(data_path="{what}"), "unknown part {what}"),
        ("v3.0", "meta/info.json", edit_info(codebase_version="v4.0"), "version 'v4.0'"),
        ("v3.0", "meta/info.json", edit_info(data_path="../good/data/chunk-000/file-000.parquet"), "lacks"),
        ("v3.0", "meta/tasks.parquet", lambda _: LFS_POINTER, "tasks.parquet is a Git LFS pointer"),
        ("v3.0", "meta/episodes/chunk-000/file-000.parquet", lambda _: "PAR1", "file-000.parquet: it has no"),
        ("v2.1", "meta/episodes.jsonl", lambda text: text * 2, "episode 0 twice"),
        ("v2.1", "meta/episodes.jsonl", lambda _: '{"length": 2}', "'episode_index' must be"),
        ("v2.1", "meta/episodes.jsonl", lambda _: "", "holds no data yet"),
    ]
    Dataset(tmp_path / "good", [2]).write()
    for number, (version, path, damage, _) in enumerate(damages):
        file = Dataset(tmp_path / f"bad_{number:02}", [2], version).write().root / path
        file.write_text(damage(file.read_text(errors="replace")))

    failures = register(solo_dataset, tmp_path.as_uri())

    assert len(solo_dataset.segment_ids()) == 1
    for number, (_, _, _, cause) in enumerate(damages):
        assert any(f"bad_{number:02}" in text and cause in text for text in failures), (cause, failures)
