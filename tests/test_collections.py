"""Collections through the stock `chromadb` client, and through Chroma's gRPC services."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import chromadb
import grpc
import httpx
import numpy as np
import pytest
from chromadb.errors import ChromaError, InvalidArgumentError, NotFoundError

from harness.chroma import chroma_client
from harness.processes import wait_until
from harness.raw import RawClient


@pytest.fixture
def chroma(server):
    return chroma_client(server.port)


@pytest.fixture
def cups(chroma, name):
    collection = chroma.create_collection(name, embedding_function=None)
    collection.add(
        ["a", "b", "c"], [[0, 0], [1, 0], [5, 5]], [{"n": 1}, {"n": 2.5}, None], ["red", "blue", "tin"]
    )
    return collection


def call(server, method, **fields):
    service, method = method.split(".")
    return RawClient(server.port, f"chroma.{service}").call(method, **fields)


def compact(server, collection):
    call(server, "Compactor.Compact", ids={"ids": [str(collection.id)]})


def vector(*items):
    return {"dimension": len(items), "vector": np.array(items, "<f4").tobytes()}


def test_tenants_databases_and_collections(server, name):
    admin = chromadb.AdminClient(chroma_client(server.port).get_settings())
    admin.create_tenant(name)
    admin.create_database("lab", name)
    assert [database["name"] for database in admin.list_databases(tenant=name)] == ["lab"]
    chroma = chroma_client(server.port, name, "lab")

    first = chroma.create_collection("first", metadata={"hnsw:space": "ip", "k": 1}, embedding_function=None)
    chroma.create_collection("second", embedding_function=None)
    assert chroma.get_or_create_collection("first", embedding_function=None).id == first.id
    with pytest.raises(ChromaError, match=r"\[first\] already exists"):
        chroma.create_collection("first", embedding_function=None)
    with pytest.raises(ChromaError, match=r"\[second\] already exists"):
        first.modify("second")
    first.modify("third", {"k": 2.0}, {"hnsw": {"ef_search": 7}})

    [found] = chroma.list_collections(limit=1)
    assert (found.name, repr(found.metadata)) == ("third", "{'k': 2.0}")
    hnsw = {"space": "ip", "max_neighbors": 16, "ef_construction": 100, "ef_search": 7}
    assert found.configuration["hnsw"] == {**hnsw, "sync_threshold": 1000, "resize_factor": 1.2}
    with pytest.raises(NotFoundError):
        chroma_client(server.port).get_collection_by_id(first.id)
    chroma.delete_collection("third")
    assert chroma.count_collections() == 1
    with pytest.raises(NotFoundError, match="does not exist"):
        first.count()
    admin.delete_database("lab", name)
    assert admin.list_databases(tenant=name) == []


def test_health_and_reset(server, chroma, cups):
    health = httpx.get(f"{server.http_url}/api/v2/healthcheck")
    assert health.json() == {"is_executor_ready": True, "is_log_client_ready": True}
    with pytest.raises(ChromaError, match="Reset is off") as refusal:
        chroma.reset()
    assert refusal.value.trace_id
    assert cups.count() == 3


def test_creating_never_fails_for_a_deletion_beside_it(reelhouse, name):
    chroma = chroma_client(reelhouse.port)

    def turn(number):
        if number % 3 == 0:
            with suppress(NotFoundError):
                chroma.delete_collection(name)
        elif number % 3 == 1:
            assert chroma.get_or_create_collection(name, embedding_function=None).name == name
        else:
            try:
                chroma.create_collection(name, embedding_function=None)
            except ChromaError as error:
                if "already exists" not in str(error):
                    raise

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(turn, range(240)))


def test_uris_limited_deletes_and_exact_numbers(cups):
    cups.update(["c"], [[5, 5]], [{"n": 2**53 + 1}], uris=["s3://b/c"])
    assert cups.get(include=["uris"])["uris"] == [None, None, "s3://b/c"]
    assert cups.get(where={"n": 1.0})["ids"] == ["a"]
    assert cups.get(where={"n": {"$gte": 1.5}})["ids"] == ["b", "c"]
    assert cups.get(where={"n": {"$gt": float(2**53)}})["ids"] == ["c"]
    assert cups.delete(where={"n": {"$gt": 0}}, limit=2) == {"deleted": 2}
    assert cups.get()["ids"] == ["c"]


def test_a_refused_batch_changes_nothing(chroma, cups):
    with pytest.raises(InvalidArgumentError, match="dimension of 2, got 3"):
        cups.upsert(["a", "z"], [[1, 2, 3], [4, 5, 6]])
    with pytest.raises(InvalidArgumentError, match=r"'z'.*NaN"):
        cups.add(["y", "z"], [[1, 2], [float("nan"), 0]])
    with pytest.raises(InvalidArgumentError, match="dimension of 2, got 1"):
        cups.query([[1]])
    with pytest.raises(InvalidArgumentError, match="regular expression"):
        cups.get(where_document={"$regex": "(a"})
    with pytest.raises(InvalidArgumentError, match="3 to 512"):
        chroma.create_collection("a b", embedding_function=None)
    assert cups.get_indexing_status().total_ops == 3


@pytest.mark.parametrize(
    ("verb", "body", "message"),
    [
        ("get", "{", "not valid JSON"),
        ("get", '{"limit": -1}', "'limit' must be a whole number"),
        ("get", '{"where": {"n": {"$gt": "a"}}}', "'where.n.$gt' must be a number"),
        ("get", '{"where": ' + '{"$or": [' * 50 + "]}" * 50 + "}", "at most 40 levels"),
        ("add", '{"ids": ["x"]}', "needs a vector"),
        ("add", '{"ids": ["x"], "embeddings": []}', "'embeddings' must be as long as 'ids'"),
        ("add", '{"ids": [""], "embeddings": [[1, 2]]}', "An id must"),
        ("update", '{"ids": ["a"], "metadatas": [{"#id": 1}]}', "metadata key"),
        ("update", '{"ids": ["a"], "metadatas": [{"k": 1e999}]}', "finite"),
        ("delete", r'{"ids": ["\ud800"]}', "'ids[0]' is not valid Unicode"),
        ("update", r'{"ids": ["a"], "metadatas": [{"\ud800": 1}]}', "surrogate"),
        ("get", r'{"where": {"k": "\udc00"}}', "'where.k' is not valid Unicode"),
    ],
    ids=range(12),
)
def test_bad_requests_are_explained(reelhouse, name, verb, body, message):
    collection = chroma_client(reelhouse.port).create_collection(name, embedding_function=None)
    path = f"api/v2/tenants/default_tenant/databases/default_database/collections/{collection.id}/{verb}"
    reply = httpx.post(f"{reelhouse.http_url}/{path}", content=body)
    assert reply.status_code == 400
    assert message in reply.json()["message"]


def test_the_log(server, cups):
    this = {"collection_id": str(cups.id)}
    record = {"id": "d", "vector": vector(2, 2), "metadata": {"metadata": {"k": {"bool_value": True}}}}
    assert call(server, "LogService.PushLogs", **this, records=[record]).record_count == 1
    assert cups.get(where={"k": True})["ids"] == ["d"]
    assert call(server, "LogService.ScoutLogs", **this).first_uninserted_record_offset == 5
    pulled = call(server, "LogService.PullLogs", **this, start_from_offset=3, batch_size=5).records
    assert [(entry.log_offset, entry.record.id) for entry in pulled] == [(3, "c"), (4, "d")]

    def waiting():
        infos = call(server, "LogService.GetAllCollectionInfoToCompact").all_collection_info
        return [info.first_log_offset for info in infos if info.collection_id == str(cups.id)]

    assert waiting() == [1]
    assert any(str(cups.id) in marker for marker in call(server, "LogService.InspectDirtyLog").markers)
    call(server, "LogService.UpdateCollectionLogOffset", **this, log_offset=2)
    assert waiting() == [3]
    call(server, "LogService.PurgeDirtyForCollection", **this)
    assert waiting() == []

    target = uuid.uuid4()
    ids = {"source_collection_id": str(cups.id), "target_collection_id": str(target)}
    offsets = call(server, "LogService.ForkLogs", **ids)
    assert (offsets.compaction_offset, offsets.enumeration_offset) == (0, 4)
    assert chroma_client(server.port).get_collection_by_id(target).count() == cups.count() == 4


def test_the_readers(server, cups):
    this = {"collection_id": str(cups.id)}
    assert call(server, "MetadataReader.CountRecords", **this).count == 3
    not_one = {
        "direct_comparison": {"key": "n", "single_int_operand": {"value": 1, "generic_comparator": "NE"}}
    }
    no_tin = {"direct": {"pattern": "^t", "operator": "NOT_MATCHES"}}
    [found] = call(
        server,
        "MetadataReader.QueryMetadata",
        **this,
        where=not_one,
        where_document=no_tin,
        include_metadata=True,
    ).records
    assert found.metadata.metadata["chroma:document"].string_value == "blue"
    [stored] = call(server, "VectorReader.GetVectors", **this, ids=["c", "missing"]).records
    assert stored.vector.vector == vector(5, 5)["vector"]
    [hits] = call(server, "VectorReader.QueryVectors", **this, vectors=[vector(3, 0)], k=2).results
    assert [(hit.id, hit.distance) for hit in hits.results] == [("b", 4), ("a", 9)]
    scan = {"collection": {"id": str(cups.id)}}
    assert [r.id for r in call(server, "QueryExecutor.Get", scan=scan, limit={"skip": 2}).records] == ["c"]

    assert call(server, "Debug.GetInfo").version
    with pytest.raises(grpc.RpcError, match="TriggerPanic is off"):
        call(server, "Debug.TriggerPanic")


def test_versions_and_lineage(server, chroma, cups, name):
    this = {"collection_id": str(cups.id)}
    compact(server, cups)
    cups.delete(["a"])
    fork = cups.fork(f"{name}-fork")
    compact(server, cups)

    def versions():
        listed = call(server, "SysDB.ListCollectionVersions", **this).versions
        return [(v.version, v.collection_info_mutable.current_log_position) for v in listed]

    def succeeds(method, *numbers):
        reply = call(server, f"SysDB.{method}", versions=[{**this, "versions": numbers}])
        return reply.collection_id_to_success[str(cups.id)]

    assert versions() == [(0, 0), (1, 3), (2, 4)]
    assert succeeds("MarkVersionForDeletion", 0)
    assert versions() == [(1, 3), (2, 4)]
    assert not succeeds("DeleteCollectionVersion", 2)
    assert succeeds("DeleteCollectionVersion", 0, 1)
    assert versions() == [(2, 4)]
    assert not call(server, "LogService.PullLogs", **this, start_from_offset=1, batch_size=9).records

    chroma.delete_collection(name)
    [edge] = call(server, "SysDB.ListCollectionVersions", collection_id=str(fork.id)).lineage.dependencies
    assert (edge.source_collection_id, edge.source_collection_version) == (str(cups.id), 1)
    assert (fork.get()["ids"], fork.fork_count()) == (["b", "c"], 1)


def test_replicas_read_each_others_writes_while_compacting(services, new_services, name):
    chroma_client(services.port).create_collection(name, embedding_function=None)
    with new_services() as replica:
        servers = [services, replica]
        views = [chroma_client(one.port).get_collection(name, embedding_function=None) for one in servers]

        def work(worker):
            for step in range(15):
                record = f"{worker}-{step}"
                views[worker % 2].add([record], [[worker, step]])
                assert views[1 - worker % 2].query([[worker, step]], n_results=1)["ids"] == [[record]]
                if step % 5 == 0:
                    compact(servers[worker % 2], views[0])

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        assert [view.count() for view in views] == [60, 60]


def test_compacts_by_itself_and_recalls_the_nearest(reelhouse, name):
    rng = np.random.default_rng(1)
    centers = rng.normal(size=(50, 64))
    vectors = (centers[rng.integers(50, size=5000)] + rng.normal(size=(5000, 64))).astype(np.float32)
    queries = centers + rng.normal(size=(50, 64))
    collection = chroma_client(reelhouse.port).create_collection(name, embedding_function=None)
    collection.add([str(i) for i in range(5000)], vectors, [{"n": i} for i in range(5000)])
    wait_until(lambda: collection.get_indexing_status().num_unindexed_ops == 0, "a compaction", 200)

    for bound in (None, 4000, 50):
        found = collection.query(queries, where=bound and {"n": {"$lt": bound}}, include=[])["ids"]
        truth = [np.argsort(((vectors[:bound] - query) ** 2).sum(1))[:10] for query in queries]
        recalled = [len(set(map(int, ids)) & set(best)) for ids, best in zip(found, truth, strict=True)]
        assert np.mean(recalled) >= 9.5


def test_a_graph_that_is_built_beside_writes_loses_no_record(reelhouse, name):
    rng = np.random.default_rng(0)
    collection = chroma_client(reelhouse.port).create_collection(name, embedding_function=None)
    model = {}

    def upsert(numbers):
        vectors = rng.normal(size=(len(numbers), 16)).astype(np.float32)
        model.update(zip(map(str, numbers), vectors, strict=True))
        collection.upsert(list(map(str, numbers)), vectors)

    upsert(range(3000))
    with ThreadPoolExecutor(1) as pool:
        rebuild = pool.submit(call, reelhouse, "Compactor.Rebuild", ids={"ids": [str(collection.id)]})
        for _ in range(8):
            gone = rng.choice(list(model), 150, replace=False).tolist()
            collection.delete(gone)
            for record in gone:
                del model[record]
            upsert(rng.choice(4000, 200, replace=False))
            compact(reelhouse, collection)
        rebuild.result()
    wait_until(lambda: collection.get_indexing_status().num_unindexed_ops == 0, "the graph", 200)

    assert collection.count() == len(model)
    found = collection.query(list(model.values()), n_results=1, include=[])["ids"]
    assert found == [[record] for record in model]
