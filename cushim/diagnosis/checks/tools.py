"""Checks of the compilers themselves, of CMake and Meson, and of PyTorch's builds."""

from __future__ import annotations

import os
import re
from re import Match

from cushim.base.actions import Rebuild, Set
from cushim.base.cure import (
    Cure,
    Problem,
    adapting,
    exporting,
    installing,
    problem,
    under_cushim,
    using,
)
from cushim.base.files import find_in
from cushim.base.text import dotted, numbers, numbers_in
from cushim.call.nvcc.host import installed_hosts
from cushim.cuda.components import COMPONENTS, component_of
from cushim.cuda.gpus import digits
from cushim.cuda.markers import DRIVER_LIBRARIES
from cushim.cuda.names import OPTIONS
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.fault import AS_RECORDED
from cushim.diagnosis.output.evidence import line_of
from cushim.environment.torch import without_isolation
from cushim.machine.gpu import target_machine
from cushim.machine.torch import installed_torch
from cushim.overlay import view
from cushim.project import build_files
from cushim.project.texts import build_texts
from cushim.rules.path_aliases import is_lendable
from cushim.toolkit import abilities, advice, discover
from cushim.toolkit.wheels import with_wheels

_POINT_IT = "point the build's own CUDA setting to $(cushim toolkit)"
_INSTALL_ONE = installing("install a toolkit")
_FOR_SCONS = "in SConstruct, write `import os` and `Environment(ENV=os.environ)`"
_FOR_BAZEL = "add `build --action_env=PATH --host_action_env=PATH` to .bazelrc"


def absent_toolkit(build: FailedBuild, match: Match[str]) -> Problem | None:
    root, toolkit = match["root"] or "", build.toolkit
    if match[0].endswith("'") and "No such file" not in line_of(match):
        return None
    if build.command and os.path.exists(f"{root}/bin/nvcc"):
        return None
    has_nvcc = toolkit and toolkit.tool("nvcc")
    cause = f"the build runs {root}/bin/nvcc, which does not exist"
    cause += f"; the toolkit here is {abilities.label(toolkit)}" if toolkit and has_nvcc else ""
    cures = [] if has_nvcc else [_INSTALL_ONE]
    # A build whose own default is wrong may still take the toolkit from a variable.
    text = build_files.text_of(build.ctx, build.command)
    reads_variable = not root or any(name in text for name in discover.VARIABLES)
    if toolkit and has_nvcc and reads_variable and not build.settings.names_toolkit:
        cures.append(using("name the toolkit, which exports CUDA_HOME", toolkit.root))
    if is_lendable(root):
        cures.append(adapting(f"point {root} to the toolkit, for this build alone"))
        if build.settings.adapt:
            only_this = Set((("lend", root),), is_safe=True)
            cures.append(Cure("have --adapt supply that very path", only_this))
    return problem(cause, *cures, _POINT_IT)


def misleading_variable(build: FailedBuild, _match: Match[str]) -> Problem | None:
    for variable in ("CUDACXX", *discover.VARIABLES):
        value = build.ctx.get(variable)
        if variable == "CUDACXX" and os.path.isdir(value):
            nvcc = find_in([value, f"{value}/bin"], "nvcc") or f"{value}/bin/nvcc"
            return problem(
                f"CUDACXX names a folder, {value}, not a compiler", f"set CUDACXX={nvcc}"
            )
        if value.startswith("/") and not any(map(os.path.exists, (value, value.split()[0]))):
            return problem(f"{variable} names {value}, which does not exist", f"unset {variable}")
    return None


def no_nvcc(build: FailedBuild, match: Match[str]) -> Problem | None:
    toolkit = build.toolkit
    clears_path = {r"\bscons\b": _FOR_SCONS, r"\bbazel(?:isk)?\b|\(Exit 127\)": _FOR_BAZEL}
    lines = next((cure for sign, cure in clears_path.items() if build.mentions(sign)), None)
    if not (toolkit and toolkit.tool("nvcc")):
        return problem("no CUDA compiler was found", _INSTALL_ONE)
    if lines:
        cause = "the build tool gives its commands a PATH of its own, on which there is no nvcc"
        can_lend = lines == _FOR_SCONS
        return problem(cause, adapting("let cushim put it there") if can_lend else None, lines)
    if not build.command:
        return problem(
            "", under_cushim("let cushim offer it"), "put the toolkit's bin folder on PATH"
        )
    is_by_name = re.search(r"(?<![\w/])nvcc: |directory: 'nvcc'", line_of(match))
    if is_by_name and find_in([build.ctx.get("CUSHIM_SHIMS")], "nvcc"):
        cause = "the build replaces PATH, so cushim cannot reach it and it finds no nvcc"
        return problem(cause, "keep $PATH at the start of the PATH that the build sets")
    return problem(
        f"the build looks for nvcc in the wrong place: it is {toolkit.tool('nvcc')}",
        using("if it reads CUDA_HOME, name the toolkit", toolkit.root),
        adapting("if it looks in /usr/local/cuda, point that path to the toolkit"),
        _POINT_IT,
    )


def mixed_ptxas(build: FailedBuild, _match: Match[str]) -> Problem | None:
    return (advice.mixture(build.ran) if build.ran else None) or AS_RECORDED


def nvcc_is_mute(build: FailedBuild, match: Match[str]) -> Problem | None:
    """If CMake quotes a complaint of the compiler, that is the cause."""
    if re.search(r"(error|fatal) ?:", match.string[match.end() :][:4000]):
        return None
    is_absent = build.command and not (build.toolkit and build.toolkit.tool("nvcc"))
    return problem("no CUDA compiler was found", _INSTALL_ONE) if is_absent else AS_RECORDED


def newer_option(build: FailedBuild, match: Match[str]) -> Problem | None:
    if not (release := OPTIONS.get(option := match["option"])):
        return AS_RECORDED if option.startswith("c++") else None
    what = option.upper() if option.startswith("c++") else f"-{option}"
    cause = f"{build.label} lacks {what}, which CUDA {dotted(release)} has"
    by_hand = "ask for an older -std" if option.startswith("c++") else "drop that option"
    return problem(cause, build.another_toolkit(release), by_hand)


def asked_for(build: FailedBuild, match: Match[str]) -> Problem | None:
    wanted = next(filter(None, match.groups()))
    cause = f"the project needs CUDA {wanted} or later, and found an older one"
    return problem(cause, build.another_toolkit(numbers(wanted)[:2]))


def cmake_target(build: FailedBuild, match: Match[str]) -> Problem | None:
    library, toolkit = match["target"].removeprefix("CUDA::"), build.toolkit
    pieces = {"nvml": "nvml.h", "nvtx3": "nvtx3/nvToolsExt.h", "cuFile": "cufile"}
    library = pieces.get(library, library.replace("3_interop", "3interop"))
    component = component_of(library)
    if component and not component.cmake and component.name != "cufile":
        cause = f"CMake's FindCUDAToolkit has no target for {component.title}"
        return problem(cause, "find it with find_library and find_path, and link that")
    was_sought = "Found CUDAToolkit" in build.text or any(
        "CUDA_cudart_LIBRARY" in cache for cache in build.cmake_caches.values()
    )
    if not (was_sought and toolkit and component):
        return AS_RECORDED
    if with_wheels(toolkit).library(library) or with_wheels(toolkit).header(library):
        return None
    cause = (
        f"CMake has no {match['target']}, since {abilities.label(toolkit)} lacks {component.title}"
    )
    return problem(cause, *build.ways_to_get(library))


def cmake_without_gpus(build: FailedBuild, _match: Match[str]) -> Problem | None:
    is_cached = any(
        cache.get("CMAKE_CUDA_ARCHITECTURES") == "" for cache in build.cmake_caches.values()
    )
    gpus = target_machine(build.ctx, build.settings.arch, ()).gpus if is_cached else ()
    if not gpus:
        return AS_RECORDED
    text = f"configure again, now for {', '.join(gpus)}"
    again = Cure(text, Rebuild((), is_safe=True)) if build.settings.adapt else adapting(text)
    return problem("", again, f"pass -DCMAKE_CUDA_ARCHITECTURES={digits(gpus[0])}")


def host_for_torch(build: FailedBuild, match: Match[str]) -> Problem | None:
    """PyTorch looks only at CXX. The shim gives nvcc a host compiler that it supports."""
    first_too_new = numbers_in(match["bounds"], r"<(\d+)")
    if not (build.command and build.toolkit and first_too_new):
        return AS_RECORDED
    hosts = installed_hosts(build.ctx, build.toolkit)
    by_hand = f"set CC and CXX to a compiler that it supports ({match['bounds']})"
    for host in hosts:
        if host.kind == "gcc" and host.major < first_too_new[0]:
            return problem("", exporting(f"build with g++ {host.major}", "CXX", host.path), by_hand)
    return problem("", installing("install a g++ that it supports", "gcc"), by_hand)


def cmake_library(build: FailedBuild, match: Match[str]) -> Problem | None:
    if not (name := _sought_by_cmake(build, next(filter(None, match.groups())))):
        return None
    if name == "cuda":
        stubs = f"{view.ensure(build.toolkit)}/lib64/stubs" if build.toolkit else ""
        cure = exporting("show it the stub, which is only for linking", "CMAKE_LIBRARY_PATH", stubs)
        cause = "CMake does not find the driver's library, and this machine may have none"
        return problem(cause, cure if stubs else "pass -DCMAKE_LIBRARY_PATH=ROOT/lib64/stubs")
    if name in ("nppi", "nppicom"):
        removed = f"CUDA {9 if name == 'nppi' else 11} removed"
        return problem(f"the project asks for lib{name}, which {removed}", "update the project")
    if build.toolkit and (path := with_wheels(build.toolkit).library(name)):
        cure = exporting("show it the toolkit", "CMAKE_PREFIX_PATH", view.ensure(build.toolkit))
        return problem(
            f"CMake does not find {path}", cure, "give the project's variable for it that path"
        )
    return problem(f"CMake does not find lib{name}", *build.ways_to_get(name))


def _sought_by_cmake(build: FailedBuild, variable: str) -> str:
    """By the project's own find_library for that variable, or else by the variable's name."""
    known = {name.lower(): name for component in COMPONENTS for name in component.libraries}
    known |= {
        component.name: component.libraries[0] for component in COMPONENTS if component.libraries
    }
    known |= {f"{key}_static": f"{name}_static" for key, name in known.items()}
    known |= {name: name for name in ("cuda", "nppi", "nppicom")}
    sources = [cache.get("CMAKE_HOME_DIRECTORY", "") for cache in build.cmake_caches.values()]
    texts = (
        text
        for source in filter(None, sources)
        for text in build_texts(source, r"CMakeLists\.txt|.*\.cmake")
    )
    call = rf"(?i)find_library\s*\(\s*{re.escape(variable)}\s+(?:NAMES\s+)?\"?(?:lib)?([\w-]+)"
    words = [name for text in texts for name in re.findall(call, text)]
    plain = re.sub(
        r"(?i)^cuda_(?!lib)|_(lib(rary|raries)?|include(_dirs?)?)(_path)?$", "", variable
    )
    return next(filter(None, (known.get(word.lower()) for word in words or [plain])), "")


def meson_module(build: FailedBuild, match: Match[str]) -> Problem | None:
    name = match["library"]
    if name in DRIVER_LIBRARIES:
        cause = f"there is no driver, and this Meson does not look for a stub of lib{name}"
        return problem(
            cause, "use a newer Meson", 'set LIBRARY_PATH="$(cushim toolkit)/lib64/stubs"'
        )
    lacks = component_of(name) and not (build.toolkit and with_wheels(build.toolkit).library(name))
    return problem("", *build.ways_to_get(name)) if lacks else AS_RECORDED


def toolkit_program(build: FailedBuild, match: Match[str]) -> Problem | None:
    tool = match["tool"]
    if path := build.toolkit and with_wheels(build.toolkit).tool(tool):
        return problem("", exporting("put its folder on PATH", "PATH", os.path.dirname(path)))
    return problem("", *build.ways_to_get(tool)) if component_of(tool) else AS_RECORDED


def own_gpu_setting(_build: FailedBuild, match: Match[str]) -> Problem | None:
    setting = "CUDA_COMPUTE_CAP=90" if match["rust"] else "-DKokkos_ARCH_HOPPER90=ON"
    return problem("", f"name it in the project's own setting, as in {setting}")


def torch_missing(build: FailedBuild, _match: Match[str]) -> Problem | None:
    isolated = build.mentions(
        r"builds-v\d|build-env-|Getting requirements to build|build backend returned an error"
    )
    if isolated and "--no-build-isolation" not in build.command:
        if not build.command or not installed_torch(build.ctx):
            return AS_RECORDED
        return problem("", without_isolation(build.command), "pass --no-build-isolation")
    cause = "the project's setup.py imports PyTorch, which is not installed here"
    is_building = build.mentions(
        r"setup\.py egg_info|pip-setuptools-caller|metadata-generation-failed"
    )
    return problem(cause, "install PyTorch first, and then build again") if is_building else None


def toolkit_for_torch(build: FailedBuild, match: Match[str]) -> Problem | None:
    major = (int(match["major"]),)
    other = f"install a PyTorch for CUDA {match['found']}"
    return problem("", build.another_toolkit(major, major), other)
