"""The tarball, unpacked away from the checkout, and the Java example."""

import os
import platform
import re
import subprocess
import zipfile

import pyarrow as pa
import pytest

from checks import speeds
from harness import EXAMPLES, REPOSITORY, Reelhouse
from harness.command import Command
from harness.recordings import write_episode
from harness.servers import QUICK_JVM
from harness.tools import java


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package") / "with space"
    tarball = subprocess.check_output([REPOSITORY / "scripts" / "package.sh", folder], text=True).strip()
    subprocess.run(["tar", "-xzf", tarball], cwd=folder, check=True)
    return next(folder.glob("*/bin")).parent


def test_it_carries_only_this_platforms_native_libraries(home):
    names = [name for jar in home.rglob("*.jar") for name in zipfile.ZipFile(jar).namelist()]
    native = [name for name in names if re.search(r"\.(so|dylib|jnilib|dll|txz)$", name)]
    processor = "x86.64|amd64" if platform.machine() == "x86_64" else "aarch_?64|arm_64"
    other_systems = r"\.(so|dll)$" if platform.system() == "Darwin" else r"\.(dylib|jnilib|dll)$"
    assert sum("lance" in name for name in native) == 1
    assert [name for name in native if re.search(other_systems, name) or not re.search(processor, name)] == []


def test_it_carries_the_examples_that_its_docs_name(home):
    for example in [
        "recordings/episode_1.rrd",
        "bags/pick_demo/pick_demo.mcap",
        "lerobot_arm/meta/info.json",
    ]:
        assert (home / "examples" / example).read_bytes() == (EXAMPLES.parent / example).read_bytes()


def test_it_serves_and_writes_nothing_into_itself(home, tmp_path):
    before = sorted(home.rglob("*"))
    program = tmp_path / "reelhouse"
    program.symlink_to(home / "bin" / "reelhouse")
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    with Reelhouse(tmp_path, env=env, java_options=QUICK_JVM, program=program) as server:
        subprocess.run([home / "libexec/scripts/train.sh", "client"], env=os.environ | env, check=True)
        assert list(tmp_path.glob("cache/reelhouse/aot-*/*/client"))
        # With this flag the JVM fails if it cannot use the start-up cache.
        cached = {"REELHOUSE_AOT": "on", "JAVA_OPTS": "-XX:AOTMode=on", "REELHOUSE_URL": server.url}
        write_episode(server.cwd / "a.rrd", "a")
        Command(env | cached, program)("register", "--create", "runs", server.cwd)
        assert speeds(server.client().get_dataset("runs")) == {"a": [1, 2, 3]}
        table = server.client().create_table("scores", pa.schema({"score": pa.float64()}))
        table.append(score=[1.5])
        assert table.reader().to_pydict() == {"score": [1.5]}
    assert sorted(home.rglob("*")) == before


def test_the_java_example_counts_rows(reelhouse, solo_dataset):
    solo_dataset.register_prefix(EXAMPLES.as_uri()).wait()
    source = REPOSITORY / "examples/java/src/main/java/com/example/CountRows.java"
    libraries = REPOSITORY / "cli/target/reelhouse-cli.jar"
    command = [java(), "-cp", libraries, source, f"127.0.0.1:{reelhouse.port}", solo_dataset.name]
    assert "/arm/gripper 480" in subprocess.check_output(command, text=True).splitlines()
