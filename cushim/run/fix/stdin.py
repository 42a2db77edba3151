"""Whether a command can be given the same input a second time."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import select
import stat
import termios

_IN_ACCESS = 1


class Stdin:
    """Made before the first run. A file is wound back, and a pipe must not have been read."""

    def __init__(self) -> None:
        self._offset: int | None = None
        self._reads: int | None = None
        with contextlib.suppress(OSError):  # It may be closed.
            mode = os.fstat(0).st_mode
            if stat.S_ISREG(mode):
                self._offset = os.lseek(0, 0, os.SEEK_CUR)
            elif stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                libc = ctypes.CDLL(None)
                self._reads = libc.inotify_init1(os.O_CLOEXEC)
                libc.inotify_add_watch(self._reads, b"/proc/self/fd/0", _IN_ACCESS)
                self._waiting = _waiting()

    def rewind(self) -> bool:
        """False if what was read is gone."""
        if self._offset is not None:
            os.lseek(0, self._offset, os.SEEK_SET)
        if self._reads is None:
            return True
        # A socket sends no event, but then less is waiting than before.
        was_read = self._reads >= 0 and select.select([self._reads], [], [], 0)[0]
        return not was_read and _waiting() >= self._waiting


def _waiting() -> int:
    return int.from_bytes(fcntl.ioctl(0, termios.FIONREAD, bytes(4)), "little")
