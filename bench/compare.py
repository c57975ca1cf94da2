"""Compares Reelhouse with `rerun server`, checks that their answers agree, and prints tables.

Both servers are new, and idle for a while. Each job in turn then makes four calls, each on files and
datasets that the job has not used. After that every job is repeated until the servers are warm.
"""

import argparse
import re
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import rerun as rr

import report
import wire
from harness import Peer, Postgres, Reelhouse, Server, Services
from jobs import JOBS, MORE_JOBS, Job, Target, fetch_everything
from measure import Cost, Usage, duration, one_by_one, seconds, train, turn_about
from shapes import DATA, Shapes

EARLY_CALLS = 4
IDLE_SECONDS = 45


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the jobs to run")
    parser.add_argument("--all", action="store_true", help="add other shapes and the stock SDK's reads")
    parser.add_argument("--regime", choices=["early", "warm"], help="time only this one")
    parser.add_argument(
        "--idle",
        type=float,
        help=f"seconds before the first call (default: {IDLE_SECONDS}; --only waits just for quiet)",
    )
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--size", type=float, default=1, help="scales the number of recordings")
    parser.add_argument("--seconds", type=float, default=1, help="for which to time each warm job")
    parser.add_argument("--warm-up", type=float, default=6, help="the most seconds of repeats before that")
    parser.add_argument("--chart", type=Path, default=DATA / "chart.svg")
    parser.add_argument(
        "--services", action="store_true", help="compare one JVM with the three processes, not with the peer"
    )
    return parser.parse_args()


def start_other(stack: ExitStack, folder: Path, services: bool) -> tuple[Server, Usage]:
    if not services:
        peer = stack.enter_context(Peer(folder / "peer"))
        return peer, Usage(peer.process.pid)
    postgres = stack.enter_context(Postgres(folder / "postgres"))
    storage, patient = (folder / "storage").as_uri(), {"REELHOUSE_WARM_UP": "2m"}
    three = stack.enter_context(Services(folder / "three", postgres, storage, [DATA], patient, launcher=True))
    return three, Usage(*postgres.pids, *(process.pid for process in three.management_ports))


def compare_with_a_bare_copy(target: Target, usage: Usage, budget_seconds: float) -> None:
    files = sorted(target.shapes.camera().glob("*.rrd"))
    fetch = partial(wire.download, target.server.port, fetch_everything(Shapes.camera, target))
    if fetch() < 0.99 * sum(file.stat().st_size for file in files):
        raise RuntimeError("The fetch was short")
    ours, bare = turn_about([(fetch, usage), (partial(wire.bare_copy, files), Usage())], budget_seconds, 3)
    print(
        f"\nThe frames take {duration(ours.seconds)} over gRPC-Web and {duration(bare.seconds)} as a bare"
        f" socket copy: {ours.seconds / bare.seconds:.2f}x, where the goal is at most 1.3x."
    )


def write_data(jobs: list[Job], shapes: Shapes) -> None:
    DATA.mkdir(exist_ok=True)
    for shape in {job.shape for job in jobs if job.shape}:
        for number in range(EARLY_CALLS):
            shape(replace(shapes, copy=number))


def read_files(job: Job, shapes: Shapes) -> None:
    """Otherwise the server that goes first may have to wait for the disk."""
    for file in job.shape(shapes).rglob("*.rrd") if job.shape else []:
        file.read_bytes()


def timed_start(server: Reelhouse) -> Cost:
    return Cost(seconds(server.start), Usage.of(server).cpu_seconds())


def stay_idle(usages: list[Usage], limit_seconds: float, until_quiet: bool) -> float:
    start, quiet_seconds = time.monotonic(), 0
    while (left := start + limit_seconds - time.monotonic()) > 0 and not (until_quiet and quiet_seconds >= 3):
        before = sum(usage.cpu_seconds() for usage in usages)
        time.sleep(min(1, left))
        for usage in usages:
            usage.refresh()
        is_quiet = sum(usage.cpu_seconds() for usage in usages) - before < 0.05
        quiet_seconds = quiet_seconds + 1 if is_quiet else 0
    return time.monotonic() - start


def main() -> None:
    arguments = parse_arguments()
    shapes = Shapes(arguments.seed, arguments.size)
    jobs = [job for job in JOBS + (MORE_JOBS if arguments.all else []) if re.search(arguments.only, job.name)]
    with_goal = not arguments.services
    write_data(jobs, shapes)
    train()
    if arguments.services:
        train("service")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = Reelhouse(folder / "reelhouse", "--allow", DATA)
        stack.callback(server.stop)
        first_start = timed_start(server)
        server.stop()
        start = timed_start(server)
        other, other_usage = start_other(stack, folder, arguments.services)
        usages = [Usage.of(server), other_usage]
        limit = IDLE_SECONDS if arguments.idle is None else arguments.idle
        idle = stay_idle(usages, limit, until_quiet=bool(arguments.only) and arguments.idle is None)
        idle_cpu = usages[0].cpu_seconds() - start.cpu_seconds
        print(report.start_table(first_start, start, idle, idle_cpu, usages[0].memory_bytes()))

        against = "three processes" if arguments.services else f"rerun server {rr.__version__}"
        print(f"\nEach cell is Reelhouse / {against}.", flush=True)
        targets = [Target(server, shapes), Target(other, shapes)]
        regimes: dict[str, list[report.Comparison]] = defaultdict(list)
        if arguments.regime != "warm":
            print(f"\n{report.EARLY_HEADER}")
            copies = [[target, *map(target.on_copy, range(1, EARLY_CALLS))] for target in targets]
            for job in (job for job in jobs if job in JOBS):
                read_files(job, shapes)
                costs = [
                    one_by_one([job.prepare(target)[0] for target in own], usage)
                    for own, usage in zip(copies, usages, strict=True)
                ]
                first, following = report.early(job, *costs)
                regimes["First call"].append(first)
                regimes["Calls 2 to 4"].append(following)
                print(report.early_row(first, following, with_goal), flush=True)
        if arguments.regime != "early":
            print(f"\n{report.WARM_HEADER}")
        for job in jobs:
            calls, checks = zip(*(job.prepare(target) for target in targets), strict=True)
            if arguments.regime != "early":
                turns = list(zip(calls, usages, strict=True))
                ours, theirs = turn_about(turns, arguments.seconds, 3, arguments.warm_up)
                regimes["Warm"].append(report.warm(job, ours, theirs))
                print(report.warm_row(regimes["Warm"][-1], ours, theirs, with_goal), flush=True)
            if checks[0]() != checks[1]():
                raise RuntimeError(f"The servers' answers differ: {job.name}")
        if with_goal and regimes:
            if arguments.all and re.search(arguments.only, "Fetch 1 GB of frames at once"):
                compare_with_a_bare_copy(targets[0], usages[0], arguments.seconds)
            report.draw(regimes, arguments.chart)
            print(f"\nThe chart is in {arguments.chart}")


if __name__ == "__main__":
    main()
