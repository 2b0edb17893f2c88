"""Compiles the CUDA kernels for each architecture of a release, and fails on a warning or a spilled register."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
RESOURCES = r"Function properties for (\w+)\n\s*(\d+) bytes stack frame, (\d+) bytes spill stores.*\n.*?Used (\d+) reg"
HOT_FAMILIES = ("matvec", "matmul", "attend")


def setting(path: Path, pattern: str) -> str:
    return str(re.findall(pattern, path.read_text())[0])


def check(build: Path, architecture: str) -> bool:
    nvcc = setting(build / "CMakeCache.txt", r"PUNA_NVCC:\w+=(.*)")
    flags = ["-std=c++20", "-Werror=all-warnings", "--resource-usage", f"-arch=sm_{architecture}", f"-I{ROOT / 'src'}"]
    source = build.resolve() / "src" / "backends" / "kernels.cu"
    with TemporaryDirectory() as folder:
        command = [nvcc, *flags, "--keep", "-cubin", str(source)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        kernels = [
            (name, int(stack), int(spilled), int(used))
            for name, stack, spilled, used in re.findall(RESOURCES, done.stderr)
        ]
        if done.returncode != 0 or not kernels:
            print(done.stdout, done.stderr, flush=True)
            return False
        # The maths library reads its own tables in that way, which is safe.
        bodies = (Path(folder) / "kernels.ptx").read_text().split(".entry")
        if any("ld.global.nc" in body and "__cudart" not in body for body in bodies):
            print(f"sm_{architecture}: a read-only load may be moved ahead of the wait for the last kernel", flush=True)
            return False
    most = {family: max(used for name, *_, used in kernels if name.startswith(family)) for family in HOT_FAMILIES}
    # The stack also holds the arrays that could not be kept in registers.
    spills = [
        f"{name} ({stack} bytes)"
        for name, stack, spilled, _ in kernels
        if (stack if name.startswith(HOT_FAMILIES) else spilled) > 0
    ]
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
