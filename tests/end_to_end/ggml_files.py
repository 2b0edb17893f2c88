"""Writing whisper.cpp's .bin files."""

import json
import re
import struct

import gguf
import numpy as np
from safetensors.numpy import load_file

SILERO_SIZES = [6, 2, 0, 512, 64, 4, 129, 128, 3, 128, 64, 3, 64, 64, 3, 64, 128, 3, 128, 128, 128, 1]
SILERO_HEADER = b"lmgg" + struct.pack("<i10s22i", 10, b"silero-16k", *SILERO_SIZES)
SETTINGS = "vocab_size max_source_positions d_model encoder_attention_heads encoder_layers max_target_positions d_model"
SETTINGS += " decoder_attention_heads decoder_layers num_mel_bins"
OPENAI_NAMES = {
    "^model.": "",
    "layers": "blocks",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "final_layer_norm": "mlp_ln",
    "encoder.layer_norm": "encoder.ln_post",
    "layer_norm": "ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def ggml_tensors(tensors, kind="F16"):
    records = b""
    for name, values in tensors.items():
        own = "F32" if values.ndim < 2 or "bias" in name or "positional" in name else "F16" if values.ndim > 2 else kind
        number = gguf.GGMLQuantizationType[own]
        records += struct.pack(f"<{3 + values.ndim}i", values.ndim, len(name), number, *reversed(values.shape))
        records += name.encode() + gguf.quantize(values.astype(np.float32), number).tobytes()
    return records


def whisper_header(settings, tokens):
    """Its mel filters are zeros, which only puna does without."""
    header = b"lmgg" + struct.pack("<13i", *settings, settings[9], 201) + bytes(settings[9] * 201 * 4)
    return header + struct.pack("<i", len(tokens)) + b"".join(struct.pack("<i", len(each)) + each for each in tokens)


def write_whisper_bin(folder, path, kind="F16"):
    config = json.loads((folder / "config.json").read_text())
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + index): byte for index, byte in enumerate(hidden)}
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    tokens = [bytes(byte_of[letter] for letter in token) for token in sorted(vocabulary, key=vocabulary.get)]
    tensors = {}
    for name, values in load_file(folder / "model.safetensors").items():
        for pattern, replacement in OPENAI_NAMES.items():
            name = re.sub(pattern, replacement, name)
        tensors[name] = values[:, None] if re.search(r"conv\d.bias", name) else values
    file_type = 1 if kind == "F16" else 2000 + gguf.LlamaFileType[f"MOSTLY_{kind}"]
    header = whisper_header([*(config[key] for key in SETTINGS.split()), file_type], tokens)
    path.write_bytes(header + ggml_tensors(tensors, kind))
    return path
