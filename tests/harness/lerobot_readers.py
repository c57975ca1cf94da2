"""Reads a LeRobot dataset into rows. In a row, a camera has the number that its frame shows."""

import json
import pickle
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import av
import pyarrow.parquet as pq

from harness.lerobot_datasets import number_in
from harness.processes import REPOSITORY
from harness.tools import python_with_lerobot

Rows = list[dict[str, Any]]


def read_rows(root: Path) -> Rows:
    """Reads the files directly. `task_index` holds the task's text."""
    info = json.loads((root / "meta/info.json").read_text())
    rows = pq.read_table(root / "data").to_pylist()
    episodes = pq.read_table(root / "meta/episodes").to_pylist()
    tasks = dict(zip(*pq.read_table(root / "meta/tasks.parquet").to_pydict().values(), strict=True))
    for key in [key for key, feature in info["features"].items() if feature["dtype"] == "video"]:
        for episode in episodes:
            place = {name: episode[f"videos/{key}/{name}"] for name in ("chunk_index", "file_index")}
            with av.open(root / info["video_path"].format(video_key=key, **place)) as video:
                frames = {
                    round(f.time, 3): number_in(f.to_ndarray(format="rgb24")) for f in video.decode(video=0)
                }
            for row in rows[episode["dataset_from_index"] : episode["dataset_to_index"]]:
                row[key] = frames[round(episode[f"videos/{key}/from_timestamp"] + row["timestamp"], 3)]
    return [row | {"task_index": tasks[row["task_index"]]} for row in rows]


def loaded_rows(root: Path) -> Rows:
    """The same rows, as LeRobot itself loads them."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "samples")
        command = [python_with_lerobot(), REPOSITORY / "tests/lerobot_samples.py", root, output]
        subprocess.run(command, check=True, env={"HF_HUB_OFFLINE": "1", "HF_HOME": scratch})
        cameras, samples = pickle.loads(output.read_bytes())
    for sample in samples:
        sample |= {key: number_in(sample[key]) for key in cameras} | {"task_index": sample.pop("task")}
    return list(samples)
