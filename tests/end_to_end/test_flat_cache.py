"""Models that llama.cpp downloaded before it took up the Hugging Face cache."""

import json
from pathlib import Path

import pytest
from model_runs import FIXTURES
from test_hub import MODEL, User, gguf_file
from test_hub import hub as hub
from test_hub import user as user

SHARDS = [f"Q8_0/model-Q8_0-0000{number}-of-00002.gguf" for number in (1, 2)]


def download(folder: Path, repository: str, tag: str | None, *files: str, separator: str = "=") -> Path:
    """Leaves what llama.cpp would. With --hf-file, it asks for no manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{repository}/{file}".replace("/", "_") for file in files]
    for path in paths:
        path.write_bytes(gguf_file(path.name, 100))
        Path(f"{path}.etag").write_text('"1"')
    if tag:
        manifest = folder / f"manifest={repository.replace('/', separator)}={tag}.json"
        manifest.write_text(json.dumps({"ggufFile": {"rfilename": files[0]}}))
    return paths[0]


@pytest.fixture
def folder(user: User) -> Path:
    return user.home / ".cache/llama.cpp"


def found(user: User, *arguments, **options) -> str:
    return user.pull("--offline", *arguments, **options).name


@pytest.mark.parametrize("separator", ["=", "_"])
def test_models_are_found_by_type_file_and_manifest(user, folder, separator):
    plain = download(folder, "org/model", "latest", "my model.gguf", separator=separator)
    shards = download(folder, "org/model", "Q8_0", *SHARDS, "mmproj-F16.gguf", separator=separator)
    assert found(user, "org/model") == found(user, "org/model:latest") == plain.name
    assert found(user, "ORG/Model:q8_0") == found(user, "org/model", "-hff", SHARDS[0]) == shards.name
    assert user.listed() == ["org/model:Q8_0", "org/model:mmproj-F16.gguf", "org/model:my model.gguf"]
    assert found(user, "org/model:my model.gguf") == plain.name


@pytest.mark.parametrize(("variable", "place"), [("LLAMA_CACHE", "."), ("XDG_CACHE_HOME", "llama.cpp")])
def test_variables_move_the_folder(user, variable, place):
    path = download(user.home / "else where" / place, "org/model", "Q4_0", "model-Q4_0.gguf")
    assert found(user, "org/model:Q4_0", variables={variable: str(user.home / "else where")}) == path.name
    assert user.listed() == []


def test_a_model_runs_and_is_served_without_a_request(user, hub, folder, serve):
    path = download(folder, "org/model", "latest", "model-F16.gguf")
    user.run("convert", FIXTURES / "llama", path)
    assert user.run("run", "org/model", "-p", "hello", "-l", "40+99", "-n", "3")[0] == "III\n"
    server = serve(environment=user.environment | {"HF_HOME": str(user.home), "XDG_CACHE_HOME": str(folder.parent)})
    reply = server.post("/completion", model="org/model:F16", prompt="hello", n_predict=3, logit_bias=[[40, 99]])
    assert reply["content"] == "III"
    assert hub.requests == []


def test_the_projector_is_found(user, hub, folder):
    sighted = FIXTURES.parents[1] / "runtime/sighted"
    path = download(folder, "org/model", "F16", "model-F16.gguf")
    user.run("convert", sighted / "smolvlm", path)
    arguments = ["run", "org/model:F16", "--image", sighted / "wide.png", "-p", "hello", "-n", "1"]
    user.failure(*arguments)
    user.run("convert", sighted / "smolvlm", folder / "org_model_mmproj-F16.gguf", "--mmproj")
    user.run(*arguments)
    assert hub.requests == []


def test_what_is_missing_is_downloaded(user, hub, folder):
    path = download(folder, "org/model", "Q8_0", SHARDS[0])
    assert "not in the cache" in user.failure("pull", "--offline", "org/model:Q8_0")
    download(folder, "org/model", None, SHARDS[1])
    assert found(user, "org/model") == path.name
    user.run("inspect", "org/model")
    assert user.pull("--offline", "org/model").read_bytes() == MODEL


def test_names_with_underscores_are_kept_apart(user, folder):
    download(folder, "org/model", "Q4_0", "a-Q4_0.gguf")
    download(folder, "org/model_v2", "Q8_0", "b-Q8_0.gguf")
    download(folder, "org/maker_model-GGUF", None, "maker_model-Q5_K_M.gguf")
    unknown = download(folder, "other/my_model", None, "c-Q6_K.gguf")
    (folder / "manifest=org=model=latest.json").write_text("{ cut off")
    assert user.listed() == ["org/maker_model-GGUF:Q5_K_M", "org/model:Q4_0", "org/model_v2:Q8_0"]
    assert found(user, "other/my_model:c-Q6_K.gguf") == unknown.name
    for name in ["org/model:Q8_0", "other/my"]:
        assert "not in the cache" in user.failure("pull", "--offline", name)
        assert "not in the cache" in user.failure("rm", name)
    user.run("rm", "org/model")
    assert user.listed() == ["org/maker_model-GGUF:Q5_K_M", "org/model_v2:Q8_0"]


def test_rm_leaves_what_may_be_anothers(user, folder):
    download(folder, "org/model", "latest", "m-Q4_K_M.gguf")
    other = download(folder, "org/model_v2", None, "big-Q8_0.gguf")
    (folder / "org_model_notes.txt").write_text("Mine")
    assert "not in the cache" in user.failure("rm", "org/model:Q8_0")
    user.run("rm", "org/model")
    assert other.exists() and (folder / "org_model_notes.txt").exists() and not list(folder.glob("*Q4_K_M*"))


def test_rm_takes_a_model_from_both_caches(user, folder):
    download(folder, "org/model", "Q8_0", *SHARDS, "mmproj-F16.gguf")
    download(folder, "org/model", "latest", "model-Q4_K_M.gguf")
    (folder / "org_model_model-Q2_K.gguf.downloadInProgress").write_bytes(b"GGUF")
    user.pull("org/model")
    user.run("rm", "org/model:Q8_0")
    assert list(folder.glob("*Q8_0*")) == []
    user.run("rm", "org/model:Q4_K_M")
    assert "unfinished" in user.run("list")[0] and user.listed() == ["org/model:mmproj-F16.gguf", "org/model"]
    user.run("rm", "org/model")
    assert list(folder.iterdir()) == []
