"""A program on a pseudo-terminal, as a person at a keyboard meets it."""

import fcntl
import os
import re
import select
import subprocess
import termios
import time

PATIENCE_SECONDS = 300


class Terminal:
    def __init__(self, *command):
        self.keyboard, self.device = os.openpty()
        self.process = subprocess.Popen(
            command,
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
            env=os.environ | {"TERM": "xterm", "LC_ALL": "C", "EDITRC": os.devnull},
            start_new_session=True,
            # Only a controlling terminal turns Ctrl-C into a signal.
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),  # noqa: PLW1509
        )
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)
        os.close(self.device)

    def type(self, keys: str) -> None:
        os.write(self.keyboard, keys.encode())

    def read_through(self, pattern: str) -> str:
        """The screen's new text, up to the end of the first match."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (match := re.search(pattern.encode(), self.unread)):
            if select.select([self.keyboard], [], [], 0.1)[0]:
                self.unread += os.read(self.keyboard, 65536)
            else:
                assert self.process.poll() is None, f"it ended without {pattern}: {self.unread}"
            assert time.monotonic() < deadline, f"no {pattern} in {self.unread}"
        text, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return text.decode().replace("\r\n", "\n")

    def is_in_line_mode(self) -> bool:
        return bool(termios.tcgetattr(self.device)[3] & termios.ICANON)

    def wait_for_prompt(self) -> str:
        """Returns once keys go to the line editor, which may be a moment after its prompt shows."""
        text = self.read_through(r"\x1b\[\?2004h[>.] ")
        while self.is_in_line_mode() and self.process.poll() is None:
            time.sleep(0.01)
        return text

    def send(self, keys: str) -> str:
        self.type(keys)
        return self.wait_for_prompt()
