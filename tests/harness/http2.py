"""An HTTP/2 client that sends exactly the frames that a test asks for."""

import socket
import struct
from collections.abc import Callable, Mapping
from itertools import count

import hpack
from hyperframe import frame as frames

from harness.processes import LOOPBACK, Resource

CANCEL = 8
LARGEST_WINDOW = 2**31 - 1
DEFAULT_WINDOW = 65_535


def grpc_message(payload: bytes) -> bytes:
    return struct.pack(">BI", 0, len(payload)) + payload


class Http2Client(Resource):
    """Each stream may receive `window` bytes until `open_window`. A GOAWAY raises as soon as it is read."""

    def __init__(self, port: int, window: int = DEFAULT_WINDOW) -> None:
        super().__init__()
        self._port, self._window = port, window
        self._encoder, self._decoder = hpack.Encoder(), hpack.Decoder()
        self._ids = count(1, 2)
        self._pings = 0
        self.headers: dict[int, dict[str, str]] = {}
        """Each stream's response headers and trailers."""
        self.bodies: dict[int, bytearray] = {}
        self.ended: set[int] = set()

    def start(self) -> None:
        self._socket = self._cleanup.enter_context(socket.create_connection((LOOPBACK, self._port), 120))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._cleanup.enter_context(self._socket.makefile("rb"))
        self._socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self._send(frames.SettingsFrame(settings={frames.SettingsFrame.INITIAL_WINDOW_SIZE: self._window}))
        self._send(frames.WindowUpdateFrame(0, LARGEST_WINDOW - DEFAULT_WINDOW))

    def request(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes = b"", *, end: bool = True
    ) -> int:
        stream = next(self._ids)
        pseudo = {":method": method, ":scheme": "http", ":path": path, ":authority": LOOPBACK}
        flags = ["END_HEADERS", "END_STREAM"] if end and not body else ["END_HEADERS"]
        self._send(
            frames.HeadersFrame(
                stream, self._encoder.encode([*pseudo.items(), *headers.items()]), flags=flags
            )
        )
        if body:
            self.send_data(stream, body, end=end)
        return stream

    def send_data(self, stream: int, body: bytes, *, end: bool) -> None:
        for start in range(0, len(body), 16_384):
            flags = ["END_STREAM"] if end and start + 16_384 >= len(body) else []
            self._send(frames.DataFrame(stream, body[start : start + 16_384], flags=flags))

    def reset(self, stream: int) -> None:
        self._send(frames.RstStreamFrame(stream, CANCEL))

    def open_window(self, stream: int, size: int = 1 << 30) -> None:
        self._send(frames.WindowUpdateFrame(stream, size))

    def round_trip(self) -> None:
        """Returns once the server has handled every frame that was sent before."""
        seen = self._pings
        self._send(frames.PingFrame(0, b"12345678"))
        self.read_until(lambda: self._pings > seen)

    def read_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._read()

    def finish(self, stream: int) -> dict[str, str]:
        """Takes the whole response, and gives its headers and trailers."""
        self.open_window(stream)
        self.read_until(lambda: stream in self.ended)
        return self.headers.get(stream, {})

    def _send(self, frame: frames.Frame) -> None:
        self._socket.sendall(frame.serialize())

    def _read(self) -> None:
        if len(header := self._input.read(9)) < 9:
            raise ConnectionError("The server closed the connection")
        frame, length = frames.Frame.parse_frame_header(memoryview(header))
        frame.parse_body(memoryview(self._input.read(length)))
        match frame:
            case frames.GoAwayFrame():
                raise ConnectionError(f"The server sent {frame}")
            case frames.HeadersFrame():
                self.headers.setdefault(frame.stream_id, {}).update(self._decoder.decode(frame.data))  # type: ignore[arg-type]
            case frames.DataFrame():
                self.bodies.setdefault(frame.stream_id, bytearray()).extend(frame.data)
            case frames.SettingsFrame() if "ACK" not in frame.flags:
                self._send(frames.SettingsFrame(flags=["ACK"]))
            case frames.PingFrame() if "ACK" not in frame.flags:
                self._send(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]))
            case frames.PingFrame():
                self._pings += 1
        if "END_STREAM" in frame.flags or isinstance(frame, frames.RstStreamFrame):
            self.ended.add(frame.stream_id)
