"""What a token allows, how it ends, and what the audit log keeps of it."""

import time

import grpc
import pytest

from checks import arrow, raises_status, speeds
from harness import RawClient, Reelhouse, wait_until
from harness.command import Command
from harness.issuer import Issuer
from harness.recordings import write_episode
from harness.servers import QUICK_JVM
from harness.users import User, data_command


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with Issuer(tmp_path_factory.mktemp("issuer")) as issuer:
        yield issuer


@pytest.fixture(scope="module")
def secured(tmp_path_factory, files, issuer):
    flags = ["--auth", f"--oidc-issuer={issuer.url}", f"--allow={files}"]
    with Reelhouse(tmp_path_factory.mktemp("revoking"), *flags, java_options=QUICK_JVM) as server:
        yield server


@pytest.fixture(scope="module")
def admin(secured):
    return User(secured, "admin", "read-write")


@pytest.fixture(scope="module")
def cli(secured, admin):
    return Command({"REELHOUSE_URL": secured.url, "REDAP_TOKEN": admin.token})


def issue(server, user, *flags):
    return data_command(server, "token", "--host=127.0.0.1", "--permissions=read", "--user", user, *flags)


def raw(server, token):
    return RawClient(server.port, metadata={"authorization": f"Bearer {token}"})


def refusal(server, token):
    try:
        raw(server, token).call("WhoAmI")
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.UNAUTHENTICATED  # noqa: PT017
        return error.details()
    return None


def watch_error(admin, dataset):
    return admin.versions.call("ListWatches", dataset=dataset.name).watches[0].error


def test_without_a_token_nothing_is_served(secured):
    with pytest.raises(PermissionError):
        secured.client().dataset_names()


def test_a_refusal_reaches_a_client_that_is_still_sending(secured):
    def slowly():
        yield {}
        time.sleep(0.02)

    raw = secured.raw()
    for _ in range(30):
        with raises_status(grpc.StatusCode.UNAUTHENTICATED, "token"):
            list(raw.send("WriteTable", None, slowly()))


def test_a_read_token_reads_and_cannot_write(secured, admin, files, name):
    admin.client.create_dataset(name).register([write_episode(files / f"{name}.rrd", "a")]).wait()
    reader = User(secured, "reader", "read")

    assert speeds(reader.client.get_dataset(name)) == {"a": [1, 2, 3]}
    assert not reader.raw.call("WhoAmI").can_write
    with pytest.raises(PermissionError):
        reader.client.create_dataset("new")


def test_the_working_directory_is_no_longer_allowed(secured, admin, name):
    url = write_episode(secured.cwd / "a.rrd", "in_cwd")
    with pytest.raises(Exception, match="--allow"):
        admin.client.create_dataset(name).register([url]).wait()


def test_one_token_ends_with_its_streams_and_watches_and_the_users_other_token_stays(
    secured, admin, cli, files, name
):
    lost = User(secured, name, "read-write")
    kept = issue(secured, name, "--entries", "a*")
    dataset = admin.client.create_dataset(name)
    lost.versions.call("AddWatch", dataset=name, prefix=files.as_uri())
    events = lost.raw.stream("WatchEvents")

    listed = {row["permissions"]: row for row in cli.json("tokens") if row["user"] == name}
    assert (listed["read"]["entries"], listed["read"]["last_used"]) == (["a*"], None)
    assert listed["read-write"]["last_used"]
    [revoked] = cli.json("tokens", "--revoke", listed["read-write"]["id"])
    assert revoked["revoked"]

    with raises_status(grpc.StatusCode.UNAUTHENTICATED):
        list(events)
    assert "has been revoked" in refusal(secured, lost.token)
    wait_until(lambda: "revoked" in watch_error(admin, dataset), "the watch to pause")
    assert refusal(secured, kept) is None
    dataset.delete()

    # A token that the server has never seen, as those of an older release may be.
    unseen = issue(secured, name)
    (secured.data_dir / "issued-tokens").unlink()
    cli("tokens", "--revoke", unseen)
    assert "has been revoked" in refusal(secured, unseen)
    assert unseen not in (secured.data_dir / "audit.log").read_text()


def test_a_watch_outlives_a_providers_token_and_ends_with_its_user(secured, issuer, admin, cli, files, name):
    dataset = admin.client.create_dataset(name)
    folder = files / name
    folder.mkdir()
    # The gateway allows a minute for a provider's clock, so the watch starts with its token past its time.
    token = issuer.token(name, expires_at=int(time.time()) - 1)
    versions = RawClient(secured.port, "reelhouse.v1.VersionService", {"authorization": f"Bearer {token}"})
    write_episode(folder / "a.rrd", "a")
    versions.call("AddWatch", dataset=name, prefix=folder.as_uri())

    wait_until(dataset.segment_ids, "the watch to register a file")
    assert watch_error(admin, dataset) == ""

    cli("tokens", "--revoke-user", name)
    wait_until(lambda: "revoked" in watch_error(admin, dataset), "the watch to pause")


def test_a_revoked_user_gets_in_with_no_token_until_reinstated(secured, cli, name):
    cli("tokens", "--revoke-user", name)
    token = issue(secured, name)
    assert "user has been revoked" in refusal(secured, token)
    cli("tokens", "--reinstate-user", name)
    assert refusal(secured, token) is None


def test_a_stream_ends_when_its_token_expires(secured, name):
    token = issue(secured, name, "--expires", "4s")
    with raises_status(grpc.StatusCode.UNAUTHENTICATED):
        list(raw(secured, token).stream("WatchEvents"))


def test_reads_get_one_line_a_minute_and_the_log_can_be_searched(secured, admin, cli, files, name):
    admin.client.create_dataset(name).register([write_episode(files / f"{name}.rrd", "a")]).wait()
    reader = User(secured, name, "read")
    dataset = reader.client.get_dataset(name)
    for _ in range(3):
        assert arrow(dataset.reader(index="frame")).num_rows == 3

    [line] = cli.json("audit", "--user", name, "--since", "1h")
    assert (line["action"], line["entry"]) == ("READ", name)
    writes = cli.json("audit", "--dataset", name, "--action", "register")
    assert {(line["user"], line["outcome"]) for line in writes} == {("admin", "OK")}
    assert cli.json("audit", "--until", "2020-01-01") == []
    for command in ("audit", "tokens"):
        assert "read-write" in cli.mistake(command, "--token", reader.token, status=4)


def test_retiring_a_key_ends_its_tokens_without_a_restart(secured, admin, files):
    keys = secured.data_dir / "token-keys"
    assert keys.stat().st_mode & 0o077 == 0
    newest = data_command(secured, "keys", "--rotate").split()[0]
    user = User(secured, "brief", "read-write")
    watched = admin.client.create_dataset("watched")
    (files / "watched").mkdir()
    user.versions.call("AddWatch", dataset=watched.name, prefix=(files / "watched").as_uri())

    data_command(secured, "keys", "--rotate", "--retire", newest)

    def refused():
        try:
            user.raw.call("WhoAmI")
        except grpc.RpcError as error:
            return error.code() == grpc.StatusCode.UNAUTHENTICATED

    wait_until(refused, "the token to end")
    wait_until(lambda: "retired" in watch_error(admin, watched), "the token's watch to pause")
    watched.delete()
    assert admin.raw.call("WhoAmI").user_id == "admin"
