"""Write the RWKV folders in fixtures/, which transformers cannot run, with the tokens and logits that llama.cpp gives.

make_rwkv_fixtures.py PUNA LLAMA_CPP_FOLDER
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

sys.path.append(str(Path(__file__).parents[1] / "end_to_end"))

from model_runs import FIXTURES, convert, llama_cpp_logits

# llama.cpp's kernel for version 7 takes a head in runs of 32.
WIDTH, HEAD, WIDE, RANK, BLOCKS, TOKENS = 64, 32, 48, 8, 2, 272
WORDS = ["\n\n", "th", " the", " thin", "ña", b"u\xc3", "'\\", "\xa0", "\u200b"]
COMMON = {"hidden_size": WIDTH, "num_hidden_layers": BLOCKS, "vocab_size": TOKENS}
random = np.random.default_rng(7)


def matrix(rows: int, columns: int) -> np.ndarray:
    return random.normal(0, columns**-0.5, (rows, columns))


def shares(*outer: int) -> np.ndarray:
    return random.uniform(0, 1, (*outer, WIDTH))


def norms(*names: str) -> dict[str, np.ndarray]:
    weights = {f"{name}.weight": random.uniform(0.5, 1.5, WIDTH) for name in names}
    return weights | {f"{name}.bias": random.normal(0, 0.3, WIDTH) for name in names}


def sixth() -> tuple[dict, dict[str, np.ndarray]]:
    tensors = {"rwkv.embeddings.weight": matrix(TOKENS, WIDTH), "head.weight": matrix(TOKENS, WIDTH)}
    tensors |= norms("rwkv.blocks.0.pre_ln", "rwkv.ln_out")
    for block in range(BLOCKS):
        own = norms("ln1", "ln2", "attention.ln_x")
        own |= {f"attention.time_maa_{letter}": shares(1, 1) for letter in "xwkvrg"}
        own |= {
            f"attention.{name}.weight": matrix(WIDTH, WIDTH)
            for name in ("receptance", "key", "value", "gate", "output")
        }
        own |= {
            "attention.time_maa_w1": matrix(5 * RANK, WIDTH).T,
            "attention.time_maa_w2": random.normal(0, 0.1, (5, RANK, WIDTH)),
            "attention.time_decay": random.uniform(-4, 0, (1, 1, WIDTH)),
            "attention.time_decay_w1": matrix(RANK + 4, WIDTH).T,
            "attention.time_decay_w2": matrix(WIDTH, RANK + 4).T,
            "attention.time_faaaa": shares().reshape(-1, HEAD),
            "feed_forward.time_maa_k": shares(1, 1),
            "feed_forward.time_maa_r": shares(1, 1),
            "feed_forward.key.weight": matrix(WIDE, WIDTH),
            "feed_forward.value.weight": matrix(WIDTH, WIDE),
            "feed_forward.receptance.weight": matrix(WIDTH, WIDTH),
        }
        tensors |= {f"rwkv.blocks.{block}.{name}": weight for name, weight in own.items()}
    return {"model_type": "rwkv6", "head_size": HEAD, "head_size_divisor": 8, "layer_norm_epsilon": 0.01}, tensors


def seventh() -> tuple[dict, dict[str, np.ndarray]]:
    tensors = {"model.embeddings.weight": matrix(TOKENS, WIDTH), "lm_head.weight": matrix(TOKENS, WIDTH)}
    tensors |= norms("model.layers.0.pre_norm", "model.norm")
    for block in range(BLOCKS):
        own = norms("attn_norm", "ffn_norm", "attn.g_norm")
        own |= {f"attn.x_{letter}": shares(1, 1) for letter in "rwkvag"}
        own |= {f"attn.{letter}_proj.weight": matrix(WIDTH, WIDTH) for letter in "rkvo"}
        for rank, letter in enumerate("wagv" if block > 0 else "wag", RANK):
            own[f"attn.{letter}_lora.lora.0.weight"] = matrix(rank, WIDTH)
            own[f"attn.{letter}_lora.lora.2.weight"] = matrix(WIDTH, rank)
            if letter != "g":
                own[f"attn.{letter}_lora.lora.2.bias"] = random.normal(0, 1, WIDTH)
        own |= {
            "attn.k_k": shares(),
            "attn.k_a": shares(),
            "attn.r_k": matrix(WIDTH // HEAD, HEAD),
            "ffn.x_k": shares(),
        }
        own |= {"ffn.key.weight": matrix(WIDE, WIDTH), "ffn.value.weight": matrix(WIDTH, WIDE)}
        tensors |= {f"model.layers.{block}.{name}": weight for name, weight in own.items()}
    return {"model_type": "rwkv7", "head_dim": HEAD, "norm_eps": 2e-5, "hidden_act": "sqrelu"}, tensors


def write_fixture(config: dict, tensors: dict[str, np.ndarray], puna: Path, llama_cpp: Path) -> None:
    folder = FIXTURES / config["model_type"]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    words = [chr(byte) if byte < 128 else bytes([byte]) for byte in range(256)] + WORDS
    sizes = [len(word.encode() if isinstance(word, str) else word) for word in words]
    lines = [f"{index + 1} {word!r} {sizes[index]}\n" for index, word in enumerate(words)]
    (folder / "rwkv_vocab_v20230424.txt").write_text("".join(lines))
    for name in ("config.json", "config.old.json"):
        (folder / name).write_text(json.dumps(config | COMMON, indent=2) + "\n")
    save_file(
        {name: np.ascontiguousarray(weight, np.float16) for name, weight in tensors.items()},
        folder / "model.safetensors",
    )
    with tempfile.TemporaryDirectory() as scratch:
        model = convert(puna, folder, "f32", Path(scratch, "model.gguf"))
        tokens, logits = llama_cpp_logits(llama_cpp, model, FIXTURES / "text.txt")
    save_file(
        {"tokens": np.array(tokens, np.float32), "logits": logits[:, ::4].copy()}, folder / "expected.safetensors"
    )
    print(f"{folder.name}: {len(tokens)} tokens, logits with a deviation of {logits.std():.2f}")


if __name__ == "__main__":
    for version in (sixth, seventh):
        write_fixture(*version(), Path(sys.argv[1]), Path(sys.argv[2]))
