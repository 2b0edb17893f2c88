"""The verbs on a GPU, which is the emulator of tests/cuda."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from model_runs import EMBEDDERS, FIXTURES, REAL_MODELS, download
from recordings import RANDOM_WHISPER, SHORT

GREEDY = ("-p", "hello", "--temp", "0", "--ignore-eos", "-n", "8", "-t", "1")


@pytest.fixture(scope="module")
def emulator(build_folder):
    if not (build_folder / "emulator").is_dir():
        pytest.skip("this build has no CUDA back end")
    return {"LD_LIBRARY_PATH": str(build_folder / "emulator")}


@pytest.fixture
def call(puna, emulator):
    def call_puna(*arguments, status=0, **settings):
        variables = os.environ | emulator | {f"PUNA_EMULATOR_{name.upper()}": value for name, value in settings.items()}
        done = subprocess.run([puna, *arguments], input=b"", capture_output=True, env=variables, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout.decode(errors="replace"), done.stderr.decode()

    return call_puna


@pytest.fixture
def answer(call):
    return lambda *flags, model="qwen3moe", **settings: call("run", FIXTURES / model, *GREEDY, *flags, **settings)


def test_without_a_driver_the_cpu_is_used_in_silence(puna):
    done = subprocess.run([puna, "run", FIXTURES / "llama", *GREEDY], input=b"", capture_output=True, check=True)
    assert done.stdout and b"GPU" not in done.stderr and b"CUDA" not in done.stderr
    listing = subprocess.run([puna, "run", "--list-devices"], capture_output=True, text=True, check=True)
    assert "  CPU: " in listing.stdout and "CUDA0" not in listing.stdout and "no GPU: " in listing.stderr


@pytest.mark.parametrize("verb", ["run", "serve", "embed", "bench"])
def test_devices_are_listed_as_llama_cpp_does(call, verb):
    assert "\n  CUDA1: Emulator (512 MiB, 512 MiB free)\n" in call(verb, "--list-devices", mib="512")[0]


@pytest.mark.parametrize(
    ("flags", "plan"),
    [
        ("", r"CUDA0 holds .* experts of 2 of 2 layers, .* of cache"),
        ("-ngl 99 --device cuda1", r"CUDA1 holds .* 2 of 2 layers"),
        ("-ngl all -mg 1", r"CUDA1 holds"),
        ("-sm layer", r"(?s)(?=.*CUDA0 holds)(?=.*CUDA1 holds)"),
        ("-dev CUDA1,CUDA0 -ts 1,2 -cmoe", r"(?s)(?=.*CUDA0 holds)(?=.*CUDA1 holds)(?=.*CPU holds)"),
        ("-sm tensor", r"(?s)(?=.*CUDA0 holds [^\n]* 2 of 2 layers)(?=.*CUDA1 holds [^\n]* 2 of 2 layers)"),
        ("-sm row -ts 0,1", r"^.*CUDA1 holds .* 2 of 2 layers.*\n$"),
        ("-sm none -dev CUDA0,CUDA1", r"^.*CUDA0 holds .* 2 of 2 layers.*\n$"),
        ("-ngl 2", r"CUDA0 holds .* 1 of 2 layers.*\n.*CPU holds .* 1 of 2 layers, .* of cache"),
        ("-cmoe", r"CPU holds .* 2 of 2 layers\n.*tokens or more brings the CPU's weights to CUDA0"),
        ("-ncmoe 1 --no-op-offload", r"CPU holds .* 1 of 2 layers\n$"),
        (r"-ot blk\.1\.ffn_.*_exps=CPU", r"CPU holds .* 1 of 2 layers\n"),
        ("-nkvo", r"CPU holds .* of cache"),
        ("--device-ram 1 -c 4096 -ub 4096", r"runs on the CPU, since .* too few for a step; .* --device-ram"),
    ],
)
def test_each_placement_is_printed_and_gives_the_answer_of_the_cpu(answer, flags, plan):
    text, log = answer(*flags.split())
    assert re.search(plan, log), log
    assert (text, "") == answer("-dev", "none")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("wrong-results", "failed its self-check"),
        ("no-code", "-DPUNA_CUDA_ARCHITECTURES=90"),
        ("old-driver", "CUDA 11"),
    ],
)
def test_a_card_that_cannot_be_used_leaves_the_work_to_the_cpu(answer, fault, reason):
    text, log = answer(fault=fault)
    assert reason in log and "runs on the CPU" in log
    assert text == answer("-dev", "none")[0]


@pytest.mark.parametrize("fault", ["no-cards", "no-graphs"])
def test_a_driver_without_cards_or_memory_for_graphs_is_no_cause_for_a_warning(answer, fault):
    text, log = answer(fault=fault)
    assert ("CUDA0 holds" in log) == (fault == "no-graphs") and "CPU" not in log
    assert text == answer("-dev", "none")[0]


def test_a_host_that_cannot_pin_memory_computes_its_own_weights(answer):
    text, log = answer("-cmoe", fault="no-pinning")
    assert "long prompts are slower" in log and text == answer("-dev", "none")[0]


@pytest.mark.parametrize(
    ("flags", "fault", "is_cached"),
    [
        ("-cmoe", "", True),
        ("-cmoe", "no-pinning", True),
        ("-ncmoe 1 --moe-cache-mib 1 --moe-cache-cpu-share 0.5", "", True),
        ("-ot exps=CPU --moe-cache-mib auto --moe-cache-cpu-share auto --no-op-offload", "", True),
        ("-cmoe --moe-cache-mib 0", "", False),
        ("-ngl 0", "", False),
        ("--moe-cache-mib 100", "", False),
    ],
)
def test_the_experts_of_the_cpu_are_cached_on_the_card(answer, flags, fault, is_cached):
    text, log = answer(*flags.split(), fault=fault)
    assert ("CUDA0 caches" in log) == is_cached, log
    assert text == answer("-dev", "none")[0]


def test_a_benchmark_has_an_expert_cache_and_refuses_one_that_does_not_fit(call):
    flags = ("--synthetic", "tiny-moe:F32", "-p", "0", "-n", "4", "-r", "1", "-ncmoe", "9", "--moe-cache-mib")
    cached, every = map(int, re.search(r"caches (\d+) of the CPU's (\d+)", call("bench", *flags, "2")[1]).groups())
    assert 0 < cached < every
    log = call("bench", *flags, "100", "--device-ram", "2", status=1)[1]
    assert "does not fit" in log and "lower --moe-cache-mib" in log


def test_a_context_that_would_fill_the_card_leaves_room_for_the_expert_cache(serve, emulator):
    endless = ("--override-kv", "qwen3moe.context_length=int:1000000")
    server = serve(FIXTURES / "qwen3moe", *endless, "-cmoe", "--device-ram", "30", environment=emulator)
    log = server.stop()
    cached, every = re.search(r"caches up to (\d+) of the CPU's (\d+)", log).groups()
    assert cached == every and "the context is" in log


def test_a_server_counts_the_hits_of_its_expert_cache_and_gives_a_draft_model_none(serve, emulator):
    drafts = ("--spec-type", "draft-simple", "-md", FIXTURES / "qwen3moe", "-cmoed")
    server = serve(FIXTURES / "qwen3moe", "-c", "64", "-cmoe", "--metrics", *drafts, environment=emulator)
    first_size = server.metric("expert_cache_capacity_bytes")
    assert server.metric("expert_cache_hits_total") == 0 < first_size
    server.post("/completion", prompt="hello", n_predict=16, temperature=0, ignore_eos=True)
    hits, uploads, left = (server.metric(f"expert_cache_{name}_total") for name in ("hits", "uploads", "cpu"))
    assert hits > 0 and uploads > 0 and left > 0
    assert server.metric("expert_cache_hit_ratio") == pytest.approx(hits / (hits + uploads + left))
    assert server.metric("expert_cache_uploaded_bytes_total") == uploads * first_size
    assert server.metric("expert_cache_capacity_bytes") > first_size
    assert server.stop().count("CUDA0 caches") == 1


def test_a_lack_of_memory_names_the_flag_to_change(answer, call):
    log = call("serve", FIXTURES / "llama", "-ngl", "99", "--kv-pool", "2000000", "--device-ram", "100", status=1)[1]
    assert "lower --kv-pool or -ngl" in log and "the context is" not in log
    assert "lower -ngl" in answer("-ngl", "99", "--device-ram", "1", "-c", "4096", "-ub", "4096", status=1)[1]
    assert "lower -c or -ngl" in answer("-ngl", "99", "-c", "4000000", "--device-ram", "100", status=1)[1]
    assert "raise --fit-target" in answer("-c", "2000000", fault="crowded", status=1)[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-dev Vulkan0", "expected none or CUDA0, CUDA1"),
        ("-mg 2", "--main-gpu should be below 2"),
        ("-ngl many", "-ngl: expected"),
        ("-sm columns", "-sm: expected"),
        ("-ts 1,-1", "-ts: expected"),
        ("-ts 0,0,1", "gives nothing to any of the 2 GPUs"),
        ("-ot exps", "expected PATTERN=CPU"),
        ("-ot (=CPU", "regular expression"),
        ("--moe-cache-mib -5", "--moe-cache-mib: expected"),
        ("--moe-cache-cpu-share 1.5", "--moe-cache-cpu-share: expected"),
    ],
)
def test_wrong_usage(answer, flags, message):
    assert message in answer(*flags.split(), status=2)[1]


def test_a_decoded_token_is_one_graph_and_brings_back_only_the_largest_logits(answer):
    def counts(*flags):
        return np.array([int(word) for word in re.findall(r"\d+", answer(*flags, counts="1")[1].splitlines()[-1])])

    assert (counts("-n", "15") - counts("-n", "5")).tolist() == [0, 10, 10 * 128 * 8]
    sampled = ("--temp", "1", "--seed", "1", "--repeat-penalty", "1.3")
    # A bias above zero makes the sampler ask for all the logits.
    assert answer(*sampled)[0] == answer(*sampled, "-l", "5+1e-30")[0]


@pytest.mark.parametrize("name", ["bert", "modern-bert", "gemma-embedding"])
def test_embeddings_match_transformers(call, name):
    expected = json.loads((EMBEDDERS / name / "expected.json").read_text())
    flags = ("--embd-normalize", "-1", "--embd-output-format", "array")
    output, log = call("embed", EMBEDDERS / name, *expected, *flags)
    assert "CUDA0 holds" in log and np.abs(np.array(json.loads(output)) - list(expected.values())).max() < 0.01


def test_an_embedder_takes_no_cache_for_the_texts_that_wait(serve, emulator):
    log = serve(EMBEDDERS / "nomic-bert", "-c", "2048", "-ub", "2048", "-np", "64", environment=emulator).stop()
    assert "CUDA0 holds" in log and "the pool has 8192 tokens" in log, log


def test_a_benchmark_names_its_card_and_profiles_its_ops(call):
    flags = ("--synthetic", "tiny:Q4_K_M", "-p", "0", "-n", "2", "-r", "1", "-ngl", "0,99", "-o", "json", "--profile")
    output, log = call("bench", *flags, mib="1500")
    rows = json.loads(output)
    assert [(row["n_gpu_layers"], row["gpu_info"]) for row in rows] == [(0, "Emulator"), (99, "Emulator")]
    assert rows[1]["bandwidth_share"] > 0 and "linear Q4_K" in log


def test_a_benchmark_tries_each_of_a_list_of_placements(call):
    flags = ("-p", "1", "-n", "0", "-r", "1", "-ot", "exps=CPU,attn=CPU;exps=CPU", "-nkvo", "0,1", "-o", "json")
    rows = json.loads(call("bench", FIXTURES / "qwen3moe", *flags)[0])
    assert [(row["no_kv_offload"], row["tensor_buft_overrides"]) for row in rows] == [
        (state, overrides) for state in (False, True) for overrides in ("exps=CPU", "attn=CPU;exps=CPU")
    ]


@pytest.mark.parametrize("name", ["gemma3", "mamba2"])
def test_a_server_gives_up_sequences_before_weights(serve, emulator, name):
    flags = ("-c", "64", "-ub", "32", "-np", "4", "-ctxcp", "4096", "--device-ram", "32")
    server = serve(FIXTURES / name, *flags, environment=emulator)
    assert server.post("/completion", prompt="hello", n_predict=2, ignore_eos=True)["tokens_predicted"] == 2
    log = server.stop()
    assert "CUDA0 holds" in log and "CPU holds" not in log, log


@pytest.mark.parametrize("name", ["gemma3", "mamba2"])
def test_a_server_batches_forks_and_saves_what_the_cpu_restores(serve, emulator, tmp_path, name):
    def start(*flags):
        return serve(FIXTURES / name, "-c", "128", "--slot-save-path", tmp_path, *flags, environment=emulator)

    def complete(server, index):
        prompt = "The same start, for longer than a page. " + "abc"[index] * (index + 2)
        return server.post("/completion", prompt=prompt, n_predict=5, temperature=0, ignore_eos=True)

    gpu = start()
    with ThreadPoolExecutor(3) as pool:
        texts = [reply["content"] for reply in pool.map(lambda index: complete(gpu, index), range(3))]
    assert "CUDA0 holds" in gpu.stop()
    for flags in [(), ("-dev", "none")]:
        server = start(*flags)
        replies = [complete(server, index) for index in range(3)]
        assert [reply["content"] for reply in replies] == texts and replies[0]["timings"]["cache_n"] > 32
        server.stop()


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        ("llama", ("--spec-type", "draft-simple", "-md", FIXTURES / "llama")),
        ("qwen35-head", ("--spec-type", "draft-mtp")),
    ],
)
def test_drafts_are_made_and_checked_on_the_card(serve, emulator, model, flags):
    def complete(*flags):
        server = serve(FIXTURES / model, "-c", "64", "-ub", "32", "--device-ram", "100", *flags, environment=emulator)
        return server.post("/completion", prompt="hello", n_predict=16, temperature=0, ignore_eos=True), server.stop()

    reply, log = complete(*flags, "--no-spec-adapt", "--draft-p-min", "0", "--draft-max", "2")
    assert reply["content"] == complete("--spec-type", "none")[0]["content"] and reply["timings"]["draft_n"] > 6
    assert ("for the draft model" in log) == ("-md" in flags) and "CPU holds" not in log


def test_speech_is_transcribed_and_timed_on_the_card(call):
    flags = ("transcribe", "-m", RANDOM_WHISPER, SHORT, "-d", "1500", "-bs", "3", "-nf", "-ml", "8")
    text, log = call(*flags)
    assert text and text == call(*flags, "-ng")[0] and "CUDA0 holds" in log and "CPU holds" not in log


@pytest.mark.heavy
def test_a_real_model_answers(call):
    prompt = ("-no-cnv", "-p", "The capital of France is", "-n", "2", "--temp", "0", "-c", "64")
    text, log = call("run", download(REAL_MODELS[0]), *prompt)
    assert "CUDA0 holds" in log and "Paris" in text
