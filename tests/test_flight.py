"""Arrow Flight through the stock pyarrow client, and the commands built on it."""

import csv
import json
import subprocess
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rerun as rr

from harness import REPOSITORY, Reelhouse
from harness.flight import Flight
from harness.recordings import noise, recording, send_scalars, write_episode, write_noise
from harness.servers import QUICK_JVM

SEGMENT = "rerun_segment_id"
SPEED = "/speed:Scalars:scalars"


@pytest.fixture
def server(reelhouse):
    return reelhouse


@pytest.fixture
def rows(server):
    return Flight(server.port)


@pytest.fixture
def dataset(server, tmp_path, name):
    """Segments a and b, each with the speeds 0 to 9 at frames 0 to 9, in one chunk each."""
    entry = server.client().create_dataset(name)
    urls = [write_episode(tmp_path / f"{s}.rrd", s, range(10), score=n) for n, s in enumerate("ab")]
    entry.register(urls).wait()
    return entry


def command(server, *arguments, status=0):
    line = [REPOSITORY / "reelhouse", *map(str, arguments), "--url", server.url]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_values_steps_and_filters(rows, dataset, name):
    query = {"dataset": name, "index": "frame"}
    assert rows.get(**query, values={"b": [90, 5], "gone": [1]}, fill_latest_at=True).to_pydict() == {
        SEGMENT: ["b", "b"],
        "frame": [5, 90],
        SPEED: [[5], [9]],
    }
    assert rows.get(**query, values={"a": [-1]})[SPEED].to_pylist() == [None]
    assert rows.get(**query, step=4, range=[1, None], segments=["a"])["frame"].to_pylist() == [1, 5, 9]
    assert set(rows.get(**query, where="property:run:score > 0")[SEGMENT].to_pylist()) == {"b"}
    assert rows.get(**query, segments=[]).num_rows == 0


def test_endpoints_are_pinned_to_their_revision(rows, dataset, tmp_path, name):
    whole = rows.get(dataset=name, index="frame")
    tickets = rows.tickets(dataset=name, index="frame")
    dataset.register([write_episode(tmp_path / "x.rrd", "a", [7], "/extra")], layer_name="x").wait()
    dataset.set_name(f"{name}_renamed")
    assert len(tickets) == 2
    assert pa.concat_tables(rows.get(**ticket) for ticket in tickets) == whole


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"index": "nope"}, "no timeline 'nope'"),
        ({"indx": "frame"}, "no key 'indx'"),
        ({"index": "frame", "columns": ["x"]}, "no column 'x'"),
        ({"index": "frame", "values": {"a": [1.5]}}, "'values' needs a whole number"),
        ({"index": "frame", "values": [1], "step": 2}, "exclude each other"),
        ({"index": "frame", "step": 0}, "'step' needs"),
        ({"index": "frame", "range": [3, 1]}, "'range' needs"),
        ({"range": [1, 3]}, "needs an 'index'"),
        ({"entities": ["/a/**/b"]}, "'entities' takes paths"),
        ({"where": "nope = 1"}, "'nope'"),
        ({"op": "latest_at", "ancestors": True}, "exactly one path"),
        ({"revision": 99}, "no revision 99"),
        ({"segments": ["\ud800"]}, "'segments' is not valid Unicode"),
        ({"index": "frame", "values": {"\ud800": [1]}}, "surrogate"),
    ],
)
def test_a_bad_query_says_what_is_wrong(rows, dataset, name, keys, message):
    with pytest.raises((pa.ArrowInvalid, pa.ArrowKeyError), match=message):
        rows.get(dataset=name, **keys)


def test_endpoints_are_read_from_any_replica(services, new_services, tmp_path, name):
    services.client().create_dataset(name).register([write_episode(tmp_path / "a.rrd", "a", [1])]).wait()
    first = Flight(services.port)
    first.put(pa.table({"frame": [1, 2], SPEED: [2.0, 3.0]}), dataset=name, segment="a")
    [ticket] = first.tickets(dataset=name, index="frame")
    assert first.act("gc", dataset=name, fraction=1)["after"]["rows"] == 1
    with new_services() as other:
        assert Flight(other.port).get(**ticket)[SPEED].to_pylist() == [[1], [2], [3]]
        assert Flight(other.port).get(dataset=name, index="frame")[SPEED].to_pylist() == [[3]]
        assert Flight(other.port).get(dataset=name, op="changes").num_rows == 6


def test_tables(rows, server, name):
    data = pa.table({"id": [1, 2, 3], "text": ["x", "y", None]})
    server.client().create_table(name, data.schema).append(data.to_batches())
    [ticket] = rows.tickets(table=name)
    assert rows.get(**ticket).to_pydict() == data.to_pydict()
    assert rows.get(table=name, columns=["text"], where="id > 1").to_pydict() == {"text": ["y", None]}
    server.client().create_dataset(f"{name}_dataset")
    with pytest.raises(pa.ArrowKeyError, match="is a dataset, not a table"):
        rows.get(table=f"{name}_dataset")


def test_rows_from_s3(rows, dataset, s3, tmp_path, name):
    on_disk = rows.get(dataset=name, op="range", index="frame")
    remote = f"{name}_s3"
    urls = [s3.upload(tmp_path / f"{segment}.rrd", f"{name}/{segment}.rrd") for segment in "ab"]
    dataset.catalog.create_dataset(remote).register(urls).wait()
    assert rows.get(dataset=remote, index="frame") == rows.get(dataset=name, index="frame")
    assert rows.act("optimize", dataset=remote)["layers_rewritten"] == 2
    assert rows.get(dataset=remote, op="range", index="frame") == on_disk


def test_put_adds_a_layer_that_the_stock_reader_sees(rows, dataset, name):
    labels = pa.table(
        {
            "frame": [2, 4, 4],
            "/labels:phase": ["reach", "wrong", "grasp"],
            "/labels:box": pa.array([[1.0, 2.0], None, []], pa.large_list(pa.float64())),
            "/labels:kind": pa.array(["a", "b", "a"]).dictionary_encode(),
            SPEED: [None, None, 40.0],
        }
    )
    target = {"dataset": name, "segment": "a", "layer": "labels"}
    assert rows.put(labels, **target) == {"revision": 2, "layer": "labels", "rows": 3}
    expected = {
        "/labels:phase": [["reach"], None, ["grasp"]],
        "/labels:box": [[1, 2], None, []],
        "/labels:kind": [["a"], None, ["a"]],
        SPEED: [[2], [3], [40]],
    }
    ours = rows.get(dataset=name, index="frame", segments=["a"])
    stock = dataset.filter_segments(["a"]).reader(index="frame").to_arrow_table()
    for table in (ours, stock):
        assert table.select(list(expected))[2:5].to_pydict() == expected

    with pytest.raises(pa.ArrowException, match="already has a layer"):
        rows.put(labels, **target)
    rows.put(pa.table({"/labels:ok": [True]}), **target, replace=True, rows=1)
    assert rows.get(dataset=name).select([SEGMENT, "/labels:ok"]).to_pylist() == [
        {SEGMENT: "a", "/labels:ok": [True]}
    ]


def test_a_bad_put_changes_nothing(rows, dataset, name):
    for columns, keys, message in [
        ({"frame": [1], "phase": ["x"]}, {}, "'phase' is neither a timeline"),
        ({"frame": [1], SPEED: ["fast"]}, {}, "schema incompatibility"),
        ({"frame": [1, None], SPEED: [1.0, 2.0]}, {}, "Row 1 has no time"),
        ({"t": [0.5], SPEED: [1.0]}, {"index": "t"}, "must be int64"),
        ({"frame": [1], SEGMENT: ["b"], SPEED: [1.0]}, {}, "is of segment 'b'"),
        ({"frame": [1], SPEED: [1.0]}, {"segment": "typo"}, "no segment 'typo'"),
        ({"": [1], SPEED: [1.0]}, {"index": ""}, "Column 0 needs a name"),
        ({"frame": [1], "/a:\0": [1]}, {}, "Column 1 .* no NUL"),
        ({"frame": [1], "/a:b": [{"\0": 1}]}, {}, "Column 1 .* no NUL"),
    ]:
        with pytest.raises(pa.ArrowException, match=message):
            rows.put(pa.table(columns), **{"dataset": name, "segment": "a", **keys})
    assert rows.tickets(dataset=name)[0]["revision"] == 1


def test_changes_are_ordered_and_resumable(rows, dataset, name):
    feed = rows.open(dataset=name, op="changes", revision=1, follow=True)
    label = pa.table({"/labels:ok": [True]})
    for _ in range(2):
        rows.put(label, dataset=name, segment="b", layer="labels", replace=True, rows=1)
    followed = []
    while len(followed) < 3:
        followed += feed.read_chunk().data.to_pylist()
    feed.cancel()

    events = rows.get(dataset=name, op="changes").to_pylist()
    assert [(e["event_id"], e["generation"], e["kind"], e[SEGMENT], e["layer"]) for e in events] == [
        (1, 1, "added", "a", "base"),
        (2, 1, "added", "b", "base"),
        (3, 2, "added", "b", "labels"),
        (4, 3, "removed", "b", "labels"),
        (5, 3, "added", "b", "labels"),
    ]
    assert followed == events[2:]
    for after in range(6):
        assert rows.get(dataset=name, op="changes", after=after).to_pylist() == events[after:]
    with pytest.raises(pa.ArrowInvalid, match="past the dataset's last event"):
        rows.get(dataset=name, op="changes", after=6)

    dataset.do_maintenance(cleanup_before=datetime.now(UTC), unsafe_allow_recent_cleanup=True)
    rows.put(label, dataset=name, segment="a")
    assert rows.get(dataset=name, op="changes", after=5)["event_id"].to_pylist() == [6]
    with pytest.raises(pa.ArrowException, match="no longer kept"):
        rows.get(dataset=name, op="changes", after=4)


def test_optimize_keeps_rows_and_properties(server, rows, dataset, tmp_path, name):
    dataset.register([write_episode(tmp_path / "x.rrd", "a", [], score=7)], layer_name="later").wait()
    cells = rows.get(dataset=name, op="range", index="frame")
    [report] = lines(command(server, "optimize", name, "--json"))
    assert (report["revision"], report["before"]["chunks"], report["after"]["chunks"]) == (3, 23, 5)
    assert rows.get(dataset=name, op="range", index="frame") == cells
    assert rows.tickets(dataset=name, where="property:run:score = 7")[0]["segments"] == ["a"]
    assert rows.act("optimize", dataset=name)["revision"] == 3


def test_gc_drops_the_oldest_rows(server, rows, dataset, tmp_path, name):
    def frames(**keys):
        return rows.get(dataset=name, index="frame", **keys)["frame"].to_pylist()

    sources = {path: path.read_bytes() for path in tmp_path.iterdir()}
    latest = rows.get(dataset=name, op="latest_at", index="frame")
    dry = command(server, "gc", name, "--fraction", "1", "--protect-latest", "2", "--dry-run")
    assert "would drop 16 of 22 rows" in dry
    assert len(frames()) == 20

    assert rows.act("gc", dataset=name, before="2020-01-01T00:00:00Z")["layers_rewritten"] == 0
    size = sum(row["bytes"] for row in lines(command(server, "stats", name, "--json"))[-2:])
    report = rows.act("gc", dataset=name, max_bytes=size - 1)
    assert (report["before"]["bytes"], frames()) == (size, [*range(1, 10), *range(10)])

    rows.act("optimize", dataset=name)
    size = rows.act("gc", dataset=name, fraction=0)["after"]["bytes"]
    assert rows.act("gc", dataset=name, max_bytes=size - 100)["after"]["bytes"] <= size - 100
    rows.act("gc", dataset=name, before=datetime.now(UTC).isoformat())
    assert frames() == [9, 9]
    assert dataset.reader(index="frame").count() == 2
    assert rows.get(dataset=name, op="latest_at", index="frame") == latest
    assert len(frames(revision=1)) == 20
    assert {path: path.read_bytes() for path in sources} == sources


def test_gc_goes_by_when_rows_were_recorded(server, rows, tmp_path, name):
    """Converted data: one topic after the other, at uneven rates, and the newer episode first."""

    def convert(year):
        with recording(tmp_path / f"{year}.rrd", str(year)) as stream:
            for entity, step in [("/joints", 1), ("/action", 4)]:
                for second in range(0, 100, step):
                    stream.set_time("stamp", timestamp=datetime(year, 1, 1, tzinfo=UTC).timestamp() + second)
                    stream.log(entity, rr.Scalars(second))
            stream.set_time("gps", timestamp=0)
            stream.log("/gps", rr.Scalars(0))
        return (tmp_path / f"{year}.rrd").as_uri()

    def earliest(segment):
        table = rows.get(dataset=name, index="stamp", segments=[segment])
        return [
            table[f"{entity}:Scalars:scalars"].drop_null()[0][0].as_py() for entity in ("/joints", "/action")
        ]

    server.client().create_dataset(name).register([convert(2021), convert(2020)]).wait()
    before = "2020-01-01T00:00:18Z"
    for order in ({"by_row_id": True}, {"timeline": "log_time"}):
        assert rows.act("gc", dataset=name, before=before, **order)["layers_rewritten"] == 0
    assert "timestamps named 'stmp'" in command(
        server, "gc", name, "--fraction=1", "--timeline=stmp", status=2
    )

    rows.act("gc", dataset=name, before=before)
    assert (earliest("2020"), earliest("2021")) == ([18, 20], [0, 0])
    rows.act("gc", dataset=name, fraction=0.06)
    joints, action = earliest("2020")
    assert 25 < joints < 90
    assert (abs(action - joints) < 5, earliest("2021")) == (True, [0, 0])


def test_a_restart_does_not_bring_back_what_gc_or_unregister_dropped(tmp_path):
    for segment in "ab":
        write_episode(tmp_path / "files" / f"{segment}.rrd", segment)
    flags = ["-d", f"preloaded={tmp_path / 'files'}"]
    for rows_before in (3, 1):
        with Reelhouse(tmp_path / "server", *flags, java_options=QUICK_JVM) as server:
            if rows_before == 3:
                server.client().get_dataset("preloaded").unregister(
                    segments_to_drop="b", layers_to_drop=[]
                ).wait()
            report = Flight(server.port).act("gc", dataset="preloaded", fraction=1)
            assert (report["before"]["rows"], report["revision"]) == (rows_before, 3)
        for file in (tmp_path / "files").iterdir():
            file.touch()


def test_query_shows_and_exports(server, rows, tmp_path, name):
    with recording(tmp_path / "text.rrd", "s") as stream:
        stream.set_time("frame", sequence=3)
        stream.set_time("elapsed", duration=1.5)
        stream.log("/a", rr.AnyValues(note="=1+1", pair=[1, 2]))
    server.client().create_dataset(name).register([(tmp_path / "text.rrd").as_uri()]).wait()
    assert " 1.5s " in command(server, "query", name, "--index", "elapsed")
    query = ["query", name, "--index", "frame"]
    for ending in ("parquet", "arrow", "csv"):
        report = command(server, *query, "--json", "--output", tmp_path / f"rows.{ending}")
        assert json.loads(report)["rows"] == 1
    expected = rows.get(dataset=name, index="frame")
    assert pq.read_table(tmp_path / "rows.parquet").to_pylist() == expected.to_pylist()
    assert pa.ipc.open_file(tmp_path / "rows.arrow").read_all() == expected
    [line] = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    assert (line["frame"], line["/a:note"], line["/a:pair"]) == ("3", "'=1+1", "[1,2]")
    assert len(list(tmp_path.iterdir())) == 4

    closest = ["--latest-at", "9", "--entity", "/a/b", "--component", "note", "--ancestors", "--json"]
    [answer] = lines(command(server, *query, *closest))
    assert (answer["rerun_entity_path"], answer["frame"], answer["value"]) == ("/a", 3, ["=1+1"])
    assert "no timeline 'x'" in command(server, "query", name, "--index", "x", status=2)


@pytest.fixture
def small_server(tmp_path):
    with Reelhouse(tmp_path / "server", "--allow", tmp_path, java_options=f"{QUICK_JVM} -Xmx192m") as server:
        yield server


def test_a_segment_larger_than_the_heap(small_server, tmp_path, name):
    server, rows = small_server, Flight(small_server.port)
    chunks, size = 300, 1 << 20
    url = write_noise(tmp_path / "large.rrd", "large", chunks, size)
    server.client().create_dataset(name).register([url]).wait()
    tickets = rows.tickets(dataset=name, index="frame")
    assert len(tickets) == 2
    for queries in ([{"dataset": name, "index": "frame"}], tickets):
        frames = []
        for query in queries:
            for chunk in rows.open(**query):
                frames += chunk.data["frame"].to_pylist()
                blob = chunk.data["/noise:EncodedImage:blob"][-1].values[0].values
                assert blob.to_numpy().tobytes() == noise(frames[-1], size)
        assert frames == list(range(chunks))
    (tmp_path / "large.rrd").unlink()


def test_static_cells_are_in_every_row_unlike_in_the_stock_reader(server, peer, rows, tmp_path, name):
    """docs/clients.md lists this fault of the SDK, and its way round."""
    with recording(tmp_path / "a.rrd", "a") as stream:
        stream.log("/a", rr.AnyValues(channel=7), static=True)
        for frames in (range(10), range(10, 20)):
            send_scalars(stream, "/a", list(frames), list(frames))
    for each in (peer, server):
        entry = each.client().create_dataset(name)
        entry.register([(tmp_path / "a.rrd").as_uri()]).wait()
        tables = [entry.reader(index="frame", fill_latest_at=fill).to_arrow_table() for fill in (False, True)]
        assert [table["/a:channel"].null_count for table in tables] == [10, 0]
    assert rows.get(dataset=name, index="frame")["/a:channel"].to_pylist() == [[7]] * 20
