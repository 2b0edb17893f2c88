"""Where the library's messages go."""

import atexit
import enum
import threading
from collections.abc import Callable

from ._library import LogCallback, library


class LogLevel(enum.IntEnum):
    SILENT = 0
    ERROR = 1
    WARNING = 2
    INFO = 3
    DEBUG = 4


in_callback = threading.local()
_receiver: Callable[[LogLevel, str], object] | None = None


def _forward(level: int, message: bytes, _data: object) -> None:
    receiver = _receiver
    in_callback.is_running = True
    try:
        if receiver:
            receiver(LogLevel(level), message.decode())
    finally:
        in_callback.is_running = False


_callback = LogCallback(_forward)


def set_log(callback: Callable[[LogLevel, str], object] | None = None, level: LogLevel = LogLevel.INFO) -> None:
    """Sends the messages up to `level` to the callback, or with none, to standard error, where they go at first.

    The callback is called from any thread, and must not call this package.
    """
    global _receiver
    library.puna_set_log(LogLevel(level), LogCallback() if callback is None else _callback, None)
    _receiver = callback


# The library's threads must not enter an interpreter that is shutting down.
atexit.register(set_log, None, LogLevel.SILENT)
