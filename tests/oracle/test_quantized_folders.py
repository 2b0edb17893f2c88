"""Folders of FP8 and MXFP4 weights, against the way that transformers decodes them."""

import json
import shutil

import gguf
import numpy as np
import pytest
import torch
from model_runs import FIXTURES, convert
from safetensors.torch import load_file, save_file
from transformers.integrations.finegrained_fp8 import Fp8Dequantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors


def converted(puna, folder, name, changed, scheme=None):
    shutil.copytree(FIXTURES / name, folder)
    tensors = load_file(folder / "model.safetensors") | changed
    save_file(
        {key: value.contiguous() for key, value in tensors.items() if value is not None}, folder / "model.safetensors"
    )
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": scheme}))
    tensors = gguf.GGUFReader(convert(puna, folder, "f32", folder / "model.gguf")).tensors
    return {
        tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type).ravel()
        for tensor in tensors
        if "tid2eid" not in tensor.name
    }


@pytest.mark.parametrize("grid", [(), (4, 2), (64, 1)])
def test_fp8(puna, tmp_path, grid):
    name = "model.layers.0.self_attn.q_proj.weight"
    codes, scales = (60 * torch.randn(64, 32)).to(torch.float8_e4m3fn), torch.rand(grid)
    decoded = Fp8Dequantize(None)._dequantize_one(codes, scales, torch.bfloat16)
    found = converted(
        puna, tmp_path / "a", "llama", {name: codes, name + "_scale_inv": scales}, {"quant_method": "fp8"}
    )
    np.testing.assert_equal(found, converted(puna, tmp_path / "b", "llama", {name: decoded}))


def test_mxfp4(puna, tmp_path):
    packed, plain = {}, {}
    for part, rows in [("gate_up_proj", 64), ("down_proj", 32)]:
        name = f"model.layers.1.mlp.experts.{part}"
        blocks = torch.randint(256, (3, rows, 1, 16), dtype=torch.uint8)
        scales = torch.randint(120, 130, (3, rows, 1), dtype=torch.uint8)
        packed |= {name: None, name + "_blocks": blocks, name + "_scales": scales}
        plain[name] = convert_moe_packed_tensors(blocks, scales)
    found, expected = (
        converted(puna, tmp_path / "a", "gpt-oss", packed, {"quant_method": "mxfp4"}),
        converted(puna, tmp_path / "b", "gpt-oss", plain),
    )
    assert found.keys() == expected.keys() and all(np.array_equal(found[name], expected[name]) for name in found)


def test_fp4_experts_beside_fp8(puna, tmp_path):
    """As DeepSeek V4 is published: two codes in a signed byte, and powers of two as scales."""
    packed, plain = {}, {}
    kinds = {f"ffn.experts.{expert}.w1": (8, 16, torch.int8) for expert in range(4)}
    for part, (rows, columns, kind) in (kinds | {"attn.wkv": (16, 32, torch.float8_e4m3fn)}).items():
        name = f"model.layers.1.{part}"
        codes = (40 * torch.randn(rows, columns)).to(kind)
        scales = torch.randint(120, 130, (rows, 1), dtype=torch.uint8).view(torch.float8_e8m0fnu)
        packed |= {name + ".weight": codes, name + ".scale": scales}
        plain[name + ".weight"] = Fp8Dequantize(None)._dequantize_one(codes, scales, torch.bfloat16)
    found = converted(puna, tmp_path / "a", "deepseek4", packed, {"quant_method": "fp8"})
    expected = converted(puna, tmp_path / "b", "deepseek4", plain)
    assert found.keys() == expected.keys() and all(np.array_equal(found[name], expected[name]) for name in found)
