"""Recognising a toolkit from its folders, however its packager spread them."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.fast_stdlib import NamedTuple
from cushim.base.files import existing, find_in, listing, read_start, same_file, under
from cushim.cuda.markers import MACHINE, MULTIARCH
from cushim.machine.python import UNSAID, Origin

INSTALLER, WHEELS, CONDA, SPLIT, HPC_SDK = "installer", "wheels", "conda", "split", "hpc-sdk"
# Arm servers have sbsa-linux, and Jetson has aarch64-linux.
_PLATFORMS = ("sbsa", "aarch64") if MACHINE == "aarch64" else (MACHINE,)
TARGETS = tuple(f"targets/{platform}-linux" for platform in _PLATFORMS)
LIBDEVICE_FILE = "libdevice.10.bc"
# In a folder that cushim made, this file names the toolkit that the folder stands for.
VIEW_MARKER = ".cushim-toolkit"

_DEBIAN = "lib/nvidia-cuda-toolkit"
_LIBDEVICE_FOLDERS = ("nvvm/libdevice", f"{_DEBIAN}/libdevice", "share/cuda", "lib")
# The names on the way from a toolkit's root to any of its parts.
_PARTS = {
    *("bin", "include", "lib", "lib64", "stubs", "nvvm", "libdevice", "cccl", "crt", "cuda"),
    *("extras", "CUPTI", "nvcc", "ptxas", "nvidia-cuda-toolkit", LIBDEVICE_FILE, MULTIARCH),
    *"/".join(TARGETS).split("/"),
}


class Toolkit(NamedTuple):
    ctx: Context  # In which it was found, and in which its tools are asked.
    root: str
    layout: str
    bins: tuple[str, ...]
    includes: tuple[str, ...]
    libs: tuple[str, ...]
    libdevice: str
    found: Origin = UNSAID

    @property
    def shares_prefix(self) -> bool:
        """Do its folders hold other software too?"""
        return self.layout in (CONDA, SPLIT)

    @property
    def stubs(self) -> tuple[str, ...]:
        return under(self.libs, "stubs")

    def tool(self, name: str) -> str:
        return find_in(self.bins, name)

    def header(self, name: str) -> str:
        return find_in(self.includes, name)

    def library(self, name: str, static: bool = False) -> str:
        """The file for `-lNAME`, which in the wheels has only a versioned name."""
        if name.startswith(":"):
            return find_in(self.libs, name[1:])
        shared = "" if static else shared_library(self.libs, name)
        return shared or find_in(self.libs, f"lib{name}.a")

    @property
    def libnvvm(self) -> str:
        beside_libdevice = os.path.join(os.path.dirname(os.path.dirname(self.libdevice)), "lib64")
        return shared_library((beside_libdevice, *self.libs), "nvvm")

    def is_same(self, other: Toolkit | None) -> bool:
        return other is not None and same_file(self.root, other.root)


def toolkit_at(ctx: Context, path: str, found: Origin = UNSAID) -> Toolkit | None:
    """The toolkit that `path` is, or is a part of. The part need not exist."""
    path = os.path.abspath(path)
    while path != "/":
        parent, name = os.path.split(path)
        if real := read_start(os.path.join(path, VIEW_MARKER), 8192).partition("\n")[0]:
            return _describe(ctx, real, found)
        # These have the shape of a toolkit, but only some of its pieces.
        inner = parent.endswith("/targets") or path.endswith(("/lib/cuda", _DEBIAN))
        if parent.endswith("/nvidia") and name.isidentifier() and not is_release_folder(name):
            inner = name != "cuda"  # One of CUDA 12's wheels, or a library's.
        if inner:
            return toolkit_at(ctx, parent, found) or _describe(ctx, path, found)
        if (toolkit := _describe(ctx, path, found)) or name not in _PARTS:
            return toolkit
        path = parent
    return None


def points_into(path: str, toolkit: Toolkit) -> bool:
    """Does a -L or -I folder show that CUDA is meant? /usr/lib and a conda's lib do not."""
    if not toolkit.shares_prefix or is_in_view(path):
        return True
    part = os.path.relpath(os.path.abspath(path), toolkit.root)
    conda_lib64 = toolkit.layout == CONDA and part == "lib64"
    return conda_lib64 or any(name in part for name in ("cuda", "stubs", "targets"))


def is_release_folder(name: str) -> bool:
    """From CUDA 13 on, most wheels share `nvidia/cu13`."""
    return name.startswith("cu") and name[2:].isdigit()


def is_in_view(path: str) -> bool:
    """Is this a folder that cushim made for a toolkit, or one of its parts?"""
    path = os.path.abspath(path)
    while os.path.basename(path) in _PARTS and not os.path.exists(f"{path}/{VIEW_MARKER}"):
        path = os.path.dirname(path)
    return os.path.exists(f"{path}/{VIEW_MARKER}")


def has_clang_shape(folder: str, libdevice: bool = True) -> bool:
    """Would clang accept this folder as a toolkit?"""
    parts = ("bin", "include", "nvvm/libdevice") if libdevice else ("bin", "include")
    return all(os.path.isdir(os.path.join(folder, part)) for part in parts)


def _describe(ctx: Context, root: str, found: Origin) -> Toolkit | None:
    if not os.path.isdir(root):
        return None
    is_split = os.path.basename(root) == "nvidia" and not os.path.isdir(f"{root}/bin")
    toolkit = (_split_wheels if is_split else _under_one_root)(ctx, root)
    return toolkit._replace(found=found) if _has_substance(toolkit) else None


def _under_one_root(ctx: Context, root: str) -> Toolkit:
    layout = _layout(root)
    roots = [root, *([_math_libs(root)] if layout == HPC_SDK else [])]
    target = next((name for name in TARGETS if os.path.isdir(f"{root}/{name}")), "")
    if layout == CONDA and target:
        includes = existing(f"{root}/{target}/include")
    elif layout == SPLIT and os.path.isfile(f"{root}/include/cuda/cuda.h"):  # Fedora
        includes = (f"{root}/include/cuda",)
    else:
        each = (existing(f"{place}/include", f"{place}/{target}/include") for place in roots)
        includes = tuple(folders[0] for folders in each if folders)
    parts = ("lib64", f"{target or TARGETS[0]}/lib", f"lib/{MULTIARCH}", "lib")
    bins = existing(f"{root}/bin", f"{root}/{_DEBIAN}/bin")
    libs = existing(*(f"{place}/{part}" for place in roots for part in parts))
    libdevice = find_in((f"{root}/{folder}" for folder in _LIBDEVICE_FOLDERS), LIBDEVICE_FILE)
    return Toolkit(ctx, root, layout, bins, includes, libs, libdevice)


def _layout(root: str) -> str:
    if os.path.dirname(root).endswith("/nvidia") and is_release_folder(os.path.basename(root)):
        return WHEELS
    if os.path.isdir(f"{root}/conda-meta"):
        return CONDA
    marks = (_DEBIAN, "include/cuda/cuda.h", "share/cuda")
    if root in ("/usr", "/usr/local") or any(os.path.exists(f"{root}/{mark}") for mark in marks):
        return SPLIT
    return HPC_SDK if _math_libs(root) else INSTALLER


def _math_libs(root: str) -> str:
    """The HPC SDK keeps cuBLAS, cuRAND and their like in math_libs, beside its cuda folder."""
    sdk, cuda, release = root.rpartition("/cuda")
    if not cuda or release[:1] not in ("", "/") or release[1:].strip("0123456789."):
        return ""
    return next(iter(existing(f"{sdk}/math_libs{release}", f"{sdk}/math_libs")), "")


def _split_wheels(ctx: Context, root: str) -> Toolkit:
    """site-packages/nvidia, where up to CUDA 12 each wheel has a folder of its own."""
    packages = [f"{root}/{name}" for name in listing(root) if not is_release_folder(name)]
    packages.sort(key=lambda package: not package.endswith("/cuda_runtime"))
    bins, includes, libs = (under(packages, part) for part in ("bin", "include", "lib"))
    libdevice = find_in([f"{root}/cuda_nvcc/nvvm/libdevice"], LIBDEVICE_FILE)
    return Toolkit(ctx, root, WHEELS, bins, includes, libs, libdevice)


def _has_substance(toolkit: Toolkit) -> bool:
    """A project's own copy of cuda.h, or a folder of links to tools, is no toolkit."""
    if toolkit.libdevice or (toolkit.header("cuda_runtime.h") and toolkit.library("cudart")):
        return True
    ptxas = toolkit.tool("ptxas")
    return bool(ptxas) and not os.path.islink(ptxas) and toolkit.layout != SPLIT


def shared_library(folders: tuple[str, ...], name: str) -> str:
    entries = ((folder, entry) for folder in folders for entry in listing(folder))
    versioned = (
        f"{place}/{entry}" for place, entry in entries if entry.startswith(f"lib{name}.so.")
    )
    return find_in(folders, f"lib{name}.so") or next(versioned, "")
