"""What `cmake --install` leaves."""

import os
import re
import subprocess
from pathlib import Path

import pytest


def output(*command, **variables) -> str:
    done = subprocess.run(command, input="", capture_output=True, text=True, env=os.environ | variables, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_links_lead_to_the_program_and_stay_off_the_path(installed):
    assert os.listdir(installed / "bin") == ["puna"]
    links = {link.name: link.resolve() for link in (installed / "lib/puna/bin").iterdir()}
    assert links.keys() >= {"llama-server", "llama-cli", "llama-bench", "llama-quantize", "whisper-cli"}
    assert set(links.values()) == {installed / "bin/puna"}


def test_the_manual_has_every_verb_and_flag(installed):
    def page(name: str) -> str:
        return output("man", "--warnings=w", "-M", installed / "share/man", name, LC_ALL="C.UTF-8", MANWIDTH="80")

    puna = installed / "bin/puna"
    verbs = re.findall(r"^  (\w+)  +[A-Z]", output(puna, "--help"), re.MULTILINE)
    assert "serve" in verbs and re.findall(r"puna-(\w+)\(1\)\n", page("puna")) == verbs
    words = re.compile(r"(?<![\w-])--?[a-z][\w-]*|\$[A-Z_]+")
    for verb in verbs:
        assert set(words.findall(page(f"puna-{verb}"))) == set(words.findall(output(puna, verb, "--help-all"))), verb


@pytest.mark.parametrize("name", ["libjs-marked", "node-dompurify"])
def test_embedded_code_has_its_notice(installed, name):
    assert "Copyright" in (installed / "share/doc/puna/notices" / name).read_text()


def test_systemd_accepts_the_unit(installed, tmp_path):
    unit = tmp_path / "puna.service"
    (tmp_path / "puna").symlink_to(installed / "bin/puna")
    # systemd looks for a program only in the system's folders.
    text = (installed / "lib/systemd/system/puna.service").read_text()
    unit.write_text(text.replace("ExecStart=puna", f"ExecStart={tmp_path}/puna"))
    assert output("systemd-analyze", "verify", "--man=no", unit) == ""
    assert "OK" in output("systemd-analyze", "security", "--offline=yes", unit).splitlines()[-1]


def test_the_examples_of_settings_are_real(installed):
    settings = (installed / "share/doc/puna/puna.default").read_text()
    image = (Path(__file__).parents[2] / "Dockerfile").read_text()
    names = re.findall(r"(?:LLAMA|HF)_[A-Z_]+|(?<=[\" ])--(?:temp|metrics)", settings + image)
    known = output(installed / "bin/puna", "serve", "--help")
    assert names and [name for name in names if name not in known] == []
