"""What a write acknowledged reads back exactly, and damage to one table stays with that table."""

import json
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import grpc
import lance
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import flight

from checks import raises_status
from harness.raw import RawClient, decode, encode

APPEND, OVERWRITE, UPSERT = 1, 2, 3
KEY = pa.field("id", pa.int64(), metadata={"rerun:is_table_index": "true"})
LABEL = pa.dictionary(pa.int8(), pa.string())


@pytest.fixture
def server(reelhouse):
    """These tests reach into the tables' folders, so they need the server that has them on disk."""
    return reelhouse


@pytest.fixture
def versions(server):
    return RawClient(server.port, "reelhouse.v1.VersionService")


def folder(table):
    return Path(unquote(urlparse(table.storage_url).path))


def rows(column, first=0):
    ids = pa.arange(first, first + len(column))
    return pa.record_batch([ids, column], pa.schema([KEY, ("value", column.type)]))


def batches(server, table):
    replies = server.raw().call("ScanTable", table.id)
    return [decode(reply.dataframe_part) for reply in replies]


def values(server, table):
    found = [row for batch in batches(server, table) for row in batch.to_pylist()]
    return [row["value"] for row in sorted(found, key=lambda row: row["id"])]


def compact(versions, table):
    assert versions.call("MaintainEntry", entry=table.name, compact=True).failures == []


def labels(prefix, count):
    return pa.array([f"{prefix}{i}" for i in range(count)]).dictionary_encode().cast(LABEL)


CONTACTS = pa.list_(pa.uint32())
DENSE = pa.array([[(row * 31 + k * 977) % 40_000 for k in range(32)] for row in range(2000)], CONTACTS)
VECTOR = pa.list_(pa.float32(), 2)
SHAPES = {
    "200 labels under int8 codes": [labels("a", 100), labels("b", 100)],
    "128 labels": [labels("a", 128), labels("a", 1)],
    "no labels": [pa.array([None, None], pa.string()).dictionary_encode().cast(LABEL), labels("a", 2)],
    "a long run of empty lists": [pa.concat_arrays([DENSE, pa.array([[]] * 70_000, CONTACTS)])],
    "empty lists in small writes": [DENSE, *[pa.array([[]] * 12_000, CONTACTS)] * 6],
    "vectors of nulls": [pa.array([[1, 2]], VECTOR), pa.array([[None, None], None], VECTOR)],
    "null structs around wide lists": [
        pa.array([{"images": [b"x" * 300]}, None, {"images": []}, {"images": [b"y" * 400, b""]}])
    ],
    "a null member of a null struct": [pa.array([{"a": 1, "b": None}, None])],
}
# A foreign table keeps its layout, and no layout that has fixed-size vectors holds this.
FOREIGN_REFUSES = "vectors of nulls"


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_that_lance_gets_wrong_survive_compaction(server, client, versions, name, shape):
    parts = SHAPES[shape]
    table = client.create_table(name, rows(parts[0]).schema)
    expected = []
    for part in parts:
        table.append(rows(part, len(expected)))
        expected += part.to_pylist()
    assert values(server, table) == expected

    compact(versions, table)

    read = table.reader().to_arrow_table()
    assert read.schema.field("value").type == parts[0].type
    assert [row["value"] for row in sorted(read.to_pylist(), key=lambda row: row["id"])] == expected
    assert lance.dataset(folder(table)).to_table().num_rows == len(expected)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if "null member" not in shape])
def test_the_same_shapes_in_a_table_that_pylance_made(server, client, name, tmp_path, shape):
    parts = SHAPES[shape]
    lance.write_dataset(rows(parts[0]).schema.empty_table(), tmp_path, data_storage_version="2.2")
    table = client.register_table(name, tmp_path.as_uri())
    expected = []
    for part in parts:
        if shape == FOREIGN_REFUSES and expected:
            with pytest.raises(ValueError, match="column 'value' exactly, so nothing was written"):
                table.append(rows(part, len(expected)))
        else:
            table.append(rows(part, len(expected)))
            expected += part.to_pylist()
    assert values(server, table) == expected


def test_a_pandas_categorical_without_labels_is_null(server, client, name):
    table = client.create_table(name, pa.schema([KEY, ("value", LABEL)]))
    empty = pa.table(rows(pa.array(pd.Categorical([None, None]))))
    server.raw().call("WriteTable", table.id, dataframe_part=encode(empty), insert_mode=APPEND)
    assert values(server, table) == [None, None]


def test_a_categorical_keeps_the_order_of_its_labels(server, client, versions, name):
    def grades(given, order):
        return pa.array(pd.Categorical(given, order, ordered=True))

    first = rows(grades(["high", "low"], ["low", "high", "extreme"]))
    table = client.create_table(name, first.schema)
    table.append(first)
    table.append(rows(grades(["medium"], ["low", "medium", "high"]), 2))
    compact(versions, table)

    ticket = flight.Ticket(json.dumps({"table": name, "where": "id > 0"}))
    filtered = flight.connect(f"grpc://127.0.0.1:{server.port}").do_get(ticket).read_all()
    for read in (batches(server, table)[0].slice(1), filtered):
        column = read.to_pandas()["value"]
        assert list(column) == ["low", "medium"]
        assert list(column.cat.categories) == ["low", "medium", "high", "extreme"]


def test_a_table_at_a_url_returns_the_schema_that_it_was_given(server, client, name, tmp_path):
    written = rows(labels("a", 128))
    table = client.create_table(name, written.schema, url=(tmp_path / "t.lance").as_uri())
    table.append(written)
    assert table.arrow_schema().field("value").type == LABEL
    assert values(server, table) == written["value"].to_pylist()


def test_stored_dictionaries_are_rewritten_before_they_are_compacted(server, client, versions, name):
    """Reelhouse 0.1.0 stored them as pylance does here."""
    table = client.create_table(name, rows(labels("a", 1)).schema)
    lance.write_dataset(rows(labels("a", 100)), folder(table), mode="overwrite")
    lance.write_dataset(rows(labels("b", 100), 100), folder(table), mode="append")
    expected = labels("a", 100).to_pylist() + labels("b", 100).to_pylist()

    compact(versions, table)

    assert values(server, table) == expected
    assert table.arrow_schema().field("value").type == LABEL
    assert lance.dataset(folder(table)).to_table()["value"].to_pylist() == expected


def test_what_pylance_commits_to_a_managed_table_is_kept(server, client, versions, name):
    table = client.create_table(name, rows(pa.array(["a"])).schema)
    table.append(rows(pa.array(["a"])))
    lance.write_dataset(rows(pa.array(["b"]), 1), folder(table), mode="append")
    assert values(server, table) == ["a", "b"]
    table.append(rows(pa.array(["c"]), 2))
    assert values(server, table) == ["a", "b", "c"]

    theirs = lance.dataset(folder(table))
    theirs.add_columns({"gone": "id", "twice": "id * 2"})
    theirs.drop_columns(["gone"])
    theirs.cleanup_old_versions(pd.Timedelta(0))
    theirs.create_scalar_index("id", "BTREE")
    partial = encode(pa.table({"id": [1, 3], "twice": [20, 60]}))
    server.raw().call("WriteTable", table.id, dataframe_part=partial, insert_mode=UPSERT)
    compact(versions, table)

    expected = {"id": [0, 1, 2, 3], "value": ["a", "b", "c", None], "twice": [0, 20, 4, 60]}
    assert table.reader().sort("id").to_pydict() == expected
    assert lance.dataset(folder(table)).to_table(filter="id = 2")["value"].to_pylist() == ["c"]


def test_a_foreign_table_whose_columns_were_changed_takes_rows(client, name, tmp_path):
    theirs = lance.write_dataset(pa.table({"a": [1], "b": ["x"], "c": [10]}), tmp_path)
    table = client.register_table(name, tmp_path.as_uri())
    theirs.drop_columns(["b"])
    table.append(a=[2], c=[20])
    assert table.reader().sort("a").to_pydict() == {"a": [1, 2], "c": [10, 20]}
    table.overwrite(a=[3], c=[30])
    assert table.reader().to_pydict() == {"a": [3], "c": [30]}


def test_batches_stay_under_4_mib_however_well_they_compress(server, client, name, tmp_path):
    column = pa.array(["small"] * 100 + ['{"state": "' + "idle " * 220 + '"}'] * 10_000)
    lance.write_dataset(rows(column), tmp_path, data_storage_version="2.2")
    managed = client.create_table(name, rows(column).schema)
    managed.append(rows(column))
    for table in (managed, client.register_table(f"{name}_foreign", tmp_path.as_uri())):
        replies = server.raw().call("ScanTable", table.id)
        assert max(reply.ByteSize() for reply in replies) < 4 << 20
        assert values(server, table) == column.to_pylist()


def test_small_appends_keep_their_order_in_few_fragments(server, client, name):
    table = client.create_table(name, rows(pa.array([0])).schema)
    for number in range(100):
        table.append(rows(pa.array([number]), number))
    assert pa.concat_tables(batches(server, table))["value"].to_pylist() == list(range(100))
    assert len(lance.dataset(folder(table)).get_fragments()) <= 16


def damage(path, offset):
    with path.open("r+b") as file:
        file.seek(offset, 2 if offset < 0 else 0)
        file.write(bytes(16))


def test_a_changed_byte_is_an_error_and_restore_goes_back_before_it(server, client, versions, name):
    table = client.create_table(name, rows(pa.array([0.5])).schema)
    table.append(rows(pa.array([0.5])))
    before = set(folder(table).glob("data/*"))
    table.append(rows(pa.array([n / 7 for n in range(100)]), 1))
    (newest,) = set(folder(table).glob("data/*")) - before
    damage(newest, 200)

    with raises_status(grpc.StatusCode.INVALID_ARGUMENT, name, "checksum"):
        values(server, table)
    assert "checksum" in versions.call("VerifyStorage", entry=name).problems[0]
    assert "checksum" in versions.call("MaintainEntry", entry=name, compact=True).failures[0]
    history = versions.call("GetHistory", dataset=name).revisions
    assert [(each.revision, each.rows) for each in history] == [(3, 101), (2, 1), (1, 0)]
    with raises_status(grpc.StatusCode.INVALID_ARGUMENT, "Version 3 cannot be read"):
        versions.call("RestoreRevision", dataset=name, revision=3)

    assert versions.call("RestoreRevision", dataset=name, revision=2).revision == 4
    table.append(rows(pa.array([1.5]), 1))
    assert values(server, table) == [0.5, 1.5]


def test_restore_brings_back_the_schema_too(server, client, versions, name):
    table = client.create_table(name, rows(labels("a", 2)).schema)
    table.append(rows(labels("a", 2)))
    server.raw().call(
        "WriteTable", table.id, dataframe_part=encode(pa.table({"other": [1]})), insert_mode=OVERWRITE
    )

    versions.call("RestoreRevision", dataset=name, revision=2)

    assert batches(server, table)[0].schema.field("value").type == LABEL
    assert values(server, table) == ["a0", "a1"]


def test_a_table_that_aborts_lance_fails_alone(server, client, versions, name, tmp_path):
    healthy = client.create_table(f"{name}_healthy", rows(pa.array([0])).schema)
    healthy.append(rows(pa.array([0])))
    # A foreign table has no checksums that would keep the damage from Lance.
    table = client.create_table(name, rows(pa.array([0])).schema, url=(tmp_path / "t.lance").as_uri())
    table.append(rows(pa.array([1, 5, 7])))
    damage(next(folder(table).glob("data/*")), -63)

    with raises_status(grpc.StatusCode.INVALID_ARGUMENT, f"Table '{name}'", "signal"):
        values(server, table)

    assert values(server, healthy) == [0]
    assert name in versions.call("VerifyStorage", entry=name).problems[0]
    table.delete()


def test_an_unreadable_table_does_not_fail_the_listing(server, client, name, tmp_path):
    lance.write_dataset(pa.table({"a": [1]}), tmp_path / "t.lance")
    table = client.register_table(name, (tmp_path / "t.lance").as_uri())
    shutil.rmtree(tmp_path / "t.lance")

    listed = flight.connect(f"grpc://127.0.0.1:{server.port}").list_flights()

    (info,) = [info for info in listed if json.loads(info.descriptor.command).get("table") == name]
    assert b"not found" in info.schema.metadata[b"reelhouse:error"]
    table.delete()
