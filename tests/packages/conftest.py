"""Fixtures for the tests of what is installed and packed. `./dev check packages` builds what they need."""

import os
import subprocess
from pathlib import Path

import pytest

SOURCE_FOLDER = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def build_folder() -> Path:
    return Path(os.environ.get("PUNA_BUILD", SOURCE_FOLDER / "build")).resolve()


@pytest.fixture(scope="session")
def installed(build_folder: Path, tmp_path_factory) -> Path:
    """The prefix of the component `program`, moved after it was installed."""
    first = tmp_path_factory.mktemp("installed") / "first"
    subprocess.run(["cmake", "--install", build_folder, "--component", "program", "--prefix", first], check=True)
    return first.rename(first.with_name("my prefix"))


@pytest.fixture(scope="session")
def tiny_model() -> Path:
    return SOURCE_FOLDER / "tests/models/fixtures/llama"
