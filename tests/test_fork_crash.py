"""kill -9 in the middle of forks, which locks in the database hold at chosen steps."""

from concurrent.futures import ThreadPoolExecutor

import grpc

from checks import speeds
from harness import RawClient, Reelhouse, wait_until
from harness.recordings import write_episode
from harness.servers import QUICK_JVM


def fork(server, name):
    versions = RawClient(server.port, "reelhouse.v1.VersionService")
    return versions.call("ForkDataset", source={"dataset": "source"}, name=name)


def count(database, rows):
    return database.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]


def test_a_fork_that_a_crash_cuts_off_leaves_nothing(tmp_path):
    url = write_episode(tmp_path / "recordings" / "a.rrd", "a")
    with Reelhouse(tmp_path / "server", "--allow", tmp_path / "recordings", java_options=QUICK_JVM) as server:
        server.client().create_dataset("source").register([url]).wait()

        with ThreadPoolExecutor(2) as pool, server.database() as database, database.transaction():
            calls = []
            try:
                # One fork is filled but has no entry. The other is half filled.
                for name, table in [("filled", "catalog.entries"), ("half", "registry.forks")]:
                    database.execute(f"LOCK {table} IN SHARE MODE")
                    calls.append(pool.submit(fork, server, name))
                    waiting = f"pg_locks WHERE NOT granted AND relation = '{table}'::regclass"
                    wait_until(lambda rows=waiting: count(database, rows), f"a fork to reach {table}")
                    assert count(database, "registry.members") == 2
            finally:
                server.kill()
        assert all(isinstance(call.exception(), grpc.RpcError) for call in calls)

        server.start()
        client, versions = server.client(), RawClient(server.port, "reelhouse.v1.VersionService")
        assert client.dataset_names() == ["source"]
        assert versions.call("GetHistory", dataset="source").forks == []
        with server.database() as database:
            # As if the hour had passed for which a fork may be under way.
            database.execute("UPDATE catalog.tasks SET not_before = now() WHERE kind = 'drop'")
            drops = "catalog.tasks WHERE kind = 'drop' AND status = 'pending'"
            wait_until(lambda: count(database, drops) == 0, "the forks to be given up")
            versions.call("MaintainAll", cleanup_expired=True)
            assert [count(database, f"registry.{table}") for table in ["members", "forks"]] == [1, 0]

        for name in ["filled", "half"]:
            fork(server, name)
            assert speeds(client.get_dataset(name)) == {"a": [1, 2, 3]}
        assert versions.call("VerifyStorage").problems == []
