"""Files written by the gguf and safetensors packages, whole and damaged."""

import json
import struct
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import safetensors.numpy
from gguf import GGMLQuantizationType as Type
from gguf import GGUFValueType as Value

SUPPORTED = sorted(set(Type) - {Type.Q8_1, Type.Q8_K, Type.I8, Type.I16, Type.I32, Type.I64, Type.F64})
DECODED_BY_THE_PACKAGE = [tensor_type for tensor_type in SUPPORTED if tensor_type != Type.Q1_0]
SCALARS = {
    Value.UINT8: 255,
    Value.INT8: -128,
    Value.UINT16: 65535,
    Value.INT16: -32768,
    Value.UINT32: 2**32 - 1,
    Value.INT32: -(2**31),
    Value.UINT64: 2**64 - 1,
    Value.INT64: -(2**63),
    Value.FLOAT32: 0.5,
    Value.FLOAT64: 0.1,
    Value.BOOL: True,
    Value.STRING: "two\nlines, 日本語",
}
WEIGHTS = {f"blk.{index}.weight": np.arange(24, dtype=np.float32).reshape(2, 3, 4) + index for index in (1, 2, 10)}


def finish(writer: gguf.GGUFWriter):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf(path: Path, tensors=WEIGHTS, tensor_type=None, alignment=None, **options) -> Path:
    writer = gguf.GGUFWriter(path, "llama", **options)
    if alignment:
        writer.add_custom_alignment(alignment)
    for kind, value in SCALARS.items():
        writer.add_key_value(f"one.{kind.name}", value, kind)
        writer.add_key_value(f"many.{kind.name}", [value] * 9, Value.ARRAY, sub_type=kind)
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor, raw_dtype=tensor_type)
    finish(writer)
    return path


def settings_of(path: Path) -> dict:
    fields = gguf.GGUFReader(path).fields.items()
    return {key: (field.types, field.contents()) for key, field in fields if not key.startswith(("GGUF.", "split."))}


def tensors_of(path: Path) -> dict:
    return {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(path).tensors}


def random_blocks(tensor_type: Type, rows: int) -> np.ndarray:
    block_size, block_bytes = gguf.GGML_QUANT_SIZES[tensor_type]
    return np.random.default_rng(tensor_type).integers(0, 256, (rows, 512 // block_size * block_bytes), dtype=np.uint8)


@pytest.fixture
def copy(build_folder, tmp_path):
    def copy(source: Path, *tensor_type: str) -> Path:
        subprocess.run([build_folder / "copy_gguf", source, tmp_path / "copy.gguf", *tensor_type], check=True)
        return tmp_path / "copy.gguf"

    return copy


@pytest.fixture
def inspect(puna):
    return lambda *arguments: subprocess.run(
        [puna, "inspect", *arguments], capture_output=True, check=True
    ).stdout.decode()


@pytest.fixture
def refusal(puna):
    def refusal(path: Path) -> str:
        result = subprocess.run([puna, "inspect", path], capture_output=True, text=True, timeout=60, check=False)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr
        assert str(path.parent) in result.stderr
        return result.stderr

    return refusal


@pytest.fixture
def folder(tmp_path) -> Path:
    """Three shards, with settings as an editor on Windows saves them."""
    shard_of = {name: f"model-{number:05}-of-00003.safetensors" for number, name in enumerate(WEIGHTS, 1)}
    for name, shard in shard_of.items():
        safetensors.numpy.save_file({name: WEIGHTS[name]}, tmp_path / shard, metadata={"format": "pt"})
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    (tmp_path / "config.json").write_bytes(b'\xef\xbb\xbf{\r\n"rope_scaling": {"factor": 8.0}\r\n}\r\n')
    return tmp_path


@pytest.mark.parametrize(("version", "alignment"), [(2, None), (3, None), (3, 256)])
def test_every_setting_and_tensor_survives_a_copy(tmp_path, copy, version, alignment):
    path = write_gguf(tmp_path / "my model.GGUF", alignment=alignment)
    path.write_bytes(b"GGUF" + struct.pack("<I", version) + path.read_bytes()[8:])
    assert settings_of(copy(path)) == settings_of(path)
    np.testing.assert_equal(tensors_of(copy(path)), WEIGHTS)


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_shards_open_as_one_model(tmp_path, copy, refusal, small_first_shard):
    write_gguf(tmp_path / "model.gguf", split_max_tensors=1, small_first_shard=small_first_shard)
    first, second, *_, last = sorted(tmp_path.iterdir())
    np.testing.assert_equal(tensors_of(copy(first)), WEIGHTS)
    assert settings_of(copy(first)) == settings_of(first)
    assert f"name the first shard, {first}" in refusal(second)
    second.write_bytes(last.read_bytes())
    assert "should be shard 2" in refusal(first)
    second.unlink()
    assert "is missing" in refusal(first)
    assert "its name should end in" in refusal(first.rename(tmp_path / "renamed.gguf"))


@pytest.mark.parametrize("tensor_type", DECODED_BY_THE_PACKAGE, ids=lambda tensor_type: tensor_type.name)
def test_random_blocks_decode_as_the_gguf_package_does(tmp_path, copy, tensor_type):
    blocks = random_blocks(tensor_type, 512)
    with np.errstate(invalid="ignore"):
        expected = gguf.dequantize(blocks, tensor_type)
    found = tensors_of(copy(write_gguf(tmp_path / "model.gguf", {"weight": blocks}, tensor_type), "F32"))["weight"]
    assert np.isfinite(expected).mean() > 0.9
    np.testing.assert_array_equal(found, expected)


def test_single_bits_decode_to_the_scale_or_its_negative(tmp_path, copy):
    blocks = random_blocks(Type.Q1_0, 8).reshape(-1, 18)
    scales = blocks[:, :2].copy().view(np.float16).astype(np.float32)
    expected = np.where(np.unpackbits(blocks[:, 2:], axis=1, bitorder="little"), scales, -scales)
    found = tensors_of(copy(write_gguf(tmp_path / "model.gguf", {"weight": blocks}, Type.Q1_0), "F32"))["weight"]
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("tensor_type", [Type.F16, Type.BF16], ids=lambda tensor_type: tensor_type.name)
def test_floats_round_as_the_gguf_package_does(tmp_path, copy, tensor_type):
    bits = random_blocks(Type.F32, 512).view(np.uint32)
    # Clearing low bits makes ties.
    values = np.nan_to_num(np.concatenate([bits, bits >> 12 << 12, bits >> 15 << 15]).view(np.float32))
    with np.errstate(over="ignore"):
        expected = gguf.quantize(values, tensor_type)
    found = tensors_of(copy(write_gguf(tmp_path / "model.gguf", {"weight": values}), tensor_type.name))["weight"]
    assert found.tobytes() == expected.tobytes()


# The package gives Q8_1, which no file holds, 40 bytes a block where ggml has 36.
@pytest.mark.parametrize("tensor_type", sorted(set(Type) - {Type.Q8_1}), ids=lambda tensor_type: tensor_type.name)
def test_every_type_has_its_name_and_size(tmp_path, copy, inspect, tensor_type):
    tensors = {"first": random_blocks(tensor_type, 3), "second": random_blocks(tensor_type, 64)}
    path = write_gguf(tmp_path / "model.gguf", tensors, tensor_type)
    assert tensors_of(copy(path))["second"].tobytes() == tensors["second"].tobytes()
    report = inspect(path)
    assert ["first", tensor_type.name, "[3,", "512]"] in [line.split() for line in report.splitlines()]
    assert ("not supported" in report) == (tensor_type not in SUPPORTED)


def test_inspect_shows_settings_and_tensors(tmp_path, inspect):
    path = write_gguf(tmp_path / "model.gguf")
    lines = [" ".join(line.split()) for line in inspect(path).splitlines()]
    assert 'general.architecture "llama"' in lines
    assert "many.INT8 [-128, -128, -128, -128, -128, -128, ... 9 items]" in lines
    assert [line for line in lines if line.startswith("blk.")] == [f"{name} F32 [2, 3, 4]" for name in WEIGHTS]
    assert lines[-1] == "F32 3 tensors 72 weights 288 B 32.00 bits per weight"
    assert inspect(path, "--key", "one.STRING") == SCALARS[Value.STRING]
    assert json.loads(inspect(path, "--key", "many.INT8")) == [-128] * 9


def test_names_in_a_file_cannot_drive_the_terminal(tmp_path, inspect):
    assert "\x1b" not in inspect(write_gguf(tmp_path / "model.gguf", {"\x1b[2J": np.ones(1, np.float32)}))


def test_the_vocabularies_of_llama_cpp_are_read_whole(outside_data, inspect, copy):
    paths = sorted((outside_data / "vocab").glob("*.gguf"))
    assert paths
    for path in paths:
        assert "tokenizer.ggml.tokens" in inspect(path)
        assert abs(copy(path).stat().st_size - path.stat().st_size) < 32


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html>\n<html lang=en>", "an HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "a Git LFS pointer"),
        (b"PK\3\4" + bytes(100), "a zip archive"),
        (b"Entry not found", '"Entry not found"'),
        (bytes(range(128, 256)), "a file that starts with"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("name", ["model.gguf", "model.safetensors"])
def test_a_file_of_another_kind_is_named(tmp_path, refusal, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    assert message in refusal(tmp_path / name)


RECORD = b"blk.2.weight"  # followed by the rank, three dimensions, the type and the offset


@pytest.mark.parametrize(
    ("after", "skip", "replacement", "message"),
    [
        (b"GGUF", 0, struct.pack("<I", 1), "found version 1"),
        (b"GGUF", 0, struct.pack(">I", 3), "big-endian"),
        (b"GGUF", 4, struct.pack("<Q", 2**60), "tensors, but the limit"),
        (b"GGUF", 12, struct.pack("<Q", 2**60), "keys, but the limit"),
        (b"GGUF", 20, struct.pack("<Q", 0), "empty name"),
        (b"GGUF", 20, struct.pack("<Q", 2**64 - 1), "cut off or corrupt"),
        (b"one.BOOL", 0, struct.pack("<I", 13), "value type"),
        (b"many.BOOL", 4, struct.pack("<I", 9), "array of arrays"),
        (b"many.BOOL", 8, struct.pack("<Q", 2**40), "items, but the limit"),
        (b"one.INT32", -2, b"16", "two keys named"),
        (RECORD, -8, b"1", "two tensors named"),
        (RECORD, 0, struct.pack("<I", 5), "5 dimensions"),
        (RECORD, 4, struct.pack("<Q", 0), "zero dimension"),
        (RECORD, 4, struct.pack("<QQ", 2**32, 2**32), "more than 2^48"),
        (RECORD, 28, struct.pack("<I", 4), "retired or unknown"),
        (RECORD, 28, struct.pack("<I", Type.Q8_0), "multiple of 32"),
        (RECORD, 32, struct.pack("<Q", 100), "should start at a multiple"),
        (RECORD, 32, struct.pack("<Q", 32), "overlaps"),
        (RECORD, 32, struct.pack("<Q", 2**64 - 32), "cut off or corrupt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_inconsistent_gguf_file_is_explained(tmp_path, refusal, after, skip, replacement, message):
    path = write_gguf(tmp_path / "model.gguf")
    contents = bytearray(path.read_bytes())
    start = contents.index(after) + len(after) + skip
    contents[start : start + len(replacement)] = replacement
    path.write_bytes(contents)
    assert message in refusal(path)


@pytest.mark.parametrize("size", [10, 100, -1])
def test_a_cut_off_file_is_explained(tmp_path, folder, refusal, size):
    for path in [write_gguf(tmp_path / "model.gguf"), next(folder.glob("*.safetensors"))]:
        path.write_bytes(path.read_bytes()[:size])
        assert "cut off" in refusal(path)


def test_a_sharded_folder_opens_as_one_model(folder, copy):
    np.testing.assert_equal(tensors_of(copy(folder)), WEIGHTS)
    assert settings_of(copy(folder)) == {"rope_scaling.factor": ([Value.FLOAT64], 8.0)}


def test_buffers_of_other_types_do_not_stop_a_folder(folder, inspect):
    tensors = {"mask": np.ones((2, 2), bool), "empty": np.ones((0, 4), np.float32), "scale": np.array(1, np.float16)}
    safetensors.numpy.save_file(tensors, folder / "Model.SafeTensors")
    lines = [line.split() for line in inspect(folder).splitlines()]
    assert ["mask", "BOOL", "[2,", "2]"] in lines
    assert ["scale", "F16", "[]"] in lines


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("config.json", None, "no config.json"),
        ("config.json", b'{"a": 1,', "should hold a JSON object"),
        ("config.json", "{}".encode("utf-16"), "UTF-16"),
        ("model-00002-of-00003.safetensors", None, "which is missing"),
        ("model.safetensors.index.json", None, "neither model.safetensors nor"),
        ("model.safetensors.index.json", b"{}", "weight_map"),
    ],
)
def test_a_broken_folder_is_explained(folder, refusal, name, contents, message):
    (folder / name).unlink()
    if contents:
        (folder / name).write_bytes(contents)
    assert message in refusal(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dtype": "Q4_0"}, "unknown dtype"),
        ({"shape": [3]}, "should take 12 bytes"),
        ({"shape": [-2]}, "whole numbers"),
        ({"shape": [2**62, 4]}, "more than 2^48"),
        ({"data_offsets": [8, 0]}, "a start and an end"),
        ({"data_offsets": [4, 12]}, "overlaps"),
    ],
)
def test_an_inconsistent_safetensors_file_is_explained(tmp_path, refusal, change, message):
    first = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}
    header = json.dumps({"first": first, "second": first | {"data_offsets": [8, 16]} | change}).encode()
    (tmp_path / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(16))
    assert message in refusal(tmp_path / "model.safetensors")
