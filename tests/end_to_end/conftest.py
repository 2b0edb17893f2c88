"""Fixtures for the tests that drive the built programs."""

import os
from pathlib import Path

import pytest
from server_runs import Server

SOURCE_FOLDER = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def build_folder() -> Path:
    return Path(os.environ.get("PUNA_BUILD", SOURCE_FOLDER / "build")).resolve()


@pytest.fixture(scope="session")
def puna(build_folder: Path) -> Path:
    binary = build_folder / "puna"
    assert binary.is_file(), f"{binary} is not built; run ./dev build, or set PUNA_BUILD to the build folder"
    return binary


def start_servers(puna: Path):
    started = []

    def start(*arguments, **options) -> Server:
        started.append(Server(puna, *arguments, **options))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def serve(puna):
    """Starts `puna serve` on a free port. Each server must stop cleanly at the end."""
    yield from start_servers(puna)


@pytest.fixture(scope="module")
def serve_module(puna):
    yield from start_servers(puna)


@pytest.fixture(scope="session")
def outside_data() -> Path:
    folder = SOURCE_FOLDER.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the outside test data is not at {folder}")
    return folder


@pytest.fixture(scope="session", autouse=True)
def no_own_settings():
    """The developer's own settings and GPUs must not reach the programs under test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("GGML_VK_VISIBLE_DEVICES", "-1")
        for name in [name for name in os.environ if name.startswith("LLAMA_")]:
            patch.delenv(name)
        yield
