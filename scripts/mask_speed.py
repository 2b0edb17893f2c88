"""Times the grammar engine on JSONSchemaBench's schemas and their instances, with a model's vocabulary."""

import argparse
import json
import re
import statistics
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[int(share * (len(values) - 1))]


def as_request(case: dict[str, Any]) -> str:
    texts = [json.dumps(test["data"], ensure_ascii=False) for test in case.get("tests", [])]
    return json.dumps({"schema": json.dumps(case["schema"]), "texts": texts})


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench masks", description=__doc__)
    parser.add_argument("--driver", required=True, help=argparse.SUPPRESS)
    parser.add_argument("model", help="a GGUF file or a folder, of which only the tokenizer is used")
    parser.add_argument("folder", type=Path, help="maskbench/data, from github.com/guidance-ai/jsonschemabench")
    options = parser.parse_args()
    cases = [json.loads(path.read_bytes()) for path in sorted(options.folder.glob("*.json"))]
    requests = "\n".join(map(as_request, cases))
    lines = (
        subprocess.check_output([options.driver, options.model], input=requests, encoding="utf-8").rstrip().split("\n")
    )
    answers = [json.loads(line) for line in lines]

    compiled = [answer["compile"] * 1e3 for answer in answers if "compile" in answer]
    masks = [seconds * 1e6 for answer in answers for seconds in answer.get("masks", [])]
    verdicts = Counter(
        (test["valid"], matches)
        for case, answer in zip(cases, answers, strict=True)
        for test, matches in zip(case.get("tests", []), answer.get("matches", []), strict=False)
    )
    refusals = Counter(re.split("[:,]", answer["error"])[0] for answer in answers if "error" in answer)
    print(f"{len(compiled)} of {len(cases)} schemas compile; the others:", refusals.most_common(8))
    print(f"ms to compile: median {statistics.median(compiled):.2f}, 99th percentile {percentile(compiled, 0.99):.1f}")
    print(f"µs for each of {len(masks)} masks: mean {statistics.mean(masks):.0f},", end=" ")
    print(f"99th percentile {percentile(masks, 0.99):.0f}, most {max(masks):.0f}")
    for is_valid, kind in [(True, "valid"), (False, "invalid")]:
        print(f"{kind} instances: {verdicts[is_valid, True]} taken, {verdicts[is_valid, False]} refused")


if __name__ == "__main__":
    main()
