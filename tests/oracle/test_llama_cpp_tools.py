"""`puna quantize`, `imatrix` and `perplexity` against llama.cpp's programs, and each with the other's files."""

import itertools
import re

import numpy as np
import pytest
from made_models import CALIBRATED_PRESETS, PLAIN_PRESETS, squared_error, types_of, weights_of, write_wide_model
from model_runs import FIXTURES, REAL_MODELS, convert, download, llama_cpp_logits, logits_of, run
from safetensors.numpy import load_file

TEXT = FIXTURES / "text.txt"
SHAPES = {"grouped": {"blocks": 16}, "plain": {"blocks": 8, "key_heads": 4}, "experts": {"blocks": 2, "experts": 8}}


@pytest.fixture(scope="module")
def wikitext(outside_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "start.txt"
    path.write_text((outside_data / "text" / "wikitext-2-valid.txt").read_text()[:20_000])
    return path


@pytest.fixture(scope="module")
def trained_pieces():
    """Gives pieces of distilgpt2's matrices, which have the outliers that random ones lack."""
    tensors = load_file(download("distilbert/distilgpt2") / "model.safetensors")
    matrices = [values.T for name, values in tensors.items() if ".c_" in name and values.ndim == 2]
    places = itertools.cycle(itertools.product((0, 256, 496), (0, 256, 512), matrices))

    def draw(shape):
        top, left, matrix = next(places)
        return matrix[top : top + shape[0], left : left + shape[1]]

    return draw


@pytest.fixture(scope="module")
def models(puna, trained_pieces, wikitext, tmp_path_factory):
    """Each has its importance matrix beside it."""
    folder, paths = tmp_path_factory.mktemp("wide"), {}
    for name, shape in SHAPES.items():
        source = write_wide_model(folder / name, **shape, draw=trained_pieces)
        paths[name] = convert(puna, source, "f16", folder / f"{name}.gguf")
        run(puna, "imatrix", paths[name], "-f", wikitext, "--chunks", "4", "-o", paths[name].with_suffix(".imatrix"))
    return paths


@pytest.mark.parametrize("preset", PLAIN_PRESETS + CALIBRATED_PRESETS)
def test_presets(puna, build_folder, llama_cpp, models, tmp_path, preset):
    for shape, source in models.items():
        flags = ["--imatrix", source.with_suffix(".imatrix")] if preset in CALIBRATED_PRESETS else []
        ours, theirs = tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
        run(puna, "quantize", *flags, source, ours, preset, "2")
        run(llama_cpp / "llama-quantize", *flags, source, theirs, preset, "2")
        exact = weights_of(source)
        ratio = squared_error(exact, ours) / squared_error(exact, theirs)
        print(f"{preset} {shape}: size {ours.stat().st_size / theirs.stat().st_size:.4f}, squared error {ratio:.3f}")
        assert types_of(ours) == types_of(theirs)
        assert ours.stat().st_size <= theirs.stat().st_size
        assert flags or ratio <= 1
        for model in (ours, theirs):
            own, other = logits_of(build_folder, model, TEXT, 70)[1], llama_cpp_logits(llama_cpp, model, TEXT)[1]
            assert np.median(np.abs(own - other)) < 0.05 * other.std()


@pytest.mark.parametrize("shape", ["plain", "experts"])
@pytest.mark.parametrize("form", ["gguf", "dat"])
def test_importance_matrices(puna, llama_cpp, models, wikitext, tmp_path, shape, form):
    model, ours, theirs = models[shape], tmp_path / f"ours.{form}", tmp_path / f"theirs.{form}"
    flags = ("-m", model, "-f", wikitext, "--chunks", "4", "-c", "512", "--output-format", form)
    run(puna, "imatrix", *flags, "-o", ours)
    run(llama_cpp / "llama-imatrix", *flags, "-o", theirs)
    run(llama_cpp / "llama-quantize", "--imatrix", ours, model, tmp_path / "model.gguf", "Q2_K_S")
    run(puna, "quantize", "--imatrix", theirs, model, tmp_path / "model.gguf", "Q2_K_S")
    for path in (ours, theirs):
        run(puna, "imatrix", "--in-file", path, "-o", path.with_suffix(".read"))
    own, other = weights_of(ours.with_suffix(".read")), weights_of(theirs.with_suffix(".read"))
    assert own.keys() <= other.keys()
    assert all("gate_inp" in name for name in other.keys() - own.keys())
    for name, values in own.items():
        assert np.median(np.abs(values - other[name]) / (other[name] + 1e-9)) < 0.02, name


def test_shards(puna, llama_cpp, models, tmp_path):
    model = models["plain"]
    first = run(puna, "convert", model, tmp_path / "ours.gguf", "--split-max-tensors", "30").strip()
    run(llama_cpp / "llama-gguf-split", "--merge", first, tmp_path / "joined.gguf")
    run(llama_cpp / "llama-gguf-split", "--split-max-tensors", "30", tmp_path / "joined.gguf", tmp_path / "theirs")
    run(puna, "convert", min(tmp_path.glob("theirs-*")), tmp_path / "again.gguf")
    assert (tmp_path / "again.gguf").read_bytes() == model.read_bytes()


def figure(report: str, label: str) -> float:
    return float(re.search(rf"{re.escape(label)}\s*:\s*(\S+)", report)[1])


# In a K type, gpt2's head loses so much to the rounding of its inputs that no other divergence would show.
@pytest.mark.parametrize(("repository", "table"), list(zip(REAL_MODELS, ["Q8_0", "F16"], strict=True)))
def test_perplexity(puna, llama_cpp, wikitext, tmp_path, repository, table):
    """Each program compares the quantized model with the base that the other one saved."""
    whole = convert(puna, download(repository), "f16", tmp_path / "whole.gguf")
    model = run(puna, "quantize", whole, "Q4_K_M", "--token-embedding-type", table).strip()
    programs = [(puna, "perplexity"), (llama_cpp / "llama-perplexity",)]
    reports = []
    for reader, writer in zip(programs, reversed(programs), strict=True):
        base = tmp_path / "base.bin"
        run(*writer, "-m", whole, "-f", wikitext, "-c", "512", "--chunks", "6", "--kl-divergence-base", base)
        # From 32 tokens on, a llama.cpp with BLAS multiplies in floats, and not with its own kernels.
        reports.append(run(*reader, "-m", model, "--kl-divergence-base", base, "--kl-divergence", "-ub", "16"))
        base.unlink()
    for path in tmp_path.iterdir():
        path.unlink()
    for label, tolerance in (("Mean PPL(Q)", 0.005), ("Mean    KLD", 0.1), ("Same top p", 0.03)):
        ours, theirs = (figure(report, label) for report in reports)
        print(f"{label}: puna {ours}, llama-perplexity {theirs}")
        assert ours == pytest.approx(theirs, rel=tolerance)
