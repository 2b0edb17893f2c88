"""Templates render as in Jinja2, set up as transformers sets it up."""

import itertools
import json
import random
import subprocess
from datetime import datetime
from pathlib import Path

import jinja2
import jinja2.ext
import jinja2.sandbox
import pytest

CASES = Path(__file__).parents[1] / "jinja" / "cases.txt"
VARIABLES = {
    "text": "héllo wörld😀",
    "numbers": [3, 1, 2, 1],
    "people": [{"name": "Zoë", "age": 30, "tags": ["a"]}, {"name": "Bo", "age": 4, "tags": []}],
    "big": [2**64 - 1, -(10**30)],
}


class Generation(jinja2.ext.Extension):
    tags = frozenset({"generation"})

    def parse(self, parser):
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def to_json(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def refuse(message):
    raise jinja2.TemplateError(message)


def make_environment(kind=jinja2.sandbox.ImmutableSandboxedEnvironment):
    environment = kind(trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols])
    environment.filters["tojson"] = to_json
    environment.globals.update(raise_exception=refuse, strftime_now=lambda form: datetime.now().strftime(form))
    return environment


ENVIRONMENT = make_environment()


def jinja_text(template, variables):
    """None when Jinja2 fails."""
    try:
        return (ENVIRONMENT.from_string(template) if isinstance(template, str) else template).render(variables)
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError, LookupError, SyntaxError):
        return None


@pytest.fixture(scope="module")
def render(build_folder):
    def run(requests):
        done = subprocess.run(
            [build_folder / "render_template"], input=json.dumps(requests).encode(), capture_output=True, check=True
        )
        return json.loads(done.stdout)

    return run


def differences(render, sources):
    answers = render([{"template": source, "variables": json.dumps(VARIABLES)} for source in sources])
    found = []
    for source, answer in zip(sources, answers, strict=True):
        expected = jinja_text(source, VARIABLES)
        if answer.get("text") != expected:
            found.append(f"{source!r}\n  Jinja2: {expected!r}\n  puna:   {answer}")
    return "\n".join(found)


def test_listed_cases(render):
    lines = [line.replace("⏎", "\n") for line in CASES.read_text("utf-8").split("\n") if line and line[0] != "#"]
    for line in lines:
        assert (jinja_text(line, VARIABLES) is None) == line.startswith("!"), line
    found = differences(render, lines)
    assert not found, found


def test_random_white_space_around_tags(render):
    choose = random.Random(1).choice
    gaps = ["", " ", "\n", " \n\t", "\n\n", "x", "\r\n ", "x\n ", "\u00a0"]

    def piece():
        opener, inside, closer = choose([("{%", "set a = 1", "%}"), ("{{", "1", "}}"), ("{#", "note", "#}")])
        return f"{choose(gaps)}{opener}{choose(['', '-', '+'])} {inside} {choose(['', '', '-', '+'])}{closer}"

    found = differences(render, [piece() + piece() + piece() + choose(gaps) for _ in range(500)])
    assert not found, found


def test_random_string_operations(render):
    generator = random.Random(2)
    forms = [
        "[S[I:I], S[I:I:-1], S[I::2], S[I], S | length]",
        "[S.split(T), S.rsplit(T, I), S.partition(T), S.rpartition(T)]",
        "[S.split(none, I), S.rsplit(none, I), S.splitlines(), S | indent]",
        "[S.strip(), S.lstrip(T), S.rstrip(T), S.replace(T, S, I)]",
        "[S.find(T, I), S.rfind(T, I, I), S.count(T), S.endswith(T), T in S]",
        "[S.title(), S | title, S.capitalize(), S | tojson, S | tojson(true), S < S]",
    ]

    def fill(letter):
        if letter == "I":
            return str(generator.randint(-4, 4))
        sizes = {"S": (0, 8), "T": (1, 2)}.get(letter)
        return ascii("".join(generator.choices("aaB é😀\n'\u2003", k=generator.randint(*sizes)))) if sizes else letter

    found = differences(render, ["{{ " + "".join(map(fill, form)) + " }}" for form in forms * 100])
    assert not found, found


MARKER = "<|injected|>"
SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": f'A "city", like Zürich {MARKER}'},
        "unit": {"type": "string", "enum": ["c", "f"], "default": "c", "description": "The unit"},
        "days": {"type": "array", "items": {"type": "integer"}, "description": "Days", "maxItems": 7},
        "area": {"type": "object", "properties": {"radius": {"type": "number", "minimum": 0.5}}, "description": "Area"},
    },
    "required": ["city"],
}
TOOLS = [
    {"name": "weather", "description": f"Gets the weather. {MARKER}", "parameters": SCHEMA},
    {"name": "clock", "description": "Gets the time.", "parameters": {"type": "object", "properties": {}}},
]
WEATHER = {
    "id": "call00001",
    "name": "weather",
    "arguments": {"city": f"Zürich {MARKER}", "days": [1, 2], "area": {"radius": 1.0}},
}
CLOCK = {"id": "call00002", "name": "clock", "arguments": {}}
QUESTION = {"role": "user", "content": f"  Is it warm in 東京? {MARKER}\n"}
SYSTEM = {"role": "system", "content": "Be brief."}


def histories(reasoning):
    def assistant(content, **fields):
        return {"role": "assistant", "content": content, **fields, **reasoning}

    def result(call):
        return {"role": "tool", "content": f'{{"v": "21° {MARKER}"}}', "tool_call_id": call["id"], "name": call["name"]}

    called = [QUESTION, assistant("", tool_calls=[WEATHER]), result(WEATHER)]
    yield [QUESTION]
    yield [QUESTION, assistant(" Yes.\n"), QUESTION]
    yield [QUESTION, assistant("<think>\nHm.\n</think>\n\nYes."), QUESTION, assistant("Still.")]
    yield called
    yield [*called, assistant("It is."), QUESTION]
    yield [QUESTION, assistant("Looking.", tool_calls=[WEATHER, CLOCK]), result(WEATHER), result(CLOCK)]


def conversations():
    reasonings = [{}, {"reasoning_content": "Let me see.", "thinking": "Let me see."}]
    settings = [(True, {}), (True, {"enable_thinking": True}), (True, {"enable_thinking": False}), (False, {})]
    for system, tools, reasoning, (prompt, arguments) in itertools.product(
        [[], [SYSTEM]], [[], TOOLS], reasonings, settings
    ):
        for history in histories(reasoning):
            yield {
                "messages": system + history,
                "tools": tools,
                "add_generation_prompt": prompt,
                "arguments": arguments,
            }


def with_calls(messages, convert):
    return [{**m, "tool_calls": [convert(c) for c in m["tool_calls"]]} if "tool_calls" in m else m for m in messages]


def as_request(source, conversation):
    return {
        **conversation,
        "template": source,
        "messages": with_calls(conversation["messages"], lambda c: {**c, "arguments": json.dumps(c["arguments"])}),
        "tools": [{**tool, "parameters": json.dumps(tool["parameters"])} for tool in conversation["tools"]],
        "arguments": json.dumps(conversation["arguments"]),
    }


def as_variables(name, conversation):
    """What a caller of transformers would pass, which for two templates takes some care."""
    messages = with_calls(
        conversation["messages"],
        lambda c: {"id": c["id"], "type": "function", "function": {"name": c["name"], "arguments": c["arguments"]}},
    )
    if "gemma-2" in name and messages[0] == SYSTEM:
        messages = [{"role": "user", "content": f"{SYSTEM['content']}\n\n{messages[1]['content']}"}, *messages[2:]]
    tools = [{"type": "function", "function": tool} for tool in conversation["tools"]]
    return {
        "messages": messages,
        "tools": tools or ([] if "Hermes-3" in name else None),
        "documents": None,
        "add_generation_prompt": conversation["add_generation_prompt"],
        "bos_token": "<s>",
        "eos_token": "</s>",
        **conversation["arguments"],
    }


def is_adapted(name, conversation):
    """Whether puna adds what the template would leave out or refuse; test_tool_families.py checks that."""
    calls = max(len(message.get("tool_calls", [])) for message in conversation["messages"])
    lacks = {
        "gemma-2 Phi-3.5 SmolLM3 DeepSeek-R1 DeepSeek-V3.1": conversation["tools"],
        "gemma-2 Phi-3.5 SmolLM3 granite LFM2": calls > 0,
        "Llama-3.1-8B-Instruct Llama-3.2 gpt-oss": calls > 1,
    }
    return any(is_needed and part in name for parts, is_needed in lacks.items() for part in parts.split())


def outside_literals(answer):
    text = bytearray(answer["text"].encode())
    for begin, end in answer["literal"]:
        text[begin:end] = bytes(end - begin)
    return text.decode()


@pytest.fixture(scope="module")
def published(outside_data):
    sources = {path.stem: path.read_text("utf-8") for path in sorted((outside_data / "chat-templates").glob("*.jinja"))}
    assert sources
    return sources


def test_published_templates(render, published):
    cases = list(conversations())
    for name, source in published.items():
        # This one appends to a list, which transformers forbids and puna allows.
        environment = make_environment(jinja2.sandbox.SandboxedEnvironment) if "Kimi-K2" in name else ENVIRONMENT
        template = environment.from_string(source)
        day = None
        while day != datetime.now().date():  # some templates print the date
            day = datetime.now().date()
            answers = render([as_request(source, case) for case in cases])
            expected = [jinja_text(template, as_variables(name, case)) for case in cases]
        for case, answer, text in zip(cases, answers, expected, strict=True):
            assert "text" in answer if is_adapted(name, case) else answer.get("text") == text, (name, case, answer)
            assert "text" not in answer or "injected" not in outside_literals(answer), (name, case)
        rendered = sum(text is not None for text in expected)
        print(f"{name}: {rendered} of {len(cases)} rendered, the others refused by both")
        assert rendered >= len(cases) / 2, name


def test_published_templates_keep_every_instruction(render, published):
    roles = ["system", "developer", "user", "assistant", "system", "user", "assistant", "developer", "user"]
    messages = [{"role": role, "content": f"Text{index}"} for index, role in enumerate(roles)]
    for (name, source), tools in itertools.product(published.items(), [[], TOOLS]):
        [answer] = render([as_request(source, {"messages": messages, "tools": tools, "arguments": {}})])
        assert all(message["content"] in answer.get("text", "") for message in messages), (name, answer)


def test_published_templates_continue_a_final_message(render, published):
    messages = [QUESTION, {"role": "assistant", "content": "It is"}]
    requests = [{"template": text, "messages": messages, "continue_final_message": True} for text in published.values()]
    for name, answer in zip(published, render(requests), strict=True):
        assert answer.get("text", "").endswith("It is"), (name, answer)
