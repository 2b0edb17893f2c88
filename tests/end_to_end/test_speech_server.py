"""Transcription through OpenAI's routes and whisper-server's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
import requests
from model_runs import FIXTURES, download
from recordings import BOOK, RANDOM_WHISPER, SHORT, read_wave, segments_of, text_of, write_wave
from server_runs import HELLO, eventually


def send(server, path="/inference", status=200, audio=None, **fields):
    audio = SHORT.read_bytes() if audio is None else audio
    response = server.session.post(server.url + path, files={"file": ("a; b=c.wav", audio)}, data=fields, timeout=600)
    assert response.status_code == status, response.text
    return response


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(RANDOM_WHISPER, "--inference-path", "old/route", "--convert", "--no-fallback")


@pytest.mark.heavy
def test_the_official_client(serve):
    client = openai.OpenAI(base_url=serve(download("openai/whisper-tiny"), "-t", "2").url + "/v1", api_key="none")
    asked = {"model": "whisper-1", "file": SHORT}
    text = client.audio.transcriptions.create(**asked).text
    assert text.startswith("He was not an")
    verbose = client.audio.transcriptions.create(
        **asked, response_format="verbose_json", timestamp_granularities=["word", "segment"], language="en"
    )
    openai.types.audio.TranscriptionVerbose.model_validate(verbose.to_dict())
    assert (verbose.text, verbose.language, verbose.duration) == (text, "english", 2.99)
    assert [word.word for word in verbose.words] == text.split() and 2.5 < verbose.words[-1].end <= 2.99
    *deltas, done = client.audio.transcriptions.create(**asked, stream=True)
    assert "".join(event.delta for event in deltas) == done.text == text
    assert client.audio.transcriptions.create(**asked, response_format="srt").startswith("1\n00:00:00,")
    assert "young man" in client.audio.translations.create(**asked, response_format="text")
    with pytest.raises(openai.BadRequestError, match="is not audio"):
        client.audio.transcriptions.create(model="whisper-1", file=("notes.txt", b"no sound"))


def test_clients_in_a_crowd_get_what_the_command_gives(puna, server):
    def ask(clip):
        return send(server, "/v1/audio/transcriptions", audio=clip.read_bytes(), beam_size=3).json()["text"]

    expected = [text_of(segments_of(puna, RANDOM_WHISPER, clip, "-bs", "3", "-nf")).strip() for clip in BOOK]
    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(ask, BOOK * 2)) == expected * 2


def test_whisper_servers_fields_and_shapes(server):
    whole = send(server, response_format="verbose_json", language="German", temperature="0.0\n", unknown="x").json()
    assert whole["language"] == "german" and whole["detected_language_probability"] > 0 and "words" not in whole
    assert whole["text"] == "".join(segment["text"] + "\n" for segment in whole["segments"])
    assert all(each["text"] == "".join(word["word"] for word in each["words"]) for each in whole["segments"])
    assert send(server, "/old/route", language="de").json() == {"text": whole["text"]}
    assert send(server, response_format="vtt").text.startswith("WEBVTT\n\n00:00:0")
    # Nothing is carried over, not even the language.
    silence = send(server, audio=SHORT.read_bytes()[:44] + bytes(64000), response_format="verbose_json").json()
    assert (silence["text"], silence["language"], silence["segments"]) == ("", "english", [])


def test_bad_requests_name_their_cause(server, serve):
    assert "beam_size: " in send(server, status=400, beam_size="99").json()["error"]
    assert "--vad-model" in send(server, status=400, vad="true").json()["error"]
    error = send(server, "/v1/audio/translations", 400, audio=b"").json()["error"]
    assert error["message"] == '"a; b=c.wav" is empty'
    assert "multipart/form-data" in server.post("/inference", 400, file="a.wav")["error"]
    head = b'--x\r\nContent-Disposition: form-data; name="model"\r\n\r\n'
    for body, cause in [
        (b"", "ends before"),
        (head + b"abc", "ends before"),
        (head + b"abc\r\n--x--", "no field named file"),
        (b"--x\r\nabc\r\n--x--", "no end to its headers"),
        ((head + b"\r\n") * 300, "more than 256 parts"),
    ]:
        headers = {"Content-Type": 'Multipart/Form-Data; Boundary="x"'}
        assert cause in server.session.post(server.url + "/inference", body, headers=headers).json()["error"]
    assert "only transcribes" in server.post("/v1/chat/completions", 501, messages=HELLO)["error"]["message"]
    assert server.get("/props")["modalities"] and server.get("/v1/models")["data"]
    assert "does not transcribe" in send(serve(FIXTURES / "llama"), status=501).json()["error"]


def test_a_client_that_leaves_ends_its_work(serve, tmp_path):
    server = serve(RANDOM_WHISPER, "-np", "1")
    audio = write_wave(tmp_path / "long.wav", np.tile(read_wave(SHORT), 600)).read_bytes()
    form = {"stream": "true", "beam_size": "16", "best_of": "16", "temperature_inc": "0.02"}
    url = server.url + "/v1/audio/transcriptions"
    with requests.post(url, files={"file": audio}, data=form, stream=True, timeout=600) as response:
        assert next(response.iter_lines()).startswith((b"data: ", b": ping"))
    assert send(server).json()["text"]
    eventually(lambda: server.metric("requests_processing") == 0)
