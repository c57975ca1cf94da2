"""`reelhouse upload`, against plain HTTP PUTs of the same files to the same server, one after another.

The files are RRDs, so nothing is converted. The command's time has its start, the hashing and the
registration in it. The PUTs' grants are fetched before their clock starts.
"""

import argparse
import os
import tempfile
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import rerun as rr

from harness import Reelhouse
from harness.command import Command
from harness.processes import LOOPBACK
from measure import Elapsed, duration, seconds, train


def write(folder: Path, files: int, file_bytes: int) -> Path:
    folder.mkdir()
    image_bytes = min(file_bytes, 1_000_000)
    for number in range(files):
        with rr.RecordingStream("bench", recording_id=f"episode_{number}") as out:
            out.save(folder / f"{number}.rrd")
            for frame in range(file_bytes // image_bytes):
                out.set_time("frame", sequence=frame)
                out.log("camera", rr.EncodedImage(contents=os.urandom(image_bytes), media_type="image/jpeg"))
    return folder


def put(server: Reelhouse, folder: Path) -> Elapsed:
    call = partial(server.raw().call, "GetWriteAccessGrant")
    grants = {
        file: call(key=f"{folder.name}/{file.name}", size_bytes=file.stat().st_size).grant.http_request
        for file in folder.iterdir()
    }

    def send() -> None:
        with closing(HTTPConnection(LOOPBACK, server.port, blocksize=1 << 20)) as connection:
            for file, grant in grants.items():
                headers = {header.name: header.value for header in grant.headers}
                with file.open("rb") as body:
                    connection.request(
                        "PUT", grant.url, body, headers | {"Content-Length": str(file.stat().st_size)}
                    )
                response = connection.getresponse()
                assert response.status == 200, response.read()
                response.read()

    return Elapsed(seconds(send))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2000, help="of the large file")
    parser.add_argument("--files", type=int, default=1000, help="how many small files")
    args = parser.parse_args()
    train()
    cases = {
        f"One file of {args.megabytes:,} MB": (1, args.megabytes * 1_000_000),
        f"{args.files:,} files of 1 MB": (args.files, 1_000_000),
    }
    print("| Files | PUT | `reelhouse upload` | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch, Reelhouse(Path(scratch, "server")) as server:
        cli = Command({"REELHOUSE_URL": server.url, "XDG_CACHE_HOME": str(Path(scratch, "cache"))})
        for number, (what, (files, file_bytes)) in enumerate(cases.items()):
            # The first round warms the server up.
            for turn, share in [("warm", 4), ("timed", 1)]:
                name = f"{turn}_{number}"
                shape = (files, file_bytes // share) if files == 1 else (files // share, file_bytes)
                folder = write(Path(scratch, name), *shape)
                os.sync()
                plain = seconds(partial(put, server, folder))
                ours = seconds(partial(cli, "upload", "--create", name, folder))
            print(f"| {what} | {duration(plain)} | {duration(ours)} | {ours / plain:.2f} |", flush=True)


if __name__ == "__main__":
    main()
