"""Clients that stall or idle hold up nobody else, and no wait for them lasts for ever."""

import json
import struct
import time
from contextlib import ExitStack

import grpc
import psutil
import pytest

from checks import fetch, fetch_request, plan_everything
from harness import Reelhouse, free_port, wait_until
from harness.http2 import Http2Client, grpc_message
from harness.manifests import metrics
from harness.raw import SERVICE
from harness.recordings import write_noise
from harness.servers import QUICK_JVM

MANAGEMENT_PORT = free_port()
OPEN_CALLS = 8
STALL_TIMEOUT_SECONDS = 12
GRPC = {"content-type": "application/grpc", "te": "trailers"}
FLIGHT = "/arrow.flight.protocol.FlightService"
TICKET = json.dumps({"dataset": "noise", "index": "frame"}).encode()
DO_GET = ("POST", f"{FLIGHT}/DoGet", GRPC, grpc_message(bytes([0x0A, len(TICKET)]) + TICKET))
OK, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED = "0", "4", "8"


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waits")
    write_noise(folder / "noise.rrd", "noise", 24, 500_000)
    settings = {
        "REELHOUSE_MAX_OPEN_CALLS": str(OPEN_CALLS),
        "REELHOUSE_STALL_TIMEOUT": f"{STALL_TIMEOUT_SECONDS}s",
        "REELHOUSE_MAX_MESSAGE_SIZE": "2MB",
        "REELHOUSE_REQUEST_BUDGET": "2MB",
    }
    flags = [f"--dataset=noise={folder}", f"--management-port={MANAGEMENT_PORT}"]
    with Reelhouse(folder / "server", *flags, env=settings, java_options=QUICK_JVM) as server:
        yield server


def gauge(name):
    return metrics(MANAGEMENT_PORT)[f"reelhouse_{name}"]


def passes(call):
    try:
        return call() is not None
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.RESOURCE_EXHAUSTED:
            raise
        return False


def test_every_kind_of_stall_ends_and_a_slow_client_goes_on(strict):
    raw = strict.raw()
    plan = plan_everything(raw, strict.client().get_dataset("noise"))
    chunks = grpc_message(raw.request_class("FetchChunks")(**fetch_request(plan)).SerializeToString())
    fetching = ("POST", f"/{SERVICE}/FetchChunks", GRPC, chunks)
    with Http2Client(strict.port, window=1) as client:
        slow = client.request(*fetching)
        stalled = {
            "rows": client.request(*DO_GET),
            "fetch": client.request(*fetching),
            "last reply": client.request("POST", f"/{SERVICE}/Version", GRPC, grpc_message(b"")),
            "half a message": client.request("POST", f"/{SERVICE}/Version", GRPC, b"\0\0", end=False),
            "half a body": client.request(
                "POST", "/api/v2/tenants", {"content-length": "9"}, b"{", end=False
            ),
            "client stream": client.request("POST", f"{FLIGHT}/DoPut", GRPC, end=False),
        }
        assert len(fetch(raw, plan)) == 24

        def only_slow_is_left():
            client.open_window(slow, 30_000)
            time.sleep(0.05)
            client.round_trip()
            return {kind for kind, stream in stalled.items() if stream not in client.ended} <= {"half a body"}

        wait_until(only_slow_is_left, "the stalled streams to end", 10 * STALL_TIMEOUT_SECONDS)
        assert client.finish(stalled["half a body"])[":status"] == "504"
        assert client.headers[stalled["client stream"]]["grpc-status"] == DEADLINE_EXCEEDED
        assert client.finish(slow)["grpc-status"] == OK
        wait_until(lambda: gauge("calls_open") == gauge("fetch_buffered_bytes") == 0, "all to be given back")
    assert "Exception" not in strict.process.output()


def test_stalled_calls_give_up_their_threads_and_their_memory_to_new_ones(strict):
    raw = strict.raw()
    with Http2Client(strict.port, window=1) as client:
        announcement = struct.pack(">BI", 0, 1_500_000)
        sender = client.request("POST", f"/{SERVICE}/Version", GRPC, announcement, end=False)
        readers = [client.request(*DO_GET) for _ in range(OPEN_CALLS)]
        client.read_until(lambda: all(reader in client.bodies for reader in readers))
        assert gauge("request_buffered_bytes") == 1_500_000

        large = b"\xf2\x07\xe0\xc6\x5b" + bytes(1_500_000)  # The unknown field 126, and its length.
        version = raw.channel.unary_unary(f"/{SERVICE}/Version")
        wait_until(lambda: passes(lambda: version(large)), "a large request to pass")

        assert client.finish(sender)["grpc-status"] == RESOURCE_EXHAUSTED
        outcomes = [client.finish(reader)["grpc-status"] for reader in readers]
        assert sorted(outcomes) == [OK] * (OPEN_CALLS - 1) + [RESOURCE_EXHAUSTED]


def test_500_viewers_hold_no_threads(server, name):
    processes = [psutil.Process(each.pid) for each in getattr(server, "management_ports", [server.process])]
    before = sum(process.num_threads() for process in processes)
    with ExitStack() as stack:
        clients = [stack.enter_context(Http2Client(server.port)) for _ in range(10)]
        request = ("POST", f"/{SERVICE}/WatchEvents", GRPC, grpc_message(b""))
        viewers = [(client, client.request(*request)) for client in clients for _ in range(50)]
        for client, stream in viewers:
            client.read_until(lambda c=client, s=stream: s in c.headers)
        entry = server.raw().call("CreateDatasetEntry", name=name).dataset.details.id.SerializeToString()
        for client, stream in viewers:
            client.read_until(lambda c=client, s=stream: entry in c.bodies.get(s, b""))

        assert sum(process.num_threads() for process in processes) < before + 100
