"""Writing, reading, stopping, editing and retrying."""

import re

import pytest
from chat_page import CHAT, CODE, LAN_NAME, MARKUP
from playwright.sync_api import expect
from server_runs import eventually

ENDLESS = {"More request fields": '{"ignore_eos": true}'}


def texts(request):
    return [message["content"] for message in request["messages"]]


@pytest.mark.short
def test_markdown_with_folded_reasoning_and_code_to_copy(chat):
    chat.picker.select_option("writer")
    chat.say("Greet me")
    reply = chat.reply
    expect(reply.get_by_role("heading")).to_have_text("A greeting")
    expect(reply.locator("strong")).to_have_text("short")
    expect(reply.locator("ol")).to_have_attribute("start", "3")
    expect(reply.get_by_role("cell")).to_have_text(["Ada", "3", "Grace", "5"])
    expect(reply.locator("blockquote")).to_have_text("Ünïcödé stays whole.")
    expect(reply.locator(".facts")).to_have_text(
        re.compile(r"writer · \d+ tokens · [\d.]+ tokens/s · \d+ of \d+ cached")
    )

    expect(reply.get_by_text("They want a")).to_be_hidden()
    reply.get_by_text("Reasoning").click()
    expect(reply.get_by_text("They want a greeting")).to_be_visible()

    chat.button("Copy the code").click()
    assert chat.page.evaluate("navigator.clipboard.readText()") == CODE
    chat.button("Copy", reply).click()
    assert chat.page.evaluate("navigator.clipboard.readText()").startswith("## A greeting\n")
    assert "They want" in chat.say("Again")["messages"][1]["reasoning_content"]


@pytest.mark.short
def test_script_tags_and_other_markup_stay_text(chat):
    chat.picker.select_option("markup")
    chat.say(MARKUP[0] + "**plain**")
    for _ in ("as it came", "as it was stored"):
        for piece in MARKUP:
            expect(chat.reply).to_contain_text(piece)
        expect(chat.questions).to_have_text(MARKUP[0] + "**plain**")
        expect(chat.titles).to_have_text([MARKUP[0] + "**plain**"])
        expect(chat.page.locator("#thread").locator("script, img, iframe, style, b, strong")).to_have_count(0)
        links = chat.reply.locator("a").evaluate_all("(links) => links.map((a) => [a.text, a.href, a.rel])")
        assert links == [
            ["mail", "mailto:ada@example.invalid", "noopener noreferrer"],
            ["picture", "https://example.invalid/secret.png", "noopener noreferrer"],
        ]
        assert chat.page.evaluate("window.ran") is None
        chat.reload()


def test_markdown_too_deep_to_parse_is_shown_as_it_is(chat):
    chat.picker.select_option("nested")
    chat.say("Go")
    expect(chat.reply.locator(".plain")).to_contain_text(">>> deep")


@pytest.mark.short
def test_a_reply_streams_until_it_is_stopped(chat, router):
    chat.configure(ENDLESS)
    chat.start("Go on")
    expect(chat.reply).to_contain_text("Hello there.")
    expect(chat.reply).to_have_attribute("aria-busy", "true")
    expect(chat.page.locator("#queue")).to_have_text("1 running, 0 waiting")
    expect(chat.page.locator("#speed")).to_have_text(re.compile(r"^[1-9]"))
    chat.prompt.fill("Too soon")
    chat.prompt.press("Enter")
    expect(chat.notices).to_contain_text("Wait for the reply")
    chat.button("Stop").click()
    expect(chat.reply.locator(".note")).to_have_text("Stopped")
    expect(chat.prompt).to_have_value("Too soon")
    eventually(lambda: not any(model["running"] for model in router.get("/activity")["models"]))
    chat.reload()
    expect(chat.reply).to_contain_text("Hello there.")


def test_code_can_be_copied_while_it_grows(chat):
    chat.picker.select_option("coder")
    chat.configure(ENDLESS)
    chat.start("Go on")
    button = chat.button("Copy the code").element_handle()
    earlier = chat.reply.locator("code").text_content()
    expect(chat.reply.locator("code")).not_to_have_text(earlier)
    button.press("Enter")
    assert chat.page.evaluate("navigator.clipboard.readText()").startswith(earlier)


def test_a_tab_that_closes_leaves_its_reply_so_far(chat, visit):
    chat.configure(ENDLESS)
    chat.start("Go on")
    expect(chat.reply).to_contain_text("Hello there.")
    other = visit(chat.page.url, beside=chat)
    expect(other.reply).to_contain_text("Hello there.")
    chat.page.close()
    other.reload()
    expect(other.reply).to_contain_text("Hello there.")
    expect(other.reply.locator(".note")).to_have_text("Unfinished")


def test_a_reply_goes_on_behind_another_conversation(chat):
    chat.configure(ENDLESS)
    chat.start("Long")
    expect(chat.reply).to_contain_text("Hello there.")
    chat.button("New chat").click()
    chat.configure({"More request fields": ""})
    assert texts(chat.say("Short")) == ["Short"]
    chat.titles.filter(has_text="Long").click()
    expect(chat.reply).to_have_attribute("aria-busy", "true")
    chat.page.keyboard.press("Escape")
    expect(chat.reply.locator(".note")).to_have_text("Stopped")


def test_the_page_follows_a_reply_until_the_visitor_scrolls_back(chat):
    chat.picker.select_option("writer")
    for _ in range(3):
        chat.say("More")
    expect(chat.button("Retry", chat.reply)).to_be_in_viewport()
    chat.page.locator("#scroller").press("Home")
    expect(chat.questions.first).to_be_in_viewport()
    chat.button("Go to the end").click()
    expect(chat.button("Retry", chat.reply)).to_be_in_viewport()


@pytest.mark.short
def test_edits_and_retries_keep_the_earlier_versions(chat):
    chat.say("One")
    chat.say("Two")
    chat.picker.select_option("writer")
    request = chat.answered(chat.button("Retry", chat.reply).click)
    assert (request["model"], texts(request)) == ("writer", ["One", "Hello there.", "Two"])
    expect(chat.reply.locator(".place")).to_have_text("2 / 2")

    chat.button("Edit", chat.questions.first).click()
    chat.page.get_by_label("Edited message").fill("Uno")
    assert texts(chat.answered(chat.button("Send again").click)) == ["Uno"]
    chat.reload()
    expect(chat.questions.locator(".bubble")).to_have_text(["Uno"])
    chat.button("Earlier version").click()
    expect(chat.questions.locator(".bubble")).to_have_text(["One", "Two"])
    chat.button("Earlier version", chat.reply).click()
    expect(chat.reply).to_contain_text("Hello there.")

    chat.button("Edit", chat.reply).click()
    chat.page.get_by_label("Edited message").fill("Good day.")
    chat.button("Save").click()
    assert texts(chat.say("Three")) == ["One", "Hello there.", "Two", "Good day.", "Three"]


def test_a_refusal_is_shown_and_leaves_no_empty_turn(chat):
    chat.configure({"More request fields": '{"top_p": "high"}'})
    chat.say("One")
    expect(chat.reply.locator(".error")).to_contain_text("top_p")
    chat.configure({"More request fields": "", "Most tokens": "1"})
    assert texts(chat.say("Two")) == ["One\n\nTwo"]
    expect(chat.reply.locator(".note")).to_contain_text("Cut off")


@pytest.mark.parametrize(
    ("ending", "message"), [("", "connection was lost"), ('data: {"error": {"message": "it broke"}}\n\n', "it broke")]
)
def test_a_broken_stream_keeps_its_text(chat, ending, message):
    body = ': ping\n\ndata: {"choices": [{"delta": {"content": "Half"}}]}\n\n' + ending
    chat.page.route(CHAT, lambda route: route.fulfill(content_type="text/event-stream", body=body))
    chat.say("Hello")
    expect(chat.reply.locator(".markdown")).to_have_text("Half")
    expect(chat.reply.locator(".error")).to_contain_text(message)


def test_copying_and_history_over_plain_http(visit, serve, models):
    url = serve(models / "writer", "--cors-origins", "*").url.replace("127.0.0.1", LAN_NAME)
    chat = visit(url)
    assert chat.page.evaluate("[navigator.clipboard, crypto.randomUUID]") == [None, None]
    chat.say("Greet me")
    chat.reload()
    chat.button("Copy the code").click()
    chat.prompt.press("Control+v")
    expect(chat.prompt).to_have_value(CODE)
