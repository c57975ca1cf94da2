"""Counts the failures among many parallel reads of the stock SDK, in threads and in worker processes."""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import Reelhouse
from parallel_reads import read_many, write_dataset


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reads", type=int, default=50_000, help="in all, half of them each way")
    parser.add_argument("--threads", type=int, default=4, help="of each process")
    parser.add_argument("--processes", type=int, default=4)
    options = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as folder, Reelhouse(Path(folder)) as server:
        write_dataset(server.client().create_dataset("reads"))
        for processes in (1, options.processes):
            began, share = time.monotonic(), -(-options.reads // (2 * processes))
            with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
                runs = [
                    pool.submit(read_many, server.url, "reads", share, options.threads)
                    for _ in range(processes)
                ]
                outcomes = sum((run.result() for run in runs), Counter[str]())
            seconds = time.monotonic() - began
            print(f"{processes} x {options.threads} threads, {seconds:.0f} s: {dict(outcomes)}", flush=True)
            failures += outcomes.total() - outcomes["ok"]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
