"""`reelhouse relay` between the stock SDK and a server."""

import secrets
import shutil
from contextlib import ExitStack

import grpc
import pyarrow as pa
import pytest
import rerun as rr

from harness import REPOSITORY, Reelhouse
from harness.command import Command
from harness.flight import Flight
from harness.processes import Process, free_port, wait_until
from harness.recordings import recording
from harness.robots import SPEED, await_speeds, drive, robot, segment, speeds
from harness.servers import QUICK_JVM
from harness.users import User
from workload.gateway import SDK_SERVICE


def test_a_relay_takes_large_messages_from_several_senders(reelhouse, name, tmp_path):
    port, spool, image = free_port(), tmp_path / "spool", secrets.token_bytes(40 << 20)
    flags = [f"--url={reelhouse.url}", f"--dataset={name}", f"--port={port}", f"--spool={spool}"]
    with Process([REPOSITORY / "reelhouse", "relay", *flags], tmp_path / "log") as relay:
        relay.wait_until_ready(lambda: "Listening" in relay.output())
        with ExitStack() as robots:
            for frame in range(3):
                stream = robots.enter_context(robot(port, name))
                stream.set_time("frame", sequence=frame)
                stream.log("camera", rr.EncodedImage(contents=image, media_type="image/jpeg"))
        wait_until(lambda: not list(spool.glob("0*")), "an empty spool")
        assert segment(reelhouse.client(), name)["rerun_size_bytes"] // len(image) == 3

        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel, pytest.raises(grpc.RpcError):
            channel.stream_unary(f"/{SDK_SERVICE}/WriteMessages")(iter([bytes(129 << 20)]))
        wait_until(lambda: "exceeds maximum size" in relay.output(), "the relay to name the cause")
    reelhouse.client().get_dataset(name).delete()


def test_a_relay_delivers_each_row_once_through_crashes(tmp_path):
    port, spool = free_port(), tmp_path / "spool"
    with Reelhouse(tmp_path / "server", "--auth", java_options=QUICK_JVM) as server:
        with grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
            write = channel.stream_unary("/rerun.sdk_comms.v1alpha1.MessageProxyService/WriteMessages")
            with pytest.raises(grpc.RpcError, match="reelhouse relay"):
                write(iter([b""]))
        client = User(server, "admin", "read-write").client
        token = Command()(
            *("token", "--data-dir", server.data_dir, "--host=127.0.0.1"),
            *("--permissions=send", "--entries=fleet"),
        ).strip()
        settings = {"REELHOUSE_URL": server.url, "REDAP_TOKEN": token}
        assert "only send" in Command(settings).mistake("ls", status=4)

        def relay(log):
            flags = ["--dataset=fleet", f"--port={port}", f"--spool={spool}"]
            return Process([REPOSITORY / "reelhouse", "relay", *flags], tmp_path / log, settings)

        with relay("first.log") as first:
            first.wait_until_ready(lambda: "Listening" in first.output())
            with robot(port, "any application") as stream:
                drive(stream, range(30))
                await_speeds(client, "fleet", 30)
                server.kill()
                drive(stream, range(30, 60))
            first.kill()
        shutil.copytree(spool, tmp_path / "unacknowledged")
        server.start()

        # The second round sends the same batches, as a relay does whose receipts were lost.
        for log in ("second.log", "third.log"):
            shutil.copytree(tmp_path / "unacknowledged", spool, dirs_exist_ok=True)
            with relay(log):
                wait_until(lambda: not list(spool.glob("*.batch")) or None, "an empty spool")
            client = User(server, "admin", "read-write").client if log == "second.log" else client
            assert "live" not in segment(client, "fleet")["rerun_layer_names"]
            assert speeds(client, "fleet") == list(range(60))
            rows = Flight(server.port, User(server, "reader", "read").token).get(
                dataset="fleet", op="range", index="frame", entities=["/speed"]
            )
            assert rows.num_rows == 60


def test_a_relay_keeps_refused_batches_for_its_server_and_sends_them_again(reelhouse, name, tmp_path):
    port, spool, client = free_port(), tmp_path / "spool", reelhouse.client()
    with recording(tmp_path / "text.rrd", "text") as text:
        text.log("speed", rr.DynamicArchetype("Scalars", components={"scalars": pa.array(["x"])}))
    client.create_dataset(name).register([(tmp_path / "text.rrd").as_uri()]).wait()
    command = ["relay", f"--port={port}", f"--spool={spool}"]

    def relay(log, *flags):
        return Process([REPOSITORY / "reelhouse", *command, f"--url={reelhouse.url}", *flags], tmp_path / log)

    with relay("first.log", f"--dataset={name}") as first:
        first.wait_until_ready(lambda: "Listening" in first.output())
        with robot(port, name) as stream:
            drive(stream, range(5))
        wait_until(lambda: not list(spool.glob("*.batch")), "the batches to be set aside")
        assert SPEED in first.output()

    elsewhere = f"--url=rerun+http://127.0.0.1:{free_port()}"
    assert reelhouse.url in Command().mistake(*command, elsewhere, f"--dataset={name}", status=2)

    with relay("second.log", f"--dataset={name}_other", "--resend"):
        wait_until(lambda: not list(spool.glob("0*")), "an empty spool")
    assert speeds(client, f"{name}_other") == list(range(5))
