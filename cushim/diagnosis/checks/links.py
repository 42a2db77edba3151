"""Checks of what a linker prints, for the host or for the device."""

from __future__ import annotations

import os
import re
from re import Match

from cushim.base.actions import Rebuild
from cushim.base.cure import (
    Cure,
    Problem,
    adapting,
    problem,
)
from cushim.base.files import listing, read_start
from cushim.binary.objects import exported
from cushim.cuda.components import cmake_target_of, library_of
from cushim.cuda.names import history
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.fault import AS_RECORDED
from cushim.overlay.compat.forms import port_of
from cushim.toolkit import advice
from cushim.toolkit.wheels import with_wheels

_CCBIN = r"(?:-ccbin|--compiler-bindir)[= ](\S+)"
# How the runtime's names start, for when there is no library to ask.
_RUNTIME_NAMES = (
    r"cuda(Malloc|Free|Mem(cpy|set|Get|Pool|Prefetch|Advise)|Launch(Kernel|Host|Coop)|PeekAt"
    r"|[GS]etDevice|Get(Last)?Error|GetSymbol|GetDriver|(Runtime|Driver)GetVersion|Thread[ES]"
    r"|(Device|Stream|Event|Host|Func|Graph|Graphics|Ipc|Occupancy|Pointer|Profiler)[A-Z]"
    r"|(Create|Destroy|Bind|Unbind)(Texture|Surface|Channel)|ConfigureCall|SetupArgument|Launch$)"
)


def missing_library(build: FailedBuild, match: Match[str]) -> Problem | None:
    name = match["library"]
    if name in ("nppi", "nppicom"):
        return problem(
            f"CUDA {9 if name == 'nppi' else 11} removed lib{name}", "update the project"
        )
    if not build.toolkit:
        cause = f"the link does not find CUDA's -l{name}, and no toolkit was found"
        return problem(cause, *build.ways_to_get(name), "pass -L with its folder")
    if path := with_wheels(build.toolkit).library(name):
        cure = f"pass -L{os.path.dirname(path)} -l:{os.path.basename(path)}"
        cause = f"the link cannot find -l{name}, which is {path}"
        ways = build.ways_of(["cuda-libraries"]) or [adapting("let cushim name its folder")]
        return problem(cause, *ways, cure)
    return advice.lack(build.toolkit, name)


def runtime_function(build: FailedBuild, match: Match[str]) -> Problem | None:
    """A project's own `cudaDoThings` that is missing is no fault of the runtime."""
    name, toolkit = match["symbol"], build.toolkit
    library = toolkit and (toolkit.library("cudart_static") or toolkit.library("cudart"))
    if name.startswith("__cuda") or (library and exported(library, {name})):
        return AS_RECORDED
    if not library:
        return AS_RECORDED if re.match(_RUNTIME_NAMES, name) else None
    if port := port_of(name):  # C only warns of it.
        again = adapting("build its source again, and let cushim rename it")
        return problem(f"CUDA 13 removed {name}", again, port)
    if name.endswith("_v2") or name in history():
        cause = f"an object needs {name}, which the runtime that is linked does not have"
        return problem(
            cause, Cure("build all objects again with one toolkit", Rebuild((), is_safe=True))
        )
    return None


def library_function(build: FailedBuild, match: Match[str]) -> Problem | None:
    symbol = match["symbol"]
    if not (found := library_of(symbol)):
        return None
    component, library = found
    whole = build.toolkit and with_wheels(build.toolkit)
    # The name does not tell which of NPP's libraries has a function.
    there = {name: path for name in component.libraries if (path := whole and whole.library(name))}
    library = next((name for name, path in there.items() if exported(path, {symbol})), library)
    if build.mentions(rf"-l{library}\b|lib{library}[._]"):
        return None
    in_cmake = cmake_target_of(component, library)
    target = f" (CMake: {in_cmake})" if in_cmake else ""
    guess = " or the like" if component.name == "npp" and not there else ""
    is_absent = whole and component.libraries and not there
    first = f", once `cushim install {component.name}` has fetched it" if is_absent else ""
    cause = f"the link lacks the library of {component.title} that has {symbol}"
    return problem(cause, f"put -l{library}{guess} after the objects{target}{first}")


def lfs_pointer(build: FailedBuild, match: Match[str]) -> Problem | None:
    if not re.search(r"\.(a|o|so[.\d]*)$", match["file"]):
        return None
    text = read_start(match["file"], 64)
    if text.startswith("version https://git-lfs"):
        return AS_RECORDED
    # The linker ran in another folder, or on another machine.
    is_script = f"{match['file']}:1: syntax error" in build.evidence
    unsure = Problem(f"{match['file']} is no library but a text, as a Git LFS pointer is")
    return unsure if is_script and not text else None


def gcc_without_libstdcxx(build: FailedBuild, match: Match[str]) -> Problem | None:
    parents = [
        f"/usr/lib/gcc/{triple}" for triple in listing("/usr/lib/gcc") if build.knows_machine
    ]
    folders = [
        f"{parent}/{name}" for parent in parents for name in listing(parent) if name.isdigit()
    ]
    folders.sort(key=lambda folder: int(os.path.basename(folder)))
    whole = [folder for folder in folders if os.path.exists(f"{folder}/libstdc++.so")]
    if not folders or folders[-1] in whole:
        return AS_RECORDED if "stdc++" in match[0] else None
    return problem(
        f"clang takes the newest gcc, {folders[-1]}, which has no libstdc++",
        f"install libstdc++-{os.path.basename(folders[-1])}-dev",
        f"pass --gcc-install-dir={whole[-1]}" if whole else None,
    )


def ccbin_is_for_c(build: FailedBuild, _match: Match[str]) -> Problem | None:
    if build.mentions(r"tmpxft_\S+\.o:"):
        return AS_RECORDED  # Only a link that nvcc runs has its temporary objects.
    names = map(os.path.basename, build.mentions(_CCBIN))
    return (
        AS_RECORDED if any(re.search(r"(cc|clang)(-[\d.]+)?$", other) for other in names) else None
    )


def plain_device_link(build: FailedBuild, match: Match[str]) -> Problem | None:
    """A link for the wrong GPU, or a stale OpenMP runtime, leaves symbols undefined too."""
    other = build.mentions(r"SM Arch \(|-fopenmp-targets|omptarget|__kmpc|clang-\w+-wrapper")
    by_clang = re.match(r" in '[^']*-[0-9a-f]{6}\.cubin'", match.string[match.end() :][:500])
    return None if other or by_clang else AS_RECORDED


def past_llvm(build: FailedBuild, match: Match[str]) -> Problem | None:
    """What ptxas cannot resolve is better mended in the IR, unless MLIR keeps that to itself."""
    in_ir = match[0].startswith("Unresolved") and not build.mentions(r"gpu\.module|\.mlir\b")
    return None if in_ir or build.mentions(r"clang\S*: error") else AS_RECORDED


def which_object(_build: FailedBuild, match: Match[str]) -> Problem | None:
    name = match["file"] or match["object"]
    return Problem(f"{name} was compiled as code that is not position-independent" if name else "")
