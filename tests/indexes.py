"""Recordings to index, and the raw calls on search indexes."""

import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import rerun as rr

from harness.raw import encode
from harness.recordings import recording
from harness.servers import Server

TEXT = {"entity_path": {"path": "/log"}, "component": {"component": "TextLog:text"}}
VECTOR = {"entity_path": {"path": "/camera"}, "component": {"component": "embedding"}}
SPEED = {"entity_path": {"path": "/speed"}, "component": {"component": "Scalars:scalars"}}
POINTS = {"entity_path": {"path": "/points"}, "component": {"component": "Points2D:positions"}}
WORDS = {"inverted": {"store_position": True}}
L2 = {"vector": {"distance_metrics": "VECTOR_DISTANCE_METRIC_L2"}}


def episode(
    folder: Path, segment: str, texts: Sequence[str], score: int = 0, vectors: Sequence[Sequence[float]] = ()
) -> str:
    """At frame i: the i-th text, the speed i / 10, two points, and by default the vector (score, i)."""
    path = folder / f"{segment}-{random.getrandbits(32)}.rrd"
    with recording(path, segment) as stream:
        stream.send_property("run", rr.AnyValues(score=score))
        stream.log("/log", rr.TextLog("static gripper"), static=True)
        for frame, text in enumerate(texts):
            stream.set_time("frame", sequence=frame)
            stream.log("/log", rr.TextLog(text))
            stream.log("/speed", rr.Scalars(frame / 10))
            stream.log("/points", rr.Points2D([[frame, 0], [frame, 10]]))
            vector = vectors[frame] if vectors else [score, frame]
            stream.log("/camera", rr.AnyValues(embedding=np.array(vector, np.float32)))
    return path.as_uri()


class Search:
    def __init__(self, server: Server, dataset: Any) -> None:
        self.raw, self.entry = server.raw(), dataset.id

    def create(self, column: Any, properties: Any, timeline: str = "frame", **fields: Any) -> Any:
        config = {"column": column, "properties": properties, "time_index": {"timeline": {"name": timeline}}}
        return json.loads(self.raw.call("CreateIndex", self.entry, config=config, **fields).statistics_json)

    def statistics(self) -> list[Any]:
        return [json.loads(text) for text in self.raw.call("ListIndexes", self.entry).statistics_json]

    def table(
        self, column: Any, *items: Any, top_k: int | None = None, where: str = "", **scan: Any
    ) -> pa.Table:
        return self.raw.table(
            "SearchDataset",
            self.entry,
            column=column,
            query=encode(pa.table({"items": items})),
            properties={"vector": {"top_k": top_k}} if top_k else {},
            segment_filter=where,
            scan_parameters=scan,
        )

    def moments(self, *arguments: Any, **options: Any) -> list[tuple[str, Any]]:
        hits = self.table(*arguments, **options).to_pylist()
        return [(hit["rerun_segment_id"], hit["timepoint"]) for hit in hits]
