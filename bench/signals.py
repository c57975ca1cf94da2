"""`find`, `stats` and `check`, beside the stock SDK's SQL on `rerun server`.

The first `find` and the first `check` wait for the summaries and the profiles, and so does the first
`stats --values` beside the peer. Past 10,000 episodes the peer is left out, and the same files are registered
under further ids.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import rerun as rr
from rerun.catalog import DatasetEntry

from harness import Peer, Reelhouse, Server
from harness.flight import Flight
from harness.recordings import recording
from measure import Usage, duration, seconds, settle, train, turn_about

JOINTS = "/joints:Scalars:scalars"
POSITIONS = 7
RUNS = 5
FILES = 10_000
QUERIES: dict[str, dict[str, str]] = {
    "A selective `find`": {"op": "find", "condition": f'"{JOINTS}"[4] > 3'},
    "`stats --values`": {"op": "values"},
    "`check`": {"op": "check"},
    "`stats`": {"op": "totals"},
}


def write(folder: Path, episodes: int, rows: int) -> None:
    """In one episode of a hundred, joint 4 passes 3."""
    for episode in range(episodes):
        if (folder / f"{episode}.rrd").exists():
            continue
        values = np.random.default_rng(episode).uniform(-2, 2, (rows, POSITIONS))
        if episode % 100 == 0:
            values[rows // 2, 4] = 4
        with recording(folder / f"{episode}.rrd", f"ep{episode}") as stream:
            columns = rr.Scalars.columns(scalars=values.ravel()).partition([POSITIONS] * rows)
            stream.send_columns("/joints", [rr.TimeColumn("frame", sequence=np.arange(rows))], columns)


def register(server: Server, name: str, folder: Path, episodes: int) -> DatasetEntry:
    dataset = server.client().create_dataset(name)
    for start in range(0, episodes, 5000):
        numbers = range(start, min(start + 5000, episodes))
        sources = [(folder / f"{number % FILES}.rrd").as_uri() for number in numbers]
        dataset.register(sources, segment_id=[f"ep{number}" for number in numbers]).wait(timeout_secs=3600)
    return dataset


def peer_queries(dataset: DatasetEntry) -> dict[str, Callable[[], int]]:
    """Each gives its number of rows. SQL counts positions from 1."""

    def run(sql: str) -> int:
        context = dataset.catalog.ctx
        context.deregister_table("joints")
        context.register_view("joints", dataset.reader(index="frame"))
        return int(context.sql(sql).to_arrow_table().num_rows)

    measures = ["count(@)", "avg(@)", "stddev_pop(@)", "min(@)", "max(@)"]
    measures += [f"approx_percentile_cont(@, {share})" for share in (0.01, 0.1, 0.5, 0.9, 0.99)]
    columns = [measure.replace("@", f'"{JOINTS}"[{i + 1}]') for i in range(POSITIONS) for measure in measures]
    return {
        "find": partial(run, f'SELECT rerun_segment_id, frame FROM joints WHERE "{JOINTS}"[5] > 3'),
        "values": partial(run, f"SELECT {', '.join(columns)} FROM joints"),
    }


def time_calls(calls: list[tuple[Callable[[], object], Usage]]) -> list[list[float]]:
    """For each server: its first call, the median of the next five, and that of its warm calls."""
    times = []
    for call, usage in calls:
        for _, each in calls:
            settle(each)
        usage.refresh()
        times.append([seconds(call), median(seconds(call) for _ in range(RUNS))])
    if len(calls) > 1:
        for own, timing in zip(times, turn_about(calls, 1, 1, 2), strict=True):
            own.append(timing.seconds)
    return times


def compare(server: Reelhouse, peer: Peer, data: Path, episodes: int) -> None:
    with_peer = episodes <= FILES
    theirs = peer_queries(register(peer, f"fleet{episodes}", data, episodes)) if with_peer else {}
    dataset = ""
    for title, query in QUERIES.items():
        # A dataset of its own has no summaries yet.
        if not dataset or query["op"] in theirs:
            dataset = register(server, f"{query['op']}{episodes}", data, episodes).name
        ours = partial(Flight(server.port).get, dataset=dataset, **query)
        calls: list[tuple[Callable[[], object], Usage]] = [(ours, Usage.of(server))]
        if other := theirs.get(query["op"]):
            calls.append((other, Usage(peer.process.pid)))
        cells = [
            " / ".join(map(duration, pair)) + (f" ({pair[1] / pair[0]:.1f}x)" if other else "")
            for pair in zip(*time_calls(calls), strict=True)
        ]
        if other:
            expected = math.ceil(episodes / 100) if query["op"] == "find" else 1
            assert (counts := (ours().num_rows, other())) == (expected, expected), counts
        print(f"| {episodes:,} | {title} | {' | '.join([*cells, ''][:3])} |", flush=True)


def print_sizes(server: Reelhouse, rows: int) -> None:
    sizes = "SELECT kind, avg(span_bytes)::float FROM registry.derived_data GROUP BY kind"
    with server.database() as database:
        for kind, size in database.execute(sizes):
            print(f"The {kind} take {size / (rows * POSITIONS * 8):.2%} of the values' size.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--idle", type=float, default=45, help="seconds that a new server has to warm up")
    parser.add_argument("--data", type=Path, help="a folder that keeps the recordings for the next run")
    arguments = parser.parse_args()
    train()
    with tempfile.TemporaryDirectory() as scratch:
        data = (arguments.data or Path(scratch, "data")).resolve()
        write(data, min(FILES, max(arguments.episodes)), arguments.rows)
        with (
            Reelhouse(Path(scratch, "reelhouse"), "--allow", data) as server,
            Peer(Path(scratch, "peer")) as peer,
        ):
            time.sleep(arguments.idle)
            print("| Episodes | Query | First | Calls 2 to 6 | Warm |\n|--:|---|--:|--:|--:|")
            for episodes in arguments.episodes:
                compare(server, peer, data, episodes)
            print_sizes(server, arguments.rows)


if __name__ == "__main__":
    main()
