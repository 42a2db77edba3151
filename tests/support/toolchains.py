"""The real compilers and toolkits of `.ci/install-toolchains`. A test that lacks one skips."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("CUSHIM_TOOLCHAINS", Path.home() / ".cache/cushim-toolchains"))


def _wheels(venv):
    return next(
        ROOT.glob(f"{venv}/lib/*/site-packages/nvidia/cu13"),
        ROOT / venv / f"{venv}'s nvidia folder",
    )


# Scripts know these as variables. cushim itself never reads them.
PLACES = {
    "CUDA12": ROOT / "cuda12",
    "CUDA13": ROOT / "cuda13",
    "CUDA12_CONDA": ROOT / "cuda12-conda",
    "CUDA12_VENV": ROOT / "cuda12-wheels",
    "CUDA13_VENV": ROOT / "cuda13-wheels",
    "CUDA13_WHEELS": _wheels("cuda13-wheels"),
    "CUDA128_CONDA": ROOT / "cuda128-conda",
    "CUDA129": ROOT / "cuda129",
    "CUDA132_CONDA": ROOT / "cuda132-conda",
    "CUDA135_WHEELS": _wheels("cuda135-wheels"),
    "NVCC_ONLY_WHEELS": _wheels("nvcc-only-wheels"),
    "MIXED_WHEELS": _wheels("mixed-wheels"),
    "GLIBC241": ROOT / "glibc241",
    "GLIBC242": ROOT / "glibc242",
    "GCC14": ROOT / "gcc14",
    "GCC15": ROOT / "gcc15",
    "CLANG23": ROOT / "clang23",
    "DPCPP": ROOT / "dpcpp",
    "CLANG5": ROOT / "clang5",
    "BUILD_TOOLS": ROOT / "build-tools",
    "UV_TOOL": ROOT / "uv",
}
_PROGRAM = re.compile(
    r"(?<![\w$.+-])((?:clang(?:\+\+)?|llvm-[a-z]+|mlir-[a-z]+|g\+\+)-\d\d|gcc|g\+\+|make|gfortran|cmake|ninja"
    r"|meson|autoconf|scons|bear|mpicxx\.(?:mpich|openmpi)|clang(?:d|-tidy)-\d\d|s?ccache|distccd?|zsh|fish|tcsh|dash|git)(?![\w.+-])",
    re.IGNORECASE,
)


def require(text):
    """Skip unless each toolchain and each system program that this script mentions is there."""
    places = [PLACES[name] for name in re.findall(r"\$\{?(\w+)", text) if name in PLACES]
    programs = [Path("/usr/bin", name.lower()) for name in _PROGRAM.findall(text)]
    for path in (*places, *programs):
        if not path.exists():
            pytest.skip(f"{path.name} is not installed: run .ci/install-toolchains")


def place(name):
    require(f"${name}")
    return PLACES[name]
