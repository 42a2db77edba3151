"""Running a build again: what another toolkit made is remade by the build tool's own means."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from cushim.base.context import Context
from cushim.base.files import listing, read_start, same_file, write_whole
from cushim.base.folders import without_spaces
from cushim.base.text import shell_word
from cushim.cuda.markers import is_cuda_library
from cushim.log.journal import STALE
from cushim.overlay import bridges
from cushim.overlay.shims import script
from cushim.project.cmake_cache import IDENTIFIED
from cushim.project.cmake_trees import cache_of
from cushim.run import outputs
from cushim.toolkit.layout import Toolkit, toolkit_at
from cushim.toolkit.wheels import components_of

# Every make reads this first. remake.sh judges each file that exists and is not made from a source.
# make expands the last two variables once it has read every Makefile, so the guard comes before a
# Makefile's own .SHELLFLAGS. Either is enough, if the Makefile replaces the other.
_FOR_MAKE = """\
cushim_guard := $(dir $(lastword $(MAKEFILE_LIST)))remake.sh
MAKEFILE_LIST := $(filter-out $(lastword $(MAKEFILE_LIST)),$(MAKEFILE_LIST))
cushim_sources = $(filter %.cu %.cuf %.c %.cc %.cpp %.cxx,$^)
cushim_shell = $(filter sh bash dash zsh,$(notdir $(SHELL)))
override CUSHIM_TARGET = $(if $(cushim_sources),,$(and $(cushim_shell),$(wildcard $@),$@))
override CUSHIM_INPUTS = $(if $(CUSHIM_TARGET),$(wordlist 1,300,$^))
export CUSHIM_TARGET CUSHIM_INPUTS
cushim_ahead = $(if $(CUSHIM_TARGET),$(cushim_guard) $(SHELL) )
cushim_flags = $(patsubst $$(cushim_ahead)%,%,$(value .SHELLFLAGS))
cushim_late = $(eval override .SHELLFLAGS = $$(cushim_ahead)$(cushim_flags))
GPATH += $(cushim_late)
.EXTRA_PREREQS += $(cushim_late)
"""
_MAX_STALE = 100_000  # Bytes, since one variable holds no more than 128 KiB.
_EARLIER = "CUSHIM_EARLIER"  # A file that is newer than all that the earlier runs made.
# Most READMEs say `mkdir build && cd build`. A folder that is made as a lock must still fail.
_MKDIR = """\
#!/bin/sh
# Made by cushim, for a command that `--fix` runs again.
[ $# = 1 ] && [ -d "$1" ] && [ "$1" -ot "${{{earlier}-}}" ] && exit
exec {real} "$@"
"""


def repeatable(ctx: Context, scratch: str) -> dict[str, str]:
    """Variables under which `mkdir` accepts a folder that an earlier run made."""
    real = ctx.which("mkdir")
    files = {"mkdir": os.fsencode(_MKDIR.format(earlier=_EARLIER, real=shell_word(real)))}
    bridges.ensure(ctx, files)  # It lasts, since a configure script may record its path.
    write_whole(f"{scratch}/now", b"")
    path = f"{bridges.path_of(ctx, files)}:{ctx.get('PATH')}"
    return {_EARLIER: f"{scratch}/now", **({"PATH": path} if real else {})}


def variables(ctx: Context, toolkit: Toolkit | None) -> dict[str, str]:
    """For a run that must compile everything again, and in which no link may take an old object."""
    old = (
        one
        for one in outputs.unchanged(ctx)
        if toolkit and not same_file(one.toolkit, toolkit.root)
    )
    stale = "".join(f"{one.identity}\n" for one in old)[:_MAX_STALE]
    files = {"first.mk": _FOR_MAKE.encode(), "remake.sh": script("remake.sh")}
    bridges.ensure(ctx, files)
    first = f"{without_spaces(ctx, bridges.path_of(ctx, files))}/first.mk"
    added = {"GNUMAKEFLAGS": "-B", "MAKEFILES": first}
    return {STALE: stale, **{name: f"{ctx.get(name)} {to}".strip() for name, to in added.items()}}


def reconfiguring(ctx: Context, tree: str, toolkit: Toolkit) -> list[str]:
    """A cmake command that takes any other toolkit off the record. Empty if there is none."""
    entries = cache_of(tree)
    stale = list(_of_another_toolkit(ctx, entries, toolkit))
    # Only the record of the compiler shows one that was given by a toolchain file or a variable.
    records = (
        f"{tree}/CMakeFiles/{name}/CMakeCUDACompiler.cmake"
        for name in listing(f"{tree}/CMakeFiles")
    )
    roots = re.findall(
        r'COMPILER_TOOLKIT_ROOT "(.+)"', "".join(read_start(at, 1 << 16) for at in records)
    )
    was_not_found = entries.get("CMAKE_CUDA_COMPILER") == "NOTFOUND"
    if not (
        stale or was_not_found or any(not toolkit.is_same(toolkit_at(ctx, at)) for at in roots)
    ):
        return []
    results = [
        name
        for name, value in entries.items()
        if "CUDA" in name.upper() and value.endswith("NOTFOUND")
    ]
    removed = [f"-U{name}" for name in (*stale, *results, IDENTIFIED)]
    return ["cmake", *removed, "-S", entries.get("CMAKE_HOME_DIRECTORY", "."), "-B", tree]


def _of_another_toolkit(ctx: Context, entries: dict[str, str], toolkit: Toolkit) -> Iterator[str]:
    for name, value in entries.items():
        path = value.partition(";")[0]
        is_file_of_cuda = is_cuda_library(os.path.basename(path)) or path.endswith("/nvcc")
        is_about_cuda = is_file_of_cuda or (re.search("(?i)cu|nv", name) and "HOST" not in name)
        if not path.startswith("/") or not is_about_cuda or name.startswith("CMAKE_CUDA_COMPILER_"):
            continue
        named = toolkit_at(ctx, os.path.dirname(path) if os.path.isfile(path) else path)
        is_component = "/components/" in path and not path.startswith(
            (*components_of(toolkit), "//")
        )
        if is_component or (
            named and not named.is_same(toolkit) and (is_file_of_cuda or not named.shares_prefix)
        ):
            yield name
