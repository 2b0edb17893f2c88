"""`puna quantize`, read back by the gguf package. llama-quantize is in the oracle tests."""

import resource
import shutil
import signal
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
from made_models import CALIBRATED_PRESETS, PLAIN_PRESETS, squared_error, types_of, weights_of, write_wide_model
from model_runs import FIXTURE_NAMES, FIXTURES, SIGHTED, convert, failure, logits_of, run, settings_of
from safetensors.numpy import load_file, save_file
from server_runs import eventually

TEXT = FIXTURES / "text.txt"
CALIBRATE = ("--calibrate", TEXT, "-c", "32")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_wide_model(tmp_path_factory.mktemp("wide") / "my model")


@pytest.fixture(scope="module")
def whole(puna, folder):
    return convert(puna, folder, "f16", folder.with_name("whole.gguf"))


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out put.gguf"


def quantize(puna, *arguments) -> Path:
    return Path(run(puna, "quantize", *arguments).strip())


def messages(puna, *arguments, status=0) -> str:
    done = subprocess.run([puna, "quantize", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr


def divergence(puna, model, base) -> float:
    return float(run(puna, "perplexity", model, "--base", base, "-f", TEXT, "-c", "32").split("KLD:")[1].split()[0])


@pytest.mark.parametrize("preset", [*PLAIN_PRESETS, "MXFP4", *CALIBRATED_PRESETS])
def test_each_preset_is_as_close_as_its_bits_allow(puna, whole, output, preset):
    quantize(puna, whole, output, preset.lower(), *(CALIBRATE if preset in CALIBRATED_PRESETS else ()))
    name = gguf.LlamaFileType(settings_of(output)["general.file_type"]).name
    assert name.startswith(f"MOSTLY_{preset}")
    bits = min(8 * tensor.n_bytes / tensor.n_elements for tensor in gguf.GGUFReader(output).tensors)
    assert 0 < squared_error(weights_of(whole), output) < 4 ** (1.5 - bits)


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_each_architecture_is_calibrated_and_still_runs(puna, build_folder, output, name):
    quantize(puna, FIXTURES / name, output, "Q8_0", *(() if name.startswith("t5") else CALIBRATE))
    expected = load_file(FIXTURES / name / "expected.safetensors")["logits"]
    logits = logits_of(build_folder, output, TEXT, prefill=70)[1][:, ::4]
    assert np.median(np.abs(logits - expected)) < 0.05 * expected.std()


def test_the_bytes_are_the_same_from_a_folder_and_with_any_threads(puna, folder, whole, tmp_path):
    expected = quantize(puna, whole, tmp_path / "one.gguf", "Q4_K_M", "1").read_bytes()
    assert quantize(puna, folder, "15", "3", "-o", tmp_path).read_bytes() == expected
    assert (tmp_path / "my model-Q4_K_M.gguf").exists()
    assert quantize(puna, whole, "q4_k") == whole.with_name("ggml-model-Q4_K_M.gguf")


def test_calibration_is_an_importance_matrix_and_then_quantizing(puna, whole, tmp_path):
    run(puna, "imatrix", whole, "-f", TEXT, "-c", "32", "--process-output", "-o", tmp_path / "importance.gguf")
    two = quantize(puna, "--imatrix", tmp_path / "importance.gguf", whole, tmp_path / "two.gguf", "Q3_K_M")
    one = quantize(puna, whole, tmp_path / "one.gguf", "Q3_K_M", *CALIBRATE)
    plain = quantize(puna, whole, tmp_path / "plain.gguf", "Q3_K_M")
    assert squared_error(weights_of(one), two) < 0.01 * squared_error(weights_of(one), plain)
    assert settings_of(two)["quantize.imatrix.file"] == "importance.gguf"
    assert "calibration" in failure(puna, "quantize", whole, tmp_path / "none.gguf", "IQ2_XS")[1]


def test_a_target_is_filled_and_more_room_loses_less(puna, whole, output):
    importance = output.with_name("importance.gguf")
    run(puna, "imatrix", whole, "-f", TEXT, "-c", "32", "--sensitivity", "-o", importance)
    losses = []
    for size in (200_000, 300_000, 450_000):
        quantize(puna, whole, output, "--imatrix", importance, "--target-size", f"{size // 1000}K")
        assert 0.98 * size < output.stat().st_size <= size
        losses.append(divergence(puna, output, whole))
    assert losses[0] > 2 * losses[1] > 4 * losses[2]
    quantize(puna, whole, output, *CALIBRATE, "--target-bpw", "6.5", "--target-types", "q4_0,Q8_0")
    assert set(types_of(output).values()) == {"F32", "Q4_0", "Q8_0"}
    assert output.stat().st_size * 8 <= 6.5 * sum(values.size for values in weights_of(whole).values())
    assert "smallest file" in failure(puna, "quantize", whole, output, *CALIBRATE, "--target-size", "10K")[1]
    assert "--calibrate" in failure(puna, "quantize", whole, output, "--target-size", "1M")[1]


def test_types_of_single_tensors(puna, whole, output):
    rules = output.with_name("rules.txt")
    rules.write_text("\ufeffattn_[qk]=q5_1\nFFN_up=IQ4_NL\n", newline="\r\n")
    flags = ("--tensor-type-file", rules, "--tensor-type", "nothing=q4_0", "--token-embedding-type", "bf16")
    assert "nothing=q4_0" in messages(puna, "--pure", "--leave-output-tensor", *flags, whole, output, "Q2_K")
    types = {name.removeprefix("blk.0.").removesuffix(".weight"): kind for name, kind in types_of(output).items()}
    assert {name: kind for name, kind in types.items() if kind not in ("F32", "Q2_K")} == {
        **{"attn_q": "Q5_1", "attn_k": "Q5_1", "ffn_up": "IQ4_NL"},
        **{"token_embd": "BF16", "output": "F16"},
    }


def test_a_dry_run_gives_the_size_and_the_fallbacks(puna, output):
    assert "no whole blocks of Q4_K" in messages(puna, "--dry-run", FIXTURES / "llama", output, "Q4_K_M")
    plan = run(puna, "quantize", "--dry-run", FIXTURES / "llama", output, "Q4_K_M")
    assert list(output.parent.iterdir()) == []
    assert f"\n{quantize(puna, FIXTURES / 'llama', output, 'Q4_K_M').stat().st_size} bytes" in plan


def test_a_quantized_file_is_rounded_again_only_on_request(puna, whole, output):
    source = quantize(puna, whole, output.with_name("q8.gguf"), "Q8_0")
    assert "--allow-requantize" in failure(puna, "quantize", source, output, "Q4_0")[1]
    assert "Q4_0" in types_of(quantize(puna, "--allow-requantize", source, output, "Q4_0")).values()
    assert quantize(puna, source, output, "COPY").read_bytes() == source.read_bytes()
    assert squared_error(weights_of(source), convert(puna, source, "f32", output)) == 0
    assert set(types_of(output).values()) == {"F32"}


def test_shards_are_kept(puna, whole, tmp_path):
    first = run(puna, "convert", whole, tmp_path / "in.gguf", "--split-max-tensors", "5").strip()
    assert quantize(puna, "--keep-split", first, tmp_path / "out.gguf", "Q4_0").name == "out-00001-of-00003.gguf"
    assert [list(types_of(path)) for path in sorted(tmp_path.glob("out-*"))] == [
        list(types_of(path)) for path in sorted(tmp_path.glob("in-*"))
    ]


def test_pruned_blocks_are_gone_and_the_rest_move_up(puna, tmp_path):
    source = convert(puna, write_wide_model(tmp_path / "deep", blocks=3), "f16", tmp_path / "deep.gguf")
    pruned = quantize(puna, "--prune-layers", "1", source, tmp_path / "pruned.gguf", "F16")
    np.testing.assert_array_equal(weights_of(pruned)["blk.1.ffn_up.weight"], weights_of(source)["blk.2.ffn_up.weight"])
    assert settings_of(pruned)["llama.block_count"] == 2
    run(puna, "run", pruned, "-p", "a", "-n", "1")
    assert "0 to 2" in failure(puna, "quantize", "--prune-layers", "3", source, tmp_path / "none.gguf", "F16")[1]


@pytest.mark.parametrize("name", ["gemma2", "gemma3", "gemma4", "smollm3", "qwen35", "glm4moe-head"])
def test_pruning_never_changes_the_kind_of_a_block(puna, output, name):
    assert "cannot do without" in failure(puna, "quantize", "--prune-layers", "0", FIXTURES / name, output, "COPY")[1]


@pytest.mark.parametrize("name", sorted(path.name for path in SIGHTED.iterdir() if path.is_dir()))
def test_a_quantized_projector_still_runs(puna, output, name):
    convert(puna, SIGHTED / name, "q8_0", output, "--mmproj")
    run(puna, "run", SIGHTED / name, "--mmproj", output, "--image", SIGHTED / "wide.png", "-p", "a", "-n", "1")


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e6])
def test_a_bad_weight_is_found_before_any_work(puna, folder, output, value):
    damaged = shutil.copytree(folder, output.with_name("damaged"))
    tensors = load_file(damaged / "model.safetensors")
    tensors["lm_head.weight"] = tensors["lm_head.weight"].astype(np.float32)
    tensors["lm_head.weight"][200, 7] = value
    save_file(tensors, damaged / "model.safetensors")
    message = failure(puna, "quantize", damaged, output, "Q4_K_M", *CALIBRATE)[1]
    assert "output.weight" in message
    assert "row 200" in message
    assert list(output.parent.iterdir()) == [damaged]


def test_the_importance_of_another_model_is_refused(puna, whole, output):
    importance = output.with_name("importance.gguf")
    run(puna, "imatrix", FIXTURES / "llama", "-f", TEXT, "-c", "32", "-o", importance)
    assert "another model" in failure(puna, "quantize", "--imatrix", importance, whole, output, "Q4_0")[1]
    assert "not an importance matrix" in failure(puna, "quantize", "--imatrix", whole, whole, output, "Q4_0")[1]
    assert "not an importance matrix" in failure(puna, "quantize", "--imatrix", TEXT, whole, output, "Q4_0")[1]


def test_a_full_disk_leaves_the_old_file(puna, whole, output):
    output.write_text("old")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))}
    assert "cannot write" in failure(puna, "quantize", whole, output, "Q4_0", **limit)[1]
    assert list(output.parent.iterdir()) == [output]
    assert output.read_text() == "old"


@pytest.mark.heavy
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_leaves_no_file(puna, tmp_path, stop):
    source = write_wide_model(tmp_path / "deep", blocks=40)
    process = subprocess.Popen([puna, "quantize", source, tmp_path / "out.gguf", "IQ3_S", "1"])
    eventually(lambda: any(path.stat().st_size > 0 for path in tmp_path.glob("*out.gguf*")))
    process.send_signal(stop)
    assert process.wait() != 0
    assert list(tmp_path.iterdir()) == [source]


def test_the_source_is_never_the_output(puna, whole, output):
    output.symlink_to(whole)
    assert "being read" in failure(puna, "quantize", whole, output, "Q4_0")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "name a type"),
        ("out.gguf", "name a type"),
        ("out.gguf Q4_X", "Q4_K_M"),
        ("Q4_0 --target-size 1G", "leave out"),
        ("--target-size 1X", "4.5G"),
        ("COPY --tensor-type attn_v=q4_0", "leave out"),
        ("Q4_0 --include-weights typo", "leaves no tensor"),
        ("Q4_0 --tensor-type attn_v", "PATTERN=TYPE"),
        ("Q4_0 --output-tensor-type TQ1_0", "Q6_K"),
    ],
)
def test_wrong_usage(puna, whole, arguments, cause):
    status, message = failure(puna, "quantize", whole, *arguments.split())
    assert status == 2
    assert cause in message
