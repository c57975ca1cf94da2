"""Video and windows over Flight, and the data loaders. Every frame is known by the number in its pixels."""

import os
import pickle
import subprocess
import time

import pyarrow as pa
import pytest
import rerun as rr

from harness import EXAMPLES, REPOSITORY, free_port, wait_until
from harness.flight import Flight
from harness.lerobot_datasets import number_in
from harness.links import Link
from harness.processes import LOOPBACK
from harness.recordings import noise
from harness.tools import python_with_torch
from harness.videos import CODECS, GROUP, at_frames, encode, episode_chunks, shown, video_chunks

SAMPLE, MARKER = "/cam:VideoStream:sample", "/cam:VideoStream:is_keyframe"
STATE = "/state:Scalars:scalars"
FRAMES = 60


def write(dataset, chunks, segment="e"):
    dataset.write_segments(chunks, segment_id=segment, optimize=False).wait()


@pytest.mark.parametrize("codec", CODECS)
def test_every_way_to_read_video_gives_the_right_frames(reelhouse, solo_dataset, codec):
    write(solo_dataset, video_chunks(codec, encode(codec, range(FRAMES)), marked=False))
    flight = Flight(reelhouse.port)

    def cells(**query):
        return list(flight.get(dataset=solo_dataset.name, index="frame", columns=[SAMPLE], **query)[SAMPLE])

    def last_frames(**query):
        return [shown(codec, [cell])[-1] for cell in cells(**query)]

    assert last_frames(step=10, fill_latest_at=True) == list(range(0, FRAMES, 10))
    assert last_frames(values={"e": [37, 38, 99]}, fill_latest_at=True) == [37, 38, FRAMES - 1]
    assert last_frames(op="latest_at", at=33) == [33]
    assert [len(cell) for cell in cells(step=1)] == [frame % GROUP + 1 for frame in range(FRAMES)]
    for op in ["rows", "range"]:
        assert shown(codec, cells(op=op, range=[17, 30])) == list(range(2 * GROUP, 31))
    assert [len(cell) for cell in cells()] == [1] * FRAMES

    assert flight.act("optimize", dataset=solo_dataset.name)["layers_rewritten"] == 1
    assert flight.act("optimize", dataset=solo_dataset.name)["layers_rewritten"] == 0
    markers = flight.get(dataset=solo_dataset.name, index="frame", not_null=MARKER)
    assert markers["frame"].to_pylist() == list(range(0, FRAMES, GROUP))
    assert shown(codec, cells()) == list(range(FRAMES))
    flight.act("gc", dataset=solo_dataset.name, fraction=0.3)
    kept = cells()
    assert 0 < len(kept) < FRAMES
    assert shown(codec, kept) == list(range(FRAMES - len(kept), FRAMES))
    flight.act("gc", dataset=solo_dataset.name, fraction=1)
    assert shown(codec, cells()) == list(range(FRAMES // GROUP * GROUP, FRAMES))


def test_stored_keyframes_make_a_sample_one_read(reelhouse, solo_dataset, s3, proxy, name, tmp_path):
    chunks = video_chunks("h264", encode("h264", range(120 * GROUP)), marked=False, chunk_rows=1)
    rr.chunk.ChunkStore.from_chunks(chunks).write_rrd(
        tmp_path / "e.rrd", application_id="a", recording_id="e"
    )
    s3.upload(tmp_path / "e.rrd", f"{name}/e.rrd")
    solo_dataset.register([s3.url(f"{name}/e.rrd")]).wait()
    flight, unread = Flight(reelhouse.port), iter(range(GROUP - 1, 120 * GROUP, 2 * GROUP))

    def reads_of_a_sample():
        time.sleep(0.5)
        frame, before = next(unread), len(proxy.requests_for(name))
        rows = flight.get(dataset=solo_dataset.name, index="frame", columns=[SAMPLE], values=[frame])
        assert shown("h264", rows[SAMPLE]) == list(range(frame - GROUP + 1, frame + 1))
        return len(proxy.requests_for(name)) - before

    assert reads_of_a_sample() > 3
    wait_until(lambda: reads_of_a_sample() == 1, "the keyframes")


def test_a_sample_has_windows_with_padding_and_a_tolerance(server, dataset):
    frames = [2, 3, 4, 9, 10]
    state = at_frames("/state", frames, rr.Scalars.columns(scalars=frames))
    write(dataset, [*video_chunks("h264", encode("h264", range(12)), marked=True), state])
    flight = Flight(server.port)
    query = {"dataset": dataset.name, "index": "frame", "values": [0, 7, 11], "fill_latest_at": True}

    rows = flight.get(**query, windows={STATE: [-1, 0, 3], SAMPLE: [-2, 1]}, tolerance={STATE: 2})

    assert rows[MARKER].to_pylist() == [[True], [True], None]
    assert rows[STATE].to_pylist() == [None, None, [10]]
    assert rows[f"{STATE}:window"].to_pylist() == [[[2], None, [3]], [[4], None, [10]], [[10], [10], [10]]]
    assert rows[f"{STATE}:is_pad"].to_pylist() == [[True, False, False], [False] * 3, [False, False, True]]
    pictures = [[shown("h264", [cell])[-1] for cell in slots] for slots in rows[f"{SAMPLE}:window"]]
    assert pictures == [[0, 1], [5, 8], [9, 11]]

    for keys, error in [
        ({"windows": {"/nothing:here": [0]}}, "no column '/nothing:here'"),
        ({"windows": {"frame": [0]}}, "'windows' must name a component"),
        ({"windows": {STATE: [0.5]}}, "'windows' needs a list of whole numbers"),
        ({"windows": {STATE: []}}, "'windows' needs a list of whole numbers"),
        ({"windows": {STATE: [0] * 4097}}, "4096 offsets"),
        ({"tolerance": -1}, "'tolerance' needs a whole number"),
        ({"tolerance": 1, "fill_latest_at": False}, "'tolerance' needs 'windows' or 'fill_latest_at'"),
    ]:
        with pytest.raises((pa.ArrowException, OSError), match=error):
            flight.get(**(query | keys))


def test_a_large_segment_is_not_split_inside_its_video(reelhouse, solo_dataset):
    blob = rr.EncodedImage.columns(blob=[noise(0, 16 << 20)])
    large = [at_frames("/noise", [frame], blob) for frame in range(17)]
    write(solo_dataset, [*video_chunks("h264", encode("h264", range(17)), marked=False), *large])
    flight = Flight(reelhouse.port)
    query = {"dataset": solo_dataset.name, "index": "frame", "columns": [SAMPLE]}

    assert len(flight.tickets(**query)) == 1
    parts = [flight.get(**ticket) for ticket in flight.tickets(**query, fill_latest_at=True)]
    assert len(parts) == 2
    assert [shown("h264", [cell])[-1] for part in parts for cell in part[SAMPLE]] == list(range(17))
    solo_dataset.delete()


def test_the_loaders_give_each_sample_once_with_its_own_frame(reelhouse, solo_dataset, name, tmp_path):
    for episode in range(3):
        first = 100 * episode
        packets = encode("h264", range(first, first + 30))
        write(solo_dataset, episode_chunks(packets, first, marked=episode < 2), f"e{episode}")
    # The stock loader needs markers, which this gives to the last episode.
    Flight(reelhouse.port).act("optimize", dataset=name, segments=["e2"])
    uneven = reelhouse.client().create_dataset(f"{name}_uneven")
    # The codec is not static, and the first keyframe is missing.
    _, _, *rest = episode_chunks(encode("h264", range(30)), 0, chunk_rows=3, marked=False)
    write(uneven, [at_frames("/cam", [0], rr.VideoStream.columns(codec=[rr.VideoCodec.H264])), *rest], "a")
    reordered = episode_chunks(encode("h264", range(GROUP), b_frames=2), 0, marked=False)
    write(reelhouse.client().create_dataset(f"{name}_b_frames"), reordered)
    images = reelhouse.client().create_dataset(f"{name}_images")
    images.register_prefix(EXAMPLES.as_uri()).wait()
    env = os.environ | {"PYTHONPATH": str(REPOSITORY / "examples"), "OMP_NUM_THREADS": "1"}
    second_port, output = free_port(), tmp_path / "seen.pickle"
    command = [python_with_torch(), REPOSITORY / "tests/loader_epochs.py", reelhouse.port, second_port]
    command += [name, images.name, output]

    with subprocess.Popen(
        list(map(str, command)), env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        with Link((LOOPBACK, second_port), (LOOPBACK, reelhouse.port)) as link:
            assert run.stdout.readline() == b"ready\n"
            assert link.upstream_ports
        run.communicate(b"\n")

    assert run.returncode == 0
    seen = pickle.loads(output.read_bytes())

    def numbered(samples):
        return sorted([number_in(image), *rest] for image, *rest in samples)

    curated = [*range(5, 20), *range(210, 226)]
    assert numbered(seen["stock"]) == [[number, [number - 1, number]] for number in curated]
    assert [len(share) for share in seen["ranks"]] == [45, 45]
    expected = []
    for first in [0, 100, 200]:
        for number in range(first, first + 30):
            past, future = range(number - 2, number + 1), range(number, number + 16)
            expected.append(
                [
                    number,
                    [max(at, first) for at in past],
                    [at < first for at in past],
                    [-min(at, first + 29) for at in future],
                    [at > first + 29 for at in future],
                ]
            )
    assert numbered(seen["ranks"][0] + seen["ranks"][1]) == expected
    assert [number_in(image) for image in seen["after_a_loss"]] == [0, 100, 200, 1, 101, 201]
    [[(image, state)], [(spare_image, spare_state)]] = seen["late"]
    assert (number_in(image), state, number_in(spare_image)) == (20, 20, spare_state)
    assert "B-frames" in seen["b_frames"]
    assert seen["jpeg_shape"] == [64, 144, 192, 3]
