"""Rows over Flight, and a dataset after `optimize`, against the stock SDK on `rerun server`."""

import argparse
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from rerun.catalog import DatasetEntry

from harness import Peer, Reelhouse, Server
from harness.flight import Flight
from measure import Usage, duration, train, turn_about
from shapes import DATA, DEMONSTRATION_FRAMES, Shapes

BATCH, WINDOW = 64, 10

Read = Callable[[], list[pa.Table]]
Values = dict[str, list[int]]


@dataclass(frozen=True)
class Job:
    name: str
    goal: float
    shape: Callable[[Shapes], Path]
    # Given our server, our dataset and the peer's, makes our read and the peer's.
    prepare: Callable[[Flight, DatasetEntry, DatasetEntry], tuple[Read, Read]]
    # Calls for the JVM to compile its code, which a time limit does not ensure on a busy machine.
    warm_up: int = 3


def random_batches(segments: list[str], seed: int) -> Iterator[list[tuple[str, Values]]]:
    """The frames of each batch's images, and those of the windows of joint states that lead up to them."""
    random = np.random.default_rng(seed)
    while True:
        images: dict[str, set[int]] = defaultdict(set)
        joints: dict[str, set[int]] = defaultdict(set)
        per_segment = DEMONSTRATION_FRAMES - WINDOW
        for sample in random.choice(len(segments) * per_segment, BATCH, replace=False).tolist():
            segment, frame = segments[sample // per_segment], WINDOW + sample % per_segment
            images[segment].add(frame)
            joints[segment].update(range(frame - WINDOW + 1, frame + 1))
        yield [
            (entity, {segment: sorted(frames) for segment, frames in wanted.items()})
            for entity, wanted in (("/camera", images), ("/joints", joints))
        ]


def flight_batches(flight: Flight, dataset: DatasetEntry, seed: int = 0) -> Read:
    # A loader pins its revision once, as examples/torch_loader.py does.
    ticket = flight.tickets(dataset=dataset.name)[0]
    pinned = {key: ticket[key] for key in ("dataset_id", "revision")}
    batches = random_batches(sorted(dataset.segment_ids()), seed)
    return lambda: [
        flight.get(**pinned, index="frame", fill_latest_at=True, entities=[entity], values=values)
        for entity, values in next(batches)
    ]


def stock_batches(dataset: DatasetEntry, seed: int = 0) -> Read:
    def read(entity: str, values: Values) -> pa.Table:
        view = dataset.filter_contents([entity]).filter_segments(list(values))
        frames: Any = {segment: np.array(times) for segment, times in values.items()}
        return view.reader(index="frame", using_index_values=frames, fill_latest_at=True).to_arrow_table()

    batches = random_batches(sorted(dataset.segment_ids()), seed)
    return lambda: [read(*part) for part in next(batches)]


def samples(flight: Flight, ours: DatasetEntry, theirs: DatasetEntry) -> tuple[Read, Read]:
    return flight_batches(flight, ours), stock_batches(theirs)


def read_stock(dataset: DatasetEntry, fill: bool = False) -> list[pa.Table]:
    return [dataset.reader(index="frame", fill_latest_at=fill).to_arrow_table()]


def scan(fill: bool, flight: Flight, ours: DatasetEntry, theirs: DatasetEntry) -> tuple[Read, Read]:
    name = ours.name
    return (
        lambda: [flight.get(dataset=name, index="frame", fill_latest_at=fill)],
        partial(read_stock, theirs, fill),
    )


def optimized(flight: Flight, ours: DatasetEntry, theirs: DatasetEntry) -> tuple[Read, Read]:
    flight.act("optimize", dataset=ours.name)
    return partial(read_stock, ours), partial(read_stock, theirs)


JOBS = [
    Job(f"Random batch of {BATCH} samples", 10, Shapes.demonstrations, samples, warm_up=2000),
    Job("Scan of scalars, filled", 3, Shapes.signals, partial(scan, True)),
    Job("Scan of scalars, not filled", 3, Shapes.signals, partial(scan, False)),
    Job("Stock SDK's read of 50,000 chunks, after optimize", 5, Shapes.small_chunks, optimized),
]


def check_equal(ours: Read, theirs: Read) -> None:
    order = [("rerun_segment_id", "ascending"), ("frame", "ascending")]
    for mine, other in zip(ours(), theirs(), strict=True):
        mine, other = mine.sort_by(order), other.sort_by(order)
        if not mine.num_rows or not all(mine[name].equals(other[name]) for name in other.column_names):
            raise RuntimeError("The two answers differ")


def register(server: Server, folder: Path) -> DatasetEntry:
    dataset = server.client().create_dataset(folder.name, exist_ok=True)
    if not dataset.segment_ids():
        dataset.register_prefix(folder.as_uri() + "/").wait()
    return dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the jobs to run")
    parser.add_argument("--size", type=float, default=1, help="scales the number of recordings")
    parser.add_argument("--seconds", type=float, default=6, help="for which to time each job")
    arguments = parser.parse_args()
    shapes = Shapes(2, arguments.size)
    DATA.mkdir(exist_ok=True)
    train()
    with (
        tempfile.TemporaryDirectory() as folder,
        Reelhouse(Path(folder, "reelhouse"), "--allow", DATA) as server,
        Peer(Path(folder, "peer")) as peer,
    ):
        print("Times are Reelhouse / rerun server. CPU is that of the server and the client together.\n")
        print("| Job | Time | Faster | Goal | CPU | Less CPU |\n|---|---|---|---|---|---|")
        for job in JOBS:
            if not re.search(arguments.only, job.name):
                continue
            datasets = [register(each, job.shape(shapes)) for each in (server, peer)]
            reads = job.prepare(Flight(server.port), *datasets)
            check_equal(*reads)
            for _ in range(job.warm_up):
                reads[0]()
            # Both servers are children of this process, and each is idle in the other's turn.
            usage = Usage(os.getpid())
            ours, theirs = turn_about([(read, usage) for read in reads], arguments.seconds, 3)
            print(
                f"| {job.name} | {duration(ours.seconds)} / {duration(theirs.seconds)}"
                f" | {theirs.seconds / ours.seconds:.1f}x | {job.goal}x"
                f" | {duration(ours.cpu_seconds)} / {duration(theirs.cpu_seconds)}"
                f" | {theirs.cpu_seconds / ours.cpu_seconds:.1f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
