"""Write the tiny random embedders and rerankers in embedders/, with what transformers gives for TEXTS.

    make_embedders.py [NAME ...]      (needs torch and transformers)

expected.json has a vector for each text, or its score against the first text.
"""

import itertools
import json
import shutil
import sys
from pathlib import Path

import torch
import transformers
from make_fixtures import CONFIGS, TEXT, VOCABULARY, randomize, write_tokenizer
from safetensors.torch import save_file
from tokenizers import Tokenizer, processors

FOLDER = Path(__file__).parent / "embedders"
TEXTS = ["the river", "Ünïcödé 雪", " ".join(TEXT.split()) * 3]
ENCODER = VOCABULARY | {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 512,
    "layer_norm_eps": 0.01,
    "pad_token_id": 1,
    "num_labels": 1,
}
ROBERTA = ENCODER | {"model_type": "xlm-roberta", "type_vocab_size": 1}
MODERN = ENCODER | {
    "model_type": "modernbert",
    "num_hidden_layers": 4,
    "local_attention": 10,
    "norm_eps": 0.01,
    "cls_token_id": 0,
    "sep_token_id": 0,
}
# The widths after each of sentence-transformers' projections.
PROJECTIONS = {"gemma-embedding": (64, 32)}
# The settings, and the pooling mode, or none for a reranker.
MODELS = {
    "bert": (ENCODER | {"model_type": "bert"}, "mean_tokens"),
    "bert-rank": (ENCODER | {"model_type": "bert"}, None),
    "xlm-roberta": (ROBERTA, "cls_token"),
    "xlm-roberta-rank": (ROBERTA, None),
    "nomic-bert": (ENCODER | {"model_type": "nomic_bert"}, "mean_tokens"),
    "modern-bert": (MODERN, "mean_tokens"),
    "modern-bert-rank": (MODERN | {"classifier_pooling": "mean"}, None),
    "modern-bert-first-rank": (
        MODERN | {"hidden_activation": "silu", "norm_bias": True, "global_attn_every_n_layers": 2},
        None,
    ),
    "gemma-embedding": (CONFIGS["gemma3"] | {"use_bidirectional_attention": True, "sliding_window": 10}, "mean_tokens"),
    "qwen3": (CONFIGS["qwen3"] | {"tie_word_embeddings": False}, "lasttoken"),
}


def write_modules(folder: Path, mode: str, projections: list[torch.Tensor]) -> None:
    modules = [("", "Transformer"), ("1_Pooling", "Pooling")]
    for number, weight in enumerate(projections, 2):
        module = folder / f"{number}_Dense"
        module.mkdir()
        (module / "config.json").write_text(
            json.dumps({"activation_function": "torch.nn.modules.linear.Identity"}) + "\n"
        )
        save_file({"linear.weight": weight.half()}, module / "model.safetensors")
        modules.append((module.name, "Dense"))
    listed = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules]
    (folder / "modules.json").write_text(json.dumps(listed) + "\n")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{mode}": True}) + "\n")


@torch.no_grad()
def write_model(name: str, settings: dict, mode: str | None) -> None:
    folder = FOLDER / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_tokenizer(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    second = settings.get("type_vocab_size", 2) - 1
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<|im_start|> $A <|im_end|>",
        pair=f"<|im_start|> $A <|im_end|> $B:{second} <|im_end|>:{second}",
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in ("<|im_start|>", "<|im_end|>")],
    )
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    torch.manual_seed(1)
    kind = transformers.AutoModel if mode else transformers.AutoModelForSequenceClassification
    model = kind.from_config(transformers.AutoConfig.for_model(**settings), attn_implementation="eager").eval()
    randomize(model)
    widths = (model.config.hidden_size, *PROJECTIONS.get(name, ()))
    projections = [
        (torch.randn(rows, columns) / columns**0.5).half().float() for columns, rows in itertools.pairwise(widths)
    ]
    expected = {}
    for text in TEXTS:
        encoding = tokenizer.encode(text) if mode else tokenizer.encode(TEXTS[0], text)
        segments = (
            {}
            if mode or settings["model_type"] == "modernbert"
            else {"token_type_ids": torch.tensor([encoding.type_ids])}
        )
        rows = model(torch.tensor([encoding.ids]), **segments)[0][0]
        pooled = {"mean_tokens": rows.mean(0), "cls_token": rows[0], "lasttoken": rows[-1], None: rows}[mode]
        for weight in projections:
            pooled = weight @ pooled
        expected[text] = [round(value, 6) for value in pooled.tolist()]
    model.half().save_pretrained(folder)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    if mode:
        write_modules(folder, mode, projections)


if __name__ == "__main__":
    for model_name in sys.argv[1:] or MODELS:
        write_model(model_name, *MODELS[model_name])
