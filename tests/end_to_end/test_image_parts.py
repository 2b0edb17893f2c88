"""Images in each dialect of the server, through the official clients."""

import base64
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from mock_hub import MockHub
from model_runs import FIXTURES, SIGHTED
from test_clients import anthropic_client, openai_client

CHAT = "/v1/chat/completions"
FLAGS = ("--temp", "0", "--ignore-eos", "-n", "12")
WIDE, TALL = (base64.b64encode((SIGHTED / name).read_bytes()).decode() for name in ("wide.png", "tall.jpg"))
QUESTION = {"type": "text", "text": "What is it?"}


def asking(*urls, question=QUESTION):
    return [
        {"role": "user", "content": [*({"type": "image_url", "image_url": {"url": url}} for url in urls), question]}
    ]


def answer(server, *urls):
    return server.post(CHAT, messages=asking(*urls))["choices"][0]["message"]["content"]


def refusal(server, *urls):
    return server.post(CHAT, 400, messages=asking(*urls))["error"]["message"]


def block(data):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(SIGHTED / "qwen3-vl", *FLAGS)


def test_every_dialect_sees_the_same(server):
    url = f"data:image/png;base64,{WIDE}"
    openai, claude = openai_client(server), anthropic_client(server)
    seen = openai.chat.completions.create(model="any", messages=asking(url))
    text = seen.choices[0].message.content
    assert text == answer(server, WIDE) != answer(server, TALL)
    parts = [{"type": "input_image", "image_url": url}, {"type": "input_text", "text": QUESTION["text"]}]
    assert openai.responses.create(model="any", input=[{"role": "user", "content": parts}]).output_text == text
    request = {"model": "any", "messages": [{"role": "user", "content": [block(WIDE), QUESTION]}]}
    assert claude.messages.create(max_tokens=12, **request).content[0].text == text
    assert claude.messages.count_tokens(**request).input_tokens == seen.usage.prompt_tokens
    assert server.get("/props")["modalities"]["vision"]


def test_an_image_in_a_tools_result_reaches_the_model(server):
    def reply(data):
        call = {"type": "tool_use", "id": "1", "name": "look", "input": {}}
        result = {"type": "tool_result", "tool_use_id": "1", "content": [block(data)]}
        turns = [("user", "Look."), ("assistant", [call]), ("user", [result])]
        messages = [{"role": role, "content": content} for role, content in turns]
        return anthropic_client(server).messages.create(model="any", max_tokens=12, messages=messages).content[0].text

    def scores(data):
        messages = [{"role": "user", "content": "Look."}, asking(data)[0] | {"role": "tool", "tool_call_id": "1"}]
        return server.post(CHAT, messages=messages, logprobs=True)["choices"][0]["logprobs"]

    assert reply(WIDE) != reply(TALL)
    assert scores(WIDE) == scores(WIDE) != scores(TALL)


def test_many_clients_each_get_the_answer_to_their_own_images(server):
    pairs = [(first, second) for first in (WIDE, TALL) for second in (WIDE, TALL)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda pair: answer(server, *pair), 2 * pairs))
    alone = [server.post(CHAT, messages=asking(*pair), cache_prompt=False) for pair in pairs]
    assert together == 2 * [reply["choices"][0]["message"]["content"] for reply in alone]


def test_another_question_pays_only_for_its_words_even_after_a_restart(serve, tmp_path):
    def computed(server, question):
        reply = server.post(CHAT, messages=asking(TALL, question={"type": "text", "text": question}))
        return reply["timings"]["prompt_n"]

    def start(*flags):
        return serve(SIGHTED / "qwen35", *FLAGS, "--slot-save-path", tmp_path, *flags)

    first = start()
    whole = computed(first, "a")
    words = computed(first, "b")
    assert whole - words > 50
    first.stop()
    second = start()
    assert computed(second, "c") == words
    second.stop()
    assert start("--no-mmproj").post(CHAT, messages=[{"role": "user", "content": "Hello"}])["choices"]


def test_files_and_addresses_need_their_flags(server, serve, tmp_path):
    hub = MockHub()
    try:
        url = hub.add_file("a photo.png", base64.b64decode(WIDE))
        assert "--media-urls" in refusal(server, url) and not hub.requests
        assert "--media-path" in refusal(server, f"file://{SIGHTED}/wide.png")

        (tmp_path / "media").mkdir()
        for name in ("media/a photo.png", "outside.png"):
            shutil.copy(SIGHTED / "wide.png", tmp_path / name)
        (tmp_path / "media/link.png").symlink_to(tmp_path / "outside.png")
        allowing = serve(SIGHTED / "qwen3-vl", *FLAGS, "--media-urls", "--media-path", tmp_path / "media")
        assert {answer(allowing, each) for each in (url, "file://a photo.png", "file://a%20photo.png")} == {
            answer(server, WIDE)
        }
        for name in ("../outside.png", "%2e%2e/outside.png", tmp_path / "outside.png", "link.png", "missing.png", ""):
            assert "has no file" in refusal(allowing, f"file://{name}")
        assert "404" in refusal(allowing, f"{hub.files_url}/missing.png")
    finally:
        hub.close()


def test_a_bad_image_is_named(server, serve):
    assert "messages[0].content[1].image_url.url: expected base64" in refusal(server, WIDE, "not base64!")
    assert "is empty" in refusal(server, "data:image/png;base64,")
    assert "messages[0].content[0] as PNG" in refusal(server, WIDE[:800])
    assert (
        "only a user's" in server.post(CHAT, 400, messages=[asking(WIDE)[0] | {"role": "system"}])["error"]["message"]
    )
    assert "context" in refusal(server, *30 * [TALL])
    assert "takes only text" in refusal(serve(FIXTURES / "llama"), WIDE)


@pytest.mark.parametrize(
    ("model", "template", "shown"),
    [
        ("qwen35", "Qwen3.5-4B.jinja", "user\n<|vision_start|><|image_pad|><|vision_end|>What is it?<|im_end|>"),
        ("gemma4-small", "google-gemma-4-31B-it.jinja", "<|image|>"),
        ("qwen35", "Qwen-Qwen3-0.6B.jinja", "user\n<__media__>What is it?<|im_end|>"),
    ],
)
def test_published_templates_place_images_of_users_and_tools(serve, outside_data, model, template, shown):
    flags = ("--chat-template-file", outside_data / "chat-templates" / template, "-c", "2048")
    server = serve(SIGHTED / model, *FLAGS, *flags)
    assert shown in server.post("/apply-template", messages=asking(WIDE))["prompt"]
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    history = [*asking(WIDE), {"role": "assistant", "tool_calls": [call]}]
    replies = [
        server.post(CHAT, messages=[*history, asking(data)[0] | {"role": "tool", "tool_call_id": "1"}], logprobs=True)
        for data in (WIDE, TALL)
    ]
    assert replies[0]["choices"][0]["logprobs"] != replies[1]["choices"][0]["logprobs"]
