"""A loaded model."""

import os
import threading
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from ctypes import byref, c_char_p, c_float, c_int32, c_int64, c_size_t, create_string_buffer
from typing import Any, overload

from ._conversation import Message, Tool, make_conversation
from ._errors import ArgumentError
from ._handle import Handle, Resource
from ._library import library, sized, terminated, token_array
from ._options import Option, make_options
from ._replies import ReplyStream
from ._sequence import TokenSequence
from ._speech import TranscriptStream
from ._stream import RowStream


def _load(name: bytes, options: Handle) -> Handle:
    """On a thread of its own, so that Ctrl-C need not wait for a download."""
    loaded: Future[Handle] = Future()

    def load() -> None:
        try:
            loaded.set_result(Handle(library.puna_model_load, library.puna_model_free, name, options))
        except Exception as error:
            loaded.set_exception(error)

    thread = threading.Thread(target=load, daemon=True)
    thread.start()
    thread.join()
    return loaded.result()


def _text_arrays(texts: Iterable[str]) -> tuple[object, object, int]:
    if isinstance(texts, str):
        raise TypeError("expected several texts, found one str")
    encoded = [sized(text)[0] for text in texts]
    return (c_char_p * len(encoded))(*encoded), (c_size_t * len(encoded))(*map(len, encoded)), len(encoded)


class Model(Resource):
    """A GGUF file, a Hugging Face folder, a whisper.cpp file, or org/repo[:TYPE] to download.

    Options here and in each method are the long flags of the puna program with underscores, such as `ctx_size=4096`,
    `gpu_layers=0` or `top_k=20`. Any number of threads may use a model at once, and their work is batched. After
    `close`, it stays in memory until its last stream and sequence are closed.
    """

    def __init__(self, name: str | os.PathLike[str], /, **options: Option) -> None:
        super().__init__(_load(terminated(name), make_options(options)))

    def _property(self, name: str) -> int:
        value = c_int64()
        library.puna_model_property(self._open_handle(), name.encode(), byref(value))
        return value.value

    @property
    def context(self) -> int:
        """The most tokens in a prompt and its reply."""
        return self._property("context")

    @property
    def vocabulary_size(self) -> int:
        return self._property("vocabulary-size")

    @property
    def embedding_size(self) -> int:
        return self._property("embedding-size")

    @property
    def parameters(self) -> int:
        return self._property("parameters")

    @property
    def bos_token(self) -> int | None:
        return None if (token := self._property("bos-token")) < 0 else token

    @property
    def eos_token(self) -> int | None:
        return None if (token := self._property("eos-token")) < 0 else token

    @property
    def abilities(self) -> frozenset[str]:
        """Those that it has of "generate", "chat", "see", "rank" and "transcribe"."""
        names = ("generate", "chat", "see", "rank", "transcribe")
        return frozenset(name for name in names if self._property(f"can-{name}"))

    def tokenize(self, text: str, *, add_special: bool = True, parse_special: bool = False) -> list[int]:
        """`add_special` puts the model's start and end tokens around it. `parse_special` reads control tokens in it."""
        encoded, size = sized(text)
        flags = bool(add_special) | bool(parse_special) << 1
        count = c_size_t(size + 16)
        while True:
            tokens = (c_int32 * count.value)()
            library.puna_tokenize(self._open_handle(), encoded, size, flags, tokens, len(tokens), byref(count))
            if count.value <= len(tokens):
                return tokens[: count.value]

    def detokenize(self, tokens: Iterable[int], *, show_special: bool = False, continuation: bool = False) -> str:
        """`continuation` keeps a leading space. Part of a character becomes U+FFFD."""
        arguments = (self._open_handle(), *token_array(tokens), bool(show_special) | bool(continuation) << 1)
        size = c_size_t()
        library.puna_detokenize(*arguments, None, 0, byref(size))
        text = create_string_buffer(size.value)
        library.puna_detokenize(*arguments, text, len(text), byref(size))
        return text.raw.decode(errors="replace")

    def ends_reply(self, token: int) -> bool:
        """A model may have several such tokens."""
        ends = c_int32()
        library.puna_token_ends_reply(self._open_handle(), token_array([token])[0][0], byref(ends))
        return bool(ends)

    def chat(
        self,
        messages: str | Iterable[Message | Mapping[str, Any]],
        *,
        tools: Iterable[Tool] | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        seed: int | None = None,
        stop: str | Sequence[str] | None = None,
        json_schema: Mapping[str, Any] | str | None = None,
        **options: Option,
    ) -> ReplyStream:
        """Starts the assistant's next turn. A string is one message of the user."""
        turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        options.update(max_tokens=max_tokens, temperature=temperature, seed=seed, stop=stop, json_schema=json_schema)
        return self._reply(library.puna_chat, options, make_conversation(turns, tools or ()))

    def generate(
        self,
        prompt: str | Iterable[int],
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        seed: int | None = None,
        stop: str | Sequence[str] | None = None,
        json_schema: Mapping[str, Any] | str | None = None,
        **options: Option,
    ) -> ReplyStream:
        """Starts to continue tokens, or raw text, in which control tokens are parsed."""
        options.update(max_tokens=max_tokens, temperature=temperature, seed=seed, stop=stop, json_schema=json_schema)
        if isinstance(prompt, str):
            return self._reply(library.puna_generate, options, *sized(prompt))
        return self._reply(library.puna_generate_from_tokens, options, *token_array(prompt))

    def _reply(self, start: Callable[..., None], options: Mapping[str, Option], *prompt: object) -> ReplyStream:
        is_scored = options.get("logprobs") is not None
        return ReplyStream(start, self._open_handle(), *prompt, make_options(options), is_scored=is_scored)

    def sequence(self) -> TokenSequence:
        """An empty one, for logits token by token."""
        return TokenSequence(self._open_handle())

    # A str is an Iterable[str] too, and the first that matches is taken.
    @overload
    def embed(self, texts: str, /, **options: Option) -> "array[float]": ...  # type: ignore[overload-overlap]

    @overload
    def embed(self, texts: Iterable[str], /, **options: Option) -> list["array[float]"]: ...

    def embed(self, texts: str | Iterable[str], /, **options: Option) -> "array[float] | list[array[float]]":
        """The vector of one text, or those of several. With `pooling="none"`, a text has its tokens' end to end."""
        if isinstance(texts, str):
            return self.embed([texts], **options)[0]
        pointers, sizes, count = _text_arrays(texts)
        vectors = [array("f") for _ in range(count)]
        with RowStream(library.puna_embed, self._open_handle(), pointers, sizes, count, make_options(options)) as rows:
            for index, row in rows:
                vectors[index] += row
        return vectors

    def rank(self, query: str, texts: Iterable[str]) -> list[float]:
        """With a reranker, the score of each text."""
        rows = RowStream(library.puna_rank, self._open_handle(), *sized(query), *_text_arrays(texts), None)
        return [row[0] for row in rows.read()]

    def transcribe(
        self,
        audio: str | os.PathLike[str] | bytes | Iterable[float],
        *,
        sample_rate: int = 16000,
        language: str | None = None,
        word_timestamps: bool = False,
        **options: Option,
    ) -> TranscriptStream:
        """Starts on a file's path, its contents, or one channel of samples between -1 and 1 at `sample_rate`."""
        model = self._open_handle()
        settings = make_options(options, language=language, word_timestamps=word_timestamps)
        if isinstance(audio, str | os.PathLike):
            return TranscriptStream(library.puna_transcribe_file, model, terminated(audio), settings)
        if isinstance(audio, bytes | bytearray):
            return TranscriptStream(library.puna_transcribe_bytes, model, bytes(audio), len(audio), settings)
        if not 0 < sample_rate < 2**31:
            raise ArgumentError(f"sample_rate cannot be {sample_rate}")
        samples = array("f", audio)
        pointer = (c_float * len(samples)).from_buffer(samples)
        return TranscriptStream(library.puna_transcribe_samples, model, pointer, len(samples), sample_rate, settings)
