"""The terminal that stands in for the user's on a build's stdout and stderr."""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct
import termios
from typing import Any

_INPUT, _OUTPUT, _LOCAL, _CHARACTERS = 0, 1, 3, 6


class Terminal:
    """A pager sets its modes here, and may read its keys here. Both concern the real one."""

    def __init__(self, real: int) -> None:
        self.real = real
        self.ours, self.theirs = os.openpty()
        self._name = os.ttyname(self.theirs)
        modes = termios.tcgetattr(real)
        modes[_OUTPUT] &= ~termios.OPOST  # The real terminal turns line ends, once.
        termios.tcsetattr(self.theirs, termios.TCSANOW, modes)
        self._modes = _for_input(termios.tcgetattr(self.ours))
        self._waiting = 0
        self._takes_keys = True
        self.copy_size()

    @property
    def wants_keys(self) -> bool:
        return not self._modes[_LOCAL] & termios.ICANON

    def copy_size(self) -> None:
        with contextlib.suppress(OSError):
            size = fcntl.ioctl(self.real, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self.ours, termios.TIOCSWINSZ, size)

    def copy_modes(self) -> None:
        with contextlib.suppress(termios.error):
            modes = _for_input(termios.tcgetattr(self.ours))
            if modes != self._modes:
                real = [
                    modes.get(index, mode)
                    for index, mode in enumerate(termios.tcgetattr(self.real))
                ]
                termios.tcsetattr(self.real, termios.TCSANOW, real)
                self._modes, self._takes_keys = modes, True

    def pass_keys(self) -> None:
        """Only those that nobody has read from the real terminal since the last call."""
        with contextlib.suppress(OSError):
            was_waiting, self._waiting = self._waiting, _unread(self.real)
            if not (was_waiting and self._waiting and self.wants_keys and self._takes_keys):
                return
            theirs = os.open(self._name, os.O_RDONLY | os.O_NOCTTY)
            self._takes_keys = not _unread(theirs)  # Else it was only busy, and reads elsewhere.
            os.close(theirs)
            if self._takes_keys:
                os.write(self.ours, os.read(self.real, self._waiting))
                self._waiting = 0


def _for_input(modes: list[Any]) -> dict[int, Any]:
    return {index: modes[index] for index in (_INPUT, _LOCAL, _CHARACTERS)}


def _unread(terminal: int) -> int:
    count: int = struct.unpack("i", fcntl.ioctl(terminal, termios.FIONREAD, bytes(4)))[0]
    return count
