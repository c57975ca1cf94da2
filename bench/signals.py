"""`find` and `stats` from summaries, against the stock SDK's SQL on `rerun server`."""

import argparse
import tempfile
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
from measure import duration, seconds, train

JOINTS = "/joints:Scalars:scalars"
POSITIONS = 7
RUNS = 5


def write(folder: Path, episodes: int, rows: int) -> None:
    """In one episode of a hundred, joint 4 passes 3."""
    for episode in range(episodes):
        values = np.random.default_rng(episode).uniform(-2, 2, (rows, POSITIONS))
        if episode % 100 == 0:
            values[rows // 2, 4] = 4
        with recording(folder / f"{episode}.rrd", f"ep{episode}") as stream:
            columns = rr.Scalars.columns(scalars=values.ravel()).partition([POSITIONS] * rows)
            stream.send_columns("/joints", [rr.TimeColumn("frame", sequence=np.arange(rows))], columns)


def register(server: Server, name: str, folder: Path) -> DatasetEntry:
    dataset = server.client().create_dataset(name)
    dataset.register_prefix(folder.as_uri()).wait(timeout_secs=3600)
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


def first_and_later(call: Callable[[], object]) -> tuple[float, float]:
    return seconds(call), median(seconds(call) for _ in range(RUNS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--alone", action="store_true", help="leave out the peer, as at 100,000 episodes")
    arguments = parser.parse_args()
    train()
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        write(data, arguments.episodes, arguments.rows)
        with (
            Reelhouse(Path(scratch, "reelhouse"), "--allow", data) as server,
            Peer(Path(scratch, "peer")) as peer,
        ):
            theirs = {} if arguments.alone else peer_queries(register(peer, "fleet", data))
            print("| Query | First | Later | Peer, first | Peer, later | Faster |\n|---|---|---|---|---|---|")
            for op, keys in {"find": {"condition": f'"{JOINTS}"[4] > 3'}, "values": {}, "totals": {}}.items():
                # Each has its own dataset, so that its first call finds no summaries.
                ours = partial(
                    Flight(server.port).get, dataset=register(server, op, data).name, op=op, **keys
                )
                first, later = first_and_later(ours)
                compared = "| | |"
                if op in theirs:
                    peer_first, peer_later = first_and_later(theirs[op])
                    assert ours().num_rows == theirs[op]()
                    compared = (
                        f"{duration(peer_first)} | {duration(peer_later)} | {peer_later / later:.1f}x |"
                    )
                print(f"| {op} | {duration(first)} | {duration(later)} | {compared}", flush=True)


if __name__ == "__main__":
    main()
