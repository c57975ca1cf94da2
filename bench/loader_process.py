"""One loader of bench/loaders.py, in a Python that has PyTorch.

It prints the seconds and the CPU seconds to its first batch, and then a line of JSON about the other
batches. Each run draws other samples than the run that warmed the server up.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from torch.utils.data import DataLoader

BATCH = 64
PAST, FUTURE = (-2, -1, 0), tuple(range(16))

# Pictures by height, width and channel, and windows of states.
Batches = Iterator[tuple[Any, Any]]


def stock(job: dict[str, Any]) -> Callable[[], Batches]:
    from rerun.catalog import CatalogClient
    from rerun.experimental import dataloader

    def batches() -> Batches:
        dataset = CatalogClient(f"rerun+http://127.0.0.1:{job['port']}").get_dataset(job["dataset"])
        fields = {
            "image": dataloader.Field("/cam:VideoStream:sample", dataloader.VideoFrameDecoder()),
            "state": dataloader.Field("/state:Scalars:scalars", dataloader.NumericDecoder(), window=PAST),
            "action": dataloader.Field("/action:Scalars:scalars", dataloader.NumericDecoder(), window=FUTURE),
        }
        samples = dataloader.RerunIterableDataset(
            dataloader.DataSource(dataset), "frame", fields, seed=os.getpid()
        )
        for batch in DataLoader(samples, BATCH):
            yield batch["image"].permute(0, 2, 3, 1), batch["state"]

    return batches


def example(job: dict[str, Any]) -> Callable[[], Batches]:
    from torch_loader import Columns, Episodes, make_loader

    def batches() -> Batches:
        episodes = Episodes([f"grpc://127.0.0.1:{job['port']}"], job["dataset"], Columns(*job["columns"]))
        loader = make_loader(episodes, 0, 1, 0, BATCH)
        loader.sampler.set_epoch(os.getpid())
        for batch in loader:
            yield batch["image"], batch["state"]

    return batches


def lerobot(job: dict[str, Any]) -> Callable[[], Batches]:
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    def batches() -> Batches:
        deltas = {"observation.state": [at / 30 for at in PAST], "action": [at / 30 for at in FUTURE]}
        samples = LeRobotDataset("local/bench", root=job["dataset"], delta_timestamps=deltas)
        for batch in DataLoader(samples, BATCH, shuffle=True):
            yield batch["observation.images.top"].permute(0, 2, 3, 1), batch["observation.state"]

    return batches


def main() -> None:
    job = json.loads(sys.argv[1])
    # Imports are not timed. The loaders would make these, which take a second, during their first batch.
    for module in ["av", "datafusion", "pandas", "PIL.Image", "torchvision"]:
        importlib.import_module(module)
    batches = {"stock": stock, "example": example, "lerobot": lerobot}[job["loader"]](job)()
    start, start_cpu = time.perf_counter(), time.process_time()
    next(batches)
    print(time.perf_counter() - start, time.process_time() - start_cpu, flush=True)
    start, start_cpu = time.perf_counter(), time.process_time()
    samples: list[Any] = []
    for images, states in islice(batches, job["batches"]):
        height, width = images.shape[1:3]
        fields = images[:, height // 8 :: height // 4, width // 8 :: width // 4, :1]
        fields = fields * 255 if fields.is_floating_point() else fields
        samples += zip(fields.tolist(), states[:, -1].tolist(), strict=True)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
    print(json.dumps({"seconds": seconds, "cpu_seconds": cpu_seconds, "samples": samples}), flush=True)


if __name__ == "__main__":
    main()
