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


def copy_with_tokens(folder: Path, texts: list[str], control: list[str]) -> tuple[dict, range]:
    """Of the tiny llama, whose weights are still to be given rows for them. Returns its settings and their ids."""
    shutil.copytree(FIXTURES / "llama", folder, ignore=shutil.ignore_patterns("expected*"))
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    last = tokenizer["added_tokens"][-1]
    ids = range(last["id"] + 1, last["id"] + 1 + len(texts))
    for number, text in zip(ids, texts, strict=True):
        tokenizer["added_tokens"].append(last | {"id": number, "content": text, "special": text in control})
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    config = json.loads((folder / "config.json").read_text()) | {"vocab_size": ids.stop}
    (folder / "config.json").write_text(json.dumps(config))
    return config, ids


def write_random_model(folder: Path, markers: list[str]) -> Path:
    """Each marker is one control token."""
    config, _ = copy_with_tokens(folder, markers, markers)
    weights = load_file(folder / "model.safetensors")
    for name in ("model.embed_tokens.weight", "lm_head.weight"):
        weights[name] = np.resize(weights[name], (config["vocab_size"], config["hidden_size"]))
    save_file(weights, folder / "model.safetensors")
    return folder


def write_scripted_model(folder: Path, pieces: list[str], control: tuple[str, ...] = ()) -> Path:
    """Its layers add nothing, so each token's embedding alone picks the next."""
    config, ids = copy_with_tokens(folder, pieces + FILL_TOKENS, [*control, *FILL_TOKENS])
    weights = {name: np.zeros_like(values) for name, values in load_file(folder / "model.safetensors").items()}
    embeddings, head = np.zeros((2, ids.stop, config["hidden_size"]), np.float16)
    embeddings[:, 0] = 1
    for place, token in enumerate([*ids[: len(pieces)], config["eos_token_id"]]):
        head[token, place] = 10
        if token != config["eos_token_id"]:
            embeddings[token] = np.eye(config["hidden_size"])[place + 1]
    weights["model.norm.weight"] += 1
    save_file(weights | {"model.embed_tokens.weight": embeddings, "lm_head.weight": head}, folder / "model.safetensors")
    return folder
