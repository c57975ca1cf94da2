"""Registering MCAP, against `rerun mcap convert` followed by `rerun rrd optimize` on all cores.

Reelhouse's CPU is that of the server, its PostgreSQL and its converters, after a round of warm-up.
"""

import argparse
import os
import resource
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from harness import Reelhouse
from harness.bags import drive, write_mcap
from harness.tools import rerun_cli
from measure import Usage, duration, seconds, train

IMAGE_BYTES = 30_000
BYTES_PER_STEP = 0.3 * IMAGE_BYTES
SMALL_STEPS = 100
ROSBAG2_CHUNK_BYTES = 768 << 10


def write(folder: Path, files: int, steps: int) -> Path:
    for number in range(files):
        messages = drive(steps, image_bytes=IMAGE_BYTES, seed=number)
        write_mcap(folder / f"drive{number}.mcap", messages, chunk_size=ROSBAG2_CHUNK_BYTES)
    return folder


def stock(folder: Path, out: Path) -> None:
    def convert(file: Path) -> None:
        raw = out / f"{file.stem}.raw.rrd"
        for step in (
            ["mcap", "convert", file, "-o", raw],
            ["rrd", "optimize", raw, "-o", out / f"{file.stem}.rrd"],
        ):
            subprocess.run([rerun_cli(), *map(str, step)], check=True, capture_output=True)
        raw.unlink()

    out.mkdir()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(convert, folder.iterdir()))
    shutil.rmtree(out)


def own_children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def server_cpu(server: Reelhouse) -> float:
    """With the children that have ended."""
    total = 0.0
    for root in map(psutil.Process, [server.process.pid, *server.database_pids()]):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


def timed(call: Callable[[], object], cpu: Callable[[], float]) -> tuple[float, float]:
    before = cpu()
    return seconds(call), cpu() - before


def register(server: Reelhouse, name: str, folder: Path) -> None:
    done = server.client().create_dataset(name).register_prefix(folder.as_uri()).wait()
    assert len(done.segment_ids) == len(list(folder.iterdir()))


def peak_memory(server: Reelhouse, call: Callable[[], object]) -> int:
    usage, peak = Usage.of(server), 0
    worker = threading.Thread(target=call)
    worker.start()
    while worker.is_alive():
        usage.refresh()
        peak = max(peak, usage.memory_bytes())
        time.sleep(0.1)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="of the large file")
    parser.add_argument("--files", type=int, default=1000, help="how many small files")
    parser.add_argument("--only-memory", action="store_true", help="the large file's peak, without the peer")
    args = parser.parse_args()
    train()
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "bags")
        large = write(data / "large", 1, int(args.megabytes * 1e6 / BYTES_PER_STEP))
        env = {"REELHOUSE_RERUN_PATH": str(rerun_cli())}
        with Reelhouse(Path(scratch, "server"), "--allow", data, env=env) as server:
            if args.only_memory:
                peak = peak_memory(server, partial(register, server, "large", large))
                assert len(server.client().get_dataset("large").segment_ids()) == 1
                print(f"{args.megabytes:,} MB converted in {peak / 1e6:,.0f} MB, with PostgreSQL and `rerun`")
                return
            sources = {
                f"One file of {args.megabytes:,} MB": large,
                f"{args.files:,} files of 0.9 MB": write(data / "small", args.files, SMALL_STEPS),
            }
            print("| Source | `rerun`, CPU | Reelhouse, CPU | Ratio | `rerun`, wall | Reelhouse, wall |")
            print("|---|--:|--:|--:|--:|--:|")
            for what, folder in sources.items():
                register(server, f"warm_{folder.name}", folder)
                wall, cpu = timed(partial(register, server, folder.name, folder), partial(server_cpu, server))
                peer_wall, peer_cpu = timed(partial(stock, folder, Path(scratch, "out")), own_children_cpu)
                cells = [duration(peer_cpu), duration(cpu), f"{cpu / peer_cpu:.2f}"]
                print(f"| {what} | {' | '.join([*cells, duration(peer_wall), duration(wall)])} |", flush=True)


if __name__ == "__main__":
    main()
