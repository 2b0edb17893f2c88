"""The declarations of puna.h, for ctypes."""

import ctypes
import enum
import os
from array import array
from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_double, c_float, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from ._errors import ArgumentError, ContextError, Error


class Kind(enum.IntEnum):
    END = 1
    PIECE = 2
    TOOL_CALL = 3
    LOGITS = 4
    VECTOR = 5
    SEGMENT = 6
    WORD = 7


class Event(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("kind", c_int32),
        ("finish", c_int32),
        ("text", c_void_p),
        ("text_size", c_size_t),
        ("reasoning", c_void_p),
        ("reasoning_size", c_size_t),
        ("name", c_char_p),
        ("token", c_int32),
        ("log_probability", c_float),
        ("index", c_size_t),
        ("count", c_size_t),
        ("values", c_void_p),
        ("tokens", POINTER(c_int32)),
        ("start", c_double),
        ("end", c_double),
        ("prompt_tokens", c_size_t),
        ("cached_tokens", c_size_t),
        ("generated_tokens", c_size_t),
        ("seed", c_uint64),
    )

    def copy_text(self) -> str:
        return ctypes.string_at(self.text, self.text_size).decode()

    def copy_reasoning(self) -> str:
        return ctypes.string_at(self.reasoning, self.reasoning_size).decode()

    def copy_values(self) -> "array[float]":
        return array("f", ctypes.string_at(self.values, self.count * ctypes.sizeof(c_float)))


LogCallback = ctypes.CFUNCTYPE(None, c_int32, c_char_p, c_void_p)

_TEXT = (c_char_p, c_size_t)
_ARRAY = (c_void_p, c_size_t)
_TEXTS = (c_void_p, c_void_p, c_size_t)
_OPTIONS_AND_RESULT = (c_void_p, c_void_p)
_FALLIBLE: dict[str, tuple[Any, ...]] = {
    "set_log": (c_int32, LogCallback, c_void_p),
    "options_new": (c_void_p,),
    "options_add": (c_void_p, c_char_p, c_char_p),
    "model_load": (c_char_p, *_OPTIONS_AND_RESULT),
    "model_property": (c_void_p, c_char_p, c_void_p),
    "tokenize": (c_void_p, *_TEXT, c_uint32, *_ARRAY, c_void_p),
    "detokenize": (c_void_p, *_ARRAY, c_uint32, *_ARRAY, c_void_p),
    "token_ends_reply": (c_void_p, c_int32, c_void_p),
    "stream_next": (c_void_p, c_int32, c_void_p),
    "generate": (c_void_p, *_TEXT, *_OPTIONS_AND_RESULT),
    "generate_from_tokens": (c_void_p, *_ARRAY, *_OPTIONS_AND_RESULT),
    "conversation_new": (c_void_p,),
    "conversation_add_message": (c_void_p, c_char_p, *_TEXT),
    "conversation_add_text": (c_void_p, *_TEXT),
    "conversation_add_image": (c_void_p, *_TEXT),
    "conversation_add_reasoning": (c_void_p, *_TEXT),
    "conversation_add_tool_call": (c_void_p, c_char_p, c_char_p, c_char_p),
    "conversation_set_tool_call_id": (c_void_p, c_char_p),
    "conversation_add_tool": (c_void_p, c_char_p, c_char_p, c_char_p),
    "chat": (c_void_p, c_void_p, *_OPTIONS_AND_RESULT),
    "sequence_new": (c_void_p, c_void_p),
    "sequence_decode": (c_void_p, *_ARRAY, c_size_t, c_void_p),
    "sequence_truncate": (c_void_p, c_size_t),
    "embed": (c_void_p, *_TEXTS, *_OPTIONS_AND_RESULT),
    "rank": (c_void_p, *_TEXT, *_TEXTS, *_OPTIONS_AND_RESULT),
    "transcribe_file": (c_void_p, c_char_p, *_OPTIONS_AND_RESULT),
    "transcribe_bytes": (c_void_p, *_TEXT, *_OPTIONS_AND_RESULT),
    "transcribe_samples": (c_void_p, *_ARRAY, c_uint32, *_OPTIONS_AND_RESULT),
}
_EXCEPTIONS: dict[int, type[Exception]] = {2: ArgumentError, 3: ContextError, 4: MemoryError}


def _raise_error(error: int | None, _function: object, _arguments: object) -> None:
    if error:
        kind = _EXCEPTIONS.get(library.puna_error_code(error), Error)
        message = library.puna_error_message(error).decode()
        library.puna_error_free(error)
        raise kind(message)


def _open() -> ctypes.CDLL:
    try:
        opened = ctypes.CDLL(os.environ.get("PUNA_LIBRARY") or str(Path(__file__).with_name("libpuna.so")))
    except OSError as error:
        raise ImportError(f"libpuna, or a system library that it needs, cannot be loaded: {error}") from None

    def declare(name: str, result: Any, *parameters: Any) -> Any:
        function = getattr(opened, f"puna_{name}")
        function.restype, function.argtypes = result, parameters
        return function

    for name, parameters in _FALLIBLE.items():
        declare(name, c_void_p, *parameters).errcheck = _raise_error
    for kind in ("error", "options", "model", "stream", "conversation", "sequence"):
        declare(f"{kind}_free", None, c_void_p)
    declare("version", c_char_p)
    declare("error_code", c_int32, c_void_p)
    declare("error_message", c_char_p, c_void_p)
    declare("stream_cancel", None, c_void_p)
    declare("sequence_length", c_size_t, c_void_p)
    return opened


library = _open()


def sized(text: str) -> tuple[bytes, int]:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, found {type(text).__name__}")
    encoded = text.encode()
    return encoded, len(encoded)


def terminated(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text) if isinstance(text, os.PathLike) else str.encode(text, errors="surrogateescape")
    if b"\0" in encoded:
        raise ArgumentError(f"{text!r:.100} has a NUL character")
    return encoded


def token_array(tokens: Iterable[int]) -> tuple["ctypes.Array[c_int32]", int]:
    if isinstance(tokens, str | bytes | bytearray):
        raise TypeError(f"expected token ids, found {type(tokens).__name__}")
    # ctypes alone would wrap a large number around.
    try:
        checked = array("i", list(tokens))
    except OverflowError:
        raise ArgumentError("a token is outside the vocabulary") from None
    return (c_int32 * len(checked)).from_buffer(checked), len(checked)
