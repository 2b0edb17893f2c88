"""Drafts change the speed, and nothing else."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from model_runs import FIXTURES, REAL_MODELS, download

ALWAYS = ("--no-spec-adapt", "--draft-p-min", "0")
SCHEMA = {
    "type": "object",
    "properties": {"a_rather_long_key": {"enum": ["one value", 2]}},
    "required": ["a_rather_long_key"],
}
REQUESTS = [
    {"temperature": 0},
    {"seed": 1, "repeat_penalty": 1.1, "n_probs": 2},
    {"seed": 2, "mirostat": 2},
    {"seed": 3, "top_k": 2, "stop": ["ee"]},
    {"seed": 4, "json_schema": SCHEMA},
]


def replies(server, requests=REQUESTS, prompt="one two one two one"):
    def complete(fields):
        return server.post("/completion", prompt=prompt, n_predict=60, return_tokens=True, ignore_eos=True, **fields)

    with ThreadPoolExecutor(len(requests)) as pool:
        answers = list(pool.map(complete, requests))
    counts = [sum(answer["timings"].get(key, 0) for answer in answers) for key in ("draft_n", "draft_n_accepted")]
    return [
        (answer["tokens"], answer["content"], answer.get("completion_probabilities")) for answer in answers
    ], *counts


@pytest.mark.parametrize(("name", "other"), [("llama", "mamba2"), ("gemma3", "gemma3"), ("mamba2", "mamba2")])
def test_replies_are_the_same_with_each_kind_of_draft(serve, name, other):
    expected, drafted, _ = replies(serve(FIXTURES / name, "--spec-type", "none"))
    assert drafted == 0
    for flags in [ALWAYS, (*ALWAYS, "-md", FIXTURES / other, "--spec-type", "draft-simple", "--draft-max", "3")]:
        found, drafted, accepted = replies(serve(FIXTURES / name, *flags))
        assert found == expected and drafted >= accepted > 0
    # With the same noise, a model agrees with itself even when it samples.
    assert name != other or accepted > 0.7 * drafted
    assert replies(serve(FIXTURES / name, "-md", FIXTURES / other))[0] == expected


@pytest.mark.parametrize("name", ["deepseek2-head", "deepseek4-head", "qwen35-head"])
def test_replies_are_the_same_with_the_models_own_head(serve, name):
    found, drafted, accepted = replies(serve(FIXTURES / name, *ALWAYS, "--spec-type", "draft-mtp", "--draft-max", "3"))
    assert found == replies(serve(FIXTURES / name, "--spec-type", "none"))[0] and drafted > accepted > 0
    assert "has no head" in serve(FIXTURES / "llama", "--spec-type", "draft-mtp").log


@pytest.mark.parametrize(("kind", "drafts"), [("none", False), ("draft-eagle3", True), ("ngram-simple", True)])
def test_a_draft_model_that_the_kinds_leave_out_is_not_opened(serve, kind, drafts):
    server = serve(FIXTURES / "llama", "--spec-type", kind, "-md", "missing.gguf", "--draft-max", "8", *ALWAYS)
    assert (replies(server)[1] > 0) == drafts and "is not loaded" in server.log


def test_drafts_that_the_model_is_unsure_of_are_dropped(serve):
    server = serve(FIXTURES / "llama", "-md", FIXTURES / "llama", "--no-spec-adapt", "--spec-type", "draft-simple")
    sure = replies(server, [{"temperature": 0}])[1]
    server = serve(FIXTURES / "llama", "-md", FIXTURES / "llama", *ALWAYS, "--spec-type", "draft-simple")
    assert sure < replies(server, [{"temperature": 0}])[1] / 4
    assert replies(server, [{"speculative.n_max": 0}])[1] == 0


@pytest.mark.heavy
def test_a_real_model_copies_with_lookup_and_refuses_a_draft_with_other_tokens(puna, serve):
    model = download(REAL_MODELS[0])
    line = "The old lighthouse keeper climbed the spiral stairs each evening, carrying a can of oil and a rag.\n"
    server = serve(model, "-t", "2")
    limits = [{"temperature": 0, "speculative.n_max": most} for most in (0, 1, 2, 3, 4, 16)]
    runs = [replies(server, [fields], line * 2) for fields in limits]
    assert all(run[0] == runs[0][0] for run in runs) and runs[-1][2] > 40
    done = subprocess.run(
        [puna, "run", model, "-md", FIXTURES / "llama", "-p", "a"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 1 and "the draft model has other tokens" in done.stderr
