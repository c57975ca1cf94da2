"""Runs the reelhouse command."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.processes import REPOSITORY


@dataclass
class Command:
    """`env` is added to the environment, and mostly holds `REELHOUSE_URL`."""

    env: dict[str, str] = field(default_factory=dict)
    program: Path = REPOSITORY / "reelhouse"

    def run(self, *args: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        # `./test` makes the checkout's start-up cache first, which halves the time of each command.
        has_cache = "REELHOUSE_TEST_COMMAND_CACHE" in os.environ and self.program == REPOSITORY / "reelhouse"
        env = os.environ | ({"REELHOUSE_AOT": "on"} if has_cache else {}) | self.env
        result = subprocess.run([self.program, *args], env=env, capture_output=True, text=True, timeout=300)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def __call__(self, *args: str | Path, status: int = 0) -> str:
        """What it prints."""
        return self.run(*args, status=status).stdout

    def json(self, *args: str | Path, status: int = 0) -> list[Any]:
        return [json.loads(line) for line in self(*args, "--json", status=status).splitlines()]

    def mistake(self, *args: str | Path, status: int) -> str:
        """The one line that it complains with."""
        result = self.run(*args, status=status)
        assert result.stdout == ""
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr
