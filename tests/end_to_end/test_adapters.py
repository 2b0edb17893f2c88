"""LoRA adapters, against the same model with the adapter added to its weights. PEFT is in the oracle tests."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from made_models import write_adapter
from model_runs import FIXTURE_NAMES, FIXTURES, convert, failure, logits_of, run
from safetensors.numpy import load_file, save_file

LLAMA = FIXTURES / "llama"
USUAL_MODULE = (
    r"(model\.layers\.[01]\.(self_attn\.(q|k|v|o|qkv)|mlp\.(gate|up|gate_up|down))_proj"
    r"|transformer\.h\.\d\.(attn|mlp)\.c_\w+)\.weight"
)
GREEDY = {"prompt": "the other thing " * 8, "n_predict": 6, "temperature": 0, "n_probs": 1, "ignore_eos": True}


def usual_modules(model):
    names = load_file(model / "model.safetensors")
    return [name.removesuffix(".weight") for name in names if re.fullmatch(USUAL_MODULE, name)]


def logits(build_folder, model, *adapters):
    return logits_of(build_folder, model, FIXTURES / "text.txt", 70, adapters)[1]


@pytest.fixture
def adapter(tmp_path):
    return write_adapter(LLAMA, tmp_path / "my adapter", [*usual_modules(LLAMA), "model.embed_tokens"])


@pytest.mark.parametrize("name", [name for name in FIXTURE_NAMES if usual_modules(FIXTURES / name)])
def test_an_adapter_is_right_or_refused_in_each_architecture(puna, build_folder, tmp_path, name):
    model = FIXTURES / name
    adapter = write_adapter(model, tmp_path / "adapter", usual_modules(model))
    trial = subprocess.run(
        [puna, "run", model, "--lora", adapter, "-p", "a", "-n", "1"], capture_output=True, check=False
    )
    if trial.returncode != 0:
        assert not name.startswith(("llama", "qwen2", "qwen3moe", "gemma2", "mistral", "phi", "gpt2")), trial.stderr
        assert b"the adapter" in trial.stderr
        return
    expected = logits(build_folder, tmp_path / "merged")
    # A rounding may tip the choice of an expert for a few tokens.
    assert np.quantile(np.abs(logits(build_folder, model, adapter) - expected).max(-1), 0.8) < 0.02
    assert np.abs(logits(build_folder, model) - expected).max() > 0.2


def test_a_converted_and_a_merged_adapter_do_the_same(puna, build_folder, tmp_path, adapter):
    model = convert(puna, LLAMA, "f32", tmp_path / "model.gguf")
    converted = convert(puna, adapter, "f32", tmp_path / "adapter.gguf", "--base", model)
    expected = logits(build_folder, model, adapter)
    np.testing.assert_array_equal(logits(build_folder, model, converted), expected)
    np.testing.assert_array_equal(logits(build_folder, model, adapter / "adapter_model.safetensors"), expected)
    merged = convert(puna, model, "f32", tmp_path / "merged.gguf", "--lora-scaled", f"{converted}:0.25,{adapter}:0.75")
    np.testing.assert_allclose(logits(build_folder, merged), expected, atol=0.01)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"peft_type": "IA3"}, "IA3"),
        ({"alpha_pattern": {"q_proj": 2}}, "alpha_pattern"),
        ({"init_lora_weights": "pissa"}, "pissa"),
    ],
)
def test_other_methods_are_refused(puna, adapter, settings, cause):
    config = adapter / "adapter_config.json"
    config.write_text("\ufeff" + json.dumps(json.loads(config.read_text()) | settings, indent=1), newline="\r\n")
    assert cause in failure(puna, "run", LLAMA, "--lora", adapter, "-p", "a")[1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda values: values[:, 1:], "another model"), (lambda values: values * np.nan, "NaN"), (None, "other half")],
)
def test_a_damaged_adapter_is_refused(puna, adapter, change, cause):
    tensors = load_file(adapter / "adapter_model.safetensors")
    name = "base_model.model.model.layers.0.self_attn.v_proj.lora_A.weight"
    values = tensors.pop(name)
    save_file(tensors | ({name: change(values).copy()} if change else {}), adapter / "adapter_model.safetensors")
    assert cause in failure(puna, "run", LLAMA, "--lora", adapter, "-p", "a")[1]


def test_a_model_is_no_adapter(puna, tmp_path, adapter):
    model = convert(puna, LLAMA, "f16", tmp_path / "model.gguf")
    assert "not a LoRA adapter" in failure(puna, "run", LLAMA, "--lora", model, "-p", "a")[1]
    converted = convert(puna, adapter, "f32", tmp_path / "adapter.gguf", "--base", model)
    assert "is an adapter" in failure(puna, "quantize", converted, "Q8_0")[1]
    quantized = convert(puna, LLAMA, "q8_0", tmp_path / "quantized.gguf")
    assert "--allow-requantize" in failure(puna, "quantize", quantized, "Q8_0", "--lora", adapter)[1]
    assert "--base" in failure(puna, "convert", adapter)[1]
    assert run(puna, "run", LLAMA, "--lora-scaled", f"{adapter}:0", "-p", "a", "-n", "8", "--temp", "0") == run(
        puna, "run", LLAMA, "-p", "a", "-n", "8", "--temp", "0"
    )


def reply(server, scales=None, **fields):
    lora = [{"id": number, "scale": scale} for number, scale in enumerate(scales or [])]
    steps = server.post("/completion", **GREEDY | fields, lora=lora)["completion_probabilities"]
    return [(step["id"], step["logprob"]) for step in steps]


def test_the_server_gives_each_request_its_own_scales(serve, tmp_path, adapter):
    other = write_adapter(LLAMA, tmp_path / "other", usual_modules(LLAMA), seed=1)
    server = serve(LLAMA, "--lora", adapter, "--lora-scaled", f"{other}:0.5")
    choices = [(1, 0), (0, 1), (0, 0), (1, 0.5), (-0.5, 2)]
    cold = [reply(server, scales, cache_prompt=False) for scales in choices]
    assert len(set(map(tuple, cold))) == len(choices)
    with ThreadPoolExecutor(len(choices)) as pool:
        assert list(pool.map(lambda scales: reply(server, scales), choices * 2)) == cold * 2
    assert reply(server) == cold[3]
    assert reply(serve(LLAMA, "--lora", other)) == cold[1]

    assert server.session.post(server.url + "/lora-adapters", json=[{"id": 1, "scale": 1}]).json() == {"success": True}
    assert server.get("/lora-adapters") == [
        {"id": 0, "path": str(adapter), "scale": 0},
        {"id": 1, "path": str(other), "scale": 1},
    ]
    assert reply(server) == cold[1]


def test_the_server_refuses_wrong_scales(serve, adapter):
    server = serve(LLAMA, "--lora", adapter, "--lora-init-without-apply")
    for body in (
        {},
        [{"id": 1, "scale": 1}],
        [{"scale": 1}],
        [{"id": 0, "scale": 1e9}],
        [{"id": 0, "scale": "1"}],
        [1],
    ):
        assert server.session.post(server.url + "/lora-adapters", json=body).status_code == 400, body
    assert server.get("/lora-adapters")[0]["scale"] == 0
    assert "lora" in server.post("/completion", 400, **GREEDY, lora=[{"id": 3, "scale": 1}])["error"]["message"]


def test_a_saved_cache_serves_only_its_own_adapters(serve, tmp_path, adapter):
    flags = ("--slot-save-path", tmp_path / "saved")
    first = serve(LLAMA, *flags, "--lora", adapter)
    expected = reply(first, id_slot=0)
    first.post("/slots/0?action=save", filename="state")
    reply(first, [0.5], id_slot=0, prompt="another text")
    first.post("/slots/0?action=save", 400, filename="state")
    same = serve(LLAMA, *flags, "--lora", adapter)
    same.post("/slots/0?action=restore", filename="state")
    assert reply(same) == expected
    other = write_adapter(LLAMA, tmp_path / "other", [*usual_modules(LLAMA), "model.embed_tokens"], seed=1)
    for changes in ((), ("--lora-scaled", f"{adapter}:2"), ("--lora", other)):
        server = serve(LLAMA, *flags, *changes)
        server.post("/slots/0?action=restore", filename="state")
        assert reply(server) == reply(server, cache_prompt=False) != expected
