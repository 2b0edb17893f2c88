"""Settings, models, keys and the live view."""

import json
import re

import pytest
from chat_page import LAN_NAME
from playwright.sync_api import expect


def test_only_what_is_set_is_sent(chat):
    assert set(chat.say("One")) == {"model", "messages", "stream", "timings_per_token", "return_progress"}
    chat.button("Settings").click()
    chat.page.get_by_label("More request fields").fill("[1]")
    chat.button("Done").click()
    expect(chat.page.get_by_role("dialog")).to_be_visible()
    chat.page.get_by_label("More request fields").fill('{"top_n_sigma": 2}')
    chat.page.get_by_role("combobox", name="Reasoning").select_option("Off")
    chat.button("Done").click()
    chat.configure({"System message": "Be brief.", "Temperature": "0", "Top p": "0.5"})
    chat.reload()
    request = chat.say("Two")
    assert request["messages"][0] == {"role": "system", "content": "Be brief."}
    assert (request["temperature"], request["top_p"], request["top_n_sigma"]) == (0, 0.5, 2)
    assert request["chat_template_kwargs"] == {"enable_thinking": False}
    expect(chat.reply).to_contain_text("Hello there.")


@pytest.mark.short
def test_a_prefix_a_key_and_first_settings(visit, serve, models):
    config = {"systemMessage": "Be kind.", "temperature": 0.25, "theme": "dark", "top_k": "many", "unknown": 1}
    flags = ("--api-prefix", "/a/b", "--api-key", "sesame", "--ui-config", json.dumps(config))
    origin = re.match(r"http://[^/]+", serve(models / "brief", *flags).url)[0].replace("127.0.0.1", LAN_NAME)
    chat = visit(origin + "/a/b")
    key = chat.page.get_by_label("Key", exact=True)
    key.fill("wrong")
    key.press("Enter")
    expect(chat.page.get_by_role("dialog")).to_contain_text("did not accept")
    key.fill("sesame")
    key.press("Enter")
    request = chat.say("Hello")
    expect(chat.reply).to_contain_text("Hello there.")
    assert (request["messages"][0]["content"], request["temperature"]) == ("Be kind.", 0.25) and "top_k" not in request
    expect(chat.page.locator("html")).to_have_css("color-scheme", "dark")

    chat.configure({"Temperature": ""})
    chat.reload()
    assert "temperature" not in chat.say("Again")
    chat.button("Settings").click()
    chat.button("Reset").click()
    expect(chat.page.get_by_label("Temperature")).to_have_value("0.25")
    chat.button("Forget the API key").click()
    expect(chat.notices).to_contain_text("needs an API key")
    chat.start("Once more")
    key.fill("sesame")
    key.press("Enter")
    expect(chat.reply).to_contain_text("Hello there.")


def test_a_name_that_the_server_does_not_trust(visit, router):
    chat = visit(router.url.replace("127.0.0.1", LAN_NAME))
    expect(chat.page.get_by_role("alert")).to_contain_text("may not use this server; --cors-origins allows it")


def test_the_picker_lists_chat_models_and_loads_one(visit, serve, models):
    chat = visit(serve("--models-dir", models, "--no-models-autoload").url)
    expect(chat.picker.locator("option")).to_have_text(
        ["brief", "broken", "coder", "markup", "nested", "sighted · sees", "writer"]
    )
    chat.picker.select_option("writer")
    expect(chat.page.locator("#model-status")).to_have_text("unloaded")
    chat.say("Hello")
    expect(chat.reply).to_contain_text("A greeting")
    expect(chat.page.locator("#model-status")).to_have_text("loaded")
    chat.reload()
    expect(chat.picker).to_have_value("writer")


def test_a_model_that_fails_to_load(chat):
    chat.picker.select_option("broken")
    chat.say("Hello")
    expect(chat.reply.locator(".error")).to_contain_text("failed to load")
    expect(chat.page.locator("#model-status")).to_have_text("failed")


def test_a_server_with_no_chat_model(visit, serve, models):
    chat = visit(serve(models / "whisper").url)
    expect(chat.page.get_by_text("No model here chats. Attach audio")).to_be_visible()
    chat.start("Hello")
    expect(chat.notices).to_contain_text("no chat model")


@pytest.mark.short
def test_the_live_view_has_the_servers_figures(visit, serve, models):
    server = serve(models / "brief")
    chat = visit(server.url)
    chat.say("A question that is long enough to be worth keeping in the cache")
    chat.say("Another")
    [model] = server.get("/activity")["models"]
    hits = int(100 * model["cached_tokens"] / (model["cached_tokens"] + model["prompt_tokens"]) + 0.5)
    assert hits > 0
    expect(chat.page.locator("#cache")).to_have_text(f"{hits}%")
    expect(chat.page.locator("#memory")).to_have_text(re.compile(r"[\d.]+ [KM]iB"))
    chat.page.locator("#open-activity").click()
    cells = [model["id"], "loaded", "0", "0", re.compile("iB"), str(model["generated_tokens"]), f"{hits}%"]
    expect(chat.page.get_by_role("cell")).to_have_text(cells)
    chat.button("Close").click()
    server.stop()
    expect(chat.notices).to_contain_text("cannot be reached")
    expect(chat.page.locator("#cache")).to_have_text("–")
