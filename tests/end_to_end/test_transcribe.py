"""`puna transcribe`: with a random model for files and flags, and with whisper-tiny for words."""

import json
import re
import shutil
import signal
import struct
import subprocess

import numpy as np
import pytest
from ggml_files import write_whisper_bin
from model_runs import FIXTURES, convert, download
from recordings import (
    BOOK,
    RANDOM_WHISPER,
    SHORT,
    SPHINX,
    check_pauses,
    hiss,
    read_wave,
    segments_of,
    text_of,
    transcribe,
    with_pauses,
    words_of,
    write_wave,
)

QUICK = ("-bs", "1", "-nf", "-t", "1")
SHORT_WORDS = "he was not an"


@pytest.fixture(scope="module")
def tiny():
    return download("openai/whisper-tiny")


def recode(path, *flags):
    subprocess.run(["ffmpeg", "-v", "error", "-i", SHORT, *flags, path], check=True)
    return path


def piped(*flags):
    return subprocess.check_output(["ffmpeg", "-v", "error", "-i", SHORT, *flags, "-"])


def test_the_prompt_the_language_and_the_task_each_reach_the_model(puna):
    choices = [("-l", "en"), ("-l", "en", "--prompt", "the other thing"), ("-l", "de"), ("-l", "de", "--translate")]
    results = [segments_of(puna, RANDOM_WHISPER, SHORT, *QUICK, "-ojf", *flags) for flags in choices]
    assert len({json.dumps(segments) for segments in results}) == len(choices)


def test_an_unlikely_reading_is_tried_again_at_higher_temperatures(puna):
    def temperatures(*flags):
        log = transcribe(puna, RANDOM_WHISPER, SHORT, "-bs", "1", "-bo", "1", "-nth", "1", "-lpt", "0", "-v", *flags)[1]
        return re.findall(r"from 0(?:\.0+)? s, .*temperature (\S+),", log)

    assert temperatures("-tpi", "0.5") == ["0.0", "0.5", "1.0"]
    assert temperatures("-nf") == ["0.0"]


def test_a_model_gives_the_same_from_each_kind_of_file(puna, tmp_path):
    flags = (SHORT, "-bs", "3", "-bo", "2", "--prompt", "the other thing")
    expected = segments_of(puna, RANDOM_WHISPER, *flags)
    assert expected
    for model in [
        write_whisper_bin(RANDOM_WHISPER, tmp_path / "ggml model.BIN"),
        convert(puna, RANDOM_WHISPER, "f16", tmp_path / "model.gguf"),
    ]:
        assert segments_of(puna, model, *flags) == expected
    assert segments_of(puna, write_whisper_bin(RANDOM_WHISPER, tmp_path / "q.bin", "Q5_1"), *flags)
    assert subprocess.check_output([puna, "transcribe", RANDOM_WHISPER, SHORT, *QUICK]).startswith(b"[00:00:0")


def test_lossless_files_and_pipes_give_the_same_as_the_plain_file(puna, tmp_path):
    expected = segments_of(puna, RANDOM_WHISPER, SHORT, "-ojf", *QUICK)
    plain = SHORT.read_bytes()
    sizes = [plain[:40] + struct.pack("<I", size) + plain[44:] for size in (0, 0xFFFFFFFF, 0x7FFFF000, 10**8)]
    streams = [piped("-f", "wav", "-c:a", codec) for codec in ("pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le")]
    for data in [plain, *sizes, *streams, piped("-f", "flac"), piped("-f", "matroska", "-c:a", "flac")]:
        (tmp_path / "a clip.MP3").write_bytes(data)
        assert segments_of(puna, RANDOM_WHISPER, "-", "-ojf", *QUICK, input=data) == expected
        assert segments_of(puna, RANDOM_WHISPER, tmp_path / "a clip.MP3", "-ojf", *QUICK) == expected


def test_a_file_is_read_to_its_end_although_its_header_has_no_length(puna, tmp_path):
    source = write_wave(tmp_path / "long.wav", np.concatenate([hiss(1, 0.3), hiss(40), read_wave(SHORT)]))
    for flags in [
        ("-f", "wav"),
        ("-f", "wav", "-c:a", "adpcm_ima_wav"),
        ("-f", "mp3", "-q:a", "2"),
        ("-f", "flac"),
        ("-f", "ogg"),
        ("-f", "adts"),
    ]:
        data = subprocess.check_output(["ffmpeg", "-v", "error", "-i", source, *flags, "-"])
        assert 42000 < segments_of(puna, RANDOM_WHISPER, "-", *QUICK, input=data)[-1]["offsets"]["to"] < 44500, flags
    joined = subprocess.check_output(["cat", *[recode(tmp_path / "part.mp3")] * 3])
    assert 8000 < segments_of(puna, RANDOM_WHISPER, "-", *QUICK, input=joined)[-1]["offsets"]["to"] < 9500


def test_bad_files_are_named_and_the_others_are_done(puna, tmp_path):
    good = shutil.copy(SHORT, tmp_path / "good one.wav")
    plain = SHORT.read_bytes()
    contents = {
        "empty.wav": (b"", "is empty"),
        "text.mp3": (b"Dear diary,\n" * 100, "is not audio"),
        "header.wav": (plain[:44], "holds no samples"),
        "slow.wav": (plain[:24] + struct.pack("<I", 1) + plain[28:], "samples a second"),
        "list.m4a": (b"ffconcat version 1.0\nfile 'good one.wav'\n", "is not audio"),
    }
    causes = {"missing.wav": "No such file", "folder": "Is a directory", "mute.mkv": "has no sound track"}
    for name, (data, cause) in contents.items():
        (tmp_path / name).write_bytes(data)
        causes[name] = cause
    (tmp_path / "folder").mkdir()
    recode(tmp_path / "mute.mkv", "-f", "lavfi", "-i", "color=d=1:s=16x16", "-map", "1")
    _, log = transcribe(puna, RANDOM_WHISPER, *(tmp_path / name for name in causes), good, "-otxt", *QUICK, status=1)
    for name, cause in causes.items():
        assert re.search(f"error: .*{name}.*{cause}", log), log
    assert "8 of 9 files" in log and [path.name for path in tmp_path.glob("*.txt*")] == ["good one.wav.txt"]
    video = recode(tmp_path / "clip.webm")
    assert "need ffmpeg" in transcribe(puna, RANDOM_WHISPER, video, status=1, env={"PATH": str(tmp_path)})[1]


def test_damaged_models_are_refused(puna, tmp_path):
    whole = write_whisper_bin(RANDOM_WHISPER, tmp_path / "model.bin", "Q8_0").read_bytes()
    for data, cause in [
        (whole[:-10], "cut off"),
        (whole[:44] + struct.pack("<i", 7) + whole[48:], "early whisper.cpp"),
        (whole[:12] + struct.pack("<i", 64) + whole[16:], "should have the shape"),
    ]:
        (tmp_path / "model.bin").write_bytes(data)
        assert cause in transcribe(puna, tmp_path / "model.bin", SHORT, status=1)[1]
    assert "is no speech model" in transcribe(puna, FIXTURES / "llama", SHORT, status=1)[1]
    flags = (SHORT, "--vad", "-vm", tmp_path / "model.bin")
    assert "expected a Silero" in transcribe(puna, RANDOM_WHISPER, *flags, status=1)[1]
    for verb in ("run", "embed"):
        done = subprocess.run([puna, verb, RANDOM_WHISPER, "-p", "a"], capture_output=True, text=True, check=False)
        assert done.returncode == 1 and "use `puna transcribe`" in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "there is no audio"),
        ((SHORT, "-l", "klingon"), "a language that Whisper knows"),
        ((SHORT, "-l", "yue"), "does not know the language cantonese"),
        ((SHORT, "--vad"), "needs --vad-model"),
        ((SHORT, "-ac", "101"), "16 to 100"),
        ((SHORT, "-dtw", "large.v3"), "a model of this size"),
        ((SHORT, "--suppress-regex", "("), "a regular expression"),
        ((SHORT, "-owts"), "-ojf gives"),
    ],
)
def test_wrong_usage(puna, flags, cause):
    assert cause in transcribe(puna, RANDOM_WHISPER, *flags, status=2)[1]


def test_a_range_keeps_the_files_own_times(puna):
    segments = segments_of(puna, RANDOM_WHISPER, BOOK[0], "-ot", "3000", "-d", "2500", "-p", "2", "-fa", *QUICK)
    assert segments and all(3000 <= each["offsets"]["from"] <= each["offsets"]["to"] <= 5500 for each in segments)
    assert "before the offset" in transcribe(puna, RANDOM_WHISPER, SHORT, "-ot", "9000", status=1)[1]


def test_an_interrupt_leaves_no_file(puna, tmp_path):
    path = write_wave(tmp_path / "long.wav", np.tile(read_wave(SHORT), 600))
    with subprocess.Popen([puna, "transcribe", RANDOM_WHISPER, path, "-osrt"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 1 and list(tmp_path.iterdir()) == [path]


@pytest.mark.heavy
def test_one_clip_gives_the_same_words_in_each_format(puna, tiny, tmp_path):
    forms = {
        "deep.wav": ("-ar", "48000", "-ac", "2", "-c:a", "pcm_s24le"),
        "wide.wav": ("-ar", "44100", "-ac", "6"),
        "clip.mp3": ("-ar", "44100"),
        "clip.flac": ("-ar", "22050"),
        "clip.ogg": (),
        "clip.opus": (),
        "clip.webm": (),
        "clip.m4a": (),
        "film.mp4": ("-f", "lavfi", "-i", "color=d=3:s=16x16"),
    }
    files = [recode(tmp_path / name, *flags) for name, flags in forms.items()]
    transcribe(puna, tiny, shutil.copy(SHORT, tmp_path), *files, "-otxt")
    found = {path.name: " ".join(words_of(path.read_text())) for path in tmp_path.glob("*.txt")}
    assert len(found) == 10 and set(found.values()) == {"he was not an ill disposed young man"}, found


@pytest.mark.heavy
def test_silence_and_noise_give_no_text_but_quiet_and_short_speech_do(puna, tiny, tmp_path):
    hum = 0.2 * np.sin(np.arange(160000) * 0.03)
    knock = np.concatenate([hiss(3), hiss(0.3, 0.3) * np.exp(np.arange(4800) / -640), hiss(3)])
    for samples in [
        hiss(70),
        hiss(40, 0.003),
        hiss(10, 0.2),
        hum,
        knock,
        np.concatenate([hiss(5), hiss(5, 0.01), hiss(5)]),
    ]:
        assert transcribe(puna, tiny, write_wave(tmp_path / "none.wav", samples))[0] == ""
    quiet = write_wave(tmp_path / "quiet.wav", np.concatenate([read_wave(SHORT) / 300, hiss(20)]))
    assert SHORT_WORDS in text_of(segments_of(puna, tiny, quiet)).lower()
    word = write_wave(tmp_path / "word.wav", read_wave(SPHINX / "cards" / "004.wav")[:13000])
    assert words_of(text_of(segments_of(puna, tiny, word, "-l", "en"))) == ["five"]


@pytest.mark.heavy
def test_speech_between_long_pauses_keeps_its_words_and_times(puna, tiny, tmp_path):
    samples, spans = with_pauses(BOOK[:3], [31, 7, 95, 40], level=0.001)
    check_pauses(puna, tiny, write_wave(tmp_path / "pauses.wav", samples), BOOK[:3], spans, "-ojf")


@pytest.mark.heavy
def test_all_outputs_agree_and_subtitles_keep_their_limits(puna, tiny, tmp_path):
    first, second = read_wave(BOOK[0]), read_wave(BOOK[2])
    left = np.concatenate([first, hiss(5), second / 4])
    stereo = write_wave(tmp_path / "two.wav", left, np.concatenate([first / 4, hiss(5), second]))
    formats = ("-otxt", "-osrt", "-ovtt", "-olrc", "-ocsv", "-ojf", "--max-line-width", "24", "--max-cue-duration", "3")
    console, log = transcribe(puna, tiny, stereo, "-di", "-of", tmp_path / "out", "-pp", *formats)
    whole = json.loads((tmp_path / "out.json").read_text())
    segments = whole["transcription"]
    assert (segments[0]["speaker"], segments[-1]["speaker"]) == ("0", "1")
    assert whole["result"]["language"] == "en" and whole["model"]["type"] == "tiny"
    assert "auto-detected language: en" in log and "progress = 100%" in log
    for text in [console, *((tmp_path / f"out.{ending}").read_text() for ending in ("txt", "lrc", "csv"))]:
        assert all(segment["text"] in text for segment in segments)
    times = [token["offsets"][side] for each in segments for token in each["tokens"] for side in ("from", "to")]
    assert times == sorted(times)

    subtitles = re.sub(r"\(speaker .\) ", "", (tmp_path / "out.srt").read_text())
    cues = re.findall(r"\d+\n00:00:(\d\d,\d{3}) --> 00:00:(\d\d,\d{3})\n(.+?)\n\n", subtitles, re.DOTALL)
    assert " ".join(text for *_, text in cues).split() == text_of(segments).split()
    for start, end, text in cues:
        assert 0 < int(end.replace(",", "")) - int(start.replace(",", "")) <= 3000
        assert text.count("\n") <= 1 and max(map(len, text.splitlines())) <= 24
    read_back = subprocess.check_output(["ffmpeg", "-v", "error", "-i", tmp_path / "out.vtt", "-f", "srt", "-"])
    assert read_back.count(b" --> ") == len(cues)
