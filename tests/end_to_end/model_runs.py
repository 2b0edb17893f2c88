"""Running models and converting them, for the tests that compare their numbers."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download

MODEL_TESTS = Path(__file__).resolve().parents[1] / "models"
FIXTURES = MODEL_TESTS / "fixtures"
FIXTURE_NAMES = sorted(path.name for path in FIXTURES.iterdir() if path.is_dir())
EMBEDDERS = MODEL_TESTS / "embedders"
REAL_MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]


def run(*command, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def download(repository: str) -> Path:
    patterns = ["*config.json", "tokenizer.json", "model.safetensors", "modules.json"]
    return Path(snapshot_download(repository, allow_patterns=patterns, ignore_patterns=["onnx/*", "openvino/*"]))


def convert(puna: Path, folder: Path, kind: str, output: Path) -> Path:
    run(puna, "convert", folder, "--outtype", kind, "--outfile", output)
    return output


def logits_of(build_folder: Path, model: Path, text: Path, prefill: int) -> tuple[list[int], np.ndarray]:
    """The tokens of the text and their logits: the first `prefill` from one step, and the rest decoded one by one."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "logits"
        tokens = [int(word) for word in run(build_folder / "logits", model, text, str(prefill), output).split()]
        return tokens, np.fromfile(output, np.float32).reshape(len(tokens), -1)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
