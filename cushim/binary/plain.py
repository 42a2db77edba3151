"""A shortcut for the thousands of objects of a link that have no sign of CUDA.

Most links need no other reader, so this one loads none, and not even `os` or `struct`.
"""

import posix
from _struct import Struct

from cushim.cuda import markers

_TAIL = 16 << 10
_OBJECT_START = b"\x7fELF\2\1\1"
_TABLE = Struct("<16xH22xQ12xHH").unpack_from  # type, offset, count, index of the names
_SECTION = Struct("<4xI16xQQ").unpack_from  # type, offset, size


def is_plain_object(path: str) -> bool:
    """False also if it cannot tell. GNU as writes the two string tables as the last sections."""
    try:
        status = posix.stat(path)
        size = status.st_size
        if status.st_mode & 0o170000 != 0o100000 or size < 64:
            return False
        start = size - _TAIL if size > _TAIL else 0
        descriptor = posix.open(path, posix.O_RDONLY)
        try:
            tail = posix.pread(descriptor, _TAIL, start)
            head = posix.pread(descriptor, 64, 0) if start else tail
        finally:
            posix.close(descriptor)
    except OSError:
        return False
    kind, table, count, names = _TABLE(head)
    last = table - start + 64 * names
    if (
        head[:7] != _OBJECT_START
        or kind != 1
        or names != count - 1
        or not 64 <= last <= len(tail) - 64
    ):
        return False
    is_strings, symbols_at, symbols_size = _SECTION(tail, last - 64)
    _, names_at, names_size = _SECTION(tail, last)
    if is_strings != 3 or symbols_at < start or names_at < start:
        return False
    text = tail[symbols_at - start : symbols_at - start + symbols_size]
    text += tail[names_at - start : names_at - start + names_size]
    return max(map(text.find, markers.IN_OBJECTS)) < 0
