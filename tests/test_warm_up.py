"""A new server warms up on data of its own, and leaves nothing of that behind."""

import json
import re
import subprocess
from functools import partial
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import pytest

from harness import REPOSITORY, Reelhouse, free_port, wait_until
from harness.command import Command
from harness.processes import LOOPBACK, Process, answers
from harness.servers import QUICK_JVM
from harness.tools import java


def actuator(port, path):
    with urlopen(f"http://{LOOPBACK}:{port}/actuator/{path}") as reply:
        return reply.read().decode()


def live_servers(pid):
    histogram = subprocess.check_output([java().with_name("jcmd"), str(pid), "GC.class_histogram"], text=True)
    return int(re.search(r"(\d+) +\d+ +dev\.reelhouse\.gateway\.server\.PublicServer$", histogram, re.M)[1])


def test_it_gives_way_to_calls_and_leaves_no_trace_even_after_a_kill(tmp_path):
    port = free_port()
    env = {"REELHOUSE_WARM_UP": "10m"}
    with Reelhouse(tmp_path, f"--management-port={port}", env=env, java_options=QUICK_JVM) as server:
        cache = server.data_dir / "cache"

        def its_calls():
            assert "warm-up" not in server.process.output().replace(str(tmp_path), "")
            return "".join(file.read_text() for file in cache.glob("warm-up-*/audit.log"))

        wait_until(lambda: "WriteTable" in its_calls(), "the warm-up to reach its last kind of call", 300)
        metrics = actuator(port, "prometheus")
        assert "reelhouse_requests" in metrics
        assert "RegisterWithDataset" not in metrics

        client = server.client()

        def is_still_during_real_calls():
            before = its_calls()
            for _ in range(500):
                assert client.entries() == []
            return its_calls() == before

        wait_until(is_still_during_real_calls, "the warm-up to pause")
        paused = its_calls()
        assert Command({"REELHOUSE_URL": server.url}).json("tasks") == []
        wait_until(lambda: its_calls() != paused, "the warm-up to go on", 120)

        [pid_file] = cache.glob("warm-up-*/postgres/data/postmaster.pid")
        database = psutil.Process(int(pid_file.read_text().split()[0]))
        server.kill()
        wait_until(lambda: not list(cache.glob("warm-up-*")), "its folder to go")
        wait_until(lambda: not database.is_running(), "its PostgreSQL to end")
        assert (server.data_dir / "audit.log").read_text() == ""
        assert not list(server.data_dir.glob("storage/*/*/*"))


def test_a_service_is_ready_only_after_it(tmp_path):
    port, unused = free_port(), f"{LOOPBACK}:{free_port()}"
    left_by_a_power_cut = tmp_path / "cache" / "warm-up-1"
    left_by_a_power_cut.mkdir(parents=True)
    env = {
        "JAVA_OPTS": QUICK_JVM,
        "MANAGEMENT_SERVER_PORT": str(port),
        "REELHOUSE_WARM_UP": "12s",
        "REELHOUSE_PORT": "0",
        "REELHOUSE_INTERNAL_SECRET": "secret",
        "REELHOUSE_STORAGE": str(tmp_path / "storage"),
        "REELHOUSE_CACHE_DIR": str(tmp_path / "cache"),
        "REELHOUSE_CATALOG_TARGET": unused,
        "REELHOUSE_REGISTRY_TARGET": unused,
    }
    with Process([REPOSITORY / "reelhouse", "service", "gateway"], tmp_path / "log", env) as gateway:
        gateway.wait_until_ready(lambda: not left_by_a_power_cut.exists())
        with pytest.raises(HTTPError) as refusal:
            actuator(port, "health/readiness")
        assert json.load(refusal.value)["components"]["warmUp"]["status"] == "DOWN"
        gateway.wait_until_ready(partial(answers, port, "/actuator/health/readiness"))
        assert not list(tmp_path.glob("cache/warm-up-*"))
        wait_until(lambda: live_servers(gateway.pid) == 1, "the warm-up's server to leave the heap")
        loggers = {
            json.loads(line)["log"]["logger"] for line in gateway.output().splitlines() if line[0] == "{"
        }
        assert [name for name in loggers if any(part in name for part in ("WarmUp", "flyway", "audit"))] == []
