"""A robot that streams its speed with the stock SDK, and what arrives of it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import rerun as rr
from rerun.catalog import CatalogClient

from harness.processes import wait_until

SPEED = "/speed:Scalars:scalars"


@contextmanager
def robot(port: int, application: str) -> Iterator[rr.RecordingStream]:
    stream = rr.RecordingStream(application, recording_id="run")
    stream.connect_grpc(f"rerun+http://127.0.0.1:{port}/proxy")
    try:
        yield stream
    finally:
        stream.disconnect()


def drive(stream: rr.RecordingStream, frames: Iterable[int]) -> None:
    for frame in frames:
        stream.set_time("frame", sequence=frame)
        stream.log("speed", rr.Scalars(frame))
        if frame % 5 == 0:
            stream.flush()
    stream.flush()


def speeds(client: CatalogClient, name: str) -> list[float]:
    if name not in client.dataset_names():
        return []
    dataset = client.get_dataset(name)
    if SPEED not in dataset.schema().to_arrow().names:
        return []
    return [cell[0] for cell in dataset.reader("frame").sort("frame").to_pydict()[SPEED]]


def await_speeds(client: CatalogClient, name: str, count: int) -> None:
    wait_until(lambda: speeds(client, name) == list(range(count)) or None, f"{count} rows")


def segment(client: CatalogClient, name: str) -> Any:
    [row] = pa.table(client.get_dataset(name).segment_table()).to_pylist()
    return row
