"""Runs `puna transcribe` and its peers in turn, and prints the median of the ratios of their times."""

import argparse
import re
import shlex
import statistics
import subprocess
import time

from speed_runs import Comparison, print_head, print_row


def seconds_of(command: list[str]) -> float:
    started = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    stated = re.search(r"^seconds: ([\d.]+)$", output, re.MULTILINE)
    return float(stated[1]) if stated else time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench speech", description=__doc__)
    parser.add_argument("--puna", required=True, help=argparse.SUPPRESS)
    parser.add_argument("flags", help="all that follows `puna transcribe`, as one argument")
    parser.add_argument(
        "--peer",
        action="append",
        required=True,
        help="a whole command; may repeat. One that prints a line 'seconds: N' is timed by that, such as to leave out "
        "the start of Python",
    )
    parser.add_argument("--rounds", type=int, default=5, help="how often each program runs (5)")
    options = parser.parse_args()

    commands = [[options.puna, "transcribe", *shlex.split(options.flags)], *map(shlex.split, options.peer)]
    ours, *others = zip(*([seconds_of(command) for command in commands] for _ in range(options.rounds)), strict=True)
    print_head("Peer", "puna", "Peer", "Ratio (90% interval)")
    for peer, times in zip(options.peer, others, strict=True):
        ratios = [other / own for own, other in zip(ours, times, strict=True)]
        result = Comparison("", statistics.median(ours), peer, statistics.median(times), ratios, 0, 0)
        print_row(peer, f"{result.rate:.2f} s", f"{result.peer_rate:.2f} s", result.ratio_text())


if __name__ == "__main__":
    main()
