"""Times the registration of LeRobot datasets beside the SDK's `LeRobotReader` with `write_rrd`.

There are two datasets with two cameras each: one of large episodes, and one of many small ones. The server
converts each once before it is timed. Its figure includes making the layers durable and committing
them. That of the stock reader includes neither, but does include the `ffmpeg` programs that it starts.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rerun.experimental import LeRobotReader

from harness import Reelhouse
from harness.lerobot_datasets import H264, Camera, Dataset, Picture
from measure import Usage, duration, seconds, train

# Two frames in a group, as LeRobot has them. Without B-frames, the stock reader can copy them.
PAIRS = H264.options | {"g": "2"}


class RepeatedCamera(Camera):
    """Encodes the first episode and repeats it, since encoding gigabytes would take hours."""

    def encode(self, path: Path, episodes: Sequence[Iterable[Picture]], height: int, width: int) -> None:
        one = path.with_name("one.mp4")
        super().encode(one, episodes[:1], height, width)
        repeat = [
            "-stream_loop",
            str(len(episodes) - 1),
            "-i",
            str(one),
            "-c",
            "copy",
            "-movflags",
            "faststart",
        ]
        subprocess.run(["ffmpeg", "-v", "error", *repeat, str(path)], check=True)
        one.unlink()


def textured(number: int, height: int, width: int) -> Picture:
    """Moving noise, which takes about 20 KB a frame at 640 by 480."""
    coarse = np.random.default_rng(0).integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    return np.roll(coarse.repeat(8, 0).repeat(8, 1), 3 * number, 1)


def time_stock(root: Path, out: Path) -> tuple[float, float]:
    """Seconds and CPU seconds of the loop that the reader's documentation gives."""

    def convert() -> None:
        reader = LeRobotReader(root)
        for episode in reader.episodes():
            file = out / f"{episode}.rrd"
            reader.stream(episode).write_rrd(file, application_id="stock", recording_id=file.stem)

    out.mkdir()
    start = sum(os.times()[:4])
    elapsed, cpu = seconds(convert), sum(os.times()[:4]) - start
    shutil.rmtree(out)
    return elapsed, cpu


def time_reelhouse(server: Reelhouse, root: Path, name: str) -> tuple[float, float, int]:
    """Seconds, CPU seconds and the most memory."""
    dataset, usage, done = server.client().create_dataset(name), Usage.of(server), threading.Event()
    memory = [usage.memory_bytes()]

    def sample_memory() -> None:
        while not done.wait(0.5):
            memory.append(usage.memory_bytes())

    threading.Thread(target=sample_memory, daemon=True).start()
    start = usage.cpu_seconds()
    elapsed = seconds(lambda: dataset.register_prefix(root.as_uri()).wait(timeout_secs=3600))
    done.set()
    usage.refresh()
    return elapsed, usage.cpu_seconds() - start, max(memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, default=50, help="episodes of 600 frames at 640x480")
    parser.add_argument("--small", type=int, default=1000, help="episodes of 100 frames at 96x64")
    arguments = parser.parse_args()
    train()
    cameras: dict[str, Camera] = dict.fromkeys(["top", "wrist"], RepeatedCamera("libx264", PAIRS))
    print("| Dataset | Reelhouse | Its CPU | Its memory | `LeRobotReader` | Its CPU |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        sources = [
            Dataset(data / "large", [600] * arguments.large, episodes_per_file=25, size=(480, 640)),
            Dataset(data / "small", [100] * arguments.small),
        ]
        sources = [replace(source, cameras=cameras, picture=textured).write() for source in sources]
        stock = [time_stock(source.root, Path(scratch, "stock")) for source in sources]
        with Reelhouse(Path(scratch, "server"), "--allow", data) as server:
            for source, (stock_seconds, stock_cpu) in zip(sources, stock, strict=True):
                time_reelhouse(server, source.root, f"warm_{source.root.name}")
                elapsed, cpu, memory = time_reelhouse(server, source.root, source.root.name)
                size = sum(file.stat().st_size for file in source.root.rglob("*") if file.is_file())
                cells = [
                    f"{len(source.lengths):,} episodes, {size / 1e6:,.0f} MB",
                    duration(elapsed),
                    duration(cpu),
                ]
                cells += [f"{memory / 1e6:,.0f} MB", duration(stock_seconds), duration(stock_cpu)]
                print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
