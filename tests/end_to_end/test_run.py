"""`puna run` through pipes and on a terminal: real models where the answer matters, and tiny ones elsewhere."""

import json
import re
import subprocess

import pytest
from model_runs import FIXTURES, REAL_MODELS, download
from terminal import Terminal

SMOLLM, GPT2 = REAL_MODELS
TINY = FIXTURES / "llama"
QUESTION = "What is the capital of France?"
SPEED = re.compile(r"\[prompt: (\d+) tokens? \((\d+) cached\).*; reply: (\d+) token.*\]")
# What transformers' greedy search writes, in float32.
ANSWER = "The capital of France is Paris."
OPENING, CONTINUATION = (
    "Alan Turing theorized that computers would one day become",
    " the most powerful machines on the planet.",
)


@pytest.fixture(scope="module")
def smollm():
    return download(SMOLLM)


@pytest.fixture
def run(puna):
    def run_model(*arguments, piped: bytes = b"", status: int = 0) -> tuple[str, str]:
        done = subprocess.run([puna, "run", *arguments], input=piped, capture_output=True, check=False, timeout=600)
        assert done.returncode == status, done.stderr
        return done.stdout.decode(), done.stderr.decode()

    return run_model


def prompts(log: str) -> list[str]:
    """The prompts that -v shows for the tiny models' template, each without the opening of the reply."""
    return re.findall(r"the prompt is:\n(.*?)<\|im_start\|>assistant\n\n(?!<)", log, re.DOTALL)


def turn(role: str, text: str) -> str:
    return f"<|im_start|>{role}\n{text}<|im_end|>\n"


@pytest.mark.parametrize("source", ["flag", "argument", "file", "pipe"])
@pytest.mark.heavy
def test_a_prompt_gives_only_the_answer(run, smollm, tmp_path, source):
    (tmp_path / "my question.txt").write_text(QUESTION + "\n")
    arguments = {"flag": ["-p", QUESTION], "argument": [QUESTION], "file": ["-f", tmp_path / "my question.txt"]}
    piped = QUESTION.encode() if source == "pipe" else b""
    assert run(smollm, "--temp", "0", *arguments.get(source, []), piped=piped) == (ANSWER + "\n", "")


@pytest.mark.heavy
def test_a_model_without_a_template_continues_the_text(run):
    output, log = run(download(GPT2), "--temp", "0", "-n", "8", "-p", OPENING)
    assert output == CONTINUATION + "\n"
    assert log == "the model has no chat template, so it continues the text\n"


@pytest.mark.heavy
def test_raw_text_and_stop_strings(run, smollm):
    arguments = [smollm, "-no-cnv", "--temp", "0", "-n", "30", "-p", "1, 2, 3, 4,", "-r", ", 8"]
    assert run(*arguments) == (" 5, 6, 7\n", "")
    assert run(*arguments, "--display-prompt")[0] == "1, 2, 3, 4, 5, 6, 7\n"


@pytest.mark.heavy
def test_a_chat_remembers_without_recomputing(run, smollm):
    output, log = run(smollm, "-cnv", "--temp", "0", "-n", "40", piped=f"{QUESTION}\nAnd of Italy?\n".encode())
    assert output.startswith(ANSWER) and "Rome" in output
    (read, cached, generated), (_, cached_later, _) = [map(int, figures) for figures in SPEED.findall(log)]
    assert (cached, cached_later) == (0, read + generated - 1)


def test_a_seed_repeats_whatever_the_threads_and_steps(run):
    arguments = [TINY, "-p", "a prompt of several steps", "-n", "60", "--ignore-eos", "--temp", "3"]
    first = run(*arguments, "-s", "1", "-t", "1")
    assert run(*arguments, "-s", "1", "-t", "2", "-ub", "3") == first
    assert run(*arguments, "-s", "2") != first


@pytest.mark.parametrize(
    "flags",
    [
        "--rope-scale 4",
        "--rope-freq-scale 0.25",
        "--rope-scaling yarn --rope-scale 4 --yarn-orig-ctx 32",
        "--rope-freq-base 7",
        "--override-kv llama.attention.layer_norm_rms_epsilon=float:10,general.name=str:x",
        "--repeat-penalty 9",
        "-l 40+99",
    ],
)
def test_flags_reach_the_model(run, flags):
    arguments = [TINY, "-p", "some words to attend to", "-n", "60", "--ignore-eos", "--temp", "0"]
    assert run(*arguments, *flags.split())[0] != run(*arguments)[0]


def test_the_models_own_sampling_is_the_default(run):
    arguments = [TINY, "-p", "hello", "-n", "60", "--ignore-eos", "-s", "1"]
    greedy = [*arguments, "--override-kv", "general.sampling.temp=float:0"]
    assert run(*greedy)[0] == run(*arguments, "--temp", "0")[0] != run(*greedy, "--temp", "3")[0]


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbfa\\n\r\nb\xc3\xa9\r\n", b"a\\n\rb\xc3\xa9", b"a\\n\nb\xc3\xa9\n"])
def test_files_as_editors_save_them(run, tmp_path, saved):
    (tmp_path / "text").write_bytes(saved)
    _, log = run(TINY, "-v", "-n", "0", "-sysf", tmp_path / "text", "-p", r"Read\tthis:", "-f", "-", piped=saved)
    assert prompts(log) == [turn("system", "a\\n\nbé") + turn("user", "Read\tthis:\n\na\\n\nbé")]


def test_a_template_and_its_variables(run, tmp_path):
    (tmp_path / "t.jinja").write_bytes(b"{{ word }}\r\n{{ messages[0].content }} {{ enable_thinking }}\r\n")
    flags = ["--chat-template-file", tmp_path / "t.jinja", "--chat-template-kwargs", json.dumps({"word": "w"})]
    assert "the prompt is:\nw\nhi False\n" in run(TINY, "-v", "-n", "0", "-p", "hi", "-rea", "off", *flags)[1]


@pytest.mark.parametrize(
    ("arguments", "piped", "status", "message"),
    [
        ([], b"", 2, "the prompt is empty"),
        ([], b"ok\ncaf\xe9", 1, "line 2 has the byte 0xe9"),
        ([], "hi".encode("utf-16"), 1, "UTF-16"),
        (["-f", "/dev/zero"], b"", 1, "larger than the limit"),
        (["-f", "absent.txt"], b"", 1, "cannot open absent.txt"),
        (["-c", "32"], b"x" * 100, 1, "no room for a reply in the context of 32"),
        (["-l", "9999+1"], b"hi", 2, "names token 9999"),
        (["-no-cnv", "-sys", "x"], b"hi", 2, "raw text has no system prompt"),
        (["--chat-template", "chatlm"], b"hi", 2, "one of chatml"),
        (["--chat-template", "{% if %}"], b"hi", 1, "line 1"),
        (["--override-kv", "a=1"], b"hi", 2, "KEY=TYPE:VALUE"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, piped, status, message):
    output, log = run(TINY, *arguments, piped=piped, status=status)
    assert output == "" and message in log and log.count("\n") == 1


def test_a_full_context_is_announced(run):
    _, log = run(TINY, "-cnv", "-c", "200", "-n", "5", "-l", "40+99", piped=b"another message\n" * 8)
    assert re.search("dropping the oldest .* context of 200", log) and len(SPEED.findall(log)) == 8
    assert "the context is full" in run(TINY, "-c", "64", "--ignore-eos", "-p", "hi")[1]
    output, log = run(TINY, "-c", "64", "-l", "40+99", "-p", "hi", "--context-shift", "-n", "150")
    assert output == "I" * 150 + "\n" and "the context was full" in log


def test_a_reader_that_leaves_ends_the_run_quietly(puna):
    command = [puna, "run", TINY, "-p", "hi", "--ignore-eos", "--context-shift"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_editing_history_pastes_and_commands(puna, tmp_path):
    (tmp_path / "notes.txt").write_text("notes\n")
    with Terminal(puna, "run", TINY, "-v", "-n", "2", "-l", "40+99") as terminal:
        terminal.wait_for_prompt()
        first = turn("user", "añ雪b")
        assert prompts(terminal.send("añb雪\x7f\x1b[D雪\r")) == [first]
        second = first + turn("assistant", "II") + turn("user", "añ雪b!")
        assert prompts(terminal.send("\x1b[A!\r")) == [second]
        assert prompts(terminal.send("/regen\r")) == [second]
        assert "unknown command /claer" in terminal.send("/claer\r")
        assert "cannot open" in terminal.send("/read absent.txt\r")
        terminal.send("/clear\r")
        terminal.send(f"/read {tmp_path}/notes.txt\r")
        assert "Ctrl-D or /exit" in terminal.send("\x03")
        terminal.send("/etc/a\\\r")
        assert prompts(terminal.send("\x1b[200~b\r\tc\x1b[201~\r")) == [turn("user", "notes\n\n/etc/a\nb\n\tc")]
        terminal.type("\x04")
        assert terminal.process.wait() == 0 and terminal.is_in_line_mode()


def test_ctrl_c_at_the_prompt_never_ends_the_chat_and_is_never_lost(puna):
    with Terminal(puna, "run", TINY, "-t", "4") as terminal:
        terminal.wait_for_prompt()
        for typed in ["", "half a line"] * 100:
            assert "Ctrl-D or /exit" in terminal.send(typed + "\x03")


def test_a_model_cannot_drive_the_terminal(puna):
    escape = json.loads((TINY / "tokenizer.json").read_text())["model"]["vocab"][chr(256 + 0x1B)]
    with Terminal(puna, "run", TINY, "-p", "hi", "-n", "2", "-l", f"{escape}+99") as terminal:
        assert terminal.read_through("\n") == "␛␛\n"
        assert terminal.process.wait() == 0


@pytest.mark.heavy
def test_control_c_stops_the_reply_and_not_the_chat(puna, smollm, tmp_path):
    (tmp_path / "long.txt").write_text("The rain fell on the plain. " * 1000)
    with Terminal(puna, "run", smollm, "--temp", "0", "--ignore-eos", "-ub", "32") as terminal:
        terminal.wait_for_prompt()
        terminal.send(f"/read {tmp_path}/long.txt\r")
        terminal.type("Summarise that.\r")
        terminal.read_through("reading the prompt: 32 of")
        read, _, generated = map(int, SPEED.search(terminal.send("\x03")).groups())
        assert read < 7000 and generated == 0

        for question, word in [(QUESTION, "Paris"), ("What is the capital of Italy?", "Rome")]:
            terminal.type(question + "\r")
            assert "reading the prompt" not in terminal.read_through(word)
            assert "stopped" in terminal.send("\x03")
        terminal.type("/exit\r")
        assert terminal.process.wait() == 0
