"""Runs puna and its peers in turn on the same files, and prints the median of the ratios of their speeds."""

import argparse
from pathlib import Path

from speed_runs import Workload, compare, physical_cores, print_head, print_row


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="GGUF")
    parser.add_argument("--puna", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peer", action="append", required=True, help="a llama-bench with its own flags; may repeat")
    parser.add_argument("--rounds", type=int, default=5, help="how often each program runs (5)")
    parser.add_argument("-p", type=int, default=512, help="tokens of the prompt (512)")
    parser.add_argument("-n", type=int, default=64, help="tokens to generate (64)")
    parser.add_argument("-d", type=int, default=0, help="only generate, after this many tokens")
    parser.add_argument("-t", type=int, help="threads (one for each core)")
    options = parser.parse_args()

    print_head("Model", "Test", "puna", "Fastest peer", "Ratio (90% interval)", "Peak memory")
    for model in options.models:
        work = Workload(
            model, 0 if options.d else options.p, options.n, options.t or physical_cores(options.puna), options.d
        )
        results = compare([options.puna], options.peer, work, range(options.rounds, 0))
        for result in results:
            print_row(
                model.stem,
                result.test,
                f"{result.rate:.1f}",
                f"{result.peer_rate:.1f} (peer {options.peer.index(result.peer) + 1})" if result.peer else "",
                result.ratio_text(),
                f"{result.peak_bytes / 1e6:.0f} MB for {model.stat().st_size / 1e6:.0f} MB",
            )


if __name__ == "__main__":
    main()
