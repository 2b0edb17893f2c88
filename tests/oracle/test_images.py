"""A real vision model against transformers, converted projectors in llama.cpp, and sizes against the processors."""

import base64
import io
import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import requests
import sklearn.datasets
import torch
import transformers
from model_runs import SIGHTED, convert, download
from PIL import Image
from safetensors.numpy import load_file, save_file

PHOTOGRAPHS = Path(sklearn.datasets.__file__).parent / "images"


def asking(file: bytes, question: str):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + base64.b64encode(file).decode()}}
    return [{"role": "user", "content": [image, {"type": "text", "text": question}]}]


def download_smolvlm() -> Path:
    return download("HuggingFaceTB/SmolVLM-256M-Instruct", ["*.json", "model.safetensors"])


def test_smolvlm_describes_a_photograph_as_in_transformers(puna, serve, tmp_path):
    folder = download_smolvlm()
    question, photograph = "What is in this picture?", PHOTOGRAPHS / "china.jpg"
    # Four tiles and the whole, where thirteen would take minutes.
    processor = transformers.AutoProcessor.from_pretrained(folder, size={"longest_edge": 1024})
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
    prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
    inputs = processor(text=prompt, images=[Image.open(photograph)], return_tensors="pt")
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    output = model.generate(**inputs, max_new_tokens=24, output_logits=True, return_dict_in_generate=True)
    length = inputs["input_ids"].shape[1]
    wanted = processor.decode(output.sequences[0, length:], skip_special_tokens=True)

    def largest_error(*arguments):
        server = serve(*arguments, "--image-max-tokens", "320", "--temp", "0", "-t", "2")
        messages = asking(photograph.read_bytes(), question)
        reply = server.post("/v1/chat/completions", messages=messages, max_tokens=24, logprobs=True)
        choice = reply["choices"][0]
        assert (reply["usage"]["prompt_tokens"], choice["message"]["content"].strip()) == (length, wanted.strip())
        found = np.array([token["logprob"] for token in choice["logprobs"]["content"]])
        return np.abs(found - torch.cat(output.logits).log_softmax(-1).max(-1).values.numpy()[: len(found)]).max()

    # The folder is BF16, and some kernels round the inputs of such weights to that type too.
    rounded = largest_error(folder)
    projector = convert(puna, folder, "f32", tmp_path / "mmproj.gguf", "--mmproj")
    exact = largest_error(convert(puna, folder, "f32", tmp_path / "model.gguf"), "--mmproj", projector)
    print(f"{wanted!r}: {length} tokens, largest error {exact:.4f} in F32 and {rounded:.4f} in BF16")
    assert exact < 0.05


def test_llama_cpp_describes_it_with_our_files(puna, llama_server, tmp_path):
    """It cuts and frames tiles in another way, so its scores cannot be compared."""
    folder = shutil.copytree(download_smolvlm(), tmp_path / "smolvlm")
    settings = folder / "preprocessor_config.json"
    settings.write_text(settings.read_text().replace("2048", "512"))
    projector = convert(puna, folder, "f32", tmp_path / "mmproj.gguf", "--mmproj")
    url = llama_server("-m", convert(puna, folder, "f32", tmp_path / "model.gguf"), "--mmproj", projector, "-c", "512")
    messages = asking((PHOTOGRAPHS / "china.jpg").read_bytes(), "What is in this picture?")
    reply = requests.post(url + "/v1/chat/completions", json={"messages": messages, "max_tokens": 16, "temperature": 0})
    assert re.search(r"pagoda|temple|tower|multi-\w+ building", reply.text), reply.text


@pytest.mark.parametrize("name", ["smolvlm", "gemma4-small", "qwen3-vl"])
def test_any_size_becomes_as_many_tokens_as_in_the_processor(serve, name):
    server = serve(SIGHTED / name)
    processor = transformers.AutoImageProcessor.from_pretrained(SIGHTED / name)
    generator = random.Random(0)

    def counts(size):
        file = io.BytesIO()
        Image.new("RGB", size).save(file, "PNG")
        ours = server.post("/v1/chat/completions/input_tokens", messages=asking(file.getvalue(), "a"))["input_tokens"]
        inputs = processor(
            images=[Image.new("RGB", size)], **({"return_row_col_info": True} if name == "smolvlm" else {})
        )
        if name == "smolvlm":
            rows, columns = inputs["rows"][0][0], inputs["cols"][0][0]
            # A tile has a control token, the 13 bytes of its label and 4 rows.
            return ours - (rows * columns * 18 + rows + bool(rows))
        if name == "qwen3-vl":
            return ours - int(inputs["image_grid_thw"][0].prod()) // 4
        return ours - int(inputs["num_soft_tokens_per_image"][0])

    sides = [(generator.randint(4, 300), generator.randint(4, 300)) for _ in range(150)]
    assert len({counts(size) for size in [*sides, (4, 4), (600, 4), (4, 600), (20, 28), (36, 44)]}) == 1


# llama.cpp has filters of its own, so these are sizes that neither program changes.
SIZES = {"gemma3": (32, 32), "gemma4-small": (60, 42), "gemma4-large": (60, 42)}
SIZES |= dict.fromkeys(["qwen3-vl", "qwen3-vl-moe", "qwen35"], (24, 24)) | {"qwen25-vl": (128, 32)}


def avoid_departures(folder: Path) -> None:
    """Changes a model so that it does not matter where llama.cpp departs from transformers."""
    config, tensors = json.loads((folder / "config.json").read_text()), load_file(folder / "model.safetensors")
    if folder.name == "qwen25-vl":
        # It takes no other size of window, and its language model has no epsilon.
        config["text_config"]["rms_norm_eps"] = 1e-6
        config["vision_config"]["window_size"] = 112
    elif folder.name.startswith("qwen3"):
        # It does not rotate a pair that is left over when the axes have taken their turns.
        if folder.name != "qwen35":
            config["text_config"]["rope_parameters"]["mrope_section"] = [3, 3, 2]
        # It stretches the table of positions in another way, so here that has the image's size.
        config["vision_config"]["num_position_embeddings"] = 36
        tensors["model.visual.pos_embed.weight"] = np.random.default_rng(0).normal(size=(36, 16)).astype(np.float16)
    elif folder.name.startswith("gemma4"):
        # It lets an image's rows see each other in every block. The larger model does in its first, and its second
        # is made the last, in which that has no effect on the text that follows.
        large = SIGHTED / "gemma4-large"
        config["text_config"] = text = json.loads((large / "config.json").read_text())["text_config"]
        text |= {"num_hidden_layers": 2, "layer_types": text["layer_types"][:2]}
        del text["per_layer_config"]["3"]
        tensors = {name: values for name, values in tensors.items() if "language_model" not in name}
        for name, values in load_file(large / "model.safetensors").items():
            if "language_model" in name and ".layers.2." not in name and ".layers.3." not in name:
                tensors[name] = values
        # It holds an input within bounds in place, so projections that share one must share those too.
        for name in tensors:
            if ".input_m" in name:
                tensors[name] = tensors[re.sub("[kv]_proj", "q_proj", name).replace("up_proj", "gate_proj")].copy()
        # It normalises after the last projection and not before, which is the same for one that keeps lengths.
        columns = np.linalg.qr(np.random.default_rng(0).normal(size=(32, 16))).Q * 2**0.5
        tensors["model.embed_vision.embedding_projection.weight"] = np.ascontiguousarray(columns, np.float32)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize("name", SIZES)
def test_llama_cpp_sees_the_same_in_converted_files(puna, llama_server, serve, tmp_path, name):
    avoid_departures(folder := shutil.copytree(SIGHTED / name, tmp_path / name))
    model = convert(puna, folder, "f32", tmp_path / "model.gguf")
    flags = ["--mmproj", convert(puna, folder, "f32", tmp_path / "mmproj.gguf", "--mmproj"), "-c", "512"]
    flags += ["--chat-template", "chatml", "--image-min-tokens", "8", "--image-max-tokens", "70"]
    file = io.BytesIO()
    Image.open(SIGHTED / "tall.jpg").resize(SIZES[name]).save(file, "PNG")

    request = {"messages": asking(file.getvalue(), "?"), "max_tokens": 1, "logprobs": True, "top_logprobs": 10}
    ours = serve(model, *flags).post("/v1/chat/completions", **request)
    url = llama_server("-m", model, *flags, "-fa", "off")
    # llama.cpp leaves out the empty lines that Gemma 3's processor puts around an image.
    around = "\n\n" if name == "gemma3" else ""
    marked = around + requests.get(url + "/props").json()["media_marker"] + around
    prompt = {"prompt_string": f"<|im_start|>user\n{marked}?<|im_end|>\n<|im_start|>assistant\n"}
    prompt["multimodal_data"] = [base64.b64encode(file.getvalue()).decode()]
    # It fails on a reply that is not UTF-8. The scores are from before the grammar.
    request = {"prompt": prompt, "n_predict": 1, "n_probs": 10, "grammar": 'root ::= "a"+'}
    theirs = requests.post(url + "/completion", json=request).json()
    assert "error" not in theirs, theirs
    scores = [
        np.array([each["logprob"] for each in tokens[0]["top_logprobs"]])
        for tokens in (ours["choices"][0]["logprobs"]["content"], theirs["completion_probabilities"])
    ]
    print(f"{name}: largest error {np.abs(scores[0] - scores[1]).max():.4f}")
    assert ours["usage"]["prompt_tokens"] == theirs["tokens_evaluated"]
    np.testing.assert_allclose(*scores, atol=0.02)
