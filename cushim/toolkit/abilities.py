"""What a toolkit is and can do. Its tools are asked, so that next year's release works too."""

from __future__ import annotations

import os

from cushim.base.answers import cached, query_tool
from cushim.base.context import Context
from cushim.base.fast_stdlib import NamedTuple, re
from cushim.base.files import find_in, identity, listing, read_start
from cushim.base.text import dotted, numbers_in
from cushim.cuda.gpus import in_order, number
from cushim.toolkit.layout import WHEELS, Toolkit

HEADERS, LIBDEVICE, RUNTIME, LIBNVVM = "headers", "libdevice", "runtime", "libnvvm"
PTXAS, FATBINARY, NVLINK, NVCC = "ptxas", "fatbinary", "nvlink", "nvcc"
TOOLS = (PTXAS, FATBINARY, NVLINK, NVCC)
PIECES = (HEADERS, LIBDEVICE, *TOOLS, RUNTIME, LIBNVVM)


class NvccHome(NamedTuple):
    here: str  # The folder of the nvcc that really runs.
    libraries: tuple[str, ...]  # The folders that it passes to its links.


def version(toolkit: Toolkit) -> tuple[int, ...]:
    """(13, 0), or () if nothing says."""
    header = read_start(toolkit.header("cuda.h"), 1 << 16)
    position = header.find("#define CUDA_VERSION")
    value = header[position : position + 40].split()[2:3] if position >= 0 else []
    if value and value[0].isdigit():
        return int(value[0]) // 1000, int(value[0]) % 1000 // 10
    tool = toolkit.tool(PTXAS) or toolkit.tool(NVCC)
    return query_tool(toolkit.ctx, [tool, "--version"], _release) if tool else ()


def update(toolkit: Toolkit) -> tuple[int, ...]:
    """(12, 9, 1), from NVIDIA's own note of it. Just the release if there is none."""
    beside = (toolkit.root, os.path.dirname(os.path.dirname(toolkit.root)))
    wheels = " ".join(name for folder in beside for name in listing(folder))
    stated = read_start(f"{toolkit.root}/version.json", 1 << 16)
    noted = numbers_in(wheels, r"\bcuda_toolkit-(\d+)\.(\d+)\.(\d+)") or numbers_in(
        stated, r'"cuda" *: *\{[^}]*"version" *: *"(\d+)\.(\d+)\.(\d\d?)"'
    )
    return noted if noted[:2] == version(toolkit) else version(toolkit)


def is_of_release(toolkit: Toolkit, release: tuple[int, ...]) -> bool:
    if len(release) > 2:
        return update(toolkit) == release
    return not release or version(toolkit)[: len(release)] == release


def label(toolkit: Toolkit) -> str:
    return f"CUDA {dotted(version(toolkit)) or 'of an unknown version'} at {toolkit.root}"


def has(toolkit: Toolkit, piece: str) -> bool:
    if piece == HEADERS:
        wanted = ("cuda.h", "crt/host_config.h") if toolkit.layout == WHEELS else ("cuda.h",)
        return all(map(toolkit.header, wanted))
    if piece == RUNTIME:
        return bool(toolkit.library("cudart_static") or toolkit.library("cudart"))
    if piece == LIBNVVM:
        return bool(toolkit.libnvvm)
    return bool(toolkit.libdevice if piece == LIBDEVICE else toolkit.tool(piece))


def gpus(toolkit: Toolkit) -> tuple[str, ...]:
    """Every GPU that the toolkit makes code for, oldest first. Empty if it does not say."""
    ptxas, nvcc = toolkit.tool(PTXAS), toolkit.tool(NVCC)
    listed = query_tool(toolkit.ctx, [ptxas, "--help"], _quoted_gpus) if ptxas else ()
    return listed or (
        query_tool(toolkit.ctx, [nvcc, "--list-gpu-code"], _listed_gpus) if nvcc else ()
    )


def rejects(toolkit: Toolkit, gpu: str) -> bool:
    """Is the toolkit sure to refuse this GPU? Silence is not a refusal."""
    listed = gpus(toolkit)
    return bool(listed) and gpu not in listed


def oldest_gpu(toolkit: Toolkit) -> int:
    if listed := gpus(toolkit):
        return number(listed[0])
    from cushim.cuda.releases import oldest_gpu_of

    return oldest_gpu_of(version(toolkit))


def lacks_image_option(toolkit: Toolkit) -> bool:
    """Has its fatbinary lost `--image`, which `--image3` replaces?"""
    fatbinary = toolkit.tool(FATBINARY)
    argv = [fatbinary, f"--image=profile=sm_90,file={os.devnull}", f"--create={os.devnull}"]
    verdict = query_tool(toolkit.ctx, argv, _image_verdict) if fatbinary else ""
    return verdict == "rejects" if verdict else version(toolkit) >= (13,)


def header_mentions(toolkit: Toolkit, name: str, word: str) -> bool:
    header = toolkit.header(name)
    key = [word, identity(header)]
    return bool(cached(toolkit.ctx, key, lambda: word in read_start(header, 1 << 22)))


def nvcc_home(ctx: Context, nvcc: str) -> NvccHome:
    """Ask nvcc, as CMake does: it may be a script, or the HPC SDK's forwarder."""
    beside = os.path.join(os.path.dirname(nvcc), "nvcc.profile")
    steering = ("CUDA_HOME", "CUDA_PATH", "NVHPC_CUDA_HOME", "PATH")
    depends_on = [identity(beside)] if os.path.exists(beside) else map(ctx.get, steering)
    here, *libraries = query_tool(ctx, [nvcc, "-v", "__cushim"], _home, list(depends_on))
    return NvccHome(here, tuple(libraries))


def wrapper_names_gpu(ctx: Context, nvcc: str) -> bool:
    """Is this nvcc a script that adds a GPU? One that is named is seen beside ours, or over it."""
    argv = [nvcc, "-dryrun", "-arch=sm_87", "-c", "x.cu"]
    return read_start(nvcc, 2) == "#!" and query_tool(ctx, argv, _has_other_gpu)


def _has_other_gpu(output: str) -> bool:
    return bool(re.search(r"-arch compute_(?!87)|redefinition for option 'gpu-arch", output))


def is_lone_link(nvcc: str) -> bool:
    """nvcc looks for its nvcc.profile beside the name that it was run by."""
    here, there = (os.path.dirname(path) for path in (nvcc, os.path.realpath(nvcc)))
    return not find_in([here], "nvcc.profile") and bool(find_in([there], "nvcc.profile"))


def host_limits(toolkit: Toolkit) -> dict[str, int]:
    """The newest "gcc" and "clang" that its nvcc accepts, from the header that enforces them."""
    text = read_start(toolkit.header("crt/host_config.h"), 1 << 16)
    limits = {}
    for kind, macro in (("gcc", "__GNUC__"), ("clang", "__clang_major__")):
        # A header may also hold a lower limit, for another system than Linux.
        if tests := re.findall(rf"#if \(?{macro} (>=?) (\d+)[^\n]*\s+#error", text):
            limits[kind] = max(int(major) - (sign == ">=") for sign, major in tests)
    return limits


def _release(output: str) -> tuple[int, ...]:
    return numbers_in(output, r"release (\d+)\.(\d+)")


def _quoted_gpus(output: str) -> tuple[str, ...]:
    return in_order(re.findall(r"'(sm_\d+[af]?)'", output))


def _listed_gpus(output: str) -> tuple[str, ...]:
    # This list leaves out the suffixed forms, so none of them counts as refused.
    found = re.findall(r"^sm_\d+$", output, re.MULTILINE)
    return in_order(gpu + suffix for gpu in found for suffix in ("", "a", "f"))


def _image_verdict(output: str) -> str:
    """It fails either way, since the image is empty."""
    return "rejects" if "Unknown option" in output else "accepts" if "atbin" in output else ""


def _home(output: str) -> list[str]:
    lines = dict(re.findall(r"^#\$ (_HERE_|LIBRARIES)=(.*)$", output, re.MULTILINE))
    folders = re.findall(r'"-L([^"]+)"|-L(\S+)', lines.get("LIBRARIES", ""))
    return [lines.get("_HERE_", ""), *(quoted or bare for quoted, bare in folders)]
