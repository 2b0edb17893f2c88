"""Images, audio and text files in a message."""

import base64
import io

import numpy as np
import pytest
from model_runs import SIGHTED
from PIL import Image
from playwright.sync_api import expect
from recordings import RATE, write_wave

PICTURE = SIGHTED / "wide.png"


def made(name, kind, data):
    return {"name": name, "mimeType": kind, "buffer": data}


@pytest.fixture
def sound(tmp_path):
    write_wave(tmp_path / "note.wav", 0.3 * np.sin(np.arange(RATE) / 8))
    return tmp_path / "note.wav"


@pytest.mark.short
def test_an_image_goes_to_a_model_that_sees(chat):
    chat.configure({"Most tokens": "4"})
    chat.attach(PICTURE)
    expect(chat.page.get_by_alt_text("wide.png")).to_be_visible()
    chat.start("What is it?")
    expect(chat.notices).to_contain_text("brief cannot see images")
    chat.picker.select_option("sighted")
    image, text = chat.answered(chat.button("Send").click)["messages"][0]["content"]
    assert base64.b64decode(image["image_url"]["url"].split(",")[1]) == PICTURE.read_bytes()
    assert text == {"type": "text", "text": "What is it?"}
    expect(chat.reply.locator(".facts")).to_contain_text("4 tokens")
    chat.reload()
    expect(chat.questions.get_by_alt_text("wide.png")).to_have_js_property("naturalWidth", Image.open(PICTURE).width)

    chat.button("Edit", chat.questions).click()
    chat.button("Remove wide.png").click()
    assert chat.answered(chat.button("Send again").click)["messages"][0]["content"] == "What is it?"


def test_a_gif_is_converted_for_the_server(chat):
    Image.open(PICTURE).save(gif := io.BytesIO(), "GIF")
    chat.configure({"Most tokens": "4"})
    chat.picker.select_option("sighted")
    chat.attach(made("moving.gif", "image/gif", gif.getvalue()))
    expect(chat.page.get_by_alt_text("moving.gif")).to_be_visible()
    assert chat.say("")["messages"][0]["content"][0]["image_url"]["url"].startswith("data:image/png")
    expect(chat.reply.locator(".facts")).to_contain_text("4 tokens")


@pytest.mark.short
def test_audio_joins_the_message_as_its_transcript(chat, sound):
    with chat.page.expect_response("**/v1/audio/transcriptions") as heard:
        chat.attach(sound)
    expect(chat.page.get_by_text("Transcript of note.wav")).to_be_visible()
    content = chat.say("Sum it up")["messages"][0]["content"]
    assert content == f"Transcript of note.wav:\n{heard.value.json()['text']}\n\nSum it up"


def test_audio_without_a_speech_model(visit, serve, models, sound):
    chat = visit(serve(models / "brief").url)
    chat.attach(sound)
    expect(chat.notices).to_contain_text("note.wav was not attached: this server has no speech model")


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (made("a.png", "image/png", b"no image"), "cannot read this image"),
        (made("a.wav", "audio/wav", b"no sound"), "is not audio"),
        (made("a.pdf", "application/pdf", b"%PDF\0\xff"), "not an image, audio or UTF-8 text"),
        (made("a.txt", "text/plain", b"a" * (4 * 2**20 + 1)), "larger than 4.0 MiB"),
    ],
    ids=["image", "audio", "binary", "large"],
)
def test_a_bad_file_is_refused_with_the_reason(chat, file, reason):
    chat.attach(file)
    expect(chat.notices).to_contain_text(reason)
    expect(chat.page.locator(".chip")).to_have_count(0)


def test_files_are_pasted_dropped_and_removed(chat):
    chat.prompt.evaluate("""(prompt) => {
        const holding = (name) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([`in ${name}`], name));
            return transfer;
        };
        prompt.dispatchEvent(new ClipboardEvent("paste", {clipboardData: holding("a.c")}));
        for (const name of ["b.c", "c.c"]) {
            prompt.dispatchEvent(new DragEvent("drop", {dataTransfer: holding(name), bubbles: true}));
        }
    }""")
    expect(chat.page.locator(".chip summary")).to_have_count(3)
    chat.button("Remove b.c").click()
    assert chat.say("")["messages"][0]["content"] == "File a.c:\nin a.c\n\nFile c.c:\nin c.c"
