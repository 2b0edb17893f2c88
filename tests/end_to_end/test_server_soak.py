"""Many clients that come and go, on a pool too small for them. PUNA_SOAK_ROUNDS sets the length."""

import asyncio
import json
import os
import random
import re
import resource
from collections import Counter
from pathlib import Path

import pytest
from model_runs import FIXTURES
from server_runs import events_in, eventually, raw_request

ROUNDS = int(os.environ.get("PUNA_SOAK_ROUNDS", "2"))
CLIENTS, IDLE = 256, 1000
OPENINGS = [
    "Read this with care, then answer in a few words. ",
    "Another opening, which is longer than one page. " * 2,
    "",
]
CASES = [
    {
        "prompt": OPENINGS[number % 3] + f"Case {number}.",
        "n_predict": 8 + 6 * number,
        "seed": number,
        "ignore_eos": True,
        "n_probs": 1,
    }
    for number in range(24)
]


def scores_in(replies: list[dict]) -> list[tuple[int, float]]:
    return [(entry["id"], entry["logprob"]) for reply in replies for entry in reply.get("completion_probabilities", [])]


async def visit(port: int, choose: random.Random, expected: list) -> str:
    number = choose.randrange(len(CASES))
    streams, fate = choose.random() < 0.7, choose.random()
    request = raw_request("/completion", CASES[number] | {"stream": streams}, "Connection: close\r\n")
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(request[: choose.randrange(len(request))] if fate < 0.05 else request)
        if fate < 0.2:
            await asyncio.sleep(choose.random() / 10)
            return "left early"
        answer = await (reader.readexactly(1000) if fate < 0.4 else reader.read())
    finally:
        writer.transport.abort()
    assert answer.startswith(b"HTTP/1.1 200"), answer
    if fate < 0.4:
        return "left while reading"
    text = answer.decode()
    assert scores_in(events_in(text) if streams else [json.loads(text.split("\r\n\r\n")[1])]) == expected[number]
    return "answered"


async def crowd(port: int, seed: int, expected: list) -> Counter:
    async def client(choose):
        return [await visit(port, choose, expected) for _ in range(2)]

    fates = await asyncio.gather(*[client(random.Random(seed * CLIENTS + number)) for number in range(CLIENTS)])
    return Counter(fate for each in fates for fate in each)


@pytest.mark.parametrize("name", ["llama", "gemma3"])
def test_soak(serve, name):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # The idle connections must outlast the rounds, even on a busy machine.
    server = serve(FIXTURES / name, "-c", "256", "--kv-pool", "1024", "-np", "32", "-t", "2", "--timeout", "86400")
    expected = [scores_in([server.post("/completion", cache_prompt=False, **case)]) for case in CASES]
    idle = [server.connect() for _ in range(IDLE)]
    process = Path(f"/proc/{server.process.pid}")
    fates, memory = Counter(), []
    for seed in range(ROUNDS):
        fates += asyncio.run(crowd(idle[0].getpeername()[1], seed, expected))
        eventually(lambda: server.metric("requests_processing") + server.metric("requests_deferred") == 0)
        eventually(lambda: len(list((process / "fd").iterdir())) < IDLE + 20)
        memory.append(int(re.search(r"VmRSS:\s+(\d+)", (process / "status").read_text())[1]) / 1024)
    for connection in idle:
        connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
        connection.close()
    pauses = server.metric("pauses_total")
    print(
        f"{name}: {dict(fates)}, {pauses:.0f} pauses, MiB by quarter: {memory[ROUNDS // 4 - 1 :: max(ROUNDS // 4, 1)]}"
    )
    assert pauses > 0 and "error" not in server.log
    if ROUNDS >= 20:  # a short run has not settled, and the sanitizers hold freed memory back
        assert memory[-1] <= 1.02 * memory[ROUNDS // 2 - 1]
