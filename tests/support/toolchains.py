"""The real compilers and toolkits of `.ci/install-toolchains`. A test that lacks one skips."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("CUSHIM_TOOLCHAINS", Path.home() / ".cache/cushim-toolchains"))
_WHEELS = "cuda13-wheels/lib/*/site-packages/nvidia/cu13"
# Scripts know these as variables. cushim itself never reads them.
PLACES = {
    "CUDA12": ROOT / "cuda12",
    "CUDA13": ROOT / "cuda13",
    "CUDA12_CONDA": ROOT / "cuda12-conda",
    "CUDA12_VENV": ROOT / "cuda12-wheels",
    "CUDA13_VENV": ROOT / "cuda13-wheels",
    "CUDA13_WHEELS": next(ROOT.glob(_WHEELS), ROOT / _WHEELS),
    "DPCPP": ROOT / "dpcpp",
    "CLANG5": ROOT / "clang5",
    "BUILD_TOOLS": ROOT / "build-tools",
}
_PROGRAM = re.compile(
    r"(?<![\w$.+-])((?:clang(?:\+\+)?|llvm-[a-z]+|mlir-[a-z]+|g\+\+)-\d\d|gcc|g\+\+|make|gfortran|cmake|ninja"
    r"|meson|autoconf|s?ccache|distccd?|zsh|fish|tcsh|dash|git)(?![\w.+-])",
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
