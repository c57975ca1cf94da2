"""One server on its default heap, under loads that together want more memory than it has.

pinned: 16 Flight clients read single segments of a pinned revision, through commits, forks and `maintain`.
images: 16 Flight clients read images, on a new server and again once it holds a large dataset and its forks.
chunks: four Flight clients read chunks of 200 MB at once.
everything: all heavy features at once. It fails if a caller sees anything worse than RESOURCE_EXHAUSTED,
or if a job never passes.
"""

import argparse
import itertools
import random
import re
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import rerun as rr

import wire
from harness import Reelhouse
from harness.chroma import chroma_client
from harness.command import Command
from harness.flight import Flight
from harness.recordings import noise, recording, write_episode, write_noise
from measure import duration, percentile, seconds, train

MIB = 1 << 20
READERS = 16
REFUSAL = re.compile(r"resource.?exhausted|resource has been exhausted|\b429\b|no room", re.IGNORECASE)


class Catalog:
    """Each dataset is made when it is first used, and its property gives its name."""

    def __init__(self, server: Reelhouse, folder: Path, segments: int, size: float) -> None:
        self.server, self.folder, self.segments, self.size = server, folder, segments, size
        self.client, self.raw = server.client(), server.raw()
        self.command = Command({"REELHOUSE_URL": server.url})
        self.episodes = [write_episode(folder / f"{score}.rrd", "r", score=score) for score in range(10)]

    def _create(self, name: str, urls: list[str], segments: int) -> str:
        dataset = self.client.create_dataset(name)
        for start in range(0, segments, 5000):
            numbers = range(start, min(start + 5000, segments))
            sources = [urls[number % len(urls)] for number in numbers]
            dataset.register(sources, segment_id=[f"s{number}" for number in numbers]).wait()
        return name

    @cached_property
    def large(self) -> str:
        return self._create("large", self.episodes, self.segments)

    @cached_property
    def images(self) -> str:
        """1.9 GB: 16 segments of 480 frames."""
        url = write_noise(self.folder / "images.rrd", "r", int(480 * self.size), MIB // 4)
        return self._create("images", [url], READERS)

    @cached_property
    def chunks(self) -> str:
        """Each segment is one chunk: of one row if its number is even, and else of 400."""
        urls = []
        for rows in (1, 400):
            with recording(path := self.folder / f"chunk{rows}.rrd", "r") as stream:
                blobs = [noise(row, int(200e6 * self.size) // rows) for row in range(rows)]
                frames = rr.TimeColumn("frame", sequence=range(rows))
                stream.send_columns("/noise", [frames], rr.EncodedImage.columns(blob=blobs))
            urls.append(path.as_uri())
        return self._create("chunks", urls, 4)

    @cached_property
    def logs(self) -> str:
        with recording(path := self.folder / "logs.rrd", "r") as stream:
            texts = [f"joint {line % 97} slipped at step {line}" for line in range(2000)]
            frames = rr.TimeColumn("frame", sequence=range(len(texts)))
            stream.send_columns("/log", [frames], rr.TextLog.columns(text=texts))
        name = self._create("logs", [path.as_uri()], max(1, int(100 * self.size)))
        self.command("index", "create", name, "/log:TextLog:text", "--text", "--timeline=frame")
        return name

    def read(self, dataset: str, segment: int) -> int:
        stream = Flight(self.server.port).open(dataset=dataset, index="frame", segments=[f"s{segment}"])
        return sum(batch.data.nbytes for batch in stream)

    def pinned_reader(self) -> Callable[[], None]:
        rows = Flight(self.server.port)
        [ticket] = rows.tickets(dataset=self.large, index="frame", segments=["s0"])

        def read() -> None:
            assert rows.get(**ticket | {"segments": [f"s{random.randrange(self.segments)}"]}).num_rows == 3

        return read

    def commit(self) -> None:
        dataset = self.client.get_dataset(self.large)
        dataset.register([self.episodes[0]], segment_id=[uuid.uuid4().hex]).wait()

    def fork(self) -> str:
        self.command("fork", self.large, name := f"fork-{uuid.uuid4().hex}")
        self.scan(name)
        return name

    def scan(self, dataset: str) -> None:
        wire.drain(self.raw, "ScanSegmentTable", self.client.get_dataset(dataset).id, b"")()


def read_at_once(catalog: Catalog, dataset: str, clients: int) -> str:
    started = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        total = sum(pool.map(partial(catalog.read, dataset), range(clients)))
    return f"{total / 1e9:.2f} GB in {duration(time.monotonic() - started)}"


def pinned(catalog: Catalog, _: float) -> bool:
    waits: list[float] = []
    done = threading.Event()

    def keep_reading(read: Callable[[], None]) -> None:
        while not done.is_set():
            waits.append(seconds(read))

    def commits() -> None:
        for _ in range(20):
            catalog.commit()
            time.sleep(0.2)

    def maintain() -> None:
        print(catalog.command("maintain"), file=sys.stderr)
        catalog.commit()
        time.sleep(5)

    steps: dict[str, Callable[[], object]] = {
        "Nothing": partial(time.sleep, 5),
        "20 commits": commits,
        "Two forks, each read whole": lambda: (catalog.fork(), catalog.fork()),
        "`maintain`, which merges the packs": maintain,
    }
    readers = [catalog.pinned_reader() for _ in range(READERS)]
    print("| Beside 16 pinned readers | Reads | Median | p99 (goal: 100 ms) | Worst |\n|---|--:|--:|--:|--:|")
    with ThreadPoolExecutor(READERS) as pool:
        running = [pool.submit(keep_reading, read) for read in readers]
        try:
            time.sleep(10)
            for what, step in steps.items():
                first = len(waits)
                step()
                figures = " | ".join(duration(percentile(waits[first:], share)) for share in (0.5, 0.99, 1))
                print(f"| {what} | {len(waits) - first} | {figures} |", flush=True)
        finally:
            done.set()
    return all(reader.result() is None for reader in running)


def images(catalog: Catalog, _: float) -> bool:
    read_at_once(catalog, catalog.images, READERS)
    print("Images, alone:", read_at_once(catalog, catalog.images, READERS))
    for dataset in (catalog.large, catalog.fork(), catalog.fork()):
        catalog.scan(dataset)
    Flight(catalog.server.port).tickets(dataset=catalog.large, revision=max(1, catalog.segments // 5000 - 1))
    print("Images, beside a large dataset, two forks and an old revision:", end=" ")
    print(read_at_once(catalog, catalog.images, READERS))
    return True


def chunks(catalog: Catalog, _: float) -> bool:
    print("Large chunks:", read_at_once(catalog, catalog.chunks, 4))
    return True


def optimize_job(catalog: Catalog) -> Callable[[], object]:
    url = write_episode(catalog.folder / "small_chunks.rrd", "r", range(int(2000 * catalog.size)))
    dataset = catalog.client.create_dataset("small chunks")

    def register_and_optimize() -> None:
        dataset.register([url] * 10, segment_id=[uuid.uuid4().hex for _ in range(10)]).wait()
        catalog.command("optimize", dataset.name)

    return register_and_optimize


def table_jobs(catalog: Catalog) -> dict[str, Callable[[], object]]:
    key = pa.field("id", pa.int64(), metadata={"rerun:is_table_index": "true"})
    schema = pa.schema([key, ("blob", pa.binary())])
    table = catalog.client.create_table("blobs", schema)
    count = int(1500 * catalog.size)
    rows = pa.table({"id": range(count), "blob": [noise(row, 100_000) for row in range(count)]}, schema)
    return {
        "Upsert 150 MB into a table": lambda: table.upsert(rows.to_batches(100)),
        "Read that table": lambda: sum(1 for _ in Flight(catalog.server.port).open(table="blobs")),
    }


def collection_jobs(catalog: Catalog, name: str) -> dict[str, Callable[[], object]]:
    collection = chroma_client(catalog.server.port).create_collection(name, embedding_function=None)
    batches, vectors = itertools.count(), np.random.default_rng(1)

    def add() -> None:
        batch = next(batches)
        ids = [f"{batch}-{number}" for number in range(1000)]
        collection.add(ids, vectors.standard_normal((1000, 384), np.float32))

    return {
        f"Write to the collection {name}": add,
        f"Query the collection {name}": lambda: collection.query(np.ones(384, np.float32), n_results=10),
    }


def heavy_jobs(catalog: Catalog) -> list[tuple[str, Callable[[], object]]]:
    """Each runs again and again on a thread of its own."""
    large, pictures, big, logs = catalog.large, catalog.images, catalog.chunks, catalog.logs
    command, rows = catalog.command, Flight(catalog.server.port)
    sdk = catalog.client.get_dataset(pictures)
    once: dict[str, Callable[[], object]] = {
        "Register a file": catalog.commit,
        "Fork, read and delete": lambda: catalog.client.get_dataset(catalog.fork()).delete(),
        "Segment table": partial(catalog.scan, large),
        "Flight tickets of every segment": partial(rows.tickets, dataset=large, index="frame"),
        "Images through the SDK": lambda: sdk.filter_segments("s1").reader("frame").count(),
        "Maintain": partial(command, "maintain", large),
        "Register small chunks and optimize them": optimize_job(catalog),
        "Rebuild an index": partial(command, "index", "rebuild", logs),
        "Search": partial(command, "search", logs, "/log:TextLog:text", "--text=slipped"),
        **table_jobs(catalog),
        **collection_jobs(catalog, "one"),
        **collection_jobs(catalog, "two"),
    }
    return [
        *once.items(),
        *[("Pinned reads", catalog.pinned_reader()) for _ in range(4)],
        *[("Images through Flight", partial(catalog.read, pictures, number)) for number in range(READERS)],
        *[("Large chunks", partial(catalog.read, big, number)) for number in range(4)],
    ]


def everything(catalog: Catalog, run_seconds: float) -> bool:
    jobs = heavy_jobs(catalog)
    outcomes: list[tuple[str, str]] = []
    deadline = time.monotonic() + run_seconds

    def repeat(what: str, job: Callable[[], object]) -> None:
        while time.monotonic() < deadline:
            try:
                job()
                outcomes.append((what, "passed"))
            except Exception as error:
                refused = REFUSAL.search(f"{type(error).__name__} {error}")
                outcomes.append((what, "refused" if refused else "failed"))
                print(f"{what}: {str(error)[:300]}", file=sys.stderr)
                time.sleep(1)
            time.sleep(0.05)

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: repeat(*job), jobs))
    counts = Counter(outcomes)
    print("| Job | Passed | RESOURCE_EXHAUSTED | Anything worse |\n|---|--:|--:|--:|")
    for what in dict(jobs):
        print(f"| {what} | {counts[what, 'passed']} | {counts[what, 'refused']} | {counts[what, 'failed']} |")
    return all(counts[what, "passed"] and not counts[what, "failed"] for what, _ in jobs)


LOADS = {load.__name__: load for load in (images, chunks, pinned, everything)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("loads", nargs="*", choices=list(LOADS), help="all of them if none is named")
    parser.add_argument("--segments", type=int, default=100_000, help="of the large dataset")
    parser.add_argument("--size", type=float, default=1, help="scales the images, chunks, logs and table")
    parser.add_argument("--seconds", type=float, default=600, help="how long `everything` runs")
    arguments = parser.parse_args()
    train()
    with tempfile.TemporaryDirectory() as name:
        (recordings := Path(name, "recordings")).mkdir()
        with Reelhouse(Path(name, "server"), "--allow", recordings) as server:
            catalog = Catalog(server, recordings, arguments.segments, arguments.size)
            passed = [LOADS[load](catalog, arguments.seconds) for load in arguments.loads or LOADS]
            if not all(passed):
                sys.exit(
                    f"A job failed or never passed. The server's log ends:\n{server.process.output()[-6000:]}"
                )


if __name__ == "__main__":
    main()
