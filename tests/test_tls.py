"""The SDK, the command and the relay over TLS."""

import subprocess
import sys

import rerun as rr

from checks import speeds
from harness import REPOSITORY, Reelhouse, wait_until
from harness.command import Command
from harness.processes import Process, free_port
from harness.recordings import send_scalars, write_episode
from harness.servers import QUICK_JVM
from harness.users import data_command


def test_the_sdk_and_the_command_connect_over_tls(tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    # In the form that cert-manager writes: BEGIN EC PRIVATE KEY.
    subprocess.run(["openssl", "ecparam", "-genkey", "-name", "prime256v1", "-out", key], check=True)
    request = "req -x509 -days 1 -subj /CN=reelhouse-test"
    extensions = "-addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE"
    subprocess.run(
        ["openssl", *request.split(), *extensions.split(), "-out", cert, "-key", key],
        check=True,
        capture_output=True,
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    server = Reelhouse(
        tmp_path / "server", "--auth", "--tls-cert", cert, "--tls-key", key, java_options=QUICK_JVM
    )
    server.url = f"rerun://localhost:{server.port}"

    with server.process as process:
        process.wait_until_ready(lambda: "rerun+https://" in process.output())
        token = data_command(server, "token", "--host", "localhost", "--permissions", "read-write")
        dataset = server.client(token).create_dataset("d")
        episode = tmp_path / "a.rrd"
        write_episode(episode, "a")
        # The SDK reads the roots for its uploads once in a process, so the upload gets a process of its own.
        upload = (
            "import sys, pathlib, rerun; c = rerun.catalog.CatalogClient(sys.argv[1], token=sys.argv[2]);"
            "print(c.stage(pathlib.Path(sys.argv[3]), key='a.rrd')[0])"
        )
        url = subprocess.check_output([sys.executable, "-c", upload, server.url, token, episode], text=True)
        dataset.register([url.strip()]).wait()

        assert speeds(dataset) == {"a": [1, 2, 3]}
        cli = Command({"REELHOUSE_URL": server.url, "RERUN_DB_TOKEN": token, "REDAP_TOKEN": "stale"})
        assert cli.json("info", "d", "--tls-ca", cert)[0]["segments"] == 1
        assert "certificat" in cli.mistake("ls", status=5)

        port = free_port()
        flags = ["--dataset=d", f"--port={port}", f"--spool={tmp_path / 'spool'}", f"--tls-ca={cert}"]
        settings = {"REELHOUSE_URL": server.url, "REDAP_TOKEN": token}
        with Process([REPOSITORY / "reelhouse", "relay", *flags], tmp_path / "relay.log", settings) as relay:
            relay.wait_until_ready(lambda: "Listening" in relay.output())
            with rr.RecordingStream("any", recording_id="robot") as robot:
                robot.connect_grpc(f"rerun+http://127.0.0.1:{port}/proxy")
                send_scalars(robot, "/speed", [0], [7])
                wait_until(lambda: speeds(dataset).get("robot") == [7], "the relayed row")
