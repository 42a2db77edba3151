"""Which tool names cushim wraps, which family each belongs to, and what marks a probe."""

from __future__ import annotations


class Family:
    GCC, CLANG, NVCC, PGI, CMAKE = "gcc", "clang", "nvcc", "pgi", "cmake"


_FAMILIES = {
    **dict.fromkeys(("gcc", "g++", "cc", "c++", "gfortran"), Family.GCC),
    **dict.fromkeys(("clang", "clang++", "icx", "icpx"), Family.CLANG),
    **dict.fromkeys(("pgcpp", "pgc++", "pgcc", "pgfortran", "pgf90", "pgf95", "pgf77"), Family.PGI),
    **dict.fromkeys(("nvc++", "nvc", "nvfortran"), Family.PGI),
    "nvcc": Family.NVCC,
}
_PROBES = (
    *("conftest", "CMakeScratch", "CMakeTmp", "meson-private", "__cmake_determine_cuda", "ffconf"),
    *(f"CompilerId{language}" for language in ("C", "CXX", "CUDA", "Fortran")),
)
_PROBE_PREFIXES = ("cmTC_", ".conf_check_", ".sconf_temp")


def family_of(name: str) -> str:
    """The family of `g++`, `clang++-19` or `x86_64-linux-gnu-gcc-12`, or "" for any other tool."""
    *prefix, base = name.split("-")
    if prefix and base.replace(".", "").isdigit():
        *prefix, base = prefix
    # Only a Linux target triple counts as a prefix: not c99-gcc, afl-gcc or arm-none-eabi-gcc.
    family = _FAMILIES.get(base, "")
    if prefix and not (family in (Family.GCC, Family.CLANG) and "linux" in prefix[1:]):
        return ""
    return family


def is_probe_name(name: str) -> bool:
    """Is this a file or folder that a build system makes to ask the compiler a question?"""
    return name.partition(".")[0] in _PROBES or name.startswith(_PROBE_PREFIXES)
