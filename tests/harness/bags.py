"""Writes MCAP files as robots do, and reads them with the stock converter."""

import random
import struct
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mcap.writer import Writer

from harness.tools import rerun_cli

START_NANOS = 1_772_355_600 * 10**9
"""2026-03-01 09:00 UTC."""

_HEADER = "\n".join(
    [
        "=" * 80,
        "MSG: std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id",
        "=" * 80,
        "MSG: builtin_interfaces/Time\nint32 sec\nuint32 nanosec",
    ]
)
# For each topic: the name and the text of its schema.
_SCHEMAS = {
    "/count": ("test_msgs/msg/Count", "int64 value"),
    "/text": ("std_msgs/msg/String", "string data"),
    "/robot_description": ("std_msgs/msg/String", "string data"),
    "/camera": (
        "sensor_msgs/msg/CompressedImage",
        f"std_msgs/Header header\nstring format\nuint8[] data\n{_HEADER}",
    ),
    "/service": ("test_msgs/srv/Add_Event", "int64 a\n---\nint64 sum"),
    "/json": ("Status", "{}"),
}
_CDR = b"\0\1\0\0"

Message = tuple[str, int, bytes]
"""A topic of `_SCHEMAS`, a log time, and the encoded message."""


def count(nanos: int, value: int) -> Message:
    return "/count", nanos, _CDR + struct.pack("<q", value)


def text(nanos: int, value: str, topic: str = "/text") -> Message:
    encoded = value.encode() + b"\0"
    return topic, nanos, _CDR + struct.pack("<I", len(encoded)) + encoded


def image(nanos: int, data: bytes) -> Message:
    fields = struct.pack("<iII4sI8sI", *divmod(nanos, 10**9), 4, b"cam", 5, b"jpeg", len(data))
    return "/camera", nanos, _CDR + fields + data


def drive(steps: int, *, first: int = 0, image_bytes: int = 200, seed: int = 0) -> Iterator[Message]:
    """A counter at about 100 Hz, with a camera and text at uneven rates."""
    chance = random.Random(seed)
    for step in range(first, first + steps):
        nanos = START_NANOS + step * 10**7
        yield count(nanos, step)
        if chance.random() < 0.3:
            yield image(nanos, chance.randbytes(image_bytes))
        if step % 25 == 0:
            yield text(nanos, f"step {step}")


def write_mcap(
    path: Path,
    messages: Iterable[Message],
    metadata: Mapping[str, dict[str, str]] | None = None,
    attachment: bytes | None = None,
    **options: Any,
) -> Path:
    """`options` are those of mcap's Writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer = Writer(file, **{"chunk_size": 4096, **options})
        writer.start("ros2")
        for name, values in (metadata or {}).items():
            writer.add_metadata(name, values)
        if attachment:
            writer.add_attachment(1, 2, "calibration.txt", "text/plain", attachment)
        channels: dict[str, int] = {}
        for topic, nanos, data in messages:
            if topic not in channels:
                name, definition = _SCHEMAS[topic]
                encodings = ("jsonschema", "json") if topic == "/json" else ("ros2msg", "cdr")
                schema = writer.register_schema(name, encodings[0], definition.encode())
                channels[topic] = writer.register_channel(topic, encodings[1], schema)
            writer.add_message(channels[topic], nanos, data, nanos)
        writer.finish()  # type: ignore[no-untyped-call]
    return path


def stock_convert(mcap: Path, rrd: Path, recording_id: str) -> Path:
    command = [rerun_cli(), "mcap", "convert", mcap, "-o", rrd, "--recording-id", recording_id]
    subprocess.run([*map(str, command), "--application-id", "stock"], check=True, capture_output=True)
    return rrd
