"""The tables of a 64-bit little-endian ELF file, the only kind that CUDA targets."""

import struct

from cushim.binary.region import Damaged, Region

ELF_MAGIC = b"\x7fELF"
RELOCATABLE_OBJECT, EXECUTABLE, SHARED_OBJECT = 1, 2, 3
FOR_A_GPU = 190  # The machine of a cubin.
MACHINES = {"x86_64": 62, "aarch64": 183, "ppc64le": 21}

_HEADER = struct.Struct("<6s10xHH20xQ10xHHH")
_SECTION = struct.Struct("<II16xQQI20x")  # name, type, offset, size, link
_TYPE_AT = 4
_SYMBOL = struct.Struct("<IBxH16x")  # name, info, section
_SYMTAB, _STRTAB, _DYNAMIC, _NOBITS, _DYNSYM = 2, 3, 6, 8, 11
_LOCAL, _GLOBAL = 0, 1
_NEEDED, _SONAME, _RPATH, _RUNPATH = 1, 14, 15, 29
_IN_FIRST_SECTION = 0xFFFF
_MAX_NAME = 1 << 16


class Elf:
    __slots__ = ("_names", "_table", "kind", "machine", "region")

    def __init__(self, region: "Region", head: bytes = b"") -> None:
        head = head or region.head()
        if len(head) < _HEADER.size:
            raise Damaged("truncated")
        magic, kind, machine, offset, width, count, names = _HEADER.unpack_from(head)
        if magic != ELF_MAGIC + b"\2\1" or width != _SECTION.size:
            raise Damaged("not 64-bit little-endian ELF with sections")
        if count == 0 or names == _IN_FIRST_SECTION:  # More than 65,279 sections.
            *_, size, link = _SECTION.unpack(region.read(offset, width))
            count, names = count or size, link if names == _IN_FIRST_SECTION else names
        self.region = region
        self.kind: int = kind
        self.machine: int = machine
        self._names: int = names
        self._table = region.read(offset, count * width)

    def string_tables_hold(self, needles: tuple[bytes, ...]) -> bool:
        """Is one of these in a section's, a symbol's or a needed library's name?"""
        # Every host link does this for every object, so only likely entries are unpacked.
        low_bytes = self._table[_TYPE_AT :: _SECTION.size]
        index = -1
        while (index := low_bytes.find(_STRTAB, index + 1)) >= 0:
            _, kind, offset, size, _ = _SECTION.unpack_from(self._table, index * _SECTION.size)
            if kind == _STRTAB:
                if self.region.holds(offset, size, needles):
                    return True
                if self.kind == SHARED_OBJECT:
                    break  # .dynstr comes first, and it is all that a link sees.
        return False

    def sections(self, prefixes: tuple[str, ...]) -> "list[tuple[str, Region]]":
        """The sections whose names begin with one of `prefixes`."""
        names = self._strings(self._names)
        return [
            (_name(names, place), self.region.part(offset, size))
            for place, kind, offset, size, _ in _SECTION.iter_unpack(self._table)
            if names.startswith(prefixes, place)
            and kind != _NOBITS  # As in a file of debug symbols.
        ]

    def address_of(self, section: "Region") -> int:
        """Where one of its sections lies in memory."""
        for place in range(0, len(self._table), _SECTION.size):
            address, offset, size = struct.unpack_from("<16xQQQ", self._table, place)
            if (self.region.start + offset, size) == (section.start, section.size):
                return int(address)
        return 0

    def symbols(self) -> tuple[set[str], set[str]]:
        """What the file defines for others, and what it cannot do without."""
        defined: set[str] = set()
        undefined: set[str] = set()
        kind = _DYNSYM if self.kind == SHARED_OBJECT else _SYMTAB
        table, names = self._linked(kind, _SYMBOL.size)
        for place, info, section in _SYMBOL.iter_unpack(table):
            if section and info >> 4 != _LOCAL:
                defined.add(_name(names, place))
            elif not section and info >> 4 == _GLOBAL:
                undefined.add(_name(names, place))
        return defined, undefined

    def dependencies(self) -> tuple[list[str], list[str]]:
        """The libraries that a shared library needs, and its run path."""
        table, names = self._linked(_DYNAMIC, 16)
        entries = list(struct.iter_unpack("<qQ", table))
        paths = [_name(names, place) for tag, place in entries if tag in (_RPATH, _RUNPATH)]
        needed = [_name(names, place) for tag, place in entries if tag == _NEEDED]
        return needed, [folder for path in paths for folder in path.split(":")]

    def soname(self) -> str:
        table, names = self._linked(_DYNAMIC, 16)
        entries = dict(struct.iter_unpack("<qQ", table))
        return _name(names, entries[_SONAME]) if _SONAME in entries else ""

    def is_program(self) -> bool:
        return self.kind == EXECUTABLE or (bool(self.sections((".interp",))) and not self.soname())

    def symbol_names(self) -> str:
        """Those of local symbols too, as one text. Empty for a stripped file."""
        return self._linked(_SYMTAB, _SYMBOL.size)[1]

    def has_runpath(self) -> bool:
        """Without one, its RPATH comes before LD_LIBRARY_PATH."""
        return _RUNPATH in dict(struct.iter_unpack("<qQ", self._linked(_DYNAMIC, 16)[0]))

    def _linked(self, wanted: int, width: int) -> tuple[bytes, str]:
        for _, kind, offset, size, link in _SECTION.iter_unpack(self._table):
            if kind == wanted:
                return self.region.read(offset, size - size % width), self._strings(link)
        return b"", ""

    def _strings(self, index: int) -> str:
        if (index + 1) * _SECTION.size > len(self._table):
            raise Damaged("no such string table")
        _, _, offset, size, _ = _SECTION.unpack_from(self._table, index * _SECTION.size)
        return self.region.read(offset, size).decode("latin-1")


def _name(names: str, place: int) -> str:
    end = names.find("\0", place, place + _MAX_NAME) if place < len(names) else -1
    if end < 0:
        raise Damaged("a name has no end")
    return names[place:end]
