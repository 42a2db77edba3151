"""GNU archives, thin ones too: their members and their symbol index."""

import os
import struct

from cushim.binary.region import CHUNK, Damaged, Region
from cushim.cuda.markers import ARCHIVE_MAGICS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    Place = tuple[str, int, int]  # A file, a start and a size: what Region.open takes.
    Member = tuple[int, str, Place]  # The header's offset, the name and the contents.

_HEADER = 60
_INDEX_WIDTHS = {b"/": 4, b"/SYM64/": 8}


class Archive:
    def __init__(self, region: "Region", path: str) -> None:
        self.region, self.path = region, path
        self.thin = region.head(8) == ARCHIVE_MAGICS[1]
        self._long_names = b""
        self._index: tuple[Region, int] | None = None
        self._first = 8
        while self._first < region.size:
            name, size = self._header(self._first)
            if name in _INDEX_WIDTHS:
                self._index = region.part(self._first + _HEADER, size), _INDEX_WIDTHS[name]
            elif name == b"//":
                self._long_names = region.read(self._first + _HEADER, size)
            else:
                break
            self._first += _HEADER + size + size % 2

    def members(self) -> "Iterator[Member]":
        offset = self._first
        while offset < self.region.size:
            member = self.member_at(offset)
            yield member
            size = 0 if self.thin else member[2][2]
            offset += _HEADER + size + size % 2

    def member_at(self, offset: int) -> "Member":
        raw, size = self._header(offset)
        if raw[:1] == b"/":
            if not raw[1:].isdigit():
                raise Damaged("a nested or misnamed member")
            start = int(raw[1:])
            raw = self._long_names[start : start + 4096].partition(b"\n")[0]
        name = os.fsdecode(raw.removesuffix(b"/"))
        if "\0" in name:
            raise Damaged("a misnamed member")
        if self.thin:
            return offset, name, (os.path.join(os.path.dirname(self.path), name), 0, -1)
        return offset, name, (self.path, self.region.part(offset + _HEADER, size).start, size)

    def index(self) -> "Iterator[tuple[str, int]]":
        """Each defined symbol with its member's offset, streamed: an index can be huge."""
        if self._index is None:
            return
        table, width = self._index
        count = int.from_bytes(table.read(0, width), "big")
        done, rest = 0, ""
        for offset in range(table.part(width, count * width).size + width, table.size, CHUNK):
            text = rest + table.read(offset, min(CHUNK, table.size - offset)).decode("latin-1")
            *names, rest = text.split("\0")
            if len(rest) > CHUNK:
                raise Damaged("a name has no end")
            names = names[: count - done]
            offsets = table.read((1 + done) * width, len(names) * width)
            yield from zip(names, struct.unpack(f">{len(names)}{'IQ'[width // 8]}", offsets))
            done += len(names)

    def _header(self, offset: int) -> tuple[bytes, int]:
        header = self.region.read(offset, _HEADER)
        size = header[48:58].strip()
        if header[58:] != b"`\n" or not size.isdigit():
            raise Damaged("a bad member header")
        return header[:16].rstrip(), int(size)
