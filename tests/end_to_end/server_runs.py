"""Starting `puna serve` and talking to it."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import requests

HELLO = [{"role": "user", "content": "Hello"}]


def eventually(condition, seconds: float = 120):
    """Waits for something that must happen. The time is only a bound for a broken build."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def raw_request(path: str, body: dict, headers: str = "") -> bytes:
    data = json.dumps(body).encode()
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len(data)}\r\n\r\n".encode() + data


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def events_in(text: str) -> list[dict]:
    return [json.loads(data) for data in re.findall(r"^data: (\{.*)$", text, re.MULTILINE)]


class Server:
    def __init__(self, puna: Path, *arguments, environment: dict | None = None, waits: bool = True, launcher=()):
        self.folder = tempfile.TemporaryDirectory()
        self.log_path = Path(self.folder.name) / "log"
        defaults = {"LLAMA_ARG_PORT": "0", "LLAMA_ARG_THREADS": "1", "LLAMA_ARG_ENDPOINT_METRICS": "1"}
        with self.log_path.open("w") as log:
            command = [*launcher, puna, "serve", *map(str, arguments)]
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | defaults | (environment or {}))
        self.session = requests.Session()
        self.session.trust_env = False
        if waits:
            self.wait_until_ready()

    def wait_until_ready(self) -> None:
        eventually(lambda: "listening on" in self.log or self.process.poll() is not None)
        assert "listening on" in self.log, self.log
        self.url = re.search(r"listening on (\S+)", self.log)[1]

    @property
    def log(self) -> str:
        return self.log_path.read_text()

    def stop(self) -> str:
        self.session.close()
        self.process.terminate()
        assert self.process.wait(120) == 0, self.log[-5000:]
        return self.log

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", int(re.search(r":(\d+)", self.url)[1])), timeout=120)

    def get(self, path: str, status: int = 200, **options):
        response = self.session.get(self.url + path, timeout=600, **options)
        assert response.status_code == status, response.text
        return response.json()

    def post(self, path: str, status: int = 200, **body):
        response = self.session.post(self.url + path, json=body, timeout=600)
        assert response.status_code == status, response.text
        return events_in(response.text) if "event-stream" in response.headers["Content-Type"] else response.json()

    def metric(self, name: str, model: str | None = None) -> float:
        text = self.session.get(self.url + "/metrics", params={"model": model}, timeout=600).text
        return float(re.search(rf"^\w+:{re.escape(name)} (\S+)$", text, re.MULTILINE)[1])
