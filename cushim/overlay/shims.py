"""Shims as files, and the folders of shims for compilers that a build names by their path."""

from __future__ import annotations

import os
import sys

from cushim.argv.names import family_of
from cushim.base.context import Context
from cushim.base.fast_stdlib import NamedTuple, re
from cushim.base.files import SHIM_MARKER, is_program, is_shim_folder, listing, short_hash
from cushim.base.folders import make_own_folder, without_spaces
from cushim.base.text import dotted
from cushim.overlay import shim_recipes, tree, view
from cushim.overlay.scripts import script, text_of
from cushim.toolkit import abilities
from cushim.toolkit.discover import toolkit_of
from cushim.toolkit.layout import VIEW_MARKER, Toolkit

ON_PATH, CONFIGURED, OFFERED = "path", "config", "offered"
# CMake and Makefiles seek these beside a compiler.
_BESIDE_A_COMPILER = (
    r"(.+-)?(ar|as|ranlib|nm|strip|l?ld(\.\w+)?|obj(copy|dump)|readelf|addr2line|cpp|gcov[\w-]*"
    r"|c\+\+filt|size|strings|gprof|opt|llc)(-[\d.]+)?|(llvm|clang|mlir|flang)[\w.+-]*"
)


class RealTool(NamedTuple):
    path: str
    origin: str


def pinned_shim(ctx: Context, compiler: str) -> str:
    """A shim for the compiler at this path. Any other path comes back as it is."""
    folder, name = os.path.split(os.path.abspath(compiler))
    wrappable = "/" in compiler and (family_of(name) or name == "cmake") and is_program(compiler)
    homes = (folder, os.path.dirname(os.path.realpath(compiler)))
    if not wrappable or any(map(is_shim_folder, homes)):
        return compiler
    root = os.path.join(make_own_folder(ctx, "data", "pinned"), short_hash(sys.prefix, folder))
    entries: dict[str, str | bytes] = {f"bin/{SHIM_MARKER}": b""}
    for other in listing(folder):
        path = os.path.join(folder, other)
        if (family_of(other) or other == "cmake") and is_program(path):
            entries[f"bin/{other}"] = launcher(RealTool(path, CONFIGURED))
        elif re.fullmatch(_BESIDE_A_COMPILER, other):
            entries[f"bin/{other}"] = path
    if toolkit := toolkit_of(ctx, f"{folder}/nvcc") if "bin/nvcc" in entries else None:
        entries = {**whole_toolkit(toolkit), **entries}
    shim_recipes.make(ctx, root, entries, [sys.prefix, folder], [toolkit])
    return f"{without_spaces(ctx, root)}/bin/{name}"


def pinned_root(toolkit: Toolkit) -> str:
    """The same toolkit with a shim for its nvcc. Empty if it has no nvcc."""
    return os.path.dirname(os.path.dirname(pinned_shim(toolkit.ctx, toolkit.tool("nvcc"))))


def real_tool_behind(ctx: Context, program: str) -> str:
    """What a shim runs. Any other program comes back as it is."""
    if not is_shim_folder(os.path.dirname(program)):
        return program
    return ctx.run([program], {"CUSHIM_WHICH": "1"})[1].strip()


def parts(toolkit: Toolkit) -> dict[str, str | bytes]:
    """Links to all of a toolkit but its programs."""
    root = view.root_for_builds(toolkit)
    names = (name for name in listing(root) if name not in ("bin", "cuda") and name[0] != ".")
    return {**{name: f"{root}/{name}" for name in names}, VIEW_MARKER: os.fsencode(toolkit.root)}


def whole_toolkit(toolkit: Toolkit) -> dict[str, str | bytes]:
    entries = parts(toolkit)
    entries.update((f"bin/{name}", path) for name, path in view.tools(toolkit).items())
    entries[f"bin/{SHIM_MARKER}"] = b""
    if version := abilities.version(toolkit):  # Meson follows no link to find it in a header.
        entries.setdefault("version.txt", f"CUDA Version {dotted(version)}.0\n".encode())
    if nvcc := toolkit.tool("nvcc"):
        entries["bin/nvcc"] = launcher(RealTool(nvcc, CONFIGURED))
    return entries


def cache_keeper(ctx: Context) -> str:
    """The path of keep_cache.cmake, which build folders record."""
    folder, name = f"{make_own_folder(ctx, 'data')}/cmake", "keep_cache.cmake"
    tree.make(folder, {name: text_of(name).encode()})
    return f"{folder}/{name}"


def launcher(tool: RealTool) -> bytes:
    pinned = "1" if tool.origin == CONFIGURED else ""
    return script("launcher.sh", recorded=tool.path, pinned=pinned, origin=tool.origin)
