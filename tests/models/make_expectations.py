"""Store in real/ what transformers makes of real/text.txt with each real model. Needs torch and transformers."""

import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

REAL = Path(__file__).parent / "real"


@torch.no_grad()
def write_expectation(name: str, repository: str, stored_type: torch.dtype) -> None:
    """A line for each token: its id, and the five likeliest next tokens with their F32 log-probabilities."""
    tokens = AutoTokenizer.from_pretrained(repository)((REAL / "text.txt").read_text()).input_ids
    model = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    for weight_name, weight in model.named_parameters():
        if weight.dim() == 2 and "wpe" not in weight_name:
            weight.copy_(weight.to(stored_type))
    top = model(torch.tensor([tokens])).logits[0].log_softmax(-1).topk(5)
    lines = [
        json.dumps({"token": token, "next": ids, "log_probabilities": [round(value, 4) for value in values]}) + "\n"
        for token, ids, values in zip(tokens, top.indices.tolist(), top.values.tolist(), strict=True)
    ]
    (REAL / f"{name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    write_expectation("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", torch.bfloat16)  # as it is published
    write_expectation("gpt2", "openai-community/gpt2", torch.float32)
    # Rounding GPT-2's matrices makes it another model, whose log-probabilities differ by up to 0.7.
    write_expectation("gpt2-bf16", "openai-community/gpt2", torch.bfloat16)
