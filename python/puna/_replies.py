"""What chatting and generating give."""

import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from ._conversation import Message
from ._library import Event, Kind
from ._stream import Stream

FinishReason: TypeAlias = Literal["done", "stop_string", "tool_calls", "max_tokens", "context_full", "cancelled"]


def finish_reason_of(event: Event) -> FinishReason:
    reasons: tuple[FinishReason, ...] = get_args(FinishReason)
    return reasons[int(event.finish) - 1]


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Piece:
    """One token. Its text and reasoning lag while a character, a tag or a stop string may be incomplete."""

    token: int
    text: str
    reasoning: str
    tool_calls: list[ToolCall]
    """Those that it completes."""
    log_probability: float | None
    """With the option `logprobs`, which also says how many tokens `likeliest` has."""
    likeliest: dict[int, float]


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    reasoning: str
    tool_calls: list[ToolCall]
    tokens: list[int]
    finish_reason: FinishReason
    stop_string: str | None
    prompt_tokens: int
    cached_tokens: int
    seed: int

    @property
    def message(self) -> Message:
        """The assistant's turn, to append to the messages."""
        message: Message = {"role": "assistant", "content": self.text}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in self.tool_calls
            ]
        return message


class ReplyStream(Stream[Piece]):
    """The pieces of a reply, as they come. Closing or dropping it cancels the reply."""

    def __init__(self, start: Callable[..., None], *arguments: object, is_scored: bool) -> None:
        super().__init__(start, *arguments)
        self._is_scored = is_scored
        self._pieces: list[Piece] = []
        self._calls: list[ToolCall] = []
        self._reply: Reply | None = None

    def read(self) -> Reply:
        """Waits for the end, and gives the whole reply, with the pieces that were already read."""
        for _ in self:
            pass
        assert self._reply
        return self._reply

    def _take(self, event: Event) -> Piece | None:
        if event.kind == Kind.TOOL_CALL:
            arguments = json.loads(event.copy_text(), strict=False)
            self._calls.append(
                ToolCall(id=f"call_{secrets.token_hex(8)}", name=event.name.decode(), arguments=arguments)
            )
        elif event.kind == Kind.PIECE:
            piece = Piece(
                token=event.token,
                text=event.copy_text(),
                reasoning=event.copy_reasoning(),
                tool_calls=self._calls,
                log_probability=event.log_probability if self._is_scored else None,
                likeliest={event.tokens[index]: value for index, value in enumerate(event.copy_values())},
            )
            self._calls = []
            self._pieces.append(piece)
            return piece
        elif event.kind == Kind.END:
            self._reply = Reply(
                text="".join(piece.text for piece in self._pieces),
                reasoning="".join(piece.reasoning for piece in self._pieces),
                tool_calls=[call for piece in self._pieces for call in piece.tool_calls],
                tokens=[piece.token for piece in self._pieces],
                finish_reason=finish_reason_of(event),
                stop_string=event.copy_text() or None,
                prompt_tokens=event.prompt_tokens,
                cached_tokens=event.cached_tokens,
                seed=event.seed,
            )
        return None
