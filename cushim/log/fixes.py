"""A logged change as a line for the project's own build file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from cushim.argv.names import Family, family_of
from cushim.base.text import shell_words
from cushim.log.write import Record

MAKE, CMAKE = "Makefile", "CMakeLists.txt"
_TARGETS = "\0"  # Where a line names its targets.
_SHORT_LIVED = r"/cushim[^/]*/(cache/)?(scratch|products|responses)/"
_SOURCE = r"\.(cu|c|cc|cpp|cxx)$"
_SEPARABLE = "CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON"


class Fix(NamedTuple):
    file: str
    line: str
    target: str


def fix_for(record: Record, change: Mapping[str, Any]) -> Fix | None:
    """None for a change that is not to the command's words."""
    argv, added, removed = record["argv_before"], change["added"], change["removed"]
    in_cmake = re.search(r"CMakeFiles/([^/]+)\.dir/", " ".join(argv))
    output = _output(argv)
    if record.get("probe") or record["name"] == "cmake":
        return None
    if in_cmake and change["rule"] == "device-link":
        libraries = re.findall(r"lib([^/ ]+)\.a\b", " ".join(argv))
        own = [name for name in libraries if not name.startswith("cud")]
        line = f"set_target_properties({_TARGETS} PROPERTIES {_SEPARABLE})"
        return Fix(CMAKE, line, " ".join(own) or in_cmake[1])
    file, target = (CMAKE, in_cmake[1]) if in_cmake else (MAKE, output)
    if re.search(_SHORT_LIVED, " ".join(added)):  # The other lines would not be enough alone.
        what = " ".join(str(change.get("fix") or change["rule"]).split())
        return Fix(file, f"# For {_TARGETS}, more than flags: {what}", target)
    if not (added or removed):
        return None
    if removed:
        edit = f"write {shell_words(added)} for" if added else "take out"
        return Fix(file, f"# For {_TARGETS}: {edit} {shell_words(removed)}", target)
    line = _for_cmake(record, added) if in_cmake else _for_make(record, added)
    return Fix(file, line, target)


def _output(argv: Sequence[str]) -> str:
    if "-o" in argv[:-1]:
        return argv[argv.index("-o") + 1]
    sources = [word for word in argv if re.search(_SOURCE, word)] if "-c" in argv else []
    return " ".join(re.sub(_SOURCE, ".o", os.path.basename(path)) for path in sources) or "a.out"


def lines_of(fixes: Iterable[Fix]) -> dict[str, list[str]]:
    """For each kind of build file. Targets that need the same share a line, where they can."""
    targets: dict[tuple[str, str], dict[str, None]] = {}
    for file, line, target in fixes:
        targets.setdefault((file, line), {})[target] = None
    lines: dict[str, list[str]] = {}
    for (file, line), names in targets.items():
        groups = list(names) if line.startswith("target_") else [" ".join(names)]
        lines.setdefault(file, []).extend(line.replace(_TARGETS, group) for group in groups)
    return lines


def _for_make(record: Record, words: Sequence[str]) -> str:
    argv, name = record["argv_before"], record["name"]
    if "-c" not in argv and any(
        re.match(r"-[lL]|-Wl,|-Xlinker|/.*\.(a|so)", word) for word in words
    ):
        variable = "LDLIBS"
    elif family_of(name) == Family.NVCC:
        variable = "NVCCFLAGS"
    elif "-c" not in argv and not any(re.search(_SOURCE, word) for word in argv):
        variable = "LDFLAGS"
    else:
        variable = "CXXFLAGS" if "++" in name or name in ("pgcpp", "icpx") else "CFLAGS"
    escaped = shell_words(words).replace("$", "$$").replace("#", "\\#")
    return f"{_TARGETS}: {variable} += {escaped}"


def _for_cmake(record: Record, words: Sequence[str]) -> str:
    argv = record["argv_before"]
    if "-c" not in argv:
        return f"target_link_libraries({_TARGETS} PRIVATE {' '.join(map(_quoted, words))})"
    source = os.path.splitext(argv[argv.index("-c") + 1] if "-c" in argv[:-1] else "")[1]
    language = {".cu": "CUDA", ".c": "C"}.get(source, "CXX")
    options = _quoted(f"$<$<COMPILE_LANGUAGE:{language}>:SHELL:{shell_words(words)}>")
    return f"target_compile_options({_TARGETS} PRIVATE {options})"


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.,=+:-]+", word):
        return word
    return '"' + re.sub(r'(["\\;]|\$(?=\{))', r"\\\1", word) + '"'
