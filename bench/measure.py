"""Wall time, and the CPU time and memory of a server with its child processes. It needs Linux."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import psutil

from harness import REPOSITORY, Reelhouse

MAX_WARM_UP_SECONDS = 20
QUIET_SHARE = 0.1
"""Of a core. Compilers that use less for two seconds running have done most of their work."""


class Usage:
    """What some processes and their descendants use."""

    def __init__(self, *pids: int) -> None:
        self._roots = [psutil.Process(pid) for pid in pids]
        self._seconds: dict[int, float] = {}
        self._compiled = (0, time.monotonic_ns())
        self.refresh()

    @classmethod
    def of(cls, server: Reelhouse) -> "Usage":
        """The JVM and its PostgreSQL."""
        return cls(server.process.pid, *server.database_pids())

    def refresh(self) -> None:
        """Looks for new descendants, which is too slow to do around each call."""
        self._pids = [p.pid for root in self._roots for p in [root, *root.children(recursive=True)]]

    def cpu_seconds(self) -> float:
        for pid in self._pids:
            with suppress(OSError):
                # The clock of another process, which is exact where /proc counts in hundredths.
                self._seconds[pid] = time.clock_gettime((~pid << 3) | 2)
        return sum(self._seconds.values())

    def compiling_share(self) -> float:
        """How much of one core the JVM's compilers have used since the last time this was asked."""
        nanos = 0
        for thread in (task for root in self._roots for task in Path(f"/proc/{root.pid}/task").iterdir()):
            with suppress(OSError):
                if "Compiler" in (thread / "comm").read_text():
                    nanos += int((thread / "schedstat").read_text().split()[0])
        (before, then), self._compiled = self._compiled, (nanos, time.monotonic_ns())
        return (nanos - before) / (self._compiled[1] - then)

    def memory_bytes(self) -> int:
        """Anonymous and shared memory. Mapped files are page cache, which the kernel takes back."""
        total = 0
        for pid in self._pids:
            with suppress(OSError):
                text = Path(f"/proc/{pid}/smaps_rollup").read_text()
                total += sum(int(kib) << 10 for kib in re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", text))
        return total


@dataclass(frozen=True)
class Cost:
    """What one call took."""

    seconds: float
    cpu_seconds: float


@dataclass
class Timing:
    """The calls of one job on one server."""

    first_seconds: float = 0
    first_cpu_seconds: float = 0
    warm: list[float] = field(default_factory=list)
    warm_cpu_seconds: float = 0
    warm_client_seconds: float = 0
    memory_bytes: int = 0

    @property
    def seconds(self) -> float:
        return median(self.warm)

    @property
    def cpu_seconds(self) -> float:
        return self.warm_cpu_seconds / len(self.warm)

    @property
    def client_seconds(self) -> float:
        return self.warm_client_seconds / len(self.warm)


@dataclass(frozen=True)
class Elapsed:
    """What a call returns if only a part of it counts."""

    seconds: float


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()
    return result.seconds if isinstance(result, Elapsed) else time.perf_counter() - start


def repeat(call: Callable[[], object], usage: Usage, budget_seconds: float) -> tuple[list[float], float]:
    """Calls at least once, until the time is up. Gives the wall time of each call and the CPU of all."""
    usage.refresh()
    before, deadline = usage.cpu_seconds(), time.perf_counter() + budget_seconds
    times = [seconds(call)]
    while time.perf_counter() < deadline:
        times.append(seconds(call))
    usage.refresh()
    return times, usage.cpu_seconds() - before


def one_by_one(calls: Sequence[Callable[[], object]], usage: Usage) -> list[Cost]:
    """Makes each call once, starting when the server has done what earlier jobs left it."""
    settle(usage)
    costs = [Cost(times[0], cpu_seconds) for times, cpu_seconds in (repeat(call, usage, 0) for call in calls)]
    settle(usage)
    return costs


def turn_about(
    calls: Sequence[tuple[Callable[[], object], Usage]],
    budget_seconds: float,
    rounds: int,
    warm_up_seconds: float = MAX_WARM_UP_SECONDS,
) -> list[Timing]:
    """Times each server's first call, lets each warm up, then has them take turns."""
    timings = [Timing() for _ in calls]
    for timing, (call, usage) in zip(timings, calls, strict=True):
        [timing.first_seconds], timing.first_cpu_seconds = repeat(call, usage, 0)
        _warm_up(call, usage, warm_up_seconds)
        settle(usage)
    for _ in range(rounds):
        for timing, (call, usage) in zip(timings, calls, strict=True):
            before = time.process_time()
            times, cpu_seconds = repeat(call, usage, budget_seconds / rounds)
            timing.warm_client_seconds += time.process_time() - before
            timing.warm += times
            timing.warm_cpu_seconds += cpu_seconds
            timing.memory_bytes = max(timing.memory_bytes, usage.memory_bytes())
    return timings


def _warm_up(call: Callable[[], object], usage: Usage, limit_seconds: float) -> None:
    """Repeats for a second, and then for as long as a JVM is busy compiling, up to a limit."""
    deadline, was_quiet = time.perf_counter() + limit_seconds, False
    usage.compiling_share()
    while time.perf_counter() < deadline:
        repeat(call, usage, 1)
        share = usage.compiling_share()
        if share == 0 or (was_quiet and share < QUIET_SHARE):
            return
        was_quiet = share < QUIET_SHARE


def settle(usage: Usage) -> None:
    """Waits for background work, such as compiling, which would slow the other server's turn."""
    for _ in range(30):
        before = usage.cpu_seconds()
        time.sleep(0.1)
        if usage.cpu_seconds() - before < 0.01:
            return


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def train(*parts: str) -> None:
    """Makes the start-up cache now, which the launcher would otherwise do during the benchmark."""
    if os.environ.get("REELHOUSE_AOT") != "off":
        subprocess.run([REPOSITORY / "scripts" / "train.sh", *parts], check=True)
