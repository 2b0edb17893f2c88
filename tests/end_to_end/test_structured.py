"""Replies in a format: a JSON Schema, a grammar or a regular expression."""

import itertools
import json
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from model_runs import FIXTURES, run
from random_schemas import random_schema
from server_runs import HELLO

LISTED = """type properties required additionalProperties items prefixItems enum const ref anyOf oneOf allOf minLength
maxLength minItems maxItems minimum maximum exclusiveMinimum exclusiveMaximum multipleOf pattern format"""
SMALL = {"type": "object", "properties": {"n": {"enum": [1, 2]}}, "required": ["n"]}
CHAT = "/v1/chat/completions"


@pytest.fixture(scope="module")
def tiny(serve_module):
    return serve_module(FIXTURES / "llama", "-c", "4096")


def orders(value):
    """The same value with its keys in each order, since the schema's order is one of them."""
    if isinstance(value, list):
        return [list(items) for items in itertools.islice(itertools.product(*map(orders, value)), 200)]
    if not isinstance(value, dict):
        return [value]
    keys = itertools.islice(itertools.permutations(value), 200)
    return [dict(zip(order, items, strict=True)) for order in keys for items in orders([value[key] for key in order])]


def test_the_json_schema_test_suite(build_folder, outside_data):
    files = sorted((outside_data / "json-schema").glob("*.json"))
    groups = [(path.stem, group) for path in files for group in json.loads(path.read_bytes())]
    cases = [(name, group, test) for name, group in groups for test in group["tests"]]
    requests = [
        {
            "schema": json.dumps(group["schema"]),
            "texts": [json.dumps(v, ensure_ascii=False) for v in orders(test["data"])],
        }
        for _, group, test in cases
    ]
    answers = json.loads(run(build_folder / "match_schemas", input=json.dumps(requests)))
    counts, supported = Counter(), set()
    for (name, group, test), answer in zip(cases, answers, strict=True):
        error = answer.get("error", "")
        if "cannot be enforced" in error:
            # A listed keyword fails only for a document elsewhere, as a multiple that is not a small whole number, or
            # because of an unlisted one inside it.
            is_excused = re.search("fetched|whole number", error) or "unevaluated" in json.dumps(group["schema"])
            assert is_excused or error.split()[0].lstrip("$") not in LISTED.split(), (group, error)
            continue
        assert not error or "no text" in error, (name, group["description"], error)
        is_taken = any(answer.get("matches", []))
        assert test["valid"] or not is_taken, (name, group["description"], test["description"])
        counts[test["valid"], is_taken] += 1
        supported.add((name, group["description"]))
        if test["valid"] and not is_taken:
            print("refused:", name, group["description"], test["description"], sep=" | ")
    print(f"{len(supported)} of {len(groups)} schemas; (is valid, is taken): {dict(counts)}")
    assert {name for name, _ in supported} >= set(LISTED.split())
    assert counts[True, True] >= 0.95 * (counts[True, True] + counts[True, False])


def test_a_random_model_satisfies_varied_schemas(tiny):
    def sample(seed):
        schema = random_schema(seed)
        # It would otherwise stay in each string for hundreds of tokens.
        bias = [['"', 3], ["}", 2], ["]", 2]]
        sampling = {"seed": seed, "temperature": 2, "top_k": 0, "top_p": 1, "min_p": 0, "logit_bias": bias}
        reply = tiny.post("/completion", prompt="a", json_schema=schema, **sampling)
        assert reply["stop_type"] == "eos", schema
        validator = jsonschema.Draft202012Validator
        validator(schema, format_checker=validator.FORMAT_CHECKER).validate(json.loads(reply["content"]))
        return reply["content"]

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(sample, range(200)))) > 150


def test_every_dialect_takes_a_schema(tiny):
    wanted = {"type": "json_schema", "name": "n", "schema": SMALL}
    chat = tiny.post(CHAT, messages=HELLO, response_format={"type": "json_schema", "json_schema": wanted}, n=2)
    texts = [
        *(choice["message"]["content"] for choice in chat["choices"]),
        tiny.post("/v1/completions", prompt="a", max_tokens=200, json_schema=SMALL)["choices"][0]["text"],
        tiny.post("/v1/responses", input="a", text={"format": wanted})["output"][0]["content"][0]["text"],
        tiny.post("/v1/messages", messages=HELLO, output_config={"format": wanted})["content"][0]["text"],
        '{"n":'
        + tiny.post("/v1/messages", messages=[*HELLO, {"role": "assistant", "content": '{"n":'}], output_format=wanted)[
            "content"
        ][0]["text"],
    ]
    assert (
        all(json.loads(text) in ({"n": 1}, {"n": 2}) for text in texts)
        and chat["choices"][0]["finish_reason"] == "stop"
    )
    anything = tiny.post(CHAT, messages=HELLO, response_format={"type": "json_object"}, logit_bias=[["}", 30]])
    assert json.loads(anything["choices"][0]["message"]["content"]) == {}


def test_a_reply_ends_with_its_grammar_and_is_utf8(tiny):
    reply = tiny.post(
        "/completion", prompt="a", grammar='root ::= " " [^a]{20}', ignore_eos=True, seed=1, temperature=5
    )
    assert len(reply["content"]) == 21 and "\ufffd" not in reply["content"] and reply["stop_type"] == "eos"
    assert re.fullmatch(
        r"\d{3}-[あ-ん]", tiny.post(CHAT, messages=HELLO, regex=r"\d{3}-[あ-ん]")["choices"][0]["message"]["content"]
    )


def test_what_cannot_be_enforced_is_refused_or_logged_once(tiny):
    schema = {"type": "array", "uniqueItems": True, "maxItems": 0}
    for strict in [{}, {"strict": True}]:
        wanted = {"type": "json_schema", "json_schema": {"schema": schema} | strict}
        error = tiny.post(CHAT, 400, messages=HELLO, response_format=wanted)["error"]
        assert error["param"] == "response_format" and "uniqueItems" in error["message"]
    tool = {"name": "pick", "parameters": {"properties": {"list": schema}}}
    error = tiny.post(CHAT, 400, messages=HELLO, tools=[{"function": tool | {"strict": True}}])["error"]
    assert error["param"] == "tools" and re.search('"pick".*uniqueItems', error["message"])
    for _ in range(2):
        tiny.post(CHAT, messages=HELLO, tools=[{"function": tool}], max_tokens=1)
    assert tiny.log.count('uniqueItems of the tool "pick" is not enforced') == 1


def test_run_takes_each_kind_of_format(puna, tmp_path):
    def answer(*flags):
        return run(puna, "run", FIXTURES / "llama", "-p", "a", *flags, stdin=subprocess.DEVNULL).removesuffix("\n")

    (tmp_path / "my schema.json").write_text(json.dumps(SMALL, indent=1), "utf-8-sig", newline="\r\n")
    (tmp_path / "My.GBNF").write_text('root ::= word\nword ::= "yes" | "no"\n', "utf-8-sig", newline="\r\n")
    assert json.loads(answer("-jf", tmp_path / "my schema.json"))["n"] in (1, 2)
    assert json.loads(answer("-j", json.dumps(SMALL), "--chat-template", "chatml"))["n"] in (1, 2)
    assert answer("--grammar-file", tmp_path / "My.GBNF") in ("yes", "no")
    assert re.fullmatch(r"\d{5}", answer("--regex", r"\d{5}"))
    for flags, message in [(("-j", "{"), "-j: expected JSON"), (("--grammar", "root ::= x"), '"x" is not defined')]:
        done = subprocess.run(
            [puna, "serve", FIXTURES / "llama", "--port", "0", *flags], capture_output=True, text=True, check=False
        )
        assert done.returncode == 2 and message in done.stderr, done.stderr
