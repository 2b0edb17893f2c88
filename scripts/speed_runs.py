"""Runs puna and its peers in turn on one file, until the ratio of their speeds is known well enough."""

import json
import math
import os
import re
import shlex
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# A peer that is this far behind another in every test of the first round is not run again.
HOPELESS = 0.75
BATCHED_PROMPT = 16


@dataclass(frozen=True)
class Workload:
    model: Path
    prompt: int
    generated: int
    threads: int
    depth: int = 0
    sequences: int = 1

    def test_name(self, decodes: bool) -> str:
        name = f"decode {self.generated}" if decodes else f"prefill {self.prompt}"
        if self.depth:
            name += f" at depth {self.depth}"
        return name + (f", {self.sequences} sequences" if self.sequences > 1 else "")


@dataclass(frozen=True)
class Run:
    rates: dict[str, float]  # tokens a second, by test
    bandwidth_share: float = 0
    peak_bytes: int = 0


@dataclass(frozen=True)
class Comparison:
    test: str
    rate: float
    peer: str  # the fastest
    peer_rate: float
    ratios: list[float]
    bandwidth_share: float
    peak_bytes: int

    def ratio(self) -> float:
        return statistics.median(self.ratios)

    def interval(self) -> tuple[float, float]:
        """It holds the true median at least 90% of the time, given five ratios or more, whatever their distribution."""
        ordered, count, outside = sorted(self.ratios), len(self.ratios), 0
        while sum(math.comb(count, below) for below in range(outside + 2)) <= 0.05 * 2**count:
            outside += 1
        return ordered[outside], ordered[-1 - outside]

    def is_close_to(self, mark: float) -> bool:
        low, high = self.interval()
        return low < mark <= high

    def ratio_text(self) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(self.ratio(), *self.interval())


def run_program(command: list[str], errors: int) -> tuple[str, int]:
    """Its output, which is empty if it failed, and its peak memory."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True, errors="replace") as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        print(f"this failed; run it to see why: {shlex.join(command)}", file=sys.stderr)
    return output if status == 0 else "", usage.ru_maxrss * 1024


def run_bench(program: str, work: Workload) -> Run:
    """`program` is llama-bench or `puna bench`, with any flags of its own."""
    command = shlex.split(program)
    sizes = f"-p {work.prompt} -n {work.generated}"
    if work.depth:
        # ik_llama.cpp has its own flag for decoding at a depth.
        usage = subprocess.run([*command, "--help"], capture_output=True, text=True, check=False).stdout
        sizes = f"-p 0 -n 0 -gp {work.depth},{work.generated}" if " -gp " in usage else f"{sizes} -d {work.depth}"
    if work.sequences > 1:
        sizes += f" -npl {work.sequences}"
    flags = f"{sizes} -t {work.threads} -r 1 -o json".split()
    output, peak_bytes = run_program([*command, "-m", str(work.model), *flags], subprocess.DEVNULL)
    # Some programs write notices into their report.
    rows = [json.loads(row) for row in re.findall(r"\{[^{}]*\}", output)]
    rates = {work.test_name(row["n_gen"] > 0): row["avg_ts"] for row in rows}
    return Run(rates, max((row.get("bandwidth_share") or 0 for row in rows), default=0), peak_bytes)


def run_batched_bench(program: str, work: Workload) -> Run:
    """`program` is llama-batched-bench, with any flags of its own."""
    flags = f"-c 2048 -npp {BATCHED_PROMPT} -ntg {work.generated} -npl {work.sequences} -t {work.threads}".split()
    table, _ = run_program([*shlex.split(program), "-m", str(work.model), *flags], subprocess.STDOUT)
    rows = [[cell.strip() for cell in line.split("|")] for line in table.splitlines() if line.startswith("|")]
    return Run({work.test_name(True): float(rows[-1][rows[0].index("S_TG t/s")])} if rows else {})


def summarize(test: str, ours: list[Run], peers: dict[str, list[Run]]) -> Comparison:
    medians = {peer: statistics.median(run.rates[test] for run in runs) for peer, runs in peers.items()}
    fastest = max(medians, key=medians.__getitem__)
    return Comparison(
        test,
        statistics.median(run.rates[test] for run in ours),
        fastest,
        medians[fastest],
        [own.rates[test] / other.rates[test] for own, other in zip(ours, peers[fastest], strict=True)],
        statistics.median(run.bandwidth_share for run in ours) if test.startswith("decode") else 0,
        max(run.peak_bytes for run in ours),
    )


def contenders(peers: dict[str, list[Run]]) -> dict[str, list[Run]]:
    firsts = [runs[0].rates for runs in peers.values() if runs[0].rates]
    return {
        peer: runs
        for peer, runs in peers.items()
        if any(rate >= HOPELESS * max(rates[test] for rates in firsts) for test, rate in runs[0].rates.items())
    }


def compare(
    puna: str, programs: list[str], work: Workload, rounds: range, marks: dict[str, float] | None = None
) -> list[Comparison]:
    """Runs `rounds.start` times, and on towards `rounds.stop` while a ratio is too close to its test's mark to call.

    There is no result if no peer opens the model.
    """
    run_peer = run_batched_bench if work.sequences > 1 else run_bench
    ours: list[Run] = []
    peers: dict[str, list[Run]] = {program: [] for program in programs}
    while True:
        ours.append(run_bench(puna, work))
        if not ours[-1].rates:
            sys.exit(1)
        for peer, runs in peers.items():
            runs.append(run_peer(peer, work))
        peers = contenders(peers)
        if not peers:
            return []
        if not all(runs[-1].rates for runs in peers.values()):
            sys.exit(1)
        results = [summarize(test, ours, peers) for test in ours[0].rates]
        is_open = marks is not None and any(result.is_close_to(marks[result.test]) for result in results)
        if len(ours) >= (max(rounds.start, rounds.stop) if is_open else rounds.start):
            return results


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*columns: str) -> None:
    print_row(*columns)
    print("|---" * len(columns) + "|", flush=True)
