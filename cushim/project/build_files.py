"""What a glance at a build's command and files shows that it needs."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from cushim.base.context import Context
from cushim.base.files import read_start
from cushim.project.texts import build_texts

_FILES = r"(GNUm|M|m)akefile[\w.-]*|\w[\w./-]*\.(mk|config|inc)|meson\.build|setup\.py|SConstruct"
_INCLUDED = r"(?m)^\s*(?:-?include|source|\.)[ \t]+(?!.*\.d\b|.*(?i:dep))(\S+)"
_NAMED_ROOT = (
    r"""\bCUDA_?(?:HOME|PATH|ROOT|DIR|\w*(?:INSTALL|TOOLKIT)\w*)?\s*[?:]?=\s*"?(/[\w./+-]+)(?![^\s";])"""
    r"""|(?<![^\s="'])(/[\w./+-]+)/bin/nvcc"""
)
_CUDA_FOLDER = (
    r"(?:(?<![\w./)}])|(?<=-[IL]))(/(?:usr/local|opt)/cuda(?:-\d+(?:\.\d+)*)?)(?![\w.*$-])"
)
_MAX_ROOTS = 200
_TESTS = r"wildcard|\bif|\btest\b|\[ -|\|\|"


def text_of(ctx: Context, command: Sequence[str]) -> str:
    """The command, the scripts and folders that it names, and the build files here and below."""

    def read() -> str:
        words = dict.fromkeys(re.findall(r"[\w./+-]+", " ".join(command)))
        paths = [os.path.join(ctx.cwd, word) for word in words if word[0] != "-"][:50]
        texts = [text for path in paths if "\0" not in (text := read_start(path, 1 << 18))]
        for start in filter(os.path.isdir, dict.fromkeys([ctx.cwd, *paths] if command else ())):
            texts += build_texts(start, _FILES)
        return re.sub(r"(?m)^\s*#.*", "", "\n".join([" ".join(command), *texts]))

    return ctx.once(("build files", *command), read)


def leaves_unset(text: str, variable: str) -> bool:
    """Does each mention only read it, or default to a path that does not exist?"""
    defaults = re.findall(rf"\b{variable}\W?\s*(?:\?=|:-|,)\s*\W?(/[\w./+-]+)(?![\w./$+-])", text)
    harmless = len(uses(text, variable)) + sum(not os.path.exists(path) for path in defaults)
    is_all_in_sight = all(re.fullmatch(_FILES, name) for name in re.findall(_INCLUDED, text))
    return is_all_in_sight and len(re.findall(rf"\b{variable}\b", text)) == harmless


def uses(text: str, variable: str) -> list[str]:
    """Each place that is sure to fail if the variable is unset."""
    after = "" if variable == "CUDACXX" else r'"?/'
    read = rf"""(?:-[IL]|-isystem )?"?\$(?:[({{]{variable}[)}}]|{variable}\b){after}(?:bin)?"""
    read += rf"|environ\[.{variable}.\]|\b{variable}:?\?(?!=)"
    plain = (line for line in text.splitlines() if variable in line and not re.search(_TESTS, line))
    return [use for line in plain for use in re.findall(read, line)]


def named_roots(text: str) -> list[str]:
    """The paths that it takes for a CUDA toolkit, whether or not there is one."""
    by_role = ("".join(groups) for groups in re.findall(_NAMED_ROOT, text))
    by_name = re.findall(_CUDA_FOLDER, text)
    return list(dict.fromkeys(os.path.normpath(path) for path in (*by_role, *by_name)))[:_MAX_ROOTS]
