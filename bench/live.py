"""Live streams: what they cost beside `rerun --save`, and whether a fleet holds.

  bench/run live cost     messages and bytes for each CPU second of the server, PostgreSQL included
  bench/run live fleet    200 robots at 100 Hz for ten minutes
  bench/run live relay    the relay's memory

The SDK makes the messages once, and they are replayed. Logging them would take more CPU than storing them.
"""

import argparse
import os
import socket
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import hpack
import pyarrow as pa
import rerun as rr
from hyperframe import frame as frames

from harness import REPOSITORY, Reelhouse, wait_until
from harness.flight import Flight
from harness.http2 import DEFAULT_WINDOW, grpc_message
from harness.processes import LOOPBACK, Process, free_port
from harness.recordings import message_ends
from harness.tools import rerun_cli
from measure import Usage, percentile, settle, train

DATASET = "fleet"
PLACEHOLDER = b"recording-to-replace"
IMAGE_BYTES = 1_000_000
MAX_FRAME_BYTES = 16_384


def record(path: Path, count: int, images: bool) -> list[bytes]:
    """The requests that the SDK would send, one for each row, after the one that names the store."""
    with rr.RecordingStream(
        DATASET,
        recording_id=PLACEHOLDER.decode(),
        send_properties=False,
        batcher_config=rr.ChunkBatcherConfig(flush_num_rows=0),
    ) as stream:
        stream.save(path)
        for frame in range(count):
            stream.set_time("frame", sequence=frame)
            if images:
                stream.log(
                    "camera", rr.EncodedImage(contents=os.urandom(IMAGE_BYTES), media_type="image/jpeg")
                )
            else:
                stream.log("speed", rr.Scalars(frame))
    content, ends = path.read_bytes(), [12, *message_ends(path)]
    # A frame's kind is also the number of its field in a LogMsg.
    requests = [
        grpc_message(field(1, field(content[start], content[start + 16 : end])))
        for start, end in pairwise(ends)
    ]
    assert len(requests) > count
    return [requests[0], *requests[-count:]]


def field(number: int, value: bytes) -> bytes:
    prefix, size = bytearray([number << 3 | 2]), len(value)
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size]) + value


class Sender:
    """One `WriteMessages` call on a connection of its own, at a fraction of a gRPC library's cost."""

    def __init__(self, port: int, recording_id: str) -> None:
        self._recording_id = recording_id.ljust(len(PLACEHOLDER), "_").encode()
        self._socket = socket.create_connection((LOOPBACK, port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        self._windows = [DEFAULT_WINDOW, DEFAULT_WINDOW]
        """Of the connection and of the stream."""
        self._decoder = hpack.Decoder()
        self._has_ended = False
        headers = {
            ":method": "POST",
            ":scheme": "http",
            ":authority": f"{LOOPBACK}:{port}",
            ":path": "/rerun.sdk_comms.v1alpha1.MessageProxyService/WriteMessages",
            "content-type": "application/grpc",
            "te": "trailers",
        }
        start = frames.HeadersFrame(1, hpack.Encoder().encode(list(headers.items())), flags=["END_HEADERS"])
        preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frames.SettingsFrame().serialize()
        self._socket.sendall(preface + start.serialize())

    def send(self, request: bytes) -> None:
        request = request.replace(PLACEHOLDER, self._recording_id, 1)
        while request:
            while min(self._windows) <= 0:
                self._receive()
            size = min(len(request), MAX_FRAME_BYTES, *self._windows)
            self._socket.sendall(size.to_bytes(3, "big") + b"\0\0\0\0\0\1" + request[:size])
            self._windows = [window - size for window in self._windows]
            request = request[size:]

    def answer_pings(self) -> None:
        self._socket.setblocking(False)
        while self._input.peek(1):
            self._socket.setblocking(True)
            self._receive()
            self._socket.setblocking(False)
        self._socket.setblocking(True)

    def end(self) -> None:
        self._socket.sendall(frames.DataFrame(1, flags=["END_STREAM"]).serialize())

    def await_reply(self) -> None:
        while not self._has_ended:
            self._receive()
        self._input.close()
        self._socket.close()

    def _receive(self) -> None:
        frame, size = frames.Frame.parse_frame_header(memoryview(self._input.read(9)))
        frame.parse_body(memoryview(self._input.read(size)))
        if isinstance(frame, frames.WindowUpdateFrame):
            self._windows[frame.stream_id] += frame.window_increment
        elif isinstance(frame, frames.SettingsFrame) and "ACK" not in frame.flags:
            self._windows[1] += frame.settings.get(frame.INITIAL_WINDOW_SIZE, DEFAULT_WINDOW) - DEFAULT_WINDOW
            self._socket.sendall(frames.SettingsFrame(flags=["ACK"]).serialize())
        elif isinstance(frame, frames.PingFrame):
            self._socket.sendall(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]).serialize())
        elif isinstance(frame, frames.HeadersFrame):
            headers = dict(self._decoder.decode(frame.data, raw=True))
            self._has_ended = "END_STREAM" in frame.flags
            assert not self._has_ended or headers[b"grpc-status"] == b"0", headers


def replay(port: int, recording_id: str, requests: list[bytes]) -> None:
    sender = Sender(port, recording_id)
    for request in requests:
        sender.send(request)
    sender.end()
    sender.await_reply()


def cpu_seconds(port: int, usage: Usage, recording_id: str, requests: list[bytes]) -> float:
    """Until the server is idle again, which for Reelhouse is after the commit of the compact layer."""
    settle(usage)
    usage.refresh()
    before = usage.cpu_seconds()
    replay(port, recording_id, requests)
    settle(usage)
    usage.refresh()
    return usage.cpu_seconds() - before


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def cost(args: argparse.Namespace, server: Reelhouse, folder: Path) -> None:
    cases = {
        "Messages of one scalar": (record(folder / "small.rrd", args.messages, False), args.messages),
        "MB of 1 MB images": (record(folder / "images.rrd", args.images, True), args.images),
    }
    print("| For each CPU second | `rerun --save` | Reelhouse | Ratio | Reelhouse's rounds |")
    print("|---|--:|--:|--:|---|")
    usage = Usage.of(server)
    for number, (what, (requests, count)) in enumerate(cases.items()):
        port, saved = free_port(), folder / f"saved-{number}.rrd"
        flags = ["--save", str(saved), "--bind", LOOPBACK, "--port", str(port)]
        with Process([rerun_cli(), *flags], folder / "peer.log") as peer:
            peer.wait_until_ready(partial(listens, port))
            theirs = [count / cpu_seconds(port, Usage(peer.pid), f"run-{n}", requests) for n in range(3)]
        assert saved.stat().st_size > 2.5 * sum(map(len, requests))
        saved.unlink()
        ours = [
            count / cpu_seconds(server.port, usage, f"run-{number}-{n}", requests) for n in range(args.rounds)
        ]
        peer_rate, rate = statistics.median(theirs), statistics.median(ours[-3:])
        rounds = ", ".join(f"{each:,.0f}" for each in ours)
        print(f"| {what} | {peer_rate:,.0f} | {rate:,.0f} | {rate / peer_rate:.2f} | {rounds} |", flush=True)


def fleet(args: argparse.Namespace, server: Reelhouse, folder: Path) -> None:
    first, *requests = record(folder / "small.rrd", args.hertz * args.seconds, False)
    dataset, usage = server.client().create_dataset(DATASET), Usage.of(server)
    robots = [Sender(server.port, f"robot-{number}") for number in range(args.robots)]
    start = time.monotonic()

    def drive() -> float:
        for tick, request in enumerate([first, *requests], -1):
            time.sleep(max(0.0, start + tick / args.hertz - time.monotonic()))
            for robot in robots:
                robot.send(request)
            robots[tick % len(robots)].answer_pings()
        end = time.monotonic()
        for robot in robots:
            robot.end()
        for robot in robots:
            robot.await_reply()
        return time.monotonic() - end

    print("| Second | Server's cores | Memory, MB | Age of the newest row: median, s | 99th percentile |")
    print("|--:|--:|--:|--:|--:|")
    with ThreadPoolExecutor(1) as pool:
        driving, step = pool.submit(drive), args.seconds / 10
        for period in range(1, 11):
            before, ages = usage.cpu_seconds(), []
            while not driving.done() and (asked := time.monotonic() - start) < period * step:
                rows = pa.table(dataset.segment_table()).to_pylist()
                ages += [asked - row["frame:end"] / args.hertz for row in rows if "frame:end" in row]
                time.sleep(1.13)
            usage.refresh()
            cores, memory = (usage.cpu_seconds() - before) / step, usage.memory_bytes() / 1e6
            median, worst = (percentile(ages or [float("nan")], share) for share in (0.5, 0.99))
            print(
                f"| {period * step:.0f} | {cores:.2f} | {memory:.0f} | {median:.2f} | {worst:.2f} |",
                flush=True,
            )
        print(f"All had disconnected after {driving.result():.1f} s")

    rows = Flight(server.port).get(dataset=DATASET, op="range", index="frame", entities=["/speed"]).num_rows
    assert rows == args.robots * len(requests), rows
    stored = sum(dataset.segment_table().to_pydict()["rerun_size_bytes"])
    print(f"All {rows:,} rows are there, in {stored / rows:.0f} bytes each")


def relay(args: argparse.Namespace, server: Reelhouse, folder: Path) -> None:
    port, spool = free_port(), folder / "spool"
    flags = [f"--url={server.url}", f"--dataset={DATASET}", f"--port={port}", f"--spool={spool}"]
    loads = [
        record(folder / "small.rrd", args.messages, False),
        record(folder / "images.rrd", args.images, True),
    ]
    with Process([REPOSITORY / "reelhouse", "relay", *flags], folder / "relay.log") as process:
        process.wait_until_ready(lambda: "Listening" in process.output())
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: replay(port, f"run-{n}", loads[n % 2]), range(4)))
        wait_until(lambda: not list(spool.glob("*.batch")), "an empty spool", 600)
        status = Path(f"/proc/{process.pid}/status").read_text().split()
        peak, anonymous = (int(status[status.index(key) + 1]) * 1024 / 1e6 for key in ("VmHWM:", "RssAnon:"))
    print(f"Four senders at full speed: at most {peak:.0f} MB resident, {anonymous:.0f} MB anonymous")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = {"cost": cost, "fleet": fleet, "relay": relay}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--messages", type=int, default=100_000, help="small ones, in each round")
    parser.add_argument("--images", type=int, default=200, help="in each round")
    parser.add_argument("--rounds", type=int, default=12, help="the last three count")
    parser.add_argument("--robots", type=int, default=200)
    parser.add_argument("--hertz", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=600)
    args = parser.parse_args()
    train()
    with tempfile.TemporaryDirectory() as scratch, Reelhouse(Path(scratch, "server")) as server:
        jobs[args.job](args, server, Path(scratch))


if __name__ == "__main__":
    main()
