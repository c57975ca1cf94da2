"""Writes LeRobot datasets as LeRobot lays them out, without PyTorch. Each frame shows its own number."""

import io
import json
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from PIL import Image

Picture = NDArray[np.uint8]
P = ParamSpec("P")
T = TypeVar("T")

FPS = 30
JOINTS = ["pan", "lift", "elbow", "flex", "roll", "gripper"]
TASKS = ["pick up the cube", "stack the cups"]
DECODERS = {0x61766331: "h264", 0x68657631: "hevc", 0x61763031: "libdav1d"}

os.environ.setdefault("SVT_LOG", "1")


def on_own_thread(encode: Callable[P, T]) -> Callable[P, T]:
    """As root, SVT-AV1 leaves its caller's thread at real-time priority, which servers would inherit."""

    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(encode, *args, **kwargs).result()

    return run


def numbered_picture(number: int, height: int = 64, width: int = 96) -> Picture:
    """A grid of 4 by 4 black and white fields, which are the bits of the number."""
    bits = ((number >> np.arange(16)) & 1).astype(np.uint8).reshape(4, 4, 1) * np.uint8(255)
    return bits.repeat(height // 4, 0).repeat(width // 4, 1).repeat(3, 2)


def number_in(picture: NDArray[Any]) -> int:
    height, width = picture.shape[:2]
    fields = picture[height // 8 :: height // 4, width // 8 :: width // 4, 0].ravel()
    return sum(1 << bit for bit, value in enumerate(fields) if value > 127)


def decode(codec: int, samples: Iterable[bytes]) -> list[NDArray[Any]]:
    """What a new decoder shows for the samples of a `VideoStream`."""
    decoder: Any = av.CodecContext.create(DECODERS[codec], "r")
    frames = [frame for sample in samples for frame in decoder.decode(av.Packet(sample))]
    return [frame.to_ndarray(format="rgb24") for frame in frames + decoder.decode(None)]


@dataclass(frozen=True)
class Camera:
    """With `restarts`, each episode starts with a keyframe, as when LeRobot records it."""

    encoder: str
    options: dict[str, str]
    restarts: bool = True

    @on_own_thread
    def encode(self, path: Path, episodes: Sequence[Iterable[Picture]], height: int, width: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as container:
            stream: Any = container.add_stream(self.encoder, FPS, options=self.options)
            stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
            count = 0
            for pictures in episodes:
                for index, picture in enumerate(pictures):
                    frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                    frame.pts, frame.time_base = count, Fraction(1, FPS)
                    if index == 0 and self.restarts:
                        frame.pict_type = av.video.frame.PictureType.I
                    container.mux(stream.encode(frame))
                    count += 1
            container.mux(stream.encode(None))


# At a fixed quantizer, an episode has the same bytes whatever follows it.
_X264 = {"qp": "23", "g": "10", "sc_threshold": "0", "forced-idr": "1", "threads": "1", "preset": "veryfast"}
H264 = Camera("libx264", _X264 | {"bf": "0"})
H264_B_FRAMES = Camera("libx264", _X264 | {"bf": "2", "b_strategy": "0"})
# LeRobot's own H.264: the encoder allows for B-frames, but two frames in a group leave no room for one.
H264_PAIRS = Camera("libx264", _X264 | {"g": "2"})
H264_UNCUT = Camera("libx264", _X264 | {"bf": "0"}, restarts=False)
AV1 = Camera("libsvtav1", {"g": "2", "preset": "12", "svtav1-params": "lp=1"})
AV1_UNCUT = Camera("libsvtav1", {"g": "10", "preset": "12", "svtav1-params": "lp=1"}, restarts=False)


@dataclass
class Dataset:
    """Frames are numbered through the whole dataset. The same lengths always give the same values.

    `extra` maps a feature to its description, its Arrow type, and its value for a frame's number.
    `parquet` holds options of `pyarrow.parquet.write_table`. Without any, each episode is a row group.
    """

    root: Path
    lengths: Sequence[int]
    version: str = "v3.0"
    cameras: dict[str, Camera] = field(default_factory=dict)
    images: Sequence[str] = ()
    extra: dict[str, tuple[dict[str, Any], pa.DataType, Callable[[int], Any]]] = field(default_factory=dict)
    episodes_per_file: int = 1000
    parquet: dict[str, Any] = field(default_factory=dict)
    size: tuple[int, int] = (64, 96)
    picture: Callable[[int, int, int], Picture] = numbered_picture

    def frames(self, episode: int) -> range:
        return self._frames[episode]

    def write(self) -> "Dataset":
        self._frames = [range(*ends) for ends in pairwise([0, *accumulate(self.lengths)])]
        (self.root / "meta").mkdir(parents=True, exist_ok=True)
        info = self._info()
        (self.root / "meta/info.json").write_text(json.dumps(info, indent=4))
        episodes = [self._describe(episode) for episode in range(len(self.lengths))]
        step = self.episodes_per_file if self.version == "v3.0" else 1
        for number, first in enumerate(range(0, len(episodes), step)):
            self._write_files(info, number, episodes[first : first + step])
        if self.version == "v3.0":
            self._write_v3_tables(episodes)
        else:
            self._write_v2_tables(episodes)
        return self

    def stats(self, frames: range) -> dict[str, dict[str, list[Any]]]:
        action = self._action(frames).astype(float)
        measures = {"min": action.min(0), "max": action.max(0), "mean": action.mean(0), "std": action.std(0)}
        return {
            "action": {name: list(values) for name, values in measures.items()} | {"count": [len(frames)]}
        }

    @staticmethod
    def _action(frames: range) -> NDArray[np.float32]:
        return np.sin(np.outer(frames, np.arange(1, 7)) / 50).astype(np.float32)

    def _info(self) -> dict[str, Any]:
        def scalar(dtype: str) -> dict[str, Any]:
            return {"dtype": dtype, "shape": [1], "names": None}

        picture = {"shape": [*self.size, 3], "names": ["height", "width", "channels"]}
        features = {
            "action": {"dtype": "float32", "shape": [6], "names": JOINTS},
            "observation.state": {"dtype": "float32", "shape": [6], "names": {"motors": JOINTS}},
            **{key: {"dtype": "video"} | picture for key in self.cameras},
            **{key: {"dtype": "image"} | picture for key in self.images},
            **{key: described for key, (described, _, _) in self.extra.items()},
            "timestamp": scalar("float32"),
            **{key: scalar("int64") for key in ["frame_index", "episode_index", "index", "task_index"]},
        }
        if self.version == "v3.0":
            file = "chunk-{chunk_index:03d}/file-{file_index:03d}"
            paths = {"data_path": f"data/{file}.parquet", "video_path": f"videos/{{video_key}}/{file}.mp4"}
        else:
            folder, file = "chunk-{episode_chunk:03d}", "episode_{episode_index:06d}"
            paths = {
                "data_path": f"data/{folder}/{file}.parquet",
                "video_path": f"videos/{folder}/{{video_key}}/{file}.mp4",
            }
        return paths | {
            "codebase_version": self.version,
            "robot_type": "so101",
            "total_episodes": len(self.lengths),
            "total_frames": sum(self.lengths),
            "total_tasks": len(TASKS),
            "total_videos": len(self.lengths) * len(self.cameras),
            "total_chunks": 1,
            "chunks_size": 1000,
            "fps": FPS,
            "splits": {"train": f"0:{len(self.lengths)}"},
            "features": features,
        }

    def _describe(self, episode: int) -> dict[str, Any]:
        return {"episode_index": episode, "tasks": [TASKS[episode % 2]], "length": self.lengths[episode]}

    def _rows(self, episode: int) -> pa.Table:
        frames = self.frames(episode)
        action, count = self._action(frames), np.arange(len(frames))
        columns = {
            "action": pa.FixedSizeListArray.from_arrays(action.ravel(), 6),
            "observation.state": pa.FixedSizeListArray.from_arrays(action.ravel() * 90, 6),
            "timestamp": (count / FPS).astype(np.float32),
            "frame_index": count,
            "episode_index": np.full(len(frames), episode),
            "index": np.array(frames),
            "task_index": np.full(len(frames), episode % 2),
        }
        for key in self.images:
            columns[key] = pa.array([{"bytes": self._png(n), "path": f"frame-{n}.png"} for n in frames])
        for key, (_, kind, value) in self.extra.items():
            columns[key] = pa.array([value(number) for number in frames], kind)
        return pa.table(columns)

    def _png(self, number: int) -> bytes:
        png = io.BytesIO()
        Image.fromarray(self.picture(number, *self.size)).save(png, "PNG", compress_level=1)
        return png.getvalue()

    def _write_files(self, info: dict[str, Any], number: int, episodes: list[dict[str, Any]]) -> None:
        parts = {
            "chunk_index": 0,
            "file_index": number,
            "episode_chunk": number // 1000,
            "episode_index": number,
        }
        indexes = [episode["episode_index"] for episode in episodes]
        path = self.root / info["data_path"].format(**parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        tables = [self._rows(index) for index in indexes]
        if self.parquet:
            pq.write_table(pa.concat_tables(tables), path, **self.parquet)
        else:
            with pq.ParquetWriter(path, tables[0].schema) as writer:
                for table in tables:
                    writer.write_table(table)
        for key, camera in self.cameras.items():
            pictures = [(self.picture(n, *self.size) for n in self.frames(index)) for index in indexes]
            camera.encode(self.root / info["video_path"].format(video_key=key, **parts), pictures, *self.size)

    def _write_v2_tables(self, episodes: list[dict[str, Any]]) -> None:
        tables: dict[str, list[dict[str, Any]]] = {
            "tasks": [{"task_index": index, "task": task} for index, task in enumerate(TASKS)],
            "episodes": episodes,
            "episodes_stats": [
                {"episode_index": index, "stats": self.stats(frames)}
                for index, frames in enumerate(self._frames)
            ],
        }
        for name, lines in tables.items():
            (self.root / f"meta/{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

    def _write_v3_tables(self, episodes: list[dict[str, Any]]) -> None:
        start = 0.0
        for index, (episode, frames) in enumerate(zip(episodes, self._frames, strict=True)):
            file, place = divmod(index, self.episodes_per_file)
            # LeRobot adds up durations too, so the times are a little off the frames' own.
            start = start if place else 0.0
            end = start + len(frames) / FPS
            episode |= {"data/chunk_index": 0, "data/file_index": file}
            episode |= {"dataset_from_index": frames.start, "dataset_to_index": frames.stop}
            span = {"chunk_index": 0, "file_index": file, "from_timestamp": start, "to_timestamp": end}
            episode |= {f"videos/{key}/{name}": span[name] for key in self.cameras for name in span}
            episode |= {f"stats/action/{name}": value for name, value in self.stats(frames)["action"].items()}
            start = end
        table = self.root / "meta/episodes/chunk-000/file-000.parquet"
        table.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(episodes), table, row_group_size=10)
        tasks = pa.table({"task_index": range(len(TASKS)), "__index_level_0__": TASKS})
        pq.write_table(tasks, self.root / "meta/tasks.parquet")
        (self.root / "meta/stats.json").write_text(json.dumps(self.stats(range(sum(self.lengths))), indent=4))
