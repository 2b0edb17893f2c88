"""Calls, reasoning and schemas under each published template."""

import json
import os
import re
from functools import partial

import jinja2.sandbox
import jsonschema
import pytest
from model_runs import FIXTURES, run
from scripted_model import write_random_model, write_scripted_model
from server_runs import HELLO
from test_templates import make_environment

FAMILIES = {
    "ByteDance-Seed-OSS": "Seed-OSS",
    "CohereForAI-c4ai-command-r7b-12-2024-tool_use": "Command R7B",
    "GLM-4.6": "GLM",
    "GLM-4.7-Flash": "GLM",
    "HuggingFaceTB-SmolLM3-3B": "generic",
    "Kimi-K2-Thinking": "Kimi K2",
    "LFM2.5-Instruct": "LFM2",
    "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": "Qwen3-Coder",
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use": "Hermes",
    "Qwen-QwQ-32B": "Hermes",
    "Qwen-Qwen2.5-7B-Instruct": "Hermes",
    "Qwen-Qwen3-0.6B": "Hermes",
    "Qwen3-Coder": "Qwen3-Coder",
    "Qwen3.5-4B": "Qwen3-Coder",
    "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B": "DeepSeek R1",
    "deepseek-ai-DeepSeek-V3.1": "DeepSeek V3.1",
    "deepseek-ai-DeepSeek-V4": "DeepSeek V4",
    "google-gemma-2-2b-it": "generic",
    "google-gemma-4-31B-it": "Gemma 4",
    "ibm-granite-granite-3.3-2B-Instruct": "Granite 3",
    "meta-llama-Llama-3.1-8B-Instruct": "Llama 3",
    "meta-llama-Llama-3.2-3B-Instruct": "Llama 3",
    "microsoft-Phi-3.5-mini-instruct": "generic",
    "mistralai-Ministral-3-14B-Reasoning-2512": "Mistral",
    "mistralai-Mistral-Nemo-Instruct-2407": "Mistral Nemo",
    "openai-gpt-oss-120b": "gpt-oss",
}
ENDS = ["<|im_end|>", "</s>", "<|eot_id|>", "<|call|>", "<｜end▁of▁sentence｜>", "<|END_OF_TURN_TOKEN|>", "<seed:eos>"]  # noqa: RUF001
ENDS += ["<|tool_response>", "<end_of_turn>", "<|end|>\n", "<|end_of_text|>", "<|observation|>"]


def described(properties):
    return {key: schema | {"description": "A part."} for key, schema in properties.items()}


PARAMETERS = {
    "type": "object",
    "properties": described(
        {
            "text": {"type": "string", "maxLength": 24},
            "code": {"type": "string", "pattern": "^0[0-9]{2}$"},
            "count": {"type": "integer", "minimum": -5, "maximum": 50},
            "deep": {"type": "boolean"},
            "list": {"type": "array", "items": {"type": "number", "enum": [1, 2.5]}, "maxItems": 2},
            "place": {
                "type": "object",
                "properties": described({"y": {"type": "string", "enum": ["a b"]}, "x": {"type": "integer"}}),
            },
        }
    ),
    "required": ["text", "count"],
}
TOOLS = [
    {"name": "edit", "description": "Edits.", "parameters": PARAMETERS},
    {"name": "edit_all", "description": "Edits all.", "parameters": {"type": "object", "properties": {}}},
]
OFFERED = [{"type": "function", "function": tool} for tool in TOOLS]
ARGUMENTS = {
    "count": -3,
    "text": '  if a < "é":\n\t\\}\n',
    "code": "007",
    "deep": True,
    "list": [1, 2.5],
    "place": {"y": "a b", "x": 1},
}
CALLS = [("edit", ARGUMENTS), ("edit_all", {})]


@pytest.fixture(params=FAMILIES)
def template(request, outside_data):
    return outside_data / "chat-templates" / f"{request.param}.jinja"


def as_turn(calls, write_arguments):
    listed = [
        {
            "id": f"call0000{index}",
            "type": "function",
            "function": {"name": name, "arguments": write_arguments(arguments)},
        }
        for index, (name, arguments) in enumerate(calls)
    ]
    return {"role": "assistant", "content": "", "tool_calls": listed}


def reply_in(whole, start):
    """What follows the question: from where it parts from the prompt, which may be inside a tag, to the turn's end."""
    shared = os.path.commonprefix([whole, start])
    opened = shared.rfind("<")
    text = whole[opened if opened > shared.rfind(">") else len(shared) :]
    is_open = shared.rstrip().endswith("<think>") or text.startswith("</think>")
    return text[: min(text.find(end) if end in text else len(text) for end in ENDS)], is_open


def test_calls_that_a_template_writes_parse_back(template, build_folder, serve):
    source, family = template.read_text("utf-8"), FAMILIES[template.stem]
    calls = CALLS[: 1 if family in ("Llama 3", "gpt-oss") else 2]
    if "tool_calls" in source:
        published = make_environment(jinja2.sandbox.SandboxedEnvironment).from_string(source)
        settings = {"tools": OFFERED, "bos_token": "<s>", "eos_token": "</s>"}
        whole = published.render(messages=[*HELLO, as_turn(calls, dict)], **settings)
        start = published.render(messages=HELLO, add_generation_prompt=True, **settings)
    else:
        # These leave calls to the caller, so puna writes them.
        server = serve(FIXTURES / "llama", "--chat-template-file", template)
        whole = server.post(
            "/apply-template", messages=[*HELLO, as_turn(calls, partial(json.dumps, ensure_ascii=False))], tools=OFFERED
        )["prompt"]
        start = server.post("/apply-template", messages=HELLO, tools=OFFERED)["prompt"]
    text, is_open = reply_in(whole, start)
    request = {"template": source, "tools": TOOLS, "text": text, "is_open": is_open}
    answer = json.loads(run(build_folder / "parse_reply", input=json.dumps(request)))
    assert answer["family"] == family
    for parts in answer["parts"]:
        assert [(name, json.loads(arguments)) for name, arguments in parts["calls"]] == calls, text
        assert parts["answer"] == parts["reasoning"] == "", text
    # Seed-OSS writes objects as Python does, while the grammar asks for JSON.
    assert answer["matches"] or family == "Seed-OSS", text


def test_calls_in_the_python_of_lfm2(outside_data, build_folder):
    """Its template leaves calls to the model, so the test above reads only what puna wrote."""
    text = """<|tool_call_start|>[edit(text="it's", count=3, deep=False), edit_all()]<|tool_call_end|>Checking."""
    source = (outside_data / "chat-templates" / "LFM2.5-Instruct.jinja").read_text("utf-8")
    request = {"template": source, "tools": TOOLS, "text": text, "is_open": False}
    for parts in json.loads(run(build_folder / "parse_reply", input=json.dumps(request)))["parts"]:
        calls = [(name, json.loads(arguments)) for name, arguments in parts["calls"]]
        assert calls == [("edit", {"text": "it's", "count": 3, "deep": False}), ("edit_all", {})]
        assert parts["answer"] == "Checking."


def markers_in(text):
    found = re.findall(r"<[|｜][^<>\s']+>|<\w+\|>|\[/?[A-Z_]{4,}\]|</?(?:think|tool_call)>", text)  # noqa: RUF001
    return sorted(set(found) - {"<|endoftext|>", "<|im_start|>", "<|im_end|>"})


@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        (
            "openai-gpt-oss-120b",
            [" to=functions.edit", "<|channel|>", "commentary json", "<|message|>", "ARGUMENTS", "<|call|>"],
        ),
        (
            "mistralai-Ministral-3-14B-Reasoning-2512",
            ["[THINK]", "Hm.", "[/THINK]", "[TOOL_CALLS]", "edit", "[ARGS]", "ARGUMENTS"],
        ),
    ],
)
def test_a_model_chooses_to_call_with_control_tokens(outside_data, serve, tmp_path, name, pieces):
    arguments = {"text": "a", "count": 3}
    pieces = [json.dumps(arguments) if piece == "ARGUMENTS" else piece for piece in pieces]
    model = write_scripted_model(tmp_path / "model", pieces, markers_in(" ".join(pieces)))
    server = serve(model, "--chat-template-file", outside_data / "chat-templates" / f"{name}.jinja", "-c", "16384")
    message = server.post("/v1/chat/completions", messages=HELLO, tools=OFFERED, temperature=0)["choices"][0]["message"]
    [call] = message["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("edit", arguments)
    assert not message["content"] and message.get("reasoning_content") == ("Hm." if "Hm." in pieces else None)


@pytest.mark.parametrize("markers", ["text", "tokens"])
def test_a_random_model_makes_valid_calls_and_answers(template, serve, tmp_path, markers):
    model = write_random_model(
        tmp_path / "model", markers_in(template.read_text("utf-8")) if markers == "tokens" else []
    )
    server = serve(model, "--chat-template-file", template, "-c", "16384", "--reasoning-budget", "8")

    def ask(messages, seed, **fields):
        thinks = {"enable_thinking": seed % 2 == 0}
        request = {
            "messages": messages,
            "seed": seed,
            "temperature": 2,
            "chat_template_kwargs": thinks,
            "max_tokens": 2000,
        }
        return server.post("/v1/chat/completions", **request, **fields)["choices"][0]

    named = {"type": "function", "function": {"name": "edit"}}
    for seed, choice in enumerate([named, named, "required", named]):
        reply = ask(HELLO, seed, tools=OFFERED, tool_choice=choice, parallel_tool_calls=False)
        [call] = reply["message"]["tool_calls"]
        assert reply["finish_reason"] == "tool_calls" and reply["message"]["content"] is None, reply
        assert call["function"]["name"] == "edit" or choice == "required"
        schema = next(tool for tool in TOOLS if tool["name"] == call["function"]["name"])["parameters"]
        jsonschema.validate(json.loads(call["function"]["arguments"]), schema)
    for seed in range(2):
        jsonschema.validate(json.loads(ask(HELLO, seed, json_schema=PARAMETERS)["message"]["content"]), PARAMETERS)

    # Any history reaches the model: two calls, one cut short, long ids, and users who speak out of turn.
    turn = as_turn([("edit", {"text": f"Argument{index}"}) for index in range(2)], json.dumps)
    results = [{"role": "tool", "tool_call_id": f"call_{index:020}", "content": f"Result{index}"} for index in range(2)]
    for call, result in zip(turn["tool_calls"], results, strict=True):
        call["id"] = result["tool_call_id"]
    turn["tool_calls"][1]["function"]["arguments"] = '{"text": "Argument1'
    messages = [*HELLO, *HELLO, turn | {"content": "Wait.", "reasoning_content": "Hm."}, *results, *HELLO]
    prompt = server.post("/apply-template", messages=messages, tools=OFFERED)["prompt"]
    assert all(text in prompt for text in ["Edits all.", "Argument0", "Argument1", "Result0", "Result1"]), prompt
