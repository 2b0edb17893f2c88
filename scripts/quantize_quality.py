"""Quantizes a model with llama.cpp and with puna, and prints each file's size and divergence from the model.

Both calibrate on the start of the text, and the files are scored on chunks from its second half.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from quantize_chart import Point, draw_chart
from speed_runs import print_head, print_row

SERIES = ["llama-quantize", "puna, the preset", "puna, --target-size"]


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr[-2000:])
    return done.stdout


class Trial:
    def __init__(self, options: argparse.Namespace, model: str, folder: Path) -> None:
        self.puna, self.llama_cpp, self.folder = options.puna, options.llama_cpp, folder
        self.whole, self.base = folder / "whole.gguf", folder / "base.bin"
        text = options.text.read_text()
        (folder / "first.txt").write_text(text[: len(text) // 2])
        (folder / "second.txt").write_text(text[len(text) // 2 :])
        run(self.puna, "convert", model, self.whole)
        reading = ("-m", self.whole, "-c", "512")
        calibration = (*reading, "-f", folder / "first.txt", "--chunks", str(options.calibration_chunks))
        run(self.llama_cpp / "llama-imatrix", *calibration, "--no-ppl", "-o", folder / "theirs.gguf")
        run(self.puna, "imatrix", *calibration, "--sensitivity", "-o", folder / "ours.gguf")
        scoring = (*reading, "-f", folder / "second.txt", "--chunks", str(options.chunks))
        run(self.puna, "perplexity", *scoring, "--kl-divergence-base", self.base)

    def measure(self, program: list[str | Path], importance: str, *choice: str) -> Point:
        output = self.folder / "quantized.gguf"
        run(*program, "--imatrix", self.folder / importance, self.whole, output, *choice)
        report = run(self.puna, "perplexity", output, "--kl-divergence-base", self.base, "--kl-divergence")
        divergence, error = re.findall(r"Mean +KLD: +(\S+) ± +(\S+)", report)[0]
        return Point(output.stat().st_size, float(divergence), float(error))

    def compare(self, preset: str) -> list[Point]:
        """In the order of SERIES."""
        theirs = self.measure([self.llama_cpp / "llama-quantize"], "theirs.gguf", preset)
        choices = [(preset,), ("--target-size", str(theirs.size))]
        return [theirs, *(self.measure([self.puna, "quantize"], "ours.gguf", *choice) for choice in choices)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench quantize", description=__doc__)
    parser.add_argument("--puna", required=True, help=argparse.SUPPRESS)
    parser.add_argument("models", nargs="+", help="folders or repositories")
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--llama-cpp", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--presets", default="Q2_K,Q3_K_M,Q4_K_M,Q5_K_M", help="between commas (%(default)s)")
    parser.add_argument("--calibration-chunks", type=int, default=16, help="of 512 tokens (%(default)s)")
    parser.add_argument("--chunks", type=int, default=8, help="to score on (%(default)s)")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    options = parser.parse_args()

    print_head("Model", "Preset", "MB", *SERIES, "Change")
    panels: dict[str, list[list[Point]]] = {}
    for model in options.models:
        name = Path(model).name
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(options, model, Path(folder))
            for preset in options.presets.split(","):
                points = trial.compare(preset)
                panels.setdefault(name, []).append(points)
                cells = [f"{point.divergence:.4f} ± {point.error:.4f}" for point in points]
                change = points[-1].divergence / points[0].divergence - 1
                print_row(name, preset, f"{points[0].size / 1e6:.1f}", *cells, f"{change:+.0%}")
    if options.chart:
        options.chart.write_text(draw_chart(panels, SERIES))


if __name__ == "__main__":
    main()
