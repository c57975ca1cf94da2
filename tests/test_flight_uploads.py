"""`do_put` takes rows in any layout that Arrow's libraries produce, and replaces only with a whole stream."""

import json
import random

import pyarrow as pa
import pytest
from pyarrow import flight

from harness.flight import Flight
from harness.recordings import write_episode


class Uploads:
    """Writes to the layer `labels` of segment `a`."""

    def __init__(self, server, name):
        self.flight, self.name = Flight(server.port), name

    def open(self, schema, options=None, **keys):
        command = {"dataset": self.name, "segment": "a", "layer": "labels", "replace": True, **keys}
        descriptor = flight.FlightDescriptor.for_command(json.dumps(command))
        return self.flight.client.do_put(descriptor, schema, flight.FlightCallOptions(write_options=options))[
            0
        ]

    def put(self, table, options=None):
        with self.open(table.schema, options, rows=table.num_rows) as writer:
            writer.write_table(table)

    def read(self):
        return self.flight.get(dataset=self.name, index="frame", entities=["/labels"])


@pytest.fixture
def uploads(reelhouse, name, tmp_path):
    reelhouse.client().create_dataset(name).register(
        [write_episode(tmp_path / "a.rrd", "a", task="old")]
    ).wait()
    return Uploads(reelhouse, name)


def labels(*frames):
    return pa.table({"frame": frames, "/labels:n": frames})


def test_replace_needs_proof_that_the_stream_is_whole(uploads):
    def crash(**keys):
        with uploads.open(labels(7).schema, **keys) as writer:
            writer.write_table(labels(7))
            raise RuntimeError("the labeller crashed")

    def commit_too_soon():
        with uploads.open(labels(7).schema) as writer:
            writer.write_metadata(b'{"commit": true}')
            writer.write_table(labels(7))

    uploads.put(labels(1, 2, 3))
    with pytest.raises(pa.ArrowInvalid, match="needs proof"):
        crash()
    with pytest.raises(pa.ArrowInvalid, match="has 1 rows, but 'rows' says 3"):
        crash(rows=3)
    with pytest.raises(pa.ArrowInvalid, match="after its commit"):
        commit_too_soon()
    assert uploads.read()["frame"].to_pylist() == [1, 2, 3]

    with uploads.open(labels(7).schema) as writer:
        writer.write_with_metadata(labels(7).to_batches()[0], b"\xff anything")
        writer.write_table(labels(8))
        writer.write_metadata(b'{"commit": true}')
    assert uploads.read()["frame"].to_pylist() == [7, 8]


@pytest.mark.parametrize("codec", [None, "lz4", "zstd"])
def test_large_and_view_types_are_stored_as_plain_ones(uploads, codec):
    dice = random.Random(codec)
    count = 3000

    def text():
        return None if dice.random() < 0.1 else "é" * dice.randrange(60)

    texts = [text() for _ in range(count)]
    blobs = [each and each.encode() for each in texts]
    lists = [None if dice.random() < 0.1 else [text() for _ in range(dice.randrange(3))] for _ in texts]
    structs = [{"words": words, "blob": each} for words, each in zip(lists, blobs, strict=True)]
    blobs = [None if each is None else each.encode() for each in texts]

    def table(string, binary, listed):
        columns = {
            "frame": pa.array(range(count)),
            "/labels:text": pa.array(texts, string),
            "/labels:blob": pa.array(blobs, binary),
            "/labels:list": pa.array(lists, listed(string)),
            "/labels:struct": pa.array(structs, pa.struct({"words": listed(string), "blob": binary})),
            "/labels:kind": pa.DictionaryArray.from_arrays(
                [1, 0] * (count // 2), pa.array(["a", "b" * 20], string)
            ),
        }
        return pa.table(columns).slice(3)

    uploads.put(table(pa.string(), pa.binary(), pa.list_))
    expected = uploads.read()
    assert expected["/labels:list"].to_pylist() == lists[3:]
    for types in [
        (pa.large_string(), pa.large_binary(), pa.large_list),
        (pa.string_view(), pa.binary_view(), pa.list_view),
        (pa.string_view(), pa.large_binary(), pa.large_list_view),
    ]:
        uploads.put(table(*types), pa.ipc.IpcWriteOptions(compression=codec))
        stored = uploads.read()
        assert (stored.schema, stored.to_pylist()) == (expected.schema, expected.to_pylist())


def test_large_text_corrects_a_property_that_the_sdk_wrote(uploads, name):
    uploads.put(pa.table({"/__properties/run:task": pa.array(["new"], pa.large_string())}))
    assert len(uploads.flight.tickets(dataset=name, where="property:run:task = 'new'")) == 1


@pytest.mark.parametrize("codec", [None, "zstd"])
def test_dictionaries_grow_by_deltas_and_are_replaced(uploads, codec):
    words = [f"word {n}" for n in range(40)]
    dictionaries = [words[:n] for n in range(1, 40, 3)] + [["other"], ["other", "last"]]
    parts = [pa.DictionaryArray.from_arrays([0, len(each) - 1], each) for each in dictionaries]
    table = pa.table({"frame": range(2 * len(parts)), "/labels:phase": pa.chunked_array(parts)})
    uploads.put(table, pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True, compression=codec))
    assert uploads.read()["/labels:phase"].to_pylist() == [
        [each] for each in table["/labels:phase"].to_pylist()
    ]


def test_a_small_message_cannot_expand_without_limit(uploads):
    megabyte = pa.array(["x" * (1 << 20)], pa.string_view())
    views = pa.py_buffer(megabyte.buffers()[1].to_pybytes()[:16] * 4000)
    shared = pa.Array.from_buffers(pa.string_view(), 4000, [None, views, megabyte.buffers()[2]])
    with pytest.raises(pa.ArrowException, match=r"heap|memory"):
        uploads.put(pa.table({"frame": range(4000), "/labels:text": shared}))

    zeros = pa.repeat(pa.scalar(0, pa.int64()), 1 << 20)
    wide = pa.table({"frame": zeros} | {f"/labels:{n}": zeros for n in range(70)})
    with pytest.raises(pa.ArrowException, match="at most 512 MiB"):
        uploads.put(wide, pa.ipc.IpcWriteOptions(compression="zstd"))


@pytest.mark.parametrize("compressible", [True, False])
def test_the_sdk_reads_large_blobs_whether_or_not_they_compress(uploads, reelhouse, name, compressible):
    blobs = [bytes(300_001) if compressible else random.Random(n).randbytes(300_001) for n in range(3)]
    uploads.put(pa.table({"frame": range(3), "/labels:blob": blobs}))
    dataset = reelhouse.client().get_dataset(name)
    rows = dataset.filter_contents("/labels").reader("frame").sort("frame").to_arrow_table()
    assert rows["/labels:blob"].to_pylist() == [[blob] for blob in blobs]
    manifest = dataset._manifest().to_arrow_table().to_pylist()
    size = next(row["rerun_size_bytes"] for row in manifest if row["rerun_layer_name"] == "labels")
    assert (size < 100_000) == compressible
