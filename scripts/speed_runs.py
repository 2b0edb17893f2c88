"""Runs puna and its peers in turn on one file, until the ratio of their speeds is known well enough."""

import json
import math
import os
import re
import shlex
import statistics
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

# A peer leaves a test when its best rate is below this share of another's median: after one round, and after more.
HOPELESS_AT_ONCE, HOPELESS = 0.5, 0.8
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
    peer: str  # the fastest, if any runs the test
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
        return bool(self.ratios) and self.interval()[0] < mark <= self.interval()[1]

    def ratio_text(self) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(self.ratio(), *self.interval()) if self.ratios else "no peer runs it"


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
    # A program that ignores a flag reports another test than was asked for.
    wanted = {(work.prompt, 0): work.test_name(False), (work.depth, work.generated): work.test_name(True)}
    found = {(row["n_prompt"] + row.get("n_depth", 0), row["n_gen"]): row["avg_ts"] for row in rows}
    rates = {test: found[size] for size, test in wanted.items() if size in found and size != (0, 0)}
    return Run(rates, max((row.get("bandwidth_share") or 0 for row in rows), default=0), peak_bytes)


def run_batched_bench(program: str, work: Workload) -> Run:
    """`program` is llama-batched-bench, with any flags of its own."""
    flags = f"-c 2048 -npp {BATCHED_PROMPT} -ntg {work.generated} -npl {work.sequences} -t {work.threads}".split()
    table, _ = run_program([*shlex.split(program), "-m", str(work.model), *flags], subprocess.STDOUT)
    rows = [[cell.strip() for cell in line.split("|")] for line in table.splitlines() if line.startswith("|")]
    return Run({work.test_name(True): float(rows[-1][rows[0].index("S_TG t/s")])} if rows else {})


def summarize(test: str, ours: list[Run], peers: dict[str, list[float]]) -> Comparison:
    rates = [run.rates[test] for run in ours]
    fastest = max(peers, key=lambda peer: statistics.median(peers[peer]), default="")
    return Comparison(
        test,
        statistics.median(rates),
        fastest,
        statistics.median(peers[fastest]) if peers else 0,
        [own / other for own, other in zip(rates, peers[fastest], strict=True)] if peers else [],
        statistics.median(run.bandwidth_share for run in ours) if test.startswith("decode") else 0,
        max(run.peak_bytes for run in ours),
    )


def contenders(peers: dict[str, list[float]], rounds: int) -> dict[str, list[float]]:
    """Those that run the test, and may yet prove the fastest."""
    able = {peer: rates for peer, rates in peers.items() if rates}
    if any(len(rates) < rounds for rates in able.values()):
        sys.exit("a peer failed after it had run")
    best = max(map(statistics.median, able.values()), default=0)
    share = HOPELESS_AT_ONCE if rounds == 1 else HOPELESS
    return {peer: rates for peer, rates in able.items() if max(rates) >= share * best}


def run_peer(program: str, work: Workload, peers: dict[str, dict[str, list[float]]]) -> None:
    """Adds a rate to each test that the program is still in."""
    prefills, decodes = (program in peers.get(work.test_name(flag), {}) for flag in (False, True))
    if prefills or decodes:
        own = replace(work, prompt=work.prompt * prefills, generated=work.generated * decodes)
        run = run_batched_bench(program, own) if work.sequences > 1 else run_bench(program, own)
        for test, rate in run.rates.items():
            peers[test][program].append(rate)


def compare(
    puna: list[str], programs: list[str], work: Workload, rounds: range, marks: dict[str, float] | None = None
) -> list[Comparison]:
    """Runs `rounds.start` times, and on towards `rounds.stop` while a ratio is too close to its test's mark to call."""
    ours: list[Run] = []
    peers: dict[str, dict[str, list[float]]] = {}  # rates, by test and program
    while True:
        # A whole prompt of warming up would be more than some peers get.
        ours.append(run_bench(shlex.join([*puna, "bench", "--no-warmup", "-dev", "none"]), work))
        if not ours[-1].rates:
            sys.exit(1)
        peers = peers or {test: {program: [] for program in programs} for test in ours[0].rates}
        for program in programs:
            run_peer(program, work, peers)
        peers = {test: contenders(rates, len(ours)) for test, rates in peers.items()}
        results = [summarize(test, ours, rates) for test, rates in peers.items()]
        is_open = marks is not None and any(result.is_close_to(marks[result.test]) for result in results)
        if len(ours) >= (max(rounds.start, rounds.stop) if is_open else rounds.start):
            return results


def physical_cores(puna: str) -> int:
    """Those that puna would use. A second thread on a core seldom helps any engine."""
    report = subprocess.check_output([puna, "bench", "--synthetic", "tiny:Q8_0", "-p", "1", "-n", "0", "-o", "jsonl"])
    return int(json.loads(report)["n_threads"])


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*columns: str) -> None:
    print_row(*columns)
    print("|---" * len(columns) + "|", flush=True)
