"""T5, whose prompt is a source that an encoder reads whole."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from model_runs import FIXTURES, download, run

GREEDY = {"temperature": 0, "n_predict": 12, "ignore_eos": True, "return_tokens": True}


@pytest.mark.heavy
def test_flan_answers_as_in_transformers(puna, serve):
    folder, prompt = download("google/flan-t5-small"), "translate English to German: How old are you?"
    assert run(puna, "run", folder, "-p", prompt, "--temp", "0") == "Wie ich er bitten?\n"
    chat = {"messages": [{"role": "user", "content": prompt}], "temperature": 0}
    choice = serve(folder).post("/v1/chat/completions", **chat)["choices"][0]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("Wie ich er bitten?", "stop")


def test_long_sources_in_a_crowd_get_the_replies_that_they_get_alone(serve):
    prompts = [f"{number} " + "the thin air " * (3 * number % 20) for number in range(16)]
    calm, busy = serve(FIXTURES / "t5"), serve(FIXTURES / "t5", "-c", "256", "--kv-pool", "512", "-ub", "16")
    expected = [calm.post("/completion", prompt=prompt, **GREEDY)["tokens"] for prompt in prompts]
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda prompt: busy.post("/completion", prompt=prompt, **GREEDY), prompts)
    assert [reply["tokens"] for reply in replies] == expected


def test_a_reply_goes_on_from_the_cache_after_a_restart(serve, tmp_path):
    # This model's replies start with z.
    request = GREEDY | {"prompt": "the thin air z and then"}
    first = serve(FIXTURES / "t5", "--slot-save-path", tmp_path)
    expected = first.post("/completion", **request)
    first.post("/slots/0?action=save", filename="saved")
    second = serve(FIXTURES / "t5", "--slot-save-path", tmp_path)
    second.post("/slots/0?action=restore", filename="saved")
    found = second.post("/completion", **request)
    assert found["tokens"] == expected["tokens"] and found["timings"]["prompt_n"] == 1
    assert second.post("/completion", prompt="the thin air", **GREEDY)["timings"]["cache_n"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("embed", FIXTURES / "t5", "text"), "gives no embeddings"),
        (("bench", FIXTURES / "t5"), "has none of these tests"),
        (("run", FIXTURES / "llama", "-md", FIXTURES / "t5", "-p", "a"), "cannot be a draft model"),
        (("run", FIXTURES / "t5", "-p", "a" * 64, "-c", "64"), "leaves no room"),
    ],
)
def test_what_it_cannot_do(puna, arguments, message):
    done = subprocess.run([puna, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode != 0 and message in done.stderr
