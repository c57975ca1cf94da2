"""Compares Reelhouse's vector index with stock Lucene, on embeddings of real sentences.

The sentences come from the docstrings and comments of the installed Python packages. The model,
all-MiniLM-L6-v2, is downloaded from Hugging Face. `VectorBenchmark.java` does the measuring.
"""

import argparse
import random
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from harness import REPOSITORY

VARIANTS = ["reelhouse", "hnsw", "hnsw-8bit", "hnsw-4bit", "hnsw-1bit", "scan-1bit"]
MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCE = re.compile(r"\b[A-Z][a-z]+(?: [a-z]{1,14},?){3,11}\.")
BATCH = 64


def sentences() -> list[str]:
    found: set[str] = set()
    for folder in {sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")}:
        for path in Path(folder).rglob("*.py"):
            found.update(
                SENTENCE.findall(" ".join(path.read_text(errors="ignore").replace("#", " ").split()))
            )
    shuffled = sorted(found)
    random.Random(0).shuffle(shuffled)
    return shuffled


def embed(count: int) -> np.ndarray:
    """Unit vectors of up to this many sentences, in a shuffled order."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    encoder = tokenizer.compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.disable_telemetry_events()
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model_quantized.onnx"), options)

    # A batch holds sentences of one length, so that nothing is padded.
    waiting: dict[int, list[list[int]]] = {}
    vectors = []
    for text in sentences()[:count]:
        ids = list(encoder.encode(text).ids)
        waiting.setdefault(len(ids), []).append(ids)
        if len(waiting[len(ids)]) < BATCH:
            continue
        batch = np.array(waiting.pop(len(ids)), np.int64)
        inputs = {
            "input_ids": batch,
            "attention_mask": np.ones_like(batch),
            "token_type_ids": np.zeros_like(batch),
        }
        means = model.run(None, inputs)[0].mean(axis=1)
        vectors.append(means / np.linalg.norm(means, axis=1, keepdims=True))
    return np.random.default_rng(0).permutation(np.concatenate(vectors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=100_000, help="at most this many; 7,000 or more")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    arguments = parser.parse_args()

    java = ["sh", "-c", '. scripts/jdk.sh && exec "$JAVA_HOME/bin/java" "$@"', "sh"]
    # With one processor, a graph is built on the thread whose time is measured.
    options = [
        "-XX:ActiveProcessorCount=1",
        "-XX:+UseSerialGC",
        "-Xmx2g",
        "--add-modules=jdk.incubator.vector",
    ]
    options += ["--enable-native-access=ALL-UNNAMED", "-cp", str(REPOSITORY / "cli/target/reelhouse-cli.jar")]
    with tempfile.NamedTemporaryFile() as file:
        embed(arguments.sentences).astype("<f4").tofile(file.name)
        program = "bench/VectorBenchmark.java"
        subprocess.run([*java, *options, program, file.name, *arguments.variants], cwd=REPOSITORY, check=True)


if __name__ == "__main__":
    main()
