"""Views: folders of links that give any toolkit the layout of NVIDIA's installer."""

from __future__ import annotations

import os

from cushim import __version__
from cushim.base.fast_stdlib import Iterable, Iterator
from cushim.base.files import identity, listing, read_start, short_hash
from cushim.base.folders import make_own_folder, own_folder
from cushim.cuda.markers import DRIVER_LIBRARIES, HEADER_PREFIXES, is_cuda_library
from cushim.overlay import bridges
from cushim.toolkit import wheels
from cushim.toolkit.layout import HPC_SDK, INSTALLER, LIBDEVICE_FILE, TARGETS, VIEW_MARKER, Toolkit

# Variants of a view, for compilers that need a bridge inside the toolkit itself.
PLAIN, PER_GPU_LIBDEVICE, IMAGE_OPTION = "", "old-clang", "image"

# What belongs to CUDA in a prefix that holds other software too.
_TOOL_PREFIXES = (
    *("nvcc", "ptxas", "fatbinary", "nvlink", "cudafe", "cicc", "crt", "bin2c", "__nvcc", "cuda-"),
    *("cuobjdump", "nvdisasm", "nvprune", "cu++filt", "compute-sanitizer"),
)
_KEY_PARTS = ("bin", "include", "lib64", "nvvm", "targets")


def path_of(toolkit: Toolkit, variant: str = PLAIN) -> str:
    """Where the view is, or will be. It stays the same, since CMake records it."""
    # Wheels from elsewhere make it another toolkit, so that environments do not share a view.
    others = sorted({*map(wheels.site_of, wheels.beside(toolkit))} - {wheels.site_of(toolkit.root)})
    key = short_hash(toolkit.root, *others, *wheels.own_components(toolkit.ctx))
    name = "-".join(filter(None, (toolkit.layout, key, variant)))
    return os.path.join(own_folder(toolkit.ctx, "data"), "views", name)


def ensure(toolkit: Toolkit, variant: str = PLAIN) -> str:
    """Make the view, or bring it up to date if the toolkit has changed."""
    make_own_folder(toolkit.ctx, "data", "views")
    folder = path_of(toolkit, variant)
    toolkit = wheels.with_wheels(toolkit)
    sources = (*toolkit.bins, *toolkit.includes, *toolkit.libs, *toolkit.stubs, toolkit.libdevice)
    marker = f"{toolkit.root}\n{short_hash(__version__, *map(identity, sources))}\n"
    whole = all(os.path.exists(f"{folder}/{part}") for part in _KEY_PARTS)
    if not whole or read_start(f"{folder}/{VIEW_MARKER}", 8192) != marker:
        from cushim.overlay import tree

        tree.make(folder, {**entries(toolkit, variant), VIEW_MARKER: os.fsencode(marker)})
    return folder


def root_for_builds(toolkit: Toolkit) -> str:
    """A folder fit for CUDA_HOME: the toolkit itself if it is whole, or else its view."""
    return toolkit.root if toolkit.layout == INSTALLER else ensure(toolkit)


def tools(toolkit: Toolkit) -> dict[str, str]:
    wanted = _TOOL_PREFIXES if toolkit.shares_prefix else ("",)
    every = _merged(wheels.with_wheels(toolkit).bins)
    return {name: path for name, path in every.items() if name.startswith(wanted)}


def entries(toolkit: Toolkit, variant: str = PLAIN) -> dict[str, str | bytes]:
    from cushim.overlay import stubs

    found: dict[str, str | bytes] = {f"{part}/.keep": b"" for part in _KEY_PARTS}
    found.update((f"bin/{name}", path) for name, path in tools(toolkit).items())
    found.update(_headers(toolkit))
    found.update(_libraries("lib64", toolkit.libs))
    found.update(_libraries("lib64/stubs", toolkit.stubs))
    for stem in DRIVER_LIBRARIES:
        name = f"lib64/stubs/lib{stem}.so"
        if name not in found and (stub := stubs.ensure(toolkit, stem)):
            found[name] = stub
    found.update(_nvvm(toolkit))
    found["lib"] = "lib64"
    # Meson wants this folder, and conda's nvcc.profile looks for everything in it.
    for part in ("include", "lib", "lib64", "nvvm"):
        found.update((f"{target}/{part}", f"../../{part}") for target in TARGETS)
    if toolkit.layout == HPC_SDK and os.path.isdir(f"{toolkit.root}/extras"):
        found["extras"] = f"{toolkit.root}/extras"
    if variant == PER_GPU_LIBDEVICE:
        for gpu in (20, 30, 35, 50):
            found[f"nvvm/libdevice/libdevice.compute_{gpu}.10.bc"] = toolkit.libdevice
        # clang 5 knows no later release, and takes a toolkit without this file for 7.0.
        found["version.txt"] = b"CUDA Version 8.0.0\n"
    if variant == IMAGE_OPTION:
        found.update((f"bin/{name}", text) for name, text in bridges.fatbinary(toolkit).items())
    return found


def _headers(toolkit: Toolkit) -> Iterator[tuple[str, str]]:
    # All of /usr/include, seen again ahead of the C++ headers, would break #include_next.
    for name, path in _merged(toolkit.includes).items():
        private = not toolkit.shares_prefix or os.path.dirname(path) != f"{toolkit.root}/include"
        if private or name.startswith(HEADER_PREFIXES):
            yield f"include/{name}", path


def _libraries(to: str, folders: Iterable[str]) -> Iterator[tuple[str, str]]:
    every = _merged(folders)
    files = {name: every[name] for name in every if name[:3] == "lib" and is_cuda_library(name)}
    for name in sorted(files):
        if ".so." in name:
            files.setdefault(name.partition(".so.")[0] + ".so", files[name])
    yield from ((f"{to}/{name}", path) for name, path in files.items())


def _nvvm(toolkit: Toolkit) -> Iterator[tuple[str, str]]:
    nvvm = os.path.dirname(os.path.dirname(toolkit.libdevice))
    pieces = {
        f"nvvm/libdevice/{LIBDEVICE_FILE}": toolkit.libdevice,
        "nvvm/lib64/libnvvm.so": toolkit.libnvvm,
        f"nvvm/lib64/{os.path.basename(toolkit.libnvvm)}": toolkit.libnvvm,
        "nvvm/bin/cicc": toolkit.tool("cicc") or f"{nvvm}/bin/cicc",
        "nvvm/include/nvvm.h": toolkit.header("nvvm.h") or f"{nvvm}/include/nvvm.h",
    }
    yield from ((name, path) for name, path in pieces.items() if os.path.isfile(path))


def _merged(folders: Iterable[str]) -> dict[str, str]:
    """The entries of several folders. The first of each name wins."""
    merged: dict[str, str] = {}
    for folder in folders:
        for name in listing(folder):
            if not name.startswith(("__init__", "__pycache__")):
                merged.setdefault(name, f"{folder}/{name}")
    return merged
