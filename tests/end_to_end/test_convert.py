"""`puna convert`, read back by the gguf package."""

import json
import shutil

import gguf
import numpy as np
import pytest
from model_runs import FIXTURE_NAMES, FIXTURES, convert, failure, logits_of, run, settings_of, with_scale_tensors
from safetensors.numpy import load_file


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "qwen3moe", tmp_path / "my model")


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_folder_and_file_give_transformers_tokens_and_logits(puna, build_folder, tmp_path, name):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    for model in (FIXTURES / name, convert(puna, FIXTURES / name, "f32", tmp_path / "model.gguf")):
        tokens, logits = logits_of(build_folder, model, FIXTURES / "text.txt", prefill=70)
        assert tokens == expected["tokens"].tolist()
        np.testing.assert_allclose(logits[:, ::4], expected["logits"], atol=0.01, rtol=0)


@pytest.mark.parametrize("name", ["qwen3", "qwen3moe", "gpt2", "mamba2"])
def test_scale_tensors_multiply_their_weights(puna, build_folder, tmp_path, name):
    model = with_scale_tensors(convert(puna, FIXTURES / name, "f32", tmp_path / "model.gguf"))
    logits = logits_of(build_folder, model, FIXTURES / "text.txt", prefill=70)[1]
    np.testing.assert_allclose(logits[:, ::4], load_file(FIXTURES / name / "expected.safetensors")["logits"], atol=0.01)


def test_writes_a_synthetic_model(puna, tmp_path):
    path = run(puna, "convert", "--synthetic", "tiny-moe:TQ1_0", "-o", tmp_path).strip()
    assert path == str(tmp_path / "tiny-moe-TQ1_0.gguf")
    assert {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors} == {"F32", "TQ1_0"}
    assert "TQ1_0" in run(puna, "bench", path, "-p", "4", "-n", "0", "-r", "1")
    assert failure(puna, "convert", "--synthetic", "tiny:Q8_0", path)[0] == 2


@pytest.mark.parametrize("kind", ["F32", "F16", "BF16"])
def test_types_and_values(puna, folder, tmp_path, kind):
    output = convert(puna, folder, kind, tmp_path / "model.gguf")
    assert gguf.LlamaFileType(settings_of(output)["general.file_type"]).name.endswith(f"_{kind}")
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(output).tensors}
    for name, tensor in tensors.items():
        assert tensor.tensor_type.name == ("F32" if "norm" in name or "gate_inp" in name else kind), name

    source = load_file(folder / "model.safetensors")
    experts = np.stack([source[f"model.layers.1.mlp.experts.{index}.up_proj.weight"] for index in range(6)])
    expected = gguf.quantize(experts.astype(np.float32), gguf.GGMLQuantizationType[kind])
    assert tensors["blk.1.ffn_up_exps.weight"].data.tobytes() == expected.tobytes()


def test_carries_the_tokenizer_template_and_sampling(puna, folder, tmp_path):
    generation = {"do_sample": True, "temperature": 0.5, "top_k": 20, "top_p": 0.75, "repetition_penalty": 1.25}
    (folder / "generation_config.json").write_text("\ufeff" + json.dumps(generation, indent=1), newline="\r\n")
    settings = settings_of(convert(puna, folder, "auto", tmp_path / "model.gguf"))
    sampling = {key.split(".")[2]: value for key, value in settings.items() if key.startswith("general.sampling.")}
    assert sampling == {"temp": 0.5, "top_k": 20, "top_p": 0.75, "penalty_repeat": 1.25}
    assert (
        settings["tokenizer.chat_template"]
        == json.loads((folder / "tokenizer_config.json").read_text())["chat_template"]
    )
    assert len(settings["tokenizer.ggml.tokens"]) == 272
    assert settings["tokenizer.ggml.tokens"][settings["tokenizer.ggml.eos_token_id"]] == "<|im_end|>"


def test_a_model_that_does_not_sample_is_greedy(puna, folder, tmp_path):
    (folder / "generation_config.json").write_text('{"do_sample": false, "temperature": 0.5}')
    assert settings_of(convert(puna, folder, "auto", tmp_path / "model.gguf"))["general.sampling.temp"] == 0


def test_suppressed_tokens_are_never_written(puna, folder, tmp_path):
    kept = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]["x"]
    suppressed = [token for token in range(-1, 300) if token != kept]
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": suppressed}))
    for model in (folder, convert(puna, folder, "auto", tmp_path / "model.gguf")):
        assert run(puna, "run", "-m", model, "-p", "Hello", "-n", "5").strip() == "xxxxx"


def test_names_the_file_after_the_model_and_its_type(puna, folder, tmp_path):
    assert run(puna, "convert", ".", cwd=folder) == "my model-F16.gguf\n"
    assert settings_of(folder / "my model-F16.gguf")["general.name"] == "my model"
    cached = shutil.copytree(folder, tmp_path / "models--someone--Tiny-1" / "snapshots" / "0123abc")
    assert run(puna, "convert", f"{cached}/", tmp_path, "--outtype", "bf16") == f"{tmp_path}/Tiny-1-BF16.gguf\n"


def test_wrong_usage(puna, folder):
    assert failure(puna, "convert")[0] == 2
    status, message = failure(puna, "convert", folder, "--outtype", "q4_0")
    assert status == 2
    assert "bf16" in message


@pytest.mark.parametrize("limit", ["--split-max-tensors=7", "--split-max-size=40K"])
def test_shards_run_and_join_to_the_same_file(puna, folder, tmp_path, limit):
    whole = convert(puna, folder, "f16", tmp_path / "model.gguf")
    first = run(puna, "convert", whole, tmp_path / "part.gguf", *limit.split("=")).strip()
    shards = sorted(tmp_path.glob("part-*"))
    assert len(shards) > 2
    assert first == f"{tmp_path}/part-00001-of-{len(shards):05}.gguf"
    for shard in shards:
        tensors = gguf.GGUFReader(shard).tensors
        assert len(tensors) <= 7 if "tensors" in limit else sum(tensor.n_bytes for tensor in tensors) <= 40_000
    assert failure(puna, "convert", first, shards[1])[0] == 1
    run(puna, "convert", "--merge", first, tmp_path / "joined.gguf")
    assert (tmp_path / "joined.gguf").read_bytes() == whole.read_bytes()


def test_does_not_replace_the_source(puna, folder):
    before = (folder / "model.safetensors").read_bytes()
    assert failure(puna, "convert", folder, folder / "model.safetensors")[0] == 1
    assert (folder / "model.safetensors").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "novel"}, "novel"),
        ({"hidden_size": 64}, "should have the shape"),
        ({"hidden_act": "relu"}, "relu"),
    ],
)
def test_a_bad_model_leaves_no_file(puna, folder, tmp_path, change, cause):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    status, message = failure(puna, "convert", folder, tmp_path / "model.gguf")
    assert status == 1
    assert cause in message
    assert list(tmp_path.iterdir()) == [folder]
