"""Runs clang-tidy on every file of a build, except those that passed before with the same contents."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = ROOT / ".cache" / "tidy"
TIDY = "clang-tidy-19"


@cache
def includes(path: Path) -> list[Path]:
    """The project's own headers that a file names, under any condition."""
    names = re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
    places = [folder / name for name in names for folder in (path.parent, ROOT / "src", ROOT / "tests")]
    return [place for place in places if place.is_file()]


def fingerprint(source: Path, flags: list[str]) -> str:
    files = [source, ROOT / ".clang-tidy"]
    for file in files:
        files += [header for header in includes(file) if header not in files]
    return hashlib.sha256(repr((TIDY, flags, [file.read_bytes() for file in files])).encode()).hexdigest()


def check(entry: dict[str, str]) -> bool:
    source = Path(entry["file"])
    # Only what changes the meaning of the code; the sanitizers and the precompiled header do not.
    words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
    flags = ["-xc++", *(word for word in words if re.match("-(D|I|isystem|m|std)", word))]
    stamp = PASSED / fingerprint(source, flags)
    if stamp.exists():
        return True
    done = subprocess.run([TIDY, "--quiet", source, "--", *flags], capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    commands = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
    entries = [
        entry
        for entry in commands
        if Path(entry["file"]).parents[1] != ROOT and entry["file"].endswith((".cpp", ".cu"))
    ]
    PASSED.mkdir(parents=True, exist_ok=True)
    print(f"clang-tidy: {len(entries)} files", file=sys.stderr)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, entries))) else 1


if __name__ == "__main__":
    sys.exit(main())
