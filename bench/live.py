"""Live streams: what they cost beside `rerun --save`, and whether a fleet holds.

  bench/run live cost     messages and bytes for each CPU second of the server, PostgreSQL included
  bench/run live fleet    200 robots at 100 Hz for ten minutes
  bench/run live relay    the relay's memory

The SDK makes the messages once, and they are replayed. Logging them would take more CPU than storing them.
"""

import argparse
import socket
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow as pa

from harness import REPOSITORY, Reelhouse, wait_until
from harness.flight import Flight
from harness.processes import LOOPBACK, Process, free_port
from harness.senders import Sender, record
from harness.tools import rerun_cli
from measure import Usage, percentile, settle, train

DATASET = "fleet"


def replay(port: int, recording_id: str, requests: list[bytes]) -> None:
    sender = Sender(port, recording_id)
    for request in requests:
        sender.send(request)
    sender.end()
    sender.await_reply()


def cpu_seconds(port: int, usage: Usage, recording_id: str, requests: list[bytes]) -> float:
    """Until the server is idle again, which for Reelhouse is after the commit of the compact layer."""
    settle(usage)
    usage.refresh()
    before = usage.cpu_seconds()
    replay(port, recording_id, requests)
    settle(usage)
    usage.refresh()
    return usage.cpu_seconds() - before


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def both_loads(args: argparse.Namespace, folder: Path) -> list[list[bytes]]:
    return [
        record(folder / "small.rrd", DATASET, args.messages, images=False),
        record(folder / "images.rrd", DATASET, args.images, images=True),
    ]


def cost(args: argparse.Namespace, server: Reelhouse, folder: Path) -> None:
    cases = {
        "Messages of one scalar": (
            record(folder / "small.rrd", DATASET, args.messages, False),
            args.messages,
        ),
        "MB of 1 MB images": (record(folder / "images.rrd", DATASET, args.images, True), args.images),
    }
    print("| For each CPU second | `rerun --save` | Reelhouse | Ratio | Reelhouse's rounds |")
    print("|---|--:|--:|--:|---|")
    usage = Usage.of(server)
    for number, (what, (requests, count)) in enumerate(cases.items()):
        port, saved = free_port(), folder / f"saved-{number}.rrd"
        flags = ["--save", str(saved), "--bind", LOOPBACK, "--port", str(port)]
        with Process([rerun_cli(), *flags], folder / "peer.log") as peer:
            peer.wait_until_ready(partial(listens, port))
            theirs = [count / cpu_seconds(port, Usage(peer.pid), f"run-{n}", requests) for n in range(3)]
        assert saved.stat().st_size > 2.5 * sum(map(len, requests))
        saved.unlink()
        ours = [
            count / cpu_seconds(server.port, usage, f"run-{number}-{n}", requests) for n in range(args.rounds)
        ]
        peer_rate, rate = statistics.median(theirs), statistics.median(ours[-3:])
        rounds = ", ".join(f"{each:,.0f}" for each in ours)
        print(f"| {what} | {peer_rate:,.0f} | {rate:,.0f} | {rate / peer_rate:.2f} | {rounds} |", flush=True)


def fleet(args: argparse.Namespace, server: Reelhouse, folder: Path) -> None:
    first, *requests = record(folder / "small.rrd", DATASET, args.hertz * args.seconds, False)
    dataset, usage = server.client().create_dataset(DATASET), Usage.of(server)
    robots = [Sender(server.port, f"robot-{number}") for number in range(args.robots)]
    start = time.monotonic()

    def drive() -> float:
        for tick, request in enumerate([first, *requests], -1):
            time.sleep(max(0.0, start + tick / args.hertz - time.monotonic()))
            for robot in robots:
                robot.send(request)
            robots[tick % len(robots)].catch_up()
        end = time.monotonic()
        for robot in robots:
            robot.end()
        for robot in robots:
            robot.await_reply()
        return time.monotonic() - end

    print("| Second | Server's cores | Memory, MB | Age of the newest row: median, s | 99th percentile |")
    print("|--:|--:|--:|--:|--:|")
    with ThreadPoolExecutor(1) as pool:
        driving, step = pool.submit(drive), args.seconds / 10
        for period in range(1, 11):
            before, ages = usage.cpu_seconds(), []
            while not driving.done() and (asked := time.monotonic() - start) < period * step:
                rows = pa.table(dataset.segment_table()).to_pylist()
                ages += [asked - row["frame:end"] / args.hertz for row in rows if "frame:end" in row]
                time.sleep(1.13)
            usage.refresh()
            cores, memory = (usage.cpu_seconds() - before) / step, usage.memory_bytes() / 1e6
            median, worst = (percentile(ages or [float("nan")], share) for share in (0.5, 0.99))
            print(
                f"| {period * step:.0f} | {cores:.2f} | {memory:.0f} | {median:.2f} | {worst:.2f} |",
                flush=True,
            )
        print(f"All had disconnected after {driving.result():.1f} s")

    rows = Flight(server.port).get(dataset=DATASET, op="range", index="frame", entities=["/speed"]).num_rows
    assert rows == args.robots * len(requests), rows
    stored = sum(dataset.segment_table().to_pydict()["rerun_size_bytes"])
    print(f"All {rows:,} rows are there, in {stored / rows:.0f} bytes each")


def relay(args: argparse.Namespace, server: Reelhouse, folder: Path) -> None:
    port, spool = free_port(), folder / "spool"
    flags = [f"--url={server.url}", f"--dataset={DATASET}", f"--port={port}", f"--spool={spool}"]
    loads = both_loads(args, folder)
    with Process([REPOSITORY / "reelhouse", "relay", *flags], folder / "relay.log") as process:
        process.wait_until_ready(lambda: "Listening" in process.output())
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: replay(port, f"run-{n}", loads[n % 2]), range(4)))
        wait_until(lambda: not list(spool.glob("*.batch")), "an empty spool", 600)
        status = Path(f"/proc/{process.pid}/status").read_text().split()
        peak, anonymous = (int(status[status.index(key) + 1]) * 1024 / 1e6 for key in ("VmHWM:", "RssAnon:"))
    print(f"Four senders at full speed: at most {peak:.0f} MB resident, {anonymous:.0f} MB anonymous")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = {"cost": cost, "fleet": fleet, "relay": relay}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--messages", type=int, default=100_000, help="small ones, in each round")
    parser.add_argument("--images", type=int, default=200, help="in each round")
    parser.add_argument("--rounds", type=int, default=12, help="the last three count")
    parser.add_argument("--robots", type=int, default=200)
    parser.add_argument("--hertz", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=600)
    args = parser.parse_args()
    train()
    with tempfile.TemporaryDirectory() as scratch, Reelhouse(Path(scratch, "server")) as server:
        jobs[args.job](args, server, Path(scratch))


if __name__ == "__main__":
    main()
