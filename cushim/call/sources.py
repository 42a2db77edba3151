"""The little that cushim reads from source files."""

from __future__ import annotations

import os
from itertools import chain

from cushim.argv.dialects import LINK
from cushim.argv.parse import IR
from cushim.argv.response import is_rereadable
from cushim.base.answers import cached
from cushim.base.fast_stdlib import Iterable, Iterator, Sequence, re
from cushim.base.files import find_in, identity, read_start
from cushim.call.call import Call, once
from cushim.call.clang.traits import clang_of, llvm_tool
from cushim.cuda.markers import HEADER_PREFIXES

MAX_SOURCE_BYTES = 64 << 20
MAX_HEADERS = 5000
_INCLUDE = r'^[ \t\ufeff]*#[ \t]*include(?:[ \t]*([<"])([^>"\n]+)|[ \t]+\w)'
_COMMENT = r"//(?:\\\r?\n|[^\n])*|/\*.*?(?:\*/|\Z)"
_LITERAL = r"""R"([^ ()\\]{0,16})\(.*?(?:\)\1"|\Z)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
_NOT_CODE = f"{_COMMENT}|{_LITERAL}"
_BUILTIN_BITCODE = ("-mlink-builtin-bitcode", "-mlink-bitcode-file", "-mlink-cuda-bitcode")


def source_text(path: str) -> str:
    return read_start(path, MAX_SOURCE_BYTES) if is_rereadable(path) else ""


def leads_into(call: Call, wanted: Sequence[str], toolkit: Sequence[str] = ()) -> bool:
    """May the sources include a CUDA header that is only in `wanted`, and not in `toolkit`?"""
    if any(arg.value == "-" for arg in call.command.sources):
        return True
    own = _own_folders(call)
    toolkit = [*toolkit, *(folder for folder in call.include_folders if folder not in own)]

    def from_toolkit(header: str) -> bool:
        """A toolkit's headers are many and seldom change, so the answer is remembered."""

        def search() -> bool:
            names = _from_elsewhere([header], toolkit)
            return any(find_in(wanted, name) for name in names if name.startswith(HEADER_PREFIXES))

        return bool(cached(call.ctx, ["leads into", identity(header), *wanted], search))

    forced = [name for name in call.command.values("-include") if not find_in([".", *own], name)]
    for name in chain(forced, _from_elsewhere(_roots(call), own)):
        if name and not name.startswith(HEADER_PREFIXES):
            continue
        header = find_in(toolkit, name)
        if not name or (from_toolkit(header) if header else find_in(wanted, name)):
            return True
    return False


def _own_folders(call: Call) -> list[str]:
    return [folder for folder in call.include_folders if not find_in([folder], "cuda_runtime.h")]


def _from_elsewhere(files: Iterable[str], folders: Sequence[str]) -> Iterator[str]:
    return (name for _, unfound in _walk(files, folders) for name in unfound)


def _walk(files: Iterable[str], folders: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each file that is reached, as text, with the headers that it includes from elsewhere.

    An empty name may be anything: a macro spells it, or there are too many to follow.
    """
    pending = list(files)
    seen = set(pending)
    while pending and len(seen) <= MAX_HEADERS:
        path = pending.pop()
        text, unfound = source_text(path), []
        includes = re.findall(_INCLUDE, text, re.MULTILINE) if "include" in text else []
        for quote, name in includes:
            beside = [os.path.dirname(path)] if quote == '"' else []
            if not (header := name and find_in([*beside, *folders], name)):
                unfound.append(name)
            elif (header := os.path.normpath(header)) not in seen:
                seen.add(header)
                pending.append(header)
        yield text, unfound
    yield "", [""] if pending else []


def forced_headers(call: Call) -> list[str]:
    return [find_in([".", *_own_folders(call)], name) for name in call.command.values("-include")]


def _roots(call: Call) -> list[str]:
    return [*(arg.value for arg in call.command.sources), *forced_headers(call)]


def launches_from_device(path: str) -> bool:
    """Does a kernel or device function launch a kernel, outside comments and conditionals?"""
    text = source_text(path)
    if "<<<" not in text:
        return False
    code = _unconditional(re.sub(_NOT_CODE, " ", text, flags=re.DOTALL).replace("\r", ""))
    depth, body_depth, heading = 0, -1, ""
    for token in re.findall(r"__(?:global|device|host)__|operator\s*<<|<<<|[{};)]", code):
        if token == "{":
            on_device = "__host__" not in heading and re.search(r"__(global|device)__.*\)", heading)
            body_depth = depth if on_device and body_depth < 0 else body_depth
            depth += 1
        elif token == "}":
            depth -= 1
            body_depth = -1 if depth == body_depth else body_depth
        elif token == "<<<" and body_depth >= 0:
            return True
        heading = "" if token in "{};" else heading + token
    return False


def _unconditional(code: str) -> str:
    """Without directives and what stands in #if. Empty if that would unbalance the braces."""
    kept: list[str] = []
    nesting = balance = 0
    for line in code.replace("\\\n", " ").split("\n"):
        directive = re.match(r"[\s\ufeff]*#\s*(\w*)", line)
        if directive and directive[1].startswith(("if", "el", "endif")):
            if balance:
                return ""
            nesting += directive[1].startswith("if") - (directive[1] == "endif")
            kept.append(";")
        elif not directive and nesting:
            balance += line.count("{") - line.count("}")
        elif not directive:
            kept.append(line)
    return "\n".join(kept)


@once
def wants_libdevice(call: Call) -> list[str]:
    """The IR files that call libdevice, where this command finishes them without it."""
    command = call.command
    finishes = command.has("-S") or command.mode == LINK
    files = [arg.value for arg in command.inputs(IR)]
    if not files or not finishes or command.has("-nogpulib", "-emit-llvm", "-E", "-fsyntax-only"):
        return []
    # Any other input may define the functions.
    if len(files) < len(command.inputs()) or command.has("-l", "-Wl,", "-Xlinker"):
        return []
    linked_by_user = not set(_BUILTIN_BITCODE).isdisjoint(command.values("-Xclang"))
    if linked_by_user and links_bitcode_into_ir(call):
        return []
    symbols = {file: _libdevice_symbols(call, file) for file in files}
    defined = {name for own, _ in symbols.values() for name in own}
    called = {name for _, wanted in symbols.values() for name in wanted}
    return [] if defined & called else [file for file, (_, wanted) in symbols.items() if wanted]


def links_bitcode_into_ir(call: Call) -> bool:
    """Older clangs silently ignore -mlink-builtin-bitcode unless they compile source."""
    return clang_of(call).major >= 17


def _libdevice_symbols(call: Call, path: str) -> tuple[set[str], set[str]]:
    """The `__nv_*` functions that a file of IR defines, and those that it only declares."""
    text = source_text(path)
    if "__nv_" not in text:
        return set(), set()
    if not text.startswith("BC"):
        pairs = re.findall(r'^\s*(define|declare)\b[^@\n]*@"?(__nv_\w+)', text, re.MULTILINE)
    elif nm := llvm_tool(call, "llvm-nm"):
        listed = re.findall(r"(\w) (__nv_\w+)$", call.ctx.run([nm, path])[1], re.MULTILINE)
        pairs = [("declare" if letter == "U" else "define", name) for letter, name in listed]
    else:  # Linking in only what is needed does no harm to bitcode that needs nothing.
        pairs = [("declare", "__nv_")]
    defined = {name for verb, name in pairs if verb == "define"}
    return defined, {name for _, name in pairs} - defined
