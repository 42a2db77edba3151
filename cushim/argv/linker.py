"""What the linker will be told: its inputs in order, each with the switches in force there."""

from __future__ import annotations

from cushim.argv.dialects import FORGIVES, LINKER_DIALECT, NVCC_DIALECT, VALUE, WRITES
from cushim.argv.parse import Arg, Command
from cushim.argv.response import Expander
from cushim.base.fast_stdlib import Iterator, NamedTuple

_SWITCHES = {
    "-whole-archive": ("whole", True),
    "-no-whole-archive": ("whole", False),
    "-as-needed": ("as_needed", True),
    "-no-as-needed": ("as_needed", False),
    "-Bstatic": ("static", True),
    "-Bdynamic": ("static", False),
}


class Item(NamedTuple):
    arg: Arg
    file: str  # A path, or "" for a library that -l names.
    library: str
    static: bool
    whole: bool
    as_needed: bool
    group: int  # 0 outside --start-group.


class LinkLine(NamedTuple):
    items: tuple[Item, ...]
    folders: tuple[str, ...]
    run_path: tuple[str, ...]
    link_path: tuple[str, ...]  # -rpath-link
    wanted: tuple[str, ...]  # Symbols that are undefined from the start.
    static_at_end: bool
    partial: bool  # -r
    shared: bool
    strict: bool  # Is an undefined symbol an error?
    checks_libraries: bool  # Is it an error in a shared library on the line, too?
    inherited_run_path: tuple[str, ...]  # LD_RUN_PATH, which any -rpath would cancel.


def link_line(command: Command, as_needed: bool, ld_run_path: str = "") -> LinkLine:
    # nvcc wraps its whole link in a group, and lld and mold behave as if all did.
    any_order = command.value("-fuse-ld") in ("lld", "mold")
    groups = outer = int(any_order or command.dialect is NVCC_DIALECT)
    group = outer
    state = {"static": command.has("-static"), "whole": False, "as_needed": as_needed}
    saved: list[dict[str, bool]] = []
    items: list[Item] = []
    seen: dict[str, list[str]] = {}
    for arg, name, value, _ in _linker_options(command):
        if name in ("", "-l"):
            file, library = ("", value) if name else (value, "")
            static, whole, as_needed = state.values()
            items.append(Item(arg, file, library, static, whole, as_needed, group))
            continue
        seen.setdefault(name, []).append(value)
        if name in _SWITCHES:
            state[_SWITCHES[name][0]] = _SWITCHES[name][1]
        elif name == "-push-state":
            saved.append(dict(state))
        elif name == "-pop-state" and saved:
            state = saved.pop()
        elif name == "-start-group" and not outer:
            group = groups = groups + 1
        elif name == "-end-group":
            group = outer

    def values(*names: str) -> tuple[str, ...]:
        return tuple(value for name in names for value in seen.get(name, ()))

    def folders(*names: str) -> tuple[str, ...]:
        return tuple(folder for value in values(*names) for folder in value.split(":"))

    shared = command.has("-shared") or "-shared" in seen
    forgiving = any("report-all" not in value for value in values(*LINKER_DIALECT.having(FORGIVES)))
    insisting = "-no-undefined" in seen or "defs" in values("-z")
    strict = not forgiving and (insisting or not shared)
    inherited = () if "-rpath" in seen else tuple(filter(None, ld_run_path.split(":")))
    gnu_ld = command.value("-fuse-ld") in ("", "bfd")
    return LinkLine(
        items=tuple(items),
        folders=(*command.values("-L"), *values("-L")),
        run_path=folders("-rpath") or inherited,
        link_path=folders("-rpath-link"),
        wanted=("main", *values("-u", "-e")),
        static_at_end=state["static"],
        partial=command.has("-r") or "-r" in seen,
        shared=shared,
        strict=strict,
        checks_libraries=strict and gnu_ld and not shared and "-allow-shlib-undefined" not in seen,
        inherited_run_path=inherited,
    )


def _linker_words(command: Command) -> Iterator[tuple[Arg, str]]:
    for arg in command.args:
        if not arg.name:
            yield arg, arg.value
        elif arg.name == "-Wl," or (arg.name == "-Xlinker" and command.dialect is NVCC_DIALECT):
            yield from ((arg, word) for word in Expander().expand(arg.value.split(",")))
        elif arg.name == "-Xlinker":
            yield from ((arg, word) for word in Expander().expand([arg.value]))
        elif arg.name == "-Xcompiler" and arg.value.strip("\"'").startswith("-Wl"):
            words = arg.value.strip("\"'").replace("\\,", ",").split(",")
            yield from ((arg, word) for word in words[1:])
        elif arg.name == "-l":
            yield from ((arg, "-l" + name) for name in arg.value.split(","))
        elif arg.name in ("-u", "-e", "-z", "-T", "-rpath"):
            yield arg, f"{arg.name}={arg.value}"


def _linker_options(command: Command) -> Iterator[tuple[Arg, str, str, list[tuple[Arg, str]]]]:
    """Each input as (arg, "", path) and each option as (arg, name with one dash, value).

    Last comes each of its words, with the argument that holds it.
    """
    words = _linker_words(command)
    for arg, word in words:
        own = [(arg, word)]
        if not arg.name or word[:1] != "-":
            yield arg, "", word, own
            continue
        name, equals, value = ("-" + word.lstrip("-")).partition("=")
        name = LINKER_DIALECT.aliases.get(name, name)
        if name in LINKER_DIALECT.having(VALUE) and not equals:
            own.append(next(words, (arg, "")))
            yield arg, name, own[1][1], own
        elif name not in LINKER_DIALECT.having(VALUE) and word[:2] in ("-l", "-L", "-z", "-R"):
            yield arg, LINKER_DIALECT.aliases.get(word[:2], word[:2]), word[2:], own
        else:
            yield arg, name, value, own


def without_outputs(command: Command) -> dict[Arg, list[str]]:
    """For each argument that makes the linker write a file: its other words for the linker."""
    if not command.has("-Wl,", "-Xlinker", "-Xcompiler"):
        return {}
    kept: dict[Arg, list[str]] = {}
    writing = set()
    for _, name, value, words in _linker_options(command):
        for_lto = name == "-plugin-opt" and value.startswith(("save-temps", "cache-dir"))
        writes = for_lto or name in LINKER_DIALECT.having(WRITES)
        for arg, word in words:
            kept.setdefault(arg, []).extend([] if writes else [word])
            writing.update([arg] if writes else [])
    return {arg: kept[arg] for arg in writing}


def run_path_args(command: Command) -> dict[Arg, list[str]]:
    """Each argument that holds a run path, with the values in it."""
    found: dict[Arg, list[str]] = {}
    for _, name, value, words in _linker_options(command):
        if name == "-rpath":
            found.setdefault(words[-1][0], []).append(value)
    return found
