"""Whether a file has anything to do with CUDA, by its string tables alone."""

from cushim.binary.elf import ELF_MAGIC, SHARED_OBJECT, Elf
from cushim.binary.plain import is_plain_object
from cushim.binary.region import Damaged, Region
from cushim.cuda import markers


def file_has_sign(path: str, start: int = 0, size: int = -1) -> bool:
    """Does a string table of this object, library or archive member hint at CUDA?"""
    try:
        if size < 0 and path[-2:] == ".o" and is_plain_object(path):
            return False
        with Region.open(path, start, size) as region:
            region.read_ahead()
            head = region.head()
            if head.startswith(ELF_MAGIC):
                elf = Elf(region, head)
                wanted = markers.IN_LIBRARIES if elf.kind == SHARED_OBJECT else markers.IN_OBJECTS
                return elf.string_tables_hold(wanted)
            if size < 0 and head.startswith(markers.ARCHIVE_MAGICS):
                from cushim.binary.archive import Archive

                members = Archive(region, path).members()
                return any(file_has_sign(*place) for _, _, place in members)
            return head.startswith(markers.BITCODE_MAGICS) and region.end_holds(markers.IN_BITCODE)
    except (OSError, Damaged):
        pass  # The linker reports it.
    return False
