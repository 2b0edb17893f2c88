"""Bad requests get a 4xx that names the field, in the dialect's shape."""

import json
import random

import pytest
from model_runs import FIXTURES
from server_runs import HELLO

CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
TOOL = {"name": "f", "description": "d", "parameters": {"type": "object"}}
CALL = {"id": "1", "function": {"name": "f", "arguments": "{}"}}
GOOD = {
    CHAT: {
        "messages": [
            *HELLO,
            {"role": "assistant", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "1", "content": "r"},
        ],
        "tools": [{"type": "function", "function": TOOL}],
        "tool_choice": "none",
        "chat_template_kwargs": {"a": 1},
        "stream_options": {"include_usage": True},
        "logprobs": True,
        "top_logprobs": 1,
        "stop": ["x"],
        "n": 2,
    },
    MESSAGES: {
        "system": [{"type": "text", "text": "s"}],
        "messages": [
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "t"},
                    {"type": "tool_use", "id": "1", "name": "f", "input": {}},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "r"}]},
        ],
        "thinking": {"type": "disabled"},
    },
    RESPONSES: {
        "input": [*HELLO, {"type": "function_call_output", "call_id": "1", "output": "r"}],
        "reasoning": {"effort": "low"},
    },
    "/v1/completions": {"prompt": ["a", [1, 2]], "echo": True, "logprobs": 1, "seed": 1, "stream": True},
    "/completion": {
        "prompt": [1, "a"],
        "logit_bias": [[1, 2]],
        "samplers": ["dry"],
        "dry_sequence_breakers": ["a"],
        "id_slot": 0,
        "n_keep": 1,
    },
    "/v1/embeddings": {"input": ["a", [1]], "dimensions": 2, "encoding_format": "base64"},
    "/tokenize": {"content": "a", "with_pieces": True},
    "/detokenize": {"tokens": [1]},
}
ODD = [
    None,
    True,
    -1,
    -3,
    0,
    272,
    2**31,
    2**63,
    1e300,
    0.5,
    "",
    "\0",
    "<|im_end|>",
    [],
    [[]],
    [None],
    [{}],
    {},
    {"type": 1},
]


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(FIXTURES / "llama", "-n", "2", "--embeddings")


@pytest.mark.parametrize(
    ("path", "change", "field"),
    [
        (CHAT, {"messages": []}, "messages"),
        (CHAT, {"messages": [{"role": "robot", "content": "a"}]}, "messages[0].role"),
        (CHAT, {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages[0].content[0].type"),
        (CHAT, {"temperature": "hot"}, "temperature"),
        (CHAT, {"top_p": 2}, "top_p"),
        (CHAT, {"max_tokens": 1.5}, "max_tokens"),
        (CHAT, {"n": 0}, "n"),
        (CHAT, {"logit_bias": {"272": 1}}, "logit_bias"),
        (CHAT, {"tool_choice": "sometimes"}, "tool_choice"),
        (CHAT, {"response_format": {"type": "json_schema"}}, "response_format.schema"),
        (MESSAGES, {"stop_sequences": [1]}, "stop_sequences[0]"),
        (MESSAGES, {"messages": [{"role": "user", "content": 5}]}, "messages[0].content"),
        (RESPONSES, {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("/completion", {"prompt": [1, 272]}, "prompt[1]"),
        ("/completion", {"prompt": [[1], [-1]]}, "prompt[1][0]"),
        ("/completion", {"grammar": 'root ::= "a'}, "grammar"),
        ("/completion", {"samplers": ["tfs"]}, "samplers"),
        ("/v1/completions", {"best_of": 3}, "best_of"),
        ("/v1/embeddings", {"input": [""]}, "input[0]"),
        ("/detokenize", {"tokens": [2**40]}, "tokens[0]"),
    ],
)
def test_the_field_is_named(server, path, change, field):
    answer = server.post(path, 400, **GOOD[path] | change)
    assert answer["error"]["message"].startswith(field + ": ")
    assert answer["error"]["type"] == "invalid_request_error"
    assert (
        answer["type"] == "error"
        if path == MESSAGES
        else (answer["error"]["param"], answer["error"]["code"]) == (field, 400)
    )


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b'{"a": "\xff"}',
        b'{"a": "\\ud83d"}',
        b'{"a": NaN}',
        b'{"a":' + b"[" * 100000 + b"]" * 100000 + b"}",
    ],
    ids=["cut off", "array", "not UTF-8", "lone surrogate", "NaN", "deep"],
)
def test_a_body_that_is_not_a_json_object(server, body):
    for path in (CHAT, MESSAGES):
        response = server.session.post(server.url + path, data=body)
        assert response.status_code == 400
        assert response.json()["error"]["message"].startswith("the body ")


def test_a_byte_order_mark_and_any_content_type_are_fine(server):
    body = "\ufeff" + json.dumps({"content": "a"}, indent=2).replace("\n", "\r\n")
    assert server.session.post(server.url + "//tokenize/", data=body.encode()).json() == {"tokens": [64]}


def test_a_failure_while_sampling_ends_only_that_request(server):
    banned = {"prompt": "a", "logit_bias": [[token, False] for token in range(272)], "n": 2}
    assert "banned" in server.post("/completion", 400, **banned)["error"]["message"]
    assert "banned" in server.post("/completion", stream=True, **banned)[-1]["error"]["message"]
    assert server.post("/completion", prompt="a")["stop"]


def test_a_failed_responses_stream_says_so(server):
    events = server.post(RESPONSES, input="a", stream=True, logit_bias=[[token, False] for token in range(272)])
    assert (events[-1]["type"], events[-1]["response"]["status"]) == ("response.failed", "failed")


def test_small_requests_that_would_take_much_memory(server):
    assert server.post("/completion", 400, prompt="a", n=1024, stop=["a" * 4000] * 200)["error"]["param"] == "n"
    scores = {"n": 40, "n_predict": 500, "n_probs": 272, "ignore_eos": True}
    assert "log-probabilities" in server.post("/completion", 400, prompt="a", **scores)["error"]["message"]


def test_no_limit_in_a_request_leaves_the_servers(server):
    assert server.post("/completion", prompt="a", n_predict=-1, ignore_eos=True)["tokens_predicted"] == 2
    assert server.post("/completion", prompt="a", n_predict=-1, max_tokens=3, ignore_eos=True)["tokens_predicted"] == 3


def spoil(value, choose: random.Random):
    if not isinstance(value, dict | list) or not value or choose.random() < 0.1:
        return choose.choice(ODD)
    copy = value.copy()
    key = choose.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = spoil(value[key], choose)
    return copy


@pytest.mark.parametrize("path", GOOD)
def test_no_odd_value_gives_a_500(server, path):
    server.post(path, **GOOD[path])
    choose = random.Random(path)
    for _ in range(250):
        body = spoil(GOOD[path], choose)
        response = server.session.post(server.url + path, data=json.dumps(body))
        assert response.status_code in (200, 400), (body, response.text)
