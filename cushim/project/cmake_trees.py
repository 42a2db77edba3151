"""The CMake build folders that a command works in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from cushim.base.files import listing
from cushim.project.cmake_cache import CACHE

_MAX_NEIGHBOURS = 300


def is_tree(folder: str) -> bool:
    return os.path.isfile(f"{folder}/{CACHE}")


def trees_of(cwd: str, command: Sequence[str], used: Iterable[str] = ()) -> list[str]:
    """Those that hold the working folder, a path that the command names, or one that it used."""
    words = re.findall(r"[^\s;&'\"]+", " ".join(command))
    named = (os.path.join(cwd, re.sub("^-[BC]", "", word)) for word in words)
    trees = set()
    for folder in map(os.path.normpath, {cwd, *named, *used}):
        while not is_tree(folder) and folder.startswith(f"{cwd}/"):
            folder = os.path.dirname(folder)
        if is_tree(folder):
            trees.add(folder)
    return sorted(trees)


def trees_near(cwd: str, command: Sequence[str]) -> list[str]:
    """Also those one or two folders down, which a script or a preset may lead to."""

    def below(folder: str) -> list[str]:
        paths = (
            f"{folder}/{name}" for name in listing(folder)[:_MAX_NEIGHBOURS] if "." not in name
        )
        return list(filter(os.path.isdir, paths))

    children = below(cwd)
    holders = (folder for folder in children if re.search("build|out", os.path.basename(folder)))
    near = [*children, *(path for folder in holders for path in below(folder))]
    return sorted({*trees_of(cwd, command), *filter(is_tree, near)})
