"""What is timed. Each job is set up on one server, and gives a call and a way to check its answer."""

import copy
import hashlib
import itertools
import random
import sys
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from datafusion import col
from rerun.catalog import DatasetEntry

import wire
from harness import Peer, Server
from harness.flight import Flight
from harness.raw import decode
from measure import Elapsed, seconds
from rows import BATCH, flight_batches, stock_batches
from shapes import CAMERA_FRAMES, EPISODE_FRAMES, LAYERS, Shapes, segment_id

WRITES_PER_TABLE = 50
CHUNKS_PER_FETCH = 32

Shape = Callable[[Shapes], Path]
PlanMethod = Literal["QueryDataset", "FindChunks"]
Prepared = tuple[Callable[[], object], Callable[[], object]]
"""The call to time, and one whose result must be equal on both servers."""


class Target:
    """A server with its clients. It registers each shape when a job first needs it."""

    def __init__(self, server: Server, shapes: Shapes) -> None:
        self.server, self.shapes = server, shapes
        self.client, self.raw = server.client(), server.raw()
        self.datasets: dict[Shape, DatasetEntry] = {}

    def on_copy(self, number: int) -> "Target":
        """The same clients, with other files and datasets. Jobs also vary their arguments by the copy."""
        other = copy.copy(self)
        other.shapes, other.datasets = replace(self.shapes, copy=number), {}
        return other

    @property
    def seed(self) -> int:
        return 100 * self.shapes.seed + self.shapes.copy

    def new_dataset(self) -> DatasetEntry:
        return self.client.create_dataset(uuid.uuid4().hex)

    def register(self, shape: Shape, dataset: DatasetEntry) -> DatasetEntry:
        folder = shape(self.shapes)
        for layer in LAYERS if shape is Shapes.layered else [""]:
            dataset.register_prefix((folder / layer).as_uri(), layer or None).wait()
        return dataset

    def dataset(self, shape: Shape) -> DatasetEntry:
        if shape not in self.datasets:
            self.datasets[shape] = self.register(shape, self.new_dataset())
        return self.datasets[shape]


@dataclass(frozen=True)
class Job:
    """`goal` is the least ratio of the peer's `metric` to ours, once both are warm.

    A job with a `limit_seconds` has that as its goal in every regime, whatever the peer takes.
    """

    name: str
    goal: float
    shape: Shape | None
    setup: Callable[..., Prepared]
    metric: Literal["time", "cpu"] = "time"
    limit_seconds: float | None = None

    def prepare(self, target: Target) -> Prepared:
        return self.setup(target, self.shape) if self.shape else self.setup(target)


def _sorted(table: pa.Table, *keys: str) -> pa.Table:
    return table.select(sorted(table.column_names)).sort_by([(key, "ascending") for key in keys])


def _segments(dataset: DatasetEntry) -> pa.Table:
    return _sorted(dataset.segment_table().drop("rerun_last_updated_at").to_arrow_table(), "rerun_segment_id")


def _register(target: Target, shape: Shape) -> Prepared:
    def call() -> Elapsed:
        """The schema counts, since one server merges it as it registers and the other when asked."""
        dataset = target.new_dataset()
        ask_for_schema = wire.drain(target.raw, "GetDatasetSchema", dataset.id, b"")
        elapsed = seconds(lambda: (target.register(shape, dataset), ask_for_schema()))
        if target.datasets.setdefault(shape, dataset) is not dataset:
            dataset.delete()
        return Elapsed(elapsed)

    return call, lambda: _segments(target.dataset(shape))


def _plan_request(target: Target, method: PlanMethod, start: int | None, end: int | None) -> bytes:
    """Of everything without bounds, and of the latest at `end` without a start."""
    if method == "FindChunks":
        bounds: dict[str, Any] = {"start_inclusive": start, "end_inclusive": end}
        if start is None and end is not None:
            bounds.update(start_inclusive=end, fill_mode="FILL_MODE_LATEST_AT")
        return wire.find(target.raw, range={"timeline": "frame", "segments": wire.ALL, **bounds})
    if end is None:
        return wire.query(target.raw)
    if start is None:
        return wire.query(target.raw, query={"latest_at": {"index": _FRAME, "at": end}})
    bounds = {"start": start, "end": end}
    return wire.query(target.raw, query={"range": {"index": _FRAME, "index_range": bounds}})


def _plan(
    method: PlanMethod, kind: Literal["all", "range", "latest"], target: Target, shape: Shape
) -> Prepared:
    dataset = target.dataset(shape)
    frame = 70 + 7 * target.shapes.copy + (method == "FindChunks")
    start, end = {"all": (None, None), "range": (frame - 30, frame), "latest": (None, frame)}[kind]
    message = _plan_request(target, method, start, end)

    def check() -> object:
        if kind == "latest":
            # Either server may choose more chunks than a latest-at needs, so the rows are compared.
            rows = dataset.reader("frame", fill_latest_at=True).filter(col("frame") == frame)
            return _sorted(rows.to_arrow_table(), "rerun_segment_id")
        return sorted(wire.rows(target.raw, method, dataset.id, message)["chunk_id"].to_pylist())

    return wire.drain(target.raw, method, dataset.id, message), check


def _segment_table(target: Target, shape: Shape) -> Prepared:
    dataset = target.dataset(shape)
    return wire.drain(target.raw, "ScanSegmentTable", dataset.id, b""), lambda: _segments(dataset)


def _manifest(target: Target, shape: Shape) -> Prepared:
    dataset = target.dataset(shape)
    fields: dict[str, Any] = {"segment_id": {"id": segment_id(0)}, "client_meta": wire.CLIENT}

    def check() -> object:
        parts = target.raw.call("GetRrdManifest", dataset.id, **fields)
        table = pa.concat_tables(decode(part.rrd_manifest.data) for part in parts)
        return _sorted(table.drop_columns("chunk_key"), "chunk_id").to_pydict()

    message = wire.request(target.raw, "GetRrdManifest", **fields)
    return wire.drain(target.raw, "GetRrdManifest", dataset.id, message), check


def fetch_everything(shape: Shape, target: Target) -> bytes:
    plan = wire.stub(target.raw, "FindChunks", target.dataset(shape).id)
    return wire.fetch_request(plan(wire.everything(target.raw)))


def _digest(target: Target, message: bytes) -> list[bytes]:
    """A hash of each fetched chunk's last column. The peer encodes chunks again, so bytes differ."""
    digests = []
    for reply in wire.stub(target.raw, "FetchChunks")(message):
        for chunk in target.raw.response_class("FetchChunks").FromString(reply).chunks:
            table = decode(chunk)
            values = table[max(table.column_names, key=lambda name: (table[name].nbytes, name))].chunk(0)
            while hasattr(values, "values"):
                values = values.values
            text = values.to_numpy().tobytes() if pa.types.is_primitive(values.type) else str(values).encode()
            digests.append(hashlib.sha1(table.schema.metadata[b"rerun:id"] + text).digest())
    return sorted(digests)


def _fetch(target: Target, shape: Shape) -> Prepared:
    message = fetch_everything(shape, target)
    return wire.drain(target.raw, "FetchChunks", None, message), partial(_digest, target, message)


def _fetch_in_parts(target: Target, shape: Shape) -> Prepared:
    plan = wire.rows(target.raw, "QueryDataset", target.dataset(shape).id, wire.query(target.raw))
    messages = wire.fetch_requests(target.raw, plan, CHUNKS_PER_FETCH)
    calls = [wire.drain(target.raw, "FetchChunks", None, message) for message in messages]
    return (
        lambda: sum(call() for call in calls),
        lambda: sorted(digest for message in messages for digest in _digest(target, message)),
    )


def _sample_request(target: Target, method: PlanMethod, segment: str, frame: int) -> bytes:
    if method == "QueryDataset":
        latest = {"latest_at": {"index": _FRAME, "at": frame}}
        return wire.query(target.raw, segment_ids=[{"id": segment}], query=latest)
    values = [{"segment_id": {"id": segment}, "values": [frame]}]
    return wire.find(
        target.raw, samples={"timeline": "frame", "segments": values, "fill_mode": "FILL_MODE_LATEST_AT"}
    )


def _samples(method: PlanMethod, count: int, clients: int, target: Target, shape: Shape) -> Prepared:
    """A call plans and fetches `count` samples, one at a time on each client."""
    dataset = target.dataset(shape)
    segments, frames = (10, CAMERA_FRAMES) if shape is Shapes.camera else (1000, EPISODE_FRAMES)
    choose = random.Random(f"{target.seed} {method} {count}").randrange
    picks = [(segment_id(choose(target.shapes.count(segments))), choose(frames)) for _ in range(2000)]
    messages = itertools.cycle([_sample_request(target, method, *pick) for pick in picks])
    plan, fetch = wire.stub(target.raw, method, dataset.id), wire.stub(target.raw, "FetchChunks")
    each = map if clients == 1 else ThreadPoolExecutor(clients).map

    def sample(_: int) -> int:
        return sum(map(len, fetch(wire.fetch_request(plan(next(messages))))))

    def check() -> object:
        values = {segment: np.array([frame]) for segment, frame in picks[:20]}
        frame = dataset.reader("frame", using_index_values=values, fill_latest_at=True)
        return _sorted(frame.to_arrow_table(), "rerun_segment_id")

    return lambda: sum(each(sample, range(count))), check


def _batches(target: Target, shape: Shape) -> Prepared:
    """The peer has no Flight, so it is read with the stock SDK."""
    dataset = target.dataset(shape)
    if isinstance(target.server, Peer):
        reader = partial(stock_batches, dataset, target.seed)
    else:
        reader = partial(flight_batches, Flight(target.server.port), dataset, target.seed)

    def check() -> object:
        tables = [_sorted(table, "rerun_segment_id", "frame") for table in reader()()]
        return [table.to_pydict() for table in tables]

    return reader(), check


def _reader(query: Callable[[DatasetEntry], Any], target: Target, shape: Shape) -> Prepared:
    dataset = target.dataset(shape)

    def call() -> pa.Table:
        return query(dataset).to_arrow_table()

    return call, lambda: _sorted(call(), "rerun_segment_id", "frame")


def _table(mode: Literal["scan", "append", "upsert"], rows: int, target: Target) -> Prepared:
    key = pa.field("id", pa.int64(), metadata={"rerun:is_table_index": "true"})
    schema = pa.schema([key, ("score", pa.float64()), ("label", pa.string())])
    scores = np.random.default_rng(target.seed).random(rows)
    batch = pa.record_batch(
        [np.arange(rows), scores, [f"label {i % 97}" for i in range(rows)]], schema=schema
    )

    def filled() -> Any:
        table = target.client.create_table("t" + uuid.uuid4().hex, schema)
        if mode != "append":
            table.append(batch)
        return table

    def act(table: Any) -> object:
        return (
            table.reader().to_arrow_table() if mode == "scan" else getattr(table, mode)(batch.slice(0, 1000))
        )

    def check() -> object:
        act(table := filled())
        return _sorted(table.reader().to_arrow_table(), "id")

    def tables() -> Iterator[Any]:
        """A write costs more with each before it, so both servers start a new table equally often."""
        while True:
            yield from itertools.repeat(filled(), sys.maxsize if mode == "scan" else WRITES_PER_TABLE)

    turns = tables()
    next(turns)
    return lambda: Elapsed(seconds(partial(act, next(turns)))), check


def _catalog(method: str, target: Target, **fields: Any) -> Prepared:
    dataset = target.client.create_dataset("catalog", exist_ok=True)
    entry = None if method == "FindEntries" else dataset.id
    call = wire.drain(target.raw, method, entry, wire.request(target.raw, method, **fields))
    return call, lambda: target.client.get_dataset("catalog").name


def _full(dataset: DatasetEntry) -> Any:
    return dataset.reader("frame")


def _one_joint(dataset: DatasetEntry) -> Any:
    return dataset.filter_contents("/arm/joint3").reader("frame").filter(col("frame").between(40, 50))


def _one_segment(dataset: DatasetEntry) -> Any:
    return dataset.filter_segments(segment_id(0)).reader("frame", fill_latest_at=True)


def _window(dataset: DatasetEntry) -> Any:
    return dataset.reader("frame").filter(col("frame").between(9000, 9400))


def _one_frame(dataset: DatasetEntry) -> Any:
    return dataset.reader("frame", fill_latest_at=True).filter(col("frame") == 77)


_FRAME = {"timeline": {"name": "frame"}}
_METHODS: list[PlanMethod] = ["QueryDataset", "FindChunks"]

JOBS = [
    Job("Register 1,000 episodes", 8, Shapes.episodes, _register),
    Job("Register 50,000 chunks", 3, Shapes.small_chunks, _register),
    *(
        job
        for method in _METHODS
        for job in [
            Job(f"Plan everything, {method}", 5, Shapes.episodes, partial(_plan, method, "all")),
            Job(f"Plan a range, {method}", 5, Shapes.episodes, partial(_plan, method, "range")),
            Job(f"Plan latest-at, {method}", 5, Shapes.episodes, partial(_plan, method, "latest")),
        ]
    ),
    Job("Segment table", 30, Shapes.episodes, _segment_table),
    Job("Open a segment of 50,000 chunks", 3, Shapes.small_chunks, _manifest),
    Job("Fetch 50,000 small chunks", 30, Shapes.small_chunks, _fetch, "cpu"),
    Job("Fetch 1 GB of frames, 32 to a request", 2, Shapes.camera, _fetch_in_parts, "cpu"),
    *(Job(f"200 samples, {m}", 2, Shapes.episodes, partial(_samples, m, 200, 1), "cpu") for m in _METHODS),
    Job(f"Flight batch of {BATCH} samples", 10, Shapes.demonstrations, _batches),
    Job("Table: append 1,000 rows", 0, None, partial(_table, "append", 1000), limit_seconds=0.02),
    Job("Table: upsert 1,000 of 100,000", 0, None, partial(_table, "upsert", 100_000), limit_seconds=0.02),
    Job("Table: scan 1,000,000 rows", 1, None, partial(_table, "scan", 1_000_000)),
]

# Other shapes of data and other clients. They are timed only warm, since the jobs above take their paths.
MORE_JOBS = [
    Job("Register wide rows", 2, Shapes.wide, _register),
    Job("Register five layers", 2, Shapes.layered, _register),
    Job("Register 500 schemas", 2, Shapes.own_paths, _register),
    Job("Plan latest-at, wide rows", 2, Shapes.wide, partial(_plan, "FindChunks", "latest")),
    Job("Plan latest-at, five layers", 2, Shapes.layered, partial(_plan, "FindChunks", "latest")),
    Job("Segment table, five layers", 5, Shapes.layered, _segment_table),
    Job("Open a segment of wide rows", 2, Shapes.wide, _manifest),
    Job("Fetch 1,000 episodes", 5, Shapes.episodes, _fetch, "cpu"),
    Job("Fetch 1 GB of frames at once", 2, Shapes.camera, _fetch, "cpu"),
    Job("160 samples, 16 clients", 2, Shapes.episodes, partial(_samples, "FindChunks", 160, 16), "cpu"),
    Job("20 camera samples", 2, Shapes.camera, partial(_samples, "FindChunks", 20, 1), "cpu"),
    Job("160 camera samples, 16 clients", 2, Shapes.camera, partial(_samples, "FindChunks", 160, 16), "cpu"),
    Job("reader(): one joint, 11 frames", 2, Shapes.episodes, partial(_reader, _one_joint)),
    Job("reader(): one segment", 2, Shapes.episodes, partial(_reader, _one_segment)),
    Job("reader(): window of 50,000 chunks", 2, Shapes.small_chunks, partial(_reader, _window)),
    Job("reader(): one camera frame each", 2, Shapes.camera, partial(_reader, _one_frame)),
    Job("reader(): all episodes", 1, Shapes.episodes, partial(_reader, _full)),
    Job("reader(): all 50,000 chunks", 1, Shapes.small_chunks, partial(_reader, _full)),
    Job("reader(): all wide rows", 1, Shapes.wide, partial(_reader, _full)),
    Job("reader(): all 1 GB of frames", 1, Shapes.camera, partial(_reader, _full)),
    *(
        Job(name, 0, None, setup, limit_seconds=0.001)
        for name, setup in [
            ("Version, the floor of a call", partial(_catalog, "Version")),
            ("Catalog: find by name", partial(_catalog, "FindEntries", filter={"name": "catalog"})),
            ("Catalog: read a dataset", partial(_catalog, "ReadDatasetEntry")),
        ]
    ),
]
