"""Fixtures for the tests that need torch, transformers or llama.cpp's programs."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "end_to_end")]

from end_to_end.conftest import build_folder, no_own_settings, outside_data, puna, serve  # noqa: E402, F401
from server_runs import eventually  # noqa: E402

# Read now, since the tests run without any LLAMA_ variable.
LLAMA_CPP = os.environ.get("LLAMA_CPP")


@pytest.fixture(scope="session")
def llama_cpp() -> Path:
    if not LLAMA_CPP:
        pytest.skip("LLAMA_CPP does not name the folder of llama.cpp's programs")
    return Path(LLAMA_CPP)


@pytest.fixture
def llama_server(llama_cpp):
    """Starts llama-server on a free port, and gives its address."""
    started = []

    def start(*arguments) -> str:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        command = [llama_cpp / "llama-server", *arguments, "-np", "1", "--port", str(port)]
        started.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))

        def is_ready() -> bool:
            assert started[-1].poll() is None
            try:
                return requests.get(f"http://127.0.0.1:{port}/health").ok
            except requests.ConnectionError:
                return False

        eventually(is_ready)
        return f"http://127.0.0.1:{port}"

    yield start
    for process in started:
        process.kill()
        process.wait()
