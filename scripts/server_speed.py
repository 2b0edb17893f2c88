"""Measures the start, and then through HTTP concurrent streams, a second turn, and the time outside the model."""

import argparse
import json
import random
import re
import statistics
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from speed_runs import BATCHED_PROMPT, Workload, physical_cores, run_batched_bench

REPLY_TOKENS, CHAT_TOKENS = 64, 4000


class Client:
    def __init__(self, url: str) -> None:
        self.url = url
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def stream(self, path: str, **body: object) -> list[tuple[float, Any]]:
        """Each event, with the time at which it came."""
        data = json.dumps(body | {"stream": True, "ignore_eos": True}).encode()
        with self.opener.open(self.url + path, data) as response:
            return [(time.perf_counter(), json.loads(line[6:])) for line in response if line.startswith(b"data: {")]

    def count(self, messages: list[dict[str, str]]) -> int:
        with self.opener.open(
            self.url + "/v1/messages/count_tokens", json.dumps({"messages": messages}).encode()
        ) as response:
            return int(json.load(response)["input_tokens"])

    def step_seconds(self) -> float:
        with self.opener.open(self.url + "/metrics") as response:
            return float(re.findall(r"^puna:step_seconds_total (.+)$", response.read().decode(), re.MULTILINE)[0])


def decode(client: Client, streams: int) -> tuple[float, float]:
    """The total rate from the last stream's first token on, and the share of the whole time that is not in a step."""

    def token_times(_: int) -> list[float]:
        prompt = [random.randrange(300, 20000) for _ in range(BATCHED_PROMPT)]
        return [
            moment
            for moment, event in client.stream("/completion", prompt=prompt, n_predict=REPLY_TOKENS)
            if event["tokens"]
        ]

    before, start = client.step_seconds(), time.perf_counter()
    with ThreadPoolExecutor(streams) as pool:
        times = list(pool.map(token_times, range(streams)))
    elapsed = time.perf_counter() - start
    outside = 1 - (client.step_seconds() - before) / elapsed
    first = max(each[0] for each in times)
    return sum(moment > first + 0.005 for each in times for moment in each) / (
        max(each[-1] for each in times) - first
    ), outside


def turns(client: Client) -> None:
    messages = [{"role": "user", "content": ""}]
    while client.count(messages) < CHAT_TOKENS:
        messages[0]["content"] += f" Item {random.randrange(1000)} is here."
    waits = []
    for _ in range(2):
        start = time.perf_counter()
        events = client.stream("/v1/chat/completions", messages=messages, max_tokens=16, logprobs=True)
        waits.append(events[1][0] - start)
        timings = events[-1][1]["timings"]
        print(f"first token after {waits[-1]:.2f} s: {timings['prompt_n']} new tokens, {timings['cache_n']} cached")
        text = "".join(event["choices"][0]["delta"].get("content", "") for _, event in events)
        messages += [{"role": "assistant", "content": text}, {"role": "user", "content": "And the next one?"}]
    print(f"the second turn starts in {waits[1] / waits[0]:.1%} of the first one's time")


def start_seconds(puna: str, model: Path, threads: str) -> float:
    start = time.perf_counter()
    command = [puna, "run", str(model), "-no-cnv", "-p", "hello", "-n", "1", "-t", threads, "-dev", "none"]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench serve", description=__doc__)
    parser.add_argument("model", type=Path, metavar="GGUF")
    parser.add_argument("--puna", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peer", action="append", default=[], help="a llama-batched-bench with its flags; may repeat")
    parser.add_argument("--rounds", type=int, default=5, help="how often each program runs (5)")
    parser.add_argument("--streams", type=int, default=8, help="side by side (8)")
    parser.add_argument("-t", help="threads (one for each core)")
    options = parser.parse_args()
    options.t = options.t or str(physical_cores(options.puna))

    waits = [start_seconds(options.puna, options.model, options.t) for _ in range(options.rounds + 1)]
    # The first brings the file into the page cache.
    print(f"start to first token: {statistics.median(waits[1:]):.2f} s")

    work = Workload(options.model, 0, REPLY_TOKENS, int(options.t), sequences=options.streams)
    command = [options.puna, "serve", options.model, "--port", "0", "--metrics", "-c", "8192", "-t", options.t]
    with subprocess.Popen([*command, "-dev", "none"], stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr is not None
        try:
            client = Client(next(line.split()[-1] for line in server.stderr if "listening on" in line))
            decode(client, options.streams)
            ours, alone = [], []
            peers: dict[str, list[float]] = {peer: [] for peer in options.peer}
            for _ in range(options.rounds):
                alone.append(decode(client, 1))
                ours.append(decode(client, options.streams))
                for peer, rates in peers.items():
                    rates.append(run_batched_bench(peer, work).rates[work.test_name(True)])
            for count, runs in [(1, alone), (options.streams, ours)]:
                rate, outside = (statistics.median(column) for column in zip(*runs, strict=True))
                print(f"{count} at once: {rate:.1f} tokens/s, with {outside:.1%} of the time outside the model")
            for peer, rates in peers.items():
                ratios = [own / other for (own, _), other in zip(ours, rates, strict=True)]
                print(
                    f"{peer}: {statistics.median(rates):.1f} tokens/s; "
                    f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
                )
            turns(client)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
