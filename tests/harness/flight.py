"""Arrow Flight calls that take their JSON as keyword arguments."""

import json
from typing import Any

import pyarrow as pa
from pyarrow import flight

from harness.processes import LOOPBACK
from harness.raw import QUICK_RECONNECT


class Flight:
    def __init__(
        self,
        port: int,
        token: str | None = None,
        *,
        small_window: bool = False,
        timeout_seconds: float | None = None,
    ) -> None:
        """With `small_window` the client reads little ahead, so a stream that nobody reads stalls."""
        options = [QUICK_RECONNECT, ("grpc.http2.bdp_probe", int(not small_window))]
        self.client = flight.connect(f"grpc://{LOOPBACK}:{port}", generic_options=options)
        headers = [(b"authorization", f"Bearer {token}".encode())] if token else []
        self.options = flight.FlightCallOptions(timeout_seconds, headers=headers)

    def open(self, **query: Any) -> flight.FlightStreamReader:
        return self.client.do_get(flight.Ticket(json.dumps(query)), self.options)

    def get(self, **query: Any) -> pa.Table:
        return self.open(**query).read_all()

    def tickets(self, **query: Any) -> list[dict[str, Any]]:
        info = self.client.get_flight_info(_command(query), self.options)
        return [json.loads(endpoint.ticket.ticket) for endpoint in info.endpoints]

    def put(self, rows: pa.Table, /, **command: Any) -> Any:
        writer, replies = self.client.do_put(_command(command), rows.schema, self.options)
        with writer:
            writer.write_table(rows)
            writer.done_writing()
            reply = replies.read()
        return json.loads(reply.to_pybytes())

    def act(self, action: str, **body: Any) -> Any:
        [result] = self.client.do_action((action, json.dumps(body).encode()), self.options)
        return json.loads(result.body.to_pybytes())


def _command(keys: dict[str, Any]) -> flight.FlightDescriptor:
    return flight.FlightDescriptor.for_command(json.dumps(keys))
