"""Published embedders and rerankers against sentence-transformers."""

import json
import shutil

import numpy as np
import pytest
import torch
from model_runs import EMBEDDERS, MODEL_TESTS, convert, download, run
from sentence_transformers import CrossEncoder, SentenceTransformer

TEXTS = [
    "How many people live in Berlin?",
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
    "Die Hauptstadt von Österreich ist Wien, und sie liegt an der Donau.",
    "東京は日本の首都です。Москва — столица России. مرحبا بالعالم 🙂",
    "def area(r):\n\treturn 3.14 * r ** 2   # CAFÉ naïve",
    "a",
    (MODEL_TESTS / "real" / "text.txt").read_text(),
]
MINI = "sentence-transformers/all-MiniLM-L6-v2"


def cosines(found, expected) -> np.ndarray:
    return (found * expected).sum(1) / np.linalg.norm(found, axis=1) / np.linalg.norm(expected, axis=1)


def embed(repository: str, texts: list[str]) -> np.ndarray:
    model = SentenceTransformer(str(download(repository)), device="cpu")
    model.max_seq_length = 512  # it would cut the longest text, which puna never does
    return model.encode(texts)


@pytest.mark.parametrize(
    "repository", [MINI, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "FacebookAI/xlm-roberta-base"]
)
def test_vectors(serve, repository):
    reply = serve(download(repository)).post("/v1/embeddings", input=TEXTS)
    found = np.array([item["embedding"] for item in reply["data"]])
    least = cosines(found, embed(repository, TEXTS)).min()
    print(f"{repository}: least cosine {least:.7f}")
    assert least >= 0.9999


def test_scores(serve):
    repository = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model = CrossEncoder(str(download(repository)), device="cpu", activation_fn=torch.nn.Identity())
    expected = model.predict([(TEXTS[0], text) for text in TEXTS])
    results = serve(repository).post("/v1/rerank", query=TEXTS[0], documents=TEXTS)["results"]
    error = max(abs(item["relevance_score"] - expected[item["index"]]) for item in results)
    print(f"{repository}: largest error {error:.5f}")
    assert error < 0.01


def test_llama_cpp_reads_a_converted_encoder_and_puna_its_quantized_form(puna, llama_cpp, tmp_path):
    model = convert(puna, download(MINI), "f32", tmp_path / "model.gguf")
    run(llama_cpp / "llama-quantize", model, tmp_path / "small.gguf", "Q8_0")
    flags = ["-p", "\n".join(TEXTS[:3]), "--embd-output-format", "array"]
    expected = embed(MINI, TEXTS[:3])
    assert (
        cosines(np.array(json.loads(run(llama_cpp / "llama-embedding", "-m", model, *flags))), expected).min() > 0.9999
    )
    assert cosines(np.array(json.loads(run(puna, "embed", tmp_path / "small.gguf", *flags))), expected).min() > 0.999


@pytest.mark.parametrize("name", ["modern-bert", "gemma-embedding"])
def test_llama_cpp_gives_the_same_vectors_for_a_tiny_encoder(puna, llama_cpp, tmp_path, name):
    expected = json.loads((EMBEDDERS / name / "expected.json").read_text())
    folder = shutil.copytree(EMBEDDERS / name, tmp_path / name)
    # llama.cpp can start a text only with the token that has that role.
    (folder / "tokenizer_config.json").write_text('{"bos_token": "<|im_start|>"}')
    model = convert(puna, folder, "f32", tmp_path / "model.gguf")
    flags = ["-p", "\n".join(expected), "--embd-output-format", "array"]
    found = np.array(json.loads(run(llama_cpp / "llama-embedding", "-m", model, *flags)))
    assert cosines(found, np.array(list(expected.values()))).min() > 0.9999
