"""Adapters that PEFT has saved, in puna and in llama.cpp, against PEFT's logits."""

import numpy as np
import pytest
import torch
from model_runs import FIXTURES, REAL_MODELS, convert, download, llama_cpp_logits, log_softmax, logits_of
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

TEXT = FIXTURES / "text.txt"


@torch.no_grad()
def adapt(source, folder, tokens, strength, **settings) -> np.ndarray:
    torch.manual_seed(0)
    base = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, attn_implementation="eager")
    model = get_peft_model(base, LoraConfig(**{"r": 8, "lora_alpha": 12, "target_modules": "all-linear"} | settings))
    for name, weight in model.named_parameters():
        if "lora_B" in name or "lora_embedding_A" in name:
            weight.normal_(0, strength)
    model.save_pretrained(folder)
    return model.eval()(torch.tensor([tokens])).logits[0].numpy()


def compare(puna, build_folder, tmp_path, source, strength, **settings):
    model = convert(puna, source, "f32", tmp_path / "model.gguf")
    tokens, plain = logits_of(build_folder, model, TEXT, 40)
    expected = adapt(source, tmp_path / "adapter", tokens, strength, **settings)
    merged = convert(puna, source, "f32", tmp_path / "merged.gguf", "--lora", tmp_path / "adapter")
    results = [
        logits_of(build_folder, model, TEXT, 40, [tmp_path / "adapter"]),
        logits_of(build_folder, merged, TEXT, 40),
    ]
    errors = [np.abs(log_softmax(logits) - log_softmax(expected)).max() for _, logits in [*results, (tokens, plain)]]
    print("applied {:.4f}, merged {:.4f}, without {:.2f}".format(*errors))
    merged.unlink()
    assert errors[2] > 0.3
    return max(errors[:2]), expected


@pytest.mark.parametrize("repository", REAL_MODELS)
def test_real_models(puna, build_folder, tmp_path, repository):
    assert compare(puna, build_folder, tmp_path, download(repository), 0.02)[0] < 0.05
    (tmp_path / "model.gguf").unlink()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("llama", "qwen3", "phi", "gemma3", "gpt2")),
        ("llama", {"use_rslora": True}),
        ("qwen2", {"rank_pattern": {"v_proj": 3}, "target_modules": ["q_proj", "v_proj"]}),
        ("llama", {"target_modules": ["embed_tokens", "lm_head"]}),
        ("gemma2", {"target_modules": ["embed_tokens", "lm_head"]}),
    ],
)
def test_fixtures(puna, build_folder, tmp_path, name, settings):
    assert compare(puna, build_folder, tmp_path, FIXTURES / name, 0.05, **settings)[0] < 0.01


@pytest.mark.parametrize("modules", ["all-linear", ["embed_tokens", "q_proj"]])
def test_llama_cpp_applies_a_converted_adapter(puna, build_folder, llama_cpp, tmp_path, modules):
    expected = compare(puna, build_folder, tmp_path, FIXTURES / "llama", 0.05, target_modules=modules)[1]
    model = tmp_path / "model.gguf"
    adapter = convert(puna, tmp_path / "adapter", "f32", tmp_path / "adapter.gguf", "--base", model)
    logits = llama_cpp_logits(llama_cpp, model, TEXT, "--lora", adapter, "-fa", "off", "-ctk", "f32", "-ctv", "f32")[1]
    np.testing.assert_allclose(logits, expected, atol=0.01)
