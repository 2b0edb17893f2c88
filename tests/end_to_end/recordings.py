"""Speech for the tests, from Debian's pocketsphinx-testdata, and ways to judge a transcript."""

import json
import re
import subprocess
import wave
from pathlib import Path

import numpy as np

RATE = 16000
RANDOM_WHISPER = Path(__file__).resolve().parents[1] / "speech" / "whisper"
SPHINX = Path("/usr/share/pocketsphinx/test/data")
BOOK = sorted((SPHINX / "librivox").glob("*.wav"))
SHORT = SPHINX / "librivox" / "sense_and_sensibility_01_austen_64kb-0880.wav"


def spoken_texts():
    """What is said in each file, by its path."""
    texts = {}
    for listing in [SPHINX / "librivox" / "transcription", SPHINX / "cards" / "cards.transcription"]:
        for text, name in re.findall(r"<s> (.*) </s> \((.*)\)", listing.read_text()):
            texts[listing.with_name(f"{name}.wav")] = text
    return texts


def read_wave(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 32768


def write_wave(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        file.writeframes((np.stack(channels, 1).clip(-1, 1) * 32767).round().astype(np.int16).tobytes())
    return path


def hiss(seconds, level=0.0):
    return np.random.default_rng(0).normal(0, level, round(seconds * RATE))


def with_pauses(clips, pauses, level=0.0):
    """Each clip follows its pause, and a last pause ends it. Also gives the seconds at which the clips lie."""
    parts, spans = [], []
    for clip, pause in zip(clips, pauses, strict=False):
        parts.append(hiss(pause))
        start = sum(map(len, parts))
        parts.append(read_wave(clip))
        spans.append((start / RATE, sum(map(len, parts)) / RATE))
    samples = np.concatenate([*parts, hiss(pauses[-1])])
    return samples + hiss(len(samples) / RATE, level), spans


def words_of(text):
    spelled = {"mr": "mister", "10": "ten", "4": "four", "5": "five", "7": "seven", "8": "eight"}
    return [spelled.get(word, word) for word in re.findall(r"[\w']+", text.lower())]


def word_errors(wanted, found):
    wanted, found = words_of(wanted), words_of(found)
    costs = list(range(len(found) + 1))
    for word in wanted:
        last, costs = costs, [costs[0] + 1]
        for index, other in enumerate(found):
            costs.append(min(last[index] + (word != other), last[index + 1] + 1, costs[-1] + 1))
    return costs[-1]


def transcribe(puna, model, *arguments, status=0, **options):
    done = subprocess.run([puna, "transcribe", "-m", model, *arguments], capture_output=True, check=False, **options)
    assert done.returncode == status, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def segments_of(puna, model, *arguments, **options):
    return json.loads(transcribe(puna, model, "-of", "-", "-oj", *arguments, **options)[0])["transcription"]


def text_of(segments):
    return "".join(segment["text"] for segment in segments)


def check_pauses(puna, model, path, clips, spans, *flags):
    """Each clip has about its words, within its own time, and there is no other text."""
    segments, texts = segments_of(puna, model, path, *flags), spoken_texts()
    found = [
        [
            each
            for each in segments
            if start - 0.5 <= each["offsets"]["from"] / 1000 <= each["offsets"]["to"] / 1000 <= end + 0.5
        ]
        for start, end in spans
    ]
    assert sum(map(len, found)) == len(segments), segments
    errors = [word_errors(texts[clip], text_of(own)) for clip, own in zip(clips, found, strict=True)]
    for clip, count, own in zip(clips, errors, found, strict=True):
        assert count <= 0.5 * len(words_of(texts[clip])), own
    return sum(errors) / sum(len(words_of(texts[clip])) for clip in clips)
