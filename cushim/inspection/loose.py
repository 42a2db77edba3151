"""Device code that no compiler registered: files of it, and what bin2c or the like embedded.

A program loads such code itself, and often has one piece for each GPU to choose from.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterable, Iterator

from cushim.binary import device
from cushim.binary.elf import ELF_MAGIC, FOR_A_GPU, Elf
from cushim.binary.region import Damaged, Region
from cushim.cuda.gpus import Image, release_of_ptx
from cushim.inspection.contents import GLANCE, Unit, fatbin_units, kernels_in

_CUBIN_START = ELF_MAGIC + b"\2\1\1"
_CUBIN_HEADER = struct.Struct("<8xB9xH28xI")  # The ABI's version, the machine and the flags.
_FIRST_ABI_OF_BLACKWELL = 8  # It moved the GPU's number within the flags.
_FATBIN_START = device.FATBIN_MAGIC + b"\1\0\x10\0"
_PTX_HEADER = rb"\.version (\d+)\.(\d+)\s+\.target (sm_\d+[af]?)"
_GPU_OR_KIND = r"(?:sm|compute|cc)?_?\d+[af]?|\.(?:cubin|fatbin|ptx)$|[\W_]"
_DATA_SECTIONS = (".rodata", ".data", ".lrodata", ".ldata")


def is_cubin(head: bytes) -> bool:
    is_whole = head.startswith(_CUBIN_START) and len(head) >= _CUBIN_HEADER.size
    return is_whole and _CUBIN_HEADER.unpack_from(head)[1] == FOR_A_GPU


def cubin_unit(region: Region) -> Unit:
    start = region.head(GLANCE)
    abi, _, flags = _CUBIN_HEADER.unpack_from(start)
    number = (flags >> 8 if abi >= _FIRST_ABI_OF_BLACKWELL else flags) & 0xFF
    # The suffix shows in the options of ptxas, or in the flags of an older cubin.
    named = re.search(rb"-arch sm_%d([af])\b" % number, start)
    is_specific = abi < _FIRST_ABI_OF_BLACKWELL and flags & 0x800
    suffix = named[1].decode() if named else "a" if is_specific else ""
    image = Image(device.WHOLE, "cubin", f"sm_{number}{suffix}", device.cubin_release([start]))
    return Unit((image,), names=kernels_in(start))


def ptx_units(region: Region) -> Iterator[Unit]:
    start = region.head(GLANCE).partition(b"\0")[0]
    if (header := re.search(_PTX_HEADER, start)) and (names := kernels_in(start)):
        release = release_of_ptx(int(header[1]), int(header[2]))
        yield Unit((Image(device.WHOLE, "ptx", header[3].decode(), release),), names=names)


def embedded_units(elf: Elf) -> Iterator[Unit]:
    for _, section in elf.sections(_DATA_SECTIONS):
        yield from _embedded_in(section)


def _embedded_in(section: Region) -> Iterator[Unit]:
    fatbins: list[range] = []
    for start in section.find_all(_FATBIN_START):
        try:
            size = 16 + int.from_bytes(section.read(start + 8, 8), "little")
            units = list(fatbin_units(section.part(start, size), device.WHOLE))
        except Damaged:
            continue  # Other data that happens to begin like one.
        fatbins.append(range(start, start + size))
        yield from units

    def outside_fatbins(needle: bytes) -> Iterator[Region]:
        for start in section.find_all(needle):
            if not any(start in fatbin for fatbin in fatbins):
                yield section.part(start, section.size - start)

    yield from (cubin_unit(rest) for rest in outside_fatbins(_CUBIN_START) if is_cubin(rest.head()))
    for rest in outside_fatbins(b"\n.version "):
        yield from ptx_units(rest)


def as_alternatives(units: Iterable[Unit]) -> list[Unit]:
    """The pieces that hold the same kernels become one unit, which runs if any of them does."""
    alike: dict[tuple[frozenset[str], str], list[Image]] = {}
    for unit in units:
        if not unit.is_empty:
            # Unrelated files often call their kernel `kernel`, so their names must agree too.
            stem = re.sub(_GPU_OR_KIND, "", os.path.basename(unit.file).lower())
            alike.setdefault((frozenset(unit.kernels()), stem), []).extend(unit.images)
    return [Unit(tuple(images), names=sorted(names)) for (names, _), images in alike.items()]
