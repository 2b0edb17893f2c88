"""Keyword arguments as a puna_options."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from ._handle import Handle
from ._library import library, terminated

_Single: TypeAlias = str | float | os.PathLike[str]
Option: TypeAlias = _Single | Sequence[_Single] | Mapping[Any, Any] | None
"""The value of a flag. A list repeats the flag, a dictionary becomes JSON, and None leaves the default."""


def _spell(name: str, value: Option) -> Iterator[str | os.PathLike[str]]:
    if isinstance(value, str | os.PathLike):
        yield value
    elif isinstance(value, bool):
        yield str(value).lower()
    elif isinstance(value, Mapping) and name == "logit_bias":
        yield from (f"{token}{bias:+}" for token, bias in value.items())
    elif isinstance(value, Mapping):
        yield json.dumps(dict(value), ensure_ascii=False)
    elif isinstance(value, bytes | bytearray | set | frozenset):
        raise TypeError(f"{name} cannot be of the type {type(value).__name__}")
    elif isinstance(value, Sequence):
        for item in value:
            yield from _spell(name, item)
    elif value is not None:
        yield str(value)


def make_options(values: Mapping[str, Option], **more: Option) -> Handle:
    options = Handle(library.puna_options_new, library.puna_options_free)
    for name, value in {**values, **more}.items():
        for text in _spell(name, value):
            library.puna_options_add(options, terminated(name), terminated(text))
    return options
