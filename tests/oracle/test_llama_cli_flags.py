"""Each flag and variable in llama.cpp's own help is honoured, ignored with a notice, or refused by puna."""

import re
import subprocess

import pytest


def names_in(help_text: str) -> set[str]:
    lists = re.findall(r"^ {0,2}(-[\w-]+(?:, +-[\w-]+)*)", help_text, re.MULTILINE)
    flags = {flag for spellings in lists for flag in re.split(", +", spellings) if not flag.startswith("---")}
    return flags | set(re.findall(r"\((?:env: |\$)(\w+)\)", help_text))


@pytest.mark.parametrize(
    ("program", "verb"), [("llama-cli", "run"), ("llama-completion", "run"), ("llama-server", "serve")]
)
def test_a_verb_knows_every_name(puna, llama_cpp, program, verb):
    theirs = names_in(subprocess.check_output([llama_cpp / program, "--help"], text=True))
    ours = names_in(subprocess.check_output([puna, verb, "--help-all"], text=True))
    assert len(theirs) > 300
    assert theirs - ours == {"-h", "--help", "--usage", "--version"}
