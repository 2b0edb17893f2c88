"""Fixtures for the tests that need torch, transformers or llama.cpp's programs."""

import os
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "end_to_end")]

from end_to_end.conftest import build_folder, no_own_settings, outside_data, puna, serve  # noqa: E402, F401

# Read now, since the tests run without any LLAMA_ variable.
LLAMA_CPP = os.environ.get("LLAMA_CPP")


@pytest.fixture(scope="session")
def llama_cpp() -> Path:
    if not LLAMA_CPP:
        pytest.skip("LLAMA_CPP does not name the folder of llama.cpp's programs")
    return Path(LLAMA_CPP)
