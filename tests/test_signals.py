"""`find`, `stats --values`, `stats --group-by`, and summaries in `--where`."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
import rerun as rr
from rerun.experimental.spans import Curation, SpanTable

from harness import REPOSITORY
from harness.command import Command
from harness.flight import Flight
from harness.recordings import recording

JOINTS = "/joints:Scalars:scalars"
FRAMES = 200
STEP_NANOS = 100_000_000


def joints(episode):
    values = np.random.default_rng(episode).uniform(-1, 1, (FRAMES, 3))
    values[7, 0] = np.nan
    if episode != 1:
        values[50:60, 2] = 4
        values[120, 2] = 5
    return values


def write(path, episode):
    frames = np.arange(FRAMES)
    times = [
        rr.TimeColumn("frame", sequence=frames),
        rr.TimeColumn("time", duration=(frames * STEP_NANOS).astype("timedelta64[ns]")),
    ]
    speeds = [{"twist": {"x": -3.0 if 80 <= frame < 140 else 1.0}} for frame in frames]
    with recording(path, f"ep{episode}") as stream:
        stream.send_property(
            "run", rr.AnyValues(task="pour" if episode == 2 else "pick", success=episode > 0)
        )
        stream.log("/joints", rr.SeriesLines(names=["base", "elbow", "wrist"]), static=True)
        columns = rr.Scalars.columns(scalars=joints(episode).ravel()).partition([3] * FRAMES)
        stream.send_columns("/joints", times, columns)
        stream.send_columns("/odom", times, rr.AnyValues.columns(message=pa.array(speeds)))
        for frame, mode in [(0, "manual"), (100, "auto")]:
            stream.set_time("frame", sequence=frame)
            stream.set_time("time", duration=np.timedelta64(frame * STEP_NANOS, "ns"))
            stream.log("/mode", rr.TextLog(mode))
    return path.as_uri()


@pytest.fixture
def fleet(dataset, tmp_path):
    dataset.register([write(tmp_path / f"{episode}.rrd", episode) for episode in range(3)]).wait()
    return dataset


def spans(rows):
    return [(row["segment"], row["start"], row["end"]) for row in rows]


def test_find_gives_spans_that_the_sdk_opens(server, fleet):
    command, flight = Command({"REELHOUSE_URL": server.url}), Flight(server.port)
    expected = [(segment, *span) for segment in ["ep0", "ep2"] for span in [(50, 59), (120, 120)]]
    found = command.json("find", fleet.name, f'"{JOINTS}"[2] > 3', "--save", "--curation", "fast")
    assert spans(found) == expected
    assert found[0]["url"].endswith("segment_id=ep0#when=frame@50")
    assert [
        tuple(row.values()) for row in Curation.open(fleet, tag="fast").to_arrow().to_pylist()
    ] == expected
    command("find", fleet.name, f'"{JOINTS}"[2] > 3', "--save")
    saved = SpanTable.open(fleet).table.reader().to_arrow_table().to_pylist()
    assert (
        sorted((row["rerun_segment_id"], row["frame:start"], row["frame:end"]) for row in saved) == expected
    )

    search = {"dataset": fleet.name, "condition": f'"{JOINTS}"[2] > 4', "index": "time"}
    report = flight.act("save", **search, table=f"{fleet.name}_peaks", label="peak")
    assert report == {"table": f"{fleet.name}_peaks", "spans": 2, "index": "time", "revision": 1}
    assert flight.get(table=report["table"])["label"].to_pylist() == ["peak", "peak"]
    flight.act("save", **search, curation="peaks", segments=["ep2"])
    assert Curation.open(fleet, tag="peaks").to_arrow()["segment_id"].to_pylist() == ["ep2"]
    for keys, cause in [
        ({"curation": "peaks"}, "Use another tag"),
        ({}, "not a span table on timeline"),
        ({"table": fleet.name}, "is a dataset"),
    ]:
        with pytest.raises(pa.ArrowException, match=cause):
            flight.act("save", **search, **keys)

    def find(condition, **keys):
        return spans(flight.get(dataset=fleet.name, op="find", condition=condition, **keys).to_pylist())

    assert find(f"\"{JOINTS}\"['wrist'] > 3", **{"for": 5}) == expected[::2]
    driving = """abs("/odom:message".twist.x) > 2 AND "/mode:TextLog:text" = 'auto'"""
    assert find(driving, segments=["ep1"]) == [("ep1", 100, 139)]
    [(_, start, end)] = find(driving, segments=["ep1"], **{"for": "3.9s"})
    assert (start.total_seconds(), end.total_seconds()) == (10, 13.9)
    assert find(driving, **{"for": "4s"}) == []
    with pytest.raises(pa.ArrowInvalid, match="No segment has the series"):
        find(f"\"{JOINTS}\"['knee'] > 3")
    for condition in [f'"{JOINTS}" > 3', f'abs("{JOINTS}") > 3']:
        with pytest.raises(pa.ArrowInvalid, match="give a position"):
            find(condition)
    assert find(f'"{JOINTS}" HAS 5') == expected[1::2]


def test_statistics_equal_numpys_and_summaries_choose_segments(server, fleet, tmp_path):
    command, flight = Command({"REELHOUSE_URL": server.url}), Flight(server.port)
    fast = f'max("{JOINTS}"[2]) > 3'
    rows = command.json(
        "stats", fleet.name, "--values", "--where", fast, "--lerobot", tmp_path / "stats.json"
    )
    assert [(row["column"], row["field"]) for row in rows] == [(JOINTS, None), ("/odom:message", "twist.x")]
    values = np.concatenate([joints(0), joints(2)])
    assert rows[0]["count"] == [398, 400, 400]
    for measure in ["mean", "std", "min", "max"]:
        assert rows[0][measure] == pytest.approx(getattr(np, f"nan{measure}")(values, axis=0), rel=1e-12)
    for percent in [1, 10, 50, 90, 99]:
        low, high = np.nanpercentile(values, [percent - 0.2, percent + 0.2], axis=0, method="inverted_cdf")
        assert np.all((low <= rows[0][f"q{percent:02}"]) & (rows[0][f"q{percent:02}"] <= high))
    features = json.loads((tmp_path / "stats.json").read_text())
    assert (features["joints"]["mean"], features["joints"]["count"]) == (rows[0]["mean"], [400])

    hours = (FRAMES - 1) * STEP_NANOS / 3600e9
    assert command.json("stats", fleet.name, "--group-by", "property:run:task") == [
        {"group": "pick", "segments": 2, "hours": pytest.approx(2 * hours), "success_rate": 0.5},
        {"group": "pour", "segments": 1, "hours": pytest.approx(hours), "success_rate": 1.0},
    ]
    [listed] = command.json("segments", fleet.name, "--where", f"NOT {fast}")
    assert "ep1" in listed.values()
    queried = command.json(
        "query", fleet.name, "--index", "frame", "--entity", "/mode", "--where", f"NOT {fast}"
    )
    assert {row["rerun_segment_id"] for row in queried} == {"ep1"}

    def counts(**keys):
        return flight.get(dataset=fleet.name, op="values", columns=[JOINTS], **keys)["count"].to_pylist()

    revision = flight.tickets(dataset=fleet.name, op="values")[0]["revision"]
    fleet.register([write(tmp_path / "3.rrd", 3)]).wait()
    assert (counts(), counts(revision=revision)) == ([[796, 800, 800]], [[597, 600, 600]])
    assert counts(group_by="property:run:task") == [[597, 600, 600], [199, 200, 200]]
    totals, each = (flight.get(dataset=fleet.name, op=op)["rows"].to_pylist() for op in ["totals", "stats"])
    assert sum(totals) == sum(each) > 0


def test_summaries_leave_camera_chunks_unread(solo_dataset, reelhouse, s3, proxy, name, tmp_path):
    frames = [rr.TimeColumn("frame", sequence=np.arange(FRAMES))]
    noise = np.random.default_rng(0)
    with recording(tmp_path / "ep.rrd", "ep") as stream:
        for entity in ["/arm", "/gripper"]:
            stream.send_columns(entity, frames, rr.Scalars.columns(scalars=np.arange(FRAMES)))
            for frame in range(8):
                stream.set_time("frame", sequence=frame)
                stream.log(f"{entity}/raw", rr.Image(noise.integers(0, 256, (400, 400, 3), np.uint8)))
                jpeg = rr.EncodedImage(contents=noise.bytes(500_000), media_type="image/jpeg", opacity=0.5)
                stream.log(f"{entity}/jpeg", jpeg)
                stream.log(f"{entity}/video", rr.VideoStream(rr.VideoCodec.H264, sample=noise.bytes(500_000)))
    s3.upload(tmp_path / "ep.rrd", f"{name}/ep.rrd")
    solo_dataset.register([s3.url(f"{name}/ep.rrd")]).wait()
    before = len(proxy.requests_for(f"{name}/ep.rrd"))

    values = Flight(reelhouse.port).get(dataset=solo_dataset.name, op="values")

    assert values["max"].to_pylist() == [[FRAMES - 1]] * 2
    reads = proxy.requests_for(f"{name}/ep.rrd")[before:]
    assert len(reads) > 0
    assert sum(request.response_bytes for request in reads) < 400_000


def test_a_lerobot_dataset_gives_its_own_statistics_and_its_hours(reelhouse, solo_dataset, tmp_path):
    folder = shutil.copytree(REPOSITORY / "examples" / "lerobot_arm", tmp_path / "arm")
    solo_dataset.register_prefix(folder.as_uri()).wait()
    info, stats = (json.loads((folder / "meta" / f"{name}.json").read_text()) for name in ["info", "stats"])
    flight = Flight(reelhouse.port)
    [action] = flight.get(dataset=solo_dataset.name, op="values", entities=["/action"]).to_pylist()
    for measure in ["mean", "std", "min", "max"]:
        assert action[measure] == pytest.approx(stats["action"][measure], abs=1e-4)
    groups = flight.get(dataset=solo_dataset.name, op="groups", group_by="property:episode:task")
    assert sum(groups["hours"].to_pylist()) == pytest.approx(info["total_frames"] / info["fps"] / 3600)
