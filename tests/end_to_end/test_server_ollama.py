"""Ollama's API, through its official client."""

import json
import shutil
from datetime import datetime, timedelta, timezone

import numpy as np
import ollama
import pytest
from model_runs import EMBEDDERS, FIXTURES, REAL_MODELS, SIGHTED, download
from recordings import RANDOM_WHISPER
from scripted_model import ANSWER, REASONING, THINKER, write_scripted_model
from server_runs import HELLO, eventually
from test_agents import CALLER, CHAT_TOOLS, CITIES, CITY
from test_image_parts import WIDE, asking

GREEDY = {"temperature": 0, "num_predict": 12}
THINKING_TEMPLATE = (
    "{% for message in messages %}{{ message.role }} {{ message.tool_call_id }}: {{ message.content }}\n{% endfor %}"
    "{{ reasoning_effort }}{% if enable_thinking is false %}<think></think>{% endif %}"
)


@pytest.fixture(scope="module")
def server(serve_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ollama")
    for name, source in {"llama": FIXTURES / "llama", "eyes": SIGHTED / "qwen3-vl", "ears": RANDOM_WHISPER}.items():
        shutil.copytree(source, folder / name)
    shutil.copytree(EMBEDDERS / "bert", folder / "vectors")
    shutil.copytree(folder / "llama", folder / "base")
    settings = json.loads((folder / "base" / "tokenizer_config.json").read_text())
    del settings["chat_template"]
    (folder / "base" / "tokenizer_config.json").write_text(json.dumps(settings))
    write_scripted_model(folder / "caller", CALLER)
    (write_scripted_model(folder / "thinker", THINKER) / "chat_template.jinja").write_text(THINKING_TEMPLATE)
    (folder / "presets.ini").write_text("[caller]\nc = 2048\ntemp = 0\n[thinker]\ntemp = 0\n")
    flags = ("--models-dir", folder, "--models-preset", folder / "presets.ini", "--sse-ping-interval", "0.0001")
    return serve_module(*flags, environment={"HF_HUB_CACHE": str(folder / ".cache")})


@pytest.fixture
def client(server):
    return ollama.Client(server.url, trust_env=False)


def running(client) -> dict:
    return {model.model: model for model in client.ps().models}


def test_chat_is_the_same_whole_streamed_and_in_another_dialect(server, client):
    options = {"seed": 3, "temperature": 1.5, "top_k": 20, "num_predict": 12, "num_ctx": 2048, "num_gpu": 0}
    whole = client.chat("llama:latest", HELLO, options=options)
    *pieces, last = client.chat("llama:latest", HELLO, options=options, stream=True)
    other = server.post("/v1/chat/completions", model="llama", messages=HELLO, max_tokens=12, **options)
    assert whole.message.content == "".join(piece.message.content for piece in pieces)
    assert whole.message.content == other["choices"][0]["message"]["content"]
    assert not any(piece.done for piece in pieces)
    for end in (whole, last):
        assert (end.model, end.done, end.done_reason, end.eval_count) == ("llama:latest", True, "length", 12)
        assert end.prompt_eval_count == other["usage"]["prompt_tokens"]
        assert end.total_duration >= end.load_duration + end.eval_duration > 0
    scored = client.chat("llama", HELLO, options=GREEDY, logprobs=True, top_logprobs=2).logprobs
    assert len(scored) == 12 and all(each.logprob == each.top_logprobs[0].logprob for each in scored)


def test_thinking(client):
    reply = client.chat("thinker", HELLO, think=True)
    assert (reply.message.thinking, reply.message.content, reply.done_reason) == (REASONING, ANSWER, "stop")
    pieces = list(client.generate("thinker", "Hello", stream=True, options={"stop": ["STOP"]}))
    assert "".join(piece.thinking or "" for piece in pieces) == REASONING
    assert "".join(piece.response for piece in pieces) == ANSWER.split("STOP")[0]
    # The template writes more for each of these.
    counts = [client.chat("thinker", HELLO, think=think).prompt_eval_count for think in (False, "high")]
    assert min(counts) > reply.prompt_eval_count


@pytest.mark.parametrize("streams", [False, True])
def test_tool_calls_come_whole_and_can_be_answered(client, streams):
    answer = client.chat("caller", HELLO, tools=CHAT_TOOLS, stream=streams)
    messages = [piece.message for piece in (answer if streams else [answer])]
    calls = [call for message in messages for call in message.tool_calls or []]
    assert [(call.function.name, call.function.arguments) for call in calls] == [("weather", city) for city in CITIES]
    assert "".join(message.content for message in messages) == "One moment."
    history = [*HELLO, {"role": "assistant", "tool_calls": calls}]
    history += [{"role": "tool", "tool_name": "weather", "content": text} for text in ("Rain", "Sun")]
    assert client.chat("caller", history, tools=CHAT_TOOLS).done
    cut = client.chat("caller", HELLO, tools=CHAT_TOOLS, stream=streams, options={"num_predict": 5})
    assert "".join(piece.message.content for piece in (cut if streams else [cut])).endswith('{"city": "O')


def test_a_python_function_as_a_tool(client):
    def weather(city: str, days: int | None = None) -> str:
        """Gives the weather in a city."""

    assert client.chat("caller", HELLO, tools=[weather]).message.tool_calls[0].function.arguments == CITIES[0]


def test_generate(server, client):
    def completion(route, **fields):
        return server.post(route, model="llama", temperature=0, max_tokens=12, **fields)["choices"][0]

    raw = completion("/v1/completions", prompt="Once")["text"]
    assert client.generate("llama", "Once", raw=True, options=GREEDY).response == raw
    assert client.generate("base", "Once", options=GREEDY).response == raw
    chat = completion("/v1/chat/completions", messages=[{"role": "system", "content": "Be brief."}, *HELLO])
    assert client.generate("llama", "Hello", system="Be brief.", options=GREEDY).response == chat["message"]["content"]
    first = client.generate("base", "Once", options=GREEDY)
    second = client.generate("base", " more", context=first.context, options=GREEDY)
    assert second.context[: len(first.context)] == first.context and len(first.context) == first.prompt_eval_count + 12
    assert second.response == completion("/v1/completions", prompt=second.context[:-12])["text"]
    gap = server.post("/infill", model="thinker", input_prefix="a", input_suffix="b")
    filled = client.generate("thinker", "a", suffix="b")
    assert (filled.response, filled.prompt_eval_count) == (gap["content"], gap["tokens_evaluated"])


def test_formats(client):
    reply = client.chat("llama", HELLO, format=CITY | {"additionalProperties": False}, options={"seed": 1})
    assert list(json.loads(reply.message.content)) == ["city"]
    assert client.generate("llama", "Hello", format="json", options=GREEDY).response.startswith("{")


def test_images(server, client):
    question = {"role": "user", "content": "What is it?", "images": [SIGHTED / "wide.png"]}
    other = server.post("/v1/chat/completions", model="eyes", messages=asking(WIDE), temperature=0, max_tokens=12)
    assert client.chat("eyes", [question], options=GREEDY).message.content == other["choices"][0]["message"]["content"]
    with pytest.raises(ollama.ResponseError, match=r"images\[0\]: the model takes only text"):
        client.generate("llama", "What is it?", images=[WIDE])


def test_embeddings(server, client):
    texts = ["One", "Two words"]
    expected = [item["embedding"] for item in server.post("/v1/embeddings", model="vectors", input=texts)["data"]]
    assert client.embed("vectors", texts).embeddings == expected
    assert len(client.embed("vectors", "One", dimensions=8).embeddings[0]) == 8
    assert client.embed("vectors", []).embeddings == []
    assert len(client.embed("llama", "One").embeddings) == 1
    old = np.array(client.embeddings("vectors", "One").embedding)
    assert old / np.linalg.norm(old) == pytest.approx(expected[0], abs=1e-6)
    long = "word " * 5000
    assert client.embed("vectors", long).prompt_eval_count == running(client)["vectors:latest"].context_length
    with pytest.raises(ollama.ResponseError, match="exceeds the available context"):
        client.embed("vectors", long, truncate=False)


def test_discovery(server, client):
    models = {model.model: model for model in client.list().models}
    assert set(models) == {f"{name}:latest" for name in ("llama", "base", "eyes", "vectors", "caller", "thinker")}
    assert len({model.digest for model in models.values()}) == len(models)
    llama = models["llama:latest"]
    assert llama.size > 0 and (llama.details.family, llama.details.quantization_level) == ("llama", "F16")
    shown = client.show("llama")
    assert shown.modelinfo["general.architecture"] == "llama" and shown.modelinfo["llama.context_length"] > 0
    assert [client.show(name).capabilities for name in ("eyes", "thinker", "vectors")] == [
        ["completion", "tools", "vision"],
        ["completion", "tools", "insert", "thinking"],
        ["embedding"],
    ]
    assert client.pull("llama").status == "success"
    assert len(server.get("/api/version")["version"].split(".")) == 3


def test_keep_alive(client):
    assert client.generate("llama", keep_alive="1h30m").done_reason == "load"
    left = running(client)["llama:latest"].expires_at - datetime.now(timezone.utc)
    assert timedelta(minutes=60) < left <= timedelta(minutes=90)
    assert client.chat("llama", keep_alive=0).done_reason == "unload"
    eventually(lambda: "llama:latest" not in running(client))
    assert client.chat("llama", HELLO, options=GREEDY, keep_alive=0).eval_count == 12
    eventually(lambda: "llama:latest" not in running(client))
    client.generate("llama", keep_alive=0)
    client.generate("llama")
    assert running(client)["llama:latest"].expires_at.year > 2100


@pytest.mark.parametrize(
    ("ask", "status", "message"),
    [
        (lambda client: client.chat("nothing", HELLO), 404, "not found"),
        (lambda client: list(client.chat("nothing", HELLO, stream=True)), 404, "not found"),
        (lambda client: client.pull("org/repo"), 404, "puna pull"),
        (lambda client: client.delete("llama"), 404, "puna rm"),
        (lambda client: client.chat("vectors", HELLO), 501, "cannot generate"),
        (lambda client: client.chat("llama", HELLO, keep_alive="soon"), 400, "keep_alive: expected"),
        (lambda client: client.chat("llama", HELLO, options={"top_p": 7}), 400, "options.top_p"),
        (lambda client: client.generate("llama", "Hello", template="{{ .Prompt }}"), 400, "Jinja"),
        (lambda client: client.generate("llama", "Hello", context=[10**6]), 400, "context[0]"),
    ],
)
def test_errors(client, ask, status, message):
    with pytest.raises(ollama.ResponseError) as raised:
        ask(client)
    assert raised.value.status_code == status and message in raised.value.error


@pytest.mark.heavy
def test_a_real_model_under_any_name(serve):
    client = ollama.Client(serve(download(REAL_MODELS[0]), "-t", "2").url, trust_env=False)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    assert "Paris" in client.chat("llama3.2", question, options=GREEDY).message.content
    assert client.show(client.list().models[0].model).details.parameter_size == "134.52M"
