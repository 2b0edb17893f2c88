"""Runs puna and its peers in turn on the same files, and prints the median of the ratios of their speeds."""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    rates: dict[str, float]  # tokens a second, by test
    peak_bytes: int


def measure(command: list[str]) -> Run:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    # Some programs write notices into their report.
    rows = [json.loads(row) for row in re.findall(r"\{[^{}]*\}", output)]
    if status != 0 or not rows:
        sys.exit(f"this gave no report; run it to see why: {shlex.join(command)}")
    names = [f"decode {row['n_gen']}" if row["n_gen"] else f"prefill {row['n_prompt']}" for row in rows]
    return Run({name: row["avg_ts"] for name, row in zip(names, rows, strict=True)}, usage.ru_maxrss * 1024)


def test_flags(program: str, options: argparse.Namespace) -> list[str]:
    if not options.d:
        return ["-p", options.p, "-n", options.n]
    # ik_llama.cpp has its own flag for decoding at a depth.
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=False).stdout
    return [
        "-p",
        "0",
        "-n",
        *(["0", "-gp", f"{options.d},{options.n}"] if " -gp " in usage else [options.n, "-d", options.d]),
    ]


def report(model: Path, ours: list[Run], peers: dict[str, list[Run]]) -> None:
    for test in ours[0].rates:
        medians = {peer: statistics.median(run.rates[test] for run in runs) for peer, runs in peers.items()}
        fastest = max(medians, key=medians.__getitem__)
        ratios = [own.rates[test] / other.rates[test] for own, other in zip(ours, peers[fastest], strict=True)]
        cells = [
            model.stem,
            test,
            f"{statistics.median(run.rates[test] for run in ours):.1f}",
            *(f"{rate:.1f}" for rate in medians.values()),
            f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            f"{max(run.peak_bytes for run in ours) / 1e6:.0f} MB for {model.stat().st_size / 1e6:.0f} MB",
        ]
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="GGUF")
    parser.add_argument("--puna", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peer", action="append", required=True, help="a llama-bench with its own flags; may repeat")
    parser.add_argument("--rounds", type=int, default=5, help="how often each program runs (5)")
    parser.add_argument("-p", default="512", help="tokens of the prompt (512)")
    parser.add_argument("-n", default="64", help="tokens to generate (64)")
    parser.add_argument("-d", help="only generate, after this many tokens")
    parser.add_argument("-t", default=str(len(os.sched_getaffinity(0))), help="threads (all)")
    options = parser.parse_args()

    for number, peer in enumerate(options.peer, 1):
        print(f"peer {number}: {peer}")
    peer_names = [f"Peer {number + 1}" for number in range(len(options.peer))]
    columns = ["Model", "Test", "puna", *peer_names, "Ratio to the fastest", "Peak memory"]
    print("\n|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|", flush=True)
    for model in options.models:
        shared = ["-m", str(model), "-t", options.t, "-r", "1", "-o", "json"]
        ours: list[Run] = []
        peers: dict[str, list[Run]] = {peer: [] for peer in options.peer}
        for _ in range(options.rounds):
            ours.append(measure([options.puna, "bench", *shared, *test_flags(options.puna, options)]))
            for peer, runs in peers.items():
                runs.append(measure([*shlex.split(peer), *shared, *test_flags(shlex.split(peer)[0], options)]))
        report(model, ours, peers)


if __name__ == "__main__":
    main()
