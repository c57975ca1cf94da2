"""A TCP relay that damages what a client sends, as a bad network does."""

import socket
import socketserver
import threading
from contextlib import suppress

from harness.processes import LOOPBACK, Resource, free_port


class Link(Resource):
    """Each fault happens once, when the PUTs of all connections together have sent that many bytes."""

    def __init__(self, upstream_port: int, flip_at: int, break_at: int, stall_at: int) -> None:
        super().__init__()
        self.port = free_port()
        self.url = f"rerun+http://{LOOPBACK}:{self.port}"
        self.stalled = threading.Event()
        self._resumed = threading.Event()
        self._upstream_port = upstream_port
        self._faults = [(flip_at, "flip"), (break_at, "break"), (stall_at, "stall")]
        self._sent = 0
        self._lock = threading.Lock()

    def resume(self) -> None:
        """Drops the stalled connection."""
        self._resumed.set()

    def start(self) -> None:
        link = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with socket.create_connection((LOOPBACK, link._upstream_port)) as upstream:
                    threading.Thread(target=_copy, args=(upstream, self.request), daemon=True).start()
                    with suppress(OSError):
                        link._forward(self.request, upstream)
                    for end in (self.request, upstream):
                        with suppress(OSError):
                            end.shutdown(socket.SHUT_RDWR)

        server = socketserver.ThreadingTCPServer((LOOPBACK, self.port), Handler)
        server.daemon_threads = True
        self._cleanup.enter_context(server)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self._cleanup.callback(server.shutdown)
        self._cleanup.callback(self.resume)

    def _forward(self, client: socket.socket, upstream: socket.socket) -> None:
        is_put = client.recv(3, socket.MSG_PEEK) == b"PUT"
        while data := client.recv(1 << 16):
            fault = self._count(len(data)) if is_put else None
            if fault == "stall":
                self.stalled.set()
                self._resumed.wait()
            if fault in ("break", "stall"):
                return
            upstream.sendall(bytes([data[0] ^ 1]) + data[1:] if fault == "flip" else data)

    def _count(self, length: int) -> str | None:
        with self._lock:
            self._sent += length
            return self._faults.pop(0)[1] if self._faults and self._sent >= self._faults[0][0] else None


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)
