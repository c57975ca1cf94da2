"""A table that is appended to, upserted and compacted, and the entries of the catalog."""

import time

import pyarrow as pa

from checks import unique_name
from harness.deployments import Deployment
from harness.raw import decode, encode
from workload.gateway import ROWS, Gateway, Operation, assert_whole, new_number

APPEND, UPSERT = 1, 3
KEY = pa.field("id", pa.int64(), metadata={"rerun:is_table_index": "true"})
SCHEMA = pa.schema([KEY, ("write", pa.int64())])


class Table:
    def __init__(self, deployment: Deployment) -> None:
        self._name = unique_name()
        self._id = deployment.client().create_table(self._name, SCHEMA).id
        self._appended: set[int] = set()
        self._upserted: dict[int, tuple[float, float]] = {}
        """When each began and when it was acknowledged."""

    def operations(self) -> dict[Operation, int]:
        return {self.append: 3, self.upsert: 3, self.read_table: 3, self.maintain_table: 1}

    def append(self, gateway: Gateway) -> None:
        number = new_number()
        self._write(gateway, APPEND, number * ROWS, number)
        self._appended.add(number)

    def upsert(self, gateway: Gateway) -> None:
        """Every upsert writes the same negative keys."""
        number, began = new_number(), time.monotonic()
        self._write(gateway, UPSERT, -ROWS, number)
        self._upserted[number] = (began, time.monotonic())

    def maintain_table(self, gateway: Gateway) -> None:
        gateway.versions.call("MaintainEntry", entry=self._name, compact=True, cleanup_expired=True)

    def read_table(self, gateway: Gateway) -> None:
        appended, upserted = set(self._appended), dict(self._upserted)
        replies = gateway.raw.call("ScanTable", self._id)
        rows = [row for reply in replies for row in decode(reply.dataframe_part).to_pylist()]
        assert_whole([row["write"] for row in rows if row["id"] >= 0], appended)
        contested = [row["write"] for row in rows if row["id"] < 0]
        if contested or upserted:
            assert contested == contested[:1] * ROWS != [], "Upserts are mixed or lost"
            if contested[0] in upserted:
                ended = upserted[contested[0]][1]
                assert all(began < ended for began, _ in upserted.values()), "A later upsert is lost"

    def audit(self, gateway: Gateway) -> None:
        self.read_table(gateway)

    def _write(self, gateway: Gateway, mode: int, first: int, number: int) -> None:
        parts = [
            pa.table([[id, id + 1], [number] * 2], schema=SCHEMA) for id in range(first, first + ROWS, 2)
        ]
        messages = [{"dataframe_part": encode(part), "insert_mode": mode} for part in parts]
        list(gateway.raw.send("WriteTable", self._id, messages))


class Entries:
    def __init__(self) -> None:
        self._created: set[str] = set()

    def operations(self) -> dict[Operation, int]:
        return {self.create: 2}

    def create(self, gateway: Gateway) -> None:
        name = unique_name()
        gateway.raw.call("CreateDatasetEntry", name=name)
        self._created.add(name)

    def audit(self, gateway: Gateway) -> None:
        assert self._created <= {entry.name for entry in gateway.raw.call("FindEntries").entries}
