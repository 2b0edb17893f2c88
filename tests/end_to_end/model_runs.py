"""Running models and converting them, for the tests that compare their numbers."""

import re
import subprocess
import tempfile
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download, list_repo_files
from huggingface_hub.utils import filter_repo_objects

MODEL_TESTS = Path(__file__).resolve().parents[1] / "models"
FIXTURES = MODEL_TESTS / "fixtures"
FIXTURE_NAMES = sorted(path.name for path in FIXTURES.iterdir() if path.is_dir())
EMBEDDERS = MODEL_TESTS / "embedders"
SIGHTED = MODEL_TESTS.parent / "runtime" / "sighted"
REAL_MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]


def run(*command, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def failure(*command, **options) -> tuple[int, str]:
    """The status and the one line of a command that fails."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1, done.stderr
    return done.returncode, done.stderr


def settings_of(path: Path) -> dict:
    return {name: field.contents() for name, field in gguf.GGUFReader(path).fields.items()}


def download(repository: str, patterns=("*config.json", "tokenizer.json", "model.safetensors", "modules.json")) -> Path:
    """File by file, since a mirror may list only the main branch, and not its commit."""
    names = list(
        filter_repo_objects(
            list_repo_files(repository), allow_patterns=list(patterns), ignore_patterns=["onnx/*", "openvino/*"]
        )
    )
    paths = [hf_hub_download(repository, name) for name in names]
    return Path(paths[0].removesuffix(names[0]))


def convert(puna: Path, folder: Path, kind: str, output: Path, *flags: str) -> Path:
    run(puna, "convert", folder, "--outtype", kind, "--outfile", output, *flags)
    return output


def logits_of(build_folder: Path, model: Path, text: Path, prefill: int, adapters=()) -> tuple[list[int], np.ndarray]:
    """The tokens of the text and their logits: the first `prefill` from one step, and the rest decoded one by one."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "logits"
        *tokens, width = map(int, run(build_folder / "logits", model, text, str(prefill), output, *adapters).split())
        return tokens, np.fromfile(output, np.float32).reshape(-1, width)


def llama_cpp_logits(llama_cpp, model, text, *options) -> tuple[list[int], np.ndarray]:
    output = model.with_suffix(".results")
    prompt = ("-f", text, "--no-escape")
    run(llama_cpp / "llama-results", "-m", model, *prompt, "-o", output, "-c", "512", "-t", "2", "-ngl", "0", *options)
    tensors = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(output).tensors}
    output.unlink()
    tokens = tensors["tokens"].tolist()
    return tokens, tensors["logits"].reshape(len(tokens), -1)


def with_scale_tensors(path: Path) -> Path:
    """A copy of an F32 file in the manner of NVFP4 ones: each projection is stored over a scale of its own."""
    reader, copy = gguf.GGUFReader(path), path.with_stem("scaled")
    writer = gguf.GGUFWriter(copy, reader.fields["general.architecture"].contents())
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.architecture")) and field.contents() != []:
            writer.add_key_value(key, field.contents(), *field.types)
    random = np.random.default_rng(0)
    for tensor in reader.tensors:
        values = np.array(tensor.data)
        if (
            re.fullmatch(r"blk\.\d+\.(attn_\w+|ffn_\w+(?<!_inp)|ssm_in|ssm_out)\.weight", tensor.name)
            and values.ndim > 1
        ):
            scales = random.uniform(0.01, 0.1, (*values.shape[:-2], 1, 1)).astype(np.float32)
            values /= scales
            writer.add_tensor(tensor.name.replace("weight", "scale"), scales.ravel())
            writer.add_tensor(tensor.name.replace("weight", "input_scale"), 7 * scales.ravel())
        writer.add_tensor(tensor.name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return copy


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
