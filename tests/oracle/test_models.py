"""Converted files, in puna and in llama.cpp, against transformers."""

import numpy as np
import pytest
from model_runs import FIXTURE_NAMES, FIXTURES, convert, llama_cpp_logits, with_scale_tensors
from safetensors.numpy import load_file

BEYOND_LLAMA_CPP = {
    **dict.fromkeys(["deepseek32", "deepseek32-head", "deepseek4", "deepseek4-head"], "build 9222 lacks it"),
    **dict.fromkeys(["hy-v4", "hy-v4-head", "zamba2", "zamba2-rope"], "llama.cpp lacks it"),
    **dict.fromkeys(
        ["t5", "t5-exact", "t5-gated"], "llama-results runs no encoder; test_encoder_decoder.py has real ones"
    ),
    "glm-dsa": "build 9222 attends to all keys",
    "deepseek2-v2": "llama.cpp judges a group by its two best experts, as V3 does",
    "gpt-oss-yarn": "llama.cpp rounds the ends of YaRN's range",
    "gemma3-multimodal": "llama.cpp takes Gemma's attention scale from the head size",
    "qwen2-window": "llama.cpp has no window for Qwen and reads no YaRN betas",
    "qwen3moe-fused": "llama.cpp has no dense blocks in qwen3moe and always normalizes the experts' shares",
}
# llama.cpp ignores Mistral's window, so only the tokens within it agree.
COMPARED_TOKENS = {"mistral": 24}


@pytest.mark.parametrize("name", [name for name in FIXTURE_NAMES if name not in BEYOND_LLAMA_CPP])
def test_llama_cpp_reads_converted_fixtures(puna, llama_cpp, tmp_path, name):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    flags = ["--no-mtp"] if name == "deepseek2-head" else []  # build 9222 has no place for that one's head
    model = convert(puna, FIXTURES / name, "f32", tmp_path / "model.gguf", *flags)
    tokens, logits = llama_cpp_logits(
        llama_cpp, model, FIXTURES / "text.txt", "-fa", "off", "-ctk", "f32", "-ctv", "f32"
    )
    assert tokens == expected["tokens"].tolist()
    error = np.abs(logits[:, ::4] - expected["logits"])[: COMPARED_TOKENS.get(name)].max()
    print(f"{name}: largest error {error:.5f}")
    assert error < 0.01


@pytest.mark.parametrize("name", ["qwen3", "qwen3moe"])
def test_scale_tensors_mean_the_same_in_llama_cpp(puna, llama_cpp, tmp_path, name):
    model = with_scale_tensors(convert(puna, FIXTURES / name, "f32", tmp_path / "model.gguf"))
    logits = llama_cpp_logits(llama_cpp, model, FIXTURES / "text.txt", "-fa", "off", "-ctk", "f32", "-ctv", "f32")[1]
    np.testing.assert_allclose(logits[:, ::4], load_file(FIXTURES / name / "expected.safetensors")["logits"], atol=0.01)
