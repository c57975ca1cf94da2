"""Writes examples/bags/pick_demo, a two-second ROS 2 bag of a two-joint arm. It needs no ROS.

Run it with: uv run --no-project --with rosbags --with pillow examples/make_bag.py
"""

import io
import math
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)
START_NANOS = 1_772_355_600 * 10**9  # 2026-03-01 09:00 UTC
STEP_NANOS = 20 * 10**6


def message(kind: str, **fields: Any) -> Any:
    return STORE.types[kind](**fields)


def header(nanos: int, frame: str) -> Any:
    stamp = message("builtin_interfaces/msg/Time", sec=nanos // 10**9, nanosec=nanos % 10**9)
    return message("std_msgs/msg/Header", stamp=stamp, frame_id=frame)


def picture(shoulder: float, elbow: float) -> bytes:
    image = Image.new("RGB", (160, 120), "white")
    points = [(40.0, 100.0)]
    for angle in (shoulder, shoulder + elbow):
        x, y = points[-1]
        points.append((x + 50 * math.cos(angle), y - 50 * math.sin(angle)))
    ImageDraw.Draw(image).line(points, fill="steelblue", width=6, joint="curve")
    encoded = io.BytesIO()
    image.save(encoded, "JPEG")
    return encoded.getvalue()


def messages() -> Iterator[tuple[str, int, Any]]:
    """Joints at 50 Hz, a camera at 5 Hz, and three phases."""
    for step in range(100):
        nanos = START_NANOS + step * STEP_NANOS
        shoulder, elbow = 0.9 + 0.4 * math.sin(step / 16), -0.8 + 0.5 * math.cos(step / 16)
        joints = message(
            "sensor_msgs/msg/JointState",
            header=header(nanos, "base"),
            name=["shoulder", "elbow"],
            position=np.array([shoulder, elbow]),
            velocity=np.array([1.25 * math.cos(step / 16), -1.5625 * math.sin(step / 16)]),
            effort=np.array([3 * math.cos(shoulder), math.cos(shoulder + elbow)]),
        )
        yield "/joint_states", nanos, joints
        if step % 10 == 0:
            jpeg = np.frombuffer(picture(shoulder, elbow), np.uint8)
            kind = "sensor_msgs/msg/CompressedImage"
            yield "/camera", nanos, message(kind, header=header(nanos, "camera"), format="jpeg", data=jpeg)
        if step % 40 == 0:
            yield "/phase", nanos, message("std_msgs/msg/String", data=["reach", "grasp", "lift"][step // 40])


def main() -> None:
    folder = Path(__file__).parent / "bags" / "pick_demo"
    shutil.rmtree(folder, ignore_errors=True)
    bag = Writer(folder, version=9, storage_plugin=StoragePlugin.MCAP)
    bag.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    bag.set_custom_data("robot", "arm-2")
    connections = {}
    with bag:
        for topic, nanos, value in messages():
            kind = value.__msgtype__
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, kind, typestore=STORE)
            bag.write(connections[topic], nanos, STORE.serialize_cdr(value, kind))


if __name__ == "__main__":
    main()
