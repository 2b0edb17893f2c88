"""Messages and tools in OpenAI's shapes, as a puna_conversation."""

import base64
import binascii
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

from ._errors import ArgumentError
from ._handle import Handle
from ._library import library, sized, terminated

Image: TypeAlias = bytes | os.PathLike[str]
"""A JPEG, PNG or WebP file: its contents, or its path."""
Tool: TypeAlias = Mapping[str, Any]
"""`name`, `description` and a JSON Schema as `parameters`, bare or under `function`."""
_Part: TypeAlias = str | Image | Mapping[str, Any]


class _Role(TypedDict):
    role: Literal["system", "developer", "user", "assistant", "tool"]


class Message(_Role, total=False):
    content: str | Sequence[_Part] | None
    """A part is a text, an image, or one of OpenAI's parts `text` and `image_url`, with a data: URL."""
    reasoning_content: str | None
    tool_calls: Sequence[Mapping[str, Any]] | None
    tool_call_id: str


def _plain_part(part: _Part) -> str | bytes:
    if isinstance(part, os.PathLike):
        return Path(part).read_bytes()
    if isinstance(part, str | bytes):
        return part
    if not isinstance(part, Mapping):
        raise TypeError(f"a part should be a str, bytes, a path or a dictionary, not {type(part).__name__}")
    if part["type"] == "text":
        return sized(part["text"])[0].decode()
    if part["type"] != "image_url":
        raise ArgumentError(f"a part's type should be text or image_url, not {part['type']!r}")
    # Messages may come from others, so a string never names a file or a host.
    address = part["image_url"]["url"]
    if not address.startswith("data:"):
        raise ArgumentError("an image_url should be a data: URL; or give the image as bytes or a pathlib.Path")
    try:
        return base64.b64decode(address.partition(",")[2])
    except binascii.Error as error:
        raise ArgumentError(f"an image_url is not base64: {error}") from None


def _json(value: object) -> bytes:
    # Some prompts have it verbatim, and the server writes it without spaces.
    return terminated(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _add_content(conversation: Handle, parts: Iterable[_Part]) -> None:
    separator = ""
    for part in map(_plain_part, parts):
        if isinstance(part, str):
            library.puna_conversation_add_text(conversation, *sized(separator + part))
        else:
            library.puna_conversation_add_image(conversation, part, len(part))
        separator = "\n" if isinstance(part, str) else ""


def _add_message(conversation: Handle, message: Mapping[str, Any]) -> None:
    if not isinstance(message, Mapping):
        raise TypeError(f"a message should be a dictionary, not {type(message).__name__}")
    library.puna_conversation_add_message(conversation, terminated(message["role"]), None, 0)
    content = (message.get("content") or "") if message["role"] == "assistant" else message["content"]
    _add_content(conversation, content if isinstance(content, list | tuple) else [content])
    if reasoning := message.get("reasoning_content"):
        library.puna_conversation_add_reasoning(conversation, *sized(reasoning))
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], call["function"].get("arguments", {})
        library.puna_conversation_add_tool_call(
            conversation, terminated(call.get("id", "")), terminated(name), _json(arguments)
        )
    if answered := message.get("tool_call_id"):
        library.puna_conversation_set_tool_call_id(conversation, terminated(answered))


def _add_tool(conversation: Handle, tool: Tool) -> None:
    if not isinstance(tool, Mapping):
        raise TypeError(f"a tool should be a dictionary, not {type(tool).__name__}")
    function = tool.get("function", tool)
    schema = None if function.get("parameters") is None else _json(function["parameters"])
    description = terminated(function.get("description") or "")
    library.puna_conversation_add_tool(conversation, terminated(function["name"]), description, schema)


def make_conversation(messages: Iterable[Mapping[str, Any]], tools: Iterable[Tool]) -> Handle:
    conversation = Handle(library.puna_conversation_new, library.puna_conversation_free)
    for name, items, add in (("messages", messages, _add_message), ("tools", tools, _add_tool)):
        for index, item in enumerate(items):
            try:
                add(conversation, item)
            except KeyError as error:
                raise ArgumentError(f"{name}[{index}] lacks the key {error}") from None
            except ArgumentError as error:
                raise ArgumentError(f"{name}[{index}]: {error}") from None
    return conversation
