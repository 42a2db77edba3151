"""The shared libraries that a file brings with it when it is loaded."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.files import read_start
from cushim.binary.elf import Elf
from cushim.binary.region import Damaged, Region
from cushim.cuda.markers import DRIVER_LIBRARIES, library_stem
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
