"""Bridges: small files that fit a compiler, a toolkit and a system of different ages together."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.fast_stdlib import Sequence, re
from cushim.base.files import listing, read_start, short_hash
from cushim.base.folders import make_own_folder, own_folder
from cushim.base.text import shell_word
from cushim.cuda.gpus import number
from cushim.toolkit.layout import Toolkit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cushim.overlay.tree import Tree

MATH_HEADER = "crt/math_functions.h"
RSQRT_MACRO = "_NV_RSQRT_SPECIFIER"
TEXTURE_INTRINSICS = "__clang_cuda_texture_intrinsics.h"
TEXTURE_TEMPLATE = {
    TEXTURE_INTRINSICS: f"""\
// Made by cushim. CUDA 12 removed a template that this clang's header still mentions.
template <class, int, cudaTextureReadMode> struct texture;
#include_next <{TEXTURE_INTRINSICS}>
""".encode()
}
DEVICE_ASSERTIONS = {
    "bits/c++config.h": b"""\
// Made by cushim. libstdc++'s checks call these, which it declares for the host alone.
#pragma once
#include_next <bits/c++config.h>
#ifdef __CUDA__
namespace std {
__attribute__((device, noreturn)) inline void __glibcxx_assert_fail() _GLIBCXX_NOEXCEPT {
    __builtin_trap();
}
__attribute__((device, noreturn)) inline void
__glibcxx_assert_fail(const char *, int, const char *, const char *) _GLIBCXX_NOEXCEPT {
    __builtin_trap();
}
}
#endif
"""
}
GPUS_HEADER = "cushim_gpus.h"
_PRETENDED_GPUS = """\
// Made by cushim, for the program with which CMake asks what `native` means.
#include <cuda_runtime.h>
static const int cushim_gpus[] = {NUMBERS};
static inline cudaError_t cushim_describe(cudaDeviceProp *gpu, int index) {
    gpu->major = cushim_gpus[index] / 10;
    gpu->minor = cushim_gpus[index] % 10;
    return cudaSuccess;
}
#undef cudaGetDeviceProperties
#define cudaGetDeviceProperties cushim_describe
#define cudaGetDeviceCount(count) (*(count) = sizeof cushim_gpus / sizeof(int), cudaSuccess)
"""
_FATBINARY = """\
#!/bin/sh
# Made by cushim. Rewrites --image, which this fatbinary knows only as --image3.
for cushim_word do
    shift
    case $cushim_word in
        --image=profile=sm_*) cushim_word=--image3=kind=elf,sm=${cushim_word#*sm_} ;;
        --image=profile=compute_*) cushim_word=--image3=kind=ptx,sm=${cushim_word#*compute_} ;;
        --cuda) continue ;;
    esac
    set -- "$@" "$cushim_word"
done
exec REAL "$@"
"""


def empty_headers(names: list[str]) -> dict[str, bytes]:
    text = b"// Made by cushim. clang includes this, and needs nothing in it.\n"
    return dict.fromkeys(names, text)


def without_noinline(headers: Sequence[str]) -> dict[str, bytes]:
    lines = '#pragma push_macro("{0}")\n#undef {0}\n#include_next <{1}>\n#pragma pop_macro("{0}")\n'
    start = "// Made by cushim.\n#pragma GCC system_header\n"
    return {name: (start + lines.format("__noinline__", name)).encode() for name in headers}


def pretended_gpus(gpus: Sequence[str]) -> dict[str, bytes]:
    numbers = ", ".join(str(number(gpu)) for gpu in gpus)
    return {GPUS_HEADER: _PRETENDED_GPUS.replace("NUMBERS", numbers).encode()}


def fatbinary(toolkit: Toolkit) -> dict[str, bytes]:
    script = _FATBINARY.replace("REAL", shell_word(toolkit.tool("fatbinary")))
    return {"fatbinary": os.fsencode(script)}


def mended_math(toolkit: Toolkit, functions: Sequence[str]) -> Tree:
    """A way to the toolkit's math header, in which these are `noexcept` as they are in glibc.

    nvcc includes cuda_runtime.h first. Nothing else is here, so a project's own CUB still wins.
    """
    header = toolkit.header(MATH_HEADER)
    crt = os.path.dirname(header)
    names = "|".join(map(re.escape, functions))
    heading = rf"(?m)^((?:extern |__func__\().*\b(?:{names})\([^()]*\))(\)?;|\)$)"

    def mended(path: str) -> bytes:
        return os.fsencode(re.sub(heading, r"\1 noexcept(true)\2", read_start(path, 1 << 24)))

    return {
        **{f"crt/{name}": f"{crt}/{name}" for name in listing(crt)},
        "cuda_runtime.h": toolkit.header("cuda_runtime.h"),
        MATH_HEADER: mended(header),
        f"{MATH_HEADER}pp": mended(f"{header}pp"),  # The definitions, which clang holds to that.
    }


def path_of(ctx: Context, files: Tree) -> str:
    """A bridge's folder is named after its contents, so it is never stale."""
    return os.path.join(own_folder(ctx, "data"), "bridges", short_hash(files))


def ensure(ctx: Context, files: Tree) -> None:
    make_own_folder(ctx, "data", "bridges")
    folder = path_of(ctx, files)
    if not all(os.path.exists(f"{folder}/{name}") for name in files):
        from cushim.overlay import tree

        tree.make(folder, files)
