"""Loads every sample of a dataset with LeRobot, and pickles the cameras' names and the samples.

Usage: lerobot_samples.py DATASET_FOLDER OUTPUT
"""

import pickle
import sys
from pathlib import Path
from typing import Any

from lerobot.datasets.lerobot_dataset import LeRobotDataset

dataset = LeRobotDataset("local/export", root=sys.argv[1])
cameras = dataset.meta.video_keys


def plain(key: str, value: Any) -> Any:
    if key in cameras:
        return (value * 255).byte().permute(1, 2, 0).numpy()
    return value if isinstance(value, str) else value.tolist()


samples = [{key: plain(key, value) for key, value in dataset[row].items()} for row in range(len(dataset))]
Path(sys.argv[2]).write_bytes(pickle.dumps((cameras, samples)))
