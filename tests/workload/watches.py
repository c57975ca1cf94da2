"""A dataset that a watch fills and a text index follows, both in the background."""

from pathlib import Path

import pyarrow as pa
import rerun as rr

from checks import unique_name
from harness import wait_until
from harness.deployments import Deployment
from harness.raw import encode
from harness.recordings import recording
from workload.gateway import Gateway, Operation, new_number

TEXT = {"entity_path": {"path": "/log"}, "component": {"component": "TextLog:text"}}
INDEX = {"column": TEXT, "properties": {"inverted": {}}, "time_index": {"timeline": {"name": "frame"}}}


class WatchedLogs:
    def __init__(self, deployment: Deployment, gateway: Gateway, folder: Path) -> None:
        self._name, self._s3, self._folder = unique_name(), deployment.s3, folder
        self._files: set[str] = set()
        dataset = deployment.client().create_dataset(self._name)
        self._id = dataset.id
        dataset.register([self.drop_file(gateway)]).wait()
        gateway.raw.call("CreateIndex", self._id, config=INDEX)
        gateway.versions.call("AddWatch", dataset=self._name, prefix=self._s3.url(self._prefix()))

    def operations(self) -> dict[Operation, int]:
        return {self.drop_file: 1, self.search: 2, self.reindex: 1}

    def drop_file(self, _: Gateway) -> str:
        segment = str(new_number())
        with recording(path := self._folder / f"{segment}.rrd", segment) as stream:
            stream.set_time("frame", sequence=0)
            stream.log("/log", rr.TextLog(f"episode {segment}"))
        self._files.add(segment)
        return self._s3.upload(path, f"{self._prefix()}{path.name}")

    def reindex(self, gateway: Gateway) -> None:
        gateway.raw.call("ReIndex", self._id)

    def search(self, gateway: Gateway) -> set[str]:
        query = encode(pa.table({"items": ["episode"]}))
        scan = {"limit_len": 10_000}
        hits = gateway.raw.table("SearchDataset", self._id, column=TEXT, query=query, scan_parameters=scan)
        segments = hits["rerun_segment_id"].to_pylist()
        assert hits["instance"].to_pylist() == [f"episode {segment}" for segment in segments]
        assert len(set(segments)) == len(segments) > 0, "A hit is doubled, or the index is lost"
        return set(segments)

    def audit(self, gateway: Gateway) -> None:
        wait_until(lambda: self.search(gateway) == self._files, "the watch and the index to catch up", 180)

    def _prefix(self) -> str:
        return f"recordings/{self._name}/"
