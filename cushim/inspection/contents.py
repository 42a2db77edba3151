"""The device code of one file, source by source, as the driver will meet it."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cushim.binary import device
from cushim.binary.elf import Elf
from cushim.binary.region import Region
from cushim.cuda.gpus import Image

GLANCE = 1 << 16  # A cubin's names come first, and a file with no kernel is smaller than this.
_KERNEL = rb"\.nv\.constant0\.(\w+)|\.entry\s+(\w+)"
_CONSTANTS = b".nv.constant3"  # A source with only these fails at cudaMemcpyToSymbol.
_WRAPPER = struct.Struct("<4xIQ8x")  # The version, which is 2 for a device link's, and the address.


class Unit(NamedTuple):
    """A fatbin, which the driver loads or refuses as a whole."""

    images: tuple[Image, ...]
    entries: Sequence[device.FatbinEntry] = ()
    # For a device link's: its sources, which the driver links anew if all have PTX.
    sources: Sequence[tuple[Image, ...]] = ()
    names: Sequence[str] = ()  # Of its kernels, where it has no entries to read them from.
    file: str = ""  # The name of a file of its own.

    def kernels(self) -> list[str]:
        """The names of some of them."""
        if not self.entries:
            return list(self.names)
        *_, longest = b"", *device.starts_of(self.entries[0], GLANCE)
        return kernels_in(longest)

    @property
    def is_empty(self) -> bool:
        """Every nvcc link adds such a fatbin, and so does a source with only host code."""
        first = self.images[0]
        is_read = self.entries and first.code in ("cubin", "ptx") and first.packed_for < (13,)
        if not is_read or device.size_of(self.entries[0]) > GLANCE:
            return False
        code = b""
        for code in device.starts_of(self.entries[0], GLANCE):  # Unpacking all of it is slow.
            if re.search(_KERNEL, code) or _CONSTANTS in code:
                return False
        return bool(code)


def kernels_in(code: bytes) -> list[str]:
    return list(dict.fromkeys((cubin or ptx).decode() for cubin, ptx in re.findall(_KERNEL, code)))


def units_of(elf: Elf, is_linked: bool) -> Iterator[Unit]:
    sections = elf.sections((*device.FATBIN_SECTIONS, device.OFFLOAD_SECTION, device.SYCL_SECTION))
    relocatable = [
        unit
        for name, section in sections
        if device.FATBIN_SECTIONS.get(name) == device.RELOCATABLE
        for unit in fatbin_units(section, device.RELOCATABLE)
    ]
    has_link = is_linked and ".nv_fatbin" in dict(sections)
    if not has_link:
        yield from relocatable
    for name, section in sections:
        if name == ".nv_fatbin":
            yield from _with_lost_kernels(
                list(_with_sources(elf, section, [unit.images for unit in relocatable])),
                relocatable,
            )
        elif name.startswith(device.OFFLOAD_SECTION):
            images = tuple(device.offload_images(section))
            # Linked CUDA code is in .nv_fatbin too.
            if images := tuple(
                image for image in images if not has_link or image.carrier == device.OPENMP
            ):
                yield Unit(images)
        elif name.startswith(f"{device.SYCL_SECTION}nvptx") and is_linked:
            yield from _sycl(section)
    if not is_linked and (
        bitcode := [image for image in device.images(elf) if image.carrier == device.SYCL]
    ):
        yield Unit(tuple(image._replace(code="lto") for image in bitcode if image.gpu))


def fatbin_units(section: Region, carrier: str) -> Iterator[Unit]:
    for entries in device.fatbins(section):
        if images := tuple(device.fatbin_images(entries, carrier)):
            yield Unit(images, entries)


def _with_sources(
    elf: Elf, section: Region, sources: Sequence[tuple[Image, ...]]
) -> Iterator[Unit]:
    tables = [table.whole() for _, table in elf.sections((".nvFatBinSegment",)) if sources]
    wrappers = (
        _WRAPPER.iter_unpack(table[: len(table) - len(table) % _WRAPPER.size]) for table in tables
    )
    linked = {address for table in wrappers for version, address in table if version == 2}
    base = elf.address_of(section) - section.start if linked else 0
    for unit in fatbin_units(section, device.WHOLE):
        # lld leaves the addresses to the loader. Then only the lack of PTX tells.
        is_unknown = 0 in linked and all(image.code == "cubin" for image in unit.images)
        is_link = is_unknown or base + unit.entries[0].header.start - 16 in linked
        yield unit._replace(sources=sources) if is_link else unit


def _with_lost_kernels(units: list[Unit], relocatable: Sequence[Unit]) -> list[Unit]:
    """A device link for another GPU than its objects' only warns, and leaves their kernels out."""
    links = [unit for unit in units if unit.sources]
    if not links or not all(unit.is_empty for unit in links):
        return units
    names = next(filter(None, (unit.kernels() for unit in relocatable)), None)
    lost = [links[0]._replace(entries=(), names=names)] if names else []
    return [*units, *lost]


def _sycl(section: Region) -> Iterator[Unit]:
    """Each GPU has fatbins of its own, among which SYCL's runtime chooses."""
    units = (
        list(fatbin_units(section, device.SYCL)) if section.head(4) == device.FATBIN_MAGIC else []
    )
    if units:
        yield Unit(tuple(image for unit in units for image in unit.images), units[0].entries)
