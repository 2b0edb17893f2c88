"""Measures puna against its peers in each case of docs/performance.md, on models with random weights."""

import argparse
import dataclasses
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from speed_chart import draw_chart
from speed_runs import Comparison, Workload, compare, physical_cores, print_head, print_row

TYPES = "BF16 F16 F32 Q8_0 Q6_K Q5_K Q5_1 Q5_0 Q4_K Q4_1 Q4_0 IQ4_XS IQ4_NL MXFP4 NVFP4 Q3_K IQ3_S IQ3_XXS"
TYPES += " Q2_K Q2_0 IQ2_S IQ2_XS IQ2_XXS TQ2_0 TQ1_0 IQ1_M IQ1_S Q1_0"


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    prompt: int
    generated: int
    prefill_mark: float = 1.0
    decode_mark: float = 1.0
    depth: int = 0
    sequences: int = 1
    is_avx2: bool = False
    enough_bandwidth: float = math.inf  # decoding that reads memory this fast has little left to gain


def whole_model(model: str, generated: int = 64) -> Case:
    return Case(model.replace(":", " "), model, 512, generated, 1.3, 1.05, enough_bandwidth=0.9)


CASES = [
    whole_model("llama-1b:Q4_K_M"),
    whole_model("llama-1b:Q4_0"),
    whole_model("llama-8b:Q4_K_M", 16),
    whole_model("qwen3-0.6b:Q8_0"),
    whole_model("moe-8b:Q4_K_M"),
    Case("qwen3-0.6b Q8_0, long", "qwen3-0.6b:Q8_0", 4096, 0, prefill_mark=1.2),
    Case("qwen3-0.6b Q8_0, deep", "qwen3-0.6b:Q8_0", 0, 32, decode_mark=1.2, depth=4096),
    Case("llama-1b Q4_K_M, batched", "llama-1b:Q4_K_M", 0, 64, decode_mark=1.5, sequences=8),
    Case("llama-1b Q4_K_M, AVX2", "llama-1b:Q4_K_M", 512, 64, is_avx2=True),
    *(Case(shape, f"{shape}:Q4_K_M", 512, 32) for shape in ["qwen35-0.8b", "mamba2-370m", "deepseek-3b"]),
    *(Case(kind, f"qwen3-0.6b:{kind}", 256, 32) for kind in TYPES.split()),
]


def marks_of(case: Case, work: Workload) -> dict[str, float]:
    whole = dataclasses.replace(work, prompt=case.prompt)
    return {whole.test_name(False): case.prefill_mark, whole.test_name(True): case.decode_mark}


def measure(case: Case, work: Workload, options: argparse.Namespace) -> list[Comparison]:
    peers = options.avx2_peer if case.is_avx2 else options.batched_peer if case.sequences > 1 else options.peer
    if not peers:
        return []
    subprocess.run(
        [options.puna, "convert", "--synthetic", case.model, "-o", work.model], check=True, stdout=subprocess.DEVNULL
    )
    # Writing the file out later would take time from whichever program ran then.
    os.sync()
    puna = [*(["env", "PUNA_ISA=avx2"] if case.is_avx2 else []), options.puna]
    return compare(puna, peers, work, range(options.rounds, options.most_rounds), marks_of(case, work))


def verdict(case: Case, result: Comparison, mark: float) -> str:
    if not result.ratios:
        return "unknown"
    if len(result.ratios) < 5:
        return "too few runs"
    if result.interval()[0] >= mark:
        return "met"
    if result.bandwidth_share >= case.enough_bandwidth:
        return "at bandwidth"
    return "level" if result.is_close_to(mark) else "missed"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench table", description=__doc__)
    parser.add_argument("--puna", required=True, help=argparse.SUPPRESS)
    for flag, program in [
        ("peer", "a llama-bench"),
        ("batched-peer", "a llama-batched-bench"),
        ("avx2-peer", "a llama-bench built for AVX2"),
    ]:
        parser.add_argument(f"--{flag}", action="append", default=[], help=f"{program}, with its own flags; may repeat")
    parser.add_argument("--only", default="", metavar="REGEX", help="measure the cases whose names match (all)")
    parser.add_argument("--no-prefill", action="store_true", help="measure decoding alone, which takes far less time")
    parser.add_argument("--rounds", type=int, default=5, help="how often each program runs (5)")
    parser.add_argument("--most-rounds", type=int, default=30, help="the same, for a close call (30)")
    parser.add_argument("--results", type=Path, help="a JSON file that keeps each case, for a table made in parts")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    parser.add_argument("-t", type=int, help="threads (one for each core)")
    options = parser.parse_args()
    if not (options.peer or options.batched_peer or options.avx2_peer or options.results):
        parser.error("name a peer, or the --results of an earlier run")
    return options


def main() -> None:
    options = parse_options()
    kept = json.loads(options.results.read_text()) if options.results and options.results.exists() else {}
    threads = options.t or physical_cores(options.puna)
    if kept.setdefault("threads", threads) != threads:
        sys.exit(f"{options.results} was measured with -t {kept['threads']}")
    charted = {}
    letters: dict[str, str] = {}
    print_head("Case", "Test", "puna", "Fastest peer", "Ratio (90% interval)", "Runs", "Bandwidth", "Mark")
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            prompt = 0 if options.no_prefill else case.prompt
            work = Workload(Path(folder, "model.gguf"), prompt, case.generated, threads, case.depth, case.sequences)
            is_wanted = re.search(options.only, case.name) and prompt + case.generated > 0
            if is_wanted and (measured := measure(case, work, options)):
                kept[case.name] = [dataclasses.asdict(result) for result in measured]
                if options.results:
                    options.results.write_text(json.dumps(kept, indent=1))
            for result in (Comparison(**fields) for fields in kept.get(case.name, [])):
                mark = marks_of(case, work)[result.test]
                if result.ratios:
                    charted[case.name, result.test] = result
                print_row(
                    case.name,
                    result.test,
                    f"{result.rate:.1f}",
                    f"{result.peer_rate:.1f} {letters.setdefault(result.peer, chr(ord('a') + len(letters)))}"
                    if result.peer
                    else "",
                    result.ratio_text(),
                    str(len(result.ratios)),
                    f"{result.bandwidth_share:.0%}" if result.bandwidth_share else "",
                    f"{mark:g} {verdict(case, result, mark)}",
                )
    print("", *(f"{letter}: {peer}" for peer, letter in letters.items()), sep="\n")
    if options.chart:
        options.chart.write_text(draw_chart(charted))


if __name__ == "__main__":
    main()
