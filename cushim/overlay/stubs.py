"""Stubs of the driver's libraries, for a toolkit that has none, as the wheels do not.

A stub has the real library's name and the functions that the headers declare, so a misspelt one
still fails to link.
"""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.fast_stdlib import re
from cushim.base.files import find_in, identity, listing, read_start, short_hash, write_whole
from cushim.base.folders import ScratchFolder, make_own_folder, own_folder
from cushim.cuda.markers import MACHINE
from cushim.machine import installed
from cushim.toolkit.layout import Toolkit

_HEADERS = {"cuda": r"cuda([A-Z]+|Profiler)?\.h", "nvidia-ml": r"nvml\.h"}
_DECLARED = r"(?:CUDAAPI|DECLDIR)\s+((?:cu|nvml)[A-Z]\w+)\s*\("
_RENAMED = r"#\s*define\s+cu[A-Z]\w+\s+(?:__CUDA_API_(PT\w\w)\()?(cu[A-Z]\w+)"
_STATUS = {"cuda": 34, "nvidia-ml": 9}  # "The driver is a stub", and "it is not loaded".


def path_of(toolkit: Toolkit, stem: str) -> str:
    key = short_hash(MACHINE, *map(identity, _headers(toolkit, stem)))
    return os.path.join(own_folder(toolkit.ctx, "data"), "stubs", key, f"lib{stem}.so")


def ensure(toolkit: Toolkit, stem: str) -> str:
    """The stub's path. Empty if there is no C compiler to make it, or no header to go by."""
    ctx, path = toolkit.ctx, path_of(toolkit, stem)
    if os.path.isfile(path):
        return path
    compiler, names = c_compiler(ctx), _functions(toolkit, stem)
    if not compiler or not names:
        return ""
    source = f"static int stub(void) {{ return {_STATUS[stem]}; }}\n"
    source += "".join(f'int {name}(void) __attribute__((alias("stub")));\n' for name in names)
    with ScratchFolder(ctx) as scratch:
        argv = [compiler, "-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,lib{stem}.so.1"]
        if ctx.build([*argv, "-xc", "-", "-o", f"{scratch}/stub"], scratch, source)[0]:
            return ""
        make_own_folder(ctx, "data", "stubs", os.path.basename(os.path.dirname(path)))
        with open(f"{scratch}/stub", "rb") as made:
            write_whole(path, made.read())
    return path


def c_compiler(ctx: Context) -> str:
    """For cushim's own small libraries. Empty if there is none."""
    on_path = ctx.which("cc", "gcc", "clang", f"{MACHINE}-conda-linux-gnu-gcc")
    return on_path or find_in(installed.host_compilers(ctx), "gcc")


def _headers(toolkit: Toolkit, stem: str) -> list[str]:
    names = {name for folder in toolkit.includes for name in listing(folder)}
    return [toolkit.header(name) for name in sorted(names) if re.fullmatch(_HEADERS[stem], name)]


def _functions(toolkit: Toolkit, stem: str) -> list[str]:
    text = "".join(read_start(header, 1 << 23) for header in _headers(toolkit, stem))
    names = set(re.findall(_DECLARED, text))
    for per_thread, name in re.findall(_RENAMED, text):
        names |= {name, f"{name}_{per_thread.lower()}"} if per_thread else {name}
    if stem == "cuda" and names:
        names |= {"cuProfilerStart", "cuProfilerStop"}  # Their header is in a package of its own.
    elif stem != "cuda":
        listed = read_start(os.path.join(os.path.dirname(__file__), "nvml.txt"), 1 << 16)
        names.update(listed.partition("\n")[2].split())
    return sorted(names)
