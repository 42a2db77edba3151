"""The folder of the project that a command builds."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import islice

from cushim.base.context import Context
from cushim.base.files import find_in
from cushim.project.cmake_cache import cache_of

_MAX_FILES = 20_000
_SHELLS = ("sh", "bash", "dash", "zsh")
_FOLDER_OPTION = r"(?:-[sknBwir]*C|-S|--directory|--build|--source-dir)(?:=?(.+))?"
_TOOLS_WITH_FOLDERS = r"g?make|ninja|scons|meson|cmake|pip[\d.]*|uv|python[\d.]*"
_BUILD_FILES = ("CMakeLists.txt", "CMakeCache.txt", "meson.build", "setup.py", "pyproject.toml")


def project_folder(cwd: str, command: Sequence[str]) -> str:
    """As `make -C`, `cmake -S`, `cd` or `pip install` names it. A build folder is its source's."""
    folder = cwd
    for program, *args in _simple_commands(command):
        if program == "cd" and args and os.path.isdir(os.path.join(folder, args[0])):
            folder = os.path.join(folder, args[0])
        elif re.fullmatch(_TOOLS_WITH_FOLDERS, os.path.basename(program)):
            folder = next(_folders_named(folder, args), folder)
            break
    folder = os.path.realpath(folder)
    source = cache_of(folder).get("CMAKE_HOME_DIRECTORY", "")
    return source if os.path.isdir(source) else folder


def _folders_named(cwd: str, args: Sequence[str]) -> Iterator[str]:
    for previous, word, following in zip(["", *args], args, [*args[1:], ""]):
        option = re.fullmatch(_FOLDER_OPTION, word)
        path = os.path.join(cwd, (option[1] or following) if option else word.partition("[")[0])
        is_operand = (
            not word.startswith("-") and previous != "-B" and find_in([path], *_BUILD_FILES)
        )
        if (option or is_operand) and os.path.isdir(path):
            yield path


def _simple_commands(command: Sequence[str]) -> Iterator[Sequence[str]]:
    scripts = [word for flag, word in zip(command, command[1:]) if re.fullmatch(r"-\w*c\w*", flag)]
    if not (scripts and os.path.basename(command[0]) in _SHELLS):
        yield from filter(None, [command])
        return
    for part in re.split(r"&&|\|\||[;\n|()]", scripts[0]):
        with contextlib.suppress(ValueError):  # A quoted separator has cut it in two.
            if words := [word for word in shlex.split(part) if not re.match(r"\w+=", word)]:
                yield words


def has_cuda_source(ctx: Context, project: str) -> bool:
    if project in (ctx.home, "/"):  # What lies below these is no one project.
        return False
    paths = islice(own_files(project), _MAX_FILES)
    return any(path.endswith(".cu") and "CMakeFiles" not in path for path in paths)


def own_files(project: str) -> Iterator[str]:
    """Not those in a hidden folder, or in a virtual or conda environment."""
    for parent, folders, files in os.walk(project):
        if "pyvenv.cfg" in files or "conda-meta" in folders:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (f"{parent}/{name}" for name in files)
