"""Where the loader looks when a program starts."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.fast_stdlib import Iterator, Sequence, re
from cushim.base.files import read_start
from cushim.base.folders import in_data_folder
from cushim.cuda.markers import LOADER_FOLDERS, MACHINE, MULTIARCH


def loader_finds(ctx: Context, file_name: str, run_path: Sequence[str] = ()) -> bool:
    """Would a program with this run path find the library when it starts here?"""
    # One of cushim's folders, under whatever name, is there for the build and not for the program.
    return any(not in_data_folder(ctx, path) for path in candidates(ctx, file_name, run_path))


def candidates(
    ctx: Context, file_name: str, run_path: Sequence[str] = (), is_rpath: bool = False
) -> Iterator[str]:
    """Each file of that name where the loader looks, in its order."""
    folders = [*(run_path if is_rpath else ()), *ctx.folders_in("LD_LIBRARY_PATH"), *run_path]
    cached = ctx.once("ld.so.cache", _cached_paths)
    paths = [f"{folder}/{file_name}" for folder in folders]
    paths += [path for path in cached if path.endswith(f"/{file_name}")]
    paths += [f"{folder}/{file_name}" for folder in LOADER_FOLDERS]
    return filter(os.path.isfile, paths)  # The cache outlives a toolkit that was removed.


def expanded(run_path: Sequence[str], file: str) -> list[str]:
    """The folders that a file's run path means. $LIB differs between distributions."""
    origin = os.path.dirname(os.path.abspath(file))
    lib = f"lib/{MULTIARCH}" if os.path.isdir(f"/usr/lib/{MULTIARCH}") else "lib64"
    meanings = {"ORIGIN": origin, "LIB": lib, "PLATFORM": MACHINE}
    token = r"\$\{?(ORIGIN|LIB|PLATFORM)\b\}?"
    return [re.sub(token, lambda name: meanings[name[1]], folder) for folder in run_path]


def _cached_paths() -> list[str]:
    strings = read_start("/etc/ld.so.cache", 1 << 24).split("\0")
    return [string for string in strings if string[:1] == "/"]
