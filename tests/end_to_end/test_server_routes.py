"""llama-server's own routes, its command lines, and the saved cache."""

import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from model_runs import FIXTURES
from scripted_model import write_scripted_model
from server_runs import HELLO, eventually

TINY = FIXTURES / "llama"
PROMPT = "A prompt that is longer than a window, and longer than a page of the cache."
EXACT = {"n_predict": 60, "seed": 3, "ignore_eos": True, "n_probs": 3, "return_tokens": True}


@pytest.fixture(scope="module")
def tiny(serve_module):
    return serve_module(TINY)


def bits(reply: dict):
    return reply["tokens"], reply["completion_probabilities"]


def test_a_stream_adds_up_and_reports_its_progress(serve):
    server = serve(TINY, "-ub", "16")
    *pieces, last = server.post("/completion", prompt=PROMPT, stream=True, return_progress=True, **EXACT)
    tokens = server.post("/tokenize", content=PROMPT)["tokens"]
    whole = server.post("/completion", prompt=tokens, **EXACT)
    assert "".join(piece["content"] for piece in pieces) == whole["content"]
    assert [token for piece in pieces for token in piece["tokens"]] == whole["tokens"]
    done = [piece["prompt_progress"]["processed"] for piece in pieces if "prompt_progress" in piece]
    assert done == [*range(0, len(tokens), 16), len(tokens)]
    assert (last["stop"], last["stop_type"], last["tokens_predicted"], last["prompt"]) == (True, "limit", 60, PROMPT)
    assert (whole["timings"]["cache_n"], whole["timings"]["prompt_n"]) == (len(tokens) - 1, 1)
    assert server.post("/completion", prompt=PROMPT, cache_prompt=False, n_predict=1)["timings"]["cache_n"] == 0
    assert server.post("/detokenize", tokens=tokens)["content"] == PROMPT


@pytest.mark.parametrize("name", ["llama", "gemma3", "mamba2"])
def test_the_same_bits_alone_cached_in_a_crowd_and_after_pauses(serve, name):
    requests_ = [EXACT | {"prompt": PROMPT + str(number), "n_predict": 200} for number in range(12)]
    calm = serve(FIXTURES / name)
    alone = [bits(calm.post("/completion", cache_prompt=False, **request)) for request in requests_[:3]]
    cached = calm.post("/completion", **requests_[2])
    assert cached["timings"]["prompt_n"] == 1 and bits(cached) == alone[2]
    tight = serve(FIXTURES / name, "-c", "320", "--kv-pool", "640")
    crowd = tight.post(
        "/completion", **requests_[0] | {"prompt": [request["prompt"] for request in reversed(requests_)]}
    )
    assert [bits(reply) for reply in crowd[:-4:-1]] == alone
    assert name == "mamba2" or tight.metric("pauses_total") > 0
    with ThreadPoolExecutor(12) as pool:
        clients = list(
            pool.map(lambda request: requests.post(tight.url + "/completion", json=request).json(), requests_)
        )
    assert [bits(reply) for reply in clients] == [bits(reply) for reply in reversed(crowd)]


def test_sampler_fields(tiny):
    def tokens(**fields):
        return tiny.post("/completion", **{"prompt": "a", "n_predict": 3, "return_tokens": True} | fields)["tokens"]

    assert tokens(logit_bias=[[7, 1000]]) == tokens(logit_bias={"7": 1000}) == tokens(logit_bias={"(": 1000}) == [7] * 3
    greedy = tokens(temperature=0)
    assert tokens(top_k=1.0) == tokens(samplers=["min_p"], min_p=1) == tokens(samplers="k", top_k=1) == greedy
    assert greedy[0] not in tokens(temperature=0, logit_bias=[[greedy[0], False]])
    entry = tiny.post("/completion", prompt="a", n_predict=1, n_probs=9, top_k=2, min_p=0, post_sampling_probs=True)
    assert sum(top["prob"] for top in entry["completion_probabilities"][0]["top_probs"]) == pytest.approx(1)
    chosen = tiny.post("/completion", prompt="a", n_predict=2, response_fields=["timings/predicted_n", "stop/none"])
    assert chosen == {"timings/predicted_n": 2}


def test_a_full_context_stops_or_shifts(serve, tiny):
    request = {"prompt": "a", "n_predict": 600, "ignore_eos": True}
    for server, length in [(tiny, 511), (serve(TINY, "--context-shift"), 600)]:
        reply = server.post("/completion", **request)
        assert (reply["tokens_predicted"], reply["truncated"]) == (length, True)


def test_infill(serve, tiny, tmp_path):
    server = serve(write_scripted_model(tmp_path / "coder", ["x = 1", "\n    y = 2", "\n\n  ", "z = 3"]))
    gap = {
        "input_prefix": "a<|fim_middle|>",
        "prompt": "b",
        "input_suffix": "c",
        "samplers": ["top_k", "top_p", "infill"],
    }
    reply = server.post("/infill", **gap, input_extra=[{"filename": "f.py", "text": "d"}], n_indent=4)
    assert (
        reply["prompt"]
        == "<|file_sep|>f.py\nd<|file_sep|>filename\n<|fim_prefix|>a<|fim_middle|>b<|fim_suffix|>c<|fim_middle|>"
    )
    assert reply["tokens_evaluated"] == 37
    assert reply["content"] == "x = 1\n    y = 2\n\n  "
    assert server.post("/infill", **gap, t_max_predict_ms=1e-6)["content"] == "x = 1\n    y = 2"
    assert server.post("/v1/completions", prompt="a", suffix="b")["choices"][0]["text"].endswith("z = 3")
    tiny.post("/infill", 501, **gap)


def test_templates_get_the_requests_variables_and_history(serve):
    template = (
        "{{ a }}{{ b }}{{ enable_thinking }}{% for m in messages %}|{{ m.role }}:{{ m.content }}{% endfor %}"
        "{{ '>' if add_generation_prompt }}"
    )
    server = serve(TINY, "--chat-template", template, "--chat-template-kwargs", '{"a": 1, "b": 2}', "-rea", "off")
    parts = [{"role": "user", "content": [{"type": "text", "text": "x"}, {"type": "text", "text": "y"}]}]
    assert server.post("/apply-template", messages=parts, tools=None)["prompt"] == "12False|user:x\ny>"
    begun = [*HELLO, {"role": "assistant", "content": "Hi"}]
    own = {"b": 3, "enable_thinking": True}
    assert (
        server.post("/apply-template", messages=begun, chat_template_kwargs=own)["prompt"]
        == "13True|user:Hello|assistant:Hi"
    )


def test_information(serve):
    server = serve(TINY, "-np", "3", "-c", "100", "--kv-pool", "640", "--top-k", "7")
    assert "up to 100 tokens (-c), 3 run at once (-np), and the pool has 640 tokens" in server.log
    assert "memory: " in server.log
    properties = server.get("/props")
    settings = properties["default_generation_settings"]
    assert (properties["total_slots"], settings["n_ctx"], settings["params"]["top_k"]) == (3, 100, 7)
    assert [(slot["id"], slot["is_processing"]) for slot in server.get("/slots")] == [
        (0, False),
        (1, False),
        (2, False),
    ]
    assert server.get("/v1/models")["data"][0]["meta"]["n_ctx_train"] == 512
    for _ in range(2):
        server.post("/completion", prompt=[1, 2, 3], n_predict=4, ignore_eos=True)
    names = [
        "prompt_tokens_total",
        "prompt_tokens_cached_total",
        "tokens_predicted_total",
        'first_token_seconds_bucket{le="+Inf"}',
    ]
    assert [server.metric(name) for name in names] == [4, 2, 8, 2]
    assert server.post("/tokenize", content="é", with_pieces=True)["tokens"][0]["piece"] == [0xC3]


@pytest.mark.parametrize("name", ["llama", "gemma3", "mamba2"])
def test_the_cache_and_slots_outlast_a_restart(serve, tmp_path, name):
    def start(*flags):
        return serve(FIXTURES / name, "--slot-save-path", tmp_path / "saved slots", *flags)

    first = start()
    cold = first.post("/completion", prompt=PROMPT, id_slot=2, **EXACT)
    saved = first.post("/slots/2?action=save", filename="my chat.bin")
    assert saved["n_saved"] == cold["tokens_evaluated"] + 59
    first.stop()

    second = start()
    warm = second.post("/completion", prompt=PROMPT, id_slot=2, **EXACT)
    assert warm["timings"]["prompt_n"] == 1 and bits(warm) == bits(cold)
    assert second.post("/slots/2?action=erase")["n_erased"] == saved["n_saved"]
    assert second.post("/slots/2?action=save", filename="empty")["n_saved"] == 0
    assert second.post("/slots/0?action=restore", filename="my chat.bin")["n_restored"] == saved["n_saved"]
    assert second.post("/completion", prompt=PROMPT, **EXACT)["timings"]["prompt_n"] == 1
    for filename in ("../out", "/etc/x", "a/b", "", "missing"):
        second.post("/slots/0?action=restore", 400, filename=filename)
    second.stop()

    changed = start("--override-kv", f"{name}.attention.layer_norm_rms_epsilon=float:0.5")
    eventually(lambda: "the cached prompts are ready" in changed.log)
    again = changed.post("/completion", prompt=PROMPT, **EXACT)
    assert again["timings"]["prompt_n"] == 1
    assert bits(again) == bits(changed.post("/completion", prompt=PROMPT, cache_prompt=False, **EXACT)) != bits(cold)
    assert changed.post("/slots/0?action=restore", filename="my chat.bin")["n_restored"] == saved["n_saved"]


@pytest.mark.parametrize(
    "path", sorted((FIXTURES.parents[1] / "engine" / "saved").iterdir()), ids=lambda path: path.stem
)
def test_each_version_of_the_saved_format_opens(serve, tmp_path, path):
    shutil.copy(path, tmp_path)
    server = serve(TINY, "--slot-save-path", tmp_path)
    assert server.post("/slots/0?action=restore", filename=path.name)["n_restored"] == 8
    request = EXACT | {"prompt": list(range(1, 10))}
    warm = server.post("/completion", **request)
    assert warm["tokens_cached"] == 8 and bits(warm) == bits(server.post("/completion", cache_prompt=False, **request))


@pytest.mark.parametrize(
    "line",
    [
        "-c 0 -fa on --jinja -ub 2048 -b 2048 -ngl 99 --n-cpu-moe 20 --host 127.0.0.1 --no-mmap",
        "--ctx-size 16384 -np 4 -cb --flash-attn -ctk q8_0 -ctv q4_1 --mlock --metrics --slots --props --no-webui",
        "-ngl 99 -fa -ub 1024 -b 1024 --ctx-size 0 --cache-reuse 256 -dt 0.1 -sps 0.5 --threads-http 8 -to 3600 -t -1",
        "--temp 0.6 --top-k 20 --top-p 0.95 --presence-penalty 1.5 --reasoning-format deepseek --no-context-shift",
        "--spec-type ngram-mod --draft-max 16 --draft-min 4 -ngld 99 -sm row -ts 1,1 -ot exps=CPU --numa distribute",
        "--chat-template llama3 --rope-scaling yarn --rope-scale 4 --yarn-orig-ctx 512 -c 2048 -kvu -cram -1 -ctxcp 8",
        "-np 1 -cram 0 --swa-full --reasoning-budget 0 --log-colors off --sleep-idle-seconds 300 -ctk bf16 -ctv f32",
    ],
)
def test_command_lines_of_llama_server(serve, line):
    server = serve("-m", TINY, *shlex.split(line))
    assert (
        server.post("/v1/chat/completions", messages=HELLO, max_tokens=2, ignore_eos=True)["usage"]["completion_tokens"]
        == 2
    )


def test_variables_of_llama_server(serve):
    variables = {
        "MODEL": str(TINY),
        "CTX_SIZE": "99",
        "N_PARALLEL": "2",
        "ALIAS": "mine",
        "API_PREFIX": "/llm/",
        "N_GPU_LAYERS": "99",
    }
    server = serve(environment={f"LLAMA_ARG_{name}": value for name, value in variables.items()})
    properties = server.get("/props")
    assert server.url.endswith("/llm")
    assert (
        properties["model_alias"],
        properties["total_slots"],
        properties["default_generation_settings"]["n_ctx"],
    ) == ("mine", 2, 99)
