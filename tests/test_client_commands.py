"""The commands that look after the catalog, and `inspect`."""

import os
import pty
import random
import re
import shlex
import subprocess
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote_plus

import pyarrow as pa
import pytest
import rerun as rr

from checks import unique_name
from harness import EXAMPLES, RawClient, free_port
from harness.command import Command
from harness.recordings import message_ends, write_episode

BROWSE = "reelhouse.browse.v1.BrowseService"
HOSTILE = "\x1b[2J\x9b31m\u202e-rf & ?#+%é"


@pytest.fixture(scope="module")
def cli(reelhouse):
    return Command({"REELHOUSE_URL": reelhouse.url})


@pytest.fixture(scope="module")
def examples(cli):
    name = unique_name()
    assert cli("register", "--create", name, EXAMPLES) == f"Dataset {name}: registered 4 recordings\n"
    return name


@pytest.fixture
def damaged(tmp_path):
    """One file of each kind."""
    for state in ["complete", "truncated", "unfinished"]:
        write_episode(tmp_path / f"{state}.rrd", state)
    os.truncate(tmp_path / "truncated.rrd", message_ends(tmp_path / "truncated.rrd")[-1] - 5)
    os.truncate(tmp_path / "unfinished.rrd", message_ends(tmp_path / "unfinished.rrd")[-1])
    (tmp_path / "junk.rrd").write_text("This is not a recording at all.")
    return tmp_path


def test_ls_and_info_agree_with_the_sdk(cli, reelhouse, examples, name):
    dataset = reelhouse.client().get_dataset(examples)
    reelhouse.client().create_table(name, pa.schema({"score": pa.float64()}))
    listed = {row["name"]: row for row in cli.json("ls")}
    assert (listed[examples]["id"], listed[name]["kind"]) == (str(dataset.id), "table")

    [info] = cli.json("info", examples)
    table = dataset.segment_table().to_arrow_table()
    assert (info["segments"], info["revision"], info["timelines"]) == (4, 1, ["elapsed", "frame"])
    assert info["chunks"] == sum(table["rerun_num_chunks"].to_pylist())
    assert info["size"] == sum(table["rerun_size_bytes"].to_pylist())
    assert cli.json("info", name)[0]["columns"] == ["score: Float64"]


def test_segments_filters_sorts_and_limits(cli, examples):
    query = ["segments", examples, "--where", "property:run:success", "--sort", "property:run:score"]
    rows = cli.json(*query, "--descending")
    assert [(row["id"], row["property:run:score"]) for row in rows] == [
        ("episode_1", 9.5),
        ("episode_4", 9),
        ("episode_2", 8),
    ]
    assert (rows[0]["frame:end"], rows[0]["elapsed:end"]) == (119, 5.95)
    assert datetime.fromisoformat(rows[0]["property:RecordingInfo:start_time"]).year > 2000

    heading, row, total = cli(*query, "--limit=1", "--column=frame:end").splitlines()
    assert heading.split() == ["id", "layers", "state", "chunks", "size", "frame:end"]
    assert (row.split()[0], total) == ("episode_2", "1 of 3 segments")


def test_pages_of_segments_match_a_model(server, dataset, tmp_path):
    urls = [write_episode(tmp_path / f"{score}.rrd", "x", score=score) for score in range(5)]
    rng = random.Random(7)
    scores = {f"s{number:04}": rng.randrange(5) for number in range(1100)}
    dataset.register([urls[score] for score in scores.values()], segment_id=list(scores)).wait()
    browse = RawClient(server.port, BROWSE)
    for _ in range(25):
        least, offset, limit = rng.randrange(6), rng.choice([0, 3, 500, 2000]), rng.choice([0, 7, 501, 2000])
        order_by, descending = rng.choice(["", "property:run:score"]), rng.random() < 0.5
        expected = [segment for segment, score in scores.items() if score >= least]
        expected.sort(key=scores.get if order_by else None, reverse=descending)
        request = {"order_by": order_by, "descending": descending, "offset": offset, "limit": limit}
        pages = browse.call("ListSegments", dataset.id, filter=f"property:run:score >= {least}", **request)
        assert {page.total for page in pages} == {len(expected)}
        assert [(row.id, row.cells[0].number_value) for page in pages for row in page.segments] == [
            (segment, scores[segment]) for segment in expected[offset : offset + limit]
        ]


def test_failed_and_truncated_files_show(cli, name, damaged):
    summary = cli("register", "--create", name, damaged, status=1).splitlines()
    assert summary[0] == f"Dataset {name}: registered 3 recordings, 1 failed"
    assert [(line.split()[0], line.rsplit("/")[-1]) for line in summary[1:]] == [
        ("failed:", "junk.rrd"),
        ("warning:", "truncated.rrd"),
        ("warning:", "unfinished.rrd"),
    ]
    assert cli.json("info", name)[0]["incomplete_layers"] == 2
    incomplete = cli.json("segments", name, "--incomplete")
    assert [(row["id"], row["state"]) for row in incomplete] == [("truncated",) * 2, ("unfinished",) * 2]
    problems = {
        row["subject"].rsplit("/")[-1]: row["status"] for row in cli.json("tasks", name, "--problems")
    }
    assert problems == {"junk.rrd": "failed", "truncated.rrd": "success", "unfinished.rrd": "success"}


def test_a_failed_register_leaves_no_new_dataset(cli, name, tmp_path):
    (tmp_path / "junk.rrd").write_text("not a recording")
    for source, status in [(tmp_path / "junk.rrd", 1), (tmp_path / "missing.rrd", 3)]:
        cli("register", "--create", name, source, status=status)
        assert name not in cli("ls")
    cli("create", name)
    cli("register", "--create", name, tmp_path / "junk.rrd", status=1)
    assert name in cli("ls")


def test_filters_take_durations_and_dates_as_they_are_shown(cli, reelhouse, name, tmp_path):
    for segment, seconds in [("short", 5.95), ("long", 6.05)]:
        with rr.RecordingStream("filters", recording_id=segment) as stream:
            stream.save(tmp_path / f"{segment}.rrd")
            stream.set_time("elapsed", duration=seconds)
            stream.log("/x", rr.Scalars(1))
    reelhouse.client().create_dataset(name).register_prefix(tmp_path.as_uri()).wait()
    where = "elapsed:end > 6s AND property:RecordingInfo:start_time > '2020-01-01'"
    assert [row["id"] for row in cli.json("segments", name, "--where", where)] == ["long"]
    assert "Write 6s" in cli.mistake("segments", name, "--where", "elapsed:end > 6", status=2)


def test_register_draws_a_bar_only_in_a_terminal(cli, solo_dataset):
    args = ["register", solo_dataset.name, EXAMPLES, "--on-duplicate=overwrite"]
    assert cli.run(*args).stderr == ""
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    subprocess.run([cli.program, *args], env=os.environ | cli.env, check=True, **streams)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # A read gives at most 4 KiB, and past the end an error.
        while part := os.read(screen, 1 << 12):
            shown += part
    assert re.search(r"Registering.*\rDataset \S+ registered 4", shown.decode())


def test_the_server_reports_its_progress_through_the_files(server, dataset, tmp_path):
    url = write_episode(tmp_path / "a.rrd", "a")
    sources = [{"storage_url": url, "segment_id": {"id": f"s{number}"}} for number in range(205)]
    versions = RawClient(server.port, "reelhouse.v1.VersionService")
    *counts, last = versions.call("RegisterFiles", dataset=dataset.name, request={"data_sources": sources})
    assert [(reply.files_read, reply.files) for reply in counts] == [
        (n, 205) for n in [*range(0, 205, 3), 205]
    ]
    assert last.HasField("answer")
    assert len(dataset.segment_ids()) == 205


def test_register_tells_new_recordings_from_those_it_had(cli, name):
    cli("register", "--create", name, EXAMPLES / "episode_1.rrd")
    summary = cli("register", name, EXAMPLES, "--on-duplicate=skip")
    assert summary == f"Dataset {name}: registered 3 recordings, skipped 1 that it had\n"
    assert "--on-duplicate skip" in cli("register", name, EXAMPLES, status=1)


def test_unregister_removes_only_what_matches(cli, solo_dataset):
    name = solo_dataset.name
    cli("register", name, EXAMPLES)
    assert cli.json("register", name, EXAMPLES / "episode_1.rrd", "--layer=copy")[0]["registered"] == 1
    cli.mistake("unregister", name, status=2)
    cli.mistake("unregister", name, "episode_1", "typo", status=3)
    cli.mistake("unregister", name, "--layer=base", "--where=property:run:score > 99", status=3)
    assert cli("unregister", name, "--layer=base", "--dry-run") == "Would remove 4 layers of 4 segments\n"
    removed = cli("unregister", name, "--layer=base", "--where=property:run:score >= 9")
    assert removed == "Removed 2 layers of 2 segments\n"
    assert {row["id"]: row["layers"] for row in cli.json("segments", name)} == {
        "episode_1": ["copy"],
        "episode_2": ["base"],
        "episode_3": ["base"],
    }


def test_rm_deletes_nothing_unless_it_may_delete_all(cli, reelhouse, solo_dataset):
    empty, used = unique_name(), solo_dataset.name
    cli("create", empty)
    solo_dataset.register_prefix(EXAMPLES.as_uri()).wait()
    assert "--force" in cli.mistake("rm", empty, used, status=2)
    assert cli("rm", empty) == f"Deleted {empty}\n"
    cli("rm", "--force", used)
    assert not {empty, used} & set(reelhouse.client().dataset_names())


def test_names_cannot_steer_the_terminal_or_break_a_link(cli, solo_dataset, tmp_path):
    url = write_episode(tmp_path / "a.rrd", "a", note=HOSTILE + "\nnext")
    segment = "a b&c?d#e+f%é"
    solo_dataset.register([url], segment_id=[segment]).wait()
    for flags in [[], ["--json"]]:
        assert all(line.isprintable() for line in cli("segments", solo_dataset.name, *flags).split("\n"))
    assert cli.json("segments", solo_dataset.name)[0]["property:run:note"] == HOSTILE + "\nnext"
    assert cli.mistake("info", HOSTILE, status=2).strip().isprintable()
    assert cli("open", solo_dataset.name, segment).strip() == solo_dataset.segment_url(quote_plus(segment))


@pytest.mark.parametrize(
    ("args", "status", "text"),
    [
        (["segments", "no-such-dataset"], 3, "no-such-dataset"),
        (["ls", "--url=example"], 2, "--url must look like"),
        (["ls", "--colour"], 2, "--colour"),
        (["ls", f"--url=http://127.0.0.1:{free_port()}"], 5, "Cannot reach"),
        (["inspect", __file__], 1, "test_client_commands.py"),
    ],
    ids=["missing", "url", "flag", "down", "file"],
)
def test_a_mistake_gets_one_line_and_its_exit_code(cli, args, status, text):
    assert text in cli.mistake(*args, status=status)


def test_inspect_needs_no_server(damaged):
    [whole] = Command().json("inspect", damaged / "complete.rrd", "--chunks")
    [store] = whole["stores"]
    assert (whole["footer"], whole["state"], store["id"]) == (True, "complete", "complete")
    assert store["timelines"] == [{"timeline": "frame", "kind": "sequence", "start": 0, "end": 2}]
    assert [(row["entity"], row["rows"]) for row in store["entities"]] == [("/speed", 3)]
    assert {"column": "/speed:Scalars:scalars", "type": "List<Float64>"} in store["schema"]
    ends = [row["offset"] + row["size"] for row in store["manifest"]]
    assert ends == message_ends(damaged / "complete.rrd")[-3:]
    assert re.search(r"footer +false\nstate +truncated\n", Command()("inspect", damaged / "truncated.rrd"))


def test_inspect_reads_from_s3(s3, name):
    cli, url = Command(s3.env()), s3.upload(EXAMPLES / "episode_1.rrd", f"{name}/a.rrd")
    [remote], [local] = (cli.json("inspect", file, "--chunks") for file in [url, EXAMPLES / "episode_1.rrd"])
    assert remote == local | {"url": url}
    assert "b.rrd" in cli.mistake("inspect", s3.url(f"{name}/b.rrd"), status=3)
    assert "folder" in cli.mistake("inspect", s3.url(f"{name}/"), status=2)


def test_completion_completes():
    script = "source <(%s completion); COMP_WORDS=(reelhouse segments --wh); COMP_CWORD=2"
    script += '; COMP_LINE="${COMP_WORDS[*]}"; _complete_reelhouse; echo "${COMPREPLY[@]}"'
    output = subprocess.check_output(["bash", "-c", script % shlex.quote(str(Command().program))], text=True)
    assert output == "--where\n"
