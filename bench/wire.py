"""Calls that leave replies unparsed, so that the server is timed and not the client."""

import socket
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from harness import RawClient
from harness.processes import LOOPBACK
from harness.raw import SERVICE, decode, encode

ALL: dict[str, Any] = {"all": {}}
CLIENT = {"protocol_level": 3}
_BLOCK_BYTES = 1 << 20
_LAST_HTTP_CHUNK = b"\r\n0\r\n\r\n"


def stub(raw: RawClient, method: str, entry: object = None) -> Callable[[bytes], Iterator[bytes]]:
    path = f"/{SERVICE}/{method}"
    metadata = [] if entry is None else [("x-rerun-entry-id", str(entry))]
    if raw.service.methods_by_name[method].server_streaming:
        return partial(raw.channel.unary_stream(path), metadata=metadata)
    call = raw.channel.unary_unary(path)
    return lambda request: iter([call(request, metadata=metadata)])


def request(raw: RawClient, method: str, **fields: Any) -> bytes:
    return bytes(raw.request_class(method)(**fields).SerializeToString())


def drain(raw: RawClient, method: str, entry: object, message: bytes) -> Callable[[], int]:
    """A call that receives every reply and counts its bytes."""
    call = stub(raw, method, entry)
    return lambda: sum(map(len, call(message)))


def rows(raw: RawClient, method: str, entry: object, message: bytes) -> pa.Table:
    replies = map(raw.response_class(method).FromString, stub(raw, method, entry)(message))
    return pa.concat_tables(decode(reply.data) for reply in replies)


def find(raw: RawClient, contents: dict[str, Any] = ALL, **mode: Any) -> bytes:
    return request(raw, "FindChunks", contents=contents, client_meta=CLIENT, **mode)


def everything(raw: RawClient, segments: dict[str, Any] = ALL) -> bytes:
    return find(raw, range={"timeline": "frame", "segments": segments})


def query(raw: RawClient, **fields: Any) -> bytes:
    return request(raw, "QueryDataset", select_all_entity_paths=True, client_meta=CLIENT, **fields)


def fetch_requests(raw: RawClient, plan: pa.Table, chunks_each: int) -> list[bytes]:
    parts = (plan.slice(start, chunks_each) for start in range(0, plan.num_rows, chunks_each))
    return [request(raw, "FetchChunks", chunk_infos=[encode(part)]) for part in parts]


def fetch_request(plan: Iterator[bytes]) -> bytes:
    """A plan's replies and a fetch have their dataframes in the same field."""
    return b"".join(plan)


def download(port: int, message: bytes) -> int:
    """FetchChunks over gRPC-Web on a plain socket, which is a client as light as that of a bare copy."""
    body = b"\0" + len(message).to_bytes(4, "big") + message
    head = (
        f"POST /{SERVICE}/FetchChunks HTTP/1.1\r\nHost: {LOOPBACK}:{port}\r\n"
        f"Content-Type: application/grpc-web+proto\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    with socket.create_connection((LOOPBACK, port)) as connection:
        connection.sendall(head.encode() + body)
        return _receive(connection)


def bare_copy(files: list[Path]) -> int:
    """Reads files and writes them to a loopback socket, with no protocol at all."""

    def send(listener: socket.socket) -> None:
        block = memoryview(bytearray(_BLOCK_BYTES))
        with listener.accept()[0] as connection:
            for path in files:
                with path.open("rb", buffering=0) as file:
                    while size := file.readinto(block):
                        connection.sendall(block[:size])

    with socket.create_server((LOOPBACK, 0)) as listener:
        threading.Thread(target=send, args=[listener]).start()
        with socket.create_connection(listener.getsockname()) as connection:
            return _receive(connection)


def _receive(connection: socket.socket) -> int:
    block, total, tail = bytearray(_BLOCK_BYTES), 0, b""
    while size := connection.recv_into(block):
        total += size
        # The end mark may arrive in two reads.
        mark = len(_LAST_HTTP_CHUNK)
        tail = (tail + block[max(0, size - mark) : size])[-mark:]
        if tail == _LAST_HTTP_CHUNK:
            break
    return total
