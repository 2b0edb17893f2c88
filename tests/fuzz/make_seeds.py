"""Writes a first corpus for each fuzzer into the given folder."""

import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors.numpy

TESTS = Path(__file__).resolve().parents[1]


def seed_gguf(folder):
    writer = gguf.GGUFWriter(folder / "seed", "llama")
    writer.add_block_count(1)
    writer.add_token_list(["a", "b"])
    writer.add_token_scores([0.5, 1.5])
    writer.add_tensor("vector", np.ones(4, np.float32))
    kind = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("matrix", gguf.quantize(np.ones((2, 32), np.float32), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seed_safetensors(folder):
    saved = safetensors.numpy.save({"a": np.ones((2, 3), np.float16), "b": np.ones(2, np.float32)}, {"format": "pt"})
    (folder / "seed").write_bytes(saved)
    (folder / "config").write_bytes((TESTS / "models/fixtures/llama-yarn/config.json").read_bytes())


def seed_jinja(folder):
    for number, line in enumerate((TESTS / "jinja/cases.txt").read_text().splitlines()):
        (folder / str(number)).write_text(line.removeprefix("!").replace("⏎", "\n"))


for name, seed in {"gguf": seed_gguf, "safetensors": seed_safetensors, "jinja": seed_jinja}.items():
    corpus = Path(sys.argv[1]) / name
    corpus.mkdir(parents=True, exist_ok=True)
    seed(corpus)
