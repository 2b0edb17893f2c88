"""Varied JSON Schemas that some value satisfies."""

import random

PATTERNS = [r"^[a-f]{2,4}\.[0-9]+$", "ab", "^x|y$", r'^["\\/\n]{2}$', "^[^a-z]{1,3}$", "^(é|😀|[α-ω])+$"]
FORMATS = ["date", "time", "date-time", "uuid", "ipv4", "ipv6", "email"]
KEYS = ["a", "ab", "name", "é", 'say "x"', "two words"]
CONSTANTS = [None, True, 0, -1.5, 1e20, "", "a\tb", "ü", [1, "2"], {"k": [None]}]


def random_number(choose: random.Random) -> dict:
    low = choose.choice([-1000, -2.5, 0, 0.125, 7, 1e9])
    schema = {
        "type": choose.choice(["integer", "number"]),
        choose.choice(["minimum", "exclusiveMinimum"]): low,
        choose.choice(["maximum", "exclusiveMaximum"]): low + choose.choice([13, 100.5, 1e6]),
        "multipleOf": choose.choice([1, 3, 10]),
    }
    return {key: value for key, value in schema.items() if key == "type" or choose.random() < 0.6}


def random_string(choose: random.Random) -> dict:
    return {"type": "string"} | choose.choice(
        [
            {},
            {"minLength": choose.randint(0, 3), "maxLength": choose.randint(3, 9)},
            {"pattern": choose.choice(PATTERNS), "maxLength": 8},
            {"format": choose.choice(FORMATS), "maxLength": 40},
        ]
    )


def random_object(choose: random.Random, depth: int) -> dict:
    keys = choose.sample(KEYS, choose.randint(0, 3))
    schema = {"type": "object", "properties": {key: random_part(choose, depth - 1) for key in keys}}
    schema["required"] = [key for key in keys if choose.random() < 0.7]
    return schema | choose.choice(
        [{}, {"additionalProperties": False}, {"additionalProperties": random_number(choose)}]
    )


def random_part(choose: random.Random, depth: int) -> dict:
    def parts(count):
        return [random_part(choose, depth - 1) for _ in range(count)]

    def record(key, value):
        return {"type": "object", "properties": {key: value}, "required": [key]}

    leaves = [
        lambda: random_number(choose),
        lambda: random_string(choose),
        lambda: {"enum": choose.sample(CONSTANTS, 3)},
        lambda: {"const": choose.choice(CONSTANTS)},
        lambda: {"type": choose.sample(["null", "boolean", "integer", "number", "string"], 2)},
        lambda: {"$ref": "#/$defs/tree"},
    ]
    branches = [
        lambda: random_object(choose, depth),
        lambda: random_object(choose, depth),
        lambda: {"type": "array", "items": parts(1)[0], "minItems": choose.randint(0, 2), "maxItems": 3},
        lambda: {"type": "array", "prefixItems": parts(2), "items": False, "minItems": 1},
        lambda: {"anyOf": parts(2)},
        lambda: {"oneOf": [random_number(choose), random_number(choose), random_string(choose)]},
        lambda: {
            "oneOf": [record("kind", {"const": 1}), record("kind", random_number(choose)), record("x", parts(1)[0])]
        },
        lambda: {
            "allOf": [
                record("a", {"type": "integer", "minimum": 3}),
                record("a", {"maximum": 9}),
                record("b", parts(1)[0]),
            ]
        },
    ]
    return choose.choice(branches if depth > 0 else leaves)()


def random_schema(seed: int) -> dict:
    tree = {
        "type": "object",
        "properties": {"next": {"type": "array", "items": {"$ref": "#/$defs/tree"}, "maxItems": 2}},
    }
    return random_part(random.Random(seed), seed % 3) | {"$defs": {"tree": tree}}
