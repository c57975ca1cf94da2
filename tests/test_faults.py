"""Two replicas of each service, started from the Kubernetes manifests, under seeded faults."""

import itertools
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from checks import fetch_request, plan_everything, raises_status, unique_name
from harness import Fault, wait_until
from harness.deployments import Kubernetes
from harness.manifests import SERVICES, metrics
from harness.processes import frozen
from harness.recordings import write_noise
from workload import Workload

SHORT_RUN = 18
ROUNDS = int(os.environ.get("REELHOUSE_FAULT_ROUNDS", SHORT_RUN))
SEED = int(os.environ.get("REELHOUSE_FAULT_SEED", "1"))
STORAGES = os.environ.get("REELHOUSE_FAULT_STORAGE", "s3,disk").split(",")
ROUNDS_PER_GENERATION = 25
SILENCE_SECONDS = 5

on_each_storage = pytest.mark.parametrize("storage", STORAGES, indirect=True)
on_one_storage = pytest.mark.parametrize("storage", STORAGES[:1], indirect=True)


@pytest.fixture(scope="module")
def storage(request):
    """Where managed objects are. The sources are always in S3."""
    assert request.param in ("s3", "disk")
    return request.param


@pytest.fixture(scope="module")
def cluster(storage, tmp_path_factory):
    settings = {"REELHOUSE_SILENCE_TIMEOUT": f"{SILENCE_SECONDS}s", "REELHOUSE_WATCH_INTERVAL": "3s"}
    # Streams roll over every few seconds, and their parts go while the rounds last.
    settings |= {
        "REELHOUSE_LIVE_INTERVAL": "3s",
        "REELHOUSE_LIVE_ROLL_OVER_SIZE": "64KB",
        "REELHOUSE_LIVE_KEEP_REPLACED": "90s",
    }
    if storage == "disk":
        settings["REELHOUSE_STORAGE"] = tmp_path_factory.mktemp("storage").as_uri()
    with Kubernetes(tmp_path_factory.mktemp("cluster"), settings) as deployment:
        yield deployment


class Faults:
    """Each public method is one round. The others go on until a killed JVM is back."""

    def __init__(self, cluster, is_brief):
        """A brief run kills only the registry, which writes the managed objects, and spares S3."""
        self._cluster = cluster
        self._random = random.Random(SEED)
        self._requests = random.Random(SEED)
        self._victim = None
        self.killed = ["registry"] if is_brief else SERVICES
        self.kinds = [
            *(self.freeze_service, self.cut_calls, self.cut_database, self.freeze_postgres),
            *(() if is_brief else (self.s3_errors, self.s3_stalls, self.s3_cuts)),
            *(self.fill_disk, self.restart_postgres),
        ]

    def __iter__(self):
        deck = []
        for service in itertools.cycle(self.killed):
            self._victim = self._random.choice(self._cluster.replicas[service])
            yield self.kill
            while not self._victim.probe("readiness"):
                # A service that loses its database while it starts exits, for its supervisor to restart.
                barred = [] if service == "gateway" else [self.restart_postgres, self.freeze_postgres]
                if all(kind in barred for kind in deck):
                    deck += self._random.sample(self.kinds, len(self.kinds))
                deck.remove(kind := next(kind for kind in deck if kind not in barred))
                yield kind
            self._victim = None
            yield from dict.fromkeys(deck)
            deck.clear()

    def freeze_service(self):
        with frozen(self._pick(*SERVICES).pid):
            self._last(maybe_long=True)

    def freeze_postgres(self):
        with frozen(*self._cluster.postgres.pids):
            self._last(maybe_long=True)

    def cut_calls(self):
        self._cut("calls")

    def cut_database(self):
        self._cut("database")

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

    def fill_disk(self):
        with self._pick("registry").full_disk(seconds_per_mebibyte=0.004):
            self._last()

    def _pick(self, *services):
        replicas = [replica for service in services for replica in self._cluster.replicas[service]]
        return self._random.choice([replica for replica in replicas if replica is not self._victim])

    def _cut(self, link):
        with self._pick("catalog", "registry").links[link].cut(drop=self._random.random() < 0.5):
            self._last(maybe_long=True)

    def _break_s3(self, fault):
        share = self._random.choice([0.3, 0.7, 1])
        with self._cluster.proxy.faults(lambda _: fault() if self._requests.random() < share else None):
            self._last()
        self._cluster.proxy.requests.clear()

    def _last(self, maybe_long=False):
        """In a long run some outlast the silence timeout, and some the keepalives and a task's lease too."""
        extra = self._random.choices([0, SILENCE_SECONDS + 1, SILENCE_SECONDS + 11], [5, 4, 1])[0]
        time.sleep(self._random.uniform(0.5, 1.5) + (extra if maybe_long and ROUNDS > SHORT_RUN else 0))


@on_one_storage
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


@on_one_storage
def test_a_listing_that_breaks_off_is_no_internal_error(cluster, name):
    dataset = cluster.client().create_dataset(name)
    source = {"storage_url": cluster.s3.url(f"recordings/{name}/"), "typ": 1, "prefix": True}
    with (
        cluster.proxy.faults(lambda request: Fault(cut_after_bytes=0) if name in request.target else None),
        raises_status(grpc.StatusCode.UNAVAILABLE, name),
    ):
        cluster.raw().call("RegisterWithDataset", dataset.id, data_sources=[source])


def unfinished_tasks(cluster):
    query = "SELECT kind, message FROM {}.tasks WHERE status = 'pending' AND NOT system"
    with cluster.postgres.connect() as database:
        return [row for schema in ("catalog", "registry") for row in database.execute(query.format(schema))]


@on_one_storage
def test_a_registry_that_freezes_inside_a_commit_holds_up_nobody_for_good(cluster, tmp_path):
    dataset, impatient = cluster.client().create_dataset("contested"), cluster.raw(1)
    impatient.timeout_seconds = 2

    def register(raw, segment):
        write_noise(path := tmp_path / f"{segment}.rrd", segment, 1, 100)
        source = {"storage_url": cluster.s3.upload(path, f"recordings/{unique_name()}.rrd"), "typ": 1}
        try:
            raw.call("RegisterWithDataset", dataset.id, data_sources=[source])
        except grpc.RpcError as error:
            return error.code()
        return grpc.StatusCode.OK

    with ThreadPoolExecutor(1) as pool, cluster.postgres.connect() as database:
        # The commit stops here, when it has the dataset's lock.
        database.execute("LOCK TABLE registry.revisions IN SHARE MODE")
        caught = pool.submit(register, cluster.raw(), "caught")
        port = wait_until(lambda: port_of_blocked_session(database), "the commit to wait")
        [writer] = [r for r in cluster.replicas["registry"] if port in r.links["database"].upstream_ports]
        with frozen(writer.pid):
            database.rollback()
            wait_until(lambda: register(impatient, "next") == grpc.StatusCode.OK, "another writer to pass")
            assert caught.result(60) == grpc.StatusCode.UNKNOWN
    writer.await_readiness()
    assert dataset.segment_ids() == ["next"]


def port_of_blocked_session(database):
    database.execute("SELECT pg_stat_clear_snapshot()")
    query = (
        "SELECT min(client_port) FROM pg_stat_activity WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    )
    return database.execute(query).fetchone()[0]


@on_each_storage
@pytest.mark.timeout(600 + 20 * ROUNDS)
def test_nothing_acknowledged_is_lost_and_nothing_is_half_applied(cluster, storage, tmp_path):
    is_brief = storage != STORAGES[0] and ROUNDS <= SHORT_RUN
    workload = Workload(cluster, tmp_path, 1 + ROUNDS // ROUNDS_PER_GENERATION, SEED)
    faults, rounds = Faults(cluster, is_brief), Counter()
    with workload.running() as is_content:
        for number, fault in enumerate(faults):
            tried_all = rounds["kill"] >= len(faults.killed) and len(rounds) > len(faults.kinds)
            if not is_content() or (tried_all and (is_brief or number >= ROUNDS)):
                break
            print(time.strftime("%X"), "round", number + 1, fault.__name__, flush=True)
            workload.generation = min(number, ROUNDS) // ROUNDS_PER_GENERATION
            fault()
            rounds[fault.__name__] += 1
        for replica in cluster.everyone():
            replica.await_readiness()
    print(f"seed {SEED}", dict(rounds), *sorted(workload.outcomes.items()), sep="\n")

    workload.audit()
    wait_until(lambda: not unfinished_tasks(cluster), "every task to end", 180)
    cluster.verify()
    assert {outcome for _, outcome in workload.outcomes} > {"ok"}
    for replica in cluster.everyone():
        assert "Unexpected failure" not in replica.output(), replica.log


@on_one_storage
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
