"""A small disk that a test can fill. Linux only."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep

from harness.processes import Process, Resource


class SmallDisk(Resource):
    """A tmpfs at `mount_point`, which only programs that are started with `prefix` have mounted.

    It outlives them. This process reaches it through `path`.
    """

    def __init__(self, mount_point: Path, mebibytes: int) -> None:
        super().__init__()
        self.mount_point = mount_point
        script = f'mount -t tmpfs -o size={mebibytes}m disk "$0" && echo mounted && exec sleep infinity'
        log = mount_point.with_name(f"{mount_point.name}.log")
        self._holder = Process(["unshare", "-Urm", "sh", "-c", script, mount_point], log)

    def start(self) -> None:
        self.mount_point.mkdir(parents=True, exist_ok=True)
        self._cleanup.enter_context(self._holder)
        self._holder.wait_until_ready(lambda: "mounted" in self._holder.output())
        self.prefix = [
            "nsenter",
            f"--target={self._holder.pid}",
            "-U",
            "-m",
            "--preserve-credentials",
            "--wd=.",
        ]
        self.path = Path(f"/proc/{self._holder.pid}/root{self.mount_point}")


def fill(file: Path, seconds_per_mebibyte: float = 0) -> None:
    """Appends to `file` until its disk has no byte left."""
    with file.open("ab", buffering=0) as out, suppress(OSError):
        while True:
            out.write(bytes(4 << 20))
            sleep(4 * seconds_per_mebibyte)


@contextmanager
def filled(folder: Path, seconds_per_mebibyte: float = 0) -> Iterator[None]:
    filler = folder / "filler"
    try:
        fill(filler, seconds_per_mebibyte)
        yield
    finally:
        filler.unlink()
