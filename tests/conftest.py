"""Servers that the whole session shares. Each starts when a test first asks for it."""

import os

import pytest
from rerun.any_batch_value import ANY_VALUE_TYPE_REGISTRY
from rerun_bindings import flush_and_cleanup_orphaned_recordings

pytest.register_assert_rewrite("checks")

from checks import unique_name  # noqa: E402
from harness import EXAMPLES, FIXTURES, Peer, Postgres, Proxy, Reelhouse, S3Server, Services  # noqa: E402
from harness.command import Command  # noqa: E402
from harness.servers import QUICK_JVM  # noqa: E402
from harness.tools import rerun_cli  # noqa: E402

# Otherwise the launcher trains its start-up cache in the background, and that may outlive the tests.
os.environ["REELHOUSE_AOT"] = "off"
os.environ["REELHOUSE_WARM_UP"] = "0"
os.environ["REELHOUSE_RERUN_PATH"] = str(rerun_cli())


@pytest.fixture(autouse=True)
def _reset_the_sdk():
    yield
    # `AnyValues` keeps the first type that it saw under each name, and drops values of another.
    ANY_VALUE_TYPE_REGISTRY._entries.clear()
    # Each recording keeps two threads until this, which deadlocks if another thread is recording.
    flush_and_cleanup_orphaned_recordings()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def proxy(s3):
    """Stands between `reelhouse` and `s3`."""
    with Proxy(s3.port) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def peer(tmp_path_factory):
    with Peer(tmp_path_factory.mktemp("peer")) as server:
        yield server


@pytest.fixture(scope="session")
def allowed(tmp_path_factory, s3):
    return [tmp_path_factory.getbasetemp(), FIXTURES, EXAMPLES, s3.url()]


@pytest.fixture(scope="session")
def reelhouse(tmp_path_factory, allowed, s3, proxy):
    """One JVM, with managed storage on disk."""
    flags = [f"--allow={root}" for root in allowed] + ["--cors-allow-origin=https://*.example.com"]
    folder = tmp_path_factory.mktemp("reelhouse")
    with Reelhouse(folder, *flags, env=s3.env(proxy.endpoint), java_options=QUICK_JVM) as server:
        yield server


@pytest.fixture(scope="session")
def new_services(tmp_path_factory, allowed, s3):
    """Makes replicas of one three-process deployment, with managed storage in S3."""
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield lambda: Services(
            tmp_path_factory.mktemp("services"), postgres, s3.url("managed"), allowed, s3.env(), QUICK_JVM
        )


@pytest.fixture(scope="session")
def services(new_services):
    with new_services() as server:
        yield server


@pytest.fixture(params=["reelhouse", "services"])
def server(request):
    """Runs the test against both deployments."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def client(server):
    return server.client()


@pytest.fixture
def cli(server):
    return Command({"REELHOUSE_URL": server.url})


@pytest.fixture
def solo_cli(reelhouse):
    return Command({"REELHOUSE_URL": reelhouse.url})


@pytest.fixture
def name():
    """A name that no other test uses, for an entry or a key prefix."""
    return unique_name()


@pytest.fixture
def dataset(client, name):
    """An empty dataset, in both deployments."""
    return client.create_dataset(name)


@pytest.fixture
def solo_dataset(reelhouse, name):
    """An empty dataset in the one-JVM server, for costly tests and those that use `proxy`."""
    return reelhouse.client().create_dataset(name)
