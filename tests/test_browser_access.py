"""gRPC-Web, CORS and the Host check, on the port that also serves gRPC."""

import http.client
import struct

import pytest

from checks import fetch_request, plan_everything
from harness.raw import SERVICE, decode
from harness.recordings import noise, write_noise

GRPC_WEB = {"Content-Type": "application/grpc-web+proto", "X-Grpc-Web": "1"}
TRAILER_FLAG = 0x80


def send(server, method, path, headers, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    content = response.read()
    connection.close()
    return response, content


def post(server, method, headers, **fields):
    request = server.raw().request_class(method)(**fields).SerializeToString()
    frame = struct.pack(">BI", 0, len(request)) + request
    return send(server, "POST", f"/{SERVICE}/{method}", GRPC_WEB | headers, frame)


def call(server, method, **fields):
    """The status and the messages of a gRPC-Web call."""
    response, body = post(server, method, {}, **fields)
    status, messages, parse = (
        response.headers["grpc-status"],
        [],
        server.raw().response_class(method).FromString,
    )
    while body:
        flags, length = struct.unpack_from(">BI", body)
        frame, body = body[5 : 5 + length], body[5 + length :]
        if flags & TRAILER_FLAG:
            status = dict(line.split(":", 1) for line in frame.decode().splitlines())["grpc-status"]
        else:
            messages.append(parse(frame))
    return int(status), messages


def test_grpc_web_gives_answers_and_errors(server, dataset, name):
    status, [reply] = call(server, "FindEntries", filter={"name": name})
    assert (status, [entry.name for entry in reply.entries]) == (0, [name])
    assert call(server, "CreateDatasetEntry", name=name) == (6, [])  # ALREADY_EXISTS


def test_grpc_web_carries_a_chunk_of_twenty_megabytes(server, dataset, tmp_path):
    dataset.register([write_noise(tmp_path / "big.rrd", "big", 1, 20_000_000)]).wait()

    status, [reply] = call(server, "FetchChunks", **fetch_request(plan_everything(server.raw(), dataset)))

    assert status == 0
    blob = decode(reply.chunks[0])["EncodedImage:blob"][0].values[0].values
    assert blob.to_numpy().tobytes() == noise(0, 20_000_000)


def preflight(server, origin):
    headers = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type,x-grpc-web,x-rerun-entry-id",
    }
    return send(server, "OPTIONS", f"/{SERVICE}/WhoAmI", headers)[0].headers


@pytest.mark.parametrize(
    "origin",
    [
        "https://rerun.io",
        "https://app.rerun.io",
        "http://localhost:9090",
        "http://127.0.0.1:1",
        "https://a.example.com",
    ],
)
def test_an_allowed_origin_may_call(reelhouse, origin):
    allowed = preflight(reelhouse, origin)
    assert allowed["Access-Control-Allow-Origin"] == origin
    assert "x-rerun-entry-id" in allowed["Access-Control-Allow-Headers"].lower()

    response, _ = post(reelhouse, "WhoAmI", {"Origin": origin})
    assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (200, origin)
    assert "grpc-status" in response.headers["Access-Control-Expose-Headers"].lower()
    version, _ = send(reelhouse, "GET", "/version", {"Origin": origin})
    assert version.headers["Access-Control-Allow-Origin"] == origin


@pytest.mark.parametrize(
    "origin",
    [
        "https://other.test",
        "https://rerun.io.other.test",
        "https://notrerun.io",
        "http://localhost.other.test",
        "null",
    ],
)
def test_a_foreign_origin_changes_nothing(reelhouse, name, origin):
    assert preflight(reelhouse, origin)["Access-Control-Allow-Origin"] is None

    response, _ = post(reelhouse, "CreateDatasetEntry", {"Origin": origin}, name=name)

    assert response.status == 403
    assert name not in reelhouse.client().dataset_names()


@pytest.mark.parametrize(
    ("origin", "may_write"),
    [
        ("https://app.rerun.io", False),
        ("http://localhost:9090", False),
        ("http://127.0.0.1:1", False),
        ("https://a.example.com", True),
        ("http://127.0.0.1:{port}", True),
    ],
)
def test_without_tokens_only_the_console_and_named_origins_write(reelhouse, name, origin, may_write):
    response, _ = post(
        reelhouse, "CreateDatasetEntry", {"Origin": origin.format(port=reelhouse.port)}, name=name
    )

    assert (name in reelhouse.client().dataset_names()) == may_write
    assert ("--cors-allow-origin" not in response.headers.get("grpc-message", "")) == may_write


@pytest.mark.parametrize("origin", ["https://other.test", "http://localhost:9090"])
@pytest.mark.parametrize(
    "path",
    [
        f"/{SERVICE}/GetWriteAccessGrant",
        "/arrow.flight.protocol.FlightService/DoAction",
        "/reelhouse.browse.v1.BrowseService/LabelSpan",
        "/reelhouse.v1.TaskService/CancelPendingTasks",
        "/reelhouse.v1.VersionService/ForkDataset",
        "/reelhouse.v1.VersionService/RegisterFiles",
    ],
)
def test_another_page_triggers_none_of_the_consoles_actions(reelhouse, origin, path):
    response, body = send(reelhouse, "POST", path, GRPC_WEB | {"Origin": origin}, bytes(5))

    assert "--cors-allow-origin" in response.headers.get("grpc-message", body.decode())


@pytest.mark.parametrize(("path", "framers"), [("/", "'none'"), ("/console/player/", "'self'")])
def test_another_page_cannot_frame_the_console(reelhouse, path, framers):
    policy = send(reelhouse, "GET", path, {})[0].headers["Content-Security-Policy"]

    assert {f"frame-ancestors {framers}", "connect-src 'self'"} < set(policy.split("; "))


def test_a_foreign_host_changes_nothing(server, name):
    response, _ = post(server, "CreateDatasetEntry", {"Host": f"other.test:{server.port}"}, name=name)

    assert response.status == 403
    assert name not in server.client().dataset_names()
    assert send(server, "GET", "/version", {"Host": f"localhost:{server.port}"})[0].status == 200
