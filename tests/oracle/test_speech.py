"""Whisper against transformers, and Silero against its makers' package."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import silero_vad
import torch
import transformers
from ggml_files import SILERO_HEADER, ggml_tensors, write_whisper_bin
from model_runs import download
from recordings import (
    BOOK,
    RATE,
    check_pauses,
    read_wave,
    segments_of,
    spoken_texts,
    text_of,
    transcribe,
    with_pauses,
    word_errors,
    words_of,
    write_wave,
)
from safetensors.numpy import load_file


@pytest.fixture(scope="module", params=["tiny", "base"])
def folder(request):
    return download(f"openai/whisper-{request.param}")


def features_of(folder, clip):
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(folder)
    return extractor(read_wave(clip), sampling_rate=RATE, return_tensors="pt", return_attention_mask=True)


@pytest.mark.parametrize("has_timestamps", [False, True])
def test_greedy_tokens_are_transformers(puna, folder, outside_data, has_timestamps):
    clips = [*(outside_data / "audio").glob("*.wav"), *spoken_texts()]
    log = transcribe(puna, folder, *clips, "-v", "-l", "en", "-bs", "1", "-nf", *([] if has_timestamps else ["-nt"]))[1]
    found = [[int(token) for token in line.split()] for line in re.findall(r"from 0 s, .*: tokens (.*)", log)]
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    expected = []
    for clip in clips:
        settings = {"language": "en", "return_timestamps": has_timestamps, "force_unique_generate_call": True}
        tokens = model.generate(**features_of(folder, clip), **settings)[0].tolist()
        expected.append(tokens[3 if has_timestamps else 4 : -1])
    assert found == expected


def test_words_are_timed_as_by_transformers(puna, folder):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder, attn_implementation="eager")
    gaps = []
    for clip in BOOK:
        segments = segments_of(puna, folder, clip, "-ojf", "-l", "en", "-bs", "1", "-nf", "-nt")
        tokens = [token for segment in segments for token in segment["tokens"]]
        settings = {"language": "en", "return_token_timestamps": True, "force_unique_generate_call": True}
        ends = model.generate(**features_of(folder, clip), **settings)["token_timestamps"][0][4:-1].tolist()
        # transformers ends the first token at 0, and punctuation has no time of its own here.
        pairs = zip(tokens[1:], ends[1:], strict=True)
        gaps += [abs(token["offsets"]["to"] / 1000 - end) for token, end in pairs if words_of(token["text"])]
    print(f"{len(gaps)} ends of tokens; half and nine tenths are within {np.quantile(gaps, [0.5, 0.9]).round(3)} s")
    assert np.quantile(gaps, 0.9) <= 0.1


def test_quantized_files_are_about_as_right(puna, tmp_path):
    texts = spoken_texts()
    errors = {}
    for kind in ("F16", "Q8_0", "Q5_1"):
        model = write_whisper_bin(download("openai/whisper-tiny"), tmp_path / "model.bin", kind)
        errors[kind] = sum(word_errors(texts[clip], text_of(segments_of(puna, model, clip))) for clip in BOOK)
    print(errors, "of", sum(len(words_of(texts[clip])) for clip in BOOK), "words")
    assert max(errors.values()) <= errors["F16"] + 4


def test_ten_minutes_with_long_pauses_lose_and_invent_nothing(puna, folder, tmp_path):
    clips = BOOK * 3
    samples, spans = with_pauses(clips, [35, 5, 62, 8, 20, 120, 6, 31, 45, 12, 29, 75, 9, 15, 33, 25], level=0.001)
    assert len(samples) > 600 * RATE
    rate = check_pauses(puna, folder, write_wave(tmp_path / "long.wav", samples), clips, spans)
    print(f"word error rate {rate:.3f}")
    assert rate < 0.05


def test_silero_is_its_makers_and_keeps_the_timeline(puna, build_folder, tmp_path):
    original = silero_vad.load_silero_vad(onnx=True)
    names = {"stft_conv.weight": "stft.forward_basis_buffer", "lstm_cell": "decoder.rnn"}
    names |= {"final_conv": "decoder.decoder.2"} | {f"conv{n + 1}": f"encoder.{n}.reparam_conv" for n in range(4)}
    stored = load_file(Path(silero_vad.__file__).parent / "data" / "silero_vad_16k.safetensors")
    weights = {"_model." + re.sub("|".join(names), lambda old: names[old[0]], key): stored[key] for key in stored}
    model = tmp_path / "silero.bin"
    model.write_bytes(SILERO_HEADER + ggml_tensors(weights, "F32"))
    samples, spans = with_pauses(BOOK[:2], [30, 6, 5], level=0.001)
    path = write_wave(tmp_path / "late.wav", samples)
    found = np.array(subprocess.check_output([build_folder / "find_speech", model, path]).split(), float)
    expected = original.audio_forward(torch.from_numpy(read_wave(path))[None], RATE)[0].numpy()[: len(found)]
    print(f"largest difference {np.abs(found - expected).max():.4f}")
    np.testing.assert_allclose(found, expected, atol=0.02)
    check_pauses(puna, download("openai/whisper-tiny"), path, BOOK[:2], spans, "--vad", "-vm", model, "-ml", "1")
