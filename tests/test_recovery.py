"""`serve` needs no person: it gets over a dead or frozen PostgreSQL and a full disk, and says how it is."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from queue import Queue
from threading import Event

import grpc
import psutil
import pyarrow as pa
import pytest
import rerun as rr

from checks import fetch, plan_everything, raises_status, unique_name
from harness import EXAMPLES, Reelhouse, free_port, wait_until
from harness.disks import SmallDisk, fill, filled
from harness.flight import Flight
from harness.processes import answers, frozen
from harness.raw import RawClient
from harness.servers import QUICK_JVM
from harness.tools import java
from workload.gateway import RELAY_SERVICE

MANAGEMENT_PORT = free_port()
SPEED = "/speed:Scalars:scalars"
HOARDER = """
public class Hoarder {
  public static void agentmain(String arguments) {
    var all = new java.util.ArrayList<byte[]>();
    new Thread(() -> { while (true) all.add(new byte[1 << 20]); }).start();
  }
}"""


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    with SmallDisk(tmp_path_factory.mktemp("small") / "disk", 320) as disk:
        yield disk


@pytest.fixture(scope="module")
def serve(tmp_path_factory, disk):
    with Reelhouse(
        tmp_path_factory.mktemp("recovery"),
        f"--dataset=kept={EXAMPLES}",
        f"--management-port={MANAGEMENT_PORT}",
        env={"REELHOUSE_SILENCE_TIMEOUT": "4s", "SPRING_DATASOURCE_HIKARI_CONNECTIONTIMEOUT": "3000"},
        java_options=f"{QUICK_JVM} -Xmx256m -XX:+EnableDynamicAgentLoading",
        data_dir=disk.mount_point / "data",
        prefix=disk.prefix,
    ) as server:
        yield server


@pytest.fixture(autouse=True)
def well(serve, disk):
    wait_until(lambda: is_up("readiness") and is_up("liveness"), "the server to be well")
    wait_until(lambda: len(list(disk.path.glob("data/cache/reserve/*"))) == 2, "its reserve")


def is_up(probe):
    return answers(MANAGEMENT_PORT, f"/actuator/health/{probe}")


def postmaster(disk):
    with suppress(FileNotFoundError, IndexError):
        return int((disk.path / "data/postgres/data/postmaster.pid").read_text().split()[0])


def reads(serve):
    """Whether a dataset can be found, planned and fetched."""
    raw = serve.raw()
    try:
        raw.call("FindEntries")
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.UNAVAILABLE  # noqa: PT017
        return False
    return len(fetch(raw, plan_everything(raw, serve.client().get_dataset("kept")))) > 0


def kill_postgres(disk, how=signal.SIGKILL):
    os.kill(old := postmaster(disk), how)
    wait_until(lambda: postmaster(disk) not in (old, None), "a new PostgreSQL")


@contextmanager
def writer(serve):
    """Writes segments without pause. Afterwards each one that was acknowledged must be there, whole."""
    name, flight, stop, acknowledged = unique_name(), Flight(serve.port), Event(), set()

    def write(number):
        rows = pa.table({"frame": range(1000), SPEED: [float(number)] * 1000})
        flight.put(rows, dataset=name, segment=str(number), index="frame", create=True)
        acknowledged.add(str(number))

    def keep_writing():
        for number in count(1):
            try:
                write(number)
            except pa.ArrowException as error:
                assert "Internal error" not in str(error)  # noqa: PT017
            if stop.wait(0.02):
                return

    serve.client().create_dataset(name)
    write(0)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(keep_writing)
        try:
            yield
            before = len(acknowledged)
            wait_until(lambda: len(acknowledged) > before or writing.done(), "writes to pass again")
        finally:
            stop.set()
        writing.result()
    rows = flight.get(dataset=name, index="frame").group_by("rerun_segment_id").aggregate([([], "count_all")])
    assert set(rows["rerun_segment_id"].to_pylist()) >= acknowledged
    assert set(rows["count_all"].to_pylist()) == {1000}


def test_postgres_is_started_again_however_it_ends(serve, disk):
    with writer(serve):
        for how in (signal.SIGKILL, signal.SIGTERM):
            kill_postgres(disk, how)
            wait_until(lambda: reads(serve), "reads to pass again")


def test_liveness_fails_while_postgres_cannot_start(serve, disk):
    settings = disk.path / "data/postgres/data/postgresql.auto.conf"
    settings.write_text("nonsense")
    os.kill(postmaster(disk), signal.SIGKILL)
    wait_until(lambda: not is_up("liveness"), "liveness to fail")
    assert not is_up("readiness")

    settings.write_text("")
    wait_until(lambda: is_up("liveness") and reads(serve), "the server to be well")


def test_calls_end_while_postgres_is_frozen(serve, disk):
    raw = serve.raw()
    with writer(serve):
        raw.call("FindEntries")
        with frozen(postmaster(disk)):
            with raises_status(grpc.StatusCode.UNAVAILABLE):
                raw.call("FindEntries")
            wait_until(lambda: not is_up("readiness"), "readiness to fail")
            assert is_up("liveness")


def test_a_disk_that_fills_slowly_stops_only_writes_and_only_while_it_is_full(serve, disk):
    doomed = serve.client().create_dataset(unique_name())
    with writer(serve), filled(disk.path, seconds_per_mebibyte=0.01):
        wait_until(lambda: not is_up("readiness"), "readiness to fail")
        with raises_status(grpc.StatusCode.RESOURCE_EXHAUSTED, "disk is full"):
            serve.raw().call("CreateDatasetEntry", name=unique_name())
        wait_until(lambda: reads(serve), "reads on a full disk")

        fill(disk.path / "filler")
        kill_postgres(disk)
        wait_until(lambda: reads(serve), "PostgreSQL to start on the reserve")
        doomed.delete()
        assert is_up("liveness")


def test_an_open_stream_waits_out_a_full_disk(serve, disk):
    name, raw = unique_name(), RawClient(serve.port, RELAY_SERVICE)
    stream, batches = rr.RecordingStream(name, recording_id="run"), Queue()
    receipts = raw.send("SendBatches", None, iter(batches.get, None))
    batches.put({"sender": 1})
    next(receipts)
    stream.connect_grpc(f"{serve.url}/proxy")
    wait_until(lambda: name in serve.client().dataset_names(), "the stream to begin")
    with filled(disk.path, seconds_per_mebibyte=0.004):
        wait_until(lambda: not is_up("readiness"), "readiness to fail")
        for frame in range(3):
            stream.set_time("frame", sequence=frame)
            stream.log("speed", rr.Scalars(frame))
            stream.log("camera", rr.EncodedImage(contents=os.urandom(1 << 20), media_type="image/jpeg"))
        stream.flush()
        batches.put({"sender": 1, "messages": [{}]})
        with raises_status(grpc.StatusCode.RESOURCE_EXHAUSTED, "disk is full"):
            next(receipts)
        batches.put(None)
    stream.disconnect()
    dataset = serve.client().get_dataset(name)
    assert dataset.reader("frame").sort("frame").to_pydict()[SPEED] == [[0], [1], [2]]
    dataset.delete()


def test_a_full_heap_ends_the_process_and_the_next_start_is_well(serve, disk, tmp_path):
    (tmp_path / "Hoarder.java").write_text(HOARDER)
    (tmp_path / "manifest").write_text("Agent-Class: Hoarder\n")
    for tool, *arguments in [
        ["javac", "Hoarder.java"],
        ["jar", "cfm", "hoarder.jar", "manifest", "Hoarder.class"],
    ]:
        subprocess.run([java().with_name(tool), *arguments], cwd=tmp_path, check=True)
    database = psutil.Process(postmaster(disk))
    try:
        with writer(serve):
            load = [str(serve.process.pid), "JVMTI.agent_load", tmp_path / "hoarder.jar"]
            subprocess.run([java().with_name("jcmd"), *load], check=False)
            assert serve.process.wait_for_exit() == 3
            assert "OutOfMemoryError" in serve.process.output()
            serve.start()
            assert reads(serve)
    except BaseException:
        database.send_signal(signal.SIGINT)
        raise
