"""Write the tiny random vision models in sighted/, with the logits that transformers gives for two image files.

    make_sighted.py [NAME...]      (needs torch, torchvision and transformers)

Each is a Hugging Face folder with one more file, expected.safetensors: the "tokens" of a chat, with -1 in the images'
places, and for each of the last ones the "logits" of every fourth entry of the vocabulary.
"""

import copy
import itertools
import json
import shutil
import sys
import zlib
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps
from safetensors.torch import save_file
from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).parents[1] / "models"))
import fixture_configs as text  # noqa: E402
from make_fixtures import STRIDE, Margins, randomize, write_tokenizer  # noqa: E402

SIGHTED = Path(__file__).parent / "sighted"
TEXTS = ["Look:", "and then", "What is in them?"]
COMPARED = 24

ENCODER = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
COLOURS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.3, 0.4, 0.5]}
QWEN_ENCODER = {"hidden_size": 16, "intermediate_size": 24, "depth": 3, "num_heads": 2, "out_hidden_size": 32}
QWEN_TOKENS = {"vision_start": "<|vision_start|>", "vision_end": "<|vision_end|>", "image": "<|image_pad|>"}
QWEN_PROCESSOR = COLOURS | {"patch_size": 4, "size": {"shortest_edge": 12 * 64, "longest_edge": 60 * 64}}
IN_TURN = {"rope_scaling": {"rope_type": "default", "mrope_section": [4, 2, 2], "mrope_interleaved": True}}
THIRD = QWEN_ENCODER | {"patch_size": 4, "num_position_embeddings": 25, "deepstack_visual_indexes": [0, 1]}
GEMMA4_ENCODER = ENCODER | {"num_key_value_heads": 2, "head_dim": 8, "patch_size": 2, "position_embedding_size": 210}
SMOL_TOKENS = {"fake_image": "<fake_token_around_image>", "global_image": "<global-img>", "image": "<image>"}
GEMMA3_TOKENS = {"boi": "<start_of_image>", "eoi": "<end_of_image>", "image": "<image_soft_token>"}
GEMMA4_TOKENS = {"boi": "<|image>", "eoi": "<image|>", "image": "<|image|>"}
GEMMA4_TOKENS |= {"boa": "<|audio>", "eoa": "<audio|>", "audio": "<|audio|>"}


def qwen(kind, text_config, vision_config, processor="Qwen3VL"):
    config = {"model_type": kind, "text_config": text_config, "vision_config": vision_config}
    mark = "<|vision_start|><|image_pad|><|vision_end|>"
    return config, QWEN_TOKENS, mark, processor, "Qwen2VL", QWEN_PROCESSOR


def gemma4(text_config, vision_config):
    config = {"model_type": "gemma4", "text_config": text_config | {"sliding_window": 80, "pad_token_id": 0}}
    config["vision_config"] = GEMMA4_ENCODER | vision_config
    return config, GEMMA4_TOKENS, "<|image|>", "Gemma4", "Gemma4", {"patch_size": 2, "max_soft_tokens": 70}


def without_type(config):
    return {key: value for key, value in config.items() if key != "model_type"}


# The settings, the control tokens, the template's mark, the two processors' names, and the image processor's settings.
MODELS = {
    "smolvlm": (
        {"model_type": "idefics3", "text_config": text.LLAMA, "scale_factor": 2}
        | {"vision_config": ENCODER | {"image_size": 16, "patch_size": 4}},
        SMOL_TOKENS,
        "<image>",
        "Idefics3",
        "Idefics3",
        COLOURS | {"size": {"longest_edge": 48}, "max_image_size": {"longest_edge": 16}},
    ),
    "gemma3": (
        {"model_type": "gemma3", "mm_tokens_per_image": 16}
        | {
            "text_config": text.GEMMA
            | {"sliding_window_pattern": 2, "num_hidden_layers": 3, "query_pre_attn_scalar": 16}
        }
        | {"vision_config": ENCODER | {"image_size": 32, "patch_size": 4, "vision_use_head": False}},
        GEMMA3_TOKENS,
        "<start_of_image>",
        "Gemma3",
        "Gemma3",
        COLOURS | {"size": {"height": 32, "width": 32}},
    ),
    "gemma4-small": gemma4(text.CONFIGS["gemma4"], {"use_clipped_linears": True}),
    "gemma4-large": gemma4(
        text.GEMMA4
        | {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2}
        | {"hidden_size_per_layer_input": 0, "use_bidirectional_attention": "vision"},
        {"standardize": True},
    ),
    "qwen25-vl": qwen(
        "qwen2_5_vl",
        text.NARROW
        | {"num_attention_heads": 2, "head_dim": 16, "rope_scaling": {"type": "mrope", "mrope_section": [2, 3, 3]}},
        QWEN_ENCODER | {"patch_size": 4, "window_size": 24, "fullatt_block_indexes": [1]},
        "Qwen2_5_VL",
    ),
    "qwen3-vl": qwen("qwen3_vl", text.DECODER | IN_TURN | {"num_hidden_layers": 3}, THIRD),
    "qwen3-vl-moe": qwen(
        "qwen3_vl_moe",
        without_type(text.EXPERTS) | IN_TURN | {"num_experts": 3, "moe_intermediate_size": 8},
        THIRD | {"deepstack_visual_indexes": [1]},
    ),
    "qwen35": qwen("qwen3_5", text.DELTA_NET | text.SECTIONS, THIRD | {"deepstack_visual_indexes": []}),
}


def write_images() -> None:
    """Patches of colour under some noise. The JPEG file is stored on its side."""
    random = np.random.default_rng(0)

    def picture(width, height):
        blots = Image.fromarray(random.integers(0, 256, (6, 6, 3), np.uint8)).resize((width, height))
        return Image.fromarray(np.clip(blots + random.normal(0, 20, (height, width, 3)), 0, 255).astype(np.uint8))

    picture(30, 19).save(SIGHTED / "wide.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(101, 67).save(SIGHTED / "tall.jpg", exif=exif)


def make_processor(folder: Path, name: str):
    _, tokens, mark, kind, image_kind, settings = MODELS[name]
    write_tokenizer(folder)
    backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    backend.add_special_tokens(list(tokens.values()))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token="<|endoftext|>",
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        extra_special_tokens={f"{role}_token": spelling for role, spelling in tokens.items()},
    )
    # SmolVLM's first template, which published files have, shows nothing of a content that is a string.
    plain = "" if name == "smolvlm" else "{% if message.content is string %}{{ message.content }}{% endif %}"
    template = (
        "{% for message in messages %}<|im_start|>{{ message.role }}\n" + plain + "{% for part in message.content %}"
        "{% if part.type == 'image' %}"
        + mark
        + "{% elif part.type == 'text' %}({{ part.text }}){% endif %}{% endfor %}"
        "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )
    images = getattr(transformers, f"{image_kind}ImageProcessorPil")(**settings)
    others = {"Idefics3": {"image_seq_len": 4}, "Gemma3": {"image_seq_length": 16}}.get(kind, {})
    if kind.startswith(("Qwen", "Gemma4")):
        others["video_processor"] = getattr(transformers, f"{kind.replace('2_5_', '2')}VideoProcessor")()
    if kind == "Gemma4":
        others["feature_extractor"] = transformers.Gemma4AudioFeatureExtractor()
    backend.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "chat_template.jinja").write_text(template)
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<|endoftext|>", "eos_token": "<|im_end|>"}))
    # Both are in use.
    if kind == "Gemma4":
        (folder / "processor_config.json").write_text(json.dumps({"image_processor": images.to_dict()}, indent=2))
    else:
        images.save_pretrained(folder)
    make = getattr(transformers, f"{kind}Processor")
    return make(image_processor=images, tokenizer=tokenizer, chat_template=template, **others)


@torch.no_grad()
def randomize_encoder(model: torch.nn.Module) -> None:
    for name, weight in [*model.named_parameters(), *model.named_buffers()]:
        if name.endswith(("_min", "_max")):
            weight.uniform_(1, 2).mul_(-1 if name.endswith("_min") else 1)
        elif name.endswith("std_scale"):
            weight.uniform_(0.5, 1.5)
        else:
            continue
        weight.copy_(weight.half())


def write_model(name: str) -> None:
    folder = SIGHTED / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    processor = make_processor(folder, name)
    ids = {role: processor.tokenizer.convert_tokens_to_ids(spelling) for role, spelling in MODELS[name][1].items()}
    settings = copy.deepcopy(MODELS[name][0]) | {"image_token_id": ids["image"]}
    config = transformers.AutoConfig.for_model(**settings)

    images = [ImageOps.exif_transpose(Image.open(SIGHTED / file)) for file in ("wide.png", "tall.jpg")]
    first, second, third = ({"type": "text", "text": words} for words in TEXTS)
    chat = [{"role": "user", "content": [first, {"type": "image"}, second, {"type": "image"}, third]}]
    prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
    inputs = processor(text=[prompt], images=[images], return_tensors="pt")
    for seed in itertools.count(zlib.crc32(name.encode())):
        torch.manual_seed(seed)
        model = transformers.AutoModelForImageTextToText.from_config(config, attn_implementation="eager").eval()
        randomize(model)
        randomize_encoder(model)
        with torch.no_grad(), Margins() as margins:
            logits = model(**inputs, use_cache=False).logits[0]
        if margins.least > 0.005:
            break
    model.half().save_pretrained(folder)
    tokens = inputs["input_ids"][0].masked_fill(inputs["input_ids"][0] == ids["image"], -1)
    expected = {"tokens": tokens.float(), "logits": logits[-COMPARED:, ::STRIDE].contiguous()}
    save_file(expected, folder / "expected.safetensors")
    print(
        f"{name}: {len(tokens)} tokens, {(tokens < 0).sum()} of images, logits with a deviation of {logits.std():.2f}"
    )


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    SIGHTED.mkdir(exist_ok=True)
    if not sys.argv[1:]:
        write_images()
    for model_name in sys.argv[1:] or MODELS:
        write_model(model_name)
