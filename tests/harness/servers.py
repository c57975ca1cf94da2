"""Reelhouse in one JVM, Reelhouse as three processes, and the peer, `rerun server`."""

import os
import secrets
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import psycopg
from rerun.catalog import CatalogClient

from harness.postgres import Postgres
from harness.processes import LOOPBACK, REPOSITORY, Process, Resource, answers, free_port
from harness.raw import RawClient
from harness.tools import java, rerun_cli

# Short-lived servers spend less CPU without the optimizing compiler. Benchmarks must not use this.
QUICK_JVM = "-XX:TieredStopAtLevel=1"
_SERVICE_NAMES = {
    "catalog-service": "catalog",
    "manifest-registry-service": "registry",
    "frontend-gateway": "gateway",
}


class Server(Resource):
    """Something that speaks the Rerun protocol. `process` owns its public port."""

    process: Process

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.port = free_port()
        self.url = f"rerun+http://{LOOPBACK}:{self.port}"
        self.http_url = f"http://{LOOPBACK}:{self.port}"

    def start(self) -> None:
        self._cleanup.enter_context(self.process).wait_until_ready(partial(answers, self.port, "/version"))

    def client(self, token: str | None = None) -> CatalogClient:
        return CatalogClient(self.url, token=token)

    def raw(self) -> RawClient:
        return RawClient(self.port)


class Peer(Server):
    def __init__(self, folder: Path, *flags: str | Path) -> None:
        super().__init__(folder)
        options = ["--port", str(self.port), "--default-storage", str(folder / "storage")]
        self.process = Process([rerun_cli(), "server", *options, *flags], folder / "log")


class Reelhouse(Server):
    """`./reelhouse serve`. `folder` gets its log, its data folder and its working directory, `cwd`."""

    def __init__(
        self,
        folder: Path,
        *flags: str | Path,
        env: Mapping[str, str] | None = None,
        java_options: str = "",
        data_dir: Path | None = None,
        program: Path = REPOSITORY / "reelhouse",
        prefix: Sequence[str] = (),
    ) -> None:
        super().__init__(folder)
        self.data_dir = data_dir or folder / "data"
        self.cwd = folder / "cwd"
        options = ["--port", str(self.port), "--data-dir", str(self.data_dir)]
        env = {"JAVA_OPTS": f"{os.environ.get('JAVA_OPTS', '')} {java_options}".strip(), **(env or {})}
        self.process = Process([*prefix, program, "serve", *options, *flags], folder / "log", env, self.cwd)
        self._databases: list[psutil.Process] = []

    def start(self) -> None:
        self._cleanup.callback(self._stop_orphans)
        super().start()

    def database_pids(self) -> list[int]:
        """The postmaster, if it runs. It is no child of the JVM."""
        return [int(file.read_text().split()[0]) for file in self.data_dir.glob("*/*/postmaster.pid")]

    def database(self) -> psycopg.Connection:
        [pid_file] = self.data_dir.glob("*/*/postmaster.pid")
        port = pid_file.read_text().splitlines()[3]
        password = (pid_file.parent.parent / "password").read_text().strip()
        return psycopg.connect(
            host=LOOPBACK, port=port, dbname="postgres", user="reelhouse", password=password, autocommit=True
        )

    def kill(self, *, database_too: bool = False) -> None:
        """kill -9 of the JVM, and if asked of its PostgreSQL. `start` brings the server back."""
        self._databases = [psutil.Process(pid) for pid in self.database_pids()]
        self.process.kill()
        if database_too:
            for database in self._databases:
                for process in [database, *database.children()]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()

    def _stop_orphans(self) -> None:
        for database in self._databases:
            with suppress(psutil.NoSuchProcess):
                database.send_signal(signal.SIGINT)


class Services(Server):
    """The three services, each from its own jar. Two of these with the same arguments are replicas.

    With `launcher` they run as in the image, with a start-up cache and a warm-up.
    """

    secret = secrets.token_hex(32)

    def __init__(
        self,
        folder: Path,
        postgres: Postgres,
        storage_url: str,
        allow: Sequence[str | Path],
        env: Mapping[str, str] | None = None,
        java_options: str = "",
        launcher: bool = False,
    ) -> None:
        super().__init__(folder)
        self.catalog_port, self.registry_port = free_port(), free_port()
        self.management_ports: dict[Process, int] = {}
        shared = {
            "REELHOUSE_INTERNAL_SECRET": self.secret,
            "REELHOUSE_STORAGE": storage_url,
            "REELHOUSE_ALLOW": ",".join(map(str, allow)),
            "REELHOUSE_CATALOG_TARGET": f"{LOOPBACK}:{self.catalog_port}",
            "REELHOUSE_REGISTRY_TARGET": f"{LOOPBACK}:{self.registry_port}",
            "SPRING_GRPC_SERVER_ADDRESS": LOOPBACK,
            "MANAGEMENT_SERVER_ADDRESS": LOOPBACK,
            **(env or {}),
        }

        def service(name: str, **own: str) -> Process:
            port = free_port()
            own.update(MANAGEMENT_SERVER_PORT=str(port), REELHOUSE_CACHE_DIR=str(folder / name / "cache"))
            jar = REPOSITORY / name / "target" / f"{name}.jar"
            command: list[str | Path] = [java(), *java_options.split(), "-jar", jar]
            if launcher:
                command = [REPOSITORY / "reelhouse", "service", _SERVICE_NAMES[name]]
                own["JAVA_OPTS"] = java_options
            process = Process(command, folder / name / "log", shared | own)
            self.management_ports[process] = port
            return process

        database = postgres.env()
        self.catalog = service("catalog-service", SPRING_GRPC_SERVER_PORT=str(self.catalog_port), **database)
        self.registry = service(
            "manifest-registry-service", SPRING_GRPC_SERVER_PORT=str(self.registry_port), **database
        )
        self.process = self.gateway = service("frontend-gateway", REELHOUSE_PORT=str(self.port))

    def start(self) -> None:
        subprocess.run([REPOSITORY / "scripts" / "build.sh"], check=True)
        for process in self.management_ports:
            self._cleanup.enter_context(process)
        for process, port in self.management_ports.items():
            process.wait_until_ready(partial(answers, port, "/actuator/health"))
        self.gateway.wait_until_ready(partial(answers, self.port, "/version"))

    def kill(self) -> None:
        """kill -9 of all three. `start` brings them back."""
        for process in self.management_ports:
            process.kill()
