"""Write the tiny random checkpoints in fixtures/, with the logits that transformers gives for them.

    make_fixtures.py [NAME...]      (needs torch and transformers)

Each is a Hugging Face folder as transformers saves it, with two more files:

    config.old.json       the same settings, spelled as in the models published before transformers 5
    expected.safetensors  "tokens" of text.txt, and for each the "logits" of every fourth entry of the vocabulary

There are more such entries than a model is wide, so they determine its whole last hidden state. A model with an
encoder has logits from the token that starts its reply on. One with a head for drafts has its "head_logits" too.
"""

import copy
import itertools
import json
import re
import shutil
import sys
import zlib
from pathlib import Path

import torch
import transformers
from draft_heads import make_head
from fixture_configs import CONFIGS
from safetensors.torch import load_file, save_file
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
BOUNDED = {r"experts\.gate|experts\.up": 6, r"experts\.down": 0.02}  # so that the bounds are reached
FACTORS = {
    "deepseek_v4": BOUNDED,
    "hy_v4": BOUNDED,
    "t5": {r"\.q\.": 0.3, r"decoder\.final": 4},  # it does not scale its scores, and scales its logits down
    "zamba2": {"q_proj|adapter|linear": 0.25, "out_proj": 0.4},  # with a tiny epsilon, its norms amplify rounding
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
    for name, weight in [*model.named_parameters(), *model.named_buffers()]:
        if any(
            part in name
            for part in ("rotary", "embed_scale", "mup_vector", "_rms", "put_min", "put_max", "position_ids")
        ):
            continue
        if name.endswith("tid2eid"):
            weight.copy_(torch.rand(len(weight), model.config.num_local_experts).argsort()[:, : weight.shape[1]])
        elif name.endswith(("A_log", "dt_bias")):
            weight.uniform_(-3, 0)
        elif name.endswith(("correction_bias", "expert_bias")):
            weight.normal_(0, 0.1)
        elif name.endswith("bias"):
            weight.normal_(0, 0.3)
        elif name.endswith("q_norm.weight") and model.config.model_type.startswith("gemma4"):  # it has no other scale
            weight.uniform_(0.2, 0.6)
        elif weight.dim() == 1:
            weight.add_(torch.rand_like(weight) - 0.5)
        elif name.endswith("router.proj.weight"):  # Gemma 4 scales its input down
            weight.normal_(0, 1)
        elif any(part in name for part in ("embed", "wte", "wpe", "shared.weight")):
            weight.normal_(0, 0.3)
        else:
            fan_in = weight.shape[0 if ".c_" in name else -1]
            weight.normal_(0, (1.4 if "q_proj" in name or "k_proj" in name else 1) * fan_in**-0.5)
        for pattern, factor in FACTORS.get(model.config.model_type, {}).items():
            if re.search(pattern, name):
                weight.mul_(factor)
        weight.copy_(weight.half())


class Margins(torch.overrides.TorchFunctionMode):
    """Notes by how little any choice of the best few was made."""

    def __init__(self) -> None:
        super().__init__()
        self.least = float("inf")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function.__name__ == "topk":
            values, count = args[0], kwargs["k"] if "k" in kwargs else args[1]
            if count < values.shape[-1]:
                # Shares of a softmax may be tiny, and are compared as their logits are.
                is_shares = bool(values.min() >= 0 and values.sum(-1).max() < 1.001)
                ranked = (values.log() if is_shares else values).topk(count + 1).values
                self.least = min(self.least, (ranked[..., -2] - ranked[..., -1]).nan_to_num(1).min().item())
        return function(*args, **kwargs)


@torch.no_grad()
def run(model: torch.nn.Module, tokens: list[int]) -> tuple[torch.Tensor, float]:
    """The logits, and the least margin by which a router chose an expert."""
    inputs = {"input_ids": torch.tensor([tokens])}
    if model.config.is_encoder_decoder:
        start = tokens.index(model.config.decoder_start_token_id)
        inputs = {"input_ids": torch.tensor([tokens[:start]]), "decoder_input_ids": torch.tensor([tokens[start:]])}
    with Margins() as margins:
        return model.eval()(**inputs, use_cache=False).logits[0], margins.least


@torch.no_grad()
def add_head(model: torch.nn.Module, tokens: list[int]) -> tuple[dict[str, torch.Tensor], torch.Tensor, float]:
    """The tensors of a new head, under their published names; its logits and margin."""
    head = make_head(model).eval()
    randomize(head)
    with Margins() as margins:
        logits = model.lm_head(head(model.model, torch.tensor([tokens])))[0]
    return {name: weight.half() for name, weight in head.published().items()}, logits, margins.least


def has_sigmoid(model: torch.nn.Module) -> bool:
    """A sigmoid's scores move at most a quarter as far as its logits."""
    return any(name.endswith(("correction_bias", "expert_bias")) for name in model.state_dict())


def write_fixture(name: str) -> None:
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    tokens = write_tokenizer(folder)
    config = transformers.AutoConfig.for_model(**copy.deepcopy(CONFIGS[name]))
    for seed in itertools.count(zlib.crc32(name.encode())):
        torch.manual_seed(seed)
        kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        model = kind.from_config(config, attn_implementation="eager")
        randomize(model)
        logits, margin = run(model, tokens)
        head, head_logits, head_margin = add_head(model, tokens) if name.endswith("-head") else ({}, None, margin)
        # So that no device's rounding picks another expert.
        if min(margin, head_margin) > (0.003 if has_sigmoid(model) else 0.015):
            break
    model.half().save_pretrained(folder, save_original_format=not name.endswith("fused"))
    (folder / "config.old.json").write_text(json.dumps(CONFIGS[name], indent=2) + "\n")
    expected = {"tokens": torch.tensor(tokens, dtype=torch.float32), "logits": logits[:, ::STRIDE].contiguous()}
    if head_logits is not None:
        save_file(load_file(folder / "model.safetensors") | head, folder / "model.safetensors", {"format": "pt"})
        expected["head_logits"] = head_logits[:, ::STRIDE].contiguous()
    save_file(expected, folder / "expected.safetensors")
    print(f"{name}: {len(tokens)} tokens, logits with a deviation of {logits.std():.2f}")


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    for fixture in sys.argv[1:] or CONFIGS:
        write_fixture(fixture)
