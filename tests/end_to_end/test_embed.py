"""Embedding and ranking, from the command line and the server, against what make_embedders.py stored."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from model_runs import EMBEDDERS, FIXTURES, convert, run

NAMES = sorted(path.name for path in EMBEDDERS.iterdir())


def expected_of(name: str) -> dict:
    return json.loads((EMBEDDERS / name / "expected.json").read_text())


def failure(puna, *arguments) -> str:
    done = subprocess.run([puna, *arguments], input="", capture_output=True, text=True, check=False)
    assert done.returncode in (1, 2) and done.stdout == ""
    return done.stderr


@pytest.mark.parametrize("name", NAMES)
def test_folders_and_converted_files_match_transformers(puna, tmp_path, name):
    expected = expected_of(name)
    texts = tmp_path / "My Texts.txt"
    texts.write_bytes(("\ufeff" + "\r\n\r\n".join(expected) + "\r\n").encode())
    query = ["--query", next(iter(expected))] if name.endswith("rank") else []
    for model in (EMBEDDERS / name, convert(puna, EMBEDDERS / name, "f16", tmp_path / "model.gguf")):
        output = run(
            puna, "embed", model, "-f", texts, *query, "--embd-normalize", "-1", "--embd-output-format", "array"
        )
        assert np.abs(np.array(json.loads(output)) - list(expected.values())).max() < 0.005


@pytest.mark.parametrize(
    "model",
    [EMBEDDERS / "bert", EMBEDDERS / "modern-bert", EMBEDDERS / "qwen3", FIXTURES / "gemma3"],
    ids=lambda path: path.name,
)
def test_a_vector_has_the_same_bits_alone_and_in_a_batch(serve, model):
    server = serve(model, "--embeddings", "--pooling", "mean", "-ub", "64")
    texts = [f"{number} words " * number for number in range(1, 50)]
    together = server.post("/v1/embeddings", input=texts)["data"]
    for index in (0, 20, 48):
        assert server.post("/embedding", content=texts[index]) == [
            {"index": 0, "embedding": [together[index]["embedding"]]}
        ]


def test_a_projection_that_is_not_linear_is_refused(puna, tmp_path):
    folder = shutil.copytree(EMBEDDERS / "gemma-embedding", tmp_path / "model")
    (folder / "3_Dense" / "config.json").write_text('{"activation_function": "torch.nn.modules.activation.Tanh"}')
    assert "Tanh" in failure(puna, "embed", folder, "text")


def test_without_pooling_each_token_has_a_vector(serve):
    server = serve(EMBEDDERS / "bert", "--pooling", "none")
    text, mean = next(iter(expected_of("bert").items()))
    tokens = server.post("/tokenize", content=text, add_special=True)["tokens"]
    rows = server.post("/embeddings", input=[tokens])[0]["embedding"]
    assert len(rows) == len(tokens)
    assert np.mean(rows, axis=0) == pytest.approx(mean, abs=0.005)
    assert "pooling is none" in server.post("/v1/embeddings", 400, input=text)["error"]["message"]


def test_rerank_sorts_and_has_both_shapes(serve):
    server = serve(EMBEDDERS / "bert-rank", "--reranking")
    texts, scores = zip(*[(text, score) for text, (score,) in expected_of("bert-rank").items()], strict=True)
    best = np.argsort(scores)[::-1].tolist()
    results = server.post("/v1/rerank", query=texts[0], documents=texts, top_n=2, return_documents=True)["results"]
    assert [(item["index"], item["document"]["text"]) for item in results] == [
        (index, texts[index]) for index in best[:2]
    ]
    bare = server.post("/rerank", query=texts[0], texts=texts)
    assert [item["score"] for item in bare] == pytest.approx(sorted(scores, reverse=True), abs=0.005)
    assert server.post("/rerank", query="q", documents=[])["results"] == []
    assert server.post("/rerank", 400, query="q", documents=["a", "b" * 600])["error"]["param"] == "documents[1]"


def test_a_model_is_refused_what_it_cannot_do(puna, serve):
    encoder, decoder = serve(EMBEDDERS / "bert", "-c", "8192"), serve(FIXTURES / "qwen3")
    assert "cannot generate" in encoder.post("/completion", 501, prompt="a")["error"]["message"]
    assert "no scoring head" in decoder.post("/rerank", 501, query="a", documents=["b"])["error"]["message"]
    assert "--embeddings" in decoder.post("/v1/embeddings", 501, input="a")["error"]["message"]
    error = encoder.post("/v1/embeddings", 400, input=["a", "b" * 600])["error"]
    assert (error["code"], error["param"], error["n_prompt_tokens"]) == ("context_length_exceeded", "input[1]", 602)
    assert "no scoring head" in failure(puna, "serve", FIXTURES / "qwen3", "--rerank", "--port", "0")
    assert "puna embed" in failure(puna, "run", EMBEDDERS / "bert", "-p", "a")
    assert "text 2" in failure(puna, "embed", EMBEDDERS / "bert", "a", "b" * 600)
    assert "no text" in failure(puna, "embed", EMBEDDERS / "bert")


def test_a_module_that_would_change_the_vectors_is_refused(puna, tmp_path):
    folder = shutil.copytree(EMBEDDERS / "bert", tmp_path / "model")
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode": "max"}')
    assert "pooling mode" in failure(puna, "embed", folder, "a")
    (folder / "modules.json").write_text('[{"path": "2_Dense", "type": "sentence_transformers.models.Dense"}]')
    assert "Dense" in failure(puna, "embed", folder, "a")
