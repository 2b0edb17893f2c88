"""Write the tiny random checkpoints in fixtures/, with the logits that transformers gives for them.

    make_fixtures.py [NAME...]      (needs torch and transformers)

Each is a Hugging Face folder as transformers saves it, with two more files:

    config.old.json       the same settings, spelled as in the models published before transformers 5
    expected.safetensors  "tokens" of text.txt, and for each the "logits" of every fourth entry of the vocabulary

There are more such entries than a model is wide, so they determine its whole last hidden state.
"""

import copy
import itertools
import json
import shutil
import sys
import zlib
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

FIXTURES = Path(__file__).parent / "fixtures"
TEXT = (FIXTURES / "text.txt").read_text()
STRIDE = 4
CONTROL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
MERGES = [("t", "h"), ("th", "e"), ("i", "n"), ("e", "r"), ("a", "n"), ("Ġ", "the")]
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

# More rows than tokens, as in real models. Epsilons are large and bases small, so that both move the logits.
VOCABULARY = {"vocab_size": 272, "bos_token_id": 262, "eos_token_id": 264, "pad_token_id": None}
DECODER = VOCABULARY | {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 512,
    "rms_norm_eps": 0.01,
    "rope_theta": 500.0,
}
LLAMA = DECODER | {"model_type": "llama"}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
GEMMA = DECODER | {
    "model_type": "gemma3_text",
    "intermediate_size": 32,
    "sliding_window": 20,
    "rope_local_base_freq": 50.0,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
}
EXPERTS = DECODER | {
    "model_type": "qwen3_moe",
    "num_experts": 6,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
}

CONFIGS = {
    "llama": LLAMA,
    "llama-linear": LLAMA
    | {"rope_scaling": {"type": "linear", "factor": 4.0}, "attention_bias": True, "mlp_bias": True},
    "llama-llama3": LLAMA
    | {
        "tie_word_embeddings": True,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 6.0,
            "original_max_position_embeddings": 128,
        },
    },
    "llama-yarn": LLAMA | {"rope_scaling": YARN | {"attention_factor": 1.3}},
    "mistral": DECODER | {"model_type": "mistral", "sliding_window": 24},
    "qwen2": DECODER
    | {
        "model_type": "qwen2",
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "sliding_window": 8,
        "use_sliding_window": False,
        "rope_scaling": YARN,
    },
    "qwen2-window": DECODER
    | {
        "model_type": "qwen2",
        "sliding_window": 33,
        "use_sliding_window": True,
        "max_window_layers": 1,
        "rope_scaling": YARN | {"beta_fast": 4.0, "beta_slow": 2.0, "mscale": 2.0, "mscale_all_dim": 0.5},
    },
    "qwen3": DECODER | {"model_type": "qwen3", "head_dim": 32, "tie_word_embeddings": True},
    "qwen3moe": EXPERTS | {"norm_topk_prob": True},
    "qwen3moe-fused": EXPERTS | {"norm_topk_prob": False, "mlp_only_layers": [0]},
    "gpt2": VOCABULARY
    | {"model_type": "gpt2", "n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 512, "layer_norm_epsilon": 0.01},
    "gemma3": GEMMA | {"num_hidden_layers": 6, "query_pre_attn_scalar": 16, "final_logit_softcapping": 5.0},
    "gemma3-multimodal": {
        "model_type": "gemma3",
        "text_config": GEMMA | {"num_hidden_layers": 3, "sliding_window_pattern": 2, "query_pre_attn_scalar": 9},
        "vision_config": {
            "model_type": "siglip_vision_model",
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "image_size": 4,
            "patch_size": 2,
            "vision_use_head": False,
        },
        "mm_tokens_per_image": 4,
    },
    "mamba2": VOCABULARY
    | {
        "model_type": "mamba2",
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_heads": 4,
        "head_dim": 16,
        "state_size": 16,
        "n_groups": 2,
        "layer_norm_epsilon": 0.01,
    },
}


def write_tokenizer(folder: Path) -> list[int]:
    """A byte-level BPE with GPT-2's pre-tokenizer. Returns the tokens of the text."""
    spellings = sorted(pre_tokenizers.ByteLevel.alphabet()) + [left + right for left, right in MERGES]
    tokenizer = Tokenizer(models.BPE({spelling: index for index, spelling in enumerate(spellings)}, MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(CONTROL_TOKENS)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    settings = {"bos_token": CONTROL_TOKENS[0], "eos_token": CONTROL_TOKENS[2], "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n")
    return tokenizer.encode(TEXT).ids


@torch.no_grad()
def randomize(model: torch.nn.Module) -> None:
    """Far from transformers' initial values, at which most layers do next to nothing. All are exact in F16."""
    for name, weight in model.named_parameters():
        if name.endswith(("A_log", "dt_bias")):
            weight.uniform_(-3, 0)
        elif name.endswith("bias"):
            weight.normal_(0, 0.3)
        elif weight.dim() == 1:
            weight.add_(torch.rand_like(weight) - 0.5)
        elif any(part in name for part in ("embed", "wte", "wpe")):
            weight.normal_(0, 0.3)
        else:
            fan_in = weight.shape[0 if ".c_" in name else -1]
            weight.normal_(0, (1.4 if "q_proj" in name or "k_proj" in name else 1) * fan_in**-0.5)
        weight.copy_(weight.half())


@torch.no_grad()
def run(model: torch.nn.Module, tokens: list[int]) -> tuple[torch.Tensor, float]:
    """The logits, and the least margin by which a router chose an expert."""
    margins = [float("inf")]

    def measure(router, inputs, _):
        ranked = (inputs[0] @ router.weight.T).topk(router.top_k + 1).values
        margins.append((ranked[..., -2] - ranked[..., -1]).min().item())

    for name, module in model.named_modules():
        if name.endswith("mlp.gate"):
            module.register_forward_hook(measure)
    return model.eval()(torch.tensor([tokens]), use_cache=False).logits[0], min(margins)


def write_fixture(name: str) -> None:
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    tokens = write_tokenizer(folder)
    config = transformers.AutoConfig.for_model(**copy.deepcopy(CONFIGS[name]))
    for seed in itertools.count(zlib.crc32(name.encode())):
        torch.manual_seed(seed)
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
        randomize(model)
        logits, margin = run(model, tokens)
        if margin > 0.015:  # so that no device's rounding picks another expert
            break
    model.half().save_pretrained(folder, save_original_format=not name.endswith("fused"))
    (folder / "config.old.json").write_text(json.dumps(CONFIGS[name], indent=2) + "\n")
    expected = {"tokens": torch.tensor(tokens, dtype=torch.float32), "logits": logits[:, ::STRIDE].contiguous()}
    save_file(expected, folder / "expected.safetensors")
    print(f"{name}: {len(tokens)} tokens, logits with a deviation of {logits.std():.2f}")


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    for fixture in sys.argv[1:] or CONFIGS:
        write_fixture(fixture)
