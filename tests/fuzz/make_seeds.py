"""Writes a first corpus for each fuzzer into the given folder."""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors.numpy
from PIL import Image

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "end_to_end"))
from ggml_files import SILERO_HEADER, ggml_tensors, whisper_header  # noqa: E402
from random_schemas import PATTERNS, random_schema  # noqa: E402


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seed_gguf(folder):
    writer = gguf.GGUFWriter(folder / "seed", "llama")
    writer.add_block_count(1)
    writer.add_token_list(["a", "b"])
    writer.add_token_scores([0.5, 1.5])
    writer.add_tensor("vector", np.ones(4, np.float32))
    kind = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("matrix", gguf.quantize(np.ones((2, 32), np.float32), kind), raw_dtype=kind)
    finish(writer)


def seed_ggml(folder):
    tensors = ggml_tensors({"vector": np.ones(4, np.float32), "matrix": np.ones((2, 32), np.float32)}, "Q8_0")
    (folder / "whisper").write_bytes(whisper_header([1] * 9 + [0, 2007], [b"a", b"bc"]) + tensors)
    (folder / "silero").write_bytes(SILERO_HEADER + tensors)


def seed_importance(folder):
    (folder / "old").write_bytes(struct.pack("<ii1sii2fii1s", 1, 1, b"a", 3, 2, 0.5, 1.5, 3, 1, b"t"))
    writer = gguf.GGUFWriter(folder / "current", "")
    writer.add_type("imatrix")
    for key in ("imatrix.chunk_count", "imatrix.chunk_size", "puna.sensitivity.version"):
        writer.add_uint32(key, 1)
    writer.add_array("puna.sensitivity.names", ["a"])
    writer.add_array("puna.sensitivity.values", [0.5])
    writer.add_tensor("a.in_sum2", np.ones((2, 4), np.float32))
    writer.add_tensor("a.counts", np.ones((2, 1), np.float32))
    finish(writer)


def seed_safetensors(folder):
    saved = safetensors.numpy.save({"a": np.ones((2, 3), np.float16), "b": np.ones(2, np.float32)}, {"format": "pt"})
    (folder / "seed").write_bytes(saved)
    (folder / "config").write_bytes((TESTS / "models/fixtures/llama-yarn/config.json").read_bytes())


def seed_image(folder):
    image = Image.open(TESTS / "runtime/sighted/tall.jpg")
    for name, mode in [("a.jpg", "RGB"), ("b.jpg", "CMYK"), ("a.png", "P"), ("b.png", "LA"), ("a.webp", "RGBA")]:
        image.resize((9, 5)).convert(mode).save(folder / name, exif=image.getexif())


def seed_jinja(folder):
    for number, line in enumerate((TESTS / "jinja/cases.txt").read_text().splitlines()):
        (folder / str(number)).write_text(line.removeprefix("!").replace("⏎", "\n"))


def seed_grammar(folder):
    sums = 'root ::= term ([-+] term)* # sums\nterm ::= [^a-z]{1,3} | "(" root ")" | "\\x41"? <call> !<[257]> .'
    for number, source in enumerate([sums, r"^(?:\d{2,}|[^\w-]x)+?\p{Lu}\u{1F600}$|(?<n>a.)*", *PATTERNS]):
        (folder / str(number)).write_text(source)


def seed_schema(folder):
    rare = {"not": {"required": ["a"]}, "if": {"minItems": 1}, "then": {"$ref": "#b"}, "$defs": {"b": {"$anchor": "b"}}}
    rare |= {"patternProperties": {"^x": False}, "propertyNames": {"maxLength": 2}, "dependentRequired": {"a": ["b"]}}
    for number, schema in enumerate([rare, *map(random_schema, range(60))]):
        (folder / str(number)).write_text(json.dumps(schema))


for seed in [
    seed_gguf,
    seed_ggml,
    seed_importance,
    seed_safetensors,
    seed_image,
    seed_jinja,
    seed_grammar,
    seed_schema,
]:
    name = seed.__name__.removeprefix("seed_")
    corpus = Path(sys.argv[1]) / name
    corpus.mkdir(parents=True, exist_ok=True)
    seed(corpus)
