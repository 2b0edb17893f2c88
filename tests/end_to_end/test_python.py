"""The Python package over build/libpuna.so, against the program's own results."""

import base64
import importlib
import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from model_runs import EMBEDDERS, FIXTURES, SIGHTED, convert, run
from recordings import RANDOM_WHISPER, SHORT, read_wave, segments_of
from scripted_model import ANSWER, REASONING, THINKER, write_scripted_model
from test_agents import CALLER, CHAT_TOOLS, CITIES

ROOT = Path(__file__).resolve().parents[2]
LLAMA = FIXTURES / "llama"
ENDLESS = {"ignore_eos": True, "context_shift": True}


@pytest.fixture(scope="module")
def package(build_folder):
    if re.search(r"^PUNA_SANITIZE:STRING=.", (build_folder / "CMakeCache.txt").read_text(), re.MULTILINE):
        pytest.skip("Python cannot load a sanitized library")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PUNA_LIBRARY", str(build_folder / "libpuna.so"))
        patch.setenv("PYTHONPATH", str(ROOT / "python"))
        patch.syspath_prepend(ROOT / "python")
        yield importlib.import_module("puna")


@pytest.fixture(scope="module")
def model(package):
    with package.Model(LLAMA, ctx_size=256, threads=1, chat_template="chatml") as loaded:
        yield loaded


def test_the_library_exports_what_the_header_declares(package, build_folder, puna):
    declared = re.findall(r"^PUNA_API .*?(\w+)\(", (ROOT / "include/puna.h").read_text(), re.MULTILINE)
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", build_folder / "libpuna.so")
    assert sorted(symbols.split()) == sorted(declared)
    assert all(name.startswith("puna_") for name in declared)
    assert run(puna, "--version") == f"puna {package.__version__}\n"


def test_replies_are_those_of_the_program(package, model, puna, tmp_path):
    flags = ("-n", "20", "--seed", "3", "--top-k", "5", "--ignore-eos", "-p", "Once")
    options = {"max_tokens": 20, "seed": 3, "top_k": 5, "ignore_eos": True}
    reply = model.generate("Once", **options).read()
    assert reply.text.strip() == run(puna, "run", LLAMA, "-no-cnv", *flags).strip()
    assert (reply.finish_reason, len(reply.tokens), reply.seed) == ("max_tokens", 20, 3)
    assert model.generate(model.tokenize("Once"), **options).read().tokens == reply.tokens
    file = convert(puna, LLAMA, "q8_0", tmp_path / "modèle.gguf")
    chatted = "".join(piece.text for piece in package.Model(file, chat_template="chatml").chat("Once", **options))
    assert chatted.strip() == run(puna, "run", file, "--chat-template", "chatml", *flags).strip()


def test_tokens_are_those_of_the_program(model, puna):
    text = "Grüße, 世界"
    assert model.tokenize(text) == json.loads(run(puna, "tokenize", LLAMA, "--ids", "-p", text))
    assert model.detokenize(model.tokenize(text + "\0!")) == text + "\0!"
    assert model.ends_reply(model.eos_token) and not model.ends_reply(model.tokenize("a")[-1])
    assert (model.context, model.abilities) == (256, {"generate", "chat"})


def test_a_users_text_stays_text(model):
    def length(role, text):
        return model.chat([{"role": role, "content": text}], max_tokens=0).read().prompt_tokens

    control = model.detokenize([model.eos_token], show_special=True)
    assert model.eos_token not in model.tokenize(control)
    assert model.eos_token in model.tokenize(control, parse_special=True)
    assert length("user", control) - length("user", "a") > 1 >= length("system", control) - length("system", "a")


def test_logits_give_the_tokens_and_the_scores_of_generating(model):
    prompt = model.tokenize("Once upon")
    with model.sequence() as sequence:
        first = logits = sequence.decode(prompt)
        pieces = list(model.generate(prompt, temperature=0, max_tokens=8, logprobs=2))
        for piece in pieces:
            assert len(logits) == model.vocabulary_size
            assert list(np.argsort(logits)[:-3:-1]) == list(piece.likeliest)
            assert piece.log_probability == pytest.approx(logits[piece.token] - np.logaddexp.reduce(logits), abs=1e-4)
            logits = sequence.decode([piece.token])
        sequence.truncate(len(prompt))
        assert sequence.decode() == first
        assert sequence.decode_each(piece.token for piece in pieces)[-1] == logits
        assert len(sequence) == len(prompt) + len(pieces)


def test_reasoning_comes_apart_and_a_stop_string_ends_the_answer(package, tmp_path):
    model = package.Model(write_scripted_model(tmp_path / "model", THINKER), chat_template="chatml", ctx_size=256)
    reply = model.chat("Well?", temperature=0).read()
    assert (reply.reasoning, reply.text, reply.finish_reason) == (REASONING, ANSWER, "done")
    reply = model.chat("Well?", temperature=0, stop=["never", "STOP"]).read()
    assert (reply.text, reply.finish_reason, reply.stop_string) == ("Yes, it is so. ", "stop_string", "STOP")


def test_calls_and_their_results_make_the_prompt_that_the_server_makes(package, serve, tmp_path):
    folder = write_scripted_model(tmp_path / "model", CALLER)
    model = package.Model(folder, ctx_size=2048)
    messages = [{"role": "user", "content": "Is it cold?"}]
    reply = model.chat(messages, tools=CHAT_TOOLS, temperature=0).read()
    assert (reply.reasoning, reply.text, reply.finish_reason) == ("Two cities.", "One moment.", "tool_calls")
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("weather", city) for city in CITIES]
    messages += [reply.message, *({"role": "tool", "tool_call_id": c.id, "content": "5 °C"} for c in reply.tool_calls)]
    served = serve(folder, "-c", "2048").post("/v1/chat/completions", messages=messages, tools=CHAT_TOOLS, max_tokens=1)
    assert model.chat(messages, tools=CHAT_TOOLS, max_tokens=1).read().prompt_tokens == served["usage"]["prompt_tokens"]
    cut = model.chat("Is it cold?", tools=CHAT_TOOLS, temperature=0, max_tokens=5).read()
    assert cut.tool_calls == [] and cut.text.endswith('"city": "O')
    assert model.chat("Is it cold?", tools=CHAT_TOOLS, temperature=0, tool_choice="none").read().tool_calls == []


def test_a_schema_and_a_bias_steer_the_reply(model):
    schema = {"type": "object", "properties": {"é": {"enum": [1, 2]}}, "required": ["é"], "additionalProperties": False}
    assert json.loads(model.chat("Pick.", json_schema=schema, seed=1).read().text) in ({"é": 1}, {"é": 2})
    assert model.generate("a", logit_bias={70: 100, 71: -np.inf}, max_tokens=2).read().tokens == [70, 70]


def test_an_image_gives_what_it_does_in_the_program(package, puna):
    folder, image = SIGHTED / "qwen3-vl", SIGHTED / "wide.png"
    expected = run(puna, "run", folder, "--image", image, "--temp", "0", "--ignore-eos", "-n", "12", "-p", "What?")
    model = package.Model(folder)
    address = {"url": "data:image/png;base64," + base64.b64encode(image.read_bytes()).decode()}
    for part in (image, image.read_bytes(), {"type": "image_url", "image_url": address}):
        reply = model.chat(
            [{"role": "user", "content": [part, "What?"]}], temperature=0, ignore_eos=True, max_tokens=12
        )
        assert reply.read().text.strip() == expected.strip()


def test_vectors_and_scores_are_those_of_the_program(package, puna):
    def printed(name, *flags):
        output = run(puna, "embed", EMBEDDERS / name, *texts, *flags, "--embd-output-format", "array")
        return np.array(json.loads(output), np.float32)

    texts = [f"{number} words " * number for number in range(20, 0, -1)]
    model = package.Model(EMBEDDERS / "bert")
    assert np.array_equal(model.embed(texts), printed("bert"))
    assert model.embed(texts[3]) == model.embed(texts)[3] and model.embed([]) == []
    assert len(model.embed("a b", pooling="none")) == model.embedding_size * len(model.tokenize("a b"))
    scores = package.Model(EMBEDDERS / "bert-rank").rank("words", texts)
    assert scores == printed("bert-rank", "--query", "words")[:, 0].tolist()
    with pytest.raises(package.ContextError, match=r"texts\[1\]"):
        model.embed(["a", "a " * 9999])


def test_a_transcript_is_that_of_the_program(package, puna):
    printed = segments_of(puna, RANDOM_WHISPER, SHORT, "-bs", "2", "-nf", "-l", "de")
    model = package.Model(RANDOM_WHISPER, threads=1)
    for audio in (SHORT, str(SHORT), SHORT.read_bytes(), read_wave(SHORT)):
        transcript = model.transcribe(audio, language="de", beam_size=2, no_fallback=True).read()
        found = [(segment.text, round(segment.end * 1000)) for segment in transcript.segments]
        assert found == [(segment["text"], segment["offsets"]["to"]) for segment in printed] != []
    assert (transcript.language, transcript.duration) == ("de", pytest.approx(len(audio) / 16000, abs=0.001))
    segments = list(model.transcribe(SHORT, beam_size=1, no_fallback=True, word_timestamps=True))
    assert ["".join(word.text for word in each.words) for each in segments] == [each.text for each in segments] != []


def test_threads_share_a_model_and_cancel_each_other(model):
    def reply(seed):
        return model.generate("a", seed=seed, max_tokens=20).read().tokens

    endless = model.generate("a", **ENDLESS)
    with ThreadPoolExecutor(9) as pool:
        cancelled = pool.submit(endless.read)
        together = list(pool.map(reply, range(8)))
        endless.cancel()
        assert cancelled.result().finish_reason == "cancelled"
    assert together == [reply(seed) for seed in range(8)]


def test_a_stream_outlives_its_closed_model(package):
    with package.Model(LLAMA, ctx_size=256) as model:
        stream = model.generate("a", max_tokens=5, ignore_eos=True)
    assert len(list(stream)) == 5 and stream.read().finish_reason == "max_tokens"
    with pytest.raises(package.Error, match="closed"):
        model.tokenize("a")


def test_ctrl_c_interrupts_a_stream_that_waits(package):
    script = f"""
import puna
model = puna.Model({str(LLAMA)!r}, ctx_size=256, parallel=1, threads=1)
first, waiting = (model.generate("a", **{ENDLESS}) for _ in range(2))
try:
    print("ready", flush=True)
    waiting.read()
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("interrupted\n", 0)


def test_the_log_goes_to_a_callback(package, capfd):
    messages = []
    package.set_log(lambda *message: messages.append(message), package.LogLevel.WARNING)
    package.Model(LLAMA, ctx_size=70000).close()
    package.set_log()
    assert [(level, "trained for" in text) for level, text in messages] == [(package.LogLevel.WARNING, True)]
    assert capfd.readouterr() == ("", "")


def test_bad_input_raises_what_is_wrong(package, model):
    remote = {"type": "image_url", "image_url": {"url": "photo.png"}}
    for words, action in {
        "did you mean top-k": lambda: model.chat("a", topk=1),
        "lacks the key 'content'": lambda: model.chat([{"role": "user"}]),
        r"messages\[0\]: role": lambda: model.chat([{"role": "robot", "content": "a"}]),
        "data: URL": lambda: model.chat([{"role": "user", "content": [remote]}]),
        "only text": lambda: model.chat([{"role": "user", "content": [SIGHTED / "wide.png"]}]),
        "no tools": lambda: model.chat("a", tool_choice="required"),
        "NUL": lambda: model.chat("a", stop="a\0b"),
        "vocabulary": lambda: model.generate([2**32 + 5]),
        "cannot be -1": lambda: model.sequence().truncate(-1),
        "cannot rank": lambda: model.rank("a", ["b"]),
        "no speech model": lambda: model.transcribe(SHORT),
    }.items():
        with pytest.raises(package.ArgumentError, match=words):
            action()
    with pytest.raises(package.Error, match=os.devnull):
        package.Model(os.devnull)
