"""`check`, and findings in `--where`. ChecksTest measures misses and false alarms."""

import numpy as np
import pyarrow as pa
import pytest
import rerun as rr

from harness import videos
from harness.command import Command
from harness.flight import Flight
from harness.recordings import noise, recording

JOINTS = "/joints:Scalars:scalars"


def write(path, name, seed, packets):
    frames = np.delete(np.arange(200), range(50, 53)) if name == "gap" else np.arange(200)
    values = np.sin(frames / 20) + np.random.default_rng(seed).normal(0, 0.01, len(frames))
    if name == "nan":
        values[70:72] = np.nan
    samples = packets[1:] if name == "keyframe" else packets
    with recording(path, name) as stream:
        stream.send_columns(
            "/joints", [rr.TimeColumn("frame", sequence=frames)], rr.Scalars.columns(scalars=values)
        )
        stream.log("/cam", rr.VideoStream(codec=rr.VideoCodec.H264), static=True)
        stream.send_columns(
            "/cam",
            [rr.TimeColumn("frame", sequence=range(len(samples)))],
            rr.VideoStream.columns(sample=samples),
        )
    return path.as_uri()


def test_one_fork_leaves_the_faulty_episodes_out(server, client, dataset, tmp_path):
    command, flight = Command({"REELHOUSE_URL": server.url}), Flight(server.port)
    packets = [bytes(packet) for packet in videos.encode("h264", range(4))]
    names = ["gap", "good1", "good2", "keyframe", "nan"]
    dataset.register(
        [write(tmp_path / f"{name}.rrd", name, seed, packets) for seed, name in enumerate(names)]
    ).wait()
    assert [tuple(row.values())[:5] for row in command.json("check", dataset.name, "--strict", status=1)] == [
        ("gap", "gap", JOINTS, 49, 53),
        ("keyframe", "keyframe", "/cam:VideoStream:sample", 0, 0),
        ("nan", "nan", JOINTS, 70, 71),
    ]
    assert command.json("check", dataset.name, "--only", "gap", "--threshold", "gap=5", "--strict") == []
    command("fork", dataset.name, f"{dataset.name}_clean", "--where", "findings() = 0")
    assert sorted(client.get_dataset(f"{dataset.name}_clean").segment_ids()) == ["good1", "good2"]

    def check(**keys):
        return flight.get(dataset=dataset.name, op="check", **keys)["segment"].to_pylist()

    assert check(where="findings('gap', 'nan', 'gap=5', 'index=frame') > 0") == ["nan"]
    dataset.register([write(tmp_path / "twin.rrd", "twin", 1, packets)]).wait()
    assert check(checks=["duplicate"]) == ["twin"]
    assert check(checks=["duplicate"], revision=1) == []
    for keys, cause in [({"checks": ["gaps"]}, "no check 'gaps'"), ({"thresholds": {"gap": 1}}, "from 1.25")]:
        with pytest.raises(pa.ArrowException, match=cause):
            check(**keys)


def test_check_reads_the_times_of_pictures_without_the_pictures(
    solo_dataset, reelhouse, s3, proxy, name, tmp_path
):
    [keyframe] = [bytes(packet) for packet in videos.encode("h264", range(1))]
    with recording(tmp_path / "ep.rrd", "ep") as stream:
        stream.log("/video", rr.VideoStream(codec=rr.VideoCodec.H264), static=True)
        for frames in np.array_split(np.delete(np.arange(40), [12, 13]), 8):
            times = [rr.TimeColumn("frame", sequence=frames)]
            pictures = [noise(frame, 200_000) for frame in frames]
            stream.send_columns("/jpeg", times, rr.EncodedImage.columns(blob=pictures))
            samples = [keyframe + picture for picture in pictures]
            stream.send_columns("/video", times, rr.VideoStream.columns(sample=samples))
    s3.upload(tmp_path / "ep.rrd", f"{name}/ep.rrd")
    solo_dataset.register([s3.url(f"{name}/ep.rrd")]).wait()
    before = len(proxy.requests_for(f"{name}/ep.rrd"))

    findings = Flight(reelhouse.port).get(dataset=solo_dataset.name, op="check").to_pylist()

    assert [(row["check"], row["column"], row["start"], row["end"]) for row in findings] == [
        ("gap", "/jpeg:EncodedImage:blob", 11, 14),
        ("gap", "/video:VideoStream:sample", 11, 14),
    ]
    # Of 15 MB, the video's first chunk is read whole.
    reads = proxy.requests_for(f"{name}/ep.rrd")[before:]
    assert 1_000_000 < sum(request.response_bytes for request in reads) < 1_200_000
