"""Ownership of the library's handles."""

import os
import threading
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import TypeVar

from ._errors import Error
from ._log import in_callback

Self = TypeVar("Self", bound="Resource")


class Handle:
    """Freed with its last reference. A call holds one, so no other thread can free what it uses."""

    def __init__(self, make: Callable[..., None], free: Callable[[c_void_p], None], *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        self._free = free
        self.process = os.getpid()
        make(*arguments, byref(self._as_parameter_))

    # The defaults outlive this module when Python exits.
    def __del__(self, process: Callable[[], int] = os.getpid, callback: threading.local = in_callback) -> None:
        if process() != self.process:
            return
        if getattr(callback, "is_running", False):
            # The collector may run in the log's callback, on a thread that freeing would wait for.
            threading.Thread(target=self._free, args=(self._as_parameter_,)).start()
        else:
            self._free(self._as_parameter_)


class Resource:
    """Holds a handle until it is closed or collected."""

    def __init__(self, handle: Handle) -> None:
        self._handle: Handle | None = handle

    def _open_handle(self) -> Handle:
        handle = self._handle
        if handle is None:
            raise Error(f"the {type(self).__name__} is closed")
        if handle.process != os.getpid():
            raise Error(f"a {type(self).__name__} does not survive a fork; load the model in this process")
        return handle

    def close(self) -> None:
        self._handle = None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
