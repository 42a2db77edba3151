"""Symbol resolution as GNU ld does it: which archive members load, and what stays undefined."""

from __future__ import annotations

import os
from itertools import groupby

from cushim.base.fast_stdlib import Iterable, Iterator, NamedTuple, Sequence
from cushim.binary import objects
from cushim.binary.archive import Archive
from cushim.binary.elf import Elf
from cushim.binary.objects import ARCHIVE, OBJECT, SHARED, Object, read_object
from cushim.binary.region import Damaged, Region
from cushim.cuda.markers import library_stem

REGISTER = "__cudaRegisterLinkedBinary_"
WRAPPER = "__fatbinwrap_"
# Beside the kinds of file: the CUDA runtime, known by its name; a source whose symbols are
# unknown; and a CUDA source, which is sure to need the runtime.
RUNTIME_LIBRARY, UNKNOWN, UNKNOWN_CUDA = "runtime", "unknown", "unknown cuda"
_DEVICE_SECTIONS = (b"fatbin", b".llvm.offloading", b"_BUNDLE__sycl-nvptx")
ANY_RUNTIME_SYMBOL = "__cudaRegisterFatBinary"


class Input(NamedTuple):
    kind: str
    path: str
    whole: bool = False
    as_needed: bool = False  # It counts only if something before it wants it.
    group: int = 0
    known: Object | None = None  # Its symbols, if it was a source and has been compiled.


def is_runtime_symbol(name: str) -> bool:
    if name.startswith("__cuda"):
        return not name.startswith(REGISTER)
    return name.startswith("cuda") and name[4:5].isupper()


def is_device_link(module: Object) -> bool:
    return any(name.startswith(REGISTER) for name in module.defined)


class Resolver:
    def __init__(self, inputs: Sequence[Input], wanted: Iterable[str]) -> None:
        self.defined: set[str] = set()
        self.undefined = set(wanted)  # By any input.
        self.required: set[str] = set()  # By an object, and not only by a shared library.
        self.own: set[str] = set()  # Defined by an object.
        self.modules: list[Object] = []  # The loaded objects that hold device code.
        self.shared: list[Object] = []
        self.runtime: Input | None = None  # The one that the link keeps.
        self.assumed = False  # Was something loaded only because a source may want it?
        self._unknown_seen = False
        self._loaded: set[tuple[str, int]] = set()
        for group, members in groupby(inputs, lambda item: item.group):
            run = list(members)
            while True:
                before = len(self._loaded)
                for member in run:
                    self._take(member)
                if not group or len(self._loaded) == before:
                    break
        self.required -= self.defined

    def _take(self, member: Input) -> None:
        if member.kind == ARCHIVE:
            with Region.open(member.path) as region:
                self._search(Archive(region, member.path), member.whole)
        elif (member.path, -1) in self._loaded:
            return
        elif member.kind in (OBJECT, SHARED):
            module = member.known or read_object(member.path, (member.path, 0, -1))
            if (
                member.kind == SHARED
                and member.as_needed
                and self.undefined.isdisjoint(module.defined)
            ):
                if not self._unknown_seen:
                    return
                self.assumed = True
            self._load(module, (member.path, -1), shared=member.kind == SHARED)
        elif member.kind == RUNTIME_LIBRARY:
            wanted = self._unknown_seen or any(map(is_runtime_symbol, self.undefined))
            if not self.runtime and (wanted or member.whole or not member.as_needed):
                self.runtime = member
        else:
            self._unknown_seen = True
            if member.kind == UNKNOWN_CUDA:
                self.required.add(ANY_RUNTIME_SYMBOL)

    def _search(self, archive: Archive, whole: bool) -> None:
        if whole:
            for offset, _, _ in archive.members():
                self._load_member(archive, offset)
            return
        if self._unknown_seen and not is_device_runtime(archive.path):
            for offset, module in device_members(archive):
                if (archive.path, offset) not in self._loaded and not is_device_link(module):
                    self.assumed = True
                    self._load(module, (archive.path, offset))
        before = -1
        while len(self._loaded) != before:
            before = len(self._loaded)
            for name, offset in archive.index():
                if name in self.undefined:
                    self._load_member(archive, offset)

    def _load_member(self, archive: Archive, offset: int) -> None:
        if (archive.path, offset) in self._loaded:
            return
        _, name, place = archive.member_at(offset)
        if objects.kind_of(*place) == OBJECT:
            self._load(read_object(f"{archive.path}({name})", place), (archive.path, offset))
        else:  # LLVM bitcode, which may want anything.
            self._loaded.add((archive.path, offset))

    def _load(self, module: Object, key: tuple[str, int], shared: bool = False) -> None:
        self._loaded.add(key)
        self.defined |= module.defined
        self.undefined -= module.defined
        wanted = module.undefined - self.defined
        self.undefined |= wanted
        if shared:
            self.shared.append(module)
            return
        self.required |= wanted
        self.own |= module.defined
        if module.images or is_device_link(module):
            self.modules.append(module)


def is_device_runtime(path: str) -> bool:
    return library_stem(os.path.basename(path)) == "cudadevrt"


def device_objects(path: str) -> list[Object]:
    with Region.open(path) as region:
        return [module for _, module in device_members(Archive(region, path))]


def device_members(archive: Archive) -> Iterator[tuple[int, Object]]:
    """The members that hold device code. Of the others only the string tables are read."""
    for offset, name, place in archive.members():
        try:
            with Region.open(*place) as region:
                hinted = Elf(region).string_tables_hold(_DEVICE_SECTIONS)
            module = read_object(f"{archive.path}({name})", place) if hinted else None
        except Damaged:
            continue  # It is no ELF file, or the linker minds only if it loads it.
        if module and module.images:
            yield offset, module
