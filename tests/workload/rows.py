"""A dataset that gets segments through Flight, while jobs optimize them and collect their rows."""

from collections import Counter

import pyarrow as pa

from checks import unique_name
from harness.deployments import Deployment
from workload.gateway import ROWS, Gateway, Operation, new_number

SPEED = "/speed:Scalars:scalars"


class Rows:
    def __init__(self, deployment: Deployment) -> None:
        self._name = unique_name()
        deployment.client().create_dataset(self._name)
        self._written: list[str] = []
        self._maybe_collected: set[str] = set()
        self._collected: set[str] = set()

    def operations(self) -> dict[Operation, int]:
        return {self.write_rows: 3, self.read_rows: 3, self.optimize: 1, self.collect_rows: 1}

    def write_rows(self, gateway: Gateway) -> None:
        number = new_number()
        rows = pa.table({"frame": range(ROWS), SPEED: [float(number)] * ROWS})
        batches = pa.Table.from_batches(rows.to_batches(2))
        gateway.flight.put(batches, dataset=self._name, segment=str(number), index="frame", create=True)
        self._written.append(str(number))

    def optimize(self, gateway: Gateway) -> None:
        if segments := self._written[-5:]:
            gateway.flight.act("optimize", dataset=self._name, segments=segments)

    def collect_rows(self, gateway: Gateway) -> None:
        """Leaves one row of a segment that `optimize` may be rewriting too."""
        if segments := self._written[-1:]:
            self._maybe_collected.update(segments)
            gateway.flight.act("gc", dataset=self._name, segments=segments, fraction=1)
            self._collected.update(segments)

    def read_rows(self, gateway: Gateway) -> None:
        written, collected = set(self._written), set(self._collected)
        if written:
            rows = gateway.flight.get(dataset=self._name, index="frame").to_pylist()
            assert all(row[SPEED] == [int(row["rerun_segment_id"])] for row in rows)
            counts = Counter(row["rerun_segment_id"] for row in rows)
            assert not written - set(counts), f"Lost: {written - set(counts)}"
            for segment, count in counts.items():
                whole = count == ROWS and segment not in collected
                assert whole or (count == 1 and segment in self._maybe_collected), (segment, count)

    def audit(self, gateway: Gateway) -> None:
        self.read_rows(gateway)
