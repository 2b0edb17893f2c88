"""A published model with experts against transformers, whole and split."""

import numpy as np
import torch
from model_runs import MODEL_TESTS, download, log_softmax, logits_of
from rank_runs import finish, mpirun
from transformers import AutoModelForCausalLM

GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"


def test_log_probabilities(build_folder):
    folder = download(GRANITE)
    tokens, logits = logits_of(build_folder, folder, MODEL_TESTS / "real" / "text.txt", prefill=150)
    with torch.no_grad():
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        expected = log_softmax(model(torch.tensor([tokens])).logits[0].numpy())
    divergence = (np.exp(expected) * (expected - log_softmax(logits))).sum(-1)
    print(f"{len(tokens)} tokens: mean KL divergence {divergence.mean():.2g}, largest {divergence.max():.2g}")
    # Rounding can tip a near tie between two experts, so single tokens may differ by more.
    assert divergence.mean() < 1e-4


def test_three_ranks_give_the_reply_of_one(puna):
    question = ("run", download(GRANITE), "-p", "Why is the sky blue?", "--temp", "0", "-n", "32", "-c", "256")
    expected = finish(puna, *question).stdout
    assert "scatter" in expected
    for mode in ("layer", "tensor"):
        assert finish(*mpirun(3), puna, *question, "-sm", mode).stdout == expected
