"""Times data loaders on H.264 video with windows, and checks every frame by the number in its pixels.

Each loader runs in a new process without workers, after a first run that warms its server up. CPU is
that of the loader and its server.
`first` is the time to the stock loader's first batch on many small segments. `rate` is random samples from
640x480 episodes. `lerobot` reads one LeRobot dataset from disk, and from S3 with 20 ms of delay.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import numpy as np
import rerun as rr
from av.video.reformatter import VideoReformatter

from harness import REPOSITORY, Peer, Proxy, Reelhouse, S3Server, Server
from harness.lerobot_datasets import H264_PAIRS, Dataset, Picture, number_in, numbered_picture
from harness.recordings import recording
from harness.tools import python_with_torch
from harness.videos import GROUP, encode, episode_chunks
from measure import Usage, duration, train

FRAMES, SIZE = 300, (480, 640)
NOISE = np.random.default_rng(0).integers(0, 64, (60, 80, 3), np.uint8).repeat(8, 0).repeat(8, 1)
OWN_COLUMNS = ["frame", "/cam:VideoStream:sample", "/state:Scalars:scalars", "/action:Scalars:scalars"]
LEROBOT_COLUMNS = [
    "frame_index",
    "/observation.images.top:VideoStream:sample",
    "/observation.state:Scalars:scalars",
    "/action:Scalars:scalars",
]


def textured(number: int, height: int = SIZE[0], width: int = SIZE[1]) -> Picture:
    """The number under moving noise, so that a frame costs what a camera's does."""
    dimmed = numbered_picture(number, height, width) // 4 * 3
    return np.asarray(dimmed + np.roll(NOISE, 3 * number, 1), np.uint8)


def write_episodes(folder: Path, count: int, packets: list[Any]) -> Path:
    for episode in range(count):
        with recording(folder / f"{episode}.rrd", f"e{episode}") as stream:
            rr.send_chunks(episode_chunks(packets, 0, GROUP), recording=stream)
    return folder


def decoding_alone(packets: list[Any], samples: int) -> float:
    """Random frames in a CPU second."""
    decoder: Any = av.CodecContext.create("h264", "r")
    decoder.thread_count, reformatter, start = 1, VideoReformatter(), time.process_time()
    for number in np.random.default_rng(0).integers(0, len(packets), samples):
        group = [*packets[number - number % GROUP : number + 1], None]
        frame = [frame for packet in group for frame in decoder.decode(packet)][-1]
        assert number_in(reformatter.reformat(frame, format="rgb24").to_ndarray()) == number
        decoder.flush_buffers()
    return samples / (time.process_time() - start)


def run(
    label: str,
    server: Server | None,
    python: Path,
    batches: int,
    is_right: Callable[[int, list[float]], bool],
    **job: Any,
) -> None:
    """Prints a row. `is_right` takes a frame's number and its sample's state."""
    pids = [] if server is None else [server.process.pid]
    usage = Usage.of(server) if isinstance(server, Reelhouse) else Usage(*pids)
    job |= {"batches": batches, "port": server and server.port}
    env = os.environ | {"PYTHONPATH": str(REPOSITORY / "examples"), "OMP_NUM_THREADS": "1"}
    env |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONWARNINGS": "ignore"}
    command = [str(python), str(REPOSITORY / "bench/loader_process.py")]
    if server:
        # A server's first calls are not what a training run mostly sees.
        before = job | {"dataset": job.get("warm_up_on", job["dataset"])}
        subprocess.run([*command, json.dumps(before)], env=env, stdout=subprocess.DEVNULL, check=True)
        usage.refresh()
    with subprocess.Popen([*command, json.dumps(job)], env=env, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        first, first_cpu = map(float, process.stdout.readline().split())
        server_cpu = usage.cpu_seconds()
        rest = json.loads(process.stdout.readline())
        server_cpu = usage.cpu_seconds() - server_cpu
    for fields, state in rest["samples"]:
        assert is_right(number_in(np.array(fields)), state), f"{label} gave a wrong frame"
    count = len(rest["samples"])
    rates = f"{count / rest['seconds']:,.0f} | {count / (rest['cpu_seconds'] + server_cpu):,.0f}"
    share = f"{server_cpu / (rest['cpu_seconds'] + server_cpu):.0%}"
    print(f"| {label} | {duration(first)} | {duration(first_cpu)} | {rates} | {share} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", default=["first", "rate", "lerobot"])
    parser.add_argument("--segments", type=int, default=2000, help="for `first`")
    parser.add_argument("--episodes", type=int, default=20, help="for `rate` and `lerobot`")
    parser.add_argument("--frames", type=int, default=FRAMES, help="in each of those episodes")
    parser.add_argument("--batches", type=int, default=40, help="of 64 samples, after the first")
    parser.add_argument("--idle", type=float, default=45, help="seconds for Reelhouse's warm-up")
    parser.add_argument("--lerobot-python", type=Path, help="a Python that has LeRobot, to time its loader")
    given = parser.parse_args()
    python = python_with_torch()
    train()
    print("| Loader | First batch | Loader's CPU in it | Samples a second | A CPU second | Server's share |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch, S3Server(Path(scratch, "s3")) as s3:
        data = Path(scratch, "data")
        data.mkdir()
        flags = [f"--allow={data}", f"--allow={s3.url()}"]
        with (
            Proxy(s3.port, latency_seconds=0.02) as slow,
            Reelhouse(Path(scratch, "server"), *flags, env=s3.env(slow.endpoint)) as ours,
            Peer(Path(scratch, "peer")) as peer,
        ):
            time.sleep(given.idle)

            def numbered_by_state(number: int, state: list[float]) -> bool:
                return number == state[0]

            def compare(name: str, folder: Path) -> None:
                for server, label in [(peer, "`rerun server`"), (ours, "Reelhouse")]:
                    server.client().create_dataset(name).register_prefix(folder.as_uri()).wait(
                        timeout_secs=3600
                    )
                    label = f"{name}: stock, on {label}"
                    run(label, server, python, given.batches, numbered_by_state, loader="stock", dataset=name)
                job = {"loader": "example", "dataset": name, "columns": OWN_COLUMNS}
                run(f"{name}: the example", ours, python, given.batches, numbered_by_state, **job)

            if "first" in given.jobs:
                compare("first", write_episodes(data / "first", given.segments, encode("h264", range(100))))
            if "rate" in given.jobs:
                packets = encode("h264", range(given.frames), textured)
                compare("rate", write_episodes(data / "rate", given.episodes, packets))
                print(f"| rate: PyAV alone | | | | {decoding_alone(packets, 64 * given.batches):,.0f} | |")
            if "lerobot" in given.jobs:
                root, lengths = data / "lerobot", [given.frames] * given.episodes
                Dataset(
                    root, lengths, cameras={"observation.images.top": H264_PAIRS}, size=SIZE, picture=textured
                ).write()

                def sine_of_number(number: int, state: list[float]) -> bool:
                    return np.allclose(state, 90 * np.sin(number * np.arange(1, 7) / 50), atol=1e-3)

                job = {"loader": "example", "dataset": "lerobot", "columns": LEROBOT_COLUMNS}
                ours.client().create_dataset("lerobot").register_prefix(root.as_uri()).wait(timeout_secs=3600)
                run("lerobot: the example, from disk", ours, python, given.batches, sine_of_number, **job)
                copy_to_s3(ours, "lerobot", s3, Path(scratch, "copy.rrd"))
                # The warm-up must not fill the server's cache with the chunks that are timed.
                job |= {"dataset": "lerobot_s3", "warm_up_on": "lerobot_s3_twin"}
                run("lerobot: the example, from S3", ours, python, given.batches, sine_of_number, **job)
                if given.lerobot_python:
                    label, own = (
                        "lerobot: LeRobot's own, from disk",
                        {"loader": "lerobot", "dataset": str(root)},
                    )
                    run(label, None, given.lerobot_python, given.batches, sine_of_number, **own)


def copy_to_s3(server: Reelhouse, name: str, s3: S3Server, scratch: Path) -> None:
    """Registers the converted episodes again, as files in the bucket."""
    dataset = server.client().get_dataset(name)
    for segment in dataset.segment_ids():
        dataset.segment_store(segment).stream().write_rrd(
            scratch, application_id="bench", recording_id=segment
        )
        s3.upload(scratch, f"{name}/{segment}.rrd")
    for copy in [f"{name}_s3", f"{name}_s3_twin"]:
        server.client().create_dataset(copy).register_prefix(s3.url(f"{name}/")).wait(timeout_secs=3600)


if __name__ == "__main__":
    main()
