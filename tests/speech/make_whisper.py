"""Write the tiny random Whisper in whisper/, with what transformers gives for it. It needs torch and transformers.

expected.safetensors has "samples", their "spectrum", the "tokens" of a reply, and those tokens' "logits".
"""

import json
import shutil
import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers.models.whisper.tokenization_whisper import LANGUAGES

sys.path.append(str(Path(__file__).parents[1] / "models"))
from make_fixtures import MERGES, randomize  # noqa: E402

FOLDER = Path(__file__).parent / "whisper"
ROWS, BANDS = 100, 24


def write_tokenizer():
    spellings = sorted(pre_tokenizers.ByteLevel.alphabet()) + [left + right for left, right in MERGES]
    tokenizer = Tokenizer(models.BPE({spelling: index for index, spelling in enumerate(spellings)}, MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    names = ["endoftext", "startoftranscript", *list(LANGUAGES)[:99], "translate", "transcribe", "startoflm"]
    names += ["startofprev", "nocaptions", "notimestamps", *(f"{row / 50:.2f}" for row in range(ROWS + 1))]
    tokenizer.add_special_tokens([f"<|{name}|>" for name in names])
    tokenizer.save(str(FOLDER / "tokenizer.json"), pretty=False)
    return tokenizer


@torch.no_grad()
def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    torch.manual_seed(0)
    tokenizer = write_tokenizer()
    end = tokenizer.token_to_id("<|endoftext|>")
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 128}
    config = transformers.WhisperConfig(
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
        **dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], end),
        decoder_start_token_id=end + 1,
        begin_suppress_tokens=None,
        vocab_size=tokenizer.get_vocab_size(),
        d_model=32,
        num_mel_bins=BANDS,
        max_source_positions=ROWS,
        max_target_positions=64,
    )
    model = transformers.WhisperForConditionalGeneration(config).eval()
    randomize(model)
    model.model.encoder.conv1.weight.div_(4).copy_(model.model.encoder.conv1.weight.half())
    model.model.encoder.conv2.weight.div_(4).copy_(model.model.encoder.conv2.weight.half())

    time = torch.arange(ROWS * 320) / 16000
    samples = (0.3 * torch.sin(9000 * time**2) * torch.sin(9 * time) + 0.01 * torch.randn(len(time))).half()
    extractor = transformers.WhisperFeatureExtractor(feature_size=BANDS, chunk_length=ROWS // 50)
    spectrum = extractor(samples.float().numpy(), sampling_rate=16000, return_tensors="pt").input_features
    tokens = torch.randint(config.vocab_size, (1, 40))
    logits = model(input_features=spectrum, decoder_input_ids=tokens).logits[0]
    model.half().save_pretrained(FOLDER)
    (FOLDER / "generation_config.json").write_text(json.dumps({"alignment_heads": [[0, 1], [1, 0]]}) + "\n")
    expected = {"samples": samples, "spectrum": spectrum[0].T, "tokens": tokens[0].float(), "logits": logits[:, ::4]}
    save_file({name: values.contiguous() for name, values in expected.items()}, FOLDER / "expected.safetensors")


if __name__ == "__main__":
    main()
