"""A dataset whose layers are registered and unregistered by racing clients."""

import itertools
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from checks import fetch, plan_everything, unique_name
from harness import wait_until
from harness.deployments import Deployment
from harness.raw import decode
from harness.recordings import message_ends, noise, write_noise
from workload.gateway import Gateway, Operation, new_number

# Each segment's chunks and their size. The last has no footer, so a background task scans it.
SEGMENTS = {"a": (5, 30_000), "b": (3, 100), "scanned": (3, 800_000)}


@dataclass
class Attempt:
    """One try at registering a file. Without a task, the call failed and its outcome is unknown."""

    url: str
    task: str | None = None
    status: str = "pending"


def upload_sources(deployment: Deployment, folder: Path) -> dict[str, list[str]]:
    """Two copies of each segment's file."""
    urls = {}
    for segment, (chunks, size) in SEGMENTS.items():
        write_noise(path := folder / f"{segment}.rrd", segment, chunks, size)
        content = path.read_bytes()[: message_ends(path)[-1] if segment == "scanned" else None]
        urls[segment] = [deployment.s3.upload(content, f"recordings/{unique_name()}.rrd") for _ in range(2)]
    return urls


class Layers:
    def __init__(self, deployment: Deployment, urls: dict[str, list[str]], seed: int) -> None:
        self._name = unique_name()
        self._dataset = deployment.client().create_dataset(self._name)
        self._urls = urls
        self._random = random.Random(seed)
        self._contested = itertools.count()
        self._attempts: dict[tuple[str, str], list[Attempt]] = defaultdict(list)
        """By segment and layer name."""
        self._dropped: set[str] = set()

    def operations(self) -> dict[Operation, int]:
        return {self.register: 3, self.unregister: 3, self.read_layers: 3, self.maintain_dataset: 1}

    def register(self, gateway: Gateway) -> None:
        """Two calls in a row, on any threads, ask for the same layer with different files. One is skipped."""
        layer, side = divmod(next(self._contested), 2)
        self._register(gateway, f"kept_{layer}", ["a", "b" if layer % 4 else "scanned"], side)

    def unregister(self, gateway: Gateway) -> None:
        layer = f"brief_{new_number()}"
        if self._register(gateway, layer, ["b"], 0):
            gateway.raw.call("UnregisterFromDataset", self._dataset.id, layers_to_drop=[layer])
            self._dropped.add(layer)

    def maintain_dataset(self, gateway: Gateway) -> None:
        gateway.versions.call("MaintainEntry", entry=self._name, compact=True, cleanup_expired=True)

    def read_layers(self, gateway: Gateway, most: int = 2) -> None:
        dropped = set(self._dropped)
        kept = {key for key, tries in list(self._attempts.items()) if "kept" in key[1] and _successes(tries)}
        plan = plan_everything(gateway.raw, self._dataset)
        keys = list(
            zip(plan["chunk_segment_id"].to_pylist(), plan["rerun_segment_layer"].to_pylist(), strict=True)
        )
        found = Counter(keys)
        assert not kept - set(found), "A registered layer is lost"
        assert not dropped & {layer for _, layer in found}, "An unregistered layer is back"
        assert all(count == SEGMENTS[segment][0] for (segment, _), count in found.items()), found
        for key in self._random.sample(sorted(found), min(most, len(found))):
            count, size = SEGMENTS[key[0]]
            chunks = [decode(chunk) for chunk in fetch(gateway.raw, plan.filter([k == key for k in keys]))]
            assert sorted(rows["frame"][0].as_py() for rows in chunks) == list(range(count)), "A short fetch"
            for rows in chunks:
                blob = rows["EncodedImage:blob"][0].values[0].values
                assert blob.to_numpy().tobytes() == noise(rows["frame"][0].as_py(), size)

    def audit(self, gateway: Gateway) -> None:
        if accepted := [one for tries in self._attempts.values() for one in tries if one.task]:
            wait_until(lambda: _poll(gateway, accepted), "every task to end", 180)
            for row in gateway.raw.table("ScanDatasetManifest", self._dataset.id).to_pylist():
                tries = self._attempts[row["rerun_segment_id"], row["rerun_layer_name"]]
                possible = _successes(tries) + [attempt.url for attempt in tries if not attempt.task]
                assert row["rerun_storage_url"] in possible, (row, tries)
            self.read_layers(gateway, most=10)

    def _register(self, gateway: Gateway, layer: str, segments: list[str], side: int) -> bool:
        attempts = {}
        for segment in segments:
            url = self._urls[segment][side]
            attempts[url] = Attempt(url)
            self._attempts[segment, layer].append(attempts[url])
        sources = [{"storage_url": url, "typ": 1, "layer": layer} for url in attempts]
        reply = gateway.raw.call("RegisterWithDataset", self._dataset.id, data_sources=sources)
        for row in decode(reply.data).to_pylist():
            attempts[row["rerun_storage_url"]].task = row["rerun_task_id"]
        _poll(gateway, list(attempts.values()))
        return all(attempt.status == "success" for attempt in attempts.values())


def _poll(gateway: Gateway, attempts: list[Attempt]) -> bool:
    """Whether all of their tasks have ended."""
    ids = [{"id": task} for task in {attempt.task for attempt in attempts}]
    tasks = {row["task_id"]: row for row in gateway.raw.table("QueryTasks", ids=ids).to_pylist()}
    for attempt in attempts:
        task = tasks[attempt.task]
        assert attempt.status in ("pending", task["exec_status"]), (attempt, task)
        assert "Internal error" not in (task["msgs"] or ""), task
        attempt.status = task["exec_status"]
    return all(attempt.status != "pending" for attempt in attempts)


def _successes(attempts: list[Attempt]) -> list[str]:
    return [attempt.url for attempt in attempts if attempt.status == "success"]
