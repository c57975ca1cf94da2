"""Run by test_old_clients.py with SDK 0.33, which plans with QueryDataset."""

import json
import os
import time
import uuid

import numpy as np
import pyarrow as pa
import pytest
import rerun as rr
from datafusion import col, lit
from rerun.catalog import CatalogClient, IndexColumnSelector, OnDuplicateSegmentLayer

FIXTURES = os.environ["FIXTURES_URL"]
SQUARE = "/plot/square:Scalars:scalars"


@pytest.fixture
def client():
    return CatalogClient(os.environ["REELHOUSE_URL"])


@pytest.fixture
def dataset(client):
    dataset = client.create_dataset(f"old_{uuid.uuid4().hex}")
    dataset.register([f"{FIXTURES}/scalars.rrd", f"{FIXTURES}/layer_base.rrd"]).wait()
    return dataset


def test_an_unfiltered_listing(client, dataset):
    assert {"new_for_0_33", "__entries", dataset.name} <= set(client.entry_names(include_hidden=True))
    assert len(client.get_dataset("new_for_0_33").segment_ids()) == 4


def test_range_and_latest_at(dataset):
    view = dataset.filter_segments("scalars").filter_contents("/plot/**")
    window = (col("frame") >= lit(29)) & (col("frame") <= lit(31))

    def squares(frame):
        return frame.sort("frame").to_pydict()[SQUARE]

    assert squares(view.reader("frame").filter(window)) == [None, [9], None]
    assert squares(view.reader("frame", fill_latest_at=True).filter(window)) == [[4], [9], [9]]
    assert squares(view.reader("frame", fill_latest_at=True, using_index_values=np.array([15, 95]))) == [
        [1],
        [81],
    ]


def test_layers_duplicates_and_unregister(dataset):
    labels = [f"{FIXTURES}/layer_labels.rrd"]
    dataset.register(labels, layer_name="labels").wait()
    dataset.register(labels, layer_name="labels", on_duplicate=OnDuplicateSegmentLayer.REPLACE).wait()
    with pytest.raises(Exception, match="already exists"):
        dataset.register(labels, layer_name="labels").wait()
    dataset.unregister(segments_to_drop="scalars", layers_to_drop=[])

    assert dataset.segment_table().to_pydict()["rerun_layer_names"] == [["base", "labels"]]


def test_a_default_blueprint(client, dataset):
    dataset.register_blueprint(f"{FIXTURES}/blueprint.rbl")
    assert [client.get_dataset(dataset.name).default_blueprint()] == dataset.blueprints()


def test_a_table(client):
    table = client.create_table("table_0_33", pa.schema({"id": pa.int64()}))
    table.append(id=[1, 2])
    assert table.reader().to_pydict() == {"id": [1, 2]}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_search(client, tmp_path):
    with rr.RecordingStream("old", recording_id="talk") as stream:
        stream.save(tmp_path / "talk.rrd")
        for frame, text in enumerate(["gripper slipped", "all well"]):
            stream.set_time("frame", sequence=frame)
            stream.log("/log", rr.TextLog(text), rr.AnyValues(embedding=np.float32([1, frame])))
    dataset = client.create_dataset(f"old_{uuid.uuid4().hex}")
    dataset.register([(tmp_path / "talk.rrd").as_uri()]).wait()
    frame = IndexColumnSelector("frame")
    dataset.create_fts_search_index(column="/log:TextLog:text", time_index=frame)
    created = dataset.create_vector_search_index(column="/log:embedding", time_index=frame)

    assert json.loads(created.statistics)["rows"] == 2
    assert len(dataset.list_search_indexes()) == 2
    words = dataset.search_fts("slipped", "/log:TextLog:text").to_pydict()
    assert (words["rerun_segment_id"], words["instance"]) == (["talk"], ["gripper slipped"])
    assert dataset.search_vector(np.float32([2, 2]), "/log:embedding", 1).to_pydict()["timepoint"] == [1]
    assert len(dataset.delete_search_indexes("/log:embedding")) == 1


def test_a_live_stream(client):
    name = f"old_{uuid.uuid4().hex}"
    stream = rr.RecordingStream(name, recording_id="run")
    stream.connect_grpc(os.environ["REELHOUSE_URL"] + "/proxy")
    for frame in range(20):
        stream.set_time("frame", sequence=frame)
        stream.log("plot/square", rr.Scalars(frame**2))
    stream.flush()
    stream.disconnect()

    def squares():
        if name not in client.dataset_names() or not client.get_dataset(name).segment_ids():
            return []
        return client.get_dataset(name).reader("frame").sort("frame").to_pydict().get(SQUARE, [])

    deadline = time.monotonic() + 60
    while len(squares()) < 20 and time.monotonic() < deadline:
        time.sleep(0.1)
    assert squares() == [[frame**2] for frame in range(20)]
