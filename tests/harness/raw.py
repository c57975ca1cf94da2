"""A gRPC client made from the server's own reflection, for what the SDK does not expose."""

from collections.abc import Iterable, Mapping
from typing import Any

import grpc
import pyarrow as pa
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from harness.processes import LOOPBACK

SERVICE = "rerun.cloud.v1alpha1.RerunCloudService"
_LZ4 = 2
QUICK_RECONNECT = ("grpc.max_reconnect_backoff_ms", 1000)


class RawClient:
    """Fields are keyword arguments, with dicts for messages: `raw.call("FindEntries", filter={"name": "a"})`.

    `entry` becomes the `x-rerun-entry-id` header. `metadata` is sent with every call.
    """

    def __init__(self, port: int, service: str = SERVICE, metadata: Mapping[str, str] | None = None) -> None:
        options = [("grpc.max_receive_message_length", -1), QUICK_RECONNECT]
        # Otherwise grpcio starts a thread for each stream, which costs more than a small call does.
        options.append(("SingleThreadedUnaryStream", 1))
        # Otherwise a new client shares the back-off of an old one whose server was killed.
        options.append(("grpc.use_local_subchannel_pool", 1))
        self.channel = grpc.insecure_channel(f"{LOOPBACK}:{port}", options)
        self._pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(self.channel))
        self.service = self._pool.FindServiceByName(service)
        self.timeout_seconds: float | None = None
        self._metadata = list((metadata or {}).items())

    def message_class(self, full_name: str) -> Any:
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(full_name))

    def request_class(self, method: str) -> Any:
        return message_factory.GetMessageClass(self.service.methods_by_name[method].input_type)

    def response_class(self, method: str) -> Any:
        return message_factory.GetMessageClass(self.service.methods_by_name[method].output_type)

    def call(self, method: str, entry: object = None, /, **fields: Any) -> Any:
        """The response, or a list of them when the server streams."""
        responses = list(self.stream(method, entry, **fields))
        return responses if self.service.methods_by_name[method].server_streaming else responses[0]

    def stream(self, method: str, entry: object = None, /, **fields: Any) -> Any:
        """The open call: an iterator of responses that can be cancelled."""
        return self.send(method, entry, [fields])

    def send(self, method: str, entry: object, requests: Iterable[Mapping[str, Any]]) -> Any:
        """Like `stream`, with any number of requests."""
        request = self.request_class(method)
        stub = self.channel.stream_stream(
            f"/{self.service.full_name}/{method}",
            request.SerializeToString,
            self.response_class(method).FromString,
        )
        header = [] if entry is None else [("x-rerun-entry-id", str(entry))]
        messages = (request(**fields) for fields in requests)
        return stub(messages, self.timeout_seconds, self._metadata + header)

    def table(self, method: str, entry: object = None, /, **fields: Any) -> pa.Table:
        """The rows of a call whose responses carry a `data` part."""
        return pa.concat_tables(decode(response.data) for response in self.stream(method, entry, **fields))


def decode(part: Any) -> pa.Table:
    """The rows of a `DataframePart` or an `ArrowMsg`."""
    payload = part.payload
    if part.compression == _LZ4:
        payload = pa.decompress(payload, part.uncompressed_size, "lz4_raw")
    return pa.ipc.open_stream(payload).read_all()


def encode(table: pa.Table) -> dict[str, Any]:
    """The fields of a `DataframePart`, which holds one batch."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    payload = sink.getvalue().to_pybytes()
    return {"encoder_version": 1, "payload": payload, "compression": 1, "uncompressed_size": len(payload)}


def entry_id(entry: object) -> dict[str, Any]:
    """The fields of an `EntryId`, from the SDK's id or its 32 hex digits."""
    digits = str(entry)
    return {"id": {"time_ns": int(digits[:16], 16), "inc": int(digits[16:], 16)}}
