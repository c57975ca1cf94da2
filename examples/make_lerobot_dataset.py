"""Records the simulated arm of make_recordings.py with LeRobot itself, in examples/lerobot_arm.

Run it with: uv run --no-project --with 'lerobot[dataset]' --with rerun-sdk examples/make_lerobot_dataset.py
"""

import io
import shutil
from pathlib import Path

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from make_recordings import (
    EPISODES,
    FRAMES,
    FRAMES_PER_SECOND,
    IMAGE_HEIGHT,
    IMAGE_WIDTH,
    Episode,
    block_path,
    hand_path,
    joint_angles,
    photograph,
)
from PIL import Image

JOINTS = {"dtype": "float32", "shape": (4,), "names": ["base", "shoulder", "elbow", "wrist"]}
CAMERA = {"dtype": "video", "shape": (IMAGE_HEIGHT, IMAGE_WIDTH, 3), "names": ["height", "width", "channels"]}


def record(dataset: LeRobotDataset, episode: Episode) -> None:
    hand = hand_path(episode)
    block = block_path(episode, hand)
    angles = np.column_stack(list(joint_angles(hand).values())).astype(np.float32)
    for frame in range(FRAMES):
        picture = Image.open(io.BytesIO(photograph(episode, hand[frame], block[frame])))
        dataset.add_frame(
            {
                "observation.state": angles[frame],
                "action": angles[min(frame + 1, FRAMES - 1)],
                "observation.images.top": np.asarray(picture),
                "task": episode.task,
            }
        )
    dataset.save_episode()


if __name__ == "__main__":
    folder = Path(__file__).with_name("lerobot_arm")
    shutil.rmtree(folder, ignore_errors=True)
    features = {"action": JOINTS, "observation.state": JOINTS, "observation.images.top": CAMERA}
    dataset = LeRobotDataset.create(
        "local/pick_and_place", FRAMES_PER_SECOND, features=features, root=folder, robot_type="simulated_arm"
    )
    for episode in EPISODES[:3]:
        record(dataset, episode)
    dataset.finalize()
