"""The installed completions, in the real shells: a line is typed, Tab is pressed, and the line is run."""

import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

# This goes before the completed command.
RECORDER = r"printf '%s\n' >../words"


@pytest.fixture
def home(tmp_path) -> Path:
    (tmp_path / "here/some folder").mkdir(parents=True)
    (tmp_path / "here/some file.gguf").touch()
    cache = tmp_path / ".cache/llama.cpp"
    cache.mkdir(parents=True)
    (cache / "org_model-GGUF_model-Q8_0.gguf").touch()
    return tmp_path


def complete(shell: str, installed: Path, home: Path, typed: str, setup: str = "") -> list[str]:
    (home / ".bashrc").write_text(f"source /usr/share/bash-completion/bash_completion\n{setup}\nPS1='ready>'\n")
    (home / ".zshrc").write_text(
        'fpath=("$XDG_DATA_DIRS/zsh/site-functions" $fpath); autoload compinit; compinit -u; bindkey -e; PS1="ready>"'
    )
    fish = ["fish", "-C", "set fish_autosuggestion_enabled 0; function fish_prompt; echo 'ready>'; end"]
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)  # or it would read every man page
    variables = {
        "HOME": str(home),
        "TERM": "xterm",
        "PATH": f"{installed}/bin:{installed}/lib/puna/bin:/usr/bin:/bin",
        "XDG_DATA_DIRS": f"{installed}/share",
    }
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", *(fish if shell == "fish" else [shell])]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(command, env=variables, cwd=home / "here", **streams) as process:
        try:
            screen = b""
            while b"ready>" not in screen:
                assert select.select([keyboard], [], [], 120)[0], screen
                screen += os.read(keyboard, 4096)
            os.write(keyboard, f"{typed}\t\x01{RECORDER} \x05; exit\r".encode())
            while process.poll() is None:
                if select.select([keyboard], [], [], 0.05)[0]:
                    os.read(keyboard, 4096)
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)
    return (home / "words").read_text().splitlines()


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("typed", "word"),
    [
        ("puna transc", "transcribe"),
        ("puna help perp", "perplexity"),
        ("puna serve --models-pre", "--models-preset"),
        ("puna run --no-display-p", "--no-display-prompt"),
        ("puna run -ncm", "-ncmoe"),
        ("puna list --models-pre", "--models-pre"),
        ("puna run --control-vector-sc", "--control-vector-sc"),
        ("puna embed --pooling me", "mean"),
        ("puna run --fit of", "off"),
        ("puna run -m some\\ fi", "some file.gguf"),
        ("puna run -t 2 some\\ fi", "some file.gguf"),
        ("puna run --temp some\\ fi", "some fi"),
        ("puna serve --models-dir so", "some folder"),
        ("puna run or", "org/model-GGUF:Q8_0"),
        ("puna serve -hf org/model-GGUF:Q", "org/model-GGUF:Q8_0"),
        ("puna rm org/model-GGUF:", "org/model-GGUF:Q8_0"),
        ("puna completion z", "zsh"),
    ],
)
def test_tab_completes(installed, home, shell, typed, word):
    assert complete(shell, installed, home, typed)[-1].removesuffix("/") == word


def test_completion_bash_covers_the_links(installed, home):
    words = complete("bash", installed, home, "llama-server --models-pre", "source <(llama-cli --completion-bash)")
    assert words == ["llama-server", "--models-preset"]


def test_the_bash_script_passes_shellcheck(installed):
    subprocess.run(["shellcheck", "-s", "bash", installed / "share/bash-completion/completions/puna"], check=True)
