"""`check` beside `lerobot-doctor`, on the same LeRobot dataset without cameras.

Install `lerobot-doctor==0.2.0` in an environment of its own, and name its program with `--doctor`. Both are
timed as commands. "First" includes making the profiles, but not the registration, which is shown beside it.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Reelhouse
from harness.command import Command
from harness.flight import Flight
from harness.lerobot_datasets import Dataset
from measure import duration, seconds, train


def doctor(program: str, root: Path) -> None:
    # Its exit code tells of findings, so a report is the sign that it ran.
    done = subprocess.run([program, "check", str(root)], capture_output=True, text=True, check=False)
    assert done.stdout, done.stderr
    assert "Traceback" not in done.stderr, done.stderr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--doctor", help="the lerobot-doctor program; without it, only Reelhouse is timed")
    parser.add_argument("--idle", type=float, default=45, help="seconds that a new server has to warm up")
    arguments = parser.parse_args()
    train()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "fleet")
        Dataset(root, [arguments.rows] * arguments.episodes).write()
        with Reelhouse(Path(scratch, "reelhouse"), "--allow", root) as server:
            time.sleep(arguments.idle)
            dataset = server.client().create_dataset("fleet")
            command = Command({"REELHOUSE_URL": server.url})
            times = {
                "Registration": seconds(
                    lambda: dataset.register_prefix(root.as_uri()).wait(timeout_secs=3600)
                ),
                "`check`, first": seconds(lambda: command("check", "fleet")),
                "`check`, again": seconds(lambda: command("check", "fleet")),
                "The same over Flight": seconds(lambda: Flight(server.port).get(dataset="fleet", op="check")),
            }
        if arguments.doctor:
            times["`lerobot-doctor`"] = seconds(lambda: doctor(arguments.doctor, root))
        print("| | Time | Rows a second |\n|---|---|---|")
        for name, taken in times.items():
            print(f"| {name} | {duration(taken)} | {arguments.episodes * arguments.rows / taken:,.0f} |")


if __name__ == "__main__":
    main()
