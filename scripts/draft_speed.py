"""Times replies with and without drafts by lookup: a passage that is copied, and free prose."""

import argparse
import re
import statistics
import subprocess

PASSAGE = """The lighthouse stood on a ledge of black rock, two miles from the nearest village. Each evening its keeper
climbed the ninety steps with a can of oil, trimmed the wick, and wound the clockwork that turned the lens. In winter
the boat with his supplies often failed to come, and he lived for weeks on salted fish and hard biscuit. He kept a diary
of the ships that passed, noting their rig, their flag and the state of the sea, and he never once let the lamp go
out."""
TASKS = {
    "copy": f"Copy the passage exactly.\n\nPassage: {' '.join(PASSAGE.split())}\n\nCopy: The lighthouse",
    "prose": "Write a short story about a baker who moves to the mountains.\n\nOnce",
}


def reply(command: list[str], *flags: str) -> tuple[str, float, str]:
    done = subprocess.run([*command, *flags], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    ((rate, drafts),) = re.findall(r"reply: \d+ tokens, ([\d.]+)/s(?:; (.*))?\]", done.stderr)
    return done.stdout, float(rate), drafts or "no drafts"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench drafts", description=__doc__)
    parser.add_argument("--puna", required=True, help=argparse.SUPPRESS)
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    for task, prompt in TASKS.items():
        sampling = ["--temp", "0"] if task == "copy" else ["--seed", "1"]
        command = [options.puna, "run", options.model, "-no-cnv", "-p", prompt, "-n", "100", "--ignore-eos", "--perf"]
        runs = [
            (reply(command, *sampling, "--spec-type", "none"), reply(command, *sampling)) for _ in range(options.rounds)
        ]
        ratios = [drafted[1] / plain[1] for plain, drafted in runs]
        print(
            f"{task}: {statistics.median(plain[1] for plain, _ in runs):.1f} tokens/s without;",
            f"{statistics.median(ratios):.2f} times that with ({min(ratios):.2f} to {max(ratios):.2f});",
            f"{runs[-1][1][2]};",
            "the same text" if all(plain[0] == drafted[0] for plain, drafted in runs) else "ANOTHER TEXT",
        )


if __name__ == "__main__":
    main()
