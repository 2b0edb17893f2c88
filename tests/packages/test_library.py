"""libpuna and the Python package, installed as a user would and run outside the checkout."""

import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PUNA_BUILD", ROOT / "build")).resolve()
MODEL = ROOT / "tests/runtime/sighted/qwen3-vl"
QUESTION = "Name three rivers."
SCRIPT = f"""
import puna, sys
assert puna.__file__.startswith(sys.prefix)
with puna.Model({str(MODEL)!r}) as model:
    print(model.chat({QUESTION!r}, temperature=0, max_tokens=100).read().text)
"""


def run(*command, cwd=None, **variables) -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in ("PUNA_LIBRARY", "PYTHONPATH")}
    environment = inherited | {"CUDA_VISIBLE_DEVICES": ""} | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout.strip()


@pytest.fixture(scope="module")
def answer() -> str:
    text = run(BUILD / "puna", "run", MODEL, "--temp", "0", "-n", "100", "-p", QUESTION)
    assert text
    return text


@pytest.fixture(scope="module")
def prefix(tmp_path_factory) -> Path:
    """Moved after it was installed."""
    run("cmake", "--build", BUILD, "--target", "libpuna")
    first = tmp_path_factory.mktemp("library") / "first"
    for component in ("library", "development"):
        run("cmake", "--install", BUILD, "--component", component, "--prefix", first)
    return first.rename(first.with_name("my prefix"))


@pytest.fixture(scope="module")
def build_variables(tmp_path_factory) -> dict[str, object]:
    """With these, ccache has the objects already, even for a clone that pip makes among the temporary files."""
    temporary = tmp_path_factory.mktemp("pip")
    warnings = re.search(r"^PUNA_WERROR:BOOL=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]
    return {"SKBUILD_CMAKE_DEFINE": f"PUNA_WERROR={warnings}", "TMPDIR": temporary}


@pytest.fixture
def python(tmp_path) -> Path:
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv/bin/python"


def test_the_example_builds_with_pkg_config(prefix, answer, tmp_path):
    libraries = next(prefix.rglob("libpuna.so")).parent
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "puna", PKG_CONFIG_PATH=libraries / "pkgconfig"))
    strict = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")
    run("cc", *strict, ROOT / "examples/chat.c", *flags, "-o", tmp_path / "chat")
    assert "[libpuna.so.0]" in run("readelf", "--dynamic", tmp_path / "chat")
    assert run(tmp_path / "chat", MODEL, QUESTION, LD_LIBRARY_PATH=libraries) == answer


def test_the_example_builds_with_find_package(prefix, answer, tmp_path):
    run("cmake", "-G", "Ninja", "-S", ROOT / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "chat", MODEL, QUESTION) == answer


def test_a_wheel_runs_a_model(python, build_variables, answer, tmp_path):
    run(python, "-m", "pip", "wheel", "--wheel-dir", tmp_path, ROOT, **build_variables)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.name.startswith(f"{run(BUILD / 'puna', '--version').replace(' ', '-')}-py3-none-linux_")
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name and not name.endswith(".py")}
    assert names == {"puna/libpuna.so", "puna/py.typed"}
    run(python, "-m", "pip", "install", "--no-index", wheel)
    assert run(python, "-c", SCRIPT, cwd=tmp_path) == answer


def test_an_install_from_git_runs_a_model(python, build_variables, answer, tmp_path):
    address = f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT)}"
    variables = build_variables | {"CCACHE_BASEDIR": build_variables["TMPDIR"]}
    run(python, "-m", "pip", "install", "--no-cache-dir", address, cwd=tmp_path, **variables)
    assert run(python, "-c", SCRIPT, cwd=tmp_path) == answer
