"""Rules of the source tree that no compiler checks."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = re.search(r"set\(PUNA_FOLDERS([^)]+)\)", (ROOT / "CMakeLists.txt").read_text())[1].split()


def test_a_folder_includes_only_those_before_it():
    assert sorted(FOLDERS) == sorted(path.name for path in (ROOT / "src").iterdir())
    for index, folder in enumerate(FOLDERS):
        allowed = set(FOLDERS[: index + 1]) - ({"backends", "cluster"} if folder in ("layers", "models") else set())
        for path in (ROOT / "src" / folder).rglob("*"):
            if path.suffix in (".h", ".cpp", ".cu"):
                assert set(re.findall(r'^#include "([^/"]+)', path.read_text(), re.MULTILINE)) <= allowed, path


def test_kernels_define_nothing_outside_their_instruction_set(build_folder):
    """The linker keeps one copy of an inline function, and it could be the one with the newest instructions."""
    objects = list(build_folder.glob("src/backends/CMakeFiles/kernels_*.dir/**/*.o"))
    assert objects
    for path in objects:
        name = re.search(r"kernels_(\w+)\.dir", str(path))[1]
        symbols = subprocess.check_output(["nm", "--demangle", "--defined-only", "--extern-only", path], text=True)
        functions = [line for line in symbols.splitlines() if line.split()[1] in "TW"]
        assert [line for line in functions if f"::{name}::" not in line and "__clang_call" not in line] == []
