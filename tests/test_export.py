"""`reelhouse export`, and what `query --output` leaves out."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import rerun as rr
from rerun.chunk import Chunk, RrdReader
from rerun.experimental.spans import SpanTable

from harness.lerobot_readers import read_rows
from harness.videos import at_frames, encode, episode_chunks, shown

BLOB = np.random.default_rng(0).bytes(1 << 20)


def write(dataset, segment, chunks, **options):
    dataset.write_segments(chunks, segment_id=segment, optimize=False, **options).wait()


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
    rows = read_rows(tmp_path / "set")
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
