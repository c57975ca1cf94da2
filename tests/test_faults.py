"""Two replicas of each service, started from the Kubernetes manifests, under seeded faults."""

import itertools
import os
import random
import signal
import time
from collections import Counter

import pytest

from checks import fetch_request, plan_everything
from harness import Fault, wait_until
from harness.deployments import Kubernetes
from harness.manifests import SERVICES, metrics
from harness.recordings import write_noise
from workload import Workload

ROUNDS = int(os.environ.get("REELHOUSE_FAULT_ROUNDS", "18"))
SEED = int(os.environ.get("REELHOUSE_FAULT_SEED", "1"))
ROUNDS_PER_SHELF = 25


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("cluster")) as deployment:
        yield deployment


class Faults:
    """Each public method is one round. The others go on until a killed JVM is back."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._random = random.Random(SEED)
        self._requests = random.Random(SEED)
        self._victim = None

    def __iter__(self):
        for service in itertools.cycle(SERVICES):
            self._victim = self._random.choice(self._cluster.replicas[service])
            others = [self.s3_errors, self.s3_stalls, self.s3_cuts, self.full_disk]
            yield self.restart_postgres
            yield self.kill
            # A service that loses its database while it starts exits, and leaves the rest to its supervisor.
            others += [self.restart_postgres] if service == "gateway" else []
            while not self._victim.probe("readiness"):
                yield from self._random.sample(others, len(others))

    def kill(self):
        self._last()
        self._victim.kill()
        self._victim.start()

    def restart_postgres(self):
        self._last()
        postgres = self._cluster.postgres
        self._random.choice([postgres.crash, postgres.stop])()
        postgres.start()

    def s3_errors(self):
        self._break_s3(lambda: Fault(status=self._requests.choice([500, 503])))

    def s3_stalls(self):
        self._break_s3(lambda: time.sleep(self._requests.uniform(0.2, 2)))

    def s3_cuts(self):
        cuts = [Fault(lose_reply=True), *(Fault(cut_after_bytes=count) for count in (0, 100, 40_000))]
        self._break_s3(lambda: self._requests.choice(cuts))

    def full_disk(self):
        with self._random.choice(
            [r for r in self._cluster.replicas["registry"] if r is not self._victim]
        ).full_disk():
            self._last()

    def _break_s3(self, fault):
        share = self._random.choice([0.3, 0.7, 1])
        with self._cluster.proxy.faults(lambda _: fault() if self._requests.random() < share else None):
            self._last()
        self._cluster.proxy.requests.clear()

    def _last(self):
        time.sleep(self._random.uniform(0.5, 1.5))


def test_replicas_that_migrated_at_once_share_the_calls(cluster):
    def calls(service):
        counts = [
            metrics(replica.management_port, cluster.metrics_secret) for replica in cluster.replicas[service]
        ]
        return [
            sum(v for k, v in each.items() if k.startswith("grpc_server_seconds_count")) for each in counts
        ]

    raw = cluster.raw()
    raw.call("CreateDatasetEntry", name="shared")

    def all_called():
        raw.call("FindEntries")
        return all(calls("catalog") + calls("registry"))

    wait_until(all_called, "one gateway to reach every replica")
    assert cluster.client(1).dataset_names() == ["shared"]


@pytest.mark.timeout(600 + 20 * ROUNDS)
def test_nothing_acknowledged_is_lost_and_nothing_is_half_applied(cluster, tmp_path):
    workload = Workload(cluster, tmp_path, 1 + ROUNDS // ROUNDS_PER_SHELF, SEED)
    rounds = Counter()
    with workload.running() as is_content:
        for number, fault in enumerate(Faults(cluster)):
            if not is_content() or (number >= ROUNDS and rounds["kill"] >= len(SERVICES)):
                break
            print(time.strftime("%X"), "round", number + 1, fault.__name__, flush=True)
            workload.shelf = workload.shelves[min(number, ROUNDS) // ROUNDS_PER_SHELF]
            fault()
            rounds[fault.__name__] += 1
        for replica in cluster.everyone():
            replica.await_readiness()
    print(f"seed {SEED}", dict(rounds), *sorted(workload.outcomes.items()), sep="\n")

    workload.audit()
    cluster.verify()
    assert {outcome for _, outcome in workload.outcomes} > {"ok"}
    for replica in cluster.everyone():
        assert "Unexpected failure" not in replica.output(), replica.log


def test_a_gateway_that_is_told_to_stop_finishes_its_streams(cluster, tmp_path):
    write_noise(tmp_path / "long.rrd", "long", 40, 1 << 20)
    dataset, raw = cluster.client().create_dataset("drained"), cluster.raw(1)
    dataset.register([cluster.s3.upload(tmp_path / "long.rrd", "recordings/long.rrd")]).wait()
    call = raw.stream("FetchChunks", **fetch_request(plan_everything(raw, dataset)))
    count = len(next(call).chunks)

    gateway = cluster.replicas["gateway"][1]
    os.kill(gateway.pid, signal.SIGTERM)
    wait_until(lambda: not gateway.probe("readiness"), "the gateway to leave its Service")

    assert count + sum(len(reply.chunks) for reply in call) == 40
    gateway.wait_for_exit()
