"""The same requests to llama-server and to puna: the same text, and the fields that its clients read."""

import pytest
import requests
from model_runs import REAL_MODELS, convert, download
from server_runs import events_in, eventually

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
REQUESTS = [
    ("/completion", {"prompt": "The capital of France is", "n_predict": 4, "n_probs": 2, "return_tokens": True}),
    ("/completion", {"prompt": [504, 3575], "n_predict": 2, "stream": True, "return_progress": True}),
    ("/tokenize", {"content": "Grüße 雪<|im_end|>", "with_pieces": True}),
    ("/detokenize", {"tokens": [1, 504, 3575, 2]}),
    ("/apply-template", {"messages": QUESTION}),
    ("/v1/completions", {"prompt": "One, two,", "max_tokens": 3, "logprobs": 1}),
    ("/v1/chat/completions", {"messages": QUESTION, "logprobs": True, "top_logprobs": 1}),
    ("/v1/chat/completions", {"messages": QUESTION, "stream": True, "stream_options": {"include_usage": True}}),
    ("/v1/messages", {"messages": QUESTION, "max_tokens": 20}),
    ("/v1/messages", {"messages": QUESTION, "max_tokens": 20, "stream": True}),
    ("/v1/messages/count_tokens", {"messages": QUESTION}),
    ("/v1/responses", {"input": QUESTION}),
    ("/completion", {"prompt": [1] * 600}),
]
# These must have the same values. Of the others, only the presence and the type are compared.
EQUAL = {
    "content",
    "text",
    "tokens",
    "prompt",
    "piece",
    "token",
    "bytes",
    "finish_reason",
    "stop_reason",
    "stop_type",
    "n_ctx",
    "tokens_evaluated",
    "prompt_tokens",
    "completion_tokens",
    "output_tokens",
    "n_prompt_tokens",
    "object",
    "type",
}
# Its settings for features that puna lacks; and the code of a context error, which is OpenAI's here.
SKIPPED = {"generation_settings", "code"}


def differences(theirs, ours, path: str, key: str = "") -> list[str]:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        members = [(name, value) for name, value in theirs.items() if name not in SKIPPED and value is not None]
        return [line for name, value in members for line in differences(value, ours.get(name), f"{path}.{name}", name)]
    if isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        return [line for pair in zip(theirs, ours, strict=True) for line in differences(*pair, path + "[]", key)]
    is_alike = theirs == ours if key in EQUAL or isinstance(theirs, list) else type(theirs) is type(ours)
    return [] if is_alike else [f"{path}: {theirs!r:.300} there, {ours!r:.300} here"]


def ask(url: str, path: str, body: dict):
    response = requests.post(url + path, json=body | {"temperature": 0}, timeout=600)
    return [response.status_code, events_in(response.text) if body.get("stream") else response.json()]


@pytest.fixture
def model(puna, tmp_path):
    return convert(puna, download(REAL_MODELS[0]), "f32", tmp_path / "model.gguf")


def test_answers_have_llama_servers_fields_and_text(serve, model, llama_server):
    ours, theirs = serve(model, "-c", "512").url, llama_server("-m", model, "-c", "512")
    found = [
        line for path, body in REQUESTS for line in differences(ask(theirs, path, body), ask(ours, path, body), path)
    ]
    assert not found, "\n".join(found)


def test_the_router_reads_the_same_folder_and_presets(serve, model, llama_server, tmp_path):
    presets = tmp_path / "presets.ini"
    presets.write_text(f"[*]\nc = 256\n[other]\nmodel = {model}\nLLAMA_ARG_CTX_SIZE = 512\n")
    flags = ("--models-dir", tmp_path, "--models-preset", presets, "--models-max", "1", "--offline")

    def walk(url):
        def statuses():
            listed = requests.get(url + "/models", timeout=600).json()["data"]
            return {each["id"]: each["status"]["value"] for each in listed if "/" not in each["id"]}

        seen = [statuses(), ask(url, "/completion", {"prompt": "a"})[0]]
        for name in ("model", "other"):
            _, answer = ask(url, "/v1/chat/completions", {"model": name, "messages": QUESTION, "max_tokens": 4})
            properties = requests.get(url + "/props", params={"model": name}, timeout=600).json()
            seen += [answer["model"], answer["choices"][0]["message"], statuses()]
            seen.append(properties["default_generation_settings"]["n_ctx"])
        seen.append(ask(url, "/models/unload", {"model": "other"}))
        eventually(lambda: set(statuses().values()) == {"unloaded"})
        return seen

    assert walk(serve(*flags).url) == walk(llama_server(*flags))
