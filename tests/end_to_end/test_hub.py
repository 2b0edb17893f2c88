"""`pull`, `list` and `rm` against a hub on loopback, and beside huggingface_hub in one cache."""

import json
import os
import pty
import random
import resource
import subprocess
import time
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub.utils import WeakFileLock
from mock_hub import Faults, MockHub, git_hash, sha256
from model_runs import FIXTURES

REPOSITORY = "org/model"
SIZE = 300_000
PART = 100_000


def gguf_file(seed, size=SIZE) -> bytes:
    """A valid file without keys or tensors, and bytes after it."""
    return (b"GGUF\3" + bytes(19) + random.Random(seed).randbytes(size))[:size]


MODEL = gguf_file(0)
FOLDER = {
    "config.json": b'{"model_type": "bert"}',
    "tokenizer.json": b"{}",
    "chat_template.jinja": b"",
    "modules.json": b"[]",
    "1_Pooling/config.json": b'{"pooling_mode_mean_tokens": true}',
    "model.safetensors": b"weights",
}
UNNEEDED = {"README.md": b"#", "vocab.txt": b"a", "pytorch_model.bin": b"pickle", "onnx/model.onnx": b"graph"}


class User:
    """Runs puna with a home of its own."""

    def __init__(self, puna: Path, home: Path, hub: MockHub):
        self.puna, self.home = puna, home
        self.cache = home / ".cache/huggingface/hub"
        self.blobs = self.cache / "models--org--model/blobs"
        self.environment = {"HOME": str(home), "HF_ENDPOINT": hub.url + "/"}

    def start(self, *arguments, variables=None, **options) -> subprocess.Popen:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        environment = self.environment | (variables or {})
        return subprocess.Popen([self.puna, *arguments], env=environment, cwd=self.home, **options)

    def run(self, *arguments, status=0, **options) -> tuple[str, str]:
        process = self.start(*arguments, **options)
        output, messages = process.communicate(timeout=60)
        assert process.returncode == status, messages
        return output, messages

    def pull(self, *arguments, **options) -> Path:
        return Path(self.run("pull", *arguments, **options)[0].removesuffix("\n"))

    def failure(self, *arguments, **options) -> str:
        output, messages = self.run(*arguments, status=1, **options)
        assert output == ""
        return messages.splitlines()[-1]

    def listed(self) -> list[str]:
        return [line.split("  ")[0] for line in self.run("list")[0].splitlines()]

    def start_until_paused(self, hub: MockHub, *arguments) -> subprocess.Popen:
        hub.faults.pause_after = PART
        process = self.start("pull", *arguments)
        while [file.stat().st_size for file in self.home.rglob("*.incomplete")] != [PART]:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        return process

    def kill_midway(self, hub: MockHub, *arguments):
        with self.start_until_paused(hub, *arguments) as process:
            process.kill()
        hub.faults.pause_after = None


@pytest.fixture
def hub():
    hub = MockHub()
    hub.repositories[REPOSITORY] = {"model-Q4_K_M.gguf": MODEL}
    yield hub
    hub.close()


@pytest.fixture
def user(puna, tmp_path, hub):
    home = tmp_path / "my home"
    home.mkdir()
    return User(puna, home, hub)


def contents(folder: Path) -> dict[str, bytes]:
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def snapshot_download(user, hub, **options) -> Path:
    return Path(
        huggingface_hub.snapshot_download(REPOSITORY, cache_dir=user.cache, endpoint=hub.url, token=False, **options)
    )


def test_a_killed_download_resumes_and_then_needs_no_network(user, hub):
    user.kill_midway(hub, REPOSITORY)
    assert user.run("list")[0].split() == [REPOSITORY, "97.7", "KiB", "unfinished"]
    assert "not in the cache" in user.failure("inspect", REPOSITORY, "--offline")

    path = user.pull(REPOSITORY)
    assert hub.transfers()[-1].headers["Range"] == f"bytes={PART}-"
    assert path.resolve() == user.blobs / sha256(MODEL)
    assert contents(user.blobs) == {sha256(MODEL): MODEL}

    hub.requests.clear()
    assert user.pull(REPOSITORY, "--offline") == path
    assert user.pull("-hf", "ORG/Model:q4_k_m", variables={"HF_HUB_OFFLINE": "1"}) == path
    user.run("inspect", REPOSITORY)
    assert hub.requests == []


@pytest.mark.parametrize("faults", [Faults(cut_after=70_000), Faults(statuses=[503]), Faults(ignore_ranges=True)])
def test_a_poor_server_still_gives_the_file(user, hub, faults):
    user.kill_midway(hub, REPOSITORY)
    hub.faults = faults
    assert user.pull(REPOSITORY).read_bytes() == MODEL


@pytest.mark.parametrize("damage", [b"x" * PART, b"x" * SIZE, MODEL + b"x"], ids=["part", "whole", "longer"])
def test_a_damaged_partial_file_is_replaced(user, damage):
    user.blobs.mkdir(parents=True)
    (user.blobs / f"{sha256(MODEL)}.incomplete").write_bytes(damage)
    assert user.pull(REPOSITORY).read_bytes() == MODEL


def test_pull_repairs_a_damaged_file_and_fetches_no_sound_one(user, hub):
    path = user.pull(REPOSITORY)
    user.pull(REPOSITORY)
    assert len(hub.transfers()) == 1
    path.write_bytes(gguf_file(1))
    assert user.pull(REPOSITORY).read_bytes() == MODEL


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        (Faults(contents=gguf_file(1)), f"should have the checksum {sha256(MODEL)}"),
        (Faults(contents=MODEL * 2), "the server sent more"),
        (Faults(statuses=[403]), "answered 403"),
        (Faults(statuses=[500] * 3), "answered 500"),
        (Faults(answer=b"<html>Sign in to this network</html>"), "should describe a repository in JSON"),
        (Faults(answer=b"[" * 100_000), "should describe a repository in JSON"),
        (Faults(commit="../../../outside"), "should name a commit"),
        (Faults(entry={"lfs": {"oid": "../../../outside"}}), "no checksum"),
        (Faults(entry={"lfs": {"oid": "*" * 64}}), "gated"),
        (Faults(entry={"size": 1 << 44}), "needs 16.0 TiB"),
        (Faults(token="secret"), "set HF_TOKEN"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_failed_download_leaves_no_model(user, hub, faults, message):
    hub.faults = faults
    assert message in user.failure("pull", REPOSITORY)
    assert not any(contents(user.home).values())
    assert user.listed() == []


def test_a_small_file_is_checked_against_its_git_id(user, hub):
    hub.faults.entry = {"lfs": None, "oid": git_hash(b"other")}
    assert f"what the server sent has {git_hash(MODEL)}" in user.failure("pull", REPOSITORY)


def test_a_full_disk_keeps_the_part_for_later(user, hub):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (PART, PART))

    assert "cannot write" in user.failure("pull", REPOSITORY, preexec_fn=limit_files)
    assert user.pull(REPOSITORY).read_bytes() == MODEL
    assert hub.transfers()[-1].headers["Range"] == f"bytes={PART}-"


def test_two_processes_download_once(user, hub):
    first = user.start_until_paused(hub, REPOSITORY)
    second = user.start("pull", REPOSITORY)
    assert "waiting for another process" in second.stderr.readline()
    hub.resume.set()
    assert first.communicate()[0] == second.communicate()[0]
    assert (first.returncode, second.returncode, len(hub.transfers())) == (0, 0, 1)


def test_we_wait_for_the_lock_of_huggingface_hub(user, hub):
    lock = user.cache / ".locks/models--org--model" / f"{sha256(MODEL)}.lock"
    lock.parent.mkdir(parents=True)
    with WeakFileLock(lock):
        process = user.start("pull", REPOSITORY)
        assert "waiting for another process" in process.stderr.readline()
        assert hub.transfers() == []
    assert Path(process.communicate()[0].strip()).read_bytes() == MODEL


def test_a_terminal_shows_a_bar(user, hub):
    screen, terminal = pty.openpty()
    hub.faults.pause_after = PART
    process = user.start("pull", REPOSITORY, stderr=terminal)
    shown = os.read(screen, 4096)
    time.sleep(0.5)  # the bar is left out for quick work
    hub.resume.set()
    process.communicate()
    os.write(terminal, b"end")
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"model-Q4_K_M.gguf [###" in shown


@pytest.mark.parametrize("source", ["variable", "flag", "file"])
def test_the_token_reaches_only_the_hub(user, hub, source):
    hub.faults.token = "hf_secret"
    hub.repositories[REPOSITORY] |= UNNEEDED
    hub.link_base = hub.files_url
    arguments = ["-hft", "hf_secret"] if source == "flag" else []
    if source == "variable":
        user.environment["HF_TOKEN"] = "hf_secret"
    if source == "file":
        user.cache.mkdir(parents=True)
        (user.cache.parent / "token").write_bytes(b"\xef\xbb\xbfhf_secret\r\n")
    messages = user.run("pull", "-v", REPOSITORY, *arguments)[1]
    messages += user.run("pull", "-v", "-mu", hub.add_file("other.gguf", MODEL), *arguments)[1]
    assert len(hub.transfers()) == 2
    assert "hf_secret" not in messages + repr(hub.transfers())


def test_a_token_cannot_add_headers(user, hub):
    assert "one word" in user.failure("pull", REPOSITORY, "-hft", "a\r\nX-Other: b")
    assert hub.requests == []


def test_names_from_the_server_stay_in_the_cache(user, hub):
    names = ["../../../../a.gguf", f"{user.home}/b.gguf", "x/../../c.gguf", "d\\e.gguf", "f\x1b[2J.gguf", "g\0.gguf"]
    hub.repositories[REPOSITORY] = dict.fromkeys(names, MODEL)
    assert "\x1b" not in user.run("pull", REPOSITORY, status=1)[1]
    index = json.dumps({"weight_map": {"weight": "../../../../a.safetensors"}}).encode()
    hub.repositories[REPOSITORY] = {"config.json": b"{}", "model.safetensors.index.json": index}
    assert "should name a file in the folder" in user.failure("pull", REPOSITORY)
    assert hub.transfers() == []


def test_an_unusual_name_is_fetched_and_saved(user, hub):
    name = 'my folder/módel "#1?" 100%.GGUF'
    hub.repositories[REPOSITORY][name] = gguf_file(1)
    assert user.pull("-hf", REPOSITORY, "-hff", name).read_bytes() == gguf_file(1)
    assert name in json.loads(next(user.cache.rglob("trees/*.json")).read_text())["files"]
    assert user.listed() == [f"{REPOSITORY}:{name}"]


def test_the_main_model_is_chosen_with_its_shards(user, hub):
    shards = {f"Q4_K_M/main-Q4_K_M-0000{number}-of-00002.gguf": gguf_file(number, 100) for number in (1, 2)}
    others = dict.fromkeys(["draft-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf", "main-Q8_0.gguf"], MODEL)
    hub.repositories[REPOSITORY] = others | shards
    path = user.pull(REPOSITORY)
    assert path.name == "main-Q4_K_M-00001-of-00002.gguf"
    assert contents(path.parents[1]) == shards | {"mmproj-Q4_K_M.gguf": MODEL}
    assert "it has Q4_K_M, Q8_0" in user.failure("pull", f"{REPOSITORY}:Q6_K")
    hub.repositories[REPOSITORY].popitem()
    assert "lacks the shard" in user.failure("pull", REPOSITORY)


def test_the_best_projector_comes_with_a_model_unless_it_is_declined(user, hub):
    hub.repositories[REPOSITORY] = {f"mmproj-{kind}.gguf": gguf_file(kind) for kind in ("BF16", "F16", "F32", "Q8_0")}
    hub.repositories[REPOSITORY]["main-Q8_0.gguf"] = MODEL
    assert set(contents(user.pull(REPOSITORY, "--no-mmproj").parent)) == {"main-Q8_0.gguf"}
    assert set(contents(user.pull(REPOSITORY, "--offline").parent)) == {"main-Q8_0.gguf"}
    assert set(contents(user.pull(REPOSITORY).parent)) == {"main-Q8_0.gguf", "mmproj-F16.gguf"}


def test_a_folder_gets_only_the_needed_files(user, hub):
    index = json.dumps({"weight_map": {"a": "part-1.safetensors", "b": "part-2.safetensors"}}).encode()
    needed = FOLDER | {"model.safetensors.index.json": index, "part-1.safetensors": b"1", "part-2.safetensors": b"2"}
    del needed["model.safetensors"]
    hub.repositories[REPOSITORY] = needed | UNNEEDED | {"consolidated.safetensors": b"12"}
    folder = user.pull(REPOSITORY)
    assert contents(folder) == needed
    assert user.pull(REPOSITORY, "--offline") == folder
    (folder / "part-2.safetensors").resolve().unlink()
    assert "not in the cache" in user.failure("pull", REPOSITORY, "--offline")
    assert contents(user.pull(REPOSITORY)) == needed


def test_huggingface_hub_uses_our_files(user, hub):
    hub.repositories[REPOSITORY] = FOLDER | UNNEEDED
    folder = user.pull(REPOSITORY)
    hub.requests.clear()
    assert snapshot_download(user, hub, allow_patterns=list(FOLDER), local_files_only=True) == folder
    assert snapshot_download(user, hub, ignore_patterns=["*.bin", "*.onnx"]) == folder
    assert hub.transfers() == []
    scan = huggingface_hub.scan_cache_dir(user.cache)
    assert (scan.warnings, [list(repository.refs) for repository in scan.repos]) == ([], [["main"]])


@pytest.mark.parametrize("has_listing", [True, False])
def test_we_use_the_files_of_huggingface_hub(user, hub, has_listing):
    hub.repositories[REPOSITORY] = FOLDER | UNNEEDED
    folder = snapshot_download(user, hub)
    for listing in [] if has_listing else list(user.cache.rglob("trees/*.json")):
        listing.unlink()
    hub.requests.clear()
    assert user.listed() == [REPOSITORY]
    assert user.pull(REPOSITORY, "--offline") == user.pull(REPOSITORY) == folder
    assert all(request.path.startswith("/api/") for request in hub.requests)


def test_only_pull_follows_a_new_commit(user, hub):
    hub.repositories[REPOSITORY]["model-Q8_0.gguf"] = gguf_file(1)
    old = user.pull(REPOSITORY)
    user.pull(f"{REPOSITORY}:Q8_0")
    hub.repositories[REPOSITORY]["model-Q4_K_M.gguf"] = gguf_file(2)
    hub.faults.statuses = [404]
    user.failure("pull", REPOSITORY)
    assert user.pull(REPOSITORY, "--offline") == old
    assert user.pull(REPOSITORY).read_bytes() == gguf_file(2)
    hub.requests.clear()
    user.run("inspect", f"{REPOSITORY}:Q8_0")
    assert hub.requests == []
    assert user.listed() == [f"{REPOSITORY}:Q4_K_M", f"{REPOSITORY}:Q8_0"]


def test_the_cached_type_serves_when_the_hub_fails(user, hub):
    hub.repositories[REPOSITORY]["model-Q8_0.gguf"] = gguf_file(1)
    path = user.pull(f"{REPOSITORY}:Q8_0")
    hub.faults.answer = b"<html>Down</html>"
    assert f"using {path}" in user.run("inspect", REPOSITORY)[1]
    user.failure("inspect", f"{REPOSITORY}:Q4_K_M")


@pytest.mark.parametrize(
    ("name", "below"),
    [("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub"), ("HF_HUB_CACHE", ""), ("LLAMA_CACHE", "")],
)
def test_variables_move_the_cache(user, name, below):
    assert user.pull(REPOSITORY, variables={name: "~/disk"}).parents[3] == user.home / "disk" / below


def test_a_path_is_not_taken_for_a_repository(user, hub):
    assert "No such file" in user.failure("inspect", "models/missing.gguf")
    (user.home / REPOSITORY).mkdir(parents=True)
    assert user.pull(REPOSITORY) == Path(REPOSITORY)
    for arguments in [("pull",), ("rm",), ("pull", "-hf", "model"), ("rm", "../.."), ("pull", "-mu", "model.gguf")]:
        user.run(*arguments, status=2)
    assert hub.requests == []


def test_rm_removes_a_type_and_keeps_what_others_share(user, hub):
    hub.repositories[REPOSITORY] |= {"model-Q8_0.gguf": gguf_file(1), "model-F16.gguf": gguf_file(1)}
    for name in ["Q4_K_M", "Q8_0", "F16"]:
        user.pull(f"{REPOSITORY}:{name}")
    user.run("rm", f"{REPOSITORY}:Q4_K_M", f"{REPOSITORY}:q8_0")
    assert user.listed() == [f"{REPOSITORY}:F16"]
    assert list(contents(user.blobs)) == [sha256(gguf_file(1))]
    assert huggingface_hub.scan_cache_dir(user.cache).warnings == []
    assert "not in the cache" in user.failure("rm", f"{REPOSITORY}:Q4_K_M")
    user.run("rm", f"{REPOSITORY}:F16")
    assert not user.blobs.parent.exists()
    assert "not in the cache" in user.failure("rm", REPOSITORY)


def test_rm_frees_the_shared_store_with_its_last_user(user, hub):
    hub.repositories["org/copy"] = hub.repositories[REPOSITORY]
    stored = user.cache / "blobs/ab" / ("ab" * 32)
    stored.parent.mkdir(parents=True)
    for name in hub.repositories:
        blob = user.pull(name).resolve()
        blob.replace(stored)
        blob.symlink_to(os.path.relpath(stored, blob.parent))
    user.run("rm", REPOSITORY)
    assert user.pull("org/copy", "--offline").read_bytes() == MODEL
    user.run("rm", "org/copy")
    assert not stored.exists()


@pytest.mark.parametrize("path", ["", "/resolve/main/model-Q4_K_M.gguf?download=true", "/blob/main/model-Q4_K_M.gguf"])
def test_an_address_on_the_hub_is_stored_once(user, hub, path):
    assert user.pull("-mu", f"{hub.url}/{REPOSITORY}{path}") == user.pull(REPOSITORY)
    assert len(hub.transfers()) == 1


def test_an_address_is_resumed_refreshed_and_removed(user, hub):
    address = hub.add_file("my model.gguf", MODEL)
    url = f"{hub.files_url}/my model.gguf?signature=secret"
    user.kill_midway(hub, "-mu", url)
    path = user.pull("-mu", url)
    assert (path.name, path.read_bytes()) == ("my model.gguf", MODEL)
    assert hub.transfers()[-1].headers["Range"] == f"bytes={PART}-"
    assert "downloading" not in user.run("pull", url)[1]
    hub.add_file("my model.gguf", gguf_file(1))
    assert user.pull(url).read_bytes() == gguf_file(1)
    hub.requests.clear()
    user.run("inspect", "-mu", url)
    assert hub.requests == []
    assert user.listed() == [address]
    user.run("rm", address)
    assert "not in the cache" in user.failure("pull", url, "--offline")


@pytest.mark.parametrize("no_versions", [False, True])
def test_two_versions_of_an_address_are_never_joined(user, hub, no_versions):
    hub.faults.no_versions = no_versions
    user.kill_midway(hub, hub.add_file("model.gguf", MODEL))
    assert user.pull(hub.add_file("model.gguf", gguf_file(1))).read_bytes() == gguf_file(1)


def test_an_address_brings_its_shards(user, hub):
    shards = {f"model-0000{number}-of-00002.gguf": gguf_file(number) for number in (1, 2)}
    urls = [hub.add_file(*shard) for shard in shards.items()]
    path = user.pull("-mu", urls[1] + "?download=true")
    assert path.name == "model-00001-of-00002.gguf"
    assert shards.items() <= contents(path.parent).items()


@pytest.mark.parametrize(("page", "message"), [(b"<!DOCTYPE html><p>Sign in", "an HTML page"), (b"", "empty")])
def test_a_page_is_not_kept_as_a_model(user, hub, page, message):
    url = hub.add_file("model.gguf", page)
    assert message in user.failure("pull", "-mu", url)
    assert user.listed() == []


def test_a_type_is_made_once_from_safetensors(user, hub):
    hub.repositories[REPOSITORY] = contents(FIXTURES / "llama")
    assert "calibration" in user.failure("pull", f"{REPOSITORY}:IQ2_XS")
    assert "Q4_K_M" in user.run("pull", f"{REPOSITORY}:Q9", status=2)[1]
    assert hub.transfers() == []
    arguments = ("run", f"{REPOSITORY}:q4_0", "-p", "Hello", "-n", "4", "--temp", "0")
    reply, messages = user.run(*arguments)
    assert "quantized now" in messages
    hub.requests.clear()
    again, messages = user.run(*arguments)
    assert (again, hub.requests) == (reply, [])
    assert "quantized now" not in messages
    assert "Q4_0" in user.run("inspect", user.pull(f"{REPOSITORY}:Q4_0"))[0]
    assert user.listed() == [REPOSITORY, f"{REPOSITORY}:Q4_0"]
    user.run("rm", f"{REPOSITORY}:Q4_0")
    assert user.listed() == [REPOSITORY]
