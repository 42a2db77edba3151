"""The device code in an object: fatbins, LLVM offload images and SYCL bundles."""

from __future__ import annotations

import struct

from cushim.base.fast_stdlib import Iterable, Iterator, NamedTuple, re
from cushim.binary import unpacking
from cushim.binary.elf import ELF_MAGIC, Elf
from cushim.binary.region import Damaged, Region
from cushim.cuda.gpus import Image, release_of_ptx

# How an object carries its device code.
WHOLE, RELOCATABLE, OFFLOAD, OPENMP, SYCL = "whole", "relocatable", "offload", "openmp", "sycl"

FATBIN_SECTIONS = {".nv_fatbin": WHOLE, "__nv_relfatbin": RELOCATABLE}
OFFLOAD_SECTION = ".llvm.offloading"
_OFFLOAD_KINDS = {1: OPENMP, 2: OFFLOAD}
SYCL_SECTION = "__CLANG_OFFLOAD_BUNDLE__sycl-"
_CODE_KINDS = {1: "ptx", 2: "cubin", 8: "lto"}
_CONTAINER = struct.Struct("<4s2xHQ")  # magic, header size, size of the entries
_ENTRY = struct.Struct("<H14xI4xHHI8xQ")  # kind, packed size, minor, major, GPU, flags
_OFFLOAD_ENTRY = struct.Struct("<HH4xQQQQ")  # form, kind, its strings and their count, its image
_CUBIN, _BITCODE = 2, 2
_CONCATENATED = 256  # Of nvcc --concat. Its header lists the entries that it packs.
_DATED_WITHIN = 1 << 18
_ZSTD, _SUFFIX_A, _SUFFIX_F = 0x8000, 0x100000, 0x200000
_MAX_IMAGES = 1 << 18
_ZSTD_DRIVER, _CONCATENATED_DRIVER = (12, 4), (13, 5)
FATBIN_MAGIC = (0xBA55ED50).to_bytes(4, "little")


class FatbinEntry(NamedTuple):
    """One image of a fatbin, or several that were packed together."""

    header: Region
    payload: Region


def images(elf: Elf) -> tuple[Image, ...]:
    found: dict[Image, None] = {}
    for name, region in elf.sections((*FATBIN_SECTIONS, OFFLOAD_SECTION, SYCL_SECTION)):
        if name in FATBIN_SECTIONS:
            for entries in fatbins(region):
                found.update(dict.fromkeys(fatbin_images(entries, FATBIN_SECTIONS[name])))
        elif name.startswith(OFFLOAD_SECTION):
            found.update(dict.fromkeys(offload_images(region)))
        elif name.startswith(SYCL_SECTION):
            triple, _, number = name.removeprefix(SYCL_SECTION).partition("-sm_")
            found[Image(SYCL, triple, f"sm_{number}" if number else "")] = None
    return tuple(found) if any(image.gpu or image.carrier != SYCL for image in found) else ()


def fatbins(section: Region) -> Iterator[list[FatbinEntry]]:
    """The entries of each fatbin. There is one fatbin for each source file."""
    offset = end = 0
    entries: list[FatbinEntry] = []
    for _ in range(_MAX_IMAGES):
        if offset >= end:
            if entries:
                yield entries
            if offset + _CONTAINER.size > section.size:
                return
            entries = []
            magic, header, size = _CONTAINER.unpack(section.read(offset, _CONTAINER.size))
            if magic == bytes(4):
                offset += 8
            elif magic == FATBIN_MAGIC and header >= _CONTAINER.size:
                offset, end = offset + header, offset + header + size
            else:
                raise Damaged("not a fatbin")
            continue
        header, size = struct.unpack("<4xIQ", section.read(offset, 16))
        if header < _ENTRY.size:
            raise Damaged("a bad fatbin entry")
        entries.append(
            FatbinEntry(section.part(offset, header), section.part(offset + header, size))
        )
        offset += header + size
    raise Damaged("too many fatbin entries")


def fatbin_images(entries: Iterable[FatbinEntry], carrier: str) -> Iterator[Image]:
    for header, _ in entries:
        parts = [header.head(_ENTRY.size)]
        is_concatenated = _ENTRY.unpack(parts[0])[0] == _CONCATENATED and header.size >= 72
        if is_concatenated:
            count = min(int.from_bytes(header.read(64, 4), "little"), (header.size - 72) // 64)
            parts = [header.read(72 + 64 * index, _ENTRY.size) for index in range(count)]
        for kind, _, minor, major, number, flags in map(_ENTRY.unpack, parts):
            # An entry of a kind that is yet to come is still device code.
            code = _CODE_KINDS.get(kind, "unknown")
            suffix = "a" if flags & _SUFFIX_A else "f" if flags & _SUFFIX_F else ""
            release: tuple[int, ...] = ()
            if code == "ptx":
                release = release_of_ptx(major, minor)
            elif code == "cubin" and (minor >= 8 or flags & _ZSTD):
                release = (13, 0) if minor >= 8 and number < 100 else (12, 8)
            packed_for = _ZSTD_DRIVER if flags & _ZSTD else ()
            packed_for = _CONCATENATED_DRIVER if is_concatenated else packed_for
            yield Image(
                carrier, code, f"sm_{number}{suffix}" if number else "", release, packed_for
            )


def size_of(entry: FatbinEntry) -> int:
    """Of its code, unpacked."""
    is_packed = _ENTRY.unpack(entry.header.head(_ENTRY.size))[1] and entry.header.size >= 64
    return int.from_bytes(entry.header.read(56, 8), "little") if is_packed else entry.payload.size


def starts_of(entry: FatbinEntry, limit: int) -> Iterable[bytes]:
    """Ever longer starts of its code, unpacked, up to about `limit` bytes."""
    _, packed, _, _, _, flags = _ENTRY.unpack(entry.header.head(_ENTRY.size))
    start = entry.payload.head(min(packed or limit, limit))
    unpack = unpacking.zstd if flags & _ZSTD else unpacking.lz4
    return unpack(start, limit) if packed else [start]


def fatbin_release(entries: Iterable[FatbinEntry]) -> tuple[int, ...]:
    """The very CUDA that assembled the first cubin. Empty if it does not show."""
    for entry in entries:
        if _ENTRY.unpack(entry.header.head(_ENTRY.size))[0] in (_CUBIN, _CONCATENATED):
            return cubin_release(starts_of(entry, _DATED_WITHIN))
    return ()


def stated_release(elf: Elf) -> tuple[int, ...]:
    sections = (section for _, section in elf.sections(tuple(FATBIN_SECTIONS)))
    return fatbin_release(
        entry for section in sections for fatbin in fatbins(section) for entry in fatbin
    )


def cubin_release(starts: Iterable[bytes]) -> tuple[int, ...]:
    """From ever longer starts of a cubin. An old one has the release as its e_version: 124."""
    for start in starts:
        number = int.from_bytes(start[20:24], "little")
        if start.startswith(ELF_MAGIC) and 70 <= number < 130:
            return divmod(number, 10)
        if match := re.search(rb"compilation tools, release (\d{1,3})\.(\d{1,3}),", start):
            return int(match[1]), int(match[2])
    return ()


def offload_images(section: Region) -> Iterator[Image]:
    offset = 0
    for _ in range(_MAX_IMAGES):
        if offset + 32 > section.size:
            return
        magic, version, size, first, count = struct.unpack("<4sIQQQ", section.read(offset, 32))
        if magic != b"\x10\xff\x10\xad" or size < 32:
            raise Damaged("not an offload image")
        binary = section.part(offset, size)
        offset += size + -size % 8
        # From LLVM 23, one binary has many entries, and each string has its length beside it.
        count, pair = (min(count, 256), "<QQ8x") if version > 1 else (1, "<QQ")
        for entry in range(first, first + 40 * count, 40):
            form, kind, table, pairs, start, length = _OFFLOAD_ENTRY.unpack(binary.read(entry, 40))
            places = binary.read(table, struct.calcsize(pair) * min(pairs, 64))
            strings = {
                _c_string(binary, key): _c_string(binary, value)
                for key, value in struct.iter_unpack(pair, places)
            }
            if kind in _OFFLOAD_KINDS and strings.get("triple", "").startswith("nvptx"):
                release = cubin_release([binary.part(start, length).head(_DATED_WITHIN)])
                code = "lto" if form == _BITCODE else "cubin"
                yield Image(_OFFLOAD_KINDS[kind], code, strings.get("arch", ""), release)
    raise Damaged("too many offload images")


def _c_string(region: Region, offset: int) -> str:
    return region.read(offset, min(256, region.size - offset)).partition(b"\0")[0].decode("latin-1")
