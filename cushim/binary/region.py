"""A bounded part of a regular file. Every reader goes through it, so none can overrun."""

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MAX_TABLE = 256 << 20
CHUNK = 1 << 20
HEAD = 64
TAIL = 16 << 10


class Damaged(Exception):
    """A file is not what it claims to be, or not of a kind that cushim reads."""


class Region:
    __slots__ = ("_tail", "descriptor", "size", "start")

    def __init__(self, descriptor: int, start: int, size: int) -> None:
        self.descriptor, self.start, self.size = descriptor, start, size
        self._tail = b""

    @classmethod
    def open(cls, path: str, start: int = 0, size: int = -1) -> "Region":
        """The whole file, or `size` bytes from `start`. Use it in a `with`."""
        status = os.stat(path)  # Before open(), which alone would disturb a named pipe.
        if not stat.S_ISREG(status.st_mode):
            raise Damaged("not a regular file")
        if start + size > status.st_size:
            raise Damaged("truncated")
        return cls(os.open(path, os.O_RDONLY), start, status.st_size if size < 0 else size)

    def __enter__(self) -> "Region":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def part(self, offset: int, size: int) -> "Region":
        if offset < 0 or size < 0 or offset + size > self.size:
            raise Damaged("truncated")
        return Region(self.descriptor, self.start + offset, size)

    def read_ahead(self) -> None:
        """An object's tables are at its end, and one system call can fetch them all."""
        size = TAIL if self.size > TAIL else self.size
        self._tail = self.read(self.size - size, size)

    def read(self, offset: int, size: int) -> bytes:
        if offset < 0 or not 0 <= size <= MAX_TABLE or offset + size > self.size:
            raise Damaged("truncated")
        if (in_tail := offset + len(self._tail) - self.size) >= 0:
            return self._tail[in_tail : in_tail + size]
        data = os.pread(self.descriptor, size, self.start + offset)
        if len(data) < size:
            raise Damaged("truncated")
        return data

    def whole(self) -> bytes:
        return self.read(0, self.size)

    def head(self, size: int = HEAD) -> bytes:
        return self.read(0, size if size < self.size else self.size)

    def find_all(self, needle: bytes) -> "Iterator[int]":
        """Each offset of a short string. Memory stays bounded."""
        for start in range(0, self.size, CHUNK):
            data = self.read(start, min(CHUNK + len(needle) - 1, self.size - start))
            found = -1
            while (found := data.find(needle, found + 1)) >= 0:
                yield start + found

    def end_holds(self, needles: tuple[bytes, ...]) -> bool:
        """For LLVM bitcode, which ends with the names of its symbols."""
        size = min(CHUNK, self.size)
        return self.holds(self.size - size, size, needles)

    def holds(self, offset: int, size: int, needles: tuple[bytes, ...]) -> bool:
        """Is one of these short strings in that range? Memory stays bounded."""
        if size > MAX_TABLE:
            raise Damaged("a table is too large")
        while size > 0:
            data = self.read(offset, size if size < CHUNK + HEAD else CHUNK + HEAD)
            for needle in needles:
                if data.find(needle) >= 0:  # `in` first tries the needle as a number.
                    return True
            offset, size = offset + CHUNK, size - CHUNK
        return False
