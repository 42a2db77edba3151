"""Tables of what hints at GPU code. The launcher's patterns mirror these, and a test compares them.

A host link loads this file, so it imports nothing but the table of components.
"""

import posix

from cushim.cuda.components import COMPONENTS

GPU_WORDS = ("cuda", "cu", "-ta")
GPU_SUFFIXES = (".cu", ".cui", ".cuf", ".CUF", "=cuda", "=cu")
NVCC_TEMPORARY = "/tmpxft_"
GPU_INFIXES = ("nvptx", "nvidia_gpu", NVCC_TEMPORARY)
GPU_PREFIXES = (
    *("-xcu", "--offload", "--cuda", "--config"),
    *("-Mcuda", "-cuda", "-gpu", "-ta=", "-acc", "-mp=", "-stdpar"),
)
# These have faults of their own.
ALWAYS_PLANNED = ("nv", "pg", "cmake")

# Each also stands for its variants, such as cublas_static.
CUDA_LIBRARY_PREFIXES = tuple({name: 0 for component in COMPONENTS for name in component.libraries})
# What CUDA's headers begin with, where other software's lie beside them.
HEADER_PREFIXES = (
    *("cu", "nv", "npp", "nccl", "crt", "cccl", "thrust", "cooperative_groups", "fatbin", "sm_"),
    *("builtin_types", "channel_descriptor", "common_functions", "device_", "driver_", "host_"),
    *("generated_", "library_types", "math_constants", "math_functions", "mma.h", "surface_"),
    *("texture_", "vector_"),
)
# The driver installs these. A toolkit has only stubs of them.
DRIVER_LIBRARIES = ("cuda", "nvidia-ml")

IN_OBJECTS = (b"cuda", b".llvm.offloading", b"_BUNDLE__sycl-nvptx", b"cuInit\0")
ARCHIVE_MAGICS = (b"!<arch>\n", b"!<thin>\n")
BITCODE_MAGICS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
IN_BITCODE = (b"__cudaRegisterFatBinary",)
_STARTS = sorted({name[:6] for name in (*CUDA_LIBRARY_PREFIXES, "nvidia-")})  # Each is one search.
IN_LIBRARIES = (b"cuda", *(f"lib{start}".encode() for start in _STARTS))

# Never CUDA, and often linker scripts: not worth opening.
SYSTEM_LIBRARIES = frozenset(
    ("c", "m", "dl", "rt", "pthread", "util", "gcc", "gcc_s", "gomp", "omp", "atomic", "gfortran")
)
MACHINE = posix.uname().machine
MULTIARCH = f"{MACHINE.replace('ppc64', 'powerpc64')}-linux-gnu"
LOADER_FOLDERS = (f"/usr/lib/{MULTIARCH}", f"/lib/{MULTIARCH}", "/usr/lib64", "/lib64", "/usr/lib")
# WSL, NixOS, Jetson and NVIDIA's containers keep the driver apart.
DRIVER_FOLDERS = (
    *LOADER_FOLDERS,
    *("/usr/lib/wsl/lib", "/run/opengl-driver/lib", "/usr/local/nvidia/lib64"),
    *(f"/usr/lib/{MULTIARCH}/{name}" for name in ("tegra", "nvidia", "nvidia/current")),
)
SYSTEM_LIBRARY_FOLDERS = (*LOADER_FOLDERS, "/usr/local/lib64", "/usr/local/lib")


def is_gpu_word(word: str) -> bool:
    if word.startswith(GPU_PREFIXES) or word.endswith(GPU_SUFFIXES) or word in GPU_WORDS:
        return True
    return any(map(word.__contains__, GPU_INFIXES))


def is_header_sign(folder: str) -> bool:
    """Is this -I a toolkit's, a conda prefix's that has one, or meant for one that is not there?"""
    if any(map(_exists, (f"{folder}/cuda_runtime.h", f"{folder}/../bin/nvcc.profile"))):
        return True
    meant = folder == "/include" or (folder[:1] == "/" and ("cuda" in folder or "CUDA" in folder))
    return meant and not _exists(folder)


def _exists(path: str) -> bool:
    return posix.access(path, posix.F_OK)


def library_stem(name: str) -> str:
    """`cudart` for libcudart.so.12, for -l's `:libcudart.so.12` and for `cudart` itself."""
    if ".so" in name or name.endswith(".a"):
        return name.lstrip(":").removeprefix("lib").partition(".")[0]
    return name


def is_cuda_library(name: str) -> bool:
    stem = library_stem(name)
    return stem in DRIVER_LIBRARIES or stem.startswith(CUDA_LIBRARY_PREFIXES)


def library_file_names(name: str, static: bool) -> tuple[str, ...]:
    """The files that `-l` tries in each folder, in order."""
    if name.startswith(":"):
        return (name[1:],)
    return (f"lib{name}.a",) if static else (f"lib{name}.so", f"lib{name}.a")
