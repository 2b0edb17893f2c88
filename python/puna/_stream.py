"""Reading a puna_stream."""

import os
import threading
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterator
from ctypes import POINTER, byref
from typing import TypeVar

from ._handle import Handle, Resource
from ._library import Event, Kind, library

Item = TypeVar("Item")

# Python handles a signal only between two calls.
_MILLISECONDS_IN_A_CALL = 50


class Stream(Resource, Iterator[Item], ABC):
    """Results as they come. Closing or dropping it cancels the work, and so does Ctrl-C while it waits."""

    def __init__(self, start: Callable[..., None], *arguments: object) -> None:
        super().__init__(Handle(start, library.puna_stream_free, *arguments))
        self._reading = threading.Lock()
        self._has_ended = False

    @abstractmethod
    def _take(self, event: Event) -> Item | None:
        """Copies what it needs of an event, which the next one overwrites."""

    def __next__(self) -> Item:
        event = POINTER(Event)()
        with self._reading:
            if self._has_ended:
                raise StopIteration
            handle = self._open_handle()
            try:
                while not self._has_ended:
                    library.puna_stream_next(handle, _MILLISECONDS_IN_A_CALL, byref(event))
                    if event and (item := self._take(event.contents)) is not None:
                        return item
                    self._has_ended = bool(event) and event.contents.kind == Kind.END
            except KeyboardInterrupt:
                self.cancel()
                raise
            finally:
                # A traceback would keep it, and with it the model.
                del handle
        self.close()
        raise StopIteration

    def cancel(self) -> None:
        """Ends the iteration early, from any thread."""
        handle = self._handle
        if handle and handle.process == os.getpid():
            library.puna_stream_cancel(handle)

    def close(self) -> None:
        self.cancel()
        super().close()


class RowStream(Stream[tuple[int, "array[float]"]]):
    """Logits or vectors, each with its index."""

    def _take(self, event: Event) -> tuple[int, "array[float]"] | None:
        return (event.index, event.copy_values()) if event.kind in (Kind.LOGITS, Kind.VECTOR) else None

    def read(self) -> list["array[float]"]:
        """In the order of their indexes."""
        with self:
            return [row for _, row in sorted(self, key=lambda item: item[0])]
