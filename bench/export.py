"""Times `reelhouse export`: `rrd` beside `cp`, and `lerobot` beside `rerun-lerobot`.

Each episode has one H.264 camera at 640 by 480, with a state and an action. Every time includes starting
the program. `rerun-lerobot` needs an environment of its own, so name its program with --rerun-lerobot.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import rerun as rr

from harness import REPOSITORY, Reelhouse
from harness.videos import encode
from lerobot_sources import textured
from measure import duration, seconds, train

FPS = 30


def write_episode(file: Path, packets: list[bytes]) -> None:
    # `rerun-lerobot` fails on a timeline of durations.
    stamps = np.datetime64("2026-01-01", "ns") + np.arange(len(packets)) * np.timedelta64(10**9, "ns") // FPS
    times = [rr.TimeColumn("time", timestamp=stamps)]
    values = rr.Scalars.columns(scalars=np.random.default_rng(0).random((len(packets), 7)))
    with rr.RecordingStream("bench", recording_id=file.stem) as recording:
        recording.save(file)
        recording.log("/cam", rr.VideoStream(codec=rr.VideoCodec.H264), static=True)
        for start in range(0, len(packets), 49):
            part = packets[start : start + 49]
            at = rr.TimeColumn("time", timestamp=stamps[start : start + 49])
            recording.send_columns("/cam", [at], rr.VideoStream.columns(sample=part))
        recording.send_columns("/state", times, values)
        recording.send_columns("/action", times, values)
        recording.send_columns("/task", times, rr.TextDocument.columns(text=["Fold"] * len(packets)))


def timed(out: Path, *command: str | Path) -> float:
    """The faster of two runs, so that files are cached and the server is warm."""
    runs, env = [], os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    for _ in range(2):
        runs.append(seconds(lambda: subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)))
        shutil.rmtree(out)
    return min(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=50)
    parser.add_argument("--frames", type=int, default=900, help="of each episode")
    parser.add_argument("--formats", nargs="+", default=["rrd", "lerobot"])
    parser.add_argument("--rerun-lerobot", type=Path, help="the program to compare with")
    arguments = parser.parse_args()
    train("client")
    encoded = encode("h264", range(arguments.frames), lambda number: textured(number, 480, 640))
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "data"), Path(scratch, "out")
        data.mkdir()
        for episode in range(arguments.episodes):
            write_episode(data / f"episode_{episode:05}.rrd", [bytes(packet) for packet in encoded])
        size = sum(file.stat().st_size for file in data.iterdir())
        mapping = ["--fps", str(FPS), "--index", "time"]
        mapping += ["--state", "/state:Scalars:scalars", "--action", "/action:Scalars:scalars"]
        # Neither the server's warm-up nor the making of its start-up cache may run beside a command.
        quiet = {"REELHOUSE_AOT": "off", "REELHOUSE_WARM_UP": "0"}
        with Reelhouse(Path(scratch, "server"), "--allow", data, env=quiet) as server:
            server.client().create_dataset("bench").register_prefix(data.as_uri()).wait()
            export: list[str | Path] = [REPOSITORY / "reelhouse", "export", "bench", out, "--url", server.url]
            times = {"cp -r": timed(out, "cp", "-r", "--reflink=never", data, out)}
            for format in arguments.formats:
                flags = [*mapping, "--camera", "top=/cam", "--task", "Fold"] if format == "lerobot" else []
                times[f"export --format {format}"] = timed(out, *export, "--format", format, *flags)
        if arguments.rerun_lerobot:
            theirs = ["--dataset-name", "bench", "--video", "top:/cam", "--task", "/task:TextDocument:text"]
            times["rerun-lerobot"] = timed(
                out, arguments.rerun_lerobot, "--rrd-dir", data, "--output", out, *mapping, *theirs
            )
    print(f"| {arguments.episodes} episodes, {size / 1e6:,.0f} MB | Time |\n|---|--:|")
    for name, elapsed in times.items():
        print(f"| `{name}` | {duration(elapsed)} |")


if __name__ == "__main__":
    main()
