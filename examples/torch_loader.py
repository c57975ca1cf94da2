"""A PyTorch data loader over Arrow Flight. A sample is a picture, the last states and the next actions.

./reelhouse serve -d episodes=examples/recordings
uv run --no-project --with torch,numpy,pyarrow,pillow,av examples/torch_loader.py

The pictures may be a column of video or of encoded images. For a LeRobot dataset, add:

--index frame_index --image /observation.images.top:VideoStream:sample
--state /observation.state:Scalars:scalars --action /action:Scalars:scalars

Under `torchrun`, each rank takes its own share of every epoch.
"""

import argparse
import io
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import av
import numpy as np
import pyarrow as pa
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image
from pyarrow import flight
from torch.utils.data import DataLoader, Dataset, DistributedSampler

SEGMENT = "rerun_segment_id"
DECODERS = {b"avc1": "h264", b"hev1": "hevc", b"av01": "libdav1d", b"vp08": "vp8", b"vp09": "vp9"}
CALL_SECONDS, RETRY_SECONDS = 120, 300
SPARES = 64

Sample = dict[str, NDArray[Any]]
T = TypeVar("T")


@dataclass(frozen=True)
class Columns:
    """Offsets and the tolerance are in the units of the index, so in nanoseconds on a timeline of times."""

    index: str = "frame"
    image: str = "/camera/image:EncodedImage:blob"
    state: str = "/arm/joints:Scalars:scalars"
    action: str = "/arm/joints:Scalars:scalars"
    state_offsets: Sequence[int] = range(-2, 1)
    action_offsets: Sequence[int] = range(16)
    tolerance: int | None = None


@cache
def connect(url: str) -> flight.FlightClient:
    """One connection to a replica in each process."""
    return flight.connect(url)


class Replicas:
    """Makes a call, and repeats it at the next replica for as long as replicas are lost or busy."""

    def __init__(self, urls: Sequence[str]) -> None:
        self.urls, self.turn = urls, 0

    def call(self, request: Callable[[flight.FlightClient, flight.FlightCallOptions], T]) -> T:
        token = os.environ.get("RERUN_DB_TOKEN") or os.environ.get("REDAP_TOKEN")
        headers = [(b"authorization", f"Bearer {token}".encode())] if token else []
        options = flight.FlightCallOptions(CALL_SECONDS, headers=headers)
        deadline, pause = time.monotonic() + RETRY_SECONDS, 0.05
        while True:
            try:
                return request(connect(self.urls[(os.getpid() + self.turn) % len(self.urls)]), options)
            except (flight.FlightError, pa.ArrowException) as error:
                lost = isinstance(error, flight.FlightUnavailableError | flight.FlightTimedOutError)
                if not (lost or "resource exhausted" in str(error)) or time.monotonic() > deadline:
                    raise
            self.turn += 1
            time.sleep(pause)
            pause = min(2 * pause, 5)

    def read(self, query: dict[str, Any]) -> pa.Table:
        ticket = flight.Ticket(json.dumps(query))
        return self.call(lambda client, options: client.do_get(ticket, options).read_all())

    def pin(self, dataset: str) -> dict[str, Any]:
        """The keys with which every replica gives the same rows, whatever is written meanwhile."""
        command = flight.FlightDescriptor.for_command(json.dumps({"dataset": dataset, "segments": []}))
        info = self.call(lambda client, options: client.get_flight_info(command, options))
        return dict(json.loads(info.app_metadata))


@cache
def video_decoder(fourcc: int) -> tuple[Any, VideoReformatter]:
    decoder = av.CodecContext.create(DECODERS[fourcc.to_bytes(4, "big")], "r")
    decoder.thread_count = 1
    return decoder, VideoReformatter()


def last_frame(packets: pa.ListScalar, fourcc: int) -> NDArray[Any] | None:
    """A cell has the packets from a keyframe up to its own frame. None if the last gives no picture."""
    decoder, reformatter = video_decoder(fourcc)
    run = [av.Packet(packet.values.to_numpy().data) for packet in packets]
    for place, packet in enumerate(run):
        packet.pts = place
    last = None
    try:
        for frame in (frame for packet in [*run, None] for frame in decoder.decode(packet)):
            if last is not None and frame.pts < last.pts:
                raise ValueError("The video has B-frames, so samples would get the wrong pictures")
            last = frame
    except av.InvalidDataError:
        if len(packets) > 1:
            raise
    finally:
        decoder.flush_buffers()
    if last is None or last.pts != len(run) - 1:
        return None
    return reformatter.reformat(last, format="rgb24").to_ndarray()


def window(rows: pa.Table, column: str) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The values by row and offset, and a mask of those that are padding or missing."""
    slots = rows[f"{column}:window"].combine_chunks().flatten()
    is_pad = rows[f"{column}:is_pad"].combine_chunks().flatten().to_numpy(zero_copy_only=False)
    present, numbers = slots.is_valid().to_numpy(zero_copy_only=False), slots.flatten().to_numpy()
    values = np.zeros((len(slots), len(numbers) // max(1, present.sum())), np.float32)
    values[present] = numbers.reshape(present.sum(), values.shape[1])
    mask = (is_pad | ~present).reshape(len(rows), -1)
    return values.reshape(*mask.shape, values.shape[1]), mask


class Episodes(Dataset[Sample]):
    """A sample at each time that has a state. One without a picture is left out of its batch."""

    def __init__(self, urls: Sequence[str], dataset: str, columns: Columns) -> None:
        self.replicas, self.columns = Replicas(urls), columns
        self.query = self.replicas.pin(dataset) | {"index": columns.index}
        rows = self.replicas.read(self.query | {"columns": [], "not_null": columns.state})
        segments = rows[SEGMENT].combine_chunks().dictionary_encode()
        self.segment_ids, self.segments = segments.dictionary.to_pylist(), segments.indices.to_numpy()
        self.times = rows[columns.index].cast(pa.int64()).to_numpy()

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: int) -> Sample:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[Sample]:
        """PyTorch takes no empty batch, so one without any picture becomes another sample."""
        samples = self.read(indices)
        if not samples:
            samples = self.read(np.random.default_rng(indices).integers(len(self), size=SPARES).tolist())[:1]
        if not samples:
            raise LookupError(f"Hardly any sample has a picture in {self.columns.image}")
        return samples

    def read(self, indices: list[int]) -> list[Sample]:
        """A whole batch costs one request."""
        columns = self.columns
        moments = [(self.segment_ids[self.segments[index]], int(self.times[index])) for index in indices]
        values = defaultdict(list)
        for segment, at in moments:
            values[segment].append(at)
        # The state and the action may be one column, which then has one window with the offsets of both.
        offsets = defaultdict[str, list[int]](list)
        offsets[columns.state] += columns.state_offsets
        offsets[columns.action] += columns.action_offsets
        codec = columns.image.replace(":VideoStream:sample", ":VideoStream:codec")
        query = {"columns": [columns.image, codec], "values": values, "fill_latest_at": True}
        # The codec may be logged once, and so be of any age.
        ages = dict.fromkeys([*offsets, columns.image], columns.tolerance)
        tolerance = None if columns.tolerance is None else ages
        rows = self.replicas.read(self.query | query | {"windows": offsets, "tolerance": tolerance})

        states, state_mask = (part[:, : len(columns.state_offsets)] for part in window(rows, columns.state))
        actions, action_mask = (
            part[:, -len(columns.action_offsets) :] for part in window(rows, columns.action)
        )
        times = rows[columns.index].cast(pa.int64()).to_pylist()
        samples = {}
        for row, moment in enumerate(zip(rows[SEGMENT].to_pylist(), times, strict=True)):
            cell = rows[columns.image][row]
            if not cell.is_valid:
                continue
            if codec == columns.image:
                image: NDArray[Any] | None = np.array(Image.open(io.BytesIO(cell[0].values.to_numpy())))
            else:
                image = last_frame(cell, rows[codec][row][0].as_py())
            if image is not None:
                samples[moment] = {
                    "image": image,
                    "state": states[row],
                    "state_is_pad": state_mask[row],
                    "action": actions[row],
                    "action_is_pad": action_mask[row],
                }
        return [samples[moment] for moment in moments if moment in samples]


def make_loader(episodes: Episodes, rank: int, ranks: int, workers: int, batch_size: int = 64) -> Any:
    """The sampler shares an epoch among the ranks, and the loader a rank's batches among its workers.

    Call `loader.sampler.set_epoch` before each epoch.
    """
    return DataLoader(
        episodes,
        batch_size=batch_size,
        sampler=DistributedSampler(episodes, num_replicas=ranks, rank=rank),
        num_workers=workers,
        # A gRPC connection does not survive a fork.
        multiprocessing_context="spawn" if workers else None,
        persistent_workers=workers > 0,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--url", nargs="+", default=["grpc://127.0.0.1:51234"], help="one for each replica")
    parser.add_argument("--dataset", default="episodes", help="for several ranks, one that does not change")
    parser.add_argument("--workers", type=int, default=2)
    for name in ["index", "image", "state", "action"]:
        parser.add_argument(f"--{name}", default=getattr(Columns, name))
    given = parser.parse_args()
    episodes = Episodes(
        given.url, given.dataset, Columns(given.index, given.image, given.state, given.action)
    )
    rank, ranks = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
    for batch in make_loader(episodes, rank, ranks, given.workers):
        print({name: tuple(tensor.shape) for name, tensor in batch.items()})


if __name__ == "__main__":
    main()
