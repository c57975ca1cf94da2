"""The clients of one gateway, and the failures that they may see while a fault lasts."""

import http.client
import itertools
import json
import re
import urllib.request
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol
from urllib.error import HTTPError

import grpc
import pyarrow as pa

from harness.deployments import Deployment
from harness.flight import Flight
from harness.processes import LOOPBACK

ROWS = 6
"""The rows or records of each write."""

RELAY_SERVICE = "reelhouse.v1.LiveService"
SDK_SERVICE = "rerun.sdk_comms.v1alpha1.MessageProxyService"

FAILURES = (grpc.RpcError, pa.ArrowException, OSError, http.client.HTTPException)

_PASSING = {"UNAVAILABLE", "CANCELLED", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "ABORTED"}
_BY_HTTP_STATUS = {503: "UNAVAILABLE", 504: "DEADLINE_EXCEEDED", 429: "RESOURCE_EXHAUSTED", 409: "ABORTED"}
_BY_FLIGHT_ERROR = {
    "FlightTimedOutError": "DEADLINE_EXCEEDED",
    "FlightUnavailableError": "UNAVAILABLE",
    "FlightCancelledError": "CANCELLED",
}

new_number = itertools.count(1).__next__


class Gateway:
    def __init__(self, deployment: Deployment, replica: int, timeout_seconds: float | None = None) -> None:
        self.raw = deployment.raw(replica)
        self.versions = deployment.raw(replica, "reelhouse.v1.VersionService")
        self.compactor = deployment.raw(replica, "chroma.Compactor")
        self.relay = deployment.raw(replica, RELAY_SERVICE)
        self.sdk = deployment.raw(replica, SDK_SERVICE)
        for client in (self.raw, self.versions, self.compactor, self.relay, self.sdk):
            client.timeout_seconds = timeout_seconds
        port = deployment.replicas["gateway"][replica].port
        self.flight = Flight(port, deployment.token, timeout_seconds=timeout_seconds)
        self._database = f"http://{LOOPBACK}:{port}/api/v2/tenants/default_tenant/databases/default_database"
        self._headers = {"X-Chroma-Token": deployment.token, "Content-Type": "application/json"}
        self._timeout_seconds = timeout_seconds

    def chroma(self, path: str, **body: Any) -> Any:
        """A POST to Chroma's API. Its stock client takes no timeout."""
        request = urllib.request.Request(f"{self._database}/{path}", json.dumps(body).encode(), self._headers)
        with urllib.request.urlopen(request, timeout=self._timeout_seconds) as reply:
            return json.load(reply)


Operation = Callable[[Gateway], object]


class Model(Protocol):
    """Some entries, with what has been acknowledged of them. Each operation checks its own answer."""

    def operations(self) -> dict[Operation, int]:
        """With how often each is chosen."""

    def audit(self, gateway: Gateway) -> None:
        """Once the faults are over: nothing that was acknowledged is missing."""


def passing_failure(error: Exception) -> str:
    """The status of a failure that tells the caller to try again, or that the outcome is unknown."""
    if isinstance(error, grpc.RpcError):
        status, text = error.code().name, error.details()
    elif isinstance(error, HTTPError):
        status, text = _BY_HTTP_STATUS.get(error.code, str(error.code)), error.read().decode()
    elif found := re.search(r"debug context: ([A-Z_]+)", text := str(error)):
        status = found[1]
    elif isinstance(error, pa.ArrowException):
        status = _BY_FLIGHT_ERROR.get(type(error).__name__, type(error).__name__)
    else:
        # `wait_until` raises the same type as a socket that times out.
        assert not text.startswith("Waited"), text
        return "no HTTP reply"
    if "may have landed" in text or "may still run" in text:
        return "outcome unknown"
    assert status in _PASSING, f"{status}: {text}"
    return str(status)


def assert_whole(writes: list[int], acknowledged: set[int]) -> None:
    counts = Counter(writes)
    assert not acknowledged - set(counts), f"Lost: {acknowledged - set(counts)}"
    assert set(counts.values()) <= {ROWS}, f"Half applied, or applied twice: {counts}"
