"""The recordings that benchmarks run on. The stock SDK writes them once for each seed and size."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import rerun as rr

from harness import REPOSITORY
from harness.recordings import recording, send_scalars

DATA = REPOSITORY / "bench" / "data"
EPISODE_FRAMES = 390
SHORT_EPISODE_FRAMES = 120
JOINTS = 7
LAYERS = ["base", "labels", "depth", "reward", "review"]
CAMERA_FRAMES = 110
DEMONSTRATION_FRAMES = 300

Writer = Callable[[Path, int, np.random.Generator], None]


@dataclass(frozen=True)
class Shapes:
    """Each method gives a folder of recordings. `size` scales their number.

    Each `copy` has the same recordings at other paths, which makes them new to a server.
    """

    seed: int
    size: float = 1
    copy: int = 0

    def count(self, full: int) -> int:
        return max(1, round(full * self.size))

    def episodes(self) -> Path:
        """Episodes of 125 chunks: joints, a pose, points, events and properties."""
        return self._folder(_full_episode, self.count(1000))

    def small_chunks(self) -> Path:
        """One recording of 50,000 chunks."""
        return self._folder(_small_chunks, 1)

    def camera(self) -> Path:
        """A gigabyte of 640 x 480 frames that do not compress."""
        return self._folder(_camera, self.count(10))

    def wide(self) -> Path:
        """Logged row by row: 40 entities with 6 components of their own."""
        return self._folder(_wide, self.count(10))

    def layered(self) -> Path:
        """One folder for each of `LAYERS`."""
        return self._folder(_layered, self.count(200))

    def own_paths(self) -> Path:
        """Files that each have six entity paths of their own. With 5,000, `rerun server` stops answering."""
        return self._folder(_own_paths, self.count(500))

    def long_episodes(self) -> Path:
        """Episodes of 500 chunks."""
        return self._folder(_long_episode, 50)

    def demonstrations(self) -> Path:
        """Episodes of 300 frames, each with a 20 KB image and seven joint angles."""
        return self._folder(_demonstration, self.count(50))

    def signals(self) -> Path:
        """Recordings of 50,000 frames: seven joints at each, and a gripper at every tenth."""
        return self._folder(_signals, self.count(20))

    def _folder(self, writer: Writer, count: int) -> Path:
        folder = DATA / f"{writer.__name__[1:]}-{self.seed}-{count}"
        if not folder.exists():
            partial = folder.with_name(folder.name + ".partial")
            shutil.rmtree(partial, ignore_errors=True)
            generators = np.random.default_rng(self.seed).spawn(count)
            with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
                list(pool.map(writer, [partial] * count, range(count), generators, chunksize=1 + count // 50))
            partial.rename(folder)
        return _linked_copy(folder, self.copy) if self.copy else folder


def _linked_copy(original: Path, number: int) -> Path:
    folder = original.with_name(f"{original.name}-copy{number}")
    if not folder.exists():
        partial = folder.with_name(folder.name + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        shutil.copytree(original, partial, copy_function=os.link).rename(folder)
    return folder


def segment_id(number: int) -> str:
    return f"episode_{number:06}"


def _joints(stream: rr.RecordingStream, frames: range, random: np.random.Generator) -> None:
    for joint in range(JOINTS):
        send_scalars(stream, f"/arm/joint{joint}", frames, random.normal(size=len(frames)).tolist())


def _describe(stream: rr.RecordingStream, random: np.random.Generator) -> None:
    task = str(random.choice(["pick", "place", "pour"]))
    stream.send_property("run", rr.AnyValues(score=int(random.integers(10)), task=task, success=True))
    stream.log("/arm", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)


def _motion(stream: rr.RecordingStream, length: int, random: np.random.Generator) -> None:
    for start in range(0, length, 30):
        frames = range(start, start + 30)
        index = [rr.TimeColumn("frame", sequence=frames)]
        _joints(stream, frames, random)
        stream.send_columns("/gripper", index, rr.Transform3D.columns(translation=random.random((30, 3))))
        stream.send_columns("/target", index, rr.Points3D.columns(positions=random.random((30, 3))))


def _full_episode(folder: Path, number: int, random: np.random.Generator) -> None:
    with recording(folder / f"{number}.rrd", segment_id(number)) as stream:
        _describe(stream, random)
        _motion(stream, EPISODE_FRAMES, random)
        for frame in range(0, EPISODE_FRAMES, 65):
            send_scalars(stream, "/reward", [frame], [random.random()])


def _long_episode(folder: Path, number: int, random: np.random.Generator) -> None:
    with recording(folder / f"{number}.rrd", segment_id(number)) as stream:
        _describe(stream, random)
        for chunk in range(498):
            start = chunk // 6 * 10
            send_scalars(
                stream, f"/arm/joint{chunk % 6}", range(start, start + 10), random.random(10).tolist()
            )


def _small_chunks(folder: Path, number: int, random: np.random.Generator) -> None:
    with recording(folder / f"{number}.rrd", segment_id(number)) as stream:
        for chunk in range(50_000):
            start = chunk // 10 * 4
            send_scalars(stream, f"/sensor{chunk % 10}", range(start, start + 4), random.random(4).tolist())


def _camera(folder: Path, number: int, random: np.random.Generator) -> None:
    with recording(folder / f"{number}.rrd", segment_id(number)) as stream:
        _joints(stream, range(CAMERA_FRAMES), random)
        for frame in range(CAMERA_FRAMES):
            stream.set_time("frame", sequence=frame)
            stream.log("/camera", rr.Image(random.integers(256, size=(480, 640, 3), dtype=np.uint8)))
            stream.flush()


def _wide(folder: Path, number: int, random: np.random.Generator) -> None:
    with recording(folder / f"{number}.rrd", segment_id(number)) as stream:
        for frame in range(100):
            stream.set_time("frame", sequence=frame)
            for device in range(40):
                values: dict[str, Any] = {f"device{device}_{signal}": random.random() for signal in range(6)}
                stream.log(f"/device{device}", rr.AnyValues(**values))
            if frame % 5 == 4:
                stream.flush()


def _layered(folder: Path, number: int, random: np.random.Generator) -> None:
    with recording(folder / LAYERS[0] / f"{number}.rrd", segment_id(number)) as stream:
        _describe(stream, random)
        _motion(stream, SHORT_EPISODE_FRAMES, random)
    for layer in LAYERS[1:]:
        with recording(folder / layer / f"{number}.rrd", segment_id(number)) as stream:
            stream.send_property(layer, rr.AnyValues(version=int(random.integers(5))))
            for start in range(0, SHORT_EPISODE_FRAMES, 30):
                send_scalars(stream, f"/{layer}", range(start, start + 30), random.random(30).tolist())


def _own_paths(folder: Path, number: int, random: np.random.Generator) -> None:
    with recording(folder / f"{number}.rrd", segment_id(number)) as stream:
        for part in range(6):
            send_scalars(stream, f"/object{number}/part{part}", range(3), random.random(3).tolist())


def _demonstration(folder: Path, number: int, random: np.random.Generator) -> None:
    with recording(folder / f"{number}.rrd", segment_id(number)) as stream:
        for start in range(0, DEMONSTRATION_FRAMES, 10):
            index = [rr.TimeColumn("frame", sequence=range(start, start + 10))]
            blobs = [random.bytes(20_000) for _ in range(10)]
            stream.send_columns("/camera", index, rr.EncodedImage.columns(blob=blobs))
            stream.send_columns("/joints", index, rr.Scalars.columns(scalars=random.random((10, JOINTS))))


def _signals(folder: Path, number: int, random: np.random.Generator) -> None:
    with recording(folder / f"{number}.rrd", segment_id(number)) as stream:
        for start in range(0, 50_000, 1000):
            _joints(stream, range(start, start + 1000), random)
            send_scalars(stream, "/gripper", range(start, start + 1000, 10), random.random(100).tolist())
