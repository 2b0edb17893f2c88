"""What quantized arithmetic loses in puna and in llama.cpp, against transformers in F32 with the same weights."""

import subprocess

import gguf
import numpy as np
import pytest
import torch
from model_runs import REAL_MODELS, convert, download, llama_cpp_logits, logits_of, run
from transformers import AutoModelForCausalLM, AutoTokenizer

EACH_TYPE = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K TQ1_0 TQ2_0 MXFP4 NVFP4 Q1_0 Q2_0"
EACH_TYPE += " IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S IQ4_NL IQ4_XS"
# The tokens of a text share the rounding errors of its first ones, so many short texts say more than one long one.
# llama-results aborts unless its logits fill a multiple of 16 bytes.
TEXTS, TOKENS = 64, 48
# These tell the ratio to some percent, and a type that misses the mark on those is judged on all.
FIRST_TEXTS = 16
MARK = 1.1


def load_weights(model: torch.nn.Module, path) -> None:
    """From an F32 file, by the names that the gguf package gives them."""
    config = model.config
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[config.model_type.upper()], config.num_hidden_layers)
    for name, weight in model.named_parameters():
        values = torch.tensor(stored.pop(names.get_name(name, try_suffixes=(".weight", ".bias"))).data)
        if "q_proj" in name or "k_proj" in name:
            values = values.reshape(-1, config.head_dim // 2, 2, config.hidden_size).transpose(1, 2).flatten(0, 2)
        weight.data.copy_(values.T if ".c_" in name and values.dim() == 2 else values)
    assert not stored


def divergence(wanted: torch.Tensor, logits: np.ndarray) -> float:
    """The mean Kullback-Leibler divergence over the tokens, from log-probabilities."""
    return float((wanted.exp() * (wanted - torch.tensor(logits).double().log_softmax(-1))).sum(-1).mean())


class Subject:
    def __init__(self, repository, build_folder, llama_cpp, outside_data, folder):
        self.build_folder, self.llama_cpp = build_folder, llama_cpp
        source = download(repository)
        self.exact = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
        self.whole = convert(build_folder / "puna", source, "f32", folder / "whole.gguf")
        tokenizer = AutoTokenizer.from_pretrained(source)
        lines = (outside_data / "text" / "wikitext-2-valid.txt").read_text().splitlines()
        paragraphs = [line.strip() for line in lines if len(line) > 500]
        self.texts = [folder / f"{index}.txt" for index in range(TEXTS)]
        step = len(paragraphs) // FIRST_TEXTS
        for index, text in enumerate(self.texts):
            paragraph = paragraphs[index % FIRST_TEXTS * step + index // FIRST_TEXTS * FIRST_TEXTS]
            tokens = tokenizer(paragraph).input_ids[:TOKENS]
            text.write_text(tokenizer.decode(tokens, clean_up_tokenization_spaces=False))
        self.calibration = folder / "calibration.txt"
        self.calibration.write_text("\n".join(paragraphs[1:5]))

    def compare(self, name: str, kind: str, *flags) -> None:
        """Quantizes, and checks the losses."""
        model, decoded = self.whole.with_stem("quantized"), self.whole.with_stem("decoded")
        run(self.llama_cpp / "llama-quantize", *flags, self.whole, model, kind, "2")
        run(self.build_folder / "copy_gguf", model, decoded, "F32")
        load_weights(self.exact, decoded)
        losses = []
        for text in self.texts:
            tokens, ours = logits_of(self.build_folder, model, text, prefill=TOKENS)
            # From 32 tokens on, a build with BLAS multiplies in F32, which is not its quantized arithmetic.
            their_tokens, theirs = llama_cpp_logits(self.llama_cpp, model, text, "-ub", "16")
            assert tokens == their_tokens
            with torch.no_grad():
                wanted = self.exact(torch.tensor([tokens])).logits[0].double().log_softmax(-1)
            losses.append([divergence(wanted, ours), divergence(wanted, theirs)])
            our_loss, their_loss = np.mean(losses, 0)
            if len(losses) == FIRST_TEXTS and our_loss <= MARK * their_loss:
                break
        error = np.std(np.dot(losses, [1, -our_loss / their_loss]), ddof=1) / np.sqrt(len(losses)) / their_loss
        print(f"{name}: puna {our_loss:.3g}, llama.cpp {their_loss:.3g}, ratio {our_loss / their_loss:.2f}", end=" ")
        print(f"± {error:.2f} on {len(losses)} texts")
        assert our_loss <= MARK * their_loss
        assert their_loss < 3 * our_loss, "llama.cpp decodes other weights than the F32 run has"

    def remove_files(self):
        for path in self.whole.parent.glob("*.gguf"):
            path.unlink()


@pytest.fixture(scope="module")
def subject(request, build_folder, llama_cpp, outside_data, tmp_path_factory):
    subject = Subject(request.param, build_folder, llama_cpp, outside_data, tmp_path_factory.mktemp("quantized"))
    yield subject
    subject.remove_files()


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_K_M"])
@pytest.mark.parametrize("subject", REAL_MODELS, indirect=True)
def test_usual_files_lose_no_more_than_in_llama_cpp(subject, kind):
    subject.compare(f"{subject.exact.config.model_type} {kind}", kind)


@pytest.mark.parametrize("kind", EACH_TYPE.split())
@pytest.mark.parametrize("subject", ["distilbert/distilgpt2"], indirect=True)
def test_each_type_loses_no_more_than_in_llama_cpp(subject, puna, llama_cpp, kind):
    usage = subprocess.run([llama_cpp / "llama-quantize", "--help"], capture_output=True, text=True, check=False).stdout
    if kind == "Q2_0" and kind not in usage.split():
        pytest.skip("this llama.cpp is older than Q2_0")
    importance = subject.whole.with_stem("importance")
    if not importance.exists():
        run(llama_cpp / "llama-imatrix", "-m", subject.whole, "-f", subject.calibration, "-c", "128", "-o", importance)
    flags = ["--imatrix", importance, "--token-embedding-type", "F32", "--tensor-type", f"blk={kind}"]
    subject.compare(kind, "Q8_0", *flags)
    listing = run(puna, "inspect", subject.whole.with_stem("quantized"))
    assert listing.split("Tensors")[1].split().count(kind) >= 4 * subject.exact.config.num_hidden_layers
