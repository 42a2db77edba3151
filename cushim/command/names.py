"""Which tool names cushim wraps, and which family of drivers each belongs to."""

from __future__ import annotations

import re

GCC, CLANG, NVCC, PGI = "gcc", "clang", "nvcc", "pgi"

_FAMILIES = {
    **dict.fromkeys(("gcc", "g++", "cc", "c++", "gfortran"), GCC),
    **dict.fromkeys(("clang", "clang++", "icx", "icpx"), CLANG),
    **dict.fromkeys(("pgcpp", "pgc++", "pgcc", "pgfortran", "pgf90", "pgf95", "pgf77"), PGI),
    **dict.fromkeys(("nvc++", "nvc", "nvfortran"), PGI),
    "nvcc": NVCC,
}
# Programs that stand in front of a compiler under the compiler's own name.
CACHES = ("ccache", "sccache", "distcc", "icecc")


def family_of(name: str) -> str:
    """The family of `g++`, `clang++-19` or `x86_64-linux-gnu-gcc-12`, or "" for any other tool."""
    *prefix, base = name.split("-")
    if prefix and base.replace(".", "").isdigit():
        *prefix, base = prefix
    # Only a Linux target triple counts as a prefix: not c99-gcc, afl-gcc or arm-none-eabi-gcc.
    family = _FAMILIES.get(base, "")
    if prefix and not (family in (GCC, CLANG) and re.search(r"-linux(-|$)", "-".join(prefix))):
        return ""
    return family
