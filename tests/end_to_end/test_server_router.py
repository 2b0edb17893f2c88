"""One server for several models: finding them, their presets, and who gets the room."""

import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import requests
from mock_hub import MockHub
from model_runs import EMBEDDERS, FIXTURES, SIGHTED, convert, failure, run
from recordings import RANDOM_WHISPER, SHORT
from server_runs import HELLO, events_in, eventually, raw_request, read_to_end
from test_image_parts import WIDE, asking

NAMES = ["llama", "mamba2", "qwen3"]
GREEDY = {"prompt": "Once upon", "temperature": 0, "ignore_eos": True, "return_tokens": True}
LONG = 6000


@pytest.fixture(scope="module")
def folder(puna, tmp_path_factory):
    folder = tmp_path_factory.mktemp("router") / "my models"
    folder.mkdir()
    for name in NAMES:
        convert(puna, FIXTURES / name, "f16", folder / f"{name}.gguf")
    (folder / "broken.gguf").write_bytes(b"GGUF")
    return folder


@pytest.fixture
def router(serve, folder, tmp_path):
    def start(*flags, folder=folder, **environment):
        return serve(
            "--models-dir", folder, *flags, environment={"HF_HUB_CACHE": str(tmp_path / "cache")} | environment
        )

    return start


def statuses(server) -> dict:
    return {model["id"]: model["status"]["value"] for model in server.get("/models")["data"]}


def loaded(server) -> set:
    return {name for name, status in statuses(server).items() if status == "loaded"}


def waiting(server) -> int:
    return sum(model["waiting"] for model in server.get("/activity")["models"] if model["status"] != "loaded")


def complete(server, name, status=200, **fields):
    response = requests.post(f"{server.url}/completion", json={"model": name, "n_predict": 4} | GREEDY | fields)
    assert response.status_code == status, response.text
    return response.json()


def hold(server, name) -> socket.socket:
    """A stream that is too large for the sockets' buffers, so that it runs until it is read."""
    connection = server.connect()
    body = GREEDY | {"model": name, "stream": True, "n_predict": LONG, "n_probs": 40}
    connection.sendall(raw_request("/completion", body, "Connection: close\r\n"))
    assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
    return connection


def finish(connection: socket.socket) -> None:
    with connection:
        last = events_in(read_to_end(connection)[-20000:].decode(errors="replace"))[-1]
    assert (last["stop"], last["tokens_predicted"]) == (True, LONG)


def test_fifty_clients_share_the_room_of_one_model(router, serve, folder):
    alone = {name: complete(serve(folder / f"{name}.gguf"), name, n_predict=100)["tokens"] for name in NAMES}
    assert len({tuple(tokens) for tokens in alone.values()}) == len(NAMES)
    server = router("--models-max", "1")

    def client(number):
        for turn in range(4):
            name = NAMES[(number + turn) % 3]
            body = GREEDY | {"model": name, "n_predict": 100, "stream": True}
            *pieces, last = events_in(requests.post(f"{server.url}/completion", json=body).text)
            assert [token for piece in pieces for token in piece["tokens"]] == alone[name]
            assert (last["stop"], last["model"]) == (True, name)

    with ThreadPoolExecutor(50) as clients:
        list(clients.map(client, range(50)))
    changes = [line.split()[0] for line in server.log.splitlines() if line.startswith(("loading", "unloading"))]
    assert len(changes) >= 5 and changes == (["loading", "unloading"] * len(changes))[: len(changes)]


def test_a_stream_finishes_and_then_the_others_come_in_order(router):
    server = router("--models-max", "1", "-c", "8192")
    stream = hold(server, "llama")
    with ThreadPoolExecutor(3) as clients:
        answers = []
        for name in ("qwen3", "mamba2"):
            answers.append(clients.submit(complete, server, name))
            eventually(lambda: waiting(server) == len(answers))
        assert statuses(server) == {"broken": "unloaded", "llama": "loaded", "mamba2": "loading", "qwen3": "loading"}
        finish(stream)
        assert [answer.result()["model"] for answer in answers] == ["qwen3", "mamba2"]
    assert [line for line in server.log.splitlines() if line.startswith("loading")] == [
        f'loading "{name}"' for name in ("llama", "qwen3", "mamba2")
    ]


def test_a_client_that_leaves_the_queue_evicts_nothing_and_a_full_queue_is_429(router):
    server = router("--models-max", "1", "-c", "8192", "--max-queue", "1")
    stream = hold(server, "llama")
    with server.connect() as impatient:
        impatient.sendall(raw_request("/completion", GREEDY | {"model": "qwen3"}))
        eventually(lambda: waiting(server) == 1)
        complete(server, "mamba2", 429)
    eventually(lambda: waiting(server) == 0)
    assert complete(server, "llama")["model"] == "llama"
    server.post("/models/unload", model="llama")
    assert loaded(server) == {"llama"}
    finish(stream)
    eventually(lambda: not loaded(server))
    assert 'loading "qwen3"' not in server.log


def test_the_least_recently_used_goes_and_a_broken_model_fails_alone(router):
    server = router("--models-max", "2")
    for name in ("llama", "qwen3", "llama"):
        complete(server, name)
    assert "failed to load" in complete(server, "broken", 500)["error"]["message"]
    assert loaded(server) == {"llama", "qwen3"}
    status = server.get("/models/broken")["status"]
    assert (status["value"], status["failed"]) == ("unloaded", True) and "broken.gguf" in status["error"]
    complete(server, "mamba2")
    assert loaded(server) == {"llama", "mamba2"}


def test_models_keep_to_one_budget_and_one_thread_pool(router, tmp_path):
    # Two contexts of this size do not fit.
    server = router("--models-max", "0", "--models-ram", "64", "-c", "90000", "-t", "6", "-ub", "32")
    threads = f"/proc/{server.process.pid}/task"
    before = len(list(tmp_path.joinpath(threads).iterdir()))
    complete(server, "llama")
    complete(server, "qwen3")
    assert loaded(server) == {"qwen3"}
    eventually(lambda: len(list(tmp_path.joinpath(threads).iterdir())) == before + 1)
    memory = server.get("/activity")["memory"]
    assert 0 < memory["used"] < memory["budget"] == 64 << 20

    assert (
        "raise --models-ram" in complete(router("--models-ram", "1", "-c", "99999"), "llama", 500)["error"]["message"]
    )

    small = router("--models-max", "0", "--models-ram", "64", "-c", "512", "-ub", "32")
    capacities = 0
    for name in NAMES:
        complete(small, name)
        capacities += small.metric("pool_capacity_bytes", name)
    assert loaded(small) == set(NAMES) and capacities <= 64 << 20


def test_loading_by_hand_with_status_events(router):
    server = router("--no-models-autoload")
    with requests.get(f"{server.url}/models/sse", stream=True) as watcher:
        events = (json.loads(line[6:]) for line in watcher.iter_lines() if line.startswith(b"data"))

        def next_status():
            event = next(events)
            assert event["event"] == "model_status"
            return event["model"], event["data"]["status"], event["data"].get("failed", False)

        assert "not loaded" in complete(server, "llama", 400)["error"]["message"]
        assert server.post("/models/load", model="llama") == {"success": True}
        assert [next_status(), next_status()] == [("llama", "loading", False), ("llama", "loaded", False)]
        complete(server, "llama")
        server.post("/models/unload", model="llama")
        assert next_status() == ("llama", "unloaded", False)
        server.post("/models/load", model="broken")
        assert [next_status(), next_status()] == [("broken", "loading", False), ("broken", "unloaded", True)]
        server.post("/completion?autoload=true", model="qwen3", n_predict=1, **GREEDY)
        # The watcher does not hold up the end.
        assert "a second signal" in server.stop() and [event["model"] for event in events] == ["qwen3"] * 2


@pytest.mark.parametrize("is_router", [False, True])
def test_a_sleeping_model_wakes_for_work_but_not_for_questions(router, serve, folder, tmp_path, is_router):
    flags = ("--sleep-idle-seconds", "0.05", "--slot-save-path", tmp_path / "saved")
    server = (
        router(*flags, "--no-models-autoload") if is_router else serve(folder / "llama.gguf", "-a", "llama", *flags)
    )
    server.post("/models/load", model="llama")
    first = complete(server, "llama")
    eventually(lambda: statuses(server)["llama"] == "sleeping" and "saved" in server.log)
    loads = server.log.count("memory:")
    assert server.get("/props?model=llama")["is_sleeping"] and server.get("/health")
    assert not any(slot["is_processing"] for slot in server.get("/slots?model=llama"))
    assert server.metric("tokens_predicted_total", "llama") == 4
    assert (statuses(server)["llama"], server.log.count("memory:")) == ("sleeping", loads)
    second = complete(server, "llama")
    assert second["tokens"] == first["tokens"] and second["tokens_cached"] > 0


def test_names(router):
    server = router()
    assert complete(server, "LLaMA:latest")["model"] == "llama"
    assert "did you mean llama?" in complete(server, "lama", 404)["error"]["message"]
    assert "missing" in complete(server, None, 400)["error"]["message"]
    assert complete(server, 3, 400)["error"]["param"] == "model"
    complete(server, str(FIXTURES / "llama"), 404)
    assert server.metric("tokens_predicted_total", "qwen3") == 0 and loaded(server) == {"llama"}
    assert server.get("/props")["role"] == "router"
    assert server.get("/props?model=qwen3")["model_alias"] == "qwen3"


def test_every_kind_of_model_in_a_folder(puna, router, tmp_path):
    models = tmp_path / "models"
    for name in ("sighted", "org/two types", "shards"):
        (models / name).mkdir(parents=True)
    shutil.copytree(RANDOM_WHISPER, models / "ears")
    shutil.copytree(EMBEDDERS / "bert", models / "vectors")
    convert(puna, SIGHTED / "qwen3-vl", "f16", models / "sighted" / "model.gguf")
    convert(puna, SIGHTED / "qwen3-vl", "f16", models / "sighted" / "mmproj-f16.gguf", "--mmproj")
    convert(puna, FIXTURES / "llama", "f16", models / "shards" / "a.gguf", "--split-max-tensors", "8")
    for name in ("a-F16.GGUF", "a-BF16.gguf", "._a-F16.gguf"):
        convert(puna, FIXTURES / "llama", "f16", models / "org/two types" / name)
    server = router("--models-max", "2", "--no-fallback", "--slot-save-path", tmp_path / "saved", folder=models)
    assert {
        model["id"]: [*model["architecture"]["input_modalities"], *model["architecture"]["output_modalities"]]
        for model in server.get("/v1/models")["data"]
    } == {
        "ears": ["audio", "text"],
        "org/two types/a-BF16": ["text", "text"],
        "org/two types/a-F16": ["text", "text"],
        "shards": ["text", "text"],
        "sighted": ["text", "image", "text"],
        "vectors": ["text", "embedding"],
    }
    client = openai.OpenAI(base_url=server.url + "/v1", api_key="none")
    assert client.chat.completions.create(model="sighted", messages=asking(WIDE), max_tokens=2).model == "sighted"
    assert client.embeddings.create(model="vectors", input="Hello").data[0].embedding
    texts = {client.audio.transcriptions.create(model=name, file=SHORT).text for name in ("ears", "whisper-1")}
    assert len(texts) == 1
    assert "only transcribes" in complete(server, "ears", 501)["error"]["message"]
    assert complete(server, "shards")["tokens"] == complete(server, "org/two types/a-F16")["tokens"]

    convert(puna, FIXTURES / "qwen3", "f16", models / "new.gguf")
    complete(server, "new")
    (models / "new.gguf").write_bytes((models / "org/two types/a-F16.GGUF").read_bytes())
    assert complete(server, "new")["tokens"] == complete(server, "shards")["tokens"]
    client.embeddings.create(model="vectors", input="Hello")
    (models / "vectors" / ".DS_Store").touch()
    assert "vectors" in loaded(server)
    (models / "new.gguf").unlink()
    assert "new" not in statuses(server)


def test_the_cache_is_served_and_only_a_preset_downloads(puna, router, folder, tmp_path):
    hub = MockHub()
    for name in NAMES:
        hub.repositories[f"org/{name}"] = {"model-F16.gguf": (folder / f"{name}.gguf").read_bytes()}
    hub.repositories["org/other"] = {"config.json": b'{"model_type": "resnet"}', "model.safetensors": b"none"}
    environment = {
        "HF_ENDPOINT": hub.url,
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HOME": str(tmp_path),
        "no_proxy": "*",
    }
    (tmp_path / "presets.ini").write_text("[far]\nhf-repo = org/qwen3\nhf-token = secret\n[org/mamba2]\nc = 64\n")
    for name in ("org/llama", "org/other"):
        run(puna, "pull", name, env=environment)
    server = router("--models-preset", tmp_path / "presets.ini", **environment)
    assert set(statuses(server)) == {*NAMES, "broken", "far", "org/llama:F16", "org/mamba2"}
    assert "secret" not in json.dumps(server.get("/models"))
    assert complete(server, "org/llama")["tokens"] == complete(server, "llama")["tokens"]
    complete(server, "org/qwen3", 404)
    complete(server, "org/mamba2")
    assert "org/mamba2" in loaded(server) and "org/mamba2:F16" not in statuses(server)
    assert complete(server, "far")["tokens"] == complete(server, "qwen3")["tokens"]
    hub.close()


def test_a_download_holds_up_neither_other_models_nor_the_end(router, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/mmproj.gguf"
        (tmp_path / "presets.ini").write_text(f"[qwen3]\nmmproj-url = {address}\nload-on-startup = true\n")
        flags = ("--models-preset", tmp_path / "presets.ini", "--slot-save-path", tmp_path / "saved")
        server = router(*flags, no_proxy="*", HF_HOME=str(tmp_path))
        with silent.accept()[0]:
            complete(server, "llama")
            assert statuses(server)["qwen3"] == "loading" and "saved" in server.stop()


def test_presets_as_windows_saves_them(router, folder, tmp_path):
    path = tmp_path / "my presets.ini"
    text = f"""version = 1
        ; For all.
        [*]
        c = 256
        n-predict = 3
        top-k = 7
        port = 1
        [LLAMA]
        LLAMA_ARG_CTX_SIZE = 128  # a comment
        load-on-startup = true
        alias = first, best
        no-slots = true
        [own name]
        Model = "{folder / "qwen3.gguf"}"
        top_k = 5
        temp = 0.5
        chat-template-kwargs = {{"sign": "a ; b"}}
        chat-template = {{{{ sign }}}}
    """
    path.write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    server = router("--models-preset", path, "--temp", "0.25")
    eventually(lambda: loaded(server) == {"llama"})

    def settings(name):
        found = server.get("/props", params={"model": name})["default_generation_settings"]
        return found["n_ctx"], found["params"]["top_k"], found["params"]["temperature"]

    assert [settings(name) for name in ("best", "own name", "mamba2")] == [
        (128, 7, 0.25),
        (256, 5, 0.25),
        (256, 7, 0.25),
    ]
    server.get("/slots?model=first", 501)
    assert server.post("/apply-template", model="own name", messages=HELLO)["prompt"] == "a ; b"
    assert "ignoring port" in server.log

    path.write_text("[llama]\nctx-sise = 64\n")
    assert (
        'line 2: unknown key "ctx-sise"; did you mean ctx-size?'
        in server.get("/models?reload=1", 400)["error"]["message"]
    )
    assert settings("best")[0] == 128
    path.write_text("[llama]\nctx-size = 64\n")
    server.get("/models?reload=1")
    assert settings("llama")[0] == 64 and "own name" not in statuses(server)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a]\nc = many", "line 2: -c: expected"),
        ("[a\nc = 1", "line 1: expected [MODEL]"),
        ("version = 2", "expected version 1"),
        ("[*]\nmodel = a.gguf", "section of one model"),
        ("[a]\nalias = b\n[b]", "two models are named"),
        ("[a]\nmodel = a.gguf\nhf-repo = a/b", "cannot be used together"),
    ],
)
def test_a_fault_in_the_presets_stops_the_start(puna, tmp_path, text, message):
    (tmp_path / "presets.ini").write_text(text)
    status, line = failure(puna, "serve", "--port", "0", "--models-preset", tmp_path / "presets.ini")
    assert status == 2 and message in line


def test_only_a_client_with_the_key_sees_paths_or_changes_anything(router, folder):
    server = router("--api-key", "secret")
    assert str(folder) not in json.dumps(server.get("/models"))
    for path in ("/models?reload=1", "/models/sse", "/activity", "/api/tags"):
        server.get(path, 401)
    server.post("/models/load", 401, model="llama")
    assert str(folder) in json.dumps(server.get("/models", headers={"X-Api-Key": "secret"}))


def test_stopping_with_requests_in_the_queue(router):
    server = router("--models-max", "1", "-c", "8192", "--stop-timeout", "0")
    with hold(server, "llama"), server.connect() as queued:
        queued.sendall(raw_request("/completion", GREEDY | {"model": "qwen3"}))
        eventually(lambda: waiting(server) == 1)
        server.stop()
        assert read_to_end(queued) == b""
