"""A real vision model against transformers, converted projectors in llama.cpp, and sizes against the processors."""

import base64
import io
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import requests
import sklearn.datasets
import torch
import transformers
from huggingface_hub import snapshot_download
from model_runs import SIGHTED, convert
from PIL import Image

PHOTOGRAPHS = Path(sklearn.datasets.__file__).parent / "images"
NAMES = sorted(path.name for path in SIGHTED.iterdir() if path.is_dir())


def asking(file: bytes, question: str):
    image = {"type": "image_url", "image_url": {"url": base64.b64encode(file).decode()}}
    return [{"role": "user", "content": [image, {"type": "text", "text": question}]}]


def test_smolvlm_describes_a_photograph_as_in_transformers(puna, serve):
    folder = snapshot_download("HuggingFaceTB/SmolVLM-256M-Instruct", allow_patterns=["*.json", "model.safetensors"])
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

    server = serve(folder, "--image-max-tokens", "320", "--temp", "0", "-t", "2")
    reply = server.post(
        "/v1/chat/completions", messages=asking(photograph.read_bytes(), question), max_tokens=24, logprobs=True
    )
    choice = reply["choices"][0]
    found = np.array([token["logprob"] for token in choice["logprobs"]["content"]])
    error = np.abs(found - torch.cat(output.logits).log_softmax(-1).max(-1).values.numpy()[: len(found)]).max()
    print(f"{wanted!r}: {length} tokens, largest error {error:.4f}")
    assert (reply["usage"]["prompt_tokens"], choice["message"]["content"].strip()) == (length, wanted.strip())
    assert error < 0.05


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
SIZES = {"smolvlm": (16, 16), "gemma3": (32, 32), "gemma4-small": (60, 42), "gemma4-large": (60, 42)}


@pytest.mark.parametrize("name", NAMES)
def test_llama_cpp_sees_the_same_in_converted_files(puna, llama_server, serve, tmp_path, name):
    folder = shutil.copytree(SIGHTED / name, tmp_path / name)
    if name == "smolvlm":
        settings = folder / "preprocessor_config.json"
        settings.write_text(settings.read_text().replace("48", "16"))
    model = convert(puna, folder, "f32", tmp_path / "model.gguf")
    flags = ["--mmproj", convert(puna, folder, "f32", tmp_path / "mmproj.gguf", "--mmproj"), "-c", "512"]
    flags += ["--chat-template", "chatml", "--image-min-tokens", "8", "--image-max-tokens", "70"]
    file = io.BytesIO()
    Image.open(SIGHTED / "tall.jpg").resize(SIZES.get(name, (56, 40))).save(file, "PNG")

    request = {"messages": asking(file.getvalue(), "?"), "max_tokens": 1, "logprobs": True, "top_logprobs": 10}
    ours = serve(model, *flags).post("/v1/chat/completions", **request)
    url = llama_server("-m", model, *flags, "-fa", "off")
    # llama.cpp leaves out the empty lines that Gemma 3's processor puts around an image.
    around = "\n\n" if name == "gemma3" else ""
    marked = around + requests.get(url + "/props").json()["media_marker"] + around
    prompt = {"prompt_string": f"<|im_start|>user\n{marked}?<|im_end|>\n<|im_start|>assistant\n"}
    prompt["multimodal_data"] = [base64.b64encode(file.getvalue()).decode()]
    theirs = requests.post(url + "/completion", json={"prompt": prompt, "n_predict": 1, "n_probs": 10}).json()
    scores = [
        np.array([each["logprob"] for each in tokens[0]["top_logprobs"]])
        for tokens in (ours["choices"][0]["logprobs"]["content"], theirs["completion_probabilities"])
    ]
    print(f"{name}: largest error {np.abs(scores[0] - scores[1]).max():.4f}")
    assert ours["usage"]["prompt_tokens"] == theirs["tokens_evaluated"]
    np.testing.assert_allclose(*scores, atol=0.02)
