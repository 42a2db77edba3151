"""The flags of `cushim run`. The parser, the help, the completions and `--fix` read this table."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cushim.base.context import Context
from cushim.settings import values
from cushim.settings.load import RULE_VARIABLES, VARIABLES


class Option(NamedTuple):
    argument: str  # Empty for a switch.
    help: str
    repeats: bool = False


OPTIONS = {
    "fix": Option("", "Install or change what is needed, and run the build again"),
    "arch": Option("GPU", "The GPU that will run the code: sm_90, 9.0, H100 or native", True),
    "driver": Option("VERSION", "The driver that will run the code: 580, 580.65.06 or 13.0"),
    "cuda_path": Option("DIR", "The toolkit to build with"),
    "adapt": Option("", "Override an old build file, where its meaning is kept"),
    "narrow": Option("", "Build only for the target GPU"),
    "enable": Option("RULE", "Turn a rule on", True),
    "disable": Option("RULE", "Turn a rule off", True),
    "report": Option("FILE", "Write the outcome as JSON"),
    "compile_commands": Option("FILE", "Write a compilation database for clangd"),
    "summary": Option("", "Print the summary even if stderr is not a terminal"),
    "dry_run": Option("", "Change no compiler call, and only log what would be changed"),
    "trace": Option("", "Log every call to a shim, changed or not"),
    "exec": Option("", "Become the build, with no summary and no diagnosis"),
}


class Flags(NamedTuple):
    """Each has a row in OPTIONS. One that repeats holds its values with commas between them."""

    arch: str = ""
    driver: str = ""
    cuda_path: str = ""
    enable: str = ""
    disable: str = ""
    adapt: bool = False
    narrow: bool = False
    fix: bool = False
    report: str = ""
    compile_commands: str = ""
    summary: bool = False
    dry_run: bool = False
    trace: bool = False
    exec: bool = False

    def settings(self, ctx: Context) -> dict[str, str]:
        """Those that stand for a setting, checked, and as its variable would hold them."""
        place, given = values.Place(ctx.cwd, ctx), {}
        for key, value in self._asdict().items():
            if value and key in VARIABLES:
                given[key] = as_text(
                    values.from_variable(key, flag_of(key), str(value), place)[key]
                )
            elif value and key in RULE_VARIABLES:
                given[key] = value
        return given


def flag_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def as_text(value: object) -> str:
    """A setting as its variable would hold it."""
    if isinstance(value, tuple):
        is_version = value and isinstance(value[0], int)
        is_paths = value and os.path.isabs(str(value[0]))
        return ("." if is_version else ":" if is_paths else ",").join(map(str, value))
    return str(int(value)) if isinstance(value, bool) else str(value)


def flags_from(given: Mapping[str, Any]) -> Flags:
    joined: dict[str, Any] = {
        key: ",".join(value) if isinstance(value, list) else value for key, value in given.items()
    }
    return Flags(**{key: value for key, value in joined.items() if value})


def split_off(words: Sequence[str]) -> tuple[Flags, list[str]] | None:
    """The flags, and the command after them. None unless each flag is plainly well formed."""
    plain = read_plainly(words, {flag_of(key): key for key in OPTIONS})
    return plain and (flags_from(plain[0]), plain[1])


def read_plainly(
    words: Sequence[str], keys: Mapping[str, str]
) -> tuple[dict[str, Any], list[str]] | None:
    """The same, for these spellings. A key with no row in OPTIONS is a switch."""
    given: dict[str, Any] = {}
    rest = list(words)
    while rest and rest[0].startswith("-") and (word := rest.pop(0)) != "--":
        key = keys.get(word, "")
        option = OPTIONS.get(key, Option("", ""))
        if not key or (key in given and not option.repeats):
            return None
        if not option.argument:
            given[key] = True
        elif not rest or rest[0].startswith("-"):
            return None
        else:
            given[key] = [*given.get(key, ()), rest.pop(0)]
    return given, rest
