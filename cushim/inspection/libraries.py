"""The shared libraries that a file brings with it when it is loaded."""

from __future__ import annotations

import contextlib
import os
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.files import read_start
from cushim.base.folders import own_folder
from cushim.binary.elf import Elf
from cushim.binary.region import Damaged, Region
from cushim.cuda.markers import DRIVER_LIBRARIES, is_cuda_library, library_stem
from cushim.machine import loader

MAX_LIBRARIES = 1000


class Libraries(NamedTuple):
    of_a_program: bool
    found: list[str]  # The files that the loader would take.
    absent: list[str]  # The names that it would miss.


def libraries_of(ctx: Context, first: str) -> Libraries:
    # Each file comes with the RPATHs of those that led to it. A RUNPATH is not handed down.
    pending: list[tuple[str, Sequence[str]]] = [(first, ())]
    paths: dict[str, str] = {}
    is_program = False
    for path, inherited in pending:
        try:
            with Region.open(path) as region:
                elf = Elf(region)
                (needed, run_path), is_rpath = elf.dependencies(), not elf.has_runpath()
                is_program |= path == first and elf.is_program()
        except (OSError, Damaged, struct.error):
            continue
        own = loader.expanded(run_path, os.path.realpath(path) if path == first else path)
        handed_down = [*own, *inherited] if is_rpath else inherited
        for name in needed:
            if name in paths or library_stem(name) in DRIVER_LIBRARIES:
                continue
            paths[name] = _found(ctx, name, handed_down if is_rpath else own, is_rpath)
            if paths[name] and len(paths) < MAX_LIBRARIES:
                pending.append((paths[name], handed_down))
    absent = [name for name, path in paths.items() if not path]
    return Libraries(is_program, [path for path, _ in pending[1:]], absent)


def _found(ctx: Context, name: str, folders: Sequence[str], is_rpath: bool) -> str:
    candidates = [name] if "/" in name else loader.candidates(ctx, name, folders, is_rpath)
    fitting = (path for path in candidates if read_start(path, 6) == "\x7fELF\2\1")
    return next(map(os.path.normpath, fitting), "")


def local_folders(ctx: Context, path: str, found: Sequence[str]) -> tuple[str, ...]:
    """Folders of a user's or of a build, which another machine will not have."""
    with contextlib.suppress(OSError, Damaged, struct.error), Region.open(path) as region:
        needed, run_path = Elf(region).dependencies()
        private = (f"{ctx.home}/", "/home/", "/tmp/", own_folder(ctx, "data"))
        named = {os.path.normpath(folder) for folder in run_path if folder.startswith(private)}
        relative = [folder for folder in run_path if "ORIGIN" in folder]
        used = (
            os.path.dirname(library)
            for library in found
            if os.path.basename(library) in filter(is_cuda_library, needed)
        )
        return tuple(
            folder
            for folder in dict.fromkeys(used)
            if folder in named and not any(folder.endswith(_tail(other)) for other in relative)
        )
    return ()


def _tail(relative: str) -> str:
    """`$ORIGIN/../nvidia/cu13/lib` finds the same wheel wherever that is installed."""
    return re.sub(r"^\$\{?ORIGIN\}?(/\.\.)*", "", relative) or "\0"
