"""Published T5 models, against transformers and llama.cpp."""

import numpy as np
import pytest
import torch
from model_runs import MODEL_TESTS, convert, download, log_softmax, logits_of, run
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MODELS = ["google/flan-t5-small", "google-t5/t5-small"]


@pytest.mark.parametrize("repository", MODELS)
def test_logits_past_the_reach_of_the_bias(build_folder, tmp_path, repository):
    folder, text = download(repository), (MODEL_TESTS / "real" / "text.txt").read_text()
    (tmp_path / "text.txt").write_text(f"summarize: {text}</s><pad>{text}")
    tokens, logits = logits_of(build_folder, folder, tmp_path / "text.txt", prefill=300)
    start = tokens.index(0)
    assert min(start, len(tokens) - start) > 128
    with torch.no_grad():
        model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32)
        expected = model(torch.tensor([tokens[:start]]), decoder_input_ids=torch.tensor([tokens[start:]])).logits[0]
    top = expected.log_softmax(-1).topk(5)
    error = np.abs(np.take_along_axis(log_softmax(logits), top.indices.numpy(), -1) - top.values.numpy()).max()
    print(f"{repository}: largest error {error:.4f} over {len(logits)} tokens")
    assert error < 0.05


@pytest.mark.parametrize("repository", MODELS)
def test_greedy_replies_are_those_of_both(puna, llama_cpp, tmp_path, repository):
    folder, prompt = download(repository), "translate English to German: The house by the lake is very old."
    tokenizer = AutoTokenizer.from_pretrained(folder)
    reply = AutoModelForSeq2SeqLM.from_pretrained(folder).generate(
        **tokenizer(prompt, return_tensors="pt"), max_new_tokens=40
    )
    expected = tokenizer.decode(reply[0], skip_special_tokens=True)
    model, flags = convert(puna, folder, "f32", tmp_path / "model.gguf"), ("-p", prompt, "--temp", "0", "-n", "40")
    assert run(puna, "run", model, *flags).strip() == expected
    assert expected in run(llama_cpp / "llama-completion", "-m", model, *flags, "-no-cnv", "-t", "2", "-ngl", "0")
