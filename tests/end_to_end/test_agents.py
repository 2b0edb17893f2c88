"""Tools and reasoning budgets, through the official clients."""

import json

import pytest
from model_runs import FIXTURES, REAL_MODELS, download
from scripted_model import write_scripted_model
from server_runs import HELLO
from test_clients import anthropic_client, openai_client

CITY = {"type": "object", "properties": {"city": {"type": "string", "maxLength": 20}}, "required": ["city"]}
WEATHER = {"name": "weather", "description": "Gives the weather in a city.", "parameters": CITY}
CHAT_TOOLS = [{"type": "function", "function": WEATHER}]
RESPONSE_TOOLS = [{"type": "function", **WEATHER}]
CLAUDE_TOOLS = [{"name": "weather", "description": WEATHER["description"], "input_schema": CITY}]
CALLER = [
    "<think>Two",
    " cities.</think>",
    "One moment.\n<tool",
    '_call>\n{"name": "wea',
    'ther", "arguments": {"city": "O',
]
CALLER += ['slo"}}\n</tool_call>\n<tool_call>{"name":"weather","arguments":{"ci', 'ty":"Ro', 'me"}}</tool_call>']
CITIES = [{"city": "Oslo"}, {"city": "Rome"}]


@pytest.fixture(scope="module")
def caller(serve_module, tmp_path_factory):
    return serve_module(
        write_scripted_model(tmp_path_factory.mktemp("models") / "caller", CALLER), "-c", "2048", "--temp", "0"
    )


def test_chat_completions_bring_calls_whole_and_in_pieces(caller):
    chat, request = openai_client(caller).chat.completions, {"model": "any", "messages": HELLO, "tools": CHAT_TOOLS}
    choice = chat.create(**request).choices[0]
    assert (choice.finish_reason, choice.message.content, choice.message.reasoning_content) == (
        "tool_calls",
        "One moment.",
        "Two cities.",
    )
    assert [json.loads(call.function.arguments) for call in choice.message.tool_calls] == CITIES
    pieces = [call for chunk in chat.create(**request, stream=True) for call in chunk.choices[0].delta.tool_calls or []]
    assert [(piece.index, bool(piece.id), piece.function.name) for piece in pieces] == [
        (0, True, "weather"),
        (0, False, None),
        (1, True, "weather"),
        (1, False, None),
        (1, False, None),
    ]
    assert pieces[0].id != pieces[2].id
    assert [json.loads("".join(p.function.arguments for p in pieces if p.index == index)) for index in (0, 1)] == CITIES

    plain = chat.create(**request, tool_choice="none").choices[0]
    assert plain.message.tool_calls is None and "<tool_call>" in plain.message.content
    cut = chat.create(**request, max_tokens=5).choices[0]
    assert (cut.finish_reason, cut.message.tool_calls) == ("length", None) and cut.message.content.endswith(
        '{"city": "O'
    )


def test_responses_and_messages_bring_the_same_calls(caller):
    responses, request = openai_client(caller).responses, {"model": "any", "input": "Hello", "tools": RESPONSE_TOOLS}
    with responses.stream(**request) as stream:
        done = [event.item for event in stream if event.type == "response.output_item.done"]
        streamed = stream.get_final_response()
    for output in [responses.create(**request).output, streamed.output, done]:
        assert [item.type for item in output] == ["reasoning", "message", "function_call", "function_call"]
        assert [json.loads(item.arguments) for item in output[2:]] == CITIES

    claude, request = (
        anthropic_client(caller).messages,
        {"model": "any", "messages": HELLO, "tools": CLAUDE_TOOLS, "max_tokens": 99},
    )
    with claude.stream(**request) as stream:
        streamed = stream.get_final_message()
    for message in [claude.create(**request), streamed]:
        assert [block.type for block in message.content] == ["thinking", "text", "tool_use", "tool_use"]
        assert [block.input for block in message.content[2:]] == CITIES and message.stop_reason == "tool_use"


def test_each_dialect_can_force_a_call(serve):
    server = serve(FIXTURES / "llama", "-c", "4096", "--seed", "1")
    client, clock = openai_client(server), {"name": "clock"}
    old = client.chat.completions.create(
        model="any", messages=HELLO, functions=[WEATHER, clock], function_call=clock
    ).choices[0]
    assert (old.finish_reason, old.message.function_call.name, json.loads(old.message.function_call.arguments)) == (
        "function_call",
        "clock",
        {},
    )
    choice = {"type": "any", "disable_parallel_tool_use": True}
    [block] = (
        anthropic_client(server)
        .messages.create(model="any", messages=HELLO, tools=CLAUDE_TOOLS, tool_choice=choice, max_tokens=999)
        .content
    )
    assert len(block.input["city"]) <= 20

    tools = [
        {"type": "web_search"},
        {"type": "custom", "name": "patch"},
        {"type": "namespace", "name": "sky", "description": "", "tools": RESPONSE_TOOLS},
    ]
    request = {"model": "any", "input": "Hello", "tools": tools, "extra_body": {"logit_bias": [['"', 3]]}}
    [call] = client.responses.create(**request, tool_choice={"type": "function", "name": "weather"}).output
    assert (call.name, call.namespace) == ("weather", "sky")
    events = list(client.responses.create(**request, tool_choice={"type": "custom", "name": "patch"}, stream=True))
    [call] = events[-1].response.output
    assert call.type == "custom_tool_call" and call.input == "".join(
        e.delta for e in events if e.type.endswith("input.delta")
    )

    error = server.post("/v1/chat/completions", 400, messages=HELLO, tools=CHAT_TOOLS, tool_choice={"function": clock})[
        "error"
    ]
    assert error["param"] == "tool_choice.function.name"


def test_tools_beside_a_schema_give_one_or_the_other(serve):
    server, kinds = serve(FIXTURES / "llama", "-c", "4096"), set()
    for seed, first in enumerate("[<"):
        request = {
            "tools": CHAT_TOOLS,
            "json_schema": {"const": [1]},
            "parallel_tool_calls": False,
            "logit_bias": [[first, 9]],
        }
        message = server.post("/v1/chat/completions", messages=HELLO, seed=seed, **request)["choices"][0]["message"]
        kinds.add(
            json.dumps(json.loads(message["content"])) if message["content"] else message["tool_calls"][0]["type"]
        )
    assert kinds == {"[1]", "function"}


def test_a_budget_closes_reasoning_that_the_template_opened_and_an_answer_follows(serve):
    template = (
        "{% for m in messages %}{{ m.content }}\n{% endfor %}{% if enable_thinking is not false %}<think>\n{% endif %}"
    )
    server = serve(FIXTURES / "llama", "--chat-template", template, "--temp", "0", "-n", "60")
    end = server.post("/tokenize", content=server.get("/props")["eos_token"])["tokens"][0]

    def ask(messages=HELLO, **fields):
        fields = {"logit_bias": [["a", 50]], "messages": messages} | fields
        return server.post("/v1/chat/completions", **fields)["choices"][0]["message"]

    assert ask(thinking_budget_tokens=32)["reasoning_content"] == "a" * 32
    assert ask(thinking_budget_tokens=3, reasoning_budget_message=" Enough.")["reasoning_content"] == "aaa Enough."
    assert ask(thinking_budget_tokens=3, stop="aa")["reasoning_content"] == "aaa"
    assert ask(thinking_budget_tokens=3, regex="[0-9]{4}")["content"].isdigit()
    opened = {"thinking_budget_tokens": 0, "messages": [*HELLO, {"role": "assistant", "content": "<think>So"}]}
    assert ask(**opened, logit_bias=[[end, 90], ["a", 50]])["content"] == "a"
    blocks = server.post(
        "/v1/messages", messages=HELLO, thinking={"type": "enabled", "budget_tokens": 5}, logit_bias=[["a", 50]]
    )["content"]
    assert blocks[0]["thinking"] == "aaaaa" and blocks[1]["text"].startswith("a")
    for role in ["user", "system"]:
        assert "reasoning_content" not in ask([{"role": role, "content": "<think>"}], reasoning_effort="none")


@pytest.mark.parametrize(
    ("flag", "field"),
    [
        ("--reasoning-budget=0", {"thinking_budget_tokens": 9}),
        ("--reasoning-effort=none", {"reasoning_effort": "high"}),
    ],
)
def test_a_field_turns_on_the_reasoning_that_its_flag_turned_off(serve, flag, field):
    server = serve(
        FIXTURES / "llama",
        "--chat-template",
        "{{ messages[0].content }}{{ enable_thinking is false }}",
        *flag.split("="),
    )
    assert server.post("/apply-template", messages=HELLO)["prompt"].endswith("True")
    assert server.post("/apply-template", messages=HELLO, **field)["prompt"].endswith("False")


def many_tools(schema_key):
    nested = {
        "type": "object",
        "properties": {"short": {"maxLength": 2000}, "long": {"type": "string", "maxLength": 65536}},
    }
    schemas = [
        CITY,
        {"properties": {"in": nested}},
        {"type": "object", "properties": {}},
        {"properties": {"p": {"pattern": "a+"}}},
    ]
    return [{"name": f"tool{index}", "description": "Helps.", schema_key: schemas[index % 4]} for index in range(30)]


def test_requests_like_those_of_coding_agents_hit_the_cache(serve):
    server = serve(FIXTURES / "llama", "-c", "32768", "--seed", "1")
    claude, responses = anthropic_client(server).messages, openai_client(server).responses
    messages, items = list(HELLO), [{"role": "developer", "content": "Rules."}, *HELLO]
    for turn in range(12):
        system = [f"x-anthropic-billing-header: cch={turn};", "You are an agent.", "Long rules. " * 50]
        message = claude.create(
            model="any",
            max_tokens=500,
            messages=messages,
            tools=many_tools("input_schema"),
            system=[{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}} for text in system],
            tool_choice={"type": "tool", "name": "tool0"},
        )
        result = {
            "type": "tool_result",
            "tool_use_id": message.content[0].id,
            "content": [{"type": "text", "text": "Output. " * 20}],
        }
        messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": [result]}]
        response = responses.create(
            model="any",
            instructions="You are an agent.",
            input=items,
            store=False,
            include=["reasoning.encrypted_content"],
            tools=[{"type": "function", **tool} for tool in many_tools("parameters")],
            tool_choice={"type": "function", "name": "tool0"},
        )
        items += [
            *response.output,
            {"type": "function_call_output", "call_id": response.output[0].call_id, "output": "Output. " * 20},
        ]
        if turn > 0:
            assert message.usage.cache_read_input_tokens > 8 * message.usage.input_tokens
            assert response.usage.input_tokens_details.cached_tokens > 0.88 * response.usage.input_tokens


@pytest.mark.heavy
def test_a_real_model_completes_a_loop_with_each_client(serve):
    server = serve(download(REAL_MODELS[0]), "--temp", "0", "-t", "2", "-n", "60")
    question, result = (
        [{"role": "user", "content": "What is the weather in Paris?"}],
        "It is 23 degrees and sunny in Paris.",
    )
    client, claude = openai_client(server), anthropic_client(server).messages

    request = {"model": "any", "tools": CHAT_TOOLS, "parallel_tool_calls": False}
    turn = client.chat.completions.create(**request, messages=question, tool_choice="required").choices[0].message
    assert json.loads(turn.tool_calls[0].function.arguments) == {"city": "Paris"}
    history = [*question, turn, {"role": "tool", "tool_call_id": turn.tool_calls[0].id, "content": result}]
    assert "sunny" in client.chat.completions.create(**request, messages=history).choices[0].message.content

    request["tools"] = RESPONSE_TOOLS
    [call] = client.responses.create(**request, input=question, tool_choice="required").output
    history = [*question, call, {"type": "function_call_output", "call_id": call.call_id, "output": result}]
    assert "sunny" in client.responses.create(**request, input=history).output_text

    request = {"model": "any", "tools": CLAUDE_TOOLS, "max_tokens": 60}
    [use] = claude.create(**request, messages=question, tool_choice={"type": "tool", "name": "weather"}).content
    answer = {"type": "tool_result", "tool_use_id": use.id, "content": result}
    history = [*question, {"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
    assert use.input == {"city": "Paris"} and "sunny" in claude.create(**request, messages=history).content[0].text
