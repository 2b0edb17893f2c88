"""puna's tokenizers against the `tokenizers` package, and `puna tokenize`."""

import json
import subprocess
from pathlib import Path

import gguf
import pytest
from model_runs import download
from tokenizer_cases import (
    BYTE_FAMILIES,
    SENTENCE_PIECE_FAMILIES,
    TEXTS,
    byte_tokenizer,
    save,
    sentence_piece_tokenizer,
)
from tokenizers import AddedToken, Regex, Tokenizer, normalizers
from tokenizers import pre_tokenizers as pre


@pytest.fixture
def encode(build_folder):
    def run(*paths: Path, texts: list[str] = TEXTS) -> list[dict]:
        command = [build_folder / "tokenize_texts", *paths]
        result = subprocess.run(
            command,
            input=json.dumps(texts),
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


def assert_same_tokens(results: list[dict], reference: Tokenizer, texts: list[str] = TEXTS):
    reference.encode_special_tokens = False
    for text, result in zip(texts, results, strict=True):
        assert result["special"] == reference.encode(text).ids, repr(text)
    reference.encode_special_tokens = True
    for text, result in zip(texts, results, strict=True):
        assert result["plain"] == reference.encode(text, add_special_tokens=False).ids, repr(text)


def assert_same_pairs(results: list[dict], reference: Tokenizer, texts: list[str] = TEXTS):
    reference.encode_special_tokens = True
    for first, second, result in zip(texts, texts[1:], results, strict=False):
        expected = reference.encode(first, second)
        assert (result["pair"], result["segments"]) == (
            expected.ids,
            expected.type_ids,
        ), repr((first, second))


def without_own_keys(path: Path) -> Path:
    """The file as llama.cpp sees it: the tokenizer.puna.* keys are renamed to what nothing reads."""
    plain = path.with_name("plain.gguf")
    plain.write_bytes(path.read_bytes().replace(b"tokenizer.puna.", b"tokenizer.none."))
    return plain


def setting(path: Path, key: str):
    return gguf.GGUFReader(path).fields[key].contents()


@pytest.mark.parametrize("name", BYTE_FAMILIES)
def test_published_pattern(name, encode, tmp_path):
    reference = byte_tokenizer(*BYTE_FAMILIES[name])
    copy = tmp_path / "copy.gguf"
    results = encode(save(reference, tmp_path), copy)
    assert_same_tokens(results, reference)
    assert_same_pairs(results, reference)
    normalize = reference.normalizer.normalize_str if reference.normalizer else str
    assert [result["decoded"] for result in results] == [normalize(text) for text in TEXTS]
    assert setting(copy, "tokenizer.ggml.pre") == name
    assert_same_tokens(encode(without_own_keys(copy)), reference)


@pytest.mark.parametrize("name", SENTENCE_PIECE_FAMILIES)
@pytest.mark.parametrize("byte_fallback", [True, False])
def test_sentence_piece(name, byte_fallback, encode, tmp_path):
    reference = sentence_piece_tokenizer(*SENTENCE_PIECE_FAMILIES[name], byte_fallback)
    results = encode(save(reference, tmp_path), tmp_path / "copy.gguf")
    assert_same_tokens(results, reference)
    if byte_fallback and name != "mistral":
        for text, result in zip(TEXTS, results, strict=True):
            assert "<note>" in text or result["decoded"] == text.replace("▁", " ")


@pytest.mark.parametrize(
    ("normalizer", "splitter"),
    [
        (normalizers.NFKC(), pre.Whitespace()),
        (
            normalizers.Sequence([normalizers.NFKD(), normalizers.StripAccents()]),
            pre.WhitespaceSplit(),
        ),
        (
            normalizers.Sequence([normalizers.Strip(), normalizers.Lowercase()]),
            pre.Punctuation("merged_with_next"),
        ),
        (
            normalizers.Replace(Regex(r"\s{2,}"), "."),
            pre.Split(".", "merged_with_previous"),
        ),
        (
            normalizers.Lowercase(),
            pre.Split(Regex(r"\s+$"), "isolated"),
        ),
        (
            normalizers.NFD(),
            pre.Split(Regex(r"\p{Hiragana}+|[\w]+"), "removed", invert=True),
        ),
    ],
)
def test_other_pipelines_and_added_token_rules(normalizer, splitter, encode, tmp_path):
    reference = byte_tokenizer(pre.Sequence([splitter, pre.ByteLevel(use_regex=False)]), normalizer)
    reference.add_tokens(
        [
            AddedToken("<wide>", lstrip=True, rstrip=True, normalized=False),
            AddedToken("tag", single_word=True, normalized=False),
            AddedToken("COVID", normalized=True),
        ]
    )
    copy = tmp_path / "copy.gguf"
    assert_same_tokens(encode(save(reference, tmp_path), copy), reference)
    assert setting(copy, "tokenizer.ggml.pre") == "puna"


@pytest.mark.parametrize(
    "repository",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "openai-community/gpt2",
        "FacebookAI/roberta-base",
        "google-bert/bert-base-cased",
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "google-t5/t5-small",
    ],
)
@pytest.mark.heavy
def test_real_tokenizer(repository, encode, tmp_path):
    files = [
        "config.json",
        "special_tokens_map.json",
        "tokenizer.json",
        "tokenizer_config.json",
    ]
    folder = download(repository, files)
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    # The package's Unigram model builds </s> from plain text, which puna never does.
    texts = [text.replace("</s>", "</b>").replace("<s>", "<b>") for text in TEXTS]
    copy = tmp_path / "copy.gguf"
    results = encode(folder, copy, texts=texts)
    assert_same_tokens(results, reference, texts)
    if "MiniLM" in repository or "bert" in repository:
        assert_same_pairs(results, reference, texts)
    controls = [f"a {token.content} b{token.content}c" for token in reference.get_added_tokens_decoder().values()]
    reference.encode_special_tokens = False
    assert [result["special"] for result in encode(copy, texts=controls)] == [reference.encode(t).ids for t in controls]


@pytest.fixture(scope="module")
def small_model(tmp_path_factory) -> tuple[Path, Tokenizer]:
    reference = byte_tokenizer(*BYTE_FAMILIES["llama-bpe"])
    return save(reference, tmp_path_factory.mktemp("with space ")), reference


def tokenize(puna: Path, *arguments, given: bytes = b"") -> subprocess.CompletedProcess:
    return subprocess.run([puna, "tokenize", *arguments], input=given, capture_output=True, check=False)


def test_command_reads_text_as_asked(puna, small_model, tmp_path):
    folder, reference = small_model

    def ids(*arguments, given: bytes = b"") -> list[int]:
        return json.loads(tokenize(puna, "-m", folder, "--ids", *arguments, given=given).stdout)

    assert ids("-p", r"a\nb<|end|>") == reference.encode("a\nb<|end|>").ids
    assert ids("-p", r"a\nb", "--no-escape") == reference.encode(r"a\nb").ids
    assert ids("-p", "", "--no-bos") == []
    assert reference.token_to_id("<|end|>") not in ids("-p", "<|end|>", "--no-parse-special")
    text = "print('\\n')\r\n"
    (tmp_path / "text").write_text(text, encoding="utf-8-sig", newline="")
    assert ids("-f", tmp_path / "text") == ids("--stdin", given=text.encode()) == reference.encode(text).ids


def test_command_prints_pieces_and_count(puna, small_model):
    folder, reference = small_model
    start, letter = reference.encode("a").ids
    expected = f"{start:6} -> '<|start|>'\n{letter:6} -> 'a'\nTotal number of tokens: 2\n"
    assert tokenize(puna, folder, "a", "--show-count").stdout.decode() == expected


def test_command_names_what_is_wrong(puna, small_model, tmp_path):
    folder, _ = small_model
    for arguments, given, status, message in [
        ((folder, "-p", "a", "--stdin"), b"", 2, "--stdin"),
        ((folder, "-f", tmp_path / "absent"), b"", 1, "absent"),
        ((folder,), "a".encode("utf-16"), 1, "UTF-16"),
        ((tmp_path, "a"), b"", 1, "tokenizer.json"),
    ]:
        result = tokenize(puna, *arguments, given=given)
        assert (result.returncode, result.stdout) == (status, b"")
        assert message in result.stderr.decode()
        assert result.stderr.count(b"\n") == 1
