"""Models and adapters that a test makes for itself, and the weights in a GGUF file."""

import json
import shutil
from pathlib import Path

import gguf
import numpy as np
from model_runs import FIXTURES
from safetensors.numpy import load_file, save_file

WIDTH = 256
PLAIN_PRESETS = [
    *("Q8_0", "Q6_K", "Q5_K_M", "Q5_K_S", "Q5_1", "Q5_0", "Q4_K_M", "Q4_K_S", "Q4_1", "Q4_0", "IQ4_NL", "IQ4_XS"),
    *("MXFP4_MOE", "Q3_K_L", "Q3_K_M", "Q3_K_S", "IQ3_M", "IQ3_S", "Q2_K"),
]
CALIBRATED_PRESETS = ["IQ3_XS", "IQ3_XXS", "Q2_K_S", "IQ2_M", "IQ2_S", "IQ2_XS", "IQ2_XXS"]


def write_wide_model(folder: Path, blocks: int = 1, key_heads: int = 1, experts: int = 0, draw=None) -> Path:
    """A llama whose rows are whole blocks of every type. `draw` gives a matrix of a shape, at any scale."""
    draw = draw or np.random.default_rng(0).standard_normal
    shutil.copytree(FIXTURES / "llama", folder, ignore=shutil.ignore_patterns("*.safetensors", "config*"))
    shapes = {"model.embed_tokens": 272, "lm_head": 272}
    norms = ["model.norm"]
    for block in range(blocks):
        rows = {"self_attn.q_proj": WIDTH, "self_attn.o_proj": WIDTH}
        rows |= dict.fromkeys(["self_attn.k_proj", "self_attn.v_proj"], 64 * key_heads)
        if experts:
            rows["block_sparse_moe.gate"] = experts
            rows |= {f"block_sparse_moe.experts.{each}.w{part}": WIDTH for each in range(experts) for part in "123"}
        else:
            rows |= {f"mlp.{part}_proj": WIDTH for part in ("gate", "up", "down")}
        shapes |= {f"model.layers.{block}.{name}": count for name, count in rows.items()}
        norms += [f"model.layers.{block}.{name}_layernorm" for name in ("input", "post_attention")]
    tensors = {f"{name}.weight": np.ones(WIDTH) for name in norms}
    for name, count in shapes.items():
        values = draw((count, WIDTH))
        tensors[f"{name}.weight"] = values / values.std() * (1 if "embed" in name else WIDTH**-0.5)
    save_file(
        {name: values.astype(np.float16, order="C") for name, values in tensors.items()}, folder / "model.safetensors"
    )
    config = {"model_type": "llama", "vocab_size": 272, "hidden_size": WIDTH, "intermediate_size": WIDTH}
    config |= {"num_hidden_layers": blocks, "num_attention_heads": 4, "num_key_value_heads": key_heads}
    config |= {"max_position_embeddings": 512, "rms_norm_eps": 1e-5, "tie_word_embeddings": False}
    if experts:
        config |= {"model_type": "mixtral", "num_local_experts": experts, "num_experts_per_tok": 2}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def write_adapter(model: Path, folder: Path, modules: list[str], seed: int = 0, **settings) -> Path:
    """A PEFT folder of rank 4. Beside it, `merged` is the model with the adapter added to its weights."""
    random = np.random.default_rng(seed)
    weights = load_file(model / "model.safetensors")
    tensors = {}
    for module in modules:
        weight = weights[f"{module}.weight"].astype(np.float32)
        is_table = module.endswith(("embed_tokens", "wte"))
        is_turned = is_table or ".c_" in module
        rows, columns = weight.T.shape if is_turned else weight.shape
        down = random.normal(0, 0.3, (4, columns)).astype(np.float32)
        up = random.normal(0, 0.2 * weight.std(), (rows, 4)).astype(np.float32)
        halves = ("lora_embedding_A", "lora_embedding_B") if is_table else ("lora_A.weight", "lora_B.weight")
        tensors |= {
            f"base_model.model.{module}.{half}": values for half, values in zip(halves, (down, up), strict=True)
        }
        weights[f"{module}.weight"] = weight + 1.5 * ((up @ down).T if is_turned else up @ down)
    folder.mkdir(parents=True)
    save_file(tensors, folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "r": 4, "lora_alpha": 6} | settings))
    merged = shutil.copytree(model, folder.with_name("merged"), dirs_exist_ok=True)
    save_file({name: np.asarray(values, order="C") for name, values in weights.items()}, merged / "model.safetensors")
    return folder


def types_of(path: Path) -> dict[str, str]:
    return {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}


def weights_of(path: Path) -> dict[str, np.ndarray]:
    tensors = gguf.GGUFReader(path).tensors
    return {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type).astype(np.float64) for tensor in tensors}


def squared_error(exact: dict[str, np.ndarray], path: Path) -> float:
    """As a share of the matrices' energy, each of which counts alike."""
    rounded = weights_of(path)
    shares = [
        ((rounded[name] - values) ** 2).sum() / (values**2).sum() for name, values in exact.items() if values.ndim > 1
    ]
    return float(np.mean(shares))
