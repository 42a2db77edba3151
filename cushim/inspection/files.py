"""The files behind a path: a program's libraries, an archive's members, a wheel's, a folder's."""

from __future__ import annotations

import lzma
import os
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.folders import ScratchFolder
from cushim.binary import device
from cushim.binary.archive import Archive
from cushim.binary.elf import ELF_MAGIC, RELOCATABLE_OBJECT, Elf
from cushim.binary.region import Damaged, Region
from cushim.cuda import markers
from cushim.inspection import loose
from cushim.inspection.contents import Unit, fatbin_units, units_of
from cushim.inspection.libraries import libraries_of, local_folders
from cushim.inspection.verdict import (
    FAILS,
    NOT_LOADED,
    Contents,
    Report,
    Verdict,
    is_nvidias,
    report_on,
)
from cushim.machine.gpu import TargetMachine

MAX_FILES = 1_000_000  # Of a folder or a wheel.
MAX_MEMBER = 8 << 30  # One file of a wheel, unpacked.
MAX_UNPACKED = 64 << 30
_ZIP_MAGIC = b"PK\3\4"
_ELF_64 = ELF_MAGIC + b"\2\1"
_HOST_FILES = (_ELF_64, *markers.ARCHIVE_MAGICS, *markers.BITCODE_MAGICS)
_NOT_YET_CODE = "it was compiled with -flto, which hides its GPU code: name the linked program"
_UNREADABLE = (
    *(OSError, Damaged, struct.error, UnicodeError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def inspect(ctx: Context, path: str, target: TargetMachine) -> Iterator[Report]:
    """A report on each file that has GPU code, lacks a library, or cannot be read."""
    try:
        if os.path.isdir(path):
            reports = _folder(ctx, path, target)
        elif (head := _head(path)).startswith(_ZIP_MAGIC):
            reports = _wheel(ctx, path, target)
        elif _is_loose(path, head):
            reports = _of_loose(path, _loose_units(path), target)
        elif head.startswith(_HOST_FILES):
            reports = _with_libraries(ctx, path, target, {})
        else:
            raise Damaged("it is not a 64-bit program, library, object, archive, cubin or wheel")
        yield from (report for report in reports if not report.is_blank)
    except _UNREADABLE as error:
        yield _unreadable(path, error)


def _unreadable(name: str, error: Exception) -> Report:
    why = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return Report(name, error=f"it is damaged: {why}" if why == "truncated" else why)


def _head(path: str) -> bytes:
    with Region.open(path) as region:
        return region.head()


def _is_loose(name: str, head: bytes) -> bool:
    return head.startswith(device.FATBIN_MAGIC) or loose.is_cubin(head) or name.endswith(".ptx")


def _loose_units(path: str) -> list[Unit]:
    with Region.open(path) as region:
        if region.head(4) == device.FATBIN_MAGIC:
            return loose.as_alternatives(fatbin_units(region, device.WHOLE))
        if loose.is_cubin(region.head()):
            return [loose.cubin_unit(region)]
        return list(loose.ptx_units(region))


def _of_loose(name: str, units: Sequence[Unit], target: TargetMachine) -> Iterator[Report]:
    yield report_on(name, Contents(loose.as_alternatives(units)), *target)


def _file(name: str, path: str, target: TargetMachine) -> Report:
    try:
        with Region.open(path) as region:
            return report_on(name, _contents(region, path), *target)
    except _UNREADABLE as error:
        return _unreadable(name, error)


def _contents(region: Region, path: str) -> Contents:
    if region.head().startswith(markers.ARCHIVE_MAGICS):
        return Contents(list(_of_members(Archive(region, path))))
    if region.head().startswith(markers.BITCODE_MAGICS) and region.end_holds(markers.IN_BITCODE):
        raise Damaged(_NOT_YET_CODE)
    if not region.head().startswith(_ELF_64) or loose.is_cubin(region.head()):
        return Contents([])
    elf = Elf(region)
    tables = (table.whole() for _, table in elf.sections((".gnu.lto_.symtab",)))
    units = list(units_of(elf, is_linked=elf.kind != RELOCATABLE_OBJECT))
    if not units and any(markers.IN_BITCODE[0] in table for table in tables):
        raise Damaged(_NOT_YET_CODE)
    if units and elf.kind != RELOCATABLE_OBJECT and _lacks_its_device_link(elf):
        raise Damaged("its relocatable device code has had no device link, so it will not load")
    embedded = [] if is_nvidias(elf.soname()) else loose.as_alternatives(loose.embedded_units(elf))
    return Contents([*units, *embedded], None if elf.kind == RELOCATABLE_OBJECT else elf)


def _lacks_its_device_link(elf: Elf) -> bool:
    if not elf.sections(("__nv_relfatbin",)) or elf.is_program():
        return False
    return any(name.startswith("__cudaRegisterLinkedBinary") for name in elf.symbols()[1])


def _of_members(archive: Archive) -> Iterator[Unit]:
    for _, _, (file, start, size) in archive.members():
        if not archive.thin:
            yield from _of_member(archive.region.part(start, size))
            continue
        with Region.open(file) as member:  # Its kernels cannot be read once it is closed.
            yield from [Unit(unit.images) for unit in _of_member(member) if not unit.is_empty]


def _of_member(member: Region) -> Sequence[Unit]:
    return [] if member.head().startswith(markers.ARCHIVE_MAGICS) else _contents(member, "").units


def _with_libraries(
    ctx: Context, path: str, target: TargetMachine, known: dict[str, Report]
) -> Iterator[Report]:
    """`known` has the reports on files that were read before, by their real paths."""

    def report_of(file: str) -> Report:
        real = os.path.realpath(file)
        if real not in known:
            known[real] = _file(file, file, target)
        return known[real]

    own = report_of(path)
    if own.error or not _head(path).startswith(_ELF_64):
        yield own
        return
    is_program, found, absent = libraries_of(ctx, path)
    others = list(map(report_of, found))
    # Whatever loads a shared library may have loaded the others already, as Python's packages do.
    absent = [name for name in absent if is_program or name not in map(os.path.basename, known)]
    of_cuda = tuple(filter(markers.is_cuda_library, absent))
    has_code = not all(report.is_blank for report in (own, *others))
    own = own._replace(unfound=of_cuda, local_folders=local_folders(ctx, path, found))
    if is_program and absent and target.gpus and (has_code or of_cuda):
        reason = f"the loader does not find {', '.join(absent)} on this machine"
        own = own._replace(
            verdicts=[Verdict(gpu, FAILS, reason, NOT_LOADED) for gpu in target.gpus]
        )
    elif not has_code and (lost := [name for name in absent if name not in of_cuda]):
        own = Report(path, error=f"the loader does not find {lost[0]}, which may hold its kernels")
    yield from (own, *others)


def _folder(ctx: Context, folder: str, target: TargetMachine) -> Iterator[Report]:
    reports: list[Report] = []
    known: dict[str, Report] = {}
    host_files: list[str] = []
    loose_units: list[Unit] = []
    for path in _files_under(folder, reports):
        try:
            head = _head(path)
            if path.endswith(".whl"):
                reports += inspect(ctx, path, target)
            elif _is_loose(path, head):
                loose_units += (unit._replace(file=path) for unit in _loose_units(path))
            elif head.startswith(_HOST_FILES):
                host_files.append(path)
                known[os.path.realpath(path)] = _file(path, path, target)
        except _UNREADABLE as error:
            reports.append(_unreadable(path, error))
    by_name: dict[str, Report] = {}
    for path in host_files:
        own, *libraries = _with_libraries(ctx, path, target, known)
        by_name = {**{report.name: report for report in libraries}, **by_name, own.name: own}
    yield from (*reports, *sorted(by_name.values()))
    yield from _of_loose(
        f"{folder.rstrip('/')}/ (cubin, fatbin and PTX files)", loose_units, target
    )


def _files_under(folder: str, unreadable: list[Report]) -> Iterator[str]:
    """Each regular file once, also through links. A folder that cannot be listed is noted."""
    seen = {os.path.realpath(folder)}

    def is_new(path: str) -> bool:
        before = len(seen)
        seen.add(os.path.realpath(path))
        return len(seen) > before

    def note(error: OSError) -> None:
        unreadable.append(_unreadable(error.filename, error))

    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        folders[:] = [name for name in sorted(folders) if is_new(os.path.join(parent, name))]
        if len(seen) + len(names) > MAX_FILES:
            raise Damaged(f"it holds more than {MAX_FILES:,} files, the limit")
        paths = sorted((os.path.join(parent, name) for name in sorted(names)), key=os.path.islink)
        yield from filter(is_new, filter(os.path.isfile, paths))


def _wheel(ctx: Context, path: str, target: TargetMachine) -> Iterator[Report]:
    """One member at a time goes through a file, so that memory stays bounded."""
    loose_units: list[Unit] = []
    with zipfile.ZipFile(path) as wheel, ScratchFolder(ctx) as scratch:
        members, copy = wheel.infolist(), f"{scratch}/member"
        if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED:
            limits = f"{MAX_FILES:,} files or {MAX_UNPACKED >> 30} GiB"
            raise Damaged(f"it holds more than {limits}, the limit")
        for member in members:
            with wheel.open(member) as source:
                head = source.read(64)
                is_loose = _is_loose(member.filename, head)
                if not is_loose and not head.startswith((_ELF_64, markers.ARCHIVE_MAGICS[0])):
                    continue
                if member.file_size > MAX_MEMBER:
                    raise Damaged(f"{member.filename} is over {MAX_MEMBER >> 30} GiB, the limit")
                with open(copy, "wb") as file:
                    file.write(head)
                    shutil.copyfileobj(source, file, 1 << 20)
            if is_loose:
                loose_units += (unit._replace(file=member.filename) for unit in _loose_units(copy))
            else:
                yield _file(f"{path}/{member.filename}", copy, target)
    yield from _of_loose(f"{path}/ (cubin, fatbin and PTX files)", loose_units, target)


def lacks_code(ctx: Context, path: str, target: TargetMachine) -> bool:
    reports = inspect(ctx, path, target)
    return any(verdict.is_for_want_of_code for report in reports for verdict in report.verdicts)
