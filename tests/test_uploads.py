"""Upload grants, on disk (`reelhouse`), in S3 through the gateway (`services`), and straight to S3."""

import filecmp
import os
import random
import shutil
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlparse

import grpc
import pytest
from mcap.writer import CompressionType

from checks import raises_status
from harness import EXAMPLES, RawClient, Reelhouse
from harness.bags import drive, write_mcap
from harness.command import Command
from harness.link import Link
from harness.processes import answers
from harness.servers import QUICK_JVM

EPISODE = EXAMPLES / "episode_1.rrd"
MULTIPART = [2]
MAX_DIRECT = 41_000_000


@pytest.fixture(scope="module")
def direct(tmp_path_factory, s3):
    env = s3.env() | {"REELHOUSE_MAX_UPLOAD_SIZE": f"{MAX_DIRECT}B"}
    with Reelhouse(
        tmp_path_factory.mktemp("direct"),
        "--direct-urls",
        f"--storage={s3.url('direct')}",
        env=env,
        java_options=QUICK_JVM,
    ) as server:
        grant = server.raw().call("GetWriteAccessGrant", key="probe", size_bytes=1).grant
        assert not grant.http_request.same_origin
        yield server


@pytest.fixture(params=["reelhouse", "services", "direct"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def stored(s3):
    def read(url):
        path = urlparse(url).path
        if url.startswith("file:"):
            return Path(path).read_bytes() if Path(path).exists() else None
        found = path[1:] in s3.keys(path[1:])
        return s3.client.get_object(Bucket=s3.bucket, Key=path[1:])["Body"].read() if found else None

    return read


def put(server, request, body):
    """The status and the ETag."""
    url = server.http_url + request.url if request.same_origin else request.url
    headers = {"Content-Type": "application/octet-stream"} | {h.name: h.value for h in request.headers}
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers, method="PUT")) as response:
            return response.status, response.headers["ETag"]
    except urllib.error.HTTPError as error:
        return error.code, None


def refusal(raw, method, **fields):
    with pytest.raises(grpc.RpcError) as error:
        raw.call(method, **fields)
    return error.value.code().name


def begin(server, key, content):
    """Uploads every part, last first. Returns the URL and the request that completes the upload."""
    reply = server.raw().call("GetWriteAccessGrant", key=key, supported_upload_methods=MULTIPART)
    session = reply.grant.multipart_session
    size, token = session.part_size_bytes, session.upload_token
    numbers = list(range(-(-len(content) // size), 0, -1))
    grants = server.raw().call("GetMultipartUploadPartGrants", upload_token=token, part_numbers=numbers)
    parts = [
        {"part_number": n, "etag": put(server, request, content[(n - 1) * size : n * size])[1]}
        for n, request in zip(numbers, grants.requests, strict=True)
    ]
    return reply.storage_url, {"upload_token": token, "parts": parts[::-1]}


def test_a_staged_file_registers(client, dataset, name, stored):
    url, alias = client.stage(EPISODE, key=f"{name}/a.rrd")

    dataset.register([url], storage_location=alias).wait()

    assert url.endswith(f"/uploads/{name}/a.rrd")
    assert stored(url) == EPISODE.read_bytes()
    assert len(dataset.segment_ids()) == 1


def test_write_segments_gives_the_rows_that_the_peer_gives(dataset, peer, name):
    def rows(dataset):
        dataset.write_segments(EPISODE).wait()
        return dataset.reader(index="frame").sort("frame").to_arrow_table().to_pylist()

    ours = rows(dataset)

    assert ours
    assert ours == rows(peer.client().create_dataset(name))


@pytest.mark.parametrize("size", [0, 40_000_000])
def test_an_object_is_never_replaced(client, name, stored, size):
    content = os.urandom(size)
    url, _ = client.stage(content, key=name)

    with pytest.raises(Exception, match=r"412|exists"):
        client.stage(os.urandom(size + 1), key=name)

    assert stored(url) == content


def test_one_of_several_racing_writers_wins(reelhouse, name, stored):
    reply = reelhouse.raw().call("GetWriteAccessGrant", key=name)
    bodies = [bytes([i]) * 100_000 for i in range(6)]

    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda body: put(reelhouse, reply.grant.http_request, body)[0], bodies))

    assert sorted(statuses) == [200] + [412] * 5
    assert stored(reply.storage_url) == bodies[statuses.index(200)]


def test_a_multipart_upload_completes_once_and_stays(server, name, stored):
    raw, content = server.raw(), os.urandom(17_000_000)
    url, ours = begin(server, name, content)
    _, theirs = begin(server, name, b"later")
    assert stored(url) is None

    raw.call("CompleteMultipartUpload", **ours)
    raw.call("CompleteMultipartUpload", **ours)
    raw.call("AbortMultipartUpload", upload_token=ours["upload_token"])
    raw.call("CompleteMultipartUpload", **ours)

    assert refusal(raw, "CompleteMultipartUpload", **theirs) == "ALREADY_EXISTS"
    assert stored(url) == content


def test_an_aborted_or_incomplete_upload_publishes_nothing(server, name, stored):
    raw = server.raw()
    url, request = begin(server, name, b"part")
    token = request["upload_token"]
    missing = [*request["parts"], {"part_number": 2, "etag": '"0000000000000000"'}]
    assert refusal(raw, "CompleteMultipartUpload", upload_token=token, parts=missing) == "INVALID_ARGUMENT"

    raw.call("AbortMultipartUpload", upload_token=token)
    raw.call("AbortMultipartUpload", upload_token=token)

    assert refusal(raw, "CompleteMultipartUpload", **request) == "NOT_FOUND"
    assert stored(url) is None


def test_parts_that_add_up_to_more_than_the_limit_are_dropped(direct, name, stored):
    raw = direct.raw()
    url, request = begin(direct, name, bytes(MAX_DIRECT + 1))

    with raises_status(grpc.StatusCode.INVALID_ARGUMENT, f"at most {MAX_DIRECT} bytes"):
        raw.call("CompleteMultipartUpload", **request)

    assert refusal(raw, "CompleteMultipartUpload", **request) == "NOT_FOUND"
    assert stored(url) is None


def test_parts_must_add_up_to_the_size_of_the_grant(server, name, stored):
    raw = server.raw()
    reply = raw.call("GetWriteAccessGrant", key=name, size_bytes=5, supported_upload_methods=MULTIPART)
    session = reply.grant.multipart_session
    [request] = session.part_requests

    def complete(etag):
        parts = [{"part_number": 1, "etag": etag}]
        raw.call("CompleteMultipartUpload", upload_token=session.upload_token, parts=parts)

    status, etag = put(server, request, b"123456")
    if request.same_origin:
        with raises_status(grpc.StatusCode.INVALID_ARGUMENT, "for 5 bytes, but 6"):
            complete(etag)
    else:
        assert status == 403
    complete(put(server, request, b"12345")[1])
    assert stored(reply.storage_url) == b"12345"


def test_upkeep_leaves_uploads_alone(server, client, name, stored):
    urls = [client.stage(EPISODE, key=f"{name}/{key}.rrd")[0] for key in ["dropped", "waiting"]]
    dataset = client.create_dataset(name)
    dataset.register([urls[0]]).wait()
    dataset.delete()
    for _ in range(2):
        RawClient(server.port, "reelhouse.v1.VersionService").call(
            "MaintainAll", cleanup_before=datetime.now(UTC), unsafe_allow_recent_cleanup=True
        )
    assert stored(urls[0]) == stored(urls[1]) == EPISODE.read_bytes()


def test_a_body_of_another_size_or_without_its_grant_is_refused(reelhouse, name, stored):
    reply = reelhouse.raw().call("GetWriteAccessGrant", key=name, size_bytes=5)
    request = reply.grant.http_request

    assert [put(reelhouse, request, body)[0] for body in (b"1234", b"123456")] == [400, 400]
    request.headers[0].value = request.headers[0].value[:-4]
    assert put(reelhouse, request, b"12345")[0] == 403
    assert stored(reply.storage_url) is None


@pytest.mark.parametrize(
    "fields",
    [
        *({"key": key} for key in ["", "/a", "a/", "../a", "a/../b", "a b", ".a", "a\\b", "é"]),
        {"key": "a", "signing": 2},
        {"key": "a", "storage_location": "other"},
        {"key": "a", "supported_upload_methods": [7]},
    ],
    ids=str,
)
def test_a_bad_request_is_refused_as_the_peer_refuses_it(reelhouse, peer, fields):
    ours, theirs = (refusal(each.raw(), "GetWriteAccessGrant", **fields) for each in (reelhouse, peer))
    assert ours == theirs


def test_another_replica_redeems_a_grant(services, new_services, name, stored):
    reply = services.raw().call("GetWriteAccessGrant", key=name, size_bytes=5)

    replica = new_services()
    with replica.gateway as gateway:
        gateway.wait_until_ready(lambda: answers(replica.port, "/version"))
        assert put(replica, reply.grant.http_request, b"12345")[0] == 200

    assert stored(reply.storage_url) == b"12345"


@pytest.fixture
def cli(server, tmp_path):
    return Command({"REELHOUSE_URL": server.url, "XDG_CACHE_HOME": str(tmp_path / "cache")})


def outcome(cli, *args, status=0):
    (report,) = cli.json("upload", *args, status=status)
    return [report[key] for key in ["files_sent", "files_present", "registered", "skipped", "failed"]]


def test_the_command_sends_what_is_missing_and_registers_it(server, cli, name, tmp_path):
    laptop = tmp_path / "tuesday é"
    shutil.copytree(EXAMPLES.parent / "bags" / "pick_demo", laptop / "bag")
    shutil.copy(EPISODE, laptop / "first episode.rrd")
    (laptop / "notes.txt").write_text("not sent")
    seed = random.Random(name).getrandbits(32)
    for folder in "ab":
        write_mcap(laptop / folder / "0.mcap", drive(20, seed=seed))
    # It goes in two parts.
    write_mcap(laptop / "large.mcap", drive(200, image_bytes=400_000, seed=seed))
    assert (laptop / "large.mcap").stat().st_size > 17 << 20

    sent, present, *rest = outcome(cli, "--create", name, laptop)
    assert (sent + present, rest) == (6, [5, 0, 0])
    dataset = server.client().get_dataset(name)
    ids = sorted(dataset.segment_ids())
    assert [segment.rsplit("-", 1)[0] for segment in ids] == ["a-0", "b-0", "bag", "episode_1", "large"]
    assert outcome(cli, name, laptop) == [0, 6, 0, 5, 0]

    write_mcap(laptop / "a" / "0.mcap", drive(30, seed=seed))
    (laptop / "broken.mcap").write_text(name)
    (laptop / "old.db3").write_bytes(b"SQLite format 3\0")
    said = cli("upload", name, laptop / "a" / "0.mcap", laptop / "broken.mcap", laptop / "old.db3", status=1)
    assert "registered 1 recording, 2 failed" in said
    assert f"does not start as MCAP does: {tmp_path}/tuesday" in said
    assert "ros2 bag convert" in said
    assert sorted(dataset.segment_ids()) == ids
    counter = dataset.filter_segments(ids[0]).filter_contents("/count").reader(index="message_log_time")
    assert counter.count() == 30


def test_a_failed_upload_leaves_no_dataset_that_it_created(reelhouse, name, tmp_path):
    (tmp_path / "broken.mcap").write_text(name)
    cli = Command({"REELHOUSE_URL": reelhouse.url})
    assert outcome(cli, "--create", name, tmp_path, status=1) == [1, 0, 0, 0, 1]
    assert name not in reelhouse.client().dataset_names()


def test_the_command_survives_a_bad_link_and_resumes(reelhouse, name, tmp_path):
    """The link flips a byte of one part, breaks during another, and stalls until the command is stopped."""
    messages = drive(200, image_bytes=1_000_000, seed=random.Random(name).getrandbits(32))
    file = write_mcap(tmp_path / "long.mcap", messages, compression=CompressionType.NONE)
    part = 16 << 20
    assert file.stat().st_size > 2.5 * part
    with Link(reelhouse.port, flip_at=part // 2, break_at=part * 3 // 2, stall_at=4 * part) as link:
        cli = Command({"REELHOUSE_URL": link.url, "XDG_CACHE_HOME": str(tmp_path / "cache")})
        command = [cli.program, "upload", "--create", name, file, "--parallel", "1"]
        with subprocess.Popen(command, env=os.environ | cli.env) as first:
            assert link.stalled.wait(120)
            first.terminate()
        link.resume()
        (report,) = cli.json("upload", name, file)
    assert report["bytes_sent"] == pytest.approx(file.stat().st_size - 2 * part, abs=1000)
    assert report["registered"] == 1
    uploads = (reelhouse.data_dir / "storage" / "uploads" / "files").glob("*-long.mcap")
    assert any(filecmp.cmp(file, upload, shallow=False) for upload in uploads)
    assert list((tmp_path / "cache").glob("reelhouse/uploads-1/*")) == []
