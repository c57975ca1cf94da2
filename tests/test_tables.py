"""Tables are real Lance datasets, and one write stream is one commit."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc
import lance
import pyarrow as pa
import pytest
from rerun.catalog import AlreadyExistsError

from checks import arrow, raises_status
from harness import EXAMPLES
from harness.raw import encode

APPEND, OVERWRITE, UPDATE = 1, 2, 4
KEY = pa.field("id", pa.int64(), metadata={"rerun:is_table_index": "true"})
SCHEMA = pa.schema([KEY, ("label", pa.string()), ("score", pa.float64())])


def batch(*ids, label="new"):
    return pa.record_batch([ids, [label] * len(ids), [float(id) for id in ids]], SCHEMA)


def labels(table):
    return sorted((row["id"], row["label"]) for row in arrow(table.reader()).to_pylist())


def message(rows, mode):
    return {"dataframe_part": encode(pa.table(rows)), "insert_mode": mode}


@pytest.fixture
def table(client, name):
    table = client.create_table(name, SCHEMA)
    table.append(batch(1, 2, label="old"))
    return table


@pytest.fixture
def lance_options(s3):
    options = {key.lower(): value for key, value in s3.env().items()}
    return options | {"aws_endpoint": options.pop("aws_endpoint_url"), "allow_http": "true"}


def test_a_new_table_is_empty_and_keeps_its_schema(client, name):
    table = client.create_table(name, SCHEMA)

    assert labels(table) == []
    assert table.arrow_schema().field("id").equals(KEY, check_metadata=True)
    assert name in client.table_names()
    with pytest.raises(AlreadyExistsError):
        client.create_table(name, SCHEMA)
    table.delete()
    assert name not in client.table_names()


def test_append_and_upsert(table):
    table.append(batch(3))
    table.upsert(batch(2, 4, label="upserted"))
    assert labels(table) == [(1, "old"), (2, "upserted"), (3, "new"), (4, "upserted")]


def test_update_changes_only_the_given_columns_of_matching_rows(server, table):
    list(
        server.raw().send("WriteTable", table.id, [message({"id": [2, 9], "label": ["edited"] * 2}, UPDATE)])
    )

    assert arrow(table.reader()).sort_by("id").to_pydict() == {
        "id": [1, 2],
        "label": ["old", "edited"],
        "score": [1.0, 2.0],
    }


def test_an_overwrite_in_three_batches_keeps_all_three_in_one_commit(table, lance_options):
    def version():
        return lance.dataset(table.storage_url, storage_options=lance_options).version

    before = version()
    table.overwrite([batch(7), batch(8), batch(9)])

    assert labels(table) == [(7, "new"), (8, "new"), (9, "new")]
    assert version() == before + 1


@pytest.mark.parametrize("mode", [APPEND, OVERWRITE])
def test_a_stream_that_breaks_off_changes_nothing(server, table, mode):
    sent, done = Event(), Event()

    def requests():
        yield from (message(batch(id), mode) for id in (7, 8))
        sent.set()
        done.wait(60)

    call = server.raw().send("WriteTable", table.id, requests())
    assert sent.wait(60)
    assert labels(table) == [(1, "old"), (2, "old")]
    call.cancel()
    done.set()

    table.append(batch(3))
    assert labels(table) == [(1, "old"), (2, "old"), (3, "new")]


def test_a_stream_with_a_wrong_batch_changes_nothing(server, table):
    requests = [message(batch(7), APPEND), message({"id": ["seven"]}, APPEND)]
    with raises_status(grpc.StatusCode.INVALID_ARGUMENT):
        list(server.raw().send("WriteTable", table.id, requests))
    assert labels(table) == [(1, "old"), (2, "old")]


def test_concurrent_writers_lose_no_rows(server, table):
    raw = server.raw()
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda id: raw.call("WriteTable", table.id, **message(batch(id), APPEND)), range(3, 15))
        )
    assert [id for id, _ in labels(table)] == list(range(1, 15))


def test_a_large_table_streams(server, table):
    count = 400_000
    table.overwrite(pa.record_batch([pa.arange(0, count), ["x" * 20] * count, [0.5] * count], SCHEMA))

    replies = server.raw().call("ScanTable", table.id)

    assert len(replies) > 1
    assert table.reader().count() == count


def test_pylance_reads_our_table(table, lance_options):
    table.upsert(batch(2, 3))
    rows = lance.dataset(table.storage_url, storage_options=lance_options).to_table().sort_by("id")
    assert rows.to_pydict() == {"id": [1, 2, 3], "label": ["old", "new", "new"], "score": [1.0, 2.0, 3.0]}


@pytest.mark.parametrize("storage", ["disk", "s3"])
def test_a_table_written_by_pylance_registers(client, s3, lance_options, name, tmp_path, storage):
    url = s3.url(f"{name}/t.lance") if storage == "s3" else (tmp_path / "t.lance").as_uri()
    rows = pa.table(
        {
            "id": [1, 2],
            "tags": [["a", "b"], None],
            "pose": [{"x": 1.5, "name": "é"}, {"x": None, "name": ""}],
            "vector": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
            "at": pa.array([5, None], pa.timestamp("ns")),
        }
    )
    lance.write_dataset(rows, url, storage_options=lance_options)

    table = client.register_table(name, url)
    assert arrow(table.reader()).to_pylist() == rows.to_pylist()

    table.append(rows.to_batches())
    table.delete()
    assert lance.dataset(url, storage_options=lance_options).count_rows() == 4


def test_a_table_joins_the_segment_table(client, dataset, name):
    dataset.register_prefix(EXAMPLES.as_uri()).wait()
    notes = client.create_table(
        f"{name}_notes", pa.schema({"rerun_segment_id": pa.string(), "note": pa.string()})
    )
    notes.append(rerun_segment_id=["episode_3"], note=["slipped"])

    rows = arrow(dataset.segment_table(join_meta=notes)).to_pylist()

    assert [(row["property:run:success"], row["note"]) for row in rows if row["note"]] == [
        ([False], "slipped")
    ]


def test_an_upsert_replaces_every_stored_row_with_its_key(table):
    table.append(batch(1, label="again"))
    table.upsert([batch(1, label="first"), batch(1, label="last")])
    assert labels(table) == [(1, "last"), (1, "last"), (2, "old")]
