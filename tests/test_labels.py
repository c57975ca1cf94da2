"""`label`, and the SDK's mutable properties as labels."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
import rerun as rr
from rerun.catalog import OnDuplicateSegmentLayer
from rerun.experimental.spans import Curation, SpanTable

from harness.command import Command
from harness.flight import Flight
from harness.raw import encode
from harness.recordings import recording, write_episode


@pytest.fixture
def fleet(dataset, tmp_path):
    dataset.register([write_episode(tmp_path / f"{id}.rrd", id, score=0.5) for id in "abc"]).wait()
    return dataset


def values(server, dataset, name):
    """A property by segment, once the segment table, `reader()` and Flight are seen to agree."""
    column, fresh = f"property:{name}", server.client().get_dataset(dataset.name)
    tables = [
        fresh.segment_table().to_arrow_table(),
        fresh.filter_contents(["/__properties/**"]).reader(index=None).to_arrow_table(),
        Flight(server.port).get(dataset=dataset.name, entities=["/__properties/**"]),
    ]
    found = [
        {row["rerun_segment_id"]: row[column] for row in table.to_pylist() if row.get(column)}
        for table in tables
    ]
    assert found[0] == found[1] == found[2]
    return found[0]


def test_a_label_is_the_same_everywhere_and_is_versioned(server, fleet, tmp_path):
    command, flight = Command({"REELHOUSE_URL": server.url}), Flight(server.port)
    assert command.json("label", fleet.name, "a", "run:score=2", "review:grade=good") == [
        {"segments_changed": 1, "revision": 2}
    ]
    again = write_episode(tmp_path / "again.rrd", "a", score=0.25)
    fleet.register([again], on_duplicate=OnDuplicateSegmentLayer.REPLACE).wait()
    assert values(server, fleet, "run:score") == {"a": [2], "b": [0.5], "c": [0.5]}

    sheet = tmp_path / "labels.csv"
    sheet.write_text("\ufeffSegment;Seen by;ok;cost\r\nb;Zoë;TRUE;1\r\nc;;FALSE;2,5\r\n")
    command("label", fleet.name, "--from", sheet)
    assert values(server, fleet, "Seen_by") == {"b": ["Zoë"]}
    assert values(server, fleet, "cost") == {"b": [1], "c": [2.5]}

    def label(properties, **choice):
        return flight.act("label", dataset=fleet.name, properties=properties, **choice)

    assert label({"tags": ["7", "8"]}, where="property:ok") == {"revision": 5, "segments_changed": 1}
    assert label({"tags": ["7", "8"]}, segments=["b"]) == {"revision": 5, "segments_changed": 0}
    assert values(server, fleet, "tags") == {"b": ["7", "8"]}
    label({"run:score": None}, segments=["a"])
    assert values(server, fleet, "run:score")["a"] == [0.25]
    assert values(server, fleet, "review:grade") == {"a": ["good"]}
    old = flight.get(dataset=fleet.name, entities=["/__properties/**"], revision=2, segments=["a"])
    assert old["property:run:score"].to_pylist() == [[2]]

    with pytest.raises(pa.ArrowException, match="'property:run:score' cannot be 'high'"):
        flight.act("label", dataset=fleet.name, by_segment={"a": {"x": 1}, "b": {"run:score": "high"}})
    with pytest.raises(pa.ArrowException, match="absent"):
        label({"x": 1}, segments=["a", "absent"])
    assert values(server, fleet, "x") == {}

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: label({f"n{number}": number}, segments=["c"]), range(4)))
    where = " AND ".join(f"property:n{number} = {number}" for number in range(4))
    assert label({"all": True}, where=where)["segments_changed"] == 1


def test_a_label_does_not_keep_later_recordings_out(server, dataset, tmp_path):
    def register(id, name=None):
        with recording(tmp_path / f"{id}.rrd", id) as stream:
            stream.log("/x", rr.Scalars(1))
            if name:
                stream.send_recording_name(name)
                stream.send_property("review", rr.AnyValues(grade="own"))
                stream.send_property("note", rr.TextDocument("own"))
        dataset.register([(tmp_path / f"{id}.rrd").as_uri()]).wait()

    def label(properties):
        Flight(server.port).act("label", dataset=dataset.name, segments=["a"], properties=properties)

    register("a")
    label({"RecordingInfo:name": "First", "review:grade": "good"})
    with pytest.raises(pa.ArrowException, match="archetype"):
        label({"note:TextDocument:text": "early"})
    register("b", "Second")
    label({"note:TextDocument:text": "late"})
    assert values(server, dataset, "RecordingInfo:name") == {"a": ["First"], "b": ["Second"]}
    assert values(server, dataset, "note:TextDocument:text") == {"a": ["late"], "b": ["own"]}


def test_the_sdks_mutable_properties_are_labels(server, fleet):
    def write(columns):
        row = encode(pa.table(columns))
        server.raw().call("SetSegmentProperties", fleet.id, segment_id={"id": "a"}, properties=row)

    write({"property:review:grade": [["raw"]], "property:run:score": [[3.0]]})
    assert values(server, fleet, "run:score")["a"] == [3]
    write({"property:review:grade": [["good"]]})
    assert values(server, fleet, "review:grade") == {"a": ["good"]}
    assert values(server, fleet, "run:score")["a"] == [0.5]
    fleet.delete_segment_properties("a")
    assert values(server, fleet, "review:grade") == {}


def test_spans_reach_the_sdks_span_table(server, fleet, tmp_path):
    command, sheet = Command({"REELHOUSE_URL": server.url}), tmp_path / "spans.csv"
    command("label", fleet.name, "a", "--span", "reach", "--start", "0", "--end", "1")
    sheet.write_text("segment,start,end,label\na,0,1,reach\nb,1,2,grasp\n")
    command("label", fleet.name, "--from", sheet)
    sheet.write_text("segment,start,end,label\nc,0,1,reach\nabsent,1,2,grasp\n")
    assert "absent" in command.mistake("label", fleet.name, "--from", sheet, status=3)

    def name(spans, **keys):
        return Flight(server.port).act("label", dataset=fleet.name, spans=spans, **keys)

    lift = {"segment": "c", "start": 2, "end": "2", "label": "lift"}
    assert name([lift, lift])["spans"] == 1
    name([{"segment": "b", "start": 0, "end": 1}], curation="chosen")
    assert Curation.open(fleet, tag="chosen").to_arrow()["segment_id"].to_pylist() == ["b"]
    for change, cause in [
        ({"start": 3}, "from '3' to '2' needs two times in order"),
        ({"end": 1.5}, "'end'"),
        ({"end": "soon"}, "'soon' is no time"),
        ({"label": None}, "'label'"),
        ({"label": " "}, "needs a label"),
    ]:
        with pytest.raises(pa.ArrowInvalid, match=cause):
            name([lift | change])
    with pytest.raises(pa.ArrowInvalid, match="no timeline 'tick'"):
        name([lift], index="tick")
    rows = SpanTable.open(fleet).table.reader().to_arrow_table().to_pylist()
    assert sorted(
        (row["rerun_segment_id"], row["frame:start"], row["frame:end"], row["label"]) for row in rows
    ) == [("a", 0, 1, "reach"), ("b", 1, 2, "grasp"), ("c", 2, 2, "lift")]
