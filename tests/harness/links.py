"""A TCP relay that stands for the network between two processes, and can be cut."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harness.processes import Resource

Address = tuple[str, int]


class Link(Resource):
    def __init__(self, listen: Address, upstream: Address) -> None:
        super().__init__()
        self.port = listen[1]
        self._listen, self._upstream = listen, upstream
        self._sockets: set[socket.socket] = set()
        self._whole = threading.Event()
        self._whole.set()
        self.upstream_ports: set[int] = set()
        """The ports from which the upstream has seen this link's connections come."""

    def start(self) -> None:
        listener = self._cleanup.enter_context(socket.create_server(self._listen))
        self._cleanup.callback(self._drop_connections)
        self._cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    @contextmanager
    def cut(self, *, drop: bool) -> Iterator[None]:
        """Nothing gets through, and neither end is told. With `drop`, what was held up is then lost."""
        self._whole.clear()
        try:
            yield
        finally:
            if drop:
                self._drop_connections()
            self._whole.set()

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[listener.accept()[0]], daemon=True).start()

    def _relay(self, near: socket.socket) -> None:
        with suppress(OSError), near, socket.create_connection(self._upstream) as far:
            self.upstream_ports.add(far.getsockname()[1])
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets |= {near, far}
            back = threading.Thread(target=self._copy, args=[far, near], daemon=True)
            back.start()
            self._copy(near, far)
            back.join()
            self._sockets -= {near, far}

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 18):
                self._whole.wait()
                sink.sendall(data)
        self._whole.wait()
        _shut_down(sink)

    def _drop_connections(self) -> None:
        for end in list(self._sockets):
            _shut_down(end)


def _shut_down(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
