"""`puna perplexity` and `puna imatrix`, against the same sums in numpy."""

import re

import gguf
import numpy as np
import pytest
from made_models import weights_of
from model_runs import FIXTURES, failure, log_softmax, logits_of, run, settings_of
from safetensors.numpy import load_file

LLAMA = FIXTURES / "llama"
TEXT = FIXTURES / "text.txt"
SIZE = 40
FIRST_CHUNK = ("-f", TEXT, "-c", str(SIZE), "--chunks", "1")


def figure(report: str, label: str) -> float:
    return float(re.search(rf"{re.escape(label)}\s*[:=]\s*(\S+)", report)[1])


def plain_text(tmp_path, repeats=1):
    path = tmp_path / "a text.txt"
    path.write_text("The other thing in the corner was an answer.\nThen another one.\n" * 2 * repeats)
    return path


def test_scores_the_second_half_of_a_chunk(puna, build_folder, tmp_path):
    text, other = plain_text(tmp_path), FIXTURES / "llama-yarn"
    tokens, logits = logits_of(build_folder, LLAMA, text, SIZE)
    own = log_softmax(logits[SIZE // 2 : SIZE - 1])
    base = log_softmax(logits_of(build_folder, other, text, SIZE)[1][SIZE // 2 : SIZE - 1])
    flags = ("-f", text, "-c", str(SIZE), "--chunks", "1")
    saved = ("--kl-divergence-base", tmp_path / "base.bin")
    run(puna, "perplexity", other, *flags, *saved)
    for comparison in ((*flags, "--base", other), (*saved, "--kl-divergence")):
        report = run(puna, "perplexity", "-m", LLAMA, *comparison)
        for label, rows in (("PPL", own), ("PPL(base)", base)):
            expected = np.exp(-rows[range(len(rows)), tokens[SIZE // 2 + 1 : SIZE]].mean())
            assert figure(report, label) == pytest.approx(expected, rel=0.005)
        assert figure(report, "KLD") == pytest.approx((np.exp(base) * (base - own)).sum(-1).mean(), rel=0.005)
        assert figure(report, "Same top p") == pytest.approx(100 * np.mean(own.argmax(-1) == base.argmax(-1)))


def test_batches_threads_and_the_form_of_the_text_change_nothing(puna, tmp_path):
    text = plain_text(tmp_path, 3)
    expected = run(puna, "perplexity", LLAMA, "-f", text, "-c", "64")
    assert "[4]" in expected
    assert (
        run(puna, "perplexity", LLAMA, "-f", "-", "-c", "64", "-ub", "7", "-t", "3", input=text.read_text()) == expected
    )
    text.write_text("\ufeff" + text.read_text(), newline="\r\n")
    assert run(puna, "perplexity", LLAMA, "-f", text, "-c", "64") == expected


def test_a_saved_base_is_neither_replaced_nor_trusted(puna, tmp_path):
    base = tmp_path / "base.bin"
    run(puna, "perplexity", LLAMA, *FIRST_CHUNK, "--kl-divergence-base", base)
    whole = base.read_bytes()
    assert "exists" in failure(puna, "perplexity", LLAMA, *FIRST_CHUNK, "--kl-divergence-base", base)[1]
    damages = [(whole[:-1], "cut off"), (b"", "not a file of"), (whole[:16] + b"\xff" * 4 + whole[20:], "cut off")]
    for contents, cause in [*damages, (whole[:20] + b"\x7f" * 4 + whole[24:], "token")]:
        base.write_bytes(contents)
        command = (puna, "perplexity", LLAMA, "--kl-divergence-base", base, "--kl-divergence", "--log-disable")
        assert cause in failure(*command)[1]


def test_what_cannot_be_scored(puna):
    assert "-c sets" in failure(puna, "perplexity", LLAMA, "-f", TEXT, "-c", "200")[1]
    assert "continues a text" in failure(puna, "perplexity", FIXTURES / "t5", *FIRST_CHUNK)[1]
    assert failure(puna, "perplexity", LLAMA)[0] == 2


def test_an_importance_matrix_replaces_only_another(puna, tmp_path):
    text, output = plain_text(tmp_path), tmp_path / "importance.gguf"
    assert "left as it is" in failure(puna, "imatrix", LLAMA, *FIRST_CHUNK, "-o", text)[1]
    for _ in range(2):
        run(puna, "imatrix", LLAMA, *FIRST_CHUNK, "-o", output)
    assert "another model" in failure(puna, "imatrix", FIXTURES / "gpt2", "--in-file", output, "-o", output)[1]


def test_importance_sums_the_squares_of_a_matrix_s_input(puna, build_folder, tmp_path):
    text, output = plain_text(tmp_path), tmp_path / "importance.gguf"
    run(puna, "imatrix", LLAMA, "-f", text, "-c", str(SIZE), "--chunks", "1", "-o", output)
    entries, weights = weights_of(output), load_file(LLAMA / "model.safetensors")
    rows = weights["model.embed_tokens.weight"][logits_of(build_folder, LLAMA, text, SIZE)[0][: SIZE - 1]].astype(float)
    rows *= weights["model.layers.0.input_layernorm.weight"] / np.sqrt((rows**2).mean(-1, keepdims=True) + 0.01)
    np.testing.assert_allclose(entries["blk.0.attn_q.weight.in_sum2"].ravel(), (rows**2).sum(0), rtol=0.002)
    assert entries["blk.0.attn_q.weight.counts"].ravel().tolist() == [SIZE - 1]
    assert "output.weight.counts" not in entries


def test_each_expert_has_its_own_entry_and_files_add_up(puna, tmp_path):
    model, text = FIXTURES / "mixtral", plain_text(tmp_path, 2)
    first, second, both, added, old = (
        tmp_path / f"{name}.gguf" for name in ("first", "second", "both", "added", "old")
    )
    for path, flags in ((first, "--chunks 1"), (second, "--chunk 1 --chunks 1"), (both, "--chunks 2")):
        run(puna, "imatrix", model, "-f", text, "-c", "64", "-o", path, *flags.split())
    run(puna, "imatrix", "--in-file", first, "--in-file", second, "-o", added)
    expected = weights_of(both)
    for name, values in weights_of(added).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-5)
    counts = expected["blk.0.ffn_down_exps.weight.counts"]
    assert counts.size > 2
    assert counts.sum() == 2 * 63 * 2
    assert settings_of(added)["imatrix.chunk_count"] == 2

    run(puna, "imatrix", "--in-file", both, "-o", old, "--output-format", "dat")
    assert "blk.0.ffn_down_exps.weight" in run(puna, "imatrix", "--in-file", old, "--show-statistics")
    for path in (old, both):
        run(puna, "quantize", "--imatrix", path, model, path.with_stem(f"from {path.stem}"), "Q4_0")
    pairs = zip(*(gguf.GGUFReader(tmp_path / f"from {name}.gguf").tensors for name in ("old", "both")), strict=True)
    assert np.mean([np.mean(left.data == right.data) for left, right in pairs]) > 0.99
