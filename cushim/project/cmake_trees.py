"""The CMake build folders that a command works in, and what their caches hold."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from cushim.base.context import Context
from cushim.base.files import read_start
from cushim.log.journal import Entry

_CACHE = "CMakeCache.txt"


def trees_of(ctx: Context, command: Sequence[str], calls: Sequence[Entry]) -> list[str]:
    named = [os.path.join(ctx.cwd, word) for word in re.findall(r"[^\s;&'\"]+", " ".join(command))]
    used = [call.path if call.probe and call.path else call.folder for call in calls]
    trees = set()
    for folder in map(os.path.normpath, {ctx.cwd, *named, *used}):
        while not os.path.isfile(f"{folder}/{_CACHE}") and folder.startswith(f"{ctx.cwd}/"):
            folder = os.path.dirname(folder)
        trees.update([folder] * os.path.isfile(f"{folder}/{_CACHE}"))
    return sorted(trees)


def cache_of(tree: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\w[^:=\n]*):\w+=(.*)$", read_start(f"{tree}/{_CACHE}", 1 << 24)))
