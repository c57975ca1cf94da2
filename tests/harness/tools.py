"""Programs that tests need."""

import asyncio
import fcntl
import functools
import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from uv import find_uv_bin

from harness.processes import REPOSITORY

# Worktrees may share one folder of tools.
TOOLS = Path(os.environ.get("REELHOUSE_TEST_TOOLS", REPOSITORY / ".tools"))
SEAWEEDFS_VERSION = "4.18"
POSTGRES_VERSION = "18"
KUBERNETES_VERSION = "1.34"
_PACKAGES = {
    "weed": f"seaweedfs={SEAWEEDFS_VERSION}",
    "postgres": f"postgresql={POSTGRES_VERSION}",
    "docker-compose": "docker-compose=5.5",
    "biome": "biome=2.4.10",
    "kubectl": f"kubernetes-client={KUBERNETES_VERSION}",
    "python": "python=3.12 pytorch-cpu=2.13 torchvision=0.28",
}


def conda_program(name: str) -> Path:
    """Installs one of `_PACKAGES` from conda-forge on first use."""
    packages = _PACKAGES[name].split()
    prefix = TOOLS / "-".join(packages).replace("=", "-")
    installed = prefix / ".installed"
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            if shutil.which("micromamba"):
                create = ["micromamba", "create", "--yes", "--quiet", "--override-channels"]
                subprocess.run([*create, "-c", "conda-forge", "-p", prefix, *packages], stdout=2, check=True)
            else:
                asyncio.run(_install_with_rattler(packages, prefix))
            installed.touch()
    return prefix / "bin" / name


async def _install_with_rattler(packages: list[str], prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


@functools.cache
def has_docker_engine() -> bool:
    if not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@functools.cache
def java() -> Path:
    script = '. scripts/jdk.sh && printf %s "$JAVA_HOME"'
    return Path(subprocess.check_output(["bash", "-c", script], cwd=REPOSITORY, text=True), "bin", "java")


def rerun_cli() -> Path:
    """The SDK's own binary. The `rerun` on PATH is a wrapper, and stopping it leaves the binary running."""
    package = distribution("rerun-sdk")
    names = (file for file in package.files or [] if "rerun_cli" in file.parts)
    return next(Path(str(package.locate_file(file))) for file in names if file.name.lower() == "rerun")


def old_sdk(release: str) -> Path:
    """A Python environment with an older SDK, such as `0_33`. Installs it on first use."""
    group = f"sdk-{release.replace('_', '-')}"
    environment, uv = TOOLS / group, find_uv_bin()
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, environment], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "-p", environment, "--group", group], cwd=REPOSITORY, check=True
    )
    return environment


@functools.cache
def python_with_torch() -> Path:
    """A Python that has PyTorch and the SDK. Unlike PyPI, conda-forge has a build without CUDA."""
    python = conda_program("python")
    install = [find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "--group", "loaders"]
    subprocess.run([*install, "-p", python], cwd=REPOSITORY, check=True)
    # A wheel that is imported first would load the system's C++ library, which is too old for PyTorch.
    lib = python.parents[1] / "lib"
    preload = f"import ctypes; ctypes.CDLL({str(lib / 'libstdc++.so.6')!r})\n"
    (lib / "python3.12/site-packages/libstdcxx.pth").write_text(preload)
    return python


@functools.cache
def python_with_lerobot() -> Path:
    """LeRobot needs older packages than the loaders, so it has an environment that shares only PyTorch."""
    environment, uv = TOOLS / "lerobot", find_uv_bin()
    create = [uv, "venv", "-q", "--allow-existing", "--system-site-packages"]
    subprocess.run([*create, "-p", python_with_torch(), environment], check=True)
    install = [uv, "pip", "install", "-q", "--group", "lerobot", "--excludes", "-"]
    # Without torchcodec, LeRobot decodes with PyAV.
    left_out = "torch\ntorchvision\ntorchcodec\ncmake\n"
    subprocess.run([*install, "-p", environment], cwd=REPOSITORY, input=left_out, text=True, check=True)
    return environment / "bin/python"
