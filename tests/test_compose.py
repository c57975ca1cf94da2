"""The Compose file's containers, run as processes: start, monitoring, backup and restore."""

import json
import os
import re
import subprocess
import urllib.error
from contextlib import suppress

import grpc
import pyarrow as pa
import pytest

from checks import arrow, fetch, plan_everything, raises_status, speeds
from harness import REPOSITORY, Fault, RawClient, wait_until
from harness.command import Command
from harness.deployments import Compose
from harness.flight import Flight
from harness.manifests import compose, metrics
from harness.recordings import message_ends, write_noise
from harness.tools import conda_program


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with Compose(tmp_path_factory.mktemp("compose")) as deployment:
        yield deployment


def probes(deployed, name):
    return {service: replica.probe(name) for service, [replica] in deployed.replicas.items()}


def await_readiness(deployed, **expected):
    wait_until(lambda: probes(deployed, "readiness") == expected, f"readiness to be {expected}")
    assert all(probes(deployed, "liveness").values())


def test_the_example_dataset_needs_a_token(deployed):
    assert len(deployed.client().get_dataset("example").segment_ids()) == 4
    with raises_status(grpc.StatusCode.UNAUTHENTICATED):
        RawClient(deployed.replicas["gateway"][0].port).call("FindEntries")


def test_metrics_need_their_secret(deployed):
    for replica in deployed.everyone():
        with pytest.raises(urllib.error.HTTPError, match="401"):
            metrics(replica.management_port, "wrong")


def test_a_gateway_without_an_audit_file_keeps_its_lines_in_the_database(deployed):
    deployed.client().get_dataset("example").segment_ids()
    cli = Command({"REELHOUSE_URL": deployed.url(), "REDAP_TOKEN": deployed.token})
    assert cli.json("audit", "--dataset", "example", "--action", "read", "--since", "1h")
    assert {line["user"] for line in cli.json("audit", "--action", "CreateDataset")} == {"compose"}
    assert cli.json("audit", "--user", "nobody") == []


def test_a_second_up_changes_nothing(deployed):
    def state():
        # Compose mounts the keys read-only. Here `token` can note beside them what it has issued.
        secrets = [path for path in deployed.secrets.glob("*/*") if path.name != "issued-tokens"]
        files = {path: path.read_text() for path in secrets}
        return files, deployed.client().get_dataset("example").updated_at

    before = state()
    for job in ["secrets", "bucket", "example"]:
        deployed.run(compose()[job])
    assert state() == before


def test_every_metric_of_the_dashboard_exists(deployed, tmp_path):
    path = tmp_path / "scanned.rrd"
    write_noise(path, "scanned", 3, 1 << 20)
    url = deployed.s3.upload(path.read_bytes()[: message_ends(path)[-1]], "recordings/scanned.rrd")
    dataset, raw = deployed.client().create_dataset("watched"), deployed.raw()
    dataset.register([url]).wait()
    fetch(raw, plan_everything(raw, dataset))

    panels = json.loads((REPOSITORY / "deploy/grafana/dashboards/reelhouse.json").read_text())["panels"]
    queries = " ".join(target["expr"] for panel in panels for target in panel["targets"])
    names = set(re.findall(r"\b[a-z]+(?:_[a-z]+)+\b", queries)) - {"histogram_quantile"}

    def missing():
        series = " ".join(
            key
            for replica in deployed.everyone()
            for key in metrics(replica.management_port, deployed.metrics_secret)
        )
        return names - set(re.findall(r"\w+", series))

    with suppress(TimeoutError):
        wait_until(lambda: not missing(), "the calls and the task to be counted")
    assert missing() == set()


def test_a_write_whose_reply_from_s3_is_lost_succeeds(deployed):
    lost = set()

    def lose_first_reply(request):
        if request.method == "PUT" and request.target not in lost:
            lost.add(request.target)
            return Fault(lose_reply=True)

    dataset = deployed.client().create_dataset("retried")
    with deployed.proxy.faults(lose_first_reply):
        dataset.register_prefix(deployed.s3.url("recordings/example/")).wait()
    assert lost
    assert len(dataset.segment_ids()) == 4


@pytest.mark.parametrize("place", ["managed", "foreign"])
def test_table_rows_are_written_once_when_the_reply_to_their_commit_is_lost(deployed, place):
    key = pa.field("id", pa.int64(), metadata={"rerun:is_table_index": "true"})
    url = deployed.s3.url("recordings/table") if place == "foreign" else None
    table = deployed.client().create_table(place, pa.schema([key, ("label", pa.string())]), url)
    lost = []

    def lose_one_commit(request):
        if request.method == "PUT" and ".manifest" in request.target and not lost:
            lost.append(request.target)
            return Fault(lose_reply=True)

    with deployed.proxy.faults(lose_one_commit):
        table.append(id=[1], label=["a"])
        assert lost.pop()
        table.upsert(id=[2], label=["b"])
        assert lost.pop()
        table.upsert(id=[1, 3], label=["c", "d"])
        assert lost.pop()
    assert table.reader().sort("id").to_pydict() == {"id": [1, 2, 3], "label": ["c", "b", "d"]}


def test_readiness_follows_storage(deployed):
    with deployed.proxy.faults(lambda _: Fault(status=403)):
        await_readiness(deployed, catalog=False, registry=False, gateway=False)
    await_readiness(deployed, catalog=True, registry=True, gateway=True)


def test_a_lost_database_shows_in_readiness_and_in_the_log_under_the_callers_trace(deployed):
    deployed.postgres.stop()
    with pytest.raises(grpc.RpcError) as caught:
        deployed.raw().call("CreateDatasetEntry", name="never")
    try:
        expected = {"catalog": False, "registry": False, "gateway": True}
        wait_until(lambda: probes(deployed, "readiness") == expected, f"readiness to be {expected}")
    finally:
        deployed.postgres.start()

    [trace] = set(re.findall(r"[0-9a-f]{32}", caught.value.details()))
    log = deployed.replicas["catalog"][0].output().splitlines()
    [line] = [json.loads(line) for line in log if trace in line and "database failed" in line]
    assert (line["traceId"], line["service"]["name"]) == (trace, "catalog-service")
    await_readiness(deployed, catalog=True, registry=True, gateway=True)


def test_a_dump_restores_against_a_bucket_that_has_moved_on(deployed, tmp_path):
    def postgres(program, *arguments):
        database = deployed.postgres
        env = {"PGHOST": "127.0.0.1", "PGPORT": str(database.port), "PGPASSWORD": database.password}
        command = [conda_program("postgres").with_name(program), "-U", "postgres", "-d", "postgres"]
        subprocess.run([*command, *arguments], env=os.environ | env, check=True)

    def write(value):
        rows = pa.table({"frame": [value], "/speed:Scalars:scalars": [float(value)]})
        Flight(deployed.replicas["gateway"][0].port, deployed.token).put(
            rows, dataset="kept", segment="a", index="frame", create=True
        )
        deployed.client().get_table("kept_table").append(value=[value])

    def read():
        client = deployed.client()
        values = arrow(client.get_table("kept_table").reader())["value"].to_pylist()
        return speeds(client.get_dataset("kept"))["a"], sorted(values)

    deployed.client().create_dataset("kept")
    deployed.client().create_table("kept_table", pa.schema([("value", pa.int64())]))
    write(1)
    postgres("pg_dump", "-Fc", "-n", "catalog", "-n", "registry", "-f", tmp_path / "dump")
    write(2)
    deployed.client().get_dataset("example").delete()

    for replica in deployed.everyone():
        replica.stop()
    postgres("psql", "-qc", "DROP SCHEMA catalog, registry CASCADE")
    postgres("pg_restore", "--single-transaction", tmp_path / "dump")
    deployed.start_services()

    deployed.verify()
    assert read() == ([1], [1])
    example = deployed.client().get_dataset("example")
    assert fetch(deployed.raw(), plan_everything(deployed.raw(), example))
    write(3)
    assert read() == ([1, 3], [1, 3])
