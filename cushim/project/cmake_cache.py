"""What a CMake build folder has on record."""

from __future__ import annotations

import re
from typing import NamedTuple

from cushim.base.files import listing, read_start

CACHE = "CMakeCache.txt"
LANGUAGES = ("C", "CXX", "CUDA", "Fortran")
# Without this entry CMake identifies its compilers anew, and keeps the user's options.
IDENTIFIED = "CMAKE_PLATFORM_INFO_INITIALIZED"
_MAX_CACHE = 1 << 24
_ENTRY = r"(?m)^(?://(.*)\n)?(\w[^:=\n]*):\w+=(.*)$"


class CacheEntry(NamedTuple):
    value: str
    help: str


def entries_of(tree: str) -> dict[str, CacheEntry]:
    text = read_start(f"{tree}/{CACHE}", _MAX_CACHE)
    return {name: CacheEntry(value, about) for about, name, value in re.findall(_ENTRY, text)}


def cache_of(tree: str) -> dict[str, str]:
    return {name: entry.value for name, entry in entries_of(tree).items()}


def compiler_record(tree: str, language: str) -> dict[str, str]:
    """What CMake noted when it last identified the compiler of that language."""
    files = f"{tree}/CMakeFiles"
    paths = (f"{files}/{version}/CMake{language}Compiler.cmake" for version in listing(files))
    text = "".join(read_start(path, 1 << 16) for path in paths)
    return dict(reversed(re.findall(r'(?m)^set\((\w+) "?(.*?)"?\)$', text)))


def recorded_compiler(tree: str, language: str) -> str:
    return compiler_record(tree, language).get(f"CMAKE_{language}_COMPILER", "")
