"""Which toolkit supplies what a link lacks: the one that made its objects, if it is in sight."""

from __future__ import annotations

import os

from cushim.argv.linker import Item
from cushim.base.cure import Problem, problem
from cushim.base.fast_stdlib import re
from cushim.base.files import find_in
from cushim.base.text import dotted
from cushim.binary.region import Damaged
from cushim.binary.resolver import device_objects, is_runtime_symbol
from cushim.call.call import Call, once
from cushim.call.choice.toolkit import choice_of
from cushim.call.driver import driver_of
from cushim.call.front_ends import job_of
from cushim.call.link.needs import Link, common_gpus, newest_release
from cushim.cuda.markers import DRIVER_FOLDERS, is_cuda_library
from cushim.machine.python import Origin
from cushim.overlay import stubs
from cushim.toolkit import abilities
from cushim.toolkit.discover import distinct, hinted
from cushim.toolkit.layout import Toolkit, toolkit_at
from cushim.toolkit.rank import Want, best, rank
from cushim.toolkit.wheels import with_wheels

_PREFIXES = {"cuda": "cu", "nvidia-ml": "nvml"}  # Of their functions.


@once
def hints_of(call: Call, link: Link) -> list[Toolkit]:
    """The toolkits that the command, its libraries or a site's wrapper point into."""
    implied = [
        *link.line.run_path,
        *(place for candidate in link.libraries_given for place in candidate.run_path),
    ]
    named = [*link.line.folders, *call.command.values("-I", "-isystem", "-B")]
    return list(distinct(hinted(call.ctx, [*named, *implied, *driver_of(call).added])))


def cuda_is_meant(call: Call, link: Link) -> bool:
    """A configure script that merely asks for -lcuda or for cudaMalloc must keep its answer."""
    if job_of(call) or link.modules or hints_of(call, link):
        return True
    if any(is_cuda_library(name) for library in link.shared for name in library.needed):
        return True
    stems = tuple(_PREFIXES.get(candidate.stem, candidate.stem) for candidate in link.libraries)
    used = any(is_runtime_symbol(name) or name.startswith(stems) for name in link.required)
    folders = " ".join([*link.line.folders, *call.include_folders])
    # A toolkit's folder that is not there shows the intent as well as one that is.
    used |= bool(re.search(r"/cuda[-\d.]*/(lib|include)", folders))
    return not call.is_probe and (used or call.settings.adapt)


def _want(call: Call, link: Link, *pieces: str) -> Want:
    job = job_of(call)
    folders = (os.path.dirname(library.path) for library in link.libraries if library.path)
    found = (toolkit_at(call.ctx, folder, Origin("the link's {}", folder)) for folder in folders)
    return Want(
        pieces=pieces,
        gpus=common_gpus(link.modules),
        release=link.release,
        exactly=link.is_dated_exactly,
        compiling=choice_of(call, job).toolkit if job else None,
        named=[*hints_of(call, link), *filter(None, found)],
    )


@once
def toolkits_for(call: Call, link: Link) -> list[Toolkit]:
    """Every toolkit, the best for this link first."""
    return [candidate.toolkit for candidate in rank(call.ctx, call.settings, _want(call, link))]


@once
def toolkit_for(call: Call, link: Link, *pieces: str) -> Toolkit | None:
    """The best that has these pieces. All repairs of one link take their parts from one."""
    linker = [abilities.NVCC] if link.unlinked or link.device_links else []
    return best(call.ctx, call.settings, _want(call, link, abilities.RUNTIME, *linker, *pieces))[0]


def library_in_toolkit(call: Call, link: Link, item: Item) -> tuple[Toolkit | None, str]:
    """The file for a -l: in the link's toolkit, its wheels, or another of that major release."""
    chosen = toolkit_for(call, link)
    if chosen is None:
        return None, ""
    for toolkit in (chosen, *toolkits_for(call, link)):
        path = with_wheels(toolkit).library(item.library, item.static)
        if path and abilities.version(toolkit)[:1] == abilities.version(chosen)[:1]:
            return toolkit, path
    return chosen, ""


def driver_library(call: Call, link: Link, stem: str) -> str:
    """The toolkit's stub of the driver's library; else the real one; else a stub made for it."""
    toolkit = toolkit_for(call, link)
    found = find_in(toolkit.stubs if toolkit else (), f"lib{stem}.so")
    found = found or find_in(DRIVER_FOLDERS, f"lib{stem}.so.1")
    return found or (stubs.ensure(with_wheels(toolkit), stem) if toolkit else "")


def archive_release(path: str) -> tuple[int, ...]:
    try:
        return newest_release(device_objects(path))
    except (OSError, Damaged):
        return ()


def too_old(toolkit: Toolkit, name: str, release: tuple[int, ...]) -> Problem:
    made = f"{name} was made by CUDA {dotted(release)} or later"
    cure = "link with that toolkit, or rebuild it"
    return problem(f"{made}, newer than {abilities.label(toolkit)}", cure)
