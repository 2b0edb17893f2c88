"""A Hugging Face hub and its file server, on two loopback ports, with faults that a test can switch on."""

import hashlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

PAGE_SIZE = 5


def git_hash(contents: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(contents) + contents).hexdigest()


def sha256(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def is_in_lfs(name: str) -> bool:
    return name.lower().endswith((".gguf", ".safetensors", ".bin", ".onnx"))


def tree_entry(name: str, contents: bytes) -> dict:
    entry = {"type": "file", "path": name, "size": len(contents), "oid": git_hash(contents)}
    if is_in_lfs(name):
        entry["oid"] = git_hash(sha256(contents).encode())
        entry["lfs"] = {"oid": sha256(contents), "size": len(contents), "pointerSize": 134}
    return entry


@dataclass
class Request:
    server: str  # "hub" or "files"
    path: str
    headers: dict


@dataclass
class Faults:
    """Those of a transfer apply to the file server, which has the large files."""

    token: str | None = None  # that the hub demands
    commit: str | None = None  # to report instead of the real one
    entry: dict = field(default_factory=dict)  # overrides fields of the large files in a listing
    answer: bytes | None = None  # to every API request
    statuses: list[int] = field(default_factory=list)  # for the next transfers
    contents: bytes | None = None  # to send instead of the file
    cut_after: int | None = None  # bytes of each transfer
    pause_after: int | None = None  # bytes, until `resume` is set
    ignore_ranges: bool = False
    no_versions: bool = False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.hub = self.server.hub
        self.faults = self.hub.faults
        address = urlsplit(self.path)
        self.hub.requests.append(Request(self.server.role, unquote(address.path), dict(self.headers)))
        try:
            if self.server.role == "files":
                self.serve_file(unquote(address.path))
            else:
                self.serve_hub(unquote(address.path), parse_qs(address.query))
        except ConnectionError:
            self.close_connection = True

    def do_HEAD(self):
        self.do_GET()

    def start(self, status, size, headers):
        self.send_response(status)
        for name, value in {"Content-Length": size, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def reply(self, status, body=b"", headers=None):
        self.start(status, len(body), headers or {})
        if self.command == "GET":
            self.wfile.write(body)

    def serve_hub(self, path, query):
        is_api = path.startswith("/api/models/")
        organization, name, action, rest = [*path.removeprefix("/api/models").split("/", 4), "", "", ""][1:5]
        files = self.hub.repositories.get(f"{organization}/{name}".lower())
        is_allowed = self.faults.token is None or self.headers["Authorization"] == f"Bearer {self.faults.token}"
        if files is None or not is_allowed:
            return self.reply(401, headers={"X-Error-Message": "Invalid username or password."})
        commit = self.faults.commit or git_hash(repr(sorted(files.items())).encode())
        if not is_api:
            return self.serve_resolve(files, rest.partition("/")[2], commit)
        if self.faults.answer is not None:
            return self.reply(200, self.faults.answer)
        if action == "tree":
            return self.serve_tree(files, path, int(query.get("cursor", [0])[0]))
        siblings = [{"rfilename": file} for file in files]
        return self.reply(
            200, json.dumps({"id": f"{organization}/{name}", "sha": commit, "siblings": siblings}).encode()
        )

    def serve_tree(self, files, path, cursor):
        entries = [{"type": "directory", "path": "folder", "oid": "0" * 40, "size": 0}]
        entries += [tree_entry(*file) | (self.faults.entry if is_in_lfs(file[0]) else {}) for file in files.items()]
        headers = {}
        if cursor + PAGE_SIZE < len(entries):
            headers["Link"] = f'<{self.hub.link_base}{path}?recursive=true&cursor={cursor + PAGE_SIZE}>; rel="next"'
        self.reply(200, json.dumps(entries[cursor : cursor + PAGE_SIZE]).encode(), headers)

    def serve_resolve(self, files, name, commit):
        if name not in files:
            return self.reply(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        contents = files[name]
        if not is_in_lfs(name):
            return self.reply(200, contents, {"X-Repo-Commit": commit, "ETag": f'"{git_hash(contents)}"'})
        location = self.hub.add_file(sha256(contents), contents)
        headers = {"X-Linked-Etag": f'"{sha256(contents)}"', "X-Linked-Size": len(contents)}
        return self.reply(302, b"Found", {"Location": location, "X-Repo-Commit": commit, **headers})

    def serve_file(self, path):
        if self.faults.statuses or path not in self.hub.files:
            return self.reply(self.faults.statuses.pop(0) if self.faults.statuses else 404, b"<html>Sorry</html>")
        contents = self.faults.contents or self.hub.files[path]
        version = f'"{sha256(contents)}"'
        headers = {} if self.faults.no_versions else {"ETag": version}
        first = 0
        if "Range" in self.headers and not self.faults.ignore_ranges and self.headers["If-Range"] in (None, version):
            first = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            if first >= len(contents):
                return self.reply(416)
            headers["Content-Range"] = f"bytes {first}-{len(contents) - 1}/{len(contents)}"
        self.start(206 if first else 200, len(contents) - first, headers)
        return self.send_body(contents[first:] if self.command == "GET" else b"")

    def send_body(self, body):
        self.close_connection = self.faults.cut_after is not None
        body = body[: self.faults.cut_after]
        before_pause = body[: self.faults.pause_after]
        self.wfile.write(before_pause)
        if before_pause != body:
            self.hub.resume.wait()
            self.wfile.write(body[len(before_pause) :])


class MockHub:
    def __init__(self):
        self.repositories: dict[str, dict[str, bytes]] = {}  # by lower-case name
        self.files: dict[str, bytes] = {}
        self.requests: list[Request] = []
        self.faults = Faults()
        self.resume = threading.Event()
        self.servers = [self.serve("hub"), self.serve("files")]
        self.url, self.files_url = (f"http://127.0.0.1:{server.server_port}" for server in self.servers)
        self.link_base = self.url

    def serve(self, role: str) -> ThreadingHTTPServer:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub, server.role = self, role
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def add_file(self, name: str, contents: bytes) -> str:
        """Puts a file on the file server and returns its address."""
        self.files[f"/{name}"] = contents
        return f"{self.files_url}/{quote(name)}"

    def transfers(self) -> list[Request]:
        return [request for request in self.requests if request.server == "files"]

    def close(self):
        self.resume.set()
        for server in self.servers:
            server.shutdown()
            server.server_close()
