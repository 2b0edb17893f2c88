"""llama.cpp reads the tokenizers that puna writes, and `puna tokenize` prints what llama-tokenize prints."""

import json
import subprocess
from pathlib import Path

import gguf
import pytest
from model_runs import download
from tokenizer_cases import BYTE_FAMILIES, SAMPLES, byte_tokenizer, save
from tokenizers import Tokenizer, models, normalizers

# llama.cpp neither normalizes nor knows every script's letter case, so this is the text on which it can agree.
TEXT = "\n".join(SAMPLES[index] for index in (2, 3, 9, 10, 15))


def output_of(*command) -> bytes:
    return subprocess.run(command, input=b"[]", capture_output=True, check=True).stdout


def assert_read_by_llama_cpp(folder: Path, build_folder: Path, llama_cpp: Path, tmp_path: Path):
    copy = tmp_path / "copy.gguf"
    output_of(build_folder / "tokenize_texts", folder, copy)
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    ids = output_of(
        llama_cpp / "llama-tokenize",
        "-m",
        copy,
        "-p",
        TEXT,
        "--no-escape",
        "--no-bos",
        "--ids",
    )
    assert json.loads(ids) == reference.encode(TEXT, add_special_tokens=False).ids


@pytest.mark.parametrize(
    "repository",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "openai-community/gpt2",
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "google-t5/t5-small",
    ],
)
def test_llama_cpp_reads_real_tokenizer(repository, build_folder, llama_cpp, tmp_path):
    folder = download(repository, ["*config.json", "*token*.json"])
    assert_read_by_llama_cpp(folder, build_folder, llama_cpp, tmp_path)


@pytest.mark.parametrize("name", ["llama-bpe", "qwen2", "deepseek-v3"])
def test_llama_cpp_reads_trained_tokenizer(name, build_folder, llama_cpp, tmp_path):
    folder = save(byte_tokenizer(*BYTE_FAMILIES[name]), tmp_path)
    assert_read_by_llama_cpp(folder, build_folder, llama_cpp, tmp_path)


def test_llama_cpp_reads_scores_made_from_merges(outside_data, build_folder, llama_cpp, tmp_path):
    """Llama 2's vocabulary, with merges listed as transformers derives them from the scores."""
    fields = gguf.GGUFReader(outside_data / "vocab" / "ggml-vocab-llama-spm.gguf").fields
    tokens, scores = (fields[f"tokenizer.ggml.{name}"].contents() for name in ("tokens", "scores"))
    ids = {token: index for index, token in enumerate(tokens)}
    by_score = sorted(tokens, key=lambda token: -scores[ids[token]])
    splits = [(token[:cut], token[cut:]) for token in by_score for cut in range(1, len(token))]
    merges = [(left, right) for left, right in splits if left in ids and right in ids]
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.add_special_tokens(tokens[:3])
    assert_read_by_llama_cpp(save(tokenizer, tmp_path), build_folder, llama_cpp, tmp_path)


@pytest.mark.parametrize("name", ["llama-spm", "phi-3", "gpt-2", "starcoder", "deepseek-coder", "bert-bge"])
@pytest.mark.parametrize(
    "flags",
    [("--show-count",), ("--ids", "--no-bos", "--no-parse-special", "--no-escape")],
)
def test_same_output_as_llama_tokenize(name, flags, puna, outside_data, llama_cpp):
    text = TEXT + r"\t<s> a<|end|>\n b <|endoftext|> <fim_prefix>[SEP] <｜fim▁hole｜>"
    arguments = [
        "-m",
        outside_data / "vocab" / f"ggml-vocab-{name}.gguf",
        "-p",
        text,
        *flags,
    ]
    assert output_of(puna, "tokenize", *arguments) == output_of(llama_cpp / "llama-tokenize", *arguments)
