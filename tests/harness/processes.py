"""Child processes, ports and waiting."""

import os
import random
import signal
import socket
import subprocess
import time
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

import psutil

T = TypeVar("T")

REPOSITORY = Path(__file__).resolve().parents[2]
FIXTURES = REPOSITORY / "testing" / "fixtures"
EXAMPLES = REPOSITORY / "examples" / "recordings"
LOOPBACK = "127.0.0.1"
START_TIMEOUT_SECONDS = 300

# For this process and its children. Rerun sends no analytics when CI is set.
os.environ.update(CI="true", AWS_EC2_METADATA_DISABLED="true", ANONYMIZED_TELEMETRY="False")

# Below the range from which the kernel picks the ports of outgoing connections. Each of pytest's
# processes has its own share.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_ports = range(10_000 + _worker, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_unused_ports = random.sample(_ports, k=len(_ports))


def free_port() -> int:
    while True:
        port = _unused_ports.pop()
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            return port


def wait_until(condition: Callable[[], T | None], what: str, timeout_seconds: float = 60) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_seconds} s for {what}")
        time.sleep(0.05)
    return result


def answers(port: int, path: str) -> bool:
    try:
        with urllib.request.urlopen(f"http://{LOOPBACK}:{port}{path}", timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def frozen(*pids: int) -> Iterator[None]:
    """Stops these processes and their children with SIGSTOP. Their sockets stay open."""
    stopped = []
    try:
        for pid in pids:
            stopped.append(parent := psutil.Process(pid))
            parent.suspend()
            for child in parent.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
                    stopped.append(child)
        yield
    finally:
        for process in stopped:
            with suppress(psutil.NoSuchProcess):
                process.resume()


class Resource(ABC):
    """Something to start and stop. What `start` puts on `_cleanup` is undone by `stop`."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()

    @abstractmethod
    def start(self) -> None:
        """Returns once it is ready."""

    def stop(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Process(Resource):
    """A program whose output is appended to `log`. `env` adds to this process's environment."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        stop_signal: signal.Signals = signal.SIGTERM,
    ) -> None:
        super().__init__()
        self.log = log
        self._command = command
        self._env = {**os.environ, **(env or {})}
        self._cwd = cwd or log.parent
        self._stop_signal = stop_signal

    def start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self._cwd.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self._command, env=self._env, cwd=self._cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._cleanup.callback(self._terminate)

    @property
    def pid(self) -> int:
        return self._child.pid

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until_ready(self, is_ready: Callable[[], bool]) -> None:
        def check() -> bool:
            if (status := self._child.poll()) is not None:
                raise RuntimeError(f"{self._command[0]} exited with {status}:\n{self.output()[-6000:]}")
            return is_ready()

        wait_until(check, f"{self._command[0]} to start; see {self.log}", START_TIMEOUT_SECONDS)

    def wait_for_exit(self) -> int:
        return self._child.wait(START_TIMEOUT_SECONDS)

    def kill(self) -> None:
        """kill -9. `start` runs the program again."""
        self._child.kill()
        self._child.wait()

    def _terminate(self) -> None:
        self._child.send_signal(self._stop_signal)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(30)
        self.kill()
