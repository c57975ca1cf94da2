"""The deployment files pass their own tools, and say what the manual promises."""

import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest

from harness import REPOSITORY
from harness.manifests import SERVICES, compose, kustomize, resources
from harness.tools import KUBERNETES_VERSION

each_overlay = pytest.mark.parametrize("overlay", ["small", "production"])


def test_the_dockerfile_passes_hadolint():
    subprocess.run([Path(sys.executable).with_name("hadolint"), REPOSITORY / "Dockerfile"], check=True)


def test_compose_checks_what_keeps_running_and_publishes_only_on_loopback():
    for name, service in compose().items():
        assert ("healthcheck" in service) == ("restart" in service), name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", [])), name


def test_seaweedfs_listens_on_loopback_alone():
    pod = resources("small", "StatefulSet")["s3"]["spec"]["template"]["spec"]
    for flags in (compose()["seaweedfs"]["command"], pod["containers"][1]["args"]):
        assert [flag for flag in flags if "ip.bind" in flag] == ["-ip.bind=127.0.0.1"]


def test_each_container_mounts_the_secrets_that_it_names():
    for name in [*SERVICES, "postgres", "seaweedfs", "bucket", "example", "grafana"]:
        service = compose()[name]
        text = str([service.get("command"), service.get("environment")])
        named = {f"/secrets/{rest.split('/')[0]}" for rest in text.split("/secrets/")[1:]}
        assert named == {mount["target"] for mount in service["volumes"] if "secrets" in mount["target"]}


@each_overlay
def test_every_resource_fits_its_schema(overlay):
    assert len(kustomize(overlay)) > 10
    for resource in kustomize(overlay):
        kubernetes_validate.validate(resource, KUBERNETES_VERSION, strict=True)


@each_overlay
def test_every_pod_is_confined(overlay):
    for name, workload in resources(overlay, "Deployment", "StatefulSet", "Job").items():
        pod = workload["spec"]["template"]["spec"]
        assert pod["securityContext"]["runAsNonRoot"], name
        for container in pod["containers"]:
            assert container["securityContext"]["readOnlyRootFilesystem"], name
            assert container["resources"]["limits"]["memory"], name
    assert set(resources(overlay, "Deployment", "StatefulSet")) < set(resources(overlay, "NetworkPolicy"))


@each_overlay
def test_every_service_is_probed_and_drained(overlay):
    for name in SERVICES:
        [container] = resources(overlay, "Deployment")[name]["spec"]["template"]["spec"]["containers"]
        assert {"startupProbe", "livenessProbe", "readinessProbe", "lifecycle"} < set(container)
        assert name in resources(overlay, "PodDisruptionBudget")
        assert (resources(overlay, "Service")[name]["spec"].get("clusterIP") == "None") == (name != "gateway")


def test_production_keeps_two_replicas_of_each_service():
    scalers = resources("production", "HorizontalPodAutoscaler").values()
    least = {item["spec"]["scaleTargetRef"]["name"]: item["spec"]["minReplicas"] for item in scalers}
    assert least == dict.fromkeys(SERVICES, 2)
