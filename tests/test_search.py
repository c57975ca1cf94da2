"""Search indexes on the columns of datasets."""

import random

import grpc
import numpy as np
import pytest
import rerun as rr
from chromadb.errors import ChromaError, InvalidArgumentError, NotFoundError
from rerun.catalog import OnDuplicateSegmentLayer

from checks import raises_status
from harness import RawClient, wait_until
from harness.chroma import chroma_client
from harness.flight import Flight
from harness.recordings import recording
from indexes import L2, POINTS, SPEED, TEXT, VECTOR, WORDS, Search, episode

REPLACE = OnDuplicateSegmentLayer.REPLACE


@pytest.fixture
def search(server, dataset, tmp_path):
    a = episode(tmp_path, "a", ["the gripper slipped on the cup", "all well"], score=1)
    b = episode(tmp_path, "b", ["slipped gripper", "gripper", "done"], score=9)
    dataset.register([a, b]).wait()
    return Search(server, dataset)


def test_text(search):
    assert search.create(TEXT, WORDS)["rows"] == 5
    assert search.moments(TEXT, "Gripper") == [("b", 1), ("b", 0), ("a", 0)]
    assert search.moments(TEXT, '"gripper slipped"') == [("a", 0)]
    assert search.moments(TEXT, "gripper", where='"property:run:score" < 5', limit_len=1) == [("a", 0)]
    assert search.moments(TEXT, "gripper", limit_offset=1, limit_len=1) == [("b", 0)]
    ordered = {"filter": "timepoint = 0", "order_by": [{"column_name": "rerun_segment_id"}], "limit_len": 1}
    assert search.table(TEXT, "gripper", columns=["instance"], **ordered).to_pydict() == {
        "instance": ["the gripper slipped on the cup"]
    }
    assert search.table(TEXT, "gripper", limit_len=0).schema == search.table(TEXT, "gripper").schema


def test_vectors_by_row_and_by_instance(search):
    search.create(VECTOR, L2)
    assert search.moments(VECTOR, 8.0, 1.9, top_k=2) == [("b", 2), ("b", 1)]
    assert search.moments(VECTOR, [8.0, 1.9], top_k=1, where="rerun_segment_id = 'a'") == [("a", 1)]
    search.create(POINTS, L2)
    [hit] = search.table(POINTS, 2, 8, top_k=1).to_pylist()
    assert len(hit.pop("chunk_id")) == 16
    assert hit == {
        "rerun_segment_id": "b",
        "rerun_segment_layer": "base",
        "timepoint": 2,
        "instance_id": 1,
        "instance": [2, 10],
        "_distance": 4,
    }
    search.create(VECTOR, {"vector": {"distance_metrics": "VECTOR_DISTANCE_METRIC_HAMMING"}}, replace=True)
    assert search.table(VECTOR, 9, 2, top_k=5)["_distance"].to_pylist() == [0, 1, 2, 2, 3]


def test_values_and_the_chunk_manifest(search):
    search.create(SPEED, {"btree": {}})
    assert search.moments(SPEED, 0.1) == [("a", 1), ("b", 1)]
    assert search.moments(SPEED, 0) == [("a", 0), ("b", 0)]
    manifest = search.raw.table("FetchChunkManifest", search.entry, column=SPEED)
    assert manifest["instance"].to_pylist() == [0, 0.1, 0, 0.1, 0.2]
    assert search.raw.table("ReIndex", search.entry)["rerun_segment_id"].to_pylist() == ["a", "b"]
    assert search.raw.table("FetchChunkManifest", search.entry, column=SPEED) == manifest

    [deleted] = search.raw.call("DeleteIndexes", search.entry, column=SPEED).indexes
    assert deleted.properties.HasField("btree")
    assert search.statistics() == []


def test_mistakes_are_named(search):
    search.create(TEXT, {"inverted": {}})
    search.create(VECTOR, L2)
    mistakes = {
        "already has an index": lambda: search.create(TEXT, WORDS),
        "needs strings": lambda: search.create(SPEED, WORDS),
        "no timeline 'x'": lambda: search.create(SPEED, L2, "x"),
        "needs a distance metric": lambda: search.create(SPEED, {"vector": {}}),
        "tokenizer must be": lambda: search.create(TEXT, {"inverted": {"base_tokenizer": "x"}}, replace=True),
        "has no index": lambda: search.table(POINTS, 1),
        "stores positions": lambda: search.table(TEXT, '"a b"'),
        "must be one string": lambda: search.table(TEXT, 1),
        "has a text index": lambda: search.table(TEXT, 1.0, top_k=1),
        "2 dimensions, got 3": lambda: search.table(VECTOR, 1, 2, 3),
        "'nope', which does not exist": lambda: search.table(TEXT, "a", where="nope = 1"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(grpc.RpcError) as failure:
            mistake()
        assert message in failure.value.details()
    assert [index["kind"] for index in search.statistics()] == ["vector", "text"]


def test_follows_registrations_overwrites_and_removals(search, dataset, tmp_path):
    rng = random.Random(2)
    search.create(TEXT, WORDS)
    model = {}
    for step in range(25):
        segment, layer = rng.choice("cde"), rng.choice(["base", "notes"])
        if (segment, layer) in model and rng.random() < 0.5:
            dataset.unregister(segments_to_drop=[segment], layers_to_drop=[layer])
            del model[segment, layer]
        else:
            texts = model[segment, layer] = [rng.choice(["red", "blue"]) for _ in range(rng.randint(1, 3))]
            url = episode(tmp_path, segment, texts)
            dataset.register([url], layer_name=layer, on_duplicate=REPLACE).wait()
        if step % 8 == 7:
            search.raw.call("ReIndex", search.entry)
        if rng.random() < 0.7:
            hits = search.table(TEXT, "red", columns=["rerun_segment_id", "rerun_segment_layer", "timepoint"])
            expected = [(*key, i) for key, texts in model.items() for i, t in enumerate(texts) if t == "red"]
            assert sorted(tuple(hit.values()) for hit in hits.to_pylist()) == sorted(expected)


def test_follows_by_itself_and_reports_what_it_leaves_out(search, dataset, tmp_path):
    search.create(VECTOR, L2)
    dataset.register([episode(tmp_path, "c", "xyz", vectors=[[1, 2, 3], [np.nan, 0], [50, 50]])]).wait()
    [index] = wait_until(lambda: [i for i in search.statistics() if i["up_to_date"]], "the index to follow")
    assert index["rows"] == 6
    assert index["problems"] == [
        {"segment": "c", "layer": "base", "problem": "At time 0: A vector has 3 dimensions, and the index 2"}
    ]
    assert search.moments(VECTOR, 49, 49, top_k=1) == [("c", 2)]


def test_follows_restores_and_rewrites(server, search, dataset, name, tmp_path):
    versions = RawClient(server.port, "reelhouse.v1.VersionService")
    search.create(SPEED, {"btree": {}})
    dataset.register([episode(tmp_path, "a", ["only"])], on_duplicate=REPLACE).wait()
    assert search.moments(SPEED, 0.1) == [("b", 1)]
    versions.call("ForkDataset", source={"dataset": name, "revision": 1}, name=f"{name}_f")
    for revision, expected in [(0, []), (1, [("a", 1), ("b", 1)])]:
        versions.call("RestoreRevision", dataset=name, revision=revision)
        assert sorted(search.moments(SPEED, 0.1)) == expected
    Flight(server.port).act("gc", dataset=name, fraction=1)
    assert search.moments(SPEED, 0.1) == [("a", 1)]
    forked = Search(server, server.client().get_dataset(f"{name}_f"))
    assert sorted(forked.moments(SPEED, 0.1)) == [("a", 1), ("b", 1)]


def test_takes_a_new_dimension_once_no_vector_has_the_old_one(server, search, dataset, name, tmp_path):
    search.create(VECTOR, L2)
    chroma = chroma_client(server.port, database="recordings")
    collection = chroma.get_collection(f"{name}.camera.embedding", embedding_function=None)

    dataset.register([episode(tmp_path, "a", "x", vectors=[[1, 1, 1]])], on_duplicate=REPLACE).wait()
    assert search.moments(VECTOR, 0, 0, top_k=1) == [("b", 0)]
    dataset.register([episode(tmp_path, "b", "x", vectors=[[2, 2, 2]])], on_duplicate=REPLACE).wait()
    assert collection.query([[0, 0, 0]])["distances"] == [[3, 12]]
    assert search.moments(VECTOR, 0, 0, 0) == [("a", 0), ("b", 0)]
    assert search.statistics()[0]["problems"] == []


def test_reports_a_timeline_of_another_type(search, dataset, tmp_path):
    search.create(TEXT, WORDS)
    dataset.unregister(segments_to_drop=["a", "b"], layers_to_drop=[]).wait()
    with recording(tmp_path / "timed.rrd", "c") as stream:
        stream.set_time("frame", duration=1)
        stream.log("/log", rr.TextLog("gripper"))
    dataset.register([(tmp_path / "timed.rrd").as_uri()]).wait()
    assert search.moments(TEXT, "gripper") == []
    assert "timeline's type is no longer" in search.statistics()[0]["problems"][0]["problem"]


def test_ngrams_refuse_what_is_too_short_to_find(search):
    search.create(TEXT, {"inverted": {"store_position": True, "base_tokenizer": "ngram"}})
    assert search.moments(TEXT, 'a "er sl"') == [("a", 0)]
    for query in ("on", 'gripper "on"'):
        with raises_status(grpc.StatusCode.INVALID_ARGUMENT, "three characters"):
            search.table(TEXT, query)


def test_a_new_replica_opens_the_index_without_the_recordings(services, new_services, name, tmp_path):
    dataset = services.client().create_dataset(name)
    dataset.register([episode(tmp_path, "a", ["one", "two"])]).wait()
    Search(services, dataset).create(TEXT, WORDS)
    next(tmp_path.glob("*.rrd")).unlink()
    with new_services() as replica:
        assert Search(replica, dataset).moments(TEXT, "two") == [("a", 1)]


def test_an_index_is_a_read_only_collection(server, search, dataset):
    search.create(VECTOR, L2)
    chroma = chroma_client(server.port, database="recordings")
    name = f"{dataset.name}.camera.embedding"
    assert name in [collection.name for collection in chroma.list_collections()]
    collection = chroma.get_collection(name, embedding_function=None)
    assert collection.count() == 5

    where = {"$and": [{"property:run:score": {"$ne": 9}}, {"timepoint": {"$lt": 1}}]}
    found = collection.query([[9, 2]], where=where)
    assert found["distances"] == [[68]]
    assert found["metadatas"][0][0] == {
        "rerun_segment_id": "a",
        "rerun_segment_layer": "base",
        "property:run:score": 1,
        "timepoint": 0,
        "instance_id": 0,
    }
    assert len(collection.get(where={"rerun_segment_id": "b"})["ids"]) == 3
    with pytest.raises(ChromaError, match="read-only"):
        collection.add(["x"], [[0, 0]])
    dataset.delete()
    with pytest.raises(NotFoundError):
        collection.count()


def test_other_kinds_of_index_as_collections(server, client, search, name):
    search.create(TEXT, WORDS)
    search.create(VECTOR, {"vector": {"distance_metrics": "VECTOR_DISTANCE_METRIC_HAMMING"}})
    chroma = chroma_client(server.port, database="recordings")
    texts = chroma.get_collection(f"{name}.log.TextLog.text", embedding_function=None)
    assert texts.get(where_document={"$contains": "ll w"})["documents"] == ["all well"]
    with pytest.raises(InvalidArgumentError, match="has no vectors"):
        texts.query([[1, 2]])
    bits = chroma.get_collection(f"{name}.camera.embedding", embedding_function=None)
    assert bits.schema.keys["#embedding"].float_list.vector_index.config.space is None

    versions = RawClient(server.port, "reelhouse.v1.VersionService")
    for fork in (f"{name}.x", f"{name}:x"):
        versions.call("ForkDataset", source={"dataset": name}, name=fork)
    with pytest.raises(InvalidArgumentError, match="Several indexes have the name"):
        chroma.get_collection(f"{name}.x.camera.embedding", embedding_function=None)


def test_a_fork_has_its_sources_index_and_maintenance_keeps_both(server, client, search, name):
    search.create(TEXT, WORDS)
    versions = RawClient(server.port, "reelhouse.v1.VersionService")
    versions.call("ForkDataset", source={"dataset": name}, name=f"{name}_f", segment_ids=["a"], frozen=True)
    forked = Search(server, client.get_dataset(f"{name}_f"))

    for flag, done in [("optimize_indexes", "Optimized 1"), ("retrain_indexes", "Rebuilt 1")]:
        assert done in search.raw.call("DoMaintenance", search.entry, **{flag: True}).report
        assert search.moments(TEXT, "gripper") == [("b", 1), ("b", 0), ("a", 0)]
        assert forked.moments(TEXT, "gripper") == [("a", 0)]
