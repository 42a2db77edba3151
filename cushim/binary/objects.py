"""One object or shared library, as a link sees it."""

from __future__ import annotations

from cushim.base.fast_stdlib import NamedTuple, Sequence, re, suppress
from cushim.binary import device
from cushim.binary.archive import Archive
from cushim.binary.elf import ELF_MAGIC, MACHINES, SHARED_OBJECT, Elf
from cushim.binary.region import Damaged, Region
from cushim.cuda.gpus import NO_CODE, Image, can_run
from cushim.cuda.markers import ARCHIVE_MAGICS, BITCODE_MAGICS, IN_BITCODE, MACHINE

OBJECT, SHARED, ARCHIVE, BITCODE = "object", "shared", "archive", "bitcode"
FOREIGN, OTHER = "for another machine", "other"
# An entry of gcc's LTO symbol table: name, comdat group, kind, then 13 more bytes.
_LTO_SYMBOL = rb"([^\0]{1,65536})\0[^\0]{0,65536}\0(.).{13}"
_LTO_UNDEFINED, _LTO_WEAK_UNDEFINED = b"\2", b"\3"
_MAX_UNPACKED = 16
_PLAIN = (device.OFFLOAD, device.OPENMP)  # Their images are dated exactly as they are read.


class Object(NamedTuple):
    name: str  # As the linker would print it: k.o, or libk.a(k.o).
    place: tuple[str, int, int]
    defined: set[str]
    undefined: set[str]
    images: tuple[Image, ...] = ()
    needed: tuple[str, ...] = ()
    run_path: tuple[str, ...] = ()

    def carries(self, carrier: str) -> bool:
        return any(image.carrier == carrier for image in self.images)

    def serves(self, gpu: str) -> bool:
        return can_run(self.images, gpu) != NO_CODE

    @property
    def only_lto(self) -> bool:
        return all(image.code == "lto" and image.carrier not in _PLAIN for image in self.images)


def kind_of(path: str, start: int = 0, size: int = -1) -> str:
    with Region.open(path, start, size) as region:
        head = region.head()
    if head.startswith(ELF_MAGIC):
        if head[4:6] != b"\2\1" or int.from_bytes(head[18:20], "little") != MACHINES.get(MACHINE):
            return FOREIGN
        return SHARED if head[16] == SHARED_OBJECT else OBJECT
    if head.startswith(ARCHIVE_MAGICS):
        return ARCHIVE
    return BITCODE if head.startswith(BITCODE_MAGICS) else OTHER


def read_object(name: str, place: tuple[str, int, int]) -> Object:
    with Region.open(*place) as region:
        elf = Elf(region)
        if elf.machine != MACHINES.get(MACHINE):
            raise Damaged(FOREIGN)
        defined, undefined = elf.symbols()
        if elf.kind == SHARED_OBJECT:
            needed, run_path = elf.dependencies()
            return Object(name, place, defined, undefined, (), tuple(needed), tuple(run_path))
        if "__gnu_lto_slim" in defined:
            defined, undefined = _lto_symbols(elf)
        return Object(name, place, defined, undefined, device.images(elf))


def _lto_symbols(elf: Elf) -> tuple[set[str], set[str]]:
    defined: set[str] = set()
    undefined: set[str] = set()
    entry = re.compile(_LTO_SYMBOL, re.DOTALL)
    for _, section in elf.sections((".gnu.lto_.symtab",)):
        table, position = section.whole(), 0
        while match := entry.match(table, position):
            name, position = match[1].decode("latin-1"), match.end()
            if match[2] != _LTO_WEAK_UNDEFINED:
                (undefined if match[2] == _LTO_UNDEFINED else defined).add(name)
    return defined, undefined


def exported(path: str, wanted: set[str]) -> set[str]:
    """Which of these symbols an archive or a shared library defines."""
    try:
        if kind_of(path) != ARCHIVE:
            return read_object(path, (path, 0, -1)).defined & wanted
        with Region.open(path) as region:
            return {name for name, _ in Archive(region, path).index() if name in wanted}
    except (OSError, Damaged):
        return set()


def made_by(modules: Sequence[Object]) -> tuple[tuple[int, ...], bool]:
    """The oldest CUDA that can have made all of these, and whether it is that very one."""
    earliest = max((image.release for module in modules for image in module.images), default=())
    stated: tuple[int, ...] = ()
    # Unpacking is slow, so it is spent on those that look newest.
    newest = sorted(
        modules, key=lambda module: [image.release for image in module.images], reverse=True
    )
    for module in newest[:_MAX_UNPACKED]:
        with suppress(OSError, Damaged), Region.open(*module.place) as region:
            offloaded = (image.release for image in module.images if image.carrier in _PLAIN)
            stated = max(stated, device.stated_release(Elf(region)), *offloaded)
    return max(earliest, stated), () < stated >= earliest


def is_cuda_bitcode(path: str) -> bool:
    with Region.open(path) as region:
        return region.end_holds(IN_BITCODE)


def clang_major(module: Object) -> int:
    """The release of the clang that made an object, or 0."""
    with Region.open(*module.place) as region:
        comment = b"".join(part.head(1024) for _, part in Elf(region).sections((".comment",)))
    match = re.search(rb"clang version (\d{1,3})", comment)
    return int(match[1]) if match else 0


def came_from_cuda_source(module: Object) -> bool:
    """Did nvcc compile this from CUDA source, and so link libdevice into it?"""
    with Region.open(*module.place) as region:
        return Elf(region).string_tables_hold((b".cudafe1.", b"__sti____cudaRegisterAll"))
