"""Converted and quantized files, in puna and in llama.cpp, against transformers."""

import gguf
import numpy as np
import pytest
import torch
from model_runs import FIXTURE_NAMES, FIXTURES, REAL_MODELS, convert, download, log_softmax, logits_of, run
from safetensors.numpy import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

BEYOND_LLAMA_CPP = {
    "gemma3-multimodal": "llama.cpp takes Gemma's attention scale from the head size",
    "qwen2-window": "llama.cpp has no window for Qwen and reads no YaRN betas",
    "qwen3moe-fused": "llama.cpp has no dense blocks in qwen3moe and always normalizes the experts' shares",
}
# llama.cpp ignores Mistral's window, so only the tokens within it agree.
COMPARED_TOKENS = {"mistral": 24}


def llama_cpp_logits(llama_cpp, model, text, *options) -> tuple[list[int], np.ndarray]:
    output = model.with_suffix(".results")
    prompt = ("-f", text, "--no-escape")
    run(llama_cpp / "llama-results", "-m", model, *prompt, "-o", output, "-c", "512", "-t", "2", "-ngl", "0", *options)
    tensors = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(output).tensors}
    output.unlink()
    tokens = tensors["tokens"].tolist()
    return tokens, tensors["logits"].reshape(len(tokens), -1)


@pytest.mark.parametrize("name", [name for name in FIXTURE_NAMES if name not in BEYOND_LLAMA_CPP])
def test_llama_cpp_reads_converted_fixtures(puna, llama_cpp, tmp_path, name):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    model = convert(puna, FIXTURES / name, "f32", tmp_path / "model.gguf")
    tokens, logits = llama_cpp_logits(
        llama_cpp, model, FIXTURES / "text.txt", "-fa", "off", "-ctk", "f32", "-ctv", "f32"
    )
    assert tokens == expected["tokens"].tolist()
    error = np.abs(logits[:, ::4] - expected["logits"])[: COMPARED_TOKENS.get(name)].max()
    print(f"{name}: largest error {error:.5f}")
    assert error < 0.01


def dequantized_model(folder, path) -> torch.nn.Module:
    """The folder's model in F32, with the file's weights as the gguf package names and decodes them."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    config = model.config
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[config.model_type.upper()], config.num_hidden_layers)
    for name, weight in model.named_parameters():
        tensor = stored.pop(names.get_name(name, try_suffixes=(".weight", ".bias")))
        values = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        if "q_proj" in name or "k_proj" in name:
            values = values.reshape(-1, config.head_dim // 2, 2, config.hidden_size).transpose(1, 2).flatten(0, 2)
        weight.data.copy_(values.T if ".c_" in name and values.dim() == 2 else values)
    assert not stored
    return model


def divergence(exact: np.ndarray, logits: np.ndarray) -> float:
    """The mean Kullback-Leibler divergence over the tokens."""
    wanted = log_softmax(exact)
    return float((np.exp(wanted) * (wanted - log_softmax(logits))).sum(-1).mean())


@pytest.fixture
def prepare(puna, outside_data, tmp_path):
    def write_files(repository: str):
        folder, text = download(repository), tmp_path / "text.txt"
        tokenizer = AutoTokenizer.from_pretrained(folder)
        # llama-results aborts unless its logits fill a multiple of 16 bytes.
        start = (outside_data / "text" / "wikitext-2-valid.txt").read_text()[:2500].strip()
        text.write_text(tokenizer.decode(tokenizer(start).input_ids[:480]))
        return folder, text, convert(puna, folder, "f32", tmp_path / "whole.gguf")

    yield write_files
    for path in tmp_path.glob("*.gguf"):
        path.unlink()


def compare_losses(build_folder, llama_cpp, folder, model, text) -> float:
    """puna's divergence from an F32 run of the same weights, over llama.cpp's."""
    tokens, ours = logits_of(build_folder, model, text, prefill=512)
    # From 32 tokens on, a build with BLAS multiplies in F32, which is not its quantized arithmetic.
    their_tokens, theirs = llama_cpp_logits(llama_cpp, model, text, "-ub", "16")
    assert tokens == their_tokens
    with torch.no_grad():
        exact = dequantized_model(folder, model)(torch.tensor([tokens])).logits[0].numpy()
    our_loss, their_loss = divergence(exact, ours), divergence(exact, theirs)
    print(f"{model.stem}, {len(tokens)} tokens: puna {our_loss:.6f}, llama.cpp {their_loss:.6f}")
    run(build_folder / "copy_gguf", model, model.with_stem("decoded"), "F32")
    decoded = logits_of(build_folder, model.with_stem("decoded"), text, prefill=512)[1]
    assert divergence(exact, decoded) < 1e-5, "the F32 run is not of the same model"
    return our_loss / their_loss


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_K_M"])
@pytest.mark.parametrize("repository", REAL_MODELS)
def test_quantized_arithmetic_loses_no_more_than_llama_cpp(build_folder, llama_cpp, prepare, repository, kind):
    folder, text, whole = prepare(repository)
    model = whole.with_stem(f"{repository.split('/')[1]} {kind}")
    run(llama_cpp / "llama-quantize", whole, model, kind, "2")
    assert compare_losses(build_folder, llama_cpp, folder, model, text) <= 1.1
