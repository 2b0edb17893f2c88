"""Compiles the CUDA kernels for each architecture of a release, and fails on a warning or a spilled register."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The stack holds both spilled registers and arrays that could not be kept in registers.
RESOURCES = r"Function properties for (\w+)\n\s*(\d+) bytes stack frame.*\n.*?Used (\d+) registers"


def setting(path: Path, pattern: str) -> str:
    return str(re.findall(pattern, path.read_text())[0])


def check(build: Path, architecture: str) -> bool:
    nvcc = setting(build / "CMakeCache.txt", r"PUNA_NVCC:\w+=(.*)")
    flags = ["-std=c++20", "-Werror=all-warnings", "--resource-usage", f"-arch=sm_{architecture}", f"-I{ROOT / 'src'}"]
    command = [nvcc, *flags, "-cubin", "-o", os.devnull, str(build / "src" / "backends" / "kernels.cu")]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    kernels = [(name, int(spilled), int(used)) for name, spilled, used in re.findall(RESOURCES, done.stdout)]
    if done.returncode != 0 or not kernels:
        print(done.stdout, flush=True)
        return False
    most = {
        family: max(used for name, _, used in kernels if name.startswith(family))
        for family in ("matvec", "matmul", "attend")
    }
    spills = [f"{name} ({spilled} bytes)" for name, spilled, _ in kernels if spilled > 0]
    print(
        f"sm_{architecture}: {len(kernels)} kernels; most registers:",
        ", ".join(f"{family} {used}" for family, used in most.items()) + "; spills:",
        ", ".join(spills) or "none",
        flush=True,
    )
    return not spills


def main() -> int:
    build, *chosen = sys.argv[1:]
    released = setting(ROOT / "cmake" / "cuda.cmake", r'"all"\)\s+set\(PUNA_CUDA_ARCHITECTURES ([\d ]+)\)').split()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda architecture: check(Path(build), architecture), chosen or released))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
