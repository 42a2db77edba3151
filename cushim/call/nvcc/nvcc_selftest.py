"""What stops an nvcc from compiling anything at all, learnt by giving it an empty kernel.

So a wrapper that brings its own gcc, and headers that someone patched, count as they are.
"""

from __future__ import annotations

import os

from cushim.argv.dialects import STEERS
from cushim.base.answers import cached, state_of
from cushim.base.context import Context
from cushim.base.fast_stdlib import NamedTuple, Sequence, re
from cushim.base.files import find_in, identity, write_whole
from cushim.base.folders import ScratchFolder
from cushim.call.call import Call
from cushim.overlay.bridges import MATH_HEADER
from cushim.toolkit.layout import Toolkit

NO_CXX, NO_COMPILER = ABSENT = ("no C++", "no compiler")
CLASH, TOO_NEW, UNREADABLE, OTHER = "clash", "too new", "unreadable", "other"
HOST_FAULTS = (*ABSENT, TOO_NEW, UNREADABLE)
CLASHING = r'specification is incompatible with that of previous function "(\w+)"'
_FAULTS = {
    TOO_NEW: r"unsupported (GNU|clang) version",
    NO_CXX: r"cannot execute .cc1plus|trying to exec .cc1plus",
    NO_COMPILER: r"Failed to preprocess host compiler properties|[Hh]ost compiler targets unsupp"
    r"|Cannot find compiler|No supported gcc",
    CLASH: CLASHING,
    UNREADABLE: r"/(include/c\+\+|lib/gcc|bits)/\S+\(\d+\): error",
}
# The values that decide which host compiler and which system headers are read.
_STEERING_VALUE = r"_SOURCE|__STDC_WANT|NO_HOST_COMPILER_CHECK|sysroot|-stdlib|--gcc-|-B|-nostdinc"
MPI_VARIABLES = ("MPICH_CXX", "OMPI_CXX", "MPICH_CC", "OMPI_CC")  # The compiler behind a wrapper.
_TELLING_HEADERS = ("cuda_runtime.h", "math.h", "bits/mathcalls.h", "features.h")


class Selftest(NamedTuple):
    fault: str = ""
    clashes: Sequence[str] = ()  # The math functions that glibc declares otherwise.


def selftest(call: Call, toolkit: Toolkit, host: str = "") -> Selftest:
    """With the command's own host compiler, or with `host` in its place."""
    command = call.command
    folders = [folder for folder in call.include_folders if find_in([folder], *_TELLING_HEADERS)]
    options = [f"-I{os.path.abspath(folder)}" for folder in folders]
    for arg in command.args:
        by_value = arg.name in ("-D", "-U", "-Xcompiler") and re.search(_STEERING_VALUE, arg.value)
        steers = by_value or arg.name in command.dialect.having(STEERS)
        if steers and not (host and arg.name == "-ccbin"):
            options += command.typed(arg)
    if re.fullmatch(r"c\+\+\d\d", standard := command.value("-std")):
        options.append(f"-std={standard}")
    options += ["-ccbin", host] if host else []
    named = host or command.value("-ccbin") or call.ctx.get("NVCC_CCBIN")
    files = [
        *(named, call.ctx.which(named), *call.ctx.on_path("gcc"), toolkit.tool("ptxas")),
        *map(toolkit.header, (MATH_HEADER, "crt/host_config.h")),
        *(toolkit.libdevice, "/usr/include/features.h", *map(call.ctx.get, MPI_VARIABLES)),
        *(f"{folder}/{MATH_HEADER}" for folder in folders),
    ]
    fresh = Selftest()

    def attempt() -> tuple[str, Sequence[str]] | None:
        nonlocal fresh
        fresh = _attempt(call.ctx, [call.compiler, *options])
        # Installing g++ changes none of the files, and these two fail at once anyway.
        return None if fresh.fault in ABSENT else (fresh.fault, fresh.clashes)

    key = ["selftest", state_of(call.ctx, call.compiler), options, *map(identity, files)]
    known = cached(call.ctx, key, attempt)
    return Selftest(*known) if known else fresh


def _attempt(ctx: Context, argv: list[str]) -> Selftest:
    with ScratchFolder(ctx) as scratch:
        write_whole(source := f"{scratch}/empty.cu", b"__global__ void empty() {}\n")
        status, output = ctx.build([*argv, "-w", "-c", source, "-o", f"{source}.o"], scratch)
    fault = next((name for name, sign in _FAULTS.items() if re.search(sign, output)), OTHER)
    return Selftest(fault, sorted(set(re.findall(CLASHING, output)))) if status else Selftest()
