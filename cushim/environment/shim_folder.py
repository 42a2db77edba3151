"""The lasting folder of shims for one environment. CMake records it, so it never moves.

bin/                a shim for each compiler that exists, and for cmake
host-bin/           links to those of the host compilers, with no nvcc beside them
include, lib64...   so that the parent of bin passes for the toolkit
cuda/               the same with every program of the toolkit, fit for CUDA_HOME
"""

from __future__ import annotations

import os
import re
import sys
from typing import NamedTuple

from cushim.argv.names import family_of
from cushim.base import files
from cushim.base.context import Context
from cushim.base.files import SHIM_MARKER, is_program, is_shim_folder, listing, same_file
from cushim.base.folders import make_own_folder, without_spaces
from cushim.machine import installed
from cushim.overlay import shim_recipes, shims, view
from cushim.overlay.shims import CONFIGURED, OFFERED, ON_PATH, RealTool, launcher
from cushim.settings.load import Settings
from cushim.settings.values import InvalidSetting
from cushim.toolkit.discover import toolkit_of
from cushim.toolkit.layout import Toolkit
from cushim.toolkit.rank import general_toolkit

HOST_BIN = "host-bin"
_WITH_NVCC = (
    *("fatbinary", "nvlink", "bin2c", "cuobjdump", "nvdisasm", "nvprune", "cu++filt"),
    "__nvcc_device_query",
)


class Shims(NamedTuple):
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


def make_shims(
    ctx: Context, settings: Settings, toolkit_is_forced: bool = False, expects_nvcc: bool = False
) -> Shims:
    """A forced toolkit's nvcc wins over PATH's. With `expects_nvcc`, pip brings one."""
    toolkit = general_toolkit(ctx, settings)
    toolkit_is_forced = toolkit_is_forced or settings.origins.get("cuda_path") == installed.ORIGIN
    if toolkit_is_forced and toolkit and toolkit.tool("nvcc") and settings.offers_nvcc:
        settings = settings._replace(tools={**settings.tools, "nvcc": toolkit.tool("nvcc")})
    tools = real_tools(ctx, settings, toolkit)
    if expects_nvcc:
        tools.setdefault("nvcc", RealTool("", OFFERED))
    # Whatever would make a recorded tool or toolkit differ makes another folder.
    key = [
        *(sys.prefix, ctx.env.get("VIRTUAL_ENV"), ctx.env.get("CONDA_PREFIX")),
        *(toolkit and toolkit.root, sorted(settings.tools.items()), "nvcc" in tools),
        list(dict.fromkeys(os.path.dirname(tool.path) for tool in tools.values())),
    ]
    root = os.path.join(make_own_folder(ctx, "data", "envs"), files.short_hash(key))
    entries: dict[str, str | bytes] = {f"bin/{SHIM_MARKER}": shims.script("identity.sh")}
    behind_nvcc = (toolkit_of(ctx, ctx.which("nvcc")) if ctx.which("nvcc") else None) or toolkit
    if "nvcc" in settings.tools:
        behind_nvcc = toolkit_of(ctx, settings.tools["nvcc"])
    if behind_nvcc:
        entries.update(shims.parts(behind_nvcc))
        is_offered = "nvcc" in tools and tools["nvcc"].origin != ON_PATH
        for name, path in view.tools(behind_nvcc).items():
            # A ptxas that was not on PATH would change which toolkit other programs take.
            was_fetched = os.path.dirname(path) not in behind_nvcc.bins
            comes_along = (is_offered or was_fetched) and name in _WITH_NVCC and not ctx.which(name)
            if comes_along or same_file(ctx.which(name), path):
                entries[f"bin/{name}"] = path
    entries.update((f"bin/{name}", launcher(tool)) for name, tool in tools.items())
    hosts = (SHIM_MARKER, *(name for name in tools if not name.startswith("nvcc")))
    entries.update((f"{HOST_BIN}/{name}", f"../bin/{name}") for name in hosts)
    if toolkit:
        entries |= {f"cuda/{name}": entry for name, entry in shims.whole_toolkit(toolkit).items()}
    cmake = next(ctx.on_path("cmake"), "")
    # A shell script, such as pyenv's, might look for the next cmake on PATH and find ours.
    if os.path.isabs(cmake) and not re.match(r"#!.*sh\b", files.read_start(cmake, 128)):
        entries["bin/cmake"] = launcher(RealTool(cmake, ON_PATH))
    owners = [sys.prefix, ctx.get("VIRTUAL_ENV"), ctx.get("CONDA_PREFIX"), toolkit and toolkit.root]
    shim_recipes.make(ctx, root, entries, list(filter(None, owners)), [toolkit, behind_nvcc])
    shim_recipes.restore_and_prune(ctx)
    return Shims(root, tools, toolkit)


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
    if nvcc:
        tools.setdefault("nvcc", RealTool(nvcc, OFFERED))
    for name, path in settings.tools.items():
        if not is_program(path) or is_shim_folder(os.path.dirname(path)):
            where = settings.origins["tools"]
            raise InvalidSetting(f"{where}: tools.{name} names {path}, which is not a compiler")
        tools[name] = RealTool(path, CONFIGURED)
    return tools
