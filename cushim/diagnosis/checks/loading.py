"""Checks of programs that were built, and fail as they start or run."""

from __future__ import annotations

import os
import re
from re import Match

from cushim.base.cure import (
    Problem,
    adapting,
    exporting,
    installing,
    problem,
    using,
)
from cushim.base.files import find_in, listing, under
from cushim.cuda.components import component_of
from cushim.cuda.markers import DRIVER_FOLDERS, library_stem
from cushim.diagnosis import kernels
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.fault import AS_RECORDED
from cushim.machine.python import site_folders
from cushim.overlay import view
from cushim.toolkit import abilities
from cushim.toolkit.wheels import with_wheels

# How far the number in a library's name lies below that of its CUDA. Any other does not tell.
_BEHIND = {"cufft": 1, "cusolver": 1}
_BEHIND |= dict.fromkeys(("cudart", "cublas", "nvrtc", "nvjpeg", "npp", "cupti", "nvjitlink"), 0)


def library_not_loaded(build: FailedBuild, match: Match[str]) -> Problem | None:
    name = next(filter(None, match.groups()))
    name = name if ".so" in name else f"lib{name}.so"
    stem, component = library_stem(name), component_of(library_stem(name))
    if folder := _folder_with(build, name):
        cause = f"the loader does not find {name}, which is in {folder}"
        relink = adapting("link the program again, with an RPATH").for_a_person()
        is_pythons = build.mentions(r"Traceback|\bpython")
        return problem(
            cause,
            exporting("tell it of that folder", "LD_LIBRARY_PATH", folder),
            None if is_pythons else relink,
        )
    if not component:
        return Problem(f"the loader does not find {name}")
    version = re.search(r"\.so\.(\d+)", name)
    major = (
        int(version[1]) + _BEHIND[component.name] if version and component.name in _BEHIND else 0
    )
    needed = f"{name}, of CUDA {major}" if major else name
    cause = f"the program needs {needed}, and the loader finds none"
    ours = abilities.version(build.toolkit)[:1] if build.toolkit else ()
    is_obsolete = 0 < major < 12 or (stem.startswith("cudnn") and version and int(version[1]) < 9)
    if is_obsolete:
        return problem(
            cause, "use a build of the program for a current CUDA, or build it again here"
        )
    if major and ours != (major,):
        install = installing(
            f"install {component.title} of CUDA {major}", component.name, release=(major,)
        )
        return problem(cause, install, "build it again with this toolkit" if ours else None)
    by_pip = (
        f"add the wheel {component.wheel((*ours, 12)[0])}, and put its folder in LD_LIBRARY_PATH"
    )
    return problem(cause, *build.ways_to_get(stem)[:1], by_pip if component.pip12 else None)


def _folder_with(build: FailedBuild, name: str) -> str:
    folders = [folder for toolkit in build.toolkits for folder in with_wheels(toolkit).libs]
    if build.knows_machine:
        for site in site_folders(build.ctx):
            folders += under((f"{site}/nvidia/{part}" for part in listing(f"{site}/nvidia")), "lib")
    return os.path.dirname(find_in(folders, name))


def driver_not_loaded(build: FailedBuild, match: Match[str]) -> Problem | None:
    path = find_in(DRIVER_FOLDERS, match["library"] or "libcuda.so.1") if build.command else ""
    cure = exporting("tell it of that folder", "LD_LIBRARY_PATH", os.path.dirname(path))
    return (
        problem(f"the loader does not look where the driver's {path} is", cure)
        if path
        else AS_RECORDED
    )


def code_that_cannot_run(build: FailedBuild, _match: Match[str]) -> Problem | None:
    """Which file it is, what that holds, and what this machine has."""
    if found := kernels.in_the_command(build):
        return found
    return (
        kernels.PREBUILT_TORCH
        if build.mentions(r"torch/|PyTorch|TORCH_USE_CUDA_DSA")
        else AS_RECORDED
    )


def driver_behind_toolkit(build: FailedBuild, _match: Match[str]) -> Problem | None:
    return kernels.in_the_command(build) or AS_RECORDED


def xla_needs_toolkit(build: FailedBuild, _match: Match[str]) -> Problem | None:
    if not (build.toolkit and build.toolkit.libdevice):
        return AS_RECORDED
    flag = f"--xla_gpu_cuda_data_dir={view.root_for_builds(build.toolkit)}"
    return problem("", exporting("tell it where the toolkit is", "XLA_FLAGS", flag))


def needs_toolkit_named(build: FailedBuild, _match: Match[str]) -> Problem | None:
    """For a program that looks only in CUDA_HOME or CUDA_PATH."""
    toolkit = build.toolkit
    if not (toolkit and toolkit.tool("nvcc")):
        return AS_RECORDED
    return problem("", using("name the toolkit, which exports CUDA_HOME", toolkit.root))
