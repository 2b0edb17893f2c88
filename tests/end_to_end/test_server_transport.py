"""HTTP itself: connections, limits, access and stopping."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
import requests
from model_runs import FIXTURES, run
from server_runs import Server, events_in, eventually, raw_request, read_to_end

TINY = FIXTURES / "llama"
CLOSE = "Connection: close\r\n"
# With --context-shift, only its client can end this.
ENDLESS = {"prompt": "a", "ignore_eos": True}


@pytest.fixture(scope="module")
def tiny(serve_module):
    return serve_module(TINY)


def exchange(server, data: bytes) -> bytes:
    with server.connect() as connection:
        connection.sendall(data)
        return read_to_end(connection)


def start(server, **body) -> socket.socket:
    connection = server.connect()
    connection.sendall(raw_request("/completion", body, CLOSE))
    return connection


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"\x16\x03\x01 hello\r\n\r\n", 400),
        (b"GET /health HTTP/1.1\r\nX: " + b"a" * 200000, 431),
        (b"POST /v1/messages HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n{", 413),
        (b"POST /tokenize HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nfffffff\r\n", 413),
        (b"POST /tokenize HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400),
        (b"GET /tokenize HTTP/1.0\r\n\r\n", 405),
        (b"GET /%zz%00/../etc HTTP/1.0\r\n\r\n", 404),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_http_gets_a_status_and_json(tiny, data, status):
    head, body = exchange(tiny, data).split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 %d" % status)
    assert (
        json.loads(body)["error"]["type"] == "request_too_large"
        if b"messages" in data
        else json.loads(body)["error"]["code"] == status
    )


def test_an_oversized_upload_is_told_why(tiny):
    assert tiny.session.post(tiny.url + "/tokenize", data=b" " * (65 << 20)).status_code == 413


def test_pipelined_chunked_and_expecting_requests(tiny):
    chunked = b'POST /tokenize HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n{"con\r\na\r\ntent":"a"}\r\n0\r\n\r\n'
    streamed = raw_request("/completion", {"prompt": "a", "n_predict": 2, "stream": True})
    answers = exchange(tiny, chunked + streamed + b"HEAD /health HTTP/1.0\r\n\r\n")
    assert answers.count(b"200 OK") == 3 and b'{"tokens":[64]}' in answers and answers.endswith(b"\r\n\r\n")
    request = raw_request("/tokenize", {}, CLOSE + "Expect: 100-continue\r\n")
    with tiny.connect() as connection:
        connection.sendall(request[:-2])
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(request[-2:])
        assert read_to_end(connection).endswith(b'{"tokens":[]}')


def test_slow_and_idle_clients_time_out(serve):
    server = serve(TINY, "--timeout", "0.3")
    assert exchange(server, b"") == b""
    assert exchange(server, b"POST /tokenize HTTP/1.1\r\nContent-Length: 5\r\n\r\n{").startswith(b"HTTP/1.1 408")


def test_the_queue_its_heartbeats_and_disconnects(serve):
    server = serve(TINY, "--context-shift", "-np", "1", "--max-queue", "1", "--sse-ping-interval", "0.05")
    running = start(server, **ENDLESS)
    eventually(lambda: server.get("/slots")[0]["is_processing"])
    waiting = start(server, **ENDLESS, stream=True)
    eventually(lambda: b": ping\n\n" in waiting.recv(1000))
    full = server.session.post(server.url + "/v1/completions", json=ENDLESS)
    assert (full.status_code, full.headers["Retry-After"]) == (429, "1")
    assert server.get("/health") == {"status": "ok"}
    server.get("/slots?fail_on_no_slot=1", 503)
    waiting.close()
    eventually(lambda: server.log.count("stopped") == 1)
    running.close()
    eventually(lambda: server.log.count("stopped") == 2)
    assert server.post("/completion", prompt="a", n_predict=1)["stop"]


def test_a_client_that_stops_reading_holds_up_only_itself(serve):
    server = serve(TINY, "-np", "1")
    request = ENDLESS | {"n_predict": 500, "n_probs": 272, "n": 2, "seed": 1}
    with start(server, **request, stream=True) as stalled:
        eventually(lambda: server.metric("pauses_total") > 0 and server.metric("requests_processing") == 0)
        assert server.post("/completion", prompt="b", n_predict=1)["stop"]
        assert server.metric("tokens_predicted_total") < 1000
        events = events_in(read_to_end(stalled).decode())
    whole = server.post("/completion", **request | {"n_probs": 0, "return_tokens": True})
    for reply in whole:
        assert [token for event in events if event["index"] == reply["index"] for token in event["tokens"]] == reply[
            "tokens"
        ]


def test_every_thread_of_an_idle_server_sleeps(serve):
    server = serve(TINY, "-t", "4")
    server.post("/completion", prompt="a", n_predict=8)
    threads = Path(f"/proc/{server.process.pid}/task")

    def states():
        return {path.read_text().rsplit(")", 1)[1].split()[0] for path in threads.glob("*/stat")}

    eventually(lambda: all(states() == {"S"} for _ in range(50)))


def test_sigterm_lets_requests_finish_and_a_second_does_not(serve):
    server = serve(TINY, "--context-shift", "--stop-timeout", "600")
    endless, idle, unfinished = start(server, **ENDLESS), server.connect(), server.connect()
    request = raw_request("/completion", ENDLESS | {"n_predict": 50, "stream": True}, "Expect: 100-continue\r\n")
    unfinished.sendall(request[:-1])
    unfinished.recv(100)
    eventually(lambda: server.metric("requests_processing") == 1)
    server.process.terminate()
    assert read_to_end(idle) == b""
    with pytest.raises(ConnectionRefusedError):
        server.connect()
    unfinished.sendall(request[-1:])
    assert events_in(read_to_end(unfinished).decode())[-1]["tokens_predicted"] == 50
    assert server.process.poll() is None
    server.stop()
    assert read_to_end(endless) == b""


@pytest.mark.parametrize(
    ("flags", "allowed", "refused"),
    [
        ([], ["http://localhost:8080"], ["https://a.example", "null", "http://localhost:3000"]),
        (
            ["--cors-origins", "https://A.example/, localhost"],
            ["https://a.example", "http://127.0.0.1:3000"],
            ["https://a.example.org", "http://localhost.example"],
        ),
        (["--cors-origins", "*"], ["null"], []),
        (["--api-key", "key"], ["https://a.example"], []),
    ],
)
def test_which_pages_may_call(serve, flags, allowed, refused):
    server = serve(TINY, *flags)
    for origin in allowed + refused:
        for method in ("OPTIONS", "POST"):
            headers = {"Origin": origin, "Host": "localhost:8080", "X-Api-Key": "key"}
            response = server.session.request(method, server.url + "/tokenize", headers=headers)
            wanted = (200, origin) if origin in allowed else (403, None)
            assert (response.status_code, response.headers.get("Access-Control-Allow-Origin")) == wanted


def test_a_name_that_points_here_is_not_the_servers_own_page(tiny):
    tiny.get("/props", 403, headers={"Origin": "http://a.example:8080", "Host": "a.example:8080"})


def test_keys_from_a_file_as_windows_saves_it(serve, tmp_path):
    (tmp_path / "my keys.txt").write_bytes(b"\xef\xbb\xbffirst\r\n\r\n second \r\n")
    server = serve(TINY, "--api-key-file", tmp_path / "my keys.txt")
    for key, status in [("first", 200), ("second", 200), ("", 401), ("firs", 401)]:
        server.get("/props", status, headers={"Authorization": f"bearer {key}"})
    server.get("/health")
    server.get("/metrics", 401)


def test_https(serve, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject)
    server = serve(TINY, "--ssl-key-file", key, "--ssl-cert-file", certificate)
    server.session.verify = str(certificate)
    with pytest.raises(requests.ConnectionError):
        server.session.get(server.url.replace("https", "http") + "/health")
    for _ in range(2):
        assert len(server.post("/completion", **ENDLESS, n_predict=100, n_probs=100, stream=True)) == 101


def test_a_unix_socket_even_after_a_crash(serve, tmp_path):
    path = str(tmp_path / "puna.sock")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(path)
    server = serve(TINY, "--host", path)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert read_to_end(connection).endswith(b'{"status":"ok"}')
    server.stop()
    assert not os.path.exists(path)


def test_health_is_503_while_the_model_loads(puna, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub, socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
        spare.close()
        server = Server(
            puna,
            "-mu",
            f"http://127.0.0.1:{hub.getsockname()[1]}/model.gguf",
            "--port",
            port,
            waits=False,
            environment={"no_proxy": "*", "HF_HOME": str(tmp_path)},
        )
        with hub.accept()[0]:
            server.url = f"http://127.0.0.1:{port}"
            assert server.get("/health", 503)["error"]["type"] == "unavailable_error"
    assert server.process.wait(120) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ssl-key-file", "key.pem"], "needs both"),
        (["--api-key", " , "], "at least one key"),
        (["-c", "512", "--kv-pool", "64"], "smaller than the context"),
        (["--chat-template-kwargs", "{a}"], "--chat-template-kwargs is not valid JSON"),
        (["--path", "www"], "www is not a folder"),
        ([], "cannot listen on 127.0.0.1"),
    ],
)
def test_a_bad_start_gets_one_line(puna, tiny, flags, message):
    port = "0" if flags else tiny.url.rsplit(":", 1)[1]
    done = subprocess.run(
        [puna, "serve", TINY, "--port", port, *flags], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode in (1, 2) and message in done.stderr and done.stderr.count("\n") == 1
