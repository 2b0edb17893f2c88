"""Decoding token by token."""

import threading
from array import array
from collections.abc import Iterable

from ._errors import ArgumentError
from ._handle import Handle, Resource
from ._library import library, token_array
from ._stream import RowStream


class TokenSequence(Resource):
    """Tokens whose state the model keeps, from `Model.sequence`. `numpy.asarray` takes logits without a copy."""

    def __init__(self, model: Handle) -> None:
        super().__init__(Handle(library.puna_sequence_new, library.puna_sequence_free, model))
        self._changing = threading.Lock()

    def __len__(self) -> int:
        with self._changing:
            return int(library.puna_sequence_length(self._open_handle()))

    def decode(self, tokens: Iterable[int] = ()) -> "array[float]":
        """Appends the tokens, and gives the logits of the next."""
        return self._decode(tokens, 1)[0]

    def decode_each(self, tokens: Iterable[int]) -> list["array[float]"]:
        """Appends the tokens, and gives the logits after each."""
        tokens = list(tokens)
        return self._decode(tokens, len(tokens)) if tokens else []

    def truncate(self, length: int) -> None:
        """Keeps the first `length` tokens."""
        with self._changing:
            if not 0 <= length < 2**32:
                raise ArgumentError(f"length cannot be {length}")
            library.puna_sequence_truncate(self._open_handle(), length)

    def _decode(self, tokens: Iterable[int], rows: int) -> list["array[float]"]:
        with self._changing:
            stream = RowStream(library.puna_sequence_decode, self._open_handle(), *token_array(tokens), rows)
        return stream.read()
