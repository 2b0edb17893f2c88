"""The Vulkan back end on lavapipe, with the validation layers. tests/gpu/disguise passes it off as other devices.

The tests marked `long` run only in `./dev check vulkan`.
"""

import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from model_runs import EMBEDDERS, FIXTURES, REAL_MODELS, download
from recordings import RANDOM_WHISPER, SHORT

pytestmark = pytest.mark.heavy
GREEDY = ("-p", "hello there, and more", "--temp", "0", "--ignore-eos", "-n", "8", "-t", "1")
COMPLAINT = re.compile(r"Validation (Error|Warning|Performance)|VUID-|SYNC-")
DEMANDING = "discrete,small,reversed"


@pytest.fixture(scope="module")
def variables(build_folder, tmp_path_factory):
    if not (build_folder / "disguise").is_dir():
        pytest.skip("this build has no Vulkan back end")
    prefix = Path(os.environ.get("VULKAN_SDK", "/usr"))
    share = prefix / "share" / "vulkan"
    # Newer layers warn of the only spelling that Debian 12's know.
    synchronization = {"VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"}
    if "validate_sync" in (share / "explicit_layer.d" / "VkLayer_khronos_validation.json").read_text():
        synchronization = {"VK_LAYER_VALIDATE_SYNC": "1"}
    return os.environ | {
        "LD_LIBRARY_PATH": f"{build_folder / 'disguise'}:{prefix / 'lib'}",
        "VK_ICD_FILENAMES": str(next(share.glob("icd.d/lvp_icd*.json"))),
        "VK_LAYER_PATH": str(share / "explicit_layer.d"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        **synchronization,
        "GGML_VK_VISIBLE_DEVICES": "0",
        "PUNA_DEVICE": "Vulkan0",
        "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache")),
        "MESA_SHADER_CACHE_DIR": str(build_folder / "mesa-cache"),
    }


@pytest.fixture
def call(puna, variables):
    def call_program(*arguments, program=puna, status=0, disguise="", **more):
        settings = variables | {"PUNA_DISGUISE": disguise} | more
        done = subprocess.run([program, *arguments], input=b"", capture_output=True, env=settings, check=False)
        output, log = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        assert done.returncode == status and not COMPLAINT.search(output + log), (output + log)[-6000:]
        return output, log

    return call_program


@pytest.fixture
def answer(call):
    return lambda *flags, model="qwen3moe", **more: call("run", FIXTURES / model, *GREEDY, *flags, **more)


def test_the_layers_are_loaded(answer):
    log = answer("-dev", "Vulkan0", VK_LOADER_DEBUG="layer")[1]
    assert re.search(r"Insert\w* instance layer .?VK_LAYER_KHRONOS_validation", log)


# A subgroup has a thread for each 32 bits of the vectors.
@pytest.mark.long
@pytest.mark.parametrize(("vector_bits", "disguise"), [(256, DEMANDING), (512, "")])
@pytest.mark.parametrize("tests", ["All/*", "-All/*"])
def test_ops_and_models_match_the_reference(call, build_folder, tests, vector_bits, disguise):
    flags = (f"--gtest_filter={tests}", "--gtest_brief=1")
    output, _ = call(
        *flags, program=build_folder / "test_gpu", disguise=disguise, LP_NATIVE_VECTOR_WIDTH=str(vector_bits)
    )
    assert int(re.search(r"PASSED  \] (\d+) tests", output)[1]) > 80


@pytest.mark.parametrize("vector_bits", [256, pytest.param(128, marks=pytest.mark.long)])
def test_a_sample_of_the_ops(call, build_folder, vector_bits):
    cases = ["linear_Q4_K", "embed_IQ2_XS", "experts_F32", "attention_windowed", "delta_rule", "convolutions", "routes"]
    flag = "--gtest_filter=" + ":".join(f"*.MatchTheReference/{case}" for case in cases)
    settings = {"disguise": DEMANDING, "LP_NATIVE_VECTOR_WIDTH": str(vector_bits)}
    assert f"PASSED  ] {len(cases)} tests" in call(flag, program=build_folder / "test_gpu", **settings)[0]


def test_a_sample_of_the_expert_cache(call, build_folder):
    flag = "--gtest_filter=*CachedOps*/experts_from_the_middle"
    assert "PASSED  ] 1 test" in call(flag, program=build_folder / "test_gpu", disguise=DEMANDING)[0]


@pytest.mark.parametrize(
    ("disguise", "flags", "expected"),
    [
        ("", "", r"^$"),
        ("", "-ngl 99", r"ignoring -ngl: .*Vulkan0 is a software device"),
        ("", "--device vulkan0", r"Vulkan0 holds .* 2 of 2 layers, .* of cache"),
        ("discrete", "", r"Vulkan0 holds"),
        ("integrated", "", r"runs on the CPU; --device Vulkan0 tries"),
        ("integrated", "-ngl 2", r"Vulkan0 holds .* 1 of 2 layers.*\n.*CPU holds .* 1 of 2 layers"),
        ("integrated", "-ngl 0", r"ignoring -ngl: the model runs on the CPU"),
        ("discrete,old", "-ngl 99", r"older than Vulkan 1\.3"),
        (DEMANDING, "-cmoe", r"Vulkan0 caches .*\n.*\n.*CPU holds .* 2 of 2 layers\n$"),
        ("integrated", "-cmoe", r"^.*Vulkan0 holds"),
        ("integrated", "-cmoe --moe-cache-mib 1", r"Vulkan0 caches"),
        (DEMANDING, r"-ot blk\.0=Vulkan0,blk=CPU", r"Vulkan0 holds .* 1 of 2 layers"),
    ],
)
def test_which_device_is_used(answer, disguise, flags, expected):
    text, log = answer(*flags.split(), disguise=disguise)
    assert re.search(expected, log), log
    assert text == answer("-dev", "none")[0]


@pytest.fixture
def two_devices(variables, tmp_path):
    """The loader opens a driver once for each manifest."""
    manifests = [shutil.copy(variables["VK_ICD_FILENAMES"], tmp_path / name) for name in ("a.json", "b.json")]
    return {"VK_ICD_FILENAMES": ":".join(map(str, manifests)), "GGML_VK_VISIBLE_DEVICES": "0,1", "disguise": "discrete"}


@pytest.mark.parametrize("mode", ["layer", "tensor"])
def test_two_devices_share_a_model(answer, two_devices, mode):
    text, log = answer("-sm", mode, **two_devices)
    assert "Vulkan0 holds" in log and "Vulkan1 holds" in log
    assert text == answer("-dev", "none")[0]


def test_a_gpu_with_two_drivers_is_listed_once(call, two_devices):
    assert "Vulkan1" in call("run", "--list-devices", **two_devices)[0]
    listing = call("run", "--list-devices", **two_devices | {"GGML_VK_VISIBLE_DEVICES": ""})[0]
    assert "Vulkan0" in listing and "Vulkan1" not in listing


def test_a_step_that_might_take_long_is_sent_in_pieces(answer):
    flags = ("-p", "a long prompt, " * 25, "-c", "1000000")
    text, log = answer(*flags, "-dev", "Vulkan0", "-v", disguise=DEMANDING)
    assert re.search(r"goes to Vulkan0 in \d pieces", log) and text == answer(*flags, "-dev", "none")[0]


@pytest.mark.long
def test_two_devices_match_the_cpu(call, build_folder, two_devices):
    output, _ = call("--gtest_filter=*TwoGpus*", program=build_folder / "test_gpu", PUNA_DEVICE="", **two_devices)
    assert "PASSED  ] 9 tests" in output


def test_devices_are_listed_and_a_wrong_name_is_refused(call, answer):
    assert re.search(r"\n  Vulkan0: llvmpipe .* MiB free\)\n", call("run", "--list-devices")[0])
    assert "Vulkan0" not in call("run", "--list-devices", GGML_VK_VISIBLE_DEVICES="1,2")[0]
    assert "expected none or Vulkan0" in answer("-dev", "Vulkan1", disguise="discrete", status=2)[1]


def test_ops_that_it_lacks_run_on_the_cpu(answer):
    text, log = answer("-dev", "Vulkan0", model="rwkv7")
    assert re.search(r"these ops run on the CPU.*: key-value scan\n", log)
    assert text == answer("-dev", "none", model="rwkv7")[0]


def test_a_damaged_pipeline_cache_is_replaced(answer, tmp_path):
    expected = answer("-dev", "Vulkan0", XDG_CACHE_HOME=str(tmp_path))[0]
    (path,) = (tmp_path / "puna").iterdir()
    whole = path.read_bytes()
    assert whole.startswith(b"puna pipelines 1 ")
    assert "compiled" not in answer("-dev", "Vulkan0", "-v", XDG_CACHE_HOME=str(tmp_path))[1]
    path.write_bytes(whole[:-3])
    text, log = answer("-dev", "Vulkan0", "-v", XDG_CACHE_HOME=str(tmp_path))
    assert text == expected and "is damaged" in log and path.read_bytes() == whole


def complete(server, index=0, status=200):
    prompt = "The same start, for longer than a page. " + "abc"[index] * (index + 2)
    return server.post("/completion", status, prompt=prompt, n_predict=5, temperature=0, ignore_eos=True)


@pytest.mark.parametrize("name", ["llama", pytest.param("qwen35", marks=pytest.mark.long)])
def test_a_server_with_small_buffers_batches_forks_and_saves(serve, variables, tmp_path, capfd, name):
    def start(*flags):
        settings = variables | {"PUNA_DISGUISE": DEMANDING + ",buffers"}
        flags += ("-c", "8192", "-ub", "64", "--slot-save-path", tmp_path)
        return serve(FIXTURES / name, *flags, environment=settings)

    gpu = start()
    with ThreadPoolExecutor(3) as pool:
        texts = [reply["content"] for reply in pool.map(lambda index: complete(gpu, index), range(3))]
    assert gpu.metric("pool_capacity_bytes") > 4 << 20 and "Vulkan0 holds" in gpu.stop()
    for flags in [(), ("-dev", "none")]:
        server = start(*flags)
        replies = [complete(server, index) for index in range(3)]
        assert [reply["content"] for reply in replies] == texts and replies[0]["timings"]["cache_n"] > 32
        server.stop()
    assert not COMPLAINT.search(capfd.readouterr().out)


def test_a_lost_device_fails_its_requests_until_the_model_is_loaded_again(serve, variables, tmp_path):
    settings = variables | {"PUNA_DISGUISE": "discrete", "PUNA_DISGUISE_LOSS": str(tmp_path / "lost")}
    server = serve(FIXTURES / "llama", "-c", "128", "-cram", "0", environment=settings)
    expected = complete(server)["content"]
    (tmp_path / "lost").touch()
    with ThreadPoolExecutor(3) as pool:
        for reply in pool.map(lambda index: complete(server, index, 500), range(3)):
            assert re.search("Vulkan0 has failed.*the device was lost", reply["error"]["message"])
    (tmp_path / "lost").unlink()
    complete(server, status=500)
    server.post("/models/unload")
    assert complete(server)["content"] == expected


def test_models_of_one_server_share_its_memory(serve, variables, tmp_path):
    (tmp_path / "presets.ini").write_text("".join(f"[{name}]\nmodel = {FIXTURES / 'llama'}\n" for name in "abc"))
    flags = ("--models-preset", tmp_path / "presets.ini", "--models-ram", "40", "--models-max", "2", "-ub", "64")
    server = serve(*flags, environment=variables | {"PUNA_DISGUISE": "discrete"})
    texts = {
        server.post("/completion", model=name, prompt="a", n_predict=4, temperature=0)["content"] for name in "abc"
    }
    running = server.get("/api/ps")["models"]
    assert len(texts) == 1 and len(running) == 2 and all(0 < model["size_vram"] <= 20 << 20 for model in running)


def test_a_benchmark_names_its_device_and_profiles_its_ops(call):
    flags = (
        "--synthetic",
        "tiny:Q4_K_M",
        "-p",
        "0",
        "-n",
        "2",
        "-r",
        "1",
        "-dev",
        "Vulkan0",
        "-o",
        "json",
        "--profile",
    )
    output, log = call("bench", *flags)
    (row,) = json.loads(output)
    assert row["backends"] == "Vulkan" and row["gpu_info"].startswith("llvmpipe") and row["bandwidth_share"] > 0
    assert "linear Q4_K" in log


def test_a_sweep_stays_on_an_integrated_gpu(call):
    flags = ("--synthetic", "tiny:Q4_K_M", "-p", "1", "-n", "0", "-r", "1", "-ngl", "0,99,2", "-o", "json")
    rows = json.loads(call("bench", *flags, disguise="integrated")[0])
    assert [row["backends"] for row in rows] == ["CPU", "Vulkan", "Vulkan"]


def test_the_table_in_the_docs_is_current(call, build_folder):
    if not (build_folder / "emulator").is_dir():
        pytest.skip("this build has no CUDA back end")
    program, emulator = build_folder / "support_table", str(build_folder / "emulator")
    table, _ = call("CUDA0", "Vulkan0", program=program, LD_LIBRARY_PATH=emulator)
    assert table == (FIXTURES.parents[2] / "docs" / "back-ends.md").read_text()


@pytest.mark.long
def test_embeddings_match_transformers(call):
    expected = json.loads((EMBEDDERS / "modern-bert" / "expected.json").read_text())
    flags = ("--embd-normalize", "-1", "--embd-output-format", "array", "-dev", "Vulkan0")
    output, log = call("embed", EMBEDDERS / "modern-bert", *expected, *flags)
    assert "Vulkan0 holds" in log and np.abs(np.array(json.loads(output)) - list(expected.values())).max() < 0.01


@pytest.mark.long
def test_speech_is_transcribed_and_timed(call):
    flags = ("transcribe", "-m", RANDOM_WHISPER, SHORT, "-d", "1500", "-bs", "3", "-nf", "-ml", "8")
    text, log = call(*flags, disguise=DEMANDING)
    assert text and text == call(*flags, "-ng")[0] and "Vulkan0 holds" in log and "CPU" not in log


@pytest.mark.long
@pytest.mark.parametrize("kind", ["", "Q4_K_M"])
def test_a_real_model_chats(call, puna, tmp_path, kind):
    model = download(REAL_MODELS[0])
    if kind:
        subprocess.run([puna, "quantize", model, tmp_path / "model.gguf", kind], check=True, capture_output=True)
        model = tmp_path / "model.gguf"
    text, log = call(
        "run", model, "-p", "What is the capital of France?", "-n", "8", "--temp", "0", "-c", "128", "-dev", "Vulkan0"
    )
    assert "Vulkan0 holds" in log and "CPU" not in log and "Paris" in text
