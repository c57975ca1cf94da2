"""The Compose file and the Kubernetes overlays, as their own tools render them, and their metrics."""

import functools
import json
import subprocess
import urllib.request
from typing import Any

import yaml

from harness.processes import LOOPBACK, REPOSITORY
from harness.tools import conda_program

SERVICES = ("catalog", "registry", "gateway")


@functools.cache
def compose() -> dict[str, Any]:
    command = [str(conda_program("docker-compose")), "--profile", "monitoring", "config", "--format", "json"]
    services: dict[str, Any] = json.loads(subprocess.check_output(command, cwd=REPOSITORY))["services"]
    return services


@functools.cache
def kustomize(overlay: str) -> list[dict[str, Any]]:
    command = [str(conda_program("kubectl")), "kustomize", f"{REPOSITORY}/k8s/overlays/{overlay}"]
    return list(yaml.safe_load_all(subprocess.check_output(command)))


def resources(overlay: str, *kinds: str) -> dict[str, Any]:
    return {item["metadata"]["name"]: item for item in kustomize(overlay) if item["kind"] in kinds}


def container(overlay: str, workload: str, name: str, secret: dict[str, str]) -> dict[str, Any]:
    """A container's `command` and `environment`, as in Compose, given the keys of the Secret."""
    pod = resources(overlay, "Deployment", "StatefulSet", "Job")[workload]["spec"]["template"]["spec"]
    [spec] = [spec for spec in pod["containers"] if spec["name"] == name]
    environment: dict[str, str] = {}
    for source in spec.get("envFrom", []):
        environment |= resources(overlay, "ConfigMap")[source["configMapRef"]["name"]]["data"]
    for variable in spec["env"]:
        key = variable.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
        environment[variable["name"]] = secret[key] if key else variable["value"]
    return {"command": spec.get("command", []) + spec.get("args", []), "environment": environment}


def metrics(management_port: int, secret: str = "") -> dict[str, float]:
    """Each series, with its labels, and its value."""
    url = f"http://{LOOPBACK}:{management_port}/actuator/prometheus"
    with urllib.request.urlopen(
        urllib.request.Request(url, headers={"Authorization": f"Bearer {secret}"})
    ) as reply:
        lines = [line.rpartition(" ") for line in reply.read().decode().splitlines() if line[:1] != "#"]
    return {series: float(value) for series, _, value in lines}
