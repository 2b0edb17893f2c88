"""Published models against what transformers gave for them, which tests/models/make_expectations.py stores."""

import json

import numpy as np
import pytest
from model_runs import MODEL_TESTS, REAL_MODELS, convert, download, log_softmax, logits_of

SMOLLM, GPT2 = REAL_MODELS


@pytest.mark.parametrize(
    ("repository", "converted_to", "expectation", "tolerance"),
    [
        (SMOLLM, "f32", "smollm2", 0.01),
        (SMOLLM, None, "smollm2", 0.1),
        (GPT2, None, "gpt2", 0.01),
        (GPT2, "bf16", "gpt2-bf16", 0.1),
    ],
    ids=["smollm2-f32-gguf", "smollm2-bf16-folder", "gpt2-f32-folder", "gpt2-bf16-gguf"],
)
@pytest.mark.heavy
def test_tokens_and_log_probabilities(puna, build_folder, tmp_path, repository, converted_to, expectation, tolerance):
    stored = MODEL_TESTS / "real" / f"{expectation}.jsonl"
    expected = [json.loads(line) for line in stored.read_text().splitlines()]
    model = download(repository)
    if converted_to:
        model = convert(puna, model, converted_to, tmp_path / "model.gguf")
    tokens, logits = logits_of(build_folder, model, MODEL_TESTS / "real" / "text.txt", prefill=len(expected) - 40)
    (tmp_path / "model.gguf").unlink(missing_ok=True)

    assert tokens == [row["token"] for row in expected]
    found = np.take_along_axis(log_softmax(logits), np.array([row["next"] for row in expected]), axis=1)
    error = np.abs(found - [row["log_probabilities"] for row in expected])
    print(f"{len(tokens)} tokens: largest error {error.max():.4f}, of the likeliest {error[:, 0].max():.4f}")
    assert error.max() < tolerance
