"""Video streams as a camera logs them. Each frame shows its own number."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

import av
import pyarrow as pa
import rerun as rr
from rerun.chunk import Chunk

from harness.lerobot_datasets import Picture, number_in, numbered_picture, on_own_thread

GROUP = 7
"""Frames from one keyframe to the next."""

_X26X = f"keyint={GROUP}:min-keyint={GROUP}:scenecut=0:bframes=0:repeat-headers=1"
# The encoder, its options, the decoder, and Rerun's name.
CODECS: dict[str, tuple[str, dict[str, str], str, Any]] = {
    "h264": ("libx264", {"tune": "zerolatency", "x264-params": _X26X}, "h264", rr.VideoCodec.H264),
    "h265": (
        "libx265",
        {"tune": "zerolatency", "x265-params": f"{_X26X}:open-gop=0:log-level=none:pools=none"},
        "hevc",
        rr.VideoCodec.H265,
    ),
    "av1": (
        "libsvtav1",
        {"g": f"{GROUP}", "preset": "12", "svtav1-params": "lp=1"},
        "libdav1d",
        rr.VideoCodec.AV1,
    ),
    "vp9": (
        "libvpx-vp9",
        {"g": f"{GROUP}", "keyint_min": f"{GROUP}", "lag-in-frames": "0", "deadline": "realtime"},
        "vp9",
        rr.VideoCodec.VP9,
    ),
}


@on_own_thread
def encode(
    codec: str,
    numbers: Iterable[int],
    picture: Callable[[int], Picture] = numbered_picture,
    b_frames: int = 0,
) -> list[Any]:
    """A PyAV packet for each number."""
    name, options, _, _ = CODECS[codec]
    if b_frames:
        changed = f"bframes={b_frames}:b-adapt=0"
        options = {key: text.replace("bframes=0", changed) for key, text in options.items() if key != "tune"}
    encoder: Any = av.CodecContext.create(name, "w")
    encoder.height, encoder.width = picture(0).shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.options = "yuv420p", Fraction(1, 30), dict(options)
    encoder.thread_count = 1
    packets = []
    for index, number in enumerate(numbers):
        frame = av.VideoFrame.from_ndarray(picture(number), "rgb24").reformat(format="yuv420p")
        frame.pts = index
        packets += encoder.encode(frame)
    return [*packets, *encoder.encode(None)]


def shown(codec: str, cells: Iterable[pa.ListScalar]) -> list[int]:
    """The numbers that one new decoder shows for cells of `VideoStream:sample`."""
    decoder: Any = av.CodecContext.create(CODECS[codec][2], "r")
    decoder.thread_count = 1
    packets = [av.Packet(packet.values.to_numpy().tobytes()) for cell in cells for packet in cell]
    frames = [frame for packet in [*packets, None] for frame in decoder.decode(packet)]
    return [number_in(frame.to_ndarray(format="rgb24")) for frame in frames]


def at_frames(entity: str, frames: Sequence[int], columns: Any) -> Chunk:
    return Chunk.from_columns(entity, [rr.TimeColumn("frame", sequence=frames)], columns)


def video_chunks(codec: str, packets: Sequence[Any], *, marked: bool, chunk_rows: int = 5) -> list[Chunk]:
    """`/cam` with packet i at frame i."""
    chunks = [Chunk.from_columns("/cam", [], rr.VideoStream.columns(codec=[CODECS[codec][3]]))]
    for start in range(0, len(packets), chunk_rows):
        samples = [bytes(packet) for packet in packets[start : start + chunk_rows]]
        chunks.append(
            at_frames("/cam", range(start, start + len(samples)), rr.VideoStream.columns(sample=samples))
        )
    if marked:
        keys = [frame for frame, packet in enumerate(packets) if packet.is_keyframe]
        chunks.append(at_frames("/cam", keys, rr.VideoStream.columns(is_keyframe=[True] * len(keys))))
    return chunks


def episode_chunks(
    packets: Sequence[Any], first_number: int, chunk_rows: int = 5, *, marked: bool = True
) -> list[Chunk]:
    """H.264, with a `/state` that is each frame's number and an `/action` that is its negative."""
    frames = range(len(packets))
    numbers = [float(first_number + frame) for frame in frames]
    return [
        *video_chunks("h264", packets, marked=marked, chunk_rows=chunk_rows),
        at_frames("/state", frames, rr.Scalars.columns(scalars=numbers)),
        at_frames("/action", frames, rr.Scalars.columns(scalars=[-number for number in numbers])),
    ]
