"""A limited token reaches its own entries and files, and learns nothing of others."""

import json
import re
import time
from contextlib import suppress
from datetime import UTC, datetime

import grpc
import httpx
import pyarrow as pa
import pytest
from google.protobuf.descriptor import FieldDescriptor
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase as ServerReflection,
)
from pyarrow import flight
from rerun.catalog import NotFoundError
from rerun.experimental.spans import Curation, SpanTable

from checks import arrow, fetch, plan_everything, raises_status, speeds, unique_name
from harness import FIXTURES, Reelhouse, wait_until
from harness.bags import drive, write_mcap
from harness.command import Command
from harness.flight import Flight
from harness.raw import decode, entry_id
from harness.recordings import write_episode
from harness.servers import QUICK_JVM
from harness.users import User

NOT_FOUND, DENIED = grpc.StatusCode.NOT_FOUND, grpc.StatusCode.PERMISSION_DENIED
SCHEMA = pa.schema({"id": pa.int64()})


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def secured(tmp_path_factory, files):
    flags = ["--auth", f"--allow={files}", f"--allow={FIXTURES}"]
    with Reelhouse(tmp_path_factory.mktemp("secured"), *flags, java_options=QUICK_JVM) as server:
        yield server


@pytest.fixture(scope="module")
def admin(secured):
    return User(secured, "admin", "read-write")


@pytest.fixture(scope="module")
def team(secured, files):
    return User(secured, "member", "read-write", "--entries", "team_*", "--sources", files / "team")


@pytest.fixture(scope="module")
def secret(admin, files):
    """A dataset that is not the team's, with a segment, a blueprint and a table beside it."""
    dataset = admin.client.create_dataset("secret")
    dataset.register([write_episode(files / "secret" / "a.rrd", "a")]).wait()
    dataset.register_blueprint((FIXTURES / "blueprint.rbl").as_uri())
    admin.client.create_table("secret_table", SCHEMA, (files / "secret" / "table").as_uri()).append(id=[1])
    return dataset


@pytest.fixture
def own(team):
    return team.client.create_dataset(f"team_{unique_name()}")


def hidden_ids(user, dataset):
    details = user.raw.call("ReadDatasetEntry", dataset.id).dataset.dataset_details
    return [hex_id(details.blueprint_dataset), hex_id(details.asset_dataset)]


def hex_id(entry):
    return f"{entry.id.time_ns:016X}{entry.id.inc:016x}"


def test_a_limited_token_does_everything_within_its_scope(team, own, files):
    own.register([write_episode(files / "team" / own.name / "a.rrd", "a")]).wait()
    write_episode(files / "local.rrd", "b", [4])
    own.write_segments(files / "local.rrd").wait()
    own.register_blueprint(team.client.stage(FIXTURES / "blueprint.rbl", key=own.name)[0])
    table = team.client.create_table(f"{own.name}_table", SCHEMA)
    table.append(id=[7])

    assert speeds(own) == {"a": [1, 2, 3], "b": [4]}
    assert own.default_blueprint() is not None
    assert arrow(table.reader())["id"].to_pylist() == [7]


def test_a_limited_token_uploads_and_converts_only_what_it_may_read(secured, team, own, secret, files):
    cli = Command({"REELHOUSE_URL": secured.url, "REDAP_TOKEN": team.token})
    private = write_mcap(files / "secret" / "private.mcap", drive(10))
    assert "use `reelhouse upload`" in cli.mistake("register", own.name, private, status=4)
    folder = write_mcap(files / "team" / own.name / "mine.mcap", drive(5)).parent
    (folder / "link.mcap").symlink_to(private)
    cli.mistake("register", own.name, folder, status=4)
    assert own.segment_ids() == []

    assert "registered 1 recording" in cli("upload", own.name, private)
    cli.mistake("upload", "secret", private, status=3)
    assert not (secured.data_dir / "storage" / "uploads" / "files").exists()


def test_listings_show_only_its_own_entries(team, own, secret):
    others = {str(secret.id), "secret"}
    listed = [entry.name for entry in team.client.entries(include_hidden=True)]
    scanned = arrow(team.client.get_table("__entries").reader())["name"].to_pylist()

    for names in (listed, scanned):
        assert {own.name, f"__bp_{own.id}"} <= set(names)
        assert not [name for name in names if any(other in name for other in others)]
    for query in ({"name": "secret"}, {"id": entry_id(secret.id)}):
        assert not team.raw.call("FindEntries", filter=query).entries


def test_no_call_reaches_another_entry(admin, team, secret):
    table = admin.client.get_table("secret_table")
    targets = [str(secret.id), str(table.id), *hidden_ids(admin, secret)]
    before = admin.raw.call("FindEntries")
    bodies = {
        "UpdateEntry": {"entry_details_update": {"name": "team_x"}},
        "UpdateDatasetEntry": {"dataset_details": {}},
    }

    def answer(method, target):
        """What the call gives away, apart from the id that it was given."""
        try:
            return str(team.raw.call(method, target, **bodies.get(method, {}))).replace(target, "ID")
        except grpc.RpcError as error:
            return error.code(), error.details().replace(target, "ID")

    for method in set(team.raw.service.methods_by_name) - {"WatchEvents"}:
        unknown = answer(method, "1" * 32)
        assert [answer(method, target) for target in targets] == [unknown] * len(targets), method
    assert admin.raw.call("FindEntries") == before


def test_names_outside_the_scope_cannot_be_taken(team, own):
    for attempt in (
        lambda: team.client.create_dataset("secret"),
        lambda: team.client.create_table("other", SCHEMA),
        lambda: own.set_name("other"),
    ):
        with pytest.raises(PermissionError):
            attempt()
    with raises_status(DENIED):
        team.raw.call("DoGlobalMaintenance")


def test_a_dataset_that_is_renamed_away_goes_out_of_reach(admin, team, own):
    own.schema()
    admin.client.get_dataset(own.name).set_name(unique_name())

    with pytest.raises(NotFoundError):
        own.register(["file:///unused.rrd"])


def test_another_datasets_chunk_keys_are_of_no_use(admin, team, secret):
    plan = plan_everything(admin.raw, secret)
    assert fetch(admin.raw, plan)

    with raises_status(NOT_FOUND):
        fetch(team.raw, plan)


def test_another_entrys_hidden_datasets_cannot_be_linked(admin, team, own, secret):
    blueprints, assets = map(entry_id, hidden_ids(admin, secret))

    for details in ({"blueprint_dataset": blueprints}, {"asset_dataset": assets}):
        with raises_status(grpc.StatusCode.INVALID_ARGUMENT, "does not exist"):
            team.raw.call("UpdateDatasetEntry", own.id, dataset_details=details)


def test_other_peoples_files_cannot_be_registered(admin, team, own, secret, files):
    uploaded, _ = admin.client.stage(files / "secret" / "a.rrd", key=own.name)
    links = files / "team" / own.name
    links.mkdir(parents=True)
    (links / "file.rrd").symlink_to(files / "secret" / "a.rrd")
    (links / "folder").symlink_to(files / "secret")
    urls = [(files / "secret" / "a.rrd").as_uri(), uploaded, f"{files.as_uri()}/team/../secret/a.rrd"]

    for url in [*urls, (links / "file.rrd").as_uri()]:
        with pytest.raises(Exception, match="--sources"):
            own.register([url]).wait()
    for prefix in (files, links):
        with pytest.raises(Exception, match="--sources"):
            own.register_prefix(prefix.as_uri() + "/").wait()

    assert own.segment_ids() == []


def test_other_peoples_tables_cannot_be_adopted(admin, team, secret, files):
    managed = admin.client.create_table(unique_name(), SCHEMA)

    for url in (managed.storage_url, (files / "secret" / "table").as_uri()):
        with pytest.raises(PermissionError):
            team.client.register_table("team_table", url)
    with pytest.raises(PermissionError):
        team.client.create_table("team_table", SCHEMA, (files / "secret" / "new").as_uri())


def test_uploads_of_different_scopes_do_not_meet(admin, team, name):
    urls = {user.client.stage(b"x", key=name)[0] for user in (admin, team)}
    assert len(urls) == 2


def test_other_peoples_tasks_are_unknown(admin, team, secret, files):
    source = {"storage_url": write_episode(files / "secret" / "b.rrd", "a"), "typ": 1}
    reply = admin.raw.call("RegisterWithDataset", secret.id, data_sources=[source], on_duplicate=3)
    ids = [{"id": decode(reply.data)["rerun_task_id"][0].as_py()}]

    def seen(user, method, **fields):
        with suppress(grpc.RpcError):
            return str(user.raw.table(method, **fields).to_pylist())
        return ""

    assert "/secret/b.rrd" in seen(admin, "QueryTasksOnCompletion", ids=ids, timeout={"seconds": 30})
    assert "/secret/b.rrd" not in seen(team, "QueryTasksOnCompletion", ids=ids, timeout={"seconds": 1})
    assert "/secret/b.rrd" not in seen(team, "QueryTasks", ids=ids)
    assert "/secret/b.rrd" not in seen(team, "QueryTasks")


def test_no_reply_to_a_limited_token_names_what_lies_outside_its_reach(secured, admin, secret, files):
    # A user of its own: the tasks of `team` quote the paths that other tests have made it ask for.
    team = User(secured, "walker", "read-write", "--entries", "team_*", "--sources", files / "team")
    shared = admin.client.create_dataset("team_walked")
    shared.register([write_episode(files / "team" / "walked.rrd", "a")]).wait()
    (files / "secret" / "watched").mkdir()
    (files / "secret" / "broken.rrd").write_text("no recording")
    with suppress(ValueError):
        shared.register([(files / "secret" / "broken.rrd").as_uri()]).wait()
    admin.versions.call("AddWatch", dataset=shared.name, prefix=(files / "secret" / "watched").as_uri())
    admin.versions.call("ForkDataset", source={"dataset": shared.name}, name="secret_walked")
    colleague = User(secured, "colleague", "read-write", "--entries", "team_*", "--sources", files)
    with suppress(ValueError):
        colleague.client.get_dataset(shared.name).register(
            [(files / "secret" / "broken.rrd").as_uri()]
        ).wait()
    assert "secret" in str(admin.versions.call("ListWatches", dataset=shared.name))

    answered = set()
    for name in ServerReflection(team.raw.channel).get_services():
        if name.startswith("grpc."):
            continue
        client = team.service(name)
        client.timeout_seconds = 20
        for method in client.service.methods:
            if method.client_streaming or re.match("Delete|WatchEvents|QueryTasksOn", method.name):
                continue
            fields = {"dataset": shared.name, "limit": 100}
            kinds = {"dataset": FieldDescriptor.TYPE_STRING, "limit": FieldDescriptor.TYPE_UINT32}
            named = {f.name: fields[f.name] for f in method.input_type.fields if kinds.get(f.name) == f.type}
            try:
                replies = list(client.stream(method.name, shared.id, **named))
                answered.add(method.name)
            except grpc.RpcError as error:
                assert "secret" not in error.details(), method.name  # noqa: PT017
                continue
            for reply in replies:
                assert b"secret" not in reply.SerializeToString(), method.name
    assert {"ListTasks", "ListWatches", "GetHistory", "FindEntries", "ListFlights"} < answered
    assert "secret" not in str(team.raw.table("QueryTasks").to_pylist())
    for name in ("secret_walked", shared.name):
        admin.client.get_dataset(name).delete()


def test_a_limited_token_finds_only_the_chroma_databases_in_its_reach(secured, admin, team):
    def call(user, path, **body):
        url, headers = f"{secured.http_url}/api/v2/tenants{path}", {"x-chroma-token": user.token}
        return httpx.request("POST" if body else "GET", url, json=body or None, headers=headers, timeout=60)

    for path, name in [("", "secret"), *(("/default_tenant/databases", n) for n in ("secret", "shared"))]:
        call(admin, path, name=name).raise_for_status()
    call(admin, "/default_tenant/databases/shared/collections", name="team_notes").raise_for_status()

    listed = {database["name"] for database in call(team, "/default_tenant/databases").json()}
    assert listed - {"recordings"} == {"default_database", "shared"}
    for path in ("/{}", "/{}/databases", "/default_tenant/databases/{}/collections"):
        hidden, missing = (call(team, path.format(name)) for name in ("secret", "absent"))
        assert (hidden.status_code, hidden.text.replace("secret", "absent")) == (404, missing.text)


def test_a_limited_token_makes_the_spans_and_curations_of_its_own_datasets(
    secured, admin, team, own, secret, files
):
    own.register([write_episode(files / "team" / f"{own.name}.rrd", "a")]).wait()
    SpanTable.create(own, "frame").append(segment_id="a", start=0, end=1)
    Curation.save(own, Curation.from_source(own, index="frame").to_arrow(), tag="v1")
    assert team.client.get_table(f"spans.dataset_{own.id}".lower()).reader().count() == 1

    SpanTable.create(secret, "frame")
    with pytest.raises(LookupError):
        team.client.get_table(f"spans.dataset_{secret.id}".lower())
    with pytest.raises(PermissionError):
        team.client.create_table(f"curation_{secret.id}_{'0' * 64}".lower(), SCHEMA)

    search = {"dataset": own.name, "condition": '"/speed:Scalars:scalars" > 2'}
    assert Flight(secured.port, team.token).act("save", **search)["spans"] == 1
    with pytest.raises(flight.FlightUnauthorizedError):
        Flight(secured.port, team.token).act("save", **search, table=f"spans.dataset_{secret.id}".lower())
    for name in admin.client.table_names():
        if name.startswith(("spans.", "curation_")):
            admin.client.get_table(name).delete()


def test_events_tell_only_of_its_own_entries(admin, team, name):
    events = team.raw.stream("WatchEvents")
    events.initial_metadata()

    admin.client.create_dataset(name).delete()
    ours = admin.client.create_dataset(f"team_{name}")
    ours_id = str(ours.id)
    ours.delete()

    created, deleted = next(events), next(events)
    events.cancel()
    assert [hex_id(created.entry_created.id), hex_id(deleted.entry_deleted.id)] == [ours_id] * 2


def test_a_limited_token_erases_only_if_it_reaches_every_dataset_concerned(admin, team, files):
    mine = admin.client.create_dataset("team_erasing")
    mine.register([write_episode(files / "erasing" / f"{id}.rrd", id) for id in ["lent", "home"]]).wait()
    admin.versions.call("ForkDataset", source={"dataset": mine.name}, name="partner", segment_ids=["lent"])
    call = team.service("reelhouse.v1.EraseService").call
    for method in ["PlanErasure", "Erase"]:
        with pytest.raises(grpc.RpcError) as refusal:
            call(method, dataset=mine.name, segment_ids=["home", "lent"])
        assert (refusal.value.code(), "partner" in refusal.value.details()) == (DENIED, False)
        with raises_status(NOT_FOUND):
            call(method, dataset="partner", segment_ids=["lent"])
    assert sorted(mine.segment_ids()) == ["home", "lent"]

    assert "partner" not in str(call("Erase", dataset=mine.name, segment_ids=["home"]))
    partner = admin.client.get_dataset("partner")
    assert mine.segment_ids() == partner.segment_ids() == ["lent"]

    # What is left of this segment is the path of its file, which is not the team's to see.
    partner.register([write_episode(files / "secret" / "former.rrd", "former")]).wait()
    partner.unregister(segments_to_drop=["former"], layers_to_drop=[]).wait()
    partner.do_maintenance(cleanup_before=datetime.now(UTC), unsafe_allow_recent_cleanup=True)
    with raises_status(DENIED):
        call("PlanErasure", dataset=mine.name, segment_ids=["former"])
    mine.delete()
    partner.delete()


def test_history_and_upkeep_keep_to_a_limited_tokens_scope(admin, team, own, secret, files):
    call = team.versions.call
    admin.versions.call("ForkDataset", source={"dataset": "secret"}, name="team_share", segment_ids=["a"])
    admin.versions.call("ForkDataset", source={"dataset": "team_share"}, name="secret_fork")
    history = call("GetHistory", dataset="team_share")
    assert (history.revisions[0].user, history.forks) == ("admin", [])
    assert [link.ListFields() for link in history.ancestors] == [[]]

    outside = (files / "secret").as_uri()
    for code, method, fields in [
        (NOT_FOUND, "GetHistory", {"dataset": "secret"}),
        (NOT_FOUND, "DiffRevisions", {"from": {"dataset": own.name}, "to": {"dataset": "secret"}}),
        (NOT_FOUND, "ForkDataset", {"source": {"dataset": "secret"}, "name": "team_copy"}),
        (DENIED, "ForkDataset", {"source": {"dataset": own.name}, "name": "elsewhere"}),
        (DENIED, "AddWatch", {"dataset": own.name, "prefix": outside}),
        (NOT_FOUND, "MaintainEntry", {"entry": "secret"}),
        (DENIED, "MaintainAll", {}),
        (DENIED, "VerifyStorage", {}),
    ]:
        with raises_status(code):
            call(method, **fields)
    for method in ["MeasureStorage", "ListUploads", "RemoveUnusedUploads"]:
        with raises_status(DENIED):
            team.service("reelhouse.v1.SpaceService").call(method)
    assert call("RefreshDataset", dataset="team_share", from_prefix=outside, to_prefix=outside).refused == 1
    for name in ["team_share", "secret_fork"]:
        admin.client.get_dataset(name).delete()


def watch_error(user, dataset):
    return user.versions.call("ListWatches", dataset=dataset).watches[0].error


def test_a_watch_pauses_while_its_dataset_is_out_of_its_tokens_reach(admin, team, files, name):
    write_episode(files / "team" / name / "a.rrd", "a")
    (files / "team" / name / "broken.rrd").symlink_to("gone")
    write_episode(files / f"{name}.rrd", "outside")
    (files / "team" / name / "outside.rrd").symlink_to(files / f"{name}.rrd")
    dataset = admin.client.create_dataset(f"team_{name}")
    added = team.versions.call("AddWatch", dataset=dataset.name, prefix=(files / "team" / name).as_uri())
    assert added.watches[0].expires_at.seconds > time.time() + 29 * 86400
    assert wait_until(dataset.segment_ids, "the file to be registered") == ["a"]

    dataset.set_name(name)
    wait_until(lambda: "under its new name" in watch_error(admin, name), "the watch to pause")
    dataset.set_name(f"team_{name}")
    wait_until(lambda: not watch_error(admin, dataset.name), "the watch to go on")
    dataset.delete()


def test_every_write_is_audited_and_no_token_is_logged(secured, admin, team, own):
    with pytest.raises(PermissionError):
        team.client.create_dataset("refused")
    log = secured.data_dir / "audit.log"

    def records():
        lines = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
        return {(r["user"], r["action"].split("/")[-1], r.get("name"), r["outcome"]) for r in lines}

    wait_until(lambda: ("member", "CreateDatasetEntry", "refused", "PERMISSION_DENIED") in records(), "audit")
    assert ("member", "CreateDatasetEntry", own.name, "OK") in records()
    for text in (log.read_text(), secured.process.output()):
        assert admin.token not in text
        assert team.token not in text
