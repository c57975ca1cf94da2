"""Runs the stock data loader and the example's, and pickles what they gave. It needs PyTorch.

Usage: loader_epochs.py PORT SECOND_PORT VIDEO_DATASET IMAGE_DATASET OUTPUT

VIDEO_DATASET_uneven has a camera that starts late, and VIDEO_DATASET_b_frames one with B-frames.

When it prints a line, close SECOND_PORT, which stands for another replica, and answer with a line.
"""

import os
import pickle
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from torch.utils.data import DataLoader


def stock_epoch(port: int, name: str) -> list[Any]:
    from rerun.catalog import CatalogClient
    from rerun.experimental.dataloader import (
        DataSource,
        Field,
        NumericDecoder,
        RerunIterableDataset,
        VideoFrameDecoder,
    )
    from rerun.experimental.spans import Curation, SpanTable

    dataset = CatalogClient(f"rerun+http://127.0.0.1:{port}").get_dataset(name)
    spans = SpanTable.create(dataset, "frame")
    spans.append(segment_id="e0", start=5, end=19)
    spans.append(segment_id="e2", start=10, end=25)
    chosen: pa.Table = Curation.from_source(dataset, index="frame").filter_spans(spans).to_arrow()
    Curation.save(dataset, chosen, tag="train")
    fields = {
        "image": Field("/cam:VideoStream:sample", decode=VideoFrameDecoder(codec="h264")),
        "state": Field("/state:Scalars:scalars", decode=NumericDecoder(), window=(-1, 0)),
    }
    samples = RerunIterableDataset.from_curation(
        Curation.open(dataset, tag="train"), DataSource(dataset), fields, fetch_block_size=8
    )
    return [
        [image.permute(1, 2, 0).numpy(), state.ravel().tolist()]
        for batch in DataLoader(samples, batch_size=4, num_workers=2, multiprocessing_context="spawn")
        for image, state in zip(batch["image"], batch["state"], strict=True)
    ]


def example_epochs(port: int, second_port: int, name: str, images: str) -> dict[str, Any]:
    from torch_loader import Columns, Episodes, make_loader

    url = f"grpc://127.0.0.1:{port}"
    columns = Columns("frame", "/cam:VideoStream:sample", "/state:Scalars:scalars", "/action:Scalars:scalars")
    episodes = Episodes([url], name, columns)
    windows = ["state", "state_is_pad", "action", "action_is_pad"]
    ranks = [
        [
            [image.numpy(), *(batch[key][row].ravel().tolist() for key in windows)]
            for batch in make_loader(episodes, rank, 2, workers, batch_size=8)
            for row, image in enumerate(batch["image"])
        ]
        for rank, workers in enumerate([2, 0])
    ]

    # A process starts with the replica that its id picks.
    urls = [url, url]
    urls[os.getpid() % 2] = f"grpc://127.0.0.1:{second_port}"
    episodes = Episodes(urls, name, columns)
    samples = episodes.__getitems__([0, 30, 60])
    input("ready\n")
    samples += episodes.__getitems__([1, 31, 61])
    assert episodes.replicas.turn > 0

    uneven = Episodes([url], f"{name}_uneven", replace(columns, tolerance=2))
    late = [uneven.__getitems__(indices) for indices in [[4, 20], [1]]]
    try:
        refusal = f"{len(Episodes([url], f'{name}_b_frames', columns).read([2]))} samples"
    except ValueError as error:
        refusal = str(error)

    jpegs = next(iter(make_loader(Episodes([url], images, Columns()), 0, 1, 0)))
    return {
        "ranks": ranks,
        "after_a_loss": [sample["image"] for sample in samples],
        "late": [[(sample["image"], sample["state"][-1, 0]) for sample in batch] for batch in late],
        "b_frames": refusal,
        "jpeg_shape": list(jpegs["image"].shape),
    }


if __name__ == "__main__":
    port, second_port, name, images, output = sys.argv[1:]
    seen = example_epochs(int(port), int(second_port), name, images)
    Path(output).write_bytes(pickle.dumps(seen | {"stock": stock_epoch(int(port), name)}))
