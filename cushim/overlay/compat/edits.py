"""Edits of preprocessed text, for the old forms that no header can give back.

The text holds the project's headers too, and its line markers still name the real files. So no file
of the project changes, and errors and dependency files are as they were.

A copy of this file runs between a compiler's preprocessor and the rest of it. It imports nothing
of cushim's, and takes `step PROGRAM...` from gcc's -wrapper, or `driver CLANG...`.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence

Change = tuple[int, int, str]  # A start, an end, and the text to put there.
_NOT_CODE = re.compile(
    r"""R"([^ ()\\]{0,16})\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|^#[^\n]*"""
    r"|//[^\n]*|/\*.*?\*/",
    re.DOTALL | re.MULTILINE,
)
_BEFORE_AN_OPERAND = ("return", "else", "do", "case", "throw", "sizeof", "if", "while", "switch")
_TEMPLATE_ARGUMENTS = r"(?<=[\w\s])<(?:[\w\s:,*]|&(?!&)|<[\w\s:,*&]*>)*>$"
_REFERENCE = r"(?:::\s*)?\b(?:texture|surface)\s*<(?:[^<>;{}]|<[^<>;{}]*>)*>"
_ARGUMENTS = r"\((?!\s*\))(?:[^();{}]|\([^();{}]*\))*\)"
_REACH = 400  # No name or list of template arguments is longer.


def _device_fields(text: str, code: str) -> Iterator[Change]:
    """`x.clockRate` becomes `cushim_clockRate(x).clockRate`, which device_fields.h explains."""
    marker = re.search(r"\bcushim_fields_for_(c|cxx)\b", code)
    values = list(re.finditer(r"\bstruct cushim_(\w+)_value \{", code))
    if not marker or not values:
        return
    uses = re.compile(rf"(\.|->)\s*({'|'.join(value[1] for value in values)})\b(?!\s*\()")
    for use in uses.finditer(code, values[-1].end()):
        start, field = _start_of_operand(code, use.start()), use[2]
        if start is None or code.startswith(f"cushim_{field}", start):
            continue  # It names a member in an initialiser, or an earlier pass has edited it.
        star = "*" if use[1] == "->" else ""
        before = f" cushim_{field}({star}("
        if marker[1] == "c":
            copy = star + " ".join(re.sub(r"(?m)^#.*", "", text[start : use.start()]).split("\n"))
            is_cudas = f"__builtin_types_compatible_p(__typeof__({copy}), struct cudaDeviceProp)"
            before = f" __builtin_choose_expr({is_cudas}, cushim_{field}(&{copy}), {star}("
        yield start, start, before
        yield use.start(), use.end(1), "))."


def _start_of_operand(code: str, end: int) -> int | None:
    """Where the postfix expression begins that ends here. A wrong answer does not compile."""
    start = None
    while True:
        before = code[max(end - _REACH, 0) : end]
        end, before = end - len(before) + len(before.rstrip()), before.rstrip()
        if before.endswith((")", "]")):
            if start is not None and code[start] == "(" and before[-1] == ")":
                return start  # A cast or a condition stands before it.
            start = end = _opening_bracket(code, end - 1)
            continue
        arguments = start is not None and re.search(_TEMPLATE_ARGUMENTS, before)
        if arguments:
            end -= len(arguments[0])
            continue
        name = re.search(r"(?<!\w)([A-Za-z_]\w*)$", before)
        if not name or name[1] in _BEFORE_AN_OPERAND:
            return start
        start = end - len(name[0])
        if not (joint := re.search(r"(\.|->|::)\s*$", before[: name.start()])):
            return start
        start = end = start - len(joint[0])


def _opening_bracket(code: str, closing: int) -> int:
    depth = 0
    for index in range(closing, -1, -1):
        depth += (code[index] in ")]") - (code[index] in "([")
        if depth == 0:
            return index
    return 0


def _references(text: str, code: str) -> Iterator[Change]:
    """Each texture or surface reference goes into constant memory: see texture_references.h."""
    marker = re.search(r"\bcushim_textures_for_cuda\b", code)
    if not marker or "cushim_started_" in code:  # nvcc preprocesses its own output once more.
        return
    aliases = re.findall(rf"\btypedef\s+{_REFERENCE}\s*(\w+)\s*;", code[marker.end() :])
    types = "|".join([_REFERENCE, *(rf"\b{alias}\b" for alias in aliases)])
    declarator = rf"(\w+)\s*({_ARGUMENTS})?"
    declarations = re.compile(rf"({types})\s*((?:{declarator}\s*,\s*)*{declarator})\s*;")
    names = []
    for found in declarations.finditer(code, marker.end()):
        before = re.search(
            r"[;{}]\s*(static|extern)?\s*$", code[found.start() - _REACH : found.start()]
        )
        if not (before or code[found.start() - _REACH : found.start()].isspace()):
            continue
        if not _is_outside_classes(code, found.start()):
            continue
        yield found.start(), found.start(), "__attribute__((constant)) "
        starts = []
        for part in re.compile(declarator).finditer(code, *found.span(2)):
            arguments = " ".join(text[slice(*part.span(2))].split()) if part[2] else "()"
            if part[2]:
                yield part.start(2), part.end(2), "\n" * part[2].count("\n")
            names.append(part[1])
            starts.append(
                f" static int cushim_started_{len(names)} __attribute__((unused)) = "
                f"{part[1]}.cushim_start{arguments};"
            )
        yield found.end(), found.end(), "".join(starts)
    if not names:
        return
    for launch in re.compile(r"(?<!operator)<<<").finditer(code, marker.end()):
        yield launch.end(), launch.end(), " ::cushim::launch() = "


def _is_outside_classes(code: str, place: int) -> bool:
    """And outside functions: only namespaces and `extern "C"` are open there."""
    opened = []
    for brace in re.compile(r"[{}]").finditer(code, 0, place):
        if brace[0] == "{":
            opened.append(brace.start())
        else:
            del opened[-1:]
    heads = (code[max(brace - _REACH, 0) : brace] for brace in opened)
    return all(re.search(r"(\bnamespace\b[\w\s:]*|\bextern\s*)$", head) for head in heads)


_EDITS = (_device_fields, _references)  # Each acts only on a text that includes its header.


def edited(text: str) -> str:
    code = _NOT_CODE.sub(lambda found: " " * len(found[0]), text)
    pieces, done = [], 0
    for start, end, new in sorted(change for edit in _EDITS for change in edit(text, code)):
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def _run_step(argv: Sequence[str]) -> int:
    status = subprocess.call(argv, close_fds=False)
    output = argv[argv.index("-o") + 1] if "-E" in argv and "-o" in argv else ""
    if status == 0 and os.path.isfile(output):
        with open(output, encoding="latin-1", newline="") as file:
            text = edited(file.read())
        with open(output, "w", encoding="latin-1", newline="") as file:
            file.write(text)
    return status


def _run_driver(argv: Sequence[str]) -> int:
    """clang has no -wrapper, so its steps are listed, and run here."""
    with tempfile.TemporaryDirectory() as scratch:
        asking = [*argv, "-no-integrated-cpp", "-###"]
        env = {**os.environ, "TMPDIR": scratch}
        listed = subprocess.run(asking, env=env, capture_output=True, check=False)
        lines = os.fsdecode(listed.stderr).replace("\\$", "$").splitlines()
        steps = [shlex.split(line) for line in lines if line.startswith(' "')]
        if listed.returncode or not steps:
            return subprocess.call(argv, close_fds=False)
        return next(filter(None, (_run_step(step) for step in steps)), 0)


if __name__ == "__main__":
    run = _run_step if sys.argv[1] == "step" else _run_driver
    sys.exit(run(sys.argv[2:]))
