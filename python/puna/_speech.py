"""What transcribing gives."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ._library import Event, Kind
from ._replies import FinishReason, finish_reason_of
from ._stream import Stream


@dataclass(frozen=True, kw_only=True)
class Word:
    text: str
    start: float
    end: float
    probability: float


@dataclass(frozen=True, kw_only=True)
class Segment:
    text: str
    start: float
    """In seconds."""
    end: float
    words: list[Word]
    """With the option `word_timestamps`."""
    speaker: str | None
    """With the option `diarize`."""


@dataclass(frozen=True, kw_only=True)
class Transcript:
    text: str
    segments: list[Segment]
    language: str
    duration: float
    finish_reason: FinishReason


class TranscriptStream(Stream[Segment]):
    """The segments of a recording, as they come. Closing or dropping it cancels the transcription."""

    def __init__(self, start: Callable[..., None], *arguments: object) -> None:
        super().__init__(start, *arguments)
        self._words: list[Word] = []
        self._segments: list[Segment] = []
        self._transcript: Transcript | None = None

    def read(self) -> Transcript:
        """Waits for the end, and gives the whole transcript, with the segments that were already read."""
        for _ in self:
            pass
        assert self._transcript
        return self._transcript

    def _take(self, event: Event) -> Segment | None:
        text, name = event.copy_text(), event.name.decode()
        if event.kind == Kind.WORD:
            probability = math.exp(event.log_probability)
            self._words.append(Word(text=text, start=event.start, end=event.end, probability=probability))
        elif event.kind == Kind.SEGMENT:
            segment = Segment(text=text, start=event.start, end=event.end, words=self._words, speaker=name or None)
            self._words = []
            self._segments.append(segment)
            return segment
        elif event.kind == Kind.END:
            self._transcript = Transcript(
                text="".join(segment.text for segment in self._segments).strip(),
                segments=self._segments,
                language=name,
                duration=event.end,
                finish_reason=finish_reason_of(event),
            )
        return None
