"""A bounded part of a regular file. Every reader goes through it, so none can overrun."""

from __future__ import annotations

import os
import stat

MAX_TABLE = 256 << 20
CHUNK = 1 << 20
HEAD = 64


class Damaged(Exception):
    """A file is not what it claims to be, or not of a kind that cushim reads."""


class Region:
    __slots__ = ("descriptor", "size", "start")

    def __init__(self, descriptor: int, start: int, size: int) -> None:
        self.descriptor, self.start, self.size = descriptor, start, size

    @classmethod
    def open(cls, path: str, start: int = 0, size: int = -1) -> Region:
        """The whole file, or `size` bytes from `start`. Use it in a `with`."""
        status = os.stat(path)  # Before open(), which alone would disturb a named pipe.
        if not stat.S_ISREG(status.st_mode):
            raise Damaged("not a regular file")
        if start + size > status.st_size:
            raise Damaged("truncated")
        return cls(os.open(path, os.O_RDONLY), start, status.st_size if size < 0 else size)

    def __enter__(self) -> Region:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def part(self, offset: int, size: int) -> Region:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise Damaged("truncated")
        return Region(self.descriptor, self.start + offset, size)

    def read(self, offset: int, size: int) -> bytes:
        if offset < 0 or not 0 <= size <= MAX_TABLE or offset + size > self.size:
            raise Damaged("truncated")
        data = os.pread(self.descriptor, size, self.start + offset)
        if len(data) < size:
            raise Damaged("truncated")
        return data

    def whole(self) -> bytes:
        return self.read(0, self.size)

    def head(self, size: int = HEAD) -> bytes:
        return self.read(0, min(size, self.size))

    def holds(self, offset: int, size: int, needles: tuple[bytes, ...]) -> bool:
        """Is one of these short strings in that range? Memory stays bounded."""
        if size > MAX_TABLE:
            raise Damaged("a table is too large")
        end = offset + size
        for at in range(offset, end, CHUNK):
            data = self.read(at, min(CHUNK + HEAD, end - at))
            for needle in needles:
                if needle in data:
                    return True
        return False
