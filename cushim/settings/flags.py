"""The flags of `cushim run`. Other commands take some of them."""

from __future__ import annotations

import os
from typing import NamedTuple

from cushim.base.context import Context
from cushim.settings import values
from cushim.settings.load import RULE_VARIABLES, VARIABLES, flag_of


class Option(NamedTuple):
    argument: str  # Empty for a switch.
    help: str
    repeats: bool = False
    aliases: tuple[str, ...] = ()


OPTIONS = {
    "fix": Option("", "Install or change what is needed, and prove that the result runs"),
    "arch": Option(
        "GPU", "The GPU that will run the code: sm_90, 9.0, H100 or native", True, ("--gpu",)
    ),
    "driver": Option("VERSION", "The driver that will run the code: 580, 580.65.06 or 13.0"),
    "cuda": Option("RELEASE", "The CUDA release to build with: 12.9, or exactly 12.9.1"),
    "cuda_path": Option("DIR", "The toolkit to build with"),
    "adapt": Option("", "Override an old build file, where its meaning is kept"),
    "narrow": Option("", "Build only for the target GPU"),
    "enable": Option("RULE", "Turn a rule on", True),
    "disable": Option("RULE", "Turn a rule off", True),
    "report": Option("FILE", "Write the outcome as JSON"),
    "compile_commands": Option("FILE", "Write a compilation database for clangd"),
    "summary": Option("", "Print the summary even if stderr is not a terminal"),
    "verbose": Option("", "Print each change as it is made", aliases=("-v",)),
    "quiet": Option("", "Print only warnings and the causes of a failure", aliases=("-q",)),
    "dry_run": Option("", "Change no compiler call, and only log what would be changed"),
    "trace": Option("", "Log every call to a shim, changed or not"),
    "exec": Option("", "Become the build, with no summary and no diagnosis"),
}


class Flags(NamedTuple):
    """Each has a row in OPTIONS. One that repeats holds its values with commas between them."""

    arch: str = ""
    driver: str = ""
    cuda: str = ""
    cuda_path: str = ""
    enable: str = ""
    disable: str = ""
    adapt: bool = False
    narrow: bool = False
    fix: bool = False
    report: str = ""
    compile_commands: str = ""
    summary: bool = False
    verbose: bool = False
    quiet: bool = False
    dry_run: bool = False
    trace: bool = False
    exec: bool = False

    def settings(self, ctx: Context) -> dict[str, str]:
        """Those that stand for a setting, checked, and as its variable would hold them."""
        place, given = values.Place(ctx.cwd, ctx), {}
        for key, value in self._asdict().items():
            if value and key in VARIABLES:
                given[key] = as_text(values.from_text(key, flag_of(key), str(value), place)[key])
            elif value and key in RULE_VARIABLES:
                given[key] = value
        return given


def as_text(value: object) -> str:
    """A setting as its variable would hold it."""
    if isinstance(value, bool):
        return str(int(value))
    if not isinstance(value, tuple):
        return str(value)
    if any(isinstance(part, int) for part in value):
        return ".".join(map(str, value))
    return (":" if any(map(os.path.isabs, value)) else ",").join(value)
