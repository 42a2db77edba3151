"""The lasting folder of shims for one environment. CMake records it, so it never moves.

bin/                a shim for each compiler that exists, and for cmake
host-bin/           links to those of the host compilers, with no nvcc beside them
include, lib64...   so that the parent of bin passes for the toolkit
cuda/               the same with every program of the toolkit, fit for CUDA_HOME
alias               a symlink to cuda/, which an absent toolkit path is made to stand for
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection, Sequence
from typing import NamedTuple

from cushim.argv.names import family_of
from cushim.base import files
from cushim.base.context import Context
from cushim.base.files import SHIM_MARKER, is_program, is_shim_folder, listing, same_file
from cushim.base.folders import make_own_folder, without_spaces
from cushim.machine import installed
from cushim.machine.python import ENVIRONMENT
from cushim.overlay import shim_recipes, shims, view
from cushim.overlay.scripts import script
from cushim.overlay.shims import CONFIGURED, OFFERED, ON_PATH, RealTool, launcher
from cushim.project import build_files, cmake_cache
from cushim.project.cmake_trees import trees_near
from cushim.settings.load import Settings
from cushim.settings.values import InvalidSetting
from cushim.toolkit.discover import toolkit_of
from cushim.toolkit.layout import Toolkit
from cushim.toolkit.wheels import own_components

HOST_BIN, ALIAS = "host-bin", "alias"
_WITH_NVCC = (
    *("fatbinary", "nvlink", "bin2c", "cuobjdump", "nvdisasm", "nvprune", "cu++filt"),
    "__nvcc_device_query",
)


class ShimFolder(NamedTuple):
    root: str
    tools: dict[str, RealTool]
    toolkit: Toolkit | None

    @property
    def bin(self) -> str:
        return f"{self.root}/bin"

    def for_path(self, ctx: Context) -> str:
        """A Makefile may take its toolkit from `which nvcc`, and split it at a space."""
        is_on_path = "nvcc" in self.tools and self.tools["nvcc"].origin == ON_PATH
        return f"{without_spaces(ctx, self.root)}/bin" if is_on_path else self.bin

    def hide_nvcc_from_cmake(self, ctx: Context) -> bool:
        """CMake takes an nvcc beside its host compiler before any that the project points to.

        That may be ours only if the user chose it, or if CMake would take it early anyway.
        """
        nvcc = self.tools.get("nvcc")
        prefixes = files.under(ctx.folders_in("CMAKE_PREFIX_PATH"), "bin")
        early = files.find_in([os.path.dirname(ctx.which("c++")), *prefixes], "nvcc")
        return bool(nvcc and nvcc.origin != CONFIGURED and not same_file(early, nvcc.path))


def make(
    ctx: Context,
    settings: Settings,
    toolkit: Toolkit | None,
    tools: dict[str, RealTool],
    command: Sequence[str],
    may_reconfigure: bool,
) -> ShimFolder:
    kept_from_path = _recorded_by_cmake(ctx, command, tools)
    is_left_to_path = may_reconfigure and "nvcc" in kept_from_path
    if is_left_to_path and not same_file(tools["nvcc"].path, ctx.which("nvcc")):
        kept_from_path.remove("nvcc")  # Only its shim leads to the toolkit that was chosen.
    tools = {name: tool for name, tool in tools.items() if name not in kept_from_path}
    nvcc = tools.get("nvcc")
    pinned = {
        **settings.tools,
        **({"nvcc": nvcc.path} if nvcc and nvcc.origin == CONFIGURED else {}),
    }
    # Whatever would make a recorded tool or toolkit differ makes another folder.
    key = [
        sys.prefix,
        *_environments(ctx),
        *(toolkit and toolkit.root, sorted(pinned.items()), bool(nvcc)),
        list(dict.fromkeys(os.path.dirname(tool.path) for tool in tools.values())),
        *kept_from_path,
        *own_components(ctx),
    ]
    root = os.path.join(make_own_folder(ctx, "data", "envs"), files.short_hash(key))
    real_nvcc = pinned.get("nvcc") or ctx.which("nvcc")
    behind_nvcc = (toolkit_of(ctx, real_nvcc) if real_nvcc else None) or toolkit
    entries: dict[str, str | bytes] = {f"bin/{SHIM_MARKER}": script("identity.sh")}
    if behind_nvcc:
        entries |= shims.parts(behind_nvcc)
        entries |= _beside_nvcc(ctx, behind_nvcc, is_offered=bool(nvcc and nvcc.origin != ON_PATH))
    entries |= {f"bin/{name}": launcher(tool) for name, tool in tools.items()}
    hosts = (SHIM_MARKER, *(name for name in tools if not name.startswith("nvcc")))
    entries |= {f"{HOST_BIN}/{name}": f"../bin/{name}" for name in hosts}
    if toolkit:
        entries |= {f"cuda/{name}": entry for name, entry in shims.whole_toolkit(toolkit).items()}
        entries[ALIAS] = f"{root}/cuda"
    cmake = next(ctx.on_path("cmake"), "")
    # A shell script, such as pyenv's, might look for the next cmake on PATH and find ours.
    if os.path.isabs(cmake) and not re.match(r"#!.*sh\b", files.read_start(cmake, 128)):
        entries["bin/cmake"] = launcher(RealTool(cmake, ON_PATH))
        shims.cache_keeper(ctx)
    owners = [sys.prefix, ctx.get("VIRTUAL_ENV"), ctx.get("CONDA_PREFIX"), toolkit and toolkit.root]
    shim_recipes.make(ctx, root, entries, list(filter(None, owners)), [toolkit, behind_nvcc])
    return ShimFolder(root, tools, toolkit)


def _environments(ctx: Context) -> tuple[str | None, str | None]:
    """A notebook's kernel has neither variable, and must still get the folder of its shell."""
    virtual, conda = ctx.env.get("VIRTUAL_ENV"), ctx.env.get("CONDA_PREFIX")
    if own := ctx.get(ENVIRONMENT):
        return (own, conda) if os.path.exists(f"{own}/pyvenv.cfg") else (virtual, own)
    return virtual, conda


def _beside_nvcc(ctx: Context, toolkit: Toolkit, is_offered: bool) -> dict[str, str]:
    """Links to the toolkit's programs. A ptxas on PATH would steer other programs, so not that."""
    links = {}
    for name, path in view.tools(toolkit).items():
        was_fetched = os.path.dirname(path) not in toolkit.bins
        comes_along = (is_offered or was_fetched) and name in _WITH_NVCC and not ctx.which(name)
        # Through a link, nvcc would lose its toolkit.
        if name != "nvcc" and (comes_along or same_file(ctx.which(name), path)):
            links[f"bin/{name}"] = path
    return links


def _recorded_by_cmake(ctx: Context, command: Sequence[str], tools: Collection[str]) -> list[str]:
    """The compilers that must have no shim on PATH, lest a CMake build folder lose its cache.

    make and Ninja run CMake by its path. If that finds a shim under a name which led to the real
    compiler before, it takes it for another compiler.
    """
    if not command:
        return []
    names = set()
    for tree in trees_near(ctx.cwd, command):
        cache, text = cmake_cache.cache_of(tree), build_files.text_of(ctx, command)
        may_be_named_again = re.search(r"/cmake\s", text.partition(" ")[2])
        for language in cmake_cache.LANGUAGES:
            folder, name = os.path.split(cmake_cache.recorded_compiler(tree, language))
            is_by_name = cache.get(f"CMAKE_{language}_COMPILER") == name or may_be_named_again
            if is_by_name and name in tools and not is_shim_folder(folder):
                names.add(name)
    return sorted(names)


def real_tools(ctx: Context, settings: Settings, toolkit: Toolkit | None) -> dict[str, RealTool]:
    tools: dict[str, RealTool] = {}
    for folder in filter(os.path.isabs, ctx.folders_in("PATH")):
        names = () if is_shim_folder(folder) else filter(family_of, listing(folder))
        for name in names:
            # A link to ccache, under a compiler's name, is no sign that the compiler exists.
            if name not in tools and is_program(f"{folder}/{name}") and ctx.which(name):
                tools[name] = RealTool(os.path.join(folder, name), ON_PATH)
    for folder in installed.host_compilers(ctx):  # For a machine that has none of its own.
        for name in filter(family_of, listing(folder)):
            tools.setdefault(name, RealTool(f"{folder}/{name}", CONFIGURED))
    nvcc = toolkit.tool("nvcc") if toolkit and settings.offers_nvcc else ""
    if nvcc and settings.names_toolkit:
        tools["nvcc"] = RealTool(nvcc, CONFIGURED)
    elif nvcc:
        tools.setdefault("nvcc", RealTool(nvcc, OFFERED))
    for name, path in settings.tools.items():
        if not is_program(path) or is_shim_folder(os.path.dirname(path)):
            where = settings.origins["tools"]
            raise InvalidSetting(f"{where}: tools.{name} names {path}, which is not a compiler")
        if name != "nvcc" or settings.level("tools") >= settings.level("cuda", "cuda_path"):
            tools[name] = RealTool(path, CONFIGURED)
    return tools
