"""The official OpenAI and Anthropic clients against the server."""

import anthropic
import numpy as np
import openai
import pytest
from model_runs import EMBEDDERS, FIXTURES, REAL_MODELS, download
from safetensors.numpy import load_file
from scripted_model import ANSWER, REASONING, THINKER, write_scripted_model
from server_runs import HELLO

ASK = {"model": "any", "messages": HELLO}


def openai_client(server, key="key"):
    return openai.OpenAI(base_url=server.url + "/v1", api_key=key, max_retries=0)


def anthropic_client(server, key="key"):
    return anthropic.Anthropic(base_url=server.url, api_key=key, max_retries=0)


@pytest.fixture(scope="module")
def tiny(serve_module):
    return serve_module(FIXTURES / "llama", "--alias", "tiny,other", "--api-key", "first,key")


@pytest.fixture(scope="module")
def thinker(serve_module, tmp_path_factory):
    return serve_module(write_scripted_model(tmp_path_factory.mktemp("models") / "thinker", THINKER))


@pytest.mark.heavy
def test_a_real_model_answers_in_every_dialect(serve):
    server = serve(download(REAL_MODELS[0]), "--temp", "0")
    question = [{"role": "user", "content": "What is the capital of France?"}]
    answer = "The capital of France is Paris."  # transformers' greedy search
    chat, claude = openai_client(server), anthropic_client(server)
    assert chat.chat.completions.create(model="any", messages=question).choices[0].message.content == answer
    with chat.chat.completions.stream(model="any", messages=question) as stream:
        assert stream.get_final_completion().choices[0].message.content == answer
    assert chat.responses.create(model="any", input=question).output_text == answer
    with chat.responses.stream(model="any", input=question[0]["content"]) as stream:
        assert stream.get_final_response().output_text == answer
    assert claude.messages.create(model="any", messages=question, max_tokens=50).content[0].text == answer
    with claude.messages.stream(model="any", messages=question, max_tokens=50) as stream:
        assert "".join(stream.text_stream) == answer
    begun = [*question, {"role": "assistant", "content": "The capital of"}]
    assert claude.messages.create(model="any", messages=begun, max_tokens=50).content[0].text == " France is Paris."


def test_chat_streams_add_up_to_the_whole(tiny):
    chat = openai_client(tiny).chat.completions
    request = ASK | {"n": 3, "seed": 4, "max_completion_tokens": 40, "logprobs": True, "top_logprobs": 2, "user": "u"}
    request["extra_body"] = {"ignore_eos": True, "top_k": 100}
    whole = chat.create(**request)
    chunks = list(chat.create(**request, stream=True, stream_options={"include_usage": True}))
    for answer in [whole, *chunks]:
        type(answer).model_validate(answer.to_dict())
    assert len({choice.message.content for choice in whole.choices}) == 3
    for choice in whole.choices:
        parts = [part for chunk in chunks for part in chunk.choices if part.index == choice.index]
        assert "".join(part.delta.content or "" for part in parts) == choice.message.content
        assert [entry for part in parts if part.logprobs for entry in part.logprobs.content] == choice.logprobs.content
        assert (parts[0].delta.role, parts[-1].finish_reason, choice.finish_reason) == ("assistant", "length", "length")
    assert (whole.model, whole.usage.completion_tokens) == ("tiny", 120)
    assert chunks[-1].usage.total_tokens == whole.usage.total_tokens
    assert chunks[-1].usage.prompt_tokens_details.cached_tokens == whole.usage.prompt_tokens - 1


def test_echo_scores_the_prompt_as_transformers_does(tiny):
    completions = openai_client(tiny).completions
    expected = load_file(FIXTURES / "llama" / "expected.safetensors")
    tokens = expected["tokens"].astype(int).tolist()
    request = {"model": "any", "prompt": [tokens, tokens[:5]], "echo": True, "logprobs": 272}
    scores = completions.create(**request, max_tokens=0).choices[0].logprobs
    assert len(scores.tokens) == len(scores.text_offset) == len(tokens)
    assert scores.token_logprobs[0] is None and scores.top_logprobs[0] is None
    # The stored logits are those of every fourth token, and tokens 0, 4 and 8 are these characters.
    found = np.array([[row["%"] - row["!"], row[")"] - row["!"]] for row in scores.top_logprobs[1:]])
    assert np.abs(found - (expected["logits"][:-1, 1:3] - expected["logits"][:-1, :1])).max() < 0.02
    assert scores.token_logprobs[1:] == [
        row[token] for row, token in zip(scores.top_logprobs[1:], scores.tokens[1:], strict=True)
    ]

    request |= {"logprobs": 1, "max_tokens": 9, "seed": 1}
    whole = completions.create(**request).choices[1]
    parts = [chunk.choices[0] for chunk in completions.create(**request, stream=True) if chunk.choices[0].index == 1]
    assert "".join(part.text for part in parts) == whole.text
    assert [
        value for part in parts if part.logprobs for value in part.logprobs.token_logprobs
    ] == whole.logprobs.token_logprobs


@pytest.mark.parametrize(
    ("extra", "reasoning", "content"),
    [
        ({}, REASONING, ANSWER),
        ({"stop": "STOP"}, REASONING, "Yes, it is so. "),
        ({"max_tokens": 2}, "Is 1 <", ""),
        ({"reasoning_format": "none"}, "", "".join(THINKER)),
        ({"reasoning_format": "deepseek-legacy"}, REASONING, "".join(THINKER)),
    ],
)
def test_reasoning_has_its_own_field_and_no_stops(thinker, extra, reasoning, content):
    chat = openai_client(thinker).chat.completions
    message = chat.create(**ASK, extra_body=extra).choices[0].message
    assert (getattr(message, "reasoning_content", ""), message.content) == (reasoning, content)
    deltas = [chunk.choices[0].delta for chunk in chat.create(**ASK, extra_body=extra, stream=True)]
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == reasoning
    assert "".join(delta.content or "" for delta in deltas) == content


def test_responses(thinker):
    responses = openai_client(thinker).responses
    request = {
        "model": "any",
        "input": "Hello",
        "instructions": "Be brief.",
        "store": False,
        "tools": [{"type": "web_search"}],
    }
    whole = responses.create(**request)
    type(whole).model_validate(whole.to_dict())
    assert (whole.status, whole.output[0].content[0].text, whole.output_text) == ("completed", REASONING, ANSWER)
    with responses.stream(**request) as stream:
        events = list(stream)
        assert stream.get_final_response().output_text == ANSWER
    assert [event.sequence_number for event in events] == list(range(len(events)))
    for kind, text in [("reasoning_text", REASONING), ("output_text", ANSWER)]:
        assert "".join(event.delta for event in events if event.type == f"response.{kind}.delta") == text
    again = responses.create(model="any", input=[*HELLO, *whole.output, *HELLO], max_output_tokens=3)
    assert (again.status, again.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert (
        responses.input_tokens.count(input="Hello", instructions="Be brief.").input_tokens == whole.usage.input_tokens
    )


def test_messages(thinker):
    messages = anthropic_client(thinker).messages
    request = ASK | {"max_tokens": 99, "stop_sequences": ["STOP"], "thinking": {"type": "enabled", "budget_tokens": 50}}
    whole = messages.create(**request)
    type(whole).model_validate(whole.to_dict())
    assert (whole.content[0].thinking, whole.content[1].text) == (REASONING, "Yes, it is so. ")
    assert (whole.stop_reason, whole.stop_sequence) == ("stop_sequence", "STOP")
    with messages.stream(**request) as stream:
        assert [event.index for event in stream if event.type == "content_block_start"] == [0, 1]
        streamed = stream.get_final_message()
    assert [block.to_dict() for block in streamed.content] == [block.to_dict() for block in whole.content]
    assert (streamed.stop_reason, streamed.usage.output_tokens) == (whole.stop_reason, whole.usage.output_tokens)
    assert messages.count_tokens(**ASK).input_tokens == whole.usage.input_tokens + whole.usage.cache_read_input_tokens


def test_a_billing_block_does_not_spoil_the_cache(tiny):
    for nonce in ("11111", "22222"):
        system = [f"x-anthropic-billing-header: cc_version=2; cch={nonce};", "You write code."]
        blocks = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}} for text in system]
        usage = anthropic_client(tiny).messages.create(**ASK, system=blocks, max_tokens=1).usage
    assert usage.input_tokens == 1


def test_errors_become_the_clients_own_exceptions(tiny):
    long = {"model": "any", "max_tokens": 1, "messages": [{"role": "user", "content": "x" * 600}]}
    with pytest.raises(
        openai.BadRequestError, match=r"\(6\d\d tokens\) exceeds the available context size \(512"
    ) as caught:
        openai_client(tiny).chat.completions.create(**long, stream=True)
    assert (caught.value.code, caught.value.body["n_ctx"]) == ("context_length_exceeded", 512)
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long.*exceeds the available context size"):
        anthropic_client(tiny).messages.create(**long)
    with pytest.raises(openai.AuthenticationError):
        openai_client(tiny, "wrong").chat.completions.create(**ASK)
    with pytest.raises(anthropic.AuthenticationError):
        anthropic_client(tiny, "wrong").messages.create(**ASK, max_tokens=1)
    assert [model.id for model in openai_client(tiny).models.list()] == ["tiny"]


def test_embeddings_as_floats_and_as_base64(serve):
    embeddings = openai_client(serve(EMBEDDERS / "bert")).embeddings
    packed = embeddings.create(model="any", input=["one", "two"])
    plain = embeddings.create(model="any", input=["one", "two"], encoding_format="float")
    vectors = np.float32([item.embedding for item in packed.data])
    assert (vectors == np.float32([item.embedding for item in plain.data])).all()
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    short = embeddings.create(model="any", input="two", dimensions=8).data[0].embedding
    assert short == pytest.approx(vectors[1, :8] / np.linalg.norm(vectors[1, :8]), abs=1e-6)
    assert packed.usage.prompt_tokens == 10
