"""One model on several ranks of Open MPI."""

import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from made_models import write_adapter
from model_runs import EMBEDDERS, FIXTURES, SIGHTED, convert
from rank_runs import RankServer, finish, mpirun, two_hosts
from safetensors.numpy import load_file, save_file
from server_runs import eventually

# mpirun gives its ranks a terminal, on which control characters are shown as symbols.
GREEDY = ("-p", "hello", "--temp", "0", "--grammar", "root ::= [a-z]{99}", "-n", "24", "-t", "1")
# Several steps of a prompt, so that its chunks follow each other through the ranks.
SMALL_STEPS = ("-c", "256", "-ub", "16")
PROMPTS = [list(range(start, start + length)) for start, length in [(3, 90), (40, 5), (70, 33), (9, 61)]]


@pytest.fixture(scope="module", autouse=True)
def without_reports_of_the_librarys_leaks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASAN_OPTIONS", "detect_leaks=0")
        yield


@pytest.fixture
def serve_ranks(puna):
    """SIGTERM to rank 0 must end each job cleanly, unless the test has seen it end."""
    started = []

    def start(ranks, *arguments) -> RankServer:
        started.append(RankServer(puna, ranks, *arguments))
        return started[-1]

    yield start
    for server in started:
        if server.process.poll() is None:
            os.kill(server.ranks[0], signal.SIGTERM)
            assert server.wait_for_the_end() == 0, server.log


def scores(server) -> np.ndarray:
    """Of replies that are generated side by side: each token, and the log-probabilities of its best five."""

    def score(prompt):
        reply = server.post("/completion", prompt=prompt, n_predict=12, temperature=0, ignore_eos=True, n_probs=5)
        steps = reply["completion_probabilities"]
        return [[step["id"], *(each["logprob"] for each in step["top_logprobs"])] for step in steps]

    with ThreadPoolExecutor(len(PROMPTS)) as pool:
        return np.concatenate(list(pool.map(score, PROMPTS)))


@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("model", ["llama", "qwen3moe", "qwen35", "granitehybrid"])
def test_layers_give_the_bits_of_one_process_and_tensors_are_within_rounding(serve, serve_ranks, model, ranks):
    alone = serve(FIXTURES / model, *SMALL_STEPS)
    assert alone.get("/props")["ranks"] == 1
    expected = scores(alone)
    for mode, tolerance in [("layer", 0), ("tensor", 5e-3)]:
        server = serve_ranks(ranks, FIXTURES / model, *SMALL_STEPS, "-sm", mode)
        properties = server.get("/props")
        assert (properties["ranks"], properties["split_mode"]) == (ranks, mode)
        assert re.findall(r"of weights in process (\d+)", server.log) == list(map(str, server.ranks))
        assert np.abs(scores(server) - expected).max() <= tolerance


@pytest.mark.parametrize("mode", ["layer", "tensor"])
def test_run_answers_once_and_says_what_each_rank_holds(puna, mode):
    expected = finish(puna, "run", FIXTURES / "llama", *GREEDY)
    done = finish(*mpirun(2), puna, "run", FIXTURES / "llama", *GREEDY, "-sm", mode, "-ts", "1,2")
    assert (done.returncode, done.stdout) == (0, expected.stdout), done.stderr
    assert re.findall(r"rank (\d), on \S+, holds", done.stderr) == ["0", "1"] and "ignoring" not in done.stderr


def test_bench_goes_through_its_models_and_modes(puna):
    models = ("--synthetic", "tiny:Q8_0,tiny-moe:Q4_K_M", "-sm", "layer,tensor")
    done = finish(*mpirun(2), puna, "bench", *models, "-p", "8", "-n", "2", "-r", "1", "-t", "1", "-o", "json")
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)
    assert [row["split_mode"] for row in rows] == ["layer", "layer", "tensor", "tensor"] * 2
    assert all(row["n_ranks"] == 2 and row["avg_ts"] > 0 for row in rows)


@pytest.mark.parametrize("mode", ["layer", "tensor"])
def test_adapters_images_and_embeddings_are_split_too(puna, serve, serve_ranks, tmp_path, mode):
    modules = [f"model.layers.{layer}.{name}" for layer in "01" for name in ("self_attn.q_proj", "mlp.down_proj")]
    adapted = (FIXTURES / "llama", "--lora", write_adapter(FIXTURES / "llama", tmp_path / "adapter", modules))
    sighted = (SIGHTED / "qwen3-vl", "--image", SIGHTED / "wide.png")
    for model in (adapted, sighted):
        expected = finish(puna, "run", *model, *GREEDY)
        done = finish(*mpirun(2), puna, "run", *model, *GREEDY, "-sm", mode)
        assert (expected.returncode, done.returncode, done.stdout) == (0, 0, expected.stdout), done.stderr
    expected, found = (
        [row["embedding"] for row in server.post("/v1/embeddings", input=["one text", "and another"])["data"]]
        for server in (serve(EMBEDDERS / "bert"), serve_ranks(2, EMBEDDERS / "bert", "-sm", mode))
    )
    assert np.allclose(found, expected, atol=0 if mode == "layer" else 1e-3, rtol=0)


def test_all_ranks_sleep_and_wake(serve_ranks):
    server = serve_ranks(2, FIXTURES / "llama", *SMALL_STEPS, "--sleep-idle-seconds", "1")
    expected = scores(server)
    eventually(lambda: server.get("/props")["is_sleeping"])
    assert np.array_equal(scores(server), expected)


def refusal(done: subprocess.CompletedProcess) -> str:
    assert done.returncode != 0 and done.stdout == "", done.stderr
    return done.stderr


def test_a_rank_with_other_weights_or_no_file_is_refused(puna, tmp_path):
    other = shutil.copytree(FIXTURES / "llama", tmp_path / "other")
    weights = load_file(other / "model.safetensors")
    weights["model.layers.1.mlp.up_proj.weight"][3, 5] += 1
    save_file(weights, other / "model.safetensors")
    first = (*mpirun(1), puna, "run", FIXTURES / "llama", *GREEDY, ":", "-np", "1", puna, "run")
    assert "rank 1 has another model than rank 0" in refusal(finish(*first, other, *GREEDY))
    assert re.search(r"rank 1: .*absent\.gguf", refusal(finish(*first, tmp_path / "absent.gguf", *GREEDY)))


def test_copies_of_a_file_may_have_other_names(puna, tmp_path):
    model = convert(puna, FIXTURES / "llama", "f16", tmp_path / "model.gguf")
    copy = shutil.copy(model, tmp_path / "a copy.GGUF")
    done = finish(*mpirun(1), puna, "run", model, *GREEDY, ":", "-np", "1", puna, "run", copy, *GREEDY)
    assert (done.returncode, done.stdout) == (0, finish(puna, "run", model, *GREEDY).stdout), done.stderr


def test_a_rank_of_another_version_or_verb_is_refused(puna, tmp_path):
    version = re.search(r"\d+\.\d+\.\d+", finish(puna, "--version").stdout)[0]
    other = tmp_path / "puna"
    other.write_bytes(puna.read_bytes().replace(version.encode(), b"9" + version[1:].encode()))
    other.chmod(0o755)
    first = (*mpirun(1), puna, "run", FIXTURES / "llama", *GREEDY, ":", "-np", "1")
    message = refusal(finish(*first, other, "run", FIXTURES / "llama", *GREEDY))
    assert f"rank 1 runs `puna run` of version 9{version[1:]}" in message
    assert "rank 1 runs `puna serve`" in refusal(finish(*first, puna, "serve", FIXTURES / "llama"))


@pytest.mark.parametrize(
    ("ranks", "flags", "message"),
    [
        (4, "-sm layer", "at most 3 ranks, not 4"),
        (5, "-sm tensor", "at most 4 ranks, one for each of a layer's heads, not 5"),
        (2, "-ts 1,2,3", "for each of the 2 ranks"),
        (2, "-ts 1,0", "above 0"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused_once(puna, ranks, flags, message):
    assert refusal(finish(*mpirun(ranks), puna, "run", FIXTURES / "llama", *GREEDY, *flags.split())).count(message) == 1


@pytest.mark.parametrize("modes", ["none,layer", "layer,none"])
def test_bench_refuses_to_run_ranks_both_alone_and_together(puna, modes):
    done = finish(*mpirun(2), puna, "bench", "--synthetic", "tiny:Q8_0", "-p", "2", "-n", "0", "-sm", modes)
    assert "-sm none leaves each rank to itself" in refusal(done)


def test_ranks_that_are_told_to_work_alone_each_answer(puna):
    expected = finish(puna, "run", FIXTURES / "llama", *GREEDY).stdout
    done = finish(*mpirun(2), puna, "run", FIXTURES / "llama", *GREEDY, "-sm", "none")
    assert sorted(done.stdout) == sorted(2 * expected) and "ignoring" not in done.stderr


def test_the_job_fails_when_a_rank_never_joins(puna):
    first = (*mpirun(1), puna, "run", FIXTURES / "llama", *GREEDY, "--rank-timeout", "1")
    assert "not all ranks have joined within 10 s" in refusal(finish(*first, ":", "-np", "1", "sleep", "1000"))


def test_ranks_on_one_gpu_divide_its_memory(puna, build_folder):
    if not (build_folder / "emulator").is_dir():
        pytest.skip("this build has no CUDA back end")

    def context(second_card, second_series="a"):
        # Alone on a card, each would take all that it has for an endless context.
        model = (FIXTURES / "llama", "--override-kv", "llama.context_length=int:100000000", "-sm", "tensor")
        emulated = ("env", f"LD_LIBRARY_PATH={build_folder / 'emulator'}", "PUNA_EMULATOR_MIB=1100")
        flags = (puna, "run", *model, *GREEDY, "-n", "1", "-c", "0", "-dev")
        second = (*emulated, f"PUNA_EMULATOR_SERIES={second_series}", *flags, second_card)
        done = finish(*mpirun(1), *emulated, *flags, "CUDA0", ":", "-np", "1", *second)
        assert done.returncode == 0, done.stderr
        return int(re.search(r"the context is (\d+)", done.stderr)[1])

    apart = context("CUDA1")
    assert context("CUDA0") <= apart / 2
    # As when a launcher shows each rank only its own card.
    assert context("CUDA0", "b") == apart


def test_ranks_serve_one_named_model(puna):
    assert "name it with -m" in refusal(finish(*mpirun(2), puna, "serve", "--port", "0"))


@pytest.mark.parametrize("mode", ["layer", "tensor"])
@pytest.mark.parametrize(("rank", "blow"), [(0, "SIGKILL"), (2, "SIGKILL"), (0, "SIGSTOP"), (1, "SIGSTOP")])
def test_the_job_fails_when_a_rank_dies_or_stops_in_a_reply(serve_ranks, mode, rank, blow):
    server = serve_ranks(3, FIXTURES / "mamba2", "-c", "1000000", "-sm", mode, "--rank-timeout", "2")
    request = {"prompt": "hello", "ignore_eos": True, "stream": True}
    with server.session.post(server.url + "/completion", json=request, stream=True, timeout=120) as reply:
        lines = reply.iter_lines()
        next(lines)
        os.kill(server.ranks[rank], signal.Signals[blow])
        assert server.wait_for_the_end() != 0
    assert (f"rank {rank} has been silent" in server.log) == (blow == "SIGSTOP"), server.log


def test_a_rank_that_stops_just_before_the_end_does_not_hold_the_job(serve_ranks):
    server = serve_ranks(2, FIXTURES / "llama", "--rank-timeout", "3")
    os.kill(server.ranks[1], signal.SIGSTOP)
    os.kill(server.ranks[0], signal.SIGTERM)
    assert server.wait_for_the_end() != 0
    assert "rank 1 has been silent" in server.log


@pytest.mark.parametrize("mode", ["layer", "tensor"])
def test_two_hosts_give_the_answer_of_one(puna, tmp_path, mode):
    expected = finish(puna, "run", FIXTURES / "qwen3moe", *GREEDY)
    with two_hosts(tmp_path) as (launcher, _):
        done = finish(*launcher, puna, "run", FIXTURES / "qwen3moe", *GREEDY, "-sm", mode)
    assert (done.returncode, done.stdout) == (0, expected.stdout), done.stderr
    assert "rank 1, on second, holds" in done.stderr


def test_the_job_fails_when_a_host_is_cut_off(puna, tmp_path):
    endless = (FIXTURES / "mamba2", "-p", "hello", "--ignore-eos", "-c", "1000000", "-t", "1")
    # mpirun itself would otherwise wait many minutes for its daemon on that host.
    probes = [word for name in ("time", "intvl", "probes") for word in ("--mca", f"oob_tcp_keepalive_{name}", "1")]
    with two_hosts(tmp_path) as (launcher, second):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen([*launcher, *probes, puna, "run", *endless], **pipes) as job:
            try:
                assert job.stdout.read(1)
                subprocess.run(["ip", "-n", second, "link", "set", "wire", "down"], check=True)
                job.communicate(timeout=120)
                eventually(lambda: finish("ip", "netns", "pids", second).stdout == "")
            finally:
                job.kill()
                for process in finish("ip", "netns", "pids", second).stdout.split():
                    os.kill(int(process), signal.SIGKILL)
    assert job.returncode > 0
