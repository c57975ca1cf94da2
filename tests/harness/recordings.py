"""Small recordings to register, written by the stock SDK."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rerun as rr

_HEADER_BYTES, _FRAME_HEADER_BYTES, _END_KIND = 12, 16, 0


@contextmanager
def recording(path: Path, segment_id: str, **options: Any) -> Iterator[rr.RecordingStream]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with rr.RecordingStream(
        "reelhouse_test", recording_id=segment_id, send_properties=False, **options
    ) as stream:
        stream.save(path)
        yield stream


def send_scalars(
    stream: rr.RecordingStream, entity: str, frames: Sequence[int], values: Sequence[float]
) -> None:
    """Writes one chunk."""
    stream.send_columns(entity, [rr.TimeColumn("frame", sequence=frames)], rr.Scalars.columns(scalars=values))


def write_episode(
    path: Path, segment_id: str, values: Sequence[float] = (1, 2, 3), entity: str = "/speed", **run: Any
) -> str:
    """One chunk for each value, at frames 0, 1, 2 and so on, and properties `run:*`. Returns the URL."""
    with recording(path, segment_id) as stream:
        if run:
            stream.send_property("run", rr.AnyValues(**run))
        for frame, value in enumerate(values):
            send_scalars(stream, entity, [frame], [value])
    return path.as_uri()


def write_noise(path: Path, segment_id: str, chunks: int, chunk_bytes: int) -> str:
    """Chunks that do not compress: `/noise` at frame i holds `noise(i, chunk_bytes)`. Returns the URL."""
    with recording(path, segment_id) as stream:
        for frame in range(chunks):
            blobs = rr.EncodedImage.columns(blob=[noise(frame, chunk_bytes)])
            stream.send_columns("/noise", [rr.TimeColumn("frame", sequence=[frame])], blobs)
    return path.as_uri()


def noise(seed: int, size: int) -> bytes:
    return np.random.default_rng(seed).bytes(size)


def message_ends(path: Path) -> list[int]:
    """Where each message before the footer ends."""
    ends = []
    with path.open("rb") as file:
        file.seek(_HEADER_BYTES)
        while int.from_bytes((header := file.read(_FRAME_HEADER_BYTES))[:8], "little") != _END_KIND:
            ends.append(file.seek(int.from_bytes(header[8:], "little"), 1))
    return ends
