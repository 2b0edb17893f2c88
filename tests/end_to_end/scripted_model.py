"""A model that answers any prompt with the same pieces, for tests that need to know what it will say."""

import json
import shutil
from pathlib import Path

import numpy as np
from model_runs import FIXTURES
from safetensors.numpy import load_file, save_file

FILL_TOKENS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>"]
THINKER = ["<think>", "\nIs 1 <", " 2? STOP", ".\n</th", "ink>\n\nYes", ", it is", " so. STOP", " Really."]
REASONING, ANSWER = "Is 1 < 2? STOP.", "Yes, it is so. STOP Really."


def write_scripted_model(folder: Path, pieces: list[str]) -> Path:
    """Its layers add nothing, so each token's embedding alone picks the next."""
    shutil.copytree(FIXTURES / "llama", folder, ignore=shutil.ignore_patterns("expected*"))
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    last = tokenizer["added_tokens"][-1]
    for index, text in enumerate(pieces + FILL_TOKENS):
        entry = {"id": last["id"] + 1 + index, "content": text, "special": text in FILL_TOKENS}
        tokenizer["added_tokens"].append(last | entry)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    size = tokenizer["added_tokens"][-1]["id"] + 1
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": size}))

    weights = {name: np.zeros_like(values) for name, values in load_file(folder / "model.safetensors").items()}
    embeddings, head = np.zeros((2, size, config["hidden_size"]), np.float16)
    embeddings[:, 0] = 1
    for place, token in enumerate([*range(last["id"] + 1, last["id"] + 1 + len(pieces)), config["eos_token_id"]]):
        head[token, place] = 10
        if token != config["eos_token_id"]:
            embeddings[token] = np.eye(config["hidden_size"])[place + 1]
    weights["model.norm.weight"] += 1
    save_file(weights | {"model.embed_tokens.weight": embeddings, "lm_head.weight": head}, folder / "model.safetensors")
    return folder
