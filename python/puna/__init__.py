"""Runs language, embedding, vision and speech models on your own hardware.

with puna.Model("HuggingFaceTB/SmolLM2-135M-Instruct") as model:
    for piece in model.chat("Name three rivers."):
        print(piece.text, end="")
"""

from ._conversation import Image, Message, Tool
from ._errors import ArgumentError, ContextError, Error
from ._library import library as _library
from ._log import LogLevel, set_log
from ._model import Model
from ._options import Option
from ._replies import FinishReason, Piece, Reply, ReplyStream, ToolCall
from ._sequence import TokenSequence
from ._speech import Segment, Transcript, TranscriptStream, Word

__version__: str = _library.puna_version().decode()

__all__ = [
    "ArgumentError",
    "ContextError",
    "Error",
    "FinishReason",
    "Image",
    "LogLevel",
    "Message",
    "Model",
    "Option",
    "Piece",
    "Reply",
    "ReplyStream",
    "Segment",
    "TokenSequence",
    "Tool",
    "ToolCall",
    "Transcript",
    "TranscriptStream",
    "Word",
    "set_log",
]
