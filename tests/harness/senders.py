"""Replays what the stock SDK streams, with the frames of HTTP/2 in the caller's hands."""

import os
import socket
from itertools import pairwise
from pathlib import Path

import hpack
import rerun as rr
from hyperframe import frame as frames

from harness.http2 import DEFAULT_WINDOW, grpc_message
from harness.processes import LOOPBACK
from harness.recordings import message_ends

PLACEHOLDER = b"recording-to-replace"
IMAGE_BYTES = 1_000_000
MAX_FRAME_BYTES = 16_384
PATIENCE_SECONDS = 120


def record(path: Path, dataset: str, count: int, images: bool) -> list[bytes]:
    """The requests that the SDK would send, one for each row, after the one that names the store."""
    with rr.RecordingStream(
        dataset,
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
        self._socket = socket.create_connection((LOOPBACK, port), PATIENCE_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        self._windows = [DEFAULT_WINDOW, DEFAULT_WINDOW]
        """Of the connection and of the stream."""
        self._initial_window = DEFAULT_WINDOW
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

    def catch_up(self) -> None:
        """Answers what the server has sent, which `send` reads only while it has no window."""
        self._socket.setblocking(False)
        while self._input.peek(1):
            self._socket.settimeout(PATIENCE_SECONDS)
            self._receive()
            self._socket.setblocking(False)
        self._socket.settimeout(PATIENCE_SECONDS)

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
        assert not isinstance(frame, frames.RstStreamFrame), frame
        if isinstance(frame, frames.WindowUpdateFrame):
            self._windows[frame.stream_id] += frame.window_increment
        elif isinstance(frame, frames.SettingsFrame) and "ACK" not in frame.flags:
            window = frame.settings.get(frame.INITIAL_WINDOW_SIZE, self._initial_window)
            self._windows[1] += window - self._initial_window
            self._initial_window = window
            self._socket.sendall(frames.SettingsFrame(flags=["ACK"]).serialize())
        elif isinstance(frame, frames.PingFrame):
            self._socket.sendall(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]).serialize())
        elif isinstance(frame, frames.HeadersFrame):
            headers = dict(self._decoder.decode(frame.data, raw=True))
            self._has_ended = "END_STREAM" in frame.flags
            assert not self._has_ended or headers[b"grpc-status"] == b"0", headers
