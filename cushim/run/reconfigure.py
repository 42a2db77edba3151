"""Configuring a CMake build folder again for another toolkit or GPU, with all its options."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

from cushim.base.files import is_shim_folder, read_start, same_file
from cushim.cuda.gpus import digits
from cushim.cuda.markers import is_cuda_library
from cushim.environment.plan import BuildPlan
from cushim.machine import installed
from cushim.project import cmake_cache
from cushim.toolkit.layout import Toolkit, toolkit_at
from cushim.toolkit.wheels import components_of

_ARCHITECTURES = "CMAKE_CUDA_ARCHITECTURES"
_SETS_THEM = rf"(?is)\bset\s*\(\s*{_ARCHITECTURES}\s[^)]*\bCACHE\b"
_ITS_OWN_DEFAULT = "CUDA architectures"  # CMake's help for that entry, when nobody else has set it.


def command_for(plan: BuildPlan, tree: str, moves_toolkit: bool) -> list[str]:
    """A cmake command that takes what is out of date off the record. Empty if nothing is."""
    cache, toolkit = cmake_cache.cache_of(tree), plan.toolkit
    if not toolkit:
        return []
    stale = list(_of_another_toolkit(cache, toolkit)) if moves_toolkit else []
    # Only the record of the compiler shows one that was given by a toolchain file or a variable.
    root = cmake_cache.compiler_record(tree, "CUDA").get("CMAKE_CUDA_COMPILER_TOOLKIT_ROOT")
    has_moved = moves_toolkit and root and not toolkit.is_same(toolkit_at(plan.ctx, root))
    was_not_found = plan.flags.fix and cache.get("CMAKE_CUDA_COMPILER") == "NOTFOUND"
    if stale or has_moved or was_not_found:
        stale += [name for name in cache if "CUDA" in name.upper() and "NOTFOUND" in cache[name]]
    if stale or has_moved:
        stale.append("CUDA_VERSION")  # The old FindCUDA module asks nvcc only once.
    if _has_another_default_gpu(plan, tree, bool(has_moved)):
        stale.append(_ARCHITECTURES)
    if not (stale or has_moved):
        return []
    cmake = cache.get("CMAKE_COMMAND", "")
    cmake = (
        cmake
        if os.path.isfile(cmake) and not same_file(cmake, plan.ctx.which("cmake"))
        else "cmake"
    )
    removed = [f"-U{name}" for name in (*stale, cmake_cache.IDENTIFIED)]
    return [cmake, *removed, "-S", cache.get("CMAKE_HOME_DIRECTORY", "."), "-B", tree]


def _has_another_default_gpu(plan: BuildPlan, tree: str, has_moved: bool) -> bool:
    """CMake keeps the GPU that nvcc built for when it was first tried, and never asks again."""
    entry = cmake_cache.entries_of(tree).get(_ARCHITECTURES)
    if not entry or entry.help != _ITS_OWN_DEFAULT or plan.ctx.get("CUDAARCHS"):
        return False
    lists = f"{cmake_cache.cache_of(tree).get('CMAKE_HOME_DIRECTORY')}/CMakeLists.txt"
    # CUDAARCHS and a project's own entry get the same help, but nvcc's default is one number.
    if not entry.value.isdigit() or re.search(_SETS_THEM, read_start(lists, 1 << 20)):
        return False
    compiler = cmake_cache.recorded_compiler(tree, "CUDA")
    if not (plan.settings.adapt or is_shim_folder(os.path.dirname(compiler))):
        return False  # No shim would be asked, so the answer would be the same.
    named = [digits(gpu).rstrip("af") for gpu in plan.settings.arch]
    return entry.value not in named if named else has_moved


def _of_another_toolkit(cache: Mapping[str, str], toolkit: Toolkit) -> Iterator[str]:
    ctx = toolkit.ctx
    components = tuple(f"{store}/components/" for store in installed.stores(ctx))
    for name, value in cache.items():
        path = value.partition(";")[0]
        if not os.path.isabs(path) or name.startswith("CMAKE_CUDA_COMPILER_") or "HOST" in name:
            continue
        is_file_of_cuda = is_cuda_library(os.path.basename(path)) or path.endswith("/nvcc")
        named = toolkit_at(ctx, os.path.dirname(path) if os.path.isfile(path) else path)
        if path.startswith(components):
            is_stale = not path.startswith(components_of(toolkit))
        elif named and not named.is_same(toolkit):
            # A shared prefix, such as /usr, holds other software too.
            is_about_cuda = re.search("(?i)cu|nv", name)
            is_stale = is_file_of_cuda or bool(is_about_cuda and not named.shares_prefix)
        else:
            is_stale = False
        if is_stale:
            yield name
