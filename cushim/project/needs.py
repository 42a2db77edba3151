"""What a project's files show that its first toolkit should have. A trial settles the rest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from cushim.base.files import listing, read_start
from cushim.cuda.components import APART, OPTIONAL, component_of
from cushim.cuda.gpus import FIRST_OUT_OF_STEP
from cushim.project.folder import own_files

_BUILD_FILES = r"(GNUm|M|m)akefile|CMakeLists\.txt"
_SOURCE = r"[\w./+-]+\.(?:cu|cpp|cc|c)\b"
_MAX_SOURCES = 200
_MAX_FILES = 20_000
_MAX_KERNEL_FILES = 2_000
_MAX_BYTES = 1 << 20
_WITH_KERNELS = (".cu", ".cuh", ".h", ".hpp")
_WARP_FUNCTION = r"__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)(_sync)? *\("
_SHARING = r"\b__shared__\b|\b__syncwarp\b|(?<!asm )(?<!asm__ )\bvolatile\b(?!\s*\()"
# These serve make, CMake and the preprocessor alike.
_OPENS = r"\s*(#\s*if(n?def)?\b|if(n?eq|n?def)\b)|(?i:\s*if\s*\()"
_CLOSES = r"(?i)\s*(#\s*)?endif\b"
_LINKED = (
    r"(?<![\w-])-l(\w+)|\bCUDA::(\w+)|\$\{CUDA_(\w+)_LIBRAR|(?i:\bcuda_add_(\w+)_to_target)"
    r"|(?i:\btarget_link_libraries)\s*\((?=\s*\S+([^)]*)\))"
)
_INCLUDED = r"""(?m)^\s*#\s*include\s*[<"](\w+\.h)[>"]"""


def components_used(project: str, command: Sequence[str]) -> list[str]:
    """Those that the command, the top build file or their sources use outside any `if`."""
    names = (name for name in listing(project) if re.fullmatch(_BUILD_FILES, name))
    texts = (re.sub(r"#.*", "", read_start(f"{project}/{name}", _MAX_BYTES)) for name in names)
    build = "\n".join([" ".join(command), *map(_unconditional, texts)])
    linked = re.findall(r"\w+", " ".join(map(" ".join, re.findall(_LINKED, build))))
    pieces = [*linked, *map(str.lower, linked), *_headers(project, build)]
    found = filter(None, map(component_of, dict.fromkeys(pieces)))
    return sorted({part.name for part in found if part.kind in (OPTIONAL, APART)})


def needs_warps_in_step(project: str, build: str) -> bool:
    """A project that was ported has the `_sync` forms too, behind a test of the release."""
    paths = (
        path for path in islice(own_files(project), _MAX_FILES) if path.endswith(_WITH_KERNELS)
    )
    texts = (read_start(path, _MAX_BYTES) for path in islice(paths, _MAX_KERNEL_FILES))
    suffixes: set[str] = set()
    shares_volatile_memory = False
    for text in texts:
        suffixes.update(re.findall(_WARP_FUNCTION, text))
        shares_volatile_memory |= set(re.findall(_SHARING, text)) == {"__shared__", "volatile"}
    gpus = [int(gpu) for gpu in re.findall(r"\b(?:sm|compute)_(\d+)", build)]
    is_old = bool(gpus) and max(gpus) < FIRST_OUT_OF_STEP
    return suffixes == {""} or (is_old and shares_volatile_memory)


def _headers(project: str, build: str) -> Iterator[str]:
    for name in list(dict.fromkeys(re.findall(_SOURCE, build)))[:_MAX_SOURCES]:
        path = os.path.join(project, name)
        source = re.sub(r"(?s)/\*.*?(\*/|\Z)", "", read_start(path, _MAX_BYTES))
        # In C, `if (` opens no part that the compiler may skip.
        directives = "\n".join(re.findall(r"(?m)^[ \t]*#.*", source))
        for header in re.findall(_INCLUDED, _unconditional(directives)):
            if not os.path.exists(os.path.join(os.path.dirname(path), header)):
                yield header


def _unconditional(text: str) -> str:
    depth, kept = 0, []
    for line in text.splitlines():
        if re.match(_OPENS, line):
            depth += 1
        elif re.match(_CLOSES, line):
            depth = max(depth - 1, 0)
        elif not depth:
            kept.append(line)
    return "\n".join(kept)
