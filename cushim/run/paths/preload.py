"""How a path comes to lead elsewhere: paths.c is compiled on the spot, and preloaded."""

from __future__ import annotations

import os
from collections.abc import Mapping

from cushim.base.context import Context
from cushim.base.files import SHIM_MARKER, read_start, short_hash, write_whole
from cushim.base.folders import ScratchFolder, make_own_folder, without_spaces
from cushim.environment.plan import BuildPlan
from cushim.overlay import bridges
from cushim.overlay.shims import ON_PATH, RealTool, launcher
from cushim.overlay.stubs import c_compiler
from cushim.rules.path_aliases import ALIASES

_SOURCE = os.path.join(os.path.dirname(__file__), "paths.c")
_OPTIONS = ("-shared", "-fPIC", "-O2", "-w", "-fno-builtin")


def variables(plan: BuildPlan, aliases: Mapping[str, str]) -> dict[str, str]:
    """Empty if there is no C compiler that can build the library."""
    ctx = plan.for_build
    if not (library := _library(plan.ctx)):
        return {}
    # The build may name an nvcc that cushim does not know, so these are not the shims on PATH.
    names = list(dict.fromkeys([*plan.shims.tools, "nvcc"]))
    shims = {SHIM_MARKER: b"", **dict.fromkeys(names, launcher(RealTool("", ON_PATH)))}
    bridges.ensure(ctx, shims)
    preloaded = ctx.get("LD_PRELOAD").replace(" ", ":").split(":")
    # A program that is built with AddressSanitizer would refuse to start after another library.
    sanitizer = ["verify_asan_link_order=0", *ctx.folders_in("ASAN_OPTIONS")]
    return {
        "LD_PRELOAD": ":".join(dict.fromkeys(filter(None, [*preloaded, library]))),
        "ASAN_OPTIONS": ":".join(dict.fromkeys(sanitizer)),
        ALIASES: "".join(f"{path}\t{target}\n" for path, target in aliases.items()),
        "CUSHIM_WRAPPED": f" {' '.join(names)} ",
        "CUSHIM_LED_TO": bridges.path_of(ctx, shims),
    }


def _library(ctx: Context) -> str:
    folder = make_own_folder(ctx, "data", "preload")
    # Machines with other C libraries may share this home.
    system = os.confstr("CS_GNU_LIBC_VERSION") if "CS_GNU_LIBC_VERSION" in os.confstr_names else ""
    name = f"{short_hash(read_start(_SOURCE, 1 << 16), os.uname().machine, system)}.so"
    if not os.path.exists(f"{folder}/{name}"):
        with ScratchFolder(ctx) as scratch:
            built = f"{scratch}/{name}"
            if ctx.build([c_compiler(ctx), *_OPTIONS, _SOURCE, "-ldl", "-o", built], scratch)[0]:
                return ""
            if ctx.run(["/bin/sh", "-c", ":"], {"LD_PRELOAD": built}) != (0, ""):
                return ""
            with open(built, "rb") as file:
                write_whole(f"{folder}/{name}", file.read())
    return f"{without_spaces(ctx, folder)}/{name}"
