"""Streams scalars from many robots into a running server, and reports how soon rows can be read.

python bench/live.py rerun+http://127.0.0.1:51234 --robots 20 --hertz 100 --seconds 60
"""

import argparse
import statistics
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import rerun as rr
from rerun.catalog import CatalogClient


def send(url: str, dataset: str, robot: int, hertz: int, seconds: int) -> float:
    """Returns how long disconnecting took."""
    stream = rr.RecordingStream(dataset, recording_id=f"robot-{robot}")
    stream.connect_grpc(f"{url}/proxy")
    start = time.time()
    for tick in range(hertz * seconds):
        time.sleep(max(0.0, start + tick / hertz - time.time()))
        stream.set_time("sent_millis", sequence=int(time.time() * 1000))
        stream.log("speed", rr.Scalars(tick))
    stream.flush()
    end = time.time()
    stream.disconnect()
    return time.time() - end


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--robots", type=int, default=20)
    parser.add_argument("--hertz", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()

    name = f"live_{uuid.uuid4().hex}"
    dataset = CatalogClient(args.url).create_dataset(name)
    ages: list[float] = []
    with ThreadPoolExecutor(args.robots) as pool:
        robots = [pool.submit(send, args.url, name, n, args.hertz, args.seconds) for n in range(args.robots)]
        while not any(robot.done() for robot in robots):
            rows = pa.table(dataset.segment_table()).to_pylist()
            ends = [row.get("sent_millis:end") for row in rows]
            ages += [time.time() - end / 1000 for end in ends if end]
            time.sleep(0.5)
        waits = [robot.result() for robot in robots]

    segments = pa.table(dataset.segment_table()).to_pylist()
    print(f"Age of the newest readable row: median {statistics.median(ages):.2f} s, most {max(ages):.2f} s")
    print(f"Longest disconnect: {max(waits):.2f} s")
    stored = sum(row["rerun_size_bytes"] for row in segments)
    print(f"Bytes for each row: {stored / (args.robots * args.hertz * args.seconds):.0f}")
    dataset.delete()


if __name__ == "__main__":
    main()
