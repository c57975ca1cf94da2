"""A PostgreSQL server outside Reelhouse, for the three-process deployment."""

import os
import secrets
import signal
import subprocess
from pathlib import Path

import psycopg

from harness.containers import container
from harness.processes import LOOPBACK, Process, Resource, free_port, wait_until
from harness.tools import POSTGRES_VERSION, conda_program, has_docker_engine


class Postgres(Resource):
    user = "postgres"

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self.pids: list[int] = []
        """The postmaster, unless it runs in a container."""

    def env(self) -> dict[str, str]:
        return {
            "SPRING_DATASOURCE_URL": f"jdbc:postgresql://{LOOPBACK}:{self.port}/postgres",
            "SPRING_DATASOURCE_USERNAME": self.user,
            "SPRING_DATASOURCE_PASSWORD": self.password,
        }

    def start(self) -> None:
        if has_docker_engine():
            image, env = f"postgres:{POSTGRES_VERSION}", {"POSTGRES_PASSWORD": self.password}
            self._cleanup.enter_context(container(image, ["postgres"], env, 5432, self.port))
            wait_until(self._is_ready, "PostgreSQL")
        else:
            self._start_process()

    def _start_process(self) -> None:
        postgres = conda_program("postgres")
        # PostgreSQL refuses to run as root. In a user namespace of its own it is nobody.
        as_user = ["unshare", "-U"] if os.geteuid() == 0 else []
        data = self.folder / "data"
        if not data.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            password_file = self.folder / "password"
            password_file.write_text(self.password)
            options = ["-U", self.user, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]
            initdb = [str(postgres.with_name("initdb")), "-D", str(data), f"--pwfile={password_file}"]
            subprocess.run([*as_user, *initdb, *options], stdout=subprocess.DEVNULL, check=True)
        options = ["-D", str(data), "-h", LOOPBACK, "-p", str(self.port), "-k", "", "-N", "300"]
        process = Process([*as_user, postgres, *options], self.folder / "log", stop_signal=signal.SIGINT)
        self._cleanup.enter_context(process).wait_until_ready(self._is_ready)
        self.pids = [process.pid]

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(host=LOOPBACK, port=self.port, user=self.user, password=self.password)

    def _is_ready(self) -> bool:
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True
