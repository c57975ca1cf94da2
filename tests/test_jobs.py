"""Jobs on two registries. A lock in the database holds their parts just before they store a copy."""

import os
import pty
import signal
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import psycopg
import pytest

from harness import wait_until
from harness.flight import Flight
from harness.postgres import Postgres
from harness.processes import LOOPBACK, answers
from harness.recordings import write_episode
from harness.servers import QUICK_JVM, Services

SEGMENTS = [f"s{number}" for number in range(8)]
SLOTS = 2


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as started:
        yield started


@pytest.fixture(scope="module")
def replica(tmp_path_factory, postgres, allowed):
    """Makes replicas on which each segment is a part of its own."""
    storage = tmp_path_factory.mktemp("managed").as_uri()
    env = {"REELHOUSE_REWRITE_BATCH_SIZE": "1B"}
    options = f"{QUICK_JVM} -XX:ActiveProcessorCount={SLOTS}"
    roots = [root for root in allowed if not str(root).startswith("s3:")]
    return lambda: Services(tmp_path_factory.mktemp("replica"), postgres, storage, roots, env, options)


@pytest.fixture(scope="module")
def server(replica):
    with replica() as started:
        yield started


@pytest.fixture
def database(postgres):
    with connect(postgres) as connection:
        yield connection


@pytest.fixture
def urls(tmp_path):
    return [write_episode(tmp_path / f"{segment}.rrd", segment, range(10)) for segment in SEGMENTS]


@pytest.fixture
def dataset(server, name, urls):
    entry = server.client().create_dataset(name)
    entry.register(urls).wait()
    return entry


def connect(postgres):
    return psycopg.connect(
        host=LOOPBACK, port=postgres.port, user=postgres.user, password=postgres.password, autocommit=True
    )


@contextmanager
def parts_held(postgres):
    with connect(postgres) as holder, holder.transaction():
        holder.execute("LOCK registry.objects IN SHARE MODE")
        yield


def wait_for_held_parts(database, count):
    held = """
        SELECT count(*) = %(count)s AND %(count)s <= (
            SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'registry.objects'::regclass)
        FROM registry.tasks WHERE kind = 'rewrite-part' AND lease_until > now()
    """
    wait_until(lambda: database.execute(held, {"count": count}).fetchone()[0], f"{count} parts to be held")


def parts_done(replica):
    port = replica.management_ports[replica.registry]
    with urllib.request.urlopen(f"http://{LOOPBACK}:{port}/actuator/prometheus") as reply:
        lines = reply.read().decode().splitlines()
    metric = 'reelhouse_tasks_total{kind="rewrite-part",outcome="success"}'
    return sum(float(line.split()[-1]) for line in lines if line.startswith(metric))


def test_two_registries_share_a_job_and_one_finishes_it_when_the_other_dies(
    server, replica, postgres, database, dataset, name
):
    rows = Flight(server.port)
    cells = rows.get(dataset=name, op="range", index="frame")
    second = replica()
    with second.registry, ThreadPoolExecutor(1) as pool:
        port = second.management_ports[second.registry]
        second.registry.wait_until_ready(partial(answers, port, "/actuator/health"))
        with parts_held(postgres):
            job = pool.submit(rows.act, "optimize", dataset=name)
            wait_for_held_parts(database, 2 * SLOTS)
        assert job.result()["layers_rewritten"] == len(SEGMENTS)
        wait_until(lambda: parts_done(second) >= SLOTS, "the second registry to count its parts")
        assert rows.get(dataset=name, op="range", index="frame") == cells

        with parts_held(postgres):
            job = pool.submit(rows.act, "gc", dataset=name, fraction=1)
            wait_for_held_parts(database, 2 * SLOTS)
            second.registry.kill()
        report = job.result()
    assert (report["before"]["rows"], report["after"]["rows"]) == (80, 8)
    assert report["revision"] == report["base_revision"] + len(SEGMENTS)
    assert rows.get(dataset=name, index="frame")["frame"].to_pylist() == [9] * len(SEGMENTS)


def test_a_segment_that_changes_costs_only_itself(server, postgres, database, dataset, name):
    rows = Flight(server.port)
    with ThreadPoolExecutor(1) as pool:
        with parts_held(postgres):
            job = pool.submit(rows.act, "optimize", dataset=name)
            wait_for_held_parts(database, SLOTS)
            # The first is being rewritten, and the last has yet to start.
            dataset.unregister(segments_to_drop=[SEGMENTS[0], SEGMENTS[-1]], layers_to_drop=[])
        report = job.result()
    assert (report["layers_rewritten"], report["segments_skipped"]) == (6, 2)
    assert sorted(dataset.segment_ids()) == SEGMENTS[1:-1]


@pytest.mark.parametrize("fraction", [0, 0.3, 0.85])
def test_gc_in_parts_drops_what_gc_in_one_piece_drops(server, reelhouse, dataset, urls, name, fraction):
    reelhouse.client().create_dataset(name).register(urls).wait()
    in_parts, whole = Flight(server.port), Flight(reelhouse.port)
    reports = [rows.act("gc", dataset=name, fraction=fraction) for rows in (in_parts, whole)]
    assert reports[0]["after"] == reports[1]["after"]
    assert (reports[0]["layers_rewritten"] > 1) == (fraction > 0)
    assert in_parts.get(dataset=name, index="frame") == whole.get(dataset=name, index="frame")


def test_tasks_shows_a_job_and_cancels_it(server, cli, postgres, database, dataset, name):
    with ThreadPoolExecutor(1) as pool, parts_held(postgres):
        job = pool.submit(Flight(server.port).act, "optimize", dataset=name)
        wait_for_held_parts(database, SLOTS)
        [task] = cli.json("tasks")
        assert (task["kind"], task["entry"], task["running"]) == ("optimize", name, True)
        assert task["done"] < task["total"]
        assert "cancelled" in cli("tasks", "--cancel", task["id"])
        assert "was cancelled" in str(job.exception())

    routines = {task["kind"]: task["id"] for task in cli.json("tasks", "--system")}
    assert routines.keys() >= {"maintain", "maintain-tables"}
    assert "server's own" in cli.run("tasks", "--cancel", routines["maintain"], status=1).stderr
    assert "no task nothing" in cli.mistake("tasks", "--cancel", "nothing", status=3)
    assert Flight(server.port).act("optimize", dataset=name)["layers_rewritten"] == len(SEGMENTS)


def test_a_command_draws_a_bar_and_an_interrupt_cancels_its_job(cli, postgres, database, dataset, name):
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with parts_held(postgres):
        command = subprocess.Popen([cli.program, "optimize", name], env=os.environ | cli.env, **streams)
        os.close(terminal)
        wait_for_held_parts(database, SLOTS)
        shown = b""
        while b"0/2" not in shown:  # The total is about 2 million.
            shown += os.read(screen, 1 << 12)
        assert b"Optimizing" in shown
        # A test run in the background ignores SIGINT, and the JVM treats both signals alike.
        command.send_signal(signal.SIGTERM)
        command.wait()
    os.close(screen)
    assert [task["status"] for task in cli.json("tasks", name)] == ["cancelled", "success"]


def test_a_watch_prunes_most_of_its_files_only_once_that_is_confirmed(server, cli, urls, tmp_path, name):
    dataset = server.client().create_dataset(name)
    cli("watch", name, tmp_path, "--prune")
    wait_until(lambda: len(dataset.segment_ids()) == len(SEGMENTS), "the files to be registered")
    for segment in SEGMENTS[1:]:
        (tmp_path / f"{segment}.rrd").unlink()
    cli("watch", name, tmp_path, "--prune")
    wait_until(lambda: "Not pruned: 7 files" in cli("watch", name), "the watch to say so")
    assert len(dataset.segment_ids()) == len(SEGMENTS)

    cli("watch", name, tmp_path, "--confirm-prune")
    wait_until(lambda: dataset.segment_ids() == SEGMENTS[:1], "the files to be pruned")
    assert "watch" not in {task["kind"] for task in cli.json("tasks", name)}
    cli("watch", name, tmp_path, "--stop")
