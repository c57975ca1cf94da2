"""Row queries that together want more than the heap. `bench/run load` does the same at full size."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa
import pytest
import rerun as rr

from harness import Reelhouse, free_port, wait_until
from harness.flight import Flight
from harness.manifests import metrics
from harness.recordings import noise, recording, write_noise
from harness.servers import QUICK_JVM

MIB = 1 << 20
HEAP_MIB = 256
MANAGEMENT_PORT = free_port()
BLOB = "/noise:EncodedImage:blob"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    options = f"{QUICK_JVM} -Xmx{HEAP_MIB}m -XX:+ExitOnOutOfMemoryError"
    flags = [f"--allow={tmp_path_factory.getbasetemp()}", f"--management-port={MANAGEMENT_PORT}"]
    with Reelhouse(tmp_path_factory.mktemp("budget"), *flags, java_options=options) as server:
        yield server


@pytest.fixture
def path(tmp_path):
    yield tmp_path / "large.rrd"
    (tmp_path / "large.rrd").unlink()


def reserved_bytes():
    gauges = metrics(MANAGEMENT_PORT).items()
    return sum(value for name, value in gauges if name.startswith("reelhouse_memory_reserved_bytes"))


def checksums(server, **query):
    return [
        zlib.crc32(cell.values[0].values.to_numpy())
        for batch in Flight(server.port).open(index="frame", **query)
        for cell in batch.data[BLOB]
    ]


def write_one_chunk(path, rows, row_bytes):
    with recording(path, "large") as stream:
        blobs = rr.EncodedImage.columns(blob=[noise(row, row_bytes) for row in range(rows)])
        stream.send_columns("/noise", [rr.TimeColumn("frame", sequence=range(rows))], blobs)
    return path.as_uri()


@pytest.mark.parametrize("rows", [1, 100])
def test_four_clients_read_chunks_of_a_fifth_of_the_heap(small, name, path, rows):
    row_bytes = HEAP_MIB * MIB // 5 // rows
    segments = [f"s{number}" for number in range(4)]
    url = write_one_chunk(path, rows, row_bytes)
    small.client().create_dataset(name).register([url] * 4, segment_id=segments).wait()

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda segment: checksums(small, dataset=name, segments=[segment]), segments))

    assert answers == [[zlib.crc32(noise(row, row_bytes)) for row in range(rows)]] * 4
    wait_until(lambda: reserved_bytes() == 0, "every reservation to be given back")


def test_a_chunk_that_cannot_fit_is_refused_by_its_size(small, name, path):
    small.client().create_dataset(name).register([write_one_chunk(path, 1, 70 * MIB)]).wait()
    with pytest.raises(pa.ArrowInvalid, match=r"needs 14\d MiB of memory.*larger heap"):
        checksums(small, dataset=name)


def test_stalled_streams_do_not_keep_others_from_reading(small, name, path):
    small.client().create_dataset(name).register([write_noise(path, "long", 40, MIB)]).wait()
    expected = [zlib.crc32(noise(frame, MIB)) for frame in range(40)]
    # This heap has room for about twenty of them.
    stalled = [Flight(small.port, small_window=True) for _ in range(16)]
    streams = [client.open(dataset=name, index="frame") for client in stalled]
    assert checksums(small, dataset=name) == expected

    stalled += [Flight(small.port, small_window=True) for _ in range(24)]
    streams += [client.open(dataset=name, index="frame") for client in stalled[16:]]
    assert checksums(small, dataset=name) == expected

    with pytest.raises(pa.ArrowInvalid, match="other calls needed its memory"):
        _ = [stream.read_all() for stream in streams]
    for stream in streams:
        with suppress(pa.ArrowException):
            stream.cancel()
    wait_until(lambda: reserved_bytes() == 0, "every reservation to be given back")
