"""The containers of the Compose file and of the small Kubernetes overlay, as processes on loopback.

Commands and variables come from the manifests. Only addresses, ports and paths are replaced. Linux only.
"""

import os
import re
import secrets
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from rerun.catalog import CatalogClient

from harness import manifests
from harness.disks import filled
from harness.links import Link
from harness.postgres import Postgres
from harness.processes import (
    EXAMPLES,
    LOOPBACK,
    REPOSITORY,
    Process,
    Resource,
    answers,
    free_port,
    wait_until,
)
from harness.proxy import Proxy
from harness.raw import SERVICE, RawClient
from harness.s3 import S3Server
from harness.servers import QUICK_JVM
from harness.tools import conda_program, java

CACHE = "/var/cache/reelhouse"


class LocalPostgres(Postgres):
    """Never a container, so its data outlasts a restart."""

    def start(self) -> None:
        self._start_process()

    def crash(self) -> None:
        """Ends it without a checkpoint. `start` recovers."""
        os.kill(self.pids[0], signal.SIGQUIT)
        self.stop()


class Replica(Process):
    """One service's JVM. Its cache folder is a small disk that only it has mounted."""

    def __init__(self, command: list[str], env: dict[str, str], folder: Path) -> None:
        self.folder = folder
        self.links: dict[str, Link] = {}
        """Of a catalog or a registry: "calls" to it, and its own to the "database"."""
        self.port = int(env.get("REELHOUSE_PORT", 0))
        self.management_port = int(env["MANAGEMENT_SERVER_PORT"])
        mount = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=256m cache cache && exec "$@"', "-"]
        super().__init__([*mount, *command], folder / "log", env)

    def start(self) -> None:
        shutil.rmtree(self.folder / "tmp", ignore_errors=True)
        for name in ("tmp", "cache"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        super().start()

    def probe(self, name: str) -> bool:
        return answers(self.management_port, f"/actuator/health/{name}")

    def await_readiness(self) -> None:
        self.wait_until_ready(partial(self.probe, "readiness"))

    def full_disk(self, seconds_per_mebibyte: float = 0) -> AbstractContextManager[None]:
        return filled(Path(f"/proc/{self.pid}/root{self.folder}/cache"), seconds_per_mebibyte)


class Deployment(Resource):
    """`replicas` holds each service's processes. They reach S3 through `proxy`."""

    def __init__(self, folder: Path, count: int, settings: Mapping[str, str]) -> None:
        super().__init__()
        self._settings = settings
        self.folder = folder
        self.secrets = folder / "secrets"
        self.postgres = LocalPostgres(folder / "postgres")
        self.s3_port = free_port()
        self.proxy = Proxy(self.s3_port)
        self.replicas: dict[str, list[Replica]] = {}
        self.metrics_secret = secrets.token_hex(32)
        self._count = count
        self._public_ports = [free_port() for _ in range(count)]
        self._internal_port, self._internal_link_port = free_port(), free_port()
        self._database_link_port = free_port()

    def client(self, replica: int = 0) -> CatalogClient:
        return CatalogClient(self.url(replica), token=self.token)

    def url(self, replica: int = 0) -> str:
        return f"rerun+http://{LOOPBACK}:{self._public_ports[replica]}"

    def raw(self, replica: int = 0, service: str = SERVICE) -> RawClient:
        return RawClient(self._public_ports[replica], service, {"authorization": f"Bearer {self.token}"})

    def everyone(self) -> list[Replica]:
        return [replica for replicas in self.replicas.values() for replica in replicas]

    def run(self, spec: Mapping[str, Any]) -> str:
        """Runs a container that ends, and gives its output."""
        command, env = self._localize(spec, self.folder, LOOPBACK, 0)
        return subprocess.check_output(command, env=os.environ | env, text=True, cwd=self.folder)

    def verify(self) -> None:
        """Fails unless `reelhouse verify` finds that the catalog and storage agree."""
        environment = {"REELHOUSE_URL": self.url(), "REDAP_TOKEN": self.token}
        self.run({"command": ["reelhouse", "verify"], "environment": environment})

    def start_services(self) -> None:
        """All at once, so that replicas migrate at the same time."""
        for replica in self.everyone():
            self._cleanup.enter_context(replica)
        for replica in self.everyone():
            replica.await_readiness()
        for number in range(self._count):
            wait_until(partial(self._is_connected, number), "a gateway to reach the other services", 120)

    def _is_connected(self, replica: int) -> bool:
        """A gateway that was ready first has tried in vain, and tries again within a second."""
        try:
            for method in ("FindEntries", "QueryTasks"):
                self.raw(replica).call(method)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
            return False
        return True

    def _start(self, specs: Mapping[str, Any], s3_secret_key: str) -> None:
        subprocess.run([REPOSITORY / "scripts" / "build.sh"], check=True)
        self._cleanup.enter_context(self.postgres)
        self._cleanup.enter_context(self.proxy)
        self._start_s3(specs["seaweedfs"], specs["s3"])
        self.s3 = S3Server(self.folder / "s3", self.s3_port, "reelhouse", s3_secret_key)
        self.run(specs["bucket"])

        hosts = [f"{LOOPBACK} localhost {os.uname().nodename}"]
        for number, name in enumerate(manifests.SERVICES, 1):
            self.replicas[name] = []
            for replica in range(self._count):
                address = LOOPBACK if name == "gateway" else f"127.0.{number}.{replica + 1}"
                # Spring binds to the first name of the address that it is given.
                hosts.append(f"{address} {name}-{replica} {name}")
                folder = self.folder / f"{name}-{replica}"
                command, env = self._localize(specs[name], folder, address, replica)
                env["MANAGEMENT_SERVER_ADDRESS"] = LOOPBACK
                env["JDK_JAVA_OPTIONS"] += f" -XX:MaxRAM=3g -Djava.io.tmpdir={folder}/tmp"
                env["REELHOUSE_WARM_UP"] = "0"
                self.replicas[name].append(process := Replica(command, env | dict(self._settings), folder))
                if name != "gateway":
                    process.links = self._start_links(address)
        (self.folder / "hosts").write_text("\n".join(hosts))
        flags = f"--key-file /secrets/tokens/keys --host {LOOPBACK} --permissions read-write"
        self.token = self.run({"command": ["reelhouse", "token", *flags.split()]}).strip()
        self.start_services()

    def _start_links(self, address: str) -> dict[str, Link]:
        links = {
            "calls": Link((address, self._internal_link_port), (address, self._internal_port)),
            "database": Link((address, self._database_link_port), (LOOPBACK, self.postgres.port)),
        }
        return {name: self._cleanup.enter_context(link) for name, link in links.items()}

    def _start_s3(self, seaweedfs: Mapping[str, Any], proxy: Mapping[str, Any]) -> None:
        folder = self.folder / "s3"
        (folder / "data").mkdir(parents=True)
        command, env = self._localize(seaweedfs, folder, LOOPBACK, 0)
        # Of two flags with one name, the later counts.
        command += [*S3Server.port_flags(free_port()), "-volume.minFreeSpace=100MiB"]
        weed = Process([conda_program("weed"), *command], folder / "log", env, stop_signal=signal.SIGKILL)
        self._cleanup.enter_context(weed)
        command, env = self._localize(proxy, folder, LOOPBACK, 0)
        front = self._cleanup.enter_context(Process(command, folder / "proxy-log", env))
        front.wait_until_ready(partial(answers, self.s3_port, "/healthz"))

    def _localize(
        self, spec: Mapping[str, Any], folder: Path, address: str, replica: int
    ) -> tuple[list[str], dict[str, str]]:
        local = {
            "0.0.0.0": address,
            "postgres:5432": f"{address}:{self._database_link_port}",
            "catalog:9090": f"catalog:{self._internal_link_port}",
            "registry:9090": f"registry:{self._internal_link_port}",
            "s3:8333": f"{LOOPBACK}:{self.proxy.port}",
            "8333": self.s3_port,
            # Relative, as the path of a Unix socket must be short.
            "/data": "data",
            "8081": free_port(),
            "9090": self._internal_port,
            "51234": self._public_ports[replica],
            "/secrets": self.secrets,
            CACHE: folder / "cache",
            "/opt/reelhouse/examples/recordings": EXAMPLES,
        }
        pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, local))})\b")
        localize = partial(pattern.sub, lambda match: str(local[match[0]]))
        env = {name: localize(value) for name, value in spec.get("environment", {}).items()}
        options = f"{QUICK_JVM} -Djdk.net.hosts.file={self.folder}/hosts"
        env["JDK_JAVA_OPTIONS"] = f"{env.get('JDK_JAVA_OPTIONS', '')} {options}"
        env["PATH"] = f"{REPOSITORY}/deploy/bin:{REPOSITORY}:{java().parent}:{os.environ['PATH']}"
        return [localize(word) for word in spec["command"]], env


class Compose(Deployment):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, 1, {})

    def start(self) -> None:
        specs = manifests.compose()
        self.run(specs["secrets"])
        _, env = self._localize(specs["postgres"] | {"command": []}, self.folder, LOOPBACK, 0)
        self.postgres.password = Path(env["POSTGRES_PASSWORD_FILE"]).read_text()
        self.metrics_secret = (self.secrets / "metrics" / "reelhouse.metrics-secret").read_text()
        self._start(specs, (self.secrets / "s3" / "secret-key").read_text())
        self.run(specs["example"])


class Kubernetes(Deployment):
    """The small overlay, scaled to two replicas of each service."""

    def __init__(self, folder: Path, settings: Mapping[str, str]) -> None:
        super().__init__(folder, 2, settings)

    def start(self) -> None:
        secret = {
            "internal-secret": secrets.token_hex(32),
            "metrics-secret": self.metrics_secret,
            "database-password": self.postgres.password,
            "s3-access-key": "reelhouse",
            "s3-secret-key": secrets.token_hex(32),
        }
        (self.secrets / "tokens").mkdir(parents=True)
        (self.secrets / "tokens" / "keys").write_text(secrets.token_hex(32))
        containers = {name: (name, "service") for name in manifests.SERVICES}
        containers |= {"s3": ("s3", "s3"), "seaweedfs": ("s3", "seaweedfs"), "bucket": ("bucket", "bucket")}
        specs = {name: manifests.container("small", *place, secret) for name, place in containers.items()}
        self._start(specs, secret["s3-secret-key"])
