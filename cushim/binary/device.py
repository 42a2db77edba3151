"""The device code in an object: fatbins, LLVM offload images and SYCL bundles."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from cushim.binary.elf import ELF_MAGIC, Elf
from cushim.binary.region import Damaged, Region

# How an object carries its device code.
WHOLE, RELOCATABLE, OFFLOAD, OPENMP, SYCL = "whole", "relocatable", "offload", "openmp", "sycl"

_FATBIN_SECTIONS = {".nv_fatbin": WHOLE, "__nv_relfatbin": RELOCATABLE}
_OFFLOAD_SECTION = ".llvm.offloading"
_OFFLOAD_KINDS = {1: OPENMP, 2: OFFLOAD}
_SYCL_SECTION = "__CLANG_OFFLOAD_BUNDLE__sycl-"
_CODE_KINDS = {1: "ptx", 2: "cubin", 8: "lto"}
_CONTAINER = struct.Struct("<I2xHQ")  # magic, header size, size of the entries
_ENTRY = struct.Struct(
    "<H2xIQI4xHHI8xQ"
)  # kind, header, size, compressed, minor, major, GPU, flags
_ZSTD, _SUFFIX_A, _SUFFIX_F = 0x8000, 0x100000, 0x200000
_MAX_IMAGES = 1 << 16


class Image(NamedTuple):
    carrier: str
    code: str  # "cubin", "ptx", "lto", or for SYCL the target's triple
    gpu: str  # "" for a SYCL target that is not NVIDIA's
    release: tuple[int, ...] = ()  # The oldest CUDA that can have made it, if that is known.


def images(elf: Elf) -> tuple[Image, ...]:
    found: dict[Image, None] = {}
    for name, region in elf.sections((*_FATBIN_SECTIONS, _OFFLOAD_SECTION, _SYCL_SECTION)):
        if name in _FATBIN_SECTIONS:
            found.update(dict.fromkeys(_fatbin_images(region, _FATBIN_SECTIONS[name])))
        elif name.startswith(_OFFLOAD_SECTION):
            found.update(dict.fromkeys(_offload_images(region)))
        elif name.startswith(_SYCL_SECTION):
            triple, _, number = name.removeprefix(_SYCL_SECTION).partition("-sm_")
            found[Image(SYCL, triple, f"sm_{number}" if number else "")] = None
    return tuple(found) if any(image.gpu for image in found) else ()


def _fatbin_images(section: Region, carrier: str) -> Iterator[Image]:
    at = end = 0
    for _ in range(_MAX_IMAGES):
        if at >= end:  # Between containers, of which `ld -r` leaves several.
            if at + _CONTAINER.size > section.size:
                return
            magic, header, size = _CONTAINER.unpack(section.read(at, _CONTAINER.size))
            if magic == 0:
                at += 8
            elif magic == 0xBA55ED50 and header >= _CONTAINER.size:
                at, end = at + header, at + header + size
            else:
                raise Damaged("not a fatbin")
            continue
        kind, header, size, compressed, minor, major, number, flags = _ENTRY.unpack(
            section.read(at, _ENTRY.size)
        )
        if header < _ENTRY.size:
            raise Damaged("a bad fatbin entry")
        payload = section.part(at + header, size)
        at += header + size
        code = _CODE_KINDS.get(kind)
        release: tuple[int, ...] = ()
        if code == "ptx" and major >= 7:
            release = (major + 4, minor)  # PTX 8.4 came with CUDA 12.4.
        elif code == "cubin" and not compressed:
            release = _cubin_release(payload)
        elif code == "cubin" and minor >= 8:  # The cubin format of CUDA 13, and of Blackwell.
            release = (13, 0) if number < 100 else (12, 8)
        elif code == "cubin":
            release = (12, 8) if flags & _ZSTD else _header_release(_lz4_start(payload.head()))
        if code:
            suffix = "a" if flags & _SUFFIX_A else "f" if flags & _SUFFIX_F else ""
            yield Image(carrier, code, f"sm_{number}{suffix}", release)
    raise Damaged("too many fatbin entries")


def _cubin_release(cubin: Region) -> tuple[int, ...]:
    head = cubin.head()
    if not head.startswith(ELF_MAGIC):
        return ()
    if release := _header_release(head):
        return release
    for _, note in Elf(cubin, head).sections((".note.nv.tkinfo",)):
        if match := re.search(rb"release (\d{1,3})\.(\d{1,3})", note.head(1024)):
            return int(match[1]), int(match[2])
    return ()


def _header_release(head: bytes) -> tuple[int, ...]:
    """Before CUDA 13, a cubin's e_version is the release: 124 for 12.4."""
    number = int.from_bytes(head[20:24], "little")
    return divmod(number, 10) if 70 <= number < 130 else ()


def _lz4_start(data: bytes) -> bytes:
    """The first 24 bytes of an LZ4 block: enough for e_version, with no library."""
    out = bytearray()
    source = iter(data)
    for token in source:
        literals = token >> 4
        literals += next(source, 0) if literals == 15 else 0
        out += bytes(byte for _, byte in zip(range(literals), source))
        distance = next(source, 0) | next(source, 0) << 8
        if len(out) >= 24 or not 0 < distance <= len(out):
            break
        for _ in range(4 + (token & 15)):
            out.append(out[-distance])
    return bytes(out[:24])


def _offload_images(section: Region) -> Iterator[Image]:
    at = 0
    for _ in range(_MAX_IMAGES):
        if at + 24 > section.size:
            return
        magic, size, entry = struct.unpack("<4s4xQQ", section.read(at, 24))
        if magic != b"\x10\xff\x10\xad" or size < 24:
            raise Damaged("not an offload image")
        image = section.part(at, size)
        at += size + -size % 8
        kind, table, count, start, length = struct.unpack("<2xH4xQQQQ", image.read(entry, 40))
        pairs = struct.iter_unpack("<QQ", image.read(table, 16 * min(count, 64)))
        strings = {_c_string(image, key): _c_string(image, value) for key, value in pairs}
        if kind in _OFFLOAD_KINDS and strings.get("triple", "").startswith("nvptx"):
            release = _cubin_release(image.part(start, length))
            yield Image(_OFFLOAD_KINDS[kind], "cubin", strings.get("arch", ""), release)
    raise Damaged("too many offload images")


def _c_string(region: Region, at: int) -> str:
    return region.read(at, min(256, region.size - at)).partition(b"\0")[0].decode("latin-1")
