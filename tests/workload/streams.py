"""Robots that stream into two datasets, under the same recording ids, straight or as a relay does."""

import random
import secrets
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import Any

import rerun as rr

from checks import unique_name
from harness import wait_until
from harness.raw import RawClient
from harness.recordings import message_ends, recording, send_scalars
from workload.gateway import Gateway, Operation

FRAMES = 120
ROBOTS = 4
SPEED, LAST = "/speed:Scalars:scalars", "/last:Scalars:scalars"


def frame_chunks(client: RawClient, folder: Path) -> list[list[dict[str, Any]]]:
    """For each frame: a row of `/speed`, and a static `/last` that overwrites the one before."""
    with recording(path := folder / "frames.rrd", "frames") as stream:
        for frame in range(FRAMES):
            send_scalars(stream, "/speed", [frame], [frame])
            stream.send_columns("/last", [], rr.Scalars.columns(scalars=[frame]))
    content, ends = path.read_bytes(), message_ends(path)[-2 * FRAMES - 1 :]
    parse = client.message_class("rerun.log_msg.v1alpha1.ArrowMsg").FromString
    messages = [parse(content[start + 16 : end]) for start, end in pairwise(ends)]
    keys = ("encoding", "compression", "uncompressed_size", "payload")
    chunks = [{key: getattr(message, key) for key in keys} for message in messages]
    return [chunks[2 * frame : 2 * frame + 2] for frame in range(FRAMES)]


@dataclass
class Robot:
    """The server must have its first `acknowledged` frames, and may have the first `sent`."""

    dataset: str
    segment: str
    sender: int = field(default_factory=lambda: secrets.randbits(63))
    acknowledged: int = 0
    sent: int = 0
    has_ended: bool = False
    busy: Lock = field(default_factory=Lock)


class Streams:
    def __init__(self, chunks: list[list[dict[str, Any]]], seed: int) -> None:
        self.datasets = [unique_name(), unique_name()]
        self._chunks = chunks
        self._random = random.Random(seed)
        self._robots: list[Robot] = []
        self._making = Lock()
        self._relayed = [self._new_robot() for _ in range(ROBOTS)]

    def operations(self) -> dict[Operation, int]:
        return {self.relay_batch: 6, self.stream_straight: 1, self.read_streams: 3}

    def relay_batch(self, gateway: Gateway) -> None:
        """A batch without a receipt is sent again, and so are some that got one."""
        place = self._random.randrange(ROBOTS)
        robot = self._relayed[place]
        if robot.busy.acquire(blocking=False):
            try:
                if robot.sent == robot.acknowledged:
                    robot.sent = min(FRAMES, robot.sent + self._random.randint(1, 6))
                self._relay(gateway, robot, robot.sent == FRAMES, self._random.choice([1, 1, 1, 2]))
                if robot.has_ended and self._relayed[place] is robot:
                    self._relayed[place] = self._new_robot()
            finally:
                robot.busy.release()

    def stream_straight(self, gateway: Gateway) -> None:
        robot = self._new_robot()
        robot.sent, robot.has_ended = self._random.randint(1, 10), True
        requests = [{"log_msg": message} for message in self._messages(robot)]
        list(gateway.sdk.send("WriteMessages", None, requests))
        robot.acknowledged = robot.sent

    def read_streams(self, gateway: Gateway) -> None:
        """Each segment holds its first frames, once each, and the static value of the last of them."""
        self._read(gateway, self._random.choice(self.datasets))

    def audit(self, gateway: Gateway) -> None:
        for robot in self._relayed:
            self._relay(gateway, robot, is_last=True)
        for dataset in {robot.dataset for robot in self._robots if robot.acknowledged}:
            wait_until(lambda d=dataset: _is_committed(gateway, d), "every stream to be committed", 180)  # type: ignore[misc]
            self._read(gateway, dataset)

    def _read(self, gateway: Gateway, dataset: str) -> None:
        least = {
            robot.segment: robot.acknowledged for robot in list(self._robots) if robot.dataset == dataset
        }
        if not any(least.values()):
            return
        rows = gateway.flight.get(dataset=dataset, op="range", index="frame", entities=["/speed"])
        frames = defaultdict(list)
        for row in rows.to_pylist():
            assert row[SPEED] == [row["frame"]]
            frames[row["rerun_segment_id"]].append(row["frame"])
        statics = gateway.flight.get(dataset=dataset, entities=["/last"]).to_pylist()
        last = {row["rerun_segment_id"]: row[LAST][0] for row in statics}
        for robot in [robot for robot in self._robots if robot.dataset == dataset]:
            found = frames[robot.segment]
            assert found == list(range(len(found))), ("A gap, or a row twice", robot, found)
            assert least.get(robot.segment, 0) <= len(found) <= robot.sent, ("Lost or made up", robot, found)
            # A straight stream's batch may end between the two chunks of a frame.
            lowest = max(least.get(robot.segment, 0), len(found) - 1) - 1
            assert lowest <= last.get(robot.segment, -1) < max(robot.sent, 1), (robot, last)

    def _relay(self, gateway: Gateway, robot: Robot, is_last: bool, times: int = 1) -> None:
        batch = {
            "sender": robot.sender,
            "position": 2 * robot.acknowledged,
            "messages": self._messages(robot),
            "is_last": is_last,
            "is_behind": self._random.random() < 0.5,
        }
        assert len(list(gateway.relay.send("SendBatches", None, [batch] * times))) == times
        robot.acknowledged, robot.has_ended = robot.sent, is_last

    def _messages(self, robot: Robot) -> list[dict[str, Any]]:
        store = {"kind": 1, "recording_id": robot.segment, "application_id": {"id": robot.dataset}}
        return [
            {"arrow_msg": chunk | {"store_id": store}}
            for frame in range(robot.acknowledged, robot.sent)
            for chunk in self._chunks[frame]
        ]

    def _new_robot(self) -> Robot:
        with self._making:
            segment, side = divmod(len(self._robots), 2)
            self._robots.append(robot := Robot(self.datasets[side], f"run-{segment}"))
        return robot


def _is_committed(gateway: Gateway, dataset: str) -> bool:
    return not any(
        "live_version" in ticket for ticket in gateway.flight.tickets(dataset=dataset, index="frame")
    )
