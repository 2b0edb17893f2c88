"""What all verbs share: help, exit statuses, and llama.cpp's flags and variables."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from model_runs import FIXTURES
from server_runs import eventually

TINY_RUN = ["run", FIXTURES / "llama", "-p", "hello", "--temp", "0", "--ignore-eos"]


@pytest.fixture
def call(puna):
    def call_puna(*arguments, **variables):
        environment = os.environ | variables
        return subprocess.run(
            [puna, *arguments], input="", capture_output=True, text=True, env=environment, check=False
        )

    return call_puna


def test_every_verb_has_help(call):
    verbs = re.findall(r"^  (\w+)  +[A-Z]", call("--help").stdout, re.MULTILINE)
    assert "run" in verbs
    for verb in verbs:
        done = call(verb, "--help")
        assert (done.returncode, done.stderr) == (0, ""), verb
        assert done.stdout.startswith(f"Usage: puna {verb}") and done.stdout == call("help", verb).stdout
    assert re.fullmatch(r"puna \d+\.\d+\.\d+\n", call("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Usage: puna VERB"),
        ("rnu", "did you mean run?"),
        ("-m model.gguf", "as in `puna run MODEL`"),
        ("run", "no model was given"),
        ("completion", "no shell was given"),
        ("completion csh", "expected one of bash"),
        ("manual", "no folder was given"),
        ("run model.gguf --tmep 1", "did you mean --temp?"),
        ("run model.gguf --top-p 95", "--top-p: expected a number from 0 to 1"),
        ("run model.gguf -c 4k", "-c: expected a whole number"),
        ("run model.gguf --control-vector a.gguf", "--control-vector: control vectors are not supported; use"),
        ("run model.gguf --spec-type fast", "expected none"),
    ],
)
def test_wrong_usage_is_status_two(call, arguments, message):
    done = call(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_a_llama_cli_command_line_gives_the_same_answer_with_notices(call):
    flags = "-ngl 99 -fa on --jinja --no-mmap --mlock -b 2048 -ctk q5_1 -ctv f16 -np 1 --color -t -1 -st"
    done = call(*TINY_RUN, "-n", "20", *flags.split(), "--no-display-prompt", "--adaptive-target", "-1.00")
    assert (done.returncode, done.stdout) == (0, call(*TINY_RUN, "-n", "20").stdout)
    for notice in ["ignoring -ngl: ", "-fa: ", "--jinja: ", "--no-mmap, --mlock: ", "more precise than q5_1"]:
        assert done.stderr.count(notice) == 1


def test_variables_apply_unless_a_flag_says_otherwise(call):
    arguments = ["run", "-p", "hello", "-l", "40+99"]
    variables = {"LLAMA_ARG_MODEL": str(FIXTURES / "llama"), "LLAMA_ARG_N_PREDICT": "3"}
    assert call(*arguments, **variables).stdout == "III\n"
    assert call(*arguments, "-n", "1", **variables).stdout == "I\n"
    assert "ignoring LLAMA_ARG_N_GPU_LAYERS" in call(*arguments, LLAMA_ARG_N_GPU_LAYERS="9", **variables).stderr


def test_a_full_disk_is_a_failure(puna):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([puna, *TINY_RUN], input=b"", stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1 and b"cannot write to standard output" in done.stderr


@pytest.mark.parametrize(
    ("name", "verb"),
    {
        "llama-cli": "run",
        "llama-completion": "run",
        "llama-server": "serve",
        "llama-embedding": "embed",
        "llama-tokenize": "tokenize",
        "llama-quantize": "quantize",
        "llama-imatrix": "imatrix",
        "llama-perplexity": "perplexity",
        "llama-bench": "bench",
        "whisper-cli": "transcribe",
        "whisper-server": "serve",
    }.items(),
)
def test_a_link_acts_as_its_verb(puna, call, tmp_path, name, verb):
    (tmp_path / name).symlink_to(puna)
    assert subprocess.check_output([tmp_path / name, "--help"], text=True) == call(verb, "--help").stdout
    assert subprocess.check_output([tmp_path / name, "--version"], text=True) == call("--version").stdout


def test_a_link_takes_arguments_and_another_name_changes_nothing(puna, tmp_path):
    for name, arguments in [("llama-cli", TINY_RUN[1:]), ("my puna", TINY_RUN)]:
        (tmp_path / name).symlink_to(puna)
        answer = subprocess.check_output([tmp_path / name, *arguments, "-n", "3", "-l", "40+99"], input=b"")
        assert answer == b"III\n"


def test_the_first_process_of_a_container_ends_on_sigterm(puna):
    container = ("unshare", "--pid", "--fork", "--kill-child")
    if subprocess.run([*container, "true"], check=False).returncode != 0:
        pytest.skip("this user cannot make namespaces of processes")
    # It waits for the rest of its prompt, where no verb has a handler of its own.
    with subprocess.Popen([*container, puna, *TINY_RUN, "-f", "-"], stdin=subprocess.PIPE) as launcher:
        try:
            children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children")
            first = int(eventually(children.read_text))

            def has_ended():
                with suppress(ProcessLookupError):
                    os.kill(first, signal.SIGTERM)
                return launcher.poll() is not None

            eventually(has_ended)
        finally:
            launcher.kill()
    assert launcher.returncode == 128 + signal.SIGTERM
