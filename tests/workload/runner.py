"""Runs the models' operations on several threads."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from harness import wait_until
from harness.deployments import Deployment
from workload.gateway import FAILURES, Gateway, Model, passing_failure
from workload.layers import Layers, upload_sources
from workload.records import Records
from workload.rows import Rows
from workload.streams import Streams, frame_chunks
from workload.tables import Entries, Table
from workload.watches import WatchedLogs

PAUSE_SECONDS = 0.2

# Patient clients outlast a freeze. The others give up, and keep the replicas that are left busy.
CLIENT_TIMEOUTS = [None, None, None, 1.5, 1.5, 1.5]


class Workload:
    """`outcomes` counts the operations. Any may fail while a fault lasts, but none may answer wrongly.

    The clients work on one of `generations` sets of entries, so that none grows large and slow to check.
    """

    def __init__(self, deployment: Deployment, folder: Path, generations: int, seed: int) -> None:
        self.outcomes: Counter[tuple[str, str]] = Counter()
        self.generation = 0
        self._random = random.Random(seed)
        replicas = range(len(deployment.replicas["gateway"]))
        self._gateways = {
            timeout: [Gateway(deployment, replica, timeout) for replica in replicas]
            for timeout in set(CLIENT_TIMEOUTS)
        }
        first, urls = self._gateways[None][0], upload_sources(deployment, folder)
        chunks = frame_chunks(first.sdk, folder)
        self._generations: list[list[Model]] = [
            [
                Layers(deployment, urls, seed),
                Rows(deployment),
                Streams(chunks, seed),
                Table(deployment),
                Entries(),
                Records(first),
                WatchedLogs(deployment, first, folder),
            ]
            for _ in range(generations)
        ]
        for gateway in self._gateways[None]:
            for model in self._generations[0]:
                for operation in model.operations():
                    operation(gateway)

    @contextmanager
    def running(self) -> Iterator[Callable[[], bool]]:
        """Gives a test of whether every client is still content."""
        stop = Event()
        with ThreadPoolExecutor(len(CLIENT_TIMEOUTS)) as pool:
            clients = [pool.submit(self._run, self._gateways[timeout], stop) for timeout in CLIENT_TIMEOUTS]
            try:
                yield lambda: not any(client.done() for client in clients)
            finally:
                stop.set()
        for client in clients:
            client.result()

    def audit(self) -> None:
        """Once the faults are over: every gateway has all that was acknowledged."""
        for gateway in self._gateways[None]:
            for models in self._generations:
                for model in models:
                    # A connection to a replica that was killed last may still be waiting to try again.
                    wait_until(lambda m=model, g=gateway: attempt(m.audit, g) == "ok", "connections", 240)  # type: ignore[misc]

    def _run(self, gateways: list[Gateway], stop: Event) -> None:
        while not stop.wait(PAUSE_SECONDS):
            models = self._generations[self.generation]
            weights = {key: weight for model in models for key, weight in model.operations().items()}
            [operation] = self._random.choices(list(weights), list(weights.values()))
            self.outcomes[operation.__name__, attempt(operation, self._random.choice(gateways))] += 1


def attempt(operation: Callable[[Gateway], object], gateway: Gateway) -> str:
    try:
        operation(gateway)
    except FAILURES as error:
        return passing_failure(error)
    return "ok"
