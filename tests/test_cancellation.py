"""A cancelled HTTP/2 stream costs only itself: its connection and the other streams on it go on."""

import base64
import json

import pytest

from checks import fetch_request, plan_everything, unique_name
from harness.http2 import Http2Client, grpc_message
from harness.raw import SERVICE
from harness.recordings import write_noise
from parallel_reads import read_many, write_dataset

GRPC = {"content-type": "application/grpc", "te": "trailers"}
WEB = {"content-type": "application/grpc-web+proto"}
FLIGHT = "/arrow.flight.protocol.FlightService"
CATALOG = "reelhouse.internal.CatalogService"
VERSION = ("POST", f"/{SERVICE}/Version", GRPC, grpc_message(b""))


@pytest.fixture(scope="module")
def routes(reelhouse, tmp_path_factory):
    """A request for each way in which the gateway answers."""
    name, raw = unique_name(), reelhouse.raw()
    dataset = reelhouse.client().create_dataset(name)
    dataset.register([write_noise(tmp_path_factory.mktemp("noise") / "a.rrd", "a", 8, 200_000)]).wait()
    entry = {"x-rerun-entry-id": str(dataset.id)}

    def redap(method, headers, **fields):
        message = raw.request_class(method)(**fields).SerializeToString()
        return "POST", f"/{SERVICE}/{method}", headers | entry, grpc_message(message)

    ticket = json.dumps({"dataset": name, "index": "frame"}).encode()
    chunks = fetch_request(plan_everything(raw, dataset))
    return {
        "unary": redap("GetDatasetSchema", GRPC),
        "stream": redap("QueryDataset", GRPC, select_all_entity_paths=True),
        "web": redap("QueryDataset", WEB, select_all_entity_paths=True),
        "fetch": redap("FetchChunks", GRPC, **chunks),
        "web fetch": redap("FetchChunks", WEB, **chunks),
        "flight": ("POST", f"{FLIGHT}/DoGet", GRPC, grpc_message(bytes([0x0A, len(ticket)]) + ticket)),
        "health": ("POST", "/grpc.health.v1.Health/Check", GRPC, grpc_message(b"")),
        "chroma": ("GET", "/api/v2/tenants/default_tenant", {}, b""),
        "chroma error": ("GET", "/api/v2/tenants/nobody", {}, b""),
        "console": ("GET", "/", {}, b""),
        "version": ("GET", "/version", {}, b""),
        "no route": ("GET", "/nothing", {}, b""),
        "refused upload": ("PUT", "/upload", {}, b"bytes"),
    }


def test_a_reset_while_the_reply_waits_for_the_window(reelhouse, routes):
    with Http2Client(reelhouse.port, window=1) as client:
        bystander = client.request(*routes["fetch"])
        for route, request in routes.items():
            stream = client.request(*request)
            client.read_until(lambda s=stream: s in client.bodies or s in client.ended)
            assert stream not in client.ended, (route, client.headers[stream])
            client.reset(stream)
            assert client.finish(client.request(*VERSION))["grpc-status"] == "0", route

        assert client.finish(bystander)["grpc-status"] == "0"
        assert len(client.bodies[bystander]) > 8 * 200_000


@pytest.mark.parametrize("moment", ["after the headers", "inside the body", "after the body", "too late"])
def test_a_reset_at_any_other_moment(reelhouse, routes, moment):
    with Http2Client(reelhouse.port) as client:
        for route, (method, path, headers, body) in routes.items():
            sent = {"after the headers": b"", "inside the body": body[:3]}.get(moment, body)
            stream = client.request(method, path, headers, sent, end=sent is body)
            if moment == "too late":
                client.finish(stream)
            client.reset(stream)
            client.reset(stream)
            assert client.finish(client.request(*VERSION))["grpc-status"] == "0", route


def test_streams_that_stay_open_are_reset(reelhouse, name):
    with Http2Client(reelhouse.port, window=1) as client:
        events = client.request("POST", f"/{SERVICE}/WatchEvents", GRPC, grpc_message(b""))
        upload = client.request("POST", f"{FLIGHT}/DoPut", GRPC, end=False)
        client.read_until(lambda: events in client.headers)
        reelhouse.client().create_dataset(name)
        client.read_until(lambda: events in client.bodies)
        client.reset(events)
        client.reset(upload)
        assert client.finish(client.request(*VERSION))["grpc-status"] == "0"


def test_no_rate_of_resets_closes_the_public_port(reelhouse):
    with Http2Client(reelhouse.port) as client:
        for _ in range(42):
            for _ in range(500):
                client.reset(client.request("POST", f"/{SERVICE}/Version", GRPC, end=False))
            client.round_trip()
        assert client.finish(client.request(*VERSION))["grpc-status"] == "0"


def test_resets_on_an_internal_port(services):
    secret = {"x-reelhouse-secret-bin": base64.b64encode(services.secret.encode()).decode()}
    scope = {"x-reelhouse-scope-bin": base64.b64encode(b"*\n\n").decode()}
    request = ("POST", f"/{CATALOG}/FindEntries", GRPC | secret | scope, grpc_message(b""))
    with Http2Client(services.catalog_port, window=1) as client:
        stream = client.request(*request)
        client.read_until(lambda: stream in client.bodies or stream in client.ended)
        assert stream not in client.ended, client.headers[stream]
        client.reset(stream)
        for _ in range(1000):
            client.reset(client.request(*request[:3], end=False))
        assert client.finish(client.request(*request))["grpc-status"] == "0"


def test_parallel_reads_of_the_sdk_never_fail(reelhouse, solo_dataset, name):
    write_dataset(solo_dataset)
    assert read_many(reelhouse.url, name, 240, threads=4) == {"ok": 240}
