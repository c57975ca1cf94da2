"""The reads of a training job through the stock SDK, which cancels many of the streams that it opens."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import rerun as rr
from rerun.catalog import CatalogClient, DatasetEntry

ENTITIES = ["/action", "/joints", "/forces"]
SEGMENTS = ["first", "second", "third"]
WANTED_FRAMES = 40
READS_PER_CLIENT = 12


def write_dataset(dataset: DatasetEntry) -> None:
    """Chunks a little larger than the window with which the SDK opens a connection."""
    frames = [rr.TimeColumn("frame", sequence=range(120))]
    for number, segment in enumerate(SEGMENTS):
        values = rr.Scalars.columns(scalars=np.random.default_rng(number).random((120, 100)))
        chunks = [rr.chunk.Chunk.from_columns(entity, frames, values) for entity in ENTITIES]
        dataset.write_segments(chunks, segment_id=segment).wait()


def read_many(url: str, name: str, reads: int, threads: int) -> Counter[str]:
    """Counts the outcomes. Like a loader's epochs, it keeps making new clients."""
    outcomes: Counter[str] = Counter()
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, reads, READS_PER_CLIENT):
            dataset = CatalogClient(url).get_dataset(name)
            numbers = range(first, min(first + READS_PER_CLIENT, reads))
            outcomes.update(pool.map(_read, [dataset] * len(numbers), numbers))
    return outcomes


def _read(dataset: DatasetEntry, number: int) -> str:
    wanted = {segment: np.arange(WANTED_FRAMES) for segment in SEGMENTS}
    view = dataset.filter_contents(ENTITIES[number % len(ENTITIES)])
    try:
        rows = view.reader(index="frame", using_index_values=wanted, fill_latest_at=True).to_arrow_table()
    except Exception as error:
        return str(error).splitlines()[0]
    return "ok" if rows.num_rows == WANTED_FRAMES * len(SEGMENTS) else f"{rows.num_rows} rows"
