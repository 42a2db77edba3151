"""Where a header that a source lacks can go, so that it comes after the source's own macros."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from cushim.call.call import Call
from cushim.call.link.trial import preprocessed

# These steer a standard header wherever they stand.
_STEERING = r"NDEBUG|_[A-Z]\w+(SOURCE|ABI|BITS)|(_GLIBCXX|_LIBCPP|__STDC|THRUST|CUB|_?CCCL)_\w+"
# Of the system headers, since a project may name its own with -isystem.
_OF_THE_SYSTEM = r"^/usr/|/(?:sysroot|cushim|lib/(?:gcc|clang)|include/(?:c\+\+|cccl))/"
_LINE_MARKER = r'# \d+ "(.*)"((?: \d)*)$'
_DIRECTIVE = r'#\s*(?:define (\w+)|include\s*[<"]([^>"]+))'


class IncludeLine(NamedTuple):
    """An #include of the project's, which the header is to follow. Empty for the very start."""

    header: str = ""
    level: int = 0  # As __INCLUDE_LEVEL__ is inside that header.
    macro: str = ""  # The last one that the project defines before it.


def place_for(
    call: Call, names: Sequence[str], toolkit_folders: Sequence[str]
) -> IncludeLine | None:
    """The last foreign header before the first use of these names, where older toolkits had it.

    None if there is no such place, as when a macro that steers headers follows every include.
    """
    use = re.compile("|".join(rf"\b{name.replace('::', r' ?:: ?')}\b" for name in names))
    text = preprocessed(call)
    if text is None:
        return None
    place = IncludeLine()
    macros: list[str] = []
    later: list[str] = []  # Those that follow `place`.
    for level, line in _own_lines(text, tuple(toolkit_folders)):
        directive = re.match(_DIRECTIVE, line)
        if (undone := re.match(r"#\s*undef (\w+)", line)) and re.fullmatch(_STEERING, undone[1]):
            return None  # No test can show that the header would come after this.
        if directive and directive[1]:
            later.append(directive[1])
        elif directive:
            macros, later = [*macros, *later], []
            place = IncludeLine(directive[2], level + 1, macros[-1]) if macros else IncludeLine()
        elif use.search(line):
            break
    return None if any(re.fullmatch(_STEERING, name) for name in later) else place


def own_text(call: Call, but_for: str = "/cub/") -> str:
    """The project's own code after preprocessing, without any bundled library in such a folder."""
    kept, is_own = [], False
    for line in (preprocessed(call) or "").split("\n"):
        if marker := re.match(_LINE_MARKER, line):
            is_foreign = marker[1].startswith("<") or (
                "3" in marker[2].split() and bool(re.search(_OF_THE_SYSTEM, marker[1]))
            )
            is_own = not (is_foreign or but_for in f"/{marker[1]}" or _is_cudas(marker[1]))
        elif is_own and not line.startswith("#"):
            kept.append(line)
    return "\n".join(kept)


@cache
def _is_cudas(header: str) -> bool:
    above, has_include, _ = header.rpartition("/include/")
    return bool(has_include) and os.path.exists(f"{above}/include/cuda_runtime.h")


def _own_lines(text: str, foreign: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """The project's lines with their include levels, but not its includes of its own headers."""
    level, is_own, include = 0, False, None
    for line in text.split("\n"):
        if marker := re.match(_LINE_MARKER, line):
            flags = marker[2].split()
            level += ("1" in flags) - ("2" in flags)
            is_own = not (marker[1].startswith(("<", *foreign)) or "3" in flags)
            if "1" in flags and include:
                if not is_own:
                    yield include
                include = None
        elif is_own and line.strip():
            if include and re.match(r"#\s*include\s*<", include[1]):
                yield include  # Its guard kept the preprocessor from opening it again.
            include = (level, line) if re.match(r"#\s*include\b", line) else None
            if not include:
                yield level, line


def following(place: IncludeLine, header: str) -> dict[str, bytes]:
    """A folder for -I, with which `header` is included right after that place."""
    lines = (
        "/* Made by cushim. The header that follows was once implied. */",
        "#pragma GCC system_header",
        f"#include_next <{place.header}>",
        f"#if __INCLUDE_LEVEL__ == {place.level} && defined({place.macro})",
        f"#include <{header}>",
        "#endif\n",
    )
    return {place.header: "\n".join(lines).encode()}
