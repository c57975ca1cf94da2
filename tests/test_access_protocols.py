"""Limited and read-only tokens on Arrow Flight, Chroma's API, search and the console's calls."""

import json

import grpc
import httpx
import pyarrow as pa
import pytest
import rerun as rr
from chromadb.errors import AuthorizationError, NotFoundError
from pyarrow import flight
from rerun.experimental.spans import SpanTable

from checks import raises_status
from harness import Reelhouse, wait_until
from harness.chroma import chroma_client
from harness.flight import Flight
from harness.raw import encode
from harness.recordings import recording
from harness.servers import QUICK_JVM
from harness.users import User

TEXT = {"entity_path": {"path": "/log"}, "component": {"component": "TextLog:text"}}
INDEX = {"column": TEXT, "properties": {"inverted": {}}, "time_index": {"timeline": {"name": "frame"}}}
LABEL = pa.table({"/a:b": [1]})


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    flags = ["--auth", f"--allow={tmp_path_factory.getbasetemp()}"]
    with Reelhouse(tmp_path_factory.mktemp("secured"), *flags, java_options=QUICK_JVM) as server:
        yield server


@pytest.fixture(scope="module")
def admin(secured):
    return User(secured, "admin", "read-write")


@pytest.fixture(scope="module")
def team(secured):
    return User(secured, "member", "read-write", "--entries", "arm.*")


@pytest.fixture(scope="module")
def reader(secured):
    return User(secured, "reader", "read")


@pytest.fixture(scope="module")
def datasets(admin, tmp_path_factory):
    """The team's dataset with segment a, and another with a and b. Both have a text index."""
    folder = tmp_path_factory.mktemp("texts")
    for segment, texts in [("a", ["red", "blue"] * 20), ("b", ["red"] * 3)]:
        with recording(folder / f"{segment}.rrd", segment) as stream:
            stream.send_columns(
                "/log", [rr.TimeColumn("frame", sequence=range(len(texts)))], rr.TextLog.columns(text=texts)
            )
    made = []
    for name, segments in [("arm.own", "a"), ("secret", "ab")]:
        made.append(admin.client.create_dataset(name))
        made[-1].register([(folder / f"{segment}.rrd").as_uri() for segment in segments]).wait()
        admin.raw.call("CreateIndex", made[-1].id, config=INDEX)
    admin.client.create_table("secret_table", pa.schema({"id": pa.int64()}))
    return made


def outcome(user, method, **fields):
    service, method = method.split(".")
    try:
        user.service(f"chroma.{service}").call(method, **fields)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def test_a_ticket_gives_no_access_beyond_the_token(secured, admin, team, reader, datasets):
    everything, limited, read_only = (Flight(secured.port, user.token) for user in (admin, team, reader))
    ticket = everything.tickets(dataset="secret", index="frame")[0]
    assert read_only.get(**ticket).num_rows == limited.get(dataset="arm.own", index="frame").num_rows == 40

    changes = {"dataset": "secret", "op": "changes"}
    for query in (ticket, ticket | {"dataset": "arm.own"}, changes, {"table": "secret_table"}):
        for read in (limited.get, limited.tickets):
            with pytest.raises(pa.ArrowKeyError):
                read(**query)
    for client, error in [(limited, pa.ArrowKeyError), (read_only, flight.FlightUnauthorizedError)]:
        with pytest.raises(error):
            client.act("gc", dataset_id=ticket["dataset_id"], fraction=1)
        with pytest.raises(error):
            client.put(LABEL, dataset="secret", segment="a")
    with pytest.raises(flight.FlightUnauthenticatedError):
        Flight(secured.port).get(**ticket)
    assert "secret" not in limited.get(table="__entries")["name"].to_pylist()


def test_listed_flights_are_the_tokens_own_and_can_be_read(secured, team, reader, datasets):
    def listed(user):
        rows, counts = Flight(secured.port, user.token), {}
        for info in rows.client.list_flights(options=rows.options):
            [endpoint] = info.endpoints
            table = rows.client.do_get(endpoint.ticket, rows.options).read_all()
            assert table.schema == info.schema
            counts[*json.loads(info.descriptor.command).values()] = table.num_rows
        return counts

    own = {("arm.own",): 0, ("arm.own", "frame"): 40}
    others = {("secret",): 0, ("secret", "frame"): 43, ("secret_table",): 0}
    assert (own | others).items() <= listed(reader).items()
    limited = listed(team)
    assert own.items() <= limited.items()
    assert not others.keys() & limited.keys()


def test_tokens_keep_to_their_collections(secured, admin, team, reader):
    everything = chroma_client(secured.port, token=admin.token)
    ours, other = (everything.create_collection(n, embedding_function=None) for n in ("arm.one", "leg.one"))
    with pytest.raises(AuthorizationError):
        chroma_client(secured.port)
    with pytest.raises(AuthorizationError):
        chroma_client(secured.port, token=reader.token).delete_collection("arm.one")

    chroma = chroma_client(secured.port, token=team.token)
    assert "leg.one" not in [collection.name for collection in chroma.list_collections()]
    seen = chroma.get_collection("arm.one", embedding_function=None)
    seen.add(["a"], [[1, 2]])
    for change in (seen.fork, seen.modify):
        with pytest.raises(AuthorizationError):
            change("leg.two")
    with pytest.raises(NotFoundError):
        chroma.delete_collection("leg.one")
    for name in ("arm.fork", "leg.fork"):
        ours.fork(name)
    assert (ours.fork_count(), seen.fork_count()) == (2, 1)

    for collection, expected in [(ours, "OK"), (other, "NOT_FOUND")]:
        this = {"collection_id": str(collection.id)}
        scan = {"collection": {"id": str(collection.id)}}
        for method in ("Count", "Get", "KNN"):
            assert outcome(team, f"QueryExecutor.{method}", scan=scan) == expected
        for method in (
            "LogService.PushLogs",
            "MetadataReader.QueryMetadata",
            "MetadataReader.CountRecords",
            "VectorReader.GetVectors",
            "VectorReader.QueryVectors",
        ):
            assert outcome(team, method, **this) == expected
        for method in ("LogService.PullLogs", "SysDB.ListCollectionVersions"):
            assert outcome(team, method, **this) == "PERMISSION_DENIED"
    for method in ("Compactor.Compact", "LogService.PushLogs", "SysDB.DeleteCollectionVersion"):
        assert outcome(reader, method) == "PERMISSION_DENIED"


def test_no_route_tells_another_collection_from_a_missing_one(secured, admin, team, datasets):
    other = chroma_client(secured.port, token=admin.token).create_collection("leg.x", embedding_function=None)
    indexes = chroma_client(secured.port, database="recordings", token=admin.token)
    index = indexes.get_collection("secret.log.TextLog.text", embedding_function=None)
    own = chroma_client(secured.port, database="recordings", token=team.token)
    assert own.get_collection("arm.own.log.TextLog.text", embedding_function=None).count() == 40
    assert index.name not in [collection.name for collection in own.list_collections()]

    body = {"ids": ["a"], "embeddings": [[1]], "query_embeddings": [[1]], "new_name": "arm.taken"}
    routes = ["GET by-id/{}", "GET {}", "PUT {}", "DELETE {}"]
    routes += [f"GET {{}}/{verb}" for verb in ("count", "fork_count", "indexing_status")]
    routes += [f"POST {{}}/{verb}" for verb in ("add", "update", "upsert", "delete", "get", "query", "fork")]
    with httpx.Client(headers={"x-chroma-token": team.token}, timeout=120) as http:

        def answer(route, database, target):
            method, path = route.format(target).split()
            url = f"{secured.http_url}/api/v2/tenants/default_tenant/databases/{database}/collections/{path}"
            reply = http.request(method, url, json=body)
            return reply.status_code, reply.text.replace(target, "TARGET")

        for route in routes:
            by_name = route in ("GET {}", "DELETE {}")
            missing = "missing" if by_name else "11111111-1111-1111-1111-111111111111"
            for database, collection in [("default_database", other), ("recordings", index)]:
                target = collection.name if by_name else str(collection.id)
                assert answer(route, database, target) == answer(route, database, missing), route
                assert answer(route, database, target)[0] == 404, route
    assert other.count() == 0


def test_the_consoles_calls_reach_no_other_dataset(team, datasets):
    browse = team.service("reelhouse.browse.v1.BrowseService")
    own, secret = datasets
    assert browse.call("FindMoments", own.id, index=INDEX, query="red").moments
    for method in browse.service.methods_by_name:
        kind = "table" if method == "PreviewTable" else "entry"
        with raises_status(grpc.StatusCode.NOT_FOUND, f"no {kind} with the id"):
            browse.call(method, secret.id)


def test_a_forks_index_tells_nothing_of_the_segments_that_it_left(admin, team, datasets):
    admin.versions.call("ForkDataset", source={"dataset": "secret"}, name="arm.share", segment_ids=["a"])
    share = team.client.get_dataset("arm.share")
    [statistics] = team.raw.call("ListIndexes", share.id).statistics_json
    assert json.loads(statistics)["rows"] == 40

    query = encode(pa.table({"items": ["red"]}))
    ours, forked = (
        team.raw.table("SearchDataset", d.id, column=TEXT, query=query) for d in (datasets[0], share)
    )
    assert forked["_score"] == ours["_score"]


def test_a_limited_token_forks_its_labels(team, datasets):
    SpanTable.create(team.client.get_dataset("arm.own"), "frame").append(segment_id="a", start=1, end=4)
    team.versions.call("ForkDataset", source={"dataset": "arm.own"}, name="arm.labelled", frozen=True)
    spans = SpanTable.open(team.client.get_dataset("arm.labelled"))
    assert spans.table.reader().to_pydict()["frame:end"] == [4]


def test_the_audit_log_names_what_was_written(secured, admin, team):
    team.client.create_dataset("arm.audited")
    rows = Flight(secured.port, team.token)
    rows.put(LABEL, dataset="arm.audited", segment="s", create=True)
    rows.act("gc", dataset="arm.audited", fraction=1)
    made = chroma_client(secured.port, token=team.token).create_collection("arm.log", embedding_function=None)
    assert outcome(team, "LogService.PushLogs", collection_id=str(made.id)) == "OK"
    assert outcome(admin, "Compactor.Compact", ids={"ids": [str(made.id)]}) == "OK"

    def logged(action, **details):
        lines = (secured.data_dir / "audit.log").read_text().split("\n")[:-1]
        records = [record for record in map(json.loads, lines) if record["action"].endswith(action)]
        return any(details.items() <= record.items() for record in records)

    for action, details in [
        ("DoPut", {"user": "member", "entry": "arm.audited", "segment": "s", "revision": "1"}),
        ("DoAction", {"entry": "arm.audited", "type": "gc"}),
        ("collections", {"name": "arm.log"}),
        ("PushLogs", {"collection": str(made.id)}),
        ("Compact", {"request": f'ids {{ ids: "{made.id}" }}'}),
    ]:
        wait_until(lambda action=action, details=details: logged(action, **details), f"{action} in the log")
